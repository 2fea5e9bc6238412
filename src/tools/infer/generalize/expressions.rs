//! The target's constants as expressions of the source's.
//!
//! Each is first an unknown, so that a table says which of its values are right for each value of the symbols. Of the
//! expressions that give the constant as it was, those are taken that are right most often.

use super::slots::Slot;
use crate::rung::evidence::Validity;
use crate::tools::infer::formula::{
    Entry, Expression, MOST_ROWS, Point, Points, Rows, Vocabulary, ones,
};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::precondition::{Table, fields};
use std::rc::Rc;

const LARGEST: usize = 5;
/// So many expressions for each unknown are tried together with those for the others.
const FINALISTS: usize = 12;
/// A unit of cost must make an expression right so much more often, as a logarithm.
const PRICE: f64 = 0.03;

/// The values of the symbols for which some values of the unknowns are right, each with those values.
struct Solutions {
    points: Vec<Point>,
    /// For each point, the right values of the unknowns as numbers, in order.
    right: Vec<Vec<u64>>,
    /// Where each unknown lies in such a number.
    fields: Vec<(u32, u32)>,
}

impl Solutions {
    fn of(table: &Table, symbols: usize) -> Solutions {
        let (known, unknown) = table.widths.split_at(symbols);
        let (count, widths): (usize, Rc<[u32]>) = (1 << known.iter().sum::<u32>(), known.into());
        let right = |number: usize| {
            let standings = table.standings[number..].iter().step_by(count).zip(0..);
            standings
                .filter(|(own, _)| **own == Validity::Valid)
                .map(|(_, at)| at)
                .collect::<Vec<u64>>()
        };
        let point = |number: usize| Point {
            values: table.point(number).values[..symbols].into(),
            widths: widths.clone(),
        };
        let solved = Table::scrambled(count)
            .map(|own| (own, right(own)))
            .filter(|(_, own)| !own.is_empty());
        let (points, right) = solved
            .map(|(number, own)| (point(number), own))
            .take(MOST_ROWS - 1)
            .unzip();

        Solutions {
            points,
            right,
            fields: fields(unknown).collect(),
        }
    }

    /// How good it is to take these expressions for the unknowns from `first` on, if the others suit them.
    fn merit(&self, first: usize, entries: &[&Entry], right: &[Vec<u64>]) -> f64 {
        let (start, undefined) = (
            self.fields.get(first).map_or(0, |own| own.0),
            entries
                .iter()
                .fold(Rows::NONE, |all, own| all | own.column.undefined),
        );
        let number = |row: usize| {
            entries
                .iter()
                .zip(&self.fields[first..])
                .map(|(own, (shift, _))| own.column.bits[row] << (shift - start))
                .sum::<u64>()
        };
        // A case that many values suit says little about which is meant.
        let weight = |(row, own): (usize, &Vec<u64>)| {
            if !undefined.has(row) && own.binary_search(&number(row)).is_ok() {
                (own.len() as f64).powf(-0.5)
            } else {
                0.0
            }
        };
        let cost: u32 = entries.iter().map(|own| own.expression.cost()).sum();
        (right.iter().enumerate().map(weight).sum::<f64>() + 0.01).ln() - PRICE * f64::from(cost)
    }

    fn finalists<'e>(
        &self,
        unknown: usize,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> Vec<&'e Entry> {
        let own_part = |all: &Vec<u64>| {
            let (shift, width) = self.fields[unknown];
            Vec::from_iter(
                all.iter()
                    .map(|own| own >> shift & ones(width))
                    .collect::<std::collections::BTreeSet<u64>>(),
            )
        };
        let right: Vec<Vec<u64>> = self.right.iter().map(own_part).collect();
        let mut rated: Vec<(f64, &Entry)> = entries
            .map(|own| (self.merit(unknown, &[own], &right), own))
            .collect();
        rated.sort_by(|own, other| other.0.total_cmp(&own.0));
        rated
            .into_iter()
            .take(if right.is_empty() { 1 } else { FINALISTS })
            .map(|(_, own)| own)
            .collect()
    }
}

/// `variables` are the symbols and then the unknowns. Without a table, the shortest expressions are taken.
pub fn find(
    inquiry: &Inquiry,
    variables: &[usize],
    original: &Point,
    unknowns: &[Slot],
) -> Option<Vec<Rc<Expression>>> {
    let (symbols, vocabulary) = (
        original.values.len(),
        Vocabulary::new(original.widths.clone(), inquiry.pair.functions()),
    );
    let table = (!unknowns.is_empty())
        .then(|| Table::narrow(inquiry, variables))
        .flatten();
    let none = || Solutions {
        points: Vec::new(),
        right: Vec::new(),
        fields: vec![(0, 1); unknowns.len()],
    };
    let solutions = table.map_or_else(none, |own| Solutions::of(&own, symbols));
    let (points, last) = (
        Points::of(symbols, solutions.points.iter().chain([original])),
        solutions.points.len(),
    );
    let gives = |own: &Entry, slot: &Slot| {
        vocabulary.class_of(slot.width) == Some(own.expression.class)
            && own.column.bits[last] == slot.bits
    };
    let needed = Rows::of((0..=last).map(|row| row == last));
    let is_wanted = |own: &Entry| unknowns.iter().any(|slot| gives(own, slot));
    let sizes = vocabulary
        .expressions(&points, (LARGEST, needed), is_wanted, &inquiry.budget)
        .ok()?;
    let mut choices = vec![Vec::new()];
    for (at, slot) in unknowns.iter().enumerate() {
        let finalists =
            solutions.finalists(at, sizes.iter().flatten().filter(|own| gives(own, slot)));
        choices = choices
            .iter()
            .flat_map(|own| {
                finalists
                    .iter()
                    .map(move |next| [&own[..], &[*next]].concat())
            })
            .collect();
    }
    let rated = choices
        .iter()
        .map(|own| (solutions.merit(0, own, &solutions.right), own));
    let (_, best) = rated.min_by(|own, other| other.0.total_cmp(&own.0))?;
    Some(best.iter().map(|own| own.expression.clone()).collect())
}
