//! The validity of every case, which the model computes at the pair's widths or at narrower ones.

use super::Example;
use crate::ir::Pair;
use crate::rung::evidence::Validity;
use crate::runtime::budget::Share;
use crate::search;
use crate::tools::infer::answer::Coverage;
use crate::tools::infer::formula::{Condition, MOST_ROWS, Point, Points, ones};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::variables::widths_of;
use std::rc::Rc;

/// For the table of one narrowed variant, since the next is tried if it fails.
const NARROWED_SHARE: Share = Share::new(1, 2);

/// The most bits that the variables of a narrower table may have together.
const MOST_VARIABLE_BITS: u32 = 20;
/// The most bits that all the arguments of a narrower pair may have together.
const MOST_ARGUMENT_BITS: u32 = 28;
const NARROW_WIDTHS: [u32; 5] = [8, 6, 5, 4, 3];

pub struct Table {
    pub widths: Rc<[u32]>,
    /// An entry for each case. Its index is the variables' values packed by [`fields`].
    pub validities: Vec<Validity>,
    pub is_narrowed: bool,
}

/// Where one value lies in a number into which several are packed.
#[derive(Clone, Copy)]
pub struct Field {
    pub shift: u32,
    pub width: u32,
}

impl Field {
    /// Extracts the value.
    pub fn of(self, packed: u64) -> u64 {
        packed >> self.shift & ones(self.width)
    }
}

/// Packs values of these widths side by side, the first in the lowest bits.
pub fn fields(widths: &[u32]) -> impl Iterator<Item = Field> {
    widths.iter().scan(0, |next, &width| {
        let shift = *next;
        *next += width;
        Some(Field { shift, width })
    })
}

impl Table {
    pub fn at_given_widths(inquiry: &Inquiry, variables: &[usize]) -> Option<Table> {
        let validities =
            search::tabulate(&inquiry.pair, variables, &inquiry.options, &inquiry.budget)?;
        Some(Table {
            widths: widths_of(&inquiry.pair.source, variables),
            validities,
            is_narrowed: false,
        })
    }

    /// A table at the greatest width that is quick to enumerate, and no greater than the pair's.
    pub fn narrow(inquiry: &Inquiry, variables: &[usize]) -> Option<Table> {
        let family = inquiry.family()?;
        let is_quick = |pair: &Pair| {
            widths_of(&pair.source, variables).iter().sum::<u32>() <= MOST_VARIABLE_BITS
                && pair.source.input_lanes().iter().sum::<u32>() <= MOST_ARGUMENT_BITS
        };
        let narrower = NARROW_WIDTHS
            .into_iter()
            .filter(|width| *width <= family.main)
            .filter_map(|width| inquiry.variant(&family.at(width).ok()?));
        narrower
            .filter(|variant| is_quick(&variant.pair))
            .find_map(|variant| {
                let is_narrowed = variant.family()?.main != family.main;
                Some(Table {
                    is_narrowed,
                    ..Table::at_given_widths(&variant.share(NARROWED_SHARE), variables)?
                })
            })
    }

    pub fn point(&self, number: usize) -> Point {
        Point {
            values: fields(&self.widths)
                .map(|field| field.of(number as u64))
                .collect(),
            widths: self.widths.clone(),
        }
    }

    /// The numbers below `count`, a power of two, in an order that looks random.
    pub fn scrambled(count: usize) -> impl Iterator<Item = usize> {
        let step = move |number: usize| {
            (number ^ number >> count.ilog2().div_ceil(2).max(1)).wrapping_mul(0x9E37_79B9)
                & (count - 1)
        };
        (0..count).map(move |number| step(step(number ^ (0x5A_A55A & (count - 1)))))
    }

    fn cases_with(&self, validity: Validity) -> impl Iterator<Item = usize> {
        Table::scrambled(self.validities.len())
            .filter(move |number| self.validities[*number] == validity)
    }

    fn example(&self, number: usize) -> Example {
        Example {
            point: self.point(number),
            is_valid: self.validities[number] == Validity::Valid,
        }
    }

    /// Up to `count` valid cases, as many invalid ones that differ from those in one bit, and half
    /// as many invalid ones from anywhere.
    pub fn examples(&self, count: usize) -> Vec<Example> {
        let valid: Vec<usize> = self.cases_with(Validity::Valid).take(count).collect();
        let bits = self.validities.len().ilog2() as usize;
        let flipped = (0..bits).flat_map(|turn| {
            valid
                .iter()
                .zip(0..)
                .map(move |(number, at)| number ^ 1 << ((at + turn) % bits))
        });
        let near = flipped
            .filter(|number| self.validities[*number] == Validity::Invalid)
            .take(count);
        let all: indexmap::IndexSet<usize> = valid
            .iter()
            .copied()
            .chain(near)
            .chain(self.cases_with(Validity::Invalid).take(count / 2))
            .collect();
        all.into_iter().map(|number| self.example(number)).collect()
    }

    /// The index of each case of this validity, with whether the condition gets it right.
    fn classify(
        &self,
        condition: &Condition,
        validity: Validity,
    ) -> impl Iterator<Item = (usize, bool)> {
        let mut numbers = self.cases_with(validity);
        let batches = std::iter::from_fn(move || {
            let batch: Vec<usize> = numbers.by_ref().take(MOST_ROWS).collect();
            (!batch.is_empty()).then_some(batch)
        });
        batches.flat_map(move |batch| {
            let values = fields(&self.widths).map(|field| {
                batch
                    .iter()
                    .map(|number| field.of(*number as u64))
                    .collect()
            });
            let points = Points {
                values: values.collect(),
                widths: self
                    .widths
                    .iter()
                    .map(|width| vec![*width; batch.len()])
                    .collect(),
            };
            let evaluation = condition.evaluate(&points);
            let right = if validity == Validity::Valid {
                evaluation.admitted
            } else {
                !evaluation.possibly_true
            };
            batch
                .into_iter()
                .enumerate()
                .map(move |(row, number)| (number, right.has(row)))
        })
    }

    /// The cases of this validity that the condition gets wrong.
    pub fn misclassified(
        &self,
        condition: &Condition,
        validity: Validity,
    ) -> impl Iterator<Item = Example> {
        self.classify(condition, validity)
            .filter(|(_, is_right)| !is_right)
            .map(|(number, _)| self.example(number))
    }

    pub fn coverage(&self, condition: &Condition) -> Coverage {
        let count = |validity: Validity| {
            self.validities
                .iter()
                .filter(|entry| **entry == validity)
                .count() as u64
        };
        Coverage {
            width: self.widths.iter().copied().max().unwrap_or_default(),
            float: None,
            narrowed: self.is_narrowed,
            exhaustive: true,
            cases: self.validities.len() as u64,
            vacuous: count(Validity::Vacuous),
            valid: count(Validity::Valid),
            admitted: self
                .classify(condition, Validity::Valid)
                .filter(|(_, is_right)| *is_right)
                .count() as u64,
        }
    }
}
