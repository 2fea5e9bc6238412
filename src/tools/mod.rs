//! The work of each command.

pub mod alive_tv;
pub mod battery;
pub mod builds;
pub mod check;
pub mod fuzz;
pub mod infer;
pub mod internals;
pub mod mutate;
pub mod reduce;
pub mod widths;
