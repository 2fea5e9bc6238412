//! `!invariant.load`. See the LangRef, "'load' Instruction" (`LangRef.html#i-load`).
//!
//! The loaded bytes have the same value wherever in the program they are dereferenceable. So the
//! function may not write them, and since the caller might, the target may only say so of bytes
//! that the source says it of.

use super::Conflict;
use crate::ir::Reason;
use crate::rung::model::interpreter::Interpreter;
use crate::rung::model::memory::{Backing, is_local};
use crate::rung::model::run::AccessRecord;

fn is_invariant(record: &AccessRecord) -> bool {
    record.access.aliasing().is_invariant
}

pub(super) fn conflict(earlier: &AccessRecord, new: &AccessRecord) -> Option<Conflict> {
    (is_invariant(earlier) || is_invariant(new)).then_some(Conflict {
        cause: Reason::Explained("invariant.load", "these bytes are also written"),
        // A local object has to be initialised first.
        is_certain: !is_local(new.pointer.object),
    })
}

pub(super) fn unjustified(src: &[&AccessRecord], tgt: &AccessRecord) -> Option<Reason> {
    let is_added = is_invariant(tgt) && !src.iter().any(|record| is_invariant(record));
    is_added.then_some(Reason::Explained(
        "invariant.load",
        "the source lets this memory change",
    ))
}

impl Interpreter<'_> {
    /// A modelled callee overwrites all that it can reach, even what the source says is invariant.
    pub(super) fn approximate_if_invariant_memory_changed(&mut self) {
        let has_changed = |record: &AccessRecord| {
            is_invariant(record)
                && *self.heap().object(record.pointer.object).backing() != Backing::Entry
        };
        if self.is_source() && self.history.accesses.iter().any(has_changed) {
            self.approximate();
        }
    }
}
