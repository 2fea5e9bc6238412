//! Makes the violation of an attribute explicit, as a [`MemoryOp::Violation`] instruction that the
//! rungs run like any other.

use super::originals;
use crate::ir::analysis::Effects;
use crate::ir::{
    ApproximationKind, BlockId, CallAttributes, Compute, Definition, Direction, Flags,
    FnAttributes, Function, MemoryInstruction, MemoryOp, Op, Reason, Terminator, Type, Usage,
    ValueId,
};

/// Undefined behaviour with this cause, unless the value `unless_zero` is zero, null or poison.
#[derive(Clone, Copy)]
struct Violation {
    cause: Reason,
    unless_zero: Option<ValueId>,
}

impl Violation {
    fn definition(self) -> Definition {
        let operands = Vec::from_iter(self.unless_zero);
        Definition::Memory(MemoryInstruction::new(
            MemoryOp::Violation(self.cause),
            operands,
        ))
    }

    /// Inserts it before the instruction `id`, whose text and source line it takes.
    fn insert_before(self, function: &mut Function, id: ValueId) {
        let added = function.insert_before(id, Type::Void, self.definition());
        originals::record_check(function, added, id);
        if let Some(line) = function.lines.get(&id).cloned() {
            function.lines.insert(added, line);
        }
    }
}

/// The cause to report for an instruction that violates these attributes.
fn cause(fn_attributes: FnAttributes, usage: Usage) -> Option<Reason> {
    let causes = [
        (
            usage.contains(Usage::NOFREE),
            Reason::Explained("nofree", "the parameter is freed"),
        ),
        (
            usage.contains(Usage::NO_WRITE),
            Reason::Explained("readonly", "the parameter is written through"),
        ),
        (
            usage.intersects(Usage::KEEPS_NO_PROVENANCE),
            Reason::Explained("captures", "the parameter is left in memory"),
        ),
        (
            fn_attributes.contains(FnAttributes::NOFREE),
            Reason::Explained("nofree", "the function frees memory"),
        ),
        (
            fn_attributes.contains(FnAttributes::NOSYNC),
            Reason::Explained("nosync", "the function synchronises with other threads"),
        ),
        (
            fn_attributes.contains(FnAttributes::NORECURSE),
            Reason::Explained("norecurse", "the function calls itself"),
        ),
        (
            fn_attributes.contains(FnAttributes::WILLRETURN),
            Reason::Explained("willreturn", "the function calls itself for ever"),
        ),
        (
            fn_attributes.intersects(FnAttributes::WRITES_NOTHING),
            Reason::Explained("memory", "the function may not write there"),
        ),
    ];
    causes
        .into_iter()
        .find(|(applies, _)| *applies)
        .map(|(_, name)| name)
}

/// Marks each instruction that is certain to violate one of `claims`.
pub fn mark_certain(body: &mut Function, effects: &Effects, claims: &CallAttributes) {
    for effect in effects.all.iter().filter(|effect| effect.is_certain) {
        let unless_zero = effect.unless_zero;
        if claims.fn_attributes.contains(FnAttributes::SPECULATABLE)
            && effect.against.intersects(FnAttributes::WRITES_NOTHING)
        {
            let cause = Reason::Explained(
                "speculatable",
                "the function has an effect besides its result",
            );
            Violation { cause, unless_zero }.insert_before(body, effect.at);
        }
        let usage = effect
            .against_parameter
            .map_or(Usage::empty(), |(at, usage)| usage & claims.usages[at]);
        if let Some(cause) = cause(effect.against & claims.fn_attributes, usage) {
            Violation { cause, unless_zero }.insert_before(body, effect.at);
        }
    }
}

/// Inserts a comparison of two values at position `place` of a block, and a violation if they
/// differ. Returns the violation, or `None` unless they are integers or pointers of one type.
fn insert_equality_check(
    function: &mut Function,
    block: BlockId,
    place: usize,
    [first, second]: [ValueId; 2],
    cause: Reason,
) -> Option<ValueId> {
    let operands = vec![first, second];
    let comparison = match &function.values[first].ty {
        ty if *ty != function.values[second].ty => return None,
        Type::Int(_) => Definition::Compute(Compute::new(Op::Ne, Flags::NONE, operands)),
        Type::Pointer(_) => Definition::Memory(MemoryInstruction::new(
            MemoryOp::Compare(Op::Ne, Flags::NONE),
            operands,
        )),
        _ => return None,
    };
    let differs = function.insert(block, place, Type::Int(1), comparison);
    function.inlining_glue.helpers.insert(differs);
    let violation = Violation {
        cause,
        unless_zero: Some(differs),
    };
    Some(function.insert(block, place + 1, Type::Void, violation.definition()))
}

