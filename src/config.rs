//! The only reader of the environment: turns variables into settings.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::sys::process;
use crate::text::Text;

pub const VENDORS: &str = env!("OCL_LOADER_BUILD_VENDORS");
pub const LAYERS: &str = env!("OCL_LOADER_BUILD_LAYERS");

/// The settings that change how one driver or layer is loaded, in the helper as in the program.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct LoadOptions {
    pub lazy: bool,
    pub assume_icd: bool,
    pub legacy_layers: bool,
}

/// One item of `OCL_LOADER_DEVICES`.
pub enum DevicePattern {
    Type(u64),
    Name(WildMatch),
}

pub struct Config {
    pub log: String,
    pub log_file: Option<PathBuf>,
    pub select: Vec<WildMatch>,
    pub disable: Vec<WildMatch>,
    pub devices: Vec<DevicePattern>,
    pub isolation: bool,
    pub timeout: Duration,
    pub cache: Option<PathBuf>,
    pub options: LoadOptions,
    pub vendors: Vec<Text>,
    pub vendor_path: Option<PathBuf>,
    pub filenames: Vec<Text>,
    pub pyopencl_home: Option<PathBuf>,
    pub sort: bool,
    pub default_platform: i64,
    pub layers: Vec<Text>,
    pub layer_path: Option<PathBuf>,
    /// Where `ocl-loader doctor -- PROGRAM` collects reports.
    pub report_directory: Option<PathBuf>,
    /// The process is set-uid, set-gid or capability-raised.
    pub secure: bool,
    pub nonsense: Vec<Nonsense>,
}

/// A value that was ignored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nonsense {
    pub variable: Text,
    pub value: Text,
    pub expected: Text,
}

/// The directory the process was in when the library was loaded.
pub fn load_directory() -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| std::env::current_dir().unwrap_or_default())
}

pub fn absolute(path: &Path) -> PathBuf {
    load_directory().join(path.strip_prefix(".").unwrap_or(path))
}

/// What a relative path meant when the library was loaded, if a chdir has changed that.
pub fn before_chdir(path: &Path) -> Option<PathBuf> {
    let has_moved = || std::env::current_dir().is_ok_and(|now| now != load_directory());
    (path.is_relative() && has_moved()).then(|| absolute(path))
}

/// A variable exactly as a driver would see it.
pub fn variable(name: &Text) -> Option<Text> {
    std::env::var_os(name.os_str()).map(Text::from)
}

