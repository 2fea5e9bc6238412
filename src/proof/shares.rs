//! The fractions of a budget that the search grants to the trusted steps.

use crate::rung::model::ReplayShares;
use crate::runtime::budget::Share;

/// How much of the remaining budget each step may use. A bad value can cost a verdict, but cannot
/// make one wrong. The values, with their reasons, are in `search/schedule.rs`.
pub struct Shares {
    /// The forward direction of a check in both directions.
    pub forward_direction: Share,
    /// Refuting a `speculatable` attribute that only the target has.
    pub speculatable: Share,
    /// A check with shared callees left opaque, if they could be inlined later.
    pub opaque_callees: Share,
    /// Rewriting the source as it may behave, and then checking the result.
    pub rewritten_source: Share,
    /// The model's sample of a pair that is proved with a rewritten source.
    pub rewrite_challenge: Share,
    /// Rechecking a counterexample with shared callees inlined.
    pub inlined_callees: Share,
    /// Looking for a difference that comes from a changed callee, after a pass.
    pub changed_callee: Share,

    /// The encoder's search for terms of the source that equal terms of the target.
    pub equivalences: Share,
    /// Unrolling a pair for `--emit-smt`, if the simulation rule may be needed after it.
    pub recorded_unrolling: Share,
    /// Asking whether a pair with memory has a run that exceeds the unroll bound.
    pub longer_run: Share,
    /// Asking whether some run within the unroll bound makes an iteration of each loop.
    pub loop_coverage: Share,
    /// Looking for a counterexample in which each object has a separate address range.
    pub fixed_addresses: Share,
    /// Looking for a replayable counterexample, after the coarse and the exact encoding gave one.
    pub replayable_after_refinement: Share,
    /// Looking for a replayable counterexample, after the first encoding, itself exact, gave one.
    pub replayable: Share,
    /// Looking for a counterexample that depends on no approximation.
    pub exact_counterexample: Share,

    /// The model's search for a violation that needs undef in memory or from a callee.
    pub undef_sample: Share,
    /// The model's attempts to replay a candidate.
    pub replay: ReplayShares,
    /// Asking the solver about the input of the model's counterexample.
    pub second_opinion: Share,
    /// The same for a pair with loops and memory.
    pub second_opinion_on_loops: Share,
    /// Asking the solver for one more counterexample.
    pub further_counterexample: Share,
    /// Shrinking a counterexample.
    pub shrinking: Share,
    /// The same for a pair with loops.
    pub loop_shrinking: Share,
    /// The model's search for an input on which the source is defined.
    pub defined_run: Share,

    /// Running compiled code on every input.
    pub compiled_sweep: Share,
    /// Running the model on the inputs on which compiled outputs differ.
    pub compiled_differences: Share,
    /// Asking the model what compiled code must do.
    pub compiled_expectations: Share,
}
