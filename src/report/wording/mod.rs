//! The words for a report's data, shared by the log, the doctor's text and the JSON.

mod cause;
mod detail;
mod note;

pub use detail::{Line, details, failed_build};

use super::{Outcome, Place};
use crate::text::{count, join};

/// The most items of one list that text shows. JSON shows all.
const SHOWN: usize = 8;

/// The first few items, and how many more there are.
fn some<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first = join(items.by_ref().take(shown), ", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// "loaded: ...", or the status, the reason and the cause.
pub fn headline(outcome: &Outcome) -> String {
    match &outcome.failure {
        Some(failure) => format!(
            "{} [{}]: {failure}",
            failure.status().name(),
            failure.reason()
        ),
        None if outcome.platforms.is_empty() => "loaded".to_owned(),
        None => {
            let platforms = outcome.platforms.iter().map(|platform| {
                match platform.rank.map(|rank| rank.devices) {
                    None => platform.name.to_string(),
                    Some(0) => format!("{}, no devices", platform.name),
                    Some(devices) => {
                        format!("{}, {}", platform.name, count(devices as usize, "device"))
                    }
                }
            });
            format!("loaded: {}", join(platforms, "; "))
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let noun = if self.for_layers { "layer" } else { "driver" };
        let found = self
            .found
            .as_ref()
            .map_or_else(ToString::to_string, |&found| count(found, noun));
        write!(out, "{} ({}): {found}", self.path, self.why)
    }
}
