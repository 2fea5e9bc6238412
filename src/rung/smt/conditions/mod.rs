//! Builds verification conditions from encoded functions, and reads their solutions. It decides
//! nothing.
//!
//! A *goal* is a one-bit term that holds just when something is wrong, so an unsatisfiable goal is
//! a proof. A *violation* is one disjunct of a goal, such as "lane 2 of the result differs".

mod candidate;
mod choices;
mod comparison;
mod coverage;
mod domain;
mod goals;

mod parts;
mod problem;
mod question;
mod vacuity;

pub use choices::with_witnesses;
pub use comparison::Comparison;
pub use domain::differs_from_all;
pub use goals::Goals;

pub use problem::{Problem, Solution};
pub use question::Question;
pub use vacuity::defined_run;
