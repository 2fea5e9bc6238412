//! What a callee or the caller finds in memory.

use super::blocks::{Property, is_number};
use super::log::{Reach, Version};
use super::outside::Outside;
use super::pointers::{Escaped, Pointer};
use super::reading::{Chunk, Purpose, Query};
use crate::ir::{Access, FIRST_PRIVATE, OBJECT_BITS, Parameter, Space, TAG_BITS};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::{Origin, Reads};
use crate::solver::terms::{Operator, TRUE, Term, Terms};

/// One byte of memory, as a callee or the caller finds it.
#[derive(Clone, Copy)]
pub struct Seen {
    pub is_visible: Term,
    pub is_alive: Term,
    pub is_on_stack: Term,
    pub data: Term,
    pub poison: Term,
    pub is_undef: Term,
    pub provenance: Term,
}

/// The memory that a callee can read.
#[derive(Clone)]
pub(super) struct View {
    pub memory: Version,
    pub reach: Reach,
    pub escaped: Escaped,
    pub reads: Reads,
    /// `noalias` hides nothing from it, as it is the caller's or another thread's.
    pub sees_owned: bool,
}

/// A byte at which two memories are compared.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub block: Term,
    pub address: Term,
    /// The tag of the `noalias` parameter through which the source writes it at any time, or 0. A callee may then
    /// read or write it only if it has that parameter.
    pub owner: Term,
}

impl Seen {
    /// The condition that the target's byte does not refine this one.
    pub fn is_broken_by(&self, terms: &mut Terms, other: &Seen) -> Term {
        let (has_none, other_differs) = (
            is_number(terms, self.provenance, 0),
            terms.distinct(self.provenance, other.provenance),
        );
        let [has_some, is_defined, is_demanded, is_elsewhere] =
            [has_none, self.is_undef, self.poison, self.is_on_stack].map(|own| terms.not(own));
        let changes = [
            other.is_undef,
            terms.distinct(self.data, other.data),
            terms.all(&[has_some, other_differs]),
        ];
        let changed = terms.any(&changes);
        let changed = terms.all(&[is_defined, changed]);
        let wrong = terms.any(&[other.poison, changed]);
        let (lives_differ, must_agree) = (
            terms.distinct(self.is_alive, other.is_alive),
            terms.any(&[self.is_alive, is_elsewhere]),
        );
        let ways = [
            terms.all(&[self.is_alive, is_demanded, wrong]),
            terms.all(&[lives_differ, must_agree]),
        ];
        let either = terms.any(&ways);
        terms.all(&[self.is_visible, either])
    }
}

/// The block from outside that the low bits of a probe's block number.
fn from_outside(terms: &mut Terms, block: Term) -> Term {
    let low = terms.extract(0, super::pointers::OUTSIDE_BITS, block);
    terms.extend(Operator::ZeroExtend, OBJECT_BITS, low)
}

impl Outside {
    fn probed_locals(&self) -> Vec<u32> {
        self.locals
            .keys()
            .copied()
            .filter(|own| *own < FIRST_PRIVATE)
            .collect()
    }

    /// The block that a probe stands for: a local one, or else one from outside.
    pub(super) fn probed_block(&self, terms: &mut Terms, block: Term) -> Term {
        let is_local: Vec<Term> = self
            .probed_locals()
            .into_iter()
            .map(|own| is_number(terms, block, own.into()))
            .collect();
        let (is_local, outside) = (terms.any(&is_local), from_outside(terms, block));
        terms.ite(is_local, block, outside)
    }

