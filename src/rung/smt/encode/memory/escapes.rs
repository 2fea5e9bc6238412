//! Which pointers a callee may come to know.

use super::Secret;
use super::blocks::is_number;
use super::hazards::HazardKind;
use super::pointers::{Escaped, Pointer};
use super::reading::Query;
use crate::ir::{Access, ApproximationKind, Side, Type, Usage};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::Lane;
use crate::solver::terms::{FALSE, TRUE, Term};

/// The way by which a pointer gets out.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Returned,
    Stored,
    /// To a callee that may keep it.
    Passed,
    AsInteger,
    /// In an exception or an aggregate, or by another step of a loop, so that nothing is known of what becomes of it.
    Untracked,
}

impl Route {
    /// The promises of a parameter that this breaks.
    fn breaks(self) -> Usage {
        match self {
            Route::Returned => Usage::RETURNS_NO_ADDRESS | Usage::RETURNS_NO_PROVENANCE,
            Route::Stored | Route::Passed => Usage::KEEPS_NO_ADDRESS | Usage::KEEPS_NO_PROVENANCE,
            Route::AsInteger => Usage::KEEPS_NO_PROVENANCE,
            Route::Untracked => Usage::CAPTURES_NONE,
        }
    }

    /// A number may well be dropped, and so is no hazard.
    fn hazard(self) -> Option<HazardKind> {
        match self {
            Route::Returned => Some(HazardKind::Returned),
            Route::Stored | Route::Passed | Route::Untracked => Some(HazardKind::Kept),
            Route::AsInteger => None,
        }
    }
}

impl Encoder<'_> {
    /// From here on a callee may know the pointer, if the condition holds.
    pub(super) fn escape(&mut self, pointer: Pointer, condition: Term, route: Route) {
        self.escape_unless_poison((pointer, FALSE), condition, route);
    }

    /// The same of a whole lane of any type. Each candidate alone would hide where undef decides whether it is null.
    pub(super) fn escape_lane(&mut self, lane: Lane, ty: &Type, route: Route) {
        if let Some(space) = ty.space() {
            let pointer = self.pointer(lane, space);
            self.escape_unless_poison((pointer, lane.poison), TRUE, route);
        }
    }

    /// The same of a pointer with its condition of being poison, under which it captures nothing.
    pub(super) fn escape_unless_poison(
        &mut self,
        (pointer, poison): (Pointer, Term),
        condition: Term,
        route: Route,
    ) {
        if let Some(kind) = route.hazard() {
            self.note_capture((pointer, poison), condition, (kind, route.breaks()));
        }
        let before = self.world().state.escaped.clone();
        self.candidates(pointer)
            .into_iter()
            .for_each(|own| self.escape_candidate(own, condition, route));
        // It is left to the model whether a callee can find such a one.
        let may_be_lost = matches!(route, Route::Stored | Route::AsInteger);
        self.world().effects.is_approximate |= may_be_lost && self.world().state.escaped != before;
    }

    fn escape_candidate(&mut self, pointer: Pointer, condition: Term, route: Route) {
        // What a callee keeps is known from its own promises, and has been held against the target's.
        self.reveal(
            pointer,
            if route == Route::Passed {
                Usage::empty()
            } else {
                route.breaks()
            },
        );
        let (terms, world) = self.parts();
        let blocks = world
            .outside
            .locals
            .keys()
            .map(|own| (Secret::Block(*own), pointer.block, *own));
        let tags = world
            .parameters
            .iter()
            .filter(|own| own.tag != 0)
            .map(|own| (Secret::Tag(own.tag), pointer.tag, own.tag));
        for (secret, term, wanted) in blocks.chain(tags).collect::<Vec<_>>() {
            let is_it = is_number(terms, term, wanted.into());
            let now = terms.all(&[condition, is_it]);
            if now != FALSE {
                world
                    .state
                    .escaped
                    .insert(secret, terms.any(&[world.state.has_escaped(secret), now]));
            }
        }
    }

    /// `ptrtoaddr` lets nothing escape. Where it may stand for a `ptrtoint` of the source, a callee or the caller may need that.
    pub(super) fn doubt_ptrtoaddr(&mut self) {
        let world = self.world();
        if world.side == Side::Target && world.scope.pair.source.has_ptrtoint() {
            self.doubt(ApproximationKind::Provenance, TRUE);
        }
    }

    pub(super) fn escaped(&mut self) -> Escaped {
        let world = self.world();
        let home = |secret: &Secret| {
            world
                .parameters
                .iter()
                .find(|own| Secret::Tag(own.tag) == *secret)
                .map(|own| own.pointer.block)
        };
        world
            .state
            .escaped
            .iter()
            .map(|(secret, condition)| (*secret, (*condition, home(secret))))
            .collect()
    }

    /// To load any byte of a pointer as a number lets it escape. One that is in no private block has done so already.
    pub(super) fn expose_stashed(&mut self, query: &Query) {
        let is_needed = !self.world().stashed.is_empty() && self.may_be_private(query.from);
        for at in (0..query.size).filter(|_| is_needed) {
            let (terms, world) = self.parts();
            let from = query.from.plus(terms, at);
            let byte = Query {
                from,
                size: 1,
                access: Access::aligned(1),
                ..query.clone()
            };
            let provenance = world
                .outside
                .read(terms, world.state.memory, &byte)
                .provenance;
            let stashed = Pointer::with_provenance(terms, provenance, from.address, from.space);
            self.escape(stashed, TRUE, Route::Stored);
        }
    }

    pub(super) fn stash_or_escape(&mut self, (pointer, poison): (Pointer, Term), to: Pointer) {
        if self.is_private(to) {
            let reached = self.reached;
            self.world().stashed.push(((pointer, poison), reached));
        } else {
            self.escape_unless_poison((pointer, poison), TRUE, Route::Stored);
        }
    }
}
