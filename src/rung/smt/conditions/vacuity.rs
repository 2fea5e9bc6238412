//! The condition under which a source does something that a target must preserve.

use super::problem::Problem;
use crate::rung::smt::violations::Cut;
use crate::rung::smt::{EncodedFunction, Inputs};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use rustc_hash::FxHashMap;

/// Asks for an input on which no run of `source` is undefined or returns only poison. Under
/// `Cut::Ignored`, no run may exceed the unroll bound either.
pub fn defined_run<'a>(
    terms: &mut Terms,
    inputs: &'a Inputs,
    source: &EncodedFunction,
    cut: Cut,
) -> Problem<'a> {
    let mut conjuncts: Vec<Term> = source.result.iter().map(|lane| lane.poison).collect();
    conjuncts.extend([terms.not(source.traps), terms.not(source.cut)]);
    // A function that may call or store has effects to preserve, even if it returns poison.
    let returns_only_poison = if source.result.is_empty() || source.environment().is_some() {
        FALSE
    } else {
        terms.all(&conjuncts)
    };
    let exceeds_bound = match cut {
        Cut::Ignored => source.cut,
        Cut::IsViolation => FALSE,
    };
    let allows_anything = terms.any(&[source.undefined, returns_only_poison, exceeds_bound]);
    let goal = terms.not(allows_anything);
    let facts = match source.environment() {
        Some(environment) => environment.layout_constraints(terms, goal),
        None => TRUE,
    };
    let lanes = source.all_lanes();
    Problem {
        purpose: "vacuity",
        goal: terms.conjunction(&[facts, goal]),
        inputs,
        source: source.choices.clone(),
        target: Vec::new(),
        aliases: FxHashMap::default(),
        is_approximate: source.environment().is_some(),
        roots: [source.roots(&lanes), Vec::new()],
        aims: source.aims(&lanes, None),
        suggestions: Vec::new(),
    }
}
