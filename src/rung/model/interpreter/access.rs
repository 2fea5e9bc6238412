//! Loads and stores: whether an access is allowed, and which bytes it reads or writes.

use super::{Halt, Interpreter, Value};
use crate::ir::{Access, AddressSpace, MemoryInstruction, Pointer, Reason, Type, ValueId};
use crate::rung::model::memory::Byte;
use crate::rung::model::run::{AccessRecord, SuppliedValue};

/// The longest copy or fill that is run. A longer one cuts the run.
pub const MOST_BYTES: u64 = 1 << 16;

const PAGE: u64 = 4096;

/// The pointer `offset` bytes on, which must not wrap around.
pub fn advanced(pointer: Pointer, offset: u64) -> Pointer {
    Pointer {
        address: pointer.address + offset,
        ..pointer
    }
}

impl Interpreter<'_> {
    /// Why the object does not allow an access of `size` bytes. Attributes are not considered.
    pub(super) fn fault(
        &mut self,
        pointer: Pointer,
        space: AddressSpace,
        size: u64,
        writes: bool,
    ) -> Option<Reason> {
        let range = self.heap().extent(pointer.object, space);
        let object = self.heap().object(pointer.object);
        if !range.contains(&pointer.address) || !object.is_alive() {
            self.approximate_if_guessed(pointer);
        }
        let end = pointer.address.checked_add(size);
        // A processor can read all of a page. Some bytes of it are then none of the environment's.
        let is_in_page =
            |end: u64| range.start <= pointer.address && end <= range.end.next_multiple_of(PAGE);
        if self.function.is_machine_code()
            && !writes
            && !range.is_empty()
            && end.is_some_and(is_in_page)
        {
            self.history.effects.depends_on_layout |= end > Some(range.end);
            if end > Some(range.end) {
                self.approximate_if_source();
            }
            None
        } else if pointer.object == 0 && range.is_empty() {
            Some(Reason::Sentence("the pointer points to no block"))
        } else if pointer.address < range.start || end.is_none_or(|end| end > range.end) {
            Some(Reason::Sentence("the access is outside its block"))
        } else if !object.is_alive() && (writes || !object.is_on_stack()) {
            // A load from a dead stack object is allowed, and gives poison.
            Some(Reason::Sentence("the block is dead"))
        } else if writes && !self.env().is_writable(pointer.object) {
            Some(Reason::Sentence("the block is read-only"))
        } else {
            None
        }
    }

    /// Checks an access against its object, the attributes and all earlier accesses, and then
    /// records it.
    pub(super) fn check_access(
        &mut self,
        pointer: Pointer,
        space: AddressSpace,
        size: u64,
        access: &Access,
        writes: bool,
    ) -> Result<(), Halt> {
        if size == 0 {
            return Ok(());
        }
        if let Some(cause) = self.fault(pointer, space, size, writes) {
            return Err(self.undefined(cause));
        }
        if !self.is_aligned(pointer, access.align) {
            return Err(self.undefined(Reason::Explained("align", "the pointer is not so aligned")));
        }
        self.check_permission(pointer, writes)?;
        // If the run ends before these are put back, it is left with no recorded accesses.
        let mut accesses = std::mem::take(&mut self.history.accesses);
        let new = AccessRecord {
            instruction: self.current,
            pointer,
            size,
            access: access.clone(),
            writes,
        };
        let nearby = self.history.access_index.add(accesses.len(), &new);
        self.work(nearby.len() / 16)?;
        for index in nearby {
            if let Some(earlier) = accesses.get(index)
                && earlier.conflicts_with(&new)
            {
                self.check_conflict(index, earlier, &new)?;
            }
        }
        accesses.push(new);
        self.history.accesses = accesses;
        Ok(())
    }

    pub(super) fn load_instruction(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        access: &Access,
        address: &Value,
    ) -> Result<Value, Halt> {
        let function = self.function;
        let from = self.defined_pointer(instruction.operands[0], address)?;
        let space = self.space_of(instruction.operands[0]);
        let loaded = self.load(from, space, &function.values[id].ty, access)?;
        // LLVM expands `memcmp` to wide loads, which spread poison. Yet it also makes a `memcmp` of
        // a `strcmp` that would stop before the poison. So poison that the body of a library
        // function loads in the target proves nothing.
        let is_noundef = instruction
            .site
            .as_ref()
            .is_some_and(|site| site.result.noundef);
        if function.expanded_from.contains_key(&id)
            && !is_noundef
            && loaded.set.has_poison()
            && self.is_target()
        {
            self.approximate();
        }
        Ok(loaded)
    }

    pub(super) fn load(
        &mut self,
        from: Pointer,
        space: AddressSpace,
        ty: &Type,
        access: &Access,
    ) -> Result<Value, Halt> {
        let (pieces, size) = access.pieces(ty);
        self.check_access(from, space, size, access, false)?;
        let mut lanes = Vec::new();
        for piece in &pieces {
            let value = self.load_piece(advanced(from, piece.offset), piece)?;
            // Taking the lanes apart forgets how they vary together.
            let is_split = piece.lanes.len() > 1 && !value.set.is_independent();
            lanes.extend((0..piece.lanes.len()).map(|at| Value {
                set: value.set.lane_at(at),
                is_complete: value.is_complete && !is_split,
            }));
        }
        let value = Value::of_lanes(lanes);
        if let Some(event) = self
            .heap()
            .object(from.object)
            .supplied_by(from.address, size)
        {
            for pointer in value.set.pointers(ty) {
                self.history.loaded_objects.insert(pointer.object);
            }
            if self.trace.is_some() {
                self.history.supplied.push(SuppliedValue {
                    event,
                    from,
                    ty: ty.clone(),
                    value: value.set.clone(),
                });
            }
        }
        Ok(value)
    }

    /// Stores `value`, which is that of `id`. The caller checks the access.
    pub(super) fn store_unchecked(
        &mut self,
        to: Pointer,
        id: ValueId,
        value: &Value,
        ty: &Type,
        access: &Access,
    ) -> Result<(), Halt> {
        let (pieces, size) = access.pieces(ty);
        // The padding between the pieces becomes undef.
        let mut bytes = vec![Byte::Undef; size as usize];
        for piece in &pieces {
            let start = piece.offset as usize;
            bytes.splice(
                start..start + piece.size() as usize,
                self.piece_bytes(id, value, piece)?,
            );
        }
        self.write_bytes(to, bytes)?;
        for piece in &pieces {
            self.record_padding(advanced(to, piece.offset), piece);
        }
        Ok(())
    }

    /// LLVM assumes that a volatile load gave what memory holds, but here its result came from the
    /// environment. That shows if a byte of it is read again, or if the result is `stored` back.
    pub(super) fn approximate_if_volatile_load_covers(
        &mut self,
        byte: Pointer,
        stored: Option<&Value>,
    ) {
        let covers = |(id, start, size): &(ValueId, Pointer, u64)| {
            start.object == byte.object
                && byte.address.wrapping_sub(start.address) < *size
                && stored.is_none_or(|value| value.set == self.values[*id].set)
        };
        if self.history.volatile_loads.iter().any(covers) {
            self.approximate();
        }
    }

    /// Reads a byte as the function sees it. If it comes from the environment and is not settled
    /// yet, `propose` says what it shall be.
    pub(super) fn read_byte(
        &mut self,
        from: Pointer,
        propose: impl FnOnce(&mut fastrand::Rng) -> Byte,
    ) -> Byte {
        if self.reads_poison(from) {
            return Byte::Poison;
        }
        self.approximate_if_volatile_load_covers(from, None);
        self.heap().read(from, propose)
    }

    pub(super) fn read_bytes(&mut self, from: Pointer, length: u64) -> Result<Vec<Byte>, Halt> {
        if length > MOST_BYTES {
            return Err(Halt::CUT);
        }
        self.work(4 * length as usize)?;
        self.approximate_if_reads_padding(from, length, None);
        Ok((0..length)
            .map(|offset| self.read_byte(advanced(from, offset), Byte::random))
            .collect())
    }

    pub(super) fn write_bytes(&mut self, to: Pointer, bytes: Vec<Byte>) -> Result<(), Halt> {
        self.work(2 * bytes.len())?;
        self.heap_mut().write(to, bytes);
        Ok(())
    }
}
