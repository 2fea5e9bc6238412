//! The instructions that go through pointers.

use super::blocks::{Property, at_most, is_number, number, resized, truth};
use super::escapes::Route;
use super::log::Change;
use super::pointers::Pointer;
use super::reading::{Chunk, Purpose, Query, overlap};
use crate::ir::{
    Access, ApproximationKind, Bundle, FIRST_PRIVATE, MemoryInstruction, MemoryOp, PROVENANCE_BITS,
    Piece, Scalar, Side, Type, ValueId,
};
use crate::rung::evidence::Topic;
use crate::rung::smt::encode::values::{Lane, Origin, Reads, Value};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, fold};

/// A tidy world has no longer copy or fill, so that the model is quick to replay it.
const LONGEST_WISHED: u64 = 4096;

fn nothing() -> Value {
    Value {
        lanes: Default::default(),
        reads: Reads::new(),
    }
}

impl Encoder<'_> {
    pub(in crate::rung::smt::encode) fn memory(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let function = self.function;
        let ty = &function.values[id].ty;
        match &instruction.op {
            MemoryOp::Global(at) => {
                let ((terms, world), space) = (self.parts(), function.globals[*at].space);
                let number = world.scope.objects.blocks[world.side][*at];
                let block = terms.constant(crate::ir::OBJECT_BITS, number);
                let start = world.outside.property(terms, Property::Start(space), block);
                return Ok(Value::of(
                    Pointer::to_block(terms, number, start, space).bits(terms),
                ));
            }
            MemoryOp::Members => {
                let (members, reads) = self.read_in_turn(operands, false)?;
                return Ok(Value {
                    lanes: members.into_iter().flat_map(|own| own.lanes).collect(),
                    reads,
                });
            }
            MemoryOp::Same | MemoryOp::ThreadLocal => return Ok(operands[0].clone()),
            MemoryOp::Alloca { .. } => return self.alloca(id, instruction, &operands[0]),
            MemoryOp::Allocate { .. } => return self.allocate(id, instruction, operands),
            MemoryOp::Load(access) => {
                let from = self.address(instruction.operands[0], &operands[0])?;
                return self.load(from, ty, access);
            }
            MemoryOp::MaskedLoad | MemoryOp::MaskedStore => {
                return self.masked(id, instruction, operands);
            }
            MemoryOp::Store(access) => {
                let to = self.address(instruction.operands[1], &operands[1])?;
                self.check_access(
                    to,
                    access
                        .pieces(&function.values[instruction.operands[0]].ty)
                        .1,
                    access,
                    true,
                );
                self.store(
                    to,
                    &function.values[instruction.operands[0]].ty,
                    &operands[0],
                    access,
                    self.is_wholly_undef(instruction.operands[0]),
                )?;
            }
            MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill => {
                self.transfer(instruction, operands)?
            }
            MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd => {
                self.lifetime(instruction, &operands[0])
            }
            MemoryOp::Free(family) => self.free(*family, instruction.operands[0], operands)?,
            MemoryOp::Assume(bundles) => self.assume(bundles, instruction, operands)?,
            MemoryOp::TailCall { looks_elsewhere } => {
                self.doubt_tail(&instruction.operands, operands, *looks_elsewhere)
            }
            MemoryOp::Marker => {}
            MemoryOp::Violation(_) => {
                self.violation(instruction.operands.first().zip(operands.first()))
            }
            _ => return self.on_addresses(id, instruction, operands),
        }
        Ok(nothing())
    }

    /// An operand that depends on undef may or may not be zero, and is left to the model.
    fn violation(&mut self, unless_zero: Option<(&ValueId, &Value)>) {
        let Some((id, value)) = unless_zero else {
            return self.undefined_if(TRUE);
        };
        let (lane, space) = (value.lanes[0], self.function.values[*id].ty.space());
        let bits = space.map_or(lane.bits, |space| {
            self.terms.field(lane.bits, 0, space.bits)
        });
        let is_zero = is_number(self.terms, bits, 0);
        let is_excused = self.terms.any(&[is_zero, lane.poison]);
        let wavers = self.choices.reads_undef(self.terms, is_excused);
        let is_unsure = self.terms.any(&[is_excused, wavers]);
        self.require(is_unsure);
        self.world().effects.is_approximate |= wavers != FALSE;
        if self.world().side == Side::Target {
            self.doubt(ApproximationKind::Attribute, wavers);
        }
    }

    /// For each lane of a constant, whether it is `undef`.
    fn is_wholly_undef(&self, id: ValueId) -> Vec<bool> {
        match &self.function.values[id].definition {
            crate::ir::Definition::Constant(lanes) => {
                lanes.iter().map(|own| *own == Scalar::Undef).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn require(&mut self, condition: Term) {
        let fails = self.terms.not(condition);
        self.undefined_if(fails);
    }

    /// A pointer that must be well defined.
    pub(super) fn address(&mut self, id: ValueId, value: &Value) -> Result<Pointer, Failure> {
        let lane = self.require_defined(value)?.lanes[0];
        Ok(self.pointer(lane, self.space_of(id)))
    }

    /// Does `work` as if it were in a block of its own, which is reached where the condition holds.
    pub(super) fn only_if<T>(&mut self, condition: Term, work: impl FnOnce(&mut Self) -> T) -> T {
        let (reached, before) = (self.reached, self.world().state.clone());
        self.reached = self.terms.all(&[reached, condition]);
        let result = work(self);
        let ((terms, world), skips) = (self.parts(), condition);
        let skips = terms.not(skips);
        if skips != FALSE {
            world.state.merge(terms, &mut world.outside, skips, &before);
        }
        self.reached = reached;
        result
    }

    /// A stack block may be read when it is dead.
    pub(super) fn is_dereferenceable(&mut self, pointer: Pointer, length: Term) -> Term {
        let (length, fits) = self.length(length, pointer.space);
        let (terms, world) = self.parts();
        let is_on_stack = world
            .outside
            .property(terms, Property::IsOnStack, pointer.block);
        let is_alive = if is_on_stack == TRUE {
            TRUE
        } else {
            world
                .outside
                .is_alive(terms, world.state.memory, pointer.block)
        };
        let conditions = [
            fits,
            world.outside.is_within(terms, pointer, length),
            terms.any(&[is_on_stack, is_alive]),
        ];
        terms.all(&conditions)
    }

    /// Undefined unless the bytes may be accessed.
    fn check_bytes(&mut self, pointer: Pointer, length: Term, access: &Access, writes: bool) {
        let (is_aligned, is_valid) = (
            pointer.is_aligned(self.terms, access.align),
            self.is_dereferenceable(pointer, length),
        );
        self.require(is_aligned);
        self.require(is_valid);
        if writes {
            let (terms, world) = self.parts();
            let is_writable = world
                .outside
                .property(terms, Property::Writable, pointer.block);
            let is_alive = world
                .outside
                .is_alive(terms, world.state.memory, pointer.block);
            self.require(is_writable);
            self.require(is_alive);
        }
        let length = resized(self.terms, length, pointer.space.bits);
        self.touch(pointer, length, access, writes);
    }

    fn check_access(&mut self, pointer: Pointer, size: u64, access: &Access, writes: bool) {
        if size > 0 {
            let length = self.terms.constant(u64::BITS, size);
            self.check_bytes(pointer, length, access, writes);
        }
    }

    /// What is known of the alignment of one piece.
    fn of_piece(access: &Access, offset: u64) -> Access {
        Access {
            align: 1 << (access.align | offset).trailing_zeros(),
            offsets: Default::default(),
            aliasing: access.aliasing.clone(),
        }
    }

    /// The bits that fill the last byte of a piece of `bits` bits.
    fn padding(&mut self, bits: u32) -> Option<Term> {
        let (terms, world) = self.parts();
        (!bits.is_multiple_of(8)).then(|| {
            let byte = world.outside.variable(terms, Topic::Padding, &[], 8, 0);
            terms.extract(0, 8 - bits % 8, byte)
        })
    }

    fn load(&mut self, from: Pointer, ty: &Type, access: &Access) -> Result<Value, Failure> {
        let (pieces, size) = access.pieces(ty);
        self.check_access(from, size, access, false);
        let mut value = Value {
            lanes: Default::default(),
            reads: self.world().stored_reads.clone(),
        };
        for piece in pieces {
            let (terms, world) = self.parts();
            let (from, access) = (
                from.plus(terms, piece.offset),
                Self::of_piece(access, piece.offset),
            );
            let query = Query {
                from,
                size: piece.size(),
                access,
                exclusive: world.exclusive_tags(),
                purpose: Purpose::Run,
            };
            let mut chunk = world.outside.read(terms, world.state.memory, &query);
            self.note_read(&query, false);
            let is_unreadable = self.is_unreadable(from, piece.size());
            chunk.poison = self.terms.any(&[chunk.poison, is_unreadable]);
            if piece.element.space().is_none() {
                self.expose_stashed(&query);
            }
            let bits = self.unpacked(chunk, &piece, &mut value.reads);
            let (count, width) = (piece.lanes.len() as u32, piece.element.width());
            let place = |at: u32| {
                width
                    * if self.function.platform.big_endian {
                        count - 1 - at
                    } else {
                        at
                    }
            };
            let places: Vec<u32> = (0..count).map(place).collect();
            value.lanes.extend(places.into_iter().map(|low| Lane {
                bits: self.terms.extract(low, width, bits),
                poison: chunk.poison,
            }));
            self.charge()?;
        }
        Ok(self.choices.part(self.terms, &value, &value.lanes))
    }

    /// The bits of a piece, with a read of undef in the place of each that is not defined.
    fn unpacked(&mut self, chunk: Chunk, piece: &Piece<'_>, reads: &mut Reads) -> Term {
        let (bits, padding) = (piece.bits(), self.padding(piece.bits()));
        let [mut data, mut undef] =
            [chunk.data, chunk.undef].map(|term| self.terms.extract(0, bits, term));
        if let Some(padding) = padding {
            let found = self
                .terms
                .extract(bits, self.terms.width(padding), chunk.data);
            let (is_own, all) = (
                self.terms.equal(found, padding),
                self.terms.constant(bits, fold::ones(bits)),
            );
            undef = self.terms.ite(is_own, undef, all);
        }
        if piece.element.space().is_some() {
            data = self.terms.binary(Operator::Concat, chunk.provenance, data);
        }
        if number(self.terms, undef) == Some(0) {
            return data;
        }
        let (width, all) = (
            self.terms.width(data),
            self.terms.constant(bits, fold::ones(bits)),
        );
        let (read, terms) = (
            self.choices
                .another_read(self.terms, Origin::Constant(width), reads),
            &mut *self.terms,
        );
        let (is_all, is_none, mask) = (
            terms.equal(undef, all),
            is_number(terms, undef, 0),
            resized(terms, undef, width),
        );
        let others = terms.not(mask);
        let [new, kept] = [(read, mask), (data, others)]
            .map(|(own, mask)| terms.binary(Operator::And, own, mask));
        let is_mixed = |own: &Term| {
            terms
                .value(*own)
                .is_none_or(|own| !own.is_zero() && *own != fold::ones(bits))
        };
        let leaves = terms.reachable(&[undef], |own| {
            terms[own].operator == Operator::Ite && terms.width(own) == bits
        });
        let may_be_mixed = bits == 1
            || leaves
                .iter()
                .filter(|own| terms.width(**own) == bits && terms[**own].operator != Operator::Ite)
                .any(is_mixed);
        let mixed = if may_be_mixed {
            terms.binary(Operator::Or, new, kept)
        } else {
            read
        };
        let some = terms.ite(is_all, read, mixed);
        terms.ite(is_none, data, some)
    }

    /// The value with reads of its own, which no other stored value shares.
    fn kept(&mut self, value: &Value) -> Result<Value, Failure> {
        let earlier = std::mem::take(&mut self.world().stored_reads);
        let value = self.choices.after(self.terms, value, &earlier)?;
        self.world().stored_reads = value.reads.clone();
        Ok(value)
    }

    pub(super) fn change(&mut self, change: Change) {
        let world = self.world();
        world.state.memory = world.outside.log.after(world.state.memory, change);
    }

    /// Writes without a check. `undef` marks the lanes that are the constant.
    pub(super) fn store(
        &mut self,
        to: Pointer,
        ty: &Type,
        value: &Value,
        access: &Access,
        undef: Vec<bool>,
    ) -> Result<(), Failure> {
        let ((pieces, size), value) = (access.pieces(ty), self.kept(value)?);
        if pieces.iter().map(Piece::size).sum::<u64>() < size {
            let (length, byte) = (
                Some(self.terms.constant(to.space.bits, size)),
                Chunk::undef(self.terms, 8),
            );
            self.change(Change::Fill { to, length, byte });
        }
        for piece in pieces {
            let mut lanes = value.lanes[piece.lanes.clone()].to_vec();
            let poison = self
                .terms
                .any(&lanes.iter().map(|own| own.poison).collect::<Vec<Term>>());
            let (chunk, shown) = match piece.element.space() {
                _ if undef
                    .get(piece.lanes.clone())
                    .is_some_and(|own| !own.contains(&false)) =>
                {
                    (Chunk::undef(self.terms, 8 * piece.size() as u32), None)
                }
                Some(space) => {
                    let pointer = self.pointer(lanes[0], space);
                    self.stash_or_escape((pointer, poison), to);
                    let (terms, world) = self.parts();
                    let (provenance, none) = (
                        pointer.provenance(terms),
                        terms.constant(PROVENANCE_BITS, 0u8),
                    );
                    let is_null = world.outside.is_invalid_null(terms, pointer);
                    (
                        Chunk {
                            provenance,
                            ..Chunk::plain(terms, pointer.address, poison)
                        },
                        Some(terms.ite(is_null, none, provenance)),
                    )
                }
                None => {
                    if !self.function.platform.big_endian {
                        lanes.reverse();
                    }
                    let parts = self
                        .padding(piece.bits())
                        .into_iter()
                        .chain(lanes.iter().map(|own| own.bits));
                    let data =
                        parts.reduce(|high, low| self.terms.binary(Operator::Concat, high, low));
                    (
                        Chunk::plain(self.terms, data.expect("a piece has a lane"), poison),
                        None,
                    )
                }
            };
            let (to, access) = (
                to.plus(self.terms, piece.offset),
                Self::of_piece(access, piece.offset),
            );
            self.change(Change::Store {
                to,
                chunk,
                shown: shown.unwrap_or(chunk.provenance),
                access,
            });
            self.charge()?;
        }
        Ok(())
    }

    pub(super) fn is_private(&self, pointer: Pointer) -> bool {
        self.terms
            .bounds(pointer.block)
            .is_some_and(|(least, _)| least >= FIRST_PRIVATE.into())
    }

    pub(super) fn may_be_private(&self, pointer: Pointer) -> bool {
        self.terms
            .bounds(pointer.block)
            .is_none_or(|(_, most)| most >= FIRST_PRIVATE.into())
    }

    /// Whatever is in a private block may now be known outside.
    pub(super) fn copy(&mut self, to: Pointer, from: Pointer, length: Term) {
        if !self.is_private(to) && self.may_be_private(from) {
            self.world()
                .stashed
                .clone()
                .into_iter()
                .for_each(|(pointer, condition)| {
                    self.escape_unless_poison(pointer, condition, Route::Stored)
                });
        }
        let exclusive = self.world().exclusive_tags();
        self.note_read(
            &Query {
                from,
                size: 1,
                access: Access::aligned(1),
                exclusive,
                purpose: Purpose::Run,
            },
            true,
        );
        self.change(Change::Copy {
            to,
            from,
            length,
            exclusive,
        });
    }

    /// One side of a copy or a fill, and each field that `!tbaa.struct` gives it.
    fn check_transferred(
        &mut self,
        instruction: &MemoryInstruction,
        pointer: Pointer,
        length: Term,
        writes: bool,
    ) {
        self.check_bytes(
            pointer,
            length,
            &Access::of_intrinsic(instruction, 1),
            writes,
        );
        let (aliasing, known) = (instruction.aliasing(), number(self.terms, length));
        if aliasing.fields.is_some() && known.is_none() && self.world().side == Side::Target {
            self.doubt(ApproximationKind::TypeTag, TRUE);
        }
        for (bytes, access) in aliasing.parts(known.unwrap_or(0)) {
            let (start, length) = (
                pointer.plus(self.terms, bytes.start),
                self.terms
                    .constant(pointer.space.bits, bytes.end - bytes.start),
            );
            self.touch(start, length, &access, writes);
        }
    }

    fn transfer(
        &mut self,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<(), Failure> {
        let wide = self.require_defined(&operands[2])?.lanes[0].bits;
        let (is_empty, longest) = (
            is_number(self.terms, wide, 0),
            self.terms.constant(
                self.terms.width(wide),
                LONGEST_WISHED.min((1 << self.terms.width(wide).min(32)) - 1),
            ),
        );
        let (is_short, unreached) = (
            at_most(self.terms, wide, longest),
            self.terms.not(self.reached),
        );
        let wish = self.terms.any(&[
            unreached,
            is_short,
            truth(number(self.terms, wide).is_some()),
        ]);
        self.world().outside.wishes.push(wish);
        let has_bytes = self.terms.not(is_empty);
        self.only_if(has_bytes, |this| {
            let to = this.address(instruction.operands[0], &operands[0])?;
            let (length, mut pointers) = (resized(this.terms, wide, to.space.bits), vec![to]);
            if instruction.op == MemoryOp::Fill {
                this.check_transferred(instruction, to, wide, true);
                let lane = this.kept(&operands[1])?.lanes[0];
                let is_undef = this.is_wholly_undef(instruction.operands[1]) == [true];
                let byte = if is_undef {
                    Chunk::undef(this.terms, 8)
                } else {
                    Chunk::plain(this.terms, lane.bits, lane.poison)
                };
                this.change(Change::Fill {
                    to,
                    length: Some(length),
                    byte,
                });
            } else {
                let from = this.address(instruction.operands[1], &operands[1])?;
                this.check_transferred(instruction, from, wide, false);
                this.check_copied(from, wide);
                this.check_transferred(instruction, to, wide, true);
                if instruction.op == MemoryOp::Copy && to.space == from.space {
                    let (same_block, differ) = (
                        this.terms.equal(to.block, from.block),
                        this.terms.distinct(to.address, from.address),
                    );
                    let overlaps = overlap(
                        this.terms,
                        same_block,
                        [(to.address, length), (from.address, length)],
                    );
                    let overlaps = this.terms.all(&[overlaps, differ]);
                    this.undefined_if(overlaps);
                }
                this.copy(to, from, length);
                pointers.push(from);
            }
            pointers
                .into_iter()
                .for_each(|pointer| this.check_tail(instruction, pointer));
            Ok(())
        })
    }

    /// An intrinsic that is marked `tail` does not use the stack.
    fn check_tail(&mut self, instruction: &MemoryInstruction, pointer: Pointer) {
        if instruction.site.as_ref().is_some_and(|site| site.is_tail) {
            let (terms, world) = self.parts();
            let is_on_stack = world
                .outside
                .property(terms, Property::IsOnStack, pointer.block);
            self.undefined_if(is_on_stack);
        }
    }

    /// Each lane is an access of its own. One whose mask is not well defined is undefined, as a branch on it would be.
    fn masked(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let (function, first) = (
            self.function,
            usize::from(instruction.op == MemoryOp::MaskedStore),
        );
        let element = function.values[if first == 0 {
            id
        } else {
            instruction.operands[0]
        }]
        .ty
        .element();
        let (align, size) = (
            instruction.align_of(first),
            Access::default().pieces(element).1,
        );
        let (mask, mut result) = (self.require_defined(&operands[first + 1])?, nothing());
        let is_scattered = function.values[instruction.operands[first]].ty.is_vector();
        for (at, enabled) in mask.lanes.iter().enumerate() {
            let mut lane = |operand: usize, at: usize| {
                self.choices.part(
                    self.terms,
                    &operands[operand],
                    &operands[operand].lanes[at..=at],
                )
            };
            let (pointer, data) = (
                lane(first, if is_scattered { at } else { 0 }),
                lane(if first == 0 { 2 } else { 0 }, at),
            );
            let offset: u64 = if is_scattered { 0 } else { at as u64 * size };
            let access = Self::of_piece(&Access::of_intrinsic(instruction, align), offset);
            let loaded = self.only_if(enabled.bits, |this| {
                let pointer = this
                    .address(instruction.operands[first], &pointer)?
                    .plus(this.terms, offset);
                this.check_tail(instruction, pointer);
                if first == 0 {
                    return this.load(pointer, element, &access);
                }
                this.check_access(pointer, size, &access, true);
                this.store(pointer, element, &data, &access, Vec::new())
                    .map(|()| nothing())
            })?;
            if first == 0 {
                let own = Value::either(self.terms, enabled.bits, &loaded, &data);
                let own = self.choices.after(self.terms, &own, &result.reads)?;
                (result.reads, _) = (own.reads, result.lanes.extend(own.lanes));
            }
        }
        Ok(result)
    }

    fn assume(
        &mut self,
        bundles: &[(Bundle, usize)],
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<(), Failure> {
        let mut next: usize = 1;
        for (kind, count) in bundles {
            let (id, own) = (
                instruction.operands.get(next),
                &operands[next..next + count],
            );
            next += count;
            let defined = own
                .iter()
                .filter(|_| !matches!(kind, Bundle::Ignore | Bundle::Cold))
                .map(|own| self.require_defined(own));
            let own: Vec<Value> = defined.collect::<Result<_, _>>()?;
            let (Some(id), Bundle::Align | Bundle::NonNull | Bundle::Dereferenceable) = (id, kind)
            else {
                continue;
            };
            let pointer = self.pointer(own[0].lanes[0], self.space_of(*id));
            let is_null = is_number(self.terms, pointer.address, 0);
            let holds = match kind {
                Bundle::NonNull => self.terms.not(is_null),
                Bundle::Dereferenceable => {
                    let ways = [
                        is_number(self.terms, own[1].lanes[0].bits, 0),
                        self.is_dereferenceable(pointer, own[1].lanes[0].bits),
                    ];
                    self.terms.any(&ways)
                }
                _ => {
                    let terms = &mut *self.terms;
                    let [address, align] = [pointer.address, own[1].lanes[0].bits]
                        .map(|term| resized(terms, term, u64::BITS));
                    let offset = own
                        .get(2)
                        .map(|own| resized(terms, own.lanes[0].bits, u64::BITS));
                    let (address, mask) = (
                        offset.map_or(address, |own| terms.binary(Operator::Sub, address, own)),
                        super::blocks::plus(terms, align, u64::MAX),
                    );
                    let [low, extra] =
                        [address, align].map(|term| terms.binary(Operator::And, term, mask));
                    let [is_aligned, is_power, is_zero] =
                        [low, extra, align].map(|term| is_number(terms, term, 0));
                    let is_some = terms.not(is_zero);
                    let is_power = terms.all(&[is_power, is_some]);
                    terms.ite(is_power, is_aligned, is_null)
                }
            };
            self.require(holds);
        }
        Ok(())
    }
}
