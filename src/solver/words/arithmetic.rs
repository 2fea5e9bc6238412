//! The constructors for sums, products, divisions and `ite`.

use super::{Fold, Kind, Linear, Node, Sign, Word, Words, mask};
use crate::solver::terms::{Operator, fold};
use dashu_int::UBig;
use smallvec::SmallVec;

/// A product of two sums is multiplied out if that gives at most this many summands.
const MAX_EXPANSION: usize = 12;
/// A product with more factors than this is not merged into a larger one, since squaring doubles
/// their number.
const MAX_DEGREE: usize = 80;

impl Words {
    /// The coefficients of a `Sum` or an `AtMostZero`.
    pub fn linear_parts(&self, word: Word) -> Linear {
        let node = &self[word];
        let coefficients = node.numbers.iter().copied();
        Linear {
            summands: node.operands.iter().copied().zip(coefficients).collect(),
            constant: node.numbers[node.operands.len()],
        }
    }

    /// `word` as a sum, modulo its width, of words that are not sums themselves unless they are long.
    pub fn summands(&self, word: Word) -> Linear {
        let node = &self[word];
        match node.kind {
            Kind::Constant => Linear::constant(node.numbers[0]),
            Kind::Sum if node.operands.len() <= self.max_operands => self.linear_parts(word),
            _ => Linear::variable(word),
        }
    }

    pub(super) fn linear_node(&mut self, kind: Kind, width: u32, linear: &Linear) -> Word {
        let coefficients = linear.summands.iter().map(|(_, number)| *number);
        self.intern(Node {
            kind,
            width,
            operands: linear.summands.iter().map(|(word, _)| *word).collect(),
            numbers: coefficients.chain([linear.constant]).collect(),
        })
    }

    /// The inverse of [`Self::summands`].
    pub fn sum_of(&mut self, width: u32, linear: &Linear) -> Word {
        match linear.summands[..] {
            [] => self.constant(width, linear.constant),
            _ if width == 1 => {
                let mut operands = Vec::from_iter(linear.summands.iter().map(|(word, _)| *word));
                operands.push(self.constant(1, linear.constant));
                self.fold(Fold::Xor, &operands)
            }
            [(word, 1)] if linear.constant == 0 => word,
            _ => self.linear_node(Kind::Sum, width, linear),
        }
    }

    /// `constant` plus each word times its coefficient.
    pub fn sum(&mut self, width: u32, constant: i128, parts: &[(Word, i128)]) -> Word {
        let mut total = Linear::constant(super::sign_extended(constant, width));
        for &(word, coefficient) in parts {
            total = total.wrapping_plus(coefficient, &self.summands(word), width);
        }
        self.sum_of(width, &total)
    }

    pub fn add(&mut self, left: Word, right: Word) -> Word {
        self.sum(self.width(left), 0, &[(left, 1), (right, 1)])
    }

    pub fn subtract(&mut self, left: Word, right: Word) -> Word {
        self.sum(self.width(left), 0, &[(left, 1), (right, -1)])
    }

    pub fn offset(&mut self, word: Word, constant: i128) -> Word {
        if constant == 0 {
            return word;
        }
        self.sum(self.width(word), constant, &[(word, 1)])
    }

    pub fn scale(&mut self, word: Word, factor: i128) -> Word {
        self.sum(self.width(word), 0, &[(word, factor)])
    }

    /// Splits `word` into a part without a constant summand, and that constant.
    pub fn split_constant(&mut self, word: Word) -> (Word, i128) {
        let node = &self[word];
        match node.numbers.last() {
            Some(&constant) if node.width > 1 && node.operands.len() <= self.max_operands => {
                (self.offset(word, constant.wrapping_neg()), constant)
            }
            _ => (word, 0),
        }
    }

    pub fn multiply(&mut self, left: Word, right: Word) -> Word {
        let width = self.width(left);
        if width == 1 {
            return self.and(left, right);
        }
        let [first, second] = [left, right].map(|word| self.summands(word));
        let size = |sum: &Linear| sum.summands.len() + usize::from(sum.constant != 0);
        if first.summands.is_empty() {
            return self.scale(right, first.constant);
        } else if second.summands.is_empty() {
            return self.scale(left, second.constant);
        } else if size(&first) * size(&second) > MAX_EXPANSION {
            return self.product(left, right);
        }
        let mut parts = Vec::new();
        for &(a, a_times) in &first.summands {
            parts.push((a, a_times.wrapping_mul(second.constant)));
            for &(b, b_times) in &second.summands {
                parts.push((self.product(a, b), a_times.wrapping_mul(b_times)));
            }
        }
        parts.push((right, first.constant));
        self.sum(width, 0, &parts)
    }

    fn product(&mut self, left: Word, right: Word) -> Word {
        let mut factors = SmallVec::<[Word; 4]>::new();
        for word in [left, right] {
            let node = &self[word];
            if node.kind == Kind::Product && node.operands.len() <= MAX_DEGREE {
                factors.extend_from_slice(&node.operands);
            } else {
                factors.push(word);
            }
        }
        factors.sort_unstable();
        self.node(Kind::Product, self.width(left), &factors)
    }

