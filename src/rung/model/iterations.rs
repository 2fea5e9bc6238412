//! Chooses the iterations of a long run that a counterexample shows.
//!
//! Those are the first and the last of each loop, the one in which something goes wrong, and the
//! ones that stored what that one loads. Code outside loops is always shown.

use super::judge::Difference;
use super::run::{AccessRecord, Run};
use super::trace::{Omission, Place, TraceStep};
use crate::ir::{BlockId, Function, Loops, Pointer};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A run of at most this many steps is shown whole.
const SHORT_RUN: usize = 40;

/// Consecutive steps in one iteration of one loop, and in no loop within it.
struct Iteration {
    steps: Range<usize>,
    header: BlockId,
    /// It does not resume after an inner loop.
    starts_at_header: bool,
}

fn iterations(loops: &Loops, steps: &[TraceStep]) -> Vec<Iteration> {
    let mut found: Vec<Iteration> = Vec::new();
    let mut starts_block = true;
    for (at, step) in steps.iter().enumerate() {
        let block = match step.place {
            Place::Value(id) => loops.home[id],
            Place::Terminator(block) => Some(block),
            Place::Entry => None,
        };
        if let Some(innermost) = block.and_then(|block| loops.innermost[block]) {
            let header = loops.all[innermost].header;
            let starts_at_header = starts_block && block == Some(header);
            match found.last_mut() {
                Some(last)
                    if !starts_at_header && (last.header, last.steps.end) == (header, at) =>
                {
                    last.steps.end += 1;
                }
                _ => found.push(Iteration {
                    steps: at..at + 1,
                    header,
                    starts_at_header,
                }),
            }
        }
        starts_block = matches!(step.place, Place::Terminator(_));
    }
    found
}

/// The steps at which the run goes wrong or differs from the other.
fn culprits(
    steps: &[TraceStep],
    accesses: &[AccessRecord],
    difference: Option<&Difference>,
) -> Vec<usize> {
    let making_event = |event: usize| steps.iter().position(|step| step.events > event);
    let last_store = |place: Pointer, event: Option<usize>| {
        let end = event.and_then(making_event);
        let made = end.map_or(accesses.len(), |at| steps[at].accesses);
        let mut earlier = accesses.iter().take(made);
        making_access(
            steps,
            earlier.rposition(|it| it.writes && it.covers(place))?,
        )
    };
    let differing = match difference {
        Some(Difference::Byte { event, place, .. }) => last_store(*place, *event),
        Some(
            Difference::Callee { event }
            | Difference::Argument { event, .. }
            | Difference::Tail { event },
        ) => making_event(*event),
        _ => None,
    };
    let first_cause = steps.iter().position(|step| step.cause.is_some());
    [differing, first_cause, steps.len().checked_sub(1)]
        .into_iter()
        .flatten()
        .collect()
}

fn making_access(steps: &[TraceStep], access: usize) -> Option<usize> {
    steps.iter().position(|step| step.accesses > access)
}

/// The steps that last stored to what the steps in `range` load.
fn suppliers(steps: &[TraceStep], accesses: &[AccessRecord], range: Range<usize>) -> Vec<usize> {
    let first = range
        .start
        .checked_sub(1)
        .map_or(0, |at| steps[at].accesses);
    let end = steps[range.end - 1].accesses.min(accesses.len());
    let supplier = |load: usize| {
        let is_store =
            |earlier: &AccessRecord| earlier.writes && earlier.conflicts_with(&accesses[load]);
        making_access(steps, accesses[..load].iter().rposition(is_store)?)
    };
    let loads = (first..end).filter(|at| !accesses[*at].writes);
    loads.filter_map(supplier).collect()
}

/// The parts of `steps` that are left out, in order. `steps` are those of `run`.
pub fn omissions(
    function: &Function,
    steps: &[TraceStep],
    run: &Run,
    difference: Option<&Difference>,
) -> Vec<Omission> {
    if steps.len() <= SHORT_RUN {
        return Vec::new();
    }
    let Some(loops) = Loops::of(function) else {
        return Vec::new();
    };
    let iterations = iterations(&loops, steps);
    let holding = |step: usize| iterations.iter().position(|it| it.steps.contains(&step));
    let accesses = run.effects.as_ref().map_or(&[][..], |run| &run.accesses);

    let mut shown = BTreeSet::new();
    for culprit in culprits(steps, accesses, difference) {
        if let Some(at) = holding(culprit) {
            let stores = suppliers(steps, accesses, iterations[at].steps.clone());
            shown.extend(stores.into_iter().filter_map(holding).chain([at]));
        }
    }
    let mut ends = BTreeMap::new();
    for (at, iteration) in iterations.iter().enumerate() {
        let key = (iteration.header, iteration.starts_at_header);
        ends.entry(key).or_insert([at, at])[1] = at;
    }
    shown.extend(ends.into_values().flatten());

    let mut omissions: Vec<Omission> = Vec::new();
    for (at, iteration) in iterations.iter().enumerate() {
        if shown.contains(&at) {
            continue;
        }
        let counts = usize::from(iteration.starts_at_header);
        match omissions.last_mut() {
            Some(last) if last.steps.end == iteration.steps.start => {
                last.steps.end = iteration.steps.end;
                // In a nest, the iterations of the first loop that is left out are counted.
                if last.header == iteration.header {
                    last.iterations += counts;
                }
            }
            _ => omissions.push(Omission {
                steps: iteration.steps.clone(),
                header: iteration.header,
                iterations: counts,
            }),
        }
    }
    omissions
}
