//! Finds the expressions by which a condition would only restate the rewrite. That the two
//! quotients are equal is the weakest condition for `sdiv` to become `udiv`, and says nothing.

use crate::ir::{Definition, Op, Pair, Side, ValueId};
use crate::tools::infer::formula::{Expression, Vocabulary};
use crate::tools::infer::sharing::{Sharing, opcode};
use std::rc::Rc;

const SIGNED_AND_UNSIGNED: [(Op, Op); 4] = [
    (Op::SDiv, Op::UDiv),
    (Op::SRem, Op::URem),
    (Op::AShr, Op::LShr),
    (Op::SExt, Op::ZExt),
];

/// Each value of the source that the rewrite replaces, with its replacement: the results, the one
/// operand in which two such values differ, and a signed and an unsigned operation on the same
/// operands.
fn replacements(pair: &Pair, sharing: &Sharing<'_>) -> Vec<(ValueId, ValueId)> {
    let [source, target] = pair.functions();
    let differing = |src: ValueId, tgt: ValueId| {
        Vec::from_iter(
            sharing
                .operands(src, tgt)
                .filter(|(a, b)| !sharing.matches(*a, *b)),
        )
    };
    let mut waiting = Vec::from_iter(source.returned_values().zip(target.returned_values()));
    for (src, in_source) in source.computes() {
        for (tgt, in_target) in target.computes() {
            let differs_in_sign = SIGNED_AND_UNSIGNED.iter().any(|&(signed, unsigned)| {
                [(signed, unsigned), (unsigned, signed)].contains(&(in_source.op, in_target.op))
            });
            if differs_in_sign && differing(src, tgt).is_empty() {
                waiting.push((src, tgt));
            }
        }
    }
    let mut found = Vec::new();
    while let Some((src, tgt)) = waiting.pop() {
        if sharing.matches(src, tgt) || found.contains(&(src, tgt)) {
            continue;
        }
        found.push((src, tgt));
        let operation = opcode(source, src);
        let operands = differing(src, tgt);
        // The fields of a struct are results in their own right.
        let is_context = operands.len() == 1 || matches!(operation, Definition::Insert { .. });
        if is_context && operation == opcode(target, tgt) {
            waiting.extend(operands);
        }
    }
    found
}

/// The values that are replaced and their replacements, but for those that both functions compute.
/// A division brings the other divisions of its operands with it.
pub fn expressions(
    pair: &Pair,
    variables: &[usize],
    vocabulary: &Vocabulary,
) -> Vec<Rc<Expression>> {
    let sharing = Sharing::of(pair.functions());
    let mut banned = Vec::new();
    for (src, tgt) in replacements(pair, &sharing) {
        for (side, id) in [(Side::Source, src), (Side::Target, tgt)] {
            let is_in_both = sharing.counterparts().any(|(a, b)| [a, b][side] == id);
            let expression = vocabulary.expression_of(pair.functions()[side], variables, id);
            if let Some(expression) = expression.filter(|it| !is_in_both && !it.is_constant()) {
                banned.extend(expression.divisions());
                banned.push(expression);
            }
        }
    }
    banned
}
