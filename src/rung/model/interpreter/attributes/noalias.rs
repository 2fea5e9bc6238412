//! `noalias` on a parameter or a result. See the LangRef, "Parameter Attributes"
//! (`LangRef.html#noalias`).
//!
//! On a parameter `%p`: if a byte is accessed through a pointer based on `%p`, and is written
//! during the call, then it is accessed only through pointers based on `%p`. Tags say what a
//! pointer is based on, so two overlapping accesses with different tags violate it. The accesses of
//! a callee are not known one by one, so a callee without such a pointer is kept away from the
//! entire object.
//!
//! On a result: the pointer is to an object that the caller cannot reach by any other means, as
//! with `malloc`. The environment may answer with any pointer, so a run in which such a result
//! turns out not to be fresh is approximate.

use super::claims::{ArgumentClaims, CallClaims};
use super::usage_of_tag;
use crate::ir::{Callee, Pointer, Reason, Type, Usage};
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::memory::{ObjectId, Reach, is_local};
use crate::rung::model::run::AccessRecord;
use crate::rung::model::value::Set;
use dashu_int::UBig;
use std::collections::BTreeSet;

pub(super) fn violated_by_callee(call: &CallClaims<'_>) -> Option<Reason> {
    let is_violated = call.claimed.is_fresh && !call.facts.is_fresh && call.may_access_anything();
    is_violated.then_some(Reason::Explained(
        "noalias",
        "the callee returns a pointer that others hold too",
    ))
}

pub(super) fn violated_through_argument(argument: &ArgumentClaims<'_>) -> Option<Reason> {
    let is_violated = argument.added.contains(Usage::NOALIAS)
        && argument.may_be_written
        && argument.is_callers_object
        && argument.call.may_write_other_memory()
        && !argument.source_usage.contains(Usage::NOALIAS);
    is_violated.then_some(Reason::Explained(
        "noalias",
        "the callee also writes these bytes through another pointer",
    ))
}

