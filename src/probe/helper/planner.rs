//! Finds, by trials, which subjects must stay out and an order in which the others work.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::lab::Lab;
use super::trial::{Task, Trial};
use crate::explain::closure::{Closure, Context};
use crate::explain::link::Linker;
use crate::explain::search::Search;
use crate::probe::inputs::{Inputs, Stamp};
use crate::probe::protocol::{Plan, Verdict, Veto};
use crate::report::{Crash, Ending, Failure, Note, Outcome, Party};
use crate::sys::fault::Death;
use crate::sys::process;
use crate::sys::signals::Signal;
use crate::text::Text;

pub struct Planner {
    order: Vec<usize>,
    vetoed: BTreeMap<usize, Verdict>,
    /// The loser and the winner of each clash.
    beaten: Vec<(usize, usize)>,
    /// Pairs whose first has been moved before the second.
    moved: Vec<(usize, usize)>,
    reinstated: HashSet<usize>,
    is_layer: Vec<bool>,
    /// What the vetoed subjects had mapped.
    stamps: Vec<Stamp>,
}

fn load(lab: &mut Lab, order: &[usize]) -> Result<Rc<Trial>, Text> {
    lab.run(Task::Load(order.to_vec()))
}

impl Planner {
    /// Plans for the subjects in `order`. Any others stay vetoed.
    pub fn new(lab: &Lab, order: Vec<usize>) -> Planner {
        let is_layer = lab
            .request
            .subjects
            .iter()
            .map(|subject| subject.is_layer)
            .collect();
        let (vetoed, beaten, moved, reinstated, stamps) = Default::default();
        Planner {
            order,
            vetoed,
            beaten,
            moved,
            reinstated,
            is_layer,
            stamps,
        }
    }

    pub fn plan(mut self, lab: &mut Lab) -> Result<Plan, Text> {
        let mut trial = load(lab, &self.order)?;
        while let Some((culprit, _)) = trial.fatal {
            self.resolve(lab, &trial, culprit)?;
            trial = load(lab, &self.order)?;
        }
        let trial = self.repair(lab, trial)?;
        let trial = self.spare_exit(lab, trial)?;
        self.finish(lab, &trial)
    }

    /// Changes the order, or takes a subject out of it.
    fn resolve(&mut self, lab: &mut Lab, trial: &Rc<Trial>, culprit: usize) -> Result<(), Text> {
        let alone = if trial.reached == [culprit] {
            trial.clone()
        } else {
            load(lab, &[culprit])?
        };
        // Others may have been seen to hang while this one stalled.
        for other in self
            .order
            .clone()
            .into_iter()
            .filter(|&other| other != culprit && trial.has_hung())
        {
            if lab.has_started(&Task::Load(vec![other])) {
                let theirs = load(lab, &[other])?;
                self.veto_if_fatal(lab, other, &theirs);
            }
        }
        if self.veto_if_fatal(lab, culprit, &alone) {
            return Ok(());
        }
        let Some((partner, witness)) = self.find_partner(lab, trial, culprit)? else {
            return Ok(());
        };
        let position = |subject| {
            self.order
                .iter()
                .position(|&other| other == subject)
                .unwrap_or(0)
        };
        let (first, second) = if position(partner) < position(culprit) {
            (partner, culprit)
        } else {
            (culprit, partner)
        };
        let may_move = !self.is_layer[second]
            && !self.moved.contains(&(first, second))
            && !self.moved.contains(&(second, first));
        let theirs = load(lab, &[partner])?;
        if self.veto_if_fatal(lab, partner, &theirs) {
            return Ok(());
        }
        if may_move {
            let mut swapped = witness.clone();
            move_before(&mut swapped, second, first);
            let swapped = load(lab, &swapped)?;
            if swapped.fatal.is_none()
                && swapped.worth(culprit) >= alone.worth(culprit)
                && swapped.worth(partner) >= theirs.worth(partner)
            {
                move_before(&mut self.order, second, first);
                self.moved.push((second, first));
                return Ok(());
            }
        }
        // Better devices win, then the earlier manifest.
        let merit = |trial: &Trial, subject| {
            (
                trial
                    .outcome(subject)
                    .map(|outcome| (outcome.rank(), outcome.failure.is_none())),
                std::cmp::Reverse(subject),
            )
        };
        let (loser, winner, own) = if merit(&alone, culprit) > merit(&theirs, partner) {
            (partner, culprit, theirs)
        } else {
            (culprit, partner, alone)
        };
        let shown = load(lab, &witness)?;
        if let Some((_, crash)) = shown.fatal.as_ref().or(trial.fatal.as_ref()) {
            let with = Party::Driver(lab.request.subjects[winner].manifest.clone());
            self.veto(
                loser,
                Failure::Clash {
                    with,
                    crash: crash.clone(),
                },
                witness,
                &own,
            );
            self.beaten.push((loser, winner));
        }
        Ok(())
    }

