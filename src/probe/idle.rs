//! Decides which drivers may stay unloaded.
//!
//! A driver is idle for a program once a watched helper has found it without devices, that
//! program's own load has given the same answers, and nothing that the driver looked at has changed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::inputs::{Depth, Stamp, circumstances, digest};
use super::protocol::{Answers, Job, Observation};
use super::session;
use super::store::Kind;
use super::vet::{Prober, Vetted};
use crate::api::codes::{self, Code};
use crate::api::query::QueryError;
use crate::driver::Driver;
use crate::report::{Activity, Outcome};
use crate::sys::{library, process};
use crate::text::Text;

const MOST_PROGRAMS: usize = 32;
/// Inputs that keep changing are not worth a helper each time: after so many changes, a driver
/// is watched at most once in `REST`.
const MOST_VOIDS: u32 = 8;
const REST: Duration = Duration::from_secs(600);

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// Drivers to watch if this environment recurs.
    wanted: Vec<usize>,
    watched: Vec<Watched>,
    voids: u32,
    voided_at: Duration,
}

#[derive(Serialize, Deserialize)]
struct Watched {
    observation: Observation,
    /// Programs that have loaded it since, and whether they saw the same.
    programs: Vec<(u64, bool)>,
    /// It has been seen to load after the others had started their devices.
    wakes_safely: bool,
}

impl Record {
    fn add(&mut self, prober: &Prober, observations: Vec<Observation>) {
        for mut observation in observations {
            if let Some(doubt) = &observation.doubt {
                log::debug!(
                    "{} cannot be left unloaded: {doubt}",
                    prober.subjects[observation.subject].manifest
                );
            }
            // Only the doctor shows this, and it has the values of variables, which may be secret.
            observation.activity = Activity::default();
            self.watched
                .retain(|old| old.observation.subject != observation.subject);
            self.watched.push(Watched {
                observation,
                programs: Vec::new(),
                wakes_safely: false,
            });
        }
        self.wanted.clear();
    }
}

/// Records what a probe has just watched.
pub(super) fn keep(prober: &Prober, observations: Vec<Observation>) {
    if let (Some(store), false) = (&prober.store, observations.is_empty()) {
        let mut record = Record::default();
        record.add(prober, observations);
        store.write(Kind::Watch, digest((prober.key, circumstances())), &record);
    }
}

/// What each of a driver's platforms answers, or `None` if one has a device.
pub fn answers(driver: Option<&Driver>) -> Option<Vec<Answers>> {
    let platforms = driver.into_iter().flat_map(|driver| &driver.platforms);
    let each = platforms.map(|platform| {
        let names = (codes::PLATFORM_PROFILE..=codes::PLATFORM_EXTENSIONS_WITH_VERSION)
            .chain([codes::PLATFORM_ICD_SUFFIX]);
        let info = names.filter_map(|name| match platform.info(name) {
            Ok(bytes) => Some((name, Ok(bytes))),
            Err(QueryError::Failed(code)) => Some((name, Err(code))),
            Err(QueryError::Absurd(_)) => None,
        });
        let kinds = [
            codes::DEVICE_TYPE_ALL,
            codes::DEVICE_TYPE_DEFAULT,
            codes::DEVICE_TYPE_CPU,
            codes::DEVICE_TYPE_GPU,
            codes::DEVICE_TYPE_ACCELERATOR,
            codes::DEVICE_TYPE_CUSTOM,
        ];
        let devices = kinds.into_iter().map(|kind| match platform.devices(kind) {
            Ok(devices) if devices.is_empty() => Some((kind, Code(codes::SUCCESS))),
            Err(QueryError::Failed(code)) => Some((kind, code)),
            _ => None,
        });
        Some(Answers {
            suffix: platform.suffix.clone(),
            info: info.collect(),
            devices: devices.collect::<Option<_>>()?,
        })
    });
    each.collect()
}

impl Observation {
    /// Whether its inputs still hold, less the libraries, which change only between launches.
    pub fn still_holds(&self) -> bool {
        let mut others = self
            .inputs
            .files
            .iter()
            .filter(|stamp| stamp.depth != Depth::Library);
        self.inputs.variables_hold() && others.all(Stamp::holds)
    }

    fn may_sleep(&self) -> bool {
        let is_supplied = |symbol: &Text| library::global_symbol(symbol, None).is_some();
        self.doubt.is_none() && self.outcome.is_empty() && !self.symbols.iter().any(is_supplied)
    }
}

/// One launch's view of the record for its environment.
pub struct Ledger {
    record: Record,
    key: u64,
    program: u64,
    /// Drivers that had no device in the helper, and may be left unloaded some day.
    eligible: Vec<usize>,
    changed: bool,
}

