//! Looks at addresses that may not be mapped.

use std::ptr::null;

/// The word at `address`, if it can be read.
pub fn read_word(address: usize) -> Option<usize> {
    let at_once = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // A futex wait makes the kernel read the address, and every sandbox allows it.
    // SAFETY: the call only reads, and returns at once.
    let waited = unsafe {
        libc::syscall(
            libc::SYS_futex,
            address,
            operation,
            1,
            &at_once,
            null::<u32>(),
            0,
        )
    };
    let error = super::check(waited)
        .err()
        .and_then(|error| error.raw_os_error());
    let readable = matches!(
        error,
        None | Some(libc::EAGAIN | libc::ETIMEDOUT | libc::EINTR)
    );
    // SAFETY: the kernel has just read this page, and an aligned word lies within one page.
    (readable && address % align_of::<usize>() == 0)
        .then(|| unsafe { (address as *const usize).read_volatile() })
}

/// Whether `address` lies in an executable mapping, which may belong to no library.
pub fn is_executable(address: usize) -> bool {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().any(|line| {
        let mut fields = line.split(['-', ' ']);
        let mut bound =
            || usize::from_str_radix(fields.next().unwrap_or_default(), 16).unwrap_or(0);
        (bound()..bound()).contains(&address)
            && fields.next().is_some_and(|access| access.contains('x'))
    })
}
