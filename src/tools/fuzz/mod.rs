//! Differential fuzzing: generated pairs, on which the rungs must agree.

pub mod claims;
pub mod generate;
#[cfg(test)]
mod tests;
mod totals;

pub use totals::Totals;

use super::mutate::{self};
use super::reduce;
use crate::frontend::input::{Case, Module};
use crate::frontend::llvm;
use crate::ir::Function;
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::{Outcome, Rung};
use crate::runtime::workers::{Loss, Work};
use crate::search::{self, Options, artifacts};
use fastrand::Rng;
use generate::Feature;
use serde::{Deserialize, Serialize};
use std::{hash::BuildHasher, time::Duration};

/// So many pairs share one module, and so one run of the compiler at each level.
const BATCH: u64 = 256;
/// One pair in this many is also checked without simplification, as is each that the model cannot prove or refute.
const PLAIN_ROAD: u64 = 9;

const TIME_TO_COMPILE: Duration = Duration::from_secs(1);
const PIPELINES: [&str; 14] = [
    "instcombine<no-verify-fixpoint>",
    "instcombine<no-verify-fixpoint>",
    "instcombine<no-verify-fixpoint>",
    "instcombine<no-verify-fixpoint>,simplifycfg",
    "instsimplify,adce",
    "vector-combine,instsimplify",
    "float2int,instsimplify,early-cse",
    "sccp,simplifycfg",
    "gvn,bdce",
    "reassociate,early-cse",
    "correlated-propagation,jump-threading",
    "aggressive-instcombine,constraint-elimination,dce",
    "indvars,loop-unroll,instsimplify",
    "function-simplification<O2>",
];
const MEMORY_PIPELINES: [&str; 6] = [
    "sroa",
    "gvn,dse",
    "memcpyopt,dse",
    "early-cse<memssa>,dse",
    "sink,mldst-motion,simplifycfg",
    "tailcallelim,infer-alignment,gvn",
];

const LOOP_PIPELINES: [&str; 12] = [
    "loop(loop-rotate),simplifycfg",
    "loop(loop-rotate),instcombine<no-verify-fixpoint>",
    "loop-mssa(loop-rotate,licm),gvn",
    "loop(indvars),instsimplify",
    "loop(loop-rotate,indvars,loop-deletion),simplifycfg,adce",
    "loop(loop-deletion),adce",
    "loop-mssa(licm,simple-loop-unswitch<nontrivial>),simplifycfg",
    "loop(loop-rotate),loop-unroll<runtime;partial>,instsimplify,simplifycfg",
    "loop(loop-rotate,loop-reduce)",
    "loop(loop-rotate,indvars,loop-idiom,loop-deletion),instsimplify",
    "function-simplification<O2>",
    "function-simplification<O3>",
];

/// The work of `rungs fuzz`.
pub struct Campaign {
    pub seed: u64,
    pub count: u64,
    /// Each source has at least one of these, if there are any.
    pub features: Vec<Feature>,
    pub options: Options,
}

pub struct Specimen {
    number: u64,
    source: Function,
    target: Function,
    /// The passes that made the target, if it is no mutant.
    pipeline: Option<&'static str>,
}

/// What became of one pair.
#[derive(Default, Serialize, Deserialize)]
pub struct Tried {
    pub number: u64,
    /// `None` if its worker was lost.
    pub verdict: Option<Verdict>,
    pub identical: bool,
    /// Whether `smt` and `model` each decided it.
    pub decided_twice: bool,
    pub compiled: bool,
    /// Reduced, and ready to be a fixture.
    pub conflict: Option<artifacts::File>,
    /// A reduced pair that shows a fault of LLVM's, under a comment that says which.
    pub finding: Option<String>,
    pub loss: Option<String>,
}

fn optimised(source: &Function, pipeline: &str) -> Option<Function> {
    let parsed = llvm::optimise(Function::module_text(&[("f", source)]), pipeline).ok()?;
    parsed
        .module
        .functions
        .first()
        .map(|function| Function::clone(function))
}

fn mutant(source: &Function, rng: &mut Rng) -> Option<Function> {
    let families = [
        mutate::lesions,
        mutate::opcode_swaps,
        mutate::rearrangements,
        mutate::hoists,
    ];
    let family = families[rng.usize(..families.len())];
    let mutations = if source.has_memory_or_calls() && rng.u8(..4) > 0 {
        mutate::disturbances(source)
    } else {
        family(source)
    };
    // LLVM may not allow a planted promise beside another, or a value where it is moved to.
    rng.choice(mutations)
        .map(|mutation| mutation.apply(source))
        .filter(|own| optimised(own, "verify").is_some())
}

