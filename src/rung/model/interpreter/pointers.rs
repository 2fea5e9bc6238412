//! Where pointers come from, and the instructions that compute with them without accessing memory.

use super::history::PointerArgument;
use super::{Halt, Interpreter, Value};
use crate::ir::{
    AddressSpace, Flag, Flags, Function, MemoryInstruction, MemoryOp, OffsetFlags, Op, Pointer,
    Reason, Stride, Type, ValueId,
};
use crate::rung::evidence::Topic;
use crate::rung::model::memory::is_local;
use crate::rung::model::value::Lane;
use dashu_int::ops::{BitTest, RemEuclid};
use dashu_int::{IBig, UBig};
use smallvec::smallvec;
use std::collections::BTreeSet;

fn power_of_two(exponent: u32) -> IBig {
    IBig::ONE << exponent as usize
}

fn wrapped(number: &IBig, width: u32) -> UBig {
    number.rem_euclid(power_of_two(width))
}

fn signed(bits: &UBig, width: u32) -> IBig {
    let unsigned = IBig::from(bits.clone());
    if bits.bit(width as usize - 1) {
        unsigned - power_of_two(width)
    } else {
        unsigned
    }
}

/// The low bits of a pointer's address, as many as the index type has.
fn index_bits(pointer: Pointer, space: AddressSpace) -> UBig {
    wrapped(&pointer.address.into(), space.index_bits)
}

fn with_index_bits(pointer: Pointer, space: AddressSpace, bits: UBig) -> Pointer {
    let address = UBig::from(pointer.address) - index_bits(pointer, space) + bits;
    Pointer {
        address: address.try_into().unwrap_or_default(),
        ..pointer
    }
}

/// The pointer that an address is in machine code. The model gives each object a stretch of addresses, as
/// [`default_start`](crate::rung::model::random::default_start) says.
pub fn pointer_at(address: u64) -> Pointer {
    let object = u16::try_from(address >> 32).map_or(0, u32::from);
    Pointer {
        object,
        tag: 0,
        address,
    }
}

/// Whether an integer is computed from an address, or from anything that memory gives.
fn may_come_from_pointer(function: &Function, integer: ValueId) -> bool {
    let mut waiting = vec![integer];
    let mut seen = BTreeSet::new();
    while let Some(id) = waiting.pop() {
        let definition = &function.values[id].definition;
        if definition.memory_op().is_some() {
            return true;
        }
        for operand in definition.operands() {
            if seen.insert(operand) {
                waiting.push(operand);
            }
        }
    }
    false
}

