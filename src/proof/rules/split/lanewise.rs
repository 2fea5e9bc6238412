//! Recognises pairs for which a proof at one `vscale` is a proof at every `vscale`.

use crate::ir::{Definition, Flag, Form, Function, Mode, Pair, Scalar, Type, ValueId, VectorOp};

/// Whether all lanes of each scalable vector are computed in the same way, independently of each
/// other, and no scalar depends on a lane. A failure in one lane at any `vscale` can then be
/// reproduced at the least `vscale`, by giving that lane's inputs to every lane.
pub fn is_independent_of_vscale(pair: &Pair) -> bool {
    pair.functions().into_iter().all(|function| {
        !function.uses_vscale() || is_lanewise(function) && !pair.has_memory_or_calls()
    })
}

fn is_lanewise(function: &Function) -> bool {
    let mut terminator_operands = function
        .blocks
        .iter()
        .filter_map(|block| block.terminator.operand());
    let mut instructions = function.instructions();
    instructions.all(|id| is_lanewise_instruction(function, id))
        && terminator_operands.all(|id| !is_scalable(function, id) || is_uniform(function, id))
        && !function
            .values
            .iter()
            .any(|value| has_uneven_fields(&value.ty))
}

fn is_lanewise_instruction(function: &Function, id: ValueId) -> bool {
    let definition = &function.values[id].definition;
    let mut operands = definition.operands().into_iter();
    match definition {
        Definition::Vector(vector) if vector.op == VectorOp::VScale => false,
        // A choice that is made for a scalar would have to suit all the lanes at once.
        _ if !is_scalable(function, id) => {
            !makes_choice(definition) && !operands.any(|operand| is_scalable(function, operand))
        }
        Definition::Vector(_) => starts_splat(function, id) || is_splat(function, id),
        Definition::Compute(compute) => {
            let is_allowed =
                |operand| is_uniform(function, operand) || is_noundef_scalar(function, operand);
            compute.mode == Mode::Lanes && operands.all(is_allowed)
        }
        _ => operands.all(|operand| is_uniform(function, operand)),
    }
}

fn makes_choice(definition: &Definition) -> bool {
    let by_operation = match definition {
        Definition::Freeze(_) => true,
        Definition::Compute(compute) => {
            compute.op.is_float() || compute.op.form() == Form::CallWithScale
        }
        _ => false,
    };
    by_operation || definition.flags().has(Flag::Nsz)
}

fn is_scalable(function: &Function, id: ValueId) -> bool {
    function.values[id].ty.is_scalable()
}

/// A scalable value, other than the first half of a splat, in which lane 0 is special.
fn is_uniform(function: &Function, id: ValueId) -> bool {
    is_scalable(function, id) && !starts_splat(function, id)
}

/// A scalar that is a `noundef` parameter or a plain constant.
fn is_noundef_scalar(function: &Function, id: ValueId) -> bool {
    let value = &function.values[id];
    let is_noundef = match &value.definition {
        Definition::Constant(lanes) => matches!(lanes[..], [Scalar::Int(_)]),
        _ => function
            .parameters
            .iter()
            .any(|parameter| parameter.value == id && parameter.attributes.noundef),
    };
    value.ty.is_scalar() && is_noundef
}

fn is_zero(function: &Function, id: ValueId) -> bool {
    match &function.values[id].definition {
        Definition::Constant(lanes) => lanes.iter().all(|lane| *lane == 0.into()),
        _ => false,
    }
}

/// `insertelement %v, %x, 0`. What `%v` holds is irrelevant to a splat, since each lane of the
/// splat reads `%x` anew.
fn starts_splat(function: &Function, id: ValueId) -> bool {
    let Definition::Vector(vector) = &function.values[id].definition else {
        return false;
    };
    vector.op == VectorOp::InsertElement && is_zero(function, vector.operands[2])
}

/// A `shufflevector` of the start of a splat, with the mask `zeroinitializer`.
fn is_splat(function: &Function, id: ValueId) -> bool {
    let Definition::Vector(vector) = &function.values[id].definition else {
        return false;
    };
    vector.op == VectorOp::Shuffle
        && starts_splat(function, vector.operands[0])
        && is_zero(function, vector.operands[2])
}

/// Whether a scalable type contains a struct whose fields are not all scalable vectors of one
/// length.
fn has_uneven_fields(ty: &Type) -> bool {
    let is_uneven = |part: &Type| match part {
        Type::Struct { fields, .. } => fields
            .iter()
            .any(|field| !field.is_scalable() || field.lane_count() != fields[0].lane_count()),
        _ => false,
    };
    ty.is_scalable() && ty.has_part(&is_uneven)
}
