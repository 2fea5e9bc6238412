//! Validates a whole build: against another build, or pass by pass. Each function gives one [`Record`].

pub mod baseline;
pub mod buckets;
mod cause;
mod checker;
pub mod compiler;
mod database;
pub mod diff;
mod dumps;
mod faults;
mod further;
pub mod journal;
pub mod merge;
pub mod opt;
mod opt_flags;
pub mod origins;
pub mod passes;
pub mod record;
mod reproduce;
pub mod result_reader;
mod run_lines;
pub mod sharded_run;
mod whole_module;

pub use checker::Checker;
pub use record::{Category, Record};

use crate::frontend::input::InputError;
use std::hash::Hash;

/// Why a file gave no functions, or a function no steps.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Flaw {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{file}: `{program}` failed: {message}")]
    Program {
        file: String,
        program: String,
        message: String,
    },
    #[error("{file}: as a compilation database: {cause}")]
    Database { file: String, cause: String },
    #[error("{file}: no `RUN:` line runs opt; name the passes with --passes")]
    NoPasses { file: String },
    #[error("{file}: the optimiser printed no module")]
    NoListing { file: String },
    #[error(
        "{file}: @{function} cannot be told apart in what the optimiser prints; give it a name in UTF-8"
    )]
    Unfindable { file: String, function: String },
    #[error("{file}: reading it did not finish: {cause}")]
    Lost { file: String, cause: String },
}

/// Long enough that two contents never share one by chance, and the same on every machine of one kind.
pub fn digest(content: &impl Hash) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    content.hash(&mut hasher);
    hasher.digest128()
}

/// Tells this build of rungs from every other, since a stored pass is only as good as the build that found it.
pub fn build_digest() -> String {
    let parts = (
        env!("RUNGS_SOURCE_DIGEST"),
        crate::frontend::llvm::version(),
        crate::solver::decide::version(),
    );
    format!("{:016x}", digest(&parts) as u64)
}
