//! An idle driver, which is loaded only if a question comes that its record cannot answer.

use std::sync::OnceLock;

use super::gate::Gate;
use crate::api::entry;
use crate::api::types::{Platform, Table};
use crate::driver::{Devices, Driver, Loader};
use crate::probe::protocol::Observation;
use crate::probe::vet::Prober;

pub struct Sleeper {
    pub observation: Observation,
    circumstances: u64,
    prober: &'static Prober,
    gate: Gate,
    driver: OnceLock<Driver>,
}

impl Sleeper {
    pub fn new(
        observation: Observation,
        circumstances: u64,
        prober: &'static Prober,
    ) -> &'static Sleeper {
        Box::leak(Box::new(Sleeper {
            observation,
            circumstances,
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
        self.observation.still_holds(self.circumstances)
    }

    pub fn woken(&self) -> Option<&Driver> {
        self.driver.get()
    }

    pub fn wake(&self) -> Option<&Driver> {
        self.gate.pass(|| {
            let subject = &self.prober.subjects[self.observation.subject];
            log::debug!("loading {}, which was idle", subject.manifest);
            let _mark = self.prober.mark_loading();
            self.gate.loading(&subject.library);
            let (_, driver) =
                Loader::new(self.prober.options).driver(subject, true, Devices::Later, &|_| ());
            let _ = driver.map(|driver| self.driver.set(driver));
        });
        self.woken()
    }
}
