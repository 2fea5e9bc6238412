//! Makes a bug report for a function that `llc` miscompiles.

use super::guilty_pass;
use super::reduction::{explained, is_alike, processor_flags, reduced, run_line};
use crate::frontend::input::items::with_target_of;
use crate::frontend::input::{Case, Module};
use crate::frontend::machine::{AgainstIr, Code};
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::{Report, Verdict};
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
) -> Option<Reproduction> {
    let llc = &llc.with_flags(&processor_flags(&pair.source));
    let text_of = |source: &Function| with_target_of(module, &module_of(source));
    let check = |llc: &Llc, source: &Function, options: &Options| {
        let case = compiled_case(llc, &text_of(source))?;
        Some((case.pair()?.clone(), search::check(&case, options)))
    };
    let smallest = reduced(&pair.source, checker, 4, |source, options| {
        let (pair, found) = check(llc, source, options)?;
        is_alike(&found, report).then(|| (source.clone(), pair, found))
    });
    let input = smallest.is_none().then(|| module.to_string());
    let before = text_of(&pair.source);
    let (source, pair, report) =
        smallest.unwrap_or_else(|| ((*pair.source).clone(), pair.clone(), report.clone()));
    let found = report.counterexample.as_ref()?;
    let text = text_of(&source);
    let is_wrong = |llc: &Llc| match check(llc, &source, &checker.options)?.1.verdict {
        Verdict::Refuted => Some(true),
        Verdict::Proved => Some(false),
        _ => None,
    };
    let pass = input
        .is_none()
        .then(|| guilty_pass::of_llc(llc, &text, is_wrong));
    let pass = pass.flatten().unwrap_or_else(|| "llc".into());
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
    let command = llc.words();
    let program = artifacts::back_end_repro(&pair, found, &checker.options, &shell_text(&command));
    Some(Reproduction {
        before,
        reduced: run_line(&command) + &String::from_iter(comment) + &text,
        command,
        input,
        program: program.map(|program| with_target_of(module, &program)),
        ..explained(&pass, &pair, found)
    })
}
