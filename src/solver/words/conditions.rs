//! The constructors for conditions, and for reading a word as an integer.

use super::{Fold, Kind, Linear, MAX_INTEGER_WIDTH, Sign, Word, Words, mask};
use crate::solver::terms::{Operator, with_stack};

/// A longer sum is compared as a whole, even if it cannot wrap.
const MAX_EXACT_SUMMANDS: usize = 8;

impl Words {
    /// Flips every bit.
    pub fn not(&mut self, word: Word) -> Word {
        match self[word].kind {
            _ if self.width(word) > 1 => self.sum(self.width(word), -1, &[(word, -1)]),
            Kind::Constant => Word::of(word == Word::FALSE),
            Kind::Not => self[word].operands[0],
            _ => self.node(Kind::Not, 1, &[word]),
        }
    }

    /// A condition without its negation, and whether it had none.
    pub fn literal(&self, condition: Word) -> (Word, bool) {
        match self[condition].kind {
            Kind::Not => (self[condition].operands[0], false),
            _ => (condition, true),
        }
    }

    fn are_opposite(&self, left: Word, right: Word) -> bool {
        let [(left, left_holds), (right, right_holds)] = [left, right].map(|it| self.literal(it));
        left == right && left_holds != right_holds
    }

    /// The operands of a conjunction.
    pub fn conjuncts(&self, condition: Word) -> Option<[Word; 2]> {
        let node = &self[condition];
        (node.kind == Kind::And).then(|| [node.operands[0], node.operands[1]])
    }

    pub fn and(&mut self, left: Word, right: Word) -> Word {
        let (left, right) = (left.min(right), left.max(right));
        if left == Word::FALSE || self.are_opposite(left, right) {
            return Word::FALSE;
        } else if left == Word::TRUE || left == right {
            return right;
        }
        for (simple, compound) in [(left, right), (right, left)] {
            let (inner, holds) = self.literal(compound);
            let Some([first, second]) = self.conjuncts(inner) else {
                continue;
            };
            for (part, rest) in [(first, second), (second, first)] {
                match (part == simple, self.are_opposite(part, simple), holds) {
                    (true, _, true) => return compound,
                    (_, true, true) => return Word::FALSE,
                    (_, true, false) => return simple,
                    (true, _, false) => {
                        let fails = self.not(rest);
                        return self.and(simple, fails);
                    }
                    _ => {}
                }
            }
        }
        // `!(a & b) & !(a & !b)` is `!a`.
        if let [(first, false), (second, false)] = [left, right].map(|it| self.literal(it))
            && let (Some([a, b]), Some([c, d])) = (self.conjuncts(first), self.conjuncts(second))
        {
            for [a, b, c, d] in [[a, b, c, d], [a, b, d, c], [b, a, c, d], [b, a, d, c]] {
                if a == c && self.are_opposite(b, d) {
                    return self.not(a);
                }
            }
        }
        self.node(Kind::And, 1, &[left, right])
    }

    pub fn or(&mut self, left: Word, right: Word) -> Word {
        if left == Word::FALSE || left == right {
            return right;
        } else if right == Word::FALSE {
            return left;
        }
        let [left, right] = [left, right].map(|condition| self.not(condition));
        let neither = self.and(left, right);
        self.not(neither)
    }

    pub fn and_not(&mut self, holds: Word, fails: Word) -> Word {
        let negated = self.not(fails);
        self.and(holds, negated)
    }

    pub fn implies(&mut self, premise: Word, conclusion: Word) -> Word {
        let fails = self.and_not(premise, conclusion);
        self.not(fails)
    }

    pub fn all(&mut self, conditions: &[Word]) -> Word {
        let conditions = conditions.iter();
        conditions.fold(Word::TRUE, |all, next| self.and(all, *next))
    }

    pub fn any(&mut self, conditions: &[Word]) -> Word {
        let conditions = conditions.iter();
        conditions.fold(Word::FALSE, |any, next| self.or(any, *next))
    }

    /// `ite` on conditions.
    pub(super) fn select_condition(
        &mut self,
        condition: Word,
        then: Word,
        otherwise: Word,
    ) -> Word {
        let taken = self.and(condition, then);
        let skipped = self.and_not(otherwise, condition);
        self.or(taken, skipped)
    }

    pub fn equal(&mut self, left: Word, right: Word) -> Word {
        if left == right {
            return Word::TRUE;
        }
        let difference = self.subtract(left, right);
        self.is_zero(difference)
    }

