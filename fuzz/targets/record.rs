//! Damage is refused by the seal, and even content that passes it is harmless.
#![no_main]

use OpenCL::probe::protocol::{self, Plan};
use OpenCL::probe::store;
use std::time::Duration;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = store::unseal::<Vec<Plan>>(0, bytes);
    let Some(plans) = protocol::decode::<Vec<Plan>>(bytes) else {
        return;
    };
    let again: Vec<Plan> = store::unseal(7, &store::seal(7, &plans)).expect("a sealed record");
    for plan in again.iter().filter(|plan| plan.fits(plan.verdicts.len())) {
        plan.inputs.variables_hold();
        for verdict in plan
            .order
            .iter()
            .map(|&index| &plan.verdicts[index])
            .chain(&plan.verdicts)
        {
            verdict.is_remembered(Duration::from_secs(60), plan.tried_at);
            verdict.outcome.worth();
        }
    }
});
