//! Puts the doctor's questions to the helper, the same one that programs use.

use OpenCL::config::{Config, DevicePattern};
use OpenCL::discover::{self, Surroundings};
use OpenCL::probe::protocol::{Answer, DeviceAt, Job, Observation, Request};
use OpenCL::probe::session;
use OpenCL::probe::vet::Prober;
use OpenCL::report::{Change, Entry, Note, Report};
use OpenCL::text::Text;

use super::progress;

pub struct Examination<'a> {
    pub config: &'a Config,
    pub prober: Prober,
    /// The report before any driver is tried.
    blank: Report,
}

/// The entries that are subjects, in the subjects' order.
fn subjects(report: &mut Report) -> impl Iterator<Item = &mut Entry> {
    report.entries_mut().filter(|entry| entry.subject.is_some())
}

impl<'a> Examination<'a> {
    /// Of the drivers that a program with these surroundings would find.
    pub fn discover(
        config: &'a Config,
        surroundings: Surroundings,
        library: &Text,
    ) -> Examination<'a> {
        let discovery = discover::discover(config, &surroundings);
        let mut blank = discovery.report(std::iter::repeat(Some(Default::default())));
        blank
            .notes
            .extend(config.nonsense.iter().cloned().map(Note::Ignored));
        Examination {
            config,
            prober: Prober::new(config, discovery.subjects, surroundings, library.clone()),
            blank,
        }
    }

    /// Of the drivers that a program did find.
    pub fn of(config: &'a Config, report: &Report, library: &Text) -> Examination<'a> {
        let subjects = report
            .entries()
            .filter_map(|entry| entry.subject.clone())
            .collect();
        let surroundings = Surroundings {
            files: Vec::new(),
            search_path: report.search_path.clone(),
        };
        Examination {
            config,
            prober: Prober::new(config, subjects, surroundings, library.clone()),
            blank: Report::default(),
        }
    }

    pub fn ask(&self, request: &Request, changes: &[Change]) -> Result<Answer, Text> {
        session::obstacle().map_or(Ok(()), Err)?;
        let waiting = |index: usize| {
            let name = request
                .subjects
                .get(index)
                .map(|subject| subject.manifest.file_name())
                .unwrap_or_default();
            progress::show(format_args!(
                "waiting for {name}, for up to {} s",
                request.limit.as_secs_f32()
            ));
        };
        session::ask(self.prober.venue(changes), request, &waiting)
    }

    fn vet(&self, preload: Vec<Text>) -> Result<Answer, Text> {
        progress::show("trying the drivers");
        self.ask(
            &Request {
                preload,
                ..self.prober.request(Job::Vet {
                    previous: None,
                    watch: true,
                })
            },
            &[],
        )
    }

    /// Tries every driver afresh, and replaces the records with the result.
    pub fn refresh(&self) -> Result<Report, Text> {
        self.prober.forget();
        let answer = self.vet(Vec::new())?;
        let report = self.report(&answer);
        self.prober.keep(answer);
        Ok(report)
    }

    /// Tries the drivers beside those of the program's libraries that they would share.
    pub fn foresee(&self) -> Result<Report, Text> {
        let answer = self.vet(Vec::new())?;
        let rivals = self.prober.rivals(&answer.plan);
        Ok(self.report(&if rivals.is_empty() {
            answer
        } else {
            self.vet(rivals)?
        }))
    }

    fn report(&self, answer: &Answer) -> Report {
        let mut report = self.blank.clone();
        for (entry, verdict) in subjects(&mut report).zip(&answer.plan.verdicts) {
            entry.outcome = verdict.outcome.clone();
            for device in entry
                .outcome
                .platforms
                .iter_mut()
                .flat_map(|platform| &mut platform.devices)
            {
                device.hidden =
                    !DevicePattern::admit(&self.config.devices, device.kind, &device.name);
            }
        }
        add_activity(&mut report, &answer.observations);
        report
    }

    /// Finds out what the drivers without devices tried.
    pub fn watch(&self, report: &mut Report) {
        let empty: Vec<_> = subjects(report)
            .enumerate()
            .filter(|(_, entry)| entry.outcome.is_empty())
            .map(|(index, _)| index)
            .collect();
        if !empty.is_empty() {
            progress::show("watching the drivers that have no device");
            let blind = |why: Text| {
                Vec::from_iter(empty.iter().map(|&subject| Observation {
                    subject,
                    blind: Some(why.clone()),
                    ..Observation::default()
                }))
            };
            let answer = self.ask(&self.prober.request(Job::Watch(empty.clone())), &[]);
            add_activity(
                report,
                &answer.map_or_else(blind, |answer| answer.observations),
            );
        }
    }

    pub fn test_devices(&self, report: &mut Report) {
        for (subject, entry) in subjects(report).enumerate() {
            for (platform, facts) in entry.outcome.platforms.iter_mut().enumerate() {
                for (device, facts) in facts.devices.iter_mut().enumerate() {
                    progress::show(format_args!("running a kernel on {}", facts.name));
                    let answer = self.ask(
                        &self.prober.request(Job::Exercise(DeviceAt {
                            subject,
                            platform,
                            device,
                        })),
                        &[],
                    );
                    facts.test = answer.ok().and_then(|answer| answer.test);
                }
            }
        }
    }
}

fn add_activity(report: &mut Report, observations: &[Observation]) {
    let mut entries: Vec<_> = subjects(report).collect();
    for seen in observations {
        let outcome = &mut entries[seen.subject].outcome;
        outcome.activity = seen.activity.clone();
        outcome
            .notes
            .extend(seen.blind.clone().map(Note::NotWatched));
    }
}
