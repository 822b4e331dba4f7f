//! Finds the library that belongs to this command.

use std::path::{Path, PathBuf};

use OpenCL::config;
use OpenCL::explain::elf::Elf;
use OpenCL::probe::store;
use OpenCL::sys::process;
use OpenCL::text::Text;

use crate::{Fatal, embedded};

const NAME: &str = "libOpenCL.so.1";

/// The installed copy, or else the embedded one, unpacked.
pub fn locate() -> Result<Text, Fatal> {
    let found = installed()
        .chain(unpacking_places().filter_map(|directory| unpack(&directory)))
        .find(|path| is_usable(path));
    found.map(Text::from).ok_or_else(|| Fatal::new("cannot find libOpenCL.so.1 beside this command, nor unpack it; set XDG_CACHE_HOME to a writable directory"))
}

fn installed() -> impl Iterator<Item = PathBuf> {
    let command = process::program();
    let here = command.path().parent().unwrap_or(Path::new("/"));
    let prefix = here.parent().unwrap_or(here);
    let machine = if cfg!(target_arch = "x86") {
        "i386"
    } else {
        std::env::consts::ARCH
    };
    let directories = ["lib", "lib64", &format!("lib/{machine}-linux-gnu")]
        .map(|directory| prefix.join(directory));
    let private = directories
        .clone()
        .map(|directory| directory.join("ocl-loader"));
    let directories = private
        .into_iter()
        .chain(directories)
        .chain([env!("OCL_LOADER_BUILD_LIBDIR").into()]);
    std::iter::once(here.join("libOpenCL.so"))
        .chain(directories.map(|directory| directory.join(NAME)))
}

/// Whether it is this build's library, at a path that `LD_PRELOAD` can express.
fn is_usable(path: &Path) -> bool {
    let name = Text::from(path);
    let is_this_build = |elf: Elf| elf.mentions(OpenCL::BUILD);
    !name.contains(" ") && !name.contains(":") && Elf::open(path).is_ok_and(is_this_build)
}

fn unpacking_places() -> impl Iterator<Item = PathBuf> {
    let below = |variable: &str, rest| {
        config::variable(&variable.into())
            .map(|path| path.path().join(rest))
            .filter(|path| path.is_absolute())
    };
    // Under sudo, HOME may still be the calling user's.
    let is_ours = |path: &PathBuf| {
        path.ancestors()
            .find(|path| path.exists())
            .is_some_and(OpenCL::sys::file::is_ours)
    };
    let caches = [
        below("XDG_CACHE_HOME", "ocl-loader"),
        below("HOME", ".cache/ocl-loader"),
    ]
    .into_iter()
    .flatten()
    .filter(is_ours);
    caches.chain(
        [below("TMPDIR", ""), Some("/tmp".into())]
            .into_iter()
            .flatten()
            .map(|directory| directory.join(format!("ocl-loader-{}", process::user()))),
    )
}

fn unpack(cache: &Path) -> Option<PathBuf> {
    let directory = cache.join(OpenCL::BUILD);
    (store::make_private(cache) && store::make_private(&directory)).then_some(())?;
    let path = directory.join(NAME);
    if !is_usable(&path) {
        // For programs that dlopen this name. It may be there already.
        let _ = std::os::unix::fs::symlink(NAME, directory.join("libOpenCL.so"));
        store::write_atomically(&path, embedded::library()).ok()?;
    }
    Some(path)
}
