//! The platforms that the program sees, in order.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;

use super::sleeper::Sleeper;
use crate::api::codes::{self, Code};
use crate::api::types::{Device, Platform};
use crate::config::DevicePattern;
use crate::driver::{Driver, Offered};
use crate::report::Rank;
use crate::text::Text;

#[derive(Default)]
pub struct Platforms {
    pub(super) listed: Vec<Listed>,
    pub(super) default_index: i64,
}

pub struct Listed {
    pub(super) handle: Platform,
    /// Its driver's index among the subjects, and its own among that driver's platforms.
    pub(super) subject: usize,
    pub(super) position: usize,
    pub(super) source: Source,
    /// The devices that `OCL_LOADER_DEVICES` leaves, if it is set, with their types.
    pub(super) selection: Option<Vec<(Device, u64)>>,
    pub(super) devices_started: AtomicBool,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Loaded(&'static Driver),
    Idle(&'static Sleeper),
}

impl Platforms {
    pub const NONE: Platforms = Platforms {
        listed: Vec::new(),
        default_index: 0,
    };

    pub fn handles(&self) -> impl Iterator<Item = Platform> {
        self.listed.iter().map(|listed| listed.handle)
    }

    pub fn default_platform(&self) -> Option<&Listed> {
        self.listed.get(usize::try_from(self.default_index).ok()?)
    }

    /// The platform with this handle. An idle driver that has woken knows its own by another.
    pub fn find(&self, handle: Platform) -> Option<&Listed> {
        let is_woken = |listed: &&Listed| {
            listed
                .offered()
                .is_some_and(|offered| offered.handle == handle)
        };
        self.listed
            .iter()
            .find(|listed| listed.handle == handle)
            .or_else(|| self.listed.iter().find(is_woken))
    }

    /// An extension function, from the first driver that has it among those whose suffix it bears.
    pub fn extension(&self, name: &CStr) -> Option<usize> {
        let bears = |listed: &&Listed| {
            !listed.suffix().is_empty() && name.to_bytes().ends_with(&listed.suffix().0)
        };
        self.listed
            .iter()
            .filter(bears)
            .find_map(|listed| listed.wake()?.extension(name))
    }
}

impl Listed {
    pub(super) fn of(subject: usize, source: Source) -> Vec<Listed> {
        let handles = match source {
            Source::Loaded(driver) => driver
                .platforms
                .iter()
                .map(|platform| platform.handle)
                .collect(),
            Source::Idle(sleeper) => sleeper.stand_ins(),
        };
        let listed = handles.into_iter().enumerate();
        listed
            .map(|(position, handle)| Listed {
                handle,
                subject,
                position,
                source,
                selection: None,
                devices_started: false.into(),
            })
            .collect()
    }

    /// The driver, if it is loaded.
    pub(super) fn driver(&self) -> Option<&'static Driver> {
        match self.source {
            Source::Loaded(driver) => Some(driver),
            Source::Idle(sleeper) => sleeper.woken(),
        }
    }

    fn wake(&self) -> Option<&'static Driver> {
        match self.source {
            Source::Loaded(driver) => Some(driver),
            Source::Idle(sleeper) => sleeper.wake(),
        }
    }

    /// The driver's platform, if that is loaded.
    pub(super) fn offered(&self) -> Option<&'static Offered> {
        self.driver()?.platforms.get(self.position)
    }

    /// The driver's devices of a type; none if it is not loaded.
    pub(super) fn devices(&self, kind: u64) -> Vec<Device> {
        self.offered()
            .and_then(|offered| offered.devices(kind).ok())
            .unwrap_or_default()
    }

    fn suffix(&self) -> &'static Text {
        match self.source {
            Source::Loaded(driver) => &driver.platforms[self.position].suffix,
            Source::Idle(sleeper) => &sleeper.observation.platforms[self.position].suffix,
        }
    }

    /// The driver's own handle. This loads an idle driver.
    pub fn real(&self) -> Option<Platform> {
        self.wake()?;
        Some(self.offered()?.handle)
    }

    fn sleeper(&self) -> Option<&'static Sleeper> {
        match self.source {
            Source::Idle(sleeper) if self.offered().is_none() => Some(sleeper),
            _ => None,
        }
    }

    /// An idle platform's answer to clGetPlatformInfo, if the record has it.
    pub fn recorded_info(&self, name: u32) -> Option<Result<&'static [u8], Code>> {
        let answers = &self.sleeper()?.observation.platforms[self.position];
        let (_, answer) = answers.info.iter().find(|(known, _)| *known == name)?;
        Some(answer.as_deref().map_err(|code| *code))
    }

    /// An idle platform's answer to clGetDeviceIDs, if the record has it and it still holds: a
    /// program may set a driver's variable after it has listed the platforms.
    pub fn recorded_devices(&self, kind: u64) -> Option<Code> {
        let sleeper = self.sleeper()?;
        let (_, code) = sleeper.observation.platforms[self.position]
            .devices
            .iter()
            .find(|(known, _)| *known == kind)?;
        (sleeper.is_still_idle() || self.real().is_none()).then_some(*code)
    }

    pub(super) fn select(&mut self, patterns: &[DevicePattern]) {
        let devices = self.devices(codes::DEVICE_TYPE_ALL);
        let typed = devices.into_iter().map(|device| (device, device.kind()));
        let is_wanted =
            |&(device, kind): &(Device, u64)| DevicePattern::admit(patterns, kind, &device.name());
        self.selection = Some(typed.filter(is_wanted).collect());
    }

    pub(super) fn selected_rank(&self) -> Option<Rank> {
        let count = |kind| Some(self.selected(kind)?.ok()?.len() as u32);
        Some(Rank {
            gpus: count(codes::DEVICE_TYPE_GPU)?,
            cpus: count(codes::DEVICE_TYPE_CPU)?,
            devices: count(codes::DEVICE_TYPE_ALL)?,
        })
    }

    /// The selected devices of a type, if `OCL_LOADER_DEVICES` is set.
    pub fn selected(&self, kind: u64) -> Option<Result<Vec<Device>, Code>> {
        let selection = self.selection.as_ref()?;
        if kind == 0 || (kind != codes::DEVICE_TYPE_ALL && kind >= codes::DEVICE_TYPE_CUSTOM << 1) {
            return Some(Err(Code(codes::INVALID_DEVICE_TYPE)));
        }
        // The driver's default device if it is selected, else the first that is.
        let default = (kind != codes::DEVICE_TYPE_ALL && kind & codes::DEVICE_TYPE_DEFAULT != 0)
            .then(|| {
                let drivers = self.devices(codes::DEVICE_TYPE_DEFAULT);
                selection
                    .iter()
                    .find(|(device, _)| drivers.contains(device))
                    .or(selection.first())
            });
        let is_asked = |entry: &&(Device, u64)| {
            kind == codes::DEVICE_TYPE_ALL
                || entry.1 & kind & !codes::DEVICE_TYPE_DEFAULT != 0
                || default == Some(Some(entry))
        };
        Some(Ok(selection
            .iter()
            .filter(is_asked)
            .map(|&(device, _)| device)
            .collect()))
    }
}
