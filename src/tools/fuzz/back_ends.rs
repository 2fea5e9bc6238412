//! `rungs fuzz --llc`: checks generated functions against what `llc` makes of them, and runs the real bytes.
//! A conflict is a bug in the lifter or in a rung, and a refutation one in LLVM.

use super::Tried;
use super::generate::{self, Feature};
use crate::frontend::input::{Case, Module};
use crate::frontend::machine::{AgainstIr, Code};
use crate::ir::Function;
use crate::proof::Options;
use crate::proof::verdict::Verdict;
use crate::rung::evidence::{Outcome, Rung};
use crate::runtime::workers::{Loss, Work};
use crate::search;
use crate::tools::artifacts;
use crate::tools::builds::compilers::llc::{GLOBAL_ISEL_FALLBACK, Llc};
use crate::tools::builds::triage::reproduce_llc;
use crate::tools::builds::{Checker, digest};
use fastrand::Rng;
use std::time::Duration;

/// How many functions share a run of `llc`.
const BATCH: u64 = 50;
/// GlobalISel never ends on some functions, and the rest of their batch should still be checked.
const LONGEST_BATCH: Duration = Duration::from_secs(2);

/// The batches take these flags in turn.
const SETTINGS: [&str; 6] = [
    "-O2 -mtriple=x86_64-linux-gnu",
    "-O2 -mtriple=aarch64-linux-gnu",
    "-O2 -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3",
    "-O2 -mtriple=aarch64-linux-gnu -global-isel",
    "-O0 -mtriple=x86_64-linux-gnu",
    "-O0 -mtriple=aarch64-linux-gnu",
];

pub struct Campaign {
    pub seed: u64,
    pub count: u64,
    pub features: Vec<Feature>,
    pub options: Options,
    pub llc: Llc,
}

type Numbered = (u64, Function);

/// Compiles the functions as one module, or in parts if `llc` fails on it. A function that it fails on has no case.
fn cases(llc: &Llc, functions: &[Numbered]) -> Vec<Option<Case>> {
    let names = Vec::from_iter(functions.iter().map(|(number, _)| format!("f{number}")));
    let text = Function::module_text(&Vec::from_iter(
        names
            .iter()
            .zip(functions)
            .map(|(name, (_, it))| (name.as_str(), it)),
    ));
    let compiled = || {
        let code = Code::read("llc", &llc.compile("fuzz", text.as_bytes()).ok()?).ok()?;
        AgainstIr::new(&Module::parse("fuzz", &text).ok()?, code, false).ok()
    };
    match compiled() {
        Some(builds) => names.iter().map(|it| builds.function_case(it)).collect(),
        None if functions.len() == 1 => vec![None],
        None => functions
            .chunks(functions.len().div_ceil(4))
            .flat_map(|part| cases(llc, part))
            .collect(),
    }
}

impl Work for Campaign {
    type Opened = (Llc, Vec<(Numbered, Option<Case>)>);
    type Heading = u64;
    type Done = Tried;

    fn units(&self) -> usize {
        self.count.div_ceil(BATCH) as usize
    }

    fn open(&self, unit: usize) -> (Self::Opened, Vec<u64>) {
        let mut llc = self.llc.clone();
        llc.time_limit = LONGEST_BATCH;
        llc.flags = SETTINGS[unit % SETTINGS.len()]
            .split(' ')
            .chain([GLOBAL_ISEL_FALLBACK])
            .map(String::from)
            .collect();
        let numbers = Vec::from_iter((unit as u64 * BATCH..self.count).take(BATCH as usize));
        let generated = |number: &u64| {
            (
                *number,
                generate::function(
                    &mut Rng::with_seed(digest(&(self.seed, number)) as u64),
                    &self.features,
                ),
            )
        };
        let functions = Vec::from_iter(numbers.iter().map(generated));
        let cases = cases(&llc, &functions);
        ((llc, functions.into_iter().zip(cases).collect()), numbers)
    }

    fn run(&self, (llc, batch): &Self::Opened, job: usize, _threads: usize) -> Tried {
        let ((number, function), case) = &batch[job];
        let Some(case) = case.as_ref().map(Case::resolved) else {
            return Tried {
                number: *number,
                verdict: Some(Verdict::Unsupported),
                ..Tried::default()
            };
        };
        let checker = Checker::new(&self.options, None);
        let report = search::check(
            &case,
            &Options {
                threads: 1,
                ..self.options.clone()
            },
        );
        let conflict = (report.verdict == Verdict::Conflict).then(|| artifacts::File {
            name: format!("llc-{}-{number}.ll", self.seed),
            text: format!(
                "; RUN: {} < %s\n; {}\n{}",
                llc.text(),
                report.reason.as_deref().unwrap_or_default(),
                reproduce_llc::module_of(function)
            ),
        });
        let refuted = case.pair().filter(|_| report.verdict == Verdict::Refuted);
        Tried {
            number: *number,
            verdict: Some(report.verdict),

            compiled: report
                .rungs
                .iter()
                .any(|it| it.name == Rung::Clang && it.outcome != Outcome::Declined),
            conflict,
            finding: refuted
                .and_then(|pair| {
                    reproduce_llc::reproduction(
                        llc,
                        &reproduce_llc::module_of(function),
                        (pair, &report),
                        &checker,
                    )
                })
                .map(|it| it.reduced),
            ..Tried::default()
        }
    }

    fn lost(&self, unit: usize, number: Option<&u64>, loss: Loss, _millis: u64) -> Tried {
        let number = number.copied().unwrap_or(unit as u64 * BATCH);
        Tried {
            number,
            loss: Some(format!("function {number} was lost: {loss}")),
            ..Tried::default()
        }
    }
}
