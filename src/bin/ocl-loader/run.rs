//! Runs a program with this loader in charge.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use OpenCL::config;
use OpenCL::report::Change;
use OpenCL::text::Text;

use crate::{Fatal, doctor, library};

/// The command line, which must not be empty, with `library` preloaded after `changes`.
pub fn command(words: &[OsString], library: &Text, changes: &[Change]) -> Command {
    let mut environment = config::environment();
    changes
        .iter()
        .for_each(|change| change.apply(&mut environment));
    // Behind the user's own preloads, which may intercept OpenCL or, like ASan, insist on coming
    // first; but in place of any other loader among them.
    let preloads = environment
        .iter()
        .find(|(name, _)| name.0 == b"LD_PRELOAD")
        .map(|(_, list)| config::split(list, b": "));
    let others = preloads
        .into_iter()
        .flatten()
        .filter(|item| !OpenCL::explain::hazards::is_named_like_a_loader(item));
    let list: Vec<_> = others.chain([library.clone()]).map(|item| item.0).collect();
    Change::set("LD_PRELOAD", Text(list.join(&b':'))).apply(&mut environment);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env_clear().envs(
        environment
            .iter()
            .map(|(name, value)| (name.os_str(), value.os_str())),
    );
    command
}

/// Becomes the program, so that its exit status and signals are the caller's to see.
pub fn exec(fix: bool, words: &[OsString]) -> Fatal {
    let library = match library::locate() {
        Ok(library) => library,
        Err(fatal) => return fatal,
    };
    let changes = if fix {
        doctor::confirmed_changes(&library, &words[0])
    } else {
        Vec::new()
    };
    Fatal::cannot_run(&words[0], command(words, &library, &changes).exec())
}
