//! The instructions that compute with pointers and access no memory: `getelementptr`, `icmp`,
//! `llvm.ptrmask`, and casts to and from integers.

use super::Memory;
use super::hooks::{EscapeRoute, Hooks};
use super::pointer::Pointer;
use super::reach::{Escaped, external_provenance};
use crate::ir::{
    AddressSpace, ApproximationKind, Flag, Flags, MemoryInstruction, MemoryOp, OffsetFlags, Op,
    PROVENANCE_BITS, Stride, Usage, ValueId,
};
use crate::rung::evidence::Topic;
use crate::rung::smt::bitvector::{as_u64, equals_constant, resized};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::{Lane, Value};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

/// The condition that `base + step` wraps around. `base` and the sum are signed if
/// `is_base_signed`, and `step` is signed if `is_step_signed`.
fn wraps(
    terms: &mut Terms,
    base: Term,
    is_base_signed: bool,
    step: Term,
    is_step_signed: bool,
) -> Term {
    let sum = terms.binary(Operator::Add, base, step);
    let less = if is_base_signed {
        Operator::SLess
    } else {
        Operator::ULess
    };
    let decreases = terms.binary(less, sum, base);
    let is_negative = if is_step_signed {
        terms.extract(terms.width(base) - 1, 1, step)
    } else {
        FALSE
    };
    terms.distinct(decreases, is_negative)
}

/// The byte offset `index * size` of one index of a `getelementptr`, in `width` bits. Adds to
/// `poisons` the conditions under which truncating the index or multiplying it violates `nusw` or
/// `nuw`.
fn scaled_index(
    terms: &mut Terms,
    index: Term,
    size: u64,
    width: u32,
    flags: OffsetFlags,
    poisons: &mut Vec<Term>,
) -> Term {
    let index_width = terms.width(index);
    let converted = if index_width > width {
        terms.extract(0, width, index)
    } else {
        terms.extend(Operator::SignExtend, width, index)
    };
    let factor = terms.constant(width, size);
    for (flag, extension, overflows) in [
        (
            OffsetFlags::NUSW,
            Operator::SignExtend,
            Operator::SMulOverflows,
        ),
        (
            OffsetFlags::NUW,
            Operator::ZeroExtend,
            Operator::UMulOverflows,
        ),
    ] {
        if !flags.contains(flag) {
            continue;
        }
        if index_width > width {
            let restored = terms.extend(extension, index_width, converted);
            poisons.push(terms.distinct(restored, index));
        }
        let always_fits =
            flag == OffsetFlags::NUSW && index_width + (u64::BITS - size.leading_zeros()) <= width;
        if size > 1 && !always_fits {
            poisons.push(terms.binary(overflows, converted, factor));
        }
    }
    match size {
        1 => converted,
        _ if size.is_power_of_two() => {
            let shift = terms.constant(width, size.ilog2());
            terms.binary(Operator::Shl, converted, shift)
        }
        _ => terms.binary(Operator::Mul, converted, factor),
    }
}

/// Appends the byte offset `step` to the offsets of a `getelementptr`. Two small non-negative
/// constants in a row are replaced by their sum, which passes the bounds and wrapping checks
/// exactly when both do.
fn push_step(terms: &mut Terms, steps: &mut Vec<Term>, step: Term, width: u32) {
    let as_small = |term: Term| as_u64(terms, term).filter(|bytes| bytes >> (width - 2) == 0);
    match (steps.last().copied().and_then(as_small), as_small(step)) {
        (_, Some(0)) => {}
        (Some(previous), Some(bytes)) => {
            steps.pop();
            steps.push(terms.constant(width, previous + bytes));
        }
        _ => steps.push(step),
    }
}

impl Memory<'_, '_> {
    /// Encodes an instruction that computes with a pointer, or with each lane of a vector of
    /// pointers, without accessing memory.
    pub(super) fn address_instruction(
        &mut self,
        hooks: &mut dyn Hooks,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let (operands, reads) = self
            .values
            .independent_operands(self.terms, operands, false)?;
        let mut result = Value {
            reads,
            ..Value::default()
        };
        for index in 0..self.values.function.values[id].ty.lane_count() {
            let lanes: Vec<Lane> = operands
                .iter()
                .map(|operand| operand.broadcast_lane(index))
                .collect();
            let mut lane = self.address_lane(hooks, id, instruction, &lanes);
            let poisons: Vec<Term> = lanes
                .iter()
                .chain([&lane])
                .map(|lane| lane.poison)
                .collect();
            lane.poison = self.terms.any(&poisons);
            result.lanes.push(lane);
            self.values.charge(self.terms)?;
        }
        Ok(result)
    }

