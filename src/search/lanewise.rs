//! Tells whether what holds of a pair at one `vscale` holds at all. A proof for scalable vectors rests on this.

use crate::ir::{Definition, Flag, Function, Mode, Op, Pair, Scalar, Type, ValueId, VectorOp};

/// Whether every lane of every scalable vector is computed alike, on its own, and no scalar depends on one. What
/// holds at one `vscale` then holds at all, since one lane's inputs can be given to all the lanes of a shorter vector.
pub fn lanes_are_alike(pair: &Pair) -> bool {
    pair.functions().into_iter().all(|function| {
        !function.uses_vscale() || is_lanewise(function) && !pair.has_memory_or_calls()
    })
}

fn is_lanewise(function: &Function) -> bool {
    let (ty, definition) = (
        |id: ValueId| &function.values[id].ty,
        |id: ValueId| &function.values[id].definition,
    );
    let is_constant = |id: ValueId, wanted: Scalar| matches!(definition(id), Definition::Constant(lanes) if lanes.iter().all(|lane| *lane == wanted));
    // A lane of a splat reads its scalar anew, whatever else the vector that it is put into holds.
    let starts_splat = |id: ValueId| matches!(definition(id), Definition::Vector(own) if own.op == VectorOp::InsertElement && is_constant(own.operands[2], 0.into()));
    let is_splat = |id: ValueId| {
        matches!(definition(id), Definition::Vector(own)
            if own.op == VectorOp::Shuffle && starts_splat(own.operands[0]) && is_constant(own.operands[2], 0.into()))
    };
    let is_defined = |id: ValueId| {
        function
            .parameters
            .iter()
            .any(|own| own.value == id && own.attributes.noundef)
    };
    let is_uniform = |id: ValueId| ty(id).is_scalable() && !starts_splat(id);
    let is_fit = |id: ValueId| match (definition(id), definition(id).operands()) {
        (Definition::Vector(own), _) if own.op == VectorOp::VScale => false,
        // A choice that is made for a scalar would have to suit all the lanes at once.
        (own, operands) if !ty(id).is_scalable() => {
            let chooses = |op: Op| op.is_float() || op.form() == crate::ir::Form::CallWithScale;
            let is_choice = matches!(own, Definition::Freeze(_))
                || matches!(own, Definition::Compute(own) if chooses(own.op));
            !is_choice
                && !own.flags().has(Flag::Nsz)
                && !operands.iter().any(|own| ty(*own).is_scalable())
        }
        (Definition::Vector(_), _) => starts_splat(id) || is_splat(id),
        (Definition::Compute(own), operands) => {
            let is_fixed = |id: ValueId| {
                is_defined(id)
                    || matches!(definition(id), Definition::Constant(lanes) if matches!(lanes[..], [Scalar::Int(_)]))
            };
            own.mode == Mode::Lanes
                && operands
                    .into_iter()
                    .all(|own| is_uniform(own) || ty(own).is_scalar() && is_fixed(own))
        }
        (_, operands) => operands.into_iter().all(is_uniform),
    };
    let is_mixed = |ty: &Type| {
        ty.is_scalable()
            && ty.has_part(&|part| {
                matches!(part, Type::Struct { fields, .. }
        if fields.iter().any(|own| !own.is_scalable() || own.lane_count() != fields[0].lane_count()))
            })
    };
    let returns_uniform = function
        .blocks
        .iter()
        .filter_map(|block| block.terminator.operand())
        .all(|id| !ty(id).is_scalable() || is_uniform(id));
    function.instructions().all(is_fit)
        && returns_uniform
        && !function.values.iter().any(|value| is_mixed(&value.ty))
}
