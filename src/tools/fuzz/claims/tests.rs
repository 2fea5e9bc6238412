//! Tests that the generators write valid IR, and that a run which decides little does not count.

use super::*;
use crate::Module;
use std::collections::{BTreeMap, HashSet};

fn campaign(seed: u64) -> Campaign {
    Campaign {
        seed,
        count: 0,
        kinds: KINDS.iter().collect(),
        options: Options::default(),
        scratch: PathBuf::new(),
    }
}

fn rounds(rounds: u64) -> impl Iterator<Item = Planted> {
    let campaign = campaign(1);
    (0..rounds * KINDS.len() as u64).map(move |number| campaign.case(number))
}

#[test]
fn every_module_verifies_and_every_false_claim_changes_it() {
    // At most one error is kept for each kind.
    let mut faults = BTreeMap::new();
    for Planted {
        kind,
        holds,
        program,
        ..
    } in rounds(60)
    {
        assert!(
            holds || program.old != program.new,
            "{}:\n{}",
            kind.name,
            program.old
        );
        for text in [&program.old, &program.new]
            .into_iter()
            .chain(&program.pair)
        {
            if let Err(error) = Module::parse("generated", text) {
                faults.insert(kind.name, format!("{}: {error}\n{text}\n", kind.name));
            }
        }
    }
    assert!(
        faults.is_empty(),
        "{}",
        faults.into_values().collect::<String>()
    );
}

#[test]
fn each_kind_takes_each_of_its_routes_as_a_false_claim_and_as_a_correct_variant() {
    let seen: HashSet<_> = rounds(12)
        .map(|case| (case.kind.name, case.route.name(), case.holds))
        .collect();
    assert_eq!(
        seen.len(),
        KINDS
            .iter()
            .map(|kind| 2 * kind.routes.len())
            .sum::<usize>()
    );
}

#[test]
fn a_seed_decides_the_programs() {
    let programs = |seed| {
        (0..100)
            .map(|number| campaign(seed).case(number).program)
            .collect::<Vec<_>>()
    };
    assert!(programs(1) == programs(1) && programs(1) != programs(2));
}

#[test]
fn a_run_counts_only_if_it_has_every_kind_and_decides() {
    let counts = |count: u64, outcome: fn(&Planted) -> Outcome| {
        let mut totals = Totals::new(&campaign(1).kinds);
        for case in rounds(count) {
            totals.add(&case, &outcome(&case));
        }
        totals.counts
    };
    let right = |case: &Planted| {
        if case.holds {
            Outcome::Passed
        } else {
            Outcome::Refuted
        }
    };
    assert!(counts(2, right));
    // In one round, a quarter of the kinds have only their correct variant.
    assert!(!counts(1, right));
    assert!(!counts(2, |case| if case.holds {
        Outcome::Undecided
    } else {
        Outcome::Refuted
    }));
    assert!(!counts(2, |case| if case.holds {
        Outcome::Passed
    } else {
        Outcome::Undecided
    }));
}

#[test]
fn a_false_pass_and_a_false_alarm_are_failures() {
    for case in rounds(1) {
        assert_eq!(case.failure(&Outcome::Passed).is_none(), case.holds);
        assert_eq!(case.failure(&Outcome::Refuted).is_some(), case.holds);
        assert_eq!(case.failure(&Outcome::Undecided), None);
    }
}

#[test]
fn a_pinned_case_has_the_files_that_its_command_names() {
    for case in rounds(1) {
        let folder = tempfile::tempdir().unwrap();
        case.pin(folder.path(), "a false claim passes").unwrap();
        let note = std::fs::read_to_string(folder.path().join("failure.txt")).unwrap();
        let files: Vec<_> = note
            .split_whitespace()
            .filter(|word| word.ends_with(".ll") || *word == "./opt")
            .collect();
        assert!(
            !files.is_empty() && files.iter().all(|file| folder.path().join(file).is_file()),
            "{note}"
        );
    }
}
