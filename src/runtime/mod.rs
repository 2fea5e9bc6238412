//! Budgets, timings and worker processes.

pub mod budget;
pub mod stats;
pub mod workers;
