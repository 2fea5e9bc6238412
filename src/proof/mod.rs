//! The rules by which a target is shown to refine a source, and the one function that turns a proof into a pass.
//!
//! A [`Proof`] can be had only from a function here. One that joins premises checks that each is proved, and says what
//! its caller must ensure of them. Nothing outside this room gives a report the verdict `proved`.

mod assumptions;
mod conclude;
pub mod lockstep;
mod obstacles;
pub mod parts;
pub mod refinement;
pub mod verdict;
pub mod windows;
pub mod witness;

pub use assumptions::of_rungs as assumptions_of_rungs;
pub use conclude::{Trial, Vacuity, conclude};
pub use obstacles::{Obstacle, against_proof, against_refutation, approximation};

use crate::frontend::input::{Case, Subject, SymbolChange};
use crate::ir::Pair;
use crate::rung::model::Tally;
use crate::search::symbolic::{Answer, Smt};
use crate::solver::decide::Method;
use std::collections::BTreeSet;
use verdict::{Assumption, Derivation, Report, Rule, Verdict};

pub struct Proof {
    rule: Rule,
    /// The two functions as the rule saw them. `None` for a rule that only joins its premises.
    pair: Option<Pair>,
    premises: Vec<Derivation>,
    assumptions: BTreeSet<Assumption>,
    /// The premises show that the source is undefined on every input.
    is_vacuous: bool,
}

impl Proof {
    fn new(rule: Rule, pair: Option<&Pair>, assumptions: BTreeSet<Assumption>) -> Proof {
        Proof {
            rule,
            pair: pair.cloned(),
            premises: Vec::new(),
            assumptions,
            is_vacuous: false,
        }
    }

    /// `None` unless every premise is proved.
    fn from_premises(rule: Rule, premises: &[&Report]) -> Option<Proof> {
        let derivation = |report: &&Report| {
            report
                .derivation
                .clone()
                .filter(|_| report.verdict == Verdict::Proved)
        };
        let derivations: Vec<Derivation> =
            premises.iter().map(derivation).collect::<Option<_>>()?;
        let is_vacuous = match rule {
            Rule::Split | Rule::Callers => premises.iter().all(|report| report.vacuous),
            _ => premises.iter().any(|report| report.vacuous),
        };
        // A link that is itself a chain gives its links.
        let links = |premise: Derivation| {
            if premise.rule == rule {
                premise.premises
            } else {
                vec![premise]
            }
        };
        let derivations = derivations.into_iter().flat_map(links).collect();
        (!premises.is_empty()).then(|| Proof {
            premises: derivations,
            is_vacuous,
            ..Proof::new(rule, None, BTreeSet::new())
        })
    }

    pub fn rule(&self) -> Rule {
        self.rule
    }
}

pub fn by_identity(pair: &Pair) -> Option<Proof> {
    let is_identical = pair.source.is_identical_to(&pair.target);
    is_identical.then(|| {
        Proof::new(
            Rule::Identity,
            Some(pair),
            assumptions::given_to(&pair.source),
        )
    })
}

/// The start of a chain: a function refines itself.
pub fn of_no_steps() -> Proof {
    Proof::new(Rule::Chain, None, BTreeSet::new())
}

/// What the solver or the model has found of the pair that `smt` holds, if that is a proof.
pub fn by_rungs(smt: &Smt<'_>, answer: Option<&Answer>, tally: Option<&Tally>) -> Option<Proof> {
    let rule = match answer {
        Some(Answer::Proved(found)) if found.method == Method::Identical && smt.trust_identity => {
            return by_identity(smt.pair).or_else(|| {
                Some(Proof::new(
                    Rule::Solver,
                    Some(smt.pair),
                    assumptions::of_rungs(smt),
                ))
            });
        }
        Some(Answer::Proved(_)) => Rule::Solver,
        _ if tally.is_some_and(Tally::proves) => Rule::Enumeration,
        _ => return None,
    };
    Some(Proof::new(rule, Some(smt.pair), assumptions::of_rungs(smt)))
}

/// Of a case that needs no run: a symbol that is kept, or a function that no other module can miss.
pub fn by_symbols(case: &Case) -> Option<Proof> {
    let rule = match &case.subject {
        Subject::Symbol(SymbolChange::Same | SymbolChange::Refined) => Rule::Symbol,
        Subject::Discarded(_) => Rule::Discarded,
        _ => return None,
    };
    Some(Proof::new(rule, None, BTreeSet::new()))
}

/// The parts must cover every state that the pair may be run in.
pub fn by_split(parts: &[&Report]) -> Option<Proof> {
    Proof::from_premises(Rule::Split, parts)
}

/// The target of each link must be the source of the next. A link may come with the results that it rests on.
pub fn by_chain(links: &[&Report]) -> Option<Proof> {
    Proof::from_premises(Rule::Chain, links)
}

/// Each build against the reference. A function that only the new build has needs only that one.
pub fn by_reference(builds: &[&Report]) -> Option<Proof> {
    Proof::from_premises(Rule::Reference, builds)
}

/// There must be a report on each of the function's callers, with the function inlined into it.
pub fn by_callers(callers: &[&Report]) -> Option<Proof> {
    Proof::from_premises(Rule::Callers, callers)
}
