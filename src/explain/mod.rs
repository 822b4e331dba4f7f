//! From evidence to cause and fix. This runs only after a failure, or for the doctor.

pub mod advice;
pub mod closure;
pub mod elf;
pub mod elsewhere;
pub mod hazards;
pub mod link;
pub mod search;
pub mod vendors;

use crate::text::Text;

/// A C++ symbol as its source spells it; any other as it is.
pub fn demangle(symbol: &Text) -> Text {
    let parsed = symbol
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(&symbol.0).ok())
        .flatten();
    parsed
        .and_then(|parsed| parsed.demangle().ok())
        .map_or_else(|| symbol.clone(), Text::from)
}
