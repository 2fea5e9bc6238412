//! The timings that `--stats` shows.

use serde::{Deserialize, Serialize};

/// Where the time of a pair went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    /// The costliest step that the verdict needed.
    pub decided_by: Option<String>,
    pub steps: Vec<Timing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub step: String,
    pub runs: u64,
    pub micros: u64,
}

impl Stats {
    pub fn record(&mut self, step: &str, since: std::time::Instant) {
        let at = self
            .steps
            .iter()
            .position(|timing| timing.step == step)
            .unwrap_or_else(|| {
                self.steps.push(Timing {
                    step: step.into(),
                    runs: 0,
                    micros: 0,
                });
                self.steps.len() - 1
            });
        self.steps[at].runs += 1;
        self.steps[at].micros += since.elapsed().as_micros() as u64;
    }
}
