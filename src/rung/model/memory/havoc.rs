//! What a callee can reach, and what it does to memory.

use super::environment::SharedEnvironment;
use super::{EventId, ObjectId, is_local};
use crate::ir::{ERRNO_OBJECT, FIRST_LOCAL, Pointer};
use std::collections::{BTreeMap, BTreeSet};

/// The local objects and the tags that a callee may know of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Escaped {
    pub(super) objects: BTreeSet<ObjectId>,
    /// Each tag, with the object that its parameter points into.
    pub(super) tags: BTreeMap<u32, ObjectId>,
}

impl Escaped {
    pub fn objects(&self) -> &BTreeSet<ObjectId> {
        &self.objects
    }

    pub fn tags(&self) -> impl Iterator<Item = u32> {
        self.tags.keys().copied()
    }

    pub fn has_tag(&self, tag: u32) -> bool {
        self.tags.contains_key(&tag)
    }

    /// Corrects a pointer from the environment so that it names only what has escaped. Any other
    /// local object becomes one that is not local, and any other tag is dropped.
    pub fn admit(&self, pointer: Pointer) -> Pointer {
        let object = if self.objects.contains(&pointer.object) {
            pointer.object
        } else {
            pointer.object % FIRST_LOCAL
        };
        let tag = if self.tags.get(&pointer.tag) == Some(&object) {
            pointer.tag
        } else {
            0
        };
        Pointer {
            object,
            tag,
            ..pointer
        }
    }
}

/// The objects that a callee may read, or those that it may write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach {
    /// The default location of `memory(...)`: each object that is not local, or has escaped.
    pub other_memory: bool,
    pub errno: bool,
    /// The objects that it may access through its arguments.
    pub arguments: BTreeSet<ObjectId>,
    /// What had escaped before the call. If the callee captures an argument, that gives it no more
    /// access during this call than the argument's attributes do.
    pub escaped: Escaped,
    /// The objects that `noalias` keeps it away from entirely, unless they are among `arguments`.
    pub excluded: BTreeSet<ObjectId>,
}

impl Reach {
    /// No reach includes a constant.
    pub fn includes(&self, env: &SharedEnvironment<'_>, object: ObjectId) -> bool {
        let without_argument = if is_local(object) {
            self.other_memory && self.escaped.objects.contains(&object)
        } else {
            self.other_memory || self.errno && object == ERRNO_OBJECT
        };
        !env.is_constant(object)
            && (without_argument && !self.excluded.contains(&object)
                || self.arguments.contains(&object))
    }
}

/// An event that overwrites everything that it may.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Havoc {
    pub event: EventId,
    pub reach: Reach,
    /// What the pointers that it writes may point to.
    pub escaped_after: Escaped,
    /// The objects that it may not free, or `None` if it frees nothing at all.
    pub frees_all_but: Option<Vec<ObjectId>>,
}

impl Havoc {
    pub(super) fn may_free(&self, object: ObjectId) -> bool {
        self.frees_all_but
            .as_ref()
            .is_some_and(|kept| !kept.contains(&object))
    }
}
