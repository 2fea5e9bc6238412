//! Decides whether a goal is satisfiable, by the cheapest method that suffices.
//!
//! [`Solver::solve`] tries, in order: goals already known to be unsatisfiable, a few sampled
//! assignments, a small decision diagram, and many sampled assignments. What follows depends on the
//! goal:
//!
//! - A goal about memory goes straight to `functions`, without samples.
//! - A goal with floats or uninterpreted functions goes to `abstraction`.
//! - A pure bit-vector goal is split and simplified by `cases`, and what remains goes to the SMT
//!   back end through `portfolio`.
//!
//! `equality` and `words` are separate entry points, for the small goals of the two encoders.

mod abstraction;
mod bdd;
mod cases;
mod equality;
mod functions;
mod lemmas;
mod method;
mod portfolio;
mod sampler;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod word_tests;
mod words;

pub use equality::are_plainly_equal;
pub use method::Method;
pub use sampler::Sampler;

use super::backend::{BACKEND, Query, Strategy, Variable};
use super::terms::{Assignment, FALSE, Program, Term, Terms};
use super::{Answer, Prefix, Reason, smtlib};
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::runtime::stats::Stats;
use abstraction::Level;
use bdd::{DiagramResult, WorkLimits};
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::Instant;

/// How many assignments are sampled before a small diagram is tried, and after it has failed.
const FEW_SAMPLES: usize = 16;
const MANY_SAMPLES: usize = 512;
/// Sampling may take this many steps for each assignment, so a large goal gets fewer samples.
const STEPS_PER_SAMPLE: u64 = 16;
/// The back end cannot be interrupted while it starts, which takes about this long.
const BACKEND_STARTUP: u64 = 10 * MILLISECOND;

/// How much work a decision diagram may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DiagramSize {
    Small,
    Large,
}

impl DiagramSize {
    fn limits(self) -> WorkLimits {
        match self {
            DiagramSize::Small => WorkLimits::SMALL,
            DiagramSize::Large => WorkLimits::LARGE,
        }
    }
}

/// A query as SMT-LIB text, which a user can check with any solver.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct RecordedQuery {
    /// What the query establishes, such as `refinement`. It becomes part of a file name.
    pub purpose: String,
    pub script: String,
    pub logic: String,
    /// `None` if the query was not decided.
    pub satisfiable: Option<bool>,
}

/// Holds the terms of one check, and remembers what it has learned about them.
pub struct Solver<'s> {
    pub terms: Terms,
    /// Whether to simplify, sample and build decision diagrams. If false, every goal goes straight
    /// to the back end.
    pub shortcuts: bool,
    /// How many strategies of the back end may run at once.
    pub threads: usize,
    pub stats: &'s mut Stats,
    /// The costliest method that has decided a goal so far.
    pub hardest: Method,
    /// Set this to `Some` to have [`Self::record`] keep queries.
    pub recorded: Option<Vec<RecordedQuery>>,
    /// The value that some one-bit variables have in most solutions, which guides sampling. For
    /// example, most goals are trivially false when an argument is poison.
    pub likely_flags: FxHashMap<Term, bool>,
    /// Whether the goals are about memory objects, which uninterpreted functions describe.
    pub has_objects: bool,
    known_unsat: FxHashSet<Term>,
    /// The goals that a small diagram has failed to decide.
    too_large: FxHashSet<Term>,
    /// The results of [`Self::rules_out_by_arithmetic`].
    ruled_out_by_arithmetic: FxHashMap<Term, bool>,
    /// How often the fallback strategies for a goal about memory have failed.
    fallback_failures: u8,
}

