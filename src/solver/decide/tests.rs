//! Checks every method against evaluation on seeded random terms, and evaluation against the back
//! end.

use super::*;
use crate::solver::Quantifier;
use crate::solver::smtlib::integers;
use crate::solver::terms::floats::RoundingMode;
use crate::solver::terms::language::BINARY;
use crate::solver::terms::{FloatLayout, FloatOperator, Operator, TRUE, fold};
use dashu_int::UBig;
use fastrand::Rng;
use std::time::Duration;

fn budget() -> Budget {
    Budget::of_time(Duration::from_secs(120))
}

/// A random term of the given width over `variables`.
pub fn random_term(
    terms: &mut Terms,
    rng: &mut Rng,
    variables: &[Term],
    width: u32,
    depth: u32,
) -> Term {
    let base = terms.width(variables[0]);
    let operand = |terms: &mut Terms, rng: &mut Rng, width: u32| {
        random_term(terms, rng, variables, width, depth.saturating_sub(1))
    };
    let extension = if rng.bool() {
        Operator::ZeroExtend
    } else {
        Operator::SignExtend
    };
    let kinds = if depth == 0 { 3 } else { 20 };
    match rng.u8(..kinds) {
        0 => {
            let choices = [
                UBig::ZERO,
                UBig::ONE,
                fold::ones(width),
                fold::power(rng.u32(..width)),
                fold::ones(rng.u32(..width)),
                rng.u8(..).into(),
            ];
            terms.constant(width, rng.choice(choices).unwrap())
        }
        1 | 2 if width <= base => terms.extract(
            rng.u32(..=base - width),
            width,
            variables[rng.usize(..variables.len())],
        ),
        1 | 2 => terms.extend(extension, width, variables[rng.usize(..variables.len())]),
        3 => {
            let inner = operand(terms, rng, width);
            terms.not(inner)
        }
        4 | 5 => {
            let [condition, then, otherwise] =
                [1, width, width].map(|width| operand(terms, rng, width));
            terms.ite(condition, then, otherwise)
        }
        6 => {
            let wide = operand(terms, rng, width + 2);
            terms.extract(rng.u32(..3), width, wide)
        }
        7 | 8 if width > 1 => {
            let part = rng.u32(1..width);
            let [high, low] = [width - part, part].map(|width| operand(terms, rng, width));
            if rng.bool() {
                terms.binary(Operator::Concat, high, low)
            } else {
                terms.extend(extension, width, low)
            }
        }
        _ => {
            let (arithmetic, comparisons) = BINARY.split_at(13);
            let (choices, inner) = if width == 1 && rng.u8(..4) > 0 {
                (comparisons, base)
            } else {
                (arithmetic, width)
            };
            let [left, right] = [inner; 2].map(|width| operand(terms, rng, width));
            let (_, operator) = rng.choice(choices).unwrap();
            terms.binary(*operator, left, right)
        }
    }
}

