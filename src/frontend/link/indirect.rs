//! Lets an indirect call of one function match a direct call of the other.
//!
//! A call through `%f` becomes `if %f == @g then call @g else call %f`. That means the same for any
//! `@g`, so the choice of `@g` is only a guess. `!callees` limits what `%f` may be.

use super::builder::{self, Builder};
use super::{direction_of, inline, originals};
use crate::ir::{
    Block, BlockId, Call, CallForm, CallSite, Cell, Definition, Function, Global, MemoryOp, Op,
    Reason, Side, Terminator, Type, ValueId,
};
use indexmap::IndexSet;
use std::sync::Arc;

/// The most functions that one call is tested for.
const MAX_CANDIDATES: usize = 4;
/// How many loads, selects and phis a guess looks through.
const MAX_DEPTH: u32 = 6;

fn indirect_calls(function: &Function) -> Vec<ValueId> {
    let is_indirect = |call: &Call| {
        matches!(call.form, CallForm::Function { .. })
            && function.global_at(callee_of(call)).is_none()
    };
    function
        .calls()
        .filter(|(_, call)| is_indirect(call))
        .map(|(id, _)| id)
        .collect()
}

fn callee_of(call: &Call) -> ValueId {
    call.operands[call.operands.len() - 1]
}

/// Makes it undefined to call a function that `!callees` does not list.
pub fn check_callees(function: &mut Function) {
    const CAUSE: Reason = Reason::Explained("callees", "another function is called");
    for (id, call) in Vec::from_iter(
        function
            .calls()
            .filter(|(_, call)| !call.site.callees.is_empty())
            .map(|(id, call)| (id, call.clone())),
    ) {
        let listed = Vec::from_iter(
            call.site
                .callees
                .iter()
                .filter_map(|name| function.position_of_global(name)),
        );
        let (block, place) = function.locate(id).expect("a call is in a block");
        let mut b = Builder::at(function, block, place);
        let mut differences = Vec::new();
        for at in listed {
            let address = b.global(at);
            differences.push(b.op(Op::Ne, &[callee_of(&call), address]));
        }
        let is_unlisted = b.fold(Op::And, &differences);
        let check = b.memory(MemoryOp::Violation(CAUSE), &[is_unlisted], Type::Void);
        originals::record_check(function, check, id);
    }
}

/// Returns whether it has changed anything.
pub fn promote(functions: &mut [Function; 2]) -> bool {
    let calls = functions.each_ref().map(indirect_calls);
    let counts_differ = calls[Side::Source].len() != calls[Side::Target].len();
    // A pass promotes by a profile or by `!callees`, and then leaves a comparison, or no indirect
    // call.
    let mut shared = tested_callees(&functions[Side::Target]);
    if shared.iter().eq(&tested_callees(&functions[Side::Source])) {
        shared.clear();
    }
    let mut is_changed = false;
    for side in Side::BOTH {
        let function = &mut functions[side];
        for &id in &calls[side] {
            let call = function.call_at(id);
            let mut candidates = IndexSet::new();
            if counts_differ {
                let guessed = guess(function, callee_of(call), MAX_DEPTH)
                    .into_iter()
                    .map(|(at, _)| at);
                let listed = call
                    .site
                    .callees
                    .iter()
                    .filter_map(|name| function.position_of_global(name));
                candidates.extend(guessed.chain(listed).map(|at| function.globals[at].clone()));
            }
            candidates.extend(shared.iter().cloned());
            let mut remaining = id;
            for candidate in candidates.iter().take(MAX_CANDIDATES) {
                if let Some(fallback) = test_for(function, remaining, candidate, side) {
                    remaining = fallback;
                    is_changed = true;
                }
            }
        }
    }
    is_changed
}

/// The functions that the callee of an indirect call is compared with.
fn tested_callees(function: &Function) -> Vec<Arc<Global>> {
    let pointers = Vec::from_iter(
        indirect_calls(function)
            .into_iter()
            .map(|id| callee_of(function.call_at(id))),
    );
    let tests = function.memory_instructions().filter(|(_, it)| {
        matches!(it.op, MemoryOp::Compare(..)) && pointers.contains(&it.operands[0])
    });
    tests
        .filter_map(|(_, test)| function.global_at(test.operands[1]).cloned())
        .collect()
}

