//! Decides a pair with loops: by unrolling, by induction, and by deeper unrolling while time is left.

use super::decide::Decider;
use super::induction::Setback;
use super::{Answer, Bound, Failure, Smt};
use crate::budget::Budget;
use crate::verdict::Input;

/// About how much longer it takes to follow each loop twice as far, where the solver has work to do.
const GROWTH: u64 = 6;
const DEEPEST: u32 = 1 << 30;

impl Smt<'_> {
    pub(super) fn prove_loops(&self, decider: &mut Decider<'_>, excluded: &[Input], budget: &Budget) -> Answer {
        let mut reached: Result<Answer, Failure> = Err(Failure::Exhausted);
        if !self.inducts_first {
            reached =
                self.deepen(decider, excluded, (self.unroll, self.unroll), reached, &budget.slice(budget.left() / 6));
        }
        if matches!(reached, Ok(Answer::Proved(_) | Answer::Refuted(_))) {
            return reached.unwrap_or_else(Answer::Unknown);
        }
        let setback: Setback = match self
            .induct(decider, &budget.slice(budget.left() / if self.objects.is_some() { 8 } else { 12 } * 7))
        {
            Ok(proof) => return Answer::Proved(proof),
            Err(setback) => setback,
        };
        let from: u32 = if let Ok(Answer::Bounded(bound)) = &reached {
            2 * bound.iterations.max(1)
        } else {
            self.unroll.min(u32::from(self.pair.source.instruction_count() < super::LONG))
        };
        match self.deepen(decider, excluded, (from, DEEPEST), reached, budget) {
            Ok(Answer::Bounded(bound)) => Answer::Bounded(Bound { setback: Some(setback.to_string()), ..bound }),
            answer => answer.unwrap_or_else(Answer::Unknown),
        }
    }

    /// Doubles the bound for as long as there is time. Past `--unroll`, it goes on only where that is likely to end the
    /// loops or costs little.
    fn deepen(
        &self,
        decider: &mut Decider<'_>,
        excluded: &[Input],
        (mut unroll, most): (u32, u32),
        mut reached: Result<Answer, Failure>,
        budget: &Budget,
    ) -> Result<Answer, Failure> {
        loop {
            let before: u64 = budget.left();
            match (Smt { unroll, ..*self }).prove_whole(decider, excluded, budget) {
                Ok(Answer::Bounded(bound)) => {
                    let growth: u64 = match (bound.is_certain, unroll < self.unroll) {
                        (true, _) => 2,
                        (_, true) => GROWTH,
                        _ => GROWTH * GROWTH,
                    };
                    reached = Ok(Answer::Bounded(bound));
                    if unroll >= most || budget.left() < growth * (before - budget.left()) {
                        return reached;
                    }
                    let twice: u32 = (2 * unroll).max(1);
                    unroll = if unroll < self.unroll { twice.min(self.unroll) } else { twice };
                }
                Err(failure) => return reached.map_err(|_| failure),
                answer => return answer,
            }
        }
    }
}
