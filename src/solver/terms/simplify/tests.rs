//! Each rewrite rule is proved by the back end, fires on its example and skips its near miss. So
//! does an example of each normal form.

use super::rules::{RULES, Rule};
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::Solver;
use crate::solver::terms::language::{Expression, Helpers, LanguageError, Meaning, Scope, parse};
use crate::solver::terms::{Term, Terms, fold};
use dashu_int::UBig;
use std::time::Duration;

const WIDTHS: [u32; 4] = [1, 8, 13, 65];

/// Values for the numbers that patterns use: `k` and `j` for extensions, and `h`, `l` and `i` for
/// the bounds of an `extract`.
type Numbers = [(&'static str, i64); 5];
const EXAMPLE_NUMBERS: Numbers = [("k", 3), ("j", 2), ("h", 4), ("l", 1), ("i", 6)];

/// Binds every name that a pattern may use. `constants` are the values of `c`, `d` and `e`, which
/// are otherwise variables.
fn scope<'a>(
    terms: &mut Terms,
    helpers: &'a Helpers,
    width: u32,
    constants: Option<[UBig; 3]>,
    numbers: &[(&'a str, i64)],
) -> Scope<'a> {
    let mut names = vec![("W", Meaning::Number(width.into()))];
    for name in ["a", "b", "x", "y", "c", "d", "e"] {
        names.push((name, terms.variable(name.into(), width).into()));
    }
    for name in ["p", "q"] {
        names.push((name, terms.variable(name.into(), 1).into()));
    }
    for (name, bits) in std::iter::zip(["c", "d", "e"], constants.into_iter().flatten()) {
        names.push((name, terms.constant(width, bits).into()));
    }
    for &(name, number) in numbers {
        names.push((name, Meaning::Number(number)));
    }
    Scope { helpers, names }
}

fn fires_on(rule: &Rule, expression: &Expression) -> bool {
    let mut terms = Terms::new(true);
    let helpers = Helpers::default();
    let constants = Some([3u8, 5, 6].map(UBig::from));
    let mut scope = scope(&mut terms, &helpers, 8, constants, &EXAMPLE_NUMBERS);
    scope.term(&mut terms, expression).unwrap();
    terms.simplifier.fired.contains(&&*rule.name)
}

fn rules() -> impl Iterator<Item = &'static Rule> {
    RULES.by_operator.values().flatten()
}

#[test]
fn each_rule_fires_on_its_example() {
    for rule in rules() {
        let example = match rule.clauses.get("example") {
            Some(arguments) => &arguments[0],
            None => &rule.pattern,
        };
        assert!(fires_on(rule, example), "{}", rule.name);
    }
}

#[test]
fn each_rule_skips_its_near_miss() {
    for rule in rules() {
        let near_miss = &rule.clauses["near-miss"][0];
        assert!(!fires_on(rule, near_miss), "{}", rule.name);
    }
}

/// The solver must have no shortcuts, so that the proof does not rest on the rules under test.
fn backend_proves_unsat(solver: &mut Solver<'_>, goal: Term) -> bool {
    assert!(!solver.shortcuts);
    let budget = Budget::of_time(Duration::from_secs(120));
    solver.solve(goal, &budget).is_unsat()
}

/// The condition that a rule is wrong with these parameters. It is an error if the rule cannot be
/// built with them.
fn counterexample(
    terms: &mut Terms,
    rule: &Rule,
    width: u32,
    constant: Option<&UBig>,
    numbers: &Numbers,
) -> Result<Term, LanguageError> {
    let helpers = Helpers::default();
    let constants = constant.map(|bits| [bits; 3].map(UBig::clone));
    let mut scope = scope(terms, &helpers, width, constants, numbers);
    let mut facts = Vec::new();
    for condition in rule.conditions() {
        // No bit of a variable is known, so `(< 0 (spare-bits a))` is read as `a >= 0`.
        let text = condition.to_string();
        let non_negative = text
            .strip_prefix("(< 0 (spare-bits ")
            .and_then(|rest| scope.get(&rest[..1]));
        facts.push(match non_negative {
            Some(Meaning::Term(operand)) => {
                let sign = terms.extract(width - 1, 1, operand);
                terms.not(sign)
            }
            _ => scope.condition(terms, condition)?,
        });
    }
    let pattern = scope.term(terms, &rule.pattern)?;
    let result = scope.term(terms, &rule.result)?;
    facts.push(terms.distinct(pattern, result));
    Ok(terms.all(&facts))
}

/// The values of `c` at which a rule is proved. `None` leaves it a variable, which is too hard for
/// the back end if it is a factor or a divisor.
fn constants_to_try(rule: &Rule, width: u32) -> Vec<Option<UBig>> {
    let pattern = rule.pattern.to_string();
    let is_hard = |name: &&str| pattern.contains(name);
    if !pattern.ends_with(" c)") || !["mulo", "div", "rem"].iter().any(is_hard) {
        return vec![None];
    }
    if width <= 8 {
        return (0..1u32 << width).map(|bits| Some(bits.into())).collect();
    }
    [0, 1, width / 2, width - 1]
        .map(fold::power)
        .into_iter()
        .flat_map(|power| [power.clone(), fold::negated(&power, width)])
        .chain([0u8, 3].map(UBig::from))
        .map(Some)
        .collect()
}

/// The numbers at which a rule is proved. Some of the ranges reach into an extension or into the
/// high part of a concatenation.
fn numbers_to_try(rule: &Rule, width: u32) -> Vec<Numbers> {
    let last = i64::from(width) - 1;
    let mut ranges = vec![(0, 0)];
    if rule.pattern.to_string().contains("extract") {
        ranges.extend([
            (last, 0),
            (last, last),
            (last / 2, 0),
            (last / 2, last / 4),
            (last + 2, 0),
            (last + 1, last + 1),
            (2 * last + 1, last + 1),
        ]);
    }
    let j = last.min(2);
    let numbers = |(h, l)| [("k", 3), ("j", j), ("h", h), ("l", l), ("i", last)];
    ranges.into_iter().map(numbers).collect()
}

#[test]
fn z3_proves_each_rule_at_four_widths() {
    for (rule, width) in rules().flat_map(|rule| WIDTHS.map(|width| (rule, width))) {
        let name = &rule.name;
        let mut stats = Stats::default();
        let mut solver = Solver::new(false, 1, &mut stats);
        let mut goals = Vec::new();
        for constant in constants_to_try(rule, width) {
            for numbers in numbers_to_try(rule, width) {
                let terms = &mut solver.terms;
                if let Ok(goal) = counterexample(terms, rule, width, constant.as_ref(), &numbers) {
                    goals.push(goal);
                }
            }
        }
        assert!(!goals.is_empty(), "{name} was not built at width {width}");
        for goal in goals {
            let is_proved = backend_proves_unsat(&mut solver, goal);
            assert!(is_proved, "{name} at width {width}");
        }
    }
}

/// A name, two expressions that a normal form or known bits make the same term, and a near miss.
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
                backend_proves_unsat(&mut solver, differ),
                "{name} at width {width}"
            );
        }
    }
}

#[test]
fn a_malformed_expression_is_an_error_and_no_panic() {
    let mut terms = Terms::new(true);
    let helpers = Helpers::default();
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
