//! File operations that must not block, follow links or take the program's standard descriptors.

use std::ffi::{CStr, c_int};
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use memmap2::Mmap;

use super::{check, process};
use crate::text::Text;

/// Opens a regular file. Anything else is refused unopened: a FIFO would block, and opening a
/// device can have effects.
pub fn open_regular(path: &Path, flags: c_int) -> io::Result<(File, Metadata)> {
    let regular = |metadata: Metadata| match kind(&metadata) {
        None => Ok(metadata),
        Some(kind) => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("it is a {kind}, not a regular file"),
        )),
    };
    regular(fs::metadata(path)?)?;
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(flags | libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)?;
    let metadata = regular(file.metadata()?)?;
    Ok((file, metadata))
}

fn kind(metadata: &Metadata) -> Option<&'static str> {
    match metadata.file_type() {
        kind if kind.is_file() => None,
        kind if kind.is_dir() => Some("directory"),
        kind if kind.is_fifo() => Some("FIFO"),
        kind if kind.is_socket() => Some("socket"),
        _ => Some("device"),
    }
}

/// The file's content; `FileTooLarge` if it has more than `limit` bytes.
pub fn read_up_to((file, metadata): (File, Metadata), limit: u64) -> io::Result<Vec<u8>> {
    // Files under /proc and /sys misstate their size, so it is only a hint.
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize + 1);
    if metadata.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

pub fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_up_to(open_regular(path, 0)?, limit)
}

pub fn map(path: &Path) -> io::Result<Mmap> {
    // SAFETY: a library that is rewritten in place breaks its users in the same way, since the
    // dynamic linker maps it too.
    unsafe { Mmap::map(&open_regular(path, 0)?.0) }
}

/// The device and inode, by which the linker tells libraries apart.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path)
        .ok()
        .map(|metadata| (metadata.dev(), metadata.ino()))
}

pub fn same(one: &Path, other: &Path) -> bool {
    one == other || identity(one).is_some_and(|one| Some(one) == identity(other))
}

pub fn is_ours(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.uid() == process::user())
}

/// Whether the kernel grants this `access` mode, by permissions, ACLs and device cgroups.
pub fn may(path: &Text, mode: c_int) -> bool {
    // SAFETY: the path ends in a NUL.
    unsafe { libc::access(path.c_string().as_ptr(), mode) == 0 }
}

/// The entries of a directory, in byte order of their names.
pub fn list(directory: &Path) -> io::Result<Vec<Text>> {
    let names = fs::read_dir(directory)?.map(|entry| Ok(entry?.path().into()));
    let mut paths = names.collect::<io::Result<Vec<Text>>>()?;
    paths.sort();
    Ok(paths)
}

/// The system's words for an error, without Rust's "(os error 2)".
pub fn describe(error: &io::Error) -> String {
    let words = error.to_string();
    words
        .split(" (os error")
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// Descriptor 2 without Rust's lock, which a fork could copy while it is held.
pub fn standard_error() -> ManuallyDrop<File> {
    // SAFETY: the file is never dropped, so the descriptor stays the program's.
    ManuallyDrop::new(unsafe { File::from_raw_fd(2) })
}

/// Moves a descriptor above 2. In a program that has closed those, ours would receive its output.
pub fn above_standard(descriptor: impl Into<OwnedFd>) -> io::Result<OwnedFd> {
    let descriptor = descriptor.into();
    // SAFETY: the descriptor is open, and nothing else owns the new one.
    unsafe {
        Ok(OwnedFd::from_raw_fd(check(libc::fcntl(
            descriptor.as_raw_fd(),
            libc::F_DUPFD_CLOEXEC,
            3,
        ))?))
    }
}

/// The name of a user or group in `/etc/passwd` or `/etc/group`, or from the name service.
pub fn owner_names(metadata: &Metadata) -> (Text, Text) {
    let name = |name: Option<*mut libc::c_char>, id: u32| {
        // SAFETY: the entry's name is a C string that lasts until the next look-up.
        name.map_or_else(
            || id.to_string().into(),
            |name| unsafe { CStr::from_ptr(name) }.to_bytes().into(),
        )
    };
    // SAFETY: only the single-threaded helper calls this, so the static entries are ours.
    unsafe {
        let user = name(
            libc::getpwuid(metadata.uid())
                .as_ref()
                .map(|user| user.pw_name),
            metadata.uid(),
        );
        (
            user,
            name(
                libc::getgrgid(metadata.gid())
                    .as_ref()
                    .map(|group| group.gr_name),
                metadata.gid(),
            ),
        )
    }
}
