//! Pointers as terms, and the instructions that compute them without going through them.

use super::blocks::{at_most, is_number, number, resized};
use super::escapes::Route;
use super::{Outside, Secret};
use crate::ir::{
    FIRST_LOCAL, Flag, Flags, MemoryInstruction, MemoryOp, OBJECT_BITS, OffsetFlags, Op,
    PROVENANCE_BITS,
};
use crate::ir::{Space, Stride, TAG_BITS, Type, Usage, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::smt::encode::values::{Lane, Value};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use std::collections::BTreeMap;

/// The bits that number the blocks from outside.
pub const OUTSIDE_BITS: u32 = FIRST_LOCAL.ilog2();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub tag: Term,
    pub block: Term,
    pub address: Term,
    pub space: Space,
}

impl Pointer {
    pub fn of(terms: &mut Terms, bits: Term, space: Space) -> Pointer {
        let (provenance, address) = (
            terms.field(bits, space.bits, PROVENANCE_BITS),
            terms.field(bits, 0, space.bits),
        );
        Pointer::with_provenance(terms, provenance, address, space)
    }

    pub fn with_provenance(
        terms: &mut Terms,
        provenance: Term,
        address: Term,
        space: Space,
    ) -> Pointer {
        Pointer {
            tag: terms.field(provenance, OBJECT_BITS, TAG_BITS),
            block: terms.field(provenance, 0, OBJECT_BITS),
            address,
            space,
        }
    }

    pub fn provenance(self, terms: &mut Terms) -> Term {
        terms.binary(Operator::Concat, self.tag, self.block)
    }

    pub fn bits(self, terms: &mut Terms) -> Term {
        let provenance = self.provenance(terms);
        terms.binary(Operator::Concat, provenance, self.address)
    }

    pub fn to_block(terms: &mut Terms, block: u32, address: Term, space: Space) -> Pointer {
        Pointer {
            tag: terms.constant(TAG_BITS, 0u8),
            block: terms.constant(OBJECT_BITS, block),
            address,
            space,
        }
    }

    pub fn plus(self, terms: &mut Terms, offset: u64) -> Pointer {
        Pointer {
            address: super::blocks::plus(terms, self.address, offset),
            ..self
        }
    }

    pub fn is_aligned(self, terms: &mut Terms, align: u64) -> Term {
        if align <= 1 {
            return TRUE;
        }
        let low = terms.extract(0, align.ilog2().min(self.space.bits), self.address);
        is_number(terms, low, 0)
    }

    /// With `low` in the place of the bits of its address that an index reaches.
    fn with_low(self, terms: &mut Terms, low: Term) -> Pointer {
        let Space {
            bits, index_bits, ..
        } = self.space;
        let high =
            (index_bits < bits).then(|| terms.extract(index_bits, bits - index_bits, self.address));
        Pointer {
            address: high.map_or(low, |high| terms.binary(Operator::Concat, high, low)),
            ..self
        }
    }
}

impl Outside {
    /// A provenance that comes from outside. It names a local block or a parameter only if that has escaped, and
    /// `escaped` gives each of those with its condition and, for a parameter, its block.
    pub(super) fn foreign(&mut self, terms: &mut Terms, raw: Term, escaped: &Escaped) -> Term {
        let low = terms.extract(0, OUTSIDE_BITS, raw);
        let (mut block, mut tag) = (
            terms.extend(Operator::ZeroExtend, OBJECT_BITS, low),
            terms.constant(TAG_BITS, 0u8),
        );
        for (secret, (condition, home)) in escaped {
            let (own, at, wanted) = match secret {
                Secret::Block(number) => (&mut block, 0, *number),
                Secret::Tag(number) => (&mut tag, OBJECT_BITS, *number),
            };
            let (named, wanted) = (
                terms.extract(at, terms.width(*own), raw),
                terms.constant(terms.width(*own), wanted),
            );
            let mut conditions = vec![*condition, terms.equal(named, wanted)];
            let others = *own;
            conditions.extend(home.map(|home| terms.equal(home, block)));
            let is_it = terms.all(&conditions);
            *(if at == 0 { &mut block } else { &mut tag }) = terms.ite(is_it, wanted, others);
        }
        terms.binary(Operator::Concat, tag, block)
    }
}

pub type Escaped = BTreeMap<Secret, (Term, Option<Term>)>;

