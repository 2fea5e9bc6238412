//! Looks for a violation of refinement in an encoded pair. `Ok(None)` is a proof that there is
//! none.

use super::SmtChecker;
use super::instantiation;
use crate::ir::Function;
use crate::rung::evidence::Candidate;
use crate::rung::smt::conditions::{Comparison, Goals, Problem, Question, Solution};
use crate::rung::smt::violations::Cut;
use crate::rung::smt::{AbstractionLevel, Aim, EncodingOptions, Failure, MemoryOptions};
use crate::runtime::budget::{Budget, Share};
use crate::solver::decide::Solver;
use crate::solver::terms::Term;
use rustc_hash::FxHashSet;
use std::time::Instant;

/// Encodes two functions, and prepares `solver` for goals about them.
pub fn encode_pair<'a>(
    solver: &mut Solver<'_>,
    encoding_options: EncodingOptions<'a>,
    functions: [&'a Function; 2],
) -> Result<Comparison<'a>, Failure> {
    let start = Instant::now();
    let comparison = Comparison::new(&mut solver.terms, encoding_options, functions)?;
    solver.stats.record("encoding", start);
    solver.has_objects = comparison.has_memory_objects();
    Ok(comparison)
}

fn encoded_at(
    encoding_options: EncodingOptions<'_>,
    abstraction: AbstractionLevel,
    aim: Aim,
) -> EncodingOptions<'_> {
    let memory_options = encoding_options
        .memory_options
        .map(|memory_options| MemoryOptions {
            abstraction,
            ..memory_options
        });
    EncodingOptions {
        aim,
        memory_options,
        ..encoding_options
    }
}

/// Whether a result is one that a more exact encoding might overturn.
fn may_be_spurious<T>(result: &Result<Option<T>, Failure>) -> bool {
    matches!(result, Ok(Some(_)) | Err(Failure::Approximation))
}

impl SmtChecker<'_> {
    pub(in crate::proof) fn solve(
        &self,
        solver: &mut Solver<'_>,
        problem: Problem<'_>,
        budget: &Budget,
    ) -> Result<Option<Solution>, Failure> {
        instantiation::solve(problem, solver, self.search.witness_guesser(), budget)
    }

    /// Looks for a counterexample within the unroll bound, among the inputs that satisfy `assumed`.
    /// If the result for `comparison` may be due to an approximation, this encodes the pair again,
    /// with variants of `encoding_options`.
    pub(in crate::proof) fn find_counterexample(
        &self,
        solver: &mut Solver<'_>,
        encoding_options: EncodingOptions<'_>,
        comparison: &Comparison<'_>,
        assumed: Term,
    ) -> Result<Option<Candidate>, Failure> {
        let budget = encoding_options.budget;
        let shares = self.search.shares();
        let mut result = self.find_violation(solver, comparison, assumed, Cut::Ignored, budget);

        let mut retry_at = |abstraction: AbstractionLevel, share: Share| {
            let encoding_options = encoded_at(encoding_options, abstraction, Aim::Proof);
            let finer = encode_pair(solver, encoding_options, self.pair.functions())?;
            self.find_violation(solver, &finer, assumed, Cut::Ignored, &budget.share(share))
        };
        // `FixedAddresses` and `Replayable` leave out some memory layouts, so they can only refute.
        if comparison.is_coarse() && may_be_spurious(&result) {
            result = retry_at(AbstractionLevel::FixedAddresses, shares.fixed_addresses);
            if !matches!(result, Ok(Some(_))) {
                result = retry_at(AbstractionLevel::Exact, Share::ALL);
                let share = shares.replayable_after_refinement;
                if matches!(result, Ok(Some(_)))
                    && let Ok(Some(better)) = retry_at(AbstractionLevel::Replayable, share)
                {
                    result = Ok(Some(better));
                }
            }
        } else if self.objects.is_some() && matches!(result, Ok(Some(_))) {
            // The candidate's pointers may point to no object, and the model is unsure of those.
            if let Ok(Some(better)) = retry_at(AbstractionLevel::Replayable, shares.replayable) {
                result = Ok(Some(better));
            }
        }

        // So far, inexact operations have erred on the side that keeps a proof sound. Erring on the
        // other side may give a counterexample that is certain.
        if comparison.is_approximate() && may_be_spurious(&result) {
            let encoding_options = encoded_at(
                encoding_options,
                AbstractionLevel::FixedAddresses,
                Aim::Counterexample,
            );
            let for_refuting = encode_pair(solver, encoding_options, self.pair.functions())?;
            if !for_refuting.is_approximate() {
                let budget = budget.share(shares.exact_counterexample);
                let found =
                    self.find_violation(solver, &for_refuting, assumed, Cut::Ignored, &budget);
                if matches!(found, Ok(Some(_))) {
                    return found;
                }
            }
        }
        result
    }

    /// Looks for an input that satisfies `assumed` and violates refinement, or a claim of the
    /// target, in this one encoding.
    pub(in crate::proof) fn find_violation(
        &self,
        solver: &mut Solver<'_>,
        comparison: &Comparison<'_>,
        assumed: Term,
        cut: Cut,
        budget: &Budget,
    ) -> Result<Option<Candidate>, Failure> {
        let question = Question::new(&mut solver.terms, comparison, cut);
        if let Some(candidate) = self.answer(solver, question.clone(), assumed, budget)? {
            return Ok(Some(candidate));
        }
        match question.about_claims(&solver.terms) {
            Some(question) => self.answer(solver, question, assumed, budget),
            None => Ok(None),
        }
    }

    fn answer(
        &self,
        solver: &mut Solver<'_>,
        question: Question<'_>,
        assumed: Term,
        budget: &Budget,
    ) -> Result<Option<Candidate>, Failure> {
        let goals = Goals::new(&mut solver.terms, question, assumed);
        let mut proved_outlines = FxHashSet::default();
        let mut has_approximate_goal = false;
        for goal in &goals.list {
            let outline = goals.outline(&solver.terms, goal);
            if let Some(outline) = &outline
                && proved_outlines.contains(outline)
            {
                continue;
            }
            let mut solve = |term: Term| -> Result<_, Failure> {
                let problem = goals.problem(&mut solver.terms, goal, term);
                let solved_goal = problem.goal;
                let is_approximate = problem.is_approximate;
                let solution = self.solve(solver, problem, budget)?;
                Ok(solution.map(|solution| (solved_goal, solution, is_approximate)))
            };
            let mut result = solve(goal.relaxed);
            if matches!(result, Ok(None)) {
                proved_outlines.extend(outline);
            } else if may_be_spurious(&result) && goal.relaxed != goal.full {
                result = solve(goal.full);
            }
            match result {
                Ok(None) => {}
                Ok(Some((solved_goal, solution, is_approximate))) => {
                    let terms = &mut solver.terms;
                    return Ok(Some(goals.candidate(
                        terms,
                        solved_goal,
                        &solution,
                        is_approximate,
                    )));
                }
                // A later goal may still give a counterexample.
                Err(Failure::Approximation) => has_approximate_goal = true,
                Err(failure) => return Err(failure),
            }
        }
        if has_approximate_goal {
            Err(Failure::Approximation)
        } else {
            Ok(None)
        }
    }
}
