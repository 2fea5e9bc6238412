//! The *readings* of a constant: what it may mean, and so what it becomes at another width. `i8 7`
//! may be the number 7, `width - 1`, or the mask `2^(width - 5) - 1`.

use crate::ir::signed_text;
use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// Maps each width of the pair as given to its new width.
pub type Scale = BTreeMap<u32, u32>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Literal {
    pub width: u32,
    pub bits: UBig,
    /// Whether it is, or is connected to, a shift amount or a count of bits.
    pub is_count: bool,
}

/// One meaning of a constant. The widths in it are those of the pair as given.
#[derive(Clone, PartialEq)]
pub enum Reading {
    Number(IBig),
    /// `of - less`
    Width {
        of: u32,
        less: u32,
    },
    /// Half of a width.
    Half(u32),
    /// The first width minus the second.
    Difference(u32, u32),
    /// `sign * 2^(of - less) + plus`
    Power {
        of: u32,
        less: u32,
        sign: i8,
        plus: i8,
    },
}

impl fmt::Display for Literal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "i{} {}",
            self.width,
            signed_text(self.width, &self.bits)
        )
    }
}

impl Literal {
    /// The readings that give this constant, the likeliest first.
    pub fn readings(&self, widths: &BTreeSet<u32>) -> Vec<Reading> {
        let unsigned: IBig = self.bits.clone().into();
        let is_negative = self.width > 1 && self.bits.bit(self.width as usize - 1);
        let signed = if is_negative {
            &unsigned - (IBig::ONE << self.width as usize)
        } else {
            unsigned.clone()
        };
        if self.width == 1 {
            return vec![
                Reading::Number(-unsigned.clone()),
                Reading::Number(unsigned),
            ];
        } else if signed.clone().unsigned_abs() <= UBig::ONE {
            return vec![Reading::Number(signed)];
        }
        let size = signed.bit_len() as u32;
        let count = u32::try_from(&self.bits).unwrap_or(u32::MAX);
        let mut ranked: Vec<(u8, Reading)> =
            vec![(1, Reading::Number(signed)), (2, Reading::Number(unsigned))];
        // A lower rank is likelier. A reading is near if it is at most one from a width, and it
        // suits if it reads a count as a width, or any other constant as a power.
        let rank =
            |is_near: bool, suits: bool| [[4, 3], [3, 0]][usize::from(is_near)][usize::from(suits)];
        for of in [self.width].into_iter().chain(widths.iter().copied()) {
            ranked.extend(
                of.checked_sub(count)
                    .map(|less| (rank(less <= 1, self.is_count), Reading::Width { of, less })),
            );
            ranked.push((rank(false, self.is_count), Reading::Half(of)));
            ranked.extend(
                widths
                    .range(..of)
                    .map(|narrow| (rank(true, self.is_count), Reading::Difference(of, *narrow))),
            );
            for less in [size, size - 1]
                .into_iter()
                .filter(|exponent| *exponent > 1)
                .filter_map(|exponent| of.checked_sub(exponent))
            {
                let shapes = [(-1, 0), (1, 0), (1, -1), (-1, 1), (-1, -1), (1, 1)].into_iter();
                let powers = shapes.map(|(sign, plus)| Reading::Power {
                    of,
                    less,
                    sign,
                    plus,
                });
                ranked.extend(powers.map(|power| (rank(less <= 1, !self.is_count), power)));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        // Keep the readings that give the constant as it is. Two count as one if they also agree at
        // three times the widths.
        let [same, tripled] =
            [1, 3].map(|times| widths.iter().map(|width| (*width, width * times)).collect());
        let mut seen: BTreeSet<Option<UBig>> = BTreeSet::new();
        let is_new_reading = |reading: &Reading| {
            reading.bits(self.width, &same).as_ref() == Some(&self.bits)
                && seen.insert(reading.bits(self.width, &tripled))
        };
        ranked
            .into_iter()
            .map(|(_, reading)| reading)
            .filter(is_new_reading)
            .collect()
    }
}

impl Reading {
    /// Its bits in the scaled version of the type of `width` bits. `None` if it fits neither as
    /// signed nor as unsigned.
    pub fn bits(&self, width: u32, scale: &Scale) -> Option<UBig> {
        let number = match self {
            Reading::Number(number) => number.clone(),
            Reading::Width { of, less } => scale[of].checked_sub(*less)?.into(),
            Reading::Half(of) => (scale[of] / 2).into(),
            Reading::Difference(wide, narrow) => (scale[wide] - scale[narrow]).into(),
            Reading::Power {
                of,
                less,
                sign,
                plus,
            } => (IBig::from(*sign) << scale[of].checked_sub(*less)? as usize) + plus,
        };
        let modulus = IBig::ONE << scale[&width] as usize;
        (-(&modulus >> 1) <= number && number < modulus)
            .then(|| (number & (modulus - 1u8)).unsigned_abs())
    }

    /// `None` for a number that stays as it is written.
    pub fn text(&self, width: u32, main: u32) -> Option<String> {
        let name = |of: &u32| {
            if *of == main {
                "width".into()
            } else {
                format!("width of i{of}")
            }
        };
        let difference = |of: &u32, less: &u32| {
            if *less == 0 {
                name(of)
            } else {
                format!("{} - {less}", name(of))
            }
        };
        Some(match self {
            Reading::Number(number) if number.bit(width as usize - 1) && *number > IBig::ZERO => {
                number.to_string()
            }
            Reading::Number(_) => return None,
            Reading::Width { of, less } => difference(of, less),
            Reading::Half(of) => format!("{} / 2", name(of)),
            Reading::Difference(wide, narrow) => format!("{} - {}", name(wide), name(narrow)),
            Reading::Power {
                of,
                less: 1,
                plus: 0,
                ..
            } if *of == width => "the sign bit".into(),
            Reading::Power {
                of,
                less,
                sign,
                plus,
            } => {
                let sign = if *sign < 0 { "-" } else { "" };
                let plus = [" - 1", "", " + 1"][(plus + 1) as usize];
                format!("{sign}2^({}){plus}", difference(of, less))
            }
        })
    }
}
