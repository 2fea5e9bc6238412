//! The predicates on one or two values that InstCombine has names for.

use super::expression::signed;
use super::{Column, Float, FloatTest, Rows, ones};
use crate::ir::{Format, Op};

/// [`Predicate::name`] prints most of these variants' names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predicate {
    Equal,
    /// Unsigned less than.
    Below,
    /// Signed less than.
    Less,
    Negative,
    SignMask,
    PowerOf2,
    PowerOf2OrZero,
    NegatedPowerOf2,
    NegatedPowerOf2OrZero,
    Mask,
    MaskOrZero,
    ShiftedMask,
    NoCommonBits,
    Subset,
    /// `op` is `add`, `sub`, `mul` or `shl`.
    NoOverflow {
        op: Op,
        is_signed: bool,
    },
    Float(Format, FloatTest),
}

impl Predicate {
    /// Every predicate on integers, the simplest first.
    pub fn all() -> impl Iterator<Item = Predicate> {
        use Predicate::*;
        let overflows = [Op::Add, Op::Sub, Op::Mul, Op::Shl]
            .map(|op| [false, true].map(|is_signed| NoOverflow { op, is_signed }));
        [
            Equal,
            Below,
            Less,
            Negative,
            SignMask,
            PowerOf2,
            PowerOf2OrZero,
            Mask,
            MaskOrZero,
            NegatedPowerOf2,
            NegatedPowerOf2OrZero,
            ShiftedMask,
            NoCommonBits,
            Subset,
        ]
        .into_iter()
        .chain(overflows.into_iter().flatten())
    }

    pub fn operands(self) -> usize {
        use Predicate::*;
        if let Float(_, test) = self {
            return 1 + usize::from(test.name().is_none());
        }
        1 + usize::from(matches!(
            self,
            Equal | Below | Less | NoCommonBits | Subset | NoOverflow { .. }
        ))
    }

    pub fn is_symmetric(self) -> bool {
        use Predicate::*;
        matches!(
            self,
            Equal
                | NoCommonBits
                | Float(_, FloatTest::Equal)
                | NoOverflow {
                    op: Op::Add | Op::Mul,
                    ..
                }
        )
    }

    /// The rows on which it is true, and those on which it has no value.
    pub fn evaluate(self, [left, right]: [&Column; 2], widths: &[u32]) -> (Rows, Rows) {
        fn rows_where(
            left: &Column,
            right: &Column,
            widths: &[u32],
            test: impl Fn(u64, u64, u32) -> bool,
        ) -> Rows {
            Rows::of(
                left.bits
                    .iter()
                    .zip(&right.bits)
                    .zip(widths)
                    .map(|((a, b), width)| test(*a, *b, *width)),
            )
        }
        let is_mask = |a: u64| a & a.wrapping_add(1) == 0;
        let truth = match self {
            Predicate::Equal => rows_where(left, right, widths, |a, b, _| a == b),
            Predicate::Float(format, test) => rows_where(left, right, widths, |a, b, _| {
                let [a, b] = [a, b].map(|packed| Float { format, packed });
                test.holds(a, b)
            }),
            Predicate::Below => rows_where(left, right, widths, |a, b, _| a < b),
            Predicate::Less => {
                rows_where(left, right, widths, |a, b, w| signed(a, w) < signed(b, w))
            }
            Predicate::Negative => rows_where(left, right, widths, |a, _, w| signed(a, w) < 0),
            Predicate::SignMask => rows_where(left, right, widths, |a, _, w| a == 1 << (w - 1)),
            Predicate::PowerOf2 => rows_where(left, right, widths, |a, _, _| a.is_power_of_two()),
            Predicate::PowerOf2OrZero => {
                rows_where(left, right, widths, |a, _, _| a & a.wrapping_sub(1) == 0)
            }
            Predicate::NegatedPowerOf2 => rows_where(left, right, widths, |a, _, w| {
                a != 0 && is_mask(a ^ ones(w))
            }),
            Predicate::NegatedPowerOf2OrZero => {
                rows_where(left, right, widths, |a, _, w| is_mask(a ^ ones(w)))
            }
            Predicate::Mask => rows_where(left, right, widths, |a, _, _| a != 0 && is_mask(a)),
            Predicate::MaskOrZero => rows_where(left, right, widths, |a, _, _| is_mask(a)),
            Predicate::ShiftedMask => rows_where(left, right, widths, |a, _, _| {
                a != 0 && is_mask(a | (a - 1))
            }),
            Predicate::NoCommonBits => rows_where(left, right, widths, |a, b, _| a & b == 0),
            Predicate::Subset => rows_where(left, right, widths, |a, b, _| a & !b == 0),
            Predicate::NoOverflow { op, is_signed } => {
                rows_where(left, right, widths, |a, b, w| {
                    let read = |bits: u64| {
                        if is_signed {
                            i128::from(signed(bits, w))
                        } else {
                            bits.into()
                        }
                    };
                    let exact = match op {
                        Op::Add => read(a) + read(b),
                        Op::Sub => read(a) - read(b),
                        Op::Mul => read(a).wrapping_mul(read(b)),
                        _ => read(a) << b.min(63),
                    };
                    read(exact as u64 & ones(w)) == exact
                })
            }
        };
        let is_shift = matches!(self, Predicate::NoOverflow { op: Op::Shl, .. });
        let too_far = if is_shift {
            rows_where(left, right, widths, |_, b, w| b >= w.into())
        } else {
            Rows::NONE
        };
        (truth, too_far | left.undefined | right.undefined)
    }

    /// The operators that spell a comparison: as it is, negated, and both again with the operands
    /// swapped. An ordering of floats has no operator for its negation, which holds for a NaN.
    pub fn signs(self) -> Option<[&'static str; 4]> {
        match self {
            Predicate::Float(_, FloatTest::Less) => Some(["<", "<", ">", ">"]),
            Predicate::Float(_, FloatTest::LessOrEqual) => Some(["<=", "<=", ">=", ">="]),
            Predicate::Equal | Predicate::Float(_, FloatTest::Equal) => {
                Some(["==", "!=", "==", "!="])
            }
            Predicate::Below => Some(["u<", "u>=", "u>", "u<="]),
            Predicate::Less => Some(["s<", "s>=", "s>", "s<="]),
            _ => None,
        }
    }

    /// The name of a predicate that is not a comparison.
    pub fn name(self) -> String {
        match self {
            Predicate::NoCommonBits => "haveNoCommonBitsSet".into(),
            Predicate::Float(_, test) => test.name().unwrap_or_default().into(),
            Predicate::Subset => "isSubsetOf".into(),
            Predicate::NoOverflow { op, is_signed } => {
                format!(
                    "willNotOverflow{}{op:?}",
                    if is_signed { "Signed" } else { "Unsigned" }
                )
            }
            _ => format!("is{self:?}"),
        }
    }
}
