//! Restricts the inputs that a query ranges over.

use crate::ir::Pair;
use crate::rung::evidence::Input;
use crate::rung::smt::Inputs;
use crate::solver::terms::{FALSE, Term, Terms};

/// The condition that `inputs` differs from each of `excluded`, in a lane that the pair uses. It
/// keeps the solver from finding a known counterexample again.
pub fn differs_from_all(
    terms: &mut Terms,
    inputs: &Inputs,
    pair: &Pair,
    excluded: &[Input],
) -> Term {
    let mut conditions = Vec::new();
    for input in excluded {
        let unused_lanes: Vec<usize> = pair.unused_lanes().collect();
        let constants = Inputs::given(terms, &pair.source, input).lanes;
        let mut differences = Vec::new();
        for (index, (lane, constant)) in inputs.lanes.iter().zip(constants).enumerate() {
            if unused_lanes.contains(&index) {
                continue;
            }
            differences.push(terms.distinct(lane.poison, constant.poison));
            if constant.poison == FALSE {
                differences.push(terms.distinct(lane.undef, constant.undef));
                if constant.undef == FALSE {
                    differences.push(terms.distinct(lane.bits, constant.bits));
                }
            }
        }
        conditions.push(terms.any(&differences));
    }
    terms.all(&conditions)
}
