//! Detects that a run never ends, because its whole state has come round again.

use super::attributes::termination::must_leave;
use super::{Ending, Halt, Interpreter, Place};
use crate::ir::{BlockId, Loops, Reason};
use crate::rung::model::memory::{Heap, Memory};
use crate::rung::model::value::Set;
use std::collections::BTreeSet;

/// All that can affect where a run goes from an edge.
struct State {
    edge: (BlockId, BlockId),
    choices: usize,
    events: usize,
    values: Vec<Set>,
    memory: Option<Memory>,
}

/// Brent's algorithm: keeps one state, and replaces it each time that the run doubles in length.
#[derive(Default)]
pub struct CycleDetector {
    kept: Option<State>,
    /// The length of the run at which the state is replaced.
    until: usize,
    /// The blocks that have run since the state was kept.
    blocks: BTreeSet<BlockId>,
}

impl Interpreter<'_> {
    /// Called on each edge, with the `length` of the run so far. Ends the run if it is in a cycle.
    pub(super) fn detect_cycle(
        &mut self,
        detector: &mut CycleDetector,
        from: BlockId,
        to: BlockId,
        length: usize,
    ) -> Result<(), Halt> {
        let edge = (from, to);
        let choices = self.oracle.asked();
        let events = self.history.effects.events.len();
        let values = || self.control_values.iter().map(|id| &self.values[*id].set);
        let memory = self.heap.as_ref().map(Heap::memory);
        let is_current = |kept: &State| {
            (kept.edge, kept.choices, kept.events) == (edge, choices, events)
                && kept.values.iter().eq(values())
                && kept.memory.as_ref() == memory
        };
        if self.is_complete && detector.kept.as_ref().is_some_and(is_current) {
            let loops = self.loops.get_or_init(|| Loops::of(self.function));
            let halt = match must_leave(self.function, loops.as_ref(), &detector.blocks) {
                Some(true) => {
                    self.undefined(Reason::Explained("mustprogress", "the loop never ends"))
                }
                Some(false) => Halt::Ended(Ending::Stops),
                None => Halt::CUT,
            };
            self.record(Place::Terminator(from), None);
            return Err(halt);
        }
        if length >= detector.until {
            detector.kept = Some(State {
                edge,
                choices,
                events,
                values: values().cloned().collect(),
                memory: memory.cloned(),
            });
            detector.until = 2 * length;
            detector.blocks.clear();
        }
        detector.blocks.insert(to);
        Ok(())
    }
}
