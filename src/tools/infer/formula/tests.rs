//! Tests that a condition evaluates here as its IR does in the model. Calling a condition the
//! weakest relies on that.

use super::*;
use crate::frontend::input::Module;
use crate::proof::Options;
use crate::rung::evidence::Validity;
use crate::runtime::budget::Budget;
use crate::search;
use std::rc::Rc;

const WIDTHS: [u32; 3] = [3, 3, 2];

#[test]
fn a_condition_admits_just_the_points_that_its_lines_do() {
    let text = ["src", "tgt"]
        .map(|name| format!("define void @{name}(i3 %a, i3 %b, i2 %c) {{\n ret void\n}}\n"))
        .concat();
    let case = Module::parse("empty.ll", text)
        .unwrap()
        .cases()
        .unwrap()
        .remove(0);
    let pair = case.pair().unwrap();
    let budget = Budget::of_steps(u64::MAX);
    let widths: Rc<[u32]> = WIDTHS.into();
    let all: Vec<Point> = (0..256)
        .map(|number| Point {
            values: vec![number & 7, number >> 3 & 7, number >> 6],
            widths: widths.clone(),
        })
        .collect();
    let points = Points::of(3, all.iter());
    let sizes = Vocabulary::new(pair, &[0, 1, 2])
        .expressions(&points, (3, Rows::NONE), |_| true, &budget)
        .unwrap();
    let expressions: Vec<_> = sizes
        .iter()
        .flatten()
        .map(|entry| &entry.expression)
        .collect();
    let predicates: Vec<_> = Predicate::all().collect();
    let mut rng = fastrand::Rng::with_seed(4);
    for (first, number) in expressions.iter().cycle().take(1500).zip(0..) {
        let mut atom = |left: &Rc<Expression>| {
            let predicate = *rng.choice(&predicates).unwrap();
            let same_type: Vec<_> = expressions
                .iter()
                .filter(|right| right.class == left.class)
                .collect();
            let right = *rng.choice(same_type).unwrap();
            let right = if predicate.operands() == 2 {
                right
            } else {
                left
            };
            Atom {
                predicate,
                operands: [left.clone(), right.clone()],
                is_negated: rng.bool(),
            }
        };
        let groups = match number % 4 {
            0 => vec![
                vec![atom(first), atom(expressions[0])],
                vec![atom(expressions[1])],
            ],
            _ => vec![vec![atom(first)]],
        };
        let condition = Condition {
            groups,
            is_disjunction: number % 8 == 0,
        };
        let mut functions = pair.functions().map(Clone::clone);
        Lowering::new(&mut functions[0], &[0, 1, 2], "p").assume(&condition);
        let written = case.rewritten(&functions).unwrap();
        let table = search::tabulate(
            written.pair().unwrap(),
            &[0, 1, 2],
            &Options::default(),
            &budget,
        )
        .unwrap();
        let admitted = condition.evaluate(&points).admitted;
        let agrees = table
            .iter()
            .zip(0..)
            .all(|(validity, row)| (*validity == Validity::Valid) == admitted.has(row));
        assert!(
            agrees,
            "{}",
            condition.text(&["a", "b", "c"].map(String::from))
        );
    }
}

#[test]
fn a_test_of_floats_admits_just_the_values_that_its_lines_do() {
    let text =
        ["src", "tgt"].map(|name| format!("define void @{name}(half %a) {{\n ret void\n}}\n"));
    let case = Module::parse("empty.ll", text.concat())
        .unwrap()
        .cases()
        .unwrap()
        .remove(0);
    let pair = case.pair().unwrap();
    let budget = Budget::of_steps(u64::MAX);
    let points = |first: u64| Points {
        values: vec![(first..first + MOST_ROWS as u64).collect()],
        widths: vec![vec![16; MOST_ROWS]],
    };
    let entries = Vocabulary::new(pair, &[0]).float_expressions(&points(0));
    // These are %a, its two changes of sign, 0.0 and 1.0.
    let [a, absolute, negated, zero, one] = [0, 1, 2, 3, 4].map(|at| &entries[at].expression);
    for (test, number) in FloatTest::all().zip(0..) {
        let all = match test.name() {
            Some(_) => vec![([a, a], number % 2 == 0)],
            None => vec![([absolute, one], false), ([zero, negated], true)],
        };
        for (operands, is_negated) in all {
            let atom = Atom {
                predicate: Predicate::Float(crate::ir::Format::Half, test),
                operands: operands.map(Rc::clone),
                is_negated,
            };
            let condition = Condition {
                groups: vec![vec![atom]],
                is_disjunction: false,
            };
            let mut functions = pair.functions().map(Clone::clone);
            Lowering::new(&mut functions[0], &[0], "p").assume(&condition);
            let written = case.rewritten(&functions).unwrap();
            let table =
                search::tabulate(written.pair().unwrap(), &[0], &Options::default(), &budget);
            for (part, first) in table
                .unwrap()
                .chunks(MOST_ROWS)
                .zip((0..).step_by(MOST_ROWS))
            {
                let valid = Rows::of(part.iter().map(|it| *it == Validity::Valid));
                let text = condition.text(&["a".into()]);
                assert!(
                    valid == condition.evaluate(&points(first)).admitted,
                    "{text} from {first}"
                );
            }
        }
    }
}
