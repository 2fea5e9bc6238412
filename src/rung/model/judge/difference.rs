//! The result of comparing one run of the source with one run of the target.

use crate::ir::{Pointer, Reason, ValueId};
use crate::rung::model::memory::{Byte, ObjectId};

/// The first point at which two runs differ. An `event` is an index into their lists of events. In
/// a difference in memory it is the event that comes next, or `None` at the exit.
#[derive(Clone, Debug, PartialEq)]
pub enum Difference {
    /// They call different functions, or only one makes a call.
    Callee {
        event: usize,
    },
    Argument {
        event: usize,
        index: usize,
    },
    /// The target's call is marked `tail`, and its callee can use the caller's stack.
    Tail {
        event: usize,
    },
    Byte {
        event: Option<usize>,
        place: Pointer,
        bytes: [Byte; 2],
    },
    /// An object is alive in only one of them.
    Liveness {
        event: Option<usize>,
        object: ObjectId,
        is_alive_in_source: bool,
    },
    /// An access of the target claims something of the byte at `place` that the source does not.
    Claim {
        instruction: ValueId,
        /// How many accesses the same instruction had made before.
        earlier: usize,
        place: Pointer,
        cause: Reason,
    },
    /// They end differently, or with different results.
    Ending,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Refinement {
    Holds,
    /// The runs are approximate, or differ in something that may be allowed.
    Unknown,
    Fails(Difference),
}

impl Refinement {
    pub fn unknown_unless(holds: bool) -> Refinement {
        if holds {
            Refinement::Holds
        } else {
            Refinement::Unknown
        }
    }

    /// Goes on to the `next` check only if this one holds.
    pub fn and_then(self, next: impl FnOnce() -> Refinement) -> Refinement {
        if self == Refinement::Holds {
            next()
        } else {
            self
        }
    }

    /// The first of the checks that does not hold. Later ones are not evaluated.
    pub fn all(checks: impl IntoIterator<Item = Refinement>) -> Refinement {
        checks
            .into_iter()
            .find(|check| *check != Refinement::Holds)
            .unwrap_or(Refinement::Holds)
    }
}
