//! The least sets that have a property which every larger set keeps.
//!
//! A set that fails is grown as far as it still fails. Any set that holds must then have a member outside it, so the
//! next to try is the smallest that has one outside each such set.

use crate::runtime::budget::Budget;
use std::collections::{BTreeMap, BTreeSet};

pub type Set = BTreeSet<usize>;

const MOST_SETS: usize = 16;
const MOST_WAITING: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Those of which no part holds.
    Minimal,
    /// Only those with the fewest members.
    Smallest,
}

pub struct MinimalSets {
    /// The smallest first.
    pub sets: Vec<Set>,
    pub is_complete: bool,
}

struct Search<'b, F> {
    test: F,
    budget: &'b Budget,
    known: BTreeMap<Set, bool>,
    is_complete: bool,
}

impl<F: FnMut(&Set) -> Option<bool>> Search<'_, F> {
    fn holds(&mut self, set: &Set) -> bool {
        *self.known.entry(set.clone()).or_insert_with(|| {
            let answer = (self.budget.left() > 0).then(|| (self.test)(set)).flatten();
            self.is_complete &= answer.is_some();
            answer == Some(true)
        })
    }

    fn grow(&mut self, failing: &mut Set, others: &[usize]) {
        let all: Set = failing.iter().chain(others).copied().collect();
        if !self.holds(&all) {
            *failing = all;
        } else if others.len() > 1 {
            others
                .chunks(others.len().div_ceil(2))
                .for_each(|half| self.grow(failing, half));
        }
    }
}

/// Of the numbers below `count`. Where `test` cannot tell, the set is taken to fail.
pub fn find(
    count: usize,
    wanted: Wanted,
    budget: &Budget,
    test: impl FnMut(&Set) -> Option<bool>,
) -> MinimalSets {
    let mut search = Search {
        test,
        budget,
        known: BTreeMap::new(),
        is_complete: true,
    };
    let (mut sets, mut waiting): (Vec<Set>, Vec<Set>) = (Vec::new(), vec![Set::new()]);
    while let Some(mut set) = waiting.first().cloned() {
        if wanted == Wanted::Smallest && sets.first().is_some_and(|own| own.len() < set.len()) {
            break;
        } else if sets.len() == MOST_SETS {
            search.is_complete = false;
            break;
        } else if search.holds(&set) {
            sets.push(waiting.remove(0));
            continue;
        }
        let outside = |set: &Set| {
            (0..count)
                .filter(|own| !set.contains(own))
                .collect::<Vec<usize>>()
        };
        let others = outside(&set);
        search.grow(&mut set, &others);
        let (lacking, mut next): (Vec<Set>, Vec<Set>) =
            waiting.into_iter().partition(|own| own.is_subset(&set));
        for (own, member) in outside(&set)
            .into_iter()
            .flat_map(|member| lacking.iter().map(move |own| (own, member)))
        {
            let larger: Set = own.iter().copied().chain([member]).collect();
            next.extend(
                next.iter()
                    .chain(&sets)
                    .all(|own| !own.is_subset(&larger))
                    .then_some(larger),
            );
        }
        next.sort_by(|own, other| (own.len(), own).cmp(&(other.len(), other)));
        search.is_complete &= next.len() <= MOST_WAITING;
        next.truncate(MOST_WAITING);
        waiting = next;
    }
    MinimalSets {
        sets,
        is_complete: search.is_complete,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_just_the_sets_that_a_property_was_built_from() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..300 {
            let drawn: BTreeSet<Set> = (0..rng.usize(..5))
                .map(|_| (0..8).filter(|_| rng.u8(..3) == 0).collect())
                .collect();
            let least: BTreeSet<Set> = drawn
                .iter()
                .filter(|own| {
                    drawn
                        .iter()
                        .all(|other| other == *own || !other.is_subset(own))
                })
                .cloned()
                .collect();
            let holds = |set: &Set| Some(drawn.iter().any(|own| own.is_subset(set)));
            let found = find(8, Wanted::Minimal, &Budget::of_steps(1), holds);
            assert!(
                found.is_complete
                    && found.sets.is_sorted_by_key(Set::len)
                    && found.sets.len() == least.len()
            );
            assert_eq!(BTreeSet::from_iter(found.sets), least);
        }
    }

    #[test]
    fn an_undecided_set_is_no_answer_and_is_owned_up_to() {
        let found = find(2, Wanted::Minimal, &Budget::of_steps(1), |set| {
            (set.len() == 2).then_some(true)
        });
        assert_eq!(
            (found.sets, found.is_complete),
            (vec![Set::from([0, 1])], false)
        );
    }
}
