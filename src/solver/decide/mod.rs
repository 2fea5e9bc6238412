//! Decides whether a goal can hold, by the cheapest method that will do.

mod abstraction;
mod blast;
mod cases;
mod circuits;
mod context;
mod diagram;
mod functions;
mod integers;
mod layout;
mod points;
mod portfolio;
pub mod smtlib;
#[cfg(test)]
mod tests;
mod z3;

pub use context::{
    Case, Context, Depth, Radius, Verdict as Nearby, are_plainly_equal, atoms, implication,
    is_connective, is_product,
};
pub use points::Points;
pub use z3::{Answer, version};

use super::terms::{Assignment, FALSE, Operator, Program, Term, Terms};
use crate::rung::smt::encode::Failure;
use crate::runtime::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::runtime::stats::Stats;
use blast::{Allowance, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};
use smtlib::Prefix;
use std::time::Instant;
use z3::{Engine, Query};

const SMALL_DIAGRAM: Allowance = Allowance {
    per_term: 12_000,
    in_all: 40_000,
    factor_bits: 6,
};
const LARGE_DIAGRAM: Allowance = Allowance {
    per_term: 300_000,
    in_all: 500_000,
    factor_bits: 9,
};

const FEW_POINTS: usize = 16;
const MANY_POINTS: usize = 512;
/// The most that one attempt to do without Z3 may take.
const SHORTCUT: u64 = 20 * MILLISECOND;

/// Z3 cannot be stopped while it starts, which takes about this long.
const STARTING_Z3: u64 = 10 * MILLISECOND;

/// How a query was settled, from the cheapest way to the costliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Identical,
    Terms,
    Points,
    Diagram,
    Cases,
    Integers,
    Bits,
    Functions,
    Floats,
    Quantifiers,
    Windows,
    Induction,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Method::Identical => "identity",
            Method::Terms => "terms",
            Method::Points => "evaluation",
            Method::Diagram => "decision diagram",
            Method::Cases => "case split",
            Method::Windows => "windows",
            Method::Induction => "induction",
            Method::Integers => "Z3 over integers",
            Method::Bits => "Z3",
            Method::Functions => "Z3 with functions",
            Method::Floats => "Z3 with floats",
            Method::Quantifiers => "Z3 with quantifiers",
        }
    }
}

/// A query as it was asked, for a user to check with any solver.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Recorded {
    pub purpose: String,
    pub script: String,
    pub logic: String,
    pub satisfiable: Option<bool>,
}

pub struct Solver<'s> {
    pub terms: Terms,
    /// When false, every query goes straight to Z3.
    pub shortcuts: bool,
    pub threads: usize,
    pub stats: &'s mut Stats,
    /// The costliest method that has settled a query.
    pub hardest: Method,
    pub recorded: Option<Vec<Recorded>>,
    /// The values that the flags of the input mostly have where a goal holds.
    pub usual: FxHashMap<Term, bool>,
    /// Whether the goals are about blocks of memory.
    pub has_objects: bool,
    unsatisfiable: FxHashSet<Term>,
    /// The goals that a small diagram has failed to settle.
    too_large: FxHashSet<Term>,
    by_arithmetic: FxHashMap<Term, bool>,
    /// How often other engines have failed where congruence closure was slow.
    failures_of_other_engines: u8,
}

/// Whether a small diagram shows that a goal cannot hold.
pub fn is_plainly_false(terms: &Terms, goal: Term, budget: &Budget) -> bool {
    goal == FALSE
        || matches!(
            blast::decide(terms, goal, &[], SMALL_DIAGRAM, budget),
            Verdict::Unsatisfiable
        )
}

