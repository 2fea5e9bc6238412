//! Prints floats, classes of floats and denormal modes.

use crate::ir::{Denormals, Format};
use dashu_int::UBig;
use rustc_apfloat::{Float, ieee};
use std::fmt;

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

/// The operand of `nofpclass`, such as `nan ninf`.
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
    /// The bits of the same number as a `double`, for any format of at most 64 bits. A NaN keeps
    /// its quiet bit and its payload.
    fn as_double(self, bits: u128) -> u64 {
        let fraction_bits = self.precision() - 1;
        let exponent_bits = self.width() - self.precision();
        let fraction = bits as u64 & ((1 << fraction_bits) - 1);
        let max_exponent: u64 = (1 << exponent_bits) - 1;
        let magnitude = match (bits >> fraction_bits) as u64 & max_exponent {
            _ if self == Format::Double => return bits as u64,
            exponent if exponent == max_exponent => 0x7FF << 52 | fraction << (52 - fraction_bits),
            exponent => {
                let significand = fraction | u64::from(exponent > 0) << fraction_bits;
                let scale =
                    exponent.max(1) as i32 - (max_exponent / 2) as i32 - fraction_bits as i32;
                (significand as f64 * 2f64.powi(scale)).to_bits()
            }
        };
        ((bits >> (self.width() - 1)) as u64) << 63 | magnitude
    }

    /// A constant as LLVM writes it.
    pub fn constant_text(self, bits: &UBig) -> String {
        let bits: u128 = bits.try_into().unwrap_or_default();
        match self {
            Format::Half => format!("0xH{bits:04X}"),
            Format::BFloat => format!("0xR{bits:04X}"),
            Format::Quad => format!("0xL{:016X}{:016X}", bits as u64, bits >> 64),
            Format::X87 => format!("0xK{bits:020X}"),
            Format::Single | Format::Double => {
                let double = self.as_double(bits);
                // APFloat rounds to six digits as LLVM does, which is not always to the nearest.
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

    /// A value for people to read, as a decimal and as bits: `1.5 (0x3E00)`.
    pub fn value_text(self, bits: &UBig) -> String {
        let bits: u128 = bits.try_into().unwrap_or_default();
        let digits = self.width() as usize / 4;
        format!("{} (0x{bits:0digits$X})", self.decimal_text(bits))
    }

    /// A value as a decimal, or as `inf`, `nan` or `snan`, with its sign.
    pub fn decimal_text(self, bits: u128) -> String {
        let magnitude = bits & u128::MAX >> (129 - self.width());
        let quiet = self.unit() / 2;
        let sign = if magnitude == bits { "" } else { "-" };
        let infinity = self.infinity();
        let decimal = match self {
            Format::X87 if magnitude >> 64 != 0 && magnitude & self.unit() == 0 => "nan".into(),
            _ if magnitude > infinity && magnitude & quiet == 0 => "snan".into(),
            _ if magnitude > infinity => "nan".into(),
            _ if magnitude == infinity => "inf".into(),
            Format::Quad => ieee::Quad::from_bits(magnitude).to_string().to_lowercase(),
            Format::X87 => ieee::X87DoubleExtended::from_bits(magnitude)
                .to_string()
                .to_lowercase(),
            Format::Double => format!("{:?}", f64::from_bits(magnitude as u64)),
            _ => format!("{:?}", f64::from_bits(self.as_double(magnitude)) as f32),
        };
        format!("{sign}{decimal}")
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
