//! Small, sound analyses of one function, which need no solver.
//!
//! An analysis either shows that a fact holds on every run, or says nothing. So `false` means "not
//! shown", and never "violated".

mod block_order;
mod call_attributes;
mod effects;
mod exceptions;
mod implication;
mod initializes;
mod loops;
mod nonnull;
mod origins;
mod parallel;
mod purity;
mod ranges;

pub use block_order::BlockOrder;
pub use effects::Effects;
pub use exceptions::Catches;
pub use implication::{Implies, implies_writable};
pub use initializes::initializes;
pub use loops::Loops;
pub use nonnull::NonNull;
pub use parallel::has_independent_iterations;

pub use ranges::Interval;
