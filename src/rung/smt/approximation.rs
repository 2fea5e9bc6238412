//! Records where the encoding of memory and calls is not exact, so that neither a proof nor a
//! counterexample rests on such a place.

use crate::ir::{Approximation, ApproximationKind, Direction, Function, Side, ValueId, quoted};
use crate::solver::terms::Term;

/// A condition under which the encoding cannot tell whether the target is correct, as when a callee
/// might violate an attribute that only the target has. A proof must show that the condition is
/// false. An input that satisfies it leaves the pair undecided, and need not be a counterexample.
#[derive(Clone, Copy)]
pub struct ApproximationGuard {
    pub kind: ApproximationKind,
    pub side: Side,
    /// The instruction at which the guard arose. It is `None` for a terminator, a parameter, or the
    /// function as a whole.
    pub at: Option<ValueId>,
    pub condition: Term,
}

impl ApproximationGuard {
    /// Describes the guard for the user. `functions` are the source and the target.
    pub fn approximation(&self, functions: [&Function; 2]) -> Approximation {
        let function = functions[self.side];
        let place = match self.at {
            Some(id) => function.place_of(id),
            None => format!("in the header of @{}", quoted(&function.name)),
        };
        Approximation {
            kind: self.kind,
            direction: Direction::BlocksProof,
            place,
        }
    }
}

/// The approximations that were made in encoding the memory accesses and calls of one function.
#[derive(Clone, Default)]
pub struct Approximations {
    /// Guards that go to the solver together with the other violations of refinement.
    pub guards: Vec<ApproximationGuard>,
    /// Guards that seldom hold, such as those about the target's alias metadata. They go to the
    /// solver last.
    pub deferred_guards: Vec<ApproximationGuard>,
    /// Whether the solver may find a counterexample that the model, which is more exact, rejects.
    pub may_be_spurious: bool,
}
