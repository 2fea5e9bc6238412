//! One object: whether it is alive, and what each of its bytes is.

use super::byte::Byte;
use super::environment::SharedEnvironment;
use super::havoc::{Escaped, Havoc};
use super::{ENTRY, EventId, NO_ALLOCATOR, ObjectId, is_local};
use crate::ir::{Cell, Pointer, ValueId};
use crate::rung::evidence::Topic;
use dashu_int::UBig;
use std::{collections::BTreeMap, ops::Range, rc::Rc};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    id: ObjectId,
    pub(super) backing: Backing,
    pub(super) written: BTreeMap<u64, Byte>,
    /// For each written byte that ends a value such as an `i5`, the mask of its padding bits.
    pub(super) padding: BTreeMap<u64, u8>,
    pub(super) is_alive: bool,
    pub(super) allocation: Option<Allocation>,
}

/// What an object holds wherever the function has not written to it since.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Backing {
    /// The bytes that the environment gives on entry.
    Entry,
    /// The bytes that the environment gives after an event.
    After(Rc<Havoc>),
    /// The same byte everywhere.
    Filled(Byte),
}

/// How the function made a local object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Allocation {
    /// The instruction, or the `byval` parameter.
    pub by: ValueId,
    pub range: Range<u64>,
    pub align: u64,
    pub(super) allocator: u64,
}

impl Object {
    /// A live object that holds only its `backing`.
    pub fn unwritten(id: ObjectId, backing: Backing) -> Object {
        Object {
            id,
            backing,
            written: BTreeMap::new(),
            padding: BTreeMap::new(),
            is_alive: true,
            allocation: None,
        }
    }

    /// A global is alive on entry, a local object is not, and the environment decides for the rest.
    pub fn on_entry(env: &SharedEnvironment<'_>, id: ObjectId) -> Object {
        let is_alive = !is_local(id)
            && (env.is_global(id) || env.number(Topic::Alive, &[id.into()], |_| 1) == 1);
        Object {
            is_alive,
            ..Object::unwritten(id, Backing::Entry)
        }
    }

    pub fn id(&self) -> ObjectId {
        self.id
    }

    pub fn is_alive(&self) -> bool {
        self.is_alive
    }

    pub fn backing(&self) -> &Backing {
        &self.backing
    }

    /// The bytes that the function has written over the backing, by address.
    pub fn written(&self) -> &BTreeMap<u64, Byte> {
        &self.written
    }

    pub fn padding(&self) -> &BTreeMap<u64, u8> {
        &self.padding
    }

    /// Overwrites all of the object.
    pub(super) fn fill(&mut self, backing: Backing) {
        self.backing = backing;
        self.written.clear();
        self.padding.clear();
    }

    /// `None` unless this run made the object.
    pub fn allocation(&self) -> Option<&Allocation> {
        self.allocation.as_ref()
    }

    pub fn is_on_stack(&self) -> bool {
        self.allocation()
            .is_some_and(|allocation| allocation.allocator == NO_ALLOCATOR)
    }

    /// The allocator that may free it, numbered as in [`Topic::Allocator`].
    pub fn allocator(&self, env: &SharedEnvironment<'_>) -> u64 {
        match &self.allocation {
            Some(allocation) => allocation.allocator,
            None if env.is_global(self.id) => NO_ALLOCATOR,
            None => env.number(Topic::Allocator, &[self.id.into()], |_| 1),
        }
    }

    /// If all `size` bytes at `address` come from the environment, the event that left them there.
    pub fn supplied_by(&self, address: u64, size: u64) -> Option<EventId> {
        let event = match &self.backing {
            Backing::Entry => ENTRY,
            Backing::After(havoc) => havoc.event,
            Backing::Filled(_) => return None,
        };
        let is_unwritten = self.written.range(address..address + size).next().is_none();
        is_unwritten.then_some(event)
    }

    /// The byte at `address`. If it comes from the environment and is not settled yet, `propose`
    /// says what it shall be.
    pub fn byte(
        &self,
        env: &SharedEnvironment<'_>,
        address: u64,
        propose: impl FnOnce(&mut fastrand::Rng) -> Byte,
    ) -> Byte {
        if let Some(byte) = self.constant_byte(env, address) {
            return byte;
        }
        if let Some(byte) = self.written.get(&address) {
            return byte.clone();
        }
        let (event, escaped) = match &self.backing {
            Backing::Filled(byte) => return byte.clone(),
            Backing::Entry => (ENTRY, &Escaped::default()),
            Backing::After(havoc) => (havoc.event, &havoc.escaped_after),
        };
        let about = [event, self.id.into(), address];
        if env.is_undef(Topic::Byte, || about.map(UBig::from).into()) {
            return Byte::Undef;
        }
        match Byte::from_answer(env.byte(about, |rng| propose(rng).to_answer())) {
            Byte::Data(bits, provenance) => {
                let admitted = escaped.admit(Pointer::with_provenance(provenance, 0));
                Byte::Data(bits, admitted.provenance())
            }
            poison => poison,
        }
    }

    /// The byte at `address`, if this object is a global whose contents are known.
    fn constant_byte(&self, env: &SharedEnvironment<'_>, address: u64) -> Option<Byte> {
        let global = env.objects.global(self.id)?;
        let offset = address.wrapping_sub(env.extent(self.id, global.space).start);
        Some(match global.contents.as_ref()?.get(offset as usize)? {
            Cell::Data(bits) => Byte::Data(*bits, 0),
            Cell::Undef => Byte::Undef,
            Cell::Poison => Byte::Poison,
            Cell::Address {
                global,
                offset,
                significance,
            } => {
                let pointee = env.objects.object_named(self.id, global)?;
                let start = env
                    .extent(pointee, env.objects.global(pointee)?.space)
                    .start;
                let address = start.wrapping_add(*offset);
                Byte::Data(address.to_le_bytes()[usize::from(*significance)], pointee)
            }
        })
    }

    /// Overwrites the object if `havoc` reaches it, and frees it if the environment says so.
    pub(super) fn havoc(&mut self, env: &SharedEnvironment<'_>, havoc: &Rc<Havoc>) {
        if self.is_alive && havoc.reach.includes(env, self.id) {
            self.fill(Backing::After(havoc.clone()));
            let is_freed = havoc.may_free(self.id)
                && self.allocator(env) != NO_ALLOCATOR
                && env.happens(Topic::Freed, &[havoc.event, self.id.into()], None);
            self.is_alive = !is_freed;
        }
    }
}
