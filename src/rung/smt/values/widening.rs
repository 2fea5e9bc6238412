//! Distributes `sext` and `zext` over arithmetic that is poison if it wraps.
//!
//! For example, `sext (add nsw %a, %b)` is encoded as `add (sext %a), (sext %b)`, which is equal
//! unless the result is poison. An index that one function computes in 32 bits and the other in 64
//! then becomes the same term.

use super::encodings::Operation;

use super::value::Lane;
use crate::ir::{Flag, Op};

use crate::solver::terms::{Operator, Term, Terms, with_stack};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Widening {
    /// The operator and the operands of each result that is poison if it wraps, so that a later
    /// `sext` or `zext` of it can be distributed over them. The flag in the key is true for signed
    /// wrapping (`nsw`) and false for unsigned (`nuw`).
    non_wrapping: FxHashMap<(Lane, bool), (Operator, [Lane; 2])>,
    /// Where a lane of the source was replaced by an equal lane of the target, this maps the
    /// replacement and the path condition back to the original lane. `rewrite` needs the original
    /// to look it up in `non_wrapping`.
    originals: FxHashMap<(Lane, Term), Lane>,
    /// Caches each extension by its operand, whether it is signed, and its width.
    extended: FxHashMap<(Lane, bool, u32), Term>,
}

impl Widening {
    pub fn note_replacement(&mut self, replacement: Lane, reached: Term, original: Lane) {
        if replacement != original {
            self.originals.insert((replacement, reached), original);
        }
    }

    /// Returns the `result` of an operation, rewritten if it is an extension of arithmetic that
    /// cannot wrap. If the operation is such arithmetic, remembers it for later extensions.
    pub fn rewrite(
        &mut self,
        terms: &mut Terms,
        reached: Term,
        operation: &Operation,
        operands: &[Lane],
        result: Lane,
    ) -> Lane {
        let Operation { op, flags, .. } = *operation;
        let operator = match op {
            Op::SExt | Op::ZExt => {
                let narrow = *self
                    .originals
                    .get(&(operands[0], reached))
                    .unwrap_or(&operands[0]);
                let is_signed = op == Op::SExt
                    || flags.has(Flag::Nneg) && self.non_wrapping.contains_key(&(narrow, true));
                if !self.non_wrapping.contains_key(&(narrow, is_signed)) {
                    return result;
                }
                let width = terms.width(result.bits);
                let bits = self.extend(terms, narrow, is_signed, width);
                return Lane { bits, ..result };
            }
            Op::Add | Op::Or => Operator::Add,
            Op::Sub => Operator::Sub,
            Op::Mul => Operator::Mul,
            Op::Shl if terms.value(operands[1].bits).is_some() => Operator::Shl,
            _ => return result,
        };
        // Simplification may have turned the result into an older term. Requiring operands that are
        // older still, or constant, keeps the recursion in `extend` finite.
        let is_older =
            |operand: &Lane| operand.bits < result.bits || terms.value(operand.bits).is_some();
        for (flag, is_signed) in [(Flag::Nsw, true), (Flag::Nuw, false)] {
            if (flags.has(flag) || flags.has(Flag::Disjoint))
                && operands.iter().all(is_older)
                && terms.value(result.bits).is_none()
            {
                self.non_wrapping
                    .entry((result, is_signed))
                    .or_insert((operator, [operands[0], operands[1]]));
            }
        }
        result
    }

    /// Extends `lane` to `width` bits, pushing the extension down to the operands of arithmetic
    /// that cannot wrap.
    fn extend(&mut self, terms: &mut Terms, lane: Lane, is_signed: bool, width: u32) -> Term {
        if let Some(known) = self.extended.get(&(lane, is_signed, width)) {
            return *known;
        }
        let extension = if is_signed {
            Operator::SignExtend
        } else {
            Operator::ZeroExtend
        };
        let result = match self.non_wrapping.get(&(lane, is_signed)).copied() {
            Some((operator, operands)) => {
                let [left, right] = operands
                    .map(|operand| with_stack(|| self.extend(terms, operand, is_signed, width)));
                terms.binary(operator, left, right)
            }
            None => terms.extend(extension, width, lane.bits),
        };
        self.extended.insert((lane, is_signed, width), result);
        result
    }
}
