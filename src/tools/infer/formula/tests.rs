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
