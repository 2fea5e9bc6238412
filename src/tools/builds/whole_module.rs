//! What a pipeline does to a module as a whole, which the steps of no one function show.

use super::Flaw;
use crate::frontend::input::{self, Case, Module, SymbolChange, Versions};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

const DATA_LAYOUT: &str = "target datalayout";

/// Adds to the functions' cases what each rests on, and a case for each symbol that the pipeline may have broken.
pub fn with_whole_module(
    mut cases: Vec<Case>,
    [before, after]: [&str; 2],
    file: &str,
) -> Result<Vec<Case>, Flaw> {
    let read = |when: &str, text: &str| {
        Module::parse_comparable(&format!("{file} {when} the passes"), text.as_bytes())
    };
    let (before, after) = (read("before", before)?, read("after", after)?);
    let versions = Versions::new(&before, &after);
    let functions: FxHashSet<String> = cases.iter().map(|case| case.name.clone()).collect();
    let is_news = |case: &&Case| {
        let is_kept = matches!(
            case.subject,
            input::Subject::Discarded(_)
                | input::Subject::Symbol(SymbolChange::Same | SymbolChange::Refined)
        );
        !functions.contains(&case.name) && !is_kept && !case.has_two_functions()
    };
    cases.extend(versions.cases().filter(is_news).cloned());
    // The steps of a function end where it is deleted, and cannot tell whether the module still needs it.
    let is_lost = |case: &&Case| {
        functions.contains(&case.name) && matches!(case.subject, input::Subject::OnlyIn { .. })
    };
    let as_symbol = |case: &Case| Case {
        name: format!("{} (symbol)", case.name),
        ..case.clone()
    };
    cases.extend(versions.cases().filter(is_lost).map(as_symbol));
    if let [old, new] = [&before, &after].map(Module::layout)
        && old != new
    {
        let change = SymbolChange::Broken {
            old: format!("`{old}`"),
            new: format!("`{new}`"),
        };
        cases.push(Case::unwarned(
            file,
            DATA_LAYOUT,
            DATA_LAYOUT,
            input::Subject::Symbol(change),
        ));
    }
    let listed: FxHashSet<String> = cases.iter().map(|case| case.name.clone()).collect();
    for case in &mut cases {
        // A callee that is inlined and deleted may have been changed before.
        let needed = input::with_premises(versions.cases(), |found| found.name == case.name);
        let callees = case
            .pair()
            .into_iter()
            .flat_map(|pair| pair.source_module.with_callees(&pair.source));
        let is_changed = |name: &String| {
            versions
                .case(name)
                .is_some_and(|found| !found.is_identical())
        };
        let all: IndexSet<String> = needed
            .into_iter()
            .chain(callees.map(|callee| callee.name.clone()))
            .collect();
        let premises = all.into_iter().filter(|name| is_changed(name));
        let with_symbols = premises
            .flat_map(|name| [format!("{name} (symbol)"), name])
            .chain([DATA_LAYOUT.into()]);
        let all: IndexSet<String> = with_symbols
            .filter(|name| *name != case.name && listed.contains(name))
            .collect();
        case.rests_on = all.into_iter().collect();
        if let Some(subject @ input::Subject::Discarded(_)) =
            versions.case(&case.name).map(|found| &found.subject)
        {
            case.subject = subject.clone();
        }
    }
    Ok(cases)
}
