//! Finds the source's event for one of the target, and requires that the two are the same.

use super::{Action, Event, Output};
use crate::ir::Usage;
use crate::rung::smt::simulation::memory::Pointees;
use crate::rung::smt::simulation::{Obligation, Simulator, State, Stop, Value};
use crate::solver::words::{Effort, Path, Word};
use std::rc::Rc;

impl Simulator<'_> {
    /// Finds the source's event for each part of the current path.
    pub(super) fn follow_event(
        &mut self,
        action: Action,
        operands: &[Value],
        outputs: &[Output],
    ) -> Result<Value, Stop> {
        let before = self.state.clone();
        let mut candidates = Vec::new();
        for previous in self.possible_last_events() {
            candidates.extend(self.events.of_source.get(&(action, previous)).cloned());
            let is_certain = |it: &&Rc<Event>| {
                it.before.last_event == before.last_event
                    && self.facts.paths.is_within(before.path, it.before.path)
            };
            if let Some(certain) = candidates.iter().find(is_certain) {
                candidates = vec![certain.clone()];
                break;
            }
        }
        candidates.sort_by_key(|it| it.name);
        candidates.dedup_by_key(|it| it.name);
        let mut conditions = Vec::from_iter(
            candidates
                .iter()
                .map(|it| self.condition_given(before.path, it.before.path)),
        );
        let mut is_matched = Word::FALSE;
        let mut cases: Vec<(Word, State, Value)> = Vec::new();
        let mut obligation = Obligation::Event;
        for (at, event) in candidates.iter().enumerate() {
            let is_last = conditions[at + 1..].iter().all(|it| *it == Word::FALSE);
            let is_excluded = self.words.not(conditions[at]);
            if conditions[at] == Word::FALSE || is_matched == Word::TRUE {
                continue;
            } else if self.proves(conditions[at], Effort::Cases) {
                conditions[at] = Word::TRUE;
            } else if self.proves(is_excluded, Effort::Cases) {
                continue;
            }
            let mut condition = self.words.and_not(conditions[at], is_matched);
            if is_last && is_matched == Word::FALSE && self.proves(condition, Effort::Full) {
                condition = Word::TRUE;
            }
            let Some(path) = self.part_of_path(condition, event.before.path) else {
                continue;
            };
            self.state.path = path;
            let follows_same = self.words.equal(event.before.last_event, before.last_event);
            if self.drops(Obligation::EventOrder)
                || self.proves(
                    follows_same,
                    if is_last { Effort::Full } else { Effort::Cases },
                )
            {
                self.require_same_event(event, action, operands)?;
                cases.push((condition, self.state.clone(), event.outputs.clone()));
                is_matched = self.words.or(is_matched, conditions[at]);
                if condition == Word::TRUE
                    || self.on_path(before.path, |this| this.proves(is_matched, Effort::Quick))
                {
                    is_matched = Word::TRUE;
                }
            } else {
                obligation = Obligation::EventOrder;
            }
            self.state = before.clone();
        }
        self.require(obligation, is_matched)?;
        let Some((_, mut state, mut result)) = cases.pop() else {
            self.events.has_ended = true;
            return Ok(outputs
                .iter()
                .map(|it| self.poison_lane(it.width))
                .collect());
        };
        for (condition, then, its_result) in cases.into_iter().rev() {
            if its_result.len() != result.len() {
                return Err(Stop::Unsupported(
                    "a call of the target that matches both a `nounwind` call and one that may unwind",
                ));
            }
            state = self.either_state(before.path, condition, &then, &state);
            result = its_result
                .into_iter()
                .zip(result)
                .map(|(a, b)| self.either_lane(condition, a, b))
                .collect();
        }
        self.state = State {
            path: before.path,
            ..state
        };
        Ok(result)
    }

    /// The current path with `condition`, which implies the source's path `of_source`.
    fn part_of_path(&mut self, condition: Word, of_source: Path) -> Option<Path> {
        let paths = &mut self.facts.paths;
        if paths.is_within(of_source, self.state.path)
            && paths.condition_below(&mut self.words, self.state.path, of_source) == condition
        {
            return Some(of_source);
        }
        (condition != Word::FALSE).then(|| self.child_path(self.state.path, condition))
    }

    /// Requires that the target, on the current path, makes the source's `event`, and then makes it.
    fn require_same_event(
        &mut self,
        event: &Event,
        action: Action,
        operands: &[Value],
    ) -> Result<(), Stop> {
        // The events before it are those of the target, which have returned.
        self.facts.remember(
            &mut self.words,
            self.state.path,
            Word::TRUE,
            event.before.history,
        );
        let mut slot = None;
        match (action, event.at) {
            (Action::Call(_), Some(src)) => {
                let reach = event.effects.reads.union(event.effects.writes);
                let mut operands = operands.to_vec();
                if let Some(found) =
                    self.find_call_slot(src, &event.before, [&event.operands, &operands])
                {
                    let buffer = self.require_like_temporary(
                        &found,
                        &event.before,
                        event.effects,
                        event.visible,
                    )?;
                    operands[found.argument].clone_from(&event.operands[found.argument]);
                    slot = Some((found, buffer));
                }
                self.require_same_call(src, &event.before, [&event.operands, &operands], reach)?;
            }
            _ => {
                self.require_true(Obligation::Event, event.operands.len() == operands.len())?;
                let captured = match action {
                    Action::Return => Usage::CAPTURES_NONE - Usage::KEEPS_NOTHING,
                    _ => Usage::KEEPS_NOTHING,
                };
                for (src, tgt) in event.operands.iter().zip(operands) {
                    self.require_refined_value(src, tgt)?;
                    self.require_same_capture(src, tgt, captured)?;
                }
            }
        }
        self.require_alive_as_in(&event.before.alive, event.visible.tracked)?;
        if event.visible != Pointees::NONE {
            self.require_same_memory(
                [event.before.memory[0], self.state.memory[0]],
                &event.visible.into(),
                slot.as_ref().map_or(0, |(it, _)| it.temporary),
            )?;
        }
        if !matches!(action, Action::Return | Action::Unwind | Action::Trap) {
            self.adopt_memory(&event.before, 0);
        }
        self.take_effect(event);
        if let Some((slot, Some(buffer))) = slot {
            let after =
                self.memory
                    .log
                    .change(&mut self.words, event.before.memory[0], event.change());
            self.fill_call_slot(&slot, buffer, after);
        }
        self.facts
            .assume(&mut self.words, self.state.path, Word::TRUE, event.history);
        Ok(())
    }

    /// If the target's memory in this `region` refines all of the source's, takes over that version.
    pub(in crate::rung::smt::simulation) fn adopt_memory(&mut self, source: &State, region: usize) {
        let versions = [source.memory[region], self.state.memory[region]];
        if versions[0] == versions[1] || self.has_same_memory(versions, &Pointees::ALL.into()) {
            self.state.memory[region] = versions[0];
            self.state.escaped |= source.escaped;
            self.state.uninitialised |= source.uninitialised;
        }
    }
}
