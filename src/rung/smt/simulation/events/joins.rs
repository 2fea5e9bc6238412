//! Keeps the words for the last event small after a join.

use crate::ir::Side;
use crate::rung::smt::simulation::{Role, Simulator, State};
use crate::solver::words::{Effort, Word};

/// How many joins of the source are compared with one of the target.
const MAX_JOINS: usize = 2;

impl Simulator<'_> {
    /// After a join, lets the target take over the source's words for the last event and the epoch, if
    /// they are proved equal to its own. Otherwise they would grow with each join whose arms differ.
    pub(in crate::rung::smt::simulation) fn share_last_event(
        &mut self,
        side: Side,
        role: Role,
        state: &mut State,
    ) {
        if self.words[state.last_event].operands.is_empty()
            || !matches!(role, Role::Leading | Role::Following)
        {
            return;
        }
        let key = (
            state.path,
            self.samples
                .fingerprint(&self.words, state.last_event)
                .small,
        );
        if role == Role::Leading {
            return self.events.joins.insert(key, state.clone());
        }
        let candidates = Vec::from_iter(self.events.joins.get(&key).take(MAX_JOINS).cloned());
        if candidates
            .iter()
            .any(|it| it.last_event == state.last_event)
        {
            return;
        }
        self.resume(side, role, state);
        for source in candidates {
            let follows_same = self.words.equal(source.last_event, state.last_event);
            if self.proves(follows_same, Effort::Cases) {
                self.facts
                    .remember(&mut self.words, state.path, Word::TRUE, source.history);
                (state.last_event, state.history) = (source.last_event, source.history);
                let is_same_epoch = self.words.equal(source.epoch, state.epoch);
                if self.proves(is_same_epoch, Effort::Cases) {
                    state.epoch = source.epoch;
                }
                return;
            }
        }
    }
}