    /// An operator of terms that has no normal form of its own, on words of any widths.
    pub fn opaque(&mut self, operator: Operator, width: u32, operands: &[Word]) -> Word {
        let mut operands = SmallVec::<[Word; 3]>::from_slice(operands);
        if operator.is_commutative() {
            operands[..2].sort_unstable();
        }
        let values: Option<Vec<UBig>> = operands
            .iter()
            .map(|operand| self.value(*operand).map(UBig::from))
            .collect();
        if let Some(values) = values {
            let operand_width = self.width(operands[0]);
            let bits = fold::apply(operator, width, operand_width, &Vec::from_iter(&values));
            return self.constant(width, u128::try_from(bits).unwrap_or_default() as i128);
        }
        self.node(Kind::Opaque(operator), width, &operands)
    }

    /// `UDiv`, `URem`, `SDiv` or `SRem`. A remainder is written in terms of its quotient.
    pub fn divide(&mut self, operator: Operator, left: Word, right: Word) -> Word {
        use Operator::{LShr, SDiv, SRem, UDiv, URem};
        let width = self.width(left);
        let are_natural = self.is_natural(left) && self.is_natural(right);
        let divisor = self.value(right);
        match operator {
            SDiv if are_natural => self.divide(UDiv, left, right),
            SRem if are_natural => self.divide(URem, left, right),
            UDiv if let Some(power) = divisor.filter(|bits| bits.is_power_of_two()) => {
                let amount = self.constant(width, power.ilog2().into());
                self.shift(LShr, left, amount)
            }
            URem if let Some(power) = divisor.filter(|bits| bits.is_power_of_two()) => {
                let low_bits = self.constant(width, (power - 1) as i128);
                self.fold(Fold::And, &[left, low_bits])
            }
            URem | SRem => {
                let division = if operator == URem { UDiv } else { SDiv };
                let quotient = self.divide(division, left, right);
                let multiple = self.multiply(quotient, right);
                self.subtract(left, multiple)
            }
            _ => self.opaque(operator, width, &[left, right]),
        }
    }

    /// Whether the sign bit of `word` is plainly clear.
    pub fn is_natural(&self, word: Word) -> bool {
        self.possible_bits(word) <= mask(self.width(word) - 1)
    }

    pub fn ite(&mut self, condition: Word, then: Word, otherwise: Word) -> Word {
        if condition == Word::TRUE || then == otherwise {
            return then;
        } else if condition == Word::FALSE {
            return otherwise;
        } else if self[condition].kind == Kind::Not {
            return self.ite(self[condition].operands[0], otherwise, then);
        }
        let width = self.width(then);
        if width == 1 {
            return self.select_condition(condition, then, otherwise);
        }
        for (arm, is_then) in [(then, true), (otherwise, false)] {
            if self[arm].kind == Kind::Ite && self[arm].operands[0] == condition {
                return match is_then {
                    true => self.ite(condition, self[arm].operands[1], otherwise),
                    false => self.ite(condition, then, self[arm].operands[2]),
                };
            }
        }
        if let Some(extreme) = self.as_extreme(condition, then, otherwise) {
            return extreme;
        }

        // What the arms have in common moves out, so that `c ? s + x : s` is a sum with `s` in it.
        let [first, second] = [then, otherwise].map(|arm| self.summands(arm));
        if first.summands == second.summands {
            let bit = self.extend(Sign::Unsigned, width, condition);
            let step = first.constant.wrapping_sub(second.constant);
            return self.sum(width, 0, &[(otherwise, 1), (bit, step)]);
        }
        let mut common = first.clone();
        common
            .summands
            .retain(|(word, times)| second.coefficient(*word) == *times);
        if common.summands.is_empty() {
            return self.node(Kind::Ite, width, &[condition, then, otherwise]);
        }
        common.constant = second.constant;
        let [then, otherwise] =
            [first, second].map(|arm| self.sum_of(width, &arm.wrapping_plus(-1, &common, width)));
        let rest = self.node(Kind::Ite, width, &[condition, then, otherwise]);
        let common = self.sum_of(width, &common);
        self.add(common, rest)
    }

    /// Recognises `a < b ? a : b` and its like.
    fn as_extreme(&mut self, condition: Word, then: Word, otherwise: Word) -> Option<Word> {
        if self[condition].kind != Kind::AtMostZero || self[condition].operands.len() > 2 {
            return None;
        }
        let negated = self.not(condition);
        for sign in [Sign::Signed, Sign::Unsigned] {
            let is_less = self.less(sign, then, otherwise);
            let is_greater = self.less(sign, otherwise, then);
            if condition == is_less || negated == is_greater {
                return Some(self.fold(Fold::Min(sign), &[then, otherwise]));
            } else if condition == is_greater || negated == is_less {
                return Some(self.fold(Fold::Max(sign), &[then, otherwise]));
            }
        }
        None
    }
}
