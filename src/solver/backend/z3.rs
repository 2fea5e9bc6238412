//! Z3 as a [`Backend`]. No other file names the `z3` crate.

use super::{Backend, Query, Strategy, Variable};
use crate::runtime::budget::Budget;
use crate::solver::{Answer, Reason};
use dashu_int::{IBig, UBig, ops::RemEuclid};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use z3::ast::{BV, Bool, Int};
use z3::{Config, Context, Model, Params, SatResult, Solver, StatisticsValue, Tactic};

/// About how many units of Z3's `rlimit` make one step of a budget.
const RESOURCES_PER_STEP: u64 = 4;
/// How often a running query checks whether it has been cancelled.
const CANCELLATION_POLL: Duration = Duration::from_millis(1);

pub struct Z3;

impl Backend for Z3 {
    fn name(&self) -> &'static str {
        "Z3"
    }

    fn version(&self) -> &'static str {
        z3::full_version().trim_start_matches("Z3 ")
    }

    fn solve(&self, query: &Query, budget: &Budget) -> Answer {
        // Z3's search depends on what its context has seen before. A run that counts steps must be
        // repeatable, so each of its queries gets a fresh context.
        if budget.is_counted() {
            z3::with_z3_config(&Config::new(), || solve_in_current_context(query, budget))
        } else {
            solve_in_current_context(query, budget)
        }
    }

    fn solve_until_cancelled(
        &self,
        query: &Query,
        budget: &Budget,
        cancelled: &AtomicBool,
    ) -> Answer {
        let context = Context::thread_local();
        let handle = context.handle();
        let (running, watcher) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            // Z3 ignores an interrupt that arrives before `check` starts, so the interrupt is
            // repeated until the query has ended.
            scope.spawn(move || {
                while watcher.recv_timeout(CANCELLATION_POLL) == Err(RecvTimeoutError::Timeout) {
                    if cancelled.load(Ordering::Relaxed) {
                        handle.interrupt();
                    }
                }
            });
            let answer = solve_in_current_context(query, budget);
            drop(running);
            answer
        })
    }
}

fn solve_in_current_context(query: &Query, budget: &Budget) -> Answer {
    let solver = solver_for(query.strategy);
    let mut params = Params::new();
    solver.from_string(query.script.as_str());
    if budget.spend(1).is_err() {
        return Answer::Unknown(Reason::Exhausted);
    }
    // Z3 reads a limit of 0 as no limit.
    let as_limit = |amount: u128| u32::try_from(amount).unwrap_or(u32::MAX).max(1);
    if let Some(time) = budget.time_left() {
        params.set_u32("timeout", as_limit(time.as_millis()));
    }
    if let Some(steps) = budget.steps_left() {
        let resources = u128::from(steps) * u128::from(RESOURCES_PER_STEP);
        params.set_u32("rlimit", as_limit(resources));
    }
    // By default Z3 installs a handler for Ctrl-C, which would keep the signal from us.
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);

    let result = solver.check();
    if budget.is_counted() {
        _ = budget.spend(resources_used(&solver) / RESOURCES_PER_STEP);
    }
    if result == SatResult::Unsat {
        return Answer::Unsat;
    }
    if result == SatResult::Sat
        && let Some(model) = solver.get_model()
    {
        let values = query.variables.iter().filter_map(|variable| {
            Some((variable.term, value_of(&model, query.strategy, variable)?))
        });
        return Answer::Sat(values.collect());
    }
    match solver.get_reason_unknown() {
        Some(reason) if reason.contains("memory") => Answer::Unknown(Reason::OutOfMemory),
        _ => Answer::Unknown(Reason::Exhausted),
    }
}

fn solver_for(strategy: Strategy) -> Solver {
    let tactics: &[&str] = match strategy {
        Strategy::Quantifiers => return Solver::new(),
        Strategy::BitBlast => &["qfbv"],
        Strategy::Functions => &["simplify", "propagate-values", "solve-eqs", "smt"],
        Strategy::Ackermann => &[
            "simplify",
            "propagate-values",
            "solve-eqs",
            "elim-uncnstr",
            "max-bv-sharing",
            "ackermannize_bv",
            "bit-blast",
            "sat",
        ],
        Strategy::Floats => &["simplify", "fpa2bv", "propagate-values", "qfbv"],
        Strategy::Simplex => &["simplify", "propagate-values", "solve-eqs", "smt"],
        Strategy::Algebraic => &["simplify", "propagate-values", "solve-eqs", "qfnra-nlsat"],
    };
    tactics
        .iter()
        .map(|name| Tactic::new(name))
        .reduce(|first, next| first.and_then(&next))
        .map_or_else(Solver::new, |pipeline| pipeline.solver())
}

fn value_of(model: &Model, strategy: Strategy, variable: &Variable) -> Option<UBig> {
    let symbol = variable.symbol.as_str();
    if variable.width == 1 {
        let truth = model.eval(&Bool::new_const(symbol), true)?.as_bool()?;
        return Some(truth.into());
    }
    if strategy.is_over_integers() {
        // A negative number is printed as `(- 5)`.
        let text = model.eval(&Int::new_const(symbol), true)?.to_string();
        let number: IBig = text.replace(['(', ' ', ')'], "").parse().ok()?;
        return Some(number.rem_euclid(IBig::ONE << variable.width as usize));
    }
    // A bit-vector is printed as `#x1f` or `#b101`.
    let value = model.eval(&BV::new_const(symbol, variable.width), true)?;
    let (bits, _) = UBig::from_str_with_radix_prefix(&value.to_string().replace('#', "0")).ok()?;
    Some(bits)
}

fn resources_used(solver: &Solver) -> u64 {
    match solver.get_statistics().value("rlimit count") {
        Some(StatisticsValue::UInt(count)) => count.into(),
        Some(StatisticsValue::Double(count)) => count as u64,
        None => 0,
    }
}
