//! Decides a goal about memory, in which most of the work is to tell which questions to the world are the same.

use super::abstraction::{self, Level};
use super::z3::{Answer, Engine};
use super::{Decider, Method};
use crate::budget::Budget;
use crate::rung::smt::encode::Failure;
use crate::rung::smt::terms::{Operator, Replaced, Term, Terms};
use std::time::Instant;

/// The goal with a variable that is equal to each application, by which a solution tells its value.
fn with_names(terms: &mut Terms, goal: Term) -> Replaced {
    let mut applications: Vec<Term> = terms.cone(&[goal]);
    applications.retain(|term| matches!(terms[*term].operator, Operator::Apply(_)));
    let named: Vec<(Term, Term)> =
        applications.into_iter().map(|own| (own, terms.variable("answer".into(), terms.width(own)))).collect();
    let facts: Vec<Term> = named.iter().map(|(own, name)| terms.equal(*own, *name)).chain([goal]).collect();
    Replaced { root: terms.conjunction(&facts), applications: named.into_iter().collect() }
}

impl Decider<'_> {
    /// Floats are left uninterpreted, but for their lemmas.
    pub(super) fn by_functions(&mut self, goal: Term, budget: &Budget) -> Answer {
        let mut same: Replaced = abstraction::with_lemmas(&mut self.terms, goal, Level::Nothing);
        let plain: Replaced = self.terms.replace_abstract(same.root, |terms, node| {
            let Operator::Float(operator, precision) = node.operator else { return None };
            let function: Operator = terms.named_function(&format!("{operator:?}.{}", node.width), precision.into());
            Some(terms.make(function, node.width, &node.operands))
        });
        let named: Replaced = with_names(&mut self.terms, plain.root);
        let name = |new: Term| named.applications.get(plain.applications.get(&new)?).copied();
        same.applications = same.applications.into_iter().filter_map(|(old, new)| Some((old, name(new)?))).collect();
        self.can_start_z3(budget).then_some(()).ok_or(Failure::Exhausted)?;
        let start = Instant::now();
        let answer: Answer = self.query(Engine::Functions, named.root, &[]).solve(budget);
        self.stats.record(Method::Functions.name(), start);
        self.hardest = self.hardest.max(Method::Functions);
        answer?.map(|point| self.near(goal, &same, point, budget).ok_or(Failure::Approximation)).transpose()
    }
}
