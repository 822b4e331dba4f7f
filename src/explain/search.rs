//! Where the dynamic linker looks for a library, in its order.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

use super::elf::{Dynamic, Elf, Unusable};
use crate::config;
use crate::report::{FileFlaw, Obstacle, Route, Searched};
use crate::sys::library::SearchPath;
use crate::sys::{file, objects};
use crate::text::Text;

pub type Directories = Vec<(Text, Route)>;

/// Reads the search path and the cache once, and only if asked.
#[derive(Default)]
pub struct Search {
    path: OnceCell<SearchPath>,
    cache: OnceCell<HashMap<Text, Vec<Text>>>,
}

/// The directories that a file adds to the search for what it needs.
#[derive(Clone, Default)]
pub struct Extra {
    /// Inherited by what it needs in turn.
    pub rpath: Directories,
    runpath: Option<Directories>,
}

impl Extra {
    pub fn of(file: &Text, dynamic: &Dynamic, parent: &Extra) -> Extra {
        let origin = Text::from(file.path().parent().unwrap_or(Path::new(".")));
        let expand = |list: &Text, route: Route| -> Directories {
            let items = config::split(list, b":").into_iter().map(|item| {
                let rest = item
                    .0
                    .strip_prefix(b"$ORIGIN")
                    .or(item.0.strip_prefix(b"${ORIGIN}"));
                rest.map_or_else(|| item.clone(), |rest| Text([&origin.0, rest].concat()))
            });
            items.map(|item| (item, route.clone())).collect()
        };
        let runpath = dynamic
            .runpath
            .as_ref()
            .map(|list| expand(list, Route::Runpath(file.clone())));
        let own = dynamic
            .rpath
            .iter()
            .filter(|_| runpath.is_none())
            .flat_map(|list| expand(list, Route::Rpath(file.clone())));
        Extra {
            rpath: own.chain(parent.rpath.iter().cloned()).collect(),
            runpath,
        }
    }
}

/// What a search came to.
pub struct Found {
    /// A damaged file ends the search as surely as a sound one.
    pub file: Option<(Text, Route, Result<Elf, FileFlaw>)>,
    pub passed: Vec<Searched>,
}

impl Search {
    /// Every path that could be the library `name`, in order.
    pub fn candidates(&self, name: &Text, extra: &Extra) -> Vec<(Text, Route)> {
        if name.0.contains(&b'/') {
            return vec![(name.clone(), Route::Named)];
        }
        let path = self.path.get_or_init(SearchPath::current);
        // A RUNPATH switches off every RPATH.
        let before = extra
            .rpath
            .iter()
            .cloned()
            .chain(self.inherited())
            .filter(|(_, route)| extra.runpath.is_none() || *route == Route::LibraryPath);
        let inside =
            |(directory, route): (Text, Route)| (directory.path().join(name.path()).into(), route);
        let mut paths: Vec<_> = before
            .chain(extra.runpath.iter().flatten().cloned())
            .map(inside)
            .collect();
        let cached = self
            .cache()
            .get(name)
            .cloned()
            .unwrap_or_else(|| vec![Text::default()]);
        paths.extend(cached.into_iter().map(|path| (path, Route::Cache)));
        paths.extend(
            path.system
                .iter()
                .map(|directory| inside((directory.clone(), Route::System))),
        );
        paths
    }

    pub fn find(&self, name: &Text, extra: &Extra) -> Found {
        let mut passed = Vec::new();
        for (path, through) in self.candidates(name, extra) {
            let obstacle = match Elf::open(path.path()) {
                Ok(elf) => {
                    return Found {
                        file: Some((path, through, Ok(elf))),
                        passed,
                    };
                }
                Err(Unusable::Flaw(flaw)) => {
                    return Found {
                        file: Some((path, through, Err(flaw))),
                        passed,
                    };
                }
                Err(Unusable::Architecture(found)) => Some(Obstacle::Architecture(found)),
                Err(Unusable::Io(error))
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    path.path()
                        .read_link()
                        .ok()
                        .map(|target| Obstacle::DanglingLink(target.into()))
                }
                Err(Unusable::Io(error)) => Some(Obstacle::Unreadable(error.into())),
            };
            passed.push(Searched {
                path,
                through,
                obstacle,
            });
        }
        Found { file: None, passed }
    }

    /// The paths at which a new file would be found before one of `files`.
    pub fn shadows<'a>(&self, files: impl Iterator<Item = &'a Text>) -> Vec<Text> {
        let inherited = self.inherited();
        let each = files.flat_map(|file| {
            let earlier = inherited
                .iter()
                .take_while(|(directory, _)| Some(directory.path()) != file.path().parent());
            earlier.map(|(directory, _)| directory.path().join(file.file_name().path()).into())
        });
        each.collect()
    }

    /// The program's RPATH and `LD_LIBRARY_PATH`.
    fn inherited(&self) -> Directories {
        let (named, ours) = (config::library_path(), objects::own_file());
        let routed = self
            .path
            .get_or_init(SearchPath::current)
            .first
            .iter()
            .filter_map(|directory| {
                let route = match named.iter().any(|other| other.path() == directory.path()) {
                    true => Route::LibraryPath,
                    // Our own RPATH, which the helper's list starts with, is there only for our link.
                    false if Some(directory.path()) == ours.path().parent() => return None,
                    false => Route::ProgramRpath,
                };
                Some((directory.clone(), route))
            });
        routed.collect()
    }

    /// The linker's cache: each name's files, of all architectures.
    pub fn cache(&self) -> &HashMap<Text, Vec<Text>> {
        self.cache.get_or_init(|| {
            let mut cache = HashMap::<_, Vec<_>>::new();
            let bytes = file::map(Path::new("/etc/ld.so.cache"));
            for (name, path) in bytes
                .iter()
                .flat_map(|bytes| cache_entries(bytes))
                .flatten()
            {
                cache.entry(name).or_default().push(path);
            }
            cache
        })
    }
}

/// The format has a 48-byte header, then entries of 24 bytes whose second and third words are the
/// offsets of a name and a path. Before glibc 2.32 an older table comes first.
fn cache_entries(bytes: &[u8]) -> Option<Vec<(Text, Text)>> {
    let bytes = &bytes[memchr::memmem::find(bytes, b"glibc-ld.so.cache1.1")?..];
    let word = |bytes: &[u8], at: usize| {
        Some(u32::from_ne_bytes(bytes.get(at..at + 4)?.try_into().ok()?) as usize)
    };
    let string = |entry, at| Some(Text::until_nul(bytes.get(word(entry, at)?..)?));
    let entries = bytes.get(48..)?.chunks_exact(24).take(word(bytes, 20)?);
    entries
        .map(|entry| Some((string(entry, 4)?, string(entry, 8)?)))
        .collect()
}
