//! What the solver says about a goal.

use super::terms::Assignment;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Answer {
    /// The goal holds under this assignment of its free variables.
    Sat(Assignment),
    /// No assignment makes the goal hold.
    Unsat,
    Unknown(Reason),
}

/// Why a goal was not decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The budget ran out, or the back end gave up.
    Exhausted,
    OutOfMemory,
    /// Only an abstraction of the goal was found satisfiable, and its solution does not satisfy the
    /// goal itself.
    Approximation,
    /// An incomplete method, such as sampling or a size-limited decision diagram, found nothing. A
    /// costlier method may succeed.
    Inconclusive,
}

impl Answer {
    pub const INCONCLUSIVE: Answer = Answer::Unknown(Reason::Inconclusive);

    pub fn is_unsat(&self) -> bool {
        matches!(self, Answer::Unsat)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Answer::Unknown(_))
    }

    /// Returns this answer unless it is `Unknown`, in which case `next` is tried.
    pub fn or_else(self, next: impl FnOnce() -> Answer) -> Answer {
        if self.is_unknown() { next() } else { self }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Answer::Sat(_) => write!(out, "sat"),
            Answer::Unsat => write!(out, "unsat"),
            Answer::Unknown(reason) => write!(out, "unknown ({reason:?})"),
        }
    }
}
