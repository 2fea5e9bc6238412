//! The quantifiers in front of a goal.

use super::terms::Term;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantifier {
    ForAll,
    Exists,
}

/// Quantifiers with the variables that they bind, outermost first. A variable that the prefix does
/// not bind is free: a satisfying assignment gives its value.
pub type Prefix = [(Quantifier, Vec<Term>)];
