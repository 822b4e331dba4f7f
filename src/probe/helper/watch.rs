//! Watches the system calls of a driver that has no device. The doctor shows what it tried, and
//! the loader learns what would have to change for it to find one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use super::trial::Event;
use super::worker;
use crate::driver::Subject;
use crate::explain::closure::{Closure, Context};
use crate::explain::elf::Elf;
use crate::explain::link;
use crate::explain::search::Search;
use crate::probe::inputs::{Depth, Inputs, LARGEST_CONTENT, Stamp};
use crate::probe::protocol::Observation;
use crate::report::{Attempt, Denial};
use crate::sys::syscalls::{self, Action, Meaning};
use crate::sys::trace::{self, Call};
use crate::sys::{file, library, process};
use crate::text::Text;

/// More than this would take longer to check than the driver takes to load.
const MOST_INPUTS: usize = 2048;

/// Runs `load` in a traced child, and reports what it did.
pub fn observe(subject: &Subject, load: impl FnOnce()) {
    let mut watcher = Watcher::default();
    let traced = trace::follow(load, |call| watcher.see(call));
    let mut seen = watcher.conclude();
    seen.blind = traced
        .err()
        .map(|error| format!("ptrace: {}", Text::from(error)).into());
    if seen.doubt.is_none() {
        // A weak symbol that nothing here defines may be defined by a program.
        let closure = Closure::of(&Search::default(), &subject.library, Context::NewProcess);
        let weak = link::undefined(&closure, |_| true, |import| import.is_weak)
            .into_iter()
            .map(|(_, import)| Text::from(import.name));
        let weak: BTreeSet<_> = weak.collect();
        seen.symbols = weak
            .into_iter()
            .filter(|name| !is_toolchain_hook(name) && library::global_symbol(name, None).is_none())
            .collect();
    }
    worker::report(&Event::Observed(seen.into()));
}

/// Every library has these weak references, and they decide nothing.
fn is_toolchain_hook(name: &Text) -> bool {
    // i386's libc tells old programs from new ones by the last.
    let hooks = ["__gmon_start__", "_ITM_", "_ZGTt", "_IO_stdin_used"];
    hooks.iter().any(|hook| name.starts_with(hook))
}

#[derive(Default)]
struct Watcher {
    stamps: BTreeMap<(Text, Depth), Stamp>,
    attempts: Vec<Attempt>,
    tried: HashSet<(Text, i32)>,
    /// File names of the libraries that were opened, and of those that were only looked for.
    libraries: HashSet<Text>,
    sought: Vec<Text>,
    threads: i64,
    doubt: Option<Text>,
}

impl Watcher {
    fn doubt(&mut self, why: String) {
        self.doubt.get_or_insert(why.into());
    }

    fn see(&mut self, call: &Call) {
        match syscalls::meaning(call) {
            Meaning::Harmless => {}
            Meaning::Thread(change) => self.threads += change,
            Meaning::Spawn => self.doubt("it ran a program".to_owned()),
            Meaning::Socket => self.doubt("it used a socket".to_owned()),
            Meaning::Unknown => self.doubt(format!("it made system call {}", call.number)),
            Meaning::Path { at, path, action } => {
                let Some(name) = call.string(path) else {
                    return self.doubt("it named a file that could not be read".to_owned());
                };
                let is_plain =
                    !at || name.starts_with("/") || call.arguments[0] as i32 == libc::AT_FDCWD;
                let path = if is_plain {
                    Some(name.clone())
                } else {
                    call.file(0)
                        .map(|directory| directory.join(name.path()).into())
                };
                match path {
                    // An empty name means the descriptor itself, which is accounted for.
                    _ if name.is_empty() => {}
                    Some(path) => self.touched(path, action, (-call.result).max(0) as i32),
                    None => self.doubt(format!("it looked for {name} in an unknown directory")),
                }
            }
        }
    }

