//! Translates comparisons of words to linear arithmetic over the integers.
//!
//! A sum of words equals the sum of their integers, less some multiple of `2^width`. That multiple
//! is a variable, which bounds usually force to be 0. A slice is a difference of two quotients.
//! What is not linear becomes a variable with a few true bounds, so a refutation here is a
//! refutation of the words.

use super::cases::{Conflict, Literal, Support};
use super::elimination::{Row, System, Variable};
use crate::runtime::budget::Budget;
use crate::solver::terms::{Operator, with_stack};
use crate::solver::words::{Effort, Fold, Kind, Linear, MAX_INTEGER_WIDTH, Sign, Word, Words};
use rustc_hash::FxHashMap;

type Integer = Linear<Variable>;
/// The least and the greatest value.
type Range = (i128, i128);

/// Once the system has this many variables, no further word is looked into.
const MAX_VARIABLES: usize = 400;
/// A longer sum is a variable, unless it differs from another sum in fewer summands.
const MAX_SUMMANDS: usize = 10;

pub struct Integers<'w> {
    words: &'w mut Words,
    system: System,
    readings: FxHashMap<(Word, Sign), Integer>,
    /// The sums that may wrap, with a reading of each. A similar sum is defined by its distance
    /// from one of these, which is small where the sums themselves are not.
    wrapping: Vec<(Word, Integer)>,
    /// For a word, its reading divided by `2^n` and rounded down, for some `n`.
    quotients: FxHashMap<Word, Vec<(u32, Integer)>>,
}

