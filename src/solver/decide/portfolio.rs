//! Takes turns among the costly methods, in an order chosen from a goal's shape. Each round is longer than the last.

use super::z3::{self, Answer, Engine, Query};
use super::{LARGE_DIAGRAM, Solver, cases, integers};
use crate::rung::smt::encode::Failure;
use crate::runtime::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::solver::terms::{Assignment, Term};
use std::time::Instant;

const FIRST_TURN: u64 = 40 * MILLISECOND;
const GROWTH: u64 = 4;
/// Up to this width, a product is no trouble as a circuit.
const NARROW: u32 = 8;

/// A goal, and the queries that may yet settle it.
struct Open {
    goal: Term,
    queries: Vec<Query>,
    wants_diagram: bool,
    wants_shortcuts: bool,
}

impl Solver<'_> {
    /// An assignment that satisfies one of `goals`, if there is one.
    pub(super) fn by_portfolio(&mut self, goals: Vec<Term>, budget: &Budget) -> Answer {
        let mut open: Vec<Open> = goals.into_iter().map(|goal| self.plan(goal)).collect();
        let mut turn = FIRST_TURN;
        while !open.is_empty() {
            let is_alone = open.len() == 1;
            for mut own in std::mem::take(&mut open) {
                budget.spend(1)?;
                if !self.can_start_z3(budget) {
                    return Err(Failure::Exhausted);
                }
                let racing = self.threads > 1 && !budget.is_counted() && turn > FIRST_TURN;
                let has_no_rival = is_alone
                    && !own.wants_shortcuts
                    && own.queries.len() <= if racing { self.threads } else { 1 };
                let answer = self.take_turns(
                    &mut own,
                    racing,
                    if has_no_rival { u64::MAX } else { turn },
                    budget,
                );
                match answer {
                    Ok(None) => {}
                    Err(Failure::Exhausted) if !own.queries.is_empty() => open.push(own),
                    settled => return settled,
                }
            }
            turn = turn.saturating_mul(GROWTH);
        }
        Ok(None)
    }

    fn plan(&self, goal: Term) -> Open {
        let terms = &self.terms;
        if terms.needs_abstraction(goal) {
            let queries = vec![self.query(Engine::Floats, goal, &[])];
            return Open {
                goal,
                queries,
                wants_diagram: false,
                wants_shortcuts: false,
            };
        }
        let cone = if self.shortcuts {
            terms.cone(&[goal])
        } else {
            Vec::new()
        };
        let widest: Option<u32> = cone
            .iter()
            .filter(|term| cases::is_hard(terms, **term))
            .map(|term| terms.width(terms[*term].operands[0]))
            .max();
        let by_unknown = |term: &Term| {
            (cases::is_hard(terms, *term) || cases::is_shift(terms, *term))
                && terms.value(terms[*term].operands[1]).is_none()
        };
        let engines: &[Engine] = match (widest, cone.iter().any(by_unknown)) {
            (None, false) => &[Engine::Blast],
            (Some(..=NARROW), false) => &[Engine::Blast, Engine::Arithmetic],
            (Some(_), false) => &[Engine::Arithmetic, Engine::Blast],
            (None, true) => &[Engine::Blast, Engine::Arithmetic],
            (Some(_), true) => &[Engine::Algebra, Engine::Arithmetic, Engine::Blast],
        };
        let (blast, integers) = (
            self.query(Engine::Blast, goal, &[]),
            (engines.len() > 1)
                .then(|| integers::script(terms, goal))
                .flatten(),
        );
        let query = |engine: &Engine| match engine {
            Engine::Blast => Some(blast.clone()),
            _ => Some(Query {
                engine: *engine,
                script: integers.clone()?,
                ..blast.clone()
            }),
        };
        Open {
            goal,
            queries: engines.iter().filter_map(query).collect(),
            wants_diagram: widest.is_some(),
            wants_shortcuts: self.shortcuts,
        }
    }

    fn take_turns(&mut self, open: &mut Open, racing: bool, turn: u64, budget: &Budget) -> Answer {
        let goal = open.goal;
        // Over the integers, an assignment may owe something to what was left open.
        let settles = |this: &Self, answer: &Answer| matches!(answer, Ok(point) if point.as_ref().is_none_or(|point| this.terms.holds(goal, point)));
        let is_race = racing && open.queries.len() > 1;
        if is_race {
            let start = Instant::now();
            let winner = z3::race(
                &open.queries[..open.queries.len().min(self.threads)],
                &budget.slice(turn),
                |answer| settles(self, answer),
            );
            self.stats.record("Z3 on two cores", start);
            if let Some((at, answer)) = winner {
                self.hardest = self.hardest.max(open.queries[at].engine.method());
                return answer;
            }
            open.queries.rotate_right(1);
        }
        for query in if is_race {
            Vec::new()
        } else {
            std::mem::take(&mut open.queries)
        } {
            let slice = budget.slice(turn);
            let answer = self.timed(&query, &slice);
            if settles(self, &answer) || answer == Err(Failure::OutOfMemory) {
                self.hardest = self.hardest.max(query.engine.method());
                return answer;
            }
            // One that gave up with time to spare would do so again.
            open.queries.extend(
                (answer.is_err() && (query.engine == Engine::Blast || slice.left() < turn / 2))
                    .then_some(query),
            );
        }
        open.wants_shortcuts
            .then(|| self.by_shortcuts(open, turn, budget))
            .flatten()
            .ok_or(Failure::Exhausted)
    }

    /// A case split takes up where it stopped, since the cases that it settled are remembered.
    fn by_shortcuts(
        &mut self,
        open: &mut Open,
        turn: u64,
        budget: &Budget,
    ) -> Option<Option<Assignment>> {
        let by_diagram = std::mem::take(&mut open.wants_diagram)
            .then(|| self.by_diagram(open.goal, &[], LARGE_DIAGRAM, budget));
        let slice = budget.slice(turn);
        let settled = by_diagram
            .flatten()
            .or_else(|| self.by_cases(open.goal, 0, &slice));
        open.wants_shortcuts = slice.left() == 0;
        settled
    }
}
