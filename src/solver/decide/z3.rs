//! The only file that calls Z3.

use super::Method;
use crate::rung::smt::encode::Failure;
use crate::runtime::budget::Budget;
use crate::solver::terms::{Assignment, Term};
use dashu_int::{IBig, UBig, ops::RemEuclid};
use std::sync::Mutex;
use z3::ast::{BV, Bool, Int};
use z3::{Config, Context, Model, Params, SatResult, Solver, StatisticsValue, Tactic};

/// About how much of Z3's own count of work makes one step of a budget.
const RESOURCES_PER_STEP: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// Simplifies, blasts to bits and runs the SAT solver.
    Blast,
    /// The same, after floats are turned into bitvectors.
    Floats,
    /// Congruence closure for unknown functions, and bits as they are needed.
    Functions,
    /// Unknown functions become variables, with a lemma for each two applications, and all is blasted to bits.
    Ackermann,
    /// The default solver, for quantifiers.
    General,
    /// For a script over integers: the simplex method, with lemmas for products.
    Arithmetic,
    /// For the same script: algebraic decomposition, which is at its best where products cancel.
    Algebra,
}

impl Engine {
    pub fn method(self) -> Method {
        match self {
            Engine::Blast | Engine::Ackermann => Method::Bits,
            Engine::Floats => Method::Floats,
            Engine::Functions => Method::Functions,
            Engine::General => Method::Quantifiers,
            Engine::Arithmetic | Engine::Algebra => Method::Integers,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Query {
    pub engine: Engine,
    pub script: String,
    /// Each unknown with its symbol and its width.
    pub unknowns: Vec<(Term, String, u32)>,
}

pub type Answer = Result<Option<Assignment>, Failure>;

pub fn version() -> &'static str {
    z3::full_version()
}

fn solver(engine: Engine) -> Solver {
    let tactics: &[&str] = match engine {
        Engine::General => return Solver::new(),
        Engine::Blast => &["qfbv"],
        Engine::Functions => &["simplify", "propagate-values", "solve-eqs", "smt"],
        Engine::Ackermann => &[
            "simplify",
            "propagate-values",
            "solve-eqs",
            "elim-uncnstr",
            "max-bv-sharing",
            "ackermannize_bv",
            "bit-blast",
            "sat",
        ],
        Engine::Floats => &["simplify", "fpa2bv", "propagate-values", "qfbv"],
        Engine::Arithmetic => &["simplify", "propagate-values", "solve-eqs", "smt"],
        Engine::Algebra => &["simplify", "propagate-values", "solve-eqs", "qfnra-nlsat"],
    };
    tactics
        .iter()
        .map(|name| Tactic::new(name))
        .reduce(|first, next| first.and_then(&next))
        .map_or_else(Solver::new, |all| all.solver())
}

fn value(model: &Model, engine: Engine, symbol: &str, width: u32) -> Option<UBig> {
    let text = match (width, engine) {
        (1, _) => {
            return model
                .eval(&Bool::new_const(symbol), true)?
                .as_bool()
                .map(UBig::from);
        }
        (_, Engine::Arithmetic | Engine::Algebra) => {
            let number: IBig = model
                .eval(&Int::new_const(symbol), true)?
                .to_string()
                .replace(['(', ' ', ')'], "")
                .parse()
                .ok()?;
            return Some(number.rem_euclid(IBig::ONE << width as usize));
        }
        _ => model.eval(&BV::new_const(symbol, width), true)?.to_string(),
    };
    UBig::from_str_with_radix_prefix(&text.replace('#', "0"))
        .ok()
        .map(|(bits, _)| bits)
}

fn resources(solver: &Solver) -> u64 {
    match solver.get_statistics().value("rlimit count") {
        Some(StatisticsValue::UInt(count)) => count.into(),
        Some(StatisticsValue::Double(count)) => count as u64,
        None => 0,
    }
}

impl Query {
    pub fn solve(&self, budget: &Budget) -> Answer {
        // What Z3 does depends on what its context has seen, and a counted run must repeat.
        if budget.is_counted() {
            z3::with_z3_config(&Config::new(), || self.solve_here(budget))
        } else {
            self.solve_here(budget)
        }
    }

    fn solve_here(&self, budget: &Budget) -> Answer {
        let (solver, mut limits) = (solver(self.engine), Params::new());
        solver.from_string(self.script.as_str());
        budget.spend(1)?;
        let capped = |amount: u128| u32::try_from(amount).unwrap_or(u32::MAX).max(1);
        budget
            .time_left()
            .inspect(|time| limits.set_u32("timeout", capped(time.as_millis())));
        budget.steps_left().inspect(|steps| {
            limits.set_u32(
                "rlimit",
                capped(u128::from(*steps) * u128::from(RESOURCES_PER_STEP)),
            )
        });
        // Z3 would otherwise take Ctrl-C for itself.
        limits.set_bool("ctrl_c", false);
        solver.set_params(&limits);
        let result = solver.check();
        if budget.is_counted() {
            _ = budget.spend(resources(&solver) / RESOURCES_PER_STEP);
        }
        match (
            result,
            (result == SatResult::Sat)
                .then(|| solver.get_model())
                .flatten(),
        ) {
            (SatResult::Unsat, _) => Ok(None),
            (_, Some(model)) => {
                let known = |(term, symbol, width): &(Term, String, u32)| {
                    Some((*term, value(&model, self.engine, symbol, *width)?))
                };
                Ok(Some(self.unknowns.iter().filter_map(known).collect()))
            }
            _ if solver
                .get_reason_unknown()
                .is_some_and(|reason| reason.contains("memory")) =>
            {
                Err(Failure::OutOfMemory)
            }
            _ => Err(Failure::Exhausted),
        }
    }
}

/// Solves each query on a thread of its own, and stops the others once `settles` accepts the answer of one.
pub fn race(
    queries: &[Query],
    budget: &Budget,
    settles: impl Fn(&Answer) -> bool,
) -> Option<(usize, Answer)> {
    let (answers, answered) = std::sync::mpsc::channel::<(usize, Answer)>();
    let over = Mutex::new(false);
    let is_over = || over.lock().map_or(true, |over| *over);
    std::thread::scope(|scope| {
        for (at, query) in queries.iter().enumerate() {
            let (answers, is_over) = (answers.clone(), &is_over);
            scope.spawn(move || {
                let context = Context::thread_local();
                let (handle, (finished, watched)) =
                    (context.handle(), std::sync::mpsc::channel::<()>());
                std::thread::scope(|inner| {
                    // An interrupt counts only during a check, so it is repeated until the check has ended.
                    inner.spawn(move || {
                        while watched.recv_timeout(std::time::Duration::from_millis(1))
                            == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
                        {
                            is_over().then(|| handle.interrupt());
                        }
                    });
                    _ = answers.send((at, query.solve_here(budget)));
                    drop(finished);
                });
            });
        }
        drop(answers);
        let winner = answered.iter().find(|(_, answer)| settles(answer));
        _ = over.lock().map(|mut over| *over = true);
        winner
    })
}
