//! Tries fixes in the helper.

use std::path::Path;

use OpenCL::driver::Subject;
use OpenCL::explain::advice::{self, Effort};
use OpenCL::probe::protocol::{Job, Request};
use OpenCL::report::{Change, Entry, Fix, FixTrial, Note, Outcome, Remedy, Report};
use OpenCL::text::Text;

use super::examination::Examination;
use super::progress;

/// How often a fix may be extended because it uncovered the next problem.
const MOST_ROUNDS: usize = 4;

/// Gives every entry its fixes, and tries those that are changes of environment.
pub fn treat(examination: &Examination, report: &mut Report, root: &Path) {
    let effort = Effort {
        root,
        symbols: true,
    };
    for entry in report.entries_mut() {
        advice::advise(entry, effort);
        let mut fixes = std::mem::take(&mut entry.outcome.fixes);
        let is_mended = fixes
            .iter_mut()
            .position(|fix| attempt(examination, entry, fix, effort));
        if let Some(index) = is_mended {
            // One fix that works makes the other changes of environment needless.
            let worked = fixes.remove(index);
            fixes
                .retain(|fix| !matches!(fix.remedy, Remedy::Environment(_)) && fix.trial.is_none());
            fixes.insert(0, worked);
        } else if entry.outcome.is_empty() {
            fixes.retain(|fix| fix.trial.is_none());
            let mut guesses = advice::guesses(&entry.outcome.activity)
                .into_iter()
                .map(|change| Fix::from(Remedy::Environment(vec![change])));
            fixes.extend(
                guesses.find_map(|mut fix| {
                    attempt(examination, entry, &mut fix, effort).then_some(fix)
                }),
            );
        }
        entry.outcome.fixes = fixes;
    }
}

/// Tries a fix if it can be tried, and tells whether it worked.
fn attempt(examination: &Examination, entry: &Entry, fix: &mut Fix, effort: Effort) -> bool {
    let Some(subject) = &entry.subject else {
        return false;
    };
    let outcome = match &mut fix.remedy {
        Remedy::Environment(changes) => {
            follow_through(examination, entry, subject, changes, effort)
        }
        // Disabling the patient itself has nothing to show.
        Remedy::Override(Change::Set { value, .. }) if *value == entry.manifest.file_name() => None,
        Remedy::Override(change) => alone(examination, subject, std::slice::from_ref(change)),
        _ => None,
    };
    fix.trial = outcome.map(|outcome| verdict(&outcome, &entry.outcome));
    matches!(fix.trial, Some(FixTrial::Worked { .. }))
}

pub fn verdict(after: &Outcome, before: &Outcome) -> FixTrial {
    let is_better = if before.is_empty() {
        after.rank().devices > 0
    } else {
        after.worth() > before.worth()
    };
    if is_better {
        FixTrial::Worked {
            platforms: after.platforms.len(),
            devices: after.rank().devices as usize,
        }
    } else {
        FixTrial::DidNotHelp
    }
}

/// Tries the changes, adding to them while that moves the failure along.
fn follow_through(
    examination: &Examination,
    entry: &Entry,
    subject: &Subject,
    changes: &mut Vec<Change>,
    effort: Effort,
) -> Option<Outcome> {
    let mut outcome = alone(examination, subject, changes)?;
    for _ in 0..MOST_ROUNDS {
        if outcome
            .failure
            .as_ref()
            .and_then(|failure| failure.link_problems())
            .is_none()
        {
            break;
        }
        let mut next = Entry {
            outcome: outcome.clone(),
            ..entry.clone()
        };
        advice::advise(&mut next, effort);
        let Some(Remedy::Environment(more)) = next.outcome.fixes.first().map(|fix| &fix.remedy)
        else {
            break;
        };
        let new: Vec<_> = more
            .iter()
            .filter(|change| !changes.contains(change))
            .cloned()
            .collect();
        if new.is_empty() {
            break;
        }
        changes.extend(new);
        outcome = alone(examination, subject, changes)?;
    }
    Some(outcome)
}

/// The helper takes the loader's own settings from its request, not from its environment.
fn adjust(request: &mut Request, changes: &[Change]) {
    for change in changes {
        match (&change.variable().0[..], change) {
            (b"OCL_LOADER_BIND", _) => request.options.lazy = true,
            (b"OCL_ICD_ASSUME_ICD_EXTENSION", _) => request.options.assume_icd = true,
            (b"OCL_ICD_FILENAMES", Change::Prepend { item, .. }) => {
                request.subjects.insert(
                    0,
                    Subject {
                        manifest: item.clone(),
                        library: item.clone(),
                        is_layer: false,
                    },
                );
            }
            _ => {}
        }
    }
}

/// What becomes of a subject by itself under the changes, or of the library that they add.
pub fn alone(examination: &Examination, subject: &Subject, changes: &[Change]) -> Option<Outcome> {
    progress::show(format_args!(
        "trying a fix for {}",
        subject.manifest.file_name()
    ));
    let mut request = examination.prober.request_for(subject.clone());
    adjust(&mut request, changes);
    request.subjects.truncate(1);
    examination
        .ask(&request, changes)
        .ok()?
        .plan
        .verdicts
        .pop()
        .map(|verdict| verdict.outcome)
}

/// The confirmed fixes that can be applied together without costing any driver anything, each with
/// what it is for.
pub fn choose<'a>(examination: &Examination, report: &'a Report) -> Vec<(&'a Text, &'a Fix)> {
    let of_entries = report
        .entries()
        .flat_map(|entry| entry.outcome.fixes.iter().map(|fix| (&entry.manifest, fix)));
    let of_strays = report.notes.iter().filter_map(|note| match note {
        Note::Unregistered {
            library: patient,
            fix,
        }
        | Note::ManifestElsewhere {
            manifest: patient,
            fix,
            ..
        } => Some((patient, fix)),
        _ => None,
    });
    let (mut chosen, mut applied) = (Vec::new(), Vec::new());
    for (patient, fix) in of_entries.chain(of_strays) {
        let Some(changes) = fix.confirmed() else {
            continue;
        };
        let together = [&applied, changes].concat();
        let mut request = examination.prober.request(Job::Vet {
            previous: None,
            watch: false,
        });
        adjust(&mut request, &together);
        let Ok(answer) = examination.ask(&request, &together) else {
            continue;
        };
        let before = report
            .entries()
            .filter(|entry| entry.subject.is_some())
            .map(|entry| entry.outcome.worth());
        let after = answer.plan.verdicts
            [request.subjects.len() - examination.prober.subjects.len()..]
            .iter();
        if before
            .zip(after)
            .all(|(before, after)| after.outcome.worth() >= before)
        {
            chosen.push((patient, fix));
            applied = together;
        }
    }
    chosen
}
