//! Writes files that let a user check a verdict without rungs: SMT-LIB queries, a program that
//! reproduces a counterexample, and a test fixture for a conflict between rungs.

mod fixture;
mod reproducer;
mod smt_files;

pub use fixture::{conflict_fixture, directives};
pub use reproducer::{Invisible, back_end_repro, repro};
pub use smt_files::{Queries, queries};

use crate::ir::Pair;
use crate::proof::verdict::{CheckDirection, Report};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub text: String,
}

/// Swaps the source and the target if `report` describes the backward direction of a check in both
/// directions.
fn in_reported_direction(pair: &Pair, report: &Report) -> Pair {
    match report.directions {
        Some(directions) if directions.shown == CheckDirection::Backward => pair.reversed(),
        _ => pair.clone(),
    }
}
