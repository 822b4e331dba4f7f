//! What start-up found, kept so that it can be reported when someone asks.

use std::ffi::{CStr, CString};
use std::sync::{Mutex, OnceLock};

use log::Level;

use crate::config::Config;
use crate::discover::{Discovery, Surroundings};
use crate::driver::{self, Devices, Driver};
use crate::explain::advice::{self, Effort};
use crate::explain::{hazards, link};
use crate::probe::idle::Ledger;
use crate::probe::store;
use crate::probe::vet::Prober;
use crate::report::{self, FailedBuild, Note, Outcome, Report};

const MOST_BUILDS: usize = 16;

pub struct Account {
    pub config: Config,
    pub surroundings: Surroundings,
    pub discovery: Discovery,
    pub prober: Option<&'static Prober>,
    /// By subject; `None` until it has been dealt with.
    pub outcomes: Vec<Option<Outcome>>,
    pub drivers: Vec<Option<&'static Driver>>,
    /// The drivers that start-up opened, in order.
    pub awake: Vec<usize>,
    pub notes: Vec<Note>,
    pub ledger: Option<Mutex<Ledger>>,
    builds: Mutex<Vec<FailedBuild>>,
    json: OnceLock<CString>,
}

impl Account {
    pub fn new(config: Config, surroundings: Surroundings, discovery: Discovery) -> Account {
        let subjects = discovery.subjects.len();
        let (prober, awake, notes, ledger, builds, json) = Default::default();
        Account {
            config,
            surroundings,
            discovery,
            prober,
            outcomes: vec![None; subjects],
            drivers: vec![None; subjects],
            awake,
            notes,
            ledger,
            builds,
            json,
        }
    }

    /// Whether start-up should gather every detail, because the log or the doctor will show it.
    pub fn is_read_closely(&self) -> bool {
        log::max_level() >= Level::Debug || self.config.report_directory.is_some()
    }

    pub fn note(&mut self, note: Note) {
        report::log::note(&note);
        self.notes.push(note);
    }

    fn report(&self, outcomes: Vec<Option<Outcome>>) -> Report {
        let mut report = self.discovery.report(outcomes);
        report.program = self.surroundings.files.first().cloned();
        report.search_path = self.surroundings.search_path.clone();
        report.notes = self.notes.clone();
        report.failed_builds = self
            .builds
            .lock()
            .map(|builds| builds.clone())
            .unwrap_or_default();
        report
    }

    fn explain(report: &mut Report) {
        report
            .entries_mut()
            .for_each(|entry| advice::advise(entry, Effort::modest()));
        let hazards = hazards::in_this_process(report);
        report.notes.extend(hazards);
    }

    pub fn log(&self) {
        if log::max_level() < Level::Warn {
            return;
        }
        let mut report = self.report(self.outcomes.clone());
        if log::max_level() >= Level::Debug {
            Account::explain(&mut report);
        }
        report::log::outcomes(&report);
        report.notes[self.notes.len()..]
            .iter()
            .for_each(report::log::note);
    }

    pub fn json(&self) -> &CStr {
        self.json.get_or_init(|| {
            let mut outcomes = self.outcomes.clone();
            for (outcome, driver) in outcomes.iter_mut().zip(&self.drivers) {
                if let (Some(outcome), Some(driver)) = (outcome, driver) {
                    let described = driver.platforms.iter().flat_map(|platform| {
                        driver::describe(platform, Devices::Describe, &self.config.devices)
                    });
                    outcome.platforms = described.collect();
                }
            }
            let mut report = self.report(outcomes);
            if !self.is_read_closely() {
                report.entries_mut().for_each(link::complete_symbols);
            }
            Account::explain(&mut report);
            CString::new(report::json::render(&report)).unwrap_or_default()
        })
    }

    /// Leaves the report so far for `ocl-loader doctor -- PROGRAM`, in case the program dies next.
    pub fn hand_over(&self, last_words: Option<Note>) {
        let Some(directory) = self
            .config
            .report_directory
            .as_ref()
            .filter(|directory| directory.is_dir() && store::make_private(directory))
        else {
            return;
        };
        let mut report = self.report(self.outcomes.clone());
        report.notes.extend(
            hazards::in_this_process(&report)
                .into_iter()
                .chain(last_words),
        );
        let _ = store::write_atomically(
            &directory.join(format!("{:010}.report", std::process::id())),
            &store::seal(0, &report),
        );
    }

    pub fn build_failed(&self, build: FailedBuild) {
        if let Some(mut builds) = self
            .builds
            .lock()
            .ok()
            .filter(|builds| builds.len() < MOST_BUILDS)
        {
            builds.push(build);
        }
        self.hand_over(None);
    }

    pub fn may_wake(&self, idle: usize) -> bool {
        let (Some(Ok(mut ledger)), Some(prober)) =
            (self.ledger.as_ref().map(Mutex::lock), self.prober)
        else {
            return true;
        };
        ledger.may_wake(prober, self.awake.clone(), idle)
    }

    /// Hears that the program has asked a driver for devices, which start-up had not.
    pub fn learn_devices(&self, subject: usize, driver: &Driver, has_none: impl FnOnce() -> bool) {
        let (Some(ledger), Some(prober), Some(outcome)) =
            (&self.ledger, self.prober, &self.outcomes[subject])
        else {
            return;
        };
        if let Some(mut ledger) = ledger
            .try_lock()
            .ok()
            .filter(|_| super::sleeper::is_undisturbed() && has_none())
        {
            ledger.saw_empty(subject, outcome, Some(driver));
            ledger.save(prober);
        }
    }
}
