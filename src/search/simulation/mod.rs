//! Looks for a simulation: leads the walk through both functions, and guesses its invariants.
//!
//! | File | Job |
//! |---|---|
//! | `guide` | Says which block runs next, and what to do when the target is stuck |
//! | `pairing` | Finds the source's loop for one of the target |
//! | `steps` | Repairs an invariant until it is inductive |
//! | `shapes` | What can be said of a loop without running it |
//! | `exploration` | Runs one iteration of a loop on variables |
//! | `strides` | How many iterations of each loop make a step |
//! | `relations` | Which values of the two loops are equal |
//! | `facts` | Bounds on the trip count and on the values, and rankings |
//! | `sweeps` | Loops that fill or copy an array |
//! | `guess` | Puts those together as an invariant, and weakens it |
//! | `progress` | What a walk has found out so far |
//! | `describe` | Puts an invariant or a failure in words |

mod describe;
mod exploration;
mod facts;
mod guess;
mod guide;
mod pairing;
mod progress;
mod relations;
mod shapes;
mod steps;
mod strides;
mod sweeps;

use super::schedule;
use crate::ir::{LoopId, MemoryOp, Pair};
use crate::proof::SimulationFailure;
use crate::proof::simulation::{Simulation, Walk};
use crate::proof::verdict::Invariant;
use crate::rung::smt::simulation::{Hints, Stop};
use crate::runtime::budget::Budget;
use crate::solver::words::Effort;
use guide::Guide;
use progress::Progress;
use rustc_hash::FxHashMap;
use shapes::Shape;

/// The name of the variable that counts the steps.
const COUNT_NAME: &str = "n";
/// How many walks are attempted.
const MAX_ATTEMPTS: usize = 7;

/// How much an invariant says.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Detail {
    /// Only which values are equal. That is enough for two loops that do the same.
    Relations,
    /// Bounds on the trip count and on the induction variables too.
    Facts,
    /// Also what is seldom needed.
    Thorough,
}

/// The choices that hold for a whole walk.
struct Plan {
    /// No query takes more effort than this.
    effort: Effort,
    hints: Hints,
    detail: Detail,
    /// For a loop of the source, how many of its likelier cuts have failed.
    failed_cuts: FxHashMap<LoopId, usize>,
}

/// Whether the target looks at addresses more often than the source, as a test for overlap does.
fn tests_overlap(pair: &Pair) -> bool {
    let [source, target] = pair.functions().map(|function| {
        let ops = function.memory_instructions().map(|(_, it)| &it.op);
        ops.filter(|it| {
            matches!(
                it,
                MemoryOp::Compare(..) | MemoryOp::ToInteger | MemoryOp::ToAddress
            )
        })
        .count()
    });
    target > source
}

pub fn search(
    simulation: &mut Simulation<'_, '_>,
    effort: Effort,
    budget: &Budget,
) -> Result<Vec<Invariant>, SimulationFailure> {
    let pair = simulation.pair();
    let shapes = shapes::of(pair, simulation.layouts);
    let mut plan = Plan {
        effort,
        hints: Hints::default(),
        detail: Detail::Facts,
        failed_cuts: FxHashMap::default(),
    };
    plan.hints.tests_overlap = pair.has_cycle() && !pair.is_machine_code() && tests_overlap(pair);
    plan.hints.merges_reads = pair.is_machine_code();
    plan.hints.prunes_branches =
        pair.source.blocks.len() != pair.target.blocks.len() && !pair.is_machine_code();
    let are_alike = |(source, target): (&Shape, &Shape)| source.likeness(target) == 100;
    if pair.has_cycle()
        && shapes[0].len() == shapes[1].len()
        && shapes[0].iter().zip(&shapes[1]).all(are_alike)
    {
        // Each fact that fails costs a run of its step, and of all the steps within it.
        let brief = Plan {
            effort: Effort::Cases,
            detail: Detail::Relations,
            failed_cuts: FxHashMap::default(),
            ..plan
        };
        let mut progress = Progress::default();
        let lead = |walk: &mut Walk<'_>| Guide::new(walk, &shapes, &brief, &mut progress).run();
        match simulation.attempt(
            brief.hints,
            brief.effort,
            &budget.share(schedule::SIMULATION_WITHOUT_FACTS),
            lead,
        ) {
            Ok(()) => return Ok(progress.invariants),
            Err(stop) => tracing::debug!(?stop, "the attempt without facts failed"),
        }
    }
    plan.hints.prunes_branches |= pair.has_cycle();
    let mut first_failure = None;
    for _ in 0..MAX_ATTEMPTS {
        let mut progress = Progress::default();
        let result = simulation.attempt(plan.hints, plan.effort, budget, |walk| {
            Guide::new(walk, &shapes, &plan, &mut progress).run()
        });
        let Err(stop) = result else {
            return Ok(progress.invariants);
        };
        let failure = describe::failure(pair, &stop, &progress);
        tracing::debug!(%failure, "attempt failed");
        first_failure.get_or_insert(failure);
        let has_other_cut = |id: &LoopId| {
            plan.failed_cuts.get(id).map_or(1, |it| it + 1) < shapes[0][*id].cuts.len()
        };
        if !matches!(stop, Stop::Unproved { .. }) || progress.last_block.is_none() {
            break;
        } else if let Some(hints) = progress.better_hints {
            plan.hints = hints;
        } else if let Some(id) = progress
            .recent_loops
            .iter()
            .copied()
            .take(2)
            .find(has_other_cut)
        {
            *plan.failed_cuts.entry(id).or_default() += 1;
        } else if plan.detail < Detail::Thorough && !progress.recent_loops.is_empty() {
            plan.detail = Detail::Thorough;
        } else {
            break;
        }
    }
    Err(first_failure.unwrap_or(SimulationFailure::Exhausted))
}
