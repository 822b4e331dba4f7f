//! A drop-in OpenCL ICD loader that survives broken drivers and explains them.
//!
//! The product is the C library. The Rust items are public only so that the `ocl-loader` command
//! can share them, and change without notice.

// The crate's name makes the file `libOpenCL.so`.
#![allow(non_snake_case)]

#[allow(unsafe_code)]
pub mod api;
pub mod config;
pub mod discover;
pub mod driver;
pub mod explain;
mod logger;
pub mod probe;
mod registry;
pub mod report;
#[allow(unsafe_code)]
pub mod sys;
pub mod text;

/// Names this build: a hash of its sources, target and settings.
pub const BUILD: &str = env!("OCL_LOADER_BUILD");

/// Settings for property tests: the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
