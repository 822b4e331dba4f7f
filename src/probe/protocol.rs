//! What the program and the helper say to each other, and how it is framed.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::api::codes::Code;
use crate::config::LoadOptions;
use crate::driver::Subject;
use crate::report::{Activity, Crash, Ending, Failure, KernelTest, Outcome};
use crate::text::Text;

const LONGEST_FRAME: usize = 64 << 20;

/// All of the helper's configuration. Subjects are referred to by their index here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub subjects: Vec<Subject>,
    pub options: LoadOptions,
    /// How long one subject may take.
    pub limit: Duration,
    /// Libraries to open first, as the program has.
    pub preload: Vec<Text>,
    pub job: Job,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    /// Find an order in which the subjects load. With `previous`, try its vetoes first, and keep
    /// it if they all stand. With `watch`, also watch the drivers that have no device.
    Vet {
        previous: Option<Plan>,
        watch: bool,
    },
    /// Vet only these, for a second opinion. A hang proves nothing here, and ends the job.
    Arbitrate(Vec<usize>),
    Watch(Vec<usize>),
    /// Find out whether an idle driver can still be loaded once these have started their devices.
    Wake {
        awake: Vec<usize>,
        idle: usize,
    },
    Exercise(DeviceAt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeviceAt {
    pub subject: usize,
    pub platform: usize,
    pub device: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Alive,
    /// This subject is taking long.
    Waiting(usize),
    /// An error says why no trial could be trusted.
    Done(Result<Box<Answer>, Text>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub plan: Plan,
    pub observations: Vec<Observation>,
    pub test: Option<KernelTest>,
    pub is_too_late: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The subjects that are not vetoed, in the order to load them.
    pub order: Vec<usize>,
    /// One for each subject.
    pub verdicts: Vec<Verdict>,
    pub inputs: Inputs,
    /// When the helper last answered, as time since boot.
    pub tried_at: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// What happened in the helper. Without a veto, the real load decides.
    pub outcome: Outcome,
    pub veto: Option<Veto>,
    /// Those that it read; `None` if that could not be heard.
    pub variables: Option<Vec<Text>>,
    /// It has no device, but can never be left unloaded.
    pub restless: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Veto {
    /// A load order that shows the crash or hang.
    pub witness: Vec<usize>,
    /// How many trials in a row have hung, and when the last did.
    pub hangs: u32,
    pub at: Duration,
}

impl Verdict {
    /// How the trial that vetoed it ended.
    pub fn crash(&self) -> Option<&Crash> {
        self.veto
            .as_ref()
            .and(self.outcome.failure.as_ref())
            .and_then(Failure::crash)
    }

    /// Whether a hang is taken on trust instead of being waited for again.
    pub fn is_remembered(&self, limit: Duration, now: Duration) -> bool {
        let (Some(veto), Some(Ending::Hung { seconds })) =
            (&self.veto, self.crash().map(|crash| crash.ending))
        else {
            return false;
        };
        veto.hangs >= 2
            && now.saturating_sub(veto.at) < Duration::from_secs(300)
            && limit.as_secs_f32() <= seconds
    }
}

impl Plan {
    /// Whether this can be a plan for so many subjects: each is either in the order once, or vetoed.
    pub fn fits(&self, subjects: usize) -> bool {
        let mut order = self.order.clone();
        order.sort_unstable();
        let free = self
            .verdicts
            .iter()
            .enumerate()
            .filter(|(_, verdict)| verdict.veto.is_none());
        let mut witnesses = self
            .verdicts
            .iter()
            .flat_map(|verdict| &verdict.veto)
            .flat_map(|veto| &veto.witness);
        self.verdicts.len() == subjects
            && free.map(|(index, _)| index).eq(order)
            && witnesses.all(|&index| index < subjects)
    }
}

/// What one driver did when it was loaded alone and watched.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observation {
    pub subject: usize,
    pub outcome: Outcome,
    pub platforms: Vec<Answers>,
    pub activity: Activity,
    pub inputs: Inputs,
    /// Symbols that it looked for and did not find, and that a program could supply.
    pub symbols: Vec<Text>,
    /// Why `inputs` may not be all that its verdict depends on.
    pub doubt: Option<Text>,
    /// Why it could not be watched at all.
    pub blind: Option<Text>,
}

/// What a platform with no devices says to the usual questions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answers {
    pub suffix: Text,
    pub info: Vec<(u32, Result<Vec<u8>, Code>)>,
    pub devices: Vec<(u64, Code)>,
}

pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(message).unwrap_or_default();
    [&(body.len() as u32).to_le_bytes()[..], &body].concat()
}