/// Calls `check` on `count` random goals, unsimplified, over two variables of `width` bits.
fn for_random_goals(
    count: u64,
    width: u32,
    mut check: impl FnMut(&mut Solver<'_>, Term, [Term; 2]),
) {
    for seed in 0..count {
        let mut stats = Stats::default();
        let mut rng = Rng::with_seed(seed);
        let mut solver = Solver::new(true, 1, &mut stats);
        solver.terms.simplifying = false;
        let variables = ["x", "y"].map(|name| solver.terms.variable(name.into(), width));
        let parts: Vec<Term> = (0..rng.usize(1..4))
            .map(|_| random_term(&mut solver.terms, &mut rng, &variables, 1, 4))
            .collect();
        let goal = solver.terms.all(&parts);
        check(&mut solver, goal, variables);
    }
}

/// The goal's value on each of the 64 assignments of two variables of three bits.
fn table(terms: &Terms, goal: Term, [x, y]: [Term; 2]) -> Vec<bool> {
    let mut program = Program::new(terms, &[goal]);
    (0..64u8)
        .map(|both| {
            program
                .load(&Assignment::from_iter([
                    (x, (both >> 3).into()),
                    (y, (both & 7).into()),
                ]))
                .run()
                .holds(goal)
        })
        .collect()
}

#[test]
fn simplifying_keeps_the_value_of_every_term() {
    for width in [1, 3, 8, 64, 65, 130] {
        for_random_goals(1500, width, |solver, goal, variables| {
            let terms = &mut solver.terms;
            let pairs: Vec<[Term; 2]> = terms
                .cone(&[goal])
                .into_iter()
                .map(|term| [term, terms.simplify(term)])
                .collect();
            let mut program = Program::new(terms, pairs.as_flattened());
            let mut sampler = Sampler::over(terms, variables.into());
            for _ in 0..24 {
                let run = program
                    .load(&sampler.vary(Assignment::default(), 1.0))
                    .run();
                let wrong = pairs
                    .iter()
                    .find(|[plain, simple]| run.value(*plain) != run.value(*simple));
                assert!(
                    wrong.is_none(),
                    "{:?} in\n{}",
                    wrong.map(|[plain, _]| &terms[*plain]),
                    smtlib::script(terms, goal, &[])
                );
            }
        });
    }
}

#[test]
fn evaluation_agrees_with_z3() {
    for width in [1, 5, 65] {
        for_random_goals(60, width, |solver, goal, variables| {
            let terms = &mut solver.terms;
            let mut program = Program::new(terms, &[goal]);
            program
                .load(&Sampler::over(terms, variables.into()).vary(Assignment::default(), 1.0))
                .run();
            let mut equalities = Vec::new();
            for term in terms.cone(&[goal]) {
                let value = terms.constant(terms.width(term), program.value(term).clone());
                equalities.push(terms.equal(term, value));
            }
            let all = terms.all(&equalities);
            assert!(
                matches!(
                    BACKEND.solve(&solver.query(Strategy::BitBlast, all, &[]), &budget()),
                    Answer::Sat(_)
                ),
                "{}",
                smtlib::script(&solver.terms, all, &[])
            );
        });
    }
}

#[test]
fn diagrams_decide_as_enumeration_does_with_and_without_quantifiers() {
    for_random_goals(3000, 3, |solver, goal, variables| {
        let rows = table(&solver.terms, goal, variables);
        let answer = solver.by_diagram(goal, &[], WorkLimits::LARGE, &budget());
        assert!(!answer.is_unknown(), "six bits are never too many");
        assert_eq!(
            !answer.is_unsat(),
            rows.contains(&true),
            "{}",
            smtlib::script(&solver.terms, goal, &[])
        );
        let for_all_y = [(Quantifier::ForAll, vec![variables[1]])];
        let answer = solver.by_diagram(goal, &for_all_y, WorkLimits::LARGE, &budget());
        assert!(!answer.is_unknown(), "six bits are never too many");
        assert_eq!(
            !answer.is_unsat(),
            rows.chunks(8).any(|row| !row.contains(&false))
        );
    });
}

#[test]
fn leaving_terms_opaque_never_invents_a_proof() {
    let mut proofs = 0;
    for_random_goals(3000, 3, |solver, goal, variables| {
        let tiny = WorkLimits {
            per_term: 4,
            total: 100_000,
            factor_bits: 0,
        };
        if solver.by_diagram(goal, &[], tiny, &budget()).is_unsat() {
            assert!(
                !table(&solver.terms, goal, variables).contains(&true),
                "{}",
                smtlib::script(&solver.terms, goal, &[])
            );
            proofs += 1;
        }
    });
    assert!(proofs > 100);
}

#[test]
fn alternatives_and_merging_equal_terms_keep_the_solutions() {
    for_random_goals(3000, 3, |solver, goal, variables| {
        let wanted = table(&solver.terms, goal, variables);
        let goal = solver.terms.simplify(goal);
        solver.terms.simplifying = true;
        let mut found = vec![false; 64];
        for alternative in cases::alternatives(&mut solver.terms, goal) {
            let merged = solver.merge_equal_terms(alternative, &budget());
            for (row, holds) in table(&solver.terms, merged, variables)
                .into_iter()
                .enumerate()
            {
                found[row] |= holds;
            }
        }
        assert_eq!(
            found,
            wanted,
            "{}",
            smtlib::script(&solver.terms, goal, &[])
        );
        let answer = solver.by_cases(goal, 0, &budget());
        assert!(answer.is_unknown() || answer.is_unsat() != wanted.contains(&true));
    });
}

#[test]
fn the_script_over_integers_admits_every_solution() {
    for width in [3, 32] {
        for_random_goals(400, width, |solver, goal, variables| {
            let point =
                Sampler::over(&solver.terms, variables.into()).vary(Assignment::default(), 1.0);
            let terms = &mut solver.terms;
            let goal = if goal.index() % 2 == 0 {
                terms.simplify(goal)
            } else {
                goal
            };
            let mut facts = vec![
                TRUE,
                if terms.holds(goal, &point) {
                    goal
                } else {
                    terms.not(goal)
                },
            ];
            for (variable, bits) in point {
                let value = terms.constant(width, bits);
                facts.push(terms.equal(variable, value));
            }
            let satisfied = terms.all(&facts);
            let query = Query {
                strategy: Strategy::Simplex,
                script: integers::script(terms, satisfied).unwrap(),
                variables: Vec::new(),
            };
            assert_ne!(
                BACKEND.solve(&query, &Budget::of_time(Duration::from_millis(300))),
                Answer::Unsat,
                "{}",
                query.script
            );
        });
    }
}

/// Applies each float operator to fresh variables. The results have `layout`, and one conversion
/// starts from `source`.
fn float_nodes(terms: &mut Terms, layout: FloatLayout, source: FloatLayout) -> Vec<Term> {
    use FloatOperator::*;
    let [a, b, c] = ["a", "b", "c"].map(|name| terms.variable(name.into(), layout.width));
    let foreign = terms.variable("d".into(), source.width);
    let bit = terms.variable("p".into(), 1);
    let unary = RoundingMode::ALL.map(Round).into_iter().chain([
        Sqrt,
        FromSigned,
        Convert(layout.precision),
    ]);
    let operands = unary
        .map(|operator| (operator, vec![a]))
        .chain([Add, Mul, Div, Rem, WithNaN].map(|operator| (operator, vec![a, b])));
    let remaining = [
        (Fma, vec![a, b, c]),
        (Convert(source.precision), vec![foreign]),
        (FromSigned, vec![bit]),
        (FromSigned, vec![foreign]),
    ];
    operands
        .chain(remaining)
        .map(|(operator, operands)| terms.float(operator, layout, &operands))
        .collect()
}

#[test]
fn z3_proves_each_lemma_equal_to_its_operator() {
    let [small, large] =
        [(6, 3), (8, 4)].map(|(width, precision)| FloatLayout { width, precision });
    for (layout, source) in [(small, large), (large, small)] {
        let mut stats = Stats::default();
        let mut solver = Solver::new(false, 1, &mut stats);
        for term in float_nodes(&mut solver.terms, layout, source) {
            let node = solver.terms[term].clone();
            let lemma = lemmas::expand(&mut solver.terms, &node).unwrap();
            let differ = solver.terms.distinct(term, lemma);
            assert_eq!(
                BACKEND.solve(&solver.query(Strategy::Floats, differ, &[]), &budget()),
                Answer::Unsat,
                "{node:?}"
            );
        }
    }
}

#[test]
fn the_evaluation_of_floats_agrees_with_z3() {
    let [half, bfloat, single, double, quad] = [(16, 11), (16, 8), (32, 24), (64, 53), (128, 113)]
        .map(|(width, precision)| FloatLayout { width, precision });
    for (layout, source) in [
        (half, double),
        (bfloat, single),
        (single, half),
        (double, quad),
        (quad, bfloat),
    ] {
        let mut stats = Stats::default();
        let mut solver = Solver::new(false, 1, &mut stats);
        for term in float_nodes(&mut solver.terms, layout, source) {
            let terms = &mut solver.terms;
            let mut sampler = Sampler::over(terms, terms.variables(&[term]));
            let mut program = Program::new(terms, &[term]);
            let mut differences = Vec::new();
            for _ in 0..40 {
                let point = sampler.vary(Assignment::default(), 1.0);
                let mut constants = FxHashMap::default();
                for (&variable, bits) in &point {
                    let constant = terms.constant(terms.width(variable), bits.clone());
                    constants.insert(variable, constant);
                }
                let instance = terms.replace(term, constants);
                let value = program.load(&point).run().value(term).clone();
                let value = terms.constant(layout.width, value);
                differences.push(terms.distinct(instance, value));
            }
            let differ = terms.any(&differences);
            assert_eq!(
                BACKEND.solve(&solver.query(Strategy::Floats, differ, &[]), &budget()),
                Answer::Unsat,
                "{:?}",
                solver.terms[term]
            );
        }
    }
}

#[test]
fn the_fallback_strategies_rule_out_only_what_cannot_hold() {
    let mut stats = Stats::default();
    let mut solver = Solver::new(false, 1, &mut stats);
    let terms = &mut solver.terms;
    let [x, y] = ["x", "y"].map(|name| terms.variable(name.into(), 8));
    let function = terms.named_function("f", 0);
    let [of_x, of_y] = [x, y].map(|variable| terms.make(function, 8, &[variable]));
    let differ = terms.distinct(of_x, of_y);
    // `3x = 3y` implies `x = y` modulo 256, but `2x = 2y` does not.
    let [tripled, doubled] = [3u8, 2].map(|factor| {
        let factor = terms.constant(8, factor);
        let [left, right] = [x, y].map(|variable| terms.binary(Operator::Mul, variable, factor));
        let same = terms.equal(left, right);
        terms.all(&[same, differ])
    });
    let [less, greater] = [(of_x, of_y), (of_y, of_x)]
        .map(|(left, right)| terms.binary(Operator::ULess, left, right));
    let both = terms.all(&[less, greater]);
    let ruled_out = [tripled, both, doubled, less]
        .map(|goal| solver.rules_out_by_fallbacks(goal, &budget().counted(u64::MAX)));
    assert_eq!(ruled_out, [true, true, false, false]);
}

#[test]
fn a_goal_with_an_unknown_function_has_no_script_over_integers() {
    let mut stats = Stats::default();
    let terms = &mut Solver::new(false, 1, &mut stats).terms;
    let x = terms.variable("x".into(), 8);
    let function = terms.named_function("f", 0);
    let of_x = terms.make(function, 8, &[x]);
    let goal = terms.binary(Operator::ULess, of_x, x);
    assert_eq!(integers::script(terms, goal), None);
}
