//! A worker: the process that runs driver code, and reports each step before it takes it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use super::trial::{Event, Task};
use super::{exercise, watch};
use crate::api::chain::Chain;
use crate::api::codes;
use crate::driver::{self, Devices, Driver, Loader};
use crate::explain::link::Linker;
use crate::probe::idle;
use crate::probe::inputs::{Stamp, digest};
use crate::probe::protocol::Request;
use crate::registry;
use crate::report::{Outcome, Stage};
use crate::sys::fault::{self, LastWord};
use crate::sys::hooks::{self, Heard};
use crate::sys::journal::Journal;
use crate::sys::library::Library;
use crate::sys::signals::Set;
use crate::sys::{objects, supervise};
use crate::text::Text;

static JOURNAL: OnceLock<&Journal> = OnceLock::new();
/// Digests of the names reported for the current subject, so that a loop cannot fill the journal.
static HEARD: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];
static MAPPED: Mutex<Option<HashSet<Text>>> = Mutex::new(None);

pub fn report(event: &Event) {
    if let (Some(journal), Ok(bytes)) = (JOURNAL.get(), postcard::to_stdvec(event)) {
        journal.append(&bytes);
    }
}

/// Allocates nothing, so it is safe in a signal handler.
fn report_briefly(event: &Event) {
    if let (Some(journal), Ok(bytes)) = (JOURNAL.get(), postcard::to_slice(event, &mut [0; 1024])) {
        journal.append(bytes);
    }
}

pub fn run(request: &Request, task: &Task, journal: &Journal, program_mask: Option<Set>) {
    let _ = JOURNAL.set(journal.share());
    program_mask.unwrap_or(Set::of([])).mask(libc::SIG_SETMASK);
    if program_mask.is_none() {
        supervise::unbuffer_output();
    }
    for library in &request.preload {
        let _ = Library::open(library, libc::RTLD_LAZY | libc::RTLD_GLOBAL);
    }
    if !hooks::install(hear, matches!(task, Task::Watch(_))) {
        report(&Event::Deaf);
    }
    let mut loader = Loader::new(request.options, Linker::default());
    match *task {
        Task::Load(ref order) | Task::Late(ref order, _) => {
            fault::catch(last_word);
            *MAPPED
                .lock()
                .unwrap_or_else(|poisoned| poisoned.into_inner()) = Some(HashSet::new());
            load_all(&mut loader, request, order);
            if let Task::Late(_, late) = *task {
                load_drivers(&mut loader, request, &[late]);
            }
            report(&Event::Finished);
            // In a fork of the program, exit would run the program's own handlers.
            if program_mask.is_none() {
                fault::exit_normally();
            }
        }
        Task::Watch(index) => watch::observe(&request.subjects[index], || {
            fault::catch(last_word);
            let driver = load_drivers(&mut loader, request, &[index])
                .pop()
                .map(|(_, driver)| driver);
            report(&Event::Answered(idle::answers(driver.as_ref())));
            report(&Event::Finished);
        }),
        Task::Exercise(at) => {
            fault::catch(last_word);
            let platform = load_drivers(&mut loader, request, &[at.subject])
                .pop()
                .and_then(|(_, driver)| driver.platforms.get(at.platform).cloned());
            let device = platform.and_then(|platform| {
                platform
                    .devices(codes::DEVICE_TYPE_ALL)
                    .ok()?
                    .get(at.device)
                    .copied()
            });
            if let Some(device) = device {
                report(&Event::Tested(exercise::run(device, &|stage| {
                    report(&Event::Entered(at.subject, stage))
                })));
            }
            report(&Event::Finished);
        }
    }
}

fn enter(index: usize) -> impl Fn(Stage) {
    HEARD
        .iter()
        .for_each(|heard| heard.store(0, Ordering::Relaxed));
    move |stage| report(&Event::Entered(index, stage))
}

fn report_outcome(outcome: &Outcome) {
    report_mapped();
    report(&Event::Loaded(outcome.clone().into()));
}

/// Loads them all, and then asks each for its devices, as the program will.
fn load_drivers(loader: &mut Loader, request: &Request, order: &[usize]) -> Vec<(usize, Driver)> {
    let mut loaded = Vec::new();
    for &index in order {
        let (outcome, driver) = loader.driver(&request.subjects[index], false, &enter(index));
        report_outcome(&outcome);
        loaded.extend(driver.map(|driver| (index, driver, outcome)));
    }
    let surveyed = loaded
        .into_iter()
        .filter_map(|(index, driver, mut outcome)| {
            enter(index)(Stage::DeviceQuery);
            let driver = driver::survey(driver, &mut outcome, false, Devices::Describe, &[]);
            report_outcome(&outcome);
            Some((index, driver?))
        });
    surveyed.collect()
}

fn load_all(loader: &mut Loader, request: &Request, order: &[usize]) {
    let (layers, drivers): (Vec<_>, Vec<_>) = order
        .iter()
        .partition(|&&index| request.subjects[index].is_layer);
    registry::publish_for_layers(load_drivers(loader, request, &drivers));
    let mut chain = Chain::new(false);
    for index in layers {
        report_outcome(&loader.layer(&request.subjects[index], &mut chain, &enter(index)));
    }
    chain.install();
}

/// Reports the libraries that have been loaded since the last time.
fn report_mapped() {
    let Ok(mut mapped) = MAPPED.try_lock() else {
        return;
    };
    let Some(mapped) = mapped.as_mut() else {
        return;
    };
    let new = objects::loaded()
        .into_iter()
        .filter(|object| mapped.insert(object.path.clone()));
    report(&Event::Mapped(
        new.map(|object| Stamp::library(object.file())).collect(),
    ));
}

fn hear(heard: Heard) {
    let (name, event) = match heard {
        Heard::Variable(name) => (name, Event::Variable(name.to_bytes())),
        Heard::Symbol(name) => (name, Event::Symbol(name.to_bytes())),
        Heard::Closing => return report_mapped(),
    };
    let digest = digest((name, matches!(event, Event::Variable(_))));
    if HEARD[digest as usize % HEARD.len()].swap(digest, Ordering::Relaxed) != digest {
        report_briefly(&event);
    }
}

fn last_word(word: LastWord) {
    report_briefly(&match word {
        LastWord::Died(death) => Event::Died(death),
        LastWord::Starved => Event::Starved,
        LastWord::In(library) => Event::FaultIn(library),
    });
}