impl<'s> Solver<'s> {
    pub fn new(shortcuts: bool, threads: usize, stats: &'s mut Stats) -> Solver<'s> {
        let (terms, hardest) = (Terms::new(shortcuts), Method::Terms);
        Solver {
            terms,
            shortcuts,
            threads,
            stats,
            hardest,
            recorded: None,
            has_objects: false,
            too_large: FxHashSet::default(),
            by_arithmetic: FxHashMap::default(),
            failures_of_other_engines: 0,
            usual: FxHashMap::default(),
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

    fn timed(&mut self, query: &Query, budget: &Budget) -> Answer {
        let start = Instant::now();
        let answer = query.solve(budget);
        self.stats.record(query.engine.method().name(), start);
        answer
    }

    pub fn record(
        &mut self,
        purpose: &str,
        goal: Term,
        prefix: &Prefix,
        satisfiable: Option<bool>,
    ) {
        if let Some(recorded) = &mut self.recorded {
            recorded.push(Recorded {
                purpose: purpose.into(),
                script: smtlib::script(&self.terms, goal, prefix),
                logic: if self.terms.needs_abstraction(goal) {
                    "ALL"
                } else {
                    "BV"
                }
                .into(),
                satisfiable,
            });
        }
    }

    /// Recording keeps terms as they were built, and they are then simplified only to be solved.
    fn prepared(&mut self, goal: Term) -> Term {
        if self.shortcuts && !self.terms.simplifying {
            self.terms.simplify(goal)
        } else {
            goal
        }
    }

    fn is_about_memory(&self, goal: Term) -> bool {
        self.has_objects && self.terms.needs_abstraction(goal)
    }

    /// Only by the methods that take microseconds.
    pub fn solve_cheaply(&mut self, goal: Term, budget: &Budget) -> Option<Option<Assignment>> {
        let goal = self.prepared(goal);
        if self.unsatisfiable.contains(&goal) {
            return Some(None);
        }
        (self.shortcuts && !self.is_about_memory(goal)).then_some(())?;
        self.by_points(goal, FEW_POINTS, budget)
            .or_else(|| self.by_diagram_alone(goal, budget))
    }

    /// An assignment that makes `goal` hold, if there is one.
    pub fn solve(&mut self, goal: Term, budget: &Budget) -> Answer {
        self.solve_cheaply(goal, budget)
            .map_or_else(|| self.solve_fully(goal, budget), Ok)
    }

    /// The same for a goal that is mostly sums and comparisons.
    pub fn rules_out_by_arithmetic(&mut self, goal: Term, budget: &Budget) -> bool {
        if let Some(known) = self.by_arithmetic.get(&goal) {
            return *known;
        }
        let start = Instant::now();
        let query = integers::script(&self.terms, goal).map(|script| Query {
            engine: Engine::Arithmetic,
            script,
            unknowns: Vec::new(),
        });
        let is_false = query.is_some_and(|own| own.solve(budget) == Ok(None));
        self.stats.record(Method::Integers.name(), start);
        *self.by_arithmetic.entry(goal).or_insert(is_false)
    }

    /// Whether a goal is shown not to hold. No time goes to making a solution exact.
    pub fn rules_out(&mut self, goal: Term, budget: &Budget) -> bool {
        let has_floats = |terms: &Terms| {
            terms
                .cone(&[goal])
                .iter()
                .any(|own| matches!(terms[*own].operator, Operator::Float(..)))
        };
        if self.unsatisfiable.contains(&goal)
            || !self.is_about_memory(goal)
            || has_floats(&self.terms)
        {
            return self.solve(goal, budget) == Ok(None);
        }
        let is_false = self.by_functions(goal, budget) == Ok(None);
        self.unsatisfiable.extend(is_false.then_some(goal));
        is_false
    }

    pub fn solve_fully(&mut self, goal: Term, budget: &Budget) -> Answer {
        let goal = self.prepared(goal);
        let is_about_memory = self.is_about_memory(goal);
        let was_simplifying = std::mem::replace(&mut self.terms.simplifying, self.shortcuts);
        let answer = match (self.shortcuts && !is_about_memory)
            .then(|| self.by_points(goal, MANY_POINTS, budget))
            .flatten()
        {
            Some(point) => Ok(point),
            None if is_about_memory => match self.by_functions(goal, budget) {
                Err(Failure::Approximation) => self.by_abstraction(goal, budget),
                answer => answer,
            },
            None if self.terms.needs_abstraction(goal) => self.by_abstraction(goal, budget),
            None if self.shortcuts => self.by_alternatives(goal, budget),
            None => self.by_portfolio(vec![goal], budget),
        };
        self.terms.simplifying = was_simplifying;
        self.unsatisfiable
            .extend((answer == Ok(None)).then_some(goal));
        answer
    }

    fn by_alternatives(&mut self, goal: Term, budget: &Budget) -> Answer {
        let mut hard = Vec::new();
        for way in cases::alternatives(&mut self.terms, goal) {
            let mut settled = (way != goal)
                .then(|| self.by_diagram_alone(way, budget))
                .flatten();
            let swept = if settled.is_none() {
                self.swept(way, &budget.slice(SHORTCUT))
            } else {
                way
            };
            settled =
                settled.or_else(|| (swept != way).then(|| self.by_diagram_alone(swept, budget))?);
            settled = settled.or_else(|| self.by_cases(swept, 0, &budget.slice(SHORTCUT)));
            // Without a product in it, a goal is likelier to yield to a larger diagram than to Z3.
            let is_linear = |terms: &Terms| {
                !terms
                    .cone(&[swept])
                    .into_iter()
                    .any(|term| cases::is_hard(terms, term))
            };
            match settled.or_else(|| {
                is_linear(&self.terms)
                    .then(|| self.by_diagram(swept, &[], LARGE_DIAGRAM, budget))?
            }) {
                Some(None) => {}
                Some(point) => return Ok(point),
                None => hard.push(swept),
            }
        }
        self.by_portfolio(hard, budget)
    }

    fn by_diagram_alone(&mut self, goal: Term, budget: &Budget) -> Option<Option<Assignment>> {
        if self.unsatisfiable.contains(&goal) {
            return Some(None);
        }
        self.too_large.insert(goal).then_some(())?;
        let settled = self.by_diagram(goal, &[], SMALL_DIAGRAM, budget);
        if settled.is_some() {
            self.too_large.remove(&goal);
        }
        self.unsatisfiable
            .extend((settled == Some(None)).then_some(goal));
        settled
    }

    fn by_points(
        &mut self,
        goal: Term,
        count: usize,
        budget: &Budget,
    ) -> Option<Option<Assignment>> {
        self.attempt(Method::Points, |this| {
            let (mut program, mut points) = (
                Program::new(&this.terms, &[goal]),
                Points::new(&this.terms, goal, &this.usual),
            );
            let (cost, budget) = (program.cost(), budget.counted(count as u64 * 16));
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
        self.attempt(Method::Diagram, |this| {
            let was_simplifying = std::mem::replace(&mut this.terms.simplifying, true);
            let same = abstraction::with_lemmas(&mut this.terms, goal, abstraction::Level::Nothing);
            this.terms.simplifying = was_simplifying;
            match blast::decide(&this.terms, same.root, prefix, allowance, budget) {
                Verdict::Unsatisfiable => Some(None),
                Verdict::Candidate(point) if !prefix.is_empty() => Some(Some(point)),
                Verdict::Candidate(point) if this.terms.needs_abstraction(goal) => {
                    this.near(goal, &same, point, budget).map(Some)
                }
                Verdict::Candidate(point) if this.terms.holds(goal, &point) => Some(Some(point)),
                _ => None,
            }
        })
    }

    fn query(&self, engine: Engine, goal: Term, prefix: &Prefix) -> Query {
        let terms = &self.terms;
        let unknowns = terms
            .unknowns(&[goal])
            .into_iter()
            .map(|term| (term, smtlib::symbol(terms, term), terms.width(term)));
        Query {
            engine,
            script: smtlib::script(terms, goal, prefix),
            unknowns: unknowns.collect(),
        }
    }

    /// By a decision diagram alone. An assignment gives the unknowns that `prefix` does not bind.
    pub fn eliminate(
        &mut self,
        goal: Term,
        prefix: &Prefix,
        persist: bool,
        budget: &Budget,
    ) -> Option<Option<Assignment>> {
        let goal = self.prepared(goal);
        // Other solvers seldom decide floats under quantifiers, so instances make the better record.
        (self.shortcuts && !(self.recorded.is_some() && self.terms.needs_abstraction(goal))).then(
            || {
                self.by_diagram(
                    goal,
                    prefix,
                    if persist {
                        LARGE_DIAGRAM
                    } else {
                        SMALL_DIAGRAM
                    },
                    budget,
                )
            },
        )?
    }

    fn can_start_z3(&self, budget: &Budget) -> bool {
        budget.left() >= STARTING_Z3 || !self.shortcuts
    }

    /// The same by Z3.
    pub fn solve_quantified(
        &mut self,
        goal: Term,
        prefix: &Prefix,
        budget: &Budget,
    ) -> Option<Option<Assignment>> {
        let goal = self.prepared(goal);
        (self.can_start_z3(budget) && !abstraction::is_too_large(&self.terms, goal))
            .then_some(())?;
        self.attempt(Method::Quantifiers, |this| {
            this.query(Engine::General, goal, prefix).solve(budget).ok()
        })
    }
}
