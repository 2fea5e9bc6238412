//! The memory model. [`Heap`] has every operation that changes memory. The other types exported
//! here can only be read from the rest of the crate, and nothing here knows of the interpreter or
//! of attributes.
//!
//! # Terms
//!
//! - An **object** is one allocation. It has a range of addresses, and is alive or dead. A *local*
//!   object is made by the function itself, with `alloca`, `malloc` or a `byval` parameter. Any
//!   other exists before the call: a global, `errno`, or an object of the caller.
//!   [`Objects`](crate::ir::Objects) numbers them alike in both functions, and 0 is no object.
//! - A **tag** says which parameter a pointer is based on, counted from 1. It is 0 for none, or if
//!   nothing depends on it.
//! - A **provenance** is an object and a tag, packed into a `u32`.
//! - A **pointer** ([`Pointer`]) is an address and a provenance. It can only access its object,
//!   whatever else lies at that address.
//! - A **byte** ([`Byte`]) is eight bits with a provenance, poison, undef, or a part of a stored
//!   value that has several members.
//! - The **environment** ([`SharedEnvironment`]) is all that neither function controls: where
//!   objects lie, what they hold on entry, and what callees do. Both functions get the same.
//! - A local object or a tag has **escaped** ([`Escaped`]) once a callee may know a pointer with
//!   it. A pointer from the environment can only have a local object or a tag that has escaped.
//! - A provenance is **exposed** once a pointer with it has been turned into an integer, so that
//!   `inttoptr` may give it back.
//! - An **event** is a call that may write memory or be observed in some other manner. Its
//!   [`EventId`] is the same for the matching call of the other function.
//! - The **reach** ([`Reach`]) of a callee is the objects that it may read, or that it may write.
//! - A **havoc** ([`Havoc`]) is what an event does to memory: it overwrites every byte in its reach
//!   with one from the environment, and may free objects.
//!
//! Memory is lazy. An object stores only the bytes that the function wrote, over a [`Backing`] for
//! the rest, and the environment invents a byte when it is first read. So even a query can add
//! answers to the environment, and those answers become part of a counterexample.

mod byte;
mod environment;
mod havoc;
mod object;
mod snapshot;

pub use byte::{Byte, StoredSet};
pub use environment::{Draw, Forced, Placement, SharedEnvironment};
pub use havoc::{Escaped, Havoc, Reach};
pub use object::{Allocation, Backing, Object};
pub use snapshot::Memory;

use crate::ir::{AddressSpace, FIRST_LOCAL, Function, Local, Pointer, Side, ValueId};
use std::collections::{BTreeMap, BTreeSet};
use std::{ops::Range, rc::Rc};

pub type ObjectId = u32;

/// The number of a callee, above a count of the earlier calls of it in the low
/// [`COUNT_BITS`](crate::rung::evidence::COUNT_BITS).
pub type EventId = u64;

/// Stands for the entry to the function where an event is expected.
pub const ENTRY: EventId = 0;

/// The allocator of a stack object or a global, which nothing can free. For the other numbers see
/// [`Topic::Allocator`](crate::rung::evidence::Topic::Allocator).
pub const NO_ALLOCATOR: u64 = 0;

/// Whether the function itself makes this object.
pub fn is_local(object: ObjectId) -> bool {
    object >= FIRST_LOCAL
}

/// The size and alignment of a local object, in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

/// The memory of one run of one function. Its operations check nothing: the interpreter decides
/// what is undefined behaviour.
pub struct Heap<'a> {
    env: Rc<SharedEnvironment<'a>>,
    side: Side,
    memory: Memory,
    escaped: Escaped,
    /// The exposed provenances, each as a pointer with the address 0.
    exposed: BTreeSet<Pointer>,
    /// How many objects each instruction has made.
    allocation_counts: BTreeMap<ValueId, u32>,
}

impl<'a> Heap<'a> {
    /// The memory on entry to one of the two functions.
    pub fn new(env: Rc<SharedEnvironment<'a>>, side: Side) -> Heap<'a> {
        Heap {
            env,
            side,
            memory: Memory::default(),
            escaped: Escaped::default(),
            exposed: BTreeSet::new(),
            allocation_counts: BTreeMap::new(),
        }
    }

    /// Goes back to the memory on entry. The environment keeps its answers.
    pub fn reset(&mut self) {
        *self = Heap::new(self.env.clone(), self.side);
    }

    pub fn env(&self) -> &Rc<SharedEnvironment<'a>> {
        &self.env
    }

    pub fn side(&self) -> Side {
        self.side
    }

