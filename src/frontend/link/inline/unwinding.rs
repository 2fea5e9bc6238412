//! Sends the exceptions of a body that has replaced an `invoke` to the landing pad of that
//! `invoke`, as "Exception Handling in LLVM" describes for inlining.

use crate::frontend::link::builder::Builder;
use crate::ir::{
    Block, BlockId, CallForm, Definition, Flags, FnAttributes, Function, MemoryOp, Terminator,
    Type, ValueId,
};

/// The body's blocks are those from `entry` on. The phis of `pad` have the values for the `invoke`
/// in their arms for `after`, which no longer goes there.
pub fn redirect(function: &mut Function, entry: BlockId, after: BlockId, pad: BlockId) {
    let blocks = Vec::from_iter(function.blocks.indices().skip(entry.index()));
    let is_landing =
        |id: &ValueId| matches!(function.values[*id].definition, Definition::Landing { .. });
    let phi_count = function.blocks[pad]
        .body
        .iter()
        .position(is_landing)
        .expect("the verifier requires a landingpad");
    let head = function.blocks[pad].body[..=phi_count].to_vec();
    let (phis, landing) = (&head[..phi_count], head[phi_count]);
    let mut incoming = Vec::new();
    for phi in phis {
        if let Definition::Phi(arms, _) = &mut function.values[*phi].definition {
            incoming.extend(
                arms.extract_if(.., |(from, _)| *from == after)
                    .map(|(_, value)| value),
            );
        }
    }
    let locals = hoist_allocas(function, entry);
    let mut resumes = Vec::new();
    for block in blocks {
        add_clauses(function, block, landing);
        let mut last = block;
        while let Some(place) = first_unwinding_call(function, last) {
            let normal = function.split_block(last, place + 1);
            let unwind = if locals.is_empty() {
                for (phi, value) in phis.iter().zip(&incoming) {
                    if let Definition::Phi(arms, _) = &mut function.values[*phi].definition {
                        arms.push((last, *value));
                    }
                }
                pad
            } else {
                let (cleanup, exception) = add_pad_like(function, landing);
                function.inlining_glue.written_blocks.insert(cleanup, pad);
                resumes.push((cleanup, exception));
                cleanup
            };
            function.blocks[last].terminator = Terminator::Invoke { normal, unwind };
            last = normal;
        }
        if let Terminator::Resume(exception) = function.blocks[last].terminator {
            resumes.push((last, exception));
        }
    }
    if resumes.is_empty() {
        return;
    }
    // A `resume` joins the handler after its `landingpad`. The values before that keep their ids,
    // as phis of the join.
    let handler = function.split_block(pad, head.len());
    function.inlining_glue.jump_targets.insert(handler);
    for (at, &id) in head.iter().enumerate() {
        let value = function.values[id].clone();
        let written = function.inlining_glue.written_definitions.entry(id);
        written.or_insert(value.definition.clone());
        let on_landing = function.add_value(function.names[id].clone(), value.ty, value.definition);
        function.blocks[pad].body[at] = on_landing;
        function.inlining_glue.helpers.insert(on_landing);
        let resumed = resumes
            .iter()
            .map(|&(from, exception)| (from, incoming.get(at).copied().unwrap_or(exception)));
        function.values[id].definition =
            Definition::Phi(resumed.chain([(pad, on_landing)]).collect(), Flags::NONE);
    }
    function.blocks[handler].body.splice(..0, head);
    for (from, _) in resumes {
        for local in &locals {
            let end = function.blocks[from].body.len();
            Builder::at(function, from, end).memory(MemoryOp::LifetimeEnd, &[*local], Type::Void);
        }
        function.blocks[from].terminator = Terminator::Jump(handler);
    }
}

/// Returns the body's `alloca`s of a fixed size, which end when it unwinds, after moving them
/// before its first call.
fn hoist_allocas(function: &mut Function, entry: BlockId) -> Vec<ValueId> {
    let is_fixed = |id: &ValueId| {
        let definition = &function.values[*id].definition;
        definition.is_alloca() && function.literal(definition.operands()[0]).is_some()
    };
    let (locals, rest): (Vec<_>, Vec<_>) = function.blocks[entry]
        .body
        .iter()
        .copied()
        .partition(is_fixed);
    function.blocks[entry].body = [&locals[..], &rest].concat();
    locals
}

/// A new block that holds only a copy of `landing`, and that copy.
fn add_pad_like(function: &mut Function, landing: ValueId) -> (BlockId, ValueId) {
    let (block, value) = (
        function.blocks.push(Block::default()),
        function.values[landing].clone(),
    );
    function.labels.push(format!("cleanup.{}", block.index()));
    (
        block,
        Builder::at(function, block, 0).add(value.ty, value.definition),
    )
}

/// A landing pad of the body must also be entered for what the caller's `landing` catches.
fn add_clauses(function: &mut Function, block: BlockId, landing: ValueId) {
    let Definition::Landing {
        is_cleanup: outer_is_cleanup,
        clauses: outer,
    } = function.values[landing].definition.clone()
    else {
        return;
    };
    for id in &function.blocks[block].body {
        if let Definition::Landing {
            is_cleanup,
            clauses,
        } = &mut function.values[*id].definition
        {
            *is_cleanup |= outer_is_cleanup;
            clauses.extend(&outer);
        }
    }
}

/// The position of the first call in a block that may unwind, and that is no `invoke`.
fn first_unwinding_call(function: &Function, block: BlockId) -> Option<usize> {
    let body = &function.blocks[block].body;
    let ends_with_invoke = matches!(function.blocks[block].terminator, Terminator::Invoke { .. });
    let may_unwind = |id: &ValueId| match &function.values[*id].definition {
        Definition::Call(call) => {
            !matches!(call.form, CallForm::Access { .. })
                && !function
                    .call_attributes(*id, call)
                    .fn_attributes
                    .contains(FnAttributes::NOUNWIND)
        }
        _ => false,
    };
    body[..body.len() - usize::from(ends_with_invoke)]
        .iter()
        .position(may_unwind)
}
