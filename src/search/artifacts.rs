//! Files that let a user check a verdict without rungs.

use super::{Options, environments};
use crate::ir::{Pair, Scalar};
use crate::proof;
use crate::proof::verdict::{Direction, Report};
use crate::rung::clang::{self, repro};
use crate::rung::evidence::{Kind, Undef};
use crate::rung::model::Obligation;
use crate::solver::decide::Recorded;
use serde::{Deserialize, Serialize};
use std::hash::BuildHasher;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub text: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Queries {
    pub files: Vec<File>,
    /// They make up a proof. One by the model, by identity, in lockstep or by windows may have no such queries.
    pub prove: bool,
}

/// Why compiled code cannot show a counterexample.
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
    Foreign(clang::Foreign),
}

/// The pair in the direction that `report` describes.
fn as_shown(pair: &Pair, report: &Report) -> Pair {
    if report
        .directions
        .is_some_and(|both| both.shown == Direction::Backward)
    {
        pair.reversed()
    } else {
        pair.clone()
    }
}

/// The comments with which a fixture states its verdict, and the options under which that holds.
pub fn directives(expected: &str, options: &Options) -> String {
    let undef = if options.undef == Undef::None {
        "; undef: none\n"
    } else {
        ""
    };
    let unroll = if options.unroll == Options::default().unroll {
        String::new()
    } else {
        format!("; unroll: {}\n", options.unroll)
    };
    format!("; expect: {expected}\n{undef}{unroll}")
}

/// A conflict as a fixture: the pair, and what each rung said.
pub fn pin(pair: &Pair, report: &Report, options: &Options) -> File {
    let pair = as_shown(pair, report);
    // The user's own text is kept where it will do, since the fault may be the reader's.
    let is_alone = pair.source_module.functions.len() == 2
        && (&*pair.source.name, &*pair.target.name) == ("src", "tgt");
    let listing = if is_alone {
        pair.source_module.text.clone()
    } else {
        pair.listing()
    };
    let answers = report
        .rungs
        .iter()
        .map(|rung| format!("{} said {}: {}", rung.name, rung.outcome, rung.detail));
    let notes: String = report
        .reason
        .iter()
        .cloned()
        .chain(answers)
        .map(|note| format!("; {}\n", note.replace(['\n', '\r'], " ")))
        .collect();
    let text = format!("{notes}\n{}{listing}", directives("agreement", options));
    File {
        name: format!(
            "conflict-{:016x}.ll",
            rustc_hash::FxBuildHasher.hash_one(&listing)
        ),
        text,
    }
}

/// A program that shows the report's counterexample, if it has one.
pub fn repro(pair: &Pair, report: &Report, options: &Options) -> Option<Result<String, Invisible>> {
    let (pair, found) = (as_shown(pair, report), report.counterexample.as_ref()?);
    if found.kind == Kind::Symbol {
        return Some(Err(Invisible::Symbol));
    }
    if let Some(foreign) = pair
        .has_memory_or_calls()
        .then_some(clang::Foreign::MemoryOrCalls)
        .or(clang::foreign_platform(&pair))
    {
        return Some(Err(Invisible::Foreign(foreign)));
    }
    let linked = super::Linked::of(&pair);
    let (model, budget) = (linked.model(options), options.new_budget());
    let [source, target] = pair
        .functions()
        .map(|function| model.obligation_of_long_run(function, &found.input, &budget));
    Some(match (found.kind, source, target) {
        _ if found
            .input
            .iter()
            .any(|lane| matches!(lane, Scalar::Poison | Scalar::Undef)) =>
        {
            Err(Invisible::Argument)
        }
        (Kind::Poison, ..) => Err(Invisible::Poison),
        (Kind::Ub, ..) => Err(Invisible::Undefined),
        (_, Some(source), Some(target)) if !source.overlaps(&target) => Ok(repro::program(
            &pair,
            &found.input,
            source == Obligation::Trap,
        )),
        _ => Err(Invisible::Choice),
    })
}

/// The solver's queries, in the order asked. Each is named by its purpose and states the answer that it got.
pub fn queries(pair: &Pair, options: &Options) -> Queries {
    let (budget, mut queries) = (
        options.new_budget(),
        Queries {
            files: Vec::new(),
            prove: true,
        },
    );
    for (direction, pair) in [("", pair.clone())]
        .into_iter()
        .chain(options.both_ways.then(|| ("backward-", pair.reversed())))
    {
        let (states, mut recorded) = (environments::of(&pair, options.vscale), Vec::new());
        queries.prove &= states.gap.is_none();
        for state in &states.each {
            let linked = super::Linked::of(&state.pair);
            let (own, proved) = linked.smt(options).queries(&budget);
            recorded.extend(own.into_iter().map(|query| {
                (
                    query,
                    state
                        .settings
                        .iter()
                        .map(|own| format!("; {own}\n"))
                        .collect::<String>(),
                )
            }));
            queries.prove &= proved && proof::against_proof(&linked.pair).is_none();
        }
        for (
            Recorded {
                purpose,
                script,
                logic,
                satisfiable,
            },
            settings,
        ) in recorded
        {
            let status = satisfiable.map_or(
                "unknown",
                |satisfiable| if satisfiable { "sat" } else { "unsat" },
            );
            let text = format!(
                "{settings}(set-logic {logic})\n(set-info :status {status})\n{script}(check-sat)\n"
            );
            queries.files.push(File {
                name: format!("{:02}-{direction}{purpose}.smt2", queries.files.len() + 1),
                text,
            });
        }
    }
    queries
}
