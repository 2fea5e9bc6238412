//! Finds the minimal sets that have a monotone property, which is one that every superset keeps.
//!
//! A set that fails is grown for as long as it still fails. Any set that holds must have a member
//! outside the grown set. So the next set to try is the smallest that has a member outside each
//! grown set: a minimal hitting set of their complements.

use crate::runtime::budget::Budget;
use std::collections::{BTreeMap, BTreeSet};

pub type Set = BTreeSet<usize>;

const MOST_SETS: usize = 16;
const MOST_WAITING: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Those of which no proper subset holds.
    Minimal,
    /// Only those with the fewest members.
    Smallest,
}

pub struct MinimalSets {
    /// The smallest first.
    pub sets: Vec<Set>,
    /// False if a test was undecided or a limit was reached.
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
            let answer = if self.budget.left() > 0 {
                (self.test)(set)
            } else {
                None
            };
            self.is_complete &= answer.is_some();
            answer == Some(true)
        })
    }

    /// Adds to `failing` as many of the `candidates` as it can while it still fails, by bisection.
    fn grow(&mut self, failing: &mut Set, candidates: &[usize]) {
        let all: Set = failing.iter().chain(candidates).copied().collect();
        if !self.holds(&all) {
            *failing = all;
        } else if candidates.len() > 1 {
            for half in candidates.chunks(candidates.len().div_ceil(2)) {
                self.grow(failing, half);
            }
        }
    }
}

/// Searches the subsets of `0..count`. Where `test` returns `None`, the set is taken to fail.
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
    let mut sets: Vec<Set> = Vec::new();
    let mut waiting = vec![Set::new()];
    while let Some(mut set) = waiting.first().cloned() {
        if wanted == Wanted::Smallest && sets.first().is_some_and(|first| first.len() < set.len()) {
            break;
        } else if sets.len() == MOST_SETS {
            search.is_complete = false;
            break;
        } else if search.holds(&set) {
            sets.push(waiting.remove(0));
            continue;
        }
        let complement = |set: &Set| -> Vec<usize> {
            (0..count).filter(|member| !set.contains(member)).collect()
        };
        let candidates = complement(&set);
        search.grow(&mut set, &candidates);
        let (failing, mut next): (Vec<Set>, Vec<Set>) = waiting
            .into_iter()
            .partition(|candidate| candidate.is_subset(&set));
        for member in complement(&set) {
            for subset in &failing {
                let larger: Set = subset.iter().copied().chain([member]).collect();
                if !next
                    .iter()
                    .chain(&sets)
                    .any(|known| known.is_subset(&larger))
                {
                    next.push(larger);
                }
            }
        }
        next.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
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
                .filter(|set| {
                    drawn
                        .iter()
                        .all(|subset| subset == *set || !subset.is_subset(set))
                })
                .cloned()
                .collect();
            let holds = |set: &Set| Some(drawn.iter().any(|subset| subset.is_subset(set)));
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
    fn an_undecided_set_is_no_answer_and_makes_the_result_incomplete() {
        let found = find(2, Wanted::Minimal, &Budget::of_steps(1), |set| {
            (set.len() == 2).then_some(true)
        });
        assert_eq!(
            (found.sets, found.is_complete),
            (vec![Set::from([0, 1])], false)
        );
    }
}
