//! Writes a program that shows a counterexample when it is compiled and run.

use super::in_reported_direction;
use crate::ir::{Pair, Scalar};
use crate::proof::verdict::Report;
use crate::proof::{Linked, Options};
use crate::rung::clang::{self, repro};
use crate::rung::evidence::{Input, Kind};
use crate::rung::model::Obligation;
use serde::{Deserialize, Serialize};

/// Why running compiled code cannot show a counterexample.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, thiserror::Error)]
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
    #[error(transparent)]
    Foreign(clang::UnmetNeed),
}

/// The text of a program that shows the counterexample of `report` when it is compiled and run, or
/// the reason why no program can. `None` if the report has no counterexample.
pub fn repro(pair: &Pair, report: &Report, options: &Options) -> Option<Result<String, Invisible>> {
    let counterexample = report.counterexample.as_ref()?;
    let pair = in_reported_direction(pair, report);
    Some(repro_program(
        &pair,
        counterexample.kind,
        &counterexample.input,
        options,
    ))
}

fn repro_program(
    pair: &Pair,
    kind: Kind,
    input: &Input,
    options: &Options,
) -> Result<String, Invisible> {
    if kind == Kind::Symbol {
        return Err(Invisible::Symbol);
    }
    if pair.has_memory_or_calls() {
        return Err(Invisible::Foreign(clang::UnmetNeed::MemoryOrCalls));
    }
    if let Some(need) = clang::foreign_platform(pair) {
        return Err(Invisible::Foreign(need));
    }
    if input.contains(&Scalar::Poison) || input.contains(&Scalar::Undef) {
        return Err(Invisible::Argument);
    }
    match kind {
        Kind::Poison => return Err(Invisible::Poison),
        Kind::Ub => return Err(Invisible::Undefined),
        _ => {}
    }
    let linked = Linked::of(pair);
    let model = linked.model(options);
    let budget = options.new_budget();
    let allowed = pair
        .functions()
        .map(|function| model.obligation_of_long_run(function, input, &budget));
    match allowed {
        [Some(source), Some(target)] if !source.overlaps(&target) => {
            Ok(repro::program(pair, input, source == Obligation::Trap))
        }
        _ => Err(Invisible::Choice),
    }
}
