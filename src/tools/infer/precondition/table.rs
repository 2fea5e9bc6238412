//! How a pair stands for every value of its variables, at its own widths or at narrower ones.

use super::Example;
use crate::ir::Pair;
use crate::rung::evidence::Validity;
use crate::search;
use crate::tools::infer::answer::Coverage;
use crate::tools::infer::formula::{Condition, MOST_ROWS, Point, Points, ones};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::variables::widths_of;
use crate::tools::widths::Family;
use std::rc::Rc;

/// A narrower table has at most so many bits for its variables, and for all the arguments.
const NARROW_BITS: (u32, u32) = (20, 28);
const NARROW_WIDTHS: [u32; 5] = [8, 6, 5, 4, 3];

pub struct Table {
    pub widths: Rc<[u32]>,
    /// The first variable has the lowest bits of an entry's number.
    pub standings: Vec<Validity>,
    pub is_narrowed: bool,
}

/// Where each of some numbers starts when they are laid side by side from the lowest bit, and its width.
pub fn fields(widths: &[u32]) -> impl Iterator<Item = (u32, u32)> {
    widths.iter().scan(0, |next: &mut u32, width| {
        Some((std::mem::replace(next, *next + width), *width))
    })
}

impl Table {
    pub fn own(inquiry: &Inquiry, variables: &[usize]) -> Option<Table> {
        let standings =
            search::tabulate(&inquiry.pair, variables, &inquiry.options, &inquiry.budget)?;
        Some(Table {
            widths: widths_of(&inquiry.pair.source, variables),
            standings,
            is_narrowed: false,
        })
    }

    /// At the greatest width, up to the pair's own, that is quick.
    pub fn narrow(inquiry: &Inquiry, variables: &[usize]) -> Option<Table> {
        let family = Family::of(&inquiry.pair).ok()?;
        let is_quick = |own: &Pair| {
            widths_of(&own.source, variables).iter().sum::<u32>() <= NARROW_BITS.0
                && own.source.input_lanes().iter().sum::<u32>() <= NARROW_BITS.1
        };
        let narrower = NARROW_WIDTHS
            .into_iter()
            .filter(|own| *own <= family.main)
            .filter_map(|own| inquiry.about(&family.at(own).ok()?));
        narrower
            .filter(|variant| is_quick(&variant.pair))
            .find_map(|variant| {
                let is_narrowed = Family::of(&variant.pair).ok()?.main != family.main;
                Some(Table {
                    is_narrowed,
                    ..Table::own(&variant.share(2), variables)?
                })
            })
    }

    pub fn point(&self, number: usize) -> Point {
        Point {
            values: fields(&self.widths)
                .map(|(shift, width)| number as u64 >> shift & ones(width))
                .collect(),
            widths: self.widths.clone(),
        }
    }

    /// The numbers below `count`, a power of two, in an order that looks random.
    pub fn scrambled(count: usize) -> impl Iterator<Item = usize> {
        let step = move |own: usize| {
            (own ^ own >> count.ilog2().div_ceil(2).max(1)).wrapping_mul(0x9E37_79B9) & (count - 1)
        };
        (0..count).map(move |own| step(step(own ^ (0x5A_A55A & (count - 1)))))
    }

    fn with(&self, standing: Validity) -> impl Iterator<Item = usize> {
        Table::scrambled(self.standings.len()).filter(move |own| self.standings[*own] == standing)
    }

    fn example(&self, number: usize) -> Example {
        Example {
            point: self.point(number),
            is_valid: self.standings[number] == Validity::Valid,
        }
    }

    /// So many valid cases, as many invalid ones that differ from those in one bit, and half as many others.
    pub fn examples(&self, count: usize) -> Vec<Example> {
        let valid: Vec<usize> = self.with(Validity::Valid).take(count).collect();
        let bits = self.standings.len().ilog2() as usize;
        let flipped = (0..bits).flat_map(|turn| {
            valid
                .iter()
                .zip(0..)
                .map(move |(own, at)| own ^ 1 << ((at + turn) % bits))
        });
        let near = flipped
            .filter(|own| self.standings[*own] == Validity::Invalid)
            .take(count);
        let all: indexmap::IndexSet<usize> = valid
            .iter()
            .copied()
            .chain(near)
            .chain(self.with(Validity::Invalid).take(count / 2))
            .collect();
        all.into_iter().map(|own| self.example(own)).collect()
    }

    /// The cases of this standing, each with whether the condition gets it right.
    fn rulings(
        &self,
        condition: &Condition,
        standing: Validity,
    ) -> impl Iterator<Item = (usize, bool)> {
        let mut numbers = self.with(standing);
        let batches = std::iter::from_fn(move || {
            Some(numbers.by_ref().take(MOST_ROWS).collect::<Vec<usize>>())
                .filter(|own| !own.is_empty())
        });
        batches.flat_map(move |batch| {
            let values = fields(&self.widths).map(|(shift, width)| {
                batch
                    .iter()
                    .map(|own| *own as u64 >> shift & ones(width))
                    .collect()
            });
            let points = Points {
                values: values.collect(),
                widths: self
                    .widths
                    .iter()
                    .map(|own| vec![*own; batch.len()])
                    .collect(),
            };
            let ruling = condition.rule(&points);
            let right = if standing == Validity::Valid {
                ruling.admitted
            } else {
                !ruling.arguable
            };
            batch
                .into_iter()
                .enumerate()
                .map(move |(row, own)| (own, right.has(row)))
        })
    }

    pub fn misjudged(
        &self,
        condition: &Condition,
        standing: Validity,
    ) -> impl Iterator<Item = Example> {
        self.rulings(condition, standing)
            .filter(|(_, is_right)| !is_right)
            .map(|(own, _)| self.example(own))
    }

    pub fn coverage(&self, condition: &Condition) -> Coverage {
        let count = |standing: Validity| {
            self.standings
                .iter()
                .filter(|own| **own == standing)
                .count() as u64
        };
        Coverage {
            width: self.widths.iter().copied().max().unwrap_or_default(),
            narrowed: self.is_narrowed,
            exhaustive: true,
            cases: self.standings.len() as u64,
            vacuous: count(Validity::Vacuous),
            valid: count(Validity::Valid),
            admitted: self
                .rulings(condition, Validity::Valid)
                .filter(|(_, is_right)| *is_right)
                .count() as u64,
        }
    }
}
