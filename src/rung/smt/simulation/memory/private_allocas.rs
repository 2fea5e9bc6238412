//! Finds the `alloca`s that can have a region of memory to themselves.

use crate::ir::{Definition, Function, MemoryOp, Op, ValueId};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

/// The `alloca`s whose pointers are never captured, and never mixed with those to other objects.
pub fn private_allocas(function: &Function) -> FxHashSet<ValueId> {
    let shared = function.values.len();
    let mut classes = UnionFind::<usize>::new(shared + 1);
    let is_pointer = |id: &ValueId| {
        let value = &function.values[*id];
        value.ty.has_pointer() && !matches!(value.definition, Definition::Constant(_))
    };
    let mut allocas = Vec::new();
    for (id, value) in function.values.iter_enumerated() {
        let mut operands = value.definition.operands();
        use MemoryOp::*;
        let joined = match (&value.definition, value.definition.memory_op()) {
            (_, Some(Alloca { .. })) => {
                allocas.push(id);
                continue;
            }
            (_, Some(Gep { .. } | Identity)) | (Definition::Phi(..), _) => id.index(),
            (Definition::Compute(compute), _) if compute.op == Op::Select => id.index(),
            (
                _,
                Some(
                    Load(_)
                    | Compare(..)
                    | Copy
                    | Move
                    | Fill
                    | LifetimeStart
                    | LifetimeEnd
                    | TailCall { .. },
                ),
            ) => {
                operands.clear();
                shared
            }
            (_, Some(Store(_))) => {
                operands.truncate(1);
                shared
            }
            (Definition::Call(call), _) => {
                let mut arguments = call.site.arguments.iter();
                operands.retain(|_| !arguments.next().is_some_and(|it| it.is_byval()));
                shared
            }
            _ => shared,
        };
        for member in operands.into_iter().chain([id]).filter(is_pointer) {
            classes.union(joined, member.index());
        }
    }
    for returned in function
        .blocks
        .iter()
        .filter_map(|block| block.terminator.operand())
    {
        classes.union(shared, returned.index());
    }
    let mut members = FxHashMap::from_iter([(classes.find(shared), 1)]);
    for id in &allocas {
        *members.entry(classes.find(id.index())).or_default() += 1;
    }
    allocas
        .into_iter()
        .filter(|id| members[&classes.find(id.index())] == 1)
        .collect()
}
