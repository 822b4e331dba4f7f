//! Finds what is installed and not in use: drivers without a manifest, manifests in directories
//! that are not searched, and other loaders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use OpenCL::config;
use OpenCL::discover::manifest;
use OpenCL::driver::Subject;
use OpenCL::explain::elf::{Elf, Wanted};
use OpenCL::explain::elsewhere::{self, Survey};
use OpenCL::explain::search::{Extra, Search};
use OpenCL::explain::{hazards, link, vendors};
use OpenCL::report::{Change, Failure, Fix, LoaderCopy, Note, Remedy, Report, Route};
use OpenCL::sys::file;
use OpenCL::text::Text;

use super::examination::Examination;
use super::{progress, treatment};

const OTHER_DIRECTORIES: [&str; 6] = [
    "etc/OpenCL/vendors",
    "usr/share/OpenCL/vendors",
    "usr/etc/OpenCL/vendors",
    "usr/local/etc/OpenCL/vendors",
    "run/opengl-driver/etc/OpenCL/vendors",
    "opt/rocm/etc/OpenCL/vendors",
];

pub fn find(examination: &Examination, report: &mut Report, root: &Path) {
    progress::show("looking for unregistered drivers");
    let search = Search::default();
    let identity =
        |name: &Text| file::identity(search.find(name, &Extra::default()).file?.0.path());
    let names = report
        .drivers
        .iter()
        .flat_map(|entry| [entry.outcome.file.as_ref(), entry.library.as_ref()])
        .flatten();
    let mut known: HashSet<_> = names.filter_map(identity).collect();
    // The doctor has offered these already, in place of a library that is missing.
    let offered = report.drivers.iter().flat_map(|entry| &entry.outcome.notes);
    known.extend(offered.filter_map(|note| {
        if let Note::FoundElsewhere(copy) = note {
            identity(copy)
        } else {
            None
        }
    }));

    let hiders = [
        ("OCL_ICD_VENDORS", !examination.config.vendors.is_empty()),
        (
            "OPENCL_VENDOR_PATH",
            examination.config.vendor_path.is_some(),
        ),
    ];
    let hider = hiders
        .iter()
        .find(|(_, is_set)| *is_set)
        .map(|(name, _)| Text::from(*name));
    let default = root.join(config::VENDORS.trim_start_matches('/'));
    let conda = config::variable(&"CONDA_PREFIX".into())
        .map(|prefix| prefix.path().join(OTHER_DIRECTORIES[0]));
    for directory in [default.clone()]
        .into_iter()
        .chain(OTHER_DIRECTORIES.map(|path| root.join(path)))
        .chain(conda)
    {
        for manifest in file::list(&directory)
            .unwrap_or_default()
            .into_iter()
            .filter(|path| path.0.ends_with(b".icd"))
        {
            let Ok(library) = manifest::read(manifest.path()) else {
                continue;
            };
            if identity(&library).is_some_and(|identity| known.insert(identity)) {
                let hidden_by = hider.clone().filter(|_| directory == default);
                report.notes.push(Note::ManifestElsewhere {
                    manifest,
                    hidden_by,
                    fix: adding(examination, library),
                });
            }
        }
    }
    for library in installed_drivers(root) {
        if identity(&library).is_some_and(|identity| known.insert(identity)) {
            report.notes.push(Note::Unregistered {
                fix: adding(examination, library.clone()),
                library,
            });
        }
    }
}

fn installed_drivers(root: &Path) -> Vec<Text> {
    let multiarch = format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let private = ["usr/lib64", "usr/lib", &multiarch]
        .map(|directory| root.join(directory).join("intel-opencl"));
    let searched = config::library_path()
        .into_iter()
        .map(|directory| PathBuf::from(directory.path()));
    let survey = Survey::new(None, root).and(elsewhere::walk(private.into_iter().chain(searched)));
    let entry = Wanted::new(b"clIcdGetPlatformIDsKHR", None);
    let extension = Wanted::new(b"clGetExtensionFunctionAddress", None);
    let is_driver = |(path, elf): &(&Text, Elf)| {
        let symbols = elf.symbols();
        symbols.defines(&entry) || (symbols.defines(&extension) && vendors::of(path).is_some())
    };
    survey
        .libraries(|name| !hazards::is_named_like_a_loader(name))
        .filter(is_driver)
        .map(|(path, _)| path.clone())
        .collect()
}

/// The fix that adds a library to the others, tried.
fn adding(examination: &Examination, library: Text) -> Fix {
    let subject = Subject {
        manifest: library.clone(),
        library: library.clone(),
        is_layer: false,
    };
    let nothing = Failure::NoPlatform(OpenCL::api::codes::Code(0)).into();
    let trial = treatment::alone(examination, &subject, &[])
        .map(|outcome| treatment::verdict(&outcome, &nothing));
    Fix {
        remedy: Remedy::Environment(vec![Change::prepend("OCL_ICD_FILENAMES", library)]),
        trial,
    }
}

/// Every libOpenCL that the dynamic linker could give `program`, or any program, the winner first.
pub fn loaders(program: Option<&Text>) -> Vec<LoaderCopy> {
    let extra = program.and_then(|program| {
        Some(Extra::of(
            program,
            &Elf::open(program.path()).ok()?.dynamic(),
            &Extra::default(),
        ))
    });
    let preloaded = config::preloads()
        .into_iter()
        .filter(hazards::is_named_like_a_loader)
        .map(|path| (path, Route::Preload));
    let searched =
        Search::default().candidates(&"libOpenCL.so.1".into(), &extra.unwrap_or_default());
    let mut seen = HashSet::new();
    let copies = preloaded.chain(searched).filter_map(|(path, through)| {
        let elf = Elf::open(path.path())
            .ok()
            .filter(|_| seen.insert(file::identity(path.path())))?;
        let is_ours = elf.mentions("OCL_LOADER_LOG");
        Some(LoaderCopy {
            path,
            through,
            is_ours,
            newest: link::newest_like(&"OPENCL_1".into(), &elf.versions_defined()),
        })
    });
    copies.collect()
}
