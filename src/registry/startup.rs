//! The loader's start, from configuration to published platforms and layers.

use std::cmp::Reverse;
use std::time::Instant;

use log::debug;

use super::account::Account;
use super::platforms::{Listed, Platforms, Source};
use super::sleeper::{self, Sleeper};
use super::{ACCOUNT, GATE, PLATFORMS};
use crate::api::chain::Chain;
use crate::config::Config;
use crate::discover::{self, Surroundings};
use crate::driver::{self, Devices, Driver, Loader};
use crate::explain::link::Linker;
use crate::logger;
use crate::probe::idle::Ledger;
use crate::probe::protocol::{Plan, Verdict};
use crate::probe::vet::{self, Prober};
use crate::report::{Failure, Note, Outcome};
use crate::sys::objects;
use crate::text::Text;

pub fn run() {
    let started = Instant::now();
    let mut config = Config::from_environment();
    logger::install(&config);
    let nonsense = std::mem::take(&mut config.nonsense);
    let surroundings = Surroundings::current();
    let discovery = discover::discover(&config, &surroundings);
    let mut account = Account::new(config, surroundings, discovery);
    nonsense
        .into_iter()
        .for_each(|ignored| account.note(Note::Ignored(ignored)));
    debug!(
        "version {}, in {}",
        env!("CARGO_PKG_VERSION"),
        objects::own_file()
    );
    account
        .discovery
        .places()
        .iter()
        .for_each(|place| debug!("searched {place}"));

    let mut startup = Startup::vet(account);
    let mark = startup.account.prober.and_then(Prober::mark_loading);
    startup.load_drivers();
    startup.survey_drivers();
    startup.publish();
    startup.load_layers();
    drop(mark);

    let Startup {
        mut account,
        ledger,
        ..
    } = startup;
    if ledger.is_some() {
        sleeper::settle();
    }
    account.ledger = ledger.map(Into::into);
    account.log();
    account.hand_over(None);
    let _ = ACCOUNT.set(account);
    debug!("started in {:.1} ms", started.elapsed().as_secs_f64() * 1e3);
}

struct Startup {
    account: Account,
    loader: Loader,
    plan: Option<Plan>,
    ledger: Option<Ledger>,
    sleepers: Vec<Option<&'static Sleeper>>,
    /// The libraries that have been opened and not yet surveyed.
    loaded: Vec<(usize, Option<Driver>)>,
}

impl Startup {
    /// Gets a plan, if the drivers can be tried in isolation.
    fn vet(account: Account) -> Startup {
        let linker = if account.is_read_closely() {
            Linker::default()
        } else {
            Linker::brief()
        };
        let (loader, sleepers) = (
            Loader::new(account.config.options, linker),
            vec![None; account.outcomes.len()],
        );
        let mut startup = Startup {
            account,
            loader,
            plan: None,
            ledger: None,
            sleepers,
            loaded: Vec::new(),
        };
        let Account {
            config,
            discovery,
            surroundings,
            ..
        } = &startup.account;
        let vetted = match () {
            () if discovery.subjects.is_empty() => return startup,
            () if config.secure => Err("this program runs with raised privileges".into()),
            () if !config.isolation => Err("OCL_LOADER_ISOLATION is off".into()),
            () => {
                let prober = &*Box::leak(Box::new(Prober::new(
                    config,
                    discovery.subjects.clone(),
                    surroundings.clone(),
                    objects::own_file(),
                )));
                prober.vet().map(|vetted| (prober, vetted))
            }
        };
        match vetted {
            Ok((prober, vetted)) => {
                startup.ledger = Ledger::open(prober, &vetted);
                startup.account.prober = Some(prober);
                for (outcome, verdict) in startup
                    .account
                    .outcomes
                    .iter_mut()
                    .zip(&vetted.plan.verdicts)
                {
                    *outcome = verdict.veto.as_ref().map(|_| vetoed(prober, verdict));
                }
                startup.plan = Some(vetted.plan);
            }
            Err(why) => startup.account.note(Note::WithoutIsolation(why)),
        }
        startup
    }

    /// The drivers or the layers, in the order to load them.
    fn order(&self, layers: bool) -> Vec<usize> {
        let subjects = &self.account.discovery.subjects;
        let order = self
            .plan
            .as_ref()
            .map_or_else(|| (0..subjects.len()).collect(), |plan| plan.order.clone());
        order
            .into_iter()
            .filter(|&index| subjects[index].is_layer == layers)
            .collect()
    }

