//! Creates the program's child processes so that the program cannot tell.
//!
//! A child made by `clone` with no exit signal sends no SIGCHLD, and `wait` does not see it. An
//! exec would undo that, so a keeper that shares our memory stays between us and the helper.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;

use super::signals::{self, Set};
use super::{check, library, objects, process};
use crate::text::Text;

/// Killed and reaped when dropped, if it has not ended.
pub struct Child {
    id: Option<libc::pid_t>,
    /// What the keeper runs on and reads.
    _lent: Option<(memmap2::MmapMut, Box<Launch>)>,
}

struct Launch {
    _strings: [Vec<CString>; 2],
    arguments: Vec<*mut c_char>,
    environment: Vec<*mut c_char>,
    actions: libc::posix_spawn_file_actions_t,
    attributes: libc::posix_spawnattr_t,
}

impl Launch {
    fn new(arguments: &[Text], environment: &[Text], input: BorrowedFd) -> Box<Launch> {
        let strings = [arguments, environment]
            .map(|list| list.iter().map(Text::c_string).collect::<Vec<_>>());
        let pointers = |list: &[CString]| {
            list.iter()
                .map(|item| item.as_ptr().cast_mut())
                .chain([null_mut()])
                .collect()
        };
        // SAFETY: both structures are initialised before use, in the place where they stay.
        unsafe {
            let mut launch = Box::new(Launch {
                arguments: pointers(&strings[0]),
                environment: pointers(&strings[1]),
                _strings: strings,
                actions: MaybeUninit::zeroed().assume_init(),
                attributes: MaybeUninit::zeroed().assume_init(),
            });
            libc::posix_spawn_file_actions_init(&mut launch.actions);
            libc::posix_spawn_file_actions_adddup2(&mut launch.actions, input.as_raw_fd(), 0);
            // Not /dev/null, which a chroot may lack. The helper sorts these out.
            libc::posix_spawn_file_actions_addclose(&mut launch.actions, 1);
            libc::posix_spawn_file_actions_addclose(&mut launch.actions, 2);
            libc::posix_spawnattr_init(&mut launch.attributes);
            // Without this, glibc before 2.24 would fork.
            libc::posix_spawnattr_setflags(&mut launch.attributes, libc::POSIX_SPAWN_USEVFORK);
            launch
        }
    }

    fn spawn(&self) -> Result<libc::pid_t, c_int> {
        let mut id = 0;
        // SAFETY: both lists end in a null pointer, and `self` owns their strings.
        let error = unsafe {
            libc::posix_spawn(
                &mut id,
                self.arguments[0],
                &self.actions,
                &self.attributes,
                self.arguments.as_ptr(),
                self.environment.as_ptr(),
            )
        };
        if error == 0 { Ok(id) } else { Err(error) }
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        // SAFETY: `new` initialised it.
        unsafe { libc::posix_spawn_file_actions_destroy(&mut self.actions) };
    }
}

/// Shares the calling thread's memory and thread-local storage while that thread runs, so it
/// allocates nothing and takes no lock.
extern "C" fn keep(launch: *mut c_void) -> c_int {
    // SAFETY: the `Child` keeps the launch alive until this process has been reaped.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if let Ok(helper) = (*launch.cast::<Launch>()).spawn() {
            libc::syscall(libc::SYS_wait4, helper, 0usize, 0usize, 0usize);
        }
    }
    0
}

/// Debuggers, Valgrind and the sanitizers cannot follow a clone that is neither a thread nor a
/// fork, and glibc before 2.25 corrupts the caller's cached thread id.
fn tolerates_keeper() -> bool {
    // SAFETY: the version is a static C string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let version: Vec<u32> = version.split('.').flat_map(str::parse).collect();
    version >= vec![2, 25]
        && process::field(&process::proc_file("self/status"), "TracerPid") == Some("0")
        && library::global_symbol(&"__sanitizer_print_stack_trace".into(), None).is_none()
        && !objects::loaded()
            .iter()
            .any(|object| object.path.contains("/vgpreload_"))
}

impl Child {
    /// Runs `arguments`, which must not be empty, with `input` as descriptor 0 and every signal
    /// blocked. `input` must stay open while the child lives.
    pub fn spawn(arguments: &[Text], environment: &[Text], input: BorrowedFd) -> io::Result<Child> {
        let mut launch = Launch::new(arguments, environment, input);
        let mut stack = memmap2::MmapMut::map_anon(256 << 10)?;
        let quietly = tolerates_keeper();
        let old = Set::all().mask(libc::SIG_BLOCK);
        let flags = libc::CLONE_VM | libc::CLONE_FILES;
        // SAFETY: the stack and the launch outlive the keeper, and no handler can run on it.
        let keeper = quietly.then(|| unsafe {
            libc::clone(
                keep,
                stack.as_mut_ptr_range().end.cast(),
                flags,
                (&raw mut *launch).cast(),
            )
        });
        // Emulators refuse such a clone.
        let id = keeper
            .filter(|&id| id > 0)
            .map_or_else(|| launch.spawn(), Ok);
        old.mask(libc::SIG_SETMASK);
        Ok(Child {
            id: Some(id.map_err(io::Error::from_raw_os_error)?),
            _lent: Some((stack, launch)),
        })
    }

    /// Runs `work` in a copy of this process, with every signal blocked. It is given the old mask.
    pub fn fork(work: impl FnOnce(Set)) -> io::Result<Child> {
        let alone = process::field(&process::proc_file("self/status"), "Threads") == Some("1");
        let quietly = alone && tolerates_keeper();
        let old = Set::all().mask(libc::SIG_BLOCK);
        // SAFETY: with one thread no lock is held elsewhere; with more, glibc's fork takes care of
        // its own, and the caller gives up on a copy that gets stuck on any other.
        let id = unsafe {
            let id = if quietly {
                libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) as c_int
            } else {
                -1
            };
            check(id).or_else(|_| check(libc::fork()))
        };
        if let Ok(0) = id {
            process::exit_after(|| work(old));
        }
        old.mask(libc::SIG_SETMASK);
        Ok(Child {
            id: Some(id?),
            _lent: None,
        })
    }

    /// Whether the child is gone. The program may have reaped it.
    pub fn has_ended(&mut self) -> bool {
        self.reap(libc::WNOHANG);
        self.id.is_none()
    }

    /// Waits for a child that has said that it is leaving.
    pub fn wait(&mut self) {
        self.reap(0);
    }

    fn reap(&mut self, flags: c_int) {
        while let Some(id) = self.id {
            // SAFETY: no status is asked for.
            match check(unsafe { libc::waitpid(id, null_mut(), flags | libc::__WALL) }) {
                Ok(0) => return,
                Err(error) if error.raw_os_error() != Some(libc::ECHILD) => {}
                _ => self.id = None,
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let (false, Some(id)) = (self.has_ended(), self.id) {
            signals::send(id, libc::SIGKILL);
            self.wait();
        }
    }
}