    /// Another subject without which the culprit lives, and the fewest subjects that show it.
    /// `None` if the trial's other subjects have all been vetoed since.
    fn find_partner(
        &self,
        lab: &mut Lab,
        trial: &Trial,
        culprit: usize,
    ) -> Result<Option<(usize, Vec<usize>)>, Text> {
        if trial
            .reached
            .iter()
            .any(|subject| !self.order.contains(subject))
        {
            return Ok(None);
        }
        let others: Vec<_> = trial
            .reached
            .iter()
            .copied()
            .filter(|&other| other != culprit)
            .collect();
        let among = |chosen: &[usize]| {
            Vec::from_iter(
                trial
                    .reached
                    .iter()
                    .copied()
                    .filter(|subject| *subject == culprit || chosen.contains(subject)),
            )
        };
        if let [other] = others[..] {
            return Ok(Some((other, among(&others))));
        }
        if trial.has_hung() {
            others
                .iter()
                .for_each(|&other| lab.start(Task::Load(among(&[other]))));
        }
        // Pairs, then longer and longer runs: the last is the trial itself.
        let pairs = others.iter().map(|&other| (other, among(&[other])));
        let runs = (1..others.len() - 1).map(|last| (others[last], among(&others[..=last])));
        for (other, order) in pairs.chain(runs) {
            if load(lab, &order)?.fatal.is_some() {
                return Ok(Some((other, order)));
            }
        }
        Ok(others.last().map(|&last| (last, trial.reached.clone())))
    }

    fn veto_if_fatal(&mut self, lab: &Lab, subject: usize, alone: &Trial) -> bool {
        let Some((_, crash)) = alone.fatal.clone() else {
            return false;
        };
        let failure =
            match crash.ending {
                Ending::Hung { .. } => Failure::TimedOut {
                    crash,
                    remembered: false,
                },
                // The linker dies so on a dependency that is cut short.
                Ending::Died(Death::Signal(Signal(libc::SIGBUS))) => match Linker::default()
                    .diagnose(&lab.request.subjects[subject].library, Text::default(), &[])
                {
                    damaged @ Failure::NotALibrary { .. } => damaged,
                    _ => Failure::Crashed(crash),
                },
                Ending::Died(_) => Failure::Crashed(crash),
            };
        self.veto(subject, failure, vec![subject], alone);
        true
    }

    fn veto(&mut self, subject: usize, failure: Failure, witness: Vec<usize>, own: &Trial) {
        let veto = Veto {
            witness,
            hangs: failure.crash().is_some_and(Crash::is_hang).into(),
            at: process::uptime(),
        };
        self.stamps
            .extend(own.runs.values().flat_map(|run| run.mapped.clone()));
        self.exclude(
            subject,
            Verdict {
                outcome: failure.into(),
                veto: Some(veto),
                variables: own.variables(subject),
                restless: false,
            },
        );
        // Those that lost to it get another chance.
        for (loser, _) in self
            .beaten
            .clone()
            .into_iter()
            .filter(|&(_, winner)| winner == subject)
        {
            if self.reinstated.insert(loser) && self.vetoed.remove(&loser).is_some() {
                let place = self
                    .order
                    .iter()
                    .position(|&other| other > loser)
                    .unwrap_or(self.order.len());
                self.order.insert(place, loser);
            }
        }
    }

    pub fn exclude(&mut self, subject: usize, verdict: Verdict) {
        self.order.retain(|&other| other != subject);
        self.vetoed.insert(subject, verdict);
    }

    /// Moves forward each driver that does better alone, where that costs no other anything.
    fn repair(&mut self, lab: &mut Lab, mut trial: Rc<Trial>) -> Result<Rc<Trial>, Text> {
        for subject in self
            .order
            .clone()
            .into_iter()
            .skip(1)
            .filter(|&subject| !self.is_layer[subject])
        {
            let task = match trial.outcome(subject) {
                Some(outcome) if outcome.is_empty() => lab.lone_task(subject),
                Some(Outcome {
                    failure: Some(failure),
                    ..
                }) if may_depend_on_order(failure) => Task::Load(vec![subject]),
                _ => continue,
            };
            let mut alone = lab.run(task)?;
            if !alone.finished {
                // Watching may be what failed.
                alone = load(lab, &[subject])?;
            }
            if alone.fatal.is_some() || alone.worth(subject) <= trial.worth(subject) {
                continue;
            }
            for other in self
                .order
                .clone()
                .into_iter()
                .take_while(|&other| other != subject)
            {
                let mut order = self.order.clone();
                move_before(&mut order, subject, other);
                let better = load(lab, &order)?;
                if better.is_no_worse_than(&trial) && better.worth(subject) > trial.worth(subject) {
                    (self.order, trial) = (order, better);
                    self.moved.push((subject, other));
                    break;
                }
            }
        }
        Ok(trial)
    }

