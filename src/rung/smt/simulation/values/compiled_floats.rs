//! Puts float arithmetic in one form for the ways in which a back end may compile it. The operations are
//! uninterpreted, so only equal forms are equal. The sign of a NaN is a choice anyway.

use super::Lane;
use super::scalars::Lanes;
use crate::ir::{Flags, Op};
use crate::rung::smt::simulation::{Simulator, Stop};
use crate::rung::smt::values::encodings::Operation;
use crate::solver::words::Fold;

impl Simulator<'_> {
    fn negated(&mut self, lane: Lane) -> Lane {
        let width = self.words.width(lane.bits);
        let sign = self.words.constant(width, 1 << (width - 1));
        Lane {
            bits: self.words.fold(Fold::Xor, &[lane.bits, sign]),
            ..lane
        }
    }

    /// One of `lane` and its negation, the same for both, and whether that is the negation.
    fn without_negation(&mut self, lane: Lane) -> (Lane, bool) {
        let negated = self.negated(lane);
        let is_negated = match self.words.signed_value(lane.bits) {
            Some(constant) => constant < 0,
            None => negated.bits < lane.bits,
        };
        (if is_negated { negated } else { lane }, is_negated)
    }

    pub(super) fn float_as_compiled(
        &mut self,
        operation: &Operation,
        operands: &[Lane],
    ) -> Result<Lanes, Stop> {
        let as_op = |op: Op| Operation {
            op,
            ..operation.clone()
        };
        let has_product = matches!(operation.op, Op::FMul | Op::FDiv | Op::Fma | Op::FMulAdd);
        if !has_product || operation.flags != Flags::NONE {
            return self.scalar_as_written(operation, operands);
        }
        // The source may fuse or not, and does as the target's processor would.
        if operation.op == Op::FMulAdd {
            if self.pair.target.operations().any(|it| it == Op::Fma) {
                return self.float_as_compiled(&as_op(Op::Fma), operands);
            }
            let product = self.float_as_compiled(&as_op(Op::FMul), &operands[..2])?[0];
            return self.scalar_as_written(&as_op(Op::FAdd), &[product, operands[2]]);
        }
        let [
            (mut first, is_first_negated),
            (mut second, is_second_negated),
        ] = [0, 1].map(|at| self.without_negation(operands[at]));
        let is_negated = is_first_negated != is_second_negated;
        let two = Some(1 << (self.words.width(first.bits) - 2));
        let order = |lane: Lane| (self.words.value(lane.bits) == two, lane.bits);
        if operation.op != Op::FDiv && order(first) > order(second) {
            (first, second) = (second, first);
        }
        let signed = if is_negated {
            self.negated(first)
        } else {
            first
        };
        let result = match operation.op {
            Op::Fma => return self.scalar_as_written(operation, &[signed, second, operands[2]]),
            Op::FMul if self.words.value(second.bits) == two && !self.may_be_undef(first) => {
                return self.scalar_as_written(&as_op(Op::FAdd), &[signed, signed]);
            }
            _ => self.scalar_as_written(operation, &[first, second])?[0],
        };
        Ok(Lanes::from_slice(&[if is_negated {
            self.negated(result)
        } else {
            result
        }]))
    }
}
