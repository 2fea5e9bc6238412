//! The unrolling rule: encode both functions whole, with each loop unrolled a fixed number of
//! times.
//!
//! It proves a pair if no run within the bound is a counterexample and no run exceeds the bound.
//! For a pair without loops, this is the plain refinement query.

use crate::proof::smt::{Bound, ProofMethod, SmtAnswer, SmtSession, encode_pair};
use crate::rung::evidence::Undef;
use crate::rung::smt::conditions::{Comparison, differs_from_all};
use crate::rung::smt::violations::Cut;
use crate::rung::smt::{EncodingOptions, Failure, Inputs};
use crate::runtime::budget::Budget;
use crate::solver::terms::FALSE;

impl SmtSession<'_> {
    /// Follows up to `unroll` back edges of each loop. Returns false if the solver gave no answer,
    /// in which case an earlier bounded answer is kept.
    pub fn prove_by_unrolling(&mut self, unroll: u32, budget: &Budget) -> bool {
        if !self.can_unroll() {
            return false;
        }
        let _span = tracing::debug_span!("unrolling", unroll, allowance = budget.left()).entered();
        let result = self.decide_unrolled(unroll, budget);
        match &result {
            Ok(answer) => tracing::debug!(outcome = answer.name(), "finished"),
            Err(failure) => tracing::debug!(%failure, "gave up"),
        }
        let is_answered = result.is_ok();
        self.answer
            .update(result.unwrap_or_else(SmtAnswer::Unknown));
        is_answered
    }

    /// The inputs without undef arguments, and then those with, if there are any. Most
    /// counterexamples need no undef, and most of the first proof carries over to the second.
    fn input_stages(&mut self) -> Vec<Inputs> {
        let inputs = self.smt.symbolic_inputs(&mut self.solver.terms);
        for lane in &inputs.lanes {
            let likely = [(lane.poison, false), (lane.undef, true)];
            self.solver.likely_flags.extend(likely);
        }
        let mut stages = vec![inputs.without_undef()];
        let has_undef_flag = inputs.lanes.iter().any(|lane| lane.undef != FALSE);
        if self.smt.options.undef == Undef::Whole && has_undef_flag {
            stages.push(Inputs {
                is_proved_without_undef: true,
                ..inputs
            });
        }
        stages
    }

    /// Takes from [`Bound::uncovered`] each loop that a run within the bound makes an iteration of.
    fn find_covered_loops(&mut self, pair: &Comparison<'_>, bound: &mut Bound, budget: &Budget) {
        if let SmtAnswer::Bounded(earlier) = &self.answer
            && earlier.iterations <= bound.iterations
        {
            bound.uncovered.clone_from(&earlier.uncovered);
        }
        // These queries are no part of a proof.
        if bound.iterations == 0 || self.solver.recorded.is_some() {
            return;
        }
        let budget = budget.share(self.smt.search.shares().loop_coverage);
        bound.uncovered.retain(|&(side, header)| {
            let problem = pair.iteration_of(&mut self.solver.terms, side, header);
            let run = self.smt.solve(&mut self.solver, problem, &budget);
            !matches!(run, Ok(Some(_)))
        });
    }

    fn decide_unrolled(&mut self, unroll: u32, budget: &Budget) -> Result<SmtAnswer, Failure> {
        let stages = self.input_stages();
        let smt = self.smt;
        let solver = &mut self.solver;
        let mut proved_within_bound = Vec::new();
        for inputs in &stages {
            let encoding_options = EncodingOptions {
                unroll,
                ..smt.encoding_options(inputs, budget)
            };
            let comparison = encode_pair(solver, encoding_options, smt.pair.functions())?;
            let assumed = differs_from_all(&mut solver.terms, inputs, smt.pair, self.excluded);
            if let Some(candidate) =
                smt.find_counterexample(solver, encoding_options, &comparison, assumed)?
            {
                return Ok(SmtAnswer::Refuted(candidate));
            }
            proved_within_bound.push((comparison, assumed));
        }
        for (comparison, assumed) in &proved_within_bound {
            if !comparison.may_exceed_bound() {
                continue;
            }
            // With memory, it is not worth much time to be sure that a longer run exists.
            let has_memory = smt.objects.is_some();
            let share = if has_memory {
                budget.share(smt.search.shares().longer_run)
            } else {
                budget.clone()
            };
            match smt.find_violation(solver, comparison, *assumed, Cut::IsViolation, &share) {
                Ok(None) => {}
                Err(failure) if !has_memory => return Err(failure),
                Ok(Some(_)) | Err(_) => {
                    // The first stage has no undef, and so the simplest goals.
                    let mut bound = Bound::of(comparison, unroll);
                    self.find_covered_loops(&proved_within_bound[0].0, &mut bound, budget);
                    return Ok(SmtAnswer::Bounded(bound));
                }
            }
        }
        Ok(SmtAnswer::proved_by(ProofMethod::Solver(solver.hardest)))
    }
}