impl Interpreter<'_> {
    /// The two pointers access the same byte, and at least one writes it.
    pub(super) fn check_noalias_parameters(
        &mut self,
        earlier: Pointer,
        new: Pointer,
    ) -> Result<(), Halt> {
        if earlier.tag != new.tag
            && (self.usage_of(earlier) | self.usage_of(new)).contains(Usage::NOALIAS)
        {
            return Err(self.undefined(Reason::Explained(
                "noalias",
                "these bytes are also accessed through another pointer",
            )));
        }
        Ok(())
    }

    /// The objects that a callee can only reach through its arguments: those of `noalias` results,
    /// and those of the source's `noalias` parameters that have not escaped.
    pub(in crate::rung::model::interpreter) fn objects_hidden_by_noalias(
        &self,
    ) -> BTreeSet<ObjectId> {
        let source = &self.env().pair.source;
        let mut hidden = self.fresh_objects();
        for PointerArgument { index, pointer } in &self.history.parameters {
            if source.parameters[*index].is_noalias() && !self.heap().escaped().has_tag(pointer.tag)
            {
                hidden.insert(pointer.object);
            }
        }
        hidden
    }

    /// Whether the object of a `noalias` parameter of the source is among `reads`, and has been written
    /// through another pointer. A real callee must stay away from those bytes, and the modelled one does not.
    pub(in crate::rung::model::interpreter) fn may_read_foreign_write(
        &self,
        reads: &Reach,
    ) -> bool {
        let source = &self.env().pair.source;
        self.history
            .parameters
            .iter()
            .any(|PointerArgument { index, pointer }| {
                let is_foreign_write = |record: &AccessRecord| {
                    record.writes
                        && record.pointer.object == pointer.object
                        && record.pointer.tag != pointer.tag
                };
                source.parameters[*index].is_noalias()
                    && reads.arguments.contains(&pointer.object)
                    && self.history.accesses.iter().any(is_foreign_write)
            })
    }

    /// Notes each `noalias` parameter whose object the callee reaches without having a pointer that
    /// is based on that parameter.
    pub(in crate::rung::model::interpreter) fn record_noalias_bypasses(
        &mut self,
        callee: &Callee,
        arguments: &[PointerArgument],
        reads: &Reach,
        writes: &Reach,
    ) {
        for &PointerArgument { index, pointer } in &self.history.parameters {
            let bypasses = |reach: &Reach, no_access: Usage| {
                let is_passed = arguments.iter().any(|argument| {
                    argument.pointer.tag == pointer.tag
                        && !callee.facts.usages[argument.index].contains(no_access)
                });
                reach.includes(self.env(), pointer.object)
                    && !reach.escaped.has_tag(pointer.tag)
                    && !is_passed
            };
            if self.function.parameters[index].is_noalias()
                && (bypasses(reads, Usage::NO_READ) || bypasses(writes, Usage::NO_WRITE))
            {
                self.history.effects.bypassed_tags.insert(pointer.tag);
            }
        }
    }

    /// Notes the objects in the `result` of the call with this `key`, if the callee's is `noalias`.
    pub(in crate::rung::model::interpreter) fn record_noalias_result(
        &mut self,
        callee: &Callee,
        ty: &Type,
        result: &Set,
        key: &[UBig],
    ) {
        if !callee.facts.is_fresh {
            return;
        }
        for pointer in result.pointers(ty) {
            if pointer.object != 0 {
                self.history
                    .effects
                    .fresh
                    .insert((pointer.object, key.to_vec()));
            }
        }
    }

    fn fresh_objects(&self) -> BTreeSet<ObjectId> {
        self.history
            .effects
            .fresh
            .iter()
            .map(|(object, _)| *object)
            .collect()
    }

    /// Checks a pointer that this function returns. Null and a local object are always fresh.
    pub(super) fn check_noalias_result(&mut self, pointer: Pointer) -> Result<(), Halt> {
        let is_noalias = self
            .function
            .result_attributes
            .pointer
            .usage
            .contains(Usage::NOALIAS);
        if !is_noalias || is_local(pointer.object) || pointer.address == 0 {
            return Ok(());
        }
        if self.is_target() && self.is_known_to_caller(pointer.object) {
            return Err(self.undefined(Reason::Explained(
                "noalias",
                "the result points to an object that the caller can already reach",
            )));
        }
        self.approximate_if_source();
        Ok(())
    }

    /// Whether the caller may be able to reach an object that is not local, other than through the
    /// function's result.
    fn is_known_to_caller(&self, object: ObjectId) -> bool {
        if object == 0 {
            return false;
        }
        if let Some(global) = self.env().objects.global(object) {
            return !global.is_local;
        }
        let may_allocate = |callee: &Callee| callee.has_body || callee.facts.is_fresh;
        self.history.is_parameter_object(object)
            || self.history.loaded_objects.contains(&object)
            || !self
                .function
                .calls()
                .any(|(_, call)| may_allocate(call.linked()))
    }

    /// Whether a volatile or atomic access shares its object with another access, and only one of
    /// them goes through a `noalias` parameter.
    fn event_may_violate_noalias(&self) -> bool {
        let events = BTreeSet::from_iter(
            self.history
                .event_pointers
                .iter()
                .map(|it| (it.object, it.tag)),
        );
        let plain = self
            .history
            .accesses
            .iter()
            .map(|it| (it.pointer.object, it.pointer.tag));
        let is_noalias = |tag: u32| usage_of_tag(self.function, tag).contains(Usage::NOALIAS);
        plain.chain(events.iter().copied()).any(|(object, tag)| {
            let mut in_object = events.range((object, 0)..=(object, u32::MAX));
            in_object.any(|(_, other)| *other != tag && (is_noalias(tag) || is_noalias(*other)))
        })
    }

    /// A parameter may be violated if the function used it and a callee or an event bypassed it. A
    /// result is not fresh if two calls gave the same object, or if the run got that object from
    /// elsewhere.
    pub(super) fn approximate_if_noalias_may_be_violated(&mut self) {
        let history = &self.history;
        let is_used_and_bypassed = |tag: &u32| {
            history
                .accesses
                .iter()
                .any(|record| record.pointer.tag == *tag)
        };
        let is_known = |object: &ObjectId| {
            self.env().is_local_or_global(*object)
                || history.is_parameter_object(*object)
                || history.loaded_objects.contains(object)
        };
        let fresh = self.fresh_objects();
        if history
            .effects
            .bypassed_tags
            .iter()
            .any(is_used_and_bypassed)
            || fresh.len() < history.effects.fresh.len()
            || fresh.iter().any(is_known)
            || self.event_may_violate_noalias()
        {
            self.approximate();
        }
    }
}
