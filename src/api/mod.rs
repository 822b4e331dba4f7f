//! The OpenCL ABI: the exported functions, and how a call finds its way to a driver.

pub(crate) mod build_log;
pub mod chain;
pub mod codes;
pub(crate) mod entry;
pub mod query;
pub(crate) mod route;
mod special;
mod table;
pub mod types;
