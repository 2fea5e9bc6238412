//! Linear combinations, both modulo a power of two and over the integers.

use super::Word;
use smallvec::SmallVec;

/// A constant plus multiples of variables, which are words unless stated otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linear<V = Word> {
    /// Sorted by variable. No coefficient is zero.
    pub summands: SmallVec<[(V, i128); 3]>,
    pub constant: i128,
}

pub fn gcd(mut first: u128, mut second: u128) -> u128 {
    while second != 0 {
        (first, second) = (second, first % second);
    }
    first
}

impl<V: Copy + Ord> Linear<V> {
    pub fn constant(constant: i128) -> Self {
        Linear {
            summands: SmallVec::new(),
            constant,
        }
    }

    pub fn variable(variable: V) -> Self {
        Linear {
            summands: SmallVec::from_slice(&[(variable, 1)]),
            constant: 0,
        }
    }

    pub fn coefficient(&self, variable: V) -> i128 {
        let found = self.summands.binary_search_by_key(&variable, |(it, _)| *it);
        found.map_or(0, |at| self.summands[at].1)
    }

    /// `self + factor * added` over the integers, or `None` if a number overflows.
    pub fn plus(&self, factor: i128, added: &Self) -> Option<Self> {
        self.combined(added, |left, right| {
            // The least `i128` is left out, so that every number can be negated.
            let sum = left.checked_add(right.checked_mul(factor)?)?;
            (sum != i128::MIN).then_some(sum)
        })
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        Linear::constant(0).plus(factor, self)
    }

    pub fn offset(&self, constant: i128) -> Option<Self> {
        self.plus(1, &Linear::constant(constant))
    }

    /// `self + factor * added` modulo `2^width`.
    pub fn wrapping_plus(&self, factor: i128, added: &Self, width: u32) -> Self {
        let add = |left: i128, right: i128| {
            let sum = left.wrapping_add(right.wrapping_mul(factor));
            Some(super::sign_extended(sum, width))
        };
        self.combined(added, add).expect("it always gives a number")
    }

    fn combined(&self, second: &Self, add: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let mut summands = SmallVec::new();
        let mut left = self.summands.iter().peekable();
        let mut right = second.summands.iter().peekable();
        while let Some(&(variable, _)) = [left.peek(), right.peek()]
            .into_iter()
            .flatten()
            .map(|summand| **summand)
            .min()
            .as_ref()
        {
            let [from_left, from_right] = [&mut left, &mut right].map(|side| {
                side.next_if(|(next, _)| *next == variable)
                    .map_or(0, |(_, coefficient)| *coefficient)
            });
            match add(from_left, from_right)? {
                0 => {}
                coefficient => summands.push((variable, coefficient)),
            }
        }
        Some(Linear {
            summands,
            constant: add(self.constant, second.constant)?,
        })
    }

    /// The greatest common divisor of the coefficients, or 0 if there are none.
    pub fn divisor(&self) -> i128 {
        let mut divisor = 0;
        for (_, coefficient) in &self.summands {
            divisor = gcd(coefficient.unsigned_abs(), divisor);
            if divisor == 1 {
                break;
            }
        }
        divisor as i128
    }

    /// Divides the inequality `self <= 0` by [`Self::divisor`]. Since the variables are integers,
    /// the constant may be rounded up.
    pub fn tightened(mut self) -> Self {
        let divisor = self.divisor();
        if divisor > 1 {
            for (_, coefficient) in &mut self.summands {
                *coefficient /= divisor;
            }
            self.constant = -(-self.constant).div_euclid(divisor);
        }
        self
    }

    /// The least and the greatest value, given those of each variable. `None` if one overflows.
    pub fn range(&self, range_of: impl Fn(V) -> (i128, i128)) -> Option<(i128, i128)> {
        let (mut least, mut greatest) = (self.constant, self.constant);
        for &(variable, coefficient) in &self.summands {
            let (low, high) = range_of(variable);
            let (low, high) = (
                low.checked_mul(coefficient)?,
                high.checked_mul(coefficient)?,
            );
            least = least.checked_add(low.min(high))?;
            greatest = greatest.checked_add(low.max(high))?;
        }
        Some((least, greatest))
    }
}
