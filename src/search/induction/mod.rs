//! Searches for a plan with which the induction rule proves a pair with loops.
//!
//! A *plan* pairs each loop of the source with a loop of the target, or with none, and gives each
//! such pair:
//!
//! - a *loop alignment*, which says how many source iterations make one *step*, that is, one
//!   iteration of the target;
//! - a *relational invariant*, which has a *relation* for each value that is carried from step to
//!   step, such as `%i = 4 * n` or `%sum = %sum'`, and further *facts*, such as `%i <= %len`.
//!
//! The search starts from a generous guess. As in the Houdini algorithm, it drops each fact that is
//! not inductive. If a relation or an alignment fails, it tries the next candidate.

mod alignment;
mod describe;
mod facts;
mod loop_view;
mod pairing;
mod ranking;
mod relations;
mod repair;
mod traces;

use super::schedule;
use crate::ir::{Pair, ValueId};
use crate::proof::induction::{Conclusion, Effort, Induction, PlanCheck};
use crate::proof::verdict::Invariant;
use crate::proof::{InductionFailure, SmtSession};
use crate::rung::smt::plan::{Fact, LoopAlignment, Plan, Quantity, Relation};
use crate::rung::smt::{Failure, InvariantPart, Subject};
use crate::runtime::budget::Budget;
use loop_view::LoopPair;
use pairing::{Pairing, TieBreak};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// Returns whether the pair of `session` was proved by induction.
pub fn prove(session: &mut SmtSession<'_>, budget: &Budget) -> bool {
    session.prove_by_induction(budget, |induction| find_plan(induction, budget))
}

/// Makes up to three attempts: with the likeliest pairing of loops, with that pairing and more
/// candidate facts, and with another pairing. Returns the invariants of the first that succeeds.
pub fn find_plan(
    induction: &mut Induction<'_, '_>,
    budget: &Budget,
) -> Result<Vec<Invariant>, InductionFailure> {
    let pairing = Pairing::new(induction.pair(), induction.loops());
    let likeliest = pairing.plan(TieBreak::InOrder);
    let reversed = pairing.plan(TieBreak::Reversed);
    let mut retries = vec![(likeliest.clone(), true)];
    if reversed.invariants != likeliest.invariants {
        retries.push((reversed, false));
    }
    let retry_budget = budget.share(schedule::INDUCTION_RETRIES);

    let first_result = Attempt::run(induction, likeliest, false, budget);
    if first_result.is_err() {
        for (plan, is_thorough) in retries {
            if let Ok(invariants) = Attempt::run(induction, plan, is_thorough, &retry_budget) {
                return Ok(invariants);
            }
        }
    }
    // If every attempt fails, the first failure is reported, since its plan was the likeliest.
    first_result
}

/// The search for invariants under one pairing of the loops. In its collections, an invariant is
/// identified by its index in `plan.invariants`.
struct Attempt<'r> {
    pair: &'r Pair,
    plan: Plan<'r>,
    /// Whether to propose rarely needed facts too, and to ask the solver before dropping any fact.
    is_thorough: bool,
    /// Whether a fact may be dropped after only a cheap check, by decision diagrams or arithmetic.
    /// False under `--no-simplify`, which turns off the diagrams. See [`Attempt::effort`].
    has_cheap_checks: bool,
    /// For each invariant, the loop alignments to try if the current one fails.
    untried_alignments: Vec<Vec<LoopAlignment>>,
    /// For each invariant and each source value in it, the relations to try for that value, such as
    /// "equals this target phi", if the current one is not inductive.
    untried_relations: FxHashMap<(usize, ValueId), Vec<Relation>>,
    /// For each invariant, upper bounds on the target's phis, such as "fits in 8 bits".
    /// [`Attempt::reset_facts`] proposes them for the phis that no relation constrains.
    upper_bounds: Vec<Vec<Fact>>,
    /// The invariants that have changed since their facts were last checked. Until the final check,
    /// [`Attempt::failed_parts`] skips all the others.
    changed: BTreeSet<usize>,
}

impl<'r> Attempt<'r> {
    fn run(
        induction: &mut Induction<'r, '_>,
        plan: Plan<'r>,
        is_thorough: bool,
        budget: &Budget,
    ) -> Result<Vec<Invariant>, InductionFailure> {
        let allowance = budget.left();
        let _span = tracing::debug_span!("attempt", is_thorough, allowance).entered();
        induction.start_attempt(budget);
        let mut attempt = Attempt {
            pair: induction.pair(),
            plan,
            is_thorough,
            has_cheap_checks: induction.options().simplify,
            untried_alignments: Vec::new(),
            untried_relations: FxHashMap::default(),
            upper_bounds: Vec::new(),
            changed: BTreeSet::new(),
        };
        let result = attempt.search(induction);
        match &result {
            Ok(invariants) => tracing::debug!(?invariants, "found a plan"),
            Err(failure) => tracing::debug!(%failure, "found no plan"),
        }
        result
    }

