//! The constructors for slices, extensions, shifts and folds, and which bits a word may have set.
//!
//! A shift or a mask by a constant becomes a multiple of an extended slice, and so takes part in
//! sums.

use super::{Fold, Kind, Linear, MAX_WIDTH, Node, Sign, Word, Words, mask, sign_extended};
use crate::solver::terms::{Operator, with_stack};

/// The mask of all the bits up to the highest one that is set in `greatest`.
fn bits_up_to(greatest: u128) -> u128 {
    mask(MAX_WIDTH - greatest.leading_zeros())
}

impl Fold {
    pub(super) fn apply(self, left: u128, right: u128, width: u32) -> u128 {
        let key = |bits: &u128, sign: Sign| match sign {
            Sign::Unsigned => *bits,
            Sign::Signed => bits ^ 1 << (width - 1),
        };
        match self {
            Fold::And => left & right,
            Fold::Or => left | right,
            Fold::Xor => left ^ right,
            Fold::Max(sign) => std::cmp::max_by_key(left, right, |bits| key(bits, sign)),
            Fold::Min(sign) => std::cmp::min_by_key(left, right, |bits| key(bits, sign)),
        }
    }

    /// The constant that changes no result.
    fn neutral(self, width: u32) -> u128 {
        match self {
            Fold::Or | Fold::Xor | Fold::Max(Sign::Unsigned) => 0,
            Fold::And | Fold::Min(Sign::Unsigned) => mask(width),
            Fold::Max(Sign::Signed) => 1 << (width - 1),
            Fold::Min(Sign::Signed) => mask(width - 1),
        }
    }

    pub fn is_bitwise(self) -> bool {
        matches!(self, Fold::And | Fold::Or | Fold::Xor)
    }
}

impl Words {
    pub(super) fn compute_possible_bits(&self, node: &Node) -> u128 {
        let all = mask(node.width);
        let bits_of = |at: usize| self.possible_bits(node.operands[at]);
        let each = node.operands.iter().map(|word| self.possible_bits(*word));
        let bits = match node.kind {
            Kind::Constant => node.numbers[0] as u128,
            Kind::Sum => self.possible_bits_of_sum(node),
            Kind::Product => {
                let zeros = each.clone().map(u128::trailing_zeros).sum::<u32>();
                let greatest = each.fold(1, u128::saturating_mul);
                bits_up_to(greatest) & !mask(zeros.min(MAX_WIDTH))
            }
            Kind::Fold(Fold::And) => each.fold(all, |bits, next| bits & next),
            Kind::Fold(Fold::Min(Sign::Unsigned)) => bits_up_to(each.min().unwrap_or(all)),
            Kind::Fold(_) => each.fold(0, |bits, next| bits | next),
            Kind::Ite => bits_of(1) | bits_of(2),
            Kind::Extend(Sign::Unsigned) => bits_of(0),
            Kind::Extend(Sign::Signed) => bits_of(0) | !mask(self.width(node.operands[0])),
            Kind::Slice(low) => bits_of(0) >> low,
            Kind::Opaque(Operator::LShr) => bits_up_to(bits_of(0)),
            Kind::Opaque(Operator::UDiv) => match self.value(node.operands[1]) {
                Some(divisor @ 1..) => bits_up_to(bits_of(0) / divisor),
                _ => all,
            },
            _ => all,
        };
        bits & all
    }

    fn possible_bits_of_sum(&self, node: &Node) -> u128 {
        let all = mask(node.width);
        let constant = node.numbers[node.operands.len()] as u128 & all;
        let mut fields = Some(constant);
        let mut greatest = constant;
        let mut zeros = constant.trailing_zeros();
        for (word, times) in node.operands.iter().zip(&node.numbers) {
            let (bits, times) = (self.possible_bits(*word), *times as u128 & all);
            greatest = greatest.saturating_add(bits.saturating_mul(times));
            zeros = zeros.min(bits.trailing_zeros() + times.trailing_zeros());
            // Summands that occupy different bits cause no carry.
            let field = bits.wrapping_mul(times) & all;
            fields = fields
                .filter(|taken| times.is_power_of_two() && taken & field == 0)
                .map(|taken| taken | field);
        }
        fields.unwrap_or(bits_up_to(greatest) & !mask(zeros.min(MAX_WIDTH)))
    }

