//! Guesses a condition from a few examples, and adds those that it gets wrong until there are none.

use super::Example;
use super::cover::{Aim, Atoms};
use super::sample::Sample;
use super::table::Table;
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::Validity;
use crate::tools::infer::formula::{
    Condition, Lowering, MOST_ROWS, Point, Points, Rows, Vocabulary,
};
use crate::tools::infer::inquiry::Inquiry;
use std::collections::VecDeque;

/// The nodes in an atom, for each try in turn.
const SIZES: [usize; 5] = [2, 3, 4, 5, 6];
const LARGEST_WHEN_WIDE: usize = 4;
const MOST_ROUNDS: usize = 24;
const FIRST_EXAMPLES: usize = 64;
const OBJECTIONS: usize = 8;

/// What is known of a pair, and the way to find out more.
pub struct Teacher<'t> {
    /// Its variables are `noundef`, and no argument is undef.
    pub inquiry: &'t Inquiry,
    pub variables: &'t [usize],
    pub vocabulary: &'t Vocabulary,
    pub table: Option<&'t Table>,
    pub sample: &'t Sample,
    /// A case that the condition must admit.
    pub required: Option<&'t Point>,
}

pub enum Lesson {
    Proved(Condition),
    /// It fits all that is known, and the ladder cannot decide it.
    Unproved(Condition),
}

impl Teacher<'_> {
    /// The invalid ones and the valid ones.
    fn first_examples(&self) -> [VecDeque<Point>; 2] {
        let mut both: [VecDeque<Point>; 2] = Default::default();
        let sampled = [false, true].map(|is_valid| {
            self.sample
                .examples
                .iter()
                .filter(move |own| own.is_valid == is_valid)
        });
        let sampled = sampled
            .into_iter()
            .flat_map(|own| own.take(FIRST_EXAMPLES / if self.table.is_some() { 4 } else { 1 }));
        for own in self
            .table
            .into_iter()
            .flat_map(|own| own.examples(FIRST_EXAMPLES))
            .chain(sampled.cloned())
        {
            both[usize::from(own.is_valid)].push_back(own.point);
        }
        both[1].extend(self.required.cloned());
        both
    }

    fn misjudged(&self, condition: &Condition, standing: Validity) -> Vec<Example> {
        let of_table = self
            .table
            .into_iter()
            .flat_map(|own| own.misjudged(condition, standing).take(OBJECTIONS));
        self.sample
            .misjudged(condition, standing)
            .take(OBJECTIONS)
            .chain(of_table)
            .collect()
    }

    /// The cases that it gets wrong, which are none only if it is proved. `None` if the ladder cannot tell.
    fn objections(&self, condition: &Condition, aim: Aim) -> Option<Vec<Example>> {
        let mut found = self.misjudged(condition, Validity::Invalid);
        if aim == Aim::Weakest {
            found.extend(self.misjudged(condition, Validity::Valid));
        }
        if !found.is_empty() {
            return Some(found);
        }
        let mut functions = self.inquiry.functions();
        Lowering::new(&mut functions[0], self.variables, "pre").assume(condition);
        let Report {
            verdict,
            counterexample,
            ..
        } = self.inquiry.about(&functions)?.share(2).check();
        let Some(counterexample) = counterexample else {
            return (verdict == Verdict::Proved).then(Vec::new);
        };
        let starts: Vec<usize> = functions[0]
            .parameter_lanes()
            .map(|(_, lanes)| lanes.start)
            .collect();
        let values = self
            .variables
            .iter()
            .map(|at| counterexample.input[starts[*at]].int()?.try_into().ok());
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
        [invalid, valid]: &[VecDeque<Point>; 2],
        size: usize,
        aim: Aim,
    ) -> Option<Condition> {
        if invalid.is_empty() {
            return Some(Condition::default());
        }
        let points = Points::of(self.variables.len(), valid.iter().chain(invalid));
        let rows = |count: usize| Rows::of(std::iter::repeat_n(true, count));
        let (budget, valid, every) = (
            &self.inquiry.budget,
            rows(valid.len()),
            rows(valid.len() + invalid.len()),
        );
        Atoms::new(self.vocabulary, &points, valid, size, budget)
            .ok()?
            .separate(valid, every & !valid, aim, budget)
    }

    pub fn teach(&self, aim: Aim) -> Option<Lesson> {
        let (mut examples, mut best): ([VecDeque<Point>; 2], Option<Condition>) =
            (self.first_examples(), None);
        for size in SIZES
            .into_iter()
            .filter(|own| aim == Aim::Weakest || *own == LARGEST_WHEN_WIDE)
        {
            // No condition with an atom of this size costs less.
            let least: u32 = 5 * size as u32 / 2 + 1;
            for _ in 0..if best.as_ref().is_some_and(|own| own.cost() <= least) {
                0
            } else {
                MOST_ROUNDS
            } {
                let is_shorter =
                    |own: &Condition| best.as_ref().is_none_or(|best| own.cost() < best.cost());
                let Some(guess) = self.guess(&examples, size, aim).filter(is_shorter) else {
                    break;
                };
                let Some(objections) = self.objections(&guess, aim) else {
                    return Some(best.map_or(Lesson::Unproved(guess), Lesson::Proved));
                };
                if objections.is_empty() {
                    best = Some(guess);
                    break;
                }
                for Example { point, is_valid } in objections {
                    let own = &mut examples[usize::from(is_valid)];
                    own.push_front(point);
                    own.truncate(MOST_ROWS / 2);
                }
            }
        }
        best.map(Lesson::Proved)
    }
}
