//! Sorts system calls by what a driver can learn through them. A call that is not listed here
//! could tell it anything.

use std::ffi::{c_int, c_long};

use libc::*;

use super::trace::Call;

pub enum Meaning {
    /// It concerns the process itself, a file that is already accounted for, or a fact that
    /// `process::circumstances` covers.
    Harmless,
    /// It names a path in argument `path`, relative to the descriptor before it if `at`.
    Path {
        at: bool,
        path: usize,
        action: Action,
    },
    /// It changes the number of threads by so many.
    Thread(i64),
    /// It starts a process.
    Spawn,
    Socket,
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Open { flags: c_int },
    Inspect,
    Change,
}

const HARMLESS: &[c_long] = &[
    SYS_read,
    SYS_readv,
    SYS_pread64,
    SYS_write,
    SYS_writev,
    SYS_close,
    SYS_lseek,
    SYS_fstat,
    SYS_getdents64,
    SYS_dup,
    SYS_dup3,
    SYS_munmap,
    SYS_mprotect,
    SYS_mremap,
    SYS_madvise,
    SYS_brk,
    SYS_futex,
    SYS_set_robust_list,
    SYS_rseq,
    SYS_sched_yield,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_sigaltstack,
    SYS_getpid,
    SYS_gettid,
    SYS_getppid,
    SYS_getuid,
    SYS_geteuid,
    SYS_getgid,
    SYS_getegid,
    SYS_getgroups,
    SYS_getrandom,
    SYS_clock_gettime,
    SYS_clock_getres,
    SYS_gettimeofday,
    SYS_nanosleep,
    SYS_clock_nanosleep,
    SYS_sched_getaffinity,
    SYS_sched_setaffinity,
    SYS_uname,
    SYS_sysinfo,
    SYS_prlimit64,
];

fn open(call: &Call, at: bool) -> Meaning {
    let path = usize::from(at);
    Meaning::Path {
        at,
        path,
        action: Action::Open {
            flags: call.arguments[path + 1] as c_int,
        },
    }
}

pub fn meaning(call: &Call) -> Meaning {
    let at = |action| Meaning::Path {
        at: true,
        path: 1,
        action,
    };
    let argument = |index: usize| call.arguments[index] as c_int;
    #[allow(non_upper_case_globals)]
    match architecture::modern(call.number) {
        number if HARMLESS.contains(&number) => Meaning::Harmless,
        SYS_openat => open(call, true),
        SYS_statx | SYS_faccessat | SYS_faccessat2 | SYS_readlinkat => at(Action::Inspect),
        SYS_unlinkat | SYS_mkdirat => at(Action::Change),
        SYS_fcntl if [F_GETFD, F_SETFD, F_GETFL, F_SETFL].contains(&argument(1)) => {
            Meaning::Harmless
        }
        // stdio asks whether its stream is a terminal.
        SYS_ioctl if argument(1) == TCGETS as c_int => Meaning::Harmless,
        SYS_clone if argument(0) & CLONE_THREAD != 0 => Meaning::Thread((call.result > 0).into()),
        SYS_exit => Meaning::Thread(-1),
        // Its argument points to a structure that starts with the flags.
        SYS_clone3
            if call.result < 0
                || call
                    .word(0)
                    .is_some_and(|flags| flags & CLONE_THREAD as u64 != 0) =>
        {
            Meaning::Thread((call.result > 0).into())
        }
        SYS_clone | SYS_clone3 | SYS_execve => Meaning::Spawn,
        SYS_socket | SYS_connect => Meaning::Socket,
        _ => architecture::meaning(call),
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "x86"))]
#[allow(non_upper_case_globals)]
mod architecture {
    use super::*;

    /// The call that an older or wider one is equal to here.
    pub fn modern(number: c_long) -> c_long {
        match number {
            SYS_mmap | SYS_dup2 | SYS_time | SYS_getrlimit => SYS_read,
            SYS_fork | SYS_vfork => SYS_execve,
            #[cfg(target_arch = "x86_64")]
            SYS_newfstatat => SYS_statx,
            #[cfg(target_arch = "x86")]
            SYS_fstatat64 => SYS_statx,
            #[cfg(target_arch = "x86")]
            SYS_fcntl64 => SYS_fcntl,
            // 403, 407 and 422 are the clock and futex calls with 64-bit times.
            #[cfg(target_arch = "x86")]
            SYS_mmap2 | SYS_fstat64 | SYS__llseek | SYS_ugetrlimit | SYS_getuid32
            | SYS_geteuid32 | SYS_getgid32 | SYS_getegid32 | SYS_getgroups32 | 403 | 407 | 422 => {
                SYS_read
            }
            #[cfg(target_arch = "x86")]
            SYS_stat64 | SYS_lstat64 => SYS_stat,
            other => other,
        }
    }

    pub fn meaning(call: &Call) -> Meaning {
        let path = |action| Meaning::Path {
            at: false,
            path: 0,
            action,
        };
        match modern(call.number) {
            SYS_open => open(call, false),
            SYS_stat | SYS_lstat | SYS_access | SYS_readlink => path(Action::Inspect),
            SYS_unlink | SYS_mkdir => path(Action::Change),
            _ => Meaning::Unknown,
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "x86")))]
mod architecture {
    use super::*;

    /// The call that one of Linux's generic table is equal to here: 222 is mmap, 79 is fstatat.
    pub fn modern(number: c_long) -> c_long {
        match number {
            222 => SYS_read,
            79 => SYS_statx,
            other => other,
        }
    }

    pub fn meaning(_: &Call) -> Meaning {
        Meaning::Unknown
    }
}