    /// The `width` bits of `word` that start at bit `low`.
    pub fn slice(&mut self, word: Word, low: u32, width: u32) -> Word {
        if width == self.width(word) {
            return word;
        } else if let Some(bits) = self.value(word) {
            return self.constant(width, (bits >> low) as i128);
        } else if self.possible_bits(word) >> low & mask(width) == 0 {
            return self.constant(width, 0);
        } else if let Some(known) = self.slices.get(&(word, low, width)) {
            return *known;
        }
        let slice = with_stack(|| self.simplified_slice(word, low, width));
        let slice = slice.unwrap_or_else(|| self.node(Kind::Slice(low), width, &[word]));
        self.slices.insert((word, low, width), slice);
        slice
    }

    fn simplified_slice(&mut self, word: Word, low: u32, width: u32) -> Option<Word> {
        let Node { kind, operands, .. } = self[word].clone();
        let whole = self.width(word);
        if width == 1 && low + 1 == whole && whole <= super::MAX_INTEGER_WIDTH {
            let zero = self.constant(whole, 0);
            return Some(self.less(Sign::Signed, word, zero));
        }
        Some(match kind {
            Kind::Slice(inner) => self.slice(operands[0], inner + low, width),
            Kind::Extend(sign) => {
                let inner = self.width(operands[0]);
                let start = low.min(inner - 1);
                let kept = self.slice(operands[0], start, width.min(inner - start));
                self.extend(sign, width, kept)
            }
            Kind::Sum if low == 0 => {
                let sum = self.linear_parts(word);
                let mut parts = Vec::new();
                for &(part, times) in &sum.summands {
                    if sign_extended(times, width) != 0 {
                        parts.push((self.slice(part, 0, width), times));
                    }
                }
                self.sum(width, sum.constant, &parts)
            }
            Kind::Sum | Kind::Product if low > 0 && low + width < whole => {
                let needed = self.slice(word, 0, low + width);
                self.slice(needed, low, width)
            }
            Kind::Sum => self
                .high_bits_of_sum(word, low)
                .or_else(|| self.high_bits_of_polynomial(word, low))?,
            Kind::Product if low == 0 => {
                let mut product = self.constant(width, 1);
                for factor in operands {
                    let factor = self.slice(factor, 0, width);
                    product = self.multiply(product, factor);
                }
                product
            }
            Kind::Fold(fold) if fold.is_bitwise() && low == 0 => {
                let parts = Vec::from_iter(operands.iter().map(|part| self.slice(*part, 0, width)));
                self.fold(fold, &parts)
            }
            Kind::Ite if low == 0 => {
                let [then, otherwise] = [1, 2].map(|at| self.slice(operands[at], 0, width));
                self.ite(operands[0], then, otherwise)
            }
            _ => return None,
        })
    }

    /// The bits of a sum from `low` up, if its lower summands cannot carry into them.
    fn high_bits_of_sum(&mut self, word: Word, low: u32) -> Option<Word> {
        let width = self.width(word) - low;
        let sum = self.linear_parts(word);
        let mut greatest_low = sum.constant as u128 & mask(low);
        let mut high = Vec::new();
        for &(part, times) in &sum.summands {
            if times.trailing_zeros() >= low {
                high.push((part, times >> low));
            } else {
                let greatest = self
                    .possible_bits(part)
                    .checked_mul(times.try_into().ok()?)?;
                greatest_low = greatest_low.checked_add(greatest)?;
            }
        }
        if greatest_low > mask(low) {
            return None;
        }
        for (part, _) in &mut high {
            *part = self.slice(*part, 0, width);
        }
        Some(self.sum(width, sum.constant >> low, &high))
    }

