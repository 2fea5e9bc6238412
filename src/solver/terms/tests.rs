//! Every rule is proved by Z3, fires on its example and skips its near miss. The normal forms are held to the same.

use super::language::{Expression, Helpers, LanguageError, Meaning, Scope, parse};
use super::rules::{RULES, Rule};
use super::*;
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::Solver;
use std::time::Duration;

const WIDTHS: [u32; 4] = [1, 8, 13, 65];
const EXAMPLE_NUMBERS: [(&str, i64); 5] = [("k", 3), ("j", 2), ("h", 4), ("l", 1), ("i", 6)];

/// `constants` are the values of c, d and e. Without them, those are variables like the rest.
fn scope<'a>(
    terms: &mut Terms,
    helpers: &'a Helpers,
    width: u32,
    constants: Option<[UBig; 3]>,
    numbers: &[(&'a str, i64)],
) -> Scope<'a> {
    let mut names = vec![("W", Meaning::Number(width.into()))];
    for (name, width) in ["a", "b", "x", "y", "c", "d", "e"]
        .map(|name| (name, width))
        .into_iter()
        .chain([("p", 1), ("q", 1)])
    {
        names.push((name, Meaning::Term(terms.variable(name.into(), width))));
    }
    names.extend(
        ["c", "d", "e"]
            .into_iter()
            .zip(constants.into_iter().flatten())
            .map(|(name, bits)| (name, Meaning::Term(terms.constant(width, bits)))),
    );
    names.extend(
        numbers
            .iter()
            .map(|(name, number)| (*name, Meaning::Number(*number))),
    );
    Scope { helpers, names }
}

fn fires_on(rule: &Rule, term: &Expression) -> bool {
    let (mut terms, helpers) = (Terms::new(true), Helpers::default());
    scope(
        &mut terms,
        &helpers,
        8,
        Some([3u8, 5, 6].map(UBig::from)),
        &EXAMPLE_NUMBERS,
    )
    .term(&mut terms, term)
    .unwrap();
    terms.fired.contains(&&*rule.name)
}

fn rules() -> impl Iterator<Item = &'static Rule> {
    RULES.by_operator.values().flatten()
}

#[test]
fn each_rule_fires_on_its_example() {
    for rule in rules() {
        assert!(
            fires_on(
                rule,
                rule.clauses
                    .get("example")
                    .map_or(&rule.pattern, |own| &own[0])
            ),
            "{}",
            rule.name
        );
    }
}

#[test]
fn each_rule_skips_its_near_miss() {
    for rule in rules() {
        assert!(
            !fires_on(rule, &rule.clauses["near-miss"][0]),
            "{}",
            rule.name
        );
    }
}

fn z3_finds_no_solution(solver: &mut Solver<'_>, goal: Term) -> bool {
    assert!(!solver.shortcuts);
    solver
        .solve(goal, &Budget::of_time(Duration::from_secs(120)))
        .is_unsat()
}

