//! Tests that the fuzzer covers what rungs models, and that it finds a fault planted in a rung.

use super::*;
use crate::ir::{Definition, Flag, Mode, Op, VectorOp};
use crate::proof::PlantedFaults;
use crate::search::tests::{with_wrong_shift, without_nsw};
use fastrand::Rng;
use std::collections::HashSet;

#[test]
fn generated_functions_are_valid_and_use_every_operation_and_flag() {
    let mut seen = HashSet::new();
    let mut names = HashSet::new();
    for seed in 0..12_000 {
        let features: &[Feature] = if seed % 2 == 0 {
            &[]
        } else {
            &[Feature::Floats, Feature::Vectors]
        };
        let function = generate::function(&mut Rng::with_seed(seed), features);
        let text = Function::module_text(&[("src", &function)]);
        assert!(
            reduce::case_of("generated", &function, &function)
                .is_some_and(|case| case.pair().is_some()),
            "{text}"
        );
        for value in &function.values {
            names.extend(
                value
                    .definition
                    .flags()
                    .iter()
                    .map(|flag| flag.name().to_string()),
            );
            if let Definition::Vector(vector) = &value.definition {
                names.insert(vector.op.name());
            }
            if let Definition::Compute(compute) = &value.definition {
                names.insert(format!("{:?}", compute.mode));
                seen.insert((compute.op, None));
                seen.extend(compute.flags.iter().map(|flag| (compute.op, Some(flag))));
            }
        }
    }
    let wanted = Op::ALL.iter().flat_map(|op| {
        op.flags()
            .iter()
            .copied()
            .map(Some)
            .chain([None])
            .map(|flag| (*op, flag))
    });
    let missing: Vec<_> = wanted
        .filter(|op_and_flag| !seen.contains(op_and_flag))
        .collect();
    assert_eq!(missing, []);
    // Some are never generated. `Steps` and `VScale` have no operand, and compiled code has no
    // `vscale`.
    let moves = VectorOp::all().filter(|op| {
        !matches!(
            op,
            VectorOp::Interleave(3..)
                | VectorOp::Deinterleave(3..)
                | VectorOp::Steps
                | VectorOp::VScale
        )
    });
    let wanted = moves
        .map(VectorOp::name)
        .chain(Flag::ALL.map(|flag| flag.name().into()))
        .chain(Mode::ALL.map(|mode| format!("{mode:?}")));
    let missing: Vec<_> = wanted.filter(|name| !names.contains(name)).collect();
    assert_eq!(missing, Vec::<String>::new());
}

/// Fuzzes with a fault planted in a rung, and returns the fixture for the first conflict.
fn first_conflict(planted: PlantedFaults) -> String {
    let options = Options {
        rungs: vec![Rung::Model, Rung::Smt],
        budget: Some(300_000),
        ..Options::default()
    };
    let campaign = Campaign {
        seed: 1,
        count: 2000,
        features: Vec::new(),
        options,
    };
    let check = |case: &Case, options: &Options| search::check_with_faults(case, options, &planted);
    let conflict = (0..campaign.units()).find_map(|unit| {
        let (opened, _) = campaign.open(unit);
        opened
            .iter()
            .find_map(|pair| campaign.run_with(pair, &check).conflict)
    });
    conflict.expect("the fault is found").text
}

#[test]
#[ignore = "slow: scripts/release runs it"]
fn a_fault_planted_in_either_rung_is_found_and_reduced() {
    for (planted, culprit) in [(without_nsw(), " nsw "), (with_wrong_shift(), "ashr")] {
        let pinned = first_conflict(planted);
        assert!(
            pinned.contains(culprit) && pinned.matches(" = ").count() <= 8,
            "{pinned}"
        );
    }
}
