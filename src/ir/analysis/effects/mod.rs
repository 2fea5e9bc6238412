//! Infers the attributes that a body satisfies on every input, much as LLVM's FunctionAttrs does.
//!
//! Each call is taken to satisfy the attributes that it and its callee have. Those are checked
//! separately.

mod walk;

use super::BlockOrder;
use super::origins::{Origins, TRACKED_PARAMETERS};
use crate::ir::{
    BlockId, Call, Definition, FnAttributes, Function, MemoryOp, Terminator, Usage, ValueId,
};
use index_vec::index_vec;
use rustc_hash::FxHashSet;
use walk::Walk;

/// An instruction that may violate some attributes.
pub struct Effect {
    pub at: ValueId,
    /// The function attributes that it may violate.
    pub against: FnAttributes,
    /// The position of a parameter, and the attributes of it that it may violate.
    pub against_parameter: Option<(usize, Usage)>,
    /// Running the instruction violates them for certain, unless `unless_zero` is zero or null.
    pub is_certain: bool,
    pub unless_zero: Option<ValueId>,
}

pub struct Effects {
    pub all: Vec<Effect>,
    /// The function attributes that hold.
    pub fn_attributes: FnAttributes,
    /// The attributes that hold of each parameter.
    pub usages: Vec<Usage>,
    /// The result satisfies `noalias`.
    pub returns_fresh: bool,
    /// No `tail` call can access the function's stack.
    pub keeps_tail_markers: bool,
}

/// The function attributes that this analysis can prove.
const PROVABLE: FnAttributes = FnAttributes::MEMORY
    .union(FnAttributes::TERMINATION)
    .union(FnAttributes::NOCALLBACK)
    .union(FnAttributes::NOFREE)
    .union(FnAttributes::NORECURSE)
    .union(FnAttributes::NOSYNC)
    .union(FnAttributes::NOUNWIND);

const TERMINATION: FnAttributes = FnAttributes::WILLRETURN.union(FnAttributes::MUSTPROGRESS);

/// The attributes of a parameter that an access may violate.
const ACCESSES: Usage = Usage::NO_READ.union(Usage::NO_WRITE).union(Usage::NOFREE);

/// The attributes that a capture may violate, other than one by the return value.
const CAPTURES: Usage = Usage::KEEPS_NO_ADDRESS.union(Usage::KEEPS_NO_PROVENANCE);

const RETURNED: Usage = Usage::RETURNS_NO_ADDRESS.union(Usage::RETURNS_NO_PROVENANCE);

impl Effects {
    pub fn of(function: &Function) -> Effects {
        let mut walk = Walk::new(function);
        let order = BlockOrder::of(function);
        let mut fn_attributes = PROVABLE;
        if order.has_cycle() {
            fn_attributes -= TERMINATION;
        }
        let mut returned = Origins::default();
        for block in order.blocks.iter().map(|at| &function.blocks[*at]) {
            for id in &block.body {
                walk.instruction(*id);
            }
            match block.terminator {
                Terminator::Return(Some(value)) => returned = returned.with(walk.origins[value]),
                Terminator::Resume(exception) => {
                    fn_attributes -= FnAttributes::NOUNWIND;
                    walk.resume(exception);
                }
                _ => {}
            }
        }
        walk.note_certain_capture();

        let tracked = function.parameters.len().min(TRACKED_PARAMETERS);
        let mut usages = vec![ACCESSES | Usage::CAPTURES_NONE; tracked];
        usages.resize(function.parameters.len(), Usage::empty());
        for effect in &walk.effects {
            fn_attributes -= effect.against;
            if let Some((at, usage)) = effect.against_parameter {
                usages[at] -= usage;
            }
        }
        // Once a parameter has escaped, an access to other memory may be an access through it, and
        // a pointer of unknown origin may be based on it.
        if walk.escaped.parameters().next().is_some() || usages.len() > TRACKED_PARAMETERS {
            if !fn_attributes.contains(FnAttributes::READS_NO_OTHER) {
                fn_attributes -= FnAttributes::READS_NO_ARGUMENT;
            }
            if !fn_attributes.contains(FnAttributes::WRITES_NO_OTHER) {
                fn_attributes -= FnAttributes::WRITES_NO_ARGUMENT;
            }
        }
        for at in returned.parameters() {
            usages[at] -= RETURNED;
        }
        if returned.may_be(Origins::UNKNOWN) {
            for at in walk.escaped.parameters() {
                usages[at] -= RETURNED;
            }
        }
        let is_noreturn = |id: ValueId, call: &Call| {
            function
                .call_attributes(id, call)
                .fn_attributes
                .contains(FnAttributes::NORETURN)
        };
        fn_attributes.set(FnAttributes::NORETURN, !may_return(function, is_noreturn));
        Effects {
            fn_attributes,
            usages,
            returns_fresh: returned.with(Origins::FRESH) == Origins::FRESH
                && !walk.escaped.may_be(Origins::FRESH),
            keeps_tail_markers: !tail_call_may_access_stack(function, &walk),
            all: walk.effects,
        }
    }
}