    /// Half of a sum with a product, if `low` is 1. The even multiples move out of the slice,
    /// so that `(n * n + n) / 2` and `(n * n - n) / 2` differ by a plain `n`.
    fn high_bits_of_polynomial(&mut self, word: Word, low: u32) -> Option<Word> {
        let whole = self.width(word);
        let sum = self.linear_parts(word);
        let has_product = sum
            .summands
            .iter()
            .any(|(it, _)| self[*it].kind == Kind::Product);
        if !has_product
            || low != 1
            || whole <= 2
            || self[word].numbers.iter().all(|it| it >> low == 0)
        {
            return None;
        }
        let odd = Vec::from_iter(sum.summands.iter().map(|&(part, times)| (part, times & 1)));
        let rest = self.sum(whole, sum.constant & 1, &odd);
        let mut parts = vec![(self.slice(rest, low, whole - low), 1)];
        for &(part, times) in &sum.summands {
            parts.push((self.slice(part, 0, whole - low), times >> low));
        }
        Some(self.sum(whole - low, sum.constant >> low, &parts))
    }

    /// Extends or truncates `word` to `width` bits.
    pub fn extend(&mut self, sign: Sign, width: u32, word: Word) -> Word {
        let narrow = self.width(word);
        if width <= narrow {
            return self.slice(word, 0, width);
        }
        let sign = if self.is_natural(word) {
            Sign::Unsigned
        } else {
            sign
        };
        let first = self[word].operands.first().copied();
        match (self[word].kind, first) {
            (Kind::Constant, _) if sign == Sign::Signed => {
                self.constant(width, self[word].numbers[0])
            }
            (Kind::Constant, _) => self.constant(width, self.possible_bits(word) as i128),
            _ if narrow == 1 && sign == Sign::Signed => {
                let bit = self.extend(Sign::Unsigned, width, word);
                self.scale(bit, -1)
            }
            (Kind::Not, Some(negated)) => {
                let bit = self.extend(Sign::Unsigned, width, negated);
                self.sum(width, 1, &[(bit, -1)])
            }
            (Kind::Extend(inner), Some(operand)) if inner == sign => {
                self.extend(sign, width, operand)
            }
            (Kind::Sum, _) if let Some(exact) = self.sum_without_wrap(word, sign) => {
                self.of_integer(width, &exact)
            }
            // Cutting off bits that are zero anyway changes nothing.
            (Kind::Slice(low), Some(operand))
                if sign == Sign::Unsigned
                    && low + narrow < self.width(operand)
                    && self.possible_bits(operand) >> low <= mask(narrow) =>
            {
                let top = self.slice(operand, low, self.width(operand) - low);
                self.extend(sign, width, top)
            }
            _ => self.node(Kind::Extend(sign), width, &[word]),
        }
    }

    /// The low `width` bits of a linear combination of [`Kind::Integer`]s.
    pub fn of_integer(&mut self, width: u32, integer: &Linear) -> Word {
        let mut parts = Vec::new();
        for &(reading, times) in &integer.summands {
            let (sign, word) = self.read_as_integer(reading);
            parts.push((self.extend(sign, width, word), times));
        }
        self.sum(width, integer.constant, &parts)
    }

    /// Joins words, of which the first gives the lowest bits.
    pub fn concatenate(&mut self, pieces: &[Word]) -> Word {
        let width = pieces.iter().map(|piece| self.width(*piece)).sum();
        // Adjacent slices of one word are put together again.
        let mut runs: Vec<(Word, u32, u32)> = Vec::new();
        for &piece in pieces {
            let (whole, low) = match self[piece].kind {
                Kind::Slice(low) => (self[piece].operands[0], low),
                _ => (piece, 0),
            };
            match runs.last_mut() {
                Some((last, start, length)) if *last == whole && *start + *length == low => {
                    *length += self.width(piece)
                }
                _ => runs.push((whole, low, self.width(piece))),
            }
        }
        let mut parts = Vec::new();
        let mut position = 0;
        for (whole, low, length) in runs {
            let piece = self.slice(whole, low, length);
            parts.push((self.extend(Sign::Unsigned, width, piece), 1 << position));
            position += length;
        }
        self.sum(width, 0, &parts)
    }

