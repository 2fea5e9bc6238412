//! A bit set of rows in a table of examples. The table is small enough to scan for each of a
//! million guesses.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, Not};

const WORDS: usize = 8;
pub const MOST_ROWS: usize = 64 * WORDS;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Rows([u64; WORDS]);

impl Rows {
    pub const NONE: Rows = Rows([0; WORDS]);

    #[inline]
    pub fn of(members: impl IntoIterator<Item = bool>) -> Rows {
        let mut members = members.into_iter();
        Rows(from_fn(|_| {
            (0..64)
                .zip(members.by_ref())
                .fold(0, |word, (bit, is_in)| word | u64::from(is_in) << bit)
        }))
    }

    pub fn has(self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}

impl BitAnd for Rows {
    type Output = Rows;

    #[inline]
    fn bitand(self, other: Rows) -> Rows {
        Rows(from_fn(|at| self.0[at] & other.0[at]))
    }
}

impl BitOr for Rows {
    type Output = Rows;

    #[inline]
    fn bitor(self, other: Rows) -> Rows {
        Rows(from_fn(|at| self.0[at] | other.0[at]))
    }
}

impl Not for Rows {
    type Output = Rows;

    #[inline]
    fn not(self) -> Rows {
        Rows(self.0.map(|word| !word))
    }
}
