//! The names of the methods that can decide a goal.

use crate::solver::backend::{BACKEND, Strategy};
use std::borrow::Cow;

/// How a goal was decided, in order from cheapest to costliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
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
}

impl Method {
    /// The name of the step in `--stats`.
    pub fn name(self) -> Cow<'static, str> {
        let backend = BACKEND.name();
        match self {
            Method::Terms => "terms".into(),
            Method::Evaluation => "evaluation".into(),
            Method::Diagram => "decision diagram".into(),
            Method::Cases => "case split".into(),
            Method::Integers => format!("{backend} over integers").into(),
            Method::Bits => backend.into(),
            Method::Functions => format!("{backend} with functions").into(),
            Method::Floats => format!("{backend} with floats").into(),
            Method::Quantifiers => format!("{backend} with quantifiers").into(),
        }
    }
}

/// The name in `--stats` of a race between strategies.
pub fn race_step() -> String {
    format!("{} on two cores", BACKEND.name())
}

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