    fn expected(&self, index: usize) -> Option<&Outcome> {
        Some(&self.plan.as_ref()?.verdicts[index].outcome)
    }

    fn load_drivers(&mut self) {
        let order = self.order(false);
        let mut skipped = Vec::new();
        for &index in &order {
            if self.rest(index) {
                skipped.push(index);
            } else {
                self.load_driver(index);
            }
        }
        // A driver may need what an idle one would have brought in.
        let has_failed = |&index: &usize| {
            let works = |outcome: Option<&Outcome>| {
                outcome.is_some_and(|outcome| outcome.failure.is_none())
            };
            works(self.expected(index)) && !works(self.account.outcomes[index].as_ref())
        };
        let failed: Vec<_> = order.iter().copied().filter(has_failed).collect();
        if let (Some(ledger), false) = (&mut self.ledger, failed.is_empty()) {
            ledger.deny_all();
            if !skipped.is_empty() {
                let never_opened = |&index: &usize| {
                    self.account.outcomes[index]
                        .as_ref()
                        .is_some_and(|outcome| outcome.file.is_none())
                };
                skipped.extend(failed.into_iter().filter(never_opened));
                skipped
                    .into_iter()
                    .for_each(|index| self.load_driver(index));
            }
        }
    }

    /// Asks the drivers for their devices if that is needed now, and otherwise leaves it to the
    /// program: the query starts some drivers' threads, and a program may fork first.
    fn survey_drivers(&mut self) {
        let config = &self.account.config;
        let platforms: usize = self
            .account
            .outcomes
            .iter()
            .flatten()
            .map(|outcome| outcome.platforms.len())
            .sum();
        let is_needed = (config.sort && platforms > 1) || !config.devices.is_empty();
        let detail = if self.account.is_read_closely() {
            Devices::Describe
        } else {
            Devices::Count
        };
        for (index, mut driver) in std::mem::take(&mut self.loaded) {
            let is_suspect = self.expected(index).is_some_and(|expected| {
                matches!(expected.failure, Some(Failure::AbiMismatch(_)))
                    || expected
                        .notes
                        .iter()
                        .any(|note| matches!(note, Note::PlatformRefused(_)))
            });
            if driver.is_some() && (is_needed || is_suspect) {
                self.announce(index);
            }
            let mut outcome = self.account.outcomes[index].take().unwrap_or_default();
            if is_needed || is_suspect {
                let (is_vetted, wanted) = (self.is_vetted(index), &self.account.config.devices);
                driver = driver.and_then(|driver| {
                    driver::survey(driver, &mut outcome, is_vetted, detail, wanted)
                });
            }
            if let Some(ledger) = self.ledger.as_mut().filter(|_| outcome.is_empty()) {
                ledger.saw_empty(index, &outcome, driver.as_ref());
            }
            self.account.drivers[index] = driver.map(|driver| &*Box::leak(Box::new(driver)));
            self.account.awake.push(index);
            self.settle(index, outcome);
        }
        if let (Some(ledger), Some(prober)) = (&mut self.ledger, self.account.prober) {
            ledger.save(prober);
        }
    }

    /// Leaves a driver unloaded if it is idle, or is a second name for one that is.
    fn rest(&mut self, index: usize) -> bool {
        let (Some(ledger), Some(prober), Some(expected)) =
            (&self.ledger, self.account.prober, self.expected(index))
        else {
            return false;
        };
        let is_asleep = |manifest: &Text| {
            prober
                .subjects
                .iter()
                .zip(&self.sleepers)
                .any(|(subject, sleeper)| sleeper.is_some() && subject.manifest == *manifest)
        };
        let outcome = match (ledger.sleeper(index), &expected.failure) {
            (Some(observation), _) => {
                let outcome = Outcome {
                    notes: vec![Note::Idle],
                    microseconds: 0,
                    ..observation.outcome.clone()
                };
                self.sleepers[index] = Some(Sleeper::new(observation.clone(), prober));
                outcome
            }
            (None, Some(Failure::Duplicate { of })) if is_asleep(of) => expected.clone(),
            (None, _) => return false,
        };
        self.settle(index, outcome);
        true
    }

    fn announce(&self, index: usize) {
        let subject = &self.account.discovery.subjects[index];
        self.account
            .hand_over(Some(Note::DiedWhileLoading(subject.manifest.clone())));
        GATE.loading(&subject.library);
    }

