//! Runs workers, several at once where that is safe, and times them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use super::trial::{Event, Task, Trial};
use super::worker;
use crate::probe::protocol::{self, Job, Reply, Request};
use crate::probe::session::Stopwatch;
use crate::report::{Crash, Ending, Stage};
use crate::sys::fault::Death;
use crate::sys::journal::Journal;
use crate::sys::signals::{self, Set, Signal};
use crate::sys::supervise::{self, Events};
use crate::text::Text;

const MOST_WORKERS: usize = 32;
const OUTPUT_KEPT: usize = 2048;
/// When the program is told which subject it is waiting for.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long a worker may take to exit, or to finish dying.
const GRACE: Duration = Duration::from_secs(2);
/// Watching is a bonus, so it may not cost a whole time limit.
const LONGEST_WATCH: Duration = Duration::from_secs(10);

pub struct Lab<'a> {
    pub request: &'a Request,
    socket: &'a UnixStream,
    events: Events,
    program_mask: Option<Set>,
    queue: VecDeque<Task>,
    workers: Vec<Worker>,
    /// Every task that was started, with its trial once that has ended.
    trials: HashMap<Task, Option<Rc<Trial>>>,
    repeated: HashSet<Task>,
    announced: HashSet<usize>,
    stopwatch: Stopwatch,
    quiet: Duration,
}

struct Worker {
    task: Task,
    id: i32,
    journal: Journal,
    cursor: usize,
    pipe: Option<File>,
    output: Vec<u8>,
    trial: Trial,
    /// Time on the current subject, or since it finished or began to die.
    spent: Duration,
}

