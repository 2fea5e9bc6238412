//! A call that writes nothing is a function of its arguments and of the memory that it can read.
//! So it is no event, and the target may drop it, repeat it or move it.

use crate::ir::{FnAttributes, Pointer};
use crate::rung::model::interpreter::Interpreter;
use crate::rung::model::memory::{Byte, EventId, Object, ObjectId, Reach, is_local};
use dashu_int::UBig;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

impl Interpreter<'_> {
    /// The key of the call: its callee, a number for the memory that it sees, and its arguments.
    ///
    /// A real callee gives a more defined result for more defined inputs, but unequal keys give
    /// unrelated results. So the run is approximate if the callee sees poison or undef, and also if
    /// it sees a changed local object or a pointer that the function has stored.
    pub(super) fn read_only_key(
        &mut self,
        invocation: &super::Invocation<'_>,
        reads: &Reach,
    ) -> Vec<UBig> {
        let (callee, operands) = (invocation.call.linked(), invocation.operands);
        let arguments: Option<Vec<Vec<UBig>>> = operands
            .iter()
            .zip(&invocation.call.operands)
            .map(|(operand, id)| {
                let lanes = operand
                    .set
                    .defined()?
                    .zip(self.function.values[*id].ty.scalars());
                Some(
                    lanes
                        .map(|(bits, ty)| match ty.space() {
                            // Machine code passes only an address.
                            Some(space) if self.env().pair.is_machine_code() => {
                                Pointer::of(bits, space).address.into()
                            }
                            _ => bits.clone(),
                        })
                        .collect(),
                )
            })
            .collect();
        let changes = self.visible_changes(reads);
        let sees_local = self
            .visible_objects(reads)
            .any(|object| is_local(object.id()));
        // Poison that is stored over poison is no change, but the opposite function may refine it.
        let sees_only_plain_data = self
            .visible_objects(reads)
            .flat_map(Object::written)
            .all(|(_, byte)| matches!(byte, Byte::Data(_, 0)));
        if arguments.is_none()
            || sees_local
            || !sees_only_plain_data
            || self.may_read_foreign_write(reads)
        {
            self.approximate();
        }
        let inaccessible_writes = if callee
            .facts
            .fn_attributes
            .contains(FnAttributes::READS_NO_INACCESSIBLE)
        {
            0
        } else {
            self.history.effects.inaccessible_writes
        };
        let memory_hash =
            FxBuildHasher.hash_one((changes, self.visible_havocs(reads), inaccessible_writes));
        let mut key = vec![callee.number.into()];
        key.extend(arguments.unwrap_or_default().concat());
        let memory_number = self.env().memory_number(&key, memory_hash);
        key.insert(1, memory_number.into());
        key
    }

    fn visible_objects(&self, reads: &Reach) -> impl Iterator<Item = &Object> {
        let changed = self.heap().memory().changed_objects();
        changed.filter(move |object| reads.includes(self.env(), object.id()))
    }

    /// The object, address and value of each byte in `reads` that the function has changed. Storing
    /// the byte that was there already is no change.
    fn visible_changes(&self, reads: &Reach) -> Vec<(ObjectId, u64, Byte)> {
        let mut changes = Vec::new();
        for object in self.visible_objects(reads) {
            let before = Object::unwritten(object.id(), object.backing().clone());
            for (address, byte) in object.written() {
                if before.byte(self.env(), *address, Byte::random) != *byte {
                    changes.push((object.id(), *address, byte.clone()));
                }
            }
        }
        changes
    }

    /// The earlier events that may have written something in `reads`.
    fn visible_havocs(&self, reads: &Reach) -> Vec<EventId> {
        let env = self.env();
        let overlaps = |writes: &Reach| {
            writes.other_memory && reads.other_memory
                || reads
                    .arguments
                    .iter()
                    .any(|object| writes.includes(env, *object))
                || writes
                    .arguments
                    .iter()
                    .any(|object| reads.includes(env, *object))
        };
        let havocs = self.heap().memory().havocs().iter();
        havocs
            .filter(|havoc| overlaps(&havoc.reach))
            .map(|havoc| havoc.event)
            .collect()
    }
}
