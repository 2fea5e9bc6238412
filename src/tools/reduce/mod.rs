//! Shrinks functions for as long as they keep some property. `rungs reduce` keeps a pair's verdict.

mod steps;

use super::check::{Files, NotOnePair};
use crate::frontend::input::{Case, Module};
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::Report;
use crate::runtime::workers::{Loss, Work};
use crate::search;
use crate::tools::artifacts;
use serde::{Deserialize, Serialize};

/// Takes every step that makes the functions smaller and that `keeps` accepts, until there is none.
/// The functions must share one signature.
pub fn minimise(
    mut functions: Vec<Function>,
    mut keeps: impl FnMut(&[Function]) -> bool,
) -> Vec<Function> {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut steps = steps::all(&functions);
        let mut at = 0;
        while let Some(step) = steps.get(at) {
            if let Some(smaller) = step.apply(&functions)
                && steps::size(&smaller) < steps::size(&functions)
                && keeps(&smaller)
            {
                steps = steps::all(&smaller);
                functions = smaller;
                changed = true;
            } else {
                at += 1;
            }
        }
    }
    functions
}

/// Prints two functions as `@src` and `@tgt`, and reads them back. `None` if LLVM rejects them.
pub fn case_of(file: &str, source: &Function, target: &Function) -> Option<Case> {
    Module::parse(
        file,
        Function::module_text(&[("src", source), ("tgt", target)]),
    )
    .ok()?
    .cases()
    .ok()?
    .pop()
}

/// Whether two reports agree in all that a reduction must keep. That includes being vacuous or
/// identical, or every proved pair would shrink to one of those.
fn has_same_result(report: &Report, original: &Report) -> bool {
    let kind = |report: &Report| report.counterexample.as_ref().map(|found| found.kind);
    report.verdict == original.verdict
        && kind(report) == kind(original)
        && report.vacuous == original.vacuous
        && report.identical == original.identical
}

/// The smallest pair found whose verdict, and kind of counterexample, are those of `report`.
pub fn keeping_verdict(pair: &Pair, report: &Report, options: &Options) -> Option<Case> {
    keeping_verdict_under(pair, report, options, &search::check)
}

/// The same, with the verdicts that `check` gives.
pub fn keeping_verdict_under(
    pair: &Pair,
    report: &Report,
    options: &Options,
    check: search::Check<'_>,
) -> Option<Case> {
    let keeps = |functions: &[Function]| {
        case_of(&report.file, &functions[0], &functions[1])
            .is_some_and(|case| has_same_result(&check(&case, options), report))
    };
    let smallest = minimise(pair.functions().map(Function::clone).into(), keeps);
    case_of(&report.file, &smallest[0], &smallest[1])
}

/// The work of `rungs reduce`.
pub struct Reduction {
    pub files: Files,
}

/// Why `rungs reduce` has no result.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub enum ReduceError {
    #[error(transparent)]
    NotOnePair(#[from] NotOnePair),
    #[error("the reduction was stopped: {0}")]
    Lost(String),
}

impl Work for Reduction {
    type Opened = ();
    type Heading = ();
    /// The smaller pair, as a fixture.
    type Done = Result<String, ReduceError>;

    fn units(&self) -> usize {
        1
    }

    fn open(&self, _unit: usize) -> ((), Vec<()>) {
        ((), vec![()])
    }

    fn run(&self, _opened: &(), _job: usize, threads: usize) -> Self::Done {
        let (case, pair) = self.files.only_pair()?;
        let options = Options {
            threads,
            ..self.files.options.clone()
        };
        let report = search::check(&case, &options);
        let smallest = keeping_verdict(&pair, &report, &options)
            .and_then(|case| case.pair().cloned())
            .unwrap_or(pair.clone());
        let [before, after] = [&pair, &smallest]
            .map(|pair| pair.source.instruction_count() + pair.target.instruction_count());
        let kind = report
            .counterexample
            .map_or(String::new(), |found| format!(" {}", found.kind));
        let expected = format!(
            "{}{kind}{}",
            report.verdict,
            if report.vacuous { " vacuous" } else { "" }
        );
        Ok(format!(
            "; reduced from {before} instructions to {after}\n{}{}",
            artifacts::directives(&expected, &options),
            smallest.listing()
        ))
    }

    fn lost(&self, _unit: usize, _heading: Option<&()>, loss: Loss, _millis: u64) -> Self::Done {
        Err(ReduceError::Lost(loss.to_string()))
    }
}
