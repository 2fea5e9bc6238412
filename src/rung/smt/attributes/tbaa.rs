//! `!tbaa` and `!tbaa.struct`: LangRef, "'tbaa' Metadata" (LangRef.html#tbaa-metadata).
//!
//! Two accesses whose type tags are unrelated do not overlap, unless both only read. A load skips a
//! store with an unrelated tag, and in the source such an overlap is undefined behaviour. The
//! target's tags must be justified: on a private object by showing that there is no such overlap,
//! and elsewhere by an access of the source to the same bytes with the same tag or a more specific
//! one.

use crate::ir::{Aliasing, ApproximationKind, MemoryInstruction};
use crate::rung::smt::bitvector::as_u64;
use crate::rung::smt::memory::{Hooks, Memory, MemoryAccess, Pointer};
use crate::solver::terms::{TRUE, Term};

/// Whether the source's metadata claims at least as much about types, and about padding, as the
/// target's. [`access_fields`] has already split each `!tbaa.struct` into one access for each field
/// or run of padding, so the lists of fields need not be equal. `ir/analysis/implication.rs`
/// compares whole instructions, and so does require that.
pub(super) fn implies(src: &Aliasing, tgt: &Aliasing) -> bool {
    src.implies_tag_of(tgt) && (src.is_padding() || !tgt.is_padding())
}

/// The conditions under which the source must justify the type tag of the target's `access`.
/// `may_change` says that the object is not constant, and `may_conflict` that it may also have
/// accesses that are not encoded. A tag that marks memory as constant, or that rungs cannot read,
/// must be justified even if all accesses are encoded. So must a write to the padding of a
/// `!tbaa.struct`.
pub(super) fn claims(access: &MemoryAccess, may_change: Term, may_conflict: Term) -> Vec<Term> {
    let metadata = access.metadata.aliasing();
    let mut conditions = Vec::new();
    if let Some(tag) = &metadata.tag {
        conditions.push(if tag.is_constant || tag.is_opaque() {
            may_change
        } else {
            may_conflict
        });
    }
    if metadata.is_padding() && access.writes {
        conditions.push(TRUE);
    }
    conditions
}

/// Treats each field that `!tbaa.struct` lists on a copy or a fill as a separate access with that
/// field's tag. If the length is not a constant, the target's metadata blocks a proof.
pub(super) fn access_fields(
    hooks: &mut dyn Hooks,
    memory: &mut Memory<'_, '_>,
    instruction: &MemoryInstruction,
    pointer: Pointer,
    length: Term,
    writes: bool,
) {
    let aliasing = instruction.aliasing();
    let known_length = as_u64(memory.terms, length);
    if aliasing.fields.is_some() && known_length.is_none() && !memory.is_source() {
        memory.block_proof_if(ApproximationKind::TypeTag, TRUE);
    }
    for (bytes, metadata) in aliasing.parts(known_length.unwrap_or(0)) {
        let field = MemoryAccess {
            pointer: pointer.plus(memory.terms, bytes.start),
            length: memory
                .terms
                .constant(pointer.space.bits, bytes.end - bytes.start),
            metadata,
            writes,
        };
        hooks.on_access(memory, field);
    }
}
