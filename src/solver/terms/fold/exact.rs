//! IEEE 754 arithmetic in any format. Operands are decoded to exact numbers, and the exact result
//! is rounded once.

use super::{negated, ones, power, truncated};
use crate::solver::terms::floats::{FloatLayout, FloatOperator, RoundingMode};
use dashu_int::ops::{BitTest, DivRem, SquareRootRem, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};
use std::cmp::Ordering;

/// The magnitude of a float.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Magnitude {
    Zero,
    /// `Finite(digits, scale)` is `digits * 2^scale`. `digits` is odd, which makes it canonical.
    Finite(UBig, i64),
    Infinite,
    NaN,
}

/// Whether a float is negative, and its magnitude.
type Number = (bool, Magnitude);

const NAN: Number = (false, Magnitude::NaN);

/// The magnitude `digits * 2^scale`, for any `digits`.
fn finite(digits: UBig, scale: i64) -> Magnitude {
    match digits.trailing_zeros() {
        Some(zeros) => Magnitude::Finite(digits >> zeros, scale + zeros as i64),
        None => Magnitude::Zero,
    }
}

/// Drops the low `dropped` bits of the digits of a number with this sign, and rounds the rest.
fn round_off(digits: &UBig, dropped: usize, mode: RoundingMode, is_negative: bool) -> UBig {
    let kept = digits >> dropped;
    let lost = digits - (&kept << dropped);
    if lost.is_zero() {
        return kept;
    }
    let against_half = (lost << 1).cmp(&(UBig::ONE << dropped));
    let increments = match mode {
        RoundingMode::NearestEven => against_half.is_gt() || against_half.is_eq() && kept.bit(0),
        RoundingMode::NearestAway => against_half.is_ge(),
        RoundingMode::Up => !is_negative,
        RoundingMode::Down => is_negative,
        RoundingMode::TowardZero => false,
    };
    kept + u8::from(increments)
}

impl FloatLayout {
    /// The smallest subnormal is two to this power.
    fn least_scale(self) -> i64 {
        3 - (1 << (self.exponent_bits() - 1)) - i64::from(self.precision)
    }

    fn infinity(self) -> UBig {
        ones(self.exponent_bits()) << (self.precision - 1) as usize
    }

    /// The NaN that float operators produce: positive and quiet, with no payload.
    pub fn nan(self) -> UBig {
        self.infinity() | power(self.precision - 2)
    }

    pub fn decode(self, bits: &UBig) -> Number {
        let fraction_bits = self.precision - 1;
        let magnitude = truncated(bits.clone(), self.width - 1);
        let exponent = i64::try_from(&magnitude >> fraction_bits as usize).unwrap_or_default();
        let size = match magnitude.cmp(&self.infinity()) {
            Ordering::Greater => Magnitude::NaN,
            Ordering::Equal => Magnitude::Infinite,
            Ordering::Less if exponent == 0 => finite(magnitude, self.least_scale()),
            Ordering::Less => {
                let significand = truncated(magnitude, fraction_bits) | power(fraction_bits);
                finite(significand, self.least_scale() + exponent - 1)
            }
        };
        (bits.bit(self.width as usize - 1), size)
    }

    /// The bits of the nearest float, with ties to even.
    pub fn encode(self, number: &Number) -> UBig {
        self.rounded(number, RoundingMode::NearestEven)
    }

    fn rounded(self, (is_negative, size): &Number, mode: RoundingMode) -> UBig {
        let magnitude = match size {
            Magnitude::NaN => return self.nan(),
            Magnitude::Infinite => self.infinity(),
            Magnitude::Zero => UBig::ZERO,
            Magnitude::Finite(digits, scale) => {
                // The last place of the result is worth `2^unit`.
                let top = scale + digits.bit_len() as i64;
                let unit = (top - i64::from(self.precision)).max(self.least_scale());
                let padded = digits << (scale - unit).max(0) as usize;
                let dropped = (unit - scale).max(0) as usize;
                let significand = round_off(&padded, dropped, mode, *is_negative);
                // The implicit bit, and any carry from rounding, add themselves to the exponent.
                let exponent = UBig::from((unit - self.least_scale()) as u64);
                let truncates = match mode {
                    RoundingMode::NearestEven | RoundingMode::NearestAway => false,
                    RoundingMode::Up => *is_negative,
                    RoundingMode::Down => !is_negative,
                    RoundingMode::TowardZero => true,
                };
                (significand + (exponent << (self.precision - 1) as usize))
                    .min(self.infinity() - u8::from(truncates))
            }
        };
        if *is_negative {
            magnitude | power(self.width - 1)
        } else {
            magnitude
        }
    }
}

fn sum((a_negative, a): Number, (b_negative, b): Number) -> Number {
    match (a, b) {
        (Magnitude::NaN, _) | (_, Magnitude::NaN) => NAN,
        (Magnitude::Infinite, Magnitude::Infinite) if a_negative != b_negative => NAN,
        (Magnitude::Zero, Magnitude::Zero) => (a_negative && b_negative, Magnitude::Zero),
        (a @ Magnitude::Infinite, _) | (a, Magnitude::Zero) => (a_negative, a),
        (_, b @ Magnitude::Infinite) | (Magnitude::Zero, b) => (b_negative, b),
        (Magnitude::Finite(a, a_scale), Magnitude::Finite(b, b_scale)) => {
            let scale = a_scale.min(b_scale);
            let a = Sign::from(a_negative) * IBig::from(a << (a_scale - scale) as usize);
            let b = Sign::from(b_negative) * IBig::from(b << (b_scale - scale) as usize);
            let total = a + b;
            (total < IBig::ZERO, finite(total.unsigned_abs(), scale))
        }
    }
}

