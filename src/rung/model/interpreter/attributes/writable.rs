//! `writable`, and the right to add a store. See the LangRef, "Parameter Attributes"
//! (`LangRef.html#paramattrs`) and "Memory Model for Concurrent Operations" (`#memmodel`).
//!
//! If the target stores to a byte that the source does not store to, it may race with another
//! thread, even if it stores the value that is there already. That is allowed only in an object
//! that no other thread can be using, such as that of a `writable` parameter. The attribute itself
//! is undefined behaviour on a dereferenceable pointer into a read-only object.

use crate::ir::{Pointer, Reason};
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::run::AccessRecord;

pub const INTRODUCED_STORE: Reason = Reason::Explained(
    "data race",
    "the source does not store there, and another thread may use it",
);

pub(super) fn introduced_store(src: &[&AccessRecord], tgt: &AccessRecord) -> Option<Reason> {
    let is_introduced = tgt.writes && !src.iter().any(|record| record.writes);
    is_introduced.then_some(INTRODUCED_STORE)
}

impl Interpreter<'_> {
    pub(super) fn check_writable(&mut self, pointer: Pointer) -> Result<(), Halt> {
        if !self.env().is_writable(pointer.object) {
            return Err(self.undefined(Reason::Explained("writable", "the block is read-only")));
        }
        Ok(())
    }

    /// Lists the objects of `writable` parameters, those of `noalias` results, and the dead ones,
    /// which must have been recorded already.
    pub(super) fn record_unshared_objects(&mut self) {
        let effects = &mut self.history.effects;
        for parameter in &self.history.parameters {
            if self.function.parameters[parameter.index]
                .attributes
                .pointer
                .writable
            {
                effects.unshared.insert(parameter.pointer.object);
            }
        }
        effects
            .unshared
            .extend(effects.fresh.iter().map(|(object, _)| object));
        effects.unshared.extend(&effects.dead);
    }
}