/// `None` if the function that was drawn has no mutant of the sort that was drawn.
fn draw(number: u64, features: &[Feature], rng: &mut Rng) -> Option<Specimen> {
    let (source, pipeline) = (
        generate::function(rng, features),
        PIPELINES[rng.usize(..PIPELINES.len())],
    );
    let pipeline =
        if features.contains(&Feature::Loops) && crate::ir::BlockOrder::of(&source).has_cycle() {
            LOOP_PIPELINES[rng.usize(..LOOP_PIPELINES.len())]
        } else if source.has_memory_or_calls() && rng.bool() {
            MEMORY_PIPELINES[rng.usize(..MEMORY_PIPELINES.len())]
        } else {
            pipeline
        };
    let text = |function: &Function| Function::module_text(&[("f", function)]);
    let changed = (rng.u8(..3) > 0)
        .then(|| optimised(&source, pipeline))
        .flatten()
        .filter(|own| text(own) != text(&source));
    Some(match (changed, rng.u8(..6)) {
        (Some(target), 0..=2) => Specimen {
            number,
            source,
            target,
            pipeline: Some(pipeline),
        },
        // Undoing an optimisation is often wrong in the subtlest ways.
        (Some(target), 3 | 4) => Specimen {
            number,
            source: target,
            target: source,
            pipeline: None,
        },
        (changed, _) => Specimen {
            number,
            target: mutant(changed.as_ref().unwrap_or(&source), rng)?,
            source,
            pipeline: None,
        },
    })
}

impl Campaign {
    fn specimen(&self, number: u64) -> Specimen {
        let mut rng = Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((self.seed, number)));
        loop {
            if let Some(specimen) = draw(number, &self.features, &mut rng) {
                return specimen;
            }
        }
    }

    /// Reads the specimens as one module, or as several if one of them is too much for LLVM or for clang.
    fn cases(&self, specimens: &[Specimen]) -> Vec<Option<Case>> {
        let names: Vec<[String; 2]> = specimens
            .iter()
            .map(|own| ["src", "tgt"].map(|side| format!("{side}{}", own.number)))
            .collect();
        let functions = specimens
            .iter()
            .zip(&names)
            .flat_map(|(own, [source, target])| {
                [
                    (source.as_str(), &own.source),
                    (target.as_str(), &own.target),
                ]
            });
        let cases = Module::parse(
            "fuzz",
            Function::module_text(&functions.collect::<Vec<_>>()),
        )
        .and_then(|module| module.cases());
        match cases {
            Ok(cases) if specimens.len() == 1 || search::precompile(&cases, &self.options) => {
                cases.into_iter().map(Some).collect()
            }
            _ if specimens.len() == 1 => vec![None],
            _ => specimens
                .chunks(specimens.len().div_ceil(4))
                .flat_map(|part| self.cases(part))
                .collect(),
        }
    }

    fn pinned(case: &Case, report: &Report, options: &Options) -> Option<artifacts::File> {
        // Each smaller pair is compiled on its own, which the time for a pair in a batch does not allow for.
        let options = &Options {
            timeout: options.timeout.max(TIME_TO_COMPILE),
            ..options.clone()
        };
        let smallest =
            reduce::keeping_verdict(case.pair()?, report, options).unwrap_or_else(|| case.clone());
        // What Z3 answers turns on what it has seen before, so a conflict may not show twice.
        let again = search::check(&smallest, options);
        let (case, report) = if again.verdict == Verdict::Conflict {
            (&smallest, &again)
        } else {
            (case, report)
        };
        Some(artifacts::pin(case.pair()?, report, options))
    }

    /// Reduces the source alone, and lets the passes make each target anew.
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
        let (found, case) =
            refuted(&reduce::minimise(vec![source.clone()], |own| refuted(&own[0]).is_some())[0])?;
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

    /// Reduces one function, against itself, while clang's code for it departs from the model.
    fn miscompiled_by_clang(&self, specimen: &Specimen) -> Option<String> {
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
        let culprit = [&specimen.source, &specimen.target]
            .into_iter()
            .find(|function| finding(function).is_some())?;
        let smallest =
            reduce::minimise(vec![culprit.clone()], |own| finding(&own[0]).is_some()).pop()?;
        Some(format!(
            "; {}\n{}",
            finding(&smallest)?,
            Function::module_text(&[("src", &smallest), ("tgt", &smallest)])
        ))
    }
}

