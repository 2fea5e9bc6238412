//! Describes the calls of a counterexample.

use super::SceneBuilder;
use crate::ir::{Call, CallForm, Side, Type, ValueId};
use crate::rung::evidence::scene::{self, CallEnding, CallKind, Invocation, MadeBy};
use crate::rung::model::memory::{EventId, ObjectId, is_local};
use crate::rung::model::run::{CallEvent, Ending, SuppliedValue};
use crate::rung::model::value::Set;
use std::collections::BTreeMap;

impl SceneBuilder<'_> {
    /// The events of the source, and then those that only the target has.
    pub(super) fn calls(&self, supplied: &[SuppliedValue]) -> Vec<scene::Call> {
        let by_id: [BTreeMap<EventId, &CallEvent>; 2] = self.effects.map(|effects| {
            effects
                .events
                .iter()
                .map(|event| (event.id, event))
                .collect()
        });
        let mut calls = Vec::new();
        for side in Side::BOTH {
            for event in &self.effects[side].events {
                let matched = by_id[side.opposite()].get(&event.id);
                let is_shared = matched.is_some_and(|matched| matched.arguments == event.arguments);
                let made_by = match (side, is_shared) {
                    (Side::Source, true) => MadeBy::Both,
                    (Side::Source, false) => MadeBy::Source,
                    (Side::Target, true) => continue,
                    (Side::Target, false) => MadeBy::Target,
                };
                calls.push(self.call(side, event, made_by, supplied));
            }
        }
        calls
    }

    fn call(
        &self,
        side: Side,
        event: &CallEvent,
        made_by: MadeBy,
        supplied: &[SuppliedValue],
    ) -> scene::Call {
        let ty = self
            .site(side, event)
            .map(|(id, _)| &self.function(side).values[id].ty);
        let write = |supplied: &SuppliedValue| scene::Write {
            place: self.place(supplied.from),
            value: self.typed_text(&supplied.ty, &supplied.value),
        };
        scene::Call {
            invocation: self.invocation(side, event),
            made_by,
            ending: match event.outcome {
                Some(Ending::Unwinds(_)) => CallEnding::Unwinds,
                Some(Ending::Stops) => CallEnding::Stops,
                _ => CallEnding::Returns,
            },
            result: match (&event.outcome, ty) {
                (Some(Ending::Returns(set)), Some(ty)) if *ty != Type::Void => {
                    Some(self.typed_text(ty, set))
                }
                _ => None,
            },
            writes: supplied
                .iter()
                .filter(|supplied| supplied.event == event.id)
                .map(write)
                .collect(),
            frees: self.freed_by(side, event),
        }
    }

    /// What each run calls as its event at this index.
    pub(super) fn different_callees(&self, index: usize) -> scene::Divergence {
        let [source, target] = Side::BOTH.map(|side| {
            let event = self.effects[side].events.get(index)?;
            Some(self.invocation(side, event))
        });
        scene::Divergence::Callee {
            call: index,
            source,
            target,
        }
    }

    /// Some instruction that calls the callee of this event.
    fn site(&self, side: Side, event: &CallEvent) -> Option<(ValueId, &Call)> {
        self.function(side)
            .calls()
            .find(|(_, call)| call.linked().number == event.callee.number)
    }

    fn invocation(&self, side: Side, event: &CallEvent) -> Invocation {
        let name = event.callee.name.as_str();
        let mut arguments = &event.arguments[..];
        let (kind, callee) = match self.site(side, event).map(|(_, call)| &call.form) {
            _ if event.callee.is_indirect
                && let [rest @ .., (ty, pointer)] = arguments =>
            {
                arguments = rest;
                (CallKind::Indirect, self.set_text(ty, pointer))
            }
            // The front end writes output whose text it knows as inline assembly without a type.
            Some(CallForm::Assembly { written, .. }) if written.is_empty() => {
                (CallKind::Output, name[name.find('"').unwrap_or(0)..].into())
            }
            Some(CallForm::Assembly { .. }) => (CallKind::Assembly, name.into()),
            Some(CallForm::Access { .. }) => (CallKind::Access, name.into()),
            _ => (CallKind::Function, event.callee.written_name.clone()),
        };
        Invocation {
            kind,
            callee,
            arguments: arguments
                .iter()
                .map(|(ty, set)| self.typed_text(ty, set))
                .collect(),
            locals: arguments
                .iter()
                .map(|(ty, set)| self.local_pointed_to(ty, set))
                .collect(),
        }
    }

    /// The name of the local object that a value points into, if the value is exactly one pointer
    /// in the default address space.
    fn local_pointed_to(&self, ty: &Type, set: &Set) -> Option<String> {
        if !matches!(ty, Type::Pointer(space) if space.number == 0) || set.len() != 1 {
            return None;
        }
        match set.pointers(ty)[..] {
            [pointer] if pointer.address != 0 && is_local(pointer.object) => {
                self.local_name(pointer.object)
            }
            _ => None,
        }
    }

    /// The names of the objects that the event frees, among those that the runs use.
    fn freed_by(&self, side: Side, event: &CallEvent) -> Vec<String> {
        let Some(havoc) = self.heaps[side].memory().havoc_of(event.id) else {
            return Vec::new();
        };
        let after = event.memory.after(self.env, havoc);
        let is_freed = |id: &ObjectId| {
            event.memory.object(self.env, *id).is_alive() && !after.object(self.env, *id).is_alive()
        };
        let placed = self.placements.keys().copied();
        placed.filter(is_freed).map(|id| self.name(id)).collect()
    }
}
