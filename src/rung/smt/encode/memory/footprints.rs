//! What an access claims of its bytes beyond one run: the right to store there, and its alias metadata.
//!
//! No run shows such a claim false, since it speaks of the caller's accesses and of other threads'. So each byte for
//! which the target makes one must have an access of the source that claims no less.

use super::blocks::{Property, is_number};
use super::pointers::Pointer;
use super::{ApproximationGuard, Effects, Secret};
use crate::ir::{
    Access, Aliasing, ApproximationKind, FIRST_PRIVATE, OBJECT_BITS, Side, TAG_BITS, ValueId,
};
use crate::rung::smt::encode::Encoder;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

/// An access, and what is known where it is made.
#[derive(Clone)]
pub struct Footprint {
    at: Option<ValueId>,
    when: Term,
    pointer: Pointer,
    length: Term,
    access: Access,
    writes: bool,
    /// The name of the last call that may have ordered it with another thread's accesses.
    epoch: Term,
    /// For the target, each kind of claim, with the condition under which the source must share it.
    claims: Vec<(ApproximationKind, Term)>,
}

impl Footprint {
    /// The tag of the `noalias` parameter that it goes through, or 0.
    fn owner(&self, terms: &mut Terms, exclusive: u64) -> Term {
        let tags = (1..u64::BITS).filter(|tag| exclusive >> tag & 1 == 1);
        let ways: Vec<Term> = tags
            .map(|tag| is_number(terms, self.pointer.tag, tag.into()))
            .collect();
        let (is_owned, none) = (terms.any(&ways), terms.constant(TAG_BITS, 0u8));
        terms.ite(is_owned, self.pointer.tag, none)
    }

    fn holds(&self, terms: &mut Terms, address: Term) -> Term {
        let address = super::resized(terms, address, self.pointer.space.bits);
        let offset = terms.binary(Operator::Sub, address, self.pointer.address);
        terms.binary(Operator::ULess, offset, self.length)
    }

    /// The condition that this access of the source claims no less than `target`, of a byte that both touch.
    fn shares(
        &self,
        terms: &mut Terms,
        kind: ApproximationKind,
        target: &Footprint,
        exclusive: u64,
    ) -> Term {
        let (given, taken) = (self.access.aliasing(), target.access.aliasing());
        let is_shared = match kind {
            _ if target.writes && !self.writes || self.pointer.space != target.pointer.space => {
                false
            }
            ApproximationKind::TypeTag => {
                given.implies_tag_of(taken) && (given.is_padding() || !taken.is_padding())
            }
            ApproximationKind::Scope => given.implies_scopes_of(taken),
            ApproximationKind::InvariantLoad => given.is_invariant,
            _ => true,
        };
        if !is_shared {
            return FALSE;
        }
        let owners = [self, target].map(|access| access.owner(terms, exclusive));
        let same_owner = terms.equal(owners[0], owners[1]);
        match kind {
            ApproximationKind::Noalias => same_owner,
            // No other thread may touch what is written through a `noalias` parameter, until the function ends.
            ApproximationKind::IntroducedStore => {
                let is_unowned = is_number(terms, owners[1], 0);
                let is_owned = terms.not(is_unowned);
                let ways = [
                    terms.equal(self.epoch, target.epoch),
                    terms.all(&[is_owned, same_owner]),
                ];
                terms.any(&ways)
            }
            _ => TRUE,
        }
    }

    /// The condition that it touches the probed byte, and no access of the source does so with the same claim.
    fn is_alone(
        &self,
        terms: &mut Terms,
        kind: ApproximationKind,
        source: &Effects,
        (address, exclusive): (Term, u64),
    ) -> Term {
        let mut excuses = Vec::new();
        for access in &source.footprints {
            let same_block = terms.equal(access.pointer.block, self.pointer.block);
            let shares = if same_block == FALSE {
                FALSE
            } else {
                access.shares(terms, kind, self, exclusive)
            };
            if shares == FALSE {
                continue;
            }
            let is_same =
                (access.pointer.address, access.length) == (self.pointer.address, self.length);
            let holds = if is_same {
                TRUE
            } else {
                access.holds(terms, address)
            };
            let when = if access.when == self.when {
                TRUE
            } else {
                access.when
            };
            match terms.all(&[when, same_block, shares, holds]) {
                TRUE => return FALSE,
                excuse => excuses.push(excuse),
            }
        }
        let is_excused = terms.any(&excuses);
        let conditions = [self.when, self.holds(terms, address), terms.not(is_excused)];
        terms.all(&conditions)
    }
}