    fn loop_pair(&self, invariant: usize) -> LoopPair<'r> {
        LoopPair::of(self.pair, self.plan.loops, &self.plan.invariants[invariant])
    }

    /// Guesses invariants, and then alternates between checking and repairing them.
    fn search(
        &mut self,
        induction: &mut Induction<'r, '_>,
    ) -> Result<Vec<Invariant>, InductionFailure> {
        self.guess_alignments();
        self.guess_invariants(induction)?;
        // Loop alignments are tried from the likeliest on. If they all fail, the user is told why
        // the first one failed, since that says most.
        let mut first_alignment_failure = None;
        loop {
            self.drop_failing_facts(induction)?;
            // For the check that may conclude the proof, the encoder also merges values that it
            // proves equal in the two functions. That takes time, but makes the remaining queries
            // easier.
            let mut check = induction.check(&mut self.plan, true)?;
            let failed = self.failed_parts(&mut check, true)?;
            if !failed.is_empty() {
                self.weaken(induction, &failed);
                continue;
            }
            let subject = match check.conclude()? {
                Conclusion::Proved(reached) => {
                    let describe = |index| describe::invariant(self.pair, &self.plan, index);
                    return Ok(reached.into_iter().map(describe).collect());
                }
                Conclusion::Failed(subject) => subject,
            };
            let mut failure = describe::obligation(self.pair, &self.plan, subject);
            tracing::debug!("could not prove that {failure}");
            if is_about_alignment(subject) {
                failure = first_alignment_failure.get_or_insert(failure).clone();
            }
            if !self.repair(induction, subject)? {
                return Err(InductionFailure::Unproved(failure));
            }
        }
    }

    /// Drops the facts, and the guesses that a phi is never poison or undef, that cheap checks
    /// cannot prove. Dropping one may break the proof of another, so this repeats until no more are
    /// dropped.
    fn drop_failing_facts(&mut self, induction: &mut Induction<'r, '_>) -> Result<(), Failure> {
        loop {
            let mut check = induction.check(&mut self.plan, false)?;
            let failed = self.failed_parts(&mut check, false)?;
            if failed.is_empty() {
                return Ok(());
            }
            self.weaken(induction, &failed);
        }
    }

    /// Checks that each droppable part of the loop invariants, such as `%i <= %n`, is inductive.
    /// Returns those that fail, each with the index of its invariant. Unless `is_final`, it skips
    /// the invariants that have not changed since their last check.
    fn failed_parts(
        &mut self,
        check: &mut PlanCheck<'_, '_, '_>,
        is_final: bool,
    ) -> Result<Vec<(usize, InvariantPart)>, Failure> {
        let mut failed = Vec::new();
        for (index, (invariant, part)) in check.optional_parts().into_iter().enumerate() {
            let is_due = is_final || self.changed.contains(&invariant);
            if !is_due || failed.contains(&(invariant, part)) {
                continue;
            }
            let effort = self.effort(invariant, part, is_final);
            if self.is_plainly_false(invariant, part) || !check.discharge_optional(index, effort)? {
                failed.push((invariant, part));
            }
        }
        self.changed = failed.iter().map(|(invariant, _)| *invariant).collect();
        Ok(failed)
    }

    /// Whether `part` says that a phi of the target is free of undef, though the phi may start as
    /// the constant `undef`.
    fn is_plainly_false(&self, invariant: usize, part: InvariantPart) -> bool {
        match (part, self.loop_pair(invariant).target) {
            (InvariantPart::NotUndef(phi), Some(target)) => target.may_start_undef(phi),
            _ => false,
        }
    }

    /// How hard to try to prove `part` before dropping it from the invariant.
    fn effort(&self, invariant: usize, part: InvariantPart, is_final: bool) -> Effort {
        if is_final || self.is_thorough || !self.has_cheap_checks {
            return Effort::Brief;
        }
        let fact = match part {
            InvariantPart::Fact(index) => &self.plan.invariants[invariant].facts[index],
            // A proof seldom succeeds without knowing that a value is free of undef.
            InvariantPart::NotUndef(_) => return Effort::Brief,
            _ => return Effort::Arithmetic,
        };
        // Comparisons with a constant or with a start value, such as `0 <= %i`, are proposed for
        // every counter without evidence, so they get only the cheapest check.
        let is_blind_guess =
            |quantity: &Quantity| matches!(quantity, Quantity::Number(_) | Quantity::Start(..));
        if *fact == Fact::Swept {
            Effort::Brief
        } else if fact.quantities().iter().any(is_blind_guess) {
            Effort::Diagrams
        } else {
            Effort::Arithmetic
        }
    }
}

/// Whether a failed obligation says that two loops do not iterate together, or that a fully
/// unrolled loop does not end in time. Another loop alignment may fix either.
fn is_about_alignment(subject: Subject) -> bool {
    matches!(
        subject,
        Subject::RelationalInvariant(.., InvariantPart::Lockstep) | Subject::Ends(..)
    )
}
