//! `addrspacecast` is a call of an unknown function that returns a pointer based on its operand.
//! The LangRef adds only that both pointers refer to the same memory, if the result can be
//! dereferenced.

use super::builder::Builder;
use crate::ir::{BlockId, Builtin, CallForm, Definition, Function, MemoryOp, Side, Type, ValueId};

fn cast_operand(function: &Function, id: ValueId) -> Option<ValueId> {
    match &function.values[id].definition {
        Definition::Call(call) if call.form == CallForm::Builtin(Builtin::AddrSpaceCast) => {
            Some(call.operands[0])
        }
        _ => None,
    }
}

pub fn has_constant_cast(function: &Function) -> bool {
    function
        .preamble
        .iter()
        .any(|id| cast_operand(function, *id).is_some())
}

pub fn resolve(functions: &mut [Function; 2]) {
    for function in functions.iter_mut() {
        move_casts_to_entry(function);
    }
    // A cast that the target accesses through may not be valid, so it must match one of the source.
    if accesses_through_casts(&functions[Side::Target]).is_empty() {
        let source = &mut functions[Side::Source];
        for (id, at) in accesses_through_casts(source) {
            let pointer = source.values[id].definition.operands()[at];
            let uncast = without_casts(&mut Builder::before(source, id), pointer);
            *source.values[id].definition.operands_mut()[at] = uncast;
        }
    }
}

/// The rungs make no call among the constants, so a cast and the constants that use it become
/// instructions.
fn move_casts_to_entry(function: &mut Function) {
    let mut moved: Vec<ValueId> = Vec::new();
    for &id in &function.preamble {
        let uses_moved = function.values[id]
            .definition
            .operands()
            .iter()
            .any(|it| moved.contains(it));
        if uses_moved || cast_operand(function, id).is_some() {
            moved.push(id);
        }
    }
    function.preamble.retain(|id| !moved.contains(id));
    for id in &moved {
        function.names[*id] = format!("constant.{}", id.index());
    }
    function.blocks[BlockId::ENTRY].body.splice(..0, moved);
}

/// The operand that a scalar `getelementptr` or a cast is based on.
fn based_on(function: &Function, id: ValueId) -> Option<ValueId> {
    let value = &function.values[id];
    let is_derived = matches!(value.definition.memory_op(), Some(MemoryOp::Gep { .. }))
        || cast_operand(function, id).is_some();
    (is_derived && value.ty.is_scalar()).then(|| value.definition.operands()[0])
}

/// Each load and store whose pointer is computed from a cast, with the position of that operand.
fn accesses_through_casts(function: &Function) -> Vec<(ValueId, usize)> {
    const MAX_CHAIN: usize = 64;
    let mut found = Vec::new();
    for (id, instruction) in function.memory_instructions() {
        let at = match instruction.op {
            MemoryOp::Load(_) => 0,
            MemoryOp::Store(_) => 1,
            _ => continue,
        };
        let chain = Vec::from_iter(
            std::iter::successors(Some(instruction.operands[at]), |id| based_on(function, *id))
                .take(MAX_CHAIN),
        );
        // An offset wraps alike in two spaces only if their indices are as wide.
        let index_bits = |id: &ValueId| {
            function.values[*id]
                .ty
                .space()
                .map(|space| space.index_bits)
        };
        // The cast of null may be a valid pointer.
        let base = function.values[chain[chain.len() - 1]]
            .definition
            .memory_op();
        if matches!(base, Some(MemoryOp::Alloca { .. } | MemoryOp::Global(_)))
            && chain.len() < MAX_CHAIN
            && chain.iter().any(|id| cast_operand(function, *id).is_some())
            && chain
                .iter()
                .all(|id| index_bits(id) == index_bits(&chain[0]))
        {
            found.push((id, at));
        }
    }
    found
}

/// A pointer to the same memory, in the address space before the first cast.
fn without_casts(b: &mut Builder<'_>, pointer: ValueId) -> ValueId {
    let Some(operand) = based_on(b.function, pointer) else {
        return pointer;
    };
    let uncast = without_casts(b, operand);
    if cast_operand(b.function, pointer).is_some() {
        return uncast;
    } else if uncast == operand {
        return pointer;
    }
    let mut gep = b.function.values[pointer].definition.clone();
    *gep.operands_mut()[0] = uncast;
    let ty: Type = b.ty(uncast);
    b.add(ty, gep)
}
