//! Decides how far the loops are unrolled.

use crate::proof::{SmtAnswer, SmtSession};
use crate::runtime::budget::Budget;

/// Doubling the unroll bound makes a query about this many times slower, if the solver has real
/// work to do.
const COST_OF_DOUBLING: u64 = 6;

pub const MAX_UNROLL: u32 = 1 << 30;

/// Unrolls each loop `first` times, and then doubles that bound, up to `last`, for as long as the
/// answer is `bounded` and the budget seems large enough for the next query.
pub fn unroll_repeatedly(session: &mut SmtSession<'_>, first: u32, last: u32, budget: &Budget) {
    let requested = session.options().unroll;
    let mut unroll = first;
    loop {
        let steps_before = budget.left();
        let was_decided = session.prove_by_unrolling(unroll, budget);
        let (true, SmtAnswer::Bounded(bound)) = (was_decided, session.answer()) else {
            return;
        };
        // Unrolling goes further only if the budget still has `margin` times what the last query
        // cost.
        let margin = if bound.is_certainly_exceeded {
            // Constants decide how far the loop runs, so more unrolling is cheap and may end it.
            2
        } else if unroll < requested {
            COST_OF_DOUBLING
        } else {
            // The user's `--unroll` is reached, so go further only if that costs little.
            COST_OF_DOUBLING * COST_OF_DOUBLING
        };
        // Going from 0 iterations to 1 is always worth it, since that first covers the loop's body.
        let is_too_costly = unroll > 0 && budget.left() < margin * (steps_before - budget.left());
        if unroll >= last || is_too_costly {
            return;
        }
        let doubled = (2 * unroll).max(1);
        unroll = if unroll < requested {
            doubled.min(requested)
        } else {
            doubled
        };
    }
}
