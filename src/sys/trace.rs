//! Follows every system call of a child and its threads with ptrace. Needs Linux 5.3.

use std::collections::HashMap;
use std::ffi::{c_int, c_long};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::{check, signals, supervise};
use crate::text::Text;

const GET_SYSCALL_INFO: c_int = 0x420e;

/// The kernel's `ptrace_syscall_info`. On exit, `number` holds the result.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Info {
    operation: u8,
    _padding: [u8; 3],
    architecture: u32,
    _pointers: [u64; 2],
    number: i64,
    arguments: [u64; 6],
}

/// A system call that has returned. Its thread is stopped.
pub struct Call<'a> {
    /// -1 for a call in another architecture's numbering.
    pub number: c_long,
    pub arguments: [u64; 6],
    pub result: i64,
    thread: i32,
    memory: &'a File,
}

impl Call<'_> {
    /// The string that an argument points to.
    pub fn string(&self, argument: usize) -> Option<Text> {
        let mut bytes = [0; 4096];
        let length = self
            .memory
            .read_at(&mut bytes, self.arguments[argument])
            .ok()?;
        Some(Text::until_nul(&bytes[..length]))
    }

    /// The 64-bit word that an argument points to.
    pub fn word(&self, argument: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.memory
            .read_exact_at(&mut bytes, self.arguments[argument])
            .ok()?;
        Some(u64::from_ne_bytes(bytes))
    }

    /// The file that an argument's descriptor has open.
    pub fn file(&self, argument: usize) -> Option<PathBuf> {
        std::fs::read_link(format!(
            "/proc/{}/fd/{}",
            self.thread, self.arguments[argument] as c_int
        ))
        .ok()
    }
}

fn request(request: c_int, thread: i32, address: usize, data: usize) -> io::Result<c_long> {
    // SAFETY: only `GET_SYSCALL_INFO` writes to this process, within the size given as `address`.
    check(unsafe {
        libc::syscall(
            libc::SYS_ptrace,
            request as c_long,
            thread as c_long,
            address,
            data,
        )
    })
}

/// Runs `work` in a child, and shows `see` each of its system calls until it ends. Where
/// tracing is not permitted, `work` runs all the same and the result is an error.
pub fn follow(work: impl FnOnce(), mut see: impl FnMut(&Call)) -> io::Result<()> {
    let child = supervise::fork(|| {
        if request(libc::PTRACE_TRACEME as c_int, 0, 0, 0).is_ok() {
            signals::send(std::process::id() as i32, libc::SIGSTOP);
        }
        work();
    })?;
    let mut memory = None;
    let mut native = None;
    let mut entered = HashMap::new();
    loop {
        let mut status = 0;
        // SAFETY: `status` is writable.
        let thread = check(unsafe { libc::waitpid(-1, &mut status, libc::__WALL) })?;
        if !libc::WIFSTOPPED(status) {
            if thread == child {
                return memory
                    .map(drop)
                    .ok_or(io::ErrorKind::PermissionDenied.into());
            }
            continue;
        }
        let memory = match &memory {
            Some(memory) => memory,
            None => {
                let options = libc::PTRACE_O_TRACESYSGOOD
                    | libc::PTRACE_O_TRACECLONE
                    | libc::PTRACE_O_EXITKILL;
                request(libc::PTRACE_SETOPTIONS as c_int, child, 0, options as usize)?;
                memory.insert(File::open(format!("/proc/{child}/mem"))?)
            }
        };
        let signal = libc::WSTOPSIG(status);
        let is_call = signal == libc::SIGTRAP | 0x80;
        if is_call {
            let mut info = Info::default();
            match request(
                GET_SYSCALL_INFO,
                thread,
                size_of::<Info>(),
                (&raw mut info) as usize,
            ) {
                // The process is exiting, and took this thread with it.
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                result => result?,
            };
            let is_entry = info.operation == 1;
            if is_entry {
                entered.insert(thread, info);
            }
            // A thread's exit never returns.
            let is_over = !is_entry || info.number as c_long == libc::SYS_exit;
            if let Some(entry) = is_over.then(|| entered.remove(&thread)).flatten() {
                let is_native = *native.get_or_insert(entry.architecture) == entry.architecture;
                let number = if is_native {
                    entry.number as c_long
                } else {
                    -1
                };
                see(&Call {
                    number,
                    arguments: entry.arguments,
                    result: info.number,
                    thread,
                    memory,
                });
            }
        }
        // Stops that tracing itself causes are swallowed; real signals go on to the child.
        let is_ours = is_call || signal == libc::SIGSTOP || status >> 16 != 0;
        let _ = request(
            libc::PTRACE_SYSCALL as c_int,
            thread,
            0,
            if is_ours { 0 } else { signal as usize },
        );
    }
}