/// The globals that a pointer is likely to point into, each by its position and with an offset.
fn guess(function: &Function, pointer: ValueId, depth: u32) -> Vec<(usize, u64)> {
    let (base, offset) = function.base_and_offset(pointer);
    let definition = &function.values[base].definition;
    let operands = definition.operands();
    let of_all = |values: &[ValueId]| {
        Vec::from_iter(
            values
                .iter()
                .take(MAX_CANDIDATES)
                .flat_map(|it| guess(function, *it, depth - 1)),
        )
    };
    let found = match (definition, definition.memory_op()) {
        (_, Some(MemoryOp::Global(at))) => vec![(*at, 0)],
        _ if depth == 0 => Vec::new(),
        (Definition::Phi(..), _) => of_all(&operands),
        (Definition::Compute(compute), _) if compute.op == Op::Select => of_all(&operands[1..]),
        (_, Some(MemoryOp::Load(_))) => {
            let held = |(at, offset): (usize, u64)| match function.globals[at]
                .contents
                .as_ref()?
                .get(offset as usize)?
            {
                Cell::Address { global, offset, .. } => {
                    Some((function.position_of_global(global)?, *offset))
                }
                _ => None,
            };
            let place = function.base_and_offset(operands[0]);
            let stores = function.memory_instructions().filter(|(_, it)| {
                matches!(it.op, MemoryOp::Store(_))
                    && function.base_and_offset(it.operands[1]) == place
            });
            // A constructor stores the vtable of a base class before that of its own.
            let mut stored = Vec::from_iter(stores.map(|(_, store)| store.operands[0]));
            stored.reverse();
            of_all(&operands)
                .into_iter()
                .filter_map(held)
                .chain(of_all(&stored))
                .collect()
        }
        _ => Vec::new(),
    };
    found
        .into_iter()
        .map(|(at, start)| (at, start.wrapping_add(offset)))
        .collect()
}

/// Gives the indirect call `id` a direct call of `candidate` beside it, and returns the indirect
/// call that is left. `None` if the candidate is not a function of the call's type.
fn test_for(
    function: &mut Function,
    id: ValueId,
    candidate: &Arc<Global>,
    side: Side,
) -> Option<ValueId> {
    let call = function.call_at(id).clone();
    let known = function
        .position_of_global(&candidate.name)
        .map(|at| &function.globals[at]);
    // The source may not have what the target's module says of a function, nor one that only that
    // module has.
    let global = known.cloned().or_else(|| as_bare_declaration(candidate))?;
    let (mut body, parameters) = builder::signature_of(function, id, &call.operands);
    (body.name, body.globals) = ("call".into(), vec![global]);
    let (&pointer, arguments) = parameters.split_last()?;
    let [entry, then, otherwise] = ["entry", "direct", "indirect"].map(|label| {
        body.labels.push(label.into());
        body.blocks.push(Block::default())
    });
    let mut b = Builder::at(&mut body, entry, 0);
    let address = b.global(0);
    if b.ty(address) != b.ty(pointer) {
        return None;
    }
    let condition = b.op(Op::Eq, &[pointer, address]);
    body.blocks[entry].terminator = Terminator::Branch {
        condition,
        then,
        otherwise,
    };
    let mut add_call = |block: BlockId, callee: ValueId| {
        let mut inner = Call {
            operands: [arguments, &[callee]].concat(),
            ..call.clone()
        };
        inner.site.aliasing = None;
        let ty = body.result.clone();
        let result = Builder::at(&mut body, block, 0).add(ty.clone(), Definition::Call(inner));
        body.blocks[block].terminator = Terminator::Return((ty != Type::Void).then_some(result));
        result
    };
    let direct = add_call(then, address);
    add_call(otherwise, pointer);
    body.called(body.call_at(direct))?;
    // The body's calls have the attributes now. The outer call only passes the operands, the callee
    // among them.
    let mut outer = Call::bare(call.form.clone(), call.operands.clone());
    outer.site = Box::new(CallSite {
        aliasing: call.site.aliasing.clone(),
        ..*outer.site
    });
    let text = function.instruction_text(id);
    function.values[id].definition = Definition::Call(outer);
    // The body's entry block follows the one that holds the rest of the call's block.
    let test = function.blocks.next_idx() + 1;
    let inner = inline::splice(function, id, &body, direction_of(side));
    function.inlining_glue.added_terminators.insert(test);
    for &call in &inner {
        function.names[call] = function.names[id].clone();
        // A run shows a call that has a result where that is defined, and any other here.
        if body.result == Type::Void {
            function.inlining_glue.helpers.remove(&call);
        }
    }
    if let Some(original) = function.originals.get_mut(&id) {
        original.text = text;
    }
    for &id in &inner {
        function.values[id].definition.site_mut()?.is_tail = call.site.is_tail;
    }
    inner.last().copied()
}

/// An external function with its type and its ABI, and no other attribute.
fn as_bare_declaration(function: &Global) -> Option<Arc<Global>> {
    let mut bare = function.clone();
    let declaration = bare
        .declaration
        .as_mut()
        .filter(|it| it.body == crate::ir::Body::Absent && !function.may_be_null)?;
    declaration.fn_attributes = Default::default();
    declaration.allocator.clear();
    for attributes in declaration
        .parameters
        .iter_mut()
        .chain([&mut declaration.result])
    {
        let pointee = attributes.pointer.pointee.take();
        *attributes = crate::ir::Attributes {
            abi: attributes.abi.clone(),
            ..Default::default()
        };
        attributes.pointer.pointee = pointee;
    }
    Some(bare.into())
}
