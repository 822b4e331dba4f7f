//! Looks for libraries in the places that the dynamic linker does not search.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::elf::Elf;
use super::search::Search;
use crate::config;
use crate::text::Text;

/// The most directory entries that one survey reads, so that it takes milliseconds anywhere.
const BUDGET: usize = 20_000;
const DEPTH: usize = 5;
/// Directories that are large and hold no libraries.
const BARREN: [&str; 9] = [
    "include",
    "share",
    "doc",
    "man",
    "src",
    "bin",
    "site-packages",
    "node_modules",
    "pkgs",
];

/// Shared objects on this machine, the nearest to a driver first.
pub struct Survey(Vec<Text>);

impl Survey {
    /// Surveys the surroundings of `near`, the usual homes of extra software below `root`, and
    /// the linker's cache.
    pub fn new(near: Option<&Path>, root: &Path) -> Survey {
        // The driver's directory and its parent, unless those are shared by everything.
        let around = near
            .into_iter()
            .flat_map(|file| file.ancestors().skip(1).take(2));
        let around = around
            .filter(|directory| directory.components().count() > 2)
            .map(Path::to_owned);
        let conda =
            config::variable(&"CONDA_PREFIX".into()).map(|prefix| prefix.path().join("lib"));
        let usual = [
            "usr/local/lib",
            "usr/local/lib64",
            "opt",
            "usr/lib/wsl/lib",
            "usr/lib/gcc",
        ]
        .map(|path| root.join(path));
        let mut files = walk(around.chain(conda).chain(usual));
        if root == Path::new("/") {
            let mut cached: Vec<_> = Search::default()
                .cache()
                .values()
                .flatten()
                .cloned()
                .collect();
            cached.sort();
            files.extend(cached);
        }
        Survey(files)
    }

    pub fn and(mut self, files: Vec<Text>) -> Survey {
        self.0.extend(files);
        self
    }

    /// The files of this process's architecture whose names `wanted` accepts.
    pub fn libraries(&self, wanted: impl Fn(&Text) -> bool) -> impl Iterator<Item = (&Text, Elf)> {
        let named = self.0.iter().filter(move |file| wanted(&file.file_name()));
        named.filter_map(|file| Some((file, Elf::open(file.path()).ok()?)))
    }
}

/// The files below `roots` that are named like shared objects, breadth first.
pub fn walk(roots: impl IntoIterator<Item = PathBuf>) -> Vec<Text> {
    let mut queue: VecDeque<_> = roots.into_iter().map(|root| (root, 0)).collect();
    let (mut files, mut seen, mut budget) = (Vec::new(), HashSet::new(), BUDGET);
    while let Some((directory, depth)) = queue.pop_front().filter(|_| budget > 0) {
        if !seen.insert(directory.clone()) {
            continue;
        }
        let mut entries: Vec<_> = directory
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .take(budget)
            .collect();
        budget -= entries.len();
        entries.sort_by_cached_key(|entry| entry.file_name());
        for entry in entries {
            let name = Text::from(entry.file_name());
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.extend(
                    (name.0.ends_with(b".so") || name.contains(".so."))
                        .then(|| entry.path().into()),
                );
            } else if depth < DEPTH && !name.starts_with(".") && !BARREN.contains(&&*name.lossy()) {
                queue.push_back((entry.path(), depth + 1));
            }
        }
    }
    files
}
