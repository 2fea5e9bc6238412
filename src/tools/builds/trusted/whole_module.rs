//! Checks what a pipeline does to a module as a whole, which no chain of passes on one function
//! shows.

use crate::frontend::input::{self, Case, Module, SymbolChange, Versions};
use crate::tools::builds::BuildError;
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

const DATA_LAYOUT: &str = "target datalayout";

/// The name of the result that says whether a function's symbol may be deleted.
fn symbol_name(function: &str) -> String {
    format!("{function} (symbol)")
}

/// The results among `listed` that the result for `case` rests on: those for the changed functions
/// and symbols that it uses, and the one for the data layout.
fn premises(case: &Case, versions: &Versions, listed: &FxHashSet<String>) -> Vec<String> {
    let needed = input::with_premises(versions.cases(), |found| found.name == case.name);
    let mut used: IndexSet<_> = needed.into_iter().collect();
    // A callee that is inlined and then deleted may have been changed before that.
    if let Some(pair) = case.pair() {
        let callees = pair.source_module.with_callees(&pair.source);
        used.extend(callees.into_iter().map(|callee| callee.name.clone()));
    }
    let mut premises = IndexSet::new();
    for name in used {
        if versions
            .case(&name)
            .is_some_and(|found| !found.is_identical())
        {
            premises.extend([symbol_name(&name), name]);
        }
    }
    premises.insert(DATA_LAYOUT.into());
    premises.retain(|name| *name != case.name && listed.contains(name));
    premises.into_iter().collect()
}

/// Adds a case for each symbol that the pipeline may have broken, and records in each case what it
/// rests on. `cases` has the module's functions, and `before` and `after` are its text.
pub fn with_whole_module(
    mut cases: Vec<Case>,
    before: &str,
    after: &str,
    file: &str,
) -> Result<Vec<Case>, BuildError> {
    let read = |when: &str, text: &str| {
        Module::parse_comparable(&format!("{file} {when} the passes"), text.as_bytes())
    };
    let before = read("before", before)?;
    let after = read("after", after)?;
    let versions = Versions::new(&before, &after);
    let functions: FxHashSet<String> = cases.iter().map(|case| case.name.clone()).collect();
    let needs_result = |case: &&Case| {
        let is_kept = matches!(
            case.subject,
            input::Subject::Discarded(_)
                | input::Subject::Symbol(SymbolChange::Same | SymbolChange::Refined)
        );
        !functions.contains(&case.name) && !is_kept && !case.has_two_functions()
    };
    cases.extend(versions.cases().filter(needs_result).cloned());
    // The chain for a function ends where it is deleted, and cannot tell whether the module still
    // needs it.
    let is_deleted = |case: &&Case| {
        functions.contains(&case.name) && matches!(case.subject, input::Subject::OnlyIn { .. })
    };
    let as_symbol = |case: &Case| Case {
        name: symbol_name(&case.name),
        ..case.clone()
    };
    cases.extend(versions.cases().filter(is_deleted).map(as_symbol));
    if let [old, new] = [&before, &after].map(Module::layout)
        && old != new
    {
        let change = SymbolChange::Broken {
            old: format!("`{old}`"),
            new: format!("`{new}`"),
        };
        cases.push(Case::new(
            file,
            DATA_LAYOUT,
            DATA_LAYOUT,
            input::Subject::Symbol(change),
        ));
    }
    let listed: FxHashSet<String> = cases.iter().map(|case| case.name.clone()).collect();
    for case in &mut cases {
        case.rests_on = premises(case, &versions, &listed);
        if let Some(subject @ input::Subject::Discarded(_)) =
            versions.case(&case.name).map(|found| &found.subject)
        {
            case.subject = subject.clone();
        }
    }
    Ok(cases)
}
