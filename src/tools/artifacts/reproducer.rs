//! Writes a program that shows a counterexample when it is compiled and run.

use super::in_reported_direction;
use crate::ir::{Pair, Pointer, Scalar};
use crate::proof::verdict::Report;
use crate::proof::{Linked, Options};
use crate::rung::clang::repro::Runs;
use crate::rung::clang::{self, repro};
use crate::rung::evidence::script::{Script, ScriptStep};
use crate::rung::evidence::{Counterexample, Input, Kind};
use crate::rung::model::Obligation;
use serde::{Deserialize, Serialize};

/// How many inputs are tried if compiled code cannot show the counterexample itself.
const SAMPLED_RUNS: usize = 200;

/// Why running compiled code cannot show a counterexample.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Invisible {
    #[error("the counterexample needs a poison or undef argument, and compiled code has neither")]
    Argument,
    #[error("the target is poison there, and compiled code computes some value in its place")]
    Poison,
    #[error(
        "the target is undefined there, and compiled code may then do anything, the right thing too"
    )]
    Undefined,
    #[error("the difference rests on a choice that the compiler is free to make either way")]
    Choice,
    #[error("the difference is in how the function is called, and not in what it does")]
    Symbol,
    #[error("no program can set up the memory or play the callees that it needs")]
    Environment,
    #[error(transparent)]
    Foreign(#[from] clang::UnmetNeed),
}

/// The text of a program that shows the counterexample of `report` when it is compiled and run, or
/// the reason why no program can. `None` if the report has no counterexample.
pub fn repro(pair: &Pair, report: &Report, options: &Options) -> Option<Result<String, Invisible>> {
    let counterexample = report.counterexample.as_ref()?;
    let pair = in_reported_direction(pair, report);
    Some(repro_program(&pair, counterexample, options))
}

fn repro_program(
    pair: &Pair,
    found: &Counterexample,
    options: &Options,
) -> Result<String, Invisible> {
    if found.kind == Kind::Symbol {
        return Err(Invisible::Symbol);
    }
    if let Some(need) = clang::foreign_platform(pair) {
        return Err(need.into());
    }
    if pair.has_memory_or_calls() {
        let unscripted = || plainly_invisible(found).unwrap_or(Invisible::Environment);
        let runs = visible_runs(pair, found, options).ok_or_else(unscripted)?;
        return Ok(repro::of_pair(pair, &runs)?);
    }
    if let Some(cause) = plainly_invisible(found) {
        return Err(cause);
    }
    let linked = Linked::of(pair);
    let model = linked.model(options);
    let budget = options.new_budget();
    let allowed = pair
        .functions()
        .map(|function| model.obligation_of_long_run(function, &found.input, &budget));
    match allowed {
        [Some(source), Some(target)] if !source.overlaps(&target) => {
            let runs = Runs {
                arguments: arguments_text(pair, &found.input),
                scripts: pair
                    .functions()
                    .map(|it| repro::plain_script(it, &found.input)),
                source_traps: source == Obligation::Trap,
            };
            Ok(repro::of_pair(pair, &runs)?)
        }
        _ => Err(Invisible::Choice),
    }
}

/// A program that misbehaves when the command `llc` compiles it. The pair's target is what that
/// made of its source.
pub fn back_end_repro(
    pair: &Pair,
    found: &Counterexample,
    options: &Options,
    llc: &str,
) -> Option<String> {
    repro::of_back_end(&pair.source, &visible_runs(pair, found, options)?, llc).ok()
}

fn plainly_invisible(found: &Counterexample) -> Option<Invisible> {
    if found.input.contains(&Scalar::Poison) || found.input.contains(&Scalar::Undef) {
        return Some(Invisible::Argument);
    }
    match found.kind {
        Kind::Poison => Some(Invisible::Poison),
        Kind::Ub => Some(Invisible::Undefined),
        _ => None,
    }
}

fn arguments_text(pair: &Pair, input: &Input) -> String {
    let pointer = |pointer: Pointer| format!("{:#x}", pointer.address);
    let texts = pair.source.argument_texts(input, &pointer);
    let texts = Vec::from_iter(texts.map(|(name, value)| format!("{name} = {value}")));
    if texts.is_empty() {
        "no arguments".into()
    } else {
        texts.join(", ")
    }
}

/// Two runs that return, that compiled code can repeat, and that differ. If those of the
/// counterexample are not such, other inputs are tried.
fn visible_runs(pair: &Pair, found: &Counterexample, options: &Options) -> Option<Runs> {
    let candidate = found.candidate();
    let linked = Linked::of(pair);
    let globals = pair.functions().map(|function| function.globals.len());
    let model = linked.model(options);
    let runs = model.scripted_runs(
        vec![candidate],
        SAMPLED_RUNS,
        globals,
        &options.new_budget(),
    );
    let returns = |script: &Script| script.iter().any(|it| matches!(it, ScriptStep::Returns(_)));
    runs.into_iter().find_map(|run| {
        let is_visible = run.is_violation && run.shows_difference();
        let [Some(source), Some(target)] = run.scripts else {
            return None;
        };
        (is_visible && returns(&source) && returns(&target)).then(|| Runs {
            arguments: arguments_text(pair, &run.candidate.input),
            scripts: [source, target],
            source_traps: false,
        })
    })
}