impl Interpreter<'_> {
    pub(super) fn space_of(&self, id: ValueId) -> AddressSpace {
        self.function.values[id]
            .ty
            .space()
            .expect("the verifier requires a pointer here")
    }

    /// The pointer in `value`, which is that of `id`. Poison and undef are undefined behaviour.
    pub(super) fn defined_pointer(&mut self, id: ValueId, value: &Value) -> Result<Pointer, Halt> {
        self.require_defined(
            value,
            Reason::Sentence("the pointer is poison"),
            Reason::Sentence("two reads of the pointer may differ"),
        )?;
        let bits = value.set.first_lane().unwrap_or_default();
        Ok(Pointer::of(&bits, self.space_of(id)))
    }

    /// Gives a pointer argument its tag, after making the copy for `byval`.
    pub(super) fn receive_pointers(
        &mut self,
        index: usize,
        argument: Value,
    ) -> Result<Value, Halt> {
        if self.heap.is_none() {
            return Ok(argument);
        }
        let parameter = &self.function.parameters[index];
        let ty = &self.function.values[parameter.value].ty;
        // No caller can point to an object that the function has yet to make.
        if argument.set.len() == 1
            && argument
                .set
                .pointers(ty)
                .iter()
                .any(|pointer| is_local(pointer.object))
        {
            self.env().mark_inconsistent();
        }
        let Type::Pointer(space) = *ty else {
            return Ok(argument);
        };
        let argument = match self.copy_byval(parameter)? {
            Some(copy) => Value::pointer(copy, space),
            None => argument,
        };
        let tag = self.env().objects.tags[index];
        let tagged = |bits: &UBig| Pointer {
            tag,
            ..Pointer::of(bits, space)
        };
        let argument = self.combine(&[&argument], |_, members| {
            Ok(smallvec![
                members[0][0].as_ref().map(|bits| tagged(bits).lane(space))
            ])
        })?;
        if let Some(bits) = argument.set.first_lane() {
            self.history.parameters.push(PointerArgument {
                index,
                pointer: tagged(&bits),
            });
        }
        Ok(argument)
    }

    pub(super) fn global_address(&self, index: usize) -> Value {
        let heap = self.heap();
        let space = self.function.globals[index].space;
        let object = heap.env().objects.global_numbers[heap.side()][index];
        let address = heap.extent(object, space).start;
        Value::pointer(
            Pointer {
                object,
                tag: 0,
                address,
            },
            space,
        )
    }

    /// Runs an instruction that acts on each lane, and gives poison where an operand is poison.
    pub(super) fn pointer_instruction(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let function = self.function;
        let count = function.values[id].ty.lane_count();
        let is_vector = |at: usize| function.values[instruction.operands[at]].ty.is_vector();
        self.combine(&Vec::from_iter(operands), |this, members| {
            let result = |lane: usize| {
                let bits: Option<Vec<&UBig>> = (0..members.len())
                    .map(|at| members[at][if is_vector(at) { lane } else { 0 }].as_ref())
                    .collect();
                this.pointer_lane(id, instruction, &bits?)
            };
            Ok((0..count).map(result).collect())
        })
    }

    fn pointer_lane(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        bits: &[&UBig],
    ) -> Lane {
        if instruction.op == MemoryOp::FromInteger {
            let space = self.space_of(id);
            let address = wrapped(&bits[0].clone().into(), space.bits);
            let address = address.try_into().unwrap_or_default();
            return Some(
                self.int_to_pointer(address, instruction.operands[0])
                    .lane(space),
            );
        }
        let space = self.space_of(instruction.operands[0]);
        let pointer = Pointer::of(bits[0], space);
        match &instruction.op {
            MemoryOp::Gep { flags, strides, .. } => {
                let widths = instruction.operands[1..]
                    .iter()
                    .map(|index| self.function.width(*index));
                let indices: Vec<(&UBig, u32)> = bits[1..].iter().copied().zip(widths).collect();
                match self.get_element_pointer(pointer, space, *flags, strides, &indices) {
                    Ok(result) => Some(result.lane(space)),
                    Err(cause) => {
                        if flags.contains(OffsetFlags::INBOUNDS) {
                            self.approximate_if_guessed(pointer);
                        }
                        self.blame(cause, &[]);
                        None
                    }
                }
            }
            MemoryOp::Compare(op, flags) => {
                self.compare_pointers(*op, *flags, space, [pointer, Pointer::of(bits[1], space)])
            }
            MemoryOp::Mask => {
                self.observe_address(pointer);
                let masked = index_bits(pointer, space) & bits[1];
                Some(with_index_bits(pointer, space, masked).lane(space))
            }
            _ if self.function.is_machine_code() => Some(pointer.address.into()),
            // `ptrtoint` or `ptrtoaddr`. Only the first lets the provenance out.
            op => {
                self.observe_address(pointer);
                if *op == MemoryOp::ToInteger {
                    self.heap_mut().escape(pointer);
                    self.heap_mut().expose(pointer);
                }
                Some(wrapped(&pointer.address.into(), self.function.width(id)))
            }
        }
    }

    /// `inttoptr`. The model does not track which pointers an integer was computed from, so it
    /// guesses the object. The pointer can be compared and passed on as usual, but a run that fails
    /// because the guess does not hold the address is approximate.
    fn int_to_pointer(&mut self, address: u64, integer: ValueId) -> Pointer {
        if self.function.is_machine_code() {
            return pointer_at(address);
        }
        let heap = self.heap();
        let provenance = if address == 0 {
            0
        } else {
            heap.env().number(Topic::Owner, &[address], |_| 0)
        };
        let guess = heap
            .escaped()
            .admit(Pointer::with_provenance(provenance as u32, address));
        // A guess must not give the source an object, or a parameter's attributes, that the integer
        // did not come from. If one pointer is exposed it is the likely origin. If several are, any
        // of them may be.
        let (pointer, is_approximate) = match heap.exposed().first() {
            Some(origin)
                if self.is_source()
                    && address != 0
                    && may_come_from_pointer(self.function, integer) =>
            {
                (Pointer { address, ..*origin }, heap.exposed().len() > 1)
            }
            _ => (guess, self.is_source() && guess.tag != 0),
        };
        if is_approximate {
            self.approximate();
        }
        // Where null is valid, LLVM makes such a constant of an offset from null.
        let is_settled =
            self.function.literal(integer).is_some() && !self.function.platform.is_null_valid;
        if address != 0 && (!is_settled || self.env().is_local_or_global(pointer.object)) {
            self.history.effects.guessed.insert(pointer.object);
        }
        pointer
    }

    /// Called when a pointer turns out not to be valid for its object. If the object was a guess,
    /// another guess might have worked.
    pub(super) fn approximate_if_guessed(&mut self, pointer: Pointer) {
        // LLVM itself turns a copy of a pointer into a copy of an integer, which has no provenance.
        let has_lost_provenance =
            pointer.object == 0 && pointer.address != 0 && !self.function.is_machine_code();
        if has_lost_provenance || self.history.effects.guessed.contains(&pointer.object) {
            self.approximate();
        }
    }

    /// Called when the run depends on the bits of an address. The source might have put a local
    /// object elsewhere, and a linker might have merged a constant with another.
    pub(super) fn observe_address(&mut self, pointer: Pointer) {
        let global = self.env().objects.global(pointer.object);
        let may_be_merged = global.is_some_and(|global| global.may_be_merged);
        self.history.effects.depends_on_layout |= self.env().is_local_or_global(pointer.object);
        if is_local(pointer.object) || may_be_merged || self.forbids_address_capture(pointer) {
            self.approximate_if_source();
        }
    }

    /// Whether a pointer is aligned. If `align` is more than its object is declared with, the
    /// answer depends on where the object happens to lie.
    pub(super) fn is_aligned(&mut self, pointer: Pointer, align: u64) -> bool {
        let allocation = self.heap().memory().allocation(pointer.object);
        let local_align = allocation.map(|allocation| allocation.align);
        let global_align = self
            .env()
            .objects
            .global(pointer.object)
            .map(|global| global.align);
        let is_exceeded = |declared: u64| declared < align;
        // The allocator places a heap object that both functions make, so the source has no choice.
        let is_placed_by_allocator = allocation.is_some_and(|allocation| {
            self.heap().local(allocation.by).is_paired
                && !self.heap().object(pointer.object).is_on_stack()
        });
        if local_align.is_some_and(is_exceeded) && !is_placed_by_allocator {
            self.approximate_if_source();
        }
        self.history.effects.depends_on_layout |=
            local_align.or(global_align).is_some_and(is_exceeded);
        pointer.address.is_multiple_of(align.max(1))
    }

    /// Whether a comparison has the same result wherever the objects lie, and captures nothing
    /// that `captures` forbids.
    fn is_independent_of_layout(
        &self,
        op: Op,
        space: AddressSpace,
        pointers: [Pointer; 2],
    ) -> bool {
        let is_equality = matches!(op, Op::Eq | Op::Ne);
        if !pointers.iter().any(|pointer| is_local(pointer.object)) {
            let may_test = |pointer: &Pointer| {
                pointer.tag == 0 || is_equality && self.allows_null_test(*pointer)
            };
            return pointers.iter().any(|pointer| pointer.address == 0)
                && pointers.iter().all(may_test);
        }
        let heap = self.heap();
        let is_null_or_inside = |pointer: &Pointer| {
            pointer.address == 0
                || heap
                    .extent(pointer.object, space)
                    .contains(&pointer.address)
                    && heap.object(pointer.object).is_alive()
        };
        let is_same_object = pointers[0].object == pointers[1].object;
        match op {
            Op::Eq | Op::Ne => is_same_object || pointers.iter().all(is_null_or_inside),
            Op::Ult | Op::Ule | Op::Ugt | Op::Uge => {
                is_same_object && pointers.iter().all(is_null_or_inside)
            }
            _ => false,
        }
    }

    /// `icmp`, which looks only at the addresses.
    fn compare_pointers(
        &mut self,
        op: Op,
        flags: Flags,
        space: AddressSpace,
        pointers: [Pointer; 2],
    ) -> Lane {
        if !self.is_independent_of_layout(op, space, pointers) || flags.has(Flag::SameSign) {
            for pointer in pointers {
                self.observe_address(pointer);
            }
        }
        let [a, b] = pointers.map(|pointer| index_bits(pointer, space));
        let [signed_a, signed_b] = [&a, &b].map(|bits| signed(bits, space.index_bits));
        if flags.has(Flag::SameSign) && (signed_a < IBig::ZERO) != (signed_b < IBig::ZERO) {
            self.blame(
                Reason::Explained("samesign", "the addresses differ in sign"),
                &[],
            );
            return None;
        }
        let holds = match op {
            Op::Eq => a == b,
            Op::Ne => a != b,
            Op::Ult => a < b,
            Op::Ule => a <= b,
            Op::Ugt => a > b,
            Op::Uge => a >= b,
            Op::Slt => signed_a < signed_b,
            Op::Sle => signed_a <= signed_b,
            Op::Sgt => signed_a > signed_b,
            _ => signed_a >= signed_b,
        };
        Some(holds.into())
    }

    /// `getelementptr`, rule by rule as the LangRef gives them. Each index comes with its width.
    /// The error is the cause of poison.
    fn get_element_pointer(
        &mut self,
        mut pointer: Pointer,
        space: AddressSpace,
        flags: OffsetFlags,
        strides: &[Stride],
        indices: &[(&UBig, u32)],
    ) -> Result<Pointer, Reason> {
        let width = space.index_bits;
        let fits_signed =
            |number: &IBig| (-power_of_two(width - 1)..power_of_two(width - 1)).contains(number);
        let fits_unsigned = |number: &IBig| (IBig::ZERO..power_of_two(width)).contains(number);
        let is_inbounds = flags.contains(OffsetFlags::INBOUNDS);
        let has_nonzero_index = indices.iter().any(|(bits, _)| !bits.is_zero());
        let bounds =
            (is_inbounds && has_nonzero_index).then(|| self.heap().extent(pointer.object, space));
        let check_bounds = |pointer: Pointer| match &bounds {
            Some(range) if !(range.start..=range.end).contains(&pointer.address) => Err(
                Reason::Explained("inbounds", "the pointer is outside its block"),
            ),
            _ => Ok(()),
        };
        check_bounds(pointer)?;
        let mut signed_total = IBig::ZERO;
        let mut unsigned_total = IBig::ZERO;
        for (stride, (bits, index_width)) in strides.iter().zip(indices) {
            let (index, size) = match *stride {
                Stride::Field(offset) => (offset.into(), IBig::ONE),
                Stride::Element(size) => (signed(bits, *index_width), size.into()),
            };
            let truncated = wrapped(&index, width);
            let signed_offset = signed(&truncated, width) * signed(&wrapped(&size, width), width);
            let unsigned_offset = IBig::from(truncated) * &size;
            let address = IBig::from(index_bits(pointer, space));
            signed_total += &signed_offset;
            unsigned_total += &unsigned_offset;
            let nusw_holds = [&index, &signed_offset, &signed_total]
                .into_iter()
                .all(fits_signed)
                && fits_unsigned(&(&address + &signed_offset));
            if flags.contains(OffsetFlags::NUSW) && !nusw_holds {
                return Err(if is_inbounds {
                    Reason::Explained("inbounds", "the offset wraps around")
                } else {
                    Reason::Explained("nusw", "the offset wraps around")
                });
            }
            let nuw_holds = || {
                (*index_width <= width || fits_unsigned(&(*bits).clone().into()))
                    && fits_unsigned(&unsigned_total)
                    && fits_unsigned(&(&address + &unsigned_offset))
            };
            if flags.contains(OffsetFlags::NUW) && !nuw_holds() {
                return Err(Reason::Explained(
                    "nuw",
                    "the offset, read as unsigned, wraps around",
                ));
            }
            pointer = with_index_bits(pointer, space, wrapped(&(address + signed_offset), width));
            check_bounds(pointer)?;
        }
        // Once a pointer leaves a local object, whether it wraps depends on where the object lies.
        if is_local(pointer.object) && !flags.is_empty() {
            let range = self.heap().extent(pointer.object, space);
            if !(range.start..=range.end).contains(&pointer.address) {
                self.approximate_if_source();
            }
        }
        Ok(pointer)
    }
}
