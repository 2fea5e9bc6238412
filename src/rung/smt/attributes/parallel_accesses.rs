//! `llvm.loop.parallel_accesses`: LangRef, "'llvm.loop.parallel_accesses' Metadata"
//! (LangRef.html#llvm-loop-parallel-accesses-metadata).
//!
//! The accesses in the listed groups have no dependences between iterations of the loop. This is
//! not encoded: the source's metadata is ignored, and any that the target still has when it is
//! encoded blocks a proof.

use crate::ir::ApproximationKind;
use crate::rung::smt::memory::Memory;
use crate::solver::terms::TRUE;

pub(super) fn check_target(memory: &mut Memory<'_, '_>) {
    let function = memory.values.function;
    if let Some(access) = function.parallel_accesses().next() {
        memory.defer_guard(ApproximationKind::ParallelLoop, Some(access), TRUE);
    }
}
