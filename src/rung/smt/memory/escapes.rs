//! Tracks which local objects and parameter tags have escaped, that is, may be known to code
//! outside the function.

use super::Memory;
use super::hooks::{EscapeRoute, Hooks};
use super::log::Query;
use super::pointer::{Pointer, PointerLane};
use super::reach::{Escapable, Escape, Escaped, external_provenance};
use crate::ir::{
    Access, AddressSpace, ApproximationKind, FIRST_PRIVATE, PROVENANCE_BITS, Type, Usage,
};
use crate::rung::smt::values::Lane;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use indexmap::IndexSet;

/// Whether `term` is a range of the bits of a variable, as the provenance of an `undef` pointer is.
fn is_field_of_variable(terms: &Terms, term: Term) -> bool {
    if !matches!(terms[term].operator, Operator::Extract(_)) {
        return false;
    }
    let whole = terms[term].operands[0];
    terms[whole].operands.is_empty() || is_field_of_variable(terms, whole)
}

impl Memory<'_, '_> {
    /// Whether `pointer` certainly points into a private object, one whose address never leaves the
    /// function.
    pub(super) fn is_private(&self, pointer: Pointer) -> bool {
        self.terms
            .bounds(pointer.object)
            .is_some_and(|(min, _)| min >= FIRST_PRIVATE.into())
    }

    pub(super) fn may_be_private(&self, pointer: Pointer) -> bool {
        self.terms
            .bounds(pointer.object)
            .is_none_or(|(_, max)| max >= FIRST_PRIVATE.into())
    }

    /// The local objects and parameter tags that may have escaped so far.
    pub fn escaped(&self) -> Escaped {
        let escape = |(&escapable, &condition): (&Escapable, &Term)| {
            let parameter = self
                .state
                .parameters
                .iter()
                .find(|(tag, _)| Escapable::Tag(*tag) == escapable);
            let parameter_object = parameter.map(|(_, pointer)| pointer.object);
            (
                escapable,
                Escape {
                    condition,
                    parameter_object,
                },
            )
        };
        self.state.path.escaped.iter().map(escape).collect()
    }

    /// The pointers that have been stored in private objects. They have not escaped, but an inlined
    /// callee can load them.
    pub fn privately_stored_pointers(&self) -> impl Iterator<Item = Pointer> {
        self.state
            .privately_stored
            .iter()
            .map(|(lane, _)| lane.pointer)
    }

    /// Turns arbitrary `bits` into a pointer that a callee can return or throw. It points into a
    /// local object only if that has escaped.
    pub fn pointer_from_callee(&mut self, bits: Term, space: AddressSpace) -> Term {
        let escaped = self.escaped();
        let raw = self.terms.extract(space.bits, PROVENANCE_BITS, bits);
        let address = self.terms.extract(0, space.bits, bits);
        let provenance = external_provenance(self.terms, raw, &escaped);
        self.terms.binary(Operator::Concat, provenance, address)
    }

    /// Lets a pointer escape where `condition` holds, so that later callees may use its object and
    /// its tag.
    pub fn escape(
        &mut self,
        hooks: &mut dyn Hooks,
        lane: PointerLane,
        condition: Term,
        route: EscapeRoute,
    ) {
        hooks.on_escape(self, lane, condition, route);
        // For an argument, `pass_arguments` has already checked the callee's `captures` against
        // those of the function's parameters.
        let violated = if route == EscapeRoute::Passed {
            Usage::empty()
        } else {
            route.violates()
        };
        let before = self.state.path.escaped.clone();
        for pointer in self.possible_pointers(lane.pointer) {
            hooks.on_use(self, pointer, violated);
            self.mark_escaped(pointer, condition);
        }
        // A callee may be unable to find a pointer that was only stored or converted to an integer.
        // The model decides that for a counterexample.
        let may_be_unreachable = matches!(route, EscapeRoute::Stored | EscapeRoute::AsInteger);
        self.note_inexact(may_be_unreachable && self.state.path.escaped != before);
    }

    pub(super) fn escape_pointer(
        &mut self,
        hooks: &mut dyn Hooks,
        pointer: Pointer,
        route: EscapeRoute,
    ) {
        self.escape(
            hooks,
            PointerLane {
                pointer,
                poison: FALSE,
            },
            TRUE,
            route,
        );
    }

    /// Lets `lane` escape if its type `ty` is a pointer. The lane is passed whole, and not as its
    /// possible pointers, so that the hooks can see whether undef decides if it is null.
    pub fn escape_lane(
        &mut self,
        hooks: &mut dyn Hooks,
        lane: Lane,
        ty: &Type,
        route: EscapeRoute,
    ) {
        if let Some(space) = ty.space() {
            let lane = PointerLane {
                pointer: self.pointer(lane, space),
                poison: lane.poison,
            };
            self.escape(hooks, lane, TRUE, route);
        }
    }

