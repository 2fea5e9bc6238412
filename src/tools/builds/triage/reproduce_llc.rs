//! Makes a bug report for a function that `llc` miscompiles. Only the IR is reduced, and the code is always
//! what `llc` makes of it.

use super::reproduce::CHECKS_PER_REDUCTION;
use crate::frontend::input::{Case, Module};
use crate::frontend::machine::{AgainstIr, Code};
use crate::ir::{Function, Pair};
use crate::proof::verdict::Report;
use crate::search;
use crate::tools::builds::Checker;
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::record::Reproduction;
use crate::tools::reduce;

const NAME: &str = "f";

/// The case for a module's only function against what `llc` makes of it.
pub fn compiled_case(llc: &Llc, text: &str) -> Option<Case> {
    let code = Code::read("llc", &llc.compile(NAME, text.as_bytes()).ok()?).ok()?;
    let case = AgainstIr::new(&Module::parse(NAME, text).ok()?, code, false)
        .ok()?
        .function_case(NAME)?;
    Some(case.resolved().into_owned())
}

pub fn module_of(function: &Function) -> String {
    Function::module_text(&[(NAME, function)])
}

/// `report` refutes `pair`. A function that is miscompiled only with the rest of its module is not reduced.
pub fn reproduction(llc: &Llc, pair: &Pair, report: &Report, checker: &Checker) -> Reproduction {
    let budget = checker.scaled(CHECKS_PER_REDUCTION, 1).options.new_budget();
    let brief = checker.scaled(1, 4).options;
    let kind = |report: &Report| report.counterexample.as_ref().map(|it| it.kind);
    let mut smallest = ((*pair.source).clone(), pair.target.clone(), report.clone());
    let mut is_interesting = |functions: &[Function]| {
        let case = budget
            .spend(brief.budget.unwrap_or(0) / 10)
            .ok()
            .and_then(|()| compiled_case(llc, &module_of(&functions[0])));
        let Some((case, pair)) = case.as_ref().and_then(|it| Some((it, it.pair()?))) else {
            return false;
        };
        let found = search::check(case, &brief);
        let is_alike = kind(&found) == kind(report);
        if is_alike {
            smallest = (functions[0].clone(), pair.target.clone(), found);
        }
        is_alike
    };
    let unreduced = vec![(*pair.source).clone()];
    if is_interesting(&unreduced) {
        reduce::minimise(unreduced, is_interesting);
    }
    let (source, target, report) = smallest;
    let mut notes = vec![format!("RUN: {} < %s", llc.text()), String::new()];
    if let Some(found) = &report.counterexample {
        notes.extend(
            found
                .inputs()
                .map(|(name, value)| format!("{name} = {value}")),
        );
        notes.push(format!(
            "The IR gives {}, and the code gives {} ({}).",
            found.source, found.target, found.kind
        ));
    }
    notes.extend([String::new(), target.listing()]);
    let comment = String::from_iter(
        notes
            .join("\n")
            .lines()
            .map(|it| format!("; {it}").trim_end().to_string() + "\n"),
    );
    Reproduction {
        before: module_of(&pair.source),
        reduced: comment + &module_of(&source),
    }
}