    /// Takes out each driver that has no device and makes another one crash at exit, as two
    /// LLVMs do. A driver with a device is never given up for that.
    fn spare_exit(&mut self, lab: &mut Lab, mut trial: Rc<Trial>) -> Result<Rc<Trial>, Text> {
        let dies = |trial: &Trial| trial.at_exit.clone().filter(|crash| !crash.is_hang());
        for subject in self.order.clone() {
            if dies(&trial).is_none() || !trial.outcome(subject).is_some_and(Outcome::is_empty) {
                continue;
            }
            let alone = load(lab, &[subject])?;
            for other in self
                .order
                .clone()
                .into_iter()
                .filter(|&other| other != subject && alone.mishap().is_none())
            {
                let pair = Vec::from_iter(
                    self.order
                        .iter()
                        .copied()
                        .filter(|&each| each == subject || each == other),
                );
                let Some(crash) = dies(&*load(lab, &pair)?) else {
                    continue;
                };
                let without = load(
                    lab,
                    &Vec::from_iter(self.order.iter().copied().filter(|&each| each != subject)),
                )?;
                if without.is_no_worse_than(&trial) && load(lab, &[other])?.mishap().is_none() {
                    let with = Party::Driver(lab.request.subjects[other].manifest.clone());
                    // Nothing may come back now, since the order has been tried without it.
                    self.beaten.clear();
                    self.veto(subject, Failure::Clash { with, crash }, pair, &alone);
                    trial = without;
                    break;
                }
            }
        }
        Ok(trial)
    }

    fn finish(mut self, lab: &mut Lab, trial: &Trial) -> Result<Plan, Text> {
        let search = Search::default();
        let mut verdicts = Vec::new();
        for (index, subject) in lab.request.subjects.iter().enumerate() {
            let mut verdict = match (self.vetoed.remove(&index), trial.outcome(index)) {
                (Some(verdict), _) => verdict,
                (None, Some(outcome)) => Verdict {
                    outcome: outcome.clone(),
                    variables: trial.variables(index),
                    ..Verdict::default()
                },
                (None, None) if self.order.contains(&index) => {
                    return Err("a driver damaged the helper's journal".into());
                }
                (None, None) => Verdict {
                    veto: Some(Veto {
                        witness: vec![index],
                        hangs: 0,
                        at: process::uptime(),
                    }),
                    variables: Some(Vec::new()),
                    ..Verdict::default()
                },
            };
            if verdict.outcome.file.is_none() {
                // It did not get far enough to say what it maps, and any of these may mend it.
                let consulted =
                    Closure::of(&search, &subject.library, Context::NewProcess).consulted;
                self.stamps
                    .extend(consulted.into_iter().map(Stamp::library));
            } else if trial.at_exit.is_some() && verdict.veto.is_none() {
                verdict
                    .outcome
                    .notes
                    .extend(load(lab, &[index])?.at_exit.clone().map(Note::FailsAtExit));
            }
            let before = self.moved.iter().filter(|(moved, _)| *moved == index);
            verdict.outcome.notes.extend(before.map(|&(_, other)| {
                Note::LoadedBefore(lab.request.subjects[other].manifest.clone())
            }));
            verdicts.push(verdict);
        }
        self.stamps
            .extend(trial.runs.values().flat_map(|run| run.mapped.clone()));
        let shadows = search.shadows(self.stamps.iter().map(|stamp| &stamp.path));
        let inputs = Inputs::of_files(
            self.stamps
                .into_iter()
                .chain(shadows.into_iter().map(Stamp::library)),
        );
        Ok(Plan {
            order: self.order,
            verdicts,
            inputs,
            tried_at: process::uptime(),
        })
    }
}

fn may_depend_on_order(failure: &Failure) -> bool {
    matches!(
        failure,
        Failure::VersionMissing(_)
            | Failure::SymbolUnresolved(_)
            | Failure::LoadFailed { .. }
            | Failure::AbiMismatch(_)
    )
}

fn move_before(order: &mut Vec<usize>, moved: usize, other: usize) {
    order.retain(|&subject| subject != moved);
    order.insert(
        order
            .iter()
            .position(|&subject| subject == other)
            .unwrap_or(0),
        moved,
    );
}
