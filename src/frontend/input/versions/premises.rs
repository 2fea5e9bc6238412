//! Finds the premises of each case: the cases that must be proved too, for its proof to count.
//!
//! The proof of a caller assumes that each callee refines its source, for example, so the cases of
//! its changed callees are premises.

use super::module_pair::ModulePair;
use super::symbols::TARGET_TRIPLE;
use crate::frontend::input::{Case, Subject};
use crate::ir::transitive_closure;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

/// The names of the cases that `is_wanted` picks, and of all their direct and indirect premises.
pub fn with_premises<'c>(
    cases: impl Iterator<Item = &'c Case>,
    is_wanted: impl Fn(&Case) -> bool,
) -> IndexSet<String> {
    let by_name: IndexMap<&str, &Case> = cases.map(|case| (case.name(), case)).collect();
    let wanted = by_name
        .values()
        .filter(|case| is_wanted(case))
        .map(|case| case.name());
    let premises = |name: &str| match by_name.get(name) {
        Some(case) => case.rests_on.iter().map(String::as_str).collect(),
        None => Vec::new(),
    };
    let names = transitive_closure(wanted, premises);
    names.into_iter().map(String::from).collect()
}

/// The value of [`Case::rests_on`] for each case. A case is given with its symbol.
///
/// A dependency is a premise only if it has changed, or depends in turn on something that has.
/// Cases about the same symbol, such as a function's body and its linkage, are mutual premises.
pub fn of_each_case(modules: &ModulePair<'_>, cases: &[(String, Case)]) -> Vec<Vec<String>> {
    let mut by_symbol: FxHashMap<&str, Vec<&Case>> = FxHashMap::default();
    for (symbol, case) in cases {
        if !matches!(case.subject, Subject::Discarded(_)) {
            by_symbol.entry(symbol).or_default().push(case);
        }
    }
    let mut dependents: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    for module in [modules.old, modules.new] {
        for symbol in module.symbols.by_name.keys() {
            for dependency in dependencies(modules, symbol) {
                dependents.entry(dependency).or_default().push(symbol);
            }
        }
    }
    let changed = by_symbol
        .iter()
        .filter(|(_, cases)| cases.iter().any(|case| !case.is_identical()))
        .map(|(symbol, _)| *symbol);
    let affected = transitive_closure(changed, |symbol| {
        dependents.get(symbol).cloned().unwrap_or_default()
    });
    let affected_dependencies = |symbol: &str| {
        dependencies(modules, symbol)
            .filter(|dependency| affected.contains(dependency))
            .collect::<Vec<_>>()
    };

    let premises = |(symbol, case): &(String, Case)| {
        // A symbol that has no result, such as a local constant, stands for its dependencies.
        let reached = transitive_closure(affected_dependencies(symbol), |dependency| {
            if by_symbol.contains_key(dependency) {
                Vec::new()
            } else {
                affected_dependencies(dependency)
            }
        });
        let names: IndexSet<&String> = reached
            .into_iter()
            .chain([&**symbol])
            .filter_map(|dependency| by_symbol.get(dependency))
            .flatten()
            .map(|premise| &premise.name)
            .filter(|name| **name != case.name)
            .collect();
        names.into_iter().cloned().collect()
    };
    cases.iter().map(premises).collect()
}

/// The symbols that the result of `symbol` depends on directly.
fn dependencies<'m>(
    modules: &'m ModulePair<'m>,
    symbol: &str,
) -> impl Iterator<Item = &'m str> + use<'m> {
    let [old_mentions, new_mentions] = [modules.old, modules.new]
        .map(|module| Some(&module.symbols.by_name.get(symbol)?.mentions));
    [
        old_mentions,
        new_mentions,
        modules.indirect_premises.get(symbol),
    ]
    .into_iter()
    .flatten()
    .flatten()
    .map(String::as_str)
    .chain([TARGET_TRIPLE])
}
