//! Facts about this process and others.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::time::Duration;

use crate::text::Text;

pub fn is_secure() -> bool {
    // SAFETY: this has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub fn user() -> u32 {
    // SAFETY: this has no preconditions.
    unsafe { libc::geteuid() }
}

pub fn groups() -> Vec<u32> {
    // SAFETY: the list has the room that the call is told of.
    unsafe {
        let mut groups = vec![0; libc::getgroups(0, std::ptr::null_mut()).max(0) as usize];
        libc::getgroups(groups.len() as c_int, groups.as_mut_ptr());
        groups.push(libc::getegid());
        groups
    }
}

pub fn thread() -> u32 {
    // SAFETY: this has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn program() -> Text {
    std::env::current_exe().unwrap_or_default().into()
}

/// A small file under /proc, or nothing.
pub fn proc_file(name: &str) -> String {
    let mut bytes = Vec::with_capacity(4096);
    let file = std::fs::File::open(format!("/proc/{name}"));
    let _ = file.and_then(|file| {
        std::io::Read::read_to_end(&mut std::io::Read::take(file, 1 << 20), &mut bytes)
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

/// One field of a /proc status file.
pub fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

#[derive(PartialEq)]
pub enum State {
    Running,
    Stopped,
    Gone,
}

pub fn state(process: u32) -> State {
    let status = proc_file(&format!("{process}/status"));
    match field(&status, "State").and_then(|state| state.chars().next()) {
        None | Some('Z' | 'X') => State::Gone,
        // A traced process is often in `t` for a moment, and still makes progress.
        Some('T') => State::Stopped,
        Some(_) => State::Running,
    }
}

/// The time since boot, which all processes share.
pub fn uptime() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// What system calls that name no file can tell a driver: the host, processors, memory and limits.
pub fn circumstances() -> Vec<u64> {
    // SAFETY: each call fills a zeroed structure of its own type, and zeroes are valid for them.
    unsafe {
        let mut host = MaybeUninit::<libc::utsname>::zeroed().assume_init();
        let mut system = MaybeUninit::<libc::sysinfo>::zeroed().assume_init();
        let mut processors = [0u64; 128];
        libc::uname(&mut host);
        libc::sysinfo(&mut system);
        libc::sched_getaffinity(0, size_of_val(&processors), processors.as_mut_ptr().cast());
        let limits = [
            libc::RLIMIT_AS,
            libc::RLIMIT_DATA,
            libc::RLIMIT_STACK,
            libc::RLIMIT_MEMLOCK,
            libc::RLIMIT_NOFILE,
            libc::RLIMIT_NPROC,
        ];
        let limits = limits.map(|resource| {
            let mut limit = libc::rlimit64 {
                rlim_cur: 0,
                rlim_max: 0,
            };
            libc::getrlimit64(resource, &mut limit);
            limit.rlim_cur
        });
        let names = host
            .nodename
            .iter()
            .chain(&host.release)
            .map(|&letter| letter as u64);
        let memory = (system.totalram as usize) as u64;
        names
            .chain(processors)
            .chain(limits)
            .chain([memory])
            .collect()
    }
}

/// Runs `work` where `pthread_cancel` cannot unwind through it.
pub fn uncancelled<T>(work: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    }
    const DISABLE: c_int = 1;
    let mut old = 0;
    // SAFETY: `old` is writable.
    unsafe { pthread_setcancelstate(DISABLE, &mut old) };
    let result = work();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(old, &mut old) };
    result
}

/// Ends a helper process after `work`. In a fork of the program, neither a return nor a panic may
/// reach the program's frames, and its exit handlers must not run.
pub fn exit_after(work: impl FnOnce()) -> ! {
    let panicked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err();
    // SAFETY: this has no preconditions.
    unsafe { libc::_exit(panicked.into()) }
}
