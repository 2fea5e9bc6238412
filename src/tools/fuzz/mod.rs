//! `rungs fuzz`: differential fuzzing. Every rung checks each generated pair, and they must agree.
//!
//! `generate` makes a random function, `pairs` derives a target from it, and this file checks and
//! reduces the pair. `claims` is a separate fuzzer, for `--claims`, and so is `programs`, for
//! `--with arrays,branches`, and `back_ends`, for `--llc`. `hunt`, for `--from`, looks for bugs
//! in LLVM and not in rungs.

pub mod back_ends;
pub mod claims;
pub mod generate;
pub mod hunt;
mod pairs;
pub mod programs;
#[cfg(test)]
mod tests;
mod totals;

pub use totals::Totals;

use super::reduce;
use crate::frontend::input::{Case, Module};
use crate::ir::Function;
use crate::proof::Options;
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::{Outcome, Rung};
use crate::runtime::workers::{Loss, Work};
use crate::search::{self, Check};
use crate::tools::artifacts;
use generate::Feature;
use pairs::{GeneratedPair, optimised};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How many pairs share a module, and so share one run of clang at each optimisation level.
const BATCH: u64 = 256;
/// One pair in this many is checked a second time, without simplification of terms.
const UNSIMPLIFIED_EVERY: u64 = 9;
/// The least timeout for a pair that is compiled alone. The usual timeout is too short for that,
/// since it assumes that the batch is already compiled.
const TIME_TO_COMPILE: Duration = Duration::from_secs(1);

/// The work of `rungs fuzz`.
pub struct Campaign {
    pub seed: u64,
    pub count: u64,
    /// Each source has at least one of these, if there are any.
    pub features: Vec<Feature>,
    pub options: Options,
}

/// The result for one generated pair.
#[derive(Default, Serialize, Deserialize)]
pub struct Tried {
    pub number: u64,
    /// `None` if the pair was lost.
    pub verdict: Option<Verdict>,
    pub identical: bool,
    /// Whether `smt` and `model` each decided it.
    pub decided_twice: bool,
    /// Whether the model saw a defined run of the source end. Only `programs` sets it.
    pub run_to_end: bool,
    /// Whether the `clang` rung ran it.
    pub compiled: bool,
    /// The pair as a fixture, if two checks of it disagree.
    pub conflict: Option<artifacts::File>,
    /// A reduced pair that LLVM miscompiles, under a comment that says how.
    pub finding: Option<String>,
    /// Why there is no verdict: the worker died or was killed, or LLVM rejected the pair.
    pub loss: Option<String>,
}

/// Whether `rung` proved or refuted the pair.
fn is_decided_by(rung: Rung, case: &Case, report: &Report) -> bool {
    let Some(result) = report.rungs.iter().find(|result| result.name == rung) else {
        return false;
    };
    if rung == Rung::Model && has_memory_or_calls(case) {
        // Memory and callees cannot be enumerated. The model's sample, or its replay of the
        // counterexample, counts as its decision.
        return matches!(report.verdict, Verdict::Proved | Verdict::Refuted);
    }
    matches!(result.outcome, Outcome::Proved | Outcome::Refuted)
        && (rung == Rung::Smt || result.inputs.is_some())
}

fn has_memory_or_calls(case: &Case) -> bool {
    case.pair().is_some_and(|pair| pair.has_memory_or_calls())
}

/// Reduces a pair whose verdict is `conflict`, and makes a fixture of it.
fn reduced_conflict(
    case: &Case,
    report: &Report,
    options: &Options,
    check: Check<'_>,
) -> Option<artifacts::File> {
    let options = &Options {
        timeout: options.timeout.max(TIME_TO_COMPILE),
        ..options.clone()
    };
    let smallest = reduce::keeping_verdict_under(case.pair()?, report, options, check)
        .unwrap_or_else(|| case.clone());
    // Z3's answers depend on its earlier queries, so the conflict may not show again.
    let again = check(&smallest, options);
    let (case, report) = if again.verdict == Verdict::Conflict {
        (&smallest, &again)
    } else {
        (case, report)
    };
    Some(artifacts::conflict_fixture(case.pair()?, report, options))
}

