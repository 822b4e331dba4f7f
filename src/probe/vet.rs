//! Gets a plan for this program: from a record, from a clean helper, and in doubt from a fork.

use std::time::Duration;

use log::{debug, warn};

use super::idle;
use super::inputs::{Stamp, digest};
use super::protocol::{Answer, Job, Plan, Request, Verdict};
use super::session::{self, Stopwatch, Venue};
use super::store::{Claim, Kind, Store};
use crate::config::{self, Config, LoadOptions};
use crate::discover::Surroundings;
use crate::driver::Subject;
use crate::explain::vendors;
use crate::report::{Change, Failure, LinkProblems, Variable};
use crate::sys::process::{self, State};
use crate::text::Text;

/// Plans kept for one set of drivers, which differ in the variables that the drivers read.
const MOST_VARIANTS: usize = 8;

pub struct Prober {
    pub subjects: Vec<Subject>,
    pub surroundings: Surroundings,
    pub options: LoadOptions,
    pub(super) limit: Duration,
    library: Text,
    pub(super) store: Option<Store>,
    /// Stands for the drivers, the linker's settings, the user and the boot.
    pub(super) key: u64,
    /// Stands for that, the program and its libraries.
    pub(super) program_key: u64,
}

pub struct Vetted {
    pub plan: Plan,
    /// An earlier launch of this program ended while it ran driver code.
    pub after_death: bool,
}

impl Prober {
    /// `library` is the file to run as the helper.
    pub fn new(
        config: &Config,
        subjects: Vec<Subject>,
        surroundings: Surroundings,
        library: Text,
    ) -> Prober {
        let boot = process::proc_file("sys/kernel/random/boot_id");
        let store = config
            .cache
            .as_deref()
            .filter(|_| !boot.is_empty())
            .and_then(Store::open);
        let is_setting = |name: &Text| {
            (name.starts_with("LD_") && name.0 != b"LD_LIBRARY_PATH")
                || name.starts_with("GLIBC_")
                || name.starts_with("MALLOC_")
        };
        let mut settings = session::helper_environment(&[]);
        settings.retain(|(name, _)| is_setting(name) || vendors::is_read_unseen(name));
        settings.sort();
        let linker =
            ["/etc/ld.so.cache", "/etc/ld.so.preload"].map(|path| Stamp::library(path.into()));
        let here = surroundings
            .search_path
            .iter()
            .any(|entry| entry.path().is_relative())
            .then(|| std::env::current_dir().ok());
        let linking = (settings, linker, &surroundings.search_path, here);
        let key = digest((
            crate::BUILD,
            &subjects,
            config.options,
            linking,
            process::user(),
            process::groups(),
            boot,
        ));
        let program_key = digest((key, &surroundings.files));
        Prober {
            subjects,
            surroundings,
            options: config.options,
            limit: config.timeout,
            library,
            store,
            key,
            program_key,
        }
    }

    /// The one subject, for trying it by itself.
    pub fn request_for(&self, subject: Subject) -> Request {
        Request {
            subjects: vec![subject],
            ..self.request(Job::Vet {
                previous: None,
                watch: false,
            })
        }
    }

    pub fn request(&self, job: Job) -> Request {
        Request {
            subjects: self.subjects.clone(),
            options: self.options,
            limit: self.limit,
            preload: Vec::new(),
            job,
        }
    }

    pub fn venue<'a>(&'a self, changes: &'a [Change]) -> Venue<'a> {
        Venue::Clean {
            library: &self.library,
            search_path: &self.surroundings.search_path,
            changes,
        }
    }

    pub(super) fn ask(&self, venue: Venue, request: &Request) -> Result<Answer, Text> {
        let started = std::time::Instant::now();
        let waiting = |index: usize| {
            let manifest = self
                .subjects
                .get(index)
                .map(|subject| subject.manifest.clone())
                .unwrap_or_default();
            warn!(
                "waiting for {manifest} to start, for up to {} s (OCL_LOADER_TIMEOUT)",
                request.limit.as_secs_f32()
            );
        };
        let answer = session::ask(venue, request, &waiting);
        let place = if matches!(venue, Venue::Copy) {
            "a fork of this program"
        } else {
            "a helper process"
        };
        debug!(
            "tried drivers in {place}: {:.1} ms",
            started.elapsed().as_secs_f64() * 1e3
        );
        answer
    }

