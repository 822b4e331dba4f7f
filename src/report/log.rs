//! Renders a report into the log.

use log::{Level, debug, log, log_enabled};

use super::wording::{details, headline};
use super::{Note, Report, Status};

pub fn note(note: &Note) {
    let level = match note {
        Note::Ignored(_) => Level::Warn,
        Note::WithoutIsolation(_) => Level::Info,
        _ => Level::Debug,
    };
    log!(level, "{note}");
}

pub fn outcomes(report: &Report) {
    let has_platform = report
        .drivers
        .iter()
        .any(|entry| entry.outcome.status() == Status::Loaded);
    let explains = log_enabled!(Level::Debug);
    for entry in report.entries() {
        let outcome = &entry.outcome;
        let level = match outcome.status() {
            Status::Rejected => Level::Warn,
            Status::Skipped if !has_platform && !report.drivers.is_empty() => Level::Warn,
            _ => Level::Info,
        };
        if !log_enabled!(level) {
            continue;
        }
        let ending = if level == Level::Warn && !explains {
            " (OCL_LOADER_LOG=debug explains)"
        } else {
            ""
        };
        let is_brief = |note: &&Note| {
            matches!(
                note,
                Note::Idle | Note::FailsAtExit(_) | Note::PlatformRefused(_)
            )
        };
        let notes = outcome
            .notes
            .iter()
            .filter(|_| level == Level::Info)
            .filter(is_brief);
        let notes: String = notes.map(|note| format!("; {note}")).collect();
        log!(
            level,
            "{} {}{notes}{ending}",
            entry.manifest,
            headline(outcome)
        );
        if explains {
            if let Some(library) = outcome.file.as_ref().or(entry.library.as_ref()) {
                debug!(
                    "    library  {library}, {:.1} ms",
                    outcome.microseconds as f64 / 1e3
                );
            }
            details(outcome).iter().for_each(|line| debug!("{line}"));
        }
    }
}
