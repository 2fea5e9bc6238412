//! Loads and stores: when they are undefined behaviour, and how a value is turned into bytes and
//! back.

use super::Memory;
use super::hooks::{Hooks, MemoryAccess};
use super::log::{Change, Chunk, Purpose, Query};
use super::pointer::{Pointer, PointerLane};
use super::shared::Property;
use crate::ir::{Access, Definition, PROVENANCE_BITS, Piece, Scalar, Type, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::smt::bitvector::{as_u64, equals_constant, resized};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::{Lane, Origin, Reads, Value};
use crate::solver::terms::{Operator, Term, Terms, fold};

/// The alignment and metadata of the part of an access that starts `offset` bytes into it.
pub(super) fn access_at_offset(access: &Access, offset: u64) -> Access {
    Access {
        align: 1 << (access.align | offset).trailing_zeros(),
        offsets: Default::default(),
        aliasing: access.aliasing.clone(),
    }
}

/// Whether the mask `undef` may have some bits set and some clear. It cannot if it only selects
/// between the constants zero and all ones.
fn may_be_partly_undef(terms: &Terms, undef: Term) -> bool {
    let width = terms.width(undef);
    let is_selection = |term: Term| terms[term].operator == Operator::Ite;
    let is_uniform = |term: Term| {
        terms
            .value(term)
            .is_some_and(|mask| mask.is_zero() || *mask == fold::ones(width))
    };
    let parts = terms.reachable(&[undef], |term| {
        is_selection(term) && terms.width(term) == width
    });
    width == 1
        || parts
            .iter()
            .any(|&term| terms.width(term) == width && !is_selection(term) && !is_uniform(term))
}

impl Memory<'_, '_> {
    /// The pointer operand `id` of an access, whose terms are `value`. It is undefined behaviour if
    /// the pointer is poison or depends on undef.
    pub fn defined_pointer(&mut self, id: ValueId, value: &Value) -> Result<Pointer, Failure> {
        let lane = self.values.require_defined(self.terms, value)?.lanes[0];
        Ok(self.pointer(lane, self.space_of(id)))
    }

    /// Whether each lane of `id` is the constant `undef`, so that a store can write it as undef
    /// bytes. The list is empty if `id` is not a constant.
    pub(super) fn undef_lanes(&self, id: ValueId) -> Vec<bool> {
        match &self.values.function.values[id].definition {
            Definition::Constant(lanes) => {
                lanes.iter().map(|lane| *lane == Scalar::Undef).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Records undefined behaviour unless the `length` bytes at `pointer` may be read, or written
    /// if `writes`.
    pub(super) fn check_access(
        &mut self,
        hooks: &mut dyn Hooks,
        pointer: Pointer,
        length: Term,
        access: &Access,
        writes: bool,
    ) {
        let is_aligned = pointer.is_aligned(self.terms, access.align);
        let is_dereferenceable = self.is_dereferenceable(pointer, length);
        self.undefined_unless(is_aligned);
        self.undefined_unless(is_dereferenceable);
        if writes {
            let is_writable = self.property(Property::Writable, pointer.object);
            let is_alive = self.is_alive(pointer.object);
            self.undefined_unless(is_writable);
            self.undefined_unless(is_alive);
        }
        let length = resized(self.terms, length, pointer.space.bits);
        hooks.on_access(
            self,
            MemoryAccess {
                pointer,
                length,
                metadata: access.clone(),
                writes,
            },
        );
    }

    /// Checks an access of a constant `size`. An access of no bytes is always allowed.
    pub(super) fn check_sized_access(
        &mut self,
        hooks: &mut dyn Hooks,
        pointer: Pointer,
        size: u64,
        access: &Access,
        writes: bool,
    ) {
        if size > 0 {
            let length = self.terms.constant(u64::BITS, size);
            self.check_access(hooks, pointer, length, access, writes);
        }
    }

    /// The unknown bits that fill up the last byte when a value of `bits` bits, such as an `i1`, is
    /// stored. Returns `None` for a whole number of bytes.
    fn padding(&mut self, bits: u32) -> Option<Term> {
        if bits.is_multiple_of(8) {
            return None;
        }
        let byte = self
            .state
            .shared
            .variable(self.terms, Topic::Padding, &[], 8, 0);
        Some(self.terms.extract(0, 8 - bits % 8, byte))
    }

    /// The query for a load that the function itself makes.
    pub(super) fn load_query(&self, from: Pointer, size: u64, access: Access) -> Query {
        Query {
            from,
            size,
            access,
            noalias_tags: self.state.noalias_tags,
            purpose: Purpose::Load,
        }
    }

    pub(super) fn load(
        &mut self,
        hooks: &mut dyn Hooks,
        from: Pointer,
        ty: &Type,
        access: &Access,
    ) -> Result<Value, Failure> {
        let (pieces, size) = access.pieces(ty);
        self.check_sized_access(hooks, from, size, access, false);
        let big_endian = self.values.function.platform.big_endian;
        let mut value = Value {
            reads: self.state.stored_reads.clone(),
            ..Value::default()
        };
        for piece in pieces {
            let from = from.plus(self.terms, piece.offset);
            let query = self.load_query(from, piece.size(), access_at_offset(access, piece.offset));
            let chunk = self
                .state
                .shared
                .read(self.terms, self.state.path.version, &query);

            let is_forbidden = hooks.poisons_load(self, from, piece.size());
            let poison = self.terms.any(&[chunk.poison, is_forbidden]);
            if piece.element.space().is_none() {
                self.escape_loaded_as_integer(hooks, &query);
            }
            let bits = self.loaded_bits(chunk, &piece, &mut value.reads);
            let count = piece.lanes.len() as u32;
            let width = piece.element.width();
            for index in 0..count {
                let position = if big_endian { count - 1 - index } else { index };
                let bits = self.terms.extract(width * position, width, bits);
                value.lanes.push(Lane { bits, poison });
            }
            self.values.charge(self.terms)?;
        }
        Ok(self
            .values
            .choices
            .subvalue(self.terms, &value, &value.lanes))
    }

    /// The bits that a load of `piece` gets from `chunk`. Bits that are undef in memory come from a
    /// new read of undef, which is added to `reads`.
    fn loaded_bits(&mut self, chunk: Chunk, piece: &Piece<'_>, reads: &mut Reads) -> Term {
        let bits = piece.bits();
        let padding = self.padding(bits);
        let terms = &mut *self.terms;
        let mut data = terms.extract(0, bits, chunk.data);
        let mut undef = terms.extract(0, bits, chunk.undef);
        if let Some(padding) = padding {
            // Loading a type such as `i1` gives undef unless the byte has the padding that a store
            // of such a type writes.
            let found = terms.extract(bits, terms.width(padding), chunk.data);
            let has_padding = terms.equal(found, padding);
            let all_ones = terms.constant(bits, fold::ones(bits));
            undef = terms.ite(has_padding, undef, all_ones);
        }
        if piece.element.space().is_some() {
            data = terms.binary(Operator::Concat, chunk.provenance, data);
        }
        if as_u64(terms, undef) == Some(0) {
            return data;
        }

        let width = terms.width(data);
        let all_ones = terms.constant(bits, fold::ones(bits));
        let read = self
            .values
            .choices
            .next_read(terms, Origin::Constant(width), reads);
        let is_all_undef = terms.equal(undef, all_ones);
        let has_no_undef = equals_constant(terms, undef, 0);
        let undef_mask = resized(terms, undef, width);
        let defined_mask = terms.not(undef_mask);
        let undef_part = terms.binary(Operator::And, read, undef_mask);
        let defined_part = terms.binary(Operator::And, data, defined_mask);
        let mixed = if may_be_partly_undef(terms, undef) {
            terms.binary(Operator::Or, undef_part, defined_part)
        } else {
            read
        };
        let with_undef = terms.ite(is_all_undef, read, mixed);
        terms.ite(has_no_undef, data, with_undef)
    }

    /// Renumbers the reads of undef in `value`, before it is stored, so that it shares none with
    /// any value stored earlier. One load may combine bytes of several stores, whose reads must be
    /// independent.
    pub(super) fn prepare_to_store(&mut self, value: &Value) -> Result<Value, Failure> {
        let value =
            self.values
                .choices
                .renumbered_after(self.terms, value, &self.state.stored_reads)?;
        self.state.stored_reads = value.reads.clone();
        Ok(value)
    }

    /// Writes `value` to memory, without checking that the write is allowed.
    pub fn store(
        &mut self,
        hooks: &mut dyn Hooks,
        to: Pointer,
        ty: &Type,
        value: &Value,
        access: &Access,
    ) -> Result<(), Failure> {
        self.store_with_undef(hooks, to, ty, value, access, &[])
    }

    /// Like [`Memory::store`]. The lanes marked in `undef_lanes` are the constant `undef`, and are
    /// stored as undef bytes.
    pub(super) fn store_with_undef(
        &mut self,
        hooks: &mut dyn Hooks,
        to: Pointer,
        ty: &Type,
        value: &Value,
        access: &Access,
        undef_lanes: &[bool],
    ) -> Result<(), Failure> {
        let (pieces, size) = access.pieces(ty);
        let value = self.prepare_to_store(value)?;
        if pieces.iter().map(Piece::size).sum::<u64>() < size {
            // Storing an aggregate makes the padding between its fields undef.
            let length = Some(self.terms.constant(to.space.bits, size));
            let byte = Chunk::undef(self.terms, 8);
            self.log_change(Change::Fill { to, length, byte });
        }
        for piece in pieces {
            let lanes = &value.lanes[piece.lanes.clone()];
            let poisons: Vec<Term> = lanes.iter().map(|lane| lane.poison).collect();
            let poison = self.terms.any(&poisons);
            let is_undef = undef_lanes
                .get(piece.lanes.clone())
                .is_some_and(|flags| !flags.contains(&false));
            let mut compared_provenance = None;
            let chunk = if is_undef {
                Chunk::undef(self.terms, 8 * piece.size() as u32)
            } else if let Some(space) = piece.element.space() {
                let pointer = self.pointer(lanes[0], space);
                self.note_stored_pointer(hooks, PointerLane { pointer, poison }, to);
                let provenance = pointer.provenance(self.terms);
                let no_provenance = self.terms.constant(PROVENANCE_BITS, 0u8);
                let is_null = self.is_invalid_null(pointer);
                let chunk = Chunk::integer(self.terms, pointer.address, poison);
                compared_provenance = Some(self.terms.ite(is_null, no_provenance, provenance));
                chunk.with_provenance(provenance)
            } else {
                let data = self.packed(&piece, lanes);
                Chunk::integer(self.terms, data, poison)
            };
            let to = to.plus(self.terms, piece.offset);
            self.log_change(Change::Store {
                to,
                chunk,
                compared_provenance: compared_provenance.unwrap_or(chunk.provenance),
                access: access_at_offset(access, piece.offset),
            });
            self.values.charge(self.terms)?;
        }
        Ok(())
    }

    /// The lanes of `piece` as one integer in memory order, padded to whole bytes.
    fn packed(&mut self, piece: &Piece<'_>, lanes: &[Lane]) -> Term {
        let mut parts: Vec<Term> = lanes.iter().map(|lane| lane.bits).collect();
        if !self.values.function.platform.big_endian {
            parts.reverse();
        }
        let parts = self.padding(piece.bits()).into_iter().chain(parts);
        parts
            .reduce(|high, low| self.terms.binary(Operator::Concat, high, low))
            .expect("a piece has a lane")
    }
}
