//! What a program brings with it: its libraries, its search path, and an environment (such as
//! conda's) that has drivers of its own.

use std::path::{Path, PathBuf};

use crate::config;
use crate::sys::library::SearchPath;
use crate::sys::objects;
use crate::text::Text;

pub const VENDORS: &str = "etc/OpenCL/vendors";

#[derive(Clone, Default)]
pub struct Surroundings {
    /// The program's file, then its libraries', without this loader.
    pub files: Vec<Text>,
    /// What the linker searches before its cache.
    pub search_path: Vec<Text>,
}

impl Surroundings {
    pub fn current() -> Surroundings {
        let ours = objects::ours()
            .filter(|ours| !ours.is_program)
            .map(|ours| ours.base);
        let others = objects::loaded()
            .into_iter()
            .filter(|object| Some(object.base) != ours || object.is_program);
        Surroundings {
            files: others.map(|object| object.file()).collect(),
            search_path: SearchPath::current().first,
        }
    }

    /// The installation prefixes that have a vendors directory, among those that the program runs
    /// from or takes libraries from. A loader in such a prefix is built to read that directory.
    pub(super) fn prefixes(&self) -> Vec<PathBuf> {
        let directories = self.files.iter().filter_map(|file| file.path().parent());
        let directories = directories.chain(self.search_path.iter().map(Text::path));
        let is_standard = |path: &&Path| {
            path.file_name().is_some_and(|name| {
                ["bin", "lib", "lib64", "libexec"]
                    .iter()
                    .any(|standard| name == *standard)
            })
        };
        let mut prefixes: Vec<&Path> = Vec::new();
        for prefix in directories
            .flat_map(Path::ancestors)
            .filter(is_standard)
            .filter_map(Path::parent)
        {
            if prefix.is_absolute()
                && prefix != Path::new("/")
                && prefix != Path::new("/usr")
                && !prefixes.contains(&prefix)
            {
                prefixes.push(prefix);
            }
        }
        let mut found = Vec::new();
        let having = prefixes
            .into_iter()
            .filter(|prefix| prefix.join(VENDORS).is_dir());
        for prefix in having.flat_map(Path::canonicalize) {
            if !found.contains(&prefix) {
                found.push(prefix);
            }
        }
        found
    }

    /// The library, if a relative entry of the search path led to it before a chdir.
    pub(super) fn before_chdir(&self, name: &Text) -> Option<PathBuf> {
        let moved = self
            .search_path
            .iter()
            .filter_map(|entry| config::before_chdir(entry.path()));
        moved
            .map(|was| was.join(name.path()))
            .find(|path| path.exists())
    }
}
