//! Expresses the target's constants in terms of the symbols that replace the source's.
//!
//! Each constant of the target first becomes an *unknown*, a new argument, so that a table can say
//! which of its values are right for each value of the symbols. Among the expressions that give the
//! original constant, those that are right most often are chosen.

use super::slots::Slot;
use crate::rung::evidence::Validity;
use crate::tools::infer::formula::{Entry, Expression, MOST_ROWS, Point, Points, Rows, Vocabulary};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::precondition::{Field, Table, fields};
use crate::tools::infer::simplified::simplified;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The most nodes in an expression.
const LARGEST: usize = 5;
/// How many expressions for each unknown are tried in combination with those for the rest.
const FINALISTS: usize = 12;
/// What a unit of an expression's cost subtracts from its score, which is the logarithm of how
/// often it is right.
const PRICE: f64 = 0.03;

/// The values of the symbols for which some values of the unknowns are right, each with those
/// values.
struct Solutions {
    points: Vec<Point>,
    /// For each point, the sorted list of right values of the unknowns, each packed into a number.
    right: Vec<Vec<u64>>,
    /// Where each unknown lies in such a number.
    fields: Vec<Field>,
}

impl Solutions {
    fn of(table: &Table, symbols: usize) -> Solutions {
        let (known, unknown) = table.widths.split_at(symbols);
        let count: usize = 1 << known.iter().sum::<u32>();
        let widths: Rc<[u32]> = known.into();
        let right = |number: usize| {
            let validities = table.validities[number..].iter().step_by(count).zip(0..);
            validities
                .filter(|(validity, _)| **validity == Validity::Valid)
                .map(|(_, at)| at)
                .collect::<Vec<u64>>()
        };
        let point = |number: usize| Point {
            values: table.point(number).values[..symbols].into(),
            widths: widths.clone(),
        };
        let solved = Table::scrambled(count)
            .map(|number| (number, right(number)))
            .filter(|(_, values)| !values.is_empty());
        let (points, right) = solved
            .map(|(number, values)| (point(number), values))
            .take(MOST_ROWS - 1)
            .unzip();

        Solutions {
            points,
            right,
            fields: fields(unknown).collect(),
        }
    }

    /// Scores `entries` as the expressions for the unknowns from `first` on. `right` has the right
    /// values of just those unknowns, for each point.
    fn score(&self, first: usize, entries: &[&Entry], right: &[Vec<u64>]) -> f64 {
        let start = self.fields.get(first).map_or(0, |field| field.shift);
        let undefined = entries
            .iter()
            .fold(Rows::NONE, |all, entry| all | entry.column.undefined);
        let number = |row: usize| {
            entries
                .iter()
                .zip(&self.fields[first..])
                .map(|(entry, field)| entry.column.bits[row] << (field.shift - start))
                .sum::<u64>()
        };
        // A point at which many values are right says little about which is meant.
        let weight = |(row, values): (usize, &Vec<u64>)| {
            if !undefined.has(row) && values.binary_search(&number(row)).is_ok() {
                (values.len() as f64).powf(-0.5)
            } else {
                0.0
            }
        };
        let cost: u32 = entries.iter().map(|entry| entry.expression.cost()).sum();
        (right.iter().enumerate().map(weight).sum::<f64>() + 0.01).ln() - PRICE * f64::from(cost)
    }

    /// The entries that score best for one unknown, taken alone.
    fn finalists<'e>(
        &self,
        unknown: usize,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> Vec<&'e Entry> {
        let field = self.fields[unknown];
        let project = |packed: &Vec<u64>| {
            let values: BTreeSet<u64> = packed.iter().map(|number| field.of(*number)).collect();
            Vec::from_iter(values)
        };
        let right: Vec<Vec<u64>> = self.right.iter().map(project).collect();
        let mut rated: Vec<(f64, &Entry)> = entries
            .map(|entry| (self.score(unknown, &[entry], &right), entry))
            .collect();
        rated.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        rated
            .into_iter()
            .take(if right.is_empty() { 1 } else { FINALISTS })
            .map(|(_, entry)| entry)
            .collect()
    }
}

/// Returns an expression for each unknown. `variables` are the parameter indices of the symbols and
/// then of the unknowns, and `original` has the symbols' values in the pair as given. If no table
/// can be made, the shortest expressions are chosen.
pub fn find(
    inquiry: &Inquiry,
    variables: &[usize],
    original: &Point,
    unknowns: &[Slot],
) -> Option<Vec<Rc<Expression>>> {
    let symbols = original.values.len();
    let vocabulary = Vocabulary::new(&inquiry.pair, &variables[..symbols]);
    let table = if unknowns.is_empty() {
        None
    } else {
        Table::narrow(&simplified(inquiry), variables)
    };
    let none = || Solutions {
        points: Vec::new(),
        right: Vec::new(),
        fields: vec![Field { shift: 0, width: 1 }; unknowns.len()],
    };
    let solutions = table.map_or_else(none, |table| Solutions::of(&table, symbols));
    let points = Points::of(symbols, solutions.points.iter().chain([original]));
    let last = solutions.points.len();
    let gives = |entry: &Entry, slot: &Slot| {
        vocabulary.class_of(slot.width) == Some(entry.expression.class)
            && entry.column.bits[last] == slot.bits
    };
    let needed = Rows::of((0..=last).map(|row| row == last));
    let is_wanted = |entry: &Entry| unknowns.iter().any(|slot| gives(entry, slot));
    let sizes = vocabulary
        .expressions(&points, (LARGEST, needed), is_wanted, &inquiry.budget)
        .ok()?;
    let mut choices = vec![Vec::new()];
    for (at, slot) in unknowns.iter().enumerate() {
        let finalists = solutions.finalists(
            at,
            sizes.iter().flatten().filter(|entry| gives(entry, slot)),
        );
        choices = choices
            .iter()
            .flat_map(|choice| {
                finalists
                    .iter()
                    .map(move |next| [&choice[..], &[*next]].concat())
            })
            .collect();
    }
    let rated = choices
        .iter()
        .map(|choice| (solutions.score(0, choice, &solutions.right), choice));
    let (_, best) = rated.min_by(|(a, _), (b, _)| b.total_cmp(a))?;
    Some(best.iter().map(|entry| entry.expression.clone()).collect())
}
