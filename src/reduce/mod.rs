//! Makes functions smaller for as long as they keep some property.

mod steps;

use crate::batch::{Loss, Work};
use crate::input::{Case, Module};
use crate::ir::{Function, Pair};
use crate::ladder::{self, Options};
use crate::verdict::{Kind, Report, Verdict};
use serde::{Deserialize, Serialize};
use steps::Step;

/// Takes every step that `keeps` accepts, until none is. The functions share one signature.
pub fn minimise(mut functions: Vec<Function>, mut keeps: impl FnMut(&[Function]) -> bool) -> Vec<Function> {
    let mut changed: bool = true;
    while std::mem::take(&mut changed) {
        let mut steps: Vec<Step> = steps::all(&functions);
        let mut at: usize = 0;
        while let Some(step) = steps.get(at) {
            match step
                .apply(&functions)
                .filter(|smaller| steps::size(smaller) < steps::size(&functions) && keeps(smaller))
            {
                Some(smaller) => (steps, functions, changed) = (steps::all(&smaller), smaller, true),
                None => at += 1,
            }
        }
    }
    functions
}

/// Two functions as LLVM reads them back, if they are valid.
pub fn case_of(file: &str, source: &Function, target: &Function) -> Option<Case> {
    Module::parse(file, Function::module_text(&[("src", source), ("tgt", target)])).ok()?.cases().ok()?.pop()
}

/// What a reduction keeps. Being vacuous or identical counts, or every proof would shrink to one of those.
fn character(report: &Report) -> (Verdict, Option<Kind>, bool, bool) {
    (report.verdict, report.counterexample.as_ref().map(|found| found.kind), report.vacuous, report.identical)
}

/// The smallest pair found whose verdict, and kind of counterexample, are those of `report`.
pub fn keeping_verdict(pair: &Pair, report: &Report, options: &Options) -> Option<Case> {
    let keeps = |functions: &[Function]| {
        case_of(&report.file, &functions[0], &functions[1])
            .is_some_and(|case| character(&ladder::check(&case, options)) == character(report))
    };
    let smallest: Vec<Function> = minimise(pair.functions().map(Function::clone).into(), keeps);
    case_of(&report.file, &smallest[0], &smallest[1])
}

/// The work of `rungs reduce`.
pub struct Reduction {
    pub files: crate::batch::files::Files,
}

#[derive(Serialize, Deserialize)]
pub struct Reduced {
    /// On the pair as it was given.
    pub report: Report,
    pub smaller: Option<Smaller>,
}

#[derive(Serialize, Deserialize)]
pub struct Smaller {
    pub listing: String,
    /// How many instructions the two functions had, and have.
    pub instructions: [usize; 2],
}

impl Work for Reduction {
    type Opened = Vec<Case>;
    type Heading = Report;
    type Done = Reduced;

    fn units(&self) -> usize {
        self.files.units()
    }

    fn open(&self, unit: usize) -> (Vec<Case>, Vec<Report>) {
        self.files.open(unit)
    }

    fn run(&self, cases: &Vec<Case>, job: usize, threads: usize) -> Reduced {
        let options = Options { threads, ..self.files.options.clone() };
        let report: Report = ladder::check(&cases[job], &options);
        let count = |pair: &Pair| pair.functions().iter().map(|function| function.instruction_count()).sum::<usize>();
        let smaller = cases[job].pair().and_then(|pair| {
            let case: Case = keeping_verdict(pair, &report, &options)?;
            case.pair().map(|small| Smaller { listing: small.listing(), instructions: [pair, small].map(count) })
        });
        Reduced { report, smaller }
    }

    fn lost(&self, unit: usize, heading: Option<&Report>, loss: Loss, millis: u64) -> Reduced {
        Reduced { report: self.files.lost(unit, heading, loss, millis).report, smaller: None }
    }
}
