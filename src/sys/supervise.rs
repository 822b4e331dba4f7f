//! The process control that the helper needs to run workers and to leave none behind.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::signals::{self, Set};
use super::{check, file, process};

/// The socket that the helper was given as its standard input.
pub fn inherited_socket() -> io::Result<UnixStream> {
    // SAFETY: in the helper nothing else owns descriptor 0.
    file::above_standard(unsafe { OwnedFd::from_raw_fd(0) }).map(UnixStream::from)
}

/// Lets go of the program's descriptors, other than `keep`, which would hold its pipes open.
///
/// A copy of the program still refers to them by number. There, what it can only read stays and so
/// do devices, while the rest goes to a sink: a driver's `fflush` would repeat the program's output.
pub fn disown_descriptors(keep: RawFd, in_copy: bool) -> io::Result<()> {
    let open = file::list("/proc/self/fd".as_ref())?;
    let sink = File::options()
        .read(true)
        .write(true)
        .open("/dev/null")
        .map(OwnedFd::from);
    let sink = file::above_standard(sink.or_else(|_| pipe().map(|(reader, _)| reader.into()))?)?;
    let numbers = open
        .iter()
        .flat_map(|path| path.file_name().lossy().parse::<RawFd>());
    for number in numbers
        .chain(0..3)
        .filter(|&number| number != keep && number != sink.as_raw_fd())
    {
        // SAFETY: this process runs nothing that still uses these descriptors but drivers.
        unsafe {
            let flags = libc::fcntl(number, libc::F_GETFL);
            let is_device = || {
                fs::read_link(format!("/proc/self/fd/{number}"))
                    .is_ok_and(|path| path.starts_with("/dev"))
            };
            if number > 2 && !in_copy {
                libc::close(number);
            } else if number <= 2
                || (flags != -1
                    && flags & libc::O_ACCMODE != libc::O_RDONLY
                    && (!is_device() || libc::isatty(number) == 1))
            {
                libc::dup2(sink.as_raw_fd(), number);
            }
        }
    }
    Ok(())
}

/// The signals that concern a supervisor, as a descriptor.
pub struct Events(File);

impl Events {
    /// Makes this process, whose signals are all blocked, a supervisor: out of the terminal's
    /// reach, the parent of every orphan below it, and told when its own parent dies.
    pub fn start() -> io::Result<Events> {
        signals::restore_default(libc::SIGCHLD);
        let set = Set::of([libc::SIGCHLD, libc::SIGTERM]);
        // SAFETY: these calls only read their arguments, and nothing else owns the new descriptor.
        unsafe {
            libc::setsid();
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            // A limit of 1, unlike 0, also stops dumps that are piped to a crash reporter.
            for limit in [1, 0] {
                if libc::setrlimit(
                    libc::RLIMIT_CORE,
                    &libc::rlimit {
                        rlim_cur: limit,
                        rlim_max: limit,
                    },
                ) == 0
                {
                    break;
                }
            }
            let descriptor = check(libc::signalfd(
                -1,
                &set.0,
                libc::SFD_NONBLOCK | libc::SFD_CLOEXEC,
            ))?;
            Ok(Events(File::from_raw_fd(descriptor)))
        }
    }

    /// Takes the pending signals, and tells whether one asks this process to end.
    pub fn must_end(&self) -> bool {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        while (&self.0).read_exact(&mut record).is_ok() {
            if record.starts_with(&libc::SIGTERM.to_ne_bytes()) {
                return true;
            }
        }
        false
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Waits up to `limit`, and tells which descriptors can be read or have been hung up.
pub fn readable(descriptors: &[RawFd], limit: Duration) -> Vec<bool> {
    let mut polled: Vec<_> = descriptors
        .iter()
        .map(|&fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        })
        .collect();
    // SAFETY: the list has the length that the call is told of.
    unsafe {
        libc::poll(
            polled.as_mut_ptr(),
            polled.len() as _,
            limit.as_millis() as c_int,
        )
    };
    polled.iter().map(|polled| polled.revents != 0).collect()
}

/// A pipe whose reading end does not block.
fn pipe() -> io::Result<(File, OwnedFd)> {
    let mut ends = [0; 2];
    // SAFETY: the call fills both ends, which nothing else owns.
    unsafe {
        check(libc::pipe2(ends.as_mut_ptr(), libc::O_CLOEXEC))?;
        libc::fcntl(ends[0], libc::F_SETFL, libc::O_NONBLOCK);
        Ok((File::from_raw_fd(ends[0]), OwnedFd::from_raw_fd(ends[1])))
    }
}

/// Runs `work` in a child that dies with this process, which must have one thread.
pub fn fork(work: impl FnOnce()) -> io::Result<i32> {
    let parent = std::process::id();
    // SAFETY: with one thread, the child holds every lock that it finds taken.
    let id = check(unsafe { libc::fork() })?;
    if id == 0 {
        process::exit_after(|| {
            // SAFETY: this touches no memory.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
            if std::os::unix::process::parent_id() == parent {
                work();
            }
        });
    }
    Ok(id)
}

/// Forks a worker in a process group of its own, without the descriptors in `private`, and gives
/// its id and its output.
pub fn fork_worker(private: &[RawFd], work: impl FnOnce()) -> io::Result<(i32, File)> {
    let (output, input) = pipe()?;
    let input = input.into_raw_fd();
    let id = fork(|| {
        // SAFETY: the worker never returns to the code that owns these descriptors.
        unsafe {
            libc::setpgid(0, 0);
            libc::dup2(input, 1);
            libc::dup2(input, 2);
            for &descriptor in private.iter().chain(&[input, output.as_raw_fd()]) {
                libc::close(descriptor);
            }
        }
        work();
    });
    // SAFETY: the writing end is ours to close.
    unsafe { libc::close(input) };
    Ok((id?, output))
}

/// Makes C's standard output reach the pipe even if the process then dies.
pub fn unbuffer_output() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: glibc's stream is valid, and needs no buffer in this mode.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IONBF, 0) };
}

/// One child that has ended, if any has.
pub fn reap() -> io::Result<Option<(i32, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    let id = check(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) })?;
    Ok((id != 0).then(|| (id, ExitStatus::from_raw(status))))
}

/// Kills every descendant, daemons included, which become our children as their parents die.
/// One that is stuck in the kernel is given up on.
pub fn kill_descendants() {
    let (started, us) = (Instant::now(), std::process::id().to_string());
    let mut patience = Duration::ZERO;
    while started.elapsed() < Duration::from_secs(2) {
        match reap() {
            Err(_) => return,
            Ok(Some(_)) => continue,
            Ok(None) => {}
        }
        // The workers have been killed already, so the search is rarely needed.
        if started.elapsed() > patience + Duration::from_millis(20) {
            patience = started.elapsed();
            let processes = file::list("/proc".as_ref()).unwrap_or_default();
            for id in processes
                .iter()
                .flat_map(|path| path.file_name().lossy().parse::<i32>())
            {
                if process::field(&process::proc_file(&format!("{id}/status")), "PPid") == Some(&us)
                {
                    signals::send(id, libc::SIGKILL);
                }
            }
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}
