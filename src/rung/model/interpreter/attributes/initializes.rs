//! `initializes((lo, hi), ...)`. See the LangRef, "Parameter Attributes"
//! (`LangRef.html#paramattrs`).
//!
//! The function writes those bytes through the parameter before it reads them, and before it
//! returns. An earlier read through the parameter gives poison, and a byte that is still unwritten
//! on return becomes undef. The writes of a callee are not tracked, so a run that passes a pointer
//! to such bytes to a callee before it has written them all is approximate.

use super::claims::ArgumentClaims;
use crate::ir::{Call, Pointer, Reason, Usage};
use crate::rung::model::interpreter::Interpreter;
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::memory::{Backing, Byte, Reach};

/// The most bytes of one parameter that are checked on return.
const MOST_BYTES: usize = 1 << 12;

pub(super) fn violated_through_argument(argument: &ArgumentClaims<'_>) -> Option<Reason> {
    let facts = argument.call.facts;
    let mut claimed = argument.call.claimed.initializes.iter();
    let is_violated = claimed
        .any(|claim @ (index, _)| *index == argument.index && !facts.initializes.contains(claim))
        && !facts.usages[argument.index].contains(Usage::NO_READ)
        && facts.initialised_through(argument.index).next().is_none();
    is_violated.then_some(Reason::Explained(
        "initializes",
        "the callee reads these bytes before it writes them",
    ))
}

impl Interpreter<'_> {
    /// The tags of the parameters whose `initializes` includes the byte that `byte` points to.
    pub(super) fn initialising_tags(&self, byte: Pointer) -> impl Iterator<Item = u32> {
        let includes_byte = move |parameter: &&PointerArgument| {
            let ranges = &self.function.parameters[parameter.index]
                .attributes
                .pointer
                .initializes;
            let offset = byte.address.wrapping_sub(parameter.pointer.address) as i64;
            parameter.pointer.object == byte.object
                && ranges.iter().any(|range| range.contains(&offset))
        };
        let parameters = self.history.parameters.iter();
        parameters
            .filter(includes_byte)
            .map(|parameter| parameter.pointer.tag)
    }

    fn is_written_through_same_tag(&self, byte: Pointer) -> bool {
        self.history
            .writes_to(byte)
            .any(|write| write.pointer.tag == byte.tag)
    }

    /// Whether the parameter with this tag has been used to write all the bytes of its ranges.
    pub(super) fn has_initialised(&self, tag: u32) -> bool {
        let mut parameters = self.history.parameters.iter();
        parameters.all(|&PointerArgument { index, pointer }| {
            let attributes = &self.function.parameters[index].attributes.pointer;
            let offsets = attributes.initializes.iter().cloned().flatten();
            let is_written = |(count, offset): (usize, i64)| {
                let address = pointer.address.wrapping_add_signed(offset);
                count < MOST_BYTES
                    && self.is_written_through_same_tag(Pointer { address, ..pointer })
            };
            pointer.tag != tag || offsets.enumerate().all(is_written)
        })
    }

    /// The ranges that the callee of an event initialises, each as a start and a size. The run is
    /// approximate unless the callee, which may write the objects in `writes`, can write them all.
    pub(in crate::rung::model::interpreter) fn initialised_by_callee(
        &mut self,
        call: &Call,
        pointers: &[PointerArgument],
        writes: &Reach,
    ) -> Vec<(Pointer, u64)> {
        let facts = &call.linked().facts;
        let mut ranges = Vec::new();
        for (index, range) in &facts.initializes {
            self.history.effects.has_initialising_call = true;
            let passed = pointers.iter().filter(|passed| passed.index == *index);
            let [PointerArgument { pointer, .. }] = Vec::from_iter(passed)[..] else {
                self.approximate();
                continue;
            };
            let address = pointer.address.wrapping_add_signed(range.start);
            let start = Pointer {
                address,
                ..*pointer
            };
            let size = range.end.abs_diff(range.start);
            let space = self.space_of(call.operands[*index]);
            if facts.usages[*index].contains(Usage::NO_WRITE)
                || !writes.includes(self.env(), start.object)
                || self.fault(start, space, size, true).is_some()
            {
                self.approximate();
            }
            ranges.push((start, size));
        }
        ranges
    }

    /// Whether the parameter that `byte` is based on has yet to initialise it.
    pub(super) fn is_uninitialised(&self, byte: Pointer) -> bool {
        self.initialising_tags(byte).any(|tag| tag == byte.tag)
            && !self.is_written_through_same_tag(byte)
    }

    /// Called on return. An object that a callee may have written is left as it is.
    pub(super) fn fill_uninitialised_bytes(&mut self) {
        let function = self.function;
        for PointerArgument { index, pointer } in self.history.parameters.clone() {
            let ranges = &function.parameters[index].attributes.pointer.initializes;
            for offset in ranges.iter().cloned().flatten().take(MOST_BYTES) {
                let byte = Pointer {
                    address: pointer.address.wrapping_add_signed(offset),
                    ..pointer
                };
                let is_written = self.history.accesses.iter().any(|record| {
                    record.writes
                        && record.pointer.tag == byte.tag
                        && byte.address.wrapping_sub(record.pointer.address) < record.size
                });
                if !is_written && *self.heap().object(byte.object).backing() == Backing::Entry {
                    self.heap_mut().write(byte, [Byte::Undef]);
                    self.blame(
                        Reason::Explained(
                            "initializes",
                            "the function returns before it has written these bytes",
                        ),
                        &[],
                    );
                }
            }
        }
    }
}
