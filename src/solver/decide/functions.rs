//! Decides a goal about memory. Such a goal reads the environment through uninterpreted functions,
//! and most of the work is to find which applications have equal arguments.

use super::abstraction::{self, Level};
use super::{Method, Solver};
use crate::runtime::budget::{Budget, MILLISECOND, Share};
use crate::solver::backend::Strategy;
use crate::solver::terms::{Operator, Replaced, Term, Terms};
use crate::solver::{Answer, Reason};

/// A goal with more terms than this seldom has a small diagram.
const MAX_DIAGRAM_TERMS: usize = 400;
/// If a goal with at most this many terms is slow, its arithmetic is to blame, and the fallback
/// strategies are better at that than congruence closure.
const MAX_FALLBACK_TERMS: usize = 400;
/// The goals of one check are much alike, so the fallbacks are skipped after this many failures.
const MAX_FALLBACK_FAILURES: u8 = 2;
/// The time for a strategy that usually answers at once or not at all.
const SHORT_TURN: u64 = 40 * MILLISECOND;
/// With less time than this, all of it goes to congruence closure.
const MIN_BUDGET_FOR_FALLBACKS: u64 = 4 * SHORT_TURN;
/// Ackermann's reduction leaves most of the budget for congruence closure.
const ACKERMANN_SHARE: Share = Share::new(1, 3).at_most(600 * MILLISECOND);

/// Replaces each float operator by an uninterpreted function.
fn with_uninterpreted_floats(terms: &mut Terms, goal: Term) -> Replaced {
    terms.replace_abstract(goal, |terms, node| {
        let Operator::Float(operator, precision) = node.operator else {
            return None;
        };
        let name = format!("{operator:?}.{}", node.width);
        let function = terms.named_function(&name, precision.into());
        Some(terms.make(function, node.width, &node.operands))
    })
}

/// Adds `f(x) = v` to the goal for each application, with a fresh `v`. The back end reports only
/// the values of variables, so this is how a solution gives the value of `f(x)`.
fn with_named_applications(terms: &mut Terms, goal: Term) -> Replaced {
    let mut named = Vec::new();
    for term in terms.cone(&[goal]) {
        if matches!(terms[term].operator, Operator::Apply(_)) {
            named.push((term, terms.variable("answer".into(), terms.width(term))));
        }
    }
    let mut facts: Vec<Term> = named
        .iter()
        .map(|(application, variable)| terms.equal(*application, *variable))
        .collect();
    facts.push(goal);
    Replaced {
        root: terms.conjunction(&facts),
        applications: named.into_iter().collect(),
    }
}

impl Solver<'_> {
    /// Decides `goal` by congruence closure. Nothing is known of floats beyond their lemmas.
    pub(super) fn by_functions(&mut self, goal: Term, budget: &Budget) -> Answer {
        if self.rules_out_without_backend(goal, budget) {
            return Answer::Unsat;
        }
        let expanded = abstraction::with_lemmas(&mut self.terms, goal, Level::Nothing);
        let without_floats = with_uninterpreted_floats(&mut self.terms, expanded.root);
        let named = with_named_applications(&mut self.terms, without_floats.root);
        let abstracted = expanded.followed_by(&without_floats).followed_by(&named);
        if !self.can_start_backend(budget) {
            return Answer::Unknown(Reason::Exhausted);
        }
        let query = self.query(Strategy::Functions, abstracted.root, &[]);
        let has_fallbacks = self.shortcuts
            && self.fallback_failures < MAX_FALLBACK_FAILURES
            && budget.left() > MIN_BUDGET_FOR_FALLBACKS
            && self.terms.cone(&[goal]).len() <= MAX_FALLBACK_TERMS;
        let first_turn = if has_fallbacks { SHORT_TURN } else { u64::MAX };
        let mut answer = self.run_query(goal, &query, &budget.slice(first_turn));
        if has_fallbacks && answer == Answer::Unknown(Reason::Exhausted) {
            if self.rules_out_by_fallbacks(without_floats.root, budget) {
                answer = Answer::Unsat;
            } else {
                self.fallback_failures += 1;
                answer = self.run_query(goal, &query, budget);
            }
        }
        self.credit(Method::Functions);
        let Answer::Sat(point) = answer else {
            return answer;
        };
        match self.solution_near(goal, &abstracted, point, budget) {
            Some(solution) => Answer::Sat(solution),
            None => Answer::Unknown(Reason::Approximation),
        }
    }

    /// Many goals only mention the environment, as when a rewrite of integers stands beside a call.
    /// A small diagram proves those in less time than the back end takes to start. It is not tried
    /// once the back end has been needed, since the goals of one check are much alike.
    fn rules_out_without_backend(&mut self, goal: Term, budget: &Budget) -> bool {
        self.shortcuts
            && self.hardest < Method::Functions
            && self.terms.cone(&[goal]).len() <= MAX_DIAGRAM_TERMS
            && self.by_small_diagram(goal, budget).is_unsat()
    }

    /// Whether `goal` is proved unsatisfiable over the integers, with a free variable for each
    /// application, or else by Ackermann's reduction. Solutions are left to congruence closure.
    pub(super) fn rules_out_by_fallbacks(&mut self, goal: Term, budget: &Budget) -> bool {
        let without_functions = self.terms.replace_abstract(goal, |terms, node| {
            Some(terms.variable("answer".into(), node.width))
        });
        if self.rules_out_by_arithmetic(without_functions.root, &budget.slice(SHORT_TURN)) {
            return true;
        }
        let query = self.query(Strategy::Ackermann, goal, &[]);
        self.run_query(goal, &query, &budget.share(ACKERMANN_SHARE))
            .is_unsat()
    }
}
