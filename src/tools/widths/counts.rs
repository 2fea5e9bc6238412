//! Finds the values that count bits, among which 7 is more likely the width less one than a mask.

use crate::ir::{Definition, Form, Function, Op, Terminator, ValueId};
use index_vec::IndexVec;
use index_vec::index_vec;

/// A function of the pair, and one of its values.
type Node = (usize, ValueId);

/// For each value of each function: whether it is a shift amount or a count of bits, or is computed alongside one.
pub fn of(functions: &[Function; 2]) -> [IndexVec<ValueId, bool>; 2] {
    use Op::*;
    let parameters = functions[0].parameters.iter().zip(&functions[1].parameters);
    let mut groups: Vec<Vec<Node>> = parameters
        .map(|(own, other)| vec![(0, own.value), (1, other.value)])
        .collect();
    let (mut waiting, mut results): (Vec<Node>, Vec<Node>) = Default::default();
    for (side, function) in functions.iter().enumerate() {
        for id in function.instructions() {
            let definition = &function.values[id].definition;
            let all: Vec<Node> = [id]
                .into_iter()
                .chain(definition.operands())
                .map(|own| (side, own))
                .collect();
            match definition {
                Definition::Compute(own) => match own.op {
                    Shl | LShr | AShr | SShlSat | UShlSat => waiting.push(all[2]),
                    FunnelLeft | FunnelRight => waiting.push(all[3]),
                    CountOnes | LeadingZeros | TrailingZeros => waiting.push(all[0]),
                    Add | Sub | And | Or | Xor | URem | UMin | UMax | ZExt | SExt | Trunc => {
                        groups.push(all)
                    }
                    Select => groups.push([&all[..1], &all[2..]].concat()),
                    op if op.form() == Form::Compare => groups.push(all[1..].into()),
                    _ => {}
                },
                Definition::Freeze(_) | Definition::Phi(..) => groups.push(all),
                _ => {}
            }
        }
        let returns = function
            .blocks
            .iter()
            .filter(|own| matches!(own.terminator, Terminator::Return(_)));
        results.extend(returns.filter_map(|own| Some((side, own.terminator.operand()?))));
    }
    groups.push(results);
    let mut memberships = functions
        .each_ref()
        .map(|own| index_vec![Vec::new(); own.values.len()]);
    groups.iter().zip(0..).for_each(|(own, at)| {
        own.iter()
            .for_each(|(side, id)| memberships[*side][*id].push(at))
    });
    let mut counts = functions
        .each_ref()
        .map(|own| index_vec![false; own.values.len()]);
    while let Some((side, id)) = waiting.pop() {
        counts[side][id] = true;
        memberships[side][id]
            .iter()
            .for_each(|at| waiting.append(&mut groups[*at]));
    }
    counts
}