    pub fn is_zero(&mut self, word: Word) -> Word {
        let width = self.width(word);
        if width == 1 {
            return self.not(word);
        }
        let mut sum = self.summands(word);
        let Some(&(first, times)) = sum.summands.first() else {
            return Word::of(sum.constant == 0);
        };
        let zeros = sum.summands.iter().map(|(_, times)| times.trailing_zeros());
        if sum.constant.trailing_zeros() < zeros.min().unwrap_or(0) {
            return Word::FALSE;
        } else if let Some(narrow) = self.narrow_equality(&sum, width) {
            return narrow;
        }
        if times < 0 {
            sum = Linear::constant(0).wrapping_plus(-1, &sum, width);
        }
        if let [(_, 1)] = sum.summands[..] {
            let wanted = sum.constant.wrapping_neg() as u128 & mask(width);
            let operands = self[first].operands.clone();
            match self[first].kind {
                _ if wanted & !self.possible_bits(first) != 0 => return Word::FALSE,
                Kind::Fold(Fold::Xor) if wanted == 0 && operands.len() == 2 => {
                    return self.equal(operands[0], operands[1]);
                }
                // A flag that an inlined callee returns becomes the conditions under which it is set.
                Kind::Ite if operands[1..].iter().any(|arm| self.is_flag(*arm)) => {
                    let wanted = self.constant(width, wanted as i128);
                    let [then, otherwise] =
                        [1, 2].map(|at| with_stack(|| self.equal(operands[at], wanted)));
                    return self.select_condition(operands[0], then, otherwise);
                }
                Kind::Fold(Fold::Or) if wanted == 0 => {
                    let parts = Vec::from_iter(operands.iter().map(|part| self.is_zero(*part)));
                    return self.all(&parts);
                }
                _ => {}
            }
        }
        let difference = self.sum_of(width, &sum);
        self.node(Kind::IsZero, 1, &[difference])
    }

    /// Whether `word` is a constant, or one of two.
    fn is_flag(&self, word: Word) -> bool {
        match self.summands(word).summands[..] {
            [] => true,
            [(only, _)] => {
                matches!(self[only].kind, Kind::Extend(_))
                    && self.width(self[only].operands[0]) == 1
            }
            _ => false,
        }
    }

    /// Compares extensions at their narrow width: two alike, or one with a constant.
    fn narrow_equality(&mut self, sum: &Linear, width: u32) -> Option<Word> {
        let extended = |word: Word| match self[word].kind {
            Kind::Extend(sign) => Some((sign, self[word].operands[0])),
            _ => None,
        };
        match sum.summands[..] {
            [(word, times)] => {
                let (sign, narrow) = extended(word)?;
                if self.width(narrow) == 1 {
                    let total = super::sign_extended(sum.constant.wrapping_add(times), width);
                    let [then, otherwise] = [total == 0, sum.constant == 0].map(Word::of);
                    return Some(self.select_condition(narrow, then, otherwise));
                }
                let is_lossless = times.unsigned_abs().is_power_of_two()
                    && times.trailing_zeros() + self.width(narrow) <= width;
                if is_lossless && sum.constant == 0 {
                    return Some(self.is_zero(narrow));
                } else if times.unsigned_abs() != 1 {
                    return None;
                }
                let wanted = self.constant(width, sum.constant.wrapping_mul(-times));
                let low = self.slice(wanted, 0, self.width(narrow));
                let fits = self.extend(sign, width, low) == wanted;
                Some(if fits {
                    self.equal(narrow, low)
                } else {
                    Word::FALSE
                })
            }
            [(left, 1), (right, -1)] | [(left, -1), (right, 1)] if sum.constant == 0 => {
                let ((left_sign, left), (right_sign, right)) = (extended(left)?, extended(right)?);
                let are_alike = left_sign == right_sign && self.width(left) == self.width(right);
                are_alike.then(|| self.equal(left, right))
            }
            _ => None,
        }
    }

    /// The sign and the operand of a [`Kind::Integer`].
    pub fn read_as_integer(&self, reading: Word) -> (Sign, Word) {
        let Kind::Integer(sign) = self[reading].kind else {
            unreachable!("an inequality is over integers");
        };
        (sign, self[reading].operands[0])
    }

    /// Bounds on `word`, read as an integer.
    pub fn integer_range(&self, word: Word, sign: Sign) -> (i128, i128) {
        if sign == Sign::Unsigned || self.is_natural(word) {
            (0, self.possible_bits(word) as i128)
        } else {
            sign.range(self.width(word))
        }
    }

    /// Bounds on a linear combination of [`Kind::Integer`]s.
    pub fn range(&self, integer: &Linear) -> Option<(i128, i128)> {
        integer.range(|reading| {
            let (sign, word) = self.read_as_integer(reading);
            self.integer_range(word, sign)
        })
    }

    /// `word` as a linear combination of [`Kind::Integer`]s. It must be no wider than
    /// [`MAX_INTEGER_WIDTH`].
    pub fn integer(&mut self, word: Word, sign: Sign) -> Linear {
        let sign = if self.is_natural(word) {
            Sign::Unsigned
        } else {
            sign
        };
        let kind = self[word].kind;
        match kind {
            Kind::Constant if sign == Sign::Signed => Linear::constant(self[word].numbers[0]),
            Kind::Constant => Linear::constant(self.possible_bits(word) as i128),
            Kind::Extend(inner) if inner == sign => self.integer(self[word].operands[0], sign),
            Kind::Sum if let Some(exact) = self.sum_without_wrap(word, sign) => exact,
            _ => Linear::variable(self.node(Kind::Integer(sign), 0, &[word])),
        }
    }

