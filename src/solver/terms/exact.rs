//! IEEE 754 arithmetic on bits, at any format: the exact result as a fraction, rounded once to nearest even.

use super::floats::{Direction, FloatOperator, Layout};
use super::fold::{negated, ones, power, truncated};
use dashu_int::ops::{BitTest, DivRem, SquareRootRem, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};

/// The size of a float.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Zero,
    /// An odd number times a power of two.
    Finite(UBig, i64),
    Infinite,
    NaN,
}

/// Whether it is negative, and its size.
type Number = (bool, Size);

fn finite(digits: UBig, scale: i64) -> Size {
    digits.trailing_zeros().map_or(Size::Zero, |zeros| {
        Size::Finite(&digits >> zeros, scale + zeros as i64)
    })
}

/// `digits` without its `dropped` lowest bits, rounded up if `up` says so for how they compare with a half.
fn shortened(
    digits: &UBig,
    dropped: usize,
    up: impl Fn(std::cmp::Ordering, &UBig) -> bool,
) -> UBig {
    let kept = digits >> dropped;
    let rest = digits - (&kept << dropped);
    let goes_up = !rest.is_zero() && up((rest << 1).cmp(&(UBig::ONE << dropped)), &kept);
    kept + u8::from(goes_up)
}

fn to_even(against_half: std::cmp::Ordering, kept: &UBig) -> bool {
    against_half.is_gt() || against_half.is_eq() && kept.bit(0)
}

impl Layout {
    /// The power of two that the least subnormal is.
    fn least_scale(self) -> i64 {
        3 - (1 << (self.exponent_bits() - 1)) - i64::from(self.precision)
    }

    fn infinity(self) -> UBig {
        ones(self.exponent_bits()) << (self.precision - 1) as usize
    }

    /// The one NaN that an operator gives.
    pub fn nan(self) -> UBig {
        self.infinity() | power(self.precision - 2)
    }

    pub fn decode(self, bits: &UBig) -> Number {
        let magnitude = truncated(bits.clone(), self.width - 1);
        let exponent: i64 = (&magnitude >> (self.precision - 1) as usize)
            .try_into()
            .unwrap_or_default();
        let size = match magnitude.cmp(&self.infinity()) {
            std::cmp::Ordering::Greater => Size::NaN,
            std::cmp::Ordering::Equal => Size::Infinite,
            _ if exponent == 0 => finite(magnitude, self.least_scale()),
            _ => finite(
                truncated(magnitude, self.precision - 1) | power(self.precision - 1),
                self.least_scale() + exponent - 1,
            ),
        };
        (bits.bit(self.width as usize - 1), size)
    }

    pub fn encode(self, (negative, size): &Number) -> UBig {
        let magnitude = match size {
            Size::NaN => return self.nan(),
            Size::Infinite => self.infinity(),
            Size::Zero => UBig::ZERO,
            Size::Finite(digits, scale) => {
                let unit = (scale + digits.bit_len() as i64 - i64::from(self.precision))
                    .max(self.least_scale());
                let units = shortened(
                    &(digits << (scale - unit).max(0) as usize),
                    (unit - scale).max(0) as usize,
                    to_even,
                );
                // The hidden bit, and any carry out of the significand, add themselves to the exponent.
                let exponent = UBig::from((unit - self.least_scale()) as u64);
                (units + (exponent << (self.precision - 1) as usize)).min(self.infinity())
            }
        };
        if *negative {
            magnitude | power(self.width - 1)
        } else {
            magnitude
        }
    }
}

fn sum(left: Number, right: Number) -> Number {
    match (&left.1, &right.1) {
        (Size::NaN, _) | (_, Size::NaN) => (false, Size::NaN),
        (Size::Infinite, Size::Infinite) if left.0 != right.0 => (false, Size::NaN),
        (Size::Zero, Size::Zero) => (left.0 && right.0, Size::Zero),
        (Size::Infinite, _) | (_, Size::Zero) => left,
        (_, Size::Infinite) | (Size::Zero, _) => right,
        (Size::Finite(a, a_scale), Size::Finite(b, b_scale)) => {
            let scale = *a_scale.min(b_scale);
            let aligned = |negative: bool, digits: &UBig, own: i64| {
                Sign::from(negative) * IBig::from(digits << (own - scale) as usize)
            };
            let total = aligned(left.0, a, *a_scale) + aligned(right.0, b, *b_scale);
            (total < IBig::ZERO, finite(total.unsigned_abs(), scale))
        }
    }
}

