//! What the target must be shown to do, and how a condition is assumed or proved at the current
//! instruction.

use super::{Role, Simulator};
use crate::ir::{Side, ValueId};
use crate::runtime::budget::{Budget, Exhausted};
use crate::solver::words::{Effort, Facts, Path, Query, Scope, Word, Words};

/// Decides the simulation's verification conditions. An answer of `true` is trusted. Another SMT solver
/// goes in `solver/backend`, and not here.
pub trait Prover {
    fn proves(
        &mut self,
        words: &mut Words,
        facts: &mut Facts,
        query: Query<'_>,
        budget: &Budget,
    ) -> bool;
}

macro_rules! obligations {
    ($($variant:ident $clause:literal)*) => {
        /// A kind of verification condition. Without any one of them, some wrong pair would pass.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Obligation {
            $(#[doc = $clause] $variant),*
        }

        impl Obligation {
            #[cfg(test)]
            pub const ALL: &[Obligation] = &[$(Obligation::$variant),*];

            /// What has to be shown, as a clause for a message.
            pub fn clause(self) -> &'static str {
                match self {
                    $(Obligation::$variant => $clause),*
                }
            }
        }
    };
}

obligations! {
    Signature "the target has no attribute on itself, its parameters or its result that the source lacks"
    Defined "the target has no undefined behaviour"
    NotUndef "the operand does not depend on undef"
    Bits "the values are equal"
    NotPoison "the target's value is poison only if the source's is"
    Provenance "the pointers have the same provenance"
    Event "the source makes the same call, return or unwind here"
    EventOrder "the calls come in the same order"
    CallAttributes "the call claims no more than the source's"
    CallSlot "the callee has no other access to the call slot that replaces the source's temporary"
    Tail "the `tail` callee cannot reach the stack"
    Memory "the memories are equal"
    Readable "the source accesses these bytes too"
    Writable "the source writes these bytes too, between the same synchronising calls"
    Aligned "the address is aligned"
    AliasTags "the source's access has the same alias metadata, or stronger"
    Scopes "accesses in separate alias scopes never overlap"
    Lifetime "a local object is alive wherever the source's is"
    Arrival "the matching loop of the source is entered and repeats whenever this one does"
    Relation "a loop-carried value is what the invariant says"
    Fact "a fact of the invariant holds"
    Frame "the loop's stores stay within those that were inferred"
    Effects "the loop's calls and escapes stay within those that were inferred"
    Termination "the loop ends"
}

/// Why a simulation cannot go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Unproved {
        obligation: Obligation,
        /// The instruction at which it arises, if any.
        at: Option<(Side, ValueId)>,
    },
    /// The pair has something that the simulation does not cover, described as a noun phrase.
    Unsupported(&'static str),
    /// The search has asked for a step that the rule does not allow, or has left some runs unfinished.
    InvalidGuess,
    /// A run that looks ahead has reached an event.
    AtEvent,
    Exhausted,
}

impl From<Exhausted> for Stop {
    fn from(_: Exhausted) -> Stop {
        Stop::Exhausted
    }
}

/// Where a result was derived from facts, and so where it may be reused.
#[derive(Clone, Copy)]
pub struct Validity {
    pub path: Path,
    pub history: Word,
}