/// Returns a fixture if the rungs disagree with each other in `report`, or if they do so or reach
/// the opposite verdict when terms are not simplified.
///
/// Only some pairs get that second check: a fixed share, and those without memory or calls that the
/// model has not decided.
fn find_conflict(
    number: u64,
    case: &Case,
    report: &Report,
    options: &Options,
    check: Check<'_>,
) -> Option<artifacts::File> {
    let unsimplified = Options {
        simplify: false,
        rungs: vec![Rung::Smt],
        ..options.clone()
    };
    let checks_again = number.is_multiple_of(UNSIMPLIFIED_EVERY)
        || !has_memory_or_calls(case) && !is_decided_by(Rung::Model, case, report);
    let second = checks_again.then(|| check(case, &unsimplified));
    if report.verdict == Verdict::Conflict {
        return reduced_conflict(case, report, options, check);
    }
    let second = second?;
    match (report.verdict, second.verdict) {
        (_, Verdict::Conflict) => reduced_conflict(case, &second, &unsimplified, check),
        (Verdict::Proved, Verdict::Refuted) | (Verdict::Refuted, Verdict::Proved) => {
            let reason = Some(format!(
                "it is {} with simplification, and {} without",
                report.verdict, second.verdict
            ));
            Some(artifacts::conflict_fixture(
                case.pair()?,
                &Report { reason, ..second },
                &unsimplified,
            ))
        }
        _ => None,
    }
}

impl Campaign {
    /// Checks one generated pair with `check`.
    fn run_with(&self, (pair, case): &(GeneratedPair, Option<Case>), check: Check<'_>) -> Tried {
        let Some(case) = case else {
            return self.lost(
                0,
                Some(&pair.number),
                Loss::Crash("LLVM refuses it".into()),
                0,
            );
        };
        // Generated functions are short, so most would never be simulated by default.
        let options = Options {
            threads: 1,
            trust_identity: false,
            simulates_first: pair.number % 2 == 1,
            ..self.options.clone()
        };
        let report = check(case, &options);
        let conflict = find_conflict(pair.number, case, &report, &options, check);
        let decided = |rung| is_decided_by(rung, case, &report);
        let clang = report
            .rungs
            .iter()
            .find(|result| result.name == Rung::Clang);
        Tried {
            number: pair.number,
            verdict: Some(if conflict.is_some() {
                Verdict::Conflict
            } else {
                report.verdict
            }),
            identical: report.identical,
            decided_twice: decided(Rung::Smt) && decided(Rung::Model),
            run_to_end: false,
            compiled: clang.is_some_and(|result| result.outcome != Outcome::Declined),
            conflict,
            finding: match pair.pipeline {
                Some(pipeline) if report.verdict == Verdict::Refuted => {
                    self.miscompiled_by_passes(&pair.source, pipeline)
                }
                // The `clang` rung lists known LLVM bugs, which are not reported again.
                _ if report.findings.len() > report.known_findings => {
                    self.miscompiled_by_clang(pair)
                }
                _ => None,
            },
            loss: None,
        }
    }

    /// Parses and compiles the pairs as one module. If LLVM or clang fails on it, splits the pairs
    /// into smaller modules. A single pair that LLVM rejects gives `None`.
    fn cases(&self, pairs: &[GeneratedPair]) -> Vec<Option<Case>> {
        let names: Vec<[String; 2]> = pairs
            .iter()
            .map(|pair| ["src", "tgt"].map(|stem| format!("{stem}{}", pair.number)))
            .collect();
        let mut functions = Vec::new();
        for (pair, [src_name, tgt_name]) in pairs.iter().zip(&names) {
            functions.push((src_name.as_str(), &pair.source));
            functions.push((tgt_name.as_str(), &pair.target));
        }
        let cases = Module::parse("fuzz", Function::module_text(&functions))
            .and_then(|module| module.cases());
        match cases {
            Ok(cases) if pairs.len() == 1 || search::precompile(&cases, &self.options) => {
                cases.into_iter().map(Some).collect()
            }
            _ if pairs.len() == 1 => vec![None],
            _ => pairs
                .chunks(pairs.len().div_ceil(4))
                .flat_map(|part| self.cases(part))
                .collect(),
        }
    }

