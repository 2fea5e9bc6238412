//! The states that a pair may be run in: each `vscale`, and each mode that `denormal-fp-math` leaves dynamic.

use crate::ir::{Definition, Environment, Flag, Flushing, Function, Mode, Op, Pair, Scalar, Type, ValueId, VectorOp};
use crate::llvm::MAX_LANES;

/// The pair in one state.
pub struct Instance {
    pub pair: Pair,
    /// What sets it apart, such as `vscale = 2`.
    pub state: Vec<String>,
}

pub struct Instances {
    /// There is at least one, and their `vscale` never falls.
    pub each: Vec<Instance>,
    /// Whether a proof of them all holds in every state.
    pub are_all: bool,
}

/// `most_vscale` bounds the values that are tried, unless the source's `vscale_range` starts above it.
pub fn of(pair: &Pair, most_vscale: u32) -> Instances {
    if !pair.functions().into_iter().any(Function::uses_vscale) {
        let without_range = |own: &Function| Function {
            environment: Environment { vscale_range: None, ..own.environment },
            ..own.clone()
        };
        let has_range: bool = pair.functions().iter().any(|own| own.environment.vscale_range.is_some());
        let pair: Pair = if has_range { pair.changed(without_range) } else { pair.clone() };
        return Instances { each: in_each_denormal_mode(Instance { pair, state: Vec::new() }), are_all: true };
    }
    let environment: Environment = pair.source.environment;
    let (least, most): (u32, Option<u32>) = environment.vscale_range.unwrap_or((1, None));
    let target_range = pair.target.environment.vscale_range;
    let is_narrower = |(own_least, own_most): (u32, Option<u32>)| {
        environment.vscale_range.is_none()
            || own_least > least
            || own_most.unwrap_or(u32::MAX) < most.unwrap_or(u32::MAX)
    };
    let one_will_do: bool = !target_range.is_some_and(is_narrower) && lanes_are_alike(pair);
    let fits = |vscale: &u32| {
        let is_small = |function: &Function| function.scalable_lanes().saturating_mul(*vscale as usize) <= MAX_LANES;
        pair.functions().into_iter().all(is_small)
    };
    let last: u32 = if one_will_do { least } else { most_vscale.max(least) };
    let mut vscales: Vec<u32> =
        (least..=last).take(MAX_LANES).filter(|own| environment.allows_vscale(*own)).take_while(fits).collect();
    let are_all: bool = one_will_do && !vscales.is_empty() || most.is_some() && vscales.last().copied() == most;
    vscales.extend(vscales.is_empty().then_some(1));
    let at_vscale = |vscale: u32| Instance {
        pair: if vscale == 1 { pair.clone() } else { pair.changed(|function| function.at_vscale(vscale)) },
        state: vec![format!("vscale = {vscale}")],
    };
    Instances { each: vscales.into_iter().map(at_vscale).flat_map(in_each_denormal_mode).collect(), are_all }
}

fn in_each_denormal_mode(instance: Instance) -> Vec<Instance> {
    let mut environment = instance.pair.source.environment;
    let is_shared: bool = environment.single_denormals == environment.other_denormals;
    let dynamic: Option<usize> = environment.flushings().iter().position(|own| **own == Flushing::Dynamic);
    let Some(at) = dynamic.filter(|_| instance.pair.functions().into_iter().any(Function::has_floats)) else {
        return vec![instance];
    };
    let set = |mode: Flushing| {
        let pair: Pair = instance.pair.changed(|function| {
            let mut function: Function = function.clone();
            (at..4)
                .step_by(2)
                .take(1 + usize::from(is_shared))
                .for_each(|own| *function.environment.flushings()[own] = mode);
            function
        });
        let what: &str = ["denormal outputs", "denormal inputs", "denormal float outputs", "denormal float inputs"][at];
        Instance { pair, state: [instance.state.clone(), vec![format!("{what} = {}", mode.name())]].concat() }
    };
    [Flushing::Ieee, Flushing::PreserveSign, Flushing::PositiveZero]
        .map(set)
        .into_iter()
        .flat_map(in_each_denormal_mode)
        .collect()
}

/// Whether every lane of every scalable vector is computed alike, on its own, and no scalar depends on one. What
/// holds at one `vscale` then holds at all, since one lane's inputs can be given to all the lanes of a shorter vector.
fn lanes_are_alike(pair: &Pair) -> bool {
    pair.functions().into_iter().all(|function| !function.uses_vscale() || is_lanewise(function))
}

fn is_lanewise(function: &Function) -> bool {
    let (ty, definition) = (|id: ValueId| &function.values[id].ty, |id: ValueId| &function.values[id].definition);
    let is_constant = |id: ValueId, wanted: Scalar| matches!(definition(id), Definition::Constant(lanes) if lanes.iter().all(|lane| *lane == wanted));
    // A lane of a splat reads its scalar anew, whatever else the vector that it is put into holds.
    let starts_splat = |id: ValueId| matches!(definition(id), Definition::Vector(own) if own.op == VectorOp::InsertElement && is_constant(own.operands[2], 0.into()));
    let is_splat = |id: ValueId| {
        matches!(definition(id), Definition::Vector(own)
            if own.op == VectorOp::Shuffle && starts_splat(own.operands[0]) && is_constant(own.operands[2], 0.into()))
    };
    let is_defined = |id: ValueId| function.parameters.iter().any(|own| own.value == id && own.attributes.noundef);
    let is_uniform = |id: ValueId| ty(id).is_scalable() && !starts_splat(id);
    let is_fit = |id: ValueId| match (definition(id), definition(id).operands()) {
        (Definition::Vector(own), _) if own.op == VectorOp::VScale => false,
        // A choice that is made for a scalar would have to suit all the lanes at once.
        (own, operands) if !ty(id).is_scalable() => {
            let chooses = |op: Op| op.is_float() || op.form() == crate::ir::Form::CallWithScale;
            let is_choice: bool =
                matches!(own, Definition::Freeze(_)) || matches!(own, Definition::Compute(own) if chooses(own.op));
            !is_choice && !own.flags().has(Flag::Nsz) && !operands.iter().any(|own| ty(*own).is_scalable())
        }
        (Definition::Vector(_), _) => starts_splat(id) || is_splat(id),
        (Definition::Compute(own), operands) => {
            let is_fixed = |id: ValueId| {
                is_defined(id)
                    || matches!(definition(id), Definition::Constant(lanes) if matches!(lanes[..], [Scalar::Int(_)]))
            };
            own.mode == Mode::Lanes
                && operands.into_iter().all(|own| is_uniform(own) || ty(own).is_scalar() && is_fixed(own))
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
    function.instructions().all(is_fit) && returns_uniform && !function.values.iter().any(|value| is_mixed(&value.ty))
}
