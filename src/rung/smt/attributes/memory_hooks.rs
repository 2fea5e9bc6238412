//! Calls the module of each attribute that bears on a memory operation.

use super::access_log::{LoggedAccess, Writes};
use super::initializes::Through;
use super::{
    Checks, access_claims, byval, captures, dereferenceable, initializes, memory_effects, nofree,
    overlaps, readonly, tail, tbaa,
};
use crate::ir::{ApproximationKind, FnAttributes, MemoryInstruction, Usage, ValueId};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::memory::{EscapeRoute, Hooks, Memory, MemoryAccess, Pointer, PointerLane};
use crate::rung::smt::values::Value;
use crate::solver::terms::{FALSE, TRUE, Term};

impl Checks<'_> {
    /// The conditions under which `writeonly` on a parameter, and the function's `memory`
    /// attribute, forbid a read through `from`.
    fn read_restrictions(&self, memory: &mut Memory<'_, '_>, from: Pointer) -> Vec<Term> {
        let fn_attributes = memory.values.function.fn_attributes;
        vec![
            readonly::forbids_read(self, memory.terms, from),
            memory_effects::forbids(memory, fn_attributes, from, false),
        ]
    }
}

impl Hooks for Checks<'_> {
    fn on_access(&mut self, memory: &mut Memory<'_, '_>, access: MemoryAccess) {
        let mut undefined = vec![readonly::is_violated(self, memory.terms, &access)];
        if access.writes {
            let fn_attributes = memory.values.function.fn_attributes;
            undefined.push(memory_effects::forbids(
                memory,
                fn_attributes,
                access.pointer,
                true,
            ));
        }
        undefined.extend(overlaps::forbidden_overlaps(self, memory, &access));
        overlaps::check_target_metadata(self, memory, &access);
        access_claims::record(self, memory, &access);
        byval::on_access(self, memory, &access);
        self.log.accesses.push(LoggedAccess {
            when: memory.values.reached,
            access,
        });
        for condition in undefined {
            memory.undefined_if(condition);
        }
    }

    fn poisons_load(&mut self, memory: &mut Memory<'_, '_>, from: Pointer, size: u64) -> Term {
        let restrictions = self.read_restrictions(memory, from);
        let is_forbidden = memory.terms.any(&restrictions);
        if is_forbidden == FALSE && !initializes::is_on_any_parameter(self) {
            return FALSE;
        }
        memory.note_inexact(true);
        // A function may read back what it has written, even where it may not otherwise read. If
        // only the target has the restriction, a callee's possible writes do not count. That can
        // only give the target more poison, so it cannot make a false proof.
        let is_added = self
            .added_fn_attributes
            .intersects(FnAttributes::READS_NOTHING)
            || readonly::adds_writeonly(self);
        let counted = if is_added {
            Writes::Certain
        } else {
            Writes::Possible
        };
        let bytes: Vec<Pointer> = (0..size)
            .map(|offset| from.plus(memory.terms, offset))
            .collect();
        let mut causes = Vec::new();
        for byte in bytes {
            let is_written = if is_forbidden == FALSE {
                TRUE
            } else {
                self.log.has_written(memory, byte, None, counted)
            };
            let is_unwritten = memory.terms.not(is_written);
            causes.push(memory.terms.all(&[is_forbidden, is_unwritten]));
            causes.push(initializes::is_pending(
                self,
                memory,
                byte,
                Through::Parameter,
            ));
        }
        memory.terms.any(&causes)
    }

    /// A copy does not turn bytes that may not be read into poison, as a load does. So a proof is
    /// blocked if the target may copy such bytes.
    fn on_copy_from(&mut self, memory: &mut Memory<'_, '_>, from: Pointer, length: Term) {
        let mut restrictions = self.read_restrictions(memory, from);
        if initializes::is_on_any_parameter(self) {
            restrictions.push(initializes::has_pending_byte(self, memory, from, length));
        }
        let is_forbidden = memory.terms.any(&restrictions);
        memory.note_inexact(is_forbidden != FALSE);
        if !memory.is_source() {
            memory.block_proof_if(ApproximationKind::Attribute, is_forbidden);
        }
    }

    fn on_transfer(
        &mut self,
        memory: &mut Memory<'_, '_>,
        instruction: &MemoryInstruction,
        pointer: Pointer,
        length: Term,
        writes: bool,
    ) {
        tbaa::access_fields(self, memory, instruction, pointer, length, writes);
    }

    fn on_intrinsic_pointer(
        &mut self,
        memory: &mut Memory<'_, '_>,
        instruction: &MemoryInstruction,
        pointer: Pointer,
    ) {
        tail::on_intrinsic(memory, instruction, pointer);
    }

    fn on_inlined_tail_call(
        &mut self,
        memory: &mut Memory<'_, '_>,
        ids: &[ValueId],
        arguments: &[Value],
        uses_escaped: bool,
    ) {
        tail::on_inlined_call(memory, ids, arguments, uses_escaped);
    }

    /// Blocks a proof if this use may violate a parameter attribute that only the target has, such
    /// as `captures`, `readonly` or `nofree`.
    fn on_use(&mut self, memory: &mut Memory<'_, '_>, pointer: Pointer, violated: Usage) {
        let is_violated = self.is_based_on(memory.terms, pointer, |parameter| {
            parameter.added_usage().intersects(violated)
        });
        memory.block_proof_if(ApproximationKind::Attribute, is_violated);
    }

    fn on_escape(
        &mut self,
        memory: &mut Memory<'_, '_>,
        lane: PointerLane,
        condition: Term,
        route: EscapeRoute,
    ) {
        captures::on_escape(self, memory, lane, condition, route);
    }

    fn on_allocate(&mut self, memory: &mut Memory<'_, '_>) {
        memory.block_proof_if(
            ApproximationKind::Attribute,
            boolean(memory_effects::is_added(self)),
        );
    }

    fn claims_violated_by_free(
        &mut self,
        memory: &mut Memory<'_, '_>,
        pointer: Pointer,
    ) -> Vec<Term> {
        let mut conditions = dereferenceable::violated_by_free(self, memory.terms, pointer);
        conditions.push(boolean(
            memory_effects::is_added(self) || nofree::is_added(self),
        ));
        conditions
    }
}
