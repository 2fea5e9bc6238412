//! What the `smt` rung says about a pair.

use crate::ir::{BlockId, Side};
use crate::proof::verdict::Invariant;
use crate::rung::evidence::Candidate;
use crate::rung::smt::Failure;
use crate::rung::smt::conditions::Comparison;
use crate::solver::Reason;
use crate::solver::decide::Method;
use std::borrow::Cow;

#[derive(Clone, Debug)]
pub enum SmtAnswer {
    Proved(SmtProof),
    /// No run that ends within the unroll bound is a counterexample, but longer runs may exist.
    Bounded(Bound),
    /// A candidate with no `hints.behaviour` depends on an approximation, and may be false.
    Refuted(Candidate),
    Unknown(Failure),
}

/// Evidence that the solver has proved a pair. The search cannot build one.
#[derive(Clone, Debug)]
pub struct SmtProof {
    pub(in crate::proof) method: ProofMethod,
    pub(in crate::proof) invariants: Vec<Invariant>,
    /// It may need values from memory and from callees not to be undef.
    pub(in crate::proof) may_spread_undef: bool,
}

/// What a proof of the `smt` rung is credited to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProofMethod {
    /// The two functions are the same, so no goal was built.
    Identical,
    /// The costliest method that the solver needed for a goal.
    Solver(Method),

    Simulation,
}

impl ProofMethod {
    /// The name of the step in `--stats`.
    pub fn name(self) -> Cow<'static, str> {
        match self {
            ProofMethod::Identical => "identity".into(),
            ProofMethod::Solver(method) => method.name(),

            ProofMethod::Simulation => "simulation".into(),
        }
    }
}

/// How far the loops were unrolled.
#[derive(Clone, Debug)]
pub struct Bound {
    pub iterations: u32,
    /// Constant folding alone shows that a function runs for longer.
    pub is_certainly_exceeded: bool,
    /// For each side, the labels of the blocks that control cannot reach within the bound.
    pub(in crate::proof) unreached: [Vec<String>; 2],
    /// The header of each loop that no run within the bound was shown to make an iteration of.
    pub(in crate::proof) uncovered: Vec<(Side, BlockId)>,
}

/// Why the simulation rule gave no proof.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SimulationFailure {
    /// With what the rule does not cover, as a noun phrase.
    #[error("the pair has {0}")]
    Unsupported(&'static str),
    /// With the edge of the product graph, and the obligation that failed there as a clause.
    #[error("{edge}, could not prove that {clause}")]
    Unproved { edge: String, clause: String },
    #[error("no usable loop invariant was found")]
    NoInvariant,
    #[error("the budget ran out")]
    Exhausted,
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Failure {
        match reason {
            Reason::Exhausted | Reason::Inconclusive => Failure::Exhausted,
            Reason::OutOfMemory => Failure::OutOfMemory,
            Reason::Approximation => Failure::Approximation,
        }
    }
}

impl SmtAnswer {
    pub(in crate::proof) fn proved_by(method: ProofMethod) -> SmtAnswer {
        SmtAnswer::Proved(SmtProof {
            method,
            invariants: Vec::new(),
            may_spread_undef: true,
        })
    }

    /// Replaces this answer by a later one, except that a bounded result outlives a later failure.
    pub(in crate::proof) fn update(&mut self, later: SmtAnswer) {
        if !matches!(
            (&*self, &later),
            (SmtAnswer::Bounded(_), SmtAnswer::Unknown(_))
        ) {
            *self = later;
        }
    }

    /// One word, for the debug log.
    pub fn name(&self) -> &'static str {
        match self {
            SmtAnswer::Proved(_) => "proved",
            SmtAnswer::Bounded(_) => "bounded",
            SmtAnswer::Refuted(_) => "refuted",
            SmtAnswer::Unknown(_) => "unknown",
        }
    }
}

impl SmtProof {
    /// Whether it is a simulation of some loop.
    pub fn has_invariants(&self) -> bool {
        !self.invariants.is_empty()
    }
}

impl Bound {
    /// A bound that is not yet known to cover any loop.
    pub(in crate::proof) fn of(comparison: &Comparison<'_>, iterations: u32) -> Bound {
        Bound {
            iterations,
            is_certainly_exceeded: comparison.certainly_exceeds_bound(),
            unreached: Side::BOTH.map(|side| comparison.unreached_blocks(side)),
            uncovered: comparison.loop_headers(),
        }
    }
}
