//! Tries drivers in a helper process before they enter the program, and keeps the results.
//!
//! The program (`session`) talks to a supervisor (`helper`), which forks a worker for each trial
//! and answers with a `Plan`. `vet` decides when that is needed, and `store` holds the records.

mod helper;
pub mod idle;
pub mod inputs;
mod opinion;
pub mod protocol;
pub mod session;
pub mod store;
pub mod vet;

pub(crate) use helper::serve;
