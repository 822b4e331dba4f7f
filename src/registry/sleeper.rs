//! An idle driver, which is loaded only if a question comes that its record cannot answer.

use std::sync::OnceLock;

use super::gate::Gate;
use crate::api::entry;
use crate::api::types::{Platform, Table};
use crate::driver::{Driver, Loader};
use crate::explain::link::Linker;
use crate::probe::inputs;
use crate::probe::protocol::Observation;
use crate::probe::vet::Prober;

/// The circumstances at the end of start-up. Drivers set variables as they load (PoCL does), and
/// the load that confirmed a record has met those already.
static SETTLED: OnceLock<u64> = OnceLock::new();

pub fn settle() {
    let _ = SETTLED.set(inputs::circumstances());
}

/// Whether the program has left its environment as it was when the loader started.
pub fn is_undisturbed() -> bool {
    SETTLED
        .get()
        .is_none_or(|&settled| settled == inputs::circumstances())
}

pub struct Sleeper {
    pub observation: Observation,
    prober: &'static Prober,
    gate: Gate,
    driver: OnceLock<Driver>,
}

impl Sleeper {
    pub fn new(observation: Observation, prober: &'static Prober) -> &'static Sleeper {
        Box::leak(Box::new(Sleeper {
            observation,
            prober,
            gate: Gate::new(),
            driver: OnceLock::new(),
        }))
    }

    /// A handle for each platform. Its table leads into the loader, for callers that dispatch
    /// by themselves, and the loader knows the handle by its address.
    pub fn stand_ins(&self) -> Vec<Platform> {
        static TABLE: OnceLock<Table> = OnceLock::new();
        let table = TABLE
            .get_or_init(|| std::array::from_fn(entry::base_address))
            .as_ptr() as usize;
        let objects = vec![[table, 0]; self.observation.platforms.len()].leak();
        objects
            .iter()
            .map(|object| Platform(object.as_ptr() as usize))
            .collect()
    }

    pub fn is_still_idle(&self) -> bool {
        is_undisturbed() && self.observation.still_holds()
    }

    pub fn woken(&self) -> Option<&Driver> {
        self.driver.get()
    }

    pub fn wake(&self) -> Option<&Driver> {
        self.gate.pass(|| {
            let subject = &self.prober.subjects[self.observation.subject];
            if !super::ACCOUNT
                .get()
                .is_none_or(|account| account.may_wake(self.observation.subject))
            {
                return log::info!(
                    "{} stays unloaded: it is fatal once the others have started",
                    subject.manifest
                );
            }
            log::debug!("loading {}, which was idle", subject.manifest);
            let _mark = self.prober.mark_loading();
            self.gate.loading(&subject.library);
            let (_, driver) =
                Loader::new(self.prober.options, Linker::brief()).driver(subject, true, &|_| ());
            let _ = driver.map(|driver| self.driver.set(driver));
        });
        self.woken()
    }
}
