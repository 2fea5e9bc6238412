//! Floats as the values of variables, and the tests that a condition may apply to them.

use crate::ir::Format;

/// A float in at most 64 bits. A wider format keeps its high bits, and the lowest of those is set
/// if any of the rest is. So the value keeps its sign and its class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Float {
    pub format: Format,
    pub packed: u64,
}

// The bits of the mask of `llvm.is.fpclass`.
pub const NAN: u16 = 0x3;
pub const ALL_CLASSES: u16 = 0x3FF;

/// The sets of classes that have a name.
const CLASSES: [(u16, &str); 11] = [
    (NAN, "isNaN"),
    (0x204, "isInf"),
    (0x1F8, "isFinite"),
    (0x60, "isZero"),
    (0x20, "isNegZero"),
    (0x40, "isPosZero"),
    (0x4, "isNegInf"),
    (0x200, "isPosInf"),
    (0x108, "isNormal"),
    (0x90, "isSubnormal"),
    (0x1, "isSignalingNaN"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatTest {
    /// A mask of `llvm.is.fpclass`, and its name.
    Class(u16, &'static str),
    /// The sign bit is set, which it may be for a zero or a NaN too.
    SignBit,
    /// It has no fraction and is no NaN.
    Integral,
    /// The comparisons are ordered: they are false for a NaN.
    Equal,
    Less,
    LessOrEqual,
}

/// How many bits lie below the exponent.
fn significand_bits(format: Format) -> u32 {
    format.precision() - u32::from(format != Format::X87)
}

/// The greatest exponent of a finite number.
pub fn bias(format: Format) -> i32 {
    (format.one() >> significand_bits(format)) as i32
}

impl Float {
    fn dropped_bits(format: Format) -> u32 {
        format.width().saturating_sub(u64::BITS)
    }

    pub fn of(format: Format, bits: u128) -> Float {
        let dropped = Float::dropped_bits(format);
        let packed = (bits >> dropped) as u64 | u64::from(bits & ((1 << dropped) - 1) != 0);
        Float { format, packed }
    }

    /// The normal number `2^exponent * (1 + fraction / unit)`.
    pub fn normal(format: Format, exponent: i32, fraction: u128) -> Float {
        let integer_bit = if format == Format::X87 {
            format.unit()
        } else {
            0
        };
        let biased = (exponent + bias(format)) as u128;
        Float::of(
            format,
            biased << significand_bits(format) | integer_bit | fraction,
        )
    }

    pub fn bits(self) -> u128 {
        u128::from(self.packed) << Float::dropped_bits(self.format)
    }

    pub fn negated(self) -> Float {
        Float::of(self.format, self.bits() ^ self.format.sign())
    }

    pub fn absolute(self) -> Float {
        Float::of(self.format, self.magnitude())
    }

    fn magnitude(self) -> u128 {
        self.bits() & (self.format.sign() - 1)
    }

    fn is_negative(self) -> bool {
        self.bits() & self.format.sign() != 0
    }

    /// Whether it is an `x86_fp80` whose integer bit contradicts its exponent.
    pub fn is_malformed(self) -> bool {
        let has_exponent = self.magnitude() >> significand_bits(self.format) != 0;
        self.format == Format::X87 && has_exponent != (self.bits() & self.format.unit() != 0)
    }

    /// Its bit in the mask of `llvm.is.fpclass`.
    fn class(self) -> u16 {
        let (format, magnitude) = (self.format, self.magnitude());
        let is_unnormal = self.is_malformed() && magnitude & format.unit() == 0;
        if is_unnormal || magnitude > format.infinity() {
            return 1 << u16::from(!is_unnormal && magnitude & (format.unit() / 2) != 0);
        }
        let steps = [1, format.unit(), format.infinity()];
        let from_zero = steps.iter().filter(|least| magnitude >= **least).count();
        if self.is_negative() {
            0x20 >> from_zero
        } else {
            0x40 << from_zero
        }
    }

    /// A number that is ordered as the floats are. `None` for a NaN.
    pub fn rank(self) -> Option<i128> {
        let magnitude = self.magnitude() as i128;
        (self.class() & NAN == 0).then_some(if self.is_negative() {
            -magnitude
        } else {
            magnitude
        })
    }

    fn is_integral(self) -> bool {
        let (format, magnitude) = (self.format, self.magnitude());
        let exponent = (magnitude >> significand_bits(format)) as i32 - bias(format);
        let fraction_bits = (format.precision() as i32 - 1 - exponent).max(0);
        self.rank().is_some()
            && (magnitude == 0
                || exponent >= 0 && magnitude.trailing_zeros() as i32 >= fraction_bits)
    }
}

impl FloatTest {
    /// Every test, the simplest first.
    pub fn all() -> impl Iterator<Item = FloatTest> {
        use FloatTest::*;
        let classes = CLASSES.into_iter().map(|(mask, name)| Class(mask, name));
        classes.chain([SignBit, Equal, Less, LessOrEqual, Integral])
    }

    /// The name of a test of one operand.
    pub fn name(self) -> Option<&'static str> {
        match self {
            FloatTest::Class(_, name) => Some(name),
            FloatTest::SignBit => Some("signbit"),
            FloatTest::Integral => Some("isIntegral"),
            FloatTest::Equal | FloatTest::Less | FloatTest::LessOrEqual => None,
        }
    }

    pub fn holds(self, left: Float, right: Float) -> bool {
        let mut ranks = left.rank().zip(right.rank()).into_iter();
        match self {
            FloatTest::Class(mask, _) => left.class() & mask != 0,
            FloatTest::SignBit => left.is_negative(),
            FloatTest::Integral => left.is_integral(),
            FloatTest::Equal => ranks.any(|(a, b)| a == b),
            FloatTest::Less => ranks.any(|(a, b)| a < b),
            FloatTest::LessOrEqual => ranks.any(|(a, b)| a <= b),
        }
    }
}
