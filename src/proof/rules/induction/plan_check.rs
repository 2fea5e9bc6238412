//! Keeps track of which obligations of one encoding of a plan are discharged.

use super::Induction;
use super::discharge::Effort;
use super::termination::lacks_termination_proof;
use super::well_formed::malformed_part;
use crate::ir::Side;
use crate::proof::smt::ProofMethod;
use crate::rung::smt::conditions::InductionConditions;
use crate::rung::smt::plan::{Plan, Relation};
use crate::rung::smt::{Failure, InductiveEncoding, InvariantPart, Obligation, Stage, Subject};
use crate::solver::decide::Method;

/// One encoding of a plan. It borrows the [`Induction`], so that neither the plan nor the inputs
/// can change between the first obligation and the conclusion.
///
/// An obligation is *optional* if the plan could do without the part behind it, such as
/// `%i <= %n`. The search discharges those one by one, with an effort of its choosing, and drops
/// from its next plan the parts that fail. [`Self::conclude`] discharges the rest.
pub struct PlanCheck<'c, 'r, 'a> {
    induction: &'c mut Induction<'r, 'a>,
    plan: Plan<'r>,
    encoded: [InductiveEncoding; 2],
    conditions: InductionConditions,
    optional: Vec<Obligation>,
    /// One flag for each optional obligation.
    is_discharged: Vec<bool>,
}

pub enum Conclusion {
    /// The pair is proved. With the indices of the invariants whose loops the source can reach.
    Proved(Vec<usize>),
    /// The first obligation that is not discharged.
    Failed(Subject),
}

/// The index of the invariant and the part of it, if `obligation` is optional.
fn optional_part(obligation: &Obligation) -> Option<(usize, InvariantPart)> {
    match obligation.subject {
        Subject::RelationalInvariant(
            invariant,
            _,
            part @ (InvariantPart::Fact(_)
            | InvariantPart::NotPoison(_)
            | InvariantPart::NotUndef(_)),
        ) => Some((invariant, part)),
        _ => None,
    }
}

impl<'r, 'a> Induction<'r, 'a> {
    /// Encodes `plan`, as [`Self::encode`] does, and starts to check it.
    pub fn check(
        &mut self,
        plan: &mut Plan<'r>,
        reuses_target_terms: bool,
    ) -> Result<PlanCheck<'_, 'r, 'a>, Failure> {
        let encoded = self.encode(plan, reuses_target_terms)?;
        let conditions = self.conditions(plan, &encoded);
        let mut optional = conditions.obligations.clone();
        optional.retain(|obligation| optional_part(obligation).is_some());
        Ok(PlanCheck {
            induction: self,
            plan: plan.clone(),
            encoded,
            conditions,
            is_discharged: vec![false; optional.len()],
            optional,
        })
    }
}

impl PlanCheck<'_, '_, '_> {
    /// For each optional obligation, the index of its invariant and the part that it checks. A
    /// part may occur twice: for the base case and for the step.
    pub fn optional_parts(&self) -> Vec<(usize, InvariantPart)> {
        self.optional.iter().filter_map(optional_part).collect()
    }

    /// Tries to discharge the optional obligation at `index`, and returns whether that succeeded.
    pub fn discharge_optional(&mut self, index: usize, effort: Effort) -> Result<bool, Failure> {
        let obligation = &self.optional[index];
        self.is_discharged[index] =
            self.induction
                .discharge(&mut self.conditions, obligation, effort)?;
        Ok(self.is_discharged[index])
    }

    /// Proves the pair, if every optional obligation is discharged and all the others can be.
    pub fn conclude(self) -> Result<Conclusion, Failure> {
        if let Some(index) = self.is_discharged.iter().position(|is_done| !is_done) {
            return Ok(Conclusion::Failed(self.optional[index].subject));
        }
        let malformed = malformed_part(self.induction.pair(), &self.plan);
        if let Some(subject) = malformed.or_else(|| self.foreign_varying_rule()) {
            return Ok(Conclusion::Failed(subject));
        }
        let PlanCheck {
            induction,
            plan,
            encoded,
            ..
        } = self;
        // Building the conditions is deterministic, so this gives the facts and the witnesses under
        // which the optional obligations were discharged.
        let mut conditions = induction.conditions(&plan, &encoded);
        let states_by_invariant = &encoded[Side::Source].loops.states_by_invariant;
        for (&index, loop_states) in states_by_invariant {
            let invariant = &plan.invariants[index];
            let may_iterate = loop_states.back_edge.is_some();
            if may_iterate && lacks_termination_proof(induction.pair(), plan.loops, invariant) {
                let subject = Subject::RelationalInvariant(index, Stage::Step, InvariantPart::Ends);
                return Ok(Conclusion::Failed(subject));
            }
        }

        let mut required = conditions.obligations.clone();
        required.retain(|obligation| optional_part(obligation).is_none());
        // The first failure tells the search what to repair, so the likely root causes go first.
        required.sort_by_key(|obligation| match obligation.subject {
            Subject::RelationalInvariant(.., InvariantPart::Relation(Side::Target, _)) => 0,
            Subject::RelationalInvariant(.., InvariantPart::Memory) | Subject::Behaviour => 2,
            Subject::Claim(..) => 3,
            _ => 1,
        });
        for obligation in &required {
            if !induction.discharge(&mut conditions, obligation, Effort::Full)? {
                return Ok(Conclusion::Failed(obligation.subject));
            }
        }

        let method = if states_by_invariant.is_empty() {
            ProofMethod::Solver(induction.solver.hardest.max(Method::Diagram))
        } else {
            ProofMethod::Induction
        };
        induction.proved = Some((plan, method));
        Ok(Conclusion::Proved(
            states_by_invariant.keys().copied().collect(),
        ))
    }

    /// A `Relation::Varying` that [`Induction::varying_rule`] did not hand out for its value. The
    /// encoder assumes that nothing else constrains the lanes of such a rule.
    fn foreign_varying_rule(&self) -> Option<Subject> {
        for (index, invariant) in self.plan.invariants.iter().enumerate() {
            for side in Side::BOTH {
                for carried in &invariant.carried[side] {
                    let is_handed_out = || {
                        let entry = (index, carried.id, carried.rule.clone());
                        side == Side::Target && self.induction.varying_rules.contains(&entry)
                    };
                    if matches!(carried.rule, Relation::Varying(_)) && !is_handed_out() {
                        let part = InvariantPart::Relation(side, carried.id);
                        return Some(Subject::RelationalInvariant(index, Stage::Base, part));
                    }
                }
            }
        }
        None
    }
}
