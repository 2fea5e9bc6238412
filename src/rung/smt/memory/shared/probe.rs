//! Compares the two functions' memories at one arbitrary byte, the probe, as a callee or the caller
//! would observe it.

use super::SharedMemory;
use super::objects::Property;
use crate::ir::{Access, FIRST_PRIVATE, OBJECT_BITS, TAG_BITS};
use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::memory::log::{Purpose, Query, Version};
use crate::rung::smt::memory::pointer::Pointer;
use crate::rung::smt::memory::reach::{Escaped, Reach, external_object};
use crate::solver::terms::{TRUE, Term, Terms};

/// One byte of memory, as a callee or the caller observes it.
#[derive(Clone, Copy)]
pub struct ObservedByte {
    /// The condition that the observer is able to access the byte at all.
    pub is_visible: Term,
    pub is_alive: Term,
    pub is_on_stack: Term,
    pub data: Term,
    pub poison: Term,
    pub is_undef: Term,
    pub provenance: Term,
}

/// The memory that a callee or the caller can observe at one point of the function.
#[derive(Clone)]
pub struct View {
    pub version: Version,
    pub reach: Reach,
    pub escaped: Escaped,
    /// Whether a value that was stored before this point may depend on undef. If so,
    /// `Memory::may_differ` takes this memory to differ from any other version, so a read-only call
    /// that reads it shares no outputs with a call on another version.
    pub holds_undef_reads: bool,
    /// Whether the observer also sees a byte that `noalias` hides from callees without the
    /// parameter. The caller does, and so do other threads at a volatile or atomic access.
    pub ignores_noalias: bool,
}

/// An arbitrary byte, chosen by the solver, at which two memories are compared.
#[derive(Clone, Copy)]
pub struct Probe {
    pub object: Term,
    pub address: Term,
    /// The tag of the `noalias` parameter through which the source writes this byte at any time, or
    /// 0 if there is none. The byte is hidden from a callee that has no pointer with that tag.
    pub owner: Term,
}

impl ObservedByte {
    /// The condition that the target's byte `tgt` fails to refine this byte of the source, where
    /// the source's observer can access it. Whether the byte is alive must also agree, except that
    /// a stack object that is dead in the source may be alive in the target.
    pub fn is_not_refined_by(&self, terms: &mut Terms, tgt: &ObservedByte) -> Term {
        let lacks_provenance = equals_constant(terms, self.provenance, 0);
        let provenance_differs = terms.distinct(self.provenance, tgt.provenance);
        let has_provenance = terms.not(lacks_provenance);
        let is_not_undef = terms.not(self.is_undef);
        let is_not_poison = terms.not(self.poison);
        let is_off_stack = terms.not(self.is_on_stack);
        let differences = [
            tgt.is_undef,
            terms.distinct(self.data, tgt.data),
            terms.all(&[has_provenance, provenance_differs]),
        ];
        let differs = terms.any(&differences);
        let differs = terms.all(&[is_not_undef, differs]);
        let is_wrong = terms.any(&[tgt.poison, differs]);
        let liveness_differs = terms.distinct(self.is_alive, tgt.is_alive);
        let liveness_matters = terms.any(&[self.is_alive, is_off_stack]);
        let violations = [
            terms.all(&[self.is_alive, is_not_poison, is_wrong]),
            terms.all(&[liveness_differs, liveness_matters]),
        ];
        let is_violated = terms.any(&violations);
        terms.all(&[self.is_visible, is_violated])
    }

    fn either(terms: &mut Terms, condition: Term, then: Self, otherwise: Self) -> Self {
        let mut select =
            |field: fn(&Self) -> Term| terms.ite(condition, field(&then), field(&otherwise));
        ObservedByte {
            is_visible: select(|byte| byte.is_visible),
            is_alive: select(|byte| byte.is_alive),
            is_on_stack: select(|byte| byte.is_on_stack),
            data: select(|byte| byte.data),
            poison: select(|byte| byte.poison),
            is_undef: select(|byte| byte.is_undef),
            provenance: select(|byte| byte.provenance),
        }
    }
}

impl SharedMemory {
    /// The numbers of the local objects whose addresses may become known outside the function.
    pub fn observable_locals(&self) -> Vec<u32> {
        self.locals
            .range(..FIRST_PRIVATE)
            .map(|(number, _)| *number)
            .collect()
    }

    /// The object that a probe's arbitrary `object` bits denote: the local object with that number,
    /// if there is one that is not private, and otherwise an object that existed before the
    /// function was called.
    pub fn probed_object(&self, terms: &mut Terms, object: Term) -> Term {
        let cases: Vec<Term> = self
            .observable_locals()
            .into_iter()
            .map(|number| equals_constant(terms, object, number.into()))
            .collect();
        let is_local = terms.any(&cases);
        let external = external_object(terms, object);
        terms.ite(is_local, object, external)
    }

    /// The byte at `from`, for an observer who can access it. `owner` is the tag of the `noalias`
    /// parameter through which the source writes the byte, or 0. Callees that lack that parameter
    /// leave the byte unchanged.
    pub fn byte_at(
        &mut self,
        terms: &mut Terms,
        version: Version,
        from: Pointer,
        owner: Term,
    ) -> ObservedByte {
        let query = Query {
            from,
            size: 1,
            access: Access::aligned(1),
            noalias_tags: 0,
            purpose: Purpose::Probe { owner },
        };
        let chunk = self.read(terms, version, &query);
        ObservedByte {
            is_visible: TRUE,
            is_alive: self.is_alive(terms, version, from.object),
            is_undef: terms.extract(0, 1, chunk.undef),
            is_on_stack: self.property(terms, Property::IsOnStack, from.object),
            data: chunk.data,
            poison: chunk.poison,
            provenance: chunk.provenance,
        }
    }

    /// The byte at `probe`, as the observer with this `view` finds it.
    pub fn observe(&mut self, terms: &mut Terms, view: &View, probe: Probe) -> ObservedByte {
        let external = external_object(terms, probe.object);
        let untagged = terms.constant(TAG_BITS, 0u8);
        let observe_in = |this: &mut Self, terms: &mut Terms, object: Term, owner: Term| {
            let from = Pointer {
                tag: untagged,
                object,
                address: probe.address,
                space: this.widest_space(),
            };
            let mut conditions = vec![this.is_reached(terms, &view.reach, &view.escaped, object)];
            if !view.ignores_noalias {
                conditions.push(view.reach.may_use(terms, &view.escaped, owner));
            }
            let byte = ObservedByte {
                is_visible: terms.all(&conditions),
                ..this.byte_at(terms, view.version, from, owner)
            };
            (terms.equal(probe.object, object), byte)
        };
        // Each local object is a separate case, because a constant object number lets the read skip
        // all stores to other objects.
        let (_, mut byte) = observe_in(self, terms, external, probe.owner);
        for number in self.observable_locals() {
            let local = terms.constant(OBJECT_BITS, number);
            let (is_probed, local_byte) = observe_in(self, terms, local, untagged);
            byte = ObservedByte::either(terms, is_probed, local_byte, byte);
        }
        byte
    }
}
