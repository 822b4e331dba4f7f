//! The helper process: a supervisor that runs no driver code itself, and its workers.

#[allow(unsafe_code)]
mod exercise;
mod lab;
mod planner;
mod recheck;
mod trial;
mod watch;
mod worker;

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use self::lab::Lab;
use self::planner::Planner;
use self::trial::Task;
use super::protocol::{self, Answer, Inbox, Job, Observation, Plan, Reply, Request};
use crate::api::codes::{self, Code};
use crate::report::{KernelTest, Stage};
use crate::sys::signals::Set;
use crate::sys::supervise;
use crate::text::Text;

/// The helper program. Its one argument names the build that it must be.
pub fn serve() {
    if std::env::args_os()
        .nth(1)
        .is_none_or(|build| build != crate::BUILD)
    {
        return;
    }
    let Ok(mut socket) = supervise::inherited_socket() else {
        return;
    };
    let (mut inbox, mut buffer) = (Inbox::default(), [0; 16 << 10]);
    while let Ok(length @ 1..) = socket.read(&mut buffer) {
        inbox.push(&buffer[..length]);
        match inbox.pop() {
            Ok(Some(request)) => return supervise(&socket, &request, None),
            Ok(None) => {}
            Err(_) => return,
        }
    }
}

/// Does a job and answers. `program_mask` is the program's signal mask if this is a fork of it.
pub fn supervise(mut socket: &UnixStream, request: &Request, program_mask: Option<Set>) {
    crate::registry::become_helper();
    log::set_max_level(log::LevelFilter::Off);
    // Asked now, since a worker's driver may change directory.
    crate::config::load_directory();
    let ready = supervise::disown_descriptors(socket.as_raw_fd(), program_mask.is_some())
        .and_then(|()| supervise::Events::start());
    let answer = ready
        .map_err(Text::from)
        .and_then(|events| work(&mut Lab::new(request, socket, events, program_mask)));
    supervise::kill_descendants();
    let _ = socket.write_all(&protocol::frame(&Reply::Done(answer.map(Box::new))));
}

/// Collects the watches of the drivers that have no device, and marks those that must always load.
fn judge_idleness(lab: &mut Lab, plan: &mut Plan) -> Result<Vec<Observation>, Text> {
    // An old plan that still stands has had its drivers watched, so none has started.
    let is_watched = |&index: &usize| {
        plan.verdicts[index].outcome.is_empty() && lab.has_started(&Task::Watch(index))
    };
    let (empty, others): (Vec<_>, Vec<_>) = plan.order.iter().copied().partition(is_watched);
    // Another driver may work only thanks to a library that one of them brings in.
    let are_needed = !empty.is_empty() && !others.is_empty() && {
        let without = lab.run(Task::Load(others.clone()))?;
        without.fatal.is_some()
            || others
                .iter()
                .any(|&index| without.worth(index) < plan.verdicts[index].outcome.worth())
    };
    let observe = |index| {
        let mut observation = lab.run(Task::Watch(index))?.observation(index);
        observation.doubt = observation
            .doubt
            .or(are_needed.then(|| "another driver may need it".into()));
        plan.verdicts[index].restless = observation.doubt.is_some();
        Ok(observation)
    };
    empty.into_iter().map(observe).collect()
}

fn work(lab: &mut Lab) -> Result<Answer, Text> {
    let mut answer = Answer::default();
    match &lab.request.job {
        Job::Vet { previous, watch } => {
            answer.plan = recheck::vet(lab, previous.as_ref())?;
            if *watch {
                answer.observations = judge_idleness(lab, &mut answer.plan)?;
            }
        }
        Job::Arbitrate(contested) => {
            answer.plan = Planner::new(lab, contested.clone()).plan(lab)?
        }
        Job::Watch(subjects) => {
            subjects
                .iter()
                .for_each(|&index| lab.start(Task::Watch(index)));
            for &index in subjects {
                answer
                    .observations
                    .push(lab.run(Task::Watch(index))?.observation(index));
            }
        }
        Job::Wake { awake, idle } => {
            let is_bad = |lab: &mut Lab, task| lab.run(task).map(|trial| trial.mishap().is_some());
            answer.is_too_late = is_bad(lab, Task::Late(awake.clone(), *idle))?
                && !is_bad(lab, Task::Load(awake.clone()))?
                && !is_bad(lab, Task::Load(vec![*idle]))?;
        }
        Job::Exercise(device) => {
            let trial = lab.run(Task::Exercise(*device))?;
            let died = trial
                .fatal
                .as_ref()
                .map(|(_, crash)| KernelTest::Died(crash.clone()));
            let vanished = KernelTest::Failed {
                stage: Stage::DeviceQuery,
                code: Code(codes::DEVICE_NOT_FOUND),
                log: Text::default(),
            };
            answer.test = trial.test.clone().or(died).or(Some(vanished));
        }
    }
    Ok(answer)
}