    fn touched(&mut self, path: Text, action: Action, errno: i32) {
        let found = fs::metadata(path.path()).ok();
        let name = path.file_name();
        let is_library =
            name.0.ends_with(b".so") || (name.contains(".so.") && !name.starts_with("ld.so."));
        let depth = self.judge(&path, action, errno, found.as_ref());
        if self.tried.len() >= MOST_INPUTS {
            return self.doubt("it tried too many files".to_owned());
        }
        let is_new = self.tried.insert((path.clone(), errno));
        // Nothing can appear below a directory that is absent, so one stamp serves for all there.
        let is_absent = |path: &&Path| {
            errno == libc::ENOENT
                && !path.as_os_str().is_empty()
                && path
                    .symlink_metadata()
                    .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        };
        let watched = path
            .path()
            .ancestors()
            .take_while(is_absent)
            .last()
            .map_or_else(|| path.clone(), Text::from);
        self.stamps
            .entry((watched.clone(), depth))
            .or_insert_with(|| Stamp::new(watched, depth));
        let is_device = path.starts_with("/dev/") || found.as_ref().is_some_and(is_device);
        // The linker asks after each directory in which it did not find a library.
        let is_linkers = action == Action::Inspect
            && self
                .sought
                .last()
                .is_some_and(|sought| sought.path().parent() == Some(path.path()));
        match errno {
            0 if is_library => _ = self.libraries.insert(name),
            libc::ENOENT if is_library => self.sought.push(path),
            // readlink on a plain file is no failure, and neither is tidying up.
            _ if !is_new
                || is_linkers
                || action == Action::Change
                || (errno == libc::EINVAL && action == Action::Inspect)
                || name.starts_with("ld.so.") => {}
            _ => {
                let denial = found
                    .filter(|_| matches!(errno, libc::EACCES | libc::EPERM))
                    .map(|found| denial(&found, action));
                self.attempts.push(Attempt {
                    path,
                    is_device,
                    errno,
                    denial,
                });
            }
        }
    }

    /// How much of the file the call could reveal. Raises a doubt if a stamp cannot hold that.
    fn judge(
        &mut self,
        path: &Text,
        action: Action,
        errno: i32,
        found: Option<&Metadata>,
    ) -> Depth {
        let is_about_a_process = path.0.strip_prefix(b"/proc/").is_some_and(|rest| {
            rest.first().is_some_and(u8::is_ascii_digit)
                || rest.starts_with(b"self")
                || rest.starts_with(b"thread-self")
        });
        let is_explained = match (errno, action) {
            (0, Action::Change) => false,
            (0, _)
            | (libc::ENOENT | libc::ENOTDIR | libc::ELOOP, _)
            | (libc::EINVAL, Action::Inspect)
            | (libc::EEXIST, Action::Change) => true,
            (libc::EACCES | libc::EPERM, _) => {
                found.is_none()
                    || !file::may(path, access_mode(action))
                    || action == Action::Inspect
            }
            _ => false,
        };
        if is_about_a_process || !is_explained {
            self.doubt(format!(
                "what it did with {path} cannot be checked without running it"
            ));
        }
        let (Action::Open { flags }, Some(found), 0) = (action, found, errno) else {
            return Depth::Status;
        };
        if flags & libc::O_PATH != 0 {
            Depth::Status
        } else if found.is_dir() {
            Depth::Content
        } else if !found.is_file() {
            self.doubt(format!("it opened {path}"));
            Depth::Status
        } else if flags & libc::O_ACCMODE == libc::O_WRONLY && flags & libc::O_EXCL == 0 {
            Depth::Access
        } else if path.file_name().starts_with("ld.so.") || Elf::open(path.path()).is_ok() {
            Depth::Library
        } else {
            if found.len() > LARGEST_CONTENT || flags & libc::O_EXCL != 0 {
                self.doubt(format!(
                    "what it did with {path} cannot be checked without running it"
                ));
            }
            Depth::Content
        }
    }

    fn conclude(mut self) -> Observation {
        if self.threads > 0 {
            self.doubt("it left a thread running".to_owned());
        }
        if !self
            .stamps
            .values()
            .all(|stamp| stamp.depth == Depth::Library || stamp.holds())
        {
            self.doubt("a file that it reads keeps changing".to_owned());
        }
        let mut seen = Observation {
            inputs: Inputs::of_files(self.stamps.into_values()),
            doubt: self.doubt,
            ..Observation::default()
        };
        seen.activity.files = self.attempts;
        let missed = self.sought.iter().map(Text::file_name);
        seen.activity.libraries_missed = missed
            .filter(|name| self.libraries.insert(name.clone()))
            .collect();
        seen
    }
}

fn is_device(found: &Metadata) -> bool {
    found.file_type().is_char_device() || found.file_type().is_block_device()
}

fn access_mode(action: Action) -> i32 {
    match action {
        Action::Open { flags } if flags & libc::O_ACCMODE == libc::O_RDWR => {
            libc::R_OK | libc::W_OK
        }
        Action::Open { flags } if flags & libc::O_ACCMODE == libc::O_RDONLY => libc::R_OK,
        Action::Inspect => libc::R_OK | libc::W_OK,
        _ => libc::W_OK,
    }
}

fn denial(found: &Metadata, action: Action) -> Denial {
    let wanted = access_mode(action) as u32;
    let allows = |shift: u32| found.mode() >> shift & wanted == wanted;
    let by_mode = match process::user() {
        0 => true,
        user if user == found.uid() => allows(6),
        _ => allows(if process::groups().contains(&found.gid()) {
            3
        } else {
            0
        }),
    };
    let (owner, group) = file::owner_names(found);
    Denial {
        owner,
        group,
        mode: found.mode() & 0o7777,
        by_policy: by_mode,
        group_may: allows(3),
    }
}
