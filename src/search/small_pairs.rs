//! Decides the small pairs that a proof in lockstep asks for.

use super::climb::Climb;
use super::{Options, check_within};
use crate::frontend::input::Case;
use crate::ir::Pair;
use crate::proof::verdict::Verdict;
use crate::proof::{Vacuity, lockstep};
use crate::rung::evidence::{Rung, Undef};
use std::time::Instant;

/// No small pair may take more than this part of the time for them all.
const SHARE_OF_ONE: u64 = 10;

impl Climb<'_> {
    pub fn prove_in_lockstep(&mut self, steps: u64) {
        let options = Options {
            // Only the solver can let an argument be any set of values.
            rungs: vec![Rung::Smt],
            undef: Undef::Whole,
            poison: true,
            partly_undef: true,
            vacuity: Vacuity::Ignored,
            both_ways: false,
            counterexamples: 1,
            ..self.options.clone()
        };
        let (start, budget) = (Instant::now(), self.budget.slice(steps));
        let (steps_for_one, conflicts) = (budget.left() / SHARE_OF_ONE, &mut self.conflicts);
        let mut prover = |pair: Pair| {
            budget.spend(1).ok()?;
            let report = check_within(&Case::of_pair(pair), &options, budget.slice(steps_for_one));
            conflicts.extend(
                report
                    .reason
                    .clone()
                    .filter(|_| report.verdict == Verdict::Conflict),
            );
            Some(report)
        };
        self.lockstep = lockstep::prove(self.original, &mut prover);
        self.stats.record("lockstep", start);
    }
}