impl<'s> Solver<'s> {
    pub fn new(shortcuts: bool, threads: usize, stats: &'s mut Stats) -> Solver<'s> {
        Solver {
            terms: Terms::new(shortcuts),
            shortcuts,
            threads,
            stats,
            hardest: Method::Terms,
            recorded: None,
            likely_flags: FxHashMap::default(),
            has_objects: false,
            known_unsat: FxHashSet::from_iter([FALSE]),
            too_large: FxHashSet::default(),
            ruled_out_by_arithmetic: FxHashMap::default(),
            fallback_failures: 0,
        }
    }

    /// Decides `goal` by any method.
    pub fn solve(&mut self, goal: Term, budget: &Budget) -> Answer {
        self.solve_cheaply(goal, budget)
            .or_else(|| self.solve_fully(goal, budget))
    }

    /// The first half of [`Self::solve`]: only the methods that take microseconds.
    pub fn solve_cheaply(&mut self, goal: Term, budget: &Budget) -> Answer {
        let goal = self.prepare(goal);
        if self.known_unsat.contains(&goal) {
            return Answer::Unsat;
        }
        if !self.shortcuts || self.is_about_memory(goal) {
            return Answer::INCONCLUSIVE;
        }
        self.by_sampling(goal, FEW_SAMPLES, budget)
            .or_else(|| self.by_small_diagram(goal, budget))
    }

    /// The second half of [`Self::solve`], for a goal that [`Self::solve_cheaply`] did not decide.
    pub fn solve_fully(&mut self, goal: Term, budget: &Budget) -> Answer {
        let goal = self.prepare(goal);
        let was_simplifying = std::mem::replace(&mut self.terms.simplifying, self.shortcuts);
        let answer = self.by_costly_methods(goal, budget);
        self.terms.simplifying = was_simplifying;
        if answer.is_unsat() {
            self.known_unsat.insert(goal);
        }
        tracing::debug!(goal = goal.index(), %answer, "tried the costly methods");
        answer
    }

    /// Whether `goal` is proved unsatisfiable over the integers, which suits a goal that is mostly
    /// sums and comparisons.
    pub fn rules_out_by_arithmetic(&mut self, goal: Term, budget: &Budget) -> bool {
        if let Some(is_unsat) = self.ruled_out_by_arithmetic.get(&goal) {
            return *is_unsat;
        }
        let start = Instant::now();
        let mut answer = Answer::INCONCLUSIVE;
        if let Some(script) = smtlib::integers::script(&self.terms, goal) {
            let query = Query {
                strategy: Strategy::Simplex,
                script,
                variables: Vec::new(),
            };
            answer = BACKEND.solve(&query, budget);
        }
        self.note_attempt(Method::Integers, goal, &answer, start);
        self.ruled_out_by_arithmetic.insert(goal, answer.is_unsat());
        answer.is_unsat()
    }

    /// Decides `goal` under `prefix` with the back end.
    pub fn solve_quantified(&mut self, goal: Term, prefix: &Prefix, budget: &Budget) -> Answer {
        let goal = self.prepare(goal);
        if !self.can_start_backend(budget) || abstraction::has_wide_remainder(&self.terms, goal) {
            return Answer::INCONCLUSIVE;
        }
        self.attempt(Method::Quantifiers, goal, |solver| {
            BACKEND.solve(&solver.query(Strategy::Quantifiers, goal, prefix), budget)
        })
    }

    /// Decides `goal` under `prefix` by eliminating the quantifiers from its decision diagram.
    pub fn solve_quantified_by_diagram(
        &mut self,
        goal: Term,
        prefix: &Prefix,
        size: DiagramSize,
        budget: &Budget,
    ) -> Answer {
        let goal = self.prepare(goal);
        // SMT solvers seldom decide floats under quantifiers, so a user could not check such a
        // recorded query. Declining makes the caller record quantifier-free instances.
        let would_be_uncheckable = self.recorded.is_some() && self.terms.needs_abstraction(goal);
        if !self.shortcuts || would_be_uncheckable {
            return Answer::INCONCLUSIVE;
        }
        self.by_diagram(goal, prefix, size.limits(), budget)
    }

    /// Keeps a query and its answer, if queries are being recorded.
    pub fn record(&mut self, purpose: &str, goal: Term, prefix: &Prefix, answer: &Answer) {
        let Some(recorded) = &mut self.recorded else {
            return;
        };
        let is_pure_bit_vector = !self.terms.needs_abstraction(goal);
        recorded.push(RecordedQuery {
            purpose: purpose.into(),
            script: smtlib::script(&self.terms, goal, prefix),
            logic: if is_pure_bit_vector { "BV" } else { "ALL" }.into(),
            satisfiable: match answer {
                Answer::Sat(_) => Some(true),
                Answer::Unsat => Some(false),
                Answer::Unknown(_) => None,
            },
        });
    }

    /// While queries are recorded, terms are built without simplification, so that the record does
    /// not depend on our rewrite rules. Such a goal is simplified here, just to be solved.
    fn prepare(&mut self, goal: Term) -> Term {
        if self.shortcuts && !self.terms.simplifying {
            self.terms.simplify(goal)
        } else {
            goal
        }
    }

    fn is_about_memory(&self, goal: Term) -> bool {
        self.has_objects && self.terms.needs_abstraction(goal)
    }

    fn by_costly_methods(&mut self, goal: Term, budget: &Budget) -> Answer {
        if self.is_about_memory(goal) {
            return match self.by_functions(goal, budget) {
                Answer::Unknown(Reason::Approximation) => self.by_abstraction(goal, budget),
                answer => answer,
            };
        }
        if self.shortcuts
            && let answer @ Answer::Sat(_) = self.by_sampling(goal, MANY_SAMPLES, budget)
        {
            return answer;
        }
        if self.terms.needs_abstraction(goal) {
            self.by_abstraction(goal, budget)
        } else if self.shortcuts {
            self.by_alternatives(goal, budget)
        } else {
            self.by_portfolio(vec![goal], budget)
        }
    }

    /// Evaluates `goal` on up to `count` sampled assignments. It never answers `Unsat`.
    fn by_sampling(&mut self, goal: Term, count: usize, budget: &Budget) -> Answer {
        self.attempt(Method::Evaluation, goal, |solver| {
            let mut program = Program::new(&solver.terms, &[goal]);
            let mut sampler = Sampler::new(&solver.terms, goal, &solver.likely_flags);
            let budget = budget.counted(count as u64 * STEPS_PER_SAMPLE);
            for _ in 0..count {
                if budget.spend(program.cost()).is_err() {
                    break;
                }
                let point = sampler.vary(Assignment::default(), 1.0);
                if program.load(&point).run().holds(goal) {
                    return Answer::Sat(point);
                }
            }
            Answer::INCONCLUSIVE
        })
    }

    /// Tries a small diagram, unless one has already proved `goal` unsatisfiable or failed on it.
    fn by_small_diagram(&mut self, goal: Term, budget: &Budget) -> Answer {
        if self.known_unsat.contains(&goal) {
            return Answer::Unsat;
        }
        if self.too_large.contains(&goal) {
            return Answer::INCONCLUSIVE;
        }
        let answer = self.by_diagram(goal, &[], WorkLimits::SMALL, budget);
        match answer {
            Answer::Sat(_) => {}
            Answer::Unsat => _ = self.known_unsat.insert(goal),
            Answer::Unknown(_) => _ = self.too_large.insert(goal),
        }
        answer
    }

    fn by_diagram(
        &mut self,
        goal: Term,
        prefix: &Prefix,
        limits: WorkLimits,
        budget: &Budget,
    ) -> Answer {
        self.attempt(Method::Diagram, goal, |solver| {
            let terms = &mut solver.terms;
            let was_simplifying = std::mem::replace(&mut terms.simplifying, true);
            let expanded = abstraction::with_lemmas(terms, goal, Level::Nothing);
            terms.simplifying = was_simplifying;
            let point = match bdd::decide(terms, expanded.root, prefix, limits, budget) {
                DiagramResult::Unsat => return Answer::Unsat,
                DiagramResult::TooLarge => return Answer::INCONCLUSIVE,
                DiagramResult::Candidate(point) => point,
            };
            // Under quantifiers no term is left opaque, so the candidate needs no check.
            if !prefix.is_empty() {
                Answer::Sat(point)
            } else if terms.needs_abstraction(goal) {
                let solution = solver.solution_near(goal, &expanded, point, budget);
                solution.map_or(Answer::INCONCLUSIVE, Answer::Sat)
            } else if terms.holds(goal, &point) {
                Answer::Sat(point)
            } else {
                Answer::INCONCLUSIVE
            }
        })
    }

    fn can_start_backend(&self, budget: &Budget) -> bool {
        budget.left() >= BACKEND_STARTUP || !self.shortcuts
    }

    /// The query for `goal` over bit-vectors.
    fn query(&self, strategy: Strategy, goal: Term, prefix: &Prefix) -> Query {
        let terms = &self.terms;
        let variables = terms.variables(&[goal]).into_iter().map(|term| Variable {
            term,
            symbol: smtlib::symbol(terms, term),
            width: terms.width(term),
        });
        Query {
            strategy,
            script: smtlib::script(terms, goal, prefix),
            variables: variables.collect(),
        }
    }

    /// Runs a query for `goal`. It leaves `hardest` alone, since the caller may reject the answer.
    fn run_query(&mut self, goal: Term, query: &Query, budget: &Budget) -> Answer {
        let start = Instant::now();
        let answer = BACKEND.solve(query, budget);
        self.note_attempt(query.strategy.into(), goal, &answer, start);
        answer
    }

    /// Times one method, and credits it if it decides the goal.
    fn attempt(
        &mut self,
        method: Method,
        goal: Term,
        work: impl FnOnce(&mut Self) -> Answer,
    ) -> Answer {
        let start = Instant::now();
        let answer = work(self);
        self.note_attempt(method, goal, &answer, start);
        if !answer.is_unknown() {
            self.credit(method);
        }
        answer
    }

    fn note_attempt(&mut self, method: Method, goal: Term, answer: &Answer, start: Instant) {
        self.stats.record(&method.name(), start);
        tracing::trace!(goal = goal.index(), %answer, "tried {}", method.name());
    }

    /// Notes that an answer depends on `method`.
    fn credit(&mut self, method: Method) {
        self.hardest = self.hardest.max(method);
    }
}
