//! The timings that `--stats` shows.

use serde::{Deserialize, Serialize};

/// Where the time of a pair went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    /// The costliest step that the verdict needed.
    pub decided_by: Option<String>,
    pub steps: Vec<Timing>,
}

/// How often one step of the search ran, and how long it took in all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub step: String,
    pub runs: u64,
    pub micros: u64,
}

impl Stats {
    /// Counts one run of `step`, which started at `since` and has just ended.
    pub fn record(&mut self, step: &str, since: std::time::Instant) {
        let known = self.steps.iter().position(|timing| timing.step == step);
        let at = known.unwrap_or(self.steps.len());
        if known.is_none() {
            self.steps.push(Timing {
                step: step.into(),
                runs: 0,
                micros: 0,
            });
        }
        self.steps[at].runs += 1;
        self.steps[at].micros += since.elapsed().as_micros() as u64;
    }
}