    /// An integer that equals `word` modulo its width. Extensions keep their own sign, and other
    /// summands are read with `sign`.
    pub fn congruent_integer(&mut self, word: Word, sign: Sign) -> Option<Linear> {
        let sum = self.summands(word);
        if self.width(word) > MAX_INTEGER_WIDTH || sum.summands.len() > MAX_EXACT_SUMMANDS {
            return None;
        }
        let mut total = Linear::constant(sum.constant);
        for (part, times) in sum.summands {
            let sign = match self[part].kind {
                Kind::Extend(inner) => inner,
                _ => sign,
            };
            total = total.plus(times, &self.integer(part, sign))?;
        }
        Some(total)
    }

    /// The integer that a sum denotes, if the ranges of its summands show that it does not wrap.
    pub(super) fn sum_without_wrap(&mut self, word: Word, sign: Sign) -> Option<Linear> {
        let width = self.width(word);
        let is_bounded = |part: &Word| {
            self.possible_bits(*part) != mask(width) || matches!(self[*part].kind, Kind::Extend(_))
        };
        let parts = &self[word].operands;
        if parts.len() > MAX_EXACT_SUMMANDS || !parts.iter().all(is_bounded) {
            return None;
        }
        let exact = self.congruent_integer(word, sign)?;
        let (least, greatest) = self.range(&exact)?;
        let (low, high) = sign.range(width);
        (low <= least && greatest <= high).then_some(exact)
    }

    pub fn at_most_zero(&mut self, integer: Linear) -> Word {
        let integer = integer.tightened();
        match self.range(&integer) {
            Some((_, ..=0)) => return Word::TRUE,
            Some((1.., _)) => return Word::FALSE,
            _ => {}
        }
        let (first, times) = integer.summands[0];
        if times < 0
            && let Some(opposite) = Linear::constant(1).plus(-1, &integer)
        {
            let fails = self.at_most_zero(opposite);
            return self.not(fails);
        }
        if let (Sign::Unsigned, word) = self.read_as_integer(first)
            && (integer.summands.len(), times, integer.constant) == (1, 1, 0)
        {
            return self.is_zero(word);
        }
        self.linear_node(Kind::AtMostZero, 1, &integer)
    }

    /// The condition `left <= right`, or `None` if a number in it overflows.
    pub fn at_most(&mut self, left: &Linear, right: &Linear) -> Option<Word> {
        Some(self.at_most_zero(left.plus(-1, right)?))
    }

    /// The condition that `integer` can be represented in `width` bits.
    pub fn fits(&mut self, integer: &Linear, sign: Sign, width: u32) -> Option<Word> {
        let (least, greatest) = sign.range(width);
        let above = self.at_most(&Linear::constant(least), integer)?;
        let below = self.at_most(integer, &Linear::constant(greatest))?;
        Some(self.and(above, below))
    }

    pub fn less(&mut self, sign: Sign, left: Word, right: Word) -> Word {
        if self.width(left) <= MAX_INTEGER_WIDTH {
            let [low, high] = [left, right].map(|word| self.integer(word, sign));
            if let Some(holds) = low.offset(1).and_then(|low| self.at_most(&low, &high)) {
                return holds;
            }
        }
        let operator = match sign {
            Sign::Unsigned => Operator::ULess,
            Sign::Signed => Operator::SLess,
        };
        self.opaque(operator, 1, &[left, right])
    }

    /// The condition that the product of two words does not fit in their width.
    pub fn product_overflows(&mut self, sign: Sign, left: Word, right: Word) -> Word {
        let width = self.width(left);
        if width <= MAX_INTEGER_WIDTH {
            let [first, second] = [left, right].map(|word| self.integer(word, sign));
            for (factor, rest) in [(&first, &second), (&second, &first)] {
                if factor.summands.is_empty()
                    && let Some(product) = rest.times(factor.constant)
                    && let Some(fits) = self.fits(&product, sign, width)
                {
                    return self.not(fits);
                }
            }
            let (least, greatest) = sign.range(width);
            if let (Some((a, b)), Some((c, d))) = (self.range(&first), self.range(&second))
                && [(a, c), (a, d), (b, c), (b, d)]
                    .iter()
                    .all(|(x, y)| (least..=greatest).contains(&x.saturating_mul(*y)))
            {
                return Word::FALSE;
            }
        }
        let operator = match sign {
            Sign::Unsigned => Operator::UMulOverflows,
            Sign::Signed => Operator::SMulOverflows,
        };
        self.opaque(operator, 1, &[left, right])
    }
}
