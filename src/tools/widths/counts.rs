//! Finds the values that count bits. Among those, `i8 7` is more likely to mean `width - 1` than a
//! mask.

use crate::ir::{Definition, Form, Function, Op, Side, Terminator, ValueId};
use index_vec::{IndexVec, index_vec};

/// A value of the source or of the target.
type Node = (Side, ValueId);

/// For each value of each function, whether it is a shift amount or a count of bits, or is
/// connected to one, for instance by being added to it or compared with it.
pub fn of(functions: &[Function; 2]) -> [IndexVec<ValueId, bool>; 2] {
    use Op::*;
    // If one member of a group counts bits, they all do.
    let [src, tgt] = functions;
    let parameters = src.parameters.iter().zip(&tgt.parameters);
    let mut groups: Vec<Vec<Node>> = parameters
        .map(|(src, tgt)| vec![(Side::Source, src.value), (Side::Target, tgt.value)])
        .collect();
    let mut waiting = Vec::new();
    let mut results = Vec::new();
    for side in Side::BOTH {
        let function = &functions[side];
        for id in function.instructions() {
            let definition = &function.values[id].definition;
            // The result, and then the operands.
            let all: Vec<Node> = [id]
                .into_iter()
                .chain(definition.operands())
                .map(|value| (side, value))
                .collect();
            match definition {
                Definition::Compute(compute) => match compute.op {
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
            .filter(|block| matches!(block.terminator, Terminator::Return(_)));
        results.extend(returns.filter_map(|block| Some((side, block.terminator.operand()?))));
    }
    groups.push(results);
    let mut memberships = functions
        .each_ref()
        .map(|function| index_vec![Vec::new(); function.values.len()]);
    for (at, group) in groups.iter().enumerate() {
        for &(side, id) in group {
            memberships[side][id].push(at);
        }
    }
    let mut counts = functions
        .each_ref()
        .map(|function| index_vec![false; function.values.len()]);
    while let Some((side, id)) = waiting.pop() {
        counts[side][id] = true;
        for &at in &memberships[side][id] {
            waiting.append(&mut groups[at]);
        }
    }
    counts
}