impl Integers<'_> {
    /// Fails if the comparisons in `literals` contradict each other.
    pub fn refute(
        words: &mut Words,
        literals: &[Literal],
        effort: Effort,
        budget: &Budget,
    ) -> Result<(), Conflict> {
        let mut integers = Integers {
            words,
            system: System::default(),
            readings: FxHashMap::default(),
            wrapping: Vec::new(),
            quotients: FxHashMap::default(),
        };
        // The bounds that the simpler facts give show that most of the other sums do not wrap.
        let stage = |literal: &Literal| {
            let words = &integers.words;
            let has_sum = words
                .parts(literal.atom)
                .iter()
                .any(|it| words[*it].kind == Kind::Sum);
            let parts = words.unknowns(literal.atom).unwrap_or_default();
            match literal.support {
                _ if matches!(words[literal.atom].kind, Kind::Opaque(_))
                    || parts.iter().any(|it| words[*it].kind == Kind::Product) =>
                {
                    2
                }
                Support { reasons: 0, .. } if !has_sum => 0,
                Support {
                    reasons: 0,
                    distance: 1,
                } => 1,
                _ => 2,
            }
        };
        let mut stages: [Vec<Literal>; 3] = Default::default();
        literals.iter().for_each(|it| stages[stage(it)].push(*it));
        let mut goal_variables = Vec::new();
        for (at, literals) in stages.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            integers.read_shortest_first(literals);
            for literal in literals {
                let Some(row) = integers.row(literal) else {
                    continue;
                };
                if literal.support.distance == 0 {
                    goal_variables.extend(row.sum.summands.iter().map(|(variable, _)| *variable));
                }
                integers.system.rows.push(row);
            }
            if at < 2 {
                integers.system.propagate_bounds()?;
            }
        }
        _ = budget.spend(2 * literals.len() as u64);
        let branches = match effort {
            Effort::Logic | Effort::Quick => 8,
            Effort::Cases => 40,
            Effort::Bits | Effort::Full => 160,
        };
        integers.system.refute(&goal_variables, branches, budget)
    }

    /// Reads the compared words in an order in which each sum finds its simplest neighbour.
    fn read_shortest_first(&mut self, literals: &[Literal]) {
        let mut compared = Vec::new();
        for literal in literals {
            if self.words[literal.atom].kind == Kind::AtMostZero {
                let readings = self.words[literal.atom].operands.iter();
                compared.extend(readings.map(|reading| self.words.read_as_integer(*reading)));
            }
        }
        compared.sort_by_key(|(_, word)| match self.words[*word].kind {
            Kind::Sum => self.words[*word].operands.len(),
            _ => 0,
        });
        for (sign, word) in compared {
            self.read(word, sign);
        }
    }

    fn row(&mut self, literal: &Literal) -> Option<Row> {
        if let Kind::Opaque(operator) = self.words[literal.atom].kind {
            let sign = if operator == Operator::SMulOverflows {
                Sign::Signed
            } else {
                Sign::Unsigned
            };
            let fits = literal.holds && self.product_bounds(literal.atom, sign).is_some();
            return fits.then(|| Row {
                sum: Integer::constant(1),
                is_equality: false,
                reasons: literal.support.reasons,
            });
        }
        let mut is_equality = false;
        let sum = if self.words[literal.atom].kind == Kind::IsZero {
            let word = self.words[literal.atom].operands[0];
            if self.words.width(word) > MAX_INTEGER_WIDTH {
                return None;
            }
            is_equality = literal.holds;
            self.read(word, Sign::Unsigned)
        } else {
            let inequality = self.words.linear_parts(literal.atom);
            let mut sum = Integer::constant(inequality.constant);
            for (reading, times) in inequality.summands {
                let (sign, word) = self.words.read_as_integer(reading);
                sum = sum.plus(times, &self.read(word, sign))?;
            }
            sum
        };
        Some(Row {
            sum: if literal.holds {
                sum
            } else {
                Integer::constant(1).plus(-1, &sum)?
            },
            is_equality,
            reasons: literal.support.reasons,
        })
    }

    /// `word` as an integer with this sign.
    fn read(&mut self, word: Word, sign: Sign) -> Integer {
        let sign = if self.words.is_natural(word) {
            Sign::Unsigned
        } else {
            sign
        };
        if let Some(known) = self.readings.get(&(word, sign)) {
            return known.clone();
        }
        let range = self.words.integer_range(word, sign);
        let congruent = match self.existing_reading(word) {
            None if self.system.variable_count() < MAX_VARIABLES => {
                with_stack(|| self.congruent(word, sign))
            }
            existing => existing,
        };
        let reduced = congruent.and_then(|congruent| self.reduce(word, congruent, range));
        let is_opaque = reduced.is_none();
        let reading = reduced.unwrap_or_else(|| Integer::variable(self.system.variable(range)));
        self.readings.insert((word, sign), reading.clone());
        if is_opaque && self.system.variable_count() < MAX_VARIABLES {
            self.bound_operation(word);
        }
        reading
    }

    fn existing_reading(&self, word: Word) -> Option<Integer> {
        let mut readings = Sign::BOTH.into_iter();
        readings.find_map(|sign| self.readings.get(&(word, sign)).cloned())
    }

    /// Some reading of `word`, with the `preferred` sign unless that would need a new variable.
    fn any_reading(&mut self, word: Word, preferred: Sign) -> Option<Integer> {
        let sign = match self.words[word].kind {
            _ if self.words.width(word) > MAX_INTEGER_WIDTH => return None,
            Kind::Extend(sign) => sign,
            _ => preferred,
        };
        let existing = self.readings.get(&(word, sign)).cloned();
        Some(
            existing
                .or_else(|| self.existing_reading(word))
                .unwrap_or_else(|| self.read(word, sign)),
        )
    }

    /// The one integer in `range` that equals `congruent` modulo the width of `word`.
    fn reduce(&mut self, word: Word, congruent: Integer, range: Range) -> Option<Integer> {
        let modulus = 1 << self.words.width(word);
        let (least, greatest) = self.system.range(&congruent)?;
        if range.0 <= least && greatest <= range.1 {
            return Some(congruent);
        }
        let fewest = -range.1.checked_sub(least)?.div_euclid(modulus);
        let most = greatest.checked_sub(range.0)?.div_euclid(modulus);
        let wraps = Integer::variable(self.system.variable((fewest, most)));
        let reading = Integer::variable(self.system.variable(range));
        self.system
            .define(congruent.plus(-modulus, &wraps)?.plus(-1, &reading)?, true);
        if self.words[word].kind == Kind::Sum {
            self.wrapping.push((word, reading.clone()));
        }
        Some(reading)
    }

    /// An integer that equals `word` modulo its width, if `word` is linear in its operands.
    fn congruent(&mut self, word: Word, sign: Sign) -> Option<Integer> {
        let first = self.words[word].operands.first().copied();
        match (self.words[word].kind, first) {
            (Kind::Constant, _) => self.words.signed_value(word).map(Integer::constant),
            (Kind::Extend(sign), Some(narrow)) => Some(self.read(narrow, sign)),
            (Kind::Slice(low), Some(whole)) => {
                let width = self.words.width(word);
                let from_low = self.quotient(whole, low)?;
                let from_high = self.quotient(whole, low + width)?;
                from_low.plus(-(1 << width), &from_high)
            }
            (Kind::Sum, _) => self.congruent_sum(word, sign),
            (Kind::Product, _) if self.words[word].operands.len() == 2 => self.product(word),
            _ => None,
        }
    }

    /// The two operands of `word` with their ranges, and the range of their product, if that fits.
    fn product_bounds(&mut self, word: Word, sign: Sign) -> Option<([(Integer, Range); 2], Range)> {
        let width = self.words.width(self.words[word].operands[0]);
        let mut factor = |at: usize| {
            let reading = (width <= MAX_INTEGER_WIDTH)
                .then(|| self.read(self.words[word].operands[at], sign))?;
            Some((reading.clone(), self.system.range(&reading)?))
        };
        let factors = [factor(0)?, factor(1)?];
        let [(a, b), (c, d)] = [factors[0].1, factors[1].1];
        let corners = [
            a.checked_mul(c)?,
            a.checked_mul(d)?,
            b.checked_mul(c)?,
            b.checked_mul(d)?,
        ];
        let (least, greatest) = (*corners.iter().min()?, *corners.iter().max()?);
        (sign.range(width).0 <= least && greatest <= sign.range(width).1)
            .then_some((factors, (least, greatest)))
    }

    /// A product that does not wrap, bounded by `(x - a) * (y - c) >= 0` for the bounds `a` and `c`,
    /// and likewise at the other corners (McCormick, 1976).
    fn product(&mut self, word: Word) -> Option<Integer> {
        let ([(x, (a, b)), (y, (c, d))], range) = self.product_bounds(word, Sign::Signed)?;
        let product = Integer::variable(self.system.variable(range));
        for (at_x, at_y, direction) in [(a, c, -1), (b, d, -1), (a, d, 1), (b, c, 1)] {
            let row = product
                .plus(-at_y, &x)
                .and_then(|it| it.plus(-at_x, &y)?.offset(at_x * at_y)?.times(direction));
            row.into_iter().for_each(|it| self.system.define(it, false));
        }
        Some(product)
    }

    fn congruent_sum(&mut self, word: Word, sign: Sign) -> Option<Integer> {
        let width = self.words.width(word);
        let sum = self.words.linear_parts(word);
        let (mut total, mut rest) = (Integer::constant(0), sum.clone());
        for (neighbour, reading) in &self.wrapping {
            if self.words.width(*neighbour) == width {
                let distance = sum.wrapping_plus(-1, &self.words.linear_parts(*neighbour), width);
                if distance.summands.len() < rest.summands.len() {
                    (total, rest) = (reading.clone(), distance);
                }
            }
        }
        if rest.summands.len() > MAX_SUMMANDS {
            let reading = Integer::variable(self.system.variable(sign.range(width)));
            self.wrapping.push((word, reading.clone()));
            return Some(reading);
        }
        for (part, times) in rest.summands {
            let preferred = if times.abs() == 1 { sign } else { Sign::Signed };
            total = total.plus(times, &self.any_reading(part, preferred)?)?;
        }
        total.offset(rest.constant)
    }

    fn quotient(&mut self, word: Word, bits: u32) -> Option<Integer> {
        if !self.quotients.contains_key(&word) {
            let whole = self.any_reading(word, Sign::Unsigned)?;
            self.quotients.insert(word, vec![(0, whole)]);
        }
        let known = self.quotients[&word].clone();
        if let Some((_, quotient)) = known.iter().find(|(power, _)| *power == bits) {
            return Some(quotient.clone());
        }
        let (least, greatest) = self.system.range(&known[0].1)?;
        let quotient = Integer::variable(self.system.variable((least >> bits, greatest >> bits)));
        let below = known.iter().filter(|it| it.0 < bits).max_by_key(|it| it.0);
        let above = known.iter().filter(|it| it.0 > bits).min_by_key(|it| it.0);
        if let Some((power, dividend)) = below {
            self.define_quotient(dividend, 1 << (bits - power), &quotient);
        }
        if let Some((power, smaller)) = above {
            self.define_quotient(&quotient, 1 << (power - bits), smaller);
        }
        self.quotients
            .get_mut(&word)?
            .push((bits, quotient.clone()));
        Some(quotient)
    }

    fn define_quotient(
        &mut self,
        dividend: &Integer,
        divisor: i128,
        quotient: &Integer,
    ) -> Option<()> {
        let remainder = dividend.plus(-divisor, quotient)?;
        self.system.define(remainder.times(-1)?, false);
        self.system.define(remainder.offset(1 - divisor)?, false);
        Some(())
    }

    fn define_at_most(&mut self, sign: Sign, low: Word, high: Word) -> Option<()> {
        let difference = self.read(low, sign).plus(-1, &self.read(high, sign))?;
        self.system.define(difference, false);
        Some(())
    }

    /// States how an operation that is not linear compares with its operands.
    fn bound_operation(&mut self, word: Word) -> Option<()> {
        let operands = self.words[word].operands.clone();
        let constant = operands.last().and_then(|last| self.words.value(*last));
        match self.words[word].kind {
            Kind::Fold(fold) if operands.len() <= 4 => {
                for operand in operands {
                    match fold {
                        Fold::And => self.define_at_most(Sign::Unsigned, word, operand),
                        Fold::Or => self.define_at_most(Sign::Unsigned, operand, word),
                        Fold::Min(sign) => self.define_at_most(sign, word, operand),
                        Fold::Max(sign) => self.define_at_most(sign, operand, word),
                        Fold::Xor => None,
                    };
                }
                Some(())
            }
            Kind::Opaque(Operator::LShr) => self.define_at_most(Sign::Unsigned, word, operands[0]),
            Kind::Opaque(Operator::UDiv) if let Some(divisor @ 1..) = constant => {
                let [dividend, quotient] =
                    [operands[0], word].map(|it| self.read(it, Sign::Unsigned));
                self.define_quotient(&dividend, divisor as i128, &quotient)
            }
            // The remainder of a signed division is smaller than the divisor, whatever its sign.
            Kind::Opaque(Operator::SDiv)
                if let Some(divisor @ 1..) = self.words.signed_value(operands[1]) =>
            {
                let [dividend, quotient] =
                    [operands[0], word].map(|it| self.read(it, Sign::Signed));
                let remainder = dividend.plus(-divisor, &quotient)?;
                self.system
                    .define(remainder.times(-1)?.offset(1 - divisor)?, false);
                self.system.define(remainder.offset(1 - divisor)?, false);
                Some(())
            }
            _ => None,
        }
    }
}
