//! Decides whether a goal can hold, by the cheapest method that will do.

mod blast;
mod circuits;
mod diagram;
mod points;
pub mod smtlib;
mod z3;

pub use points::Points;
pub use z3::{Answer, version};

use super::encode::Failure;
use super::terms::{Assignment, FALSE, Program, Term, Terms};
use crate::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::verdict::Stats;
use blast::{Allowance, Verdict};
use rustc_hash::FxHashSet;
use smtlib::Prefix;
use std::time::Instant;
use z3::{Engine, Query};

const SMALL_DIAGRAM: Allowance = Allowance { per_term: 30_000, in_all: 100_000, factor_bits: 6 };
const LARGE_DIAGRAM: Allowance = Allowance { per_term: 1_000_000, in_all: 2_000_000, factor_bits: 10 };

/// How a query was settled, from the cheapest way to the costliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Identical,
    Terms,
    Points,
    Diagram,
    Integers,
    Bits,
    Quantifiers,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Method::Identical => "identity",
            Method::Terms => "terms",
            Method::Points => "evaluation",
            Method::Diagram => "decision diagram",
            Method::Integers => "Z3 over integers",
            Method::Bits => "Z3",
            Method::Quantifiers => "Z3 with quantifiers",
        }
    }
}

/// A query as it was asked, for a user to check with any solver.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Recorded {
    pub purpose: String,
    pub script: String,
    pub satisfiable: Option<bool>,
}

pub struct Decider<'s> {
    pub terms: Terms,
    /// When false, every query goes straight to Z3.
    pub shortcuts: bool,
    pub threads: usize,
    pub stats: &'s mut Stats,
    /// The costliest method that has settled a query.
    pub hardest: Method,
    pub recorded: Option<Vec<Recorded>>,
    unsatisfiable: FxHashSet<Term>,
}

impl<'s> Decider<'s> {
    pub fn new(shortcuts: bool, threads: usize, stats: &'s mut Stats) -> Decider<'s> {
        let (terms, hardest) = (Terms::new(shortcuts), Method::Terms);
        Decider {
            terms,
            shortcuts,
            threads,
            stats,
            hardest,
            recorded: None,
            unsatisfiable: FxHashSet::from_iter([FALSE]),
        }
    }

    /// Times one attempt, which gives `None` if it settles nothing.
    fn attempt(
        &mut self,
        method: Method,
        work: impl FnOnce(&mut Self) -> Option<Option<Assignment>>,
    ) -> Option<Option<Assignment>> {
        let start = Instant::now();
        let settled = work(self);
        self.stats.record(method.name(), start);
        settled.inspect(|_| self.hardest = self.hardest.max(method))
    }

    pub fn record(&mut self, purpose: &str, goal: Term, prefix: &Prefix, satisfiable: Option<bool>) {
        if let Some(recorded) = &mut self.recorded {
            recorded.push(Recorded {
                purpose: purpose.into(),
                script: smtlib::script(&self.terms, goal, prefix),
                satisfiable,
            });
        }
    }

    /// Recording keeps terms as they were built, and they are then simplified only to be solved.
    fn prepared(&mut self, goal: Term) -> Term {
        if self.shortcuts && !self.terms.simplifying { self.terms.simplify(goal) } else { goal }
    }

    /// Only by the methods that take microseconds.
    pub fn solve_cheaply(&mut self, goal: Term, budget: &Budget) -> Option<Option<Assignment>> {
        let goal: Term = self.prepared(goal);
        if self.unsatisfiable.contains(&goal) {
            return Some(None);
        }
        self.shortcuts.then_some(())?;
        let settled = self.by_points(goal, 16, budget).or_else(|| self.by_diagram(goal, &[], SMALL_DIAGRAM, budget));
        self.unsatisfiable.extend((settled == Some(None)).then_some(goal));
        settled
    }

    /// An assignment that makes `goal` hold, if there is one.
    pub fn solve(&mut self, goal: Term, budget: &Budget) -> Answer {
        self.solve_cheaply(goal, budget).map_or_else(|| self.solve_dearly(goal, budget), Ok)
    }

    pub fn solve_dearly(&mut self, goal: Term, budget: &Budget) -> Answer {
        let goal: Term = self.prepared(goal);
        let answer: Answer = self.by_z3(self.query(Engine::Blast, goal, &[]), goal, budget);
        if answer.is_err()
            && let Some(d) = std::env::var_os("DUMP")
        {
            std::fs::write(d, smtlib::script(&self.terms, goal, &[])).unwrap();
        }
        self.unsatisfiable.extend((answer == Ok(None)).then_some(goal));
        answer
    }

    fn by_points(&mut self, goal: Term, count: usize, budget: &Budget) -> Option<Option<Assignment>> {
        self.attempt(Method::Points, |this| {
            let (mut program, mut points) = (Program::new(&this.terms, &[goal]), Points::new(&this.terms, goal));
            let (cost, budget): (u64, Budget) = (program.cost(), budget.counted(count as u64 * 16));
            let tried = (0..count).take_while(|_| budget.spend(cost).is_ok());
            tried
                .map(|_| points.vary(Assignment::default(), 1.0))
                .find(|point| program.load(point).run().holds(goal))
                .map(Some)
        })
    }

    fn by_diagram(
        &mut self,
        goal: Term,
        prefix: &Prefix,
        allowance: Allowance,
        budget: &Budget,
    ) -> Option<Option<Assignment>> {
        self.attempt(Method::Diagram, |this| match blast::decide(&this.terms, goal, prefix, allowance, budget) {
            Verdict::Unsatisfiable => Some(None),
            Verdict::Candidate(point) if !prefix.is_empty() || this.terms.holds(goal, &point) => Some(Some(point)),
            _ => None,
        })
    }

    fn query(&self, engine: Engine, goal: Term, prefix: &Prefix) -> Query {
        let terms: &Terms = &self.terms;
        let unknowns =
            terms.unknowns(&[goal]).into_iter().map(|term| (term, smtlib::symbol(terms, term), terms.width(term)));
        Query { engine, script: smtlib::script(terms, goal, prefix), unknowns: unknowns.collect() }
    }

    fn by_z3(&mut self, query: Query, goal: Term, budget: &Budget) -> Answer {
        self.attempt(Method::Bits, |this| {
            query.solve(budget).ok().filter(|point| point.as_ref().is_none_or(|point| this.terms.holds(goal, point)))
        })
        .ok_or(Failure::Exhausted)
    }

    /// By a decision diagram alone. An assignment gives the unknowns that `prefix` does not bind.
    pub fn eliminate(
        &mut self,
        goal: Term,
        prefix: &Prefix,
        persist: bool,
        budget: &Budget,
    ) -> Option<Option<Assignment>> {
        let goal: Term = self.prepared(goal);
        self.shortcuts
            .then(|| self.by_diagram(goal, prefix, if persist { LARGE_DIAGRAM } else { SMALL_DIAGRAM }, budget))?
    }

    /// The same by Z3.
    pub fn solve_quantified(&mut self, goal: Term, prefix: &Prefix, budget: &Budget) -> Option<Option<Assignment>> {
        let goal: Term = self.prepared(goal);
        self.attempt(Method::Quantifiers, |this| this.query(Engine::General, goal, prefix).solve(budget).ok())
    }
}
