//! Applies an operation to every combination of the members of its operands, a column at a time.
//! This is what makes arithmetic on `undef` affordable.

use super::kernels::{self, Column, ROWS};
use crate::rung::model::scalar::{Shape, may_be_undefined};
use crate::rung::model::value::Set;
use crate::runtime::budget::{Budget, Exhausted};

/// Results of up to this many bits are collected in a table, and wider ones are sorted.
const TABLE_BITS: u32 = 16;
/// The most results to hold for sorting.
const MOST_SORTED: usize = 1 << 20;

/// The set of results. It is `None` if no kernel fits the operation or its operands, or if there
/// may be undefined behaviour: the caller then tries the combinations one by one, and finds the
/// cause.
pub fn apply_to_sets(
    shape: Shape,
    operands: &[&Set],
    budget: &Budget,
) -> Result<Option<Set>, Exhausted> {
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
    // The larger set runs down the rows, and the smaller gives one member to all rows at a time.
    let swapped = right.len() > left.len();
    let (long, short) = if swapped {
        (right, left)
    } else {
        (left, right)
    };
    let mut seen = vec![false; if tabled { 1 << shape.result_width } else { 0 }];
    let mut results = Vec::new();
    let mut out = Column::filled(0, false);
    let mut undefined = [false; ROWS];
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
                // The result is poison, unless a later combination is undefined behaviour.
                return Ok((!may_be_undefined(shape.op)).then(|| Set::lane(None)));
            }
            if tabled {
                for bits in &out.bits {
                    seen[*bits as usize] = true;
                }
            } else {
                results.extend(&out.bits[..chunk.len()]);
            }
        }
        budget.spend(short.len() as u64)?;
    }
    if tabled {
        results.extend(
            (0u64..)
                .zip(&seen)
                .filter_map(|(bits, seen)| seen.then_some(bits)),
        );
    } else {
        results.sort_unstable();
        results.dedup();
    }
    Ok(Some(Set::of_sorted_words(results)))
}