    /// One lane of the result. Its poison condition covers only what the instruction itself
    /// creates, and not poison operands.
    fn address_lane(
        &mut self,
        hooks: &mut dyn Hooks,
        id: ValueId,
        instruction: &MemoryInstruction,
        lanes: &[Lane],
    ) -> Lane {
        let function = self.values.function;
        if instruction.op == MemoryOp::FromInteger {
            let is_constant = function.literal(instruction.operands[0]).is_some();
            self.note_inexact(!is_constant);
            return Lane::defined(self.int_to_ptr(lanes[0].bits, self.space_of(id), is_constant));
        }
        let space = self.space_of(instruction.operands[0]);
        let pointer = self.pointer(lanes[0], space);
        match &instruction.op {
            MemoryOp::Gep { flags, strides, .. } => {
                self.get_element_ptr(pointer, *flags, strides, &lanes[1..])
            }
            MemoryOp::Compare(op, flags) => {
                let right = self.pointer(lanes[1], space);
                self.compare(hooks, *op, *flags, pointer, right)
            }
            MemoryOp::Mask => {
                let low = self.terms.extract(0, space.index_bits, pointer.address);
                let low = self.terms.binary(Operator::And, low, lanes[1].bits);
                hooks.on_use(self, pointer, Usage::KEEPS_NO_ADDRESS);
                Lane::defined(pointer.with_index_bits(self.terms, low).bits(self.terms))
            }
            cast => {
                hooks.on_use(self, pointer, Usage::KEEPS_NO_ADDRESS);
                if *cast == MemoryOp::ToInteger {
                    self.escape_pointer(hooks, pointer, EscapeRoute::AsInteger);
                } else if !self.is_source() && self.options().pair.source.has_ptrtoint() {
                    // Unlike `ptrtoint`, `ptrtoaddr` does not expose provenance. If it replaces a
                    // `ptrtoint` of the source, a callee or the caller may have relied on that.
                    self.block_proof_if(ApproximationKind::Provenance, TRUE);
                }
                Lane::defined(resized(self.terms, pointer.address, function.width(id)))
            }
        }
    }

    /// Encodes `inttoptr`. The provenance is an unknown function of the address, and may name a
    /// local object only if that has escaped and the integer is not a constant. Null gets no
    /// provenance.
    fn int_to_ptr(&mut self, integer: Term, space: AddressSpace, is_constant: bool) -> Term {
        let escaped = if is_constant {
            Escaped::new()
        } else {
            self.escaped()
        };
        let terms = &mut *self.terms;
        let shared = &mut self.state.shared;
        let address = resized(terms, integer, space.bits);
        let wide_address = resized(terms, address, shared.address_bits);
        let raw = shared.function(terms, Topic::Owner, &[wide_address], PROVENANCE_BITS);
        let provenance = external_provenance(terms, raw, &escaped);
        let no_provenance = terms.constant(PROVENANCE_BITS, 0u8);
        let is_null = equals_constant(terms, address, 0);
        let provenance = terms.ite(is_null, no_provenance, provenance);
        terms.binary(Operator::Concat, provenance, address)
    }

