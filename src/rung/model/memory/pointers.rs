//! The instructions that compute pointers without going through them, and the attributes of pointers.

use crate::ir::{
    FIRST_LOCAL, Flag, Flags, MemoryInstruction, MemoryOp, OffsetFlags, Op, Parameter, Pointer,
    PointerAttributes,
};
use crate::ir::{Function, Space, Stride, Type, Usage, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::model::arms::{Lane, Tuple};
use crate::rung::model::interpreter::{Halt, Interpreter, Value};
use crate::rung::model::sets::Set;
use dashu_int::{
    IBig, UBig,
    ops::{BitTest, RemEuclid},
};
use smallvec::smallvec;
use std::collections::BTreeSet;

fn power(exponent: u32) -> IBig {
    IBig::ONE << exponent as usize
}

fn wrapped(number: &IBig, width: u32) -> UBig {
    number.rem_euclid(power(width))
}

fn signed(bits: &UBig, width: u32) -> IBig {
    IBig::from(bits.clone())
        - if bits.bit(width as usize - 1) {
            power(width)
        } else {
            IBig::ZERO
        }
}

/// The bits of an address that an index reaches.
fn low(address: u64, space: Space) -> UBig {
    wrapped(&address.into(), space.index_bits)
}

fn with_low(pointer: Pointer, space: Space, new: UBig) -> Pointer {
    let address = UBig::from(pointer.address) - low(pointer.address, space) + new;
    Pointer {
        address: address.try_into().unwrap_or_default(),
        ..pointer
    }
}

impl Interpreter<'_> {
    pub(super) fn space_of(&self, id: ValueId) -> Space {
        self.function.values[id]
            .ty
            .space()
            .expect("the verifier requires a pointer here")
    }

    /// An instruction that acts on each lane, and does not go through a pointer.
    pub(super) fn on_addresses(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let (function, count) = (self.function, self.function.values[id].ty.lane_count());
        let is_vector = |at: usize| function.values[instruction.operands[at]].ty.is_vector();
        let lane = |this: &mut Self, members: &[Tuple], at: usize| {
            let lanes = members
                .iter()
                .enumerate()
                .map(|(operand, own)| own[if is_vector(operand) { at } else { 0 }].as_ref());
            lanes
                .collect::<Option<Vec<&UBig>>>()
                .and_then(|bits| this.on_address(id, instruction, &bits))
        };
        self.combine(
            &operands.iter().collect::<Vec<&Value>>(),
            |this, members| Ok((0..count).map(|at| lane(this, members, at)).collect()),
        )
    }

    fn on_address(&mut self, id: ValueId, instruction: &MemoryInstruction, bits: &[&UBig]) -> Lane {
        if instruction.op == MemoryOp::FromInteger {
            let space = self.space_of(id);
            let address = wrapped(&bits[0].clone().into(), space.bits);
            return Some(
                self.with_owner(address, instruction.operands[0])
                    .lane(space),
            );
        }
        let space = self.space_of(instruction.operands[0]);
        let pointer = Pointer::of(bits[0], space);
        match &instruction.op {
            MemoryOp::Offset { flags, strides, .. } => {
                let widths = instruction.operands[1..]
                    .iter()
                    .map(|own| self.function.width(*own));
                let indices: Vec<(&UBig, u32)> = bits[1..].iter().copied().zip(widths).collect();
                self.offset(pointer, space, *flags, strides, &indices)
                    .map_err(|flag| {
                        if flags.contains(OffsetFlags::INBOUNDS) {
                            self.misses(pointer);
                        }
                        self.blame(flag, &[])
                    })
                    .ok()
                    .map(|own| own.lane(space))
            }
            MemoryOp::Compare(op, flags) => {
                self.compare(*op, *flags, space, [pointer, Pointer::of(bits[1], space)])
            }
            MemoryOp::Mask => {
                self.observe(pointer);
                Some(with_low(pointer, space, low(pointer.address, space) & bits[1]).lane(space))
            }
            other => {
                self.observe(pointer);
                if *other == MemoryOp::ToInteger {
                    self.heap().escape(pointer);
                    self.heap().expose(pointer);
                }
                Some(wrapped(&pointer.address.into(), self.function.width(id)))
            }
        }
    }

    /// The model does not track which pointers an integer was computed from, and so guesses the block. Such a pointer
    /// may be compared and passed on, but a run that fails for want of a block is in doubt.
    fn with_owner(&mut self, address: UBig, integer: ValueId) -> Pointer {
        let function = self.function;
        let is_constant = function.literal(integer).is_some();
        let (heap, address) = (self.heap(), u64::try_from(address).unwrap_or_default());
        let owner: u64 = if address == 0 {
            0
        } else {
            heap.outside.number(Topic::Owner, &[address], |_| 0)
        };
        let guess = heap
            .escaped
            .admit(Pointer::with_provenance(owner as u32, address));
        // A guess must not give the source a block, or a parameter's rights, that the integer did not come from. One
        // exposed pointer is the likely origin; of several, any may be.
        let (pointer, is_doubtful) = match heap.exposed.first() {
            Some(origin)
                if heap.side == 0 && address != 0 && may_come_from_pointer(function, integer) =>
            {
                (Pointer { address, ..*origin }, heap.exposed.len() > 1)
            }
            _ => (guess, heap.side == 0 && guess.tag != 0),
        };
        heap.effects.is_doubtful |= is_doubtful;
        let is_named =
            pointer.object >= FIRST_LOCAL || heap.outside.objects.global(pointer.object).is_some();
        heap.effects
            .guessed
            .extend((address != 0 && (!is_constant || is_named)).then_some(pointer.object));
        pointer
    }

    /// The address of a pointer matters. The source may have put its own blocks elsewhere, and a linker its constants.
    pub(super) fn observe(&mut self, pointer: Pointer) {
        let may_be_merged = self
            .heap()
            .outside
            .objects
            .global(pointer.object)
            .is_some_and(|own| own.may_be_merged);
        let heap = self.heap();
        heap.effects.sees_address |=
            pointer.object >= FIRST_LOCAL || heap.outside.objects.global(pointer.object).is_some();
        if pointer.object >= FIRST_LOCAL
            || may_be_merged
            || self.usage_of(pointer).intersects(Usage::KEEPS_NO_ADDRESS)
        {
            self.doubt_source();
        }
    }

    /// What the function promises of the parameter that a pointer is based on.
    pub(super) fn usage_of(&self, pointer: Pointer) -> Usage {
        let parameter = pointer
            .tag
            .checked_sub(1)
            .and_then(|at| self.function.parameters.get(at as usize));
        parameter.map_or(Usage::empty(), |own| own.attributes.pointer.usage)
    }

    /// Whether a pointer is aligned. Past what its block promises, that turns on where the block lies.
    pub(super) fn is_aligned(&mut self, pointer: Pointer, align: u64) -> bool {
        if pointer.object >= FIRST_LOCAL
            && self
                .heap()
                .block(pointer.object)
                .made
                .as_ref()
                .is_some_and(|own| own.align < align)
        {
            self.doubt_source();
        }
        let heap = self.heap();
        let made = heap
            .memory
            .blocks
            .get(&pointer.object)
            .and_then(|own| own.made.as_ref())
            .map(|own| own.align);
        heap.effects.sees_address |= made
            .or(heap
                .outside
                .objects
                .global(pointer.object)
                .map(|own| own.align))
            .is_some_and(|own| own < align);
        pointer.address.is_multiple_of(align.max(1))
    }

    pub(super) fn extent(&mut self, pointer: Pointer, space: Space) -> std::ops::Range<u64> {
        self.heap().extent(pointer.object, space)
    }

    /// A pointer is outside its block. If the block was only guessed, another guess may have done.
    pub(super) fn misses(&mut self, pointer: Pointer) {
        // LLVM itself turns a copy of a pointer into a copy of an integer, which has no provenance.
        if self.heap().effects.guessed.contains(&pointer.object)
            || pointer.object == 0 && pointer.address != 0
        {
            self.doubt();
        }
    }

    /// Whether a parameter's `captures` lets a test for null be made of this pointer.
    fn may_be_tested(&mut self, pointer: Pointer) -> bool {
        !self.usage_of(pointer).contains(Usage::KEEPS_NO_NULLNESS)
            && self
                .heap()
                .parameters
                .iter()
                .any(|(_, own)| *own == pointer)
    }

    fn compare(&mut self, op: Op, flags: Flags, space: Space, pointers: [Pointer; 2]) -> Lane {
        let is_from_outside = pointers.iter().all(|own| own.object < FIRST_LOCAL);
        let may_show_nullness = pointers
            .into_iter()
            .all(|own| own.tag == 0 || matches!(op, Op::Eq | Op::Ne) && self.may_be_tested(own));
        let mut is_inside = |own: Pointer| {
            own.address == 0
                || self.heap().extent(own.object, space).contains(&own.address)
                    && self.heap().block(own.object).is_alive
        };
        let is_settled = match op {
            _ if is_from_outside => {
                pointers.iter().any(|own| own.address == 0) && may_show_nullness
            }
            Op::Eq | Op::Ne => {
                pointers[0].object == pointers[1].object || pointers.into_iter().all(&mut is_inside)
            }
            Op::Ult | Op::Ule | Op::Ugt | Op::Uge => {
                pointers[0].object == pointers[1].object && pointers.into_iter().all(&mut is_inside)
            }
            _ => false,
        };
        if !is_settled || flags.has(Flag::SameSign) {
            pointers.into_iter().for_each(|own| self.observe(own));
        }
        let [a, b] = pointers.map(|own| low(own.address, space));
        let [x, y] = [&a, &b].map(|own| signed(own, space.index_bits));
        if flags.has(Flag::SameSign) && (x < IBig::ZERO) != (y < IBig::ZERO) {
            self.blame("samesign: the addresses differ in sign", &[]);
            return None;
        }
        let holds = match op {
            Op::Eq => a == b,
            Op::Ne => a != b,
            Op::Ult => a < b,
            Op::Ule => a <= b,
            Op::Ugt => a > b,
            Op::Uge => a >= b,
            Op::Slt => x < y,
            Op::Sle => x <= y,
            Op::Sgt => x > y,
            _ => x >= y,
        };
        Some(holds.into())
    }

    /// `getelementptr`, rule by rule as the LangRef gives them. The error is the flag that does not hold.
    fn offset(
        &mut self,
        mut pointer: Pointer,
        space: Space,
        flags: OffsetFlags,
        strides: &[Stride],
        indices: &[(&UBig, u32)],
    ) -> Result<Pointer, &'static str> {
        let width = space.index_bits;
        let (fits_signed, fits_unsigned) = (
            |own: &IBig| (-power(width - 1)..power(width - 1)).contains(own),
            |own: &IBig| (IBig::ZERO..power(width)).contains(own),
        );
        let moves = indices.iter().any(|(bits, _)| !bits.is_zero());
        let bounds =
            (flags.contains(OffsetFlags::INBOUNDS) && moves).then(|| self.extent(pointer, space));
        let check_bounds = |own: Pointer| match &bounds {
            Some(range) if !(range.start..=range.end).contains(&own.address) => {
                Err("inbounds: the pointer is outside its block")
            }
            _ => Ok(()),
        };
        check_bounds(pointer)?;
        let (mut signed_total, mut unsigned_total): (IBig, IBig) = Default::default();
        for (stride, (bits, own_width)) in strides.iter().zip(indices) {
            let (index, size) = match *stride {
                Stride::Field(place) => (place.into(), IBig::ONE),
                Stride::Element(size) => (signed(bits, *own_width), size.into()),
            };
            let narrow = wrapped(&index, width);
            let (as_signed, as_unsigned) = (
                signed(&narrow, width) * signed(&wrapped(&size, width), width),
                IBig::from(narrow.clone()) * &size,
            );
            let step = wrapped(&as_signed, width);
            let here: IBig = low(pointer.address, space).into();
            (signed_total, unsigned_total) =
                (signed_total + &as_signed, unsigned_total + &as_unsigned);
            let signed_holds = [&index, &as_signed, &signed_total]
                .into_iter()
                .all(fits_signed)
                && fits_unsigned(&(&here + &as_signed));
            let keeps_unsigned = *own_width <= width || fits_unsigned(&(*bits).clone().into());
            if flags.contains(OffsetFlags::NUSW) && !signed_holds {
                return Err(if flags.contains(OffsetFlags::INBOUNDS) {
                    "inbounds: the offset wraps around"
                } else {
                    "nusw: the offset wraps around"
                });
            }
            if flags.contains(OffsetFlags::NUW)
                && !(keeps_unsigned
                    && fits_unsigned(&unsigned_total)
                    && fits_unsigned(&(&here + &as_unsigned)))
            {
                return Err("nuw: the offset, read as unsigned, wraps around");
            }
            pointer = with_low(pointer, space, wrapped(&(here + step), width));
            check_bounds(pointer)?;
        }
        // Outside its block, whether it has wrapped around turns on where the block lies.
        let range = (pointer.object >= FIRST_LOCAL && flags != OffsetFlags::empty())
            .then(|| self.extent(pointer, space));
        if range.is_some_and(|own| !(own.start..=own.end).contains(&pointer.address)) {
            self.doubt_source();
        }
        Ok(pointer)
    }

    pub(in crate::rung::model) fn constrain_pointers(
        &mut self,
        mut value: Value,
        ty: &Type,
        attributes: &PointerAttributes,
    ) -> Result<Value, Halt> {
        let Some(space) = ty.space() else {
            return Ok(value);
        };
        let pointers = |value: &Value| {
            value
                .set
                .members()
                .take(1 << 12)
                .flatten()
                .flatten()
                .map(|bits| Pointer::of(&bits, space))
                .collect::<Vec<Pointer>>()
        };
        if attributes.align > 1 {
            pointers(&value)
                .into_iter()
                .for_each(|own| _ = self.is_aligned(own, attributes.align));
            value = self.restrict(value, "align: the pointer is not so aligned", |bits| {
                Pointer::of(bits, space)
                    .address
                    .is_multiple_of(attributes.align)
            });
        }
        if attributes.nonnull {
            value = self.restrict(value, "nonnull: the pointer is null", |bits| {
                Pointer::of(bits, space).address != 0
            });
        }
        let surely = attributes
            .dereferenceable
            .max(attributes.pointee.as_ref().map_or(0, |own| own.size));
        if surely.max(attributes.dereferenceable_or_null) > 0 {
            self.require_defined(
                &value,
                "dereferenceable: the pointer is poison",
                "dereferenceable: the pointer is undef",
            )?;
            for pointer in pointers(&value) {
                let size = if pointer.address == 0 {
                    surely
                } else {
                    surely.max(attributes.dereferenceable_or_null)
                };
                if size > 0 && self.fault(pointer, space, size, false).is_some() {
                    return Err(
                        self.undefined("dereferenceable: not all of those bytes can be read", &[])
                    );
                }
                if size > 0
                    && attributes.writable
                    && !self.heap().outside.is_writable(pointer.object)
                {
                    return Err(self.undefined("writable: the block is read-only", &[]));
                }
            }
        }
        Ok(value)
    }

    /// An argument with its tag, and for `byval` as the callee's own copy.
    pub(in crate::rung::model) fn receive(
        &mut self,
        at: usize,
        parameter: &Parameter,
        mut value: Value,
    ) -> Result<Value, Halt> {
        // No caller can point to a block that the function has yet to make.
        if let (Some(heap), 1) = (&self.heap, value.set.len()) {
            let given =
                super::calls::pointers(&self.function.values[parameter.value].ty, &value.set);
            heap.outside
                .is_unreal
                .update(|own| own || given.iter().any(|own| own.object >= FIRST_LOCAL));
        }
        let (Type::Pointer(space), true) = (
            &self.function.values[parameter.value].ty,
            self.heap.is_some(),
        ) else {
            return Ok(value);
        };
        let own = &parameter.attributes.pointer;
        if let Some(pointee) = own.pointee.as_ref().filter(|own| own.is_copied) {
            let copy = self.make_block(
                parameter.value,
                (pointee.size, own.align.max(1)),
                0,
                super::heap::Ground::Entry,
            )?;
            value = Value {
                set: Set::lane(Some(copy.lane(*space))),
                whole: true,
            };
        }
        let tag = self.heap().outside.objects.tags[at];
        let tagged = |bits: &UBig| Pointer {
            tag,
            ..Pointer::of(bits, *space)
        };
        let value = self.combine(&[&value], |_, members| {
            Ok(smallvec![
                members[0][0].as_ref().map(|bits| tagged(bits).lane(*space))
            ])
        })?;
        let first = value.set.member(0)[0].as_ref().map(tagged);
        self.heap().parameters.extend(first.map(|own| (at, own)));
        Ok(value)
    }
}

/// Whether an integer is computed from an address, or from anything that memory gives.
fn may_come_from_pointer(function: &Function, integer: ValueId) -> bool {
    let (mut waiting, mut seen): (Vec<ValueId>, BTreeSet<ValueId>) =
        (vec![integer], BTreeSet::new());
    while let Some(id) = waiting.pop() {
        let definition = &function.values[id].definition;
        if definition.memory_op().is_some() {
            return true;
        }
        waiting.extend(
            definition
                .operands()
                .iter()
                .copied()
                .filter(|own| seen.insert(*own)),
        );
    }
    false
}
