//! Tests that the lists of operations that may be undefined or nondeterministic, in
//! `ir/analysis/purity.rs` and in the model, cover those that are so in `encodings/`.

use crate::ir::{Compute, Definition, Flags, Function, Op, Type};
use crate::rung::model::scalar::may_be_undefined;
use crate::rung::smt::Encodings;
use crate::solver::terms::language::Expression;

/// The operations whose definition has a clause that starts with `keyword`.
fn operations_with(keyword: &str) -> Vec<Op> {
    let is_wanted = |clause: &Expression| clause.call().is_some_and(|(head, _)| head == keyword);
    let mut found = Vec::new();
    for form in Encodings::forms().unwrap() {
        if let Some(("instruction", [Expression::Name(name), _, _, clauses @ ..])) = form.call()
            && clauses.iter().any(is_wanted)
        {
            found.push(Op::named(name).unwrap());
        }
    }
    assert!(!found.is_empty(), "no definition has a `{keyword}` clause");
    found
}

/// Whether `op` counts as defined for all values of its operands.
fn is_total(op: Op) -> bool {
    let mut function = Function::default();
    let operand = function.add_value("x".into(), Type::Int(8), Definition::Argument);
    let definition = Definition::Compute(Compute::new(op, Flags::NONE, vec![operand; 3]));
    let id = function.add_value("result".into(), Type::Int(8), definition);
    function.is_total(id)
}

#[test]
fn an_operation_with_a_ub_clause_may_be_undefined() {
    assert!(is_total(Op::Add));
    for op in operations_with("ub") {
        assert!(!is_total(op), "{op}, in is_total");
        assert!(may_be_undefined(op), "{op}, in the model");
    }
}

#[test]
fn an_operation_with_a_choice_clause_is_not_deterministic() {
    let may_choose = |op: Op| Compute::new(op, Flags::NONE, Vec::new()).may_choose();
    assert!(!may_choose(Op::Add));
    for op in operations_with("choice") {
        assert!(may_choose(op), "{op}");
    }
}
