//! The intrinsics that access memory: `llvm.memcpy`, `llvm.memmove`, `llvm.memset`, and masked
//! loads, stores, gathers and scatters.

use super::Memory;
use super::access::access_at_offset;
use super::hooks::{EscapeRoute, Hooks};
use super::log::{Change, Chunk};
use super::pointer::{Pointer, overlap};
use crate::ir::{Access, MemoryInstruction, MemoryOp, ValueId};
use crate::rung::smt::bitvector::{as_u64, at_most, boolean, equals_constant, resized};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::Value;
use crate::solver::terms::Term;

/// Counterexamples prefer a variable length of a copy or a fill to be at most this, so that the
/// model replays them quickly.
const PREFERRED_MAX_LENGTH: u64 = 4096;

impl Memory<'_, '_> {
    /// Copies `length` bytes, without checking that this is allowed. Copying from a private object
    /// to one that is not private lets every pointer stored in a private object escape.
    pub(super) fn copy(&mut self, hooks: &mut dyn Hooks, to: Pointer, from: Pointer, length: Term) {
        if !self.is_private(to) && self.may_be_private(from) {
            for (lane, when) in self.state.privately_stored.clone() {
                self.escape(hooks, lane, when, EscapeRoute::Stored);
            }
        }

        self.log_change(Change::Copy {
            to,
            from,
            length,
            noalias_tags: self.state.noalias_tags,
        });
    }

    /// Checks the bytes that a copy or a fill reads, or those that it writes.
    fn check_transfer(
        &mut self,
        hooks: &mut dyn Hooks,
        instruction: &MemoryInstruction,
        pointer: Pointer,
        length: Term,
        writes: bool,
    ) {
        let access = Access::of_intrinsic(instruction, 1);
        self.check_access(hooks, pointer, length, &access, writes);
        hooks.on_transfer(self, instruction, pointer, length, writes);
    }

    fn prefer_short(&mut self, length: Term) {
        let terms = &mut *self.terms;
        let width = terms.width(length);
        let limit = terms.constant(width, PREFERRED_MAX_LENGTH.min((1 << width.min(32)) - 1));
        let is_short = at_most(terms, length, limit);
        let is_not_reached = terms.not(self.values.reached);
        let is_constant = boolean(as_u64(terms, length).is_some());
        self.state
            .shared
            .preferences
            .push(terms.any(&[is_not_reached, is_short, is_constant]));
    }

    /// Encodes `llvm.memcpy`, `llvm.memmove` or `llvm.memset`. With a length of 0, nothing is
    /// required of the pointers.
    pub(super) fn transfer(
        &mut self,
        hooks: &mut dyn Hooks,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<(), Failure> {
        let ids = &instruction.operands;
        let given_length = self.values.require_defined(self.terms, &operands[2])?.lanes[0].bits;
        let is_empty = equals_constant(self.terms, given_length, 0);
        self.prefer_short(given_length);
        let has_bytes = self.terms.not(is_empty);
        self.only_if(has_bytes, |this| {
            let to = this.defined_pointer(ids[0], &operands[0])?;
            let length = resized(this.terms, given_length, to.space.bits);
            if instruction.op == MemoryOp::Fill {
                this.check_transfer(hooks, instruction, to, given_length, true);
                let lane = this.prepare_to_store(&operands[1])?.lanes[0];
                let byte = if this.undef_lanes(ids[1]) == [true] {
                    Chunk::undef(this.terms, 8)
                } else {
                    Chunk::integer(this.terms, lane.bits, lane.poison)
                };
                this.log_change(Change::Fill {
                    to,
                    length: Some(length),
                    byte,
                });
                hooks.on_intrinsic_pointer(this, instruction, to);
                return Ok(());
            }
            let from = this.defined_pointer(ids[1], &operands[1])?;
            this.check_transfer(hooks, instruction, from, given_length, false);
            hooks.on_copy_from(this, from, given_length);
            this.check_transfer(hooks, instruction, to, given_length, true);
            if instruction.op == MemoryOp::Copy && to.space == from.space {
                this.check_memcpy_overlap(to, from, length);
            }
            this.copy(hooks, to, from, length);
            hooks.on_intrinsic_pointer(this, instruction, to);
            hooks.on_intrinsic_pointer(this, instruction, from);
            Ok(())
        })
    }

    /// The two ranges of `llvm.memcpy` must be either equal or disjoint.
    fn check_memcpy_overlap(&mut self, to: Pointer, from: Pointer, length: Term) {
        let same_object = self.terms.equal(to.object, from.object);
        let addresses_differ = self.terms.distinct(to.address, from.address);
        let overlaps = overlap(
            self.terms,
            same_object,
            [(to.address, length), (from.address, length)],
        );
        let overlaps_partly = self.terms.all(&[overlaps, addresses_differ]);
        self.undefined_if(overlaps_partly);
    }

    /// Encodes a masked load, store, gather or scatter as one conditional access for each lane. A
    /// mask that is poison or depends on undef is undefined behaviour, as a branch on it would be.
    pub(super) fn masked_access(
        &mut self,
        hooks: &mut dyn Hooks,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let function = self.values.function;
        let ids = &instruction.operands;
        let is_store = instruction.op == MemoryOp::MaskedStore;
        // The operands of a store are the data, the pointer and the mask. Those of a load are the
        // pointer, the mask and the data that disabled lanes pass through.
        let (pointer_index, data_index) = if is_store { (1, 0) } else { (0, 2) };
        let vector = if is_store { ids[0] } else { id };
        let element = function.values[vector].ty.element();
        let vector_access = Access::of_intrinsic(instruction, instruction.align_of(pointer_index));
        let (_, size) = Access::default().pieces(element);
        let mask = self
            .values
            .require_defined(self.terms, &operands[pointer_index + 1])?;
        let has_pointer_per_lane = function.values[ids[pointer_index]].ty.is_vector();
        let mut result = Value::default();
        for (index, is_enabled) in mask.lanes.iter().enumerate() {
            let (pointer_lane, offset) = if has_pointer_per_lane {
                (index, 0)
            } else {
                (0, index as u64 * size)
            };
            let choices = &mut self.values.choices;
            let base = choices.lane_of(self.terms, &operands[pointer_index], pointer_lane);
            let data = choices.lane_of(self.terms, &operands[data_index], index);
            let access = access_at_offset(&vector_access, offset);
            let loaded = self.only_if(is_enabled.bits, |this| {
                let pointer = this
                    .defined_pointer(ids[pointer_index], &base)?
                    .plus(this.terms, offset);
                hooks.on_intrinsic_pointer(this, instruction, pointer);
                if !is_store {
                    return this.load(hooks, pointer, element, &access);
                }
                this.check_sized_access(hooks, pointer, size, &access, true);
                this.store(hooks, pointer, element, &data, &access)?;
                Ok(Value::default())
            })?;
            if !is_store {
                let lane = Value::either(self.terms, is_enabled.bits, &loaded, &data);
                self.values.choices.append(self.terms, &mut result, &lane)?;
            }
        }
        Ok(result)
    }
}
