//! Safe wrappers over libc and the dynamic linker.

pub mod child;
mod entry;
pub mod fault;
pub mod file;
pub mod hooks;
pub mod journal;
pub mod library;
pub mod memory;
pub mod objects;
pub mod process;
pub mod sandbox;
pub mod signals;
pub mod supervise;
pub mod syscalls;
pub mod trace;

pub use entry::HAS_HELPER;

/// The value of a libc call, or `errno` if it is -1.
fn check<T: PartialEq + From<i8>>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) {
        Err(std::io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// Copies a C string, which may be null.
///
/// # Safety
/// `string` is null or ends in a NUL.
unsafe fn text(string: *const libc::c_char) -> Option<crate::text::Text> {
    (!string.is_null()).then(|| {
        // SAFETY: the caller's promise.
        unsafe { std::ffi::CStr::from_ptr(string) }
            .to_bytes()
            .into()
    })
}
