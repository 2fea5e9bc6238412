//! What the bug reports for `opt` and for `llc` share. Only the source is reduced, and the target
//! is always what the compiler makes of it.

use super::diagnosis::Diagnosis;
use super::langref;
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::Report;
use crate::rung::evidence::{Counterexample, Kind};
use crate::tools::builds::Checker;
use crate::tools::builds::compilers::program::shell_text;
use crate::tools::builds::record::Reproduction;
use crate::tools::reduce;
use std::time::Duration;

/// The time for one reduction, as a multiple of the time for one check.
pub const CHECKS_PER_REDUCTION: u32 = 10;
/// A reduction takes a check to last at least this long, since each step also starts a compiler.
const SHORTEST_CHECK: Duration = Duration::from_secs(1);
/// The time that a reproduction may take beyond its checks.
pub const EXTRA_TIME: Duration = Duration::from_secs(30);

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

/// The flags that stand for a function's processor and features, since a printed function lacks
/// them.
pub fn processor_flags(function: &Function) -> Vec<String> {
    let flag = |(key, flag): (&str, &str)| {
        let value = function.string_attribute(key).filter(|it| !it.is_empty())?;
        Some(format!("{flag}={value}"))
    };
    let keys = [("target-cpu", "-mcpu"), ("target-features", "-mattr")];
    keys.into_iter().filter_map(flag).collect()
}

/// The comment that gives a command as a test would.
pub fn run_line(command: &[String]) -> String {
    format!("; RUN: {} < %s\n", shell_text(command))
}

/// The part of a bug report that says what is wrong in a pair.
pub fn explained(pass: &str, pair: &Pair, found: &Counterexample) -> Reproduction {
    let diagnosis = Diagnosis::of(pair, found);
    Reproduction {
        pass: Some(pass.into()),
        cause: format!("{pass}: {diagnosis}"),
        langref: langref::citation(found.kind, &diagnosis),
        ..Reproduction::default()
    }
}