fn product(left: Number, right: Number) -> Number {
    let size = match (left.1, right.1) {
        (Size::NaN, _)
        | (_, Size::NaN)
        | (Size::Zero, Size::Infinite)
        | (Size::Infinite, Size::Zero) => Size::NaN,
        (Size::Finite(a, a_scale), Size::Finite(b, b_scale)) => {
            Size::Finite(a * b, a_scale + b_scale)
        }
        (Size::Finite(..), other) | (other, _) => other,
    };
    (left.0 != right.0, size)
}

/// A quotient or a root with digits to spare. A last one that is set stands for all that is left over.
fn inexact((digits, rest): (UBig, UBig), scale: i64) -> Size {
    finite(digits << 1 | UBig::from(!rest.is_zero()), scale - 1)
}

/// `layout` is the result's, and `inner` is the width of the first operand.
pub fn apply(operator: FloatOperator, layout: Layout, inner: u32, operands: &[&UBig]) -> UBig {
    let (operand, spare) = (
        |at: usize| layout.decode(operands[at]),
        layout.precision as usize + 2,
    );
    let result = match operator {
        FloatOperator::WithNaN => {
            return operands[usize::from((operand(0).1, operand(1).1) == (Size::NaN, Size::NaN))]
                .clone();
        }
        FloatOperator::Convert(precision) => Layout {
            width: inner,
            precision,
        }
        .decode(operands[0]),
        FloatOperator::FromSigned if operands[0].bit(inner as usize - 1) => {
            (true, finite(negated(operands[0], inner), 0))
        }
        FloatOperator::FromSigned => (false, finite(operands[0].clone(), 0)),
        FloatOperator::Add => sum(operand(0), operand(1)),
        FloatOperator::Mul => product(operand(0), operand(1)),
        FloatOperator::Fma => sum(product(operand(0), operand(1)), operand(2)),
        FloatOperator::Div => match (operand(0), operand(1)) {
            ((a_sign, Size::Finite(a, a_scale)), (b_sign, Size::Finite(b, b_scale))) => {
                let shift = spare + b.bit_len();
                (
                    a_sign != b_sign,
                    inexact((a << shift).div_rem(b), a_scale - b_scale - shift as i64),
                )
            }
            (left, (sign, Size::Zero)) => product(left, (sign, Size::Infinite)),
            (left, (sign, Size::Infinite)) => product(left, (sign, Size::Zero)),
            (left, right) => product(left, right),
        },
        FloatOperator::Rem => match (operand(0), operand(1).1) {
            ((_, Size::Infinite), _) | (_, Size::Zero | Size::NaN) => (false, Size::NaN),
            ((sign, Size::Finite(a, a_scale)), Size::Finite(b, b_scale)) => {
                let scale = a_scale.min(b_scale);
                (
                    sign,
                    finite(
                        (a << (a_scale - scale) as usize) % (b << (b_scale - scale) as usize),
                        scale,
                    ),
                )
            }
            (left, _) => left,
        },
        FloatOperator::Sqrt => match operand(0) {
            (true, Size::Finite(..) | Size::Infinite) => (false, Size::NaN),
            (_, Size::Finite(digits, scale)) => {
                let shift: i64 = 2 * spare as i64 + scale.rem_euclid(2);
                (
                    false,
                    inexact((digits << shift as usize).sqrt_rem(), (scale - shift) / 2),
                )
            }
            other => other,
        },
        FloatOperator::Round(direction) => match operand(0) {
            (negative, Size::Finite(digits, scale @ ..0)) => {
                let up = |against_half: std::cmp::Ordering, kept: &UBig| match direction {
                    Direction::NearestEven => to_even(against_half, kept),
                    Direction::NearestAway => against_half.is_ge(),
                    Direction::Up => !negative,
                    Direction::Down => negative,
                    Direction::TowardZero => false,
                };
                (negative, finite(shortened(&digits, -scale as usize, up), 0))
            }
            other => other,
        },
    };
    layout.encode(&result)
}
