//! The values of both functions on which a loop invariant is evaluated.

use super::plan::{Place, RelationalInvariant};
use super::results::{LoopState, LoopStates, ValueMap};
use crate::ir::{Side, Type, ValueId};
use crate::rung::smt::memory::Location;
use crate::rung::smt::values::Value;

/// Gives terms to the values that a loop invariant refers to, at one point of the loop. The target
/// is encoded before the source, so the source's entries are `None` while the target is encoded.
#[derive(Clone, Copy)]
pub struct Bindings<'b> {
    /// The index of the invariant in the plan.
    pub index: usize,
    pub invariant: &'b RelationalInvariant,
    /// Each function's state on entry to the loop.
    entries: [Option<&'b LoopState>; 2],
    /// Each function's values that do not change during the loop.
    unchanging: [Option<&'b ValueMap>; 2],
    /// Each function's state at the point where the invariant is evaluated.
    pub current: [Option<&'b LoopState>; 2],
}

impl<'b> Bindings<'b> {
    /// `entry` and `unchanging` belong to the function on this `side`. For the source, `target` is
    /// how the target passed through the loop.
    pub fn new(
        index: usize,
        invariant: &'b RelationalInvariant,
        side: Side,
        entry: &'b LoopState,
        unchanging: &'b ValueMap,
        target: Option<&'b LoopStates>,
    ) -> Bindings<'b> {
        let mut bindings = Bindings {
            index,
            invariant,
            entries: [None, target.map(|loop_states| &loop_states.entry)],
            unchanging: [None, target.map(|loop_states| &loop_states.unchanging)],
            current: [None; 2],
        };
        bindings.entries[side] = Some(entry);
        bindings.unchanging[side] = Some(unchanging);
        bindings
    }

    /// The same bindings, evaluated at these states of the source and the target.
    pub fn at(self, src: Option<&'b LoopState>, tgt: Option<&'b LoopState>) -> Bindings<'b> {
        Bindings {
            current: [src, tgt],
            ..self
        }
    }

    pub fn entry(&self, side: Side) -> &'b LoopState {
        self.entries[side].expect("an invariant refers only to functions that reach its loop")
    }

    pub fn now(&self, side: Side) -> &'b LoopState {
        self.current[side].expect("facts are evaluated when both functions' states are known")
    }

    /// The location that `place` points to, accessed as a `ty`. A [`Place`] names a pointer that
    /// the target computes before the loop, so the target's value serves for both functions.
    pub fn location<'l>(&self, place: &'l Place, ty: &'l Type) -> Location<'l> {
        Location {
            pointer: self.value(Side::Target, place.pointer).lanes[0],
            pointer_id: place.pointer,
            ty,
            access: &place.access,
        }
    }

    /// The current value of a loop-carried value as its relation gives it, or a value that does not
    /// change during the loop.
    pub fn value(&self, side: Side, id: ValueId) -> &'b Value {
        let carried = self.current[side].and_then(|state| state.assumed.get(&id));
        carried
            .or_else(|| self.unchanging[side]?.get(&id))
            .expect("an invariant refers only to carried and unchanging values")
    }
}