    pub fn function(&self) -> &'a Function {
        self.env.pair.functions()[self.side]
    }

    /// The current contents. A clone is cheap, and does not see later changes.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn object(&self, id: ObjectId) -> Rc<Object> {
        self.memory.object(&self.env, id)
    }

    /// The addresses of an object. They are empty for a local object that this run has not made.
    pub fn extent(&self, id: ObjectId, space: AddressSpace) -> Range<u64> {
        match self.memory.allocation(id) {
            Some(allocation) => allocation.range.clone(),
            None if is_local(id) => 0..0,
            None => self.env.extent(id, space),
        }
    }

    /// The byte at `from`. If it comes from the environment and is not settled yet, `propose` says
    /// what it shall be.
    pub fn read(&self, from: Pointer, propose: impl FnOnce(&mut fastrand::Rng) -> Byte) -> Byte {
        self.object(from.object)
            .byte(&self.env, from.address, propose)
    }

    pub fn write(&mut self, to: Pointer, bytes: impl IntoIterator<Item = Byte>) {
        let addresses = (0..).map(|offset| to.address.wrapping_add(offset));
        let object = self.object_mut(to.object);
        for (address, byte) in addresses.zip(bytes) {
            object.written.insert(address, byte);
            object.padding.remove(&address);
        }
    }

    /// Records which bits of a byte that has just been written are padding.
    pub fn mark_padding(&mut self, byte: Pointer, mask: u8) {
        self.object_mut(byte.object)
            .padding
            .insert(byte.address, mask);
    }

    /// What is known in advance of the objects that an instruction or a `byval` parameter makes.
    pub fn local(&self, by: ValueId) -> Local {
        self.env.objects.locals[self.side][&by]
    }

    /// Takes the number of the next object that `by` makes. `None` if the numbers have run out.
    pub fn reserve(&mut self, by: ValueId) -> Option<ObjectId> {
        let local = self.local(by);
        let count = self.allocation_counts.entry(by).or_default();
        *count += 1;
        self.env.objects.nth_object(local, *count - 1)
    }

    /// Makes the object that `by` has reserved, and returns a pointer to its start.
    pub fn allocate(
        &mut self,
        id: ObjectId,
        by: ValueId,
        layout: Layout,
        allocator: u64,
        backing: Backing,
    ) -> Pointer {
        let space = self.function().values[by]
            .ty
            .space()
            .expect("an allocation gives a pointer");
        let range = self.env.place(id, space, Some(layout));
        let address = range.start;
        let mut object = Object::unwritten(id, backing);
        object.allocation = Some(Allocation {
            by,
            range,
            align: layout.align,
            allocator,
        });
        self.memory.objects.insert(id, object.into());
        Pointer {
            object: id,
            tag: 0,
            address,
        }
    }

    pub fn free(&mut self, id: ObjectId) {
        self.object_mut(id).is_alive = false;
    }

    /// `llvm.lifetime.start` fills an object with undef, and `llvm.lifetime.end` with poison.
    pub fn set_lifetime(&mut self, id: ObjectId, is_alive: bool) {
        let object = self.object_mut(id);
        object.fill(Backing::Filled(if is_alive {
            Byte::Undef
        } else {
            Byte::Poison
        }));
        object.is_alive = is_alive;
    }

    pub fn havoc(&mut self, havoc: Havoc) {
        self.memory.havoc(&self.env, havoc.into());
    }

    pub fn escaped(&self) -> &Escaped {
        &self.escaped
    }

    pub fn escape(&mut self, pointer: Pointer) {
        if is_local(pointer.object) {
            self.escaped.objects.insert(pointer.object);
        }
        if pointer.tag != 0 {
            self.escaped.tags.insert(pointer.tag, pointer.object);
        }
    }

    /// Lets every pointer escape that a callee can find by following pointers in memory. It starts
    /// from the objects that are not local, those that have escaped, and its `arguments`.
    pub fn escape_through_memory(&mut self, arguments: &BTreeSet<ObjectId>) {
        loop {
            let is_readable = |id: ObjectId| {
                !is_local(id) || self.escaped.objects.contains(&id) || arguments.contains(&id)
            };
            let provenances: BTreeSet<u32> = self
                .memory
                .changed_objects()
                .filter(|object| is_readable(object.id()))
                .flat_map(|object| object.written.values())
                .flat_map(Byte::options)
                .filter_map(Byte::provenance)
                .collect();
            let before = self.escaped.clone();
            for provenance in provenances {
                self.escape(Pointer::with_provenance(provenance, 0));
            }
            if self.escaped == before {
                return;
            }
        }
    }

    /// Ends the run, which hands pointers into the `returned` objects to the caller. Gives what the
    /// caller can read from then on, which includes no stack object.
    pub fn exit(&mut self, returned: &BTreeSet<ObjectId>) -> Reach {
        self.escaped.objects.extend(returned);
        self.escape_through_memory(&BTreeSet::new());
        let objects = &self.memory.objects;
        self.escaped
            .objects
            .retain(|id| objects.get(id).is_some_and(|object| !object.is_on_stack()));
        Reach {
            other_memory: true,
            errno: true,
            escaped: self.escaped.clone(),
            ..Reach::default()
        }
    }

    /// The exposed provenances, each as a pointer with the address 0.
    pub fn exposed(&self) -> &BTreeSet<Pointer> {
        &self.exposed
    }

    /// Records a provenance that `inttoptr` may give back. It does not [escape](Self::escape).
    pub fn expose(&mut self, pointer: Pointer) {
        if pointer.object != 0 {
            self.exposed.insert(Pointer {
                address: 0,
                ..pointer
            });
        }
    }

    fn object_mut(&mut self, id: ObjectId) -> &mut Object {
        self.memory.object_mut(&self.env, id)
    }
}
