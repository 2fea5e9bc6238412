//! Fills in [`Function::originals`] for the instructions that linking replaces or adds.

use crate::ir::{
    BlockId, CallSite, Definition, Function, MemoryInstruction, MemoryOp, Original, OriginalKind,
    ValueId,
};

/// Records the direct call `id`, whose definition is about to be replaced.
pub fn record_call(function: &mut Function, id: ValueId) {
    let call = function.call_at(id);
    let kind = OriginalKind::Call {
        callee: call.operands[call.operands.len() - 1],
        arguments: call.arguments().to_vec(),
    };
    let text = function.instruction_text(id);
    function.originals.insert(id, Original { text, kind });
}

/// Makes the call or the access `id` stand for `value`, with the attributes of its result, or else
/// removes it.
pub fn replace(function: &mut Function, id: ValueId, value: Option<ValueId>) {
    record_call(function, id);
    let Some(value) = value else {
        return function.remove(id);
    };
    let CallSite { result, ranges, .. } = *function.call_at(id).site.clone();
    let site = CallSite {
        result,
        ranges,
        ..*CallSite::bare(1)
    };
    let identity = MemoryInstruction::new(MemoryOp::Identity, vec![value]);
    function.values[id].definition = Definition::Memory(MemoryInstruction {
        site: Some(site.into()),
        ..identity
    });
}

/// Records that `check` checks an attribute at the instruction `id`.
pub fn record_check(function: &mut Function, check: ValueId, id: ValueId) {
    let kind = OriginalKind::CheckedInstruction {
        function: function.name.clone(),
        id,
    };
    let text = function.instruction_text(id);
    function.originals.insert(check, Original { text, kind });
}

/// Records that `check` checks an attribute at the `ret` of `block`.
pub fn record_return_check(function: &mut Function, check: ValueId, block: BlockId) {
    let kind = OriginalKind::CheckedReturn {
        function: function.name.clone(),
        block,
    };
    let text = function.terminator_text(block);
    function.originals.insert(check, Original { text, kind });
}
