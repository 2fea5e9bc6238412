//! Why a function could not be encoded, or a query about it could not be decided.

use crate::runtime::budget::Exhausted;
use crate::solver::terms::language::LanguageError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the budget ran out")]
    Exhausted,
    #[error("the solver ran out of memory")]
    OutOfMemory,
    #[error("too many reads of undef")]
    TooManyReads,
    #[error("only an approximation could be decided")]
    Approximation,
    #[error("a mistake in the encodings: {0}")]
    Encoding(#[from] LanguageError),
}

impl From<Exhausted> for Failure {
    fn from(_: Exhausted) -> Failure {
        Failure::Exhausted
    }
}
