//! Discharges one obligation of an induction, with as few of the facts as suffice.

use super::Induction;
use crate::ir::Side;
use crate::rung::smt::conditions::InductionConditions;
use crate::rung::smt::plan::Plan;
use crate::rung::smt::{Failure, Obligation, Stage, Subject};
use crate::runtime::budget::MILLISECOND;
use crate::solver::decide::{CaseResult, rule_out_case};
use crate::solver::facts::{Case, Context, Radius};
use crate::solver::terms::FALSE;
use std::time::Instant;

/// What the solver may spend on a goal that lacks some of the facts, or on an optional obligation.
const BRIEF_QUERY: u64 = 150 * MILLISECOND;
/// What it may spend on an abstraction of a goal, over the integers.
const ARITHMETIC_QUERY: u64 = 50 * MILLISECOND;

/// How hard to try. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Effort {
    /// Small decision diagrams.
    Diagrams,
    /// One query over the integers, about an abstraction of the goal.
    Arithmetic,
    /// Short queries about the goal itself.
    Brief,
    /// A long query about the goal with all the facts.
    Full,
}

impl Induction<'_, '_> {
    /// Whether `obligation` is proved. It is an error only if the whole budget ends.
    pub(super) fn discharge(
        &mut self,
        conditions: &mut InductionConditions,
        obligation: &Obligation,
        effort: Effort,
    ) -> Result<bool, Failure> {
        if self.holds_with_copied_reads(conditions, obligation, effort)
            || self.holds_with_other_reads(conditions, obligation, effort)
        {
            return Ok(true);
        }
        tracing::debug!(subject = ?obligation.subject, ?effort, "an obligation failed");
        self.budget.spend(1)?;
        Ok(false)
    }

    /// Tries the likeliest witness: each read of undef in the source copies that of the target.
    fn holds_with_copied_reads(
        &mut self,
        conditions: &mut InductionConditions,
        obligation: &Obligation,
        effort: Effort,
    ) -> bool {
        let terms = &mut self.solver.terms;
        let mut goal = [obligation.violation];
        terms.replace_choices(&mut goal, conditions.copied_reads.clone());
        if goal == [FALSE] {
            return true;
        }
        let facts = &mut conditions.facts_with_copied_reads;
        let cases = facts.cases(terms, goal[0]);
        cases.iter().all(|case| self.rules_out(facts, case, effort))
    }

    /// Whether one case of a goal contradicts the facts.
    fn rules_out(&mut self, facts: &mut Context, case: &Case, effort: Effort) -> bool {
        let solver = &mut *self.solver;
        let is_thorough = effort > Effort::Arithmetic;
        let start = Instant::now();
        let by_diagrams = if solver.shortcuts {
            rule_out_case(facts, &mut solver.terms, case, is_thorough, &self.budget)
        } else {
            CaseResult::Open(Vec::new())
        };
        solver.stats.record("nearby facts", start);
        // The abstractions of the case that were too large for a diagram. Any one would do.
        let CaseResult::Open(mut goals) = by_diagrams else {
            return true;
        };
        goals.dedup();
        goals.truncate(match effort {
            Effort::Diagrams => 0,
            Effort::Arithmetic => 1,
            Effort::Brief | Effort::Full => 2,
        });
        // The abstraction that looks deeper into the terms is usually the one that is needed.
        goals.reverse();
        let abstractions = goals.len();
        if is_thorough {
            for radius in [Radius::Linked, Radius::All] {
                goals.push(facts.sliced(&mut solver.terms, case, radius));
            }
        }
        goals.dedup();
        goals.iter().enumerate().any(|(index, goal)| {
            let is_abstraction = index < abstractions;
            let budget = if effort == Effort::Full && index + 1 == goals.len() {
                self.budget.share(self.smt.search.shares().obligation)
            } else if is_abstraction {
                self.budget.slice(ARITHMETIC_QUERY)
            } else {
                self.budget.slice(BRIEF_QUERY)
            };
            if is_abstraction {
                solver.rules_out_by_arithmetic(*goal, &budget)
            } else {
                solver.rules_out(*goal, &budget)
            }
        })
    }

    /// Searches for other witnesses for the source's reads of undef.
    fn holds_with_other_reads(
        &mut self,
        conditions: &mut InductionConditions,
        obligation: &Obligation,
        effort: Effort,
    ) -> bool {
        if conditions.src_reads.is_empty() {
            return false;
        }
        let budget = match effort {
            Effort::Diagrams | Effort::Arithmetic => return false,
            Effort::Brief => self.budget.slice(BRIEF_QUERY),
            Effort::Full => self
                .budget
                .share(self.smt.search.shares().obligation_witnesses),
        };
        let problem = conditions.problem(&mut self.solver.terms, obligation, "");
        matches!(self.smt.solve(self.solver, problem, &budget), Ok(None))
    }
}

impl<'r> Induction<'r, '_> {
    /// For `--emit-smt`, encodes a proved plan again and poses its base case, its step and
    /// refinement as whole queries, each with all the facts.
    pub(super) fn record_queries(&mut self, plan: &mut Plan<'r>) -> Result<(), Failure> {
        let encoded = self.encode(plan, false)?;
        let mut conditions = self.conditions(plan, &encoded);
        let copied_reads = conditions.copied_reads.clone();
        let purpose_of = |obligation: &Obligation| match obligation.subject {
            Subject::RelationalInvariant(_, Stage::Base, _) => "base",
            Subject::RelationalInvariant(_, Stage::Step, _) | Subject::Ends(..) => "step",
            Subject::Behaviour | Subject::Claim(..) => "refinement",
        };
        let mut src_choices = encoded[Side::Source].function.choices.iter();
        let reads_undef = src_choices.any(|choice| !choice.is_fixed);
        for purpose in ["base", "step", "refinement"] {
            let mut obligations = conditions.obligations.clone();
            obligations.retain(|obligation| purpose_of(obligation) == purpose);
            // Each obligation may need other witnesses for the source's reads of undef.
            let size = if reads_undef {
                1
            } else {
                obligations.len().max(1)
            };
            for chunk in obligations.chunks(size) {
                let goals = Vec::from_iter(chunk.iter().map(|obligation| obligation.violation));
                let joined = Obligation {
                    violation: self.solver.terms.any(&goals),
                    ..chunk[0]
                };
                if joined.violation == FALSE {
                    continue;
                }
                let mut problem = conditions.problem(&mut self.solver.terms, &joined, purpose);
                for read in &mut problem.source {
                    read.guess = copied_reads.get(&read.variable).copied();
                }
                if !matches!(self.smt.solve(self.solver, problem, &self.budget), Ok(None)) {
                    return Err(Failure::Exhausted);
                }
            }
        }
        Ok(())
    }
}
