//! Decides which proof rule of the `smt` rung to try when: windows, unrolling or induction.
//!
//! Each rule is a method of [`SmtSession`], which keeps the best answer so far.

use super::{induction, schedule};
use crate::proof::{Options, SmtAnswer, SmtSession};
use crate::rung::smt::Failure;
use crate::runtime::budget::Budget;

/// Doubling the unroll bound makes a query about this many times slower, if the solver has real
/// work to do.
const COST_OF_DOUBLING: u64 = 6;
const MAX_UNROLL: u32 = 1 << 30;

pub fn run(session: &mut SmtSession<'_>, budget: &Budget) {
    if std::env::var("SIM").is_ok() {
        session.prove_by_simulation(|simulation| {
            super::simulation::search(simulation, crate::solver::words::Effort::Full, budget)
        });
    } else if session.pair().has_cycle() {
        run_with_loops(session, budget);
    } else if session.has_memory_or_calls() {
        session.prove_by_unrolling(session.options().unroll, budget);
    } else {
        run_without_loops_or_memory(session, budget);
    }
}

/// The window rule proves a small piece of code around each change. It goes first for a long
/// function. For a short one, it is the fallback if the whole pair has too many reads of undef.
fn run_without_loops_or_memory(session: &mut SmtSession<'_>, budget: &Budget) {
    let options = session.options();
    let is_long = session.pair().source.instruction_count() >= options.windows_from;
    if is_long && session.prove_by_windows(&budget.share(schedule::WINDOWS)) {
        return;
    }
    session.prove_by_unrolling(options.unroll, budget);
    if !is_long && matches!(session.answer(), SmtAnswer::Unknown(Failure::TooManyReads)) {
        session.prove_by_windows(&budget.share(schedule::WINDOWS));
    }
}

/// Unrolls the loops a little, then tries induction, then unrolls further while time is left.
fn run_with_loops(session: &mut SmtSession<'_>, budget: &Budget) {
    let options = session.options();
    let is_short = session.pair().source.instruction_count() < Options::LONG_FUNCTION;
    let has_memory = session.has_memory_or_calls();
    // Most wrong loops fail within a few iterations, so unrolling goes first. With memory, even one
    // iteration costs more than an induction, so only a short function is unrolled, at most twice.
    if !options.inducts_first {
        if !has_memory {
            let budget = budget.share(schedule::FIRST_UNROLLING);
            unroll_repeatedly(session, options.unroll, options.unroll, &budget);
        } else if is_short {
            let budget = budget.share(schedule::FIRST_UNROLLING_WITH_MEMORY);
            unroll_repeatedly(
                session,
                options.unroll.min(1),
                options.unroll.min(2),
                &budget,
            );
        }
    }
    if matches!(
        session.answer(),
        SmtAnswer::Proved(_) | SmtAnswer::Refuted(_)
    ) {
        return;
    }
    let share = if is_short {
        schedule::INDUCTION_IF_SHORT
    } else {
        schedule::INDUCTION_IF_LONG
    };
    if induction::prove(session, &budget.share(share)) {
        return;
    }
    let first = match session.answer() {
        SmtAnswer::Bounded(bound) => (2 * bound.iterations).max(1),
        // With memory, the solver may time out on one iteration and still decide zero iterations.
        _ if has_memory => 0,
        _ => 1,
    };
    let last = if options.deepens {
        MAX_UNROLL
    } else {
        options.unroll
    };
    unroll_repeatedly(session, first.min(last), last, budget);
}

/// Unrolls each loop `first` times, and then doubles that bound, up to `last`, for as long as the
/// answer is `bounded` and the budget seems large enough for the next query.
fn unroll_repeatedly(session: &mut SmtSession<'_>, first: u32, last: u32, budget: &Budget) {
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
