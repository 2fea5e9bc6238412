//! Solver variables that are reused when a pair is encoded again under a revised loop invariant.

use crate::solver::facts::Context;
use crate::solver::terms::{Term, Terms};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// Variables that successive encodings of one pair share by name. A verification condition that a
/// revised invariant does not affect is then the same term as before, and need not be proved again.
#[derive(Default)]
pub struct Unknowns {
    named: RefCell<FxHashMap<(String, u32), Term>>,
    /// The empty set of assumed facts from which each encoding starts. It carries cached analyses
    /// of terms, so that they are not repeated.
    pub context: Context,
}

impl Unknowns {
    /// The variable with this name and width, which is created on first use.
    pub fn get(&self, terms: &mut Terms, name: String, width: u32) -> Term {
        *self
            .named
            .borrow_mut()
            .entry((name.clone(), width))
            .or_insert_with(|| terms.variable(name, width))
    }
}
