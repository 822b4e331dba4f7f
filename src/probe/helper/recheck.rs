//! Tries an earlier plan's vetoes again, which is cheaper than planning afresh.

use super::lab::Lab;
use super::planner::Planner;
use super::trial::Task;
use crate::probe::protocol::{Plan, Verdict};
use crate::report::{Crash, Failure, Stage};
use crate::sys::process;
use crate::text::Text;

/// Plans for all subjects, or keeps `previous` if each of its vetoes still stands.
pub fn vet(lab: &mut Lab, previous: Option<&Plan>) -> Result<Plan, Text> {
    let mut planner = Planner::new(lab, (0..lab.request.subjects.len()).collect());
    let Some(mut plan) = previous.cloned() else {
        return planner.plan(lab);
    };
    let (limit, now) = (lab.request.limit, process::uptime());
    let is_due = |verdict: &Verdict| !verdict.is_remembered(limit, now);
    for verdict in plan
        .verdicts
        .iter()
        .filter(|verdict| is_due(verdict) && verdict.crash().is_some_and(Crash::is_hang))
    {
        verdict
            .veto
            .iter()
            .for_each(|veto| lab.start(Task::Load(veto.witness.clone())));
    }
    let mut stands = true;
    for (index, verdict) in plan
        .verdicts
        .iter_mut()
        .enumerate()
        .filter(|(_, verdict)| verdict.veto.is_some())
    {
        if is_due(verdict) && !retry(lab, verdict)? {
            stands = false;
        } else if verdict
            .veto
            .as_ref()
            .is_some_and(|veto| veto.witness == [index])
        {
            planner.exclude(index, verdict.clone());
        }
    }
    if stands {
        Ok(Plan {
            tried_at: process::uptime(),
            ..plan
        })
    } else {
        planner.plan(lab)
    }
}

/// Runs a veto's witness again. If it ends as before, updates the verdict and says so.
fn retry(lab: &mut Lab, verdict: &mut Verdict) -> Result<bool, Text> {
    let (Some(veto), Some(failure)) = (&mut verdict.veto, &mut verdict.outcome.failure) else {
        return Ok(false);
    };
    let trial = lab.run(Task::Load(veto.witness.clone()))?;
    let Some(again) = trial.mishap() else {
        return Ok(false);
    };
    let kind = |crash: &Crash| (crash.is_hang(), crash.stage == Stage::Exit);
    match failure {
        Failure::Crashed(crash)
        | Failure::TimedOut { crash, .. }
        | Failure::Clash { crash, .. }
            if kind(crash) == kind(again) =>
        {
            *crash = again.clone()
        }
        Failure::NotALibrary { .. } if trial.fatal.is_some() => {}
        _ => return Ok(false),
    }
    veto.hangs = veto.hangs.saturating_add(again.is_hang().into());
    veto.at = process::uptime();
    Ok(true)
}
