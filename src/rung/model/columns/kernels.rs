//! The common integer operations on a column of machine words, written so that they vectorise.
//! A test compares each kernel with [`scalar::apply`](crate::rung::model::scalar::apply).

use crate::ir::{Flag, Op};
use crate::rung::model::scalar::Shape;
use multiversion::multiversion;

/// The rows of a column. Small enough that a function's columns stay in the first-level cache.
pub const ROWS: usize = 256;

/// A set of rows.
pub type Mask = [bool; ROWS];

/// One lane of one value, with a row for each input. The bits of a poison row mean nothing, but
/// they still fit the width.
#[derive(Clone)]
#[repr(align(64))]
pub struct Column {
    pub bits: [u64; ROWS],
    pub poison: Mask,
}

impl Column {
    pub fn filled(bits: u64, poison: bool) -> Column {
        Column {
            bits: [bits; ROWS],
            poison: [poison; ROWS],
        }
    }
}

pub fn ones(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// Fills `out`, and adds the rows with undefined behaviour to `undefined`. Returns false if the
/// operation has no kernel.
///
/// An operation with fewer than three operands ignores the rest.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx512cd", "x86_64+avx2"))]
pub fn apply(shape: Shape, operands: [&Column; 3], out: &mut Column, undefined: &mut Mask) -> bool {
    if shape.is_float() {
        return false;
    }
    let Shape {
        op,
        flags,
        width,
        result_width,
        ..
    } = shape;
    let [left, right, third] = operands;
    let all = ones(width);
    let sign = 1u64 << (width - 1);
    let spare = 64 - width;
    let kept = ones(result_width);
    let limit = u64::from(width);
    let signed = |bits: u64| (bits << spare) as i64 >> spare;
    let amount = |bits: u64| bits as u32 & 63;
    // Sets the bits of each row from the bits of its operands.
    macro_rules! value {
        (|$a:pat_param, $b:pat_param| $body:expr) => {
            for row in 0..ROWS {
                let ($a, $b) = (left.bits[row], right.bits[row]);
                out.bits[row] = ($body) as u64 & kept;
            }
        };
    }
    // If `$when` holds, poisons the rows whose operands and result satisfy `$body`.
    macro_rules! poison {
        ($when:expr, |$a:pat_param, $b:pat_param, $result:pat_param| $body:expr) => {
            if $when {
                for row in 0..ROWS {
                    let ($a, $b, $result) = (left.bits[row], right.bits[row], out.bits[row]);
                    out.poison[row] |= $body;
                }
            }
        };
    }
    let unary = matches!(
        op,
        Op::Trunc | Op::ZExt | Op::SExt | Op::BitCast | Op::CountOnes | Op::BitReverse
    );
    for row in 0..ROWS {
        out.poison[row] = left.poison[row] | (!unary & right.poison[row]);
    }
    let nuw = flags.has(Flag::Nuw);
    let nsw = flags.has(Flag::Nsw);
    let exact = flags.has(Flag::Exact);
    match op {
        Op::Add => {
            value!(|a, b| a.wrapping_add(b));
            poison!(nuw, |a, _, sum| sum < a);
            poison!(nsw, |a, b, sum| (a ^ sum) & (b ^ sum) & sign != 0);
        }
        Op::Sub => {
            value!(|a, b| a.wrapping_sub(b));
            poison!(nuw, |a, b, _| a < b);
            poison!(nsw, |a, b, difference| (a ^ b) & (a ^ difference) & sign
                != 0);
        }
        Op::Mul if width <= 32 || !(nuw || nsw) => {
            value!(|a, b| a.wrapping_mul(b));
            poison!(nuw, |a, b, product| a.wrapping_mul(b) != product);
            poison!(nsw, |a, b, product| signed(a).wrapping_mul(signed(b))
                != signed(product));
        }
        Op::UDiv | Op::URem | Op::SDiv | Op::SRem => {
            let is_signed = matches!(op, Op::SDiv | Op::SRem);
            for (row, undefined) in undefined.iter_mut().enumerate() {
                let overflows =
                    (right.bits[row] == all) & (left.poison[row] | (left.bits[row] == sign));
                *undefined |= right.poison[row] | (right.bits[row] == 0) | (is_signed & overflows);
            }
            match op {
                Op::UDiv => value!(|a, b| a / b.max(1)),
                Op::URem => value!(|a, b| a % b.max(1)),
                Op::SDiv => value!(|a, b| signed(a).wrapping_div(signed(b.max(1)))),
                _ => value!(|a, b| signed(a).wrapping_rem(signed(b.max(1)))),
            }
            poison!(exact, |a, b, quotient| quotient.wrapping_mul(b) & all != a);
        }
        Op::Shl | Op::LShr | Op::AShr => {
            match op {
                Op::Shl => value!(|a, b| a << amount(b)),
                Op::LShr => value!(|a, b| a >> amount(b)),
                _ => value!(|a, b| signed(a) >> amount(b)),
            }
            poison!(true, |_, b, _| b >= limit);
            poison!(nuw, |a, b, shifted| shifted >> amount(b) != a);
            poison!(nsw, |a, b, shifted| signed(shifted) >> amount(b)
                != signed(a));
            poison!(exact, |a, b, shifted| (shifted << amount(b)) & all != a);
        }
        Op::And => value!(|a, b| a & b),
        Op::Xor => value!(|a, b| a ^ b),
        Op::Or => {
            value!(|a, b| a | b);
            poison!(flags.has(Flag::Disjoint), |a, b, _| a & b != 0);
        }
        Op::Trunc | Op::ZExt | Op::BitCast => {
            let dropped = 64 - result_width;
            value!(|a, _| a);
            poison!(nuw, |a, _, low| a != low);
            poison!(nsw, |a, _, low| signed(a)
                != (low << dropped) as i64 >> dropped);
            poison!(flags.has(Flag::Nneg), |a, _, _| a & sign != 0);
        }
        Op::SExt => value!(|a, _| signed(a)),
        Op::Eq => value!(|a, b| a == b),
        Op::Ne => value!(|a, b| a != b),
        Op::Ugt => value!(|a, b| a > b),
        Op::Uge => value!(|a, b| a >= b),
        Op::Ult => value!(|a, b| a < b),
        Op::Ule => value!(|a, b| a <= b),
        Op::Sgt => value!(|a, b| a ^ sign > b ^ sign),
        Op::Sge => value!(|a, b| a ^ sign >= b ^ sign),
        Op::Slt => value!(|a, b| a ^ sign < b ^ sign),
        Op::Sle => value!(|a, b| a ^ sign <= b ^ sign),
        Op::Select => {
            for row in 0..ROWS {
                let then = left.bits[row] != 0;
                out.bits[row] = if then {
                    right.bits[row]
                } else {
                    third.bits[row]
                };
                out.poison[row] =
                    left.poison[row] | (then & right.poison[row]) | (!then & third.poison[row]);
            }
        }
        Op::UMax => value!(|a, b| a.max(b)),
        Op::UMin => value!(|a, b| a.min(b)),
        Op::SMax => value!(|a, b| signed(a).max(signed(b))),
        Op::SMin => value!(|a, b| signed(a).min(signed(b))),
        Op::Abs => {
            value!(|a, _| signed(a).wrapping_abs());
            poison!(true, |a, flag, _| (flag != 0) & (a == sign));
        }
        Op::CountOnes => value!(|a, _| a.count_ones()),
        Op::BitReverse => value!(|a, _| a.reverse_bits() >> spare),
        Op::LeadingZeros | Op::TrailingZeros => {
            match op {
                Op::LeadingZeros => value!(|a, _| a.leading_zeros() - spare),
                _ => value!(|a, _| a.trailing_zeros().min(width)),
            }
            poison!(true, |a, flag, _| (flag != 0) & (a == 0));
        }
        Op::UAddSat => value!(|a, b| a.saturating_add(b).min(all)),
        Op::USubSat => value!(|a, b| a.saturating_sub(b)),
        _ => return false,
    }
    poison!(flags.has(Flag::SameSign), |a, b, _| (a ^ b) & sign != 0);
    true
}
