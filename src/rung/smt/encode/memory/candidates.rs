//! The pointers among which undef may choose.

use super::pointers::Pointer;
use crate::ir::ApproximationKind;
use crate::ir::Type;
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::Lane;
use crate::solver::terms::{FALSE, Operator, Term};
use indexmap::IndexSet;

impl Encoder<'_> {
    /// The pointers that one which reads undef may be. Whoever gets it may read it many times, and so use them all.
    /// The last is the one that the pilots give.
    pub(super) fn candidates(&mut self, pointer: Pointer) -> Vec<Pointer> {
        let address = self.choices.piloted_term(self.terms, pointer.address);
        let [tags, blocks] = [pointer.tag, pointer.block].map(|own| self.arms(own));
        let with_tag = |tag: &Term| {
            let pointer = Pointer {
                tag: *tag,
                address,
                ..pointer
            };
            blocks.iter().map(move |block| Pointer {
                block: *block,
                ..pointer
            })
        };
        tags.iter().flat_map(with_tag).rev().collect()
    }

    /// The same of a lane of any type.
    pub(super) fn pointers_in(&mut self, lane: Lane, ty: &Type) -> Vec<Pointer> {
        let pointer = ty.space().map(|space| self.pointer(lane, space));
        pointer.map_or_else(Vec::new, |own| self.candidates(own))
    }

    /// What a part of a provenance is by the pilots, and then each other thing that a choice by undef may make it.
    /// A pointer that is itself undef reaches nothing, and so adds none.
    fn arms(&mut self, whole: Term) -> IndexSet<Term> {
        let piloted = self.choices.piloted_term(self.terms, whole);
        let mut arms: IndexSet<Term> = [piloted].into();
        if piloted == whole {
            return arms;
        }
        // Each with the condition that undef has a say in whether it is taken.
        let mut parts: IndexSet<(Term, Term)> = [(whole, FALSE)].into();
        for at in 0.. {
            let Some(&(part, is_free)) = parts.get_index(at) else {
                break;
            };
            if let (Operator::Ite, &[condition, then, otherwise]) =
                (self.terms[part].operator, &self.terms[part].operands[..])
                && self.terms.mentions_choice(part)
            {
                let wavers = self.choices.reads_undef(self.terms, condition);
                let is_free = self.terms.any(&[is_free, wavers]);
                parts.extend([(then, is_free), (otherwise, is_free)]);
                continue;
            }
            let arm = self.choices.piloted_term(self.terms, part);
            if !self.is_field_of_read(part) {
                let wavers = self.choices.reads_undef(self.terms, part);
                self.doubt(ApproximationKind::Provenance, wavers);
            }
            arms.insert(self.terms.ite(is_free, arm, piloted));
        }
        arms
    }

    fn is_field_of_read(&self, term: Term) -> bool {
        matches!(self.terms[term].operator, Operator::Extract(_)) && {
            let whole = self.terms[term].operands[0];
            self.terms[whole].operands.is_empty() || self.is_field_of_read(whole)
        }
    }
}
