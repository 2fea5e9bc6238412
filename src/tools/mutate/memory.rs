//! Small changes to a function's memory and calls.

use super::Mutation;
use crate::ir::{
    Attributes, Definition, FnAttributes, Function, MemoryOp, OffsetFlags, Type, Usage, ValueId,
};

/// One more promise, or one fewer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    /// Twice the alignment on an access.
    Align(ValueId),
    Offset(ValueId, OffsetFlags),
    /// On a parameter, or on the first argument of a call.
    Pointer(ValueId, PointerClaim),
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
        let own = &mut attributes.pointer;
        match self {
            PointerClaim::NonNull => own.nonnull ^= true,
            PointerClaim::Dereferenceable => own.dereferenceable = (own.dereferenceable + 4) % 12,
            PointerClaim::Usage(usage) => own.usage.toggle(usage),
        }
        own.writable &= !own.usage.contains(Usage::NO_WRITE);
    }
}

impl Claim {
    pub fn toggle(self, function: &mut Function) {
        match self {
            Claim::Function(fn_attributes) => {
                function.fn_attributes.toggle(fn_attributes);
                function
                    .parameters
                    .iter_mut()
                    .for_each(|own| own.attributes.pointer.writable = false);
            }
            Claim::Pointer(id, claim)
                if let Some(own) = function.parameters.iter_mut().find(|own| own.value == id) =>
            {
                claim.toggle(&mut own.attributes)
            }
            Claim::Pointer(id, claim) => function.values[id]
                .definition
                .site_mut()
                .into_iter()
                .for_each(|site| claim.toggle(&mut site.arguments[0])),
            Claim::Tail(id) => function.values[id]
                .definition
                .site_mut()
                .into_iter()
                .for_each(|site| site.is_tail ^= true),
            Claim::Align(id) | Claim::Offset(id, _) => {
                let Definition::Memory(own) = &mut function.values[id].definition else {
                    return;
                };
                match (&mut own.op, self) {
                    (MemoryOp::Offset { flags, .. }, Claim::Offset(_, new)) => *flags = new,
                    (MemoryOp::Load(access) | MemoryOp::Store(access), _) => access.align *= 2,
                    _ => {}
                }
            }
        }
    }
}

/// An access or a call that is lost, moved or given another operand, and a promise too many.
pub fn memory_mutations(function: &Function) -> Vec<Mutation> {
    use {
        OffsetFlags as Flags,
        PointerClaim::{Dereferenceable, NonNull},
    };
    let (mut found, mut claims): (Vec<Mutation>, Vec<Claim>) = Default::default();
    let is_pointer = |id: &ValueId| matches!(function.values[*id].ty, Type::Pointer(_));
    for own in function
        .parameters
        .iter()
        .map(|own| own.value)
        .filter(is_pointer)
    {
        let usages =
            [Usage::NOALIAS, Usage::NO_WRITE, Usage::CAPTURES_NONE].map(PointerClaim::Usage);
        claims.extend(
            [NonNull, Dereferenceable]
                .into_iter()
                .chain(usages)
                .map(|claim| Claim::Pointer(own, claim)),
        );
    }
    claims.extend(
        [
            FnAttributes::NOUNWIND,
            FnAttributes::WILLRETURN,
            FnAttributes::WRITES_NOTHING,
        ]
        .map(Claim::Function),
    );
    for (body, at) in function
        .blocks
        .iter()
        .flat_map(|block| (0..block.body.len()).map(move |at| (&block.body, at)))
    {
        let (id, definition) = (body[at], &function.values[body[at]].definition);
        let (operands, is_call) = (
            definition.operands(),
            matches!(definition, Definition::Call(own) if matches!(own.form, crate::ir::CallForm::Function { .. })),
        );
        let is_marker = |id: ValueId| {
            matches!(
                function.values[id].definition.memory_op(),
                Some(MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)
            )
        };
        if !is_call && definition.memory_op().is_none() || function.unwinds_to(id).is_some() {
            continue;
        }
        match definition.memory_op() {
            Some(MemoryOp::Load(_) | MemoryOp::Store(_)) => claims.push(Claim::Align(id)),
            Some(MemoryOp::Offset { .. }) => claims.extend(
                [Flags::empty(), Flags::NUW, Flags::INBOUNDS | Flags::NUSW]
                    .map(|own| Claim::Offset(id, own)),
            ),
            None => claims.extend(
                [Claim::Tail(id)].into_iter().chain(
                    operands[..operands.len() - 1]
                        .first()
                        .filter(|own| is_pointer(own))
                        .map(|_| Claim::Pointer(id, NonNull)),
                ),
            ),
            _ => {}
        }
        found.extend((function.values[id].ty == Type::Void).then_some(Mutation::Remove(id)));
        let is_pinned = |own: &ValueId| {
            operands.contains(own)
                || matches!(
                    function.values[*own].definition,
                    Definition::Phi(..) | Definition::Landing { .. }
                )
        };
        found.extend(
            body[..at]
                .last()
                .filter(|own| !is_pinned(own))
                .map(|_| Mutation::Earlier(id)),
        );
        let earlier = || {
            function
                .parameters
                .iter()
                .map(|own| own.value)
                .chain(body[..at].iter().copied())
        };
        let free = operands.len()
            - usize::from(
                is_call
                    || definition
                        .site()
                        .is_some_and(|own| own.arguments.len() == 4),
            );
        for (place, operand) in operands[..free]
            .iter()
            .enumerate()
            .filter(|_| !is_marker(id))
        {
            let other = earlier().rfind(|other| {
                other != operand && function.values[*other].ty == function.values[*operand].ty
            });
            found.extend(other.map(|other| Mutation::Operand(id, place, other)));
            found.extend(
                function
                    .literal(*operand)
                    .filter(|_| !is_pointer(operand) && function.width(*operand) != 32)
                    .map(|_| Mutation::Constant(id, place)),
            );
        }
    }
    found
        .into_iter()
        .chain(claims.into_iter().map(Mutation::Claim))
        .collect()
}
