//! Things in a process that have not failed yet and may.

use std::collections::BTreeSet;

use super::elf::Elf;
use crate::config;
use crate::report::{Note, Report};
use crate::sys::{file, objects};
use crate::text::Text;

pub fn in_this_process(report: &Report) -> Vec<Note> {
    let ours = objects::ours().map(|ours| ours.base);
    let others = objects::loaded()
        .into_iter()
        .filter(|object| Some(object.base) != ours);
    let files: Vec<_> = others.map(|object| object.file()).collect();
    let llvms: Vec<_> = files
        .iter()
        .filter(|file| family(file) == b"libLLVM")
        .cloned()
        .collect();
    let mut notes = Vec::from_iter((llvms.len() > 1).then_some(Note::TwoLlvms(llvms)));
    notes.extend(files.into_iter().filter(is_loader).map(Note::SecondLoader));
    // A driver's own RPATH shows in the places that were searched for what it lacks.
    let problems = report
        .entries()
        .filter_map(|entry| entry.outcome.failure.as_ref()?.link_problems());
    let searched = problems
        .flat_map(|problems| &problems.libraries)
        .flat_map(|missing| &missing.searched);
    let entries = searched
        .filter_map(|place| place.path.path().parent())
        .chain(report.search_path.iter().map(Text::path));
    notes.extend(
        entries
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(|entry| {
                let was = config::before_chdir(entry)?.into();
                Some(Note::RelativeSearchPath {
                    entry: entry.into(),
                    was,
                })
            }),
    );
    notes
}

/// A library's name without its version: `libLLVM` for libLLVM-14.so.1 and libLLVM.so.19.1.
fn family(file: &Text) -> &[u8] {
    let name = &file.0[memchr::memrchr(b'/', &file.0).map_or(0, |slash| slash + 1)..];
    let is_version = |pair: &[u8]| pair[0] == b'.' || (pair[0] == b'-' && pair[1].is_ascii_digit());
    &name[..name.windows(2).position(is_version).unwrap_or(name.len())]
}

/// Those of a program's libraries that are another copy or version of one that a driver maps.
pub fn rivals<'a>(program: &'a [Text], driver: &[&Text]) -> Vec<&'a Text> {
    let is_rival = |ours: &&Text| {
        let mut kin = driver
            .iter()
            .filter(|theirs| family(theirs) == family(ours))
            .peekable();
        family(ours) != b"libOpenCL"
            && kin.peek().is_some()
            && !kin.any(|theirs| file::same(ours.path(), theirs.path()))
    };
    program.iter().skip(1).filter(is_rival).collect()
}

pub fn is_named_like_a_loader(file: &Text) -> bool {
    let name = file.file_name();
    name.starts_with("libOpenCL.") || name.starts_with("libOpenCL-")
}

/// Some drivers for phones are called libOpenCL too, but only a loader knows where manifests are.
pub fn is_loader(file: &Text) -> bool {
    let Ok(elf) = Elf::open(file.path()) else {
        return false;
    };
    let is_named = is_named_like_a_loader(file)
        || elf
            .dynamic()
            .soname
            .as_ref()
            .is_some_and(is_named_like_a_loader);
    is_named
        && ["OpenCL/vendors", "OCL_ICD_VENDORS"]
            .iter()
            .any(|mark| elf.mentions(mark))
}
