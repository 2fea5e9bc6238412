//! Which results of two modules hold only together with which others.

use super::module_pair::ModulePair;
use super::symbols::TARGET_TRIPLE;
use super::{Case, Subject};
use indexmap::IndexMap;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

/// The names of the cases that `is_wanted` picks, and of all that their results rest on.
pub fn with_premises<'c>(
    cases: impl Iterator<Item = &'c Case>,
    is_wanted: impl Fn(&Case) -> bool,
) -> IndexSet<String> {
    let by_name: IndexMap<&str, &Case> = cases.map(|case| (case.name(), case)).collect();
    let wanted = by_name
        .values()
        .filter(|case| is_wanted(case))
        .map(|case| case.name());
    let premises = |name: &str| {
        by_name
            .get(name)
            .into_iter()
            .flat_map(|case| &case.rests_on)
            .map(String::as_str)
            .collect()
    };
    closure(wanted, premises)
        .into_iter()
        .map(String::from)
        .collect()
}

impl<'m> ModulePair<'m> {
    /// The symbols that a result depends on at first hand.
    fn needs<'s>(&'s self, symbol: &str) -> impl Iterator<Item = &'s str> + use<'s, 'm> {
        let [old, new] = [self.old, self.new].map(|module| {
            module
                .symbols
                .by_name
                .get(symbol)
                .map(|found| &found.mentions)
        });
        [old, new, self.relies_on.get(symbol)]
            .into_iter()
            .flatten()
            .flatten()
            .map(String::as_str)
            .chain([TARGET_TRIPLE])
    }

    /// For each case, the cases that it needs and that are changed, or need a changed one in their turn.
    pub fn premises(&self, cases: &[(String, Case)]) -> Vec<Vec<String>> {
        let mut by_symbol: FxHashMap<&str, Vec<&Case>> = FxHashMap::default();
        for (symbol, case) in cases
            .iter()
            .filter(|(_, case)| !matches!(case.subject, Subject::Discarded(_)))
        {
            by_symbol.entry(symbol).or_default().push(case);
        }
        let mut dependents: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        for symbol in self
            .old
            .symbols
            .by_name
            .keys()
            .chain(self.new.symbols.by_name.keys())
        {
            self.needs(symbol)
                .for_each(|needed| dependents.entry(needed).or_default().push(symbol));
        }
        let changed = by_symbol
            .iter()
            .filter(|(_, cases)| cases.iter().any(|case| !case.is_identical()));
        let affected = closure(changed.map(|(symbol, _)| *symbol), |symbol| {
            dependents.get(symbol).cloned().unwrap_or_default()
        });
        let premises = |(symbol, case): &(String, Case)| {
            let needs = |symbol: &str| {
                self.needs(symbol)
                    .filter(|needed| affected.contains(needed))
                    .collect::<Vec<&str>>()
            };
            // What has no result of its own is looked through.
            let reached = closure(needs(symbol), |needed| {
                if by_symbol.contains_key(needed) {
                    Vec::new()
                } else {
                    needs(needed)
                }
            });
            let names = reached
                .into_iter()
                .chain([&**symbol])
                .filter_map(|needed| by_symbol.get(needed))
                .flatten()
                .map(|needed| &needed.name);
            names
                .filter(|name| **name != case.name)
                .collect::<IndexSet<&String>>()
                .into_iter()
                .cloned()
                .collect()
        };
        cases.iter().map(premises).collect()
    }
}

/// `start` and all that `next` leads to.
fn closure<'s>(
    start: impl IntoIterator<Item = &'s str>,
    next: impl Fn(&'s str) -> Vec<&'s str>,
) -> IndexSet<&'s str> {
    let (mut found, mut at): (IndexSet<&str>, usize) = (start.into_iter().collect(), 0);
    while let Some(name) = found.get_index(at).copied() {
        found.extend(next(name));
        at += 1;
    }
    found
}
