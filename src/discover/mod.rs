//! Turns directories, manifests and variables into candidates, in a fixed order.

pub mod manifest;
mod prefix;

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::config::{self, Config};
use crate::driver::Subject;
use crate::report::{Entry, Failure, Outcome, Place, Report};
use crate::sys::file;
use crate::text::Text;

pub use prefix::Surroundings;

#[derive(Default)]
pub struct Discovery {
    places: Vec<Place>,
    entries: Vec<(Entry, Kind)>,
    /// What is to be loaded: the drivers, then the layers.
    pub subjects: Vec<Subject>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Driver,
    Layer,
}

impl Kind {
    fn extension(self) -> &'static [u8] {
        if self == Kind::Driver {
            b".icd"
        } else {
            b".lay"
        }
    }
}

pub fn discover(config: &Config, surroundings: &Surroundings) -> Discovery {
    let mut search = Search {
        config,
        surroundings,
        found: Discovery::default(),
    };
    let (vendors, why) = match &config.vendor_path {
        Some(path) => (path.as_path(), "OPENCL_VENDOR_PATH"),
        None => (Path::new(config::VENDORS), "the default"),
    };
    for name in &config.filenames {
        search.item(name, "OCL_ICD_FILENAMES", Kind::Driver, vendors);
    }
    for name in &config.vendors {
        search.item(name, "OCL_ICD_VENDORS", Kind::Driver, vendors);
    }
    if config.vendors.is_empty() {
        // These are what the loaders that a preload displaces would have read.
        for prefix in surroundings
            .prefixes()
            .into_iter()
            .filter(|_| !config.secure)
        {
            let directory = prefix.join(prefix::VENDORS);
            if !file::same(&directory, vendors)
                && !file::same(&directory, "/etc/OpenCL/vendors".as_ref())
            {
                search.directory(
                    &directory,
                    "the program's environment",
                    Kind::Driver,
                    Some(&prefix.join("lib")),
                );
            }
        }
        if let Some(wheel) = config.pyopencl_home.as_ref().map(|home| home.join(".libs")) {
            search.directory(&wheel, "PYOPENCL_HOME", Kind::Driver, Some(&wheel));
        }
        search.directory(vendors, why, Kind::Driver, None);
    }
    let (layers, why) = match &config.layer_path {
        Some(path) => (path.as_path(), "OPENCL_LAYER_PATH"),
        None => (Path::new(config::LAYERS), "the default"),
    };
    search.directory(layers, why, Kind::Layer, None);
    for name in &config.layers {
        search.item(name, "OPENCL_LAYERS", Kind::Layer, layers);
    }
    search.found
}

impl Discovery {
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The report, given the outcome of each subject. One that has none yet is left out.
    pub fn report(&self, outcomes: impl IntoIterator<Item = Option<Outcome>>) -> Report {
        let mut outcomes = outcomes.into_iter();
        let mut report = Report {
            searched: self.places.clone(),
            ..Report::default()
        };
        for (entry, kind) in &self.entries {
            let mut entry = entry.clone();
            if entry.subject.is_some() {
                let Some(outcome) = outcomes.next().flatten() else {
                    continue;
                };
                entry.outcome = outcome;
            }
            if *kind == Kind::Driver {
                &mut report.drivers
            } else {
                &mut report.layers
            }
            .push(entry);
        }
        report
    }
}

struct Search<'a> {
    config: &'a Config,
    surroundings: &'a Surroundings,
    found: Discovery,
}

