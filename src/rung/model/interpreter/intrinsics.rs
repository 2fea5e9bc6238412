//! The intrinsics that use memory: `llvm.memcpy`, `llvm.memmove` and `llvm.memset`, masked loads
//! and stores, and the operand bundles of `llvm.assume`.

use super::access::{MOST_BYTES, advanced};
use super::{Halt, Interpreter, Value};
use crate::ir::{
    Access, Bundle, MemoryInstruction, MemoryOp, Piece, Pointer, Reason, Type, ValueId,
};
use dashu_int::UBig;

impl Interpreter<'_> {
    /// A size or a count. Poison and undef are undefined behaviour.
    pub(super) fn defined_number(&mut self, value: &Value) -> Result<UBig, Halt> {
        self.require_defined(
            value,
            Reason::Sentence("an operand is poison"),
            Reason::Sentence("two reads of an operand may differ"),
        )?;
        Ok(value.set.first_lane().unwrap_or_default())
    }

    /// [`Self::defined_number`], saturated to 64 bits.
    fn defined_word(&mut self, value: &Value) -> Result<u64, Halt> {
        Ok(self.defined_number(value)?.try_into().unwrap_or(u64::MAX))
    }

    pub(super) fn copy_or_fill(
        &mut self,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<(), Halt> {
        let ids = &instruction.operands;
        let length = self.defined_word(&operands[2])?;
        if length == 0 {
            return Ok(());
        }
        let to = self.defined_pointer(ids[0], &operands[0])?;
        let mut from = None;
        // A length that is too long to run cuts the run only after all checks have passed.
        let bytes = if instruction.op != MemoryOp::Fill {
            let pointer = self.defined_pointer(ids[1], &operands[1])?;
            self.check_operand_range(instruction, 1, pointer, length)?;
            from = Some(pointer);
            self.read_bytes(pointer, length)
        } else if length > MOST_BYTES {
            Err(Halt::CUT)
        } else {
            let piece = Piece {
                offset: 0,
                lanes: 0..1,
                element: &Type::Int(8),
            };
            let byte = self.piece_bytes(ids[1], &operands[1], &piece)?.remove(0);
            Ok(vec![byte; length as usize])
        };
        self.check_operand_range(instruction, 0, to, length)?;
        if let Some(from) = from {
            // `llvm.memcpy` allows the two ranges to be equal.
            let distance = from.address.abs_diff(to.address);
            let overlaps = from.object == to.object && (1..length).contains(&distance);
            if instruction.op == MemoryOp::Copy && overlaps {
                return Err(
                    self.undefined(Reason::Sentence("the source and the destination overlap"))
                );
            }
            self.check_tail_intrinsic(instruction, from)?;
        }
        self.check_tail_intrinsic(instruction, to)?;
        self.write_bytes(to, bytes?)
    }

    /// Checks the write through operand 0 or the read through operand 1, first in one piece, and
    /// then for each field that `!tbaa.struct` gives it.
    fn check_operand_range(
        &mut self,
        instruction: &MemoryInstruction,
        operand: usize,
        pointer: Pointer,
        length: u64,
    ) -> Result<(), Halt> {
        let space = self.space_of(instruction.operands[operand]);
        let writes = operand == 0;
        self.check_access(
            pointer,
            space,
            length,
            &Access::of_intrinsic(instruction, 1),
            writes,
        )?;
        for (field, access) in instruction.aliasing().parts(length) {
            self.check_access(
                advanced(pointer, field.start),
                space,
                field.end - field.start,
                &access,
                writes,
            )?;
        }
        Ok(())
    }

    /// A masked load or store, or a gather or scatter if it has a vector of pointers.
    pub(super) fn masked_access(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let function = self.function;
        let ids = &instruction.operands;
        let is_store = instruction.op == MemoryOp::MaskedStore;
        // A store has (data, pointers, mask), and a load has (pointers, mask, passthrough).
        let pointer_index = usize::from(is_store);
        let pointer_id = ids[pointer_index];
        let pointers = &operands[pointer_index];
        let mask = &operands[pointer_index + 1];
        let data = &operands[if is_store { 0 } else { 2 }];
        let element = function.values[if is_store { ids[0] } else { id }]
            .ty
            .element();
        let size = Access::default().size_of(element);
        let space = self.space_of(pointer_id);
        let is_scattered = function.values[pointer_id].ty.is_vector();
        // The LangRef does not say what an undefined mask does, or a poison pointer if no lane is
        // enabled.
        if mask.set.defined().is_none() || !is_scattered && pointers.set.has_poison() {
            self.approximate();
        }
        self.require_defined(
            mask,
            Reason::Sentence("the mask is poison"),
            Reason::Sentence("two reads of the mask may differ"),
        )?;
        let mut lanes = Vec::new();
        for (at, enabled) in mask.set.member(0).into_iter().enumerate() {
            if enabled != Some(UBig::ONE) {
                lanes.push(data.lane(at));
                continue;
            }
            let (pointer_lane, offset) = if is_scattered {
                (at, 0)
            } else {
                (0, at as u64 * size)
            };
            let base = self.defined_pointer(pointer_id, &pointers.lane(pointer_lane))?;
            let address = base.address.wrapping_add(offset) & u64::MAX >> (u64::BITS - space.bits);
            let pointer = Pointer { address, ..base };
            let align = 1 << (instruction.align_of(pointer_index) | offset).trailing_zeros();
            let access = Access::of_intrinsic(instruction, align);
            self.check_tail_intrinsic(instruction, pointer)?;
            if is_store {
                self.check_access(pointer, space, size, &access, true)?;
                self.store_unchecked(pointer, id, &data.lane(at), element, &access)?;
            } else {
                lanes.push(self.load(pointer, space, element, &access)?);
            }
        }
        Ok(if is_store {
            Value::void()
        } else {
            Value::of_lanes(lanes)
        })
    }

    /// Each bundle comes with the number of its operands. They follow the condition, which is
    /// `true`.
    pub(super) fn assume_bundles(
        &mut self,
        bundles: &[(Bundle, usize)],
        ids: &[ValueId],
        operands: &[Value],
    ) -> Result<(), Halt> {
        let mut rest = ids.iter().copied().zip(operands).skip(1);
        for (bundle, count) in bundles {
            let operands = Vec::from_iter(rest.by_ref().take(*count));
            if !self.bundle_holds(*bundle, &operands)? {
                return Err(self.undefined(Reason::FALSE_BUNDLE));
            }
        }
        Ok(())
    }

    fn bundle_holds(
        &mut self,
        bundle: Bundle,
        operands: &[(ValueId, &Value)],
    ) -> Result<bool, Halt> {
        let [(id, subject), arguments @ ..] = operands else {
            return Ok(true);
        };
        if matches!(bundle, Bundle::Ignore | Bundle::Cold) {
            return Ok(true);
        }
        if bundle == Bundle::NoUndef {
            self.apply_noundef(subject)?;
            return Ok(true);
        }
        let pointer = self.defined_pointer(*id, subject)?;
        let mut numbers = Vec::new();
        for (_, argument) in arguments {
            numbers.push(self.defined_word(argument)?);
        }
        Ok(match (bundle, &numbers[..]) {
            (Bundle::Dereferenceable, [size]) => {
                *size == 0
                    || self
                        .fault(pointer, self.space_of(*id), *size, false)
                        .is_none()
            }
            (_, [align, offset @ ..]) if align.is_power_of_two() => {
                let address = pointer.address.wrapping_sub(offset.iter().sum());
                self.is_aligned(Pointer { address, ..pointer }, *align)
            }
            // `nonnull`.
            (_, []) => pointer.address != 0,
            // Only null has an alignment that is not a power of two.
            _ => pointer.address == 0,
        })
    }

    /// Runs a [`MemoryOp::Violation`], which the front end puts before an instruction that violates
    /// an attribute. It is undefined behaviour unless it has an operand that is zero, null or
    /// poison.
    pub(super) fn violation_marker(
        &mut self,
        cause: Reason,
        ids: &[ValueId],
        operands: &[Value],
    ) -> Result<(), Halt> {
        if let Some(operand) = operands.first() {
            if operand.set.len() > 1 || !operand.is_complete {
                self.approximate();
                return Ok(());
            }
            let is_zero = |bits: UBig| match self.function.values[ids[0]].ty.space() {
                Some(space) => Pointer::of(&bits, space).address == 0,
                None => bits.is_zero(),
            };
            if operand.set.first_lane().is_none_or(is_zero) {
                return Ok(());
            }
        }
        Err(self.undefined(cause))
    }
}
