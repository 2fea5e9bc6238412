//! Writes files that let a user check a verdict without rungs: SMT-LIB queries, a program that
//! reproduces a counterexample, and a test fixture for a conflict between rungs.

use super::{induction, schedule};
use crate::ir::{Pair, Scalar};
use crate::proof::verdict::{CheckDirection, Report};
use crate::proof::{self, Linked, Options, Platforms, SmtAnswer, SmtSession};
use crate::rung::clang::{self, repro};
use crate::rung::evidence::{Input, Kind, Undef};
use crate::rung::model::Obligation;
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::RecordedQuery;
use serde::{Deserialize, Serialize};
use std::hash::BuildHasher;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub text: String,
}

/// The SMT-LIB files that `--emit-smt` writes for one pair.
#[derive(Default, Serialize, Deserialize)]
pub struct Queries {
    pub files: Vec<File>,
    /// Whether the queries add up to a proof. This can be false for a proved pair, since a proof by
    /// enumeration, identity, lockstep or windows may have no equivalent in whole-pair queries.
    pub prove: bool,
}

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

/// Swaps the source and the target if `report` describes the backward direction of a check in both
/// directions.
fn in_reported_direction(pair: &Pair, report: &Report) -> Pair {
    match report.directions {
        Some(directions) if directions.shown == CheckDirection::Backward => pair.reversed(),
        _ => pair.clone(),
    }
}

/// The header of a test fixture: `; expect: VERDICT`, then `; undef:` and `; unroll:` if those
/// options differ from their defaults.
pub fn directives(expected: &str, options: &Options) -> String {
    let mut text = format!("; expect: {expected}\n");
    if options.undef == Undef::None {
        text += "; undef: none\n";
    }
    if options.unroll != Options::default().unroll {
        text += &format!("; unroll: {}\n", options.unroll);
    }
    text
}

/// Turns a conflict between rungs into a test fixture: the pair, under comments that give each
/// rung's answer.
pub fn conflict_fixture(pair: &Pair, report: &Report, options: &Options) -> File {
    let pair = in_reported_direction(pair, report);
    // If the module is just `@src` and `@tgt`, keep the user's text. The bug may be in our reader,
    // and printing the functions again would then hide it.
    let is_whole_module = pair.source_module.functions.len() == 2
        && (&*pair.source.name, &*pair.target.name) == ("src", "tgt");
    let listing = if is_whole_module {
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
    let hash = rustc_hash::FxBuildHasher.hash_one(&listing);
    File {
        name: format!("conflict-{hash:016x}.ll"),
        text: format!("{notes}\n{}{listing}", directives("agreement", options)),
    }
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

/// Solves `pair` again, and returns the solver's queries as SMT-LIB files in the order asked. Each
/// file is named after its purpose, and its `:status` is the answer that rungs got.
pub fn queries(pair: &Pair, options: &Options) -> Queries {
    let budget = options.new_budget();
    let mut directions = vec![("", pair.clone())];
    if options.both_ways {
        directions.push(("backward-", pair.reversed()));
    }
    let mut files = Vec::new();
    let mut prove = true;
    for (prefix, pair) in directions {
        let platforms = Platforms::of(&pair, options.vscale);
        prove &= platforms.gap.is_none();
        for variant in &platforms.variants {
            let linked = Linked::of(&variant.pair);
            let (recorded, is_proof) = record_queries(&linked, options, &budget);
            prove &= is_proof && proof::against_proof(&linked.pair).is_none();
            for query in recorded {
                files.push(File {
                    name: format!("{:02}-{prefix}{}.smt2", files.len() + 1, query.purpose),
                    text: smtlib_text(&query, &variant.settings),
                });
            }
        }
    }
    Queries { files, prove }
}

/// Returns the queries of a proof by unrolling, or else of a proof by induction, with `true`. If
/// neither proves the pair, returns the queries of the unrolling, with `false`.
fn record_queries(
    linked: &Linked,
    options: &Options,
    budget: &Budget,
) -> (Vec<RecordedQuery>, bool) {
    let mut stats = Stats::default();
    let mut session = SmtSession::recording(linked.smt(super::setup(options)), &mut stats);
    let has_loop = linked.pair.has_cycle();
    let unrolling_budget = if has_loop {
        budget.share(schedule::RECORDED_UNROLLING)
    } else {
        budget.clone()
    };
    session.prove_by_unrolling(options.unroll, &unrolling_budget);
    let is_proved = matches!(session.answer(), SmtAnswer::Proved(_));
    let unrolling_queries = session.take_recorded();
    if !is_proved && has_loop && induction::prove(&mut session, budget) {
        return (session.take_recorded(), true);
    }
    (unrolling_queries, is_proved)
}

/// A complete SMT-LIB file for `query`. Each of `settings`, such as `vscale = 2`, is a comment.
fn smtlib_text(query: &RecordedQuery, settings: &[String]) -> String {
    let comments = String::from_iter(settings.iter().map(|setting| format!("; {setting}\n")));
    let status = match query.satisfiable {
        Some(true) => "sat",
        Some(false) => "unsat",
        None => "unknown",
    };
    let RecordedQuery { logic, script, .. } = query;
    format!("{comments}(set-logic {logic})\n(set-info :status {status})\n{script}(check-sat)\n")
}
