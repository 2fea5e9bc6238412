//! Counts that are pinned both ways, so that a lost case fails as surely as an unannounced one.

use crate::support::pair_fixtures;
use std::collections::BTreeMap;

/// Compares with the lines of `counts.txt` that start with `group`.
pub fn assert_pinned(group: &str, actual: BTreeMap<String, usize>) {
    let lines = include_str!("counts.txt")
        .lines()
        .filter_map(|line| line.strip_prefix(group)?.trim_start().rsplit_once(' '));
    let pinned: BTreeMap<String, usize> = lines
        .map(|(name, count)| (name.into(), count.parse().unwrap()))
        .collect();
    assert_eq!(
        actual, pinned,
        "the counts differ from tests/suite/gates/counts.txt"
    );
}

#[test]
fn gate_3_the_fixtures_are_as_many_as_pinned() {
    let mut counts = BTreeMap::new();
    for fixture in pair_fixtures() {
        let (folder, verdict) = (
            fixture.path.split('/').nth(1).unwrap(),
            fixture.expected().split(' ').next().unwrap(),
        );
        *counts.entry(format!("{folder} {verdict}")).or_default() += 1;
    }
    assert_pinned("fixtures", counts);
}
