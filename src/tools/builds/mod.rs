//! Validates a whole build, against another build ([`diff`]) or pass by pass ([`opt`]), and tests
//! against their `CHECK` lines ([`review`]). Each function gives one [`Record`].
//!
//! The code that combines checks of single pairs into a passing result is in `trusted`.

pub mod compilers;
mod demangle;
pub mod diff;
pub mod faults;
mod machine_diff;
pub mod opt;

pub mod review;
pub mod shard;
pub mod sharded_run;
pub mod stored;
pub mod triage;
mod trusted;

pub use compilers::{modules, origin, project, units};
pub use trusted::category::Category;
pub use trusted::checker::Checker;

pub use trusted::record::{self, Record};

use crate::frontend::input::InputError;
use std::hash::Hash;
use std::time::Duration;

/// Why a module could not be read, or a function could not be followed through a pipeline.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Input(#[from] InputError),
    /// `message` is its first error, and `details` are the lines after that.
    #[error(
        "{file}: `{program}` failed: {message}{}",
        compilers::program::excerpt(details)
    )]
    Program {
        file: String,
        program: String,
        message: String,
        details: Vec<String>,
    },
    #[error("{file}: `{program}` was stopped after {limit:?}; --compile-timeout sets that limit")]
    Hung {
        file: String,
        program: String,
        limit: Duration,
    },
    #[error("{file}: a Cargo project needs rustc, and `{compiler}` is not that")]
    NotRustc { file: String, compiler: String },
    #[error("{file}: as a compilation database: {cause}")]
    Database { file: String, cause: String },
    #[error("{file}: no `RUN:` line runs opt; name the passes with --passes")]
    NoPasses { file: String },
    #[error("{file}{}: as a patch: {cause}", line.map_or(String::new(), |line| format!(":{line}")))]
    Patch {
        file: String,
        line: Option<usize>,
        cause: Box<review::patch::BadPatch>,
    },
    #[error("{range}: the repository has no commit `{name}`")]
    NoCommit { range: String, name: String },
    #[error("{file}: it adds or changes no .ll file, so there is nothing to review")]
    NoTests { file: String },
    #[error("{file}: what `cargo metadata` prints cannot be read: {cause}")]
    CargoMetadata { file: String, cause: String },
    #[error("{file}: it has no function to mutate")]
    NoFunction { file: String },
    #[error("{file}: @{function} cannot be mutated, since a copy of it is not valid IR")]
    Uncopyable { file: String, function: String },
    #[error("{file}: not honoured: {cause}")]
    Unhonoured {
        file: String,
        cause: compilers::run_lines::Unhonoured,
    },
    #[error("{file}: the optimiser printed no module")]
    NoListing { file: String },
    #[error(
        "{file}: @{function} cannot be told apart in what the optimiser prints; \
         give it a name in UTF-8"
    )]
    Unfindable { file: String, function: String },
    #[error("{file}: reading it did not finish: {cause}")]
    Lost { file: String, cause: String },
}

/// A hash that is long enough for two contents never to share it by chance. It is the same on all
/// machines of one architecture.
pub fn digest(content: &impl Hash) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    content.hash(&mut hasher);
    hasher.digest128()
}

/// Identifies this build of rungs. A stored result is reused only by the build that found it, since
/// another may have had a bug.
pub fn build_digest() -> String {
    let parts = (
        env!("RUNGS_SOURCE_DIGEST"),
        crate::frontend::llvm::version(),
        crate::solver::backend::BACKEND.version(),
    );
    format!("{:016x}", digest(&parts) as u64)
}