impl Search<'_> {
    /// An item of a variable: a directory, a manifest or a library.
    fn item(&mut self, name: &Text, why: &str, kind: Kind, home: &Path) {
        let path = config::absolute(name.path());
        if path.is_dir() || name.0.ends_with(b"/") {
            return self.directory(&path, why, kind, None);
        }
        self.place(name.clone(), why, kind, Ok(1));
        if name.0.to_ascii_lowercase().ends_with(kind.extension()) {
            let at_home = Some(home.join(name.path()))
                .filter(|path| is_bare(name) && path.symlink_metadata().is_ok());
            self.manifest(at_home.unwrap_or(path).into(), kind, None);
        } else {
            self.add(self.locate(name, None), Ok(name.clone()), kind, None);
        }
    }

    /// `libraries` is where the directory's own loader would have looked first for a bare name.
    fn directory(&mut self, directory: &Path, why: &str, kind: Kind, libraries: Option<&Path>) {
        let mut manifests = file::list(directory);
        manifests
            .iter_mut()
            .for_each(|paths| paths.retain(|path| path.0.ends_with(kind.extension())));
        let found = manifests
            .as_ref()
            .map(Vec::len)
            .map_err(|error| file::describe(error).into());
        self.place(directory.into(), why, kind, found);
        for path in manifests.unwrap_or_default() {
            self.manifest(path, kind, libraries);
        }
    }

    fn place(&mut self, path: Text, why: &str, kind: Kind, found: Result<usize, Text>) {
        self.found.places.push(Place {
            path,
            why: why.into(),
            for_layers: kind == Kind::Layer,
            found,
        });
    }

    fn manifest(&mut self, path: Text, kind: Kind, libraries: Option<&Path>) {
        let name = manifest::read(path.path()).map_err(Failure::BadManifest);
        self.add(path, name, kind, libraries);
    }

    fn add(
        &mut self,
        manifest: Text,
        name: Result<Text, Failure>,
        kind: Kind,
        libraries: Option<&Path>,
    ) {
        let library = name.as_ref().ok().cloned();
        let filter = self.filter(&manifest, library.as_ref(), kind);
        let name = filter.map_or(name, |variable| {
            Err(Failure::Filtered {
                variable: variable.into(),
            })
        });
        let subject = name.as_ref().ok().map(|name| Subject {
            manifest: manifest.clone(),
            library: self.locate(name, libraries),
            is_layer: kind == Kind::Layer,
        });
        self.found.subjects.extend(subject.clone());
        let outcome = name.err().map(Outcome::from).unwrap_or_default();
        self.found.entries.push((
            Entry {
                manifest,
                library,
                subject,
                outcome,
            },
            kind,
        ));
    }

    /// The name to hand to the dynamic linker, which a later chdir cannot change.
    fn locate(&self, name: &Text, libraries: Option<&Path>) -> Text {
        if !is_bare(name) {
            // The linker expands $ORIGIN and its like.
            return if name.starts_with("$") {
                name.clone()
            } else {
                config::absolute(name.path()).into()
            };
        }
        let own = libraries
            .map(|directory| directory.join(name.path()))
            .filter(|path| path.exists());
        let moved = || self.surroundings.before_chdir(name);
        own.or_else(moved)
            .map_or_else(|| name.clone(), PathBuf::into)
    }

    /// The variable that excludes this manifest. Selecting drivers leaves the layers alone.
    fn filter(&self, manifest: &Text, library: Option<&Text>, kind: Kind) -> Option<&'static str> {
        let matches = |globs: &[WildMatch]| {
            let file = manifest.file_name();
            let stem = Text::from(file.0.strip_suffix(kind.extension()).unwrap_or(&file.0));
            let names = [
                Some(manifest.clone()),
                Some(file),
                Some(stem),
                library.cloned(),
                library.map(Text::file_name),
            ];
            names
                .iter()
                .flatten()
                .any(|name| globs.iter().any(|glob| glob.matches(&name.lossy())))
        };
        let Config {
            select, disable, ..
        } = self.config;
        if !disable.is_empty() && matches(disable) {
            return Some("OCL_LOADER_DISABLE");
        }
        (kind == Kind::Driver && !select.is_empty() && !matches(select))
            .then_some("OCL_LOADER_SELECT")
    }
}

fn is_bare(name: &Text) -> bool {
    !name.0.contains(&b'/')
}