impl Effects {
    /// The claims of the target's accesses that the source's may not share. `address` is the probe's.
    pub fn unshared_claims(
        &self,
        terms: &mut Terms,
        source: &Effects,
        address: Term,
    ) -> Vec<ApproximationGuard> {
        let may_clash =
            !self.events.is_empty() || self.footprints.iter().any(|access| access.writes);
        let mut approximation_guards = Vec::new();
        for access in &self.footprints {
            for (kind, applies) in access
                .claims
                .iter()
                .filter(|(kind, _)| may_clash || *kind != ApproximationKind::Noalias)
            {
                let is_alone = access.is_alone(terms, *kind, source, (address, self.exclusive));
                approximation_guards.push(ApproximationGuard {
                    kind: *kind,
                    side: Side::Target,
                    at: access.at,
                    condition: terms.all(&[*applies, is_alone]),
                });
            }
        }
        approximation_guards
    }
}

impl Encoder<'_> {
    /// The condition that all accesses to a block are at hand, so that they are held against each other. An induction
    /// forgets those of earlier steps.
    fn is_in_full_view(&mut self, pointer: Pointer) -> Term {
        let last_shared = self.terms.constant(OBJECT_BITS, FIRST_PRIVATE - 1);
        if self.induction.is_some() {
            FALSE
        } else {
            self.terms
                .binary(Operator::ULess, last_shared, pointer.block)
        }
    }

    /// The condition that another thread may reach a block.
    fn is_shared(&mut self, pointer: Pointer) -> Term {
        let (terms, world) = self.parts();
        let is_local = world
            .outside
            .property(terms, Property::IsLocal, pointer.block);
        let mut ways = vec![terms.not(is_local)];
        for number in world.outside.locals.keys() {
            let conditions = [
                is_number(terms, pointer.block, (*number).into()),
                world.state.has_escaped(Secret::Block(*number)),
            ];
            ways.push(terms.all(&conditions));
        }
        terms.any(&ways)
    }

    fn claims_of(
        &mut self,
        pointer: Pointer,
        aliasing: &Aliasing,
        writes: bool,
    ) -> Vec<(ApproximationKind, Term)> {
        let (in_full_view, is_induction) =
            (self.is_in_full_view(pointer), self.induction.is_some());
        let is_shared = if writes {
            self.is_shared(pointer)
        } else {
            FALSE
        };
        let (terms, world) = self.parts();
        let mut claims = vec![(ApproximationKind::IntroducedStore, is_shared)];
        if *aliasing == *Aliasing::NONE && world.exclusive_tags() == 0 {
            claims.retain(|(_, applies)| *applies != FALSE);
            return claims;
        }
        // Nothing can clash with a read of a constant.
        let may_change = world
            .outside
            .property(terms, Property::Writable, pointer.block);
        let out_of_view = terms.not(in_full_view);
        let may_clash = terms.all(&[may_change, out_of_view]);
        if let Some(tag) = &aliasing.tag {
            claims.push((
                ApproximationKind::TypeTag,
                if tag.is_constant || tag.is_opaque() {
                    may_change
                } else {
                    may_clash
                },
            ));
        }
        claims.extend(
            (aliasing.is_padding() && writes).then_some((ApproximationKind::TypeTag, TRUE)),
        );
        claims.extend(
            aliasing
                .is_invariant
                .then_some((ApproximationKind::InvariantLoad, may_change)),
        );
        claims.extend(
            (aliasing.has_scopes() && (is_induction || world.has_scoped_call))
                .then_some((ApproximationKind::Scope, may_clash)),
        );
        if world.exclusive_tags() != 0 {
            let is_local = world
                .outside
                .property(terms, Property::IsLocal, pointer.block);
            let applies = match is_induction {
                true => terms.not(is_local),
                // A callee may write what is read here. The hazards see to the rest.
                false if !writes && world.has_writing_call => {
                    world.is_based(terms, pointer, |parameter| parameter.is_noalias())
                }
                false => FALSE,
            };
            claims.push((
                ApproximationKind::Noalias,
                terms.all(&[applies, may_change]),
            ));
        }
        claims.retain(|(_, applies)| *applies != FALSE);
        claims
    }

    pub(super) fn leave_footprint(
        &mut self,
        pointer: Pointer,
        length: Term,
        access: &Access,
        writes: bool,
    ) {
        let is_target = self.world().side == Side::Target;
        let claims = if is_target {
            self.claims_of(pointer, access.aliasing(), writes)
        } else {
            Vec::new()
        };
        let (at, when, (terms, world)) = (self.current, self.reached, self.parts());
        let epoch = world
            .state
            .barrier
            .unwrap_or_else(|| terms.constant(u32::BITS, 0u8));
        let mut access = access.clone();
        if !is_target && world.renews_scopes {
            access.aliasing = Aliasing {
                scopes: Vec::new(),
                noalias: Vec::new(),
                ..access.aliasing().clone()
            }
            .shared();
        }
        world
            .effects
            .footprints
            .extend((when != FALSE).then_some(Footprint {
                at,
                when,
                pointer,
                length,
                access,
                writes,
                epoch,
                claims,
            }));
    }

    /// Holds an access of the target against the earlier ones that its metadata says it is apart from.
    pub(super) fn doubt_overlaps(
        &mut self,
        pointer: Pointer,
        length: Term,
        access: &Access,
        writes: bool,
    ) {
        if self.world().side == Side::Source
            || access.aliasing.is_none()
            || self.induction.is_some()
        {
            return;
        }
        let (at, when, in_full_view) = (self.current, self.reached, self.is_in_full_view(pointer));
        let (terms, world) = self.parts();
        for earlier in world
            .accesses
            .iter()
            .filter(|earlier| earlier.writes || writes)
        {
            let (kind, applies) = if access
                .aliasing()
                .is_apart_by_scope(earlier.access.aliasing())
            {
                (
                    ApproximationKind::Scope,
                    if world.has_scoped_call {
                        in_full_view
                    } else {
                        TRUE
                    },
                )
            } else {
                (
                    ApproximationKind::TypeTag,
                    if access.is_apart_from(&earlier.access) {
                        in_full_view
                    } else {
                        FALSE
                    },
                )
            };
            let same_block = terms.equal(pointer.block, earlier.pointer.block);
            if applies != FALSE && same_block != FALSE {
                let overlaps = super::reading::overlap(
                    terms,
                    same_block,
                    [
                        (pointer.address, length),
                        (earlier.pointer.address, earlier.length),
                    ],
                );
                let condition = terms.all(&[when, earlier.when, applies, overlaps]);
                world.effects.claims.push(ApproximationGuard {
                    kind,
                    side: Side::Target,
                    at,
                    condition,
                });
            }
        }
    }

    /// Doubts the metadata of the target that nothing is encoded for, and notes that of the source that is not used.
    pub(super) fn weigh_unencoded_metadata(&mut self) {
        let (function, world) = (self.function, self.world());
        if world.side == Side::Source {
            let is_unused = |(id, aliasing): (ValueId, &Aliasing)| {
                let is_call = matches!(
                    function.values[id].definition,
                    crate::ir::Definition::Call(_)
                );
                is_call
                    || aliasing.is_invariant
                    || aliasing.fields.is_some()
                    || !aliasing.groups.is_empty()
            };
            world.effects.is_approximate |=
                world.renews_scopes || function.aliasing().any(is_unused);
            return;
        }
        let scoped_call = function
            .calls()
            .map(|(id, _)| id)
            .find(|id| function.values[*id].definition.aliasing().has_scopes());
        let scoped_call = scoped_call.filter(|_| world.scope.pair.source.renews_scopes());
        for (kind, at) in [
            (
                ApproximationKind::ParallelLoop,
                function.parallel_accesses().next(),
            ),
            (ApproximationKind::Scope, scoped_call),
        ] {
            world.effects.claims.extend(at.map(|_| ApproximationGuard {
                kind,
                side: Side::Target,
                at,
                condition: TRUE,
            }));
        }
    }
}
