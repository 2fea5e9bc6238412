//! The bytes that a function writes through a `noalias` parameter, which a callee without that parameter cannot use.

use super::Surroundings;
use super::hazards::{Hazard, HazardKind};
use super::history::Writers;
use super::pointers::Pointer;
use crate::ir::Side;
use crate::ir::TAG_BITS;
use crate::solver::terms::{Term, Terms};

/// Through which `noalias` parameter one function writes the probed byte.
#[derive(Clone, Copy)]
pub struct Owner {
    /// What stands for the source's in both functions, until the source has made all its writes.
    pub variable: Term,
    pub tag: Term,
    /// A quiet call is answered as if other callees had written what they cannot, so they must be shown it.
    pub has_quiet_reader: bool,
}

impl Surroundings<'_> {
    /// Once all writes are known. `variable` is a constant where nothing is hidden from callees.
    pub(super) fn record_owner(&mut self, terms: &mut Terms, byte: Pointer, variable: Term) {
        if terms.value(variable).is_some() {
            return;
        }
        let has_quiet_reader = self
            .outside
            .quiet
            .iter()
            .any(|own| !own.view.reach.is_empty());
        // The target's write endangers only a callee, and the source's is there to excuse it.
        let counts =
            self.side == Side::Source || has_quiet_reader || !self.effects.events.is_empty();
        let mut tag = terms.constant(TAG_BITS, 0u8);
        for own in self.parameters.iter().filter(|own| own.is_noalias()) {
            let (arises, own_tag) = (
                self.has_written(terms, byte, Some(own.tag), Writers::Sure),
                terms.constant(TAG_BITS, own.tag),
            );
            tag = terms.ite(arises, own_tag, tag);
            self.effects.hazards.extend(counts.then_some(Hazard {
                tag: own.tag,
                kind: HazardKind::Owned,
                arises,
            }));
        }
        self.effects.owner = Some(Owner {
            variable,
            tag,
            has_quiet_reader,
        });
    }
}
