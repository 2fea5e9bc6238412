//! `rungs fuzz --with arrays,branches`: functions like those of real programs, before and after
//! LLVM's loop and memory passes, and with faults planted in the result.
//!
//! The model cannot enumerate such a pair, and the prover's own sample would refute most wrong ones
//! before any proof is tried. So the `smt` rung gets each pair alone, and the model runs it on
//! inputs from `inputs`. A proof of a pair that the model refutes is a conflict.
//!
//! `arrays` and `branches` generate functions with `writer`, `passes` optimises them, and `faults`
//! plants the faults.

mod arrays;
mod branches;
mod faults;
mod inputs;
mod passes;
#[cfg(test)]
mod tests;
mod writer;

use super::Tried;
use crate::frontend::input::Case;
use crate::ir::{Function, Pair, Usage};
use crate::proof::verdict::{Report, Verdict};
use crate::proof::{self, Linked, Options};
use crate::rung::evidence::{Outcome, Rung};
use crate::rung::model::ModelResult;
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::runtime::workers::{Loss, Work};
use crate::search::{self, Check};
use crate::tools::{artifacts, reduce};
use fastrand::Rng;
use inputs::Inputs;
use passes::Optimised;
use std::hash::BuildHasher;

/// How many inputs the model runs on a pair, and how many if the `smt` rung has a proof.
const INPUTS: usize = 10;
const INPUTS_AGAINST_PROOF: usize = 64;
const STEPS_PER_INPUT: u64 = 4 * MILLISECOND;
/// How many smaller pairs the reduction of a conflict may put to the `smt` rung.
const CHECKS_PER_REDUCTION: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Loops over arrays.
    Arrays,
    /// Memory, calls and several blocks, without loops.
    Branches,
}

pub struct Campaign {
    pub seed: u64,
    pub count: u64,
    /// The kinds of function, which take turns.
    pub kinds: Vec<Kind>,
    pub options: Options,
}

/// A pair, and the passes that made its target if nothing has been changed since.
struct Drawn {
    case: Case,
    pipeline: Option<String>,
}

/// Returns `None` if the passes change nothing, or if LLVM accepts none of a few faults.
fn draw(kind: Kind, rng: &mut Rng) -> Option<Drawn> {
    let Optimised {
        mut source,
        mut target,
        pipeline,
    } = match kind {
        Kind::Arrays => passes::of_arrays(rng)?,
        Kind::Branches => passes::of_branches(rng)?,
    };
    let case_of = |source: &Function, target: &Function| {
        reduce::case_of("fuzz", source, target).filter(|case| case.pair().is_some())
    };
    let (case, pipeline) = match rng.u8(..16) {
        0..=5 => (case_of(&source, &target)?, Some(pipeline)),
        6 if kind == Kind::Branches => (case_of(&target, &source)?, None),
        // The passes have relied on `noalias`, so without it the target lacks a test for overlap.
        7 if source.parameters.iter().any(|it| it.is_noalias()) => {
            for parameter in source.parameters.iter_mut().chain(&mut target.parameters) {
                parameter.attributes.pointer.usage.remove(Usage::NOALIAS);
            }
            (case_of(&source, &target)?, None)
        }
        _ => {
            let with_fault = |_| case_of(&source, &faults::plant(&target, rng)?);
            ((0..16).find_map(with_fault)?, None)
        }
    };
    Some(Drawn { case, pipeline })
}

/// Runs the model on `count` inputs, or until one violates refinement.
fn run_model(pair: &Pair, count: usize, options: &Options) -> ModelResult {
    let linked = Linked::of(pair);
    let model = linked.model(options);
    let inputs = Inputs::new(model.pair, model.objects).take(count);
    let budget = Budget::of_steps(count as u64 * STEPS_PER_INPUT);
    let mut result = model.judge_each(inputs, &budget);
    if proof::against_refutation(&linked.pair).is_some() {
        result.candidates.clear();
    }
    result
}

/// Whether the `smt` rung has a proof, even if something else keeps the pair from passing.
fn is_proved_by_smt(report: &Report) -> bool {
    let mut rungs = report.rungs.iter();
    rungs.any(|rung| rung.name == Rung::Smt && rung.outcome == Outcome::Proved)
}