/// Whether a sum wraps around, with each operand read as signed or as unsigned, and the result like the first.
fn wraps(terms: &mut Terms, own: Term, step: Term, signs: [bool; 2]) -> Term {
    let (width, sum) = (terms.width(own), terms.binary(Operator::Add, own, step));
    let falls = terms.binary(
        if signs[0] {
            Operator::SLess
        } else {
            Operator::ULess
        },
        sum,
        own,
    );
    let is_negative = if signs[1] {
        terms.extract(width - 1, 1, step)
    } else {
        FALSE
    };
    terms.distinct(falls, is_negative)
}

impl Encoder<'_> {
    pub(super) fn pointer(&mut self, lane: Lane, space: Space) -> Pointer {
        Pointer::of(self.terms, lane.bits, space)
    }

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
    ) -> Result<Value, Failure> {
        let (operands, reads) = self.read_in_turn(operands, false)?;
        let mut result = Value {
            lanes: Default::default(),
            reads,
        };
        for at in 0..self.function.values[id].ty.lane_count() {
            let lanes: Vec<Lane> = operands
                .iter()
                .map(|own| own.lanes[at.min(own.lanes.len() - 1)])
                .collect();
            let (bits, poison) = self.on_address(id, instruction, &lanes);
            let poisons: Vec<Term> = lanes.iter().map(|own| own.poison).chain([poison]).collect();
            result.lanes.push(Lane {
                bits,
                poison: self.terms.any(&poisons),
            });
            self.charge()?;
        }
        Ok(result)
    }

    /// The bits of one lane, and the condition under which the instruction itself makes it poison.
    fn on_address(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        lanes: &[Lane],
    ) -> (Term, Term) {
        if instruction.op == MemoryOp::FromInteger {
            let is_constant = self.function.literal(instruction.operands[0]).is_some();
            self.world().effects.is_approximate |= !is_constant;
            return (
                self.with_owner(lanes[0].bits, self.space_of(id), is_constant),
                FALSE,
            );
        }
        let (space, width): (Space, u32) = (
            self.space_of(instruction.operands[0]),
            self.function.width(id),
        );
        let pointer = self.pointer(lanes[0], space);
        match &instruction.op {
            MemoryOp::Offset { flags, strides, .. } => {
                self.offset(pointer, *flags, strides, &lanes[1..])
            }
            MemoryOp::Compare(op, flags) => {
                let other = self.pointer(lanes[1], space);
                self.compare(*op, *flags, [pointer, other])
            }
            MemoryOp::Mask => {
                let low = self.terms.extract(0, space.index_bits, pointer.address);
                let low = self.terms.binary(Operator::And, low, lanes[1].bits);
                self.reveal(pointer, Usage::KEEPS_NO_ADDRESS);
                (pointer.with_low(self.terms, low).bits(self.terms), FALSE)
            }
            other => {
                self.reveal(pointer, Usage::KEEPS_NO_ADDRESS);
                if *other == MemoryOp::ToInteger {
                    self.escape(pointer, TRUE, Route::AsInteger);
                } else {
                    self.doubt_ptrtoaddr();
                }
                (resized(self.terms, pointer.address, width), FALSE)
            }
        }
    }

    fn with_owner(&mut self, integer: Term, space: Space, is_constant: bool) -> Term {
        let escaped = if is_constant {
            Escaped::new()
        } else {
            self.escaped()
        };
        let (terms, world) = self.parts();
        let address = resized(terms, integer, space.bits);
        let wide = resized(terms, address, world.outside.address_bits);
        let raw = world
            .outside
            .function(terms, Topic::Owner, &[wide], PROVENANCE_BITS);
        let (owner, none) = (
            world.outside.foreign(terms, raw, &escaped),
            terms.constant(PROVENANCE_BITS, 0u8),
        );
        let is_null = is_number(terms, address, 0);
        let provenance = terms.ite(is_null, none, owner);
        terms.binary(Operator::Concat, provenance, address)
    }

    fn compare(&mut self, op: Op, flags: Flags, pointers: [Pointer; 2]) -> (Term, Term) {
        let is_null = |terms: &Terms, own: Pointer| number(terms, own.address) == Some(0);
        let with_null = (0..2)
            .find(|at| is_null(self.terms, pointers[1 - at]))
            .map(|at| pointers[at]);
        let is_equality = matches!(op, Op::Eq | Op::Ne);
        let is_parameter = with_null.is_some_and(|own| {
            self.world()
                .parameters
                .iter()
                .any(|other| other.pointer.address == own.address)
        });
        let shown = if is_parameter && is_equality {
            Usage::KEEPS_NO_NULLNESS
        } else {
            Usage::KEEPS_NO_ADDRESS
        };
        pointers.into_iter().for_each(|own| self.reveal(own, shown));
        let (terms, world) = self.parts();
        let [a, b] = pointers.map(|own| terms.extract(0, own.space.index_bits, own.address));
        let (plain, is_negated) = match (op, with_null) {
            (Op::Eq | Op::Ne, Some(own)) if own.space.index_bits == own.space.bits => {
                (world.outside.is_null(terms, own), op == Op::Ne)
            }
            (Op::Eq | Op::Ne, _) => (terms.equal(a, b), op == Op::Ne),
            (Op::Ult | Op::Uge, _) => (terms.binary(Operator::ULess, a, b), op == Op::Uge),
            (Op::Ugt | Op::Ule, _) => (terms.binary(Operator::ULess, b, a), op == Op::Ule),
            (Op::Slt | Op::Sge, _) => (terms.binary(Operator::SLess, a, b), op == Op::Sge),
            _ => (terms.binary(Operator::SLess, b, a), op == Op::Sle),
        };
        let [own, other] = [a, b].map(|term| terms.extract(terms.width(term) - 1, 1, term));
        (
            if is_negated { terms.not(plain) } else { plain },
            if flags.has(Flag::SameSign) {
                terms.distinct(own, other)
            } else {
                FALSE
            },
        )
    }

    fn offset(
        &mut self,
        mut pointer: Pointer,
        flags: OffsetFlags,
        strides: &[Stride],
        indices: &[Lane],
    ) -> (Term, Term) {
        let ((terms, world), width) = (self.parts(), pointer.space.index_bits);
        let [is_inbounds, is_signed, is_unsigned] =
            [OffsetFlags::INBOUNDS, OffsetFlags::NUSW, OffsetFlags::NUW]
                .map(|own| flags.contains(own));
        let (mut poisons, mut steps, mut nonzero): (Vec<Term>, Vec<Term>, Vec<Term>) =
            Default::default();
        for (stride, index) in strides.iter().zip(indices) {
            let is_zero = is_number(terms, index.bits, 0);
            nonzero.push(terms.not(is_zero));
            let step = match *stride {
                Stride::Field(place) => terms.constant(width, place),
                Stride::Element(size) => scaled(
                    terms,
                    index.bits,
                    (size, width),
                    [is_signed, is_unsigned],
                    &mut poisons,
                ),
            };
            // Two small steps forward pass every check that their sum does, and no other.
            let small =
                |terms: &Terms, own: Term| number(terms, own).filter(|own| own >> (width - 2) == 0);
            match (
                steps.last().and_then(|own| small(terms, *own)),
                small(terms, step),
            ) {
                (_, Some(0)) => {}
                (Some(before), Some(own)) => {
                    *steps.last_mut().expect("it has one") = terms.constant(width, before + own)
                }
                _ => steps.push(step),
            }
        }
        let (none, mut total) = (terms.constant(pointer.space.bits, 0u8), None);
        let mut inside =
            Vec::from_iter(is_inbounds.then(|| world.outside.is_within(terms, pointer, none)));
        for step in steps {
            let low = terms.extract(0, width, pointer.address);
            // Between two addresses of one block, nothing wraps around but a negative step read as unsigned.
            if is_inbounds {
                poisons.extend(is_unsigned.then(|| terms.extract(width - 1, 1, step)));
            } else {
                poisons.extend(is_signed.then(|| wraps(terms, low, step, [false, true])));
                poisons.extend(is_unsigned.then(|| wraps(terms, low, step, [false, false])));
                poisons.extend(
                    total
                        .filter(|_| is_signed)
                        .map(|total| wraps(terms, total, step, [true, true])),
                );
                total = Some(total.map_or(step, |total| terms.binary(Operator::Add, total, step)));
            }
            let low = terms.binary(Operator::Add, low, step);
            pointer = pointer.with_low(terms, low);
            inside.extend(is_inbounds.then(|| world.outside.is_within(terms, pointer, none)));
        }
        let (moves, inside) = (terms.any(&nonzero), terms.all(&inside));
        let outside = terms.not(inside);
        poisons.push(terms.all(&[moves, outside]));
        (pointer.bits(terms), terms.any(&poisons))
    }

    /// Makes poison of each lane of a pointer or a vector of them that breaks its attributes, and is undefined if one
    /// is not as dereferenceable as they say.
    pub(in crate::rung::smt::encode) fn constrain_pointers(
        &mut self,
        mut value: Value,
        ty: &Type,
        attributes: &crate::ir::PointerAttributes,
    ) -> Result<Value, Failure> {
        let Some(space) = ty.space() else {
            return Ok(value);
        };
        for at in 0..value.lanes.len() {
            let pointer = self.pointer(value.lanes[at], space);
            let (terms, world) = self.parts();
            let (is_null, is_aligned) = (
                attributes
                    .nonnull
                    .then(|| world.outside.is_null(terms, pointer)),
                pointer.is_aligned(terms, attributes.align),
            );
            let is_misaligned = terms.not(is_aligned);
            value.lanes[at].poison = terms.any(&[
                value.lanes[at].poison,
                is_null.unwrap_or(FALSE),
                is_misaligned,
            ]);
        }
        let surely = attributes
            .dereferenceable
            .max(attributes.pointee.as_ref().map_or(0, |own| own.size));
        if surely == 0 && attributes.dereferenceable_or_null == 0 {
            return Ok(value);
        }
        let value = self.require_defined(&value)?;
        for lane in &value.lanes {
            let pointer = self.pointer(*lane, space);
            for (size, may_be_null) in [(surely, false), (attributes.dereferenceable_or_null, true)]
                .into_iter()
                .filter(|(size, _)| *size > 0)
            {
                let size = self.terms.constant(u64::BITS, size);
                let mut excuses = vec![self.is_dereferenceable(pointer, size)];
                let (terms, world) = self.parts();
                if attributes.writable {
                    let is_writable = world.outside.property(
                        terms,
                        super::blocks::Property::Writable,
                        pointer.block,
                    );
                    excuses[0] = terms.all(&[excuses[0], is_writable]);
                }
                excuses.extend(may_be_null.then(|| world.outside.is_null(terms, pointer)));
                let is_fine = terms.any(&excuses);
                self.require(is_fine);
            }
        }
        Ok(value)
    }

    /// A length of any width as one of an address, and the condition that it fits.
    pub(super) fn length(&mut self, length: Term, space: Space) -> (Term, Term) {
        let (width, narrow) = (
            self.terms.width(length),
            resized(self.terms, length, space.bits),
        );
        let most = self.terms.constant(
            width,
            crate::solver::terms::fold::ones(width.min(space.bits)),
        );
        (narrow, at_most(self.terms, length, most))
    }
}

