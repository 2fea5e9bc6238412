//! The instructions that go through pointers.

use super::allocation::fitting;
use super::cut;
use super::heap::{Byte, Found, Ground, Stored, Touch, bytes_of};
use crate::ir::{
    Access, Bundle, ERRNO_OBJECT, FIRST_LOCAL, MemoryInstruction, MemoryOp, Piece, Pointer,
};
use crate::ir::{FnAttributes, Space, Type, Usage, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::model::arms::Tuple;
use crate::rung::model::interpreter::{Halt, Interpreter, Value};
use crate::rung::model::sets::Set;
use dashu_int::UBig;
use std::rc::Rc;

/// The longest copy or fill that is run.
const MOST_BYTES: u64 = 1 << 16;
/// How many values are tried of a load that is only partly undef.
const MIXTURES: usize = 16;

impl Value {
    fn nothing() -> Value {
        Value {
            set: Set::One(Tuple::new()),
            whole: true,
        }
    }

    pub(super) fn pointer(pointer: Pointer, space: Space) -> Value {
        Value {
            set: Set::lane(Some(pointer.lane(space))),
            whole: true,
        }
    }
}

impl Interpreter<'_> {
    pub(in crate::rung::model) fn memory(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let (function, ids) = (self.function, &instruction.operands);
        let ty = &function.values[id].ty;
        match &instruction.op {
            MemoryOp::Global(at) => {
                let (heap, space) = (self.heap(), function.globals[*at].space);
                let block = heap.outside.objects.blocks[heap.side][*at];
                return Ok(Value::pointer(
                    Pointer {
                        object: block,
                        tag: 0,
                        address: heap.extent(block, space).start,
                    },
                    space,
                ));
            }
            MemoryOp::Members => {
                return self.combine(&operands.iter().collect::<Vec<&Value>>(), |_, members| {
                    Ok(members.iter().flatten().cloned().collect())
                });
            }
            MemoryOp::Same | MemoryOp::ThreadLocal => return Ok(operands[0].clone()),
            MemoryOp::Alloca { size, align, .. } => {
                let size = self.count(&operands[0])? * size;
                let size = fitting(size, self.space_of(id))
                    .ok_or_else(|| self.undefined("the block is too large", &[]))?;
                let pointer =
                    self.make_block(id, (size, *align), 0, Ground::Filled(Byte::Undef))?;
                let heap = self.heap();
                if heap.outside.objects.locals[heap.side][&id].starts_dead {
                    self.set_life(pointer, false);
                }
                return Ok(Value::pointer(pointer, self.space_of(id)));
            }
            MemoryOp::Allocate { family, is_zeroed } => {
                return self.allocate(id, *family, *is_zeroed, operands);
            }
            MemoryOp::Load(access) => {
                let from = self.address(ids[0], &operands[0])?;
                let loaded = self.load(from, self.space_of(ids[0]), ty, access)?;
                // LLVM widens `memcmp` to loads that spread poison, and yet makes it of a `strcmp` that stops short.
                let spreads = function.library_calls.contains_key(&id)
                    && instruction
                        .site
                        .as_ref()
                        .is_none_or(|own| !own.result.noundef);
                if spreads && loaded.set.has_poison() && self.heap().side == 1 {
                    self.doubt();
                }
                return Ok(loaded);
            }
            MemoryOp::MaskedLoad | MemoryOp::MaskedStore => {
                return self.masked(id, instruction, operands);
            }
            MemoryOp::Store(access) => {
                let (to, ty) = (
                    self.address(ids[1], &operands[1])?,
                    &function.values[ids[0]].ty,
                );
                self.check(to, self.space_of(ids[1]), access.pieces(ty).1, access, true)?;
                self.store(to, ids[0], &operands[0], ty, access)?;
            }
            MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill => {
                self.transfer(instruction, operands)?
            }
            MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd if !operands[0].set.is_poison() => {
                let pointer = self.address(ids[0], &operands[0])?;
                self.set_life(pointer, instruction.op == MemoryOp::LifetimeStart);
            }
            MemoryOp::Free(family) => {
                let numbers: Vec<UBig> = operands
                    .iter()
                    .map(|own| self.count(own))
                    .collect::<Result<_, _>>()?;
                let (space, layout) = (self.space_of(ids[0]), numbers.get(1).zip(numbers.get(2)));
                if let Some(block) =
                    self.freed(Pointer::of(&numbers[0], space), space, *family, layout)?
                {
                    self.heap().block_mut(block.object).is_alive = false;
                }
            }
            MemoryOp::Assume(bundles) => self.assume(bundles, ids, operands)?,
            MemoryOp::Violation(cause) => {
                let address = |bits: UBig| {
                    function.values[ids[0]]
                        .ty
                        .space()
                        .map_or(bits.clone(), |space| {
                            Pointer::of(&bits, space).address.into()
                        })
                };
                match operands.first() {
                    Some(operand) if operand.set.len() > 1 || !operand.whole => self.doubt(),
                    Some(operand)
                        if operand
                            .set
                            .member(0)
                            .swap_remove(0)
                            .is_none_or(|bits| address(bits).is_zero()) => {}
                    _ => return Err(self.undefined(cause, &[])),
                }
            }
            MemoryOp::Marker
            | MemoryOp::TailCall { .. }
            | MemoryOp::LifetimeStart
            | MemoryOp::LifetimeEnd => {}
            _ => return self.on_addresses(id, instruction, operands),
        }
        Ok(Value::nothing())
    }

    /// A number that must be well defined.
    pub(super) fn count(&mut self, value: &Value) -> Result<UBig, Halt> {
        self.require_defined(
            value,
            "an operand is poison",
            "two reads of an operand may differ",
        )?;
        Ok(value.set.member(0).swap_remove(0).unwrap_or_default())
    }

    pub(super) fn address(&mut self, id: ValueId, value: &Value) -> Result<Pointer, Halt> {
        self.require_defined(
            value,
            "the pointer is poison",
            "two reads of the pointer may differ",
        )?;
        Ok(Pointer::of(
            &value.set.member(0).swap_remove(0).unwrap_or_default(),
            self.space_of(id),
        ))
    }

    /// Why some bytes cannot be accessed.
    pub(super) fn fault(
        &mut self,
        pointer: Pointer,
        space: Space,
        size: u64,
        writes: bool,
    ) -> Option<&'static str> {
        let (range, block) = (
            self.extent(pointer, space),
            self.heap().block(pointer.object),
        );
        if !range.contains(&pointer.address) || !block.is_alive {
            self.misses(pointer);
        }
        match pointer.address.checked_add(size) {
            _ if pointer.object == 0 && range.is_empty() => Some("the pointer points to no block"),
            end if pointer.address < range.start || end.is_none_or(|end| end > range.end) => {
                Some("the access is outside its block")
            }
            _ if !block.is_alive && (writes || !block.is_on_stack()) => Some("the block is dead"),
            _ if writes && !self.heap().outside.is_writable(pointer.object) => {
                Some("the block is read-only")
            }
            _ => None,
        }
    }

    /// Whether `memory(...)` on the function forbids an access.
    pub(super) fn is_forbidden(&mut self, pointer: Pointer, writes: bool) -> bool {
        let places = match pointer {
            Pointer { tag: 1.., .. } => FnAttributes::READS_NO_ARGUMENT,
            Pointer {
                object: ERRNO_OBJECT,
                ..
            } => FnAttributes::READS_NO_OTHER | FnAttributes::READS_NO_ERRNO,
            _ => FnAttributes::READS_NO_OTHER,
        };
        let places = FnAttributes::from_bits_truncate(places.bits() << u32::from(writes));
        self.function.fn_attributes.contains(places)
            && pointer.object < FIRST_LOCAL
            && self.heap().outside.is_writable(pointer.object)
    }

    pub(super) fn check(
        &mut self,
        pointer: Pointer,
        space: Space,
        size: u64,
        access: &Access,
        writes: bool,
    ) -> Result<(), Halt> {
        if size == 0 {
            return Ok(());
        }
        let usage = self.usage_of(pointer);
        let fault = match self.fault(pointer, space, size, writes) {
            None if !self.is_aligned(pointer, access.align) => {
                Some("align: the pointer is not so aligned")
            }
            None if usage.contains(Usage::NO_READ | Usage::NO_WRITE) => {
                Some("readnone: the parameter is used for an access")
            }
            None if writes && usage.contains(Usage::NO_WRITE) => {
                Some("readonly: the parameter is written through")
            }
            None if writes && self.is_forbidden(pointer, true) => {
                Some("memory: the function may not write there")
            }
            fault => fault,
        };
        fault.map_or(Ok(()), |own| Err(self.undefined(own, &[])))?;
        let touches = std::mem::take(&mut self.heap().touches);
        self.work(touches.len() / 16)?;
        let overlaps = |own: &&Touch| {
            own.pointer.object == pointer.object
                && own.pointer.address < pointer.address + size
                && pointer.address < own.pointer.address + own.size
        };
        let touch = Touch {
            at: self.current,
            pointer,
            size,
            access: access.clone(),
            writes,
        };
        for (place, other) in touches
            .iter()
            .enumerate()
            .filter(|(_, other)| (other.writes || writes) && overlaps(other))
        {
            if other.pointer.tag != pointer.tag
                && (usage | self.usage_of(other.pointer)).contains(Usage::NOALIAS)
            {
                return Err(self.undefined(
                    "noalias: these bytes are also accessed through another pointer",
                    &[],
                ));
            }
            self.check_overlap(place, other, &touch)?;
        }
        self.heap().touches = touches;
        self.heap().touches.push(touch);
        Ok(())
    }

    /// One side of a copy or a fill, and each field that `!tbaa.struct` gives it.
    fn check_transferred(
        &mut self,
        instruction: &MemoryInstruction,
        at: usize,
        pointer: Pointer,
        length: u64,
    ) -> Result<(), Halt> {
        let (space, writes) = (self.space_of(instruction.operands[at]), at == 0);
        self.check(
            pointer,
            space,
            length,
            &Access::of_intrinsic(instruction, 1),
            writes,
        )?;
        for (bytes, access) in instruction.aliasing().parts(length) {
            self.check(
                Pointer {
                    address: pointer.address + bytes.start,
                    ..pointer
                },
                space,
                bytes.end - bytes.start,
                &access,
                writes,
            )?;
        }
        Ok(())
    }

    /// The byte that a run reads. A promise not to read it before it is written makes it poison.
    fn byte(&mut self, from: Pointer, wish: impl FnOnce(&mut fastrand::Rng) -> Byte) -> Byte {
        let is_forbidden =
            self.usage_of(from).contains(Usage::NO_READ) || self.is_forbidden(from, false);
        let (is_initial, heap) = (
            self.is_to_be_initialised(from).contains(&from.tag),
            self.heap(),
        );
        let covers = |own: &&Touch| {
            own.writes
                && own.pointer.object == from.object
                && from.address.wrapping_sub(own.pointer.address) < own.size
        };
        let mut writers = heap
            .touches
            .iter()
            .filter(covers)
            .map(|own| own.pointer.tag);
        if is_forbidden && writers.clone().next().is_none()
            || is_initial && !writers.any(|tag| tag == from.tag)
        {
            heap.effects.is_doubtful |= !heap.memory.scribbles.is_empty();
            self.blame(
                "it is read before it is written, which an attribute rules out",
                &[],
            );
            return Byte::Poison;
        }
        // LLVM takes a volatile load to have given what memory holds.
        heap.effects.is_doubtful |= heap.volatile.iter().any(|(own, size)| {
            own.object == from.object && from.address.wrapping_sub(own.address) < *size
        });
        heap.block(from.object)
            .byte(&heap.outside, from.object, from.address, wish)
    }

    /// The tags of the parameters that promise to initialise a byte.
    pub(super) fn is_to_be_initialised(&mut self, byte: Pointer) -> Vec<u32> {
        let function = self.function;
        let has = |(at, own): &&(usize, Pointer)| {
            let offset = byte.address.wrapping_sub(own.address) as i64;
            own.object == byte.object
                && function.parameters[*at]
                    .attributes
                    .pointer
                    .initializes
                    .iter()
                    .any(|range| range.contains(&offset))
        };
        self.heap()
            .parameters
            .iter()
            .filter(has)
            .map(|(_, own)| own.tag)
            .collect()
    }

    fn padding(&mut self, piece: &Piece<'_>) -> UBig {
        let spare: u64 = 8 * piece.size() - u64::from(piece.bits());
        if spare == 0 {
            UBig::ZERO
        } else {
            (self.heap().outside.number(Topic::Padding, &[], |_| 0) % (1 << spare)).into()
        }
    }

    fn packed(&mut self, piece: &Piece<'_>, lanes: &[Option<UBig>]) -> Vec<Byte> {
        let is_big_endian = self.function.platform.big_endian;
        let Some(mut lanes) = lanes
            .iter()
            .map(Option::as_ref)
            .collect::<Option<Vec<&UBig>>>()
        else {
            return vec![Byte::Poison; piece.size() as usize];
        };
        if let Some(pointer) = piece
            .element
            .space()
            .map(|space| Pointer::of(lanes[0], space))
        {
            return bytes_of(
                &pointer.address.into(),
                pointer.provenance(),
                piece.size(),
                is_big_endian,
            );
        }
        if !is_big_endian {
            lanes.reverse();
        }
        let bits = lanes.into_iter().fold(self.padding(piece), |high, low| {
            high << piece.element.width() as usize | low
        });
        bytes_of(&bits, 0, piece.size(), is_big_endian)
    }

    /// `None` if the bytes were not stored as a value of this type, and so give undef.
    fn unpacked(&mut self, piece: &Piece<'_>, bytes: &[&Byte]) -> Option<Tuple> {
        let data = bytes.iter().map(|own| {
            if let Byte::Data(bits, provenance) = own {
                Some((*bits, *provenance))
            } else {
                None
            }
        });
        let Some((data, provenances)) = data.collect::<Option<(Vec<u8>, Vec<u32>)>>() else {
            return Some(piece.lanes.clone().map(|_| None).collect());
        };
        let (is_big_endian, width) = (
            self.function.platform.big_endian,
            piece.element.width() as usize,
        );
        let bits = if is_big_endian {
            UBig::from_be_bytes(&data)
        } else {
            UBig::from_le_bytes(&data)
        };
        if let Some(space) = piece.element.space() {
            if provenances.iter().any(|own| *own != provenances[0]) {
                provenances
                    .iter()
                    .for_each(|own| self.observe(Pointer::with_provenance(*own, 0)));
            }
            let provenance: u32 = if provenances.iter().all(|own| *own == provenances[0]) {
                provenances[0]
            } else {
                0
            };
            return Some(
                [Some(
                    Pointer::with_provenance(provenance, bits.try_into().unwrap_or_default())
                        .lane(space),
                )]
                .into_iter()
                .collect(),
            );
        }
        for pointer in provenances
            .into_iter()
            .filter(|own| *own != 0)
            .map(|own| Pointer::with_provenance(own, 0))
        {
            self.observe(pointer);
            self.heap().expose(pointer);
        }
        let count = piece.lanes.len();
        let lane = |at: usize| {
            Some(
                (&bits >> (width * if is_big_endian { count - 1 - at } else { at }))
                    % (UBig::ONE << width),
            )
        };
        (&bits >> piece.bits() as usize == self.padding(piece))
            .then(|| (0..count).map(lane).collect())
    }

    fn load_piece(&mut self, from: Pointer, piece: &Piece<'_>) -> Result<Value, Halt> {
        let outside = self.heap().outside.clone();
        let mut rng = fastrand::Rng::with_seed(outside.seed_for((
            from,
            &self.heap().memory.scribbles.last().map(|own| own.event),
        )));
        let wished: Vec<Option<UBig>> = piece
            .lanes
            .clone()
            .map(|_| {
                (!outside.is_unlucky(48, &mut rng)).then(|| outside.invent(piece.element, &mut rng))
            })
            .collect();
        let wishes = self.packed(piece, &wished).into_iter().zip(0..);
        let bytes: Vec<Byte> = wishes
            .map(|(wish, at)| {
                self.byte(
                    Pointer {
                        address: from.address + at,
                        ..from
                    },
                    |_| wish,
                )
            })
            .collect();
        self.work(4 * bytes.len())?;
        let any = |this: &Self| this.undef(&vec![piece.element.width(); piece.lanes.len()]);
        if bytes.iter().all(|own| *own == Byte::Undef) {
            return Ok(any(self));
        }
        if let Byte::Varying(stored, 0) = &bytes[0]
            && (&stored.element, stored.members[0].len(), stored.set.member(0).len())
                == (piece.element, bytes.len(), piece.lanes.len())
            && bytes
                .iter()
                .enumerate()
                .all(|(at, own)| matches!(own, Byte::Varying(own, place) if Rc::ptr_eq(own, stored) && *place == at))
        {
            return Ok(Value { set: stored.set.clone(), whole: stored.whole });
        }
        let (whole, turns) = match bytes
            .iter()
            .filter(|byte| matches!(byte, Byte::Undef | Byte::Varying(..)))
            .collect::<Vec<_>>()[..]
        {
            [] => (true, 1),
            [Byte::Undef] if self.effort.width >= u8::BITS && piece.element.space().is_none() => {
                (true, 1 << u8::BITS)
            }
            _ => (false, MIXTURES),
        };
        let mut members = Vec::new();
        self.work(turns - 1)?;
        for turn in 0..turns {
            let some = Byte::Data((17 * turn) as u8, 0);
            let chosen: Vec<&Byte> = bytes
                .iter()
                .map(|own| {
                    if *own == Byte::Undef {
                        vec![&some]
                    } else {
                        own.options()
                    }
                })
                .map(|own| own[turn % own.len()])
                .collect();
            let Some(member) = self.unpacked(piece, &chosen) else {
                return Ok(any(self));
            };
            members.push(member);
        }
        let set = Set::of(members);
        Ok(Value {
            whole: whole || set.is_poison(),
            set,
        })
    }

    fn load(
        &mut self,
        from: Pointer,
        space: Space,
        ty: &Type,
        access: &Access,
    ) -> Result<Value, Halt> {
        let (pieces, size) = access.pieces(ty);
        self.check(from, space, size, access, false)?;
        let mut lanes = Vec::new();
        for piece in &pieces {
            let value = self.load_piece(
                Pointer {
                    address: from.address + piece.offset,
                    ..from
                },
                piece,
            )?;
            let is_split = piece.lanes.len() > 1 && !value.set.is_independent();
            lanes.extend((0..piece.lanes.len()).map(|at| Value {
                whole: value.whole && !is_split,
                ..value.lane(at)
            }));
        }
        let (value, is_traced, heap) = (Value::of_lanes(lanes), self.trace.is_some(), self.heap());
        let block = heap.block(from.object);
        let event = match &block.ground {
            Ground::Entry => Some(0),
            Ground::After(scribble) => Some(scribble.event),
            Ground::Filled(_) => None,
        };
        let is_given = event.is_some()
            && block
                .written
                .range(from.address..from.address + size)
                .next()
                .is_none();
        heap.loaded.extend(
            super::calls::pointers(ty, &value.set)
                .into_iter()
                .map(|own| own.object)
                .filter(|_| is_given),
        );
        heap.found
            .extend(event.filter(|_| is_given && is_traced).map(|event| Found {
                event,
                from,
                ty: ty.clone(),
                value: value.set.clone(),
            }));
        Ok(value)
    }

    pub(super) fn write(&mut self, to: Pointer, bytes: Vec<Byte>) -> Result<(), Halt> {
        self.work(2 * bytes.len())?;
        self.heap()
            .block_mut(to.object)
            .written
            .extend((0..).map(|at| to.address.wrapping_add(at)).zip(bytes));
        Ok(())
    }

    /// The bytes for some lanes of the value `id`.
    fn bytes_of(
        &mut self,
        id: ValueId,
        value: &Value,
        piece: &Piece<'_>,
    ) -> Result<Vec<Byte>, Halt> {
        let is_undef = |lanes: &[crate::ir::Scalar]| {
            lanes
                .get(piece.lanes.clone())
                .is_some_and(|own| own.iter().all(|own| *own == crate::ir::Scalar::Undef))
        };
        if matches!(&self.function.values[id].definition, crate::ir::Definition::Constant(lanes) if is_undef(lanes))
        {
            return Ok(vec![Byte::Undef; piece.size() as usize]);
        }
        let set = value.set.lanes_at(piece.lanes.clone());
        self.whole &= value.whole && set.len() <= self.effort.tuples;
        self.work(set.len().min(self.effort.tuples))?;
        let mut members: Vec<Vec<Byte>> = set
            .members()
            .take(self.effort.tuples)
            .map(|own| self.packed(piece, &own))
            .collect();
        if members.len() == 1 {
            return Ok(members.swap_remove(0));
        }
        let whole = value.whole && value.set.is_independent();
        let stored: Rc<Stored> = Stored {
            set,
            whole,
            element: piece.element.clone(),
            members,
        }
        .into();
        Ok((0..piece.size() as usize)
            .map(|at| Byte::Varying(stored.clone(), at))
            .collect())
    }

    /// Writes without a check.
    pub(super) fn store(
        &mut self,
        to: Pointer,
        id: ValueId,
        value: &Value,
        ty: &Type,
        access: &Access,
    ) -> Result<(), Halt> {
        let (pieces, size) = access.pieces(ty);
        let mut bytes = vec![Byte::Undef; size as usize];
        for piece in pieces {
            bytes.splice(
                piece.offset as usize..(piece.offset + piece.size()) as usize,
                self.bytes_of(id, value, &piece)?,
            );
        }
        self.write(to, bytes)
    }

    pub(super) fn read(&mut self, from: Pointer, length: u64) -> Result<Vec<Byte>, Halt> {
        (length <= MOST_BYTES).then_some(()).ok_or_else(cut)?;
        self.work(4 * length as usize)?;
        Ok((0..length)
            .map(|at| {
                self.byte(
                    Pointer {
                        address: from.address + at,
                        ..from
                    },
                    |rng| Byte::Data(rng.u8(..), 0),
                )
            })
            .collect())
    }

    fn transfer(
        &mut self,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<(), Halt> {
        let (length, ids): (u64, &[ValueId]) = (
            self.count(&operands[2])?.try_into().unwrap_or(u64::MAX),
            &instruction.operands,
        );
        if length == 0 {
            return Ok(());
        }
        let to = self.address(ids[0], &operands[0])?;
        let from = (instruction.op != MemoryOp::Fill)
            .then(|| self.address(ids[1], &operands[1]))
            .transpose()?;
        from.map_or(Ok(()), |from| {
            self.check_transferred(instruction, 1, from, length)
        })?;
        let bytes = match from {
            Some(from) => self.read(from, length),
            None if length > MOST_BYTES => Err(cut()),
            None => Ok(vec![
                self.bytes_of(
                    ids[1],
                    &operands[1],
                    &Piece {
                        offset: 0,
                        lanes: 0..1,
                        element: &Type::Int(8)
                    }
                )?
                .remove(0);
                length as usize
            ]),
        };
        self.check_transferred(instruction, 0, to, length)?;
        let overlaps = |from: Pointer| {
            from.object == to.object && (1..length).contains(&from.address.abs_diff(to.address))
        };
        if instruction.op == MemoryOp::Copy && from.is_some_and(overlaps) {
            return Err(self.undefined("the source and the destination overlap", &[]));
        }
        from.into_iter()
            .chain([to])
            .try_for_each(|own| self.check_tail(instruction, own))?;
        self.write(to, bytes?)
    }

    fn check_tail(
        &mut self,
        instruction: &MemoryInstruction,
        pointer: Pointer,
    ) -> Result<(), Halt> {
        if instruction.site.as_ref().is_some_and(|own| own.is_tail)
            && self.heap().block(pointer.object).is_on_stack()
        {
            return Err(self.undefined("tail: the call uses the caller's stack", &[]));
        }
        Ok(())
    }

    fn masked(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let (function, ids, first) = (
            self.function,
            &instruction.operands,
            usize::from(instruction.op == MemoryOp::MaskedStore),
        );
        let (element, space) = (
            function.values[if first == 0 { id } else { ids[0] }]
                .ty
                .element(),
            self.space_of(ids[first]),
        );
        let (size, is_scattered) = (
            Access::default().pieces(element).1,
            function.values[ids[first]].ty.is_vector(),
        );
        if operands[first + 1].set.defined().is_none()
            || !is_scattered && operands[first].set.has_poison()
        {
            // The LangRef does not say what such a mask does, or such a pointer if no lane is enabled.
            self.doubt();
        }
        self.require_defined(
            &operands[first + 1],
            "the mask is poison",
            "two reads of the mask may differ",
        )?;
        let mut lanes = Vec::new();
        for (at, enabled) in operands[first + 1].set.member(0).into_iter().enumerate() {
            let given = operands[if first == 0 { 2 } else { 0 }].lane(at);
            if enabled != Some(UBig::ONE) {
                lanes.push(given);
                continue;
            }
            let (base, offset) = (
                self.address(
                    ids[first],
                    &operands[first].lane(if is_scattered { at } else { 0 }),
                )?,
                if is_scattered { 0 } else { at as u64 * size },
            );
            let pointer = Pointer {
                address: base.address.wrapping_add(offset) & u64::MAX >> (u64::BITS - space.bits),
                ..base
            };
            let access = Access::of_intrinsic(
                instruction,
                1 << (instruction.align_of(first) | offset).trailing_zeros(),
            );
            self.check_tail(instruction, pointer)?;
            if first == 0 {
                lanes.push(self.load(pointer, space, element, &access)?);
            } else {
                self.check(pointer, space, size, &access, true)?;
                self.store(pointer, id, &given, element, &access)?;
            }
        }
        Ok(if first == 0 {
            Value::of_lanes(lanes)
        } else {
            Value::nothing()
        })
    }

    fn assume(
        &mut self,
        bundles: &[(Bundle, usize)],
        ids: &[ValueId],
        operands: &[Value],
    ) -> Result<(), Halt> {
        let mut rest = ids.iter().zip(operands).skip(1);
        for (kind, count) in bundles {
            let own: Vec<(&ValueId, &Value)> = rest.by_ref().take(*count).collect();
            let holds = match (kind, &own[..]) {
                (Bundle::Ignore | Bundle::Cold, _) | (_, []) => true,
                (Bundle::NoUndef, [(_, value), ..]) => self
                    .require_defined(value, "noundef-is-poison", "noundef-is-undef")
                    .map(|()| true)?,
                (_, [(id, value), others @ ..]) => {
                    let (pointer, space) = (self.address(**id, value)?, self.space_of(**id));
                    let numbers = others
                        .iter()
                        .map(|(_, own)| Ok(self.count(own)?.try_into().unwrap_or(u64::MAX)));
                    match (kind, &numbers.collect::<Result<Vec<u64>, Halt>>()?[..]) {
                        (Bundle::Dereferenceable, [size]) => {
                            *size == 0 || self.fault(pointer, space, *size, false).is_none()
                        }
                        (_, [align, offset @ ..]) if align.is_power_of_two() => self.is_aligned(
                            Pointer {
                                address: pointer.address.wrapping_sub(offset.iter().sum()),
                                ..pointer
                            },
                            *align,
                        ),
                        (_, numbers) => (pointer.address != 0) == numbers.is_empty(),
                    }
                }
            };
            holds
                .then_some(())
                .ok_or_else(|| self.undefined("an assumed bundle does not hold", &[]))?;
        }
        Ok(())
    }
}
