//! The private directory that holds records. Every failure here means "no record".

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::inputs::digest;
use super::protocol;
use crate::sys::process::{self, State};
use crate::sys::{file, signals};

const LARGEST: u64 = 2 << 20;
const MOST_OF_A_KIND: usize = 32;

/// A file in the store is named `<key in hexadecimal>.<kind>`.
#[derive(Clone, Copy)]
pub enum Kind {
    /// Plans for one set of drivers.
    Pass,
    /// A second opinion for one program.
    Program,
    /// Idle drivers in one environment.
    Watch,
    /// A claim: a process is running the helper.
    Probing,
    /// A claim: a program is running driver code for the first time.
    Loading,
    Partial,
}

const EXTENSIONS: [&str; 6] = ["pass", "program", "watch", "probing", "loading", "partial"];

#[derive(Clone)]
pub struct Store(PathBuf);

fn is_private(metadata: &Metadata, forbidden: u32) -> bool {
    metadata.uid() == process::user() && metadata.mode() & forbidden == 0
}

/// Makes `directory` if need be, and tells whether it is ours alone to write, and no link.
pub fn make_private(directory: &Path) -> bool {
    // A trailing slash would make lstat follow a link.
    let directory: PathBuf = directory.components().collect();
    let found = fs::symlink_metadata(&directory).or_else(|_| {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)?;
        fs::symlink_metadata(&directory)
    });
    found.is_ok_and(|found| found.is_dir() && is_private(&found, 0o022))
}

/// Replaces `path` at once with a file that only this user can read.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
    let mut partial = tempfile::Builder::new()
        .prefix("")
        .rand_bytes(16)
        .suffix(".partial")
        .tempfile_in(directory)?;
    signals::without_write_signals(|| partial.as_file_mut().write_all(bytes))?;
    Ok(partial.persist(path).map(drop)?)
}

pub fn seal(key: u64, record: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(record).unwrap_or_default();
    [
        &digest((crate::BUILD, key, &body[..])).to_le_bytes()[..],
        &body,
    ]
    .concat()
}

/// The record, if this build sealed it under this key and no byte has changed.
pub fn unseal<T: DeserializeOwned>(key: u64, bytes: &[u8]) -> Option<T> {
    let (sum, body) = bytes.split_first_chunk()?;
    (u64::from_le_bytes(*sum) == digest((crate::BUILD, key, body)))
        .then(|| protocol::decode(body))?
}

impl Store {
    pub fn open(directory: &Path) -> Option<Store> {
        make_private(directory).then(|| Store(directory.to_owned()))
    }

    fn path(&self, kind: Kind, key: u64) -> PathBuf {
        self.0
            .join(format!("{key:016x}.{}", EXTENSIONS[kind as usize]))
    }

    pub fn read<T: DeserializeOwned>(&self, kind: Kind, key: u64) -> Option<T> {
        let opened = file::open_regular(&self.path(kind, key), libc::O_NOFOLLOW).ok();
        let opened = opened.filter(|(_, metadata)| is_private(metadata, 0o077))?;
        unseal(key, &file::read_up_to(opened, LARGEST).ok()?)
    }

    /// Tells whether the record was kept.
    pub fn write(&self, kind: Kind, key: u64, record: &impl Serialize) -> bool {
        let (path, bytes) = (self.path(kind, key), seal(key, record));
        let is_new = path.symlink_metadata().is_err();
        let written = bytes.len() as u64 <= LARGEST && write_atomically(&path, &bytes).is_ok();
        if !written {
            // What is there is out of date.
            self.remove(kind, key);
        } else if is_new {
            self.prune(
                &[kind, Kind::Probing, Kind::Loading, Kind::Partial],
                MOST_OF_A_KIND,
            );
        }
        written
    }

    pub fn remove(&self, kind: Kind, key: u64) {
        let _ = fs::remove_file(self.path(kind, key));
    }

    /// Forgets every verdict. A program that had one of its own is marked as having died, so that
    /// its next launch asks a fork instead of finding out the hard way.
    pub fn clear(&self) {
        for path in self.list(Kind::Program) {
            let _ = fs::rename(
                &path,
                path.with_extension(EXTENSIONS[Kind::Loading as usize]),
            );
        }
        self.prune(&[Kind::Pass, Kind::Watch], 0);
    }

    /// The directory may be the user's own, with other files in it.
    fn list(&self, kind: Kind) -> Vec<PathBuf> {
        let is_key = |stem: &OsStr| {
            stem.len() == 16
                && stem
                    .as_encoded_bytes()
                    .iter()
                    .all(u8::is_ascii_alphanumeric)
        };
        let is_ours = |path: &PathBuf| {
            path.file_stem().is_some_and(is_key)
                && path.extension() == Some(EXTENSIONS[kind as usize].as_ref())
        };
        self.0
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(is_ours)
            .collect()
    }

    /// Keeps the newest of each kind.
    fn prune(&self, kinds: &[Kind], keep: usize) {
        for mut paths in kinds
            .iter()
            .map(|&kind| self.list(kind))
            .filter(|paths| paths.len() > keep)
        {
            paths.sort_by_cached_key(|path| {
                Reverse(
                    path.symlink_metadata()
                        .and_then(|found| found.modified())
                        .ok(),
                )
            });
            paths[keep..]
                .iter()
                .for_each(|path| drop(fs::remove_file(path)));
        }
    }

    /// Stakes a claim: a link whose target is our process id. It takes one system call, holds no
    /// descriptor that a driver could close or a child inherit, and outlives a crash.
    pub fn claim(&self, kind: Kind, key: u64) -> io::Result<Claim> {
        let path = self.path(kind, key);
        std::os::unix::fs::symlink(std::process::id().to_string(), &path)?;
        Ok(Claim(path))
    }

    /// The state of the process that holds a claim, if there is one.
    pub fn holder(&self, kind: Kind, key: u64) -> Option<State> {
        let read = || match fs::read_link(self.path(kind, key)) {
            Err(error) if error.kind() != ErrorKind::InvalidInput => None,
            target => Some(target.unwrap_or_default()),
        };
        let target = read()?;
        // A restarted container gives its program the same id again.
        let id = target
            .to_str()
            .and_then(|id| id.parse().ok())
            .filter(|&id| id != std::process::id());
        match id.map_or(State::Gone, process::state) {
            // It may have let go and ended in good order since the link was read.
            State::Gone if read()? != target => Some(State::Running),
            state => Some(state),
        }
    }
}

pub struct Claim(PathBuf);

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::text::Text;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_record_reads_back_only_whole_and_under_its_key(
            content in vec(vec(any::<u8>(), 0..40).prop_map(Text), 0..5), key: u64, place: usize, flip in 1..=255u8,
        ) {
            let mut bytes = seal(key, &content);
            let place = place % bytes.len();
            prop_assert_eq!(unseal::<Vec<Text>>(key, &bytes), Some(content));
            prop_assert_eq!(unseal::<Vec<Text>>(key ^ 1, &bytes), None);
            prop_assert_eq!(unseal::<Vec<Text>>(key, &bytes[..place]), None);
            bytes[place] ^= flip;
            prop_assert_eq!(unseal::<Vec<Text>>(key, &bytes), None);
        }
    }
}
