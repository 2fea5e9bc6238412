//! Decides a pair with loops: by unrolling, by induction, and by deeper unrolling while time is left.

use super::symbolic::{Answer, Bound, Smt};
use crate::rung::evidence::Input;
use crate::rung::smt::Failure;
use crate::runtime::budget::Budget;
use crate::solver::decide::Solver;

/// About how much longer it takes to follow each loop twice as far, where the solver has work to do.
const GROWTH: u64 = 6;
const DEEPEST: u32 = 1 << 30;

impl Smt<'_> {
    pub(super) fn prove_loops(
        &self,
        solver: &mut Solver<'_>,
        excluded: &[Input],
        budget: &Budget,
    ) -> Answer {
        let is_short = self.pair.source.instruction_count() < super::symbolic::LONG;
        let has_memory = self.objects.is_some();
        // Most faults show at once. With memory, though, even one iteration costs more than an induction does.
        let (first, most, share) = if has_memory {
            (self.unroll.min(u32::from(is_short)), self.unroll.min(2), 12)
        } else {
            (self.unroll, self.unroll, 6)
        };
        let mut reached = Err(Failure::Exhausted);
        if !self.inducts_first && (is_short || !has_memory) {
            reached = self.deepen(
                solver,
                excluded,
                (first, most),
                reached,
                &budget.slice(budget.left() / share),
            );
        }
        if matches!(reached, Ok(Answer::Proved(_) | Answer::Refuted(_))) {
            return reached.unwrap_or_else(Answer::Unknown);
        }
        let induction_failure = match self.induct(
            solver,
            &budget.slice(budget.left() / 8 * if is_short { 6 } else { 7 }),
        ) {
            Ok(proof) => return Answer::Proved(proof),
            Err(induction_failure) => induction_failure,
        };
        let from: u32 = match &reached {
            Ok(Answer::Bounded(bound)) => (2 * bound.iterations).max(1),
            // With memory, one iteration may never be decided, and the runs with none still can be.
            _ if has_memory => 0,
            _ => 1,
        };
        let most = if self.deepens { DEEPEST } else { self.unroll };
        match self.deepen(solver, excluded, (from.min(most), most), reached, budget) {
            Ok(Answer::Bounded(bound)) => Answer::Bounded(Bound {
                induction_failure: Some(induction_failure),
                ..bound
            }),
            answer => answer.unwrap_or_else(Answer::Unknown),
        }
    }

    /// Doubles the bound for as long as there is time. Past `--unroll`, it goes on only where that is likely to end the
    /// loops or costs little.
    fn deepen(
        &self,
        solver: &mut Solver<'_>,
        excluded: &[Input],
        (mut unroll, most): (u32, u32),
        mut reached: Result<Answer, Failure>,
        budget: &Budget,
    ) -> Result<Answer, Failure> {
        loop {
            let before = budget.left();
            match (Smt { unroll, ..*self }).prove_whole(solver, excluded, budget) {
                Ok(Answer::Bounded(bound)) => {
                    let growth: u64 = match (bound.is_certain, unroll < self.unroll) {
                        (true, _) => 2,
                        (_, true) => GROWTH,
                        _ => GROWTH * GROWTH,
                    };
                    reached = Ok(Answer::Bounded(bound));
                    // The first iteration, which shows a fault in a loop's body, is worth whatever time is left.
                    let is_too_costly =
                        unroll > 0 && budget.left() < growth * (before - budget.left());
                    if unroll >= most || is_too_costly {
                        return reached;
                    }
                    let twice: u32 = (2 * unroll).max(1);
                    unroll = if unroll < self.unroll {
                        twice.min(self.unroll)
                    } else {
                        twice
                    };
                }
                Err(failure) => return reached.map_err(|_| failure),
                answer => return answer,
            }
        }
    }
}
