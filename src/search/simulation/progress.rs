//! What a walk has found out so far.

use super::Detail;
use super::guess::FactKey;
use crate::ir::{BlockId, LoopId};
use crate::proof::verdict::Invariant;
use crate::rung::smt::simulation::Hints;
use rustc_hash::{FxHashMap, FxHashSet};

/// How far a walk has got.
#[derive(Default)]
pub struct Progress {
    pub invariants: Vec<Invariant>,
    /// The block of the target that ran last.
    pub last_block: Option<BlockId>,
    /// The part of an invariant that failed last, as a clause.
    pub relation: Option<String>,
    /// The loops of the source that the walk has reached, the latest first.
    pub recent_loops: Vec<LoopId>,
    /// Whether the last pair of loops showed no sign of being cut at the same place.
    pub found_no_relation: bool,
    /// The hints with which another walk may get further.
    pub better_hints: Option<Hints>,
}

/// What earlier steps of a walk have shown. An inner loop is met again whenever the step of the
/// outer one is run again.
#[derive(Default)]
pub struct LoopCache {
    /// For a source loop, its partner, the source's stride and the detail of the invariant,
    /// the facts that a step did not keep.
    pub failed_facts: FxHashMap<(LoopId, Option<LoopId>, u32, Detail), FxHashSet<FactKey>>,
    pub paired: FxHashSet<LoopId>,
    /// The source's loops that need a thorough invariant.
    pub thorough: FxHashSet<LoopId>,
    pub target_iterations: FxHashMap<LoopId, u32>,
}
