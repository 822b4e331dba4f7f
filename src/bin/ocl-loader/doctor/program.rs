//! Learns what the loader meets inside a program: by running it, or from its file.

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use OpenCL::config::{self, Config};
use OpenCL::discover::Surroundings;
use OpenCL::explain::closure::{Closure, Context};
use OpenCL::explain::search::Search;
use OpenCL::probe::store::{self, Store};
use OpenCL::report::{Change, Note, Report};
use OpenCL::sys::file;
use OpenCL::sys::signals::Set;
use OpenCL::text::Text;

use crate::Fatal;

const LARGEST_REPORT: u64 = 512 << 20;

/// Runs the program and collects the report that the library leaves at each step.
pub fn run(
    words: &[OsString],
    config: &Config,
    library: &Text,
    keep_output_clear: bool,
) -> Result<Report, Fatal> {
    let directory = tempfile::Builder::new()
        .prefix("ocl-loader-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir();
    let directory = directory.map_err(|error| {
        Fatal::new(format!(
            "cannot make a temporary directory: {}",
            Text::from(error)
        ))
    })?;
    config
        .cache
        .as_deref()
        .and_then(Store::open)
        .iter()
        .for_each(Store::clear);
    let mut command = crate::run::command(
        words,
        library,
        &[Change::set("OCL_LOADER_REPORT_DIR", directory.path())],
    );
    if keep_output_clear {
        command.stdout(std::io::stderr());
    }
    let cannot_run = |error| Fatal {
        status: 2,
        ..Fatal::cannot_run(&words[0], error)
    };
    let mut child = command.spawn().map_err(cannot_run)?;
    // Ctrl-C ends the program, and the report is still wanted.
    let keys = Set::of([libc::SIGINT, libc::SIGQUIT]);
    let old = keys.mask(libc::SIG_BLOCK);
    let status = child.wait().map_err(cannot_run)?;
    while keys.take_pending() {}
    old.mask(libc::SIG_SETMASK);

    let files = file::list(directory.path()).unwrap_or_default();
    let read =
        |path: &Text| store::unseal(0, &file::read_regular(path.path(), LARGEST_REPORT).ok()?);
    let reports: Vec<Report> = files.iter().filter_map(read).collect();
    let others = reports.len().saturating_sub(1);
    let worst = reports.into_iter().max_by_key(super::problems);
    let mut report = worst.unwrap_or_else(|| Report {
        program: find(&words[0]),
        notes: vec![Note::NeverStarted],
        ..Report::default()
    });
    report
        .notes
        .extend((others > 0).then_some(Note::OtherProcesses(others)));
    report.notes.push(Note::ProgramEnded(status.into()));
    Ok(report)
}

/// The file that a shell would run.
fn find(program: &OsString) -> Option<Text> {
    let name = Text::from(program.clone());
    let path = config::variable(&"PATH".into())
        .filter(|_| !name.contains("/"))
        .unwrap_or_else(|| ".".into());
    let mut files = config::split(&path, b":")
        .into_iter()
        .map(|directory| Text::from(directory.path().join(program)));
    let found = files.find(|file| file.path().is_file() && file::may(file, libc::X_OK))?;
    found.path().canonicalize().ok().map(Text::from)
}

/// The libraries and search path that the program will start with.
pub fn surroundings(program: &OsString) -> Surroundings {
    let closure = Closure::of(
        &Search::default(),
        &find(program).unwrap_or_default(),
        Context::NewProcess,
    );
    let rpath = closure
        .members
        .first()
        .into_iter()
        .flat_map(|root| &root.extra.rpath)
        .map(|(directory, _)| directory.clone());
    Surroundings {
        search_path: rpath.chain(Surroundings::current().search_path).collect(),
        files: closure
            .members
            .iter()
            .map(|member| member.file.clone())
            .collect(),
    }
}
