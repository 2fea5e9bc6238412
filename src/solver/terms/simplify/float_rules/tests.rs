//! Each float rule fires on its example, is proved there by the back end, and skips its near miss.

use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::Answer;
use crate::solver::decide::Solver;
use crate::solver::terms::language::{self, Helpers, Scope, parse};
use crate::solver::terms::{Term, Terms};
use std::collections::BTreeSet;
use std::time::Duration;

/// The name of each rule, an example and a near miss.
///
/// `a`, `b` and `c` are floats of 6 bits with a precision of 3, in which `(bv 12 6)` is 1.0 and
/// `(bv 32 6)` is the sign bit. `i` and `j` are 3-bit integers, and `p` is a condition.
const RULES: [(&str, &str, &str); 18] = [
    (
        "nan-bits-do-not-matter",
        "(fp.sqrt 3 (bvxor (ite p (fp.convert 3 a 6 3) b) (bv 32 6)))",
        "(fp.sqrt 3 (bvxor (fp.convert 3 a 6 3) (bv 16 6)))",
    ),
    ("add-to-itself", "(fp.add 3 a a)", "(fp.add 3 a b)"),
    (
        "add-minus-zero",
        "(fp.add 3 a (bv 32 6))",
        "(fp.add 3 a (bv 0 6))",
    ),
    (
        "multiply-by-one",
        "(fp.mul 3 a (bv 12 6))",
        "(fp.mul 3 a (bv 44 6))",
    ),
    (
        "fuse-with-minus-zero",
        "(fp.fma 3 a b (bv 32 6))",
        "(fp.fma 3 a b (bv 0 6))",
    ),
    (
        "fuse-by-one",
        "(fp.fma 3 a (bv 12 6) c)",
        "(fp.fma 3 a b (bv 12 6))",
    ),
    (
        "fuse-two-negations",
        "(fp.fma 3 (bvxor a (bv 32 6)) (bvxor b (bv 32 6)) c)",
        "(fp.fma 3 (bvxor a (bv 32 6)) b c)",
    ),
    (
        "negate-afterwards",
        "(fp.div 3 a (bvxor b (bv 32 6)))",
        "(fp.add 3 a (bvxor b (bv 32 6)))",
    ),
    (
        "divide-by-power-of-two",
        "(fp.div 3 a (bv 56 6))",
        "(fp.div 3 a (bv 1 6))",
    ),
    (
        "round-before-widening",
        "(fp.roundToIntegral RTP 8 (wide a))",
        "(fp.roundToIntegral RTP 3 (narrow (concat a (concat b p))))",
    ),
    (
        "compute-in-each-arm",
        "(fp.add 3 (ite p a (bv 13 6)) (bvxor (ite p b (bv 7 6)) (bv 32 6)))",
        "(fp.add 3 (ite p a (bv 13 6)) b)",
    ),
    (
        "compute-on-integers",
        "(concat (fp.mul 3 (whole i) (whole j)) (fp.add 3 (whole i) (bvxor (whole j) (bv 32 6))))",
        "(fp.add 3 (whole a) (whole j))",
    ),
    (
        "convert-after-widening",
        "(fp.convert 8 (wide a) 10 5)",
        "(wide (narrow (concat a (concat b p))))",
    ),
    (
        "narrow-what-fits",
        "(narrow (bvand (ite p (wide a) (bv 1920 13)) (bv 4095 13)))",
        "(narrow (ite p (wide a) (concat a (concat b p))))",
    ),
    (
        "convert-to-same",
        "(fp.convert 3 (fp.sqrt 3 a) 6 3)",
        "(fp.convert 3 a 6 3)",
    ),
    (
        "convert-before-extending",
        "(concat (whole (sign_extend 3 a)) (whole (zero_extend 3 a)))",
        "(whole (zero_extend 1 a))",
    ),
    (
        "convert-exact-integer",
        "(wide (whole i))",
        "(wide (whole a))",
    ),
    (
        "compute-narrowly",
        "(concat (concat (narrow (fp.add 8 (wide a) (wide b)))
                         (narrow (fp.mul 8 (wide a) (wide b))))
                 (concat (narrow (fp.div 8 (wide a) (wide b)))
                         (concat (narrow (fp.sqrt 8 (wide a)))
                                 (narrow (fp.fmod 8 (wide a) (wide b))))))",
        "(fp.convert 5 (fp.div 5 (middling a) (middling b)) 6 3)",
    ),
];

/// Conversions between those floats and ones of 13 and of 10 bits, and from an integer.
const HELPERS: &str = "
    (define (wide a) (fp.convert 3 a 13 8))
    (define (middling a) (fp.convert 3 a 10 5))
    (define (narrow a) (fp.convert 8 a 6 3))
    (define (whole a) (fp.from_signed a 6 3))";

/// Returns the term as it is written, and as it is simplified.
fn build(terms: &mut Terms, text: &str) -> [Term; 2] {
    let mut helpers = Helpers::default();
    for form in parse(HELPERS).unwrap() {
        assert!(language::define(&mut helpers, &form));
    }
    let expression = parse(text).unwrap().remove(0);
    let mut scope = Scope::new(&helpers);
    for (name, width) in [("a", 6), ("b", 6), ("c", 6), ("i", 3), ("j", 3), ("p", 1)] {
        let variable = terms.variable(name.into(), width);
        scope.names.push((name, variable.into()));
    }
    let written = scope.term(terms, &expression).unwrap();
    [written, terms.simplify(written)]
}

#[test]
fn each_rule_fires_is_proved_and_skips_its_near_miss() {
    for (name, example, near_miss) in RULES {
        let has_fired = |terms: &Terms| terms.simplifier.fired.contains(&name);
        let mut stats = Stats::default();
        let mut solver = Solver::new(false, 1, &mut stats);
        let [written, simplified] = build(&mut solver.terms, example);
        assert!(has_fired(&solver.terms), "{name} does not fire");

        let differ = solver.terms.distinct(written, simplified);
        let budget = Budget::of_time(Duration::from_secs(120));
        assert_eq!(solver.solve(differ, &budget), Answer::Unsat, "{name}");

        let mut terms = Terms::new(false);
        build(&mut terms, near_miss);
        assert!(!has_fired(&terms), "{name} fires on its near miss");
    }
}

#[test]
fn every_rule_has_an_example() {
    let string_literals = include_str!("mod.rs").split('"').skip(1).step_by(2);
    let names = RULES.map(|(name, ..)| name);
    assert_eq!(BTreeSet::from_iter(string_literals), names.into());
}
