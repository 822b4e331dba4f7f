//! Why a driver or layer did not load.

use serde::{Deserialize, Serialize};

use crate::api::codes::Code;
use crate::api::query::QueryError;
use crate::sys::fault::Death;
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Loaded,
    /// Something is broken.
    Rejected,
    /// It is ordinary for this not to load.
    Skipped,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Loaded => "loaded",
            Status::Rejected => "rejected",
            Status::Skipped => "skipped",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    BadManifest(ManifestFlaw),
    LibraryMissing(MissingLibrary),
    NotALibrary { file: Text, flaw: FileFlaw },
    DependencyMissing(LinkProblems),
    VersionMissing(LinkProblems),
    SymbolUnresolved(LinkProblems),
    NotADriver(Lack),
    IsALoader { is_ours: bool },
    AbiMismatch(AbiFlaw),
    Crashed(Crash),
    TimedOut { crash: Crash, remembered: bool },
    Clash { with: Party, crash: Crash },
    LoadFailed { error: Text },
    NoPlatform(Code),
    WrongArchitecture { found: Text, ours: Text },
    Duplicate { of: Text },
    Filtered { variable: Text },
}

impl Failure {
    pub fn reason(&self) -> &'static str {
        match self {
            Failure::BadManifest(_) => "bad-manifest",
            Failure::LibraryMissing(_) => "library-missing",
            Failure::NotALibrary { .. } => "not-a-library",
            Failure::DependencyMissing(_) => "dependency-missing",
            Failure::VersionMissing(_) => "version-missing",
            Failure::SymbolUnresolved(_) => "symbol-unresolved",
            Failure::NotADriver(_) => "not-a-driver",
            Failure::IsALoader { .. } => "is-a-loader",
            Failure::AbiMismatch(_) => "abi-mismatch",
            Failure::Crashed(_) => "crashed",
            Failure::TimedOut { .. } => "timed-out",
            Failure::Clash { .. } => "clash",
            Failure::LoadFailed { .. } => "load-failed",
            Failure::NoPlatform(_) => "no-platform",
            Failure::WrongArchitecture { .. } => "wrong-architecture",
            Failure::Duplicate { .. } => "duplicate",
            Failure::Filtered { .. } => "filtered",
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Failure::NoPlatform(_)
            | Failure::WrongArchitecture { .. }
            | Failure::Duplicate { .. }
            | Failure::Filtered { .. } => Status::Skipped,
            _ => Status::Rejected,
        }
    }

    pub fn link_problems(&self) -> Option<&LinkProblems> {
        match self {
            Failure::DependencyMissing(problems)
            | Failure::VersionMissing(problems)
            | Failure::SymbolUnresolved(problems) => Some(problems),
            _ => None,
        }
    }

    pub fn crash(&self) -> Option<&Crash> {
        match self {
            Failure::Crashed(crash)
            | Failure::TimedOut { crash, .. }
            | Failure::Clash { crash, .. } => Some(crash),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ManifestFlaw {
    Unreadable(Text),
    Dangling(Text),
    TooLarge,
    Empty,
    Utf16,
    Binary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileFlaw {
    Empty,
    NotElf,
    NotRegular(Text),
    NotShared,
    Damaged,
    CutShort { size: u64, needed: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lack {
    EntryPoint(Text),
    IcdExtension { platform: Text },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AbiFlaw {
    NullPlatform,
    NullTable,
    HalfTag,
    Icd2Without(Text),
    Query { what: Text, error: QueryError },
    LayerVersion(u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Party {
    /// Another driver or layer, by its manifest.
    Driver(Text),
    /// The program, and those of its libraries that are likely to blame.
    Program { program: Text, libraries: Vec<Text> },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Load,
    PlatformQuery,
    DeviceQuery,
    LayerStart,
    Exit,
    Context,
    Build,
    Compile,
    Link,
    Run,
}

/// How a trial ended, when it did not finish.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crash {
    pub stage: Stage,
    pub ending: Ending,
    /// The innermost library on the stack, outside the C and C++ runtimes.
    pub library: Option<Text>,
    /// The end of what it wrote to its standard output and error.
    pub output: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Died(Death),
    Hung { seconds: f32 },
}

impl Crash {
    pub fn is_hang(&self) -> bool {
        matches!(self.ending, Ending::Hung { .. })
    }
}

/// Everything that stands between a library and a successful link.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinkProblems {
    /// The dynamic linker's own words, which cover the first problem only.
    pub error: Text,
    pub libraries: Vec<MissingLibrary>,
    pub versions: Vec<MissingVersions>,
    pub symbols: Vec<MissingSymbol>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MissingLibrary {
    pub name: Text,
    /// The files that lead to it, the driver first.
    pub chain: Vec<Text>,
    pub searched: Vec<Searched>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Searched {
    pub path: Text,
    pub through: Route,
    /// What is there instead of a usable library.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    DanglingLink(Text),
    Architecture(Text),
    Unreadable(Text),
}

/// Why the dynamic linker looks in a place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Named,
    Preload,
    Rpath(Text),
    ProgramRpath,
    LibraryPath,
    Runpath(Text),
    Cache,
    System,
}

/// The versions that one library's copy in use lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MissingVersions {
    pub library: Text,
    pub versions: Vec<Text>,
    pub chain: Vec<Text>,
    pub in_use: Text,
    /// The newest version that it has, of each family that is wanted.
    pub newest: Vec<Text>,
    pub through: Route,
    /// `None` when the driver itself brought this copy in.
    pub loaded_by: Option<Bringer>,
    /// The other copies that the search would have come to.
    pub other_copies: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bringer {
    Program(Text),
    Preload(Text),
    Driver(Text),
    /// Something that the program opened itself.
    Library(Text),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MissingSymbol {
    pub name: Text,
    pub version: Option<Text>,
    pub needed_by: Text,
}
