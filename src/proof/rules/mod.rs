//! The proof rules. A rule of more than a few lines has a file or a folder here.
//!
//! There are three kinds of rule. These are the steps for adding each, with paths relative to
//! `proof/`.
//!
//! # A rule that builds a [`Proof`] from a case or from premises
//!
//! Examples are `callers`, `split`, [`by_symbols`] and [`by_chain`].
//!
//! 1. Add a variant to [`Rule`]. Its kebab-case name is public JSON, as `derivation.rule`, so add
//!    it to the table of rules in the docs too.
//! 2. The compiler then asks for three decisions: `needs_cross_check` in
//!    `conclude.rs`, the vacuity of premises in [`Proof::from_premises`], and `rung_of` in
//!    `validation/reconcile.rs`.
//! 3. Build the proof with [`Proof::new`] or [`Proof::from_premises`]. Give `new` the pair if the
//!    rule reads one, since only then can a claim that nothing checks block the pass.
//! 4. Give `new` the assumptions too: [`assumptions::given_to`] for any pair, or
//!    [`assumptions::of_rungs`] if the rule encodes or runs it. Those of the premises are added by
//!    `conclude`. A new `Assumption` is public JSON as well.
//! 5. Call the rule, usually from `check.rs`, and pass its proof to `conclude`.
//!
//! # A rule of the `smt` rung
//!
//! Examples are `unrolling` and `simulation`. Both are reported as [`Rule::Solver`], and
//! get its cross-check, its assumptions and its guard against undef in memory.
//!
//! 1. Write a method of [`SmtSession`](super::SmtSession) that sets the session's `answer`.
//! 2. If `--stats` should credit the rule by name, add a [`ProofMethod`].
//! 3. Call the method from `search/smt_rules.rs`, with a share from `search/schedule.rs`.
//! 4. `--emit-smt` uses only the rules that `recording.rs` calls.
//!
//! # A rule that says when a verdict stands
//!
//! Examples are `callees` and `definition_attributes`. Such a rule builds no proof, so it needs
//! only a call from `check.rs`.
//!
//! # Every rule
//!
//! A rule is trusted, so it needs a fixture that only it proves, and for each of its conditions a
//! wrong pair that would pass without that condition.
//!
//! A rule of any kind that divides its budget takes the fraction from [`Shares`](super::Shares).

pub mod callees;
pub mod callers;
pub mod definition_attributes;

pub mod fast_math;
pub mod placement;
pub mod simulation;
pub mod split;
mod unrolling;

use super::options::Options;
use super::smt::{ProofMethod, SmtAnswer};
use super::verdict::{Assumption, Report, Rule, Verdict};
use super::{Proof, assumptions};
use crate::frontend::input::{Case, Subject, SymbolChange};
use crate::ir::Pair;
use crate::rung::model::ModelResult;
use crate::runtime::budget::Budget;
use std::collections::BTreeSet;

/// Runs a full check of a pair that a rule needs as a premise.
pub type CheckSubproblem<'a> = &'a dyn Fn(Pair, &Options, Budget) -> Report;

/// A field of every [`Proof`]. Code outside this folder cannot make a seal, and so cannot make a
/// proof.
pub(super) struct Seal(());

impl Proof {
    fn new(rule: Rule, pair: Option<&Pair>, assumptions: BTreeSet<Assumption>) -> Proof {
        Proof {
            rule,
            pair: pair.cloned(),
            premises: Vec::new(),
            assumptions,
            is_vacuous: false,
            _seal: Seal(()),
        }
    }

    /// `None` unless there is a premise and every premise is proved. The caller must ensure that
    /// the premises fit together as `rule` requires.
    fn from_premises(rule: Rule, premises: &[&Report]) -> Option<Proof> {
        if premises.is_empty() {
            return None;
        }
        let mut derivations = Vec::new();
        for report in premises {
            if report.verdict != Verdict::Proved {
                return None;
            }
            let derivation = report.derivation.clone()?;
            // Nested uses of one rule are flattened, so a chain of chains is a single chain.
            if derivation.rule == rule {
                derivations.extend(derivation.premises);
            } else {
                derivations.push(derivation);
            }
        }
        let is_vacuous = match rule {
            // Each premise covers some of the runs, so one with a defined run is enough.
            Rule::Split | Rule::Callers => premises.iter().all(|report| report.vacuous),
            Rule::Chain | Rule::Reference | Rule::FastMath | Rule::Placement => {
                premises.iter().any(|report| report.vacuous)
            }
            // These rules need more than proved premises.
            Rule::Identity
            | Rule::Solver
            | Rule::Enumeration
            | Rule::Lockstep
            | Rule::Discarded
            | Rule::Symbol => return None,
        };
        Some(Proof {
            premises: derivations,
            is_vacuous,
            ..Proof::new(rule, None, BTreeSet::new())
        })
    }
}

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
        Some(SmtAnswer::Proved(proof)) if proof.method == ProofMethod::Identical => {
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
