//! Counterexample-guided learning: guesses a condition from a few examples, adds the cases that it
//! gets wrong, and repeats until there are none.

use super::Example;
use super::cover::{Aim, Atoms};
use super::sample::Sample;
use super::table::Table;
use crate::ir::Side;
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::Validity;
use crate::runtime::budget::Share;
use crate::tools::infer::formula::{
    Condition, Float, Lowering, MOST_ROWS, Point, Points, Rows, Vocabulary,
};
use crate::tools::infer::inquiry::Inquiry;
use std::collections::VecDeque;

/// For the check of one candidate condition.
const CHECK_SHARE: Share = Share::new(1, 2);

/// The most nodes in an atom, for each attempt in turn.
const SIZES: [usize; 5] = [2, 3, 4, 5, 6];
/// The only size that [`Aim::Wide`] tries.
const LARGEST_WHEN_WIDE: usize = 4;
const MOST_ROUNDS: usize = 24;
const FIRST_EXAMPLES: usize = 64;
/// How many misclassified cases of each validity the table, and the sample, each add in a round.
const MISTAKES_PER_ROUND: usize = 8;

/// The evidence on a pair, and the inquiry that checks guesses.
pub struct Learner<'t> {
    /// In its pair the variables are `noundef`, and no argument is undef.
    pub inquiry: &'t Inquiry,
    pub variables: &'t [usize],
    pub vocabulary: &'t Vocabulary,
    pub table: Option<&'t Table>,
    pub sample: &'t Sample,
    /// A case that the condition must admit.
    pub required: Option<&'t Point>,
    /// The greatest cost of a condition.
    pub most_cost: u32,
}

pub enum Learned {
    Proved(Condition),
    /// It fits all the evidence, but the checker cannot decide the pair under it.
    Unproved(Condition),
}

/// The points that a guess must separate.
#[derive(Default)]
struct Examples {
    valid: VecDeque<Point>,
    invalid: VecDeque<Point>,
}

impl Examples {
    fn list(&mut self, is_valid: bool) -> &mut VecDeque<Point> {
        if is_valid {
            &mut self.valid
        } else {
            &mut self.invalid
        }
    }
}

impl Learner<'_> {
    fn first_examples(&self) -> Examples {
        let mut chosen = self
            .table
            .map_or(Vec::new(), |table| table.examples(FIRST_EXAMPLES));
        let from_sample = FIRST_EXAMPLES / if self.table.is_some() { 4 } else { 1 };
        for is_valid in [false, true] {
            let sampled = self
                .sample
                .examples
                .iter()
                .filter(|example| example.is_valid == is_valid);
            chosen.extend(sampled.take(from_sample).cloned());
        }
        let mut examples = Examples::default();
        for Example { point, is_valid } in chosen {
            examples.list(is_valid).push_back(point);
        }
        examples.valid.extend(self.required.cloned());
        examples
    }

    fn misclassified(&self, condition: &Condition, validity: Validity) -> Vec<Example> {
        let of_table = self.table.into_iter().flat_map(|table| {
            table
                .misclassified(condition, validity)
                .take(MISTAKES_PER_ROUND)
        });
        self.sample
            .misclassified(condition, validity)
            .take(MISTAKES_PER_ROUND)
            .chain(of_table)
            .collect()
    }

    /// Cases that the condition gets wrong: from the evidence, or else the checker's
    /// counterexample. The list is empty only if the pair is proved under the condition. `None` if
    /// the checker cannot decide.
    fn mistakes(&self, condition: &Condition, aim: Aim) -> Option<Vec<Example>> {
        let mut found = self.misclassified(condition, Validity::Invalid);
        if aim == Aim::Weakest {
            found.extend(self.misclassified(condition, Validity::Valid));
        }
        if !found.is_empty() {
            return Some(found);
        }
        let mut functions = self.inquiry.functions();
        Lowering::new(&mut functions[Side::Source], self.variables, "pre").assume(condition);
        let Report {
            verdict,
            counterexample,
            ..
        } = self.inquiry.variant(&functions)?.share(CHECK_SHARE).check();
        let Some(counterexample) = counterexample else {
            return (verdict == Verdict::Proved).then(Vec::new);
        };
        let starts: Vec<usize> = functions[Side::Source]
            .parameter_lanes()
            .map(|(_, lanes)| lanes.start)
            .collect();
        let values = self.variables.iter().enumerate().map(|(variable, at)| {
            let bits = u128::try_from(counterexample.input[starts[*at]].int()?).ok()?;
            match self.vocabulary.format(variable) {
                Some(format) => Some(Float::of(format, bits).packed),
                None => bits.try_into().ok(),
            }
        });
        let point = Point {
            values: values.collect::<Option<_>>()?,
            widths: self.vocabulary.widths.clone(),
        };
        Some(vec![Example {
            point,
            is_valid: false,
        }])
    }

    fn guess(
        &self,
        Examples { valid, invalid }: &Examples,
        size: usize,
        aim: Aim,
    ) -> Option<Condition> {
        if invalid.is_empty() {
            return Some(Condition::default());
        }
        let points = Points::of(self.variables.len(), valid.iter().chain(invalid));
        let rows = |count: usize| Rows::of(std::iter::repeat_n(true, count));
        let budget = &self.inquiry.budget;
        let every = rows(valid.len() + invalid.len());
        let valid = rows(valid.len());
        Atoms::new(self.vocabulary, &points, valid, size, aim, budget)
            .ok()?
            .separate(valid, every & !valid, aim, budget)
    }

    /// Learns with atoms of each size in turn, and keeps the cheapest condition that is proved.
    pub fn learn(&self, aim: Aim) -> Option<Learned> {
        let mut examples = self.first_examples();
        let mut best: Option<Condition> = None;
        let sizes: &[usize] = match aim {
            Aim::Weakest => &SIZES,
            Aim::Wide => &[LARGEST_WHEN_WIDE],
            Aim::Facts => &SIZES[..1],
        };
        for &size in sizes {
            // No condition with an atom of this size costs less.
            let least = 5 * size as u32 / 2 + 1;
            if best.as_ref().is_some_and(|best| best.cost() <= least) {
                continue;
            }
            for _ in 0..MOST_ROUNDS {
                let is_shorter = |guess: &Condition| {
                    guess.cost() <= self.most_cost
                        && best.as_ref().is_none_or(|best| guess.cost() < best.cost())
                };
                let Some(guess) = self.guess(&examples, size, aim).filter(is_shorter) else {
                    break;
                };
                let Some(mistakes) = self.mistakes(&guess, aim) else {
                    return Some(best.map_or(Learned::Unproved(guess), Learned::Proved));
                };
                if mistakes.is_empty() {
                    best = Some(guess);
                    break;
                }
                for Example { point, is_valid } in mistakes {
                    let list = examples.list(is_valid);
                    list.push_front(point);
                    list.truncate(MOST_ROWS / 2);
                }
            }
        }
        best.map(Learned::Proved)
    }
}