/// A sum that cancels is -0 when rounding down, and +0 otherwise.
fn sum_in(mode: RoundingMode, a: Number, b: Number) -> Number {
    let negated = |(is_negative, size): Number| (!is_negative, size);
    if mode == RoundingMode::Down {
        negated(sum(negated(a), negated(b)))
    } else {
        sum(a, b)
    }
}

fn product((a_negative, a): Number, (b_negative, b): Number) -> Number {
    let size = match (a, b) {
        (Magnitude::NaN, _) | (_, Magnitude::NaN) => Magnitude::NaN,
        (Magnitude::Zero, Magnitude::Infinite) | (Magnitude::Infinite, Magnitude::Zero) => {
            Magnitude::NaN
        }
        (Magnitude::Finite(a, a_scale), Magnitude::Finite(b, b_scale)) => {
            Magnitude::Finite(a * b, a_scale + b_scale)
        }
        (Magnitude::Finite(..), zero_or_infinite) | (zero_or_infinite, _) => zero_or_infinite,
    };
    (a_negative != b_negative, size)
}

/// A truncated quotient or root, with a sticky bit appended that is set if there is a remainder.
/// It rounds as the exact value would, provided that `digits` is longer than the precision.
fn with_sticky_bit((digits, remainder): (UBig, UBig), scale: i64) -> Magnitude {
    finite(digits << 1 | UBig::from(!remainder.is_zero()), scale - 1)
}

/// The quotient, to at least `precision` bits.
fn quotient(dividend: Number, divisor: Number, precision: usize) -> Number {
    match (dividend, divisor) {
        (
            (a_negative, Magnitude::Finite(a, a_scale)),
            (b_negative, Magnitude::Finite(b, b_scale)),
        ) => {
            let shift = precision + b.bit_len();
            let scale = a_scale - b_scale - shift as i64;
            let size = with_sticky_bit((a << shift).div_rem(b), scale);
            (a_negative != b_negative, size)
        }
        (dividend, (sign, Magnitude::Zero)) => product(dividend, (sign, Magnitude::Infinite)),
        (dividend, (sign, Magnitude::Infinite)) => product(dividend, (sign, Magnitude::Zero)),
        // One is a NaN, or else a zero or an infinity is divided by a finite number.
        (dividend, divisor) => product(dividend, divisor),
    }
}

fn remainder(dividend: Number, (_, divisor): Number) -> Number {
    match (dividend, divisor) {
        ((_, Magnitude::Infinite), _) | (_, Magnitude::Zero | Magnitude::NaN) => NAN,
        ((is_negative, Magnitude::Finite(a, a_scale)), Magnitude::Finite(b, b_scale)) => {
            let scale = a_scale.min(b_scale);
            let digits = (a << (a_scale - scale) as usize) % (b << (b_scale - scale) as usize);
            (is_negative, finite(digits, scale))
        }
        (dividend, _) => dividend,
    }
}

/// The square root, to at least `precision` bits.
fn square_root(number: Number, precision: usize) -> Number {
    match number {
        (true, Magnitude::Finite(..) | Magnitude::Infinite) => NAN,
        (false, Magnitude::Finite(digits, scale)) => {
            // The shift leaves an even scale, which can be halved.
            let shift = 2 * precision as i64 + scale.rem_euclid(2);
            let root = (digits << shift as usize).sqrt_rem();
            (false, with_sticky_bit(root, (scale - shift) / 2))
        }
        unchanged => unchanged,
    }
}

fn round_to_integral(number: Number, mode: RoundingMode) -> Number {
    match number {
        (is_negative, Magnitude::Finite(digits, scale @ ..0)) => {
            let integer = round_off(&digits, -scale as usize, mode, is_negative);
            (is_negative, finite(integer, 0))
        }
        unchanged => unchanged,
    }
}

/// Applies an operator whose result has `layout`, and whose first operand has `operand_width` bits.
pub fn apply(
    operator: FloatOperator,
    layout: FloatLayout,
    operand_width: u32,
    operands: &[&UBig],
) -> UBig {
    let operand = |index: usize| layout.decode(operands[index]);
    let working_precision = layout.precision as usize + 2;
    let (operator, mode) = operator.without_rounding();
    let result = match operator {
        FloatOperator::Directed(..) => unreachable!("the rounding has been taken off"),
        FloatOperator::WithNaN => {
            let is_nan = |index: usize| matches!(operand(index), (_, Magnitude::NaN));
            return operands[if is_nan(0) && is_nan(1) { 1 } else { 0 }].clone();
        }
        FloatOperator::Convert(precision) => {
            let width = operand_width;
            FloatLayout { width, precision }.decode(operands[0])
        }
        FloatOperator::FromSigned if operands[0].bit(operand_width as usize - 1) => {
            (true, finite(negated(operands[0], operand_width), 0))
        }
        FloatOperator::FromSigned => (false, finite(operands[0].clone(), 0)),
        FloatOperator::Add => sum_in(mode, operand(0), operand(1)),
        FloatOperator::Mul => product(operand(0), operand(1)),
        FloatOperator::Fma => sum_in(mode, product(operand(0), operand(1)), operand(2)),
        FloatOperator::Div => quotient(operand(0), operand(1), working_precision),
        FloatOperator::Rem => remainder(operand(0), operand(1)),
        FloatOperator::Sqrt => square_root(operand(0), working_precision),
        FloatOperator::Round(mode) => round_to_integral(operand(0), mode),
    };
    layout.rounded(&result, mode)
}