impl Simulator<'_> {
    /// A fact may be used only where the calls that came before it are known to have returned. The source's
    /// history says which those are. The target has stated that of its paths, and must not bring its history
    /// to a wider path than the one on which it made a call.
    pub(super) fn scope(&self) -> Scope {
        Scope {
            path: self.state.path,
            premise: if self.is_following() {
                Word::TRUE
            } else {
                self.state.history
            },
        }
    }

    pub(super) fn here(&self) -> Validity {
        Validity {
            path: self.state.path,
            history: self.state.history,
        }
    }

    pub(super) fn is_valid_here(&self, validity: Validity) -> bool {
        self.facts
            .applies(self.scope(), validity.path, validity.history)
    }

    /// A condition that is equivalent, on the current path, to having got past that place.
    pub(super) fn condition_of(&mut self, validity: Validity) -> Word {
        let paths = &mut self.facts.paths;
        let guard = paths.condition_given(&mut self.words, self.state.path, validity.path);
        match guard == Word::FALSE || self.facts.grants(self.scope(), validity.history) {
            true => guard,
            false => self.words.and(guard, validity.history),
        }
    }

    pub(super) fn look_up(&self, condition: Word) -> Option<bool> {
        self.facts.look_up(&self.words, self.scope(), condition)
    }

    pub(super) fn assume(&mut self, condition: Word) {
        let Validity { path, history } = self.here();
        self.facts.assume(&mut self.words, path, history, condition);
    }

    /// Like [`Self::assume`], for a fact that many proofs will need.
    pub(super) fn assume_principal(&mut self, condition: Word) {
        let Validity { path, history } = self.here();
        self.facts
            .assume_principal(&mut self.words, path, history, condition);
    }

    /// Whether `goal` holds on the current path wherever `assumed` does.
    pub fn proves_given(&mut self, assumed: Word, goal: Word, effort: Effort) -> bool {
        if assumed == goal || assumed == Word::FALSE || self.look_up(goal) == Some(true) {
            return true;
        }
        let query = Query {
            scope: self.scope(),
            assumed,
            goal,
            effort: effort.min(self.effort_limit).min(self.settings.effort),
            purpose: if self.open_steps.is_empty() {
                "refinement"
            } else {
                "step"
            },
        };
        let is_proved = self
            .prover
            .proves(&mut self.words, &mut self.facts, query, &self.budget);
        tracing::trace!(
            is_proved,
            ?effort,
            goal = self.words.text(goal, 7, &|_| None)
        );
        if is_proved {
            let Validity { path, history } = self.here();
            let lemma = self.words.implies(assumed, goal);
            self.facts.remember(&mut self.words, path, history, lemma);
        }
        is_proved
    }

    pub fn proves(&mut self, goal: Word, effort: Effort) -> bool {
        self.proves_given(Word::TRUE, goal, effort)
    }

    /// Whether the current path is proved infeasible.
    pub fn is_unreachable(&mut self, effort: Effort) -> bool {
        self.proves(Word::FALSE, effort)
    }

    /// Fails unless `holds`.
    pub fn require_true(&self, obligation: Obligation, holds: bool) -> Result<(), Stop> {
        if holds || self.drops(obligation) {
            return Ok(());
        }
        self.budget.spend(1)?;
        Err(Stop::Unproved {
            obligation,
            at: self.current.map(|id| (self.side, id)),
        })
    }

    pub(super) fn drops(&self, obligation: Obligation) -> bool {
        self.settings.dropped == Some(obligation)
    }

    /// Fails unless `goal` is proved wherever `assumed` holds.
    pub(super) fn require_given(
        &mut self,
        obligation: Obligation,
        assumed: Word,
        goal: Word,
    ) -> Result<(), Stop> {
        // These may depend on any arithmetic, so they get all the budget. The rest get a brief attempt.
        let effort = match obligation {
            Obligation::Defined | Obligation::Bits | Obligation::NotPoison | Obligation::Scopes => {
                Effort::Full
            }
            _ => Effort::Bits,
        };
        let holds = self.drops(obligation) || self.proves_given(assumed, goal, effort);
        if !holds {
            tracing::debug!(
                ?obligation,
                goal = self.words.text(goal, 8, &|_| None),
                "unproved"
            );
        }
        self.require_true(obligation, holds)
    }

    pub(super) fn require(&mut self, obligation: Obligation, goal: Word) -> Result<(), Stop> {
        self.require_given(obligation, Word::TRUE, goal)
    }

    /// Undefined behaviour unless `condition` holds: a fact in the source, and an obligation in the
    /// target.
    pub(super) fn undefined_unless(
        &mut self,
        obligation: Obligation,
        condition: Word,
    ) -> Result<(), Stop> {
        if self.role == Role::Following {
            return self.require(obligation, condition);
        }
        self.assume(condition);
        Ok(())
    }

    /// Runs `work` on another path, and then returns to the current one.
    pub(super) fn on_path<T>(&mut self, path: Path, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.state.path, path);
        let result = work(self);
        self.state.path = before;
        result
    }
}
