//! Any stream gives messages that can be shown, or is refused.
#![no_main]

use OpenCL::probe::protocol::{self, Inbox, Reply, Request};
use OpenCL::report::wording;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut inbox = Inbox::default();
    inbox.push(bytes);
    while let Ok(Some(_)) = inbox.pop::<Reply>() {}
    let _ = protocol::decode::<Request>(bytes);
    if let Some(Reply::Done(Ok(answer))) = protocol::decode(bytes) {
        for verdict in answer.plan.verdicts {
            assert!(!wording::headline(&verdict.outcome).contains(char::is_control));
            wording::details(&verdict.outcome);
        }
    }
});
