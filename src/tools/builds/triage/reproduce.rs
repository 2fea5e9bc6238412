//! Makes a small pair for a bug report. Only the source is reduced, and the target is always what
//! the pass makes of it.

use crate::frontend::llvm;
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::Report;
use crate::rung::evidence::Kind;
use crate::search;
use crate::tools::artifacts;
use crate::tools::builds::Checker;
use crate::tools::builds::compilers::optimiser::Optimiser;
use crate::tools::builds::record::Reproduction;
use crate::tools::builds::trusted::changes::{self, Change};
use crate::tools::reduce;

/// The time for one reduction, as a multiple of the time for one check.
pub const CHECKS_PER_REDUCTION: u32 = 10;

const NAME: &str = "src";

fn kind(report: &Report) -> Option<Kind> {
    report.counterexample.as_ref().map(|found| found.kind)
}

/// A module with only this function, if that is valid.
fn module_of(function: &Function) -> Option<String> {
    let mut text = Function::module_text(&[(NAME, function)]);
    let verified = llvm::optimise(&text, "verify").ok()?;
    // An older `opt` needs intrinsics to be declared, and without the attributes of a newer LLVM.
    for line in verified.module.text.lines() {
        if line.starts_with("declare ")
            && line.contains(" @llvm.")
            && let Some((declaration, _attributes)) = line.rsplit_once(')')
        {
            text += &format!("{declaration})\n");
        }
    }
    Some(text)
}

/// The function before and after `pass`, if that still fails with this kind of counterexample.
fn still_miscompiled(
    optimiser: &Optimiser,
    pass: &str,
    source: &Function,
    wanted: Option<Kind>,
    options: &Options,
) -> Option<Pair> {
    let changes = changes::follow(optimiser, &module_of(source)?, None, NAME, NAME).ok()?;
    changes
        .iter()
        .filter(|change| change.pass == pass)
        .find_map(|change| {
            let case = change.versions(NAME, NAME).ok()?.case(NAME)?.clone();
            let pair = case.pair()?;
            (kind(&search::check(&case, options)) == wanted).then(|| pair.clone())
        })
}

/// `report` refutes `pair`, which is the function before and after `change`. A pair that is
/// miscompiled only together with the rest of its module is not reduced.
pub fn reproduction(
    optimiser: &Optimiser,
    change: &Change,
    pair: &Pair,
    report: &Report,
    checker: &Checker,
) -> Reproduction {
    let budget = checker.scaled(CHECKS_PER_REDUCTION, 1).options.new_budget();
    let brief = checker.scaled(1, 10).options;
    let mut smallest = pair.clone();
    let mut is_interesting = |functions: &[Function]| {
        if budget.spend(brief.budget.unwrap_or(0) / 10).is_err() {
            return false;
        }
        let found = still_miscompiled(optimiser, &change.pass, &functions[0], kind(report), &brief);
        let Some(smaller) = found else { return false };
        smallest = smaller;
        true
    };
    let unreduced = vec![(*pair.source).clone()];
    if is_interesting(&unreduced) {
        reduce::minimise(unreduced, is_interesting);
    }
    let expected = kind(report).map_or(String::new(), |kind| format!("refuted {kind}"));
    let directives = artifacts::directives(&expected, &checker.options);
    Reproduction {
        before: change.before.trim_start().into(),
        reduced: format!(
            "; {} goes wrong.\n{directives}{}",
            change.pass,
            smallest.listing()
        ),
    }
}
