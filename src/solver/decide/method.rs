//! The names of the methods that can decide a goal.

use crate::solver::backend::Strategy;

/// How a goal or a pair of functions was decided, in order from cheapest to costliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// The two functions are the same, so no goal was built.
    Identical,
    /// The goal simplified to `false` as it was built.
    Terms,
    /// A sampled assignment satisfies the goal.
    Evaluation,
    Diagram,
    Cases,
    Integers,
    Bits,
    Functions,
    Floats,
    Quantifiers,
    /// This and the next are proof rules of the solver's callers, which pose many goals.
    Windows,
    Induction,
}

impl Method {
    /// The name of the step in `--stats`.
    pub fn name(self) -> &'static str {
        match self {
            Method::Identical => "identity",
            Method::Terms => "terms",
            Method::Evaluation => "evaluation",
            Method::Diagram => "decision diagram",
            Method::Cases => "case split",
            Method::Windows => "windows",
            Method::Induction => "induction",
            Method::Integers => "Z3 over integers",
            Method::Bits => "Z3",
            Method::Functions => "Z3 with functions",
            Method::Floats => "Z3 with floats",
            Method::Quantifiers => "Z3 with quantifiers",
        }
    }
}

/// The name in `--stats` of a race between strategies.
pub const RACE_STEP: &str = "Z3 on two cores";

impl From<Strategy> for Method {
    fn from(strategy: Strategy) -> Method {
        match strategy {
            Strategy::BitBlast | Strategy::Ackermann => Method::Bits,
            Strategy::Floats => Method::Floats,
            Strategy::Functions => Method::Functions,
            Strategy::Quantifiers => Method::Quantifiers,
            Strategy::Simplex | Strategy::Algebraic => Method::Integers,
        }
    }
}