    /// `Shl`, `LShr` or `AShr`, as terms define them for any amount.
    pub fn shift(&mut self, operator: Operator, word: Word, amount: Word) -> Word {
        let width = self.width(word);
        let Some(amount) = self.value(amount) else {
            let is_natural = operator == Operator::AShr && self.is_natural(word);
            let operator = if is_natural { Operator::LShr } else { operator };
            return self.opaque(operator, width, &[word, amount]);
        };
        if amount >= width.into() && operator != Operator::AShr {
            return self.constant(width, 0);
        }
        let amount = amount.min(u128::from(width) - 1) as u32;
        let sign = match operator {
            Operator::Shl => return self.scale(word, 1 << amount),
            Operator::LShr => Sign::Unsigned,
            _ => Sign::Signed,
        };
        let kept = self.slice(word, amount, width - amount);
        self.extend(sign, width, kept)
    }

    /// Applies `fold` to one or more words of the same width.
    pub fn fold(&mut self, fold: Fold, operands: &[Word]) -> Word {
        let width = self.width(operands[0]);
        match fold {
            Fold::And | Fold::Min(Sign::Unsigned) | Fold::Max(Sign::Signed) if width == 1 => {
                return self.all(operands);
            }
            Fold::Xor => {}
            _ if width == 1 => return self.any(operands),
            _ => {}
        }
        let mut constant = fold.neutral(width);
        let mut rest = Vec::new();
        let mut waiting = operands.to_vec();
        while let Some(word) = waiting.pop() {
            let node = &self[word];
            if let Some(bits) = self.value(word) {
                constant = fold.apply(constant, bits, width);
            } else if node.kind == Kind::Fold(fold) && node.operands.len() <= self.max_operands {
                waiting.extend(&node.operands);
            } else if node.kind == Kind::Not {
                constant ^= 1;
                waiting.push(node.operands[0]);
            } else if fold == Fold::Xor && node.kind == Kind::Sum && node.numbers[..] == [-1, -1] {
                constant ^= mask(width);
                waiting.push(node.operands[0]);
            } else {
                rest.push(word);
            }
        }
        rest.sort_unstable();
        let keeps = |equal: &&[Word]| fold != Fold::Xor || equal.len() % 2 == 1;
        let groups = rest.chunk_by(|left, right| left == right).filter(keeps);
        let rest = Vec::from_iter(groups.map(|equal| equal[0]));
        self.fold_with_constant(fold, width, rest, constant)
    }

    fn fold_with_constant(
        &mut self,
        fold: Fold,
        width: u32,
        mut operands: Vec<Word>,
        constant: u128,
    ) -> Word {
        let is_absorbing = fold != Fold::Xor && constant == !fold.neutral(width) & mask(width);
        if operands.is_empty() || is_absorbing {
            return self.constant(width, constant as i128);
        }
        if constant != fold.neutral(width) {
            let low = constant.trailing_zeros();
            let is_one_run = constant != 0 && bits_up_to(constant >> low) == constant >> low;
            if fold == Fold::Xor && constant == mask(width) {
                let rest = self.fold_with_constant(fold, width, operands, 0);
                return self.not(rest);
            } else if let (Fold::Xor, &[only]) = (fold, &operands[..])
                && self.possible_bits(only) & !constant == 0
            {
                return self.sum(width, constant as i128, &[(only, -1)]);
            } else if fold == Fold::And && is_one_run {
                let rest = self.fold_with_constant(fold, width, operands, mask(width));
                if self.possible_bits(rest) & !constant == 0 {
                    return rest;
                }
                let field = self.slice(rest, low, constant.count_ones());
                let field = self.extend(Sign::Unsigned, width, field);
                return self.scale(field, 1 << low);
            }
            operands.push(self.constant(width, constant as i128));
        }
        if let [only] = operands[..] {
            return only;
        }
        let mut taken = 0;
        let are_disjoint = operands.iter().all(|word| {
            let is_free = taken & self.possible_bits(*word) == 0;
            taken |= self.possible_bits(*word);
            is_free
        });
        if are_disjoint && matches!(fold, Fold::Or | Fold::Xor) && width > 1 {
            let parts = Vec::from_iter(operands.iter().map(|word| (*word, 1)));
            return self.sum(width, 0, &parts);
        }
        let folded = self.node(Kind::Fold(fold), width, &operands);
        if self.possible_bits(folded) == 0 {
            return self.constant(width, 0);
        }
        folded
    }
}
