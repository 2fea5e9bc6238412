//! Decides a goal about memory, in which most of the work is to tell which questions to the world are the same.

use super::abstraction::{self, Level};
use super::z3::{Answer, Engine};
use super::{Method, Solver};
use crate::rung::smt::encode::Failure;
use crate::runtime::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::solver::terms::{Operator, Replaced, Term, Terms};

/// Up to this many terms, the time that a goal takes goes to its arithmetic, at which other engines are better.
const MOST_TERMS: usize = 400;
/// The goals of one check are much alike, so after this many failures the other engines are left out.
const MOST_FAILURES: u8 = 2;
/// The time for an engine that mostly answers at once or not at all, and the time for a circuit.
const SHORT_TURN: u64 = 40 * MILLISECOND;
const CIRCUIT_TURN: u64 = 600 * MILLISECOND;

/// The goal with a variable that is equal to each application, by which a solution tells its value.
fn with_names(terms: &mut Terms, goal: Term) -> Replaced {
    let mut applications = terms.cone(&[goal]);
    applications.retain(|term| matches!(terms[*term].operator, Operator::Apply(_)));
    let named: Vec<(Term, Term)> = applications
        .into_iter()
        .map(|own| (own, terms.variable("answer".into(), terms.width(own))))
        .collect();
    let facts: Vec<Term> = named
        .iter()
        .map(|(own, name)| terms.equal(*own, *name))
        .chain([goal])
        .collect();
    Replaced {
        root: terms.conjunction(&facts),
        applications: named.into_iter().collect(),
    }
}

impl Solver<'_> {
    /// Floats are left uninterpreted, but for their lemmas.
    pub(super) fn by_functions(&mut self, goal: Term, budget: &Budget) -> Answer {
        let mut same = abstraction::with_lemmas(&mut self.terms, goal, Level::Nothing);
        let plain = self.terms.replace_abstract(same.root, |terms, node| {
            let Operator::Float(operator, precision) = node.operator else {
                return None;
            };
            let function =
                terms.named_function(&format!("{operator:?}.{}", node.width), precision.into());
            Some(terms.make(function, node.width, &node.operands))
        });
        let named = with_names(&mut self.terms, plain.root);
        let name = |new: Term| {
            named
                .applications
                .get(plain.applications.get(&new)?)
                .copied()
        };
        same.applications = same
            .applications
            .into_iter()
            .filter_map(|(old, new)| Some((old, name(new)?)))
            .collect();
        self.can_start_z3(budget)
            .then_some(())
            .ok_or(Failure::Exhausted)?;
        let query = self.query(Engine::Functions, named.root, &[]);
        let tries_others = self.shortcuts
            && self.failures_of_other_engines < MOST_FAILURES
            && budget.left() > 4 * SHORT_TURN
            && self.terms.cone(&[goal]).len() <= MOST_TERMS;
        let mut answer = self.timed(
            &query,
            &budget.slice(if tries_others { SHORT_TURN } else { u64::MAX }),
        );
        if tries_others && answer == Err(Failure::Exhausted) {
            let is_false = self.is_ruled_out_by_other_engines(plain.root, budget);
            self.failures_of_other_engines += u8::from(!is_false);
            answer = if is_false {
                Ok(None)
            } else {
                self.timed(&query, budget)
            };
        }
        self.hardest = self.hardest.max(Method::Functions);
        answer?
            .map(|point| {
                self.near(goal, &same, point, budget)
                    .ok_or(Failure::Approximation)
            })
            .transpose()
    }

    /// Over integers, with each application left free, or else as a circuit. Solutions are left to congruence closure.
    pub(super) fn is_ruled_out_by_other_engines(&mut self, goal: Term, budget: &Budget) -> bool {
        let free = self.terms.replace_abstract(goal, |terms, node| {
            Some(terms.variable("answer".into(), node.width))
        });
        self.rules_out_by_arithmetic(free.root, &budget.slice(SHORT_TURN)) || {
            let query = self.query(Engine::Ackermann, goal, &[]);
            self.timed(&query, &budget.slice(CIRCUIT_TURN.min(budget.left() / 3))) == Ok(None)
        }
    }
}
