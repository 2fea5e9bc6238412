//! The result of one run: how it ended, and what it did that a caller or a callee could observe.

use super::memory::{EventId, Memory, ObjectId, Reach};
use super::value::Set;
use crate::ir::{Access, Callee, Catches, Pointer, Type, ValueId};
use dashu_int::UBig;
use std::{collections::BTreeSet, ops::Range, rc::Rc, sync::Arc};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub ending: Ending,
    /// `None` for a pair without memory or calls.
    pub effects: Option<Rc<Effects>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    Returns(Set),
    /// It unwinds with this exception.
    Unwinds(Set),
    /// It stays for ever in a callee or in a loop.
    Stops,
    Traps,
    Undefined,
    /// The model gave up: the run was too long, or it met an operation whose result is not known.
    Cut,
}

/// What a run did with memory and calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effects {
    pub events: Vec<CallEvent>,
    pub final_memory: Memory,
    /// The part of `final_memory` that the caller can read.
    pub visible: Reach,
    pub accesses: Vec<AccessRecord>,
    /// The caller's objects that no other thread may be using, so that a new store is no data race.
    pub unshared: BTreeSet<ObjectId>,
    /// The run rests on an approximation, and so shows neither refinement nor a violation.
    pub is_approximate: bool,
    /// It has an atomic access. The run can happen, but LLVM may rightly have changed that access.
    pub has_atomic: bool,
    /// `noalias` kept a callee away from an entire object, where it only rules out some bytes. So a
    /// violation stands, but agreement proves nothing.
    pub has_excluded_objects: bool,
    /// It calls a callee with `initializes`. The modelled callee writes those bytes, but may also
    /// have read them. So a difference elsewhere stands, but agreement proves nothing.
    pub has_initialising_call: bool,
    /// It depends on the address of a local or a global, or on its stack frame surviving a `tail`
    /// call. Compiled code need not repeat such a run.
    pub depends_on_layout: bool,
    /// How many events may have written `inaccessiblemem`.
    pub inaccessible_writes: usize,
    /// The objects that `inttoptr` was guessed to point into.
    pub guessed: BTreeSet<ObjectId>,
    /// The objects that the result or the exception points into.
    pub returned: BTreeSet<ObjectId>,
    /// The objects that the caller will not read, by `dead_on_return` or `dead_on_unwind`.
    pub dead: BTreeSet<ObjectId>,
    /// The tags of the `noalias` parameters whose objects a callee reached through another pointer.
    pub bypassed_tags: BTreeSet<u32>,
    /// The objects that `noalias` results point into, each with the key of its call.
    pub fresh: BTreeSet<(ObjectId, Vec<UBig>)>,
    /// The heap allocations whose success the environment decided, in order.
    pub allocations: Vec<AllocationAttempt>,
}

/// An event, with what its callee could see.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallEvent {
    pub id: EventId,
    pub callee: Arc<Callee>,
    /// The arguments, followed by the callee if the call is indirect.
    pub arguments: Vec<(Type, Set)>,
    /// The memory just before the call.
    pub memory: Memory,
    pub reads: Reach,
    /// The objects that `noalias` kept the callee from reading or from writing.
    pub excluded: BTreeSet<ObjectId>,
    /// The bytes that the callee writes before it reads them, each range as a start and a size.
    pub initialised: Vec<(Pointer, u64)>,
    /// The call is marked `tail`, and yet its callee can use the caller's stack.
    pub violates_tail: bool,
    /// It is a volatile or atomic access, which is modelled as a call.
    pub is_access: bool,
    /// The clauses of its landing pad, as text.
    pub catches: Catches,
    /// How the callee ended, if the run got that far.
    pub outcome: Option<Ending>,
}

impl CallEvent {
    pub fn initialises(&self, byte: Pointer) -> bool {
        self.initialised.iter().any(|(start, size)| {
            start.object == byte.object && byte.address.wrapping_sub(start.address) < *size
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AllocationAttempt {
    pub object: ObjectId,
    pub fails: bool,
}

/// A read or a write that the function itself has made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccessRecord {
    pub instruction: ValueId,
    pub pointer: Pointer,
    pub size: u64,
    pub access: Access,
    pub writes: bool,
}

impl AccessRecord {
    pub fn addresses(&self) -> Range<u64> {
        self.pointer.address..self.pointer.address + self.size
    }

    /// Whether it includes the byte that `byte` points to.
    pub fn covers(&self, byte: Pointer) -> bool {
        self.pointer.object == byte.object
            && byte.address.wrapping_sub(self.pointer.address) < self.size
    }

    /// Whether the two overlap, and at least one writes.
    pub fn conflicts_with(&self, later: &AccessRecord) -> bool {
        (self.writes || later.writes)
            && self.pointer.object == later.pointer.object
            && self.pointer.address < later.pointer.address + later.size
            && later.pointer.address < self.pointer.address + self.size
    }
}

/// A value that the environment put in memory, for a counterexample to show.
#[derive(Clone)]
pub struct SuppliedValue {
    /// The event that left it there, or [`ENTRY`](super::memory::ENTRY).
    pub event: EventId,
    pub from: Pointer,
    pub ty: Type,
    pub value: Set,
}
