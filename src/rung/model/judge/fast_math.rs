//! Finds the violations that no rewrite under `reassoc`, `arcp`, `contract` or `afn` can explain.
//!
//! Such a rewrite is an identity of real numbers. So it keeps the result on an input where neither
//! function rounds, and where the numbers are so short that no other order of the operations would.
//! Nor does it make poison of a number.

use super::{Judge, Judgement};
use crate::ir::{Definition, Flag, Function, Scalar, Terminator, Type, ValueId};
use crate::rung::evidence::Kind;
use crate::runtime::budget::Exhausted;
use rustc_hash::FxHashSet;

/// What a rewrite of the source may change.
#[derive(Clone, Copy, PartialEq)]
pub enum Rewrites {
    Nothing,
    /// Which float it returns, but not whether that is poison.
    ReturnedNumber,
    Anything,
}

impl Rewrites {
    pub fn of(source: &Function) -> Rewrites {
        let flagged = source
            .computes()
            .filter(|(_, compute)| compute.allows_rewrites());
        let mut affected = FxHashSet::from_iter(flagged.map(|(id, _)| id));
        if affected.is_empty() {
            return Rewrites::Nothing;
        } else if source.blocks.len() > 1
            || source.result_attributes.nofpclass != 0
            || !matches!(source.blocks.raw[0].terminator, Terminator::Return(_))
        {
            return Rewrites::Anything;
        }
        let takes_any_number = |id: ValueId| {
            let value = &source.values[id];
            let flags = value.definition.flags();
            let has_attribute = value.definition.site().is_some_and(|site| {
                site.arguments
                    .iter()
                    .chain([&site.result])
                    .any(|it| it.nofpclass != 0)
            });
            matches!(
                value.definition,
                Definition::Compute(_) | Definition::Vector(_)
            ) && matches!(value.ty.element(), Type::Float(_))
                && !flags.has(Flag::Nnan)
                && !flags.has(Flag::Ninf)
                && !has_attribute
        };
        for id in source.instructions() {
            if source.values[id]
                .definition
                .operands()
                .iter()
                .any(|it| affected.contains(it))
            {
                affected.insert(id);
            }
        }
        if affected.into_iter().all(takes_any_number) {
            Rewrites::ReturnedNumber
        } else {
            Rewrites::Anything
        }
    }
}

impl Judge<'_> {
    /// Judges again an input on which the source's flags may be all that allows a violation of this
    /// kind.
    pub(super) fn judge_without_rewrites(
        &mut self,
        input: &[Scalar],
        kind: Kind,
    ) -> Result<Judgement, Exhausted> {
        if self.rewrites == Rewrites::Nothing {
            return Ok(Judgement::Suspect(kind));
        }
        let earlier = (
            std::mem::take(&mut self.source),
            std::mem::take(&mut self.target),
        );
        let mut has_rounded = false;
        for (runs, interpreter) in [&mut self.source, &mut self.target]
            .into_iter()
            .zip(&mut self.interpreters)
        {
            interpreter.has_rounded = Some(false);
            let result = runs.collect(interpreter, input, self.most_runs);
            has_rounded |= interpreter.has_rounded.take() != Some(false);
            result?;
        }
        match self.judge_runs()? {
            Judgement::Violated(kind)
                if !has_rounded
                    || kind == Kind::Poison && self.rewrites == Rewrites::ReturnedNumber =>
            {
                Ok(Judgement::Violated(kind))
            }
            _ => {
                (self.source, self.target) = earlier;
                Ok(Judgement::Suspect(kind))
            }
        }
    }
}
