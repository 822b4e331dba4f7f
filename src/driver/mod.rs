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
    pub fn new(options: LoadOptions) -> Loader {
        Loader {
            options,
            linker: Linker::default(),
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
        devices: Devices,
        enter: &dyn Fn(Stage),
    ) -> (Outcome, Option<Driver>) {
        self.timed(is_vetted, |loader, outcome| {
            let library = loader.open(subject, is_vetted, outcome, enter)?;
            enter(Stage::PlatformQuery);
            let (mut driver, mut refused) = Driver::meet(library, loader.options, is_vetted)?;
            // Thin libraries over one driver give the same platforms.
            driver.platforms.retain(|platform| {
                loader
                    .claim(subject, platform.handle.0)
                    .map_err(|failure| refused.push(failure))
                    .is_ok()
            });
            if devices != Devices::Later {
                enter(Stage::DeviceQuery);
            }
            driver.platforms.retain(|platform| {
                let facts = describe(platform, devices, &[]);
                facts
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
        })
    }

    /// Loads a layer and starts it on top of `chain`.
    pub fn layer(
        &mut self,
        subject: &Subject,
        chain: &mut Chain,
        enter: &dyn Fn(Stage),
    ) -> Outcome {
        let (outcome, link) = self.timed(false, |loader, outcome| {
            let library = loader.open(subject, false, outcome, enter)?;
            enter(Stage::LayerStart);
            layer::start(&library, chain.head(), loader.options.legacy_layers)
        });
        chain.links.extend(link);
        outcome
    }

    fn timed<T>(
        &mut self,
        is_vetted: bool,
        load: impl FnOnce(&mut Loader, &mut Outcome) -> Result<T, Failure>,
    ) -> (Outcome, Option<T>) {
        let (started, handlers) = (Instant::now(), (!is_vetted).then(Handlers::current));
        let mut outcome = Outcome::default();
        let loaded = load(self, &mut outcome)
            .map_err(|failure| outcome.failure = Some(failure))
            .ok();
        let replaced = handlers
            .map(|handlers| handlers.replaced())
            .unwrap_or_default();
        outcome
            .notes
            .extend((!replaced.is_empty()).then_some(Note::ReplacedHandlers(replaced)));
        outcome.microseconds = started.elapsed().as_micros() as u64;
        (outcome, loaded)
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