impl<'a> Lab<'a> {
    pub fn new(
        request: &'a Request,
        socket: &'a UnixStream,
        events: Events,
        program_mask: Option<Set>,
    ) -> Lab<'a> {
        let (queue, workers, trials, repeated, announced) = Default::default();
        Lab {
            request,
            socket,
            events,
            program_mask,
            queue,
            workers,
            trials,
            repeated,
            announced,
            stopwatch: Stopwatch::start(),
            quiet: Duration::ZERO,
        }
    }

    pub fn has_started(&self, task: &Task) -> bool {
        self.trials.contains_key(task)
    }

    /// Starts a task in the background, unless it has been started before.
    pub fn start(&mut self, task: Task) {
        if !self.has_started(&task) {
            self.trials.insert(task.clone(), None);
            self.queue.push_back(task);
        }
    }

    /// The task that tries a driver without devices alone.
    pub fn lone_task(&self, index: usize) -> Task {
        match self.request.job {
            Job::Vet { watch: true, .. } => Task::Watch(index),
            _ => Task::Load(vec![index]),
        }
    }

    /// The task's trial. An error means that no trial of this job can be trusted.
    ///
    /// While a subject stalls, the unfinished ones are tried alone, so that several hung ones cost one
    /// time limit together. Only their hangs count: anything else may come of running side by side.
    pub fn run(&mut self, task: Task) -> Result<Rc<Trial>, Text> {
        self.start(task.clone());
        let stall = (self.request.limit / 5).min(Duration::from_secs(1));
        let mut scouts = Vec::new();
        let trial = loop {
            if let Some(Some(trial)) = self.trials.get(&task) {
                break trial.clone();
            }
            self.step()?;
            let (Task::Load(order), Some(leader)) = (
                &task,
                self.workers.iter().find(|worker| worker.task == task),
            ) else {
                continue;
            };
            if leader.spent < stall || leader.trial.finished {
                scouts.drain(..).for_each(|scout| self.forget(&scout));
            } else if scouts.is_empty() {
                // A subject that stalls before any other has loaded is alone already.
                let is_open = |&&index: &&usize| {
                    !leader.trial.is_through_with(index) && leader.trial.reached != [index]
                };
                let waiting = order.iter().filter(is_open);
                scouts = waiting
                    .map(|&index| Task::Load(vec![index]))
                    .filter(|scout| !self.has_started(scout))
                    .collect();
                scouts.iter().for_each(|scout| self.start(scout.clone()));
            }
        };
        if trial.has_hung() && matches!(self.request.job, Job::Arbitrate(_)) {
            return Err("it got stuck".into());
        }
        for scout in scouts {
            if !trial.has_hung() || !self.run(scout.clone())?.has_hung() {
                self.forget(&scout);
            }
        }
        Ok(trial)
    }

    fn forget(&mut self, task: &Task) {
        self.trials.remove(task);
        self.queue.retain(|queued| queued != task);
        self.workers.retain(|worker| worker.task != *task);
    }

    /// Waits a moment, and deals with whatever has happened.
    fn step(&mut self) -> Result<(), Text> {
        while let Some(task) = (self.workers.len() < MOST_WORKERS)
            .then(|| self.queue.pop_front())
            .flatten()
        {
            let worker = self.fork(task).map_err(|error| {
                format!("the helper cannot start a worker: {}", Text::from(error))
            })?;
            self.workers.push(worker);
        }
        let is_young = self
            .workers
            .iter()
            .any(|worker| worker.spent < Duration::from_millis(200));
        let ready = supervise::readable(
            &self.descriptors(),
            Duration::from_millis(if is_young { 2 } else { 20 }),
        );
        // The program sends nothing after its request, so this is the end of its socket.
        if ready[0] || self.events.must_end() {
            return Err("the helper was told to stop".into());
        }
        let lap = self.stopwatch.lap();
        let ended: HashMap<_, _> = std::iter::from_fn(|| supervise::reap().ok()?).collect();
        for mut worker in std::mem::take(&mut self.workers) {
            worker.spent += lap;
            self.listen(&mut worker);
            let status = ended.get(&worker.id).copied();
            if status.is_some() || worker.spent > self.allowance(&worker) {
                self.conclude(worker, status)?;
            } else {
                self.announce(&worker);
                self.workers.push(worker);
            }
        }
        self.quiet += lap;
        if self.quiet > Duration::from_secs(1) {
            self.say(&Reply::Alive);
        }
        Ok(())
    }

    fn descriptors(&self) -> Vec<i32> {
        let pipes = self
            .workers
            .iter()
            .flat_map(|worker| &worker.pipe)
            .map(File::as_raw_fd);
        [self.socket.as_raw_fd(), self.events.descriptor()]
            .into_iter()
            .chain(pipes)
            .collect()
    }

    fn fork(&self, task: Task) -> std::io::Result<Worker> {
        let journal = Journal::new()?;
        let (id, pipe) = supervise::fork_worker(&self.descriptors(), || {
            worker::run(self.request, &task, &journal, self.program_mask)
        })?;
        Ok(Worker {
            task,
            id,
            journal,
            cursor: 0,
            pipe: Some(pipe),
            output: Vec::new(),
            trial: Trial::default(),
            spent: Duration::ZERO,
        })
    }

    fn say(&mut self, reply: &Reply) {
        self.quiet = Duration::ZERO;
        let _ = self.socket.write_all(&protocol::frame(reply));
    }

    fn announce(&mut self, worker: &Worker) {
        let slow = worker
            .trial
            .current
            .filter(|_| worker.spent > PATIENCE && !matches!(worker.task, Task::Watch(_)));
        if let Some((index, _)) = slow.filter(|&(index, _)| self.announced.insert(index)) {
            self.say(&Reply::Waiting(index));
        }
    }

    fn allowance(&self, worker: &Worker) -> Duration {
        match worker.task {
            _ if worker.trial.finished || worker.trial.death.is_some() => GRACE,
            Task::Watch(_) => self.request.limit.min(LONGEST_WATCH),
            _ => self.request.limit,
        }
    }

    fn listen(&mut self, worker: &mut Worker) {
        worker.read_output();
        while let Some(message) = worker.journal.next(&mut worker.cursor) {
            let Ok(event) = postcard::from_bytes::<Event>(&message) else {
                continue;
            };
            let current = worker.trial.current.map(|(index, _)| index);
            match (&event, &worker.task, current) {
                // A driver can scribble on the journal.
                (Event::Entered(index, _), ..) if *index >= self.request.subjects.len() => continue,
                (Event::Entered(index, _), ..) if Some(*index) != current => {
                    let runs = &mut worker.trial.runs;
                    let earlier = runs.get(index).map_or(Duration::ZERO, |run| run.spent);
                    let spent = std::mem::replace(&mut worker.spent, earlier);
                    current
                        .and_then(|left| runs.get_mut(&left))
                        .into_iter()
                        .for_each(|run| run.spent = spent);
                }
                (Event::Finished | Event::Died(_), ..) => worker.spent = Duration::ZERO,
                // It will be wanted, and having no device it cannot be in the others' way.
                (Event::Loaded(outcome), Task::Load(order), Some(index)) if outcome.is_empty() => {
                    let lone = self.lone_task(index);
                    if matches!(lone, Task::Watch(_)) || order[0] != index {
                        self.start(lone);
                    }
                }
                _ => {}
            }
            worker.trial.absorb(event);
        }
    }

    /// `status` is `None` for a worker that has run out of time.
    fn conclude(&mut self, mut worker: Worker, status: Option<ExitStatus>) -> Result<(), Text> {
        let seconds = self.allowance(&worker).as_secs_f32();
        let (task, mut trial) = (worker.task.clone(), std::mem::take(&mut worker.trial));
        let death = trial.death.or(status.map(Death::from));
        // These usually come from outside. A driver that raises one itself will do so again.
        let is_killed = matches!(
            death,
            Some(Death::Signal(Signal(
                libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGQUIT
            )))
        );
        if is_killed && self.repeated.insert(task.clone()) {
            self.queue.push_back(task);
            return Ok(());
        }
        let crash = |stage| Crash {
            stage,
            ending: death.map_or(Ending::Hung { seconds }, Ending::Died),
            library: trial.fault_in.clone(),
            output: worker.output[..].into(),
        };
        match trial.current {
            _ if matches!(task, Task::Watch(_)) => {}
            _ if trial.finished => {
                trial.at_exit = (death != Some(Death::Exit(0))).then(|| crash(Stage::Exit))
            }
            _ if trial.starved => {
                return Err("the limit on processes leaves no room for a helper".into());
            }
            Some((index, stage)) => trial.fatal = Some((index, crash(stage))),
            None => return Err("the helper ended before it reached a driver".into()),
        }
        self.trials.insert(task, Some(Rc::new(trial)));
        Ok(())
    }
}

impl Worker {
    /// Keeps the end of the output. One read is enough for a pipe, and a flood cannot hold us here.
    fn read_output(&mut self) {
        // Not on the stack, which in a fork of the program may be a small one.
        let mut buffer = vec![0; 64 << 10];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) => self.pipe = None,
            Some(Ok(length)) => self
                .output
                .extend(&buffer[length.saturating_sub(OUTPUT_KEPT)..length]),
            _ => {}
        }
        self.output
            .drain(..self.output.len().saturating_sub(OUTPUT_KEPT));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        signals::send(-self.id, libc::SIGKILL);
    }
}
