//! The operators on floats. A float is a bitvector like any other.
//!
//! Each operator but `WithNaN` takes all NaNs alike, and gives only the one that `Layout::nan` names.

use super::{Operator, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub width: u32,
    /// The bits of the significand, the hidden one included.
    pub precision: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    NearestEven,
    NearestAway,
    Up,
    Down,
    TowardZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOperator {
    Add,
    Mul,
    Div,
    /// As C's `fmod`.
    Rem,
    Fma,
    Sqrt,
    /// To a whole number.
    Round(Direction),
    /// From a float of this precision.
    Convert(u32),
    FromSigned,
    /// The first operand or, if both are NaNs, the second.
    WithNaN,
}

impl Direction {
    pub const ALL: [Direction; 5] = [
        Direction::NearestEven,
        Direction::NearestAway,
        Direction::Up,
        Direction::Down,
        Direction::TowardZero,
    ];

    /// As in SMT-LIB.
    pub fn name(self) -> &'static str {
        ["RNE", "RNA", "RTP", "RTN", "RTZ"][self as usize]
    }
}

impl Layout {
    pub fn exponent_bits(self) -> u32 {
        self.width - self.precision
    }

    /// Whether each float of the other layout is one of this.
    pub fn holds(self, other: Layout) -> bool {
        self.precision >= other.precision && self.exponent_bits() >= other.exponent_bits()
    }

    /// Whether a sum, product, quotient or root of narrow floats, rounded to this and then to `narrow`, is as if
    /// rounded once (Figueroa, "When is double rounding innocuous?", 1995). The exponents must leave room too.
    pub(super) fn hides_rounding_for(self, narrow: Layout) -> bool {
        self.precision >= 2 * narrow.precision + 2
            && self.exponent_bits() >= narrow.exponent_bits() + 2
    }
}

impl Terms {
    pub fn float(&mut self, operator: FloatOperator, layout: Layout, operands: &[Term]) -> Term {
        self.make(
            Operator::Float(operator, layout.precision),
            layout.width,
            operands,
        )
    }

    pub fn convert(&mut self, term: Term, from: Layout, to: Layout) -> Term {
        self.float(FloatOperator::Convert(from.precision), to, &[term])
    }
}
