//! The operations by which calls and function exits observe memory, so that the two functions'
//! memories can be compared there.

use super::Memory;
use super::pointer::Pointer;
use super::reach::Reach;
use super::shared::{ObservedByte, Probe, View};
use crate::ir::{OBJECT_BITS, Parameter, TAG_BITS};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::values::Origin;
use crate::solver::terms::Term;

impl Memory<'_, '_> {
    /// The current memory, as a callee that may access the objects in `reach` can observe it.
    pub fn view(&self, reach: Reach) -> View {
        View {
            version: self.state.path.version,
            reach,
            escaped: self.escaped(),
            holds_undef_reads: !self.state.stored_reads.is_empty(),
            ignores_noalias: false,
        }
    }

    /// The arbitrary byte at which the two functions' memories are compared, which is created on
    /// first use.
    ///
    /// The probe is encoded like a read of undef in the target, so the source must make its fixed
    /// choices, as for `freeze`, without knowing which byte is compared.
    pub fn probe(&mut self) -> Probe {
        if let Some(probe) = self.state.shared.probe {
            return probe;
        }
        let [object, address] = [OBJECT_BITS, self.state.shared.address_bits].map(|width| {
            self.values
                .choices
                .fresh(self.terms, Origin::Probe(width), false)
        });
        // The owner, the tag of the `noalias` parameter through which the source writes the byte, is a
        // placeholder until the source is encoded.
        let has_noalias = self
            .options()
            .pair
            .source
            .parameters
            .iter()
            .any(Parameter::is_noalias);
        let owner = if has_noalias {
            self.terms.variable("probe.owner".into(), TAG_BITS)
        } else {
            self.terms.constant(TAG_BITS, 0u8)
        };
        *self.state.shared.probe.insert(Probe {
            object,
            address,
            owner,
        })
    }

    /// A pointer with tag 0 to the byte at which the two functions' memories are compared.
    pub fn probed_pointer(&mut self) -> Pointer {
        let probe = self.probe();
        let shared = &self.state.shared;
        Pointer {
            tag: self.terms.constant(TAG_BITS, 0u8),
            object: shared.probed_object(self.terms, probe.object),
            address: probe.address,
            space: shared.widest_space(),
        }
    }

    /// What the observer with this `view` finds in the byte at which the two functions' memories
    /// are compared.
    pub fn observe(&mut self, view: &View) -> ObservedByte {
        let probe = self.probe();
        self.state.shared.observe(self.terms, view, probe)
    }

    /// A condition that the solver can satisfy if a callee may tell the memory of `view` from that
    /// of `earlier`. With `allows_refinement`, `earlier` may be more defined. Memory that may hold
    /// a value that depends on undef always counts as different.
    pub fn may_differ(&mut self, view: &View, earlier: &View, allows_refinement: bool) -> Term {
        let terms = &mut *self.terms;
        let shared = &mut self.state.shared;
        let probe = Probe {
            object: terms.variable("differing.block".into(), OBJECT_BITS),
            address: terms.variable("differing".into(), shared.address_bits),
            owner: terms.constant(TAG_BITS, 0u8),
        };
        let byte = shared.observe(terms, view, probe);
        let earlier_byte = shared.observe(terms, earlier, probe);
        let mut differences = vec![
            byte.is_not_refined_by(terms, &earlier_byte),
            boolean(view.holds_undef_reads || earlier.holds_undef_reads),
        ];
        if !allows_refinement {
            differences.push(earlier_byte.is_not_refined_by(terms, &byte));
        }
        terms.any(&differences)
    }
}
