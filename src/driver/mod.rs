//! Opens one driver or layer and checks what it offers. The helper and the program share this.

#[allow(unsafe_code)]
mod handshake;
#[allow(unsafe_code)]
mod layer;

use std::collections::HashMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::api::chain::Chain;
use crate::api::codes::{self, Code};
use crate::api::query::{self, QueryError};
use crate::config::{DevicePattern, LoadOptions};
use crate::explain::link::Linker;
use crate::report::*;
use crate::sys::library::Library;
use crate::sys::signals::Handlers;
use crate::text::Text;

pub use handshake::{Driver, Offered};

/// A driver or layer that is to be loaded.
#[derive(Clone, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub manifest: Text,
    pub library: Text,
    pub is_layer: bool,
}

/// How much to ask a driver about its devices.
#[derive(Clone, Copy, PartialEq)]
pub enum Devices {
    /// Nothing. The query starts some drivers' threads, which a program may fork before.
    Later,
    Count,
    Describe,
}

/// Loads subjects one after another.
pub struct Loader {
    options: LoadOptions,
    linker: Linker,
    /// The manifest through which each library or platform came, by kind and handle.
    seen: HashMap<(bool, usize), Text>,
    files: Vec<Text>,
}

impl Loader {
    pub fn new(options: LoadOptions, linker: Linker) -> Loader {
        Loader {
            options,
            linker,
            seen: HashMap::new(),
            files: Vec::new(),
        }
    }

    /// Loads a driver, telling `enter` of each stage. `is_vetted` says that the helper has loaded
    /// it, which makes some checks needless.
    pub fn driver(
        &mut self,
        subject: &Subject,
        is_vetted: bool,
        enter: &dyn Fn(Stage),
    ) -> (Outcome, Option<Driver>) {
        let mut outcome = Outcome::default();
        let driver = timed(&mut outcome, is_vetted, |outcome| {
            let library = self.open(subject, is_vetted, outcome, enter)?;
            enter(Stage::PlatformQuery);
            let (driver, refused) = Driver::meet(library, self.options, is_vetted)?;
            sift(driver, refused, outcome, |platform| {
                // Thin libraries over one driver give the same platforms.
                self.claim(subject, platform.handle.0)?;
                describe(platform, Devices::Later, &[])
            })
        });
        (outcome, driver)
    }

    /// Loads a layer and starts it on top of `chain`.
    pub fn layer(
        &mut self,
        subject: &Subject,
        chain: &mut Chain,
        enter: &dyn Fn(Stage),
    ) -> Outcome {
        let mut outcome = Outcome::default();
        let link = timed(&mut outcome, false, |outcome| {
            let library = self.open(subject, false, outcome, enter)?;
            enter(Stage::LayerStart);
            layer::start(&library, chain.head(), self.options.legacy_layers)
        });
        chain.links.extend(link);
        outcome
    }

    fn open(
        &mut self,
        subject: &Subject,
        is_vetted: bool,
        outcome: &mut Outcome,
        enter: &dyn Fn(Stage),
    ) -> Result<Library, Failure> {
        enter(Stage::Load);
        if !is_vetted {
            self.linker.screen(&subject.library)?;
        }
        let binding = if self.options.lazy {
            libc::RTLD_LAZY
        } else {
            libc::RTLD_NOW
        };
        let library = Library::open(&subject.library, binding | libc::RTLD_LOCAL);
        let library =
            library.map_err(|error| self.linker.diagnose(&subject.library, error, &self.files))?;
        outcome.file = Some(library.path.clone());
        self.claim(subject, library.id())?;
        self.files.push(library.path.clone());
        Ok(library)
    }

    fn claim(&mut self, subject: &Subject, handle: usize) -> Result<(), Failure> {
        if let Some(first) = self.seen.get(&(subject.is_layer, handle)) {
            return Err(Failure::Duplicate { of: first.clone() });
        }
        self.seen
            .insert((subject.is_layer, handle), subject.manifest.clone());
        Ok(())
    }
}

/// Asks a loaded driver for its devices, and gives it back unless that shows it to be broken.
///
/// This comes after every driver has been loaded, as under other loaders. Some drivers make their
/// LLVM global when their devices start, and one that is loaded after that binds to the wrong one.
pub fn survey(
    driver: Driver,
    outcome: &mut Outcome,
    is_vetted: bool,
    devices: Devices,
    wanted: &[DevicePattern],
) -> Option<Driver> {
    timed(outcome, is_vetted, |outcome| {
        sift(driver, Vec::new(), outcome, |platform| {
            describe(platform, devices, wanted)
        })
    })
}

/// Runs a step, and adds its failure, its time and its effect on signal handlers to `outcome`.
fn timed<T>(
    outcome: &mut Outcome,
    is_vetted: bool,
    step: impl FnOnce(&mut Outcome) -> Result<T, Failure>,
) -> Option<T> {
    let (started, handlers) = (Instant::now(), (!is_vetted).then(Handlers::current));
    let result = step(outcome).map_err(|failure| outcome.failure = Some(failure));
    let replaced = handlers.map(|handlers| handlers.replaced());
    outcome.notes.extend(
        replaced
            .filter(|signals| !signals.is_empty())
            .map(Note::ReplacedHandlers),
    );
    outcome.microseconds += started.elapsed().as_micros() as u64;
    result.ok()
}

/// Keeps the platforms that `judge` accepts. A driver fails only when none is left.
fn sift(
    mut driver: Driver,
    mut refused: Vec<Failure>,
    outcome: &mut Outcome,
    mut judge: impl FnMut(&Offered) -> Result<PlatformFacts, Failure>,
) -> Result<Driver, Failure> {
    outcome.platforms.clear();
    driver.platforms.retain(|platform| {
        judge(platform)
            .map(|facts| outcome.platforms.push(facts))
            .map_err(|failure| refused.push(failure))
            .is_ok()
    });
    if driver.platforms.is_empty() {
        return Err(refused
            .into_iter()
            .next()
            .unwrap_or(Failure::NoPlatform(Code(codes::SUCCESS))));
    }
    outcome
        .notes
        .extend(refused.into_iter().map(Note::PlatformRefused));
    Ok(driver)
}

/// Asks a platform about itself. Devices that none of `wanted` matches are marked hidden.
pub fn describe(
    platform: &Offered,
    devices: Devices,
    wanted: &[DevicePattern],
) -> Result<PlatformFacts, Failure> {
    let list = |kind| match platform.devices(kind) {
        Err(error @ QueryError::Absurd(_)) => Err(Failure::AbiMismatch(AbiFlaw::Query {
            what: "devices".into(),
            error,
        })),
        list => Ok(list.unwrap_or_default()),
    };
    let mut facts = PlatformFacts {
        name: query::text(platform.info(codes::PLATFORM_NAME)),
        version: query::text(platform.info(codes::PLATFORM_VERSION)),
        ..PlatformFacts::default()
    };
    if devices == Devices::Later {
        return Ok(facts);
    }
    let all = list(codes::DEVICE_TYPE_ALL)?;
    let count = |kind| list(kind).map(|list| list.len() as u32);
    facts.rank = Some(Rank {
        gpus: count(codes::DEVICE_TYPE_GPU)?,
        cpus: count(codes::DEVICE_TYPE_CPU)?,
        devices: all.len() as u32,
    });
    for device in all.into_iter().filter(|_| devices == Devices::Describe) {
        let (name, kind) = (device.name(), device.kind());
        let hidden = !DevicePattern::admit(wanted, kind, &name);
        facts.devices.push(DeviceFacts {
            name,
            kind,
            hidden,
            test: None,
        });
    }
    Ok(facts)
}