    /// Reduces a source that `pipeline` miscompiles. Each smaller source gets its target from the
    /// same pipeline.
    fn miscompiled_by_passes(&self, source: &Function, pipeline: &str) -> Option<String> {
        let options = Options {
            rungs: Vec::new(),
            ..self.options.clone()
        };
        let refuted = |source: &Function| {
            let case = reduce::case_of("fuzz", source, &optimised(source, pipeline)?)?;
            search::check(&case, &options)
                .counterexample
                .map(|found| (found, case))
        };
        let smallest = reduce::minimise(vec![source.clone()], |smaller| {
            refuted(&smaller[0]).is_some()
        });
        let (found, case) = refuted(&smallest[0])?;
        let inputs: Vec<String> = found
            .inputs()
            .map(|(name, value)| format!(", for {name} = {value}"))
            .collect();
        let note = format!(
            "the source gives {} and the target {}{}",
            found.source,
            found.target,
            inputs.concat()
        );
        Some(format!(
            "; opt -passes='{pipeline}' is wrong: {note}\n; expect: refuted {}\n{}",
            found.kind,
            case.pair()?.listing()
        ))
    }

    /// Finds the function of the pair whose compiled code disagrees with the model, and reduces it,
    /// paired with itself.
    fn miscompiled_by_clang(&self, pair: &GeneratedPair) -> Option<String> {
        let options = Options {
            rungs: vec![Rung::Clang],
            timeout: self.options.timeout.max(TIME_TO_COMPILE),
            ..self.options.clone()
        };
        let finding = |function: &Function| {
            search::check(&reduce::case_of("fuzz", function, function)?, &options)
                .findings
                .pop()
        };
        let culprit = [&pair.source, &pair.target]
            .into_iter()
            .find(|function| finding(function).is_some())?;
        let smallest = reduce::minimise(vec![culprit.clone()], |smaller| {
            finding(&smaller[0]).is_some()
        })
        .pop()?;
        Some(format!(
            "; {}\n{}",
            finding(&smallest)?,
            Function::module_text(&[("src", &smallest), ("tgt", &smallest)])
        ))
    }
}

impl Work for Campaign {
    type Opened = Vec<(GeneratedPair, Option<Case>)>;
    type Heading = u64;
    type Done = Tried;

    fn units(&self) -> usize {
        self.count.div_ceil(BATCH) as usize
    }

    fn open(&self, unit: usize) -> (Self::Opened, Vec<u64>) {
        let numbers: Vec<u64> = (unit as u64 * BATCH..self.count)
            .take(BATCH as usize)
            .collect();
        let pairs: Vec<GeneratedPair> = numbers
            .iter()
            .map(|number| GeneratedPair::new(self.seed, *number, &self.features))
            .collect();
        let cases = self.cases(&pairs);
        (pairs.into_iter().zip(cases).collect(), numbers)
    }

    fn run(&self, opened: &Self::Opened, job: usize, _threads: usize) -> Tried {
        self.run_with(&opened[job], &search::check)
    }

    fn lost(&self, unit: usize, number: Option<&u64>, loss: Loss, _millis: u64) -> Tried {
        let first = unit as u64 * BATCH;
        let what = number.map_or(format!("the {BATCH} pairs from {first} were"), |number| {
            format!("pair {number} was")
        });
        Tried {
            number: *number.unwrap_or(&first),
            loss: Some(format!("{what} lost: {loss}")),
            ..Tried::default()
        }
    }
}
