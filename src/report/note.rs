//! What is worth knowing besides an outcome, and what can be done about one.

use serde::{Deserialize, Serialize};

use super::{Crash, Failure};
use crate::config::Nonsense;
use crate::sys::fault::Death;
use crate::sys::signals::Signal;
use crate::text::Text;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    // About one driver.
    PlatformRefused(Failure),
    ReplacedHandlers(Vec<Signal>),
    FailsAtExit(Crash),
    LoadedBefore(Text),
    Idle,
    NotWatched(Text),
    HasVersions {
        copy: Text,
        versions: Vec<Text>,
    },
    FoundElsewhere(Text),
    Defines {
        library: Text,
        symbols: Vec<Text>,
    },
    HardwareAbsent(Option<Text>),
    KernelModuleDiffers {
        module: Text,
        library: Text,
    },
    // About a process.
    Ignored(Nonsense),
    WithoutIsolation(Text),
    TwoLlvms(Vec<Text>),
    SecondLoader(Text),
    RelativeSearchPath {
        entry: Text,
        was: Text,
    },
    DiedWhileLoading(Text),
    ProgramEnded(Death),
    NeverStarted,
    /// So many other processes of the program used OpenCL too.
    OtherProcesses(usize),
    // About the machine.
    Unregistered {
        library: Text,
        fix: Fix,
    },
    ManifestElsewhere {
        manifest: Text,
        hidden_by: Option<Text>,
        fix: Fix,
    },
    GpuWithoutDriver {
        address: Text,
        vendor: Text,
        package: Text,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fix {
    pub remedy: Remedy,
    /// `None` if it was not tried.
    pub trial: Option<FixTrial>,
}

impl From<Remedy> for Fix {
    fn from(remedy: Remedy) -> Fix {
        Fix {
            remedy,
            trial: None,
        }
    }
}

impl Fix {
    /// The changes of environment, if a trial confirmed them.
    pub fn confirmed(&self) -> Option<&[Change]> {
        match (&self.remedy, &self.trial) {
            (Remedy::Environment(changes), Some(FixTrial::Worked { .. })) => Some(changes),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Remedy {
    Environment(Vec<Change>),
    /// A setting of ours that trades safety away, so `run --fix` never applies it.
    Override(Change),
    RewriteManifest,
    RemoveManifest,
    Reinstall,
    Install(Vec<Text>),
    NewerLibrary(Text),
    JoinGroup(Text),
    AllowDevice(Text),
    ExposeDevice(Text),
    ReloadModule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Set {
        variable: Text,
        value: Text,
    },
    /// Puts an item at the front of a colon-separated list.
    Prepend {
        variable: Text,
        item: Text,
    },
    Unset {
        variable: Text,
    },
}

impl Change {
    pub fn set(variable: &str, value: impl Into<Text>) -> Change {
        Change::Set {
            variable: variable.into(),
            value: value.into(),
        }
    }

    pub fn prepend(variable: &str, item: impl Into<Text>) -> Change {
        Change::Prepend {
            variable: variable.into(),
            item: item.into(),
        }
    }

    pub fn variable(&self) -> &Text {
        let (Change::Set { variable, .. }
        | Change::Prepend { variable, .. }
        | Change::Unset { variable }) = self;
        variable
    }

    pub fn apply(&self, environment: &mut Vec<(Text, Text)>) {
        let old = environment
            .iter()
            .position(|(name, _)| name == self.variable());
        let old = old
            .map(|index| environment.remove(index).1)
            .filter(|old| !old.is_empty());
        let new = match (self, old) {
            (Change::Unset { .. }, _) => return,
            (Change::Prepend { item, .. }, Some(old)) => {
                Text([&item.0, &b":"[..], &old.0].concat())
            }
            (Change::Prepend { item: value, .. } | Change::Set { value, .. }, _) => value.clone(),
        };
        environment.push((self.variable().clone(), new));
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FixTrial {
    Worked { platforms: usize, devices: usize },
    DidNotHelp,
}
