//! The operators on floats. A float is an ordinary bit-vector term, which they read as IEEE 754.
//!
//! All but `Directed` round to nearest even. All but `WithNaN` ignore the sign and payload of a NaN
//! operand, and produce only the NaN that [`FloatLayout::nan`] returns.

use super::{Operator, Term, Terms};

/// An IEEE 754 binary format. LLVM's `float` has a width of 32 and a precision of 24.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatLayout {
    pub width: u32,
    /// The number of bits in the significand, including the implicit one.
    pub precision: u32,
}

/// A rounding mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RoundingMode {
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
    /// C's `fmod`, which is LLVM's `frem`.
    Rem,
    Fma,
    Sqrt,
    /// Rounds to an integral value.
    Round(RoundingMode),
    /// Converts from a float of this precision. A conversion to the same layout changes only NaNs.
    Convert(u32),
    /// Converts from a signed integer.
    FromSigned,
    /// The second operand if both are NaNs, and otherwise the first. It gives a result the NaN bits
    /// that the run has chosen.
    WithNaN,
    /// Rounds in another mode. It is an operator of its own, so that no rule about the others
    /// applies to it.
    Directed(Arithmetic, RoundingMode),
}

/// The operators whose result depends on the rounding mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Mul,
    Div,
    Fma,
    Sqrt,
    Convert(u32),
    FromSigned,
}

impl FloatOperator {
    /// The same operator in another rounding mode, if it rounds.
    pub fn rounding(self, mode: RoundingMode) -> FloatOperator {
        let arithmetic = match self {
            _ if mode == RoundingMode::NearestEven => return self,
            Self::Add => Arithmetic::Add,
            Self::Mul => Arithmetic::Mul,
            Self::Div => Arithmetic::Div,
            Self::Fma => Arithmetic::Fma,
            Self::Sqrt => Arithmetic::Sqrt,
            Self::Convert(precision) => Arithmetic::Convert(precision),
            Self::FromSigned => Arithmetic::FromSigned,
            Self::Rem | Self::Round(_) | Self::WithNaN | Self::Directed(..) => return self,
        };
        Self::Directed(arithmetic, mode)
    }

    /// The inverse of [`Self::rounding`].
    pub fn without_rounding(self) -> (FloatOperator, RoundingMode) {
        let Self::Directed(arithmetic, mode) = self else {
            return (self, RoundingMode::NearestEven);
        };
        let operator = match arithmetic {
            Arithmetic::Add => Self::Add,
            Arithmetic::Mul => Self::Mul,
            Arithmetic::Div => Self::Div,
            Arithmetic::Fma => Self::Fma,
            Arithmetic::Sqrt => Self::Sqrt,
            Arithmetic::Convert(precision) => Self::Convert(precision),
            Arithmetic::FromSigned => Self::FromSigned,
        };
        (operator, mode)
    }

    /// Whether the first two operands can be swapped.
    pub(super) fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::Fma)
    }
}

impl RoundingMode {
    pub const ALL: [RoundingMode; 5] = [
        RoundingMode::NearestEven,
        RoundingMode::NearestAway,
        RoundingMode::Up,
        RoundingMode::Down,
        RoundingMode::TowardZero,
    ];

    /// Its name in SMT-LIB.
    pub fn name(self) -> &'static str {
        match self {
            RoundingMode::NearestEven => "RNE",
            RoundingMode::NearestAway => "RNA",
            RoundingMode::Up => "RTP",
            RoundingMode::Down => "RTN",
            RoundingMode::TowardZero => "RTZ",
        }
    }
}

impl FloatLayout {
    pub fn exponent_bits(self) -> u32 {
        self.width - self.precision
    }

    /// Whether this layout can represent every value of `narrow` exactly.
    pub fn can_represent(self, narrow: FloatLayout) -> bool {
        self.precision >= narrow.precision && self.exponent_bits() >= narrow.exponent_bits()
    }

    /// Whether a sum, product, quotient or square root of `narrow` floats is unchanged by rounding
    /// it to this layout before rounding it to `narrow` (Figueroa, "When is double rounding
    /// innocuous?", 1995). The range of the exponent must leave room too.
    pub(super) fn is_double_rounding_innocuous(self, narrow: FloatLayout) -> bool {
        self.precision >= 2 * narrow.precision + 2
            && self.exponent_bits() >= narrow.exponent_bits() + 2
    }
}

impl Terms {
    /// Builds a float operator whose result has this layout.
    pub fn float(
        &mut self,
        operator: FloatOperator,
        layout: FloatLayout,
        operands: &[Term],
    ) -> Term {
        let operator = Operator::Float(operator, layout.precision);
        self.make(operator, layout.width, operands)
    }

    pub fn convert(&mut self, term: Term, from: FloatLayout, to: FloatLayout) -> Term {
        self.float(FloatOperator::Convert(from.precision), to, &[term])
    }
}
