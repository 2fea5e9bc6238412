//! Runs the costly methods in turns, in an order chosen from each goal's operators. Every round
//! gives them more time than the last, so a method that does not suit a goal cannot starve one that
//! does.

use super::bdd::WorkLimits;
use super::method::race_step;
use super::{Solver, cases};
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::solver::backend::{self, Query, Strategy};
use crate::solver::terms::{Term, Terms};
use crate::solver::{Answer, Reason, smtlib};
use std::time::Instant;

/// The length of a turn in the first round, and the factor by which it grows in each round.
const FIRST_TURN: u64 = 40 * MILLISECOND;
const TURN_GROWTH: u64 = 4;
/// A query that gives up with at least this fraction of its turn left did not run out of time, and
/// would give up again.
const GAVE_UP_DIVISOR: u64 = 2;
/// Up to this width, a product is cheap to bit-blast.
const NARROW_PRODUCT: u32 = 8;

/// An undecided goal, and the methods that may yet decide it.
struct OpenGoal {
    goal: Term,
    queries: Vec<Query>,
    /// Whether a case split is worth another turn.
    try_cases: bool,
    /// Whether to try a large diagram before the next case split.
    try_diagram: bool,
}

impl Solver<'_> {
    /// Decides the disjunction of `goals`.
    pub(super) fn by_portfolio(&mut self, goals: Vec<Term>, budget: &Budget) -> Answer {
        let mut remaining: Vec<OpenGoal> = goals.into_iter().map(|goal| self.plan(goal)).collect();
        let mut turn = FIRST_TURN;
        while !remaining.is_empty() {
            let is_last_goal = remaining.len() == 1;
            for mut open in std::mem::take(&mut remaining) {
                if budget.spend(1).is_err() || !self.can_start_backend(budget) {
                    return Answer::Unknown(Reason::Exhausted);
                }
                let may_race = self.threads > 1 && !budget.is_counted() && turn > FIRST_TURN;
                let at_once = if may_race { self.threads } else { 1 };
                // If no other method is waiting for a turn, there is no reason to interrupt.
                let runs_alone = is_last_goal && !open.try_cases && open.queries.len() <= at_once;
                let limit = if runs_alone { u64::MAX } else { turn };
                match self.run_round(&mut open, may_race, limit, budget) {
                    Answer::Unsat => {}
                    Answer::Unknown(Reason::Exhausted) if !open.queries.is_empty() => {
                        remaining.push(open)
                    }
                    answer => return answer,
                }
            }
            turn = turn.saturating_mul(TURN_GROWTH);
        }
        Answer::Unsat
    }

    /// Chooses the methods for a goal, likeliest first.
    fn plan(&self, goal: Term) -> OpenGoal {
        use Strategy::{Algebraic, BitBlast, Simplex};
        let terms = &self.terms;
        if terms.needs_abstraction(goal) {
            return OpenGoal {
                goal,
                queries: vec![self.query(Strategy::Floats, goal, &[])],
                try_cases: false,
                try_diagram: false,
            };
        }
        // Without shortcuts the operators are ignored, so the goal is only bit-blasted.
        let cone = if self.shortcuts {
            terms.cone(&[goal])
        } else {
            Vec::new()
        };
        let widest_product = cone
            .iter()
            .filter(|term| cases::is_hard(terms, **term))
            .map(|term| terms.width(terms[*term].operands[0]))
            .max();
        let is_nonlinear = cone.iter().any(|term| scales_by_variable(terms, *term));
        let strategies: &[Strategy] = match (widest_product, is_nonlinear) {
            (None, false) => &[BitBlast],
            (Some(..=NARROW_PRODUCT), false) => &[BitBlast, Simplex],
            (Some(_), false) => &[Simplex, BitBlast],
            (None, true) => &[BitBlast, Simplex],
            (Some(_), true) => &[Algebraic, Simplex, BitBlast],
        };
        let bit_query = self.query(BitBlast, goal, &[]);
        let integer_script = if strategies.len() > 1 {
            smtlib::integers::script(terms, goal)
        } else {
            None
        };
        let query_for = |&strategy: &Strategy| match strategy {
            BitBlast => Some(bit_query.clone()),
            _ => Some(Query {
                strategy,
                script: integer_script.clone()?,
                variables: bit_query.variables.clone(),
            }),
        };
        OpenGoal {
            goal,
            queries: strategies.iter().filter_map(query_for).collect(),
            try_cases: self.shortcuts,
            try_diagram: widest_product.is_some(),
        }
    }

    /// Gives each method that is left for a goal one turn of `turn` steps.
    fn run_round(
        &mut self,
        open: &mut OpenGoal,
        may_race: bool,
        turn: u64,
        budget: &Budget,
    ) -> Answer {
        let answer = if may_race && open.queries.len() > 1 {
            self.race_queries(open, turn, budget)
        } else {
            self.run_queries(open, turn, budget)
        };
        if let Some(answer) = answer {
            return answer;
        }
        let exhausted = Answer::Unknown(Reason::Exhausted);
        if open.try_cases {
            self.resume_cases(open, turn, budget).or_else(|| exhausted)
        } else {
            exhausted
        }
    }

    /// Runs as many queries as there are threads. Returns `None` if none decides the goal.
    fn race_queries(&mut self, open: &mut OpenGoal, turn: u64, budget: &Budget) -> Option<Answer> {
        let start = Instant::now();
        let queries = &open.queries[..open.queries.len().min(self.threads)];
        let winner = backend::race(queries, &budget.slice(turn), |answer| {
            decides(&self.terms, open.goal, answer)
        });
        self.stats.record(&race_step(), start);
        let Some((index, answer)) = winner else {
            open.queries.rotate_right(1);
            return None;
        };
        let strategy = open.queries[index].strategy;
        tracing::trace!(goal = open.goal.index(), %answer, "{strategy:?} won a race");
        self.credit(strategy.into());
        Some(answer)
    }

    /// Runs the queries one after another, and drops those that are not worth more time. Returns
    /// `None` unless one decides the goal or runs out of memory.
    fn run_queries(&mut self, open: &mut OpenGoal, turn: u64, budget: &Budget) -> Option<Answer> {
        for query in std::mem::take(&mut open.queries) {
            let slice = budget.slice(turn);
            let answer = self.run_query(open.goal, &query, &slice);
            if decides(&self.terms, open.goal, &answer)
                || answer == Answer::Unknown(Reason::OutOfMemory)
            {
                self.credit(query.strategy.into());
                return Some(answer);
            }
            // Bit-blasting is complete, so it is always worth more time.
            if answer.is_unknown()
                && (query.strategy == Strategy::BitBlast || slice.left() < turn / GAVE_UP_DIVISOR)
            {
                open.queries.push(query);
            }
        }
        None
    }

    /// A case split resumes where it stopped, because the solver remembers the cases that it has
    /// proved unsatisfiable.
    fn resume_cases(&mut self, open: &mut OpenGoal, turn: u64, budget: &Budget) -> Answer {
        let mut answer = Answer::INCONCLUSIVE;
        if std::mem::take(&mut open.try_diagram) {
            answer = self.by_diagram(open.goal, &[], WorkLimits::LARGE, budget);
        }
        let slice = budget.slice(turn);
        let answer = answer.or_else(|| self.by_cases(open.goal, 0, &slice));
        open.try_cases = slice.left() == 0;
        answer
    }
}

/// Whether `term` multiplies, divides or shifts by something other than a constant.
fn scales_by_variable(terms: &Terms, term: Term) -> bool {
    (cases::is_hard(terms, term) || cases::is_shift(terms, term))
        && terms.value(terms[term].operands[1]).is_none()
}

/// Whether the back end's answer is an answer for `goal`. A script over the integers
/// over-approximates some operators, so its solution has to be checked.
fn decides(terms: &Terms, goal: Term, answer: &Answer) -> bool {
    match answer {
        Answer::Sat(point) => terms.holds(goal, point),
        Answer::Unsat => true,
        Answer::Unknown(_) => false,
    }
}