/// Every variable, in the order of `environ`.
pub fn environment() -> Vec<(Text, Text)> {
    let variables = std::env::vars_os();
    variables
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// The items of a list such as `LD_PRELOAD`, which any of `separators` divides.
pub fn split(list: &Text, separators: &[u8]) -> Vec<Text> {
    let items = list.0.split(|byte| separators.contains(byte));
    items
        .filter(|item| !item.is_empty())
        .map(Text::from)
        .collect()
}

/// The libraries that `LD_PRELOAD` names.
pub fn preloads() -> Vec<Text> {
    split(&variable(&"LD_PRELOAD".into()).unwrap_or_default(), b": ")
}

/// The directories that `LD_LIBRARY_PATH` names.
pub fn library_path() -> Vec<Text> {
    split(
        &variable(&"LD_LIBRARY_PATH".into()).unwrap_or_default(),
        b":;",
    )
}

impl Config {
    pub fn from_environment() -> Config {
        let secure = process::is_secure();
        let mut read = Reader {
            secure,
            nonsense: Vec::new(),
        };
        let traced =
            read.switch("OCL_ICD_ENABLE_TRACE", false) | read.switch("OCL_ICD_DEBUG", false);
        let levels = "off, error, warn, info, debug or trace";
        let log = read.parsed("OCL_LOADER_LOG", levels, log_filter);
        let timeout = read.parsed(
            "OCL_LOADER_TIMEOUT",
            "a number of seconds above 0",
            |value| {
                let limit = Duration::try_from_secs_f32(value.parse().ok()?).ok()?;
                (!limit.is_zero()).then_some(limit)
            },
        );
        let lazy = read.choice("OCL_LOADER_BIND", "lazy", "now");
        let sort = read.choice("OCL_ICD_PLATFORM_SORT", "devices", "none");
        let index = read.parsed("OCL_ICD_DEFAULT_PLATFORM", "an index", |index| {
            index.parse().ok()
        });
        Config {
            log: log.unwrap_or_else(|| if traced { "debug" } else { "warn" }.to_owned()),
            log_file: read.path("OCL_LOADER_LOG_FILE"),
            select: read.words("OCL_LOADER_SELECT", WildMatch::new),
            disable: read.words("OCL_LOADER_DISABLE", WildMatch::new),
            devices: read.words("OCL_LOADER_DEVICES", device_pattern),
            isolation: read.switch("OCL_LOADER_ISOLATION", !secure),
            timeout: timeout.unwrap_or(Duration::from_secs(60)),
            cache: read.cache(),
            options: LoadOptions {
                lazy: lazy.unwrap_or(false),
                // ocl-icd takes any word here for "yes".
                assume_icd: (read.text("OCL_ICD_ASSUME_ICD_EXTENSION"))
                    .is_some_and(|value| switch(&value.lossy().to_lowercase()) != Some(false)),
                legacy_layers: read.switch("OCL_ICD_FORCE_LEGACY_TERMINATION", false),
            },
            vendors: read.list("OCL_ICD_VENDORS"),
            vendor_path: read.path("OPENCL_VENDOR_PATH"),
            filenames: read.list("OCL_ICD_FILENAMES"),
            pyopencl_home: read.path("PYOPENCL_HOME"),
            sort: sort.unwrap_or(true),
            default_platform: index.unwrap_or(0),
            layers: read.list("OPENCL_LAYERS"),
            layer_path: read.path("OPENCL_LAYER_PATH"),
            report_directory: read.path("OCL_LOADER_REPORT_DIR"),
            secure,
            nonsense: read.nonsense,
        }
    }
}

struct Reader {
    secure: bool,
    nonsense: Vec<Nonsense>,
}

impl Reader {
    fn text(&self, name: &str) -> Option<Text> {
        variable(&name.into()).filter(|value| !self.secure && !value.is_empty())
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(|path| absolute(path.path()))
    }

    fn list(&self, name: &str) -> Vec<Text> {
        split(&self.text(name).unwrap_or_default(), b":")
    }

    fn words<T>(&self, name: &str, parse: fn(&str) -> T) -> Vec<T> {
        let value = self.text(name).unwrap_or_default();
        let value = value.lossy();
        let words = value.split(',').map(str::trim);
        words.filter(|word| !word.is_empty()).map(parse).collect()
    }

    /// Parses the value in lower case, and notes one that `parse` refuses.
    fn parsed<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let value = self.text(name)?;
        let parsed = parse(&value.lossy().trim().to_ascii_lowercase());
        if parsed.is_none() {
            self.nonsense.push(Nonsense {
                variable: name.into(),
                value,
                expected: expected.into(),
            });
        }
        parsed
    }

    fn switch(&mut self, name: &str, default: bool) -> bool {
        self.parsed(name, "on or off", switch).unwrap_or(default)
    }

    fn choice(&mut self, name: &str, yes: &str, no: &str) -> Option<bool> {
        self.parsed(name, &format!("{yes} or {no}"), |value| {
            (value == yes || value == no).then_some(value == yes)
        })
    }

    fn cache(&self) -> Option<PathBuf> {
        if let Some(value) = self.text("OCL_LOADER_CACHE") {
            return (!value.0.eq_ignore_ascii_case(b"off")).then(|| absolute(value.path()));
        }
        // Under sudo the variable may still name the calling user's directory.
        let runtime = self.path("XDG_RUNTIME_DIR");
        if let Some(runtime) = runtime.filter(|directory| crate::sys::file::is_ours(directory)) {
            return Some(runtime.join("ocl-loader"));
        }
        let temporary = self.path("TMPDIR").unwrap_or_else(|| "/tmp".into());
        (!self.secure).then(|| temporary.join(format!("ocl-loader-{}", process::user())))
    }
}

fn switch(value: &str) -> Option<bool> {
    match value {
        "on" | "true" | "t" | "yes" => Some(true),
        "off" | "false" | "f" | "no" => Some(false),
        // OCL_ICD_DEBUG is a bit mask.
        number => number.parse::<i64>().ok().map(|number| number != 0),
    }
}

/// In env_logger's syntax any word is a module's name, so a misspelt level would silence the log.
fn log_filter(filter: &str) -> Option<String> {
    let directives = filter.split('/').next()?.split(',').map(str::trim);
    let ours =
        |word: &str| word.starts_with("ocl_loader") || word.parse::<log::LevelFilter>().is_ok();
    let parses = env_filter::Builder::new().try_parse(filter).is_ok();
    (parses && directives.into_iter().any(ours)).then(|| filter.to_owned())
}

fn device_pattern(word: &str) -> DevicePattern {
    use crate::api::codes::{DEVICE_TYPE_ACCELERATOR, DEVICE_TYPE_CPU, DEVICE_TYPE_GPU};
    match word.to_lowercase().as_str() {
        "cpu" => DevicePattern::Type(DEVICE_TYPE_CPU),
        "gpu" => DevicePattern::Type(DEVICE_TYPE_GPU),
        "accelerator" => DevicePattern::Type(DEVICE_TYPE_ACCELERATOR),
        glob => DevicePattern::Name(WildMatch::new(glob)),
    }
}

impl DevicePattern {
    /// Whether the program may see a device. No patterns admit all.
    pub fn admit(patterns: &[DevicePattern], kind: u64, name: &Text) -> bool {
        patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(kind, name))
    }

    fn matches(&self, kind: u64, name: &Text) -> bool {
        match self {
            DevicePattern::Type(wanted) => kind & wanted != 0,
            DevicePattern::Name(glob) => glob.matches(name.lossy().trim().to_lowercase().as_str()),
        }
    }
}
