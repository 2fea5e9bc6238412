//! Guesses facts about the number of steps and about the values of a loop, and why it ends.

use super::Detail;
use super::exploration::{Carried, Exploration};
use super::relations::is_function_of;
use crate::rung::smt::simulation::Simulator;
use crate::solver::words::{
    Fold, Kind, Linear, MAX_INTEGER_WIDTH, Sign, Substitution, Word, Words,
};

/// How many conditions of a loop give facts.
const MAX_CONDITIONS: usize = 6;

/// The conjuncts of the condition that a loop goes on.
fn conditions(words: &Words, exploration: &Exploration) -> Vec<Word> {
    let mut found = Vec::new();
    let mut waiting = vec![exploration.repeats];
    while let Some(condition) = waiting.pop() {
        match words.conjuncts(condition) {
            Some(parts) => waiting.extend(parts),
            None if found.len() < MAX_CONDITIONS && !found.contains(&condition) => {
                found.push(condition)
            }
            None => {}
        }
    }
    found
}

/// The lane after `iterations`, if it is an induction variable.
fn after(words: &mut Words, it: &Carried, start: Word, iterations: Word) -> Option<Word> {
    let iterations = words.extend(Sign::Unsigned, words.width(start), iterations);
    let distance = words.multiply(iterations, it.step?);
    Some(words.add(start, distance))
}

/// A mask of the bits that the lane may ever have set. An iteration may pass its old value on.
fn possible_bits(words: &mut Words, it: &Carried) -> u128 {
    let mut mask = words.possible_bits(it.entry.bits);
    for _ in 0..2 {
        let constant = words.constant(words.width(it.at_head.bits), mask as i128);
        let mut masked = Substitution::default();
        masked.insert(
            it.at_head.bits,
            words.fold(Fold::And, &[it.at_head.bits, constant]),
        );
        let next = masked.apply(words, it.next.bits);
        if words.possible_bits(next) & !mask == 0 {
            return mask;
        }
        mask |= words.possible_bits(next);
    }
    mask | words.possible_bits(it.next.bits)
}

/// A loop with its part in a step.
pub struct Counted<'c> {
    pub exploration: &'c Exploration,
    pub stride: u32,
    /// The number of steps so far.
    pub count: Word,
    /// For each carried lane that is taken to be an induction variable, its start.
    pub starts: Vec<Option<Word>>,
}

