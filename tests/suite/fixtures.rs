//! Every fixture gets the verdict that it states.

use crate::support::*;
use rungs::{Outcome, Rung, Verdict, internals};
use std::collections::BTreeMap;

#[test]
fn gate_3_every_fixture_gets_its_verdict_on_each_rung() {
    let fixtures = fixtures();
    let reports = in_parallel(&fixtures, |fixture| {
        let is_compiled = fixture
            .states("clang")
            .map_or(fixture.is_sampled(), |stated| stated == "declines");
        let mut options = options(if is_compiled {
            &[Rung::Clang, Rung::Model, Rung::Smt]
        } else {
            &[Rung::Model, Rung::Smt]
        });
        // Counted, so that which rung decides what is the same on every machine.
        options.budget = Some(2_000_000);
        (options.rungs.len(), fixture.check(&options))
    });
    assert!(reports.iter().filter(|(asked, _)| *asked == 3).count() > fixtures.len() / 10);
    let mut runs: BTreeMap<String, usize> = BTreeMap::new();
    for (fixture, (asked, report)) in fixtures.iter().zip(reports) {
        assert_eq!(
            stated(&report),
            fixture.expected(),
            "{}: {report:?}",
            fixture.path
        );
        assert_eq!(
            (report.rungs.len(), &report.findings),
            (asked, &Vec::new()),
            "{}",
            fixture.path
        );
        for rung in report.rungs {
            let declines = rung.name == Rung::Clang && fixture.states("clang") == Some("declines");
            assert_eq!(
                rung.outcome == Outcome::Declined,
                declines,
                "{}: {rung:?}",
                fixture.path
            );
            let is_excused = rung.name == Rung::Smt && fixture.states("needs") == Some("model");
            assert!(
                rung.outcome != Outcome::Unknown
                    || report.verdict == Verdict::Unknown
                    || is_excused,
                "{}: {rung:?}",
                fixture.path
            );
            if rung.name != Rung::Clang {
                let decided = if matches!(rung.outcome, Outcome::Proved | Outcome::Refuted) {
                    "decided"
                } else {
                    "ran"
                };
                *runs.entry(format!("{} {decided}", rung.name)).or_default() += 1;
            }
        }
    }
    crate::gates::counts::assert_pinned("rung", runs);
}

#[test]
fn the_default_rungs_give_the_same_verdicts_with_and_without_simplification() {
    for fixture in fixtures() {
        // Counted, since under the clock a loaded machine can end one of the solver's short turns.
        // A check that cannot end takes whatever it is given.
        let brief = |is_brief: bool| {
            let mut options = options(&[]);
            options.budget = Some(if is_brief { 500_000 } else { 20_000_000 });
            options
        };
        let (is_bounded, is_too_hard) = (
            fixture.expected() == "bounded",
            fixture.states("needs") == Some("simplification"),
        );
        assert_eq!(
            stated(&fixture.check(&brief(is_bounded))),
            fixture.expected(),
            "{}",
            fixture.path
        );
        if !fixture.is_sampled() {
            continue;
        }
        let plain = fixture.check(&internals::without_simplification(brief(
            is_bounded || is_too_hard,
        )));
        let is_excused =
            is_too_hard && matches!(plain.verdict, Verdict::Bounded | Verdict::Unknown);
        assert!(
            is_excused || stated(&plain) == fixture.expected(),
            "{} without simplification: {plain:?}",
            fixture.path
        );
    }
}

#[test]
fn pinned_conflicts_stay_fixed() {
    let mut options = options(&[Rung::Clang, Rung::Model, Rung::Smt]);
    options.budget = Some(2_000_000);
    let pinned = fixtures_under("fixtures/conflicts");
    assert!(!pinned.is_empty());
    for fixture in pinned {
        let mut verdicts = std::collections::BTreeSet::new();
        for options in [
            &options,
            &internals::without_simplification(options.clone()),
            &crate::support::options(&[]),
        ] {
            let report = fixture.check(&internals::without_identity_shortcut(options.clone()));
            assert!(
                matches!(
                    report.verdict,
                    Verdict::Proved | Verdict::Refuted | Verdict::Bounded
                ),
                "{}: {:?}",
                fixture.path,
                report.reason
            );
            verdicts.insert(report.verdict);
        }
        assert_eq!(verdicts.len(), 1, "{}", fixture.path);
    }
}

#[test]
fn each_listed_departure_of_compiled_code_is_still_there() {
    let table = std::fs::read_to_string(format!("{ROOT}/FINDINGS.md")).unwrap();
    let listed = fixtures_under("fixtures/conflicts")
        .into_iter()
        .filter(|fixture| {
            table.contains(&format!(
                "| `{}` |",
                &fixture.path["fixtures/conflicts/".len()..]
            ))
        });
    let findings: Vec<_> = listed
        .map(|fixture| {
            (
                fixture.check(&options(&[Rung::Clang])).findings,
                fixture.path,
            )
        })
        .collect();
    assert!(
        findings.len() >= 5
            && findings
                .iter()
                .all(|(findings, _)| findings.first().is_some_and(|text| text.contains("since"))),
        "{findings:#?}"
    );
}

#[test]
fn each_benchmark_pair_is_decided_by_its_stated_step() {
    let lines = run("rungs check --format json --stats --budget 20000000 benches/pairs").lines();
    let pairs = fixtures_under("benches/pairs");
    assert_eq!(lines.len(), pairs.len());
    for (pair, line) in pairs.iter().zip(lines) {
        assert_eq!(
            (
                line["verdict"].as_str(),
                line["stats"]["decided_by"].as_str()
            ),
            (pair.states("expect"), pair.states("decided by")),
            "{}",
            pair.path
        );
    }
}
