//! A second opinion, for one program, on what the clean helper found.

use std::time::Duration;

use log::debug;
use serde::{Deserialize, Serialize};

use super::inputs::{Inputs, Stamp, digest};
use super::protocol::{Job, Plan, Request, Verdict};
use super::session::Venue;
use super::store::Kind;
use super::vet::{Prober, Vetted, slim};
use crate::explain::hazards;
use crate::report::{Crash, Failure, Party, Stage};
use crate::text::Text;

/// A verdict that holds for one program only.
#[derive(Serialize, Deserialize)]
pub(super) struct Opinion {
    /// The clean helper's plan that this answers.
    basis: u64,
    program: Inputs,
    /// `None` if the program changes nothing.
    plan: Option<Plan>,
}

impl Prober {
    /// The program's libraries that a driver would meet in place of its own.
    pub fn rivals(&self, plan: &Plan) -> Vec<Text> {
        let mapped: Vec<_> = plan
            .inputs
            .files
            .iter()
            .filter(|stamp| stamp.exists())
            .map(|stamp| &stamp.path)
            .collect();
        hazards::rivals(&self.surroundings.files, &mapped)
            .into_iter()
            .cloned()
            .collect()
    }

    pub(super) fn is_in_doubt(&self, base: &Plan) -> bool {
        has_crash(base) || !self.rivals(base).is_empty()
    }

    pub(super) fn recorded_opinion(&self, base: &Plan) -> Option<Opinion> {
        let opinion: Opinion = self.store.as_ref()?.read(Kind::Program, self.program_key)?;
        let holds = |plan: &Plan| plan.fits(self.subjects.len()) && plan.inputs.hold();
        (opinion.basis == basis(base) && opinion.program.hold() && opinion.plan.iter().all(holds))
            .then_some(opinion)
    }

    /// Asks a fork of the program, if the helper saw a crash or an earlier launch died. Where the
    /// program has rival libraries, a helper that loads them is asked for such a crash first.
    pub(super) fn second_opinion(&self, base: &Plan, died: bool) -> Option<Opinion> {
        if !died && !self.is_in_doubt(base) {
            return None;
        }
        // Drivers that clash corrupt memory, so a fork may survive what the program then does not.
        let is_settled = |verdict: &Verdict| {
            let is_clash = matches!(verdict.outcome.failure, Some(Failure::Clash { .. }));
            verdict
                .crash()
                .is_some_and(|crash| !is_contestable(crash) || (died && is_clash))
        };
        let contested =
            (0..self.subjects.len()).filter(|&index| !is_settled(&base.verdicts[index]));
        let mut request = self.request(Job::Arbitrate(contested.collect()));
        let slowest = base
            .verdicts
            .iter()
            .map(|verdict| verdict.outcome.microseconds)
            .max()
            .unwrap_or(0);
        request.limit = self
            .limit
            .min(Duration::from_secs(5) + Duration::from_micros(slowest.saturating_mul(3)));
        let rivals = self.rivals(base);
        let crashes_beside_rivals = || {
            let request = Request {
                preload: rivals.clone(),
                ..request.clone()
            };
            self.ask(self.venue(&[]), &request)
                .is_ok_and(|answer| has_crash(&answer.plan))
        };
        let mut plan = None;
        if died || has_crash(base) || crashes_beside_rivals() {
            let answer = self
                .ask(Venue::Copy, &request)
                .inspect_err(|why| debug!("the fork proved nothing: {why}"))
                .ok()?;
            plan = Some(self.blame_program(slim(answer.plan), &rivals));
        }
        let program = Inputs::of_files(self.surroundings.files.iter().cloned().map(Stamp::library));
        let opinion = Opinion {
            basis: basis(base),
            program,
            plan,
        };
        self.store
            .iter()
            .for_each(|store| _ = store.write(Kind::Program, self.program_key, &opinion));
        Some(opinion)
    }

    /// Words a fork's crashes as clashes. `settle` undoes that for those that a clean helper shares.
    fn blame_program(&self, mut plan: Plan, rivals: &[Text]) -> Plan {
        let (program, own) = self
            .surroundings
            .files
            .split_first()
            .map_or((Text::default(), &[][..]), |(first, rest)| {
                (first.clone(), rest)
            });
        for verdict in &mut plan.verdicts {
            if let Some(Failure::Crashed(crash)) = &verdict.outcome.failure {
                let faulted = own
                    .iter()
                    .filter(|&file| crash.library.as_ref() == Some(file) && !rivals.contains(file));
                let with = Party::Program {
                    program: program.clone(),
                    libraries: faulted.chain(rivals).cloned().collect(),
                };
                verdict.outcome.failure = Some(Failure::Clash {
                    with,
                    crash: crash.clone(),
                });
            }
        }
        plan
    }

    pub(super) fn settle(&self, base: Plan, opinion: Option<Opinion>, after_death: bool) -> Vetted {
        let Some(mut plan) = opinion.and_then(|opinion| opinion.plan) else {
            return Vetted {
                plan: base,
                after_death,
            };
        };
        for (ours, clean) in plan.verdicts.iter_mut().zip(base.verdicts) {
            if ours.veto.is_some() == clean.veto.is_some() {
                *ours = clean;
            }
        }
        Vetted { plan, after_death }
    }
}

fn has_crash(plan: &Plan) -> bool {
    plan.verdicts
        .iter()
        .filter_map(|verdict| verdict.crash())
        .any(is_contestable)
}

/// A fork neither waits out a hang nor runs exit handlers.
fn is_contestable(crash: &Crash) -> bool {
    !crash.is_hang() && crash.stage != Stage::Exit
}

fn basis(base: &Plan) -> u64 {
    digest((&base.order, &base.inputs))
}
