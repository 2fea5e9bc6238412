//! Decides which proof rule of the `smt` rung to try when: simulation or unrolling.
//!
//! Each rule is a method of [`SmtSession`], which keeps the best answer so far.

use super::unrolling::{MAX_UNROLL, unroll_repeatedly};
use super::{schedule, simulation};
use crate::proof::{Options, SmtAnswer, SmtSession};
use crate::rung::smt::Failure;
use crate::runtime::budget::Budget;
use crate::solver::words::Effort;

fn simulate(session: &mut SmtSession<'_>, effort: Effort, budget: &Budget) -> bool {
    session.prove_by_simulation(|simulation| simulation::search(simulation, effort, budget))
}

/// An attempt that only runs out of steps is on a pair that is large after all, and gets a second turn.
fn simulate_briefly(session: &mut SmtSession<'_>, budget: &Budget) -> bool {
    let brief = budget.counted(schedule::BRIEF_SIMULATION.of(budget));
    simulate(session, Effort::Cases, &brief)
        || brief.left() == 0
            && simulate(
                session,
                Effort::Cases,
                &budget.share(schedule::SECOND_BRIEF_SIMULATION),
            )
}

pub fn run(session: &mut SmtSession<'_>, budget: &Budget) {
    let is_long = session.pair().source.instruction_count() >= Options::LONG_FUNCTION;
    if !session.can_unroll() {
        simulate(session, Effort::Full, budget);
    } else if session.pair().has_cycle() {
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
        session.has_memory_or_calls() && options.simplify && simulate_briefly(session, budget)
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
