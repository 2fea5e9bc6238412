//! Makes a bug report for a function that a pass of `opt` miscompiles.

use super::guilty_pass;
use super::reduction::{explained, is_alike, processor_flags, reduced, run_line};
use crate::frontend::input::items::with_target_of;
use crate::frontend::llvm;
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::{Report, Verdict};
use crate::search;
use crate::tools::artifacts;
use crate::tools::builds::Checker;
use crate::tools::builds::compilers::optimiser::Optimiser;
use crate::tools::builds::record::Reproduction;
use crate::tools::builds::trusted::changes::{self, Change};

const NAME: &str = "src";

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

/// A pass that goes wrong, and the report that shows it.
struct Miscompilation<'m> {
    change: &'m Change,
    report: &'m Report,
}

impl Miscompilation<'_> {
    /// The function before and after the pass, if that goes wrong on `source` in the same way.
    fn recurs_on(
        &self,
        optimiser: &Optimiser,
        source: &Function,
        options: &Options,
    ) -> Option<(Pair, Report)> {
        let module = with_target_of(&self.change.before, &module_of(source)?);
        let changes = changes::follow(optimiser, &module, None, NAME, NAME).ok()?;
        let mut of_pass = changes
            .iter()
            .filter(|change| change.pass == self.change.pass);
        of_pass.find_map(|change| {
            let case = change.versions(NAME, NAME).ok()?.case(NAME)?.clone();
            let (pair, report) = (case.pair()?, search::check(&case, options));
            is_alike(&report, self.report).then(|| (pair.clone(), report))
        })
    }
}

/// Whether the pass of `change` also miscompiles `function` in a new run that starts at its input.
pub fn recurs_afresh(
    optimiser: &Optimiser,
    change: &Change,
    function: &str,
    checker: &Checker,
) -> bool {
    let is_refuted = |again: &Change| {
        let versions = again.versions(function, function).ok();
        let case = versions.as_ref().and_then(|it| it.case(function));
        case.is_some_and(|case| checker.check(case).report.verdict == Verdict::Refuted)
    };
    let mut optimisers = guilty_pass::guesses(optimiser, &change.pass).chain([optimiser.clone()]);
    optimisers.any(|optimiser| {
        let changes = changes::follow(&optimiser, &change.before, None, function, function);
        let mut of_pass = changes.iter().flatten().filter(|it| it.pass == change.pass);
        of_pass.any(is_refuted)
    })
}

/// `report` refutes `pair`, which is the function before and after `change`. That is one of the
/// changes that `optimiser` makes to `module`. A pair that is miscompiled only together with the
/// rest of its module is not reduced.
pub fn reproduction(
    optimiser: &Optimiser,
    module: &str,
    change: &Change,
    (pair, report): (&Pair, &Report),
    checker: &Checker,
) -> Option<Reproduction> {
    let options = &checker.options;
    let bug = Miscompilation { change, report };
    let all_passes = optimiser.with_flags(&processor_flags(&pair.source));
    let only_guilty_pass = guilty_pass::guesses(&all_passes, &change.pass)
        .find(|guess| bug.recurs_on(guess, &pair.source, options).is_some());
    let reducing = only_guilty_pass.as_ref().unwrap_or(&all_passes);
    let smallest = reduced(&pair.source, checker, 10, |source, options| {
        bug.recurs_on(reducing, source, options)
    });
    // Among other passes, the guilty one may have been given another function than the reduced one.
    let pair_suffices = smallest.as_ref().is_some_and(|(pair, _)| {
        only_guilty_pass.is_some() || bug.recurs_on(reducing, &pair.source, options).is_some()
    });
    let (pair, report) = smallest
        .as_ref()
        .map_or((pair, report), |(pair, report)| (pair, report));
    let found = report.counterexample.as_ref()?;
    let command = if pair_suffices { reducing } else { optimiser }.words();
    let mut text = format!("; {} goes wrong.\n", change.pass);
    if pair_suffices {
        text += &run_line(&command);
    }
    text += &artifacts::directives(&format!("refuted {}", found.kind), options);
    Some(Reproduction {
        before: change.before.trim_start().into(),
        reduced: text + &with_target_of(&change.before, &pair.listing()),
        command,
        input: (!pair_suffices).then(|| module.into()),
        program: artifacts::repro(pair, report, options).and_then(Result::ok),
        ..explained(&change.pass, pair, found)
    })
}