/// Checks `returned` on a parameter, at each `ret` of a body that is about to be inlined. Returns
/// false if the type cannot be compared.
pub fn check_returned_by_body(body: &mut Function, parameter: usize) -> bool {
    const CAUSE: Reason = Reason::Explained("returned", "the function returns another value");
    let argument = body.parameters[parameter].value;
    for block in body.blocks.indices() {
        let Terminator::Return(Some(result)) = body.blocks[block].terminator else {
            continue;
        };
        let end = body.blocks[block].body.len();
        let Some(check) = insert_equality_check(body, block, end, [result, argument], CAUSE) else {
            return false;
        };
        originals::record_return_check(body, check, block);
    }
    true
}

/// Checks `returned` on an argument of an intrinsic, after each such call in the target.
pub fn check_returned_by_intrinsics(target: &mut Function) {
    const CAUSE: Reason = Reason::Explained("returned", "the call gives another value");
    for block in target.blocks.indices() {
        for place in (0..target.blocks[block].body.len()).rev() {
            let id = target.blocks[block].body[place];
            let Some(argument) = returned_by_intrinsic(target, id) else {
                continue;
            };
            if let Some(check) =
                insert_equality_check(target, block, place + 1, [id, argument], CAUSE)
            {
                originals::record_check(target, check, id);
            } else {
                let place = target.place_of(id);
                target.approximate(ApproximationKind::Attribute, Direction::BlocksProof, place);
            }
        }
    }
}

/// The argument that is marked `returned`, if the instruction is a call of an intrinsic.
fn returned_by_intrinsic(function: &Function, id: ValueId) -> Option<ValueId> {
    let definition = &function.values[id].definition;
    let at = definition
        .site()?
        .arguments
        .iter()
        .position(|attributes| attributes.returned)?;
    (!matches!(definition, Definition::Call(_))).then(|| definition.operands()[at])
}

/// Whether [`mark_intrinsics`] or [`check_returned_by_intrinsics`] has anything to do.
pub fn has_intrinsic_to_check(function: &Function) -> bool {
    function.instructions().any(|id| {
        violation_by_intrinsic(function, id).is_some()
            || returned_by_intrinsic(function, id).is_some()
    })
}

/// Finds an attribute on a call of an intrinsic that the intrinsic contradicts, such as `readonly`
/// on the destination of `llvm.memcpy`. A length of zero excuses a write.
fn violation_by_intrinsic(function: &Function, id: ValueId) -> Option<Violation> {
    use MemoryOp::{Copy, Fill, Move};
    let definition = &function.values[id].definition;
    let site = definition.site()?;
    if site.fn_attributes.contains(FnAttributes::NORETURN) {
        return Some(Violation {
            cause: Reason::Explained("noreturn", "the call returns"),
            unless_zero: None,
        });
    }
    let cause = match definition.memory_op()? {
        Copy | Move | Fill
            if site
                .fn_attributes
                .contains(FnAttributes::WRITES_NO_ARGUMENT) =>
        {
            Reason::Explained("memory", "the call may not write there")
        }
        Copy | Move | Fill if site.arguments[0].pointer.usage.contains(Usage::NO_WRITE) => {
            Reason::Explained("readonly", "the argument is written through")
        }
        _ => return None,
    };
    let length = definition.operands()[2];
    Some(Violation {
        cause,
        unless_zero: Some(length),
    })
}

/// Marks each call of an intrinsic that contradicts its attributes.
pub fn mark_intrinsics(function: &mut Function) {
    for id in function.instructions().collect::<Vec<_>>() {
        if let Some(violation) = violation_by_intrinsic(function, id) {
            violation.insert_before(function, id);
        }
    }
}
