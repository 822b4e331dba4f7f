//! One worker's task, the events that it reports, and what they add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::probe::inputs::Stamp;
use crate::probe::protocol::{Answers, DeviceAt, Observation};
use crate::probe::vet;
use crate::report::{Crash, KernelTest, Outcome, Stage};
use crate::sys::fault::Death;
use crate::text::Text;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Task {
    /// Load these, in this order.
    Load(Vec<usize>),
    /// That, and then load one more.
    Late(Vec<usize>, usize),
    Watch(usize),
    Exercise(DeviceAt),
}

#[derive(Serialize, Deserialize)]
pub enum Event<'a> {
    Entered(usize, Stage),
    Loaded(Box<Outcome>),
    Mapped(Vec<Stamp>),
    Variable(&'a [u8]),
    Symbol(&'a [u8]),
    /// The hooks could not be installed.
    Deaf,
    Answered(Option<Vec<Answers>>),
    Observed(Box<Observation>),
    Tested(KernelTest),
    Finished,
    Died(Death),
    Starved,
    FaultIn(&'a [u8]),
}

/// What is known of one subject in a trial.
#[derive(Clone, Default)]
pub struct Run {
    pub outcome: Option<Outcome>,
    pub variables: BTreeSet<Text>,
    pub mapped: Vec<Stamp>,
    /// The time that its earlier stages took.
    pub spent: Duration,
}

#[derive(Default)]
pub struct Trial {
    /// The subjects that were reached, in order.
    pub reached: Vec<usize>,
    pub runs: BTreeMap<usize, Run>,
    pub current: Option<(usize, Stage)>,
    pub finished: bool,
    pub death: Option<Death>,
    pub fault_in: Option<Text>,
    pub starved: bool,
    pub test: Option<KernelTest>,
    /// The subject that kept it from finishing.
    pub fatal: Option<(usize, Crash)>,
    /// What went wrong after it had finished.
    pub at_exit: Option<Crash>,
    deaf: bool,
    symbols: BTreeSet<Text>,
    answers: Option<Vec<Answers>>,
    observed: Option<Observation>,
}

impl Trial {
    pub fn absorb(&mut self, event: Event) {
        let mut unattributed = Run::default();
        let run = self
            .current
            .and_then(|(index, _)| self.runs.get_mut(&index))
            .unwrap_or(&mut unattributed);
        match event {
            Event::Entered(index, stage) => {
                self.current = Some((index, stage));
                self.runs.entry(index).or_insert_with(|| {
                    self.reached.push(index);
                    Run::default()
                });
            }
            Event::Loaded(outcome) => run.outcome = Some(*outcome),
            Event::Mapped(stamps) => run.mapped.extend(stamps),
            // What is read at exit decides nothing.
            Event::Variable(name) => run.variables.extend((!self.finished).then(|| name.into())),
            Event::Symbol(name) => _ = self.symbols.insert(name.into()),
            Event::Deaf => self.deaf = true,
            Event::Answered(answers) => self.answers = answers,
            Event::Observed(observation) => self.observed = Some(*observation),
            Event::Tested(test) => self.test = Some(test),
            Event::Finished => self.finished = true,
            Event::Died(death) => self.death = self.death.or(Some(death)),
            Event::Starved => self.starved = true,
            Event::FaultIn(library) => {
                self.fault_in = Some(if library.is_empty() {
                    crate::sys::process::program()
                } else {
                    library.into()
                })
            }
        }
    }

    pub fn outcome(&self, index: usize) -> Option<&Outcome> {
        self.runs.get(&index)?.outcome.as_ref()
    }

    pub fn worth(&self, index: usize) -> (bool, u32) {
        self.outcome(index).map_or((false, 0), Outcome::worth)
    }

    /// Whether a subject has answered all that it will be asked.
    pub fn is_through_with(&self, index: usize) -> bool {
        self.outcome(index).is_some_and(|outcome| {
            outcome
                .platforms
                .iter()
                .all(|platform| platform.rank.is_some())
        })
    }

    /// How it ended, if not well, at exit or before.
    pub fn mishap(&self) -> Option<&Crash> {
        self.fatal
            .as_ref()
            .map(|(_, crash)| crash)
            .or(self.at_exit.as_ref())
    }

    /// Whether it finished, and each of its subjects did as well as in `other`.
    pub fn is_no_worse_than(&self, other: &Trial) -> bool {
        self.fatal.is_none()
            && self
                .reached
                .iter()
                .all(|&each| self.worth(each) >= other.worth(each))
    }

    pub fn has_hung(&self) -> bool {
        self.fatal
            .as_ref()
            .is_some_and(|(_, crash)| crash.is_hang())
    }

    /// The variables that a subject read, if the hooks worked.
    pub fn variables(&self, index: usize) -> Option<Vec<Text>> {
        let names = self
            .runs
            .get(&index)
            .into_iter()
            .flat_map(|run| &run.variables);
        (!self.deaf).then(|| names.cloned().collect())
    }

    /// The result of a `Task::Watch`.
    pub fn observation(&self, subject: usize) -> Observation {
        let unfinished = || Observation {
            blind: Some("it did not finish when watched".into()),
            ..Observation::default()
        };
        let mut seen = self.observed.clone().unwrap_or_else(unfinished);
        seen.subject = subject;
        seen.outcome = self.outcome(subject).cloned().unwrap_or_default();
        seen.platforms = self.answers.clone().unwrap_or_default();
        seen.activity.variables = vet::variables(self.variables(subject).as_deref());
        let looked_up = self
            .symbols
            .iter()
            .filter(|name| crate::sys::library::global_symbol(name, None).is_none());
        seen.symbols.extend(looked_up.cloned());
        let incomplete = (self.deaf || !self.finished || self.answers.is_none())
            .then(|| "it could not be watched completely".into());
        seen.doubt = seen.doubt.or(seen.blind.clone()).or(incomplete);
        seen
    }
}
