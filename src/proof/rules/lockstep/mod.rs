//! Proves a pair whose functions take the same steps, however long they are and however they loop.
//!
//! A *step* is a terminator, or an instruction that is not [movable]: a load, a store, a
//! call, a phi, a division and so on. Suppose that the functions have the same blocks, with the
//! same steps in each. If no step of the target adds an attribute, and each of its operands refines
//! the source's, then the target's run refines the source's by induction on the steps.
//! No loop invariant is needed.
//!
//! The operands are pure functions of earlier steps. So each one that differs is proved as a *small
//! pair*, which has neither loops nor memory accesses.
//!
//! [movable]: matching::is_movable

mod excerpt;
mod header;
mod matching;
mod steps;
mod values;

use crate::ir::Pair;
use crate::proof::verdict::{Report, Rule};
use crate::proof::{Proof, assumptions};
use matching::Matching;
use steps::Steps;

/// Decides a small pair, any of whose arguments may be partly undef. Gives `None` if no time is
/// left.
pub type Prover<'p> = &'p mut dyn FnMut(Pair) -> Option<Report>;

/// Returns a proof, with the number of small pairs in it. `None` says nothing about the pair.
pub fn prove(pair: &Pair, prover: Prover<'_>) -> Option<(Proof, usize)> {
    // This drops the target's claims that an analysis can prove.
    let pair = &crate::frontend::link::prepared(pair);
    let functions @ [source, _] = pair.functions();
    let blocks = matching::match_blocks(functions)?;
    if !header::claims_nothing(functions) {
        return None;
    }
    let steps = matching::match_steps(functions, &blocks)?;
    let mut checker = Steps::new(Matching::new(functions, &blocks, &steps)?, prover)?;
    let refines = steps.iter().all(|step| checker.instruction_refines(step))
        && blocks.iter().all(|both| checker.terminator_refines(*both));
    if !refines {
        return None;
    }
    let premises = checker.into_premises();
    let count = premises.len();
    let proof = Proof::new(Rule::Lockstep, Some(pair), assumptions::given_to(source));
    Some((Proof { premises, ..proof }, count))
}
