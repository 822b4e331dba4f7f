//! The files and variables that a verdict depends on, and whether they have changed.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use crate::config;
use crate::sys::{file, process};
use crate::text::Text;

/// The largest file whose content is an input.
pub const LARGEST_CONTENT: u64 = 1 << 20;
const ABSENT: u64 = 0;
/// Variables that differ between launches for no reason that concerns a driver. One that a driver
/// asks for by name counts all the same.
const VOLATILE: [&str; 17] = [
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "COLUMNS",
    "LINES",
    "WINDOWID",
    "TMUX_PANE",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "XDG_SESSION_ID",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "OCL_LOADER_LOG",
    "OCL_LOADER_LOG_FILE",
    "OCL_LOADER_REPORT_DIR",
];

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Stands for the whole environment, and what else a driver can learn without naming a file.
pub fn circumstances() -> u64 {
    let mut environment = config::environment();
    environment.retain(|(name, _)| {
        !VOLATILE
            .iter()
            .any(|volatile| name.0 == volatile.as_bytes())
    });
    environment.sort_by(|one, other| one.0.cmp(&other.0));
    digest((
        environment,
        process::circumstances(),
        process::user(),
        process::groups(),
    ))
}

/// How much of a file matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Depth {
    /// A library: which file it is, and when it changed.
    Library,
    /// Something only written to: whether it exists and who may use it.
    Access,
    /// That, with its size, times and link target.
    Status,
    /// That, with its content or a directory's listing. Files under /sys change with no trace in
    /// their status, and any file can change twice within one tick of the clock.
    Content,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub path: Text,
    pub depth: Depth,
    digest: u64,
}

impl Stamp {
    pub fn new(path: Text, depth: Depth) -> Stamp {
        Stamp {
            digest: measure(&path, depth),
            path,
            depth,
        }
    }

    pub fn library(path: Text) -> Stamp {
        Stamp::new(path, Depth::Library)
    }

    pub fn holds(&self) -> bool {
        measure(&self.path, self.depth) == self.digest
    }

    pub fn exists(&self) -> bool {
        self.digest != ABSENT
    }
}

fn measure(path: &Text, depth: Depth) -> u64 {
    let version = |file: &Metadata| {
        (
            file.dev(),
            file.ino(),
            file.size(),
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        )
    };
    if depth == Depth::Library {
        return fs::metadata(path.path()).map_or(ABSENT, |file| digest(version(&file)));
    }
    let (link, found) = match fs::symlink_metadata(path.path()) {
        Ok(link) if link.is_symlink() => {
            (fs::read_link(path.path()).ok(), fs::metadata(path.path()))
        }
        Err(error) if error.raw_os_error() == Some(libc::ENOENT) => return ABSENT,
        found => (None, found),
    };
    let Ok(found) = found else {
        return digest((link, found.err().map(|error| error.raw_os_error())));
    };
    let access = (
        found.mode(),
        found.uid(),
        found.gid(),
        found.rdev(),
        [libc::R_OK, libc::W_OK, libc::X_OK].map(|mode| file::may(path, mode)),
    );
    // The kernel makes up new times for these whenever it forgets them.
    let is_virtual = path.starts_with("/proc/") || path.starts_with("/sys/");
    let status =
        (depth >= Depth::Status && found.is_file() && !is_virtual).then(|| version(&found));
    let content = (depth == Depth::Content).then(|| match found.is_dir() {
        true => digest(file::list(path.path()).ok()),
        false => digest(file::read_regular(path.path(), LARGEST_CONTENT).ok()),
    });
    digest((link, access, status, content))
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Inputs {
    pub files: Vec<Stamp>,
    /// Names with a digest of the value, since a value may be a secret.
    variables: Vec<(Text, u64)>,
    circumstances: Option<u64>,
}

impl Inputs {
    pub fn of_files(files: impl IntoIterator<Item = Stamp>) -> Inputs {
        let mut files = Vec::from_iter(files);
        files.sort();
        files.dedup();
        Inputs {
            files,
            ..Inputs::default()
        }
    }

    /// Notes the values that these variables have here. The helper's own differ a little.
    pub fn set_variables<'a>(&mut self, names: impl IntoIterator<Item = &'a Text>) {
        self.variables = names
            .into_iter()
            .map(|name| (name.clone(), digest(config::variable(name))))
            .collect();
        self.variables.sort();
        self.variables.dedup();
    }

    /// Makes the whole environment an input.
    pub fn set_circumstances(&mut self) {
        self.circumstances = Some(circumstances());
    }

    pub fn variables_hold(&self) -> bool {
        self.circumstances
            .is_none_or(|then| then == circumstances())
            && self
                .variables
                .iter()
                .all(|(name, value)| digest(config::variable(name)) == *value)
    }

    pub fn hold(&self) -> bool {
        self.variables_hold() && self.files.iter().all(Stamp::holds)
    }
}