    /// Encodes `icmp` on pointers, which compares their addresses and ignores their provenance.
    fn compare(
        &mut self,
        hooks: &mut dyn Hooks,
        op: Op,
        flags: Flags,
        left: Pointer,
        right: Pointer,
    ) -> Lane {
        let is_literal_null = |pointer: Pointer| as_u64(self.terms, pointer.address) == Some(0);
        let compared_with_null = if is_literal_null(right) {
            Some(left)
        } else if is_literal_null(left) {
            Some(right)
        } else {
            None
        };
        // `icmp eq %param, null` reveals only whether the parameter is null, which
        // `captures(address_is_null)` allows.
        let tests_parameter = compared_with_null.is_some_and(|pointer| {
            self.state
                .parameters
                .iter()
                .any(|(_, parameter)| parameter.address == pointer.address)
        });
        let violated = if tests_parameter && matches!(op, Op::Eq | Op::Ne) {
            Usage::KEEPS_NO_NULLNESS
        } else {
            Usage::KEEPS_NO_ADDRESS
        };
        hooks.on_use(self, left, violated);
        hooks.on_use(self, right, violated);

        let terms = &mut *self.terms;
        let [left, right] = [left, right]
            .map(|pointer| terms.extract(0, pointer.space.index_bits, pointer.address));
        let (holds, is_negated) = match (op, compared_with_null) {
            (Op::Eq | Op::Ne, Some(pointer)) if pointer.space.index_bits == pointer.space.bits => {
                (self.state.shared.is_null(terms, pointer), op == Op::Ne)
            }
            (Op::Eq | Op::Ne, _) => (terms.equal(left, right), op == Op::Ne),
            (Op::Ult | Op::Uge, _) => (terms.binary(Operator::ULess, left, right), op == Op::Uge),
            (Op::Ugt | Op::Ule, _) => (terms.binary(Operator::ULess, right, left), op == Op::Ule),
            (Op::Slt | Op::Sge, _) => (terms.binary(Operator::SLess, left, right), op == Op::Sge),
            _ => (terms.binary(Operator::SLess, right, left), op == Op::Sle),
        };
        let [left_sign, right_sign] =
            [left, right].map(|address| terms.extract(terms.width(address) - 1, 1, address));
        Lane {
            bits: if is_negated { terms.not(holds) } else { holds },
            poison: if flags.has(Flag::SameSign) {
                terms.distinct(left_sign, right_sign)
            } else {
                FALSE
            },
        }
    }

    fn get_element_ptr(
        &mut self,
        mut pointer: Pointer,
        flags: OffsetFlags,
        strides: &[Stride],
        indices: &[Lane],
    ) -> Lane {
        let terms = &mut *self.terms;
        let shared = &mut self.state.shared;
        let width = pointer.space.index_bits;
        let mut poisons = Vec::new();
        let mut steps = Vec::new();
        let mut nonzero_indices = Vec::new();
        for (stride, index) in strides.iter().zip(indices) {
            let is_zero = equals_constant(terms, index.bits, 0);
            nonzero_indices.push(terms.not(is_zero));
            let step = match *stride {
                Stride::Field(offset) => terms.constant(width, offset),
                Stride::Element(size) => {
                    scaled_index(terms, index.bits, size, width, flags, &mut poisons)
                }
            };
            push_step(terms, &mut steps, step, width);
        }

        let is_inbounds = flags.contains(OffsetFlags::INBOUNDS);
        let no_bytes = terms.constant(pointer.space.bits, 0u8);
        let mut bounds_checks = Vec::new();
        if is_inbounds {
            bounds_checks.push(shared.is_in_bounds(terms, pointer, no_bytes));
        }
        let mut total_offset = None;
        for step in steps {
            let address = terms.extract(0, width, pointer.address);
            if is_inbounds {
                // An offset from one address to another in the same object cannot wrap, so
                // `inbounds` covers `nusw`. For `nuw` it remains to check that the offset is not
                // negative.
                if flags.contains(OffsetFlags::NUW) {
                    poisons.push(terms.extract(width - 1, 1, step));
                }
            } else {
                let is_nusw = flags.contains(OffsetFlags::NUSW);
                if is_nusw {
                    poisons.push(wraps(terms, address, false, step, true));
                }
                if flags.contains(OffsetFlags::NUW) {
                    poisons.push(wraps(terms, address, false, step, false));
                }
                if is_nusw && let Some(total) = total_offset {
                    poisons.push(wraps(terms, total, true, step, true));
                }
                total_offset = Some(
                    total_offset.map_or(step, |total| terms.binary(Operator::Add, total, step)),
                );
            }
            let address = terms.binary(Operator::Add, address, step);
            pointer = pointer.with_index_bits(terms, address);
            if is_inbounds {
                bounds_checks.push(shared.is_in_bounds(terms, pointer, no_bytes));
            }
        }

        // `inbounds` requires nothing of a `getelementptr` whose indices are all zero.
        let has_nonzero_index = terms.any(&nonzero_indices);
        let stays_in_bounds = terms.all(&bounds_checks);
        let leaves_bounds = terms.not(stays_in_bounds);
        poisons.push(terms.all(&[has_nonzero_index, leaves_bounds]));
        Lane {
            bits: pointer.bits(terms),
            poison: terms.any(&poisons),
        }
    }
}
