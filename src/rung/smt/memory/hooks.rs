//! The points at which attributes and metadata take part in memory operations.

use super::Memory;
use super::pointer::{Pointer, PointerLane};
use crate::ir::{Access, MemoryInstruction, Usage, ValueId};
use crate::rung::smt::values::Value;
use crate::solver::terms::Term;

/// A read or a write of `length` bytes through `pointer`.
#[derive(Clone)]
pub struct MemoryAccess {
    pub pointer: Pointer,
    pub length: Term,
    /// The alignment and the alias metadata of the access.
    pub metadata: Access,
    pub writes: bool,
}

/// How a pointer becomes known outside the function.
#[derive(Clone, Copy, PartialEq)]
pub enum EscapeRoute {
    Returned,
    /// It is stored to memory that is not private to the function.
    Stored,
    /// It is passed to a callee that may capture it.
    Passed,
    /// It is converted by `ptrtoint`.
    AsInteger,
    /// It leaves in an exception or in an aggregate argument, or another iteration of a loop may
    /// copy it out. Nothing is known of how it is then used.
    Untracked,
}

/// What memory operations ask of the function's attributes. A hook may record undefined behaviour
/// or block a proof.
pub trait Hooks {
    /// Called for each read or write, after its bounds and alignment have been checked.
    fn on_access(&mut self, memory: &mut Memory<'_, '_>, access: MemoryAccess);

    /// The condition that a load of `size` bytes gives poison because an attribute, such as
    /// `writeonly`, does not let the function read them.
    fn poisons_load(&mut self, memory: &mut Memory<'_, '_>, from: Pointer, size: u64) -> Term;

    /// Called for the bytes that `llvm.memcpy` or `llvm.memmove` reads.
    fn on_copy_from(&mut self, memory: &mut Memory<'_, '_>, from: Pointer, length: Term);

    /// Called for each range of bytes that `llvm.memcpy`, `llvm.memmove` or `llvm.memset` reads or
    /// writes, after `on_access`.
    fn on_transfer(
        &mut self,
        memory: &mut Memory<'_, '_>,
        instruction: &MemoryInstruction,
        pointer: Pointer,
        length: Term,
        writes: bool,
    );

    /// Called for each pointer through which a memory intrinsic reads or writes.
    fn on_intrinsic_pointer(
        &mut self,
        memory: &mut Memory<'_, '_>,
        instruction: &MemoryInstruction,
        pointer: Pointer,
    );

    /// Called where the callee of a `tail` call has been inlined. `uses_escaped` says that the
    /// callee may also use memory that it is not passed.
    fn on_inlined_tail_call(
        &mut self,
        memory: &mut Memory<'_, '_>,
        ids: &[ValueId],
        arguments: &[Value],
        uses_escaped: bool,
    );

    /// Called when `pointer` is used in a manner that the parameter attributes in `violated`
    /// forbid. An `icmp`, for example, violates `captures(none)`.
    fn on_use(&mut self, memory: &mut Memory<'_, '_>, pointer: Pointer, violated: Usage);

    /// Called just before a pointer escapes, which it does where `condition` holds.
    fn on_escape(
        &mut self,
        memory: &mut Memory<'_, '_>,
        lane: PointerLane,
        condition: Term,
        route: EscapeRoute,
    );

    /// Called for each heap allocation.
    fn on_allocate(&mut self, memory: &mut Memory<'_, '_>);

    /// The conditions under which freeing `pointer` may violate an attribute that only the target
    /// has.
    fn claims_violated_by_free(
        &mut self,
        memory: &mut Memory<'_, '_>,
        pointer: Pointer,
    ) -> Vec<Term>;
}

impl EscapeRoute {
    /// The parts of a parameter's `captures` attribute that an escape by this route violates.
    pub fn violates(self) -> Usage {
        match self {
            EscapeRoute::Returned => Usage::RETURNS_NO_ADDRESS | Usage::RETURNS_NO_PROVENANCE,
            EscapeRoute::Stored | EscapeRoute::Passed => {
                Usage::KEEPS_NO_ADDRESS | Usage::KEEPS_NO_PROVENANCE
            }
            EscapeRoute::AsInteger => Usage::KEEPS_NO_PROVENANCE,
            EscapeRoute::Untracked => Usage::CAPTURES_NONE,
        }
    }
}