    fn mark_escaped(&mut self, pointer: Pointer, condition: Term) {
        let state = &mut *self.state;
        let objects = state.shared.locals.keys().copied().map(Escapable::Object);
        let tags = state
            .parameters
            .iter()
            .filter(|(tag, _)| *tag != 0)
            .map(|(tag, _)| Escapable::Tag(*tag));
        for escapable in objects.chain(tags) {
            let matches = match escapable {
                Escapable::Object(number) => pointer.is_in_object(self.terms, number),
                Escapable::Tag(tag) => pointer.has_tag(self.terms, tag),
            };
            let escapes_here = self.terms.all(&[condition, matches]);
            if escapes_here != FALSE {
                let has_escaped = self
                    .terms
                    .any(&[state.path.has_escaped(escapable), escapes_here]);
                state.path.escaped.insert(escapable, has_escaped);
            }
        }
    }

    /// Handles the store of a pointer to `to`. The pointer escapes, unless `to` is in a private
    /// object.
    pub(super) fn note_stored_pointer(
        &mut self,
        hooks: &mut dyn Hooks,
        stored: PointerLane,
        to: Pointer,
    ) {
        if self.is_private(to) {
            self.state
                .privately_stored
                .push((stored, self.values.reached));
        } else {
            self.escape(hooks, stored, TRUE, EscapeRoute::Stored);
        }
    }

    /// Loading any byte of a pointer as an integer lets that pointer escape. Only loads from
    /// private objects matter, since a pointer stored anywhere else has escaped already.
    pub(super) fn escape_loaded_as_integer(&mut self, hooks: &mut dyn Hooks, query: &Query) {
        if self.state.privately_stored.is_empty() || !self.may_be_private(query.from) {
            return;
        }
        for offset in 0..query.size {
            let from = query.from.plus(self.terms, offset);
            let byte_query = self.load_query(from, 1, Access::aligned(1));
            let byte = self
                .state
                .shared
                .read(self.terms, self.state.path.version, &byte_query);
            let stored =
                Pointer::with_provenance(self.terms, byte.provenance, from.address, from.space);
            self.escape_pointer(hooks, stored, EscapeRoute::Stored);
        }
    }

    /// The provenances that a pointer which depends on undef may have, each as a pointer. For
    /// `select undef, %p, %q` they are those of `%p` and `%q`, and a callee that uses the pointer
    /// twice may get both. The last in the list is the one for the representative value of undef.
    pub fn possible_pointers(&mut self, pointer: Pointer) -> Vec<Pointer> {
        let address = self
            .values
            .choices
            .representative_term(self.terms, pointer.address);
        let tags = self.possible_values(pointer.tag);
        let objects = self.possible_values(pointer.object);
        let mut pointers = Vec::new();
        for &tag in tags.iter().rev() {
            for &object in objects.iter().rev() {
                pointers.push(Pointer {
                    tag,
                    object,
                    address,
                    space: pointer.space,
                });
            }
        }
        pointers
    }

    /// The [possible pointers](Memory::possible_pointers) of `lane`, or none if its type `ty` is
    /// not a pointer.
    pub fn pointers_in(&mut self, lane: Lane, ty: &Type) -> Vec<Pointer> {
        let Some(space) = ty.space() else {
            return Vec::new();
        };
        let pointer = self.pointer(lane, space);
        self.possible_pointers(pointer)
    }

    /// The values that `field`, the tag or the object of a pointer, may take as reads of undef
    /// vary. The first is its value for the representative value of undef. A pointer that is itself
    /// `undef` can access nothing, and so adds no provenance.
    fn possible_values(&mut self, field: Term) -> IndexSet<Term> {
        let representative = self.values.choices.representative_term(self.terms, field);
        let mut values = IndexSet::from([representative]);
        if representative == field {
            return values;
        }
        // A worklist of the arms of nested `ite`s, each with the condition that undef affects
        // whether it is selected.
        let mut arms = IndexSet::from([(field, FALSE)]);
        let mut next = 0;
        while let Some(&(arm, is_selected_by_undef)) = arms.get_index(next) {
            next += 1;
            let node = &self.terms[arm];
            if let (Operator::Ite, &[condition, then, otherwise]) =
                (node.operator, &node.operands[..])
                && self.terms.mentions_choice(arm)
            {
                let depends_on_undef = self.values.choices.depends_on_undef(self.terms, condition);
                let is_selected_by_undef =
                    self.terms.any(&[is_selected_by_undef, depends_on_undef]);
                arms.extend([
                    (then, is_selected_by_undef),
                    (otherwise, is_selected_by_undef),
                ]);
                continue;
            }
            let value = self.values.choices.representative_term(self.terms, arm);
            if !is_field_of_variable(self.terms, arm) {
                let depends_on_undef = self.values.choices.depends_on_undef(self.terms, arm);
                self.block_proof_if(ApproximationKind::Provenance, depends_on_undef);
            }
            values.insert(self.terms.ite(is_selected_by_undef, value, representative));
        }
        values
    }
}
