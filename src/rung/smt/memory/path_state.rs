//! The state besides SSA values that flows along an edge between basic blocks, and how it is merged
//! at a join.

use super::log::Version;
use super::reach::Escapable;
use super::shared::{AbstractionLevel, SharedMemory};
use crate::rung::smt::values::Lane;
use crate::solver::terms::{FALSE, Term, Terms};
use std::collections::{BTreeMap, BTreeSet};

/// How many times one callee has been called, which names its next event. The count may depend on
/// the path, so it is a term, with bounds on its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallCount {
    pub min: u32,
    pub max: u32,
    pub term: Term,
}

/// The contents of memory and the history of calls at one point of the function. They belong
/// together because what a callee writes depends on how many calls of it came before.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PathState {
    pub(super) version: Version,
    /// The number of calls so far, by the callee's number.
    pub call_counts: BTreeMap<u32, CallCount>,
    /// The name of the last event, if there may have been one.
    pub last_event: Option<Term>,
    /// The name of the last call that may synchronise with another thread. The target may not move
    /// a store across such a call.
    pub last_barrier: Option<Term>,
    /// The condition under which each local object and each parameter's tag has escaped.
    pub escaped: BTreeMap<Escapable, Term>,
    /// On an unwind edge, the exception that the `landingpad` will return.
    pub exception: Vec<Lane>,
}

impl PathState {
    /// Makes this state equal to `earlier` where `condition` holds, and leaves it as it is
    /// elsewhere.
    pub(super) fn merge(
        &mut self,
        terms: &mut Terms,
        shared: &mut SharedMemory,
        condition: Term,
        earlier: &PathState,
    ) {
        self.version = shared.log.merge(condition, earlier.version, self.version);
        for (name, earlier) in [
            (&mut self.last_event, earlier.last_event),
            (&mut self.last_barrier, earlier.last_barrier),
        ] {
            if earlier != *name {
                let no_event = terms.constant(u32::BITS, 0u8);
                *name = Some(terms.ite(
                    condition,
                    earlier.unwrap_or(no_event),
                    name.unwrap_or(no_event),
                ));
            }
        }
        for escapable in keys_of_both(&earlier.escaped, &self.escaped) {
            let either = terms.ite(
                condition,
                earlier.has_escaped(escapable),
                self.has_escaped(escapable),
            );
            self.escaped.insert(escapable, either);
        }
        for callee in keys_of_both(&earlier.call_counts, &self.call_counts) {
            let count = self.call_count(terms, callee);
            let earlier_count = earlier.call_count(terms, callee);
            let merged = if shared.abstraction == AbstractionLevel::Coarse {
                // Call counts serve only to name events, and a proof needs just that no two events
                // on one path get the same name. So the larger count will do for both paths. An
                // event may then get different names in the two functions, which can only lose a
                // proof.
                shared.is_coarse |= count != earlier_count;
                if count.max >= earlier_count.max {
                    count
                } else {
                    earlier_count
                }
            } else {
                CallCount {
                    min: count.min.min(earlier_count.min),
                    max: count.max.max(earlier_count.max),
                    term: terms.ite(condition, earlier_count.term, count.term),
                }
            };
            self.call_counts.insert(callee, merged);
        }
        for (lane, earlier_lane) in self.exception.iter_mut().zip(&earlier.exception) {
            *lane = Lane::either(terms, condition, *earlier_lane, *lane);
        }
    }

    pub fn has_escaped(&self, escapable: Escapable) -> Term {
        self.escaped.get(&escapable).copied().unwrap_or(FALSE)
    }

    pub fn call_count(&self, terms: &mut Terms, callee: u32) -> CallCount {
        match self.call_counts.get(&callee) {
            Some(count) => *count,
            None => CallCount {
                min: 0,
                max: 0,
                term: terms.constant(u32::BITS, 0u8),
            },
        }
    }
}

fn keys_of_both<K: Copy + Ord, V>(first: &BTreeMap<K, V>, second: &BTreeMap<K, V>) -> BTreeSet<K> {
    first.keys().chain(second.keys()).copied().collect()
}
