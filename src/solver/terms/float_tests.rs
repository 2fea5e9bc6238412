//! Each rule for floats fires on its example, is proved there by Z3, and skips its near miss.

use super::language::{Helpers, Meaning, Scope, parse};
use super::*;
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::Solver;
use std::time::Duration;

/// A name, an example and a near miss. `a`, `b` and `c` are floats of 6 bits with a precision of 3, in which 12 is one
/// and 32 is the sign. `(wide a)` has 13 bits and a precision of 8, and `(middling a)` 10 and 5. `i` and `j` are i3.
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
        "(concat (concat (narrow (fp.add 8 (wide a) (wide b))) (narrow (fp.mul 8 (wide a) (wide b)))) \
      (concat (narrow (fp.div 8 (wide a) (wide b))) (concat (narrow (fp.sqrt 8 (wide a))) (narrow (fp.fmod 8 (wide a) (wide b))))))",
        "(fp.convert 5 (fp.div 5 (middling a) (middling b)) 6 3)",
    ),
];
const HELPERS: &str =
    "(define (wide a) (fp.convert 3 a 13 8)) (define (middling a) (fp.convert 3 a 10 5))
    (define (narrow a) (fp.convert 8 a 6 3)) (define (whole a) (fp.from_signed a 6 3))";

/// The term as it is written, and as it is simplified.
fn build(terms: &mut Terms, text: &str) -> [Term; 2] {
    let (mut helpers, expression) = (Helpers::default(), parse(text).unwrap().remove(0));
    assert!(
        parse(HELPERS)
            .unwrap()
            .iter()
            .all(|form| language::define(&mut helpers, form))
    );
    let widths = [("a", 6), ("b", 6), ("c", 6), ("i", 3), ("j", 3), ("p", 1)];
    let names =
        widths.map(|(name, width)| (name, Meaning::Term(terms.variable(name.into(), width))));
    let written = Scope {
        helpers: &helpers,
        names: names.into(),
    }
    .term(terms, &expression)
    .unwrap();
    [written, terms.simplify(written)]
}

#[test]
fn each_rule_fires_is_proved_and_skips_its_near_miss() {
    for (name, example, near_miss) in RULES {
        let mut stats = Stats::default();
        let mut solver = Solver::new(false, 1, &mut stats);
        let [written, simplified] = build(&mut solver.terms, example);
        assert!(solver.terms.fired.contains(&name), "{name} does not fire");
        let differ = solver.terms.distinct(written, simplified);
        assert_eq!(
            solver.solve(differ, &Budget::of_time(Duration::from_secs(120))),
            crate::solver::Answer::Unsat,
            "{name}"
        );
        let mut terms = Terms::new(false);
        build(&mut terms, near_miss);
        assert!(
            !terms.fired.contains(&name),
            "{name} fires on its near miss"
        );
    }
}

#[test]
fn every_rule_has_an_example() {
    let names = include_str!("float_rules.rs").split('"').skip(1).step_by(2);
    assert_eq!(
        names.collect::<std::collections::BTreeSet<_>>(),
        RULES.map(|(name, ..)| name).into()
    );
}
