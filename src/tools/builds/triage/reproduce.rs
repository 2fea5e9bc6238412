//! Makes a small pair for a bug report. Only the source is reduced, and the target is always what
//! the pass makes of it.

use super::diagnosis::{Diagnosis, diagnose};
use super::guilty_pass;
use crate::frontend::llvm;
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::Report;
use crate::rung::evidence::Kind;
use crate::search;
use crate::tools::artifacts;
use crate::tools::builds::Checker;
use crate::tools::builds::compilers::optimiser::Optimiser;
use crate::tools::builds::compilers::program::shell_text;
use crate::tools::builds::record::Reproduction;
use crate::tools::builds::trusted::changes::{self, Change};
use crate::tools::reduce;
use std::time::Duration;

/// The time for one reduction, as a multiple of the time for one check.
pub const CHECKS_PER_REDUCTION: u32 = 10;
/// A reduction takes a check to last at least this long, since each step also starts a compiler.
const SHORTEST_CHECK: Duration = Duration::from_secs(1);
/// The time that a reproduction may take beyond its checks.
pub const EXTRA_TIME: Duration = Duration::from_secs(30);

const NAME: &str = "src";

/// Whether `report` refutes a smaller source in the way that `original` does, or more plainly. So a
/// flag that only turns a wrong value into poison is reduced away.
pub fn is_alike(report: &Report, original: &Report) -> bool {
    let kind = |report: &Report| report.counterexample.as_ref().map(|found| found.kind);
    kind(report) == kind(original) || matches!(kind(report), Some(Kind::Value | Kind::Memory))
}

/// Reduces a source for as long as `miscompiled` finds something, and returns the last such find.
/// Each call of it has `1 / share` of the time of one check.
pub fn reduced<T>(
    source: &Function,
    checker: &Checker,
    share: u32,
    miscompiled: impl Fn(&Function, &Options) -> Option<T>,
) -> Option<T> {
    let mut checker = checker.clone();
    checker.options.timeout = checker.options.timeout.max(SHORTEST_CHECK);
    let mut smallest = miscompiled(source, &checker.options)?;
    let budget = checker.scaled(CHECKS_PER_REDUCTION, 1).options.new_budget();
    let brief = checker.scaled(1, share).options;
    reduce::minimise(vec![source.clone()], |functions| {
        let is_in_budget = budget.spend(brief.budget.unwrap_or(0) / 10).is_ok();
        let found = is_in_budget.then(|| miscompiled(&functions[0], &brief));
        found.flatten().map(|found| smallest = found).is_some()
    });
    Some(smallest)
}

/// `text` with the lines of `module` that name its target, after its leading comments.
pub fn with_target_of(module: &str, text: &str) -> String {
    let is_target = |line: &&str| line.starts_with("target ");
    let mut lines = Vec::from_iter(text.split_inclusive('\n').filter(|line| !is_target(line)));
    let start = lines
        .iter()
        .take_while(|line| line.starts_with(';'))
        .count();
    lines.splice(start..start, module.split_inclusive('\n').filter(is_target));
    lines.concat()
}

/// The comment that gives a command as a test would.
pub fn run_line(command: &[String]) -> String {
    format!("; RUN: {} < %s\n", shell_text(command))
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

/// A pass that goes wrong, and the report that shows it.
struct Miscompilation<'m> {
    change: &'m Change,
    report: &'m Report,
}

impl Miscompilation<'_> {
    /// The function before and after the pass, if that goes wrong on `source` in the same way.
    fn of(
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

/// `report` refutes `pair`, which is the function before and after `change`. That is one of the
/// changes that `optimiser` makes to `module`. A pair that is miscompiled only together with the
/// rest of its module is not reduced.
pub fn reproduction(
    optimiser: &Optimiser,
    module: &str,
    change: &Change,
    (pair, report): (&Pair, &Report),
    checker: &Checker,
) -> Reproduction {
    let options = &checker.options;
    let wrong = Miscompilation { change, report };
    let pipelines =
        guilty_pass::pipelines_of_only(&change.pass, optimiser.pipeline().unwrap_or_default());
    let mut alone = pipelines
        .iter()
        .map(|pipeline| optimiser.with_pipeline(pipeline));
    let alone = alone.find(|alone| wrong.of(alone, &pair.source, options).is_some());
    let shortest = alone.as_ref().unwrap_or(optimiser);
    let smallest = reduced(&pair.source, checker, 10, |source, options| {
        wrong.of(shortest, source, options)
    });
    // Among other passes, the guilty one may have been given another function than the reduced one.
    let stands_alone = smallest.as_ref().is_some_and(|(pair, _)| {
        alone.is_some() || wrong.of(optimiser, &pair.source, options).is_some()
    });
    let (pair, report) = smallest
        .as_ref()
        .map_or((pair, report), |(pair, report)| (pair, report));
    let Some(found) = &report.counterexample else {
        return Reproduction::default();
    };
    let Diagnosis { name, langref } = diagnose(pair, found);
    let command = if stands_alone { shortest } else { optimiser }.words();
    Reproduction {
        before: change.before.trim_start().into(),
        reduced: format!(
            "; {} goes wrong.\n{}{}{}",
            change.pass,
            if stands_alone {
                run_line(&command)
            } else {
                String::new()
            },
            artifacts::directives(&format!("refuted {}", found.kind), options),
            with_target_of(&change.before, &pair.listing())
        ),
        command,
        input: (!stands_alone).then(|| module.into()),
        cause: format!("{}: {name}", change.pass),
        langref,
        program: artifacts::repro(pair, report, options).and_then(Result::ok),
    }
}
