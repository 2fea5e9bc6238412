//! Tells that a run never ends, by a state that comes again.

use super::interpreter::{Ending, Halt, Interpreter, Place};
use super::memory::Memory;
use super::sets::Set;
use crate::ir::{BlockId, FnAttributes, Function, Loops};
use std::collections::BTreeSet;

/// All that bears on where a run goes from here.
#[derive(PartialEq)]
struct State {
    edge: (BlockId, BlockId),
    /// How many choices and calls it has made.
    counts: (usize, usize),
    values: Vec<Set>,
    memory: Option<Memory>,
}

/// Keeps one state, and a later one each time that the run has doubled in length.
#[derive(Default)]
pub struct Watch {
    kept: Option<State>,
    until: usize,
    /// The blocks that have been run since.
    blocks: BTreeSet<BlockId>,
}

/// Whether it is undefined to stay in these blocks for ever, if the function is clear about that.
fn must_leave(
    function: &Function,
    loops: Option<&Loops>,
    blocks: &BTreeSet<BlockId>,
) -> Option<bool> {
    let Some(loops) = loops else {
        let is_promised = function
            .fn_attributes
            .intersects(FnAttributes::MUSTPROGRESS | FnAttributes::WILLRETURN);
        return (is_promised || function.blocks.iter().all(|own| !own.must_progress))
            .then_some(is_promised);
    };
    let own = loops.innermost[*blocks
        .iter()
        .min_by_key(|own| loops.order.position[**own])?]?;
    let [surely, maybe] = [true, false].map(|by_all| loops.must_progress(function, own, by_all));
    (surely == maybe).then_some(surely)
}

impl Interpreter<'_> {
    /// Called on each edge, with the length of the run so far.
    pub(super) fn watch(
        &mut self,
        watch: &mut Watch,
        edge: (BlockId, BlockId),
        length: usize,
    ) -> Result<(), Halt> {
        let counts: (usize, usize) = (
            self.oracle.asked(),
            self.heap.as_ref().map_or(0, |own| own.event_count()),
        );
        let (values, memory) = (
            || self.steering.iter().map(|id| &self.values[*id].set),
            self.heap.as_ref().map(|own| &own.memory),
        );
        let is_same = |own: &State| {
            (own.edge, own.counts) == (edge, counts)
                && own.values.iter().eq(values())
                && own.memory.as_ref() == memory
        };
        if self.whole && watch.kept.as_ref().is_some_and(is_same) {
            let halt = match must_leave(
                self.function,
                self.loops.get_or_init(|| Loops::of(self.function)).as_ref(),
                &watch.blocks,
            ) {
                Some(true) => self.undefined("mustprogress: the loop never ends", &[]),
                Some(false) => Halt::Ended(Ending::Stops),
                None => Halt::Ended(Ending::Cut),
            };
            self.note(Place::Terminator(edge.0), None);
            return Err(halt);
        }
        if length >= watch.until {
            let kept = State {
                edge,
                counts,
                values: values().cloned().collect(),
                memory: memory.cloned(),
            };
            *watch = Watch {
                kept: Some(kept),
                until: 2 * length,
                blocks: BTreeSet::new(),
            };
        }
        watch.blocks.insert(edge.1);
        Ok(())
    }
}