    fn is_vetted(&self, index: usize) -> bool {
        self.expected(index)
            .is_some_and(|expected| expected.failure.is_none() || expected.is_empty())
    }

    fn load_driver(&mut self, index: usize) {
        let subject = &self.account.discovery.subjects[index];
        debug!("loading {}", subject.library);
        self.announce(index);
        let (outcome, driver) = self.loader.driver(subject, self.is_vetted(index), &|_| ());
        self.loaded
            .extend(outcome.file.is_some().then_some((index, driver)));
        self.account.outcomes[index] = Some(outcome);
        self.sleepers[index] = None;
    }

    /// Records an outcome, with what only the helper could see.
    fn settle(&mut self, index: usize, mut outcome: Outcome) {
        if let Some(Verdict {
            outcome: expected,
            variables,
            ..
        }) = self.plan.as_ref().map(|plan| &plan.verdicts[index])
        {
            let is_early = outcome
                .platforms
                .iter()
                .any(|platform| platform.rank.is_none());
            let replaced = |note: &Note| matches!(note, Note::ReplacedHandlers(_));
            let has_looked = outcome.file.is_none()
                || outcome
                    .notes
                    .iter()
                    .any(|note| replaced(note) || matches!(note, Note::Idle));
            let is_unseen = |note: &&Note| {
                matches!(note, Note::FailsAtExit(_) | Note::LoadedBefore(_))
                    || (replaced(note) && !has_looked)
            };
            outcome
                .notes
                .extend(expected.notes.iter().filter(is_unseen).cloned());
            if outcome.is_empty() || (is_early && expected.is_empty()) {
                outcome.activity.variables = vet::variables(variables.as_deref());
            }
        }
        self.account.outcomes[index] = Some(outcome);
    }

    fn publish(&mut self) {
        let sources = self
            .account
            .drivers
            .iter()
            .zip(&self.sleepers)
            .map(|(driver, sleeper)| driver.map(Source::Loaded).or(sleeper.map(Source::Idle)));
        let listed: Vec<_> = sources
            .enumerate()
            .flat_map(|(index, source)| Some(Listed::of(index, source?)))
            .flatten()
            .collect();
        let mut ranked = Vec::new();
        for mut platform in listed {
            let (subject, position) = (platform.subject, platform.position);
            let expected = self
                .expected(subject)
                .and_then(|expected| expected.platforms.get(position))
                .cloned();
            let Account {
                outcomes, config, ..
            } = &mut self.account;
            let Some(facts) = outcomes[subject]
                .as_mut()
                .and_then(|outcome| outcome.platforms.get_mut(position))
            else {
                continue;
            };
            *platform.devices_started.get_mut() =
                facts.rank.is_some() && platform.driver().is_some();
            if !config.devices.is_empty() {
                platform.select(&config.devices);
            }
            ranked.push((platform.selected_rank().or(facts.rank), platform));
            // For the report alone: what the helper found, where the driver has not been asked here.
            if let (None, Some(expected)) = (facts.rank, expected) {
                *facts = expected;
            }
        }
        ranked.retain(|(_, platform)| {
            platform
                .selection
                .as_ref()
                .is_none_or(|selection| !selection.is_empty())
        });
        if ranked.is_empty() && !self.account.config.devices.is_empty() {
            log::warn!(
                "OCL_LOADER_DEVICES matches no device, so no platform is listed (OCL_LOADER_LOG=debug lists them)"
            );
        }
        if self.account.config.sort {
            ranked.sort_by_key(|&(rank, _)| Reverse(rank));
        }
        let listed = ranked.into_iter().map(|(_, platform)| platform).collect();
        let _ = PLATFORMS.set(Platforms {
            listed,
            default_index: self.account.config.default_platform,
        });
    }

    fn load_layers(&mut self) {
        let mut chain = Chain::new(self.account.config.report_directory.is_some());
        for index in self.order(true) {
            self.announce(index);
            let outcome =
                self.loader
                    .layer(&self.account.discovery.subjects[index], &mut chain, &|_| ());
            self.settle(index, outcome);
        }
        chain.install();
    }
}

fn vetoed(prober: &Prober, verdict: &Verdict) -> Outcome {
    let mut outcome = verdict.outcome.clone();
    if let Some(Failure::TimedOut { remembered, .. }) = &mut outcome.failure {
        *remembered = prober.is_remembered(verdict);
    }
    outcome
}