impl Ledger {
    /// `None` if no driver could be idle.
    pub fn open(prober: &Prober, vetted: &Vetted) -> Option<Ledger> {
        let verdicts = vetted.plan.verdicts.iter().enumerate();
        let eligible =
            verdicts.filter(|(_, verdict)| verdict.outcome.is_empty() && !verdict.restless);
        let eligible: Vec<_> = eligible.map(|(index, _)| index).collect();
        let store = prober.store.as_ref().filter(|_| !eligible.is_empty())?;
        let key = digest((prober.key, circumstances()));
        let program = digest(Vec::from_iter(
            prober
                .surroundings
                .files
                .iter()
                .cloned()
                .map(Stamp::library),
        ));
        let record = store.read(Kind::Watch, key).unwrap_or_default();
        let mut ledger = Ledger {
            record,
            key,
            program,
            eligible,
            changed: false,
        };
        ledger.drop_void();
        ledger.watch_wanted(prober);
        if vetted.after_death {
            ledger.deny_all();
        }
        ledger.save(prober);
        Some(ledger)
    }

    fn drop_void(&mut self) {
        let before = self.record.watched.len();
        self.record
            .watched
            .retain(|watched| watched.observation.inputs.hold());
        if self.record.watched.len() < before {
            self.record.voids = self.record.voids.saturating_add(1);
            self.record.voided_at = process::uptime();
            self.changed = true;
        }
    }

    fn watch_wanted(&mut self, prober: &Prober) {
        self.record
            .wanted
            .retain(|index| self.eligible.contains(index));
        let is_resting = self.record.voids > MOST_VOIDS
            && process::uptime().saturating_sub(self.record.voided_at) < REST;
        if self.record.wanted.is_empty() || is_resting || session::obstacle().is_some() {
            return;
        }
        // Of many processes that start together, one watches and the others load as usual.
        let Some(_turn) = prober.try_turn() else {
            return;
        };
        if let Ok(answer) = prober.ask(
            prober.venue(&[]),
            &prober.request(Job::Watch(self.record.wanted.clone())),
        ) {
            self.record.add(prober, answer.observations);
            self.changed = true;
            self.save(prober);
        }
    }

    /// The observation that may stand in for this driver.
    pub fn sleeper(&self, index: usize) -> Option<&Observation> {
        let watched = self
            .record
            .watched
            .iter()
            .find(|watched| watched.observation.subject == index)?;
        let is_confirmed =
            self.eligible.contains(&index) && watched.programs.contains(&(self.program, true));
        (is_confirmed && watched.observation.may_sleep()).then_some(&watched.observation)
    }

    /// Takes note of a driver that the program has loaded and found without devices.
    pub fn saw_empty(&mut self, index: usize, outcome: &Outcome, driver: Option<&Driver>) {
        let Some(watched) = self
            .record
            .watched
            .iter_mut()
            .find(|watched| watched.observation.subject == index)
        else {
            if self.eligible.contains(&index) && !self.record.wanted.contains(&index) {
                self.record.wanted.push(index);
                self.changed = true;
            }
            return;
        };
        let seen = &watched.observation;
        if seen.may_sleep()
            && !watched
                .programs
                .iter()
                .any(|&(program, _)| program == self.program)
        {
            let same_file =
                |one: &Text, other: &Text| crate::sys::file::same(one.path(), other.path());
            let agrees = outcome
                .file
                .as_ref()
                .zip(seen.outcome.file.as_ref())
                .is_some_and(|(one, other)| same_file(one, other))
                && answers(driver).as_ref() == Some(&seen.platforms)
                && seen.still_holds();
            watched.judge(self.program, agrees);
            self.changed = true;
        }
    }

    /// Whether an idle driver may be loaded after the `awake` ones, an order that was not vetted.
    /// If not, this program's later launches load it in its turn.
    pub fn may_wake(&mut self, prober: &Prober, awake: Vec<usize>, idle: usize) -> bool {
        let untried = self
            .record
            .watched
            .iter_mut()
            .find(|watched| watched.observation.subject == idle && !watched.wakes_safely);
        let Some(watched) = untried.filter(|_| !awake.is_empty() && session::obstacle().is_none())
        else {
            return true;
        };
        let answer = prober.ask(
            prober.venue(&[]),
            &prober.request(Job::Wake { awake, idle }),
        );
        let is_safe = !answer.is_ok_and(|answer| answer.is_too_late);
        watched.wakes_safely = is_safe;
        if !is_safe {
            watched.judge(self.program, false);
        }
        self.changed = true;
        self.save(prober);
        is_safe
    }

    /// Keeps every driver loading for this program, whose other drivers may need them.
    pub fn deny_all(&mut self) {
        for watched in self
            .record
            .watched
            .iter_mut()
            .filter(|watched| !watched.programs.contains(&(self.program, false)))
        {
            watched.judge(self.program, false);
            self.changed = true;
        }
    }

    pub fn save(&mut self, prober: &Prober) {
        if let (Some(store), true) = (&prober.store, std::mem::take(&mut self.changed)) {
            store.write(Kind::Watch, self.key, &self.record);
        }
    }
}

impl Watched {
    fn judge(&mut self, program: u64, agrees: bool) {
        self.programs.retain(|&(other, _)| other != program);
        self.programs.insert(0, (program, agrees));
        self.programs.truncate(MOST_PROGRAMS);
    }
}