/// The instructions that may run after one with an operand that `is_wanted` picks. Lifetime markers do
/// not count.
fn after_use_of(function: &Function, is_wanted: impl Fn(&ValueId) -> bool) -> FxHashSet<ValueId> {
    let uses = |id: &ValueId| {
        let definition = &function.values[*id].definition;
        !matches!(
            definition.memory_op(),
            Some(MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)
        ) && definition.operands().iter().any(&is_wanted)
    };
    let mut found = FxHashSet::default();
    let mut successors = Vec::new();
    for block in &function.blocks {
        if let Some(first) = block.body.iter().position(uses) {
            found.extend(&block.body[first + 1..]);
            successors.extend(block.terminator.successors());
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(at) = successors.pop() {
        if seen.insert(at) {
            found.extend(&function.blocks[at].body);
            successors.extend(function.blocks[at].terminator.successors());
        }
    }
    found
}

fn tail_call_may_access_stack(function: &Function, walk: &Walk<'_>) -> bool {
    let is_on_stack = |id: &ValueId| walk.origins[*id].may_be(Origins::STACK);
    let exposed = match walk.escaped.may_be(Origins::STACK) {
        true => after_use_of(function, is_on_stack),
        false => FxHashSet::default(),
    };
    let by_intrinsic = function.memory_instructions().any(|(id, instruction)| {
        let has_escaped = exposed.contains(&id);
        let is_tail = instruction.site.as_ref().is_some_and(|site| site.is_tail);
        is_tail && (has_escaped || instruction.operands.iter().any(is_on_stack))
    });
    by_intrinsic
        || function.calls().any(|(id, call)| {
            let has_escaped = exposed.contains(&id);
            let mut arguments = call.arguments().iter().zip(&call.site.arguments);
            call.site.is_tail
                && (has_escaped
                    || arguments.any(|(id, attributes)| !attributes.is_byval() && is_on_stack(id)))
        })
}

/// Whether a `ret` can be reached, if `llvm.trap` and the calls for which `stops` holds never
/// return.
fn may_return(function: &Function, stops: impl Fn(ValueId, &Call) -> bool) -> bool {
    let mut waiting = vec![BlockId::ENTRY];
    let mut seen = index_vec![false; function.blocks.len()];
    while let Some(at) = waiting.pop() {
        let block = &function.blocks[at];
        if std::mem::replace(&mut seen[at], true) {
            continue;
        }
        let stop = block
            .body
            .iter()
            .find(|id| match &function.values[**id].definition {
                Definition::Call(call) => stops(**id, call),
                definition => *definition == Definition::Trap,
            });
        match (stop, &block.terminator) {
            (Some(id), _) => waiting.extend(function.unwinds_to(*id)),
            (None, Terminator::Return(_)) => return true,
            (None, terminator) => waiting.extend(terminator.successors()),
        }
    }
    false
}
