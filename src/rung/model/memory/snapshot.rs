//! The contents of all objects at one point of a run.

use super::environment::SharedEnvironment;
use super::havoc::Havoc;
use super::object::{Allocation, Object};
use super::{EventId, ObjectId};
use std::{collections::BTreeMap, rc::Rc};

/// Objects are copied on write, so that each event can keep the memory that its callee saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// The objects that the function itself has made or changed.
    pub(super) objects: BTreeMap<ObjectId, Rc<Object>>,
    /// Every havoc so far. Any other object is worked out from these when it is needed.
    havocs: Vec<Rc<Havoc>>,
}

impl Memory {
    pub fn object(&self, env: &SharedEnvironment<'_>, id: ObjectId) -> Rc<Object> {
        if let Some(object) = self.objects.get(&id) {
            return object.clone();
        }
        let mut object = Object::on_entry(env, id);
        for havoc in &self.havocs {
            object.havoc(env, havoc);
        }
        object.into()
    }

    /// The objects that the function itself has made or changed, in the order of their numbers.
    pub fn changed_objects(&self) -> impl ExactSizeIterator<Item = &Object> {
        self.objects.values().map(Rc::as_ref)
    }

    /// `None` unless the run has made this object.
    pub fn allocation(&self, id: ObjectId) -> Option<&Allocation> {
        self.objects.get(&id)?.allocation()
    }

    pub fn havocs(&self) -> &[Rc<Havoc>] {
        &self.havocs
    }

    /// `None` if the event has not happened, or wrote nothing.
    pub fn havoc_of(&self, event: EventId) -> Option<&Rc<Havoc>> {
        self.havocs.iter().find(|havoc| havoc.event == event)
    }

    /// What this memory would be after `havoc`.
    pub fn after(&self, env: &SharedEnvironment<'_>, havoc: &Rc<Havoc>) -> Memory {
        let mut memory = self.clone();
        memory.havoc(env, havoc.clone());
        memory
    }

    pub(super) fn object_mut(&mut self, env: &SharedEnvironment<'_>, id: ObjectId) -> &mut Object {
        let object = self
            .objects
            .remove(&id)
            .unwrap_or_else(|| self.object(env, id));
        Rc::make_mut(self.objects.entry(id).or_insert(object))
    }

    pub(super) fn havoc(&mut self, env: &SharedEnvironment<'_>, havoc: Rc<Havoc>) {
        for (id, object) in &mut self.objects {
            if havoc.reach.includes(env, *id) {
                Rc::make_mut(object).havoc(env, &havoc);
            }
        }
        self.havocs.push(havoc);
    }
}
