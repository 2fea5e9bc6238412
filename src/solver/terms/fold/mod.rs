//! Constant folding: applies an operator to values, by SMT-LIB's definitions. A bit-vector value is
//! an unsigned number below `2^width`.

pub mod exact;

use super::{FloatLayout, Operator, Unknown};
use dashu_int::{UBig, ops::BitTest};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// The low `width` bits of `bits`.
pub fn truncated(mut bits: UBig, width: u32) -> UBig {
    bits.clear_high_bits(width as usize);
    bits
}

/// `2^exponent`.
pub fn power(exponent: u32) -> UBig {
    UBig::ONE << exponent as usize
}

/// The value with all `width` bits set.
pub fn ones(width: u32) -> UBig {
    power(width) - UBig::ONE
}

/// The two's complement of `bits`.
pub fn negated(bits: &UBig, width: u32) -> UBig {
    truncated(power(width) - bits, width)
}

/// Applies an operator whose result has `width` bits, and whose first operand has `operand_width`.
pub fn apply(operator: Operator, width: u32, operand_width: u32, operands: &[&UBig]) -> UBig {
    use Operator::*;
    let a = operands[0];
    let b = operands[operands.len() - 1];
    let is_negative = |bits: &UBig| bits.bit(operand_width as usize - 1);
    let magnitude = |bits: &UBig| {
        if is_negative(bits) {
            negated(bits, operand_width)
        } else {
            bits.clone()
        }
    };
    let negated_if = |negate: bool, bits: UBig| if negate { negated(&bits, width) } else { bits };
    let signs_differ = || is_negative(a) != is_negative(b);
    let quotient = |a: &UBig, b: &UBig| if b.is_zero() { ones(width) } else { a / b };
    let remainder = |a: &UBig, b: &UBig| if b.is_zero() { a.clone() } else { a % b };
    let amount = || usize::try_from(b).unwrap_or(usize::MAX).min(width as usize);
    let bits = match operator {
        Not => a ^ ones(width),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Add => a + b,
        Sub => a + negated(b, width),
        Mul => a * b,
        UDiv => quotient(a, b),
        URem => remainder(a, b),
        SDiv => negated_if(signs_differ(), quotient(&magnitude(a), &magnitude(b))),
        SRem => negated_if(is_negative(a), remainder(&magnitude(a), &magnitude(b))),
        Shl => a << amount(),
        AShr if is_negative(a) => ((a ^ ones(width)) >> amount()) ^ ones(width),
        LShr | AShr => a >> amount(),
        Concat => a << (width - operand_width) as usize | b,
        Extract(low) => a >> low as usize,
        SignExtend if is_negative(a) => a | (ones(width) ^ ones(operand_width)),
        ZeroExtend | SignExtend => a.clone(),
        Equal => (a == b).into(),
        ULess => (a < b).into(),
        SLess => ((!is_negative(a), a) < (!is_negative(b), b)).into(),
        UMulOverflows => ((a * b).bit_len() > operand_width as usize).into(),
        SMulOverflows => {
            // A negative product may be one larger in magnitude than a positive one.
            let too_large = power(operand_width - 1) + u8::from(signs_differ());
            (magnitude(a) * magnitude(b) >= too_large).into()
        }
        Ite => operands[if a.is_one() { 1 } else { 2 }].clone(),
        Float(operator, precision) => {
            let layout = FloatLayout { width, precision };
            exact::apply(operator, layout, operand_width, operands)
        }
        Apply(function) => arbitrary_result(function, width, operands),
        Constant(_) | Variable(_) => unreachable!("{operator:?} has no operands"),
    };
    truncated(bits, width)
}

/// A pseudo-random result that depends only on the function and its operands.
fn arbitrary_result(function: Unknown, width: u32, operands: &[&UBig]) -> UBig {
    let mut rng = fastrand::Rng::with_seed(FxBuildHasher.hash_one((function, operands)));
    // Read as floats, the two special results are a zero and a NaN.
    match rng.u8(..8) {
        0 if width > 1 => UBig::ZERO,
        1 if width > 1 => ones(width),
        _ => {
            let words: Vec<u64> = (0..width.div_ceil(64)).map(|_| rng.u64(..)).collect();
            UBig::from_words(&words)
        }
    }
}
