//! What a constant may mean, and so what it is at another width.

use crate::ir::signed_text;
use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// From each width of the pair as given to its new one.
pub type Scale = BTreeMap<u32, u32>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Literal {
    pub width: u32,
    pub bits: UBig,
    /// It stands among shift amounts and counts of bits.
    pub is_count: bool,
}

/// Each width in it is one of the pair as given.
#[derive(Clone, PartialEq)]
pub enum Reading {
    Number(IBig),
    /// `of - less`
    Width {
        of: u32,
        less: u32,
    },
    Half(u32),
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
    /// The likeliest first.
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
        let (size, count) = (
            signed.bit_len() as u32,
            u32::try_from(&self.bits).unwrap_or(u32::MAX),
        );
        let mut ranked: Vec<(u8, Reading)> =
            vec![(1, Reading::Number(signed)), (2, Reading::Number(unsigned))];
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
                    .map(|own| (rank(true, self.is_count), Reading::Difference(of, *own))),
            );
            for less in [size, size - 1]
                .into_iter()
                .filter(|own| *own > 1)
                .filter_map(|own| of.checked_sub(own))
            {
                let shapes = [(-1, 0), (1, 0), (1, -1), (-1, 1), (-1, -1), (1, 1)].into_iter();
                let powers = shapes.map(|(sign, plus)| Reading::Power {
                    of,
                    less,
                    sign,
                    plus,
                });
                ranked.extend(powers.map(|own| (rank(less <= 1, !self.is_count), own)));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        // Two readings are one if they agree at another width too.
        let [same, other] =
            [1, 3].map(|times| widths.iter().map(|own| (*own, own * times)).collect());
        let mut seen: BTreeSet<Option<UBig>> = BTreeSet::new();
        let is_new_reading = |own: &Reading| {
            own.bits(self.width, &same).as_ref() == Some(&self.bits)
                && seen.insert(own.bits(self.width, &other))
        };
        ranked
            .into_iter()
            .map(|(_, own)| own)
            .filter(is_new_reading)
            .collect()
    }
}

impl Reading {
    /// In what becomes of the type of `width` bits, if it fits as signed or as unsigned.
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
                let (sign, plus) = (
                    if *sign < 0 { "-" } else { "" },
                    [" - 1", "", " + 1"][(plus + 1) as usize],
                );
                format!("{sign}2^({}){plus}", difference(of, less))
            }
        })
    }
}
