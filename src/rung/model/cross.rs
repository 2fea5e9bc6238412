//! An operation on every combination of its operands' members, by column.

use super::arms::Shape;
use super::kernels::{self, Column, ROWS};
use super::sets::Set;
use crate::runtime::budget::{Budget, Exhausted};

/// Results of up to this many bits are collected in a table, and wider ones sorted.
const TABLE_BITS: u32 = 16;
/// The most results to hold for sorting.
const MOST_SORTED: usize = 1 << 20;

/// The set of results, if they are all plain words. Otherwise `None`: the scalar arms then name the cause.
pub fn words(shape: Shape, operands: &[&Set], budget: &Budget) -> Result<Option<Set>, Exhausted> {
    let as_words = |set: &&Set| match set {
        Set::Words(words) => Some(words.clone()),
        Set::One(only) if only.len() == 1 => Some([u64::try_from(only[0].as_ref()?).ok()?].into()),
        _ => None,
    };
    let Some(sets) = operands.iter().map(as_words).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let (left, right): (&[u64], &[u64]) = match &sets[..] {
        [only] => (only, &[0]),
        [left, right] => (left, right),
        _ => return Ok(None),
    };
    let tabled = shape.result_width <= TABLE_BITS;
    if shape.width > 64
        || !(1..=64).contains(&shape.result_width)
        || !tabled && left.len() * right.len() > MOST_SORTED
    {
        return Ok(None);
    }
    // The larger operand runs down the rows, and the other is the same in each.
    let swapped = right.len() > left.len();
    let (long, short) = if swapped {
        (right, left)
    } else {
        (left, right)
    };
    let mut seen = vec![false; if tabled { 1 << shape.result_width } else { 0 }];
    let mut results = Vec::new();
    let (mut out, mut undefined) = (Column::filled(0, false), [false; ROWS]);
    for chunk in long.chunks(ROWS) {
        let mut rows = Column::filled(chunk[0], false);
        rows.bits[..chunk.len()].copy_from_slice(chunk);
        for fixed in short {
            let same = Column::filled(*fixed, false);
            let columns = if swapped {
                [&same, &rows, &same]
            } else {
                [&rows, &same, &same]
            };
            if !kernels::apply(shape, columns, &mut out, &mut undefined)
                || undefined.contains(&true)
            {
                return Ok(None);
            }
            if out.poison.contains(&true) {
                // Another combination might yet be undefined.
                return Ok((!super::arms::may_be_undefined(shape.op)).then(|| Set::lane(None)));
            }
            if tabled {
                out.bits.iter().for_each(|bits| seen[*bits as usize] = true);
            } else {
                results.extend(&out.bits[..chunk.len()]);
            }
        }
        budget.spend(short.len() as u64)?;
    }
    if tabled {
        results.extend(
            (0..)
                .zip(&seen)
                .filter_map(|(bits, seen)| seen.then_some::<u64>(bits)),
        );
    } else {
        results.sort_unstable();
        results.dedup();
    }
    Ok(Some(Set::of_sorted_words(results)))
}
