//! The program's side of one conversation with a helper.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::helper;
use super::protocol::{self, Answer, Inbox, Job, Plan, Reply, Request};
use crate::config;
use crate::explain::hazards;
use crate::report::Change;
use crate::sys::child::Child;
use crate::sys::{self, file, objects, sandbox, supervise};
use crate::text::Text;

/// Where the trials run.
#[derive(Clone, Copy)]
pub enum Venue<'a> {
    /// A new process, which is this library run by the dynamic linker.
    Clean {
        library: &'a Text,
        search_path: &'a [Text],
        changes: &'a [Change],
    },
    /// A fork of the program.
    Copy,
}

/// Measures only the time during which this process runs: a longer gap between two readings means
/// that it was stopped, frozen or suspended.
pub struct Stopwatch(Instant);

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch(Instant::now())
    }

    pub fn lap(&mut self) -> Duration {
        let before = std::mem::replace(&mut self.0, Instant::now());
        (self.0 - before).min(Duration::from_millis(150))
    }
}

/// Why no helper can run in this process, if that is so.
pub fn obstacle() -> Option<&'static str> {
    if sys::HAS_HELPER {
        sandbox::forbids_processes()
    } else {
        Some("there is no helper for this architecture")
    }
}

/// The environment as a helper gets it, without loaders in `LD_PRELOAD`: it is one itself.
pub fn helper_environment(changes: &[Change]) -> Vec<(Text, Text)> {
    let mut environment = config::environment();
    let ours = objects::own_file().file_name();
    let is_foreign =
        |item: &Text| !hazards::is_named_like_a_loader(item) && item.file_name() != ours;
    Change::Unset {
        variable: "LD_PRELOAD".into(),
    }
    .apply(&mut environment);
    for item in config::preloads().into_iter().filter(is_foreign).rev() {
        let item = if item.0.contains(&b'/') && !item.starts_with("$") {
            config::absolute(item.path()).into()
        } else {
            item
        };
        Change::prepend("LD_PRELOAD", item).apply(&mut environment);
    }
    changes
        .iter()
        .for_each(|change| change.apply(&mut environment));
    environment
}

/// Runs a job. An error says why the helper gave no answer; it blames no driver.
pub fn ask(venue: Venue, request: &Request, waiting: &dyn Fn(usize)) -> Result<Answer, Text> {
    // The helper may have been killed from outside, so silence gets a second chance.
    let reply = converse(venue, request, waiting)
        .transpose()
        .or_else(|| converse(venue, request, waiting).transpose());
    let mut answer = reply.ok_or("the helper process did not answer")??;
    let subjects = request.subjects.len();
    let has_plan = matches!(request.job, Job::Vet { .. } | Job::Arbitrate(_));
    if (has_plan && !answer.plan.fits(subjects))
        || answer
            .observations
            .iter()
            .any(|seen| seen.subject >= subjects)
    {
        return Err("the helper's answer makes no sense".into());
    }
    let Plan {
        verdicts, inputs, ..
    } = &mut answer.plan;
    inputs.set_variables(
        verdicts
            .iter()
            .flat_map(|verdict| &verdict.variables)
            .flatten(),
    );
    // A driver that could not be heard may have read anything.
    if verdicts.iter().any(|verdict| verdict.variables.is_none()) {
        inputs.set_circumstances();
    }
    for seen in &mut answer.observations {
        seen.inputs.set_variables(
            seen.activity
                .variables
                .iter()
                .map(|variable| &variable.name),
        );
    }
    Ok(answer)
}

fn converse(
    venue: Venue,
    request: &Request,
    waiting: &dyn Fn(usize),
) -> Result<Option<Answer>, Text> {
    let cannot = |error: io::Error| {
        Text::from(format!(
            "no helper process can be started: {}",
            file::describe(&error)
        ))
    };
    let (near, far) = socket_pair().map_err(cannot)?;
    let (child, question) = match venue {
        Venue::Clean {
            library,
            search_path,
            changes,
        } => (
            spawn(library, search_path, changes, &far),
            protocol::frame(request),
        ),
        Venue::Copy => (
            Child::fork(|mask| helper::supervise(&far, request, Some(mask))),
            Vec::new(),
        ),
    };
    let mut child = child.map_err(cannot)?;
    let (mut unsent, mut inbox) = (&question[..], Inbox::default());
    let (mut stopwatch, mut silence) = (Stopwatch::start(), Duration::ZERO);
    let mut buffer = vec![0; 16 << 10];
    while silence < request.limit.max(Duration::from_secs(10)) {
        if !unsent.is_empty() {
            unsent = &unsent[(&near).write(unsent).unwrap_or(0)..];
        }
        supervise::readable(
            &[near.as_raw_fd()],
            Duration::from_millis(if unsent.is_empty() { 20 } else { 1 }),
        );
        silence += stopwatch.lap();
        let has_ended = child.has_ended();
        while let Ok(length @ 1..) = (&near).read(&mut buffer) {
            inbox.push(&buffer[..length]);
            silence = Duration::ZERO;
        }
        while let Some(reply) = inbox.pop().map_err(|_| "the helper's answer is garbled")? {
            match reply {
                Reply::Alive => {}
                Reply::Waiting(subject) => waiting(subject),
                Reply::Done(answer) => {
                    child.wait();
                    return answer.map(|answer| Some(*answer));
                }
            }
        }
        if has_ended {
            return Ok(None);
        }
    }
    Err("the helper process stopped answering".into())
}

fn socket_pair() -> io::Result<(UnixStream, UnixStream)> {
    let (near, far) = UnixStream::pair()?;
    near.set_nonblocking(true)?;
    Ok((
        file::above_standard(near)?.into(),
        file::above_standard(far)?.into(),
    ))
}

fn spawn(
    library: &Text,
    search_path: &[Text],
    changes: &[Change],
    socket: &UnixStream,
) -> io::Result<Child> {
    let mut environment = helper_environment(changes);
    // A driver may load another copy of the loader, or run a program that uses one.
    for quiet in ["OCL_LOADER_ISOLATION", "OCL_LOADER_LOG"] {
        Change::set(quiet, "off").apply(&mut environment);
    }
    Change::Unset {
        variable: "OCL_LOADER_REPORT_DIR".into(),
    }
    .apply(&mut environment);
    // The linker's option replaces LD_LIBRARY_PATH, so a change to that must be made here too.
    let added = changes.iter().rev().filter_map(|change| match change {
        Change::Prepend { variable, item } if variable.0 == b"LD_LIBRARY_PATH" => Some(item),
        _ => None,
    });
    let directories: Vec<_> = added
        .chain(search_path)
        .map(|directory| &directory.0[..])
        .collect();
    let linker = objects::linker().ok_or(io::ErrorKind::NotFound)?;
    let arguments = [
        linker,
        "--library-path".into(),
        Text(directories.join(&b':')),
        library.clone(),
        crate::BUILD.into(),
    ];
    let environment: Vec<_> = environment
        .iter()
        .map(|(name, value)| Text([&name.0[..], &value.0].join(&b'=')))
        .collect();
    Child::spawn(&arguments, &environment, socket.as_fd())
}
