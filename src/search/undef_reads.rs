//! Looks for a violation that needs undef in memory or from a callee, which the solver's proof leaves out.

use super::climb::Climb;
use super::symbolic::{Answer, Smt};
use crate::ir::{Definition, Function, MemoryOp, Scalar, Type, ValueId};
use std::time::Instant;

/// With undef in the place of each number that it loads or is given by a callee.
fn with_undef_reads(function: &Function) -> Function {
    let is_read = |id: &ValueId| {
        let (definition, ty) = (&function.values[*id].definition, &function.values[*id].ty);
        (matches!(definition, Definition::Call(_))
            || matches!(definition.memory_op(), Some(MemoryOp::Load(_))))
            && *ty != Type::Void
            && !ty.has_part(&|part| part.space().is_some())
            && !function
                .attributes_at(*id, None)
                .iter()
                .any(|attributes| attributes.noundef)
    };
    let mut changed = function.clone();
    for id in function.instructions().filter(is_read) {
        let undef = changed.add_constant(&function.values[id].ty, Scalar::Undef);
        changed.replace_uses(id, undef);
    }
    changed
}

impl Climb<'_> {
    /// What the solver says once every such value is undef. A lead is only a guess at where to look.
    fn with_all_undef(&mut self) -> Option<Answer> {
        let is_proved = matches!(self.answer, Some(Answer::Proved(_)));
        let pair = (is_proved && self.model.may_spread_undef())
            .then(|| self.pair.changed(with_undef_reads))?;
        let smt = Smt {
            pair: &pair,
            deepens: false,
            ..self.smt
        };
        Some(smt.prove(
            &[],
            &self.budget.slice(self.budget.left() / 3 * 2),
            &mut self.stats,
        ))
    }

    /// A proof in lockstep covers such undef itself.
    pub fn sample_undef(&mut self) {
        let has_lead = self
            .tally
            .as_ref()
            .is_none_or(|tally| !tally.candidates.is_empty());
        let is_refuted = matches!(&self.answer, Some(Answer::Refuted(candidate)) if candidate.hints.behaviour.is_some());
        if has_lead
            || is_refuted
            || self.lockstep.is_some()
            || self.pair.source.is_identical_to(&self.pair.target)
        {
            return;
        }
        let answer = self.with_all_undef();
        self.may_spread_undef = answer
            .as_ref()
            .is_some_and(|answer| !matches!(answer, Answer::Proved(_)));
        let (start, aim) = (
            Instant::now(),
            if let Some(Answer::Refuted(candidate)) = answer {
                Some(candidate)
            } else {
                None
            },
        );
        if let Some(tally) = self.model.sample_undef(aim, &self.budget) {
            self.stats.record("undef in memory", start);
            self.keep(tally);
        }
    }
}
