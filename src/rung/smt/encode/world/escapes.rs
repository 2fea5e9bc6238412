//! Which pointers a callee may come to know.

use super::Secret;
use super::blocks::{Property, is_number};
use super::pointers::{Escaped, Pointer};
use crate::ir::{MemoryOp, Type, Usage};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::Lane;
use crate::rung::smt::terms::{FALSE, Operator, Term};
use indexmap::IndexSet;

impl Encoder<'_> {
    /// From here on a callee may know the pointer, if the condition holds.
    pub(super) fn escape(&mut self, pointer: Pointer, condition: Term, broken: Usage) {
        self.candidates(pointer).into_iter().for_each(|own| self.escape_candidate(own, condition, broken));
    }

    fn escape_candidate(&mut self, pointer: Pointer, condition: Term, broken: Usage) {
        self.reveal(pointer, broken);
        let (terms, world) = self.parts();
        let blocks = world.outside.locals.keys().map(|own| (Secret::Block(*own), pointer.block, *own));
        let tags =
            world.parameters.iter().filter(|own| own.tag != 0).map(|own| (Secret::Tag(own.tag), pointer.tag, own.tag));
        for (secret, term, wanted) in blocks.chain(tags).collect::<Vec<_>>() {
            let is_it: Term = is_number(terms, term, wanted.into());
            let now: Term = terms.all(&[condition, is_it]);
            if now != FALSE {
                world.state.escaped.insert(secret, terms.any(&[world.state.has_escaped(secret), now]));
            }
        }
    }

    /// The same, where it is left to the model whether a callee can find it.
    pub(super) fn may_escape(&mut self, pointer: Pointer, condition: Term, broken: Usage) {
        let before = self.world().state.escaped.clone();
        self.escape(pointer, condition, broken);
        self.world().effects.is_approximate |= self.world().state.escaped != before;
    }

    /// `ptrtoaddr` lets nothing escape. Where it may stand for a `ptrtoint` of the source, a callee may need that.
    pub(super) fn withhold(&mut self, pointer: Pointer) {
        let (terms, world) = self.parts();
        let [own, other]: [usize; 2] = world.scope.pair.functions().map(|own| own.count_of(&MemoryOp::ToInteger));
        if world.side == 1 && other < own && world.scope.pair.target.calls().next().is_some() {
            let is_untagged: Term = is_number(terms, pointer.tag, 0);
            let ways: [Term; 2] =
                [terms.not(is_untagged), world.outside.property(terms, Property::IsLocal, pointer.block)];
            let is_secret: Term = terms.any(&ways);
            self.doubt(is_secret);
        }
    }

    pub(super) fn escaped(&mut self) -> Escaped {
        let world = self.world();
        let home = |secret: &Secret| {
            world.parameters.iter().find(|own| Secret::Tag(own.tag) == *secret).map(|own| own.pointer.block)
        };
        world.state.escaped.iter().map(|(secret, condition)| (*secret, (*condition, home(secret)))).collect()
    }

    /// The pointers that one which reads undef may be. Whoever gets it may read it many times, and so use them all.
    /// The last is the one that the pilots give.
    fn candidates(&mut self, pointer: Pointer) -> Vec<Pointer> {
        let (_, address): (Term, Term) = self.choices.steadied(self.terms, pointer.address);
        let [tags, blocks]: [IndexSet<Term>; 2] = [pointer.tag, pointer.block].map(|own| self.arms(own));
        let with_tag = |tag: &Term| {
            let pointer = Pointer { tag: *tag, address, ..pointer };
            blocks.iter().map(move |block| Pointer { block: *block, ..pointer })
        };
        tags.iter().flat_map(with_tag).rev().collect()
    }

    /// The same of a lane of any type.
    pub(super) fn pointers_in(&mut self, lane: Lane, ty: &Type) -> Vec<Pointer> {
        let pointer: Option<Pointer> = ty.space().map(|space| self.pointer(lane, space));
        pointer.map_or_else(Vec::new, |own| self.candidates(own))
    }

    /// What a part of a provenance is by the pilots, and then each other thing that a choice by undef may make it.
    /// A pointer that is itself undef reaches nothing, and so adds none.
    fn arms(&mut self, whole: Term) -> IndexSet<Term> {
        let (_, piloted): (Term, Term) = self.choices.steadied(self.terms, whole);
        let mut arms: IndexSet<Term> = [piloted].into();
        // Each with the condition that undef has a say in whether it is taken.
        let mut parts: IndexSet<(Term, Term)> = [(whole, FALSE)].into();
        for at in 0.. {
            let Some(&(part, is_free)) = parts.get_index(at).filter(|_| piloted != whole) else { break };
            if let (Operator::Ite, &[condition, then, otherwise]) =
                (self.terms[part].operator, &self.terms[part].operands[..])
                && self.terms.mentions_choice(part)
            {
                let (wavers, _): (Term, Term) = self.choices.steadied(self.terms, condition);
                let is_free: Term = self.terms.any(&[is_free, wavers]);
                parts.extend([(then, is_free), (otherwise, is_free)]);
                continue;
            }
            let (wavers, arm): (Term, Term) = self.choices.steadied(self.terms, part);
            if !self.is_field_of_read(part) {
                self.doubt(wavers);
            }
            arms.insert(self.terms.ite(is_free, arm, piloted));
        }
        arms
    }

    fn is_field_of_read(&self, term: Term) -> bool {
        matches!(self.terms[term].operator, Operator::Extract(_)) && {
            let whole: Term = self.terms[term].operands[0];
            self.terms[whole].operands.is_empty() || self.is_field_of_read(whole)
        }
    }
}
