//! Makes a bug report for a function that `llc` miscompiles. Only the IR is reduced, and the code is always
//! what `llc` makes of it.

use super::diagnosis::{Diagnosis, diagnose};
use super::guilty_pass;
use super::reproduce::{is_alike, reduced, run_line, with_target_of};
use crate::frontend::input::{Case, Module};
use crate::frontend::machine::{AgainstIr, Code};
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::Report;
use crate::search;
use crate::tools::artifacts;
use crate::tools::builds::Checker;
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::program::shell_text;
use crate::tools::builds::record::Reproduction;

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

/// `report` refutes `pair`, whose source is a function of `module`. One that is miscompiled only
/// with the rest of its module is not reduced.
pub fn reproduction(
    llc: &Llc,
    module: &str,
    (pair, report): (&Pair, &Report),
    checker: &Checker,
) -> Reproduction {
    let text_of = |source: &Function| with_target_of(module, &module_of(source));
    let miscompiled = |llc: &Llc, source: &Function, options: &Options| {
        let case = compiled_case(llc, &text_of(source))?;
        let found = search::check(&case, options);
        let pair = case.pair()?.clone();
        is_alike(&found, report).then(|| (source.clone(), pair, found))
    };
    let smallest = reduced(&pair.source, checker, 4, |source, options| {
        miscompiled(llc, source, options)
    });
    let input = smallest.is_none().then(|| module.to_string());
    let before = text_of(&pair.source);
    let (source, pair, report) =
        smallest.unwrap_or_else(|| ((*pair.source).clone(), pair.clone(), report.clone()));
    let Some(found) = &report.counterexample else {
        return Reproduction::default();
    };
    let text = text_of(&source);
    let pass = match input {
        Some(_) => "Code generation".into(),
        None => guilty_pass::of_llc(llc, &text, |llc| {
            miscompiled(llc, &source, &checker.options).is_some()
        }),
    };
    let mut notes = vec![format!("{pass} goes wrong.")];
    notes.extend(
        found
            .inputs()
            .map(|(name, value)| format!("{name} = {value}")),
    );
    notes.push(format!(
        "The IR gives {}, and the code gives {} ({}).",
        found.source, found.target, found.kind
    ));
    notes.extend([String::new(), pair.target.listing()]);
    let notes = notes.join("\n");
    let comment = notes
        .lines()
        .map(|it| format!("; {it}").trim_end().to_string() + "\n");
    let Diagnosis { name, langref } = diagnose(&pair, found);
    let command = llc.words();
    let program = artifacts::back_end_repro(&pair, found, &checker.options, &shell_text(&command));
    Reproduction {
        before,
        reduced: run_line(&command) + &String::from_iter(comment) + &text,
        command,
        input,
        cause: format!("{pass}: {name}"),
        langref,
        program: program.map(|program| with_target_of(module, &program)),
    }
}
