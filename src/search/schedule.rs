//! The schedule: which strategy runs on a pair when, and how much of the budget it may use.
//!
//! A share is a fraction of the budget that is left when the strategy starts, not of the whole
//! budget. The *model* is the interpreter, and `smt` is the rung that asks a solver.
//!
//! Two parts keep their shares beside their code, as named [`Share`] constants: `solver/decide`,
//! which divides the budget of one goal among its methods, and `tools/infer`, which divides its
//! budget among many checks.

use crate::ir::Pair;
use crate::proof::{Shares, SmtAnswer, Validation};
use crate::rung::evidence::Rung;
use crate::rung::model::ReplayShares;
use crate::runtime::budget::{Budget, MILLISECOND, Share};
use Condition::*;
use Strategy::*;

/// A strategy, the conditions that must all hold for it to run, and its share of the budget.
type Row = (Strategy, &'static [Condition], Share);

/// The order of strategies when `--rungs` is not given. It aims at the quickest verdict.
#[rustfmt::skip]
const DEFAULT_SCHEDULE: &[Row] = &[
    // A few interpreted inputs find most wrong rewrites, and cross-check any later proof.
    (QuickSample,       &[],                               Share::new(1, 4)),
    // A wrong unrolled or vectorised loop shows on a few chosen inputs, and seldom to a solver.
    (QuickLoopSample,   &[Undecided, HasLoop],             Share::new(1, 4)),
    // With few input bits, either the solver or interpreting every input may be quicker, so the two
    // take short turns.
    (Smt,               &[Undecided, FewInputBits],        Share::new(1, 4).at_most(9 * MILLISECOND)),
    (Enumerate,         &[Undecided, FewInputBits],        Share::new(1, 2).at_most(20 * MILLISECOND)),
    (Smt,               &[Undecided, FewInputBits],        Share::new(1, 4).at_most(80 * MILLISECOND)),
    (Enumerate,         &[Undecided, FewInputBits],        Share::new(1, 2)),
    // A long function with memory is slow to solve, so first search briefly for a failing input.
    (BriefInputSearch,  &[Undecided, LongWithMemory],      Share::new(1, 10)),
    // The solver's main turn is one of the next three rows. It gets most of the budget, because a
    // simulation needs all the time that it can get and an input search succeeds early or never.
    // With a loop, a tenth is kept for the interpreter's long runs.
    (Smt,               &[Undecided, HasLoop],             Share::new(18, 20)),
    // The solver often times out on a long function with memory, so a fifth is kept for the input
    // search.
    (Smt,               &[Undecided, LoopFreeLongWithMemory], Share::new(16, 20)),
    // The solver's main turn on any other pair without loops. A twentieth is kept to replay a
    // candidate or, if there is none, for the rows below.
    (Smt,               &[Undecided, LoopFreeOtherwise],   Share::new(19, 20)),
    // Checks the target when a load or a call yields undef. The share bounds only the solver's
    // part. The interpreter then gets `PROOF_SHARES.undef_sample`.
    (UndefInMemory,     &[],                               Share::new(2, 3)),
    // If the solver has not decided the pair, the interpreter gets the rest of the budget.
    (LongLoopSample,    &[Undecided, HasLoop],             Share::new(1, 4)),
    (InputSearch,       &[Undecided, HasMemory],           Share::new(3, 4)),
    (LongSample,        &[Undecided],                      Share::new(1, 4)),
    (LongRuns(1 << 15), &[Undecided, HasLoop],             Share::new(1, 4)),
    (LongRuns(1 << 20), &[Undecided, HasLoop],             Share::new(1, 4)),
    (Enumerate,         &[Undecided, OnlySampled],         Share::new(3, 4)),
    // A simulation does not show that the source is ever defined, so look for such a run.
    (Enumerate,         &[OnlySampled, SimulationMayBeVacuous], Share::new(1, 2).at_most(300 * MILLISECOND)),
];

/// The order of strategies under `--rungs`. Each rung that the user names runs as far as it can,
/// even if an earlier rung has already decided the pair. There is no input search
/// here, so a pair that only that decides stays undecided under `--rungs`.
#[rustfmt::skip]
const NAMED_RUNGS_SCHEDULE: &[Row] = &[
    (QuickSample,       &[ModelNamed],                                  Share::new(1, 4)),
    (QuickLoopSample,   &[ModelNamed, Undecided, HasLoop],              Share::new(1, 4)),
    (Enumerate,         &[ModelNamed, OneRungNamed],                    Share::new(9, 10)),
    (Enumerate,         &[ModelNamed, SeveralRungsNamed],               Share::new(5, 10)),
    (LongSample,        &[ModelNamed, OnlySampled],                     Share::new(1, 4)),
    (Smt,               &[SmtNamed],                                    Share::new(19, 20)),
    // The interpreter cross-checks a solver's proof even if `--rungs` does not name `model`.
    (QuickSample,       &[ProofNotSampled],                             Share::new(1, 4)),
    (UndefInMemory,     &[],                                            Share::new(2, 3)),
    (LongLoopSample,    &[ModelNamed, OnlySampled, Undecided, HasLoop], Share::new(1, 4)),
    (LongRuns(1 << 15), &[ModelNamed, OnlySampled, Undecided, HasLoop], Share::new(1, 4)),
    (LongRuns(1 << 20), &[ModelNamed, OnlySampled, Undecided, HasLoop], Share::new(1, 4)),
];

/// If `--rungs` names `clang` or `alive2`, which run last, the solver leaves this much for each.
const RESERVE_FOR_EXTERNAL_RUNG: Share = Share::new(1, 4).at_most(2000 * MILLISECOND);
/// The share for interpreting sampled inputs in [`sample`]. That is limited by a count of steps,
/// which a slow machine takes longer over, so this limits its time as well.
const SAMPLE_DEADLINE: Share = Share::new(1, 2);

/// The simulation of a long pair without loops. It cannot refute, so half is kept for the query about
/// the whole pair.
pub const SIMULATION_WITHOUT_LOOPS: Share = Share::new(1, 2);
/// The same for a short pair with memory or calls, where that query is seldom slow.
pub const BRIEF_SIMULATION: Share = Share::new(1, 8).at_most(5 * MILLISECOND);
/// Its second turn, if it has run out of steps.
pub const SECOND_BRIEF_SIMULATION: Share = Share::new(1, 8).at_most(150 * MILLISECOND);
/// The simulation of a pair with loops that is long or has memory. Unrolling would not get far with it.
pub const SIMULATION_WITH_LOOPS: Share = Share::new(7, 8);
/// The same for any other pair with loops, which unrolling may well decide.
pub const SIMULATION_OF_SHORT_LOOPS: Share = Share::new(1, 2);
/// The first attempt of a simulation, on loops that look the same.
pub const SIMULATION_WITHOUT_FACTS: Share = Share::new(1, 2);
/// Unrolling such a pair as far as `--unroll` says, all at once. If that is too much, the rest goes to
/// a shallower unrolling.
pub const FIRST_UNROLLING: Share = Share::new(1, 2);

/// The shares for the steps that the `proof` module runs by itself, or hands on to a rung.
pub const PROOF_SHARES: Shares = Shares {
    // Checking that the target refines the source, when the reverse is checked too. The two
    // directions get equal budgets.
    forward_direction: Share::new(1, 2),
    // Trying to refute a `speculatable` attribute that only the target has. The refinement check
    // comes afterwards, and needs more.
    speculatable: Share::new(1, 4),
    // The first check, which does not look into the callees that both functions share. Half is kept
    // for a second check with them inlined.
    opaque_callees: Share::new(1, 2),
    // Rewriting the source by its fast-math flags or by a placement of its objects, and then
    // checking the result. Each leaves half, so that the pair can still be checked as it is
    // written.
    rewritten_source: Share::new(1, 2),
    // Testing such a proof in the model. A wrong rewrite fails on one of the first inputs.
    rewrite_challenge: Share::new(1, 2).at_most(50 * MILLISECOND),
    // Checking a refuted pair again with its shared callees inlined. Half is kept for other values
    // of `vscale` and for the function's callers.
    inlined_callees: Share::new(1, 2),
    // Checking an accepted pair again with its changed callees inlined, to find a difference in
    // one. A callee may have many callers, so each looks only briefly.
    changed_callee: Share::new(1, 4),

    // The encoder's search for terms of the source that equal terms of the target. They only make
    // the refinement query easier, so most is kept for that query.
    equivalences: Share::new(1, 3),
    // Unrolling a pair to record its queries for `--emit-smt`. The rest is kept for the simulation
    // rule, in case unrolling does not prove the pair.
    recorded_unrolling: Share::new(1, 2),
    // Asking whether a run of a pair with memory exceeds the unroll bound. A timeout only gives the
    // verdict `bounded`, which is the likely answer anyway.
    longer_run: Share::new(1, 8),
    // Finding a run within the unroll bound through each loop. Without one the unrolling counts
    // for nothing, but a deeper one may still find a counterexample.
    loop_coverage: Share::new(1, 2),
    // Looking for a counterexample with each object in a separate, fixed address range. That can
    // only refute, so half is kept for the exact memory layout, which can also prove.
    fixed_addresses: Share::new(1, 2),
    // Looking for a candidate that the model can replay, after the coarse and then the exact
    // abstraction level gave one. Half is kept for the replay.
    replayable_after_refinement: Share::new(1, 2),
    // Looking for a candidate that the model can replay, after the first query gave one that may
    // have pointers to no object. The rest is kept for the replay.
    replayable: Share::new(1, 4),
    // Looking for a candidate that depends on no approximated float operation. Half is kept to
    // replay it.
    exact_counterexample: Share::new(1, 2),

    // The interpreter's search for a violation that needs undef in memory or from a callee. Half is
    // kept to replay a candidate that it finds.
    undef_sample: Share::new(1, 2),
    // The first three of the four attempts in `Model::replay`, which interpret a candidate under
    // different limits. One that runs out of time must leave some for the later ones.
    replay: ReplayShares {
        first: Share::new(1, 8),
        quick: Share::new(1, 8),
        hinted: Share::new(1, 2),
    },
    // The interpreter has already refuted the pair, and the solver only cross-checks that input.
    second_opinion: Share::new(1, 4).at_most(200 * MILLISECOND),
    // With loops and memory it seldom answers, as the run mostly exceeds the unroll bound.
    second_opinion_on_loops: Share::new(1, 4).at_most(25 * MILLISECOND),
    // Asking the solver for one more counterexample, on another input. Half is kept to replay it.
    further_counterexample: Share::new(1, 2),
    // Shrinking a counterexample changes no verdict, and the shrunk input must still be replayed.
    shrinking: Share::new(1, 2).at_most(20 * MILLISECOND),
    // Each run of a loop is long, and each iteration that is saved is one less to read.
    loop_shrinking: Share::new(1, 2).at_most(60 * MILLISECOND),
    // The interpreter's search for an input on which the source is defined, to show that a proof is
    // not vacuous. If it finds none, the solver looks next.
    defined_run: Share::new(1, 2).at_most(300 * MILLISECOND),

    // Running compiled code on every input is the main work of the `clang` rung.
    compiled_sweep: Share::new(4, 5),
    // Interpreting the inputs on which the compiled source and target differ, to find a violation.
    // Time must be left to replay it.
    compiled_differences: Share::new(1, 4),
    // Interpreting the functions to learn what their compiled code must do. Half is kept for the
    // comparisons that follow.
    compiled_expectations: Share::new(1, 2),
};

#[derive(Clone, Copy, Debug)]
enum Strategy {
    /// Interpret about 128 boundary and random inputs.
    QuickSample,
    /// Interpret up to 65,536 boundary and random inputs.
    LongSample,
    /// Interpret trip counts around the target's steps, on separate and overlapping arrays.
    QuickLoopSample,
    /// The same with many more contents, and with runs that are long enough for large fixed counts.
    LongLoopSample,
    /// Interpret sampled inputs for up to this many instructions each, to find a bug that shows
    /// only in a late iteration of a loop.
    LongRuns(usize),
    /// Interpret every input.
    Enumerate,
    /// Mutate inputs and initial memory to reach new branches of the source.
    InputSearch,
    /// Run `InputSearch` for a time that is proportional to the length of the source.
    BriefInputSearch,
    /// Ask the solver: by simulation or unrolling, as `smt_rules.rs` decides.
    Smt,
    /// Check that the target is still correct if a load or a call yields undef.
    UndefInMemory,
}

#[derive(Clone, Copy)]
enum Condition {
    /// No rung has a proof yet, and none is sure of a violation.
    Undecided,
    HasLoop,
    /// The pair accesses memory or makes calls.
    HasMemory,
    /// The pair has no memory or calls, and at most 24 bits of arguments.
    FewInputBits,
    /// The pair has memory or calls, and its source has at least 32 instructions.
    LongWithMemory,
    /// The pair has no loop and is `LongWithMemory`.
    LoopFreeLongWithMemory,
    /// The pair has no loop and is not `LongWithMemory`.
    LoopFreeOtherwise,
    /// The interpreter has run, but not on every input.
    OnlySampled,
    /// The solver has a simulation of a loop, and the interpreter has seen no defined source run.
    SimulationMayBeVacuous,
    /// The solver has a proof, and the interpreter has not run at all.
    ProofNotSampled,
    ModelNamed,
    SmtNamed,
    OneRungNamed,
    SeveralRungsNamed,
}

/// Runs each row of the schedule whose conditions hold when its turn comes.
pub fn run(validation: &mut Validation<'_>) {
    let schedule = if validation.options().rungs.is_empty() {
        DEFAULT_SCHEDULE
    } else {
        NAMED_RUNGS_SCHEDULE
    };
    for &(strategy, conditions, share) in schedule {
        if conditions
            .iter()
            .all(|condition| condition.holds(validation))
        {
            let allowance = share.of(validation.budget());
            let _span = tracing::debug_span!("strategy", ?strategy, allowance).entered();
            strategy.run(validation, allowance);
            tracing::debug!(
                decided = validation.is_decided(),
                smt = validation.smt_answer().map(SmtAnswer::name),
                interpreted_inputs = validation.model_result().map(|result| result.inputs),
                steps_left = validation.budget().left(),
                "finished"
            );
        }
    }
}

/// A run with memory and calls is slow, and sampling finds a bug there early or not at all. So a
/// sample of such a pair has at most this many inputs.
const INPUTS_WITH_MEMORY: usize = 256;
/// Every correct pair with a loop pays up to this much. A step with memory takes about two
/// microseconds.
const QUICK_LOOP_SAMPLE_STEPS: u64 = 12 * MILLISECOND;
const LONG_SAMPLE_STEPS: u64 = 300 * MILLISECOND;
/// The steps that `BriefInputSearch` gets for each instruction of the source.
const SEARCH_STEPS_PER_INSTRUCTION: u64 = MILLISECOND / 4;

impl Strategy {
    /// Runs the strategy for at most `allowance` steps of the budget. For `UndefInMemory`, that
    /// bounds only the solver's query, and not the interpreter's search after it.
    fn run(self, validation: &mut Validation<'_>, allowance: u64) {
        let whole = validation.budget().clone();
        match self {
            QuickSample => sample(validation, 128, 2 * MILLISECOND, allowance),
            LongSample => sample(validation, 1 << 16, LONG_SAMPLE_STEPS, allowance),
            QuickLoopSample => {
                let budget = whole.slice(allowance).counted(QUICK_LOOP_SAMPLE_STEPS);
                validation.sample_loops(1, 1 << 15, &budget);
            }
            LongLoopSample => {
                let budget = whole.slice(allowance).counted(LONG_SAMPLE_STEPS);
                validation.sample_loops(64, 1 << 20, &budget);
            }
            LongRuns(instructions) => {
                let budget = whole.slice(allowance).counted(LONG_SAMPLE_STEPS);
                validation.sample_long_runs(256, instructions, &budget);
            }
            Enumerate => validation.enumerate(&whole.slice(allowance)),
            InputSearch => validation.search_inputs(1, &whole.slice(allowance)),
            BriefInputSearch => {
                let steps = source_length(validation.pair()) * SEARCH_STEPS_PER_INSTRUCTION;
                validation.search_inputs(0, &whole.slice(steps.min(allowance)));
            }
            Smt => {
                let reserve = reserve_for_external_rungs(validation, &whole);
                validation.solve(&whole.slice(allowance.saturating_sub(reserve)));
            }
            UndefInMemory => validation.check_undef_in_memory(&whole.slice(allowance)),
        }
    }
}

fn source_length(pair: &Pair) -> u64 {
    pair.source.instruction_count() as u64
}

fn reserve_for_external_rungs(validation: &Validation<'_>, budget: &Budget) -> u64 {
    let is_named = |rung: &&Rung| validation.options().names(**rung);
    let named = [Rung::Clang, Rung::Alive2].iter().filter(is_named).count();
    named as u64 * RESERVE_FOR_EXTERNAL_RUNG.of(budget)
}

/// Interprets up to `inputs` inputs for about `steps` steps, and never for more than `allowance`.
fn sample(validation: &mut Validation<'_>, inputs: usize, steps: u64, allowance: u64) {
    // A long function gets more steps, so that at least a few inputs are run to the end.
    let steps = steps.max(2 * source_length(validation.pair()));
    let inputs = if validation.has_memory_or_calls() {
        inputs.min(INPUTS_WITH_MEMORY)
    } else {
        inputs
    };
    let budget = validation.budget().share(SAMPLE_DEADLINE);
    validation.sample(inputs, &budget.counted(steps.min(allowance)));
}

impl Condition {
    fn holds(self, validation: &Validation<'_>) -> bool {
        let pair = validation.pair();
        let options = validation.options();
        let has_memory = validation.has_memory_or_calls();
        let model_result = validation.model_result();
        let smt_proof = match validation.smt_answer() {
            Some(SmtAnswer::Proved(proof)) => Some(proof),
            _ => None,
        };
        match self {
            Undecided => !validation.is_decided(),
            HasLoop => pair.has_cycle(),
            HasMemory => has_memory,
            FewInputBits => !has_memory && pair.source.input_lanes().iter().sum::<u32>() <= 24,
            LongWithMemory => has_memory && source_length(pair) >= 32,
            LoopFreeLongWithMemory => LongWithMemory.holds(validation) && !pair.has_cycle(),
            LoopFreeOtherwise => !LongWithMemory.holds(validation) && !pair.has_cycle(),
            OnlySampled => model_result.is_some_and(|result| !result.exhaustive),
            SimulationMayBeVacuous => {
                smt_proof.is_some_and(|proof| proof.has_invariants())
                    && model_result.is_some_and(|result| !result.saw_defined_run)
            }
            ProofNotSampled => smt_proof.is_some() && model_result.is_none(),
            ModelNamed => options.names(Rung::Model),
            SmtNamed => options.names(Rung::Smt),
            OneRungNamed => options.rungs.len() == 1,
            SeveralRungsNamed => options.rungs.len() > 1,
        }
    }
}
