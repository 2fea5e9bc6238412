//! `!tbaa` and `!tbaa.struct`. See the LangRef, "'tbaa' Metadata" (`LangRef.html#tbaa-metadata`)
//! and "'tbaa.struct' Metadata" (`#tbaa-struct-metadata`).
//!
//! Accesses with incompatible type tags do not overlap. Within one run, that is checked for each
//! pair of overlapping accesses. But the caller accesses memory too, so the tag on an access of the
//! target must also follow from a tag that the source has on the same byte. `!tbaa.struct` gives a
//! tag to each field of a copy, and says that the rest is padding, which need not be copied.

use super::Conflict;
use super::claims::CallClaims;
use crate::ir::analysis::Implies;
use crate::ir::{Call, CallForm, Pair, Reason, TypeTag};
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::memory::is_local;
use crate::rung::model::run::AccessRecord;

pub(super) fn conflict(earlier: &AccessRecord, new: &AccessRecord) -> Option<Conflict> {
    let is_apart = new
        .access
        .aliasing()
        .is_apart_by_type(earlier.access.aliasing());
    is_apart.then_some(Conflict {
        cause: Reason::Explained("tbaa", "these bytes are also accessed as another type"),
        is_certain: true,
    })
}

/// Whether a caller could make an access that fits all of the source's tags for a byte, and clashes
/// with the target's. `None` is an access without a tag.
///
/// Each of two separate builds may have a tag that the other has lost or never had. So between
/// builds, only a tag of a different type counts.
fn is_tag_unjustified<'t>(
    pair: &Pair,
    mut src: impl Iterator<Item = Option<&'t TypeTag>>,
    tgt: &TypeTag,
) -> bool {
    if pair.is_of_one_module() {
        tgt.ancestors.len() > 1
            && !src.any(|tag| tag.is_some_and(|tag| tag.is_opaque() || tag.implies(tgt)))
    } else {
        src.all(|tag| tag.is_some_and(|tag| tag.has_other_type_than(tgt)))
    }
}

pub(super) fn unjustified(
    pair: &Pair,
    src: &[&AccessRecord],
    tgt: &AccessRecord,
) -> Option<Reason> {
    let claimed = tgt.access.aliasing();
    let src_tags = src
        .iter()
        .map(|record| record.access.aliasing().tag.as_ref());
    if let Some(tag) = &claimed.tag
        && is_tag_unjustified(pair, src_tags, tag)
    {
        return Some(Reason::Explained(
            "tbaa",
            "the source lets a caller access these bytes as a type that this tag rules out",
        ));
    }
    let adds_padding = claimed.is_padding()
        && tgt.writes
        && pair.is_of_one_module()
        && !src
            .iter()
            .any(|record| record.access.aliasing().is_padding());
    adds_padding.then_some(Reason::Explained(
        "tbaa.struct",
        "the source copies these bytes, which are no padding",
    ))
}

/// For the tag on a call, or on a volatile or atomic access.
pub(super) fn violated_by_callee(
    pair: &Pair,
    call: &Call,
    claims: &CallClaims<'_>,
    arguments: &[PointerArgument],
) -> Option<Reason> {
    let tgt_tag = claims.claimed.aliasing().tag.as_ref()?;
    let src_tag = claims.facts.aliasing().tag.as_ref();
    let reaches_callers_memory = arguments
        .iter()
        .any(|argument| !is_local(argument.pointer.object))
        || claims.is_callee_arbitrary && claims.may_write_other_memory();
    let is_violated = is_tag_unjustified(pair, std::iter::once(src_tag), tgt_tag)
        && reaches_callers_memory
        && (claims.is_callee_arbitrary || matches!(call.form, CallForm::Access { .. }));
    is_violated.then_some(Reason::Explained(
        "tbaa",
        "the source lets this access memory of a type that the tag rules out",
    ))
}