/// The condition for the rule to be wrong at these parameters, unless it cannot be built with them.
fn counterexample(
    terms: &mut Terms,
    rule: &Rule,
    width: u32,
    constant: Option<&UBig>,
    numbers: &[(&'static str, i64)],
) -> Result<Term, LanguageError> {
    let helpers = Helpers::default();
    let mut scope = scope(
        terms,
        &helpers,
        width,
        constant.map(|bits| [bits.clone(), bits.clone(), bits.clone()]),
        numbers,
    );
    let mut facts = Vec::new();
    for condition in rule.clauses.get("when").into_iter().flatten() {
        // A known bit is a fact about the operand, which here is a variable.
        let text = condition.to_string();
        let natural = text
            .strip_prefix("(< 0 (spare-bits ")
            .and_then(|rest| scope.get(&rest[..1]));
        facts.push(match natural {
            Some(Meaning::Term(operand)) => {
                let sign = terms.extract(width - 1, 1, operand);
                terms.not(sign)
            }
            _ => scope.condition(terms, condition)?,
        });
    }
    let (pattern, result) = (
        scope.term(terms, &rule.pattern)?,
        scope.term(terms, &rule.result)?,
    );
    facts.push(terms.distinct(pattern, result));
    Ok(terms.all(&facts))
}

#[test]
fn z3_proves_each_rule_at_four_widths() {
    for (rule, width) in rules().flat_map(|rule| WIDTHS.map(|width| (rule, width))) {
        let mut stats = Stats::default();
        let mut solver = Solver::new(false, 1, &mut stats);
        // A constant stays a variable, except where Z3 would have to reason about a wide product of two of them.
        let text = rule.pattern.to_string();
        let enumerates = text.ends_with(" c)")
            && ["mulo", "div", "rem"]
                .iter()
                .any(|hard| text.contains(hard));
        let powers = [0, 1, width / 2, width - 1].map(fold::power);
        let near = powers
            .iter()
            .flat_map(|bits| {
                [
                    bits.clone(),
                    fold::negated(&fold::truncated(bits.clone(), width), width),
                ]
            })
            .chain([0u8, 3].map(UBig::from));
        let constants = match width {
            _ if !enumerates => vec![None],
            ..=8 => (0..1u32 << width).map(|bits| Some(bits.into())).collect(),
            _ => near.map(Some).collect(),
        };
        let last = i64::from(width) - 1;
        let ranges = [
            (0, 0),
            (last, 0),
            (last, last),
            (last / 2, 0),
            (last / 2, last / 4),
            (last + 2, 0),
            (last + 1, last + 1),
            (2 * last + 1, last + 1),
        ];
        let mut wrong = Vec::new();
        for constant in &constants {
            for (high, low) in &ranges[..if text.contains("extract") {
                ranges.len()
            } else {
                1
            }] {
                let numbers = [
                    ("k", 3),
                    ("j", last.min(2)),
                    ("h", *high),
                    ("l", *low),
                    ("i", last),
                ];
                wrong.extend(counterexample(
                    &mut solver.terms,
                    rule,
                    width,
                    constant.as_ref(),
                    &numbers,
                ));
            }
        }
        assert!(
            !wrong.is_empty(),
            "{} was not built at width {width}",
            rule.name
        );
        for goal in wrong {
            assert!(
                z3_finds_no_solution(&mut solver, goal),
                "{} at width {width}",
                rule.name
            );
        }
    }
}

/// Equal by a normal form or by known bits, and a near miss of the second.
const IDENTITIES: [(&str, &str, &str, &str); 9] = [
    (
        "sums",
        "(bvsub (bvadd a b) (bvsub b x))",
        "(bvadd x a)",
        "(bvsub x a)",
    ),
    (
        "products",
        "(bvmul (bvadd a one) (bv 3 W))",
        "(bvadd (bvshl a one) (bvadd a (bv 3 W)))",
        "(bvadd (bvshl a one) (bv 3 W))",
    ),
    (
        "complement",
        "(bvneg (bvnot a))",
        "(bvadd a one)",
        "(bvsub a one)",
    ),
    (
        "shift",
        "(bvshl (bvadd a a) (bv 2 W))",
        "(bvmul a (bv 8 W))",
        "(bvmul a (bv 4 W))",
    ),
    (
        "remainder",
        "(bvadd (bvurem a (bv 1 W)) a)",
        "(bvudiv a one)",
        "(bvudiv a b)",
    ),
    (
        "low mask",
        "(bvand a (bv 7 W))",
        "(bvsub a (bvshl (bvlshr a (bv 3 W)) (bv 3 W)))",
        "(bvsub a (bvshl (bvlshr a (bv 2 W)) (bv 2 W)))",
    ),
    (
        "logic",
        "(bvand (bvor a b) (bvnot (bvand a b)))",
        "(bvxor b a)",
        "(bvor b a)",
    ),
    (
        "comparison",
        "(= (bvadd a x) (bvadd b x))",
        "(= b a)",
        "(= b x)",
    ),
    (
        "known bits",
        "(bvult (bvlshr a (bv 4 W)) (bvor b smin))",
        "true",
        "(bvult (bvlshr a b) (bvor b smin))",
    ),
];

#[test]
fn each_normal_form_is_proved_fires_and_skips_a_near_miss() {
    let helpers = Helpers::default();
    for (name, left, right, miss) in IDENTITIES {
        let sides = parse(&format!("{left} {right} {miss}")).unwrap();
        for width in &WIDTHS[1..] {
            let mut stats = Stats::default();
            let mut solver = Solver::new(false, 1, &mut stats);
            let [plain, simplified] = [&mut solver.terms, &mut Terms::new(true)].map(|terms| {
                let mut scope = scope(terms, &helpers, *width, None, &[]);
                sides
                    .iter()
                    .map(|side| scope.term(terms, side).unwrap())
                    .collect::<Vec<_>>()
            });
            assert!(
                simplified[0] == simplified[1] && simplified[0] != simplified[2],
                "{name} at width {width}"
            );
            let differ = solver.terms.distinct(plain[0], plain[1]);
            assert!(
                z3_finds_no_solution(&mut solver, differ),
                "{name} at width {width}"
            );
        }
    }
}

#[test]
fn a_malformed_expression_is_an_error_and_no_panic() {
    let (mut terms, helpers) = (Terms::new(true), Helpers::default());
    for (text, complaint) in [
        ("(bvadd a p)", "widths"),
        ("(bvfoo a b)", "not defined"),
        ("(extract 8 0 a)", "widths"),
        ("(poison a)", "malformed"),
    ] {
        let form = parse(text).unwrap().remove(0);
        let mistake = scope(&mut terms, &helpers, 8, None, &[])
            .term(&mut terms, &form)
            .unwrap_err();
        assert!(mistake.to_string().contains(complaint), "{mistake}");
    }
}
