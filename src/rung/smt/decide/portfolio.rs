//! Takes turns among the costly methods, in an order chosen from a goal's shape. Each round is longer than the last.

use super::z3::{self, Answer, Engine, Query};
use super::{Decider, LARGE_DIAGRAM, Method, cases, integers};
use crate::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::rung::smt::encode::Failure;
use crate::rung::smt::terms::Term;
use std::time::Instant;

const FIRST_TURN: u64 = 60 * MILLISECOND;
const GROWTH: u64 = 5;
/// Up to this width, a product is no trouble as a circuit.
const NARROW: u32 = 8;

/// A goal, and the queries that may yet settle it.
struct Open {
    goal: Term,
    queries: Vec<Query>,
    wants_diagram: bool,
}

impl Decider<'_> {
    /// An assignment that satisfies one of `goals`, if there is one.
    pub(super) fn by_portfolio(&mut self, goals: Vec<Term>, budget: &Budget) -> Answer {
        let mut open: Vec<Open> = goals.into_iter().map(|goal| self.plan(goal)).collect();
        let mut turn: u64 = FIRST_TURN;
        while !open.is_empty() {
            let is_alone: bool = open.len() == 1;
            for mut own in std::mem::take(&mut open) {
                budget.spend(1)?;
                let racing: bool = self.threads > 1 && !budget.is_counted() && turn > FIRST_TURN;
                let has_no_rival: bool = is_alone && !own.wants_diagram && (racing || own.queries.len() == 1);
                let answer: Answer =
                    self.take_turns(&mut own, racing, if has_no_rival { u64::MAX } else { turn }, budget);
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
        let hard = terms.cone(&[goal]).into_iter().filter(|term| cases::is_hard(terms, *term));
        let widest: Option<u32> =
            hard.map(|term| terms.width(terms[term].operands[0])).max().filter(|_| self.shortcuts);
        let blast: Query = self.query(Engine::Blast, goal, &[]);
        let arithmetic = widest.and_then(|_| integers::script(terms, goal)).map(|script| Query {
            engine: Engine::Arithmetic,
            script,
            ..blast.clone()
        });
        if let (Some(d), Some(q)) = (std::env::var_os("DUMP"), &arithmetic) {
            std::fs::write(format!("{}-{}.int.smt2", d.display(), goal.index()), q.script.clone() + "(check-sat)")
                .unwrap();
        }
        if let Some(d) = std::env::var_os("DUMP") {
            std::fs::write(format!("{}-{}.bv.smt2", d.display(), goal.index()), blast.script.clone() + "(check-sat)")
                .unwrap();
        }
        let mut queries: Vec<Query> = [blast].into_iter().chain(arithmetic).collect();
        if widest > Some(NARROW) {
            queries.reverse();
        }
        Open { goal, queries, wants_diagram: self.shortcuts }
    }

    fn take_turns(&mut self, open: &mut Open, racing: bool, turn: u64, budget: &Budget) -> Answer {
        let goal: Term = open.goal;
        // Over the integers, an assignment may owe something to what was left open.
        let settles = |this: &Self, answer: &Answer| matches!(answer, Ok(point) if point.as_ref().is_none_or(|point| this.terms.holds(goal, point)));
        let method = |query: &Query| if query.engine == Engine::Arithmetic { Method::Integers } else { Method::Bits };
        if racing && open.queries.len() > 1 {
            let start = Instant::now();
            let winner = z3::race(&open.queries, &budget.slice(turn), |answer| settles(self, answer));
            self.stats.record("Z3 on two cores", start);
            let (at, answer) = winner.ok_or(Failure::Exhausted)?;
            self.hardest = self.hardest.max(method(&open.queries[at]));
            return answer;
        }
        for query in std::mem::take(&mut open.queries) {
            let (start, slice): (Instant, Budget) = (Instant::now(), budget.slice(turn));
            let answer: Answer = query.solve(&slice);
            self.stats.record(method(&query).name(), start);
            if settles(self, &answer) || answer == Err(Failure::OutOfMemory) {
                self.hardest = self.hardest.max(method(&query));
                return answer;
            }
            // One that gave up with time to spare would do so again.
            open.queries.extend(
                (answer.is_err() && (query.engine == Engine::Blast || slice.left() < turn / 2)).then_some(query),
            );
        }
        let by_diagram =
            std::mem::take(&mut open.wants_diagram).then(|| self.by_diagram(goal, &[], LARGE_DIAGRAM, budget));
        by_diagram.flatten().ok_or(Failure::Exhausted)
    }
}
