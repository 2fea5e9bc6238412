//! What a run remembers besides its memory, mostly so that attributes can be checked against it.

use super::access_index::AccessIndex;
use crate::ir::{LoopId, Pointer, ValueId};
use crate::rung::model::memory::ObjectId;
use crate::rung::model::run::{AccessRecord, Effects, SuppliedValue};
use crate::rung::model::value::Set;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A pointer that was passed to the function, or that it passes to a callee.
#[derive(Clone, Copy)]
pub struct PointerArgument {
    /// The position of the argument that holds it.
    pub index: usize,
    pub pointer: Pointer,
}

/// It stays empty for a pair without memory or calls.
#[derive(Default)]
pub struct History {
    /// The function's parameters of pointer type that are not poison, with their tags.
    pub(super) parameters: Vec<PointerArgument>,
    pub accesses: Vec<AccessRecord>,
    pub(super) access_index: AccessIndex,
    /// For each loop, the indices in `accesses` of those that its earlier iterations made.
    pub(super) earlier_iterations: BTreeMap<LoopId, Range<usize>>,
    /// The instruction, the pointer and the size of each volatile load.
    pub(super) volatile_loads: Vec<(ValueId, Pointer, u64)>,
    /// The pointer of each volatile or atomic access that is an event, and so not in `accesses`.
    pub(super) event_pointers: Vec<Pointer>,
    /// The values that were loaded from the environment. Only a traced run keeps them.
    pub supplied: Vec<SuppliedValue>,
    /// The objects that pointers loaded from the environment point into.
    pub(super) loaded_objects: BTreeSet<ObjectId>,
    /// How many events there have been of each callee, by its number.
    pub(super) call_counts: BTreeMap<u32, u64>,
    /// The exception that the next `landingpad` gives.
    pub(super) exception: Option<Set>,
    /// What will become the effects of the run.
    pub(super) effects: Effects,
}

impl History {
    /// The writes so far that include the byte that `byte` points to.
    pub(super) fn writes_to(&self, byte: Pointer) -> impl Iterator<Item = &AccessRecord> {
        self.accesses
            .iter()
            .filter(move |record| record.writes && record.covers(byte))
    }

    pub(super) fn is_parameter_object(&self, object: ObjectId) -> bool {
        self.parameters
            .iter()
            .any(|parameter| parameter.pointer.object == object)
    }
}
