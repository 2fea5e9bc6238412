//! Checks many pairs in several processes, so that a crash or a runaway check loses only one pair.

pub mod queue;
mod supervisor;
mod worker;

pub use supervisor::{Ended, Limits, supervise};

use serde::{Serialize, de::DeserializeOwned};
use std::time::Duration;

/// Work that comes in units, such as files. A unit must be opened to find the jobs in it.
pub trait Work {
    /// An opened unit. It stays in the worker that opened it.
    type Opened;
    /// Describes a job to the supervisor, well enough to report it if its worker is lost.
    type Heading: Serialize + DeserializeOwned;
    /// The result of a job.
    type Done: Serialize + DeserializeOwned;

    fn units(&self) -> usize;

    /// The time that opening a unit may take.
    fn longest_opening(&self) -> Duration {
        Duration::from_secs(120)
    }

    fn open(&self, unit: usize) -> (Self::Opened, Vec<Self::Heading>);
    /// `threads` is how many cores the job may use.
    fn run(&self, opened: &Self::Opened, job: usize, threads: usize) -> Self::Done;
    /// The result to report when a worker is lost. `heading` is `None` if it was lost while it
    /// opened the unit.
    fn lost(
        &self,
        unit: usize,
        heading: Option<&Self::Heading>,
        loss: Loss,
        millis: u64,
    ) -> Self::Done;
}

/// Why a worker was lost.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Loss {
    #[error("it took too long")]
    Time,
    #[error("it took too much memory")]
    Memory,
    #[error("{0}")]
    Crash(String),
}
