//! Guards the solver's proofs against undef in memory or from a callee, which it does not encode.
//!
//! Such an undef matters if the target uses a loaded value more often than the source: `%v + %v`
//! does not refine `2 * %v` when `%v` is undef.

use super::Validation;
use crate::ir::{Definition, Function, MemoryOp, Scalar, Type, ValueId};
use crate::proof::options::Options;
use crate::proof::smt::{SmtAnswer, SmtChecker};
use crate::runtime::budget::Budget;
use std::time::Instant;

/// Replaces the result of each load and call by `undef`, unless it is `noundef` or has a pointer.
fn with_undef_results(function: &Function) -> Function {
    let may_be_undef = |id: &ValueId| {
        let value = &function.values[*id];
        let is_call_or_load = matches!(value.definition, Definition::Call(_))
            || matches!(value.definition.memory_op(), Some(MemoryOp::Load(_)));
        is_call_or_load
            && value.ty != Type::Void
            && !value.ty.has_part(&|part| part.space().is_some())
            && !function
                .attributes_at(*id, None)
                .iter()
                .any(|attributes| attributes.noundef)
    };
    let mut changed = function.clone();
    for id in function.instructions().filter(may_be_undef) {
        let undef = changed.add_constant(&function.values[id].ty, Scalar::Undef);
        changed.replace_uses(id, undef);
    }
    changed
}

impl Validation<'_> {
    /// Looks for a violation that needs undef in memory. The model must have run first. A proof by
    /// the solver stays blocked unless this shows such undef to be harmless.
    pub fn check_undef_in_memory(&mut self, solver_budget: &Budget) {
        if self.model_result.is_none() || self.has_certain_violation() {
            return;
        }
        // The identity rule holds for such undef too, and machine code finds some bits in its place.
        if self.pair.is_machine_code() || self.pair.source.is_identical_to(&self.pair.target) {
            self.may_spread_undef = false;
            return;
        }
        let is_proved =
            matches!(&self.smt_answer, Some(SmtAnswer::Proved(proof)) if proof.may_spread_undef);
        self.may_spread_undef = is_proved && self.model.may_spread_undef();
        // A counterexample to the changed pair only tells the model where to look first.
        let mut hint = None;
        if self.may_spread_undef {
            match self.solve_with_undef_results(solver_budget) {
                SmtAnswer::Proved(_) => self.may_spread_undef = false,
                SmtAnswer::Refuted(candidate) => hint = Some(candidate),
                SmtAnswer::Bounded(_) | SmtAnswer::Unknown(_) => {}
            }
        }
        let start = Instant::now();
        let share = self.smt.search.shares().undef_sample;
        if let Some(result) = self.model.sample_undef(hint, share, &self.budget) {
            self.stats.record("undef in memory", start);
            self.merge_model_result(result);
        }
    }

    fn solve_with_undef_results(&mut self, budget: &Budget) -> SmtAnswer {
        let options = Options {
            deepens: false,
            ..self.options.clone()
        };
        let smt = SmtChecker {
            pair: &self.pair.changed(with_undef_results),
            options: &options,
            ..self.smt
        };
        smt.prove(&[], budget, &mut self.stats)
    }
}