    pub(super) fn byte_at(
        &mut self,
        terms: &mut Terms,
        memory: Version,
        from: Pointer,
        owner: Term,
    ) -> Seen {
        let query = Query {
            from,
            size: 1,
            access: Access::aligned(1),
            exclusive: 0,
            purpose: Purpose::Probe { owner },
        };
        let (
            Chunk {
                data,
                poison,
                undef,
                provenance,
            },
            is_alive,
        ) = (
            self.read(terms, memory, &query),
            self.is_alive(terms, memory, from.block),
        );
        let (is_undef, is_on_stack) = (
            terms.extract(0, 1, undef),
            self.property(terms, Property::IsOnStack, from.block),
        );
        Seen {
            is_visible: TRUE,
            is_alive,
            is_on_stack,
            data,
            poison,
            is_undef,
            provenance,
        }
    }

    pub(super) fn seen(
        &mut self,
        terms: &mut Terms,
        view: &View,
        Probe {
            block,
            address,
            owner,
        }: Probe,
    ) -> Seen {
        // Each local that is not private is a case of its own, so that what is known of it is used.
        let outside = from_outside(terms, block);
        let space = Space {
            bits: self.address_bits,
            ..Space::DEFAULT
        };
        let (tag, mut all) = (terms.constant(TAG_BITS, 0u8), None);
        for local in [None]
            .into_iter()
            .chain(self.probed_locals().into_iter().map(Some))
        {
            let own = local.map_or(outside, |own| terms.constant(OBJECT_BITS, own));
            let owner = if local.is_none() { owner } else { tag };
            let from = Pointer {
                tag,
                block: own,
                address,
                space,
            };
            let mut conditions = vec![self.reaches(terms, &view.reach, &view.escaped, own)];
            conditions.extend(
                (!view.sees_owned).then(|| view.reach.may_use(terms, &view.escaped, owner)),
            );
            let new = Seen {
                is_visible: terms.all(&conditions),
                ..self.byte_at(terms, view.memory, from, owner)
            };
            let is_it = terms.equal(block, own);
            let mut either = |part: fn(&Seen) -> Term| {
                all.map_or(part(&new), |others| {
                    terms.ite(is_it, part(&new), part(&others))
                })
            };
            all = Some(Seen {
                is_visible: either(|own| own.is_visible),
                is_alive: either(|own| own.is_alive),
                is_on_stack: either(|own| own.is_on_stack),
                data: either(|own| own.data),
                poison: either(|own| own.poison),
                is_undef: either(|own| own.is_undef),
                provenance: either(|own| own.provenance),
            });
        }
        all.expect("there is always the case of a block from outside")
    }
}

impl Encoder<'_> {
    pub(super) fn view(&mut self, reach: Reach) -> View {
        View {
            memory: self.world().state.memory,
            reach,
            escaped: self.escaped(),
            reads: self.world().stored_reads.clone(),
            sees_owned: false,
        }
    }

    /// The byte at which the two functions' memories are compared. The target picks it last, as it does a read of undef.
    pub(super) fn probe(&mut self) -> Probe {
        if self.world().outside.probe.is_none() {
            let [block, address] = [
                ("block", OBJECT_BITS),
                ("address", self.world().outside.address_bits),
            ]
            .map(|(at, width)| match &self.induction {
                // There the source's choices are made beforehand, so that it may as well be part of the input.
                Some(own) => own
                    .setting
                    .unknowns
                    .get(self.terms, format!("probe.{at}"), width),
                None => self.choices.fresh(self.terms, Origin::Probe(width), false),
            });
            let source = &self.world().scope.pair.source;
            // An induction does not see all that the source writes.
            let owner = match self.induction.is_none()
                && source.parameters.iter().any(Parameter::is_noalias)
            {
                true => self.terms.variable("probe.owner".into(), TAG_BITS),
                false => self.terms.constant(TAG_BITS, 0u8),
            };
            self.world().outside.probe = Some(Probe {
                block,
                address,
                owner,
            });
        }
        self.world().outside.probe.expect("it was just made")
    }

    pub(super) fn probed(&mut self, view: &View) -> Seen {
        let (probe, (terms, world)) = (self.probe(), self.parts());
        world.outside.seen(terms, view, probe)
    }
}
