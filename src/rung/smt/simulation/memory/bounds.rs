//! Where each object starts, and its size.

use crate::rung::smt::simulation::Simulator;
use crate::solver::terms::with_stack;
use crate::solver::words::{Kind, Linear, Sign, Word};

/// What is known of an object: where it starts, and its size.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub start: Word,
    pub size: Word,
}

impl Simulator<'_> {
    /// No object is larger than half the address space.
    pub(super) fn unknown_size(&mut self, provenance: Word) -> Word {
        let width = self.memory.objects.pointer_bits;
        let size = self.words.apply("size", width - 1, &[provenance]);
        self.words.extend(Sign::Unsigned, width, size)
    }

    /// Records the bounds of an object, and that it neither holds null nor wraps.
    pub(super) fn define_bounds(&mut self, provenance: Word, bounds: Bounds) {
        if self
            .memory
            .objects
            .bounds
            .insert(provenance, bounds)
            .is_some()
        {
            return;
        }
        let [start, size] =
            [bounds.start, bounds.size].map(|it| self.words.integer(it, Sign::Unsigned));
        let least = Linear::constant((!self.pair.source.platform.is_null_valid).into());
        let width = self.memory.objects.pointer_bits;
        let fits = start
            .plus(1, &size)
            .and_then(|end| self.words.fits(&end, Sign::Unsigned, width));
        for axiom in [self.words.at_most(&least, &start), fits]
            .into_iter()
            .flatten()
        {
            // A constant size that no object can have gives no axiom.
            if axiom != Word::FALSE && self.words.is_natural(bounds.size) {
                self.facts.axiom(&mut self.words, axiom);
            }
        }
    }

    pub(in crate::rung::smt::simulation) fn bounds(&mut self, provenance: Word) -> Bounds {
        if let Some(known) = self.memory.objects.bounds.get(&provenance) {
            return *known;
        } else if self.words[provenance].kind == Kind::Ite {
            let [selector, then, otherwise] =
                [0, 1, 2].map(|at| self.words[provenance].operands[at]);
            let [then, otherwise] = [then, otherwise].map(|arm| with_stack(|| self.bounds(arm)));
            let start = self.words.ite(selector, then.start, otherwise.start);
            let size = self.words.ite(selector, then.size, otherwise.size);
            self.memory
                .objects
                .bounds
                .insert(provenance, Bounds { start, size });
            return Bounds { start, size };
        }
        let start = self
            .words
            .apply("start", self.memory.objects.pointer_bits, &[provenance]);
        let bounds = Bounds {
            start,
            size: self.unknown_size(provenance),
        };
        self.define_bounds(provenance, bounds);
        bounds
    }
}