/// Collects bytes from a stream until they make whole messages.
#[derive(Default)]
pub struct Inbox(Vec<u8>);

#[derive(Debug)]
pub struct Garbled;

impl Inbox {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    pub fn pop<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Garbled> {
        let Some((length, rest)) = self.0.split_first_chunk() else {
            return Ok(None);
        };
        let length = Some(u32::from_le_bytes(*length) as usize)
            .filter(|&length| length <= LONGEST_FRAME)
            .ok_or(Garbled)?;
        let Some(body) = rest.get(..length) else {
            return Ok(None);
        };
        let message = decode(body).ok_or(Garbled)?;
        self.0.drain(..4 + length);
        Ok(Some(message))
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::report::Stage;

    #[test]
    fn a_hang_is_remembered_after_two_for_five_minutes_and_for_no_longer_a_limit() {
        let is_remembered = |hangs, limit, seconds_later: u64| {
            let crash = Crash {
                stage: Stage::Load,
                ending: Ending::Hung { seconds: 60.0 },
                library: None,
                output: Text::default(),
            };
            let verdict = Verdict {
                outcome: Failure::TimedOut {
                    crash,
                    remembered: false,
                }
                .into(),
                veto: Some(Veto {
                    witness: vec![0],
                    hangs,
                    at: Duration::from_secs(1000),
                }),
                ..Verdict::default()
            };
            verdict.is_remembered(
                Duration::from_secs(limit),
                Duration::from_secs(1000 + seconds_later),
            )
        };
        assert!(is_remembered(2, 60, 299) && is_remembered(2, 10, 0));
        assert!(!is_remembered(1, 60, 0) && !is_remembered(2, 61, 0) && !is_remembered(2, 60, 300));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn messages_arrive_whole_however_the_stream_is_cut(sent in vec(vec(any::<u8>(), 0..300), 0..6), piece in 1..50usize) {
            let stream: Vec<u8> = sent.iter().flat_map(|bytes| frame(&Reply::Done(Err(Text(bytes.clone()))))).collect();
            let (mut inbox, mut received) = (Inbox::default(), Vec::new());
            for piece in stream.chunks(piece) {
                inbox.push(piece);
                while let Some(Reply::Done(Err(Text(bytes)))) = inbox.pop().unwrap() {
                    received.push(bytes);
                }
            }
            prop_assert_eq!(received, sent);
        }

        #[test]
        fn a_damaged_plan_is_refused_or_names_only_real_subjects(changes in vec((any::<usize>(), any::<u8>()), 0..4)) {
            let plan = Plan { order: vec![1, 0], verdicts: vec![Verdict::default(); 2], ..Plan::default() };
            let mut bytes = frame(&plan);
            for (place, byte) in &changes {
                let place = place % bytes.len();
                bytes[place] = *byte;
            }
            let mut inbox = Inbox::default();
            inbox.push(&bytes);
            match inbox.pop::<Plan>().ok().flatten().filter(|plan| plan.fits(2)) {
                Some(plan) => prop_assert!(plan.order.iter().all(|&index| index < 2)),
                None => prop_assert!(!changes.is_empty()),
            }
        }
    }
}
