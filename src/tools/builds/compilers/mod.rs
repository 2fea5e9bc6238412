//! Runs compilers and optimisers, and reads the files that say how to run them.

pub mod compiler;
mod database;
pub mod opt_flags;
pub mod optimiser;
pub mod origins;
pub mod run_lines;
