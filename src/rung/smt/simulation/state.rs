//! The state of one function besides its SSA values, and how two states are joined.

use super::Simulator;
use super::memory::{Memory, ObjectSet, Version};
use crate::solver::words::{NAME_WIDTH, Path, Word, Words};
use smallvec::SmallVec;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub path: Path,
    /// A condition that says that every call so far has returned. It is the premise of the facts
    /// that are learnt here.
    pub(super) history: Word,
    /// The name of the last event.
    pub(super) last_event: Word,
    /// The name of the last event that may free memory or synchronise with another thread. An access
    /// of the source justifies one of the target only within the same epoch.
    pub(super) epoch: Word,
    /// The contents of each region of memory.
    pub(super) memory: SmallVec<[Version; 4]>,
    /// For each stack object, the condition that its lifetime has started and has not ended.
    pub(super) alive: Rc<[Word]>,
    /// The tracked objects to which there may be a pointer in memory, or in other code's hands.
    pub escaped: ObjectSet,
    /// The objects in which there may be undef.
    pub uninitialised: ObjectSet,
}

impl State {
    pub(super) fn on_entry(words: &mut Words, memory: &mut Memory) -> State {
        let start = words.variable("entry", NAME_WIDTH);
        State {
            path: Path::ROOT,
            history: Word::TRUE,
            last_event: start,
            epoch: start,
            memory: memory.initial_versions(words),
            alive: (0..memory.objects.locals.len())
                .map(|at| Word::of(memory.objects.allocas >> at & 1 == 0))
                .collect(),
            escaped: 0,
            uninitialised: 0,
        }
    }

    /// Whether there has been an event since the state `earlier`, and whether the epoch has changed.
    pub fn changes_since(&self, earlier: &State) -> [bool; 2] {
        [
            self.last_event != earlier.last_event,
            self.epoch != earlier.epoch,
        ]
    }
}

impl Simulator<'_> {
    /// The state on `path` that is `then` where `selector` holds, and `otherwise` elsewhere.
    pub(super) fn either_state(
        &mut self,
        path: Path,
        selector: Word,
        then: &State,
        otherwise: &State,
    ) -> State {
        let history = self.either_history(selector, then.history, otherwise.history);
        if self.is_following() {
            self.facts
                .remember(&mut self.words, path, Word::TRUE, history);
        }
        let words = &mut self.words;
        let versions = then.memory.iter().zip(&otherwise.memory);
        let memory = versions
            .map(|(a, b)| self.memory.log.merge(words, selector, *a, *b))
            .collect();
        let alive = match then.alive == otherwise.alive {
            true => then.alive.clone(),
            false => std::iter::zip(&*then.alive, &*otherwise.alive)
                .map(|(a, b)| words.ite(selector, *a, *b))
                .collect(),
        };
        State {
            path,
            history,
            last_event: words.ite(selector, then.last_event, otherwise.last_event),
            epoch: words.ite(selector, then.epoch, otherwise.epoch),
            memory,
            alive,
            escaped: then.escaped | otherwise.escaped,
            uninitialised: then.uninitialised | otherwise.uninitialised,
        }
    }

    /// A history is one atom, so that it is quick to look up. Axioms say when it holds.
    fn either_history(&mut self, selector: Word, then: Word, otherwise: Word) -> Word {
        if then == otherwise {
            return then;
        }
        let (selector, holds) = self.words.literal(selector);
        let arms = if holds {
            [then, otherwise]
        } else {
            [otherwise, then]
        };
        let history = self
            .words
            .apply("returned", 1, &[selector, arms[0], arms[1]]);
        let definition = self.words.ite(selector, arms[0], arms[1]);
        let axiom = self.words.implies(definition, history);
        self.facts.axiom(&mut self.words, axiom);
        let common = self.facts.common_premise(then, otherwise);
        self.facts.order_premise(history, common);
        history
    }
}