    /// An error says why the drivers could not be tried.
    pub fn vet(&self) -> Result<Vetted, Text> {
        let started = process::uptime();
        let settled = || {
            let base = self
                .recorded()
                .filter(|plan| !self.needs_retry(plan, started) && !self.has_died())?;
            let opinion = self.recorded_opinion(&base);
            (opinion.is_some() || !self.is_in_doubt(&base))
                .then(|| self.settle(base, opinion, false))
        };
        if let Some(vetted) = settled() {
            debug!("an earlier probe's record holds");
            return Ok(vetted);
        }
        session::obstacle().map_or(Ok(()), Err)?;
        let _turn = self.wait_for_turn();
        if let Some(vetted) = settled() {
            return Ok(vetted);
        }
        // What killed the program may be new, and fatal everywhere.
        let died = self.has_died();
        let base = match self.recorded().filter(|_| !died) {
            Some(plan) if !self.needs_retry(&plan, started) => plan,
            previous => {
                let request = self.request(Job::Vet {
                    previous,
                    watch: self.store.is_some(),
                });
                self.keep(self.ask(self.venue(&[]), &request)?)
            }
        };
        let opinion = self
            .recorded_opinion(&base)
            .filter(|_| !died)
            .or_else(|| self.second_opinion(&base, died));
        if let Some(store) = self.store.as_ref().filter(|_| died) {
            store.remove(Kind::Loading, self.program_key);
        }
        Ok(self.settle(base, opinion, died))
    }

    /// Marks the time during which the program runs driver code, so that a death there is noticed.
    pub fn mark_loading(&self) -> Option<Claim> {
        self.store
            .as_ref()?
            .claim(Kind::Loading, self.program_key)
            .ok()
    }

    fn has_died(&self) -> bool {
        self.store
            .as_ref()
            .and_then(|store| store.holder(Kind::Loading, self.program_key))
            == Some(State::Gone)
    }

    /// The right to run the helper for these drivers, unless a living process has it.
    pub(super) fn try_turn(&self) -> Option<Claim> {
        let store = self.store.as_ref()?;
        if store.holder(Kind::Probing, self.key) == Some(State::Gone) {
            store.remove(Kind::Probing, self.key);
        }
        store.claim(Kind::Probing, self.key).ok()
    }

    /// Lets one of many processes that start together run the helper. Nobody waits for a process
    /// that is stopped, or for much longer than a probe can take.
    fn wait_for_turn(&self) -> Option<Claim> {
        let store = self.store.as_ref()?;
        let (mut stopwatch, mut waited, mut has_said) = (Stopwatch::start(), Duration::ZERO, false);
        let mut misses = 0;
        while waited
            < self
                .limit
                .saturating_mul(2)
                .saturating_add(Duration::from_secs(10))
        {
            if let Some(turn) = self.try_turn() {
                return Some(turn);
            }
            match store.holder(Kind::Probing, self.key) {
                Some(State::Running) => std::thread::sleep(Duration::from_millis(5)),
                // The holder may have left just now. If not, the store cannot be written.
                None | Some(State::Gone) if misses < 16 => misses += 1,
                _ => return None,
            }
            waited += stopwatch.lap();
            if waited > Duration::from_secs(3) && !std::mem::replace(&mut has_said, true) {
                warn!("waiting for another process that is trying the same drivers");
            }
        }
        None
    }

    fn variants(&self) -> Vec<Plan> {
        self.store
            .as_ref()
            .and_then(|store| store.read(Kind::Pass, self.key))
            .unwrap_or_default()
    }

    fn recorded(&self) -> Option<Plan> {
        self.variants()
            .into_iter()
            .find(|plan| plan.fits(self.subjects.len()) && plan.inputs.hold())
    }

    /// A veto is tried again at each launch, unless that happened while this one waited.
    fn needs_retry(&self, plan: &Plan, started: Duration) -> bool {
        let mut vetoed = plan
            .verdicts
            .iter()
            .filter(|verdict| verdict.veto.is_some());
        plan.tried_at < started && vetoed.any(|verdict| !verdict.is_remembered(self.limit, started))
    }

    /// Records what a clean helper found.
    pub fn keep(
        &self,
        Answer {
            plan, observations, ..
        }: Answer,
    ) -> Plan {
        if let Some(store) = &self.store {
            let mut variants = self.variants();
            variants.retain(|other| !other.inputs.variables_hold());
            variants.insert(0, slim(plan.clone()));
            variants.truncate(MOST_VARIANTS);
            while !store.write(Kind::Pass, self.key, &variants) && variants.len() > 1 {
                variants.truncate(1);
            }
            idle::keep(self, observations);
        }
        plan
    }

    /// Forgets every record, of these drivers and all others.
    pub fn forget(&self) {
        self.store.iter().for_each(Store::clear);
    }

    /// Whether a hang was taken on trust in this launch.
    pub fn is_remembered(&self, verdict: &Verdict) -> bool {
        verdict.is_remembered(self.limit, process::uptime())
    }
}

/// Drops the evidence of link failures, which can be long, and which the real load finds again.
pub(super) fn slim(mut plan: Plan) -> Plan {
    for failure in plan
        .verdicts
        .iter_mut()
        .filter_map(|verdict| verdict.outcome.failure.as_mut())
    {
        if let Some(LinkProblems { error, .. }) = failure.link_problems() {
            *failure = Failure::LoadFailed {
                error: error.clone(),
            };
        }
    }
    plan
}

/// The variables that a verdict's driver read, with the values that they have here.
pub fn variables(names: Option<&[Text]>) -> Vec<Variable> {
    names
        .into_iter()
        .flatten()
        .map(|name| Variable {
            name: name.clone(),
            value: config::variable(name),
        })
        .collect()
}
