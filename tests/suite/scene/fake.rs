//! Describes a fake driver or layer. The C sources list the settings, switches and script words.

use super::Build;
use std::fmt::Display;
use std::fs;
use std::path::Path;

const PLACEHOLDER: &[u8] = b"@script\0";
const SCRIPT_CAPACITY: usize = 4096;

#[derive(Clone)]
pub struct Fake {
    name: String,
    is_layer: bool,
    build: Build,
    script: String,
}

impl Fake {
    /// A healthy ICD 1 driver with one platform, of this name, and one CPU device.
    pub fn driver(name: &str) -> Self {
        Self::new(name, false, "fake_driver.c")
    }

    /// A driver that aborts as it is loaded.
    pub fn crashing(name: &str) -> Self {
        Self::driver(name).on("load", "abort")
    }

    /// A layer with both ways to start.
    pub fn layer(name: &str) -> Self {
        Self::layer_with(name, "LAYER_INIT").define("LAYER_PROPERTIES")
    }

    /// A layer with the entry points of one switch.
    pub fn layer_with(name: &str, switch: &str) -> Self {
        Self::new(name, true, "fake_layer.c").define(switch)
    }

    fn new(name: &str, is_layer: bool, source: &'static str) -> Self {
        let fake = Self {
            name: name.to_owned(),
            is_layer,
            build: Build::library(&[source, "script.c"]),
            script: String::new(),
        };
        fake.set("name", name)
            .set("journal", "~/journal")
            .on("load", "journal load")
    }

    /// Adds a line to the script. `~/` stands for the scene's root.
    pub fn on(mut self, stage: &str, words: &str) -> Self {
        self.script += &format!("{stage} {words}\n");
        self
    }

    pub fn set(self, key: &str, value: impl Display) -> Self {
        self.on("load", &format!("set {key} {value}"))
    }

    pub fn define(mut self, definition: &str) -> Self {
        self.build = self.build.define(definition);
        self
    }

    pub fn link(mut self, argument: impl Into<String>) -> Self {
        self.build = self.build.link(argument);
        self
    }

    /// Makes it need the function of a library built by [`Build::dependency`].
    pub fn needing(self, library: &Path) -> Self {
        let directory = library.parent().unwrap().display();
        self.define("FAKE_NEEDS=dependency")
            .link(library.display().to_string())
            .link(format!("-Wl,-rpath,{directory}"))
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn manifest(&self) -> String {
        if self.is_layer {
            format!("layers/{}.lay", self.name)
        } else {
            format!("vendors/{}.icd", self.name)
        }
    }

    /// Replaces the file by renaming, as a package manager does.
    pub(super) fn write_to(&self, path: &Path, scene_root: &str) {
        let script = self.script.replace("~/", scene_root);
        assert!(script.len() < SCRIPT_CAPACITY, "the script is too long");
        let partial = path.with_extension("partial");
        self.build.write_to(&partial);
        let mut bytes = fs::read(&partial).unwrap();
        let start = memchr::memmem::find(&bytes, PLACEHOLDER).expect("a place for the script");
        bytes[start..start + script.len()].copy_from_slice(script.as_bytes());
        fs::write(&partial, bytes).unwrap();
        fs::rename(partial, path).unwrap();
    }
}
