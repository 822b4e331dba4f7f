//! Outcomes as data, and their renderings.

mod failure;
pub mod json;
pub mod log;
mod note;
pub mod wording;

use serde::{Deserialize, Serialize};

pub use failure::*;
pub use note::*;

use crate::api::codes::{self, Code};
use crate::driver::Subject;
use crate::text::Text;

/// Everything that the loader met in one process, or the doctor on one machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub program: Option<Text>,
    pub searched: Vec<Place>,
    pub drivers: Vec<Entry>,
    pub layers: Vec<Entry>,
    pub notes: Vec<Note>,
    pub failed_builds: Vec<FailedBuild>,
    /// Every libOpenCL on the search path, the winner first. Only the doctor fills this.
    pub loaders: Vec<LoaderCopy>,
    /// What the linker searched before its cache, for trying fixes as the program would meet them.
    pub search_path: Vec<Text>,
}

impl Report {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.drivers.iter().chain(&self.layers)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.drivers.iter_mut().chain(&mut self.layers)
    }
}

/// Somewhere that manifests or libraries were looked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub path: Text,
    /// A variable's name, or a few words.
    pub why: Text,
    pub for_layers: bool,
    pub found: Result<usize, Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// For a library that a variable names directly, that library.
    pub manifest: Text,
    pub library: Option<Text>,
    /// What was handed to the helper and the linker, unless it was settled before that.
    pub subject: Option<Subject>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The file that the library's name led to.
    pub file: Option<Text>,
    pub failure: Option<Failure>,
    pub platforms: Vec<PlatformFacts>,
    pub notes: Vec<Note>,
    pub microseconds: u64,
    pub activity: Activity,
    pub fixes: Vec<Fix>,
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Outcome {
        Outcome {
            failure: Some(failure),
            ..Outcome::default()
        }
    }
}

impl Outcome {
    pub fn status(&self) -> Status {
        self.failure
            .as_ref()
            .map_or(Status::Loaded, Failure::status)
    }

    pub fn rank(&self) -> Rank {
        let ranks = self.platforms.iter().filter_map(|platform| platform.rank);
        ranks.fold(Rank::default(), |sum, rank| Rank {
            gpus: sum.gpus.saturating_add(rank.gpus),
            cpus: sum.cpus.saturating_add(rank.cpus),
            devices: sum.devices.saturating_add(rank.devices),
        })
    }

    /// Whether a driver ran and is known to have no device.
    pub fn is_empty(&self) -> bool {
        match self.failure {
            Some(Failure::NoPlatform(_)) => true,
            Some(_) => false,
            None => {
                !self.platforms.is_empty()
                    && self
                        .platforms
                        .iter()
                        .all(|platform| platform.rank == Some(Rank::default()))
            }
        }
    }

    /// Whether there is something to mend. Absent hardware is not.
    pub fn is_broken(&self) -> bool {
        let is_denied = |attempt: &Attempt| attempt.is_device && attempt.denial.is_some();
        self.status() == Status::Rejected
            || self
                .devices()
                .flat_map(|device| &device.test)
                .any(KernelTest::is_broken)
            || self.activity.files.iter().any(is_denied)
            || self
                .notes
                .iter()
                .any(|note| matches!(note, Note::KernelModuleDiffers { .. }))
    }

    /// Orders outcomes of one driver or layer from worst to best.
    pub fn worth(&self) -> (bool, u32) {
        (self.failure.is_none(), self.rank().devices)
    }

    pub fn devices(&self) -> impl Iterator<Item = &DeviceFacts> {
        self.platforms.iter().flat_map(|platform| &platform.devices)
    }
}

/// Counts of devices. The greater rank sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub gpus: u32,
    pub cpus: u32,
    pub devices: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlatformFacts {
    pub name: Text,
    pub version: Text,
    /// `None` until the driver has been asked for devices.
    pub rank: Option<Rank>,
    /// Filled only when someone will read it.
    pub devices: Vec<DeviceFacts>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceFacts {
    pub name: Text,
    pub kind: u64,
    /// Excluded by `OCL_LOADER_DEVICES`.
    pub hidden: bool,
    pub test: Option<KernelTest>,
}

impl DeviceFacts {
    pub fn kind_name(&self) -> &'static str {
        let names = [
            (codes::DEVICE_TYPE_GPU, "GPU"),
            (codes::DEVICE_TYPE_CPU, "CPU"),
            (codes::DEVICE_TYPE_ACCELERATOR, "accelerator"),
        ];
        names
            .iter()
            .find(|(bit, _)| self.kind & bit != 0)
            .map_or("custom", |(_, name)| name)
    }
}

/// What became of the doctor's kernel on one device.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelTest {
    Passed {
        linked: bool,
    },
    /// The device takes only binaries or built-in kernels.
    NoCompiler,
    Failed {
        stage: Stage,
        code: Code,
        log: Text,
    },
    WrongResult,
    Died(Crash),
}

impl KernelTest {
    pub fn is_broken(&self) -> bool {
        !matches!(self, KernelTest::Passed { .. } | KernelTest::NoCompiler)
    }
}

/// What a driver was seen to do in the helper.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    pub variables: Vec<Variable>,
    /// The files and device nodes that it tried, other than the libraries it found.
    pub files: Vec<Attempt>,
    /// Libraries that it looked for and found nowhere.
    pub libraries_missed: Vec<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: Text,
    pub value: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub path: Text,
    pub is_device: bool,
    /// The `errno`, or 0.
    pub errno: i32,
    pub denial: Option<Denial>,
}

/// A file that exists and could not be opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    pub owner: Text,
    pub group: Text,
    pub mode: u32,
    /// The permission bits allow it, so a cgroup, sandbox or security module refused.
    pub by_policy: bool,
    /// Members of the group may open it.
    pub group_may: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedBuild {
    pub call: Text,
    /// `None` when the call succeeded and the failure came later, to its callback.
    pub code: Option<Code>,
    /// Each device's name and log.
    pub logs: Vec<(Text, Text)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoaderCopy {
    pub path: Text,
    pub through: Route,
    pub is_ours: bool,
    /// Its newest symbol version; programs linked against a versioned loader need one.
    pub newest: Option<Text>,
}