impl Counted<'_> {
    /// The carried lane at `index`, `offset` iterations after the head.
    pub fn induction(&self, words: &mut Words, index: usize, offset: i128) -> Option<Word> {
        let iterations = words.sum(
            words.width(self.count),
            offset,
            &[(self.count, self.stride.into())],
        );
        after(
            words,
            &self.exploration.carried[index],
            self.starts[index]?,
            iterations,
        )
    }

    /// The carried lane at `index` at the head, if each step adds `a + b * n` to it. The steps before the
    /// `n`th then add `a * n + b * (n * (n - 1) / 2)`, where the product needs one more bit.
    pub fn quadratic(&self, words: &mut Words, index: usize) -> Option<Word> {
        let it = &self.exploration.carried[index];
        let width = words.width(it.at_head.bits);
        let added = words.subtract(it.next.bits, it.at_head.bits);
        let [first, second] = [0, 1].map(|offset| self.shifted(words, offset).apply(words, added));
        let growth = words.subtract(second, first);
        let count = words.extend(Sign::Unsigned, width, self.count);
        let grown = words.multiply(growth, count);
        let base = words.subtract(first, grown);
        let is_fixed = [base, growth]
            .iter()
            .all(|it| words.predates(*it, self.exploration.start));
        if !is_fixed || self.stride != 1 || width >= words.width(self.count) {
            return None;
        }
        let wide = words.slice(self.count, 0, width + 1);
        let previous = words.offset(wide, -1);
        let twice = words.multiply(wide, previous);
        let triangle = words.slice(twice, 1, width);
        let [linear, square] =
            [(base, count), (growth, triangle)].map(|(factor, term)| words.multiply(factor, term));
        Some(words.sum(width, 0, &[(it.entry.bits, 1), (linear, 1), (square, 1)]))
    }

    /// Replaces each induction variable by what it is `offset` iterations after the head.
    pub fn shifted(&self, words: &mut Words, offset: i128) -> Substitution {
        let mut substitution = Substitution::default();
        for (index, it) in self.exploration.carried.iter().enumerate() {
            if let Some(value) = self.induction(words, index, offset) {
                substitution.insert(it.at_head.bits, value);
            }
        }
        substitution
    }

    /// For `left != 0` with `left` falling or rising by a constant in each step, that constant and how
    /// far `left` is from 0 at the first step.
    fn distance_to_exit(&self, words: &mut Words, condition: Word) -> Option<(i128, Word)> {
        let (atom, false) = words.literal(condition) else {
            return None;
        };
        let left = *words[atom]
            .operands
            .first()
            .filter(|_| words[atom].kind == Kind::IsZero)?;
        let left = self.shifted(words, 0).apply(words, left);
        let count = words.extend(Sign::Unsigned, words.width(left), self.count);
        let speed = words.summands(left).coefficient(count);
        let distance = words.sum(
            words.width(left),
            0,
            &[(left, -speed.signum()), (count, speed.abs())],
        );
        let is_fixed = speed != 0
            && words.predates(distance, self.exploration.start)
            && words.width(left) <= MAX_INTEGER_WIDTH;
        is_fixed.then_some((speed.abs(), distance))
    }

    /// How many iterations the loop makes, if that is a constant.
    pub fn trip_count(&self, words: &mut Words, limit: u32) -> Option<u64> {
        let repeats = self
            .shifted(words, 0)
            .apply(words, self.exploration.repeats);
        let mut at = |iteration: u32| {
            let mut substitution = Substitution::default();
            substitution.insert(
                self.count,
                words.constant(words.width(self.count), iteration.into()),
            );
            substitution.apply(words, repeats)
        };
        let last = (0..=limit).find(|it| at(*it) == Word::FALSE);
        last.map(u64::from)
            .or((at(limit) == Word::TRUE).then_some(u64::MAX))
    }

    /// Facts over the number of steps, and over the loop's variables. Each is a list of forms, of which
    /// the first that holds is enough.
    pub fn facts(&self, simulator: &mut Simulator<'_>, detail: Detail) -> Vec<Vec<Word>> {
        if detail == Detail::Relations {
            return Vec::new();
        }
        let exploration = self.exploration;
        let mut facts = Vec::new();
        let steps = simulator.words.integer(self.count, Sign::Unsigned);
        let mut rewind = self.shifted(&mut simulator.words, -1);
        for it in exploration.carried.iter().filter(|it| {
            it.step.is_none() && !simulator.words.predates(it.next.bits, exploration.start)
        }) {
            rewind.insert(it.next.bits, it.at_head.bits);
        }
        for condition in conditions(&simulator.words, exploration) {
            let words = &mut simulator.words;
            if let Some((speed, distance)) = self.distance_to_exit(words, condition) {
                let exact = Sign::BOTH.map(|sign| words.congruent_integer(distance, sign));
                let limits = exact
                    .into_iter()
                    .flatten()
                    .chain([words.integer(distance, Sign::Unsigned)]);
                facts.push(
                    limits
                        .filter_map(|limit| words.at_most(&steps.times(speed)?, &limit))
                        .collect(),
                );
                continue;
            }
            // What let the last iteration go on is often tested before the first too.
            let earlier = rewind.apply(words, condition);
            let mentions_stale = exploration.carried.iter().any(|it| {
                it.step.is_none()
                    && words.mentions(condition, it.at_head.bits)
                    && !words
                        .reachable(&[condition], |_| true)
                        .contains(&it.next.bits)
            });
            let is_own = |word: Word| {
                word == self.count || exploration.carried.iter().any(|it| it.at_head.bits == word)
            };
            if !mentions_stale && is_function_of(simulator, earlier, exploration.start, is_own) {
                let is_first = simulator.words.is_zero(self.count);
                facts.push(vec![earlier, simulator.words.or(is_first, earlier)]);
            }
        }
        let (no_object, function) = (
            simulator.no_object(),
            simulator.pair.functions()[exploration.entry.side],
        );
        let words = &mut simulator.words;
        for (it, start) in exploration.carried.iter().zip(&self.starts) {
            let width = words.width(it.at_head.bits);
            let is_inner_lane = exploration
                .entry
                .value(it.slot.id)
                .is_some_and(|lanes| it.slot.lane + 1 < lanes.len());
            if !(2..=MAX_INTEGER_WIDTH).contains(&width) || is_inner_lane || it.may_be_undef {
                continue;
            }
            let mut own = Vec::new();
            if let (Some(start), Some(step)) =
                (*start, it.step.and_then(|step| words.signed_value(step)))
            {
                for sign in Sign::BOTH {
                    let exact: Option<Linear> = step
                        .checked_mul(self.stride.into())
                        .and_then(|it| words.integer(start, sign).plus(it, &steps));
                    own.extend(exact.and_then(|it| words.fits(&it, sign, width)));
                }
            } else if it.slot.lane == 0
                && it.at_head.provenance == no_object
                && !function.values[it.slot.id].ty.has_float()
            {
                let zero = words.constant(width, 0);
                let greatest = possible_bits(words, it);
                let mut excluded = vec![match words.constant(width, greatest as i128) {
                    greatest if words.is_natural(greatest) => {
                        words.less(Sign::Unsigned, greatest, it.at_head.bits)
                    }
                    _ => words.less(Sign::Signed, it.at_head.bits, zero),
                }];
                if detail == Detail::Thorough {
                    excluded.push(words.is_zero(it.at_head.bits));
                    for sign in Sign::BOTH {
                        excluded.extend([
                            words.less(sign, it.at_head.bits, it.entry.bits),
                            words.less(sign, it.entry.bits, it.at_head.bits),
                        ]);
                    }
                }
                own.extend(excluded.into_iter().map(|it| words.not(it)));
            }
            facts.extend(
                own.into_iter()
                    .map(|fact| vec![words.or(it.at_head.poison, fact)]),
            );
        }
        facts
    }

    /// Words of which one may fall with each step.
    pub fn rankings(&self, words: &mut Words) -> Vec<Word> {
        let mut rankings = vec![words.not(self.count)];
        for condition in conditions(words, self.exploration) {
            let (atom, _) = words.literal(condition);
            if words[atom].kind == Kind::IsZero {
                let left = words[atom].operands[0];
                rankings.extend([left, words.scale(left, -1)]);
            }
        }
        for it in self
            .exploration
            .carried
            .iter()
            .filter(|it| !it.may_be_undef && it.slot.lane == 0)
        {
            let signed = words.offset(it.at_head.bits, 1 << (words.width(it.at_head.bits) - 1));
            rankings.extend(
                [it.at_head.bits, signed]
                    .into_iter()
                    .flat_map(|word| [word, words.not(word)]),
            );
        }
        rankings
    }
}
