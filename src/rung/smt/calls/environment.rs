//! The environment as terms: the unknown layout and initial contents of memory, and the unknown
//! behaviour of callees, which both functions share.

use super::read_only::{ReadOnlyCall, add_read_only_outputs};
use crate::rung::evidence::Environment;
use crate::rung::smt::memory::SharedMemory;
use crate::solver::terms::{Assignment, Term, Terms};

/// The variables that stand for the environment of a pair, and the constraints on them.
#[derive(Clone)]
pub struct SymbolicEnvironment {
    pub(super) memory: SharedMemory,
    /// The read-only calls so far. The source's encoding starts with the target's list, so that a
    /// call of the source can take the outputs of an equal call of the target.
    pub(super) read_only_calls: Vec<ReadOnlyCall>,
    /// Whether the `Coarse` abstraction level has left anything out, so that a counterexample may
    /// need an environment that cannot exist.
    pub is_coarse: bool,
}

impl SymbolicEnvironment {
    /// Whether no object has been given an address, as when the functions only pass integers to
    /// their callees.
    pub fn has_no_objects(&self) -> bool {
        self.memory.has_no_objects()
    }

    /// The constraints on the layout of memory that a query about `goal` should assume.
    pub fn layout_constraints(&self, terms: &mut Terms, goal: Term) -> Term {
        self.memory.layout_constraints(terms, goal)
    }

    /// Turns the solver's `solution` to `goal` into a concrete environment, in which the model can
    /// replay the counterexample.
    pub fn concrete_environment(
        &self,
        terms: &Terms,
        goal: Term,
        solution: &Assignment,
    ) -> Environment {
        let mut environment = self.memory.concrete_environment(terms, goal, solution);
        add_read_only_outputs(terms, &self.read_only_calls, solution, &mut environment);
        environment
    }
}
