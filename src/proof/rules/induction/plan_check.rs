//! Keeps track of which obligations of one encoding of a plan are discharged.

use super::Induction;
use super::discharge::Effort;
use super::termination::lacks_termination_proof;
use crate::ir::Side;
use crate::proof::conditions::InductionConditions;
use crate::rung::smt::encode::plan::{Plan, Rule};
use crate::rung::smt::encode::{Claim, EncodedFunction, Failure, Obligation, Stage, Subject};
use crate::solver::decide::Method;

/// One encoding of a plan. It borrows the [`Induction`], so that neither the plan nor the inputs
/// can change between the first obligation and the conclusion.
///
/// An obligation is *optional* if the plan could do without the claim behind it, such as
/// `%i <= %n`. The search discharges those one by one, with an effort of its choosing, and drops
/// from its next plan the claims that fail. [`Self::conclude`] discharges the rest.
pub struct PlanCheck<'c, 'r, 'a> {
    induction: &'c mut Induction<'r, 'a>,
    plan: Plan<'r>,
    encoded: [EncodedFunction; 2],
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

/// The index of the invariant and the claim in it, if `obligation` is optional.
fn optional_claim(obligation: &Obligation) -> Option<(usize, Claim)> {
    match obligation.subject {
        Subject::RelationalInvariant(
            invariant,
            _,
            claim @ (Claim::Fact(_) | Claim::Clean(_) | Claim::Steady(_)),
        ) => Some((invariant, claim)),
        _ => None,
    }
}

impl<'r, 'a> Induction<'r, 'a> {
    /// Encodes `plan`, as [`Self::encode`] does, and starts to check it.
    pub fn check(
        &mut self,
        plan: &mut Plan<'r>,
        merges_equal_values: bool,
    ) -> Result<PlanCheck<'_, 'r, 'a>, Failure> {
        let encoded = self.encode(plan, merges_equal_values)?;
        let conditions = self.conditions(plan, &encoded);
        let mut optional = conditions.obligations.clone();
        optional.retain(|obligation| optional_claim(obligation).is_some());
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
    /// For each optional obligation, the index of its invariant and the claim that it checks. A
    /// claim may occur twice: for the base case and for the step.
    pub fn optional_claims(&self) -> Vec<(usize, Claim)> {
        self.optional.iter().filter_map(optional_claim).collect()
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
        if let Some(subject) = self.foreign_varying_rule() {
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
        let passages = &encoded[Side::Source].gathered().passages;
        for (&index, passage) in passages {
            let invariant = &plan.invariants[index];
            let may_iterate = passage.again.is_some();
            if may_iterate && lacks_termination_proof(induction.pair(), plan.loops, invariant) {
                let subject = Subject::RelationalInvariant(index, Stage::Step, Claim::Ends);
                return Ok(Conclusion::Failed(subject));
            }
        }

        let mut required = conditions.obligations.clone();
        required.retain(|obligation| optional_claim(obligation).is_none());
        // The first failure tells the search what to repair, so the likely root causes go first.
        required.sort_by_key(|obligation| match obligation.subject {
            Subject::RelationalInvariant(.., Claim::Rule(Side::Target, _)) => 0,
            Subject::RelationalInvariant(.., Claim::Memory) | Subject::Behaviour => 2,
            Subject::Claim(..) => 3,
            _ => 1,
        });
        for obligation in &required {
            if !induction.discharge(&mut conditions, obligation, Effort::Full)? {
                return Ok(Conclusion::Failed(obligation.subject));
            }
        }

        let method = if passages.is_empty() {
            induction.solver.hardest.max(Method::Diagram)
        } else {
            Method::Induction
        };
        induction.proved = Some((plan, method));
        Ok(Conclusion::Proved(passages.keys().copied().collect()))
    }

    /// A `Rule::Varying` that [`Induction::varying_rule`] did not hand out for its value. The
    /// encoder assumes that nothing else constrains the lanes of such a rule.
    fn foreign_varying_rule(&self) -> Option<Subject> {
        for (index, invariant) in self.plan.invariants.iter().enumerate() {
            for side in Side::BOTH {
                for carried in &invariant.carried[side] {
                    let is_handed_out = || {
                        let entry = (index, carried.id, carried.rule.clone());
                        side == Side::Target && self.induction.varying_rules.contains(&entry)
                    };
                    if matches!(carried.rule, Rule::Varying(_)) && !is_handed_out() {
                        let claim = Claim::Rule(side, carried.id);
                        return Some(Subject::RelationalInvariant(index, Stage::Base, claim));
                    }
                }
            }
        }
        None
    }
}
