//! Mutation of `encodings/`: dropping or flipping any one clause must change what some fixture
//! gets.

use crate::support::*;
use rungs::internals::{self, Encodings, Expression};
use rungs::{Rung, Verdict};

/// In SMT-LIB, `bvsdiv` of a number that is not negative by zero is -1. That is below the unsigned
/// range, so the `overflow` clause makes the same inputs undefined.
const EQUIVALENT: [&str; 1] = ["llvm.udiv.fix: drop (ub division-by-zero (= b zero))"];

fn flipped(expression: &Expression) -> Expression {
    Expression::List(vec![Expression::Name("bvnot".into()), expression.clone()])
}

/// Each mutant of a top-level form, with what was done to it.
fn mutants(form: &Expression) -> Vec<(String, Expression)> {
    let items = form.items();
    let with = |at: usize, new: Option<Expression>| {
        Expression::List(
            items[..at]
                .iter()
                .cloned()
                .chain(new)
                .chain(items[at + 1..].iter().cloned())
                .collect(),
        )
    };
    if form.call().unwrap().0 == "define" {
        return vec![("flip the body".into(), with(2, Some(flipped(&items[2]))))];
    }
    let mut found = Vec::new();
    for (at, clause) in items.iter().enumerate().skip(4) {
        found.push((format!("drop {clause}"), with(at, None)));
        let terms = match clause.call().unwrap() {
            ("value", values) => 1..1 + values.len(),
            ("choice", _) => 0..0,
            _ => clause.items().len() - 1..clause.items().len(),
        };
        for place in terms {
            let mut parts = clause.items().to_vec();
            parts[place] = flipped(&parts[place]);
            found.push((
                format!("flip part {place} of {clause}"),
                with(at, Some(Expression::List(parts))),
            ));
        }
    }
    found
}

#[test]
#[ignore = "slow: scripts/release runs it"]
fn every_mutant_of_the_encodings_is_caught() {
    let (forms, fixtures) = (Encodings::forms().unwrap(), fixtures());
    let (mut total, mut by_verdict, mut survivors) = (0, 0, Vec::new());
    for (at, form) in forms.iter().enumerate() {
        let name = form.items()[1].to_string();
        let word = name
            .strip_prefix("icmp.")
            .or(name.strip_prefix("fcmp."))
            .unwrap_or(&name)
            .to_string();
        for (change, mutant) in mutants(form) {
            let mut forms = forms.clone();
            forms[at] = mutant;
            let encodings = Encodings::new(forms).unwrap().into();
            let check = |fixture: &crate::support::Fixture| {
                let options = fixture.options(&options(&[Rung::Model, Rung::Smt]));
                internals::check_with_encodings(&fixture.case(), &options, &encodings)
            };
            let relevant = fixtures.iter().filter(|fixture| {
                fixture.path.split('/').nth(1) != Some("widths")
                    && (name.starts_with('(') || fixture.text.contains(&word))
            });
            let caught =
                relevant
                    .map(|fixture| (fixture, check(fixture)))
                    .find_map(|(fixture, report)| {
                        let is_malformed = report.rungs.iter().any(|rung| {
                            rung.name == Rung::Smt
                                && rung.detail.starts_with("a mistake in the encodings")
                        });
                        (is_malformed || stated(&report) != fixture.expected())
                            .then_some(report.verdict == Verdict::Conflict)
                    });
            total += 1;
            by_verdict += usize::from(caught == Some(true));
            survivors.extend(caught.is_none().then(|| format!("{name}: {change}")));
        }
    }
    println!(
        "{total} mutants: {by_verdict} caught as a conflict, {} as malformed, {} survive",
        total - by_verdict - survivors.len(),
        survivors.len()
    );
    assert_eq!(survivors, EQUIVALENT);
}
