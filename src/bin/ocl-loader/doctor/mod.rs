//! The doctor: gathers a report, adds causes and tried fixes to it, and shows it.

mod examination;
mod hardware;
mod program;
mod progress;
mod screen;
mod strays;
mod treatment;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use OpenCL::config::Config;
use OpenCL::discover::Surroundings;
use OpenCL::report::{self, Change, Note, Report};
use OpenCL::text::Text;

use self::examination::Examination;
use crate::{Fatal, library, say};

pub fn run(json: bool, root: &Path, command: &[OsString]) -> Result<ExitCode, Fatal> {
    let (library, config) = (library::locate()?, Config::from_environment());
    let (examination, mut report) = if command.is_empty() {
        let examination = Examination::discover(&config, Surroundings::current(), &library);
        let mut report = examination
            .refresh()
            .map_err(|why| Fatal::new(format!("cannot try the drivers: {why}")))?;
        examination.test_devices(&mut report);
        (examination, report)
    } else {
        let mut report = program::run(command, &config, &library, json)?;
        let examination = Examination::of(&config, &report, &library);
        examination.watch(&mut report);
        (examination, report)
    };
    treatment::treat(&examination, &mut report, root);
    hardware::compare(&mut report, root);
    if !report
        .notes
        .iter()
        .any(|note| matches!(note, Note::NeverStarted))
    {
        strays::find(&examination, &mut report, root);
    }
    report.loaders = strays::loaders(report.program.as_ref());
    progress::clear();
    let text = if json {
        report::json::render(&report) + "\n"
    } else {
        screen::render(&report)
    };
    crate::print(text.as_bytes())?;
    Ok(if is_healthy(&report) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The devices that a program can use.
fn working_devices(report: &Report) -> usize {
    let devices = report
        .drivers
        .iter()
        .flat_map(|entry| entry.outcome.devices());
    devices
        .filter(|device| {
            !device.hidden && !device.test.as_ref().is_some_and(|test| test.is_broken())
        })
        .count()
}

fn problems(report: &Report) -> usize {
    let broken = report
        .entries()
        .filter(|entry| entry.outcome.is_broken())
        .count();
    let is_death = |note: &&Note| {
        matches!(
            note,
            Note::DiedWhileLoading(_) | Note::ProgramEnded(OpenCL::sys::fault::Death::Signal(_))
        )
    };
    broken + report.failed_builds.len() + report.notes.iter().filter(is_death).take(1).count()
}

fn is_healthy(report: &Report) -> bool {
    working_devices(report) > 0 && problems(report) == 0
}

/// For `run --fix`: the changes that help a driver in this program and harm no other. The program
/// is not run for this: the libraries that it is linked to stand in for it.
pub fn confirmed_changes(library: &Text, program: &OsString) -> Vec<Change> {
    let config = Config::from_environment();
    let examination = Examination::discover(&config, program::surroundings(program), library);
    let mut report = match examination.foresee() {
        Ok(report) => report,
        Err(why) => {
            progress::clear();
            say(format_args!("no fix can be tried: {why}"));
            return Vec::new();
        }
    };
    let root = Path::new("/");
    treatment::treat(&examination, &mut report, root);
    let is_mended = report.drivers.iter().any(|entry| {
        entry
            .outcome
            .fixes
            .iter()
            .any(|fix| fix.confirmed().is_some())
    });
    // Drivers that nobody registered are a last resort: the user may have left them out.
    if working_devices(&report) == 0 && !is_mended {
        strays::find(&examination, &mut report, root);
    }
    let chosen = treatment::choose(&examination, &report);
    progress::clear();
    for (patient, fix) in &chosen {
        say(format_args!("for {patient}: {fix}"));
    }
    if chosen.is_empty() {
        say("no fix to apply");
    }
    chosen
        .iter()
        .flat_map(|(_, fix)| fix.confirmed())
        .flatten()
        .cloned()
        .collect()
}
