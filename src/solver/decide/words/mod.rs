//! Proves a condition on words from the facts that bear on it.
//!
//! This is a small SMT solver for the many easy goals of a long function. It starts from the negated
//! goal and fetches only the facts that share a part with it, so the cost of a query does not grow
//! with the function. It can only prove: to fail says nothing.
//!
//! | File | Job |
//! |---|---|
//! | `cases` | Propagates truth values, and splits on what is left |
//! | `theory` | Chooses the facts for arithmetic, and applies equalities |
//! | `integers` | Translates comparisons of words to linear integer arithmetic |
//! | `elimination` | Refutes a system of linear inequalities |
//! | `bits` | Gives what is left to the solver for terms |

mod bits;
mod cases;
mod elimination;
mod integers;
mod theory;

use super::Solver;
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::solver::words::{Effort, Facts, Query, Word, Words};
use cases::Search;

/// A bit for each case split on which a conclusion rests. A split that the refutation of its first
/// case does not rest on needs no second case.
type Reasons = u128;

/// What the search on words may cost at each effort.
const QUICK_STEPS: u64 = MILLISECOND;
const CASES_STEPS: u64 = 8 * MILLISECOND;
const FULL_STEPS: u64 = 40 * MILLISECOND;

impl Solver<'_> {
    /// Whether the goal of `query` is proved. If queries are recorded, a proved one is kept with
    /// the facts that it used.
    pub fn proves(
        &mut self,
        words: &mut Words,
        facts: &mut Facts,
        query: Query<'_>,
        budget: &Budget,
    ) -> bool {
        if query.goal == Word::TRUE {
            return true;
        }
        let limited = budget.counted(match query.effort {
            Effort::Logic | Effort::Quick => QUICK_STEPS,
            Effort::Cases => CASES_STEPS,
            Effort::Bits => 2 * CASES_STEPS,
            Effort::Full => FULL_STEPS,
        });
        let mut search = Search::new(words, facts, query, &limited);
        let is_proved = search.refutes_negated_goal()
            || query.effort >= Effort::Bits
                && bits::refute(self, &mut search, query.effort, budget);
        if is_proved && self.recorded.is_some() {
            bits::record(self, &search, query.purpose);
        }
        is_proved
    }
}
