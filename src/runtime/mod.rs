//! Budgets, timings, the on-disk cache and worker processes. This room imports no other.

pub mod budget;
pub mod cache;
pub mod stats;
pub mod workers;
