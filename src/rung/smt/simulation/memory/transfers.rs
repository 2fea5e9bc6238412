//! Loads and stores, whole or masked, and `llvm.memcpy`, `llvm.memmove` and `llvm.memset`.

use super::accesses::common_alignment;
use super::bounds::Bounds;
use super::locations::Overlap;
use super::{Access, AccessKind, Change, Content, Extent, Location, Tags};
use crate::ir::{self, MemoryInstruction, MemoryOp, Type, ValueId};
use crate::rung::smt::simulation::values::Reads;
use crate::rung::smt::simulation::{Lane, Obligation, Simulator, Stop, Value};
use crate::solver::words::{Kind, MAX_WIDTH, Sign, Word};
use std::cmp::Reverse;

/// How many loads of the source are compared with one of the target for their memory.
const MAX_COMPARED: usize = 4;

/// How deep the address of a load may be a choice among those that the source loads.
const MAX_CASES: u32 = 4;

impl Simulator<'_> {
    /// The access of the current instruction to `size` bytes at `offset` from `pointer`.
    fn access_at(
        &mut self,
        pointer: Lane,
        (offset, size): (u64, u64),
        kind: AccessKind,
        align: u64,
    ) -> Access {
        let location = self.location(pointer, offset, size);
        Access::new(
            location,
            kind,
            common_alignment(align.max(1), offset),
            self.current_tags(),
        )
    }

    /// The offset and the size of each gap between `pieces`, in a value of `size` bytes.
    fn padding(pieces: &[ir::Piece<'_>], size: u64) -> Vec<(u64, u64)> {
        let ends = [0]
            .into_iter()
            .chain(pieces.iter().map(|it| it.offset + it.size()));
        let starts = pieces.iter().map(|it| it.offset).chain([size]);
        ends.zip(starts)
            .filter(|(end, start)| end < start)
            .map(|(end, start)| (end, start - end))
            .collect()
    }

    pub(super) fn load(
        &mut self,
        id: ValueId,
        access: &ir::Access,
        pointer: Lane,
    ) -> Result<Value, Stop> {
        self.load_as(&self.function().values[id].ty, access, pointer)
    }

    fn load_as(&mut self, ty: &Type, access: &ir::Access, pointer: Lane) -> Result<Value, Stop> {
        let pointer = self.require_defined(pointer)?;
        let (pieces, size) = access.pieces(ty);
        for gap in Self::padding(&pieces, size) {
            let gap = self.access_at(pointer, gap, AccessKind::Read, access.align);
            self.access(&gap)?;
        }
        let mut value = Value::new();
        for piece in pieces {
            if piece.bits() > MAX_WIDTH {
                return Err(Stop::Unsupported("an integer of more than 128 bits"));
            }
            let access = self.access_at(
                pointer,
                (piece.offset, piece.size()),
                AccessKind::Read,
                access.align,
            );
            let new_tags = self.memory.new_tags.len();
            let mut lane = self.load_bytes(access)?;
            if self.memory.new_tags.len() > new_tags {
                let lacks_tag = self.lacks_tag(&access);
                lane.poison = self.words.or(lane.poison, lacks_tag);
            }
            let is_forbidden = self.is_read_forbidden(pointer.provenance);
            lane.poison = self.words.or(lane.poison, is_forbidden);
            if piece.element.space().is_none() {
                lane.provenance = self.memory.no_object;
            }
            self.hold_in_register(&mut lane);
            if !piece.bits().is_multiple_of(8) {
                lane.bits = self.without_padding(lane.bits, piece.bits(), &mut lane.reads)?;
            }
            let width = piece.bits() / piece.lanes.len() as u32;
            value.extend(
                (0..piece.lanes.len() as u32)
                    .map(|at| self.bits_in_memory_order(&[lane], at * width, width)),
            );
        }
        Ok(value)
    }

    /// The value of a type such as `i1` that `bytes` hold. Other bytes than such a store leaves
    /// give undef, which is added to `reads`.
    fn without_padding(
        &mut self,
        bytes: Word,
        width: u32,
        reads: &mut Reads,
    ) -> Result<Word, Stop> {
        let node = self.words[bytes].clone();
        match node.kind {
            Kind::Ite => {
                let then = self.without_padding(node.operands[1], width, reads)?;
                let otherwise = self.without_padding(node.operands[2], width, reads)?;
                Ok(self.words.ite(node.operands[0], then, otherwise))
            }
            _ if self.words.is_application_of("padded", bytes)
                && self.words.width(node.operands[0]) == width =>
            {
                Ok(node.operands[0])
            }
            _ if self.words.is_application_of("load", bytes) => {
                let bits = self.leaf_word("unpadded", width, &[bytes]);
                let is_undef = self.words.apply("unpadded.undef", 1, &[bytes]);
                let leaf = self.new_leaf(bits, is_undef, false);
                *reads = self.values.undef.union(*reads, leaf);
                Ok(bits)
            }
            _ => Err(Stop::Unsupported(
                "a load of a type that does not fill its bytes",
            )),
        }
    }

    fn load_bytes(&mut self, access: Access) -> Result<Lane, Stop> {
        let pointees = self.pointees(access.location.provenance);
        let version = self.state.memory[self.memory.objects.region_of(pointees)];
        if !self.is_following() {
            let mut lane = self.read(
                version,
                &Extent {
                    pointees,
                    tags: access.tags,
                    location: Some(access.location),
                },
            );
            // Two plain loads are matched by their addresses. Anything else may be a phi in the target.
            match self.words[lane.bits].kind {
                Kind::Apply(_) => _ = self.is_shared(lane.bits),
                _ => self.share(&mut lane),
            }
            self.access(&Access {
                loaded: Some((version, lane)),
                ..access
            })?;
            return Ok(lane);
        }
        if self.is_lifted()
            && !self.is_plainly_covered(&access)
            && self.is_harmless_overread(&access)
        {
            let size = self.constant_size(access.location).unwrap_or_default();
            let bits = self.words.variable("beyond its object", 8 * size as u32);
            return Ok(self.plain(bits));
        }
        let extent = self.access(&access)?;
        let location = extent.location.unwrap_or(access.location);
        if let Some(lane) = self
            .same_source_load(location, version)
            .filter(|it| !self.is_undef_constant(it.bits))
        {
            return Ok(lane);
        }
        if let Some(lane) = self.read_by_cases(version, &extent, MAX_CASES) {
            return Ok(lane);
        }
        let own = self.read(version, &extent);
        let is_known = self.has_source_word(own.bits) || self.words[own.bits].operands.is_empty();
        Ok(if is_known {
            own
        } else {
            self.adopt_loads(version, &extent, location).unwrap_or(own)
        })
    }

    /// If the address of `extent` is a choice among some that the source accesses, as after loads have
    /// been sunk into a join, the same choice among their contents.
    fn read_by_cases(
        &mut self,
        version: super::Version,
        extent: &Extent,
        depth: u32,
    ) -> Option<Lane> {
        let location = extent
            .location
            .filter(|it| depth > 0 && !self.is_accessed(*it))?;
        let (selector, cases) = self.cases_of(location)?;
        let mut read = |case: Location| {
            let case = Extent {
                location: Some(case),
                ..*extent
            };
            let nested = self.read_by_cases(version, &case, depth - 1);
            nested.or_else(|| {
                self.is_accessed(case.location?)
                    .then(|| self.read(version, &case))
            })
        };
        let (then, otherwise) = (read(cases[0])?, read(cases[1])?);
        Some(self.either_lane(selector, then, otherwise))
    }

    /// The bytes of `location`, put together from loads of the source whose memory is refined there.
    fn adopt_loads(
        &mut self,
        version: super::Version,
        extent: &Extent,
        location: Location,
    ) -> Option<Lane> {
        let mut loads = self.source_loads(location);
        loads.retain(|(_, _, lane)| !self.is_undef_constant(lane.bits));
        // The source has run ahead, so its nearest load is the one whose memory has most in common.
        let log = &self.memory.log;
        loads.sort_by_cached_key(|&(its, its_version, _)| {
            (
                its != location,
                its_version != version,
                Reverse(log.common_dominator(its_version, version)),
                its_version,
            )
        });
        let size = self.constant_size(location)?;
        let (mut parts, mut done, mut attempts) = (Vec::new(), 0, 0);
        while done < size {
            let rest = self.part_of(location, done, None);
            let (part, length) = loads.iter().find_map(|&(its, its_version, lane)| {
                let first_byte = self.part_of(rest, 0, Some(1));
                let Some(Overlap::Within(offset)) = self.plain_overlap(first_byte, its) else {
                    return None;
                };
                let length = (self.constant_size(its)? - offset).min(size - done);
                let relevant = Extent {
                    location: Some(self.part_of(rest, 0, Some(length))),
                    ..*extent
                };
                attempts += usize::from(its_version != version);
                let is_same = its_version == version
                    || attempts <= MAX_COMPARED
                        && self.has_same_memory([its_version, version], &relevant);
                // A part of a value from memory need not have the provenance of the whole.
                let is_exact = length == self.constant_size(its)? && length == size;
                let provenance = if is_exact {
                    lane.provenance
                } else {
                    self.memory.no_object
                };
                is_same.then(|| {
                    (
                        Lane {
                            provenance,
                            ..self.bits_in_memory_order(
                                &[lane],
                                8 * offset as u32,
                                8 * length as u32,
                            )
                        },
                        length,
                    )
                })
            })?;
            parts.push(part);
            done += length;
        }
        let is_pointer = self
            .current
            .is_some_and(|id| self.function().values[id].ty.has_pointer());
        let lane = self.bits_in_memory_order(&parts, 0, 8 * size as u32);
        (!is_pointer || lane.provenance != self.memory.no_object).then_some(lane)
    }

    pub(super) fn store(
        &mut self,
        stored: ValueId,
        access: &ir::Access,
        value: &Value,
        pointer: Lane,
    ) -> Result<(), Stop> {
        self.store_as(&self.function().values[stored].ty, access, value, pointer)
    }

    fn store_as(
        &mut self,
        ty: &Type,
        access: &ir::Access,
        value: &[Lane],
        pointer: Lane,
    ) -> Result<(), Stop> {
        let pointer = self.require_defined(pointer)?;
        self.capture_by_store(value)?;
        let (pieces, size) = access.pieces(ty);
        let mut parts = Vec::from_iter(
            Self::padding(&pieces, size)
                .into_iter()
                .map(|gap| (gap, Content::Undef)),
        );
        for piece in pieces {
            if piece.bits() > MAX_WIDTH {
                return Err(Stop::Unsupported("an integer of more than 128 bits"));
            }
            let mut lane = self.bits_in_memory_order(&value[piece.lanes.clone()], 0, piece.bits());
            if !piece.bits().is_multiple_of(8) {
                lane.bits = self
                    .words
                    .apply("padded", 8 * piece.size() as u32, &[lane.bits]);
            }
            parts.push(((piece.offset, piece.size()), Content::Scalar(lane)));
        }
        for (range, content) in parts {
            let access = self.access_at(pointer, range, AccessKind::Write, access.align);
            let extent = self.access(&access)?;
            self.write(extent, content);
        }
        Ok(())
    }

    pub(in crate::rung::smt::simulation) fn write(&mut self, extent: Extent, content: Content) {
        let may_be_undef = match content {
            Content::Scalar(lane) | Content::Repeated(lane) => self.may_be_undef(lane),
            Content::Undef => true,
            Content::Copied { from, .. } => from.pointees.as_set() & self.state.uninitialised != 0,
        };
        if let (true, Content::Copied { from, .. }) = (may_be_undef, content) {
            self.memory.copied_uninitialised |= from.pointees.as_set() & self.state.uninitialised;
        }
        if may_be_undef {
            self.state.uninitialised |= self.widened(extent.pointees).as_set();
        } else if extent
            .location
            .is_some_and(|it| self.is_whole_stack_object(it))
        {
            self.state.uninitialised &= !extent.pointees.tracked;
        }
        self.memory.written.push((self.side, extent));
        self.change(
            self.memory.objects.region_of(extent.pointees),
            Change::Write(extent, content),
        );
        self.share_versions();
    }

    fn is_whole_stack_object(&self, location: Location) -> bool {
        let objects = &self.memory.objects;
        let is_whole = |it: &Bounds| (it.start, Some(it.size)) == (location.address, location.size);
        objects
            .bounds
            .get(&location.provenance)
            .is_some_and(is_whole)
            && objects
                .locals
                .iter()
                .any(|it| it.provenance == location.provenance)
    }

    pub(in crate::rung::smt::simulation) fn change(&mut self, region: usize, change: Change) {
        let version = &mut self.state.memory[region];
        *version = self.memory.log.change(&mut self.words, *version, change);
    }

    /// One conditional access for each lane. The mask must be defined, as for a branch.
    pub(super) fn masked_access(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        let is_store = instruction.op == MemoryOp::MaskedStore;
        let (pointer_at, data_at, vector) = if is_store {
            (1, 0, instruction.operands[0])
        } else {
            (0, 2, id)
        };
        let function = self.function();
        let element = function.values[vector].ty.element();
        let is_gather = function.values[instruction.operands[pointer_at]]
            .ty
            .is_vector();
        let size = ir::Access::default().size_of(element);
        let is_tail = instruction.site.as_ref().is_some_and(|it| it.is_tail);
        let reaches_stack =
            self.pointees_of_all(&operands[pointer_at]).tracked & self.memory.objects.stack != 0;
        self.require_true(
            Obligation::Tail,
            !(self.is_following() && is_tail && reaches_stack),
        )?;
        let mut result = Value::new();
        for (index, &data) in operands[data_at].iter().enumerate() {
            let is_enabled = self.require_defined(operands[pointer_at + 1][index])?.bits;
            let (base, offset) = if is_gather {
                (index, 0)
            } else {
                (0, index as u64 * size)
            };
            let base = operands[pointer_at][base];
            let pointer = Lane {
                bits: self.words.offset(base.bits, offset.into()),
                ..base
            };
            let access =
                ir::Access::aligned(common_alignment(instruction.align_of(pointer_at), offset));
            if is_store {
                self.only_if(is_enabled, |this| {
                    this.store_as(element, &access, &[data], pointer)
                })?;
            } else {
                let loaded =
                    self.only_if(is_enabled, |this| this.load_as(element, &access, pointer))?;
                result.push(loaded.map_or(data, |it| self.either_lane(is_enabled, it[0], data)));
            }
        }
        Ok(result)
    }

    /// A copy or a fill. With a length of 0, nothing is required of the pointers.
    pub(super) fn transfer(
        &mut self,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<(), Stop> {
        let width = self.memory.objects.pointer_bits;
        let length = self.require_defined(operands[2][0])?;
        if self.words.width(length.bits) > width {
            return Err(Stop::Unsupported("a length that is wider than a pointer"));
        }
        let size = self.extension(length, Sign::Unsigned, width);
        let is_empty = self.words.is_zero(size);
        let has_bytes = self.words.not(is_empty);
        self.only_if(has_bytes, |this| {
            let content = match instruction.op {
                MemoryOp::Fill if this.is_undef_constant(operands[1][0].bits) => Content::Undef,
                MemoryOp::Fill => Content::Repeated(operands[1][0]),
                _ => {
                    let from =
                        this.transferred(instruction, operands[1][0], size, AccessKind::Read)?;
                    Content::Copied {
                        version: this.state.memory[this.memory.objects.region_of(from.pointees)],
                        from,
                    }
                }
            };
            let to = this.transferred(instruction, operands[0][0], size, AccessKind::Write)?;
            if let (MemoryOp::Copy, Content::Copied { from, .. }) = (&instruction.op, content) {
                this.check_copy_overlap(to, from)?;
            }
            this.write(to, content);
            Ok(())
        })?;
        Ok(())
    }

    fn transferred(
        &mut self,
        instruction: &MemoryInstruction,
        pointer: Lane,
        size: Word,
        kind: AccessKind,
    ) -> Result<Extent, Stop> {
        let pointer = self.require_defined(pointer)?;
        let location = Location {
            provenance: pointer.provenance,
            address: pointer.bits,
            size: Some(size),
        };
        let is_tail = instruction.site.as_ref().is_some_and(|it| it.is_tail);
        let access = Access {
            is_tail,
            ..Access::new(location, kind, 1, self.current_tags())
        };
        if let (false, Some(length)) = (self.is_following(), self.constant_size(location)) {
            for (bytes, part) in instruction.aliasing().parts(length) {
                let tags: Tags = self.memory.tags.intern(part.aliasing());
                let location = self.part_of(location, bytes.start, Some(bytes.end - bytes.start));
                self.access(&Access {
                    location,
                    tags,
                    ..access
                })?;
            }
        }
        self.access_bytes(&access)
    }

    /// The two ranges of `llvm.memcpy` must be equal or disjoint.
    fn check_copy_overlap(&mut self, to: Extent, from: Extent) -> Result<(), Stop> {
        let (Some(first), Some(second), true) = (
            to.location,
            from.location,
            to.pointees.overlaps(from.pointees),
        ) else {
            return Ok(());
        };
        let are_equal = self.words.equal(first.address, second.address);
        let are_disjoint = self.are_disjoint(first, second);
        let is_allowed = self.words.or(are_equal, are_disjoint);
        self.undefined_unless(Obligation::Defined, is_allowed)
    }
}