/// An index times the size of an element, at the width of an index. The flags say which readings must not overflow.
fn scaled(
    terms: &mut Terms,
    index: Term,
    (size, width): (u64, u32),
    flags: [bool; 2],
    poisons: &mut Vec<Term>,
) -> Term {
    let own = terms.width(index);
    let narrow = if own > width {
        terms.extract(0, width, index)
    } else {
        terms.extend(Operator::SignExtend, width, index)
    };
    let factor = terms.constant(width, size);
    let checks = [
        (Operator::SignExtend, Operator::SMulOverflows),
        (Operator::ZeroExtend, Operator::UMulOverflows),
    ];
    for ((extend, overflows), _) in checks.into_iter().zip(flags).filter(|(_, is_set)| *is_set) {
        if own > width {
            let back = terms.extend(extend, own, narrow);
            poisons.push(terms.distinct(back, index));
        }
        let is_small =
            extend == Operator::SignExtend && own + (u64::BITS - size.leading_zeros()) <= width;
        poisons.extend((size > 1 && !is_small).then(|| terms.binary(overflows, narrow, factor)));
    }
    match size {
        1 => narrow,
        _ if size.is_power_of_two() => {
            let shift = terms.constant(width, size.ilog2());
            terms.binary(Operator::Shl, narrow, shift)
        }
        _ => terms.binary(Operator::Mul, narrow, factor),
    }
}
