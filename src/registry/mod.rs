//! Starts the loader once, and holds what it found for the life of the process.

mod account;
mod gate;
mod platforms;
mod sleeper;
mod startup;

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub use platforms::{Listed, Platforms};

use self::account::Account;
use self::gate::Gate;
use self::platforms::Source;
use crate::api::codes;
use crate::driver::Driver;
use crate::report::{FailedBuild, wording};
use crate::sys::library::Library;

static GATE: Gate = Gate::new();
static PLATFORMS: OnceLock<Platforms> = OnceLock::new();
static ACCOUNT: OnceLock<Account> = OnceLock::new();
static IS_HELPER: AtomicBool = AtomicBool::new(false);

/// Starts the loader if need be. False means that this call came from inside the start-up.
pub fn start() -> bool {
    !IS_HELPER.load(Ordering::Relaxed) && GATE.pass(startup::run)
}

pub fn is_started() -> bool {
    GATE.is_open()
}

/// Empty until the drivers are loaded.
pub fn platforms() -> &'static Platforms {
    static NONE: Platforms = Platforms::NONE;
    PLATFORMS.get().unwrap_or(&NONE)
}

/// From now on, a driver that calls back starts nothing.
pub fn become_helper() {
    IS_HELPER.store(true, Ordering::Relaxed);
}

/// In a worker: lets layers see platforms while they start, as they would in the program.
pub fn publish_for_layers(drivers: Vec<(usize, Driver)>) {
    let listed = drivers
        .into_iter()
        .flat_map(|(index, driver)| Listed::of(index, Source::Loaded(Box::leak(Box::new(driver)))));
    let _ = PLATFORMS.set(Platforms {
        listed: listed.collect(),
        default_index: 0,
    });
}

/// The driver one of whose platforms has this table.
pub fn library_with_table(table: usize) -> Option<&'static Library> {
    let mut drivers = platforms().listed.iter().filter_map(Listed::driver);
    drivers
        .find(|driver| {
            driver
                .platforms
                .iter()
                .any(|platform| platform.table == table)
        })
        .map(|driver| &driver.library)
}

/// Makes a call that may be the first to start a driver's devices, which is as dangerous as loading
/// it and shows whether it has any.
pub fn starting_devices<T>(listed: Option<&Listed>, call: impl FnOnce() -> T) -> T {
    let first = listed.filter(|listed| {
        !listed.devices_started.load(Ordering::Relaxed)
            && !listed.devices_started.swap(true, Ordering::Relaxed)
    });
    let (Some(listed), Some(account)) = (first, ACCOUNT.get()) else {
        return call();
    };
    let mark = account.prober.and_then(|prober| prober.mark_loading());
    let result = call();
    drop(mark);
    if let Source::Loaded(driver) = listed.source {
        account.learn_devices(listed.subject, driver, || {
            listed.devices(codes::DEVICE_TYPE_ALL).is_empty()
        });
    }
    result
}

/// The report as JSON, or `None` during start-up.
pub fn json() -> Option<&'static CStr> {
    ACCOUNT.get().map(Account::json)
}

pub fn build_failed(build: FailedBuild) {
    log::info!("{}", wording::failed_build(&build));
    ACCOUNT
        .get()
        .into_iter()
        .for_each(|account| account.build_failed(build.clone()));
}
