//! The proof rules. A rule of more than a few lines has a file or a folder here.
//!
//! A rule does one of three things:
//!
//! - It builds a [`Proof`] directly, or from the reports on its premises: `callers`, `lockstep`,
//!   `split`, and the functions in this file.
//! - It is a method of [`SmtSession`](super::SmtSession), which records its answer: `unrolling`,
//!   `windows` and `induction`. The search decides when to call it.
//! - It says when a verdict stands: `callees` and `definition_attributes`.

pub mod callees;
pub mod callers;
pub mod definition_attributes;
pub mod induction;
pub mod lockstep;
pub mod split;
mod unrolling;
mod windows;

use super::options::Options;
use super::smt::SmtAnswer;
use super::verdict::{Report, Rule};
use super::{Proof, assumptions};
use crate::frontend::input::{Case, Subject, SymbolChange};
use crate::ir::Pair;
use crate::rung::model::ModelResult;
use crate::runtime::budget::Budget;
use crate::solver::decide::Method;
use std::collections::BTreeSet;

/// Runs a full check of a pair that a rule needs as a premise.
pub type CheckSubproblem<'a> = &'a dyn Fn(Pair, &Options, Budget) -> Report;

/// A function refines an identical one.
pub(super) fn by_identity(pair: &Pair) -> Option<Proof> {
    if !pair.source.is_identical_to(&pair.target) {
        return None;
    }
    let assumptions = assumptions::given_to(&pair.source);
    Some(Proof::new(Rule::Identity, Some(pair), assumptions))
}

/// The solver has found no violation in `pair`, or the model has run every input of it.
pub(super) fn by_rungs(
    pair: &Pair,
    options: &Options,
    smt_answer: Option<&SmtAnswer>,
    model_result: Option<&ModelResult>,
) -> Option<Proof> {
    let rule = match smt_answer {
        Some(SmtAnswer::Proved(proof)) if proof.method == Method::Identical => {
            return by_identity(pair);
        }
        Some(SmtAnswer::Proved(_)) => Rule::Solver,
        _ if model_result.is_some_and(ModelResult::proves) => Rule::Enumeration,
        _ => return None,
    };
    let assumptions = assumptions::of_rungs(pair, options);
    Some(Proof::new(rule, Some(pair), assumptions))
}

/// The case needs no run: it is a symbol that keeps all that its users may rely on, or a function
/// that no other module can use.
pub(super) fn by_symbols(case: &Case) -> Option<Proof> {
    let rule = match &case.subject {
        Subject::Symbol(SymbolChange::Same | SymbolChange::Refined) => Rule::Symbol,
        Subject::Discarded(_) => Rule::Discarded,
        _ => return None,
    };
    Some(Proof::new(rule, None, BTreeSet::new()))
}

/// The empty chain of passes. The caller must ensure that no pass has changed the function.
pub fn by_empty_chain() -> Proof {
    Proof::new(Rule::Chain, None, BTreeSet::new())
}

/// Refinement is transitive. The caller must ensure that the target of each link is the source of
/// the next. A link may come with the results that it depends on.
pub fn by_chain(links: &[&Report]) -> Option<Proof> {
    Proof::from_premises(Rule::Chain, links)
}

/// Each build refines the reference. A function that only the new build has needs only that one.
pub fn by_reference(builds: &[&Report]) -> Option<Proof> {
    Proof::from_premises(Rule::Reference, builds)
}