/// Checks a pair, and has the model run it. A violation despite a proof is a conflict.
fn check_and_run(case: &Case, options: &Options, check: Check<'_>) -> (Report, ModelResult) {
    let mut report = check(case, options);
    let Some(pair) = case.pair() else {
        return (report, ModelResult::default());
    };
    let is_proved = is_proved_by_smt(&report);
    let count = if is_proved {
        INPUTS_AGAINST_PROOF
    } else {
        INPUTS
    };
    let result = run_model(pair, count, options);
    if is_proved && let Some(candidate) = result.candidates.first() {
        let arguments = pair
            .source
            .argument_texts(&candidate.input, &|pointer| pointer.to_string())
            .map(|(name, value)| format!("{name} = {value}"));
        let arguments = Vec::from_iter(arguments).join(", ");
        report.verdict = Verdict::Conflict;
        report.reason = Some(format!(
            "smt proves it, and yet the model finds a violation for {arguments}"
        ));
    }
    (report, result)
}

/// Reduces a pair whose verdict is `conflict`, and makes a fixture of it.
fn reduced_conflict(
    pair: &Pair,
    report: &Report,
    options: &Options,
    check: Check<'_>,
) -> artifacts::File {
    let is_refuted = |pair: &Pair| {
        let result = run_model(pair, INPUTS_AGAINST_PROOF, options);
        !result.candidates.is_empty()
    };
    // The model rules out most smaller pairs more quickly than the solver does.
    let must_be_refuted = is_refuted(pair);
    let mut smallest = (pair.clone(), report.clone());
    let mut checks = 0;
    reduce::minimise(pair.functions().map(Function::clone).into(), |smaller| {
        if checks < CHECKS_PER_REDUCTION
            && let Some(case) = reduce::case_of("fuzz", &smaller[0], &smaller[1])
            && let Some(pair) = case.pair()
            && (!must_be_refuted || is_refuted(pair))
        {
            checks += 1;
            let (report, _) = check_and_run(&case, options, check);
            if report.verdict == Verdict::Conflict {
                smallest = (pair.clone(), report);
                return true;
            }
        }
        false
    });
    artifacts::conflict_fixture(&smallest.0, &smallest.1, options)
}

impl Campaign {
    /// The same seed and number always give the same pair.
    fn pair(&self, number: u64) -> Drawn {
        let kind = self.kinds[number as usize % self.kinds.len()];
        let mut rng = Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((self.seed, number)));
        loop {
            if let Some(drawn) = draw(kind, &mut rng) {
                return drawn;
            }
        }
    }

    fn run_with(&self, number: u64, check: Check<'_>) -> Tried {
        let Drawn { case, pipeline } = self.pair(number);
        let pair = case.pair().expect("only pairs are drawn");
        let options = Options {
            threads: 1,
            trust_identity: false,
            deepens: false,
            simulates_first: true,
            ..self.options.clone()
        };
        let (report, result) = check_and_run(&case, &options, check);
        let verdict = match report.verdict {
            Verdict::Conflict => Verdict::Conflict,
            _ if !result.candidates.is_empty() => Verdict::Refuted,
            verdict => verdict,
        };
        tracing::debug!(number, %verdict, smt = %report.verdict, ?pipeline, "tried");
        let is_decided = matches!(report.verdict, Verdict::Proved | Verdict::Refuted);
        Tried {
            number,
            verdict: Some(verdict),
            identical: report.identical,
            decided_twice: is_decided && result.saw_defined_run,
            run_to_end: result.saw_defined_run,
            conflict: (verdict == Verdict::Conflict)
                .then(|| reduced_conflict(pair, &report, &options, check)),
            finding: pipeline
                .filter(|_| verdict == Verdict::Refuted)
                .map(|pipeline| format!("; opt -passes='{pipeline}' is wrong\n{}", pair.listing())),
            ..Tried::default()
        }
    }
}

/// Each pair is a unit, and is generated only when it is run. So a crash in LLVM costs one pair.
impl Work for Campaign {
    type Opened = u64;
    type Heading = ();
    type Done = Tried;

    fn units(&self) -> usize {
        self.count as usize
    }

    fn open(&self, unit: usize) -> (u64, Vec<()>) {
        (unit as u64, vec![()])
    }

    fn run(&self, number: &u64, _job: usize, _threads: usize) -> Tried {
        self.run_with(*number, &search::check)
    }

    fn lost(&self, unit: usize, _heading: Option<&()>, loss: Loss, _millis: u64) -> Tried {
        Tried {
            number: unit as u64,
            loss: Some(format!("pair {unit} was lost: {loss}")),
            ..Tried::default()
        }
    }
}
