//! Inputs and environments that the caller has chosen.

use crate::rung::evidence::{Candidate, Hints};
use crate::rung::model::Model;
use crate::rung::model::interpreter::Effort;
use crate::rung::model::judge::Judge;
use crate::rung::model::model_result::ModelResult;
use crate::runtime::budget::Budget;

/// Enough for a nest of short loops.
const INSTRUCTIONS_PER_RUN: usize = 1 << 13;

impl Model<'_> {
    /// Judges each input in its environment, until one is a violation or the budget runs out.
    pub fn judge_each(
        &self,
        candidates: impl IntoIterator<Item = Candidate>,
        budget: &Budget,
    ) -> ModelResult {
        let hints = Hints::default();
        let effort = Effort {
            instructions: INSTRUCTIONS_PER_RUN,
            ..Effort::QUICK
        };
        let mut judge = Judge::new(self, effort, &hints, budget);
        let mut result = ModelResult::default();
        for candidate in candidates {
            judge.set_environment(candidate.environment);
            if result.add(&mut judge, candidate.input, 1).is_err() || !result.candidates.is_empty()
            {
                break;
            }
        }
        result
    }
}
