//! Sends each instruction that involves pointers to the code that encodes it, and encodes
//! `llvm.assume` with operand bundles.

use super::Memory;
use super::hooks::Hooks;
use super::pointer::Pointer;
use super::shared::Property;
use crate::ir::{ApproximationKind, Bundle, MemoryInstruction, MemoryOp, OBJECT_BITS, ValueId};
use crate::rung::smt::bitvector::{add_constant, equals_constant, resized};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::Value;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

/// What the bundle `"align"(ptr, align, offset)` asserts: `address - offset` is a multiple of
/// `align`. If `align` is not a power of two, it asserts that the pointer is null.
fn satisfies_align_bundle(
    terms: &mut Terms,
    address: Term,
    is_null: Term,
    operands: &[Value],
) -> Term {
    let mut address = resized(terms, address, u64::BITS);
    let align = resized(terms, operands[1].lanes[0].bits, u64::BITS);
    if let Some(offset) = operands.get(2) {
        let offset = resized(terms, offset.lanes[0].bits, u64::BITS);
        address = terms.binary(Operator::Sub, address, offset);
    }
    let mask = add_constant(terms, align, u64::MAX);
    let misalignment = terms.binary(Operator::And, address, mask);
    let extra_bits = terms.binary(Operator::And, align, mask);
    let [is_aligned, has_no_extra_bits, is_zero] =
        [misalignment, extra_bits, align].map(|term| equals_constant(terms, term, 0));
    let is_nonzero = terms.not(is_zero);
    let is_power_of_two = terms.all(&[has_no_extra_bits, is_nonzero]);
    terms.ite(is_power_of_two, is_aligned, is_null)
}

impl Memory<'_, '_> {
    /// Encodes an instruction that computes a pointer or accesses memory. An instruction without a
    /// result gives a value with no lanes.
    pub fn instruction(
        &mut self,
        hooks: &mut dyn Hooks,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let function = self.values.function;
        let ids = &instruction.operands;
        match &instruction.op {
            MemoryOp::Global(index) => {
                let space = function.globals[*index].space;
                let number = self.options().objects.global_numbers[self.values.side][*index];
                let object = self.terms.constant(OBJECT_BITS, number);
                let start = self.property(Property::Start(space), object);
                let pointer = Pointer::to_object(self.terms, number, start, space);
                return Ok(Value::defined(pointer.bits(self.terms)));
            }
            MemoryOp::Members => {
                let (members, reads) = self
                    .values
                    .independent_operands(self.terms, operands, false)?;
                let lanes = members
                    .into_iter()
                    .flat_map(|member| member.lanes)
                    .collect();
                return Ok(Value { lanes, reads });
            }
            MemoryOp::Identity | MemoryOp::ThreadLocal => return Ok(operands[0].clone()),
            MemoryOp::Alloca { size, align, .. } => {
                return self.alloca(id, *size, *align, &operands[0]);
            }
            MemoryOp::Allocate { family, is_zeroed } => {
                return self.allocate(hooks, id, *family, *is_zeroed, operands);
            }
            MemoryOp::Load(access) => {
                let from = self.defined_pointer(ids[0], &operands[0])?;
                return self.load(hooks, from, &function.values[id].ty, access);
            }
            MemoryOp::MaskedLoad | MemoryOp::MaskedStore => {
                return self.masked_access(hooks, id, instruction, operands);
            }
            MemoryOp::Store(access) => {
                let to = self.defined_pointer(ids[1], &operands[1])?;
                let ty = &function.values[ids[0]].ty;
                let (_, size) = access.pieces(ty);
                self.check_sized_access(hooks, to, size, access, true);
                let undef_lanes = self.undef_lanes(ids[0]);
                self.store_with_undef(hooks, to, ty, &operands[0], access, &undef_lanes)?;
            }
            MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill => {
                self.transfer(hooks, instruction, operands)?
            }
            MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd => self.lifetime_marker(
                ids[0],
                &operands[0],
                instruction.op == MemoryOp::LifetimeStart,
            ),
            MemoryOp::Free(family) => self.free(hooks, *family, ids[0], operands)?,
            MemoryOp::Assume(bundles) => self.assume(bundles, ids, operands)?,
            MemoryOp::TailCall { accesses_escaped } => {
                hooks.on_inlined_tail_call(self, ids, operands, *accesses_escaped)
            }
            MemoryOp::Marker => {}
            MemoryOp::Violation(_) => match (ids.first(), operands.first()) {
                (Some(id), Some(operand)) => self.undefined_unless_zero(*id, operand),
                _ => self.undefined_if(TRUE),
            },
            _ => return self.address_instruction(hooks, id, instruction, operands),
        }
        Ok(Value::default())
    }

    /// Encodes `MemoryOp::Violation`, which is inserted where an instruction violates an attribute.
    /// It is undefined behaviour unless `operand` is zero, null or poison. If that depends on
    /// undef, no undefined behaviour is recorded. Instead a proof is blocked if this is the target,
    /// and the model judges any counterexample.
    fn undefined_unless_zero(&mut self, id: ValueId, operand: &Value) {
        let lane = operand.lanes[0];
        let bits = match self.values.function.values[id].ty.space() {
            Some(space) => self.terms.field(lane.bits, 0, space.bits),
            None => lane.bits,
        };
        let is_zero = equals_constant(self.terms, bits, 0);
        let is_harmless = self.terms.any(&[is_zero, lane.poison]);
        let depends_on_undef = self
            .values
            .choices
            .depends_on_undef(self.terms, is_harmless);
        let may_be_harmless = self.terms.any(&[is_harmless, depends_on_undef]);
        self.undefined_unless(may_be_harmless);
        self.note_inexact(depends_on_undef != FALSE);
        if !self.is_source() {
            self.block_proof_if(ApproximationKind::Attribute, depends_on_undef);
        }
    }

    /// Encodes `llvm.assume(true)` with operand bundles. `bundles` gives the kind of each bundle
    /// and how many operands it has.
    fn assume(
        &mut self,
        bundles: &[(Bundle, usize)],
        ids: &[ValueId],
        operands: &[Value],
    ) -> Result<(), Failure> {
        let mut next = 1;
        for &(kind, count) in bundles {
            let first = next;
            next += count;
            if let Bundle::Ignore | Bundle::Cold = kind {
                continue;
            }
            let mut defined = Vec::new();
            for operand in &operands[first..next] {
                defined.push(self.values.require_defined(self.terms, operand)?);
            }
            let (Some(id), Bundle::Align | Bundle::NonNull | Bundle::Dereferenceable) =
                (ids.get(first), kind)
            else {
                continue;
            };
            let pointer = self.pointer(defined[0].lanes[0], self.space_of(*id));
            let is_null = equals_constant(self.terms, pointer.address, 0);
            let holds = match kind {
                Bundle::NonNull => self.terms.not(is_null),
                Bundle::Dereferenceable => {
                    let length = defined[1].lanes[0].bits;
                    let cases = [
                        equals_constant(self.terms, length, 0),
                        self.is_dereferenceable(pointer, length),
                    ];
                    self.terms.any(&cases)
                }
                _ => satisfies_align_bundle(self.terms, pointer.address, is_null, &defined),
            };
            self.undefined_unless(holds);
        }
        Ok(())
    }
}
