//! Checks many pairs on several processes, so that a crash or a runaway loses one pair only.

pub mod queue;
mod supervisor;
mod worker;

pub use supervisor::{Ended, Limits, supervise};

use serde::{Serialize, de::DeserializeOwned};

/// Work that comes in units, such as files, each of which must be opened to find the jobs in it.
pub trait Work {
    /// Stays in the worker that opened the unit.
    type Opened;
    /// Says enough about a job to report its loss.
    type Heading: Serialize + DeserializeOwned;
    type Done: Serialize + DeserializeOwned;

    /// The time that opening a unit may take.
    const LONGEST_OPENING: std::time::Duration = std::time::Duration::from_secs(120);

    fn units(&self) -> usize;
    fn open(&self, unit: usize) -> (Self::Opened, Vec<Self::Heading>);
    fn run(&self, opened: &Self::Opened, job: usize, threads: usize) -> Self::Done;
    /// What stands for a job, or for a unit that could not be opened, when its worker is gone.
    fn lost(
        &self,
        unit: usize,
        heading: Option<&Self::Heading>,
        loss: Loss,
        millis: u64,
    ) -> Self::Done;
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Loss {
    #[error("it took too long")]
    Time,
    #[error("it took too much memory")]
    Memory,
    #[error("{0}")]
    Crash(String),
}
