//! Mutations of a function's memory accesses and calls.

use super::{Mutation, latest_of_same_type};
use crate::ir::{
    Attributes, CallForm, Definition, FnAttributes, Function, MemoryOp, OffsetFlags, Type, Usage,
    ValueId,
};

/// An attribute or flag to add, remove or change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    /// Doubles the alignment of a load or a store.
    Align(ValueId),
    /// Sets the flags of a `getelementptr`.
    Offset(ValueId, OffsetFlags),
    /// Changes an attribute of a parameter, or of the first argument of a call.
    Pointer(ValueId, PointerClaim),
    /// Toggles `tail` on a call.
    Tail(ValueId),
    Function(FnAttributes),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PointerClaim {
    NonNull,
    Dereferenceable,
    Usage(Usage),
}

impl PointerClaim {
    fn toggle(self, attributes: &mut Attributes) {
        let pointer = &mut attributes.pointer;
        match self {
            PointerClaim::NonNull => pointer.nonnull ^= true,
            PointerClaim::Dereferenceable => {
                pointer.dereferenceable = (pointer.dereferenceable + 4) % 12
            }
            PointerClaim::Usage(usage) => pointer.usage.toggle(usage),
        }
        // LLVM rejects `writable` together with `readonly`.
        pointer.writable &= !pointer.usage.contains(Usage::NO_WRITE);
    }
}

impl Claim {
    pub fn toggle(self, function: &mut Function) {
        match self {
            Claim::Function(fn_attributes) => {
                function.fn_attributes.toggle(fn_attributes);
                // LLVM rejects `writable` in a function that writes no memory.
                for parameter in &mut function.parameters {
                    parameter.attributes.pointer.writable = false;
                }
            }
            Claim::Pointer(id, claim) => {
                let mut parameters = function.parameters.iter_mut();
                if let Some(parameter) = parameters.find(|parameter| parameter.value == id) {
                    claim.toggle(&mut parameter.attributes);
                } else if let Some(site) = function.values[id].definition.site_mut() {
                    claim.toggle(&mut site.arguments[0]);
                }
            }
            Claim::Tail(id) => {
                if let Some(site) = function.values[id].definition.site_mut() {
                    site.is_tail ^= true;
                }
            }
            Claim::Align(id) | Claim::Offset(id, _) => {
                let Definition::Memory(instruction) = &mut function.values[id].definition else {
                    return;
                };
                match (&mut instruction.op, self) {
                    (MemoryOp::Gep { flags, .. }, Claim::Offset(_, new)) => *flags = new,
                    (MemoryOp::Load(access) | MemoryOp::Store(access), _) => access.align *= 2,
                    _ => {}
                }
            }
        }
    }
}

/// Mutations that remove or move an access or a call, or change its operand, and then those that
/// change an attribute or a flag.
pub fn memory_mutations(function: &Function) -> Vec<Mutation> {
    let mut mutations = Vec::new();
    let mut claims = signature_claims(function);
    for block in &function.blocks {
        for (at, &id) in block.body.iter().enumerate() {
            let definition = &function.values[id].definition;
            let has_effect = is_call(definition) || definition.memory_op().is_some();
            if has_effect && function.unwinds_to(id).is_none() {
                claims.extend(instruction_claims(function, id));
                mutations.extend(instruction_mutations(function, id, &block.body[..at]));
            }
        }
    }
    mutations.extend(claims.into_iter().map(Mutation::Claim));
    mutations
}

fn is_pointer(function: &Function, id: ValueId) -> bool {
    matches!(function.values[id].ty, Type::Pointer(_))
}

fn is_call(definition: &Definition) -> bool {
    matches!(definition, Definition::Call(call) if matches!(call.form, CallForm::Function { .. }))
}

/// Claims on the pointer parameters and on the function itself.
fn signature_claims(function: &Function) -> Vec<Claim> {
    let on_pointer = [
        PointerClaim::NonNull,
        PointerClaim::Dereferenceable,
        PointerClaim::Usage(Usage::NOALIAS),
        PointerClaim::Usage(Usage::NO_WRITE),
        PointerClaim::Usage(Usage::CAPTURES_NONE),
    ];
    let on_function = [
        FnAttributes::NOUNWIND,
        FnAttributes::WILLRETURN,
        FnAttributes::WRITES_NOTHING,
    ];
    let mut claims = Vec::new();
    for parameter in &function.parameters {
        if is_pointer(function, parameter.value) {
            claims.extend(on_pointer.map(|claim| Claim::Pointer(parameter.value, claim)));
        }
    }
    claims.extend(on_function.map(Claim::Function));
    claims
}

/// Claims on a memory operation or a call.
fn instruction_claims(function: &Function, id: ValueId) -> Vec<Claim> {
    let definition = &function.values[id].definition;
    match definition.memory_op() {
        Some(MemoryOp::Load(_) | MemoryOp::Store(_)) => vec![Claim::Align(id)],
        Some(MemoryOp::Gep { .. }) => {
            let inbounds = OffsetFlags::INBOUNDS | OffsetFlags::NUSW;
            let options = [OffsetFlags::empty(), OffsetFlags::NUW, inbounds];
            options.map(|flags| Claim::Offset(id, flags)).into()
        }
        Some(_) => Vec::new(),
        None => {
            let mut claims = vec![Claim::Tail(id)];
            // The last operand is the callee.
            if let [first, .., _] = definition.operands()[..]
                && is_pointer(function, first)
            {
                claims.push(Claim::Pointer(id, PointerClaim::NonNull));
            }
            claims
        }
    }
}

/// Mutations of a memory operation or a call. `before` is what precedes it in its block.
fn instruction_mutations(function: &Function, id: ValueId, before: &[ValueId]) -> Vec<Mutation> {
    let definition = &function.values[id].definition;
    let operands = definition.operands();
    let mut mutations = Vec::new();
    if function.values[id].ty == Type::Void {
        mutations.push(Mutation::Remove(id));
    }
    let must_precede = |previous: &ValueId| {
        operands.contains(previous)
            || matches!(
                function.values[*previous].definition,
                Definition::Phi(..) | Definition::Landing { .. }
            )
    };
    if before
        .last()
        .is_some_and(|previous| !must_precede(previous))
    {
        mutations.push(Mutation::Earlier(id));
    }
    if matches!(
        definition.memory_op(),
        Some(MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)
    ) {
        return mutations;
    }
    // The last operand stays if it is a callee, or the `isvolatile` of `memcpy` and the like.
    let keeps_last = is_call(definition)
        || definition
            .site()
            .is_some_and(|site| site.arguments.len() == 4);
    let mutable = &operands[..operands.len() - usize::from(keeps_last)];
    for (at, &operand) in mutable.iter().enumerate() {
        if let Some(replacement) = latest_of_same_type(function, before, operand) {
            mutations.push(Mutation::Operand(id, at, replacement));
        }
        if function.literal(operand).is_some()
            && !is_pointer(function, operand)
            && function.width(operand) != 32
        {
            mutations.push(Mutation::Constant(id, at));
        }
    }
    mutations
}
