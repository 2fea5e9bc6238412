//! Moves an extension inside a sum or a product that is poison if it wraps around.
//!
//! An index that one function computes at 32 bits and the other at 64 is then the same term.

use super::Encoder;
use super::values::Lane;
use crate::ir::{Flag, Flags, Op};
use crate::solver::decide::{implication, is_product};
use crate::solver::terms::{Operator, TRUE, Term, deeper};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Widening {
    /// For a lane and a sign, the operation that gives it exactly unless it is poison.
    exact: FxHashMap<(Lane, bool), (Operator, [Lane; 2])>,
    /// For a lane that is a twin where some condition holds, the lane that it stands for.
    originals: FxHashMap<(Lane, Term), Lane>,
    widened: FxHashMap<(Lane, bool, u32), Term>,
}

impl Widening {
    pub fn note_twin(&mut self, twin: Lane, reached: Term, original: Lane) {
        self.originals
            .extend((twin != original).then_some(((twin, reached), original)));
    }
}

impl Encoder<'_> {
    /// The result of an operation, with other bits if it is such an extension.
    pub(super) fn widen(
        &mut self,
        (op, flags): (Op, Flags),
        operands: &[Lane],
        result: Lane,
    ) -> Lane {
        let original = |own: &Lane| self.widening.originals.get(&(*own, self.reached)).copied();
        let first = original(&operands[0]).unwrap_or(operands[0]);
        let operator = match op {
            Op::SExt | Op::ZExt => {
                let is_signed = op == Op::SExt
                    || flags.has(Flag::Nneg) && self.widening.exact.contains_key(&(first, true));
                let is_known = self.widening.exact.contains_key(&(first, is_signed));
                return if is_known {
                    Lane {
                        bits: self.widened(first, is_signed, self.terms.width(result.bits)),
                        ..result
                    }
                } else {
                    result
                };
            }
            Op::Add | Op::Or => Operator::Add,
            Op::Sub => Operator::Sub,
            Op::Mul => Operator::Mul,
            Op::Shl if self.terms.value(operands[1].bits).is_some() => Operator::Shl,
            _ => return result,
        };
        for (flag, is_signed) in [(Flag::Nsw, true), (Flag::Nuw, false)] {
            let is_older =
                |own: &Lane| own.bits < result.bits || self.terms.value(own.bits).is_some();
            if (flags.has(flag) || flags.has(Flag::Disjoint))
                && operands.iter().all(is_older)
                && self.terms.value(result.bits).is_none()
            {
                self.widening
                    .exact
                    .entry((result, is_signed))
                    .or_insert((operator, [operands[0], operands[1]]));
            }
        }
        result
    }

    fn widened(&mut self, lane: Lane, is_signed: bool, width: u32) -> Term {
        if let Some(known) = self.widening.widened.get(&(lane, is_signed, width)) {
            return *known;
        }
        let extension = if is_signed {
            Operator::SignExtend
        } else {
            Operator::ZeroExtend
        };
        let result = match self.widening.exact.get(&(lane, is_signed)).copied() {
            Some((operator, operands)) => {
                let [own, other] =
                    operands.map(|own| deeper(|| self.widened(own, is_signed, width)));
                let wide = self.terms.binary(operator, own, other);
                if is_product(self.terms, wide) {
                    // The lemmas of a product need to know that its factors are small.
                    for (narrow, wide) in [(lane, wide), (operands[0], own), (operands[1], other)] {
                        self.note_extension(narrow, extension, wide);
                    }
                }
                wide
            }
            None => self.terms.extend(extension, width, lane.bits),
        };
        self.widening
            .widened
            .insert((lane, is_signed, width), result);
        result
    }

    fn note_extension(&mut self, lane: Lane, extension: Operator, wide: Term) {
        let Some(induction) = self.induction.as_mut() else {
            return;
        };
        let extended = self
            .terms
            .extend(extension, self.terms.width(wide), lane.bits);
        let (is_exact, is_defined) = (
            self.terms.equal(extended, wide),
            self.terms.not(lane.poison),
        );
        let lemma = implication(self.terms, is_defined, is_exact);
        if lemma != TRUE {
            induction
                .own
                .context
                .assume_invariant(self.terms, TRUE, lemma);
            induction.own.lemmas.push(lemma);
        }
    }
}
