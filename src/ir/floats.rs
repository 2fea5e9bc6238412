//! The floating-point formats, and how their values are written. A value is its bits.

use dashu_int::UBig;
use rustc_apfloat::{Float, ieee};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
    Quad,
}

/// What becomes of a subnormal, in the words of `denormal-fp-math`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Flushing {
    #[default]
    Ieee,
    PreserveSign,
    PositiveZero,
    /// One of the others, which the caller has set.
    Dynamic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Denormals {
    pub output: Flushing,
    pub input: Flushing,
}

/// The sets of classes that `nofpclass` has a word for, in the order that LLVM tries them.
const CLASS_NAMES: [(u16, &str); 16] = [
    (1023, "all"),
    (3, "nan"),
    (1, "snan"),
    (2, "qnan"),
    (516, "inf"),
    (4, "ninf"),
    (512, "pinf"),
    (96, "zero"),
    (32, "nzero"),
    (64, "pzero"),
    (144, "sub"),
    (16, "nsub"),
    (128, "psub"),
    (264, "norm"),
    (8, "nnorm"),
    (256, "pnorm"),
];

pub fn classes_text(mut classes: u16) -> String {
    let mut words = Vec::new();
    for (set, name) in CLASS_NAMES {
        if classes & set == set {
            words.push(name);
            classes &= !set;
        }
    }
    words.join(" ")
}

impl Format {
    pub const ALL: [Format; 5] = [
        Format::Half,
        Format::BFloat,
        Format::Single,
        Format::Double,
        Format::Quad,
    ];

    pub fn width(self) -> u32 {
        [16, 16, 32, 64, 128][self as usize]
    }

    /// The bits of the significand, the hidden one included.
    pub fn precision(self) -> u32 {
        [11, 8, 24, 53, 113][self as usize]
    }

    /// The bit of the sign.
    pub fn sign(self) -> u128 {
        1 << (self.width() - 1)
    }

    /// The lowest bit of the exponent. Half of it is the quiet bit.
    pub fn unit(self) -> u128 {
        1 << (self.precision() - 1)
    }

    pub fn infinity(self) -> u128 {
        self.sign() - self.unit()
    }

    pub fn one(self) -> u128 {
        self.sign() / 2 - self.unit()
    }

    pub fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "fp128"][self as usize]
    }

    /// As it stands in the name of an intrinsic.
    pub fn suffix(self) -> &'static str {
        ["f16", "bf16", "f32", "f64", "f128"][self as usize]
    }

    /// The bits of the same number as a `double`, for any format but `fp128`. A NaN keeps its quiet bit and payload.
    fn as_double(self, bits: u128) -> u64 {
        let (fraction_bits, exponent_bits) =
            (self.precision() - 1, self.width() - self.precision());
        let (fraction, top): (u64, u64) = (
            bits as u64 & ((1 << fraction_bits) - 1),
            (1 << exponent_bits) - 1,
        );
        let magnitude: u64 = match (bits >> fraction_bits) as u64 & top {
            _ if self == Format::Double => return bits as u64,
            exponent if exponent == top => 0x7FF << 52 | fraction << (52 - fraction_bits),
            exponent => {
                let significand = fraction | u64::from(exponent > 0) << fraction_bits;
                let scale = exponent.max(1) as i32 - (top / 2) as i32 - fraction_bits as i32;
                (significand as f64 * 2f64.powi(scale)).to_bits()
            }
        };
        ((bits >> (self.width() - 1)) as u64) << 63 | magnitude
    }

    /// As LLVM writes a constant.
    pub fn constant_text(self, bits: &UBig) -> String {
        let bits: u128 = bits.try_into().unwrap_or_default();
        match self {
            Format::Half => format!("0xH{bits:04X}"),
            Format::BFloat => format!("0xR{bits:04X}"),
            Format::Quad => format!("0xL{:016X}{:016X}", bits as u64, bits >> 64),
            Format::Single | Format::Double => {
                let double = self.as_double(bits);
                // LLVM's own way to six digits, which does not always give the nearest.
                let decimal = format!(
                    "{:#width$.6}",
                    ieee::Double::from_bits(double.into()),
                    width = 0
                );
                let is_exact = |read: f64| read.is_finite() && read.to_bits() == double;
                if decimal.parse().is_ok_and(is_exact) {
                    decimal
                } else {
                    format!("0x{double:X}")
                }
            }
        }
    }

    /// For people: as a decimal, and as bits.
    pub fn value_text(self, bits: &UBig) -> String {
        let bits: u128 = bits.try_into().unwrap_or_default();
        let magnitude = bits & u128::MAX >> (129 - self.width());
        let (quiet, sign): (u128, &str) = (
            1 << (self.precision() - 2),
            if magnitude == bits { "" } else { "-" },
        );
        let infinity = self.infinity();
        let decimal = match self {
            _ if magnitude > infinity => if magnitude & quiet == 0 {
                "snan"
            } else {
                "nan"
            }
            .into(),
            _ if magnitude == infinity => "inf".into(),
            Format::Quad => ieee::Quad::from_bits(magnitude).to_string().to_lowercase(),
            Format::Double => format!("{:?}", f64::from_bits(magnitude as u64)),
            _ => format!("{:?}", f64::from_bits(self.as_double(magnitude)) as f32),
        };
        format!("{sign}{decimal} (0x{bits:00$X})", self.width() as usize / 4)
    }
}

impl Flushing {
    pub const ALL: [Flushing; 4] = [
        Flushing::Ieee,
        Flushing::PreserveSign,
        Flushing::PositiveZero,
        Flushing::Dynamic,
    ];

    pub fn name(self) -> &'static str {
        ["ieee", "preserve-sign", "positive-zero", "dynamic"][self as usize]
    }
}

impl Denormals {
    pub fn parse(text: &str) -> Option<Denormals> {
        let named = |name: &str| Flushing::ALL.into_iter().find(|own| own.name() == name);
        let (output, input) = text.split_once(',').unwrap_or((text, text));
        Some(Denormals {
            output: named(output)?,
            input: named(input)?,
        })
    }
}

impl fmt::Display for Denormals {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{},{}", self.output.name(), self.input.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shown_as_a_decimal_and_as_bits() {
        for (format, bits, text) in [
            (Format::Half, 0x3E00u128, "1.5 (0x3E00)"),
            (Format::Half, 0x8001, "-5.9604645e-8 (0x8001)"),
            (Format::BFloat, 0xFF80, "-inf (0xFF80)"),
            (Format::Single, 0x7FA0_0000, "snan (0x7FA00000)"),
            (Format::Single, 0x3DCC_CCCD, "0.1 (0x3DCCCCCD)"),
            (Format::Double, 1 << 63, "-0.0 (0x8000000000000000)"),
            (
                Format::Quad,
                0x4000_4000 << 96,
                "2.5 (0x40004000000000000000000000000000)",
            ),
        ] {
            assert_eq!(format.value_text(&bits.into()), text);
        }
    }
}