impl Work for Campaign {
    type Opened = Vec<(Specimen, Option<Case>)>;
    type Heading = u64;
    type Done = Tried;

    fn units(&self) -> usize {
        self.count.div_ceil(BATCH) as usize
    }

    fn open(&self, unit: usize) -> (Self::Opened, Vec<u64>) {
        let numbers: Vec<u64> = (unit as u64 * BATCH..self.count)
            .take(BATCH as usize)
            .collect();
        let specimens: Vec<Specimen> = numbers
            .iter()
            .map(|number| self.specimen(*number))
            .collect();
        let cases = self.cases(&specimens);
        (specimens.into_iter().zip(cases).collect(), numbers)
    }

    fn run(&self, opened: &Self::Opened, job: usize, _threads: usize) -> Tried {
        let (specimen, case) = &opened[job];
        let Some(case) = case else {
            return self.lost(
                0,
                Some(&specimen.number),
                Loss::Crash("LLVM refuses it".into()),
                0,
            );
        };
        // No generated function is long, so windows would otherwise go untried.
        let windows_from: usize = if specimen.number % 2 == 1 {
            0
        } else {
            self.options.windows_from
        };
        // Nor does any run long, so unrolling would leave little to induction.
        let inducts_first = self.features.contains(&Feature::Loops);
        let options = Options {
            threads: 1,
            trust_identity: false,
            windows_from,
            inducts_first,
            ..self.options.clone()
        };
        let report = search::check(case, &options);
        let outcome = |rung: Rung| report.rungs.iter().find(|own| own.name == rung);
        // No world can be enumerated. There the model decides by its sample, or by its replay.
        let has_world = case.pair().is_some_and(|pair| pair.has_memory_or_calls());
        let decided = |rung: Rung| {
            outcome(rung).is_some_and(|own| match (rung, own.outcome) {
                (Rung::Model, _) if has_world => {
                    matches!(report.verdict, Verdict::Proved | Verdict::Refuted)
                }
                (_, outcome) => {
                    matches!(outcome, Outcome::Proved | Outcome::Refuted)
                        && (rung == Rung::Smt || own.inputs.is_some())
                }
            })
        };
        let plain = Options {
            simplify: false,
            rungs: vec![Rung::Smt],
            ..options.clone()
        };
        let takes_plain_road =
            specimen.number.is_multiple_of(PLAIN_ROAD) || !has_world && !decided(Rung::Model);
        let conflict = match (
            report.verdict,
            takes_plain_road.then(|| search::check(case, &plain)),
        ) {
            (Verdict::Conflict, _) => Campaign::pinned(case, &report, &options),
            (_, Some(other)) if other.verdict == Verdict::Conflict => {
                Campaign::pinned(case, &other, &plain)
            }
            (own, Some(other))
                if matches!(
                    (own, other.verdict),
                    (Verdict::Proved, Verdict::Refuted) | (Verdict::Refuted, Verdict::Proved)
                ) =>
            {
                let reason = Some(format!(
                    "it is {own} with simplification, and {} without",
                    other.verdict
                ));
                case.pair()
                    .map(|pair| artifacts::pin(pair, &Report { reason, ..other }, &plain))
            }
            _ => None,
        };
        Tried {
            number: specimen.number,
            verdict: Some(if conflict.is_some() {
                Verdict::Conflict
            } else {
                report.verdict
            }),
            identical: report.identical,
            decided_twice: decided(Rung::Smt) && decided(Rung::Model),
            compiled: outcome(Rung::Clang).is_some_and(|own| own.outcome != Outcome::Declined),
            conflict,
            finding: match specimen.pipeline {
                Some(pipeline) if report.verdict == Verdict::Refuted => {
                    self.miscompiled_by_passes(&specimen.source, pipeline)
                }
                // A listed departure is known already.
                _ if report.findings.len() > report.known_findings => {
                    self.miscompiled_by_clang(specimen)
                }
                _ => None,
            },
            loss: None,
        }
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
