//! Decides which proof rule of the `smt` rung to try when: simulation or unrolling.
//!
//! Each rule is a method of [`SmtSession`], which keeps the best answer so far.

use super::{schedule, simulation};
use crate::proof::{Options, SmtAnswer, SmtSession};
use crate::rung::smt::Failure;
use crate::runtime::budget::Budget;
use crate::solver::words::Effort;

/// Doubling the unroll bound makes a query about this many times slower, if the solver has real
/// work to do.
const COST_OF_DOUBLING: u64 = 6;
const MAX_UNROLL: u32 = 1 << 30;

fn simulate(session: &mut SmtSession<'_>, effort: Effort, budget: &Budget) -> bool {
    session.prove_by_simulation(|simulation| simulation::search(simulation, effort, budget))
}

pub fn run(session: &mut SmtSession<'_>, budget: &Budget) {
    let is_long = session.pair().source.instruction_count() >= Options::LONG_FUNCTION;
    if session.pair().has_cycle() {
        run_with_loops(session, is_long, budget);
    } else {
        run_without_loops(session, is_long, budget);
    }
}

/// The simulation rule is quick on a long function and on memory, but cannot refute. So a short
/// function gets only a brief attempt at it, before the query about the whole pair.
fn run_without_loops(session: &mut SmtSession<'_>, is_long: bool, budget: &Budget) {
    let options = session.options();
    let is_simulated = if is_long || options.simulates_first {
        simulate(
            session,
            Effort::Full,
            &budget.share(schedule::SIMULATION_WITHOUT_LOOPS),
        )
    } else {
        session.has_memory_or_calls()
            && options.simplify
            && simulate(
                session,
                Effort::Cases,
                &budget.counted(schedule::BRIEF_SIMULATION.of(budget)),
            )
    };
    if !is_simulated {
        session.prove_by_unrolling(options.unroll, budget);
    }
    if !is_long && matches!(session.answer(), SmtAnswer::Unknown(Failure::TooManyReads)) {
        simulate(session, Effort::Full, budget);
    }
}

/// Tries the simulation rule, and then unrolls while time is left.
fn run_with_loops(session: &mut SmtSession<'_>, is_long: bool, budget: &Budget) {
    let options = session.options();
    let has_memory = session.has_memory_or_calls();
    let share = if is_long || has_memory {
        schedule::SIMULATION_WITH_LOOPS
    } else {
        schedule::SIMULATION_OF_SHORT_LOOPS
    };
    if simulate(session, Effort::Full, &budget.share(share)) {
        return;
    } else if !has_memory && !is_long {
        unroll_repeatedly(
            session,
            options.unroll,
            options.unroll,
            &budget.share(schedule::FIRST_UNROLLING),
        );
    }
    if matches!(
        session.answer(),
        SmtAnswer::Proved(_) | SmtAnswer::Refuted(_)
    ) {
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
