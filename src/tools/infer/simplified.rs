//! Makes a pair that is right in the same cases as a given one, and that the model can tabulate: it
//! has no extra uses, and one lane of each vector. It only supplies evidence. An answer is proved
//! of the pair as given.

use super::inquiry::Inquiry;
use super::sharing::Sharing;
use crate::ir::{
    Attributes, BlockId, Body, Call, Definition, FnAttributes, Function, Mode, Parameter, Scalar,
    Terminator, Type, ValueId, VectorOp,
};
use crate::tools::widths::is_known;

/// The simplified pair, or else the same one. The parameters keep their indices.
pub fn simplified(inquiry: &Inquiry) -> Inquiry {
    let call_free = without_calls(inquiry.functions());
    let [source, target] = call_free.clone().unwrap_or_else(|| inquiry.functions());
    let has_vectors = [&source, &target]
        .iter()
        .flat_map(|it| &it.values)
        .any(|it| it.ty.is_vector());
    let scalar = || Some([one_lane(source)?, one_lane(target)?]);
    let simplest = if has_vectors { scalar() } else { None };
    let variant = simplest.or(call_free).and_then(|it| inquiry.variant(&it));
    variant.unwrap_or_else(|| inquiry.clone())
}

/// Whether the call is always made, only shows its arguments to an unknown callee, and may give any
/// result.
fn is_plain_call(function: &Function, id: ValueId, call: &Call) -> bool {
    let Some((callee, declared)) = function.called(call) else {
        return false;
    };
    let positions = (0..call.arguments().len()).map(Some).chain([None]);
    let mut attributes = positions.flat_map(|at| function.attributes_at(id, at));
    let fn_attributes = function.call_attributes(id, call).fn_attributes;
    function.blocks[BlockId::ENTRY].body.contains(&id)
        && declared.body == Body::Absent
        && !is_known(callee)
        && attributes.all(|it| it.constrains_nothing() && !it.returned)
        && call.site.ranges.is_empty()
        && !fn_attributes.contains(FnAttributes::WRITES_NOTHING)
        && !fn_attributes.contains(FnAttributes::NORETURN)
}

/// For functions that make the same plain calls. The result of a call becomes a parameter, and an
/// argument that the rewrite changes becomes a part of the function's result.
fn without_calls(mut functions: [Function; 2]) -> Option<[Function; 2]> {
    let [source, target] = &functions;
    let calls = functions
        .each_ref()
        .map(|it| Vec::from_iter(it.calls().map(|(id, _)| id)));
    let are_plain = |it: &Function| it.calls().all(|(id, call)| is_plain_call(it, id, call));
    if calls[0].is_empty() || calls[0].len() != calls[1].len() || !functions.iter().all(are_plain) {
        return None;
    }
    let sharing = Sharing::of([source, target]);
    let equal = sharing.equal_values();
    let mut observed = [Vec::new(), Vec::new()];
    for (&src, &tgt) in calls[0].iter().zip(&calls[1]) {
        let counts = [source.call_at(src), target.call_at(tgt)].map(|it| it.operands.len());
        if !sharing.matches(src, tgt) || counts[0] != counts[1] {
            return None;
        }
        for (src, tgt) in sharing.operands(src, tgt) {
            if source.values[src].ty != target.values[tgt].ty {
                return None;
            }
            if !(sharing.matches(src, tgt) && equal.contains(&src)) {
                observed[0].push(src);
                observed[1].push(tgt);
            }
        }
    }
    for ((function, calls), observed) in functions.iter_mut().zip(calls).zip(observed) {
        for id in calls {
            function.remove(id);
            if function.values[id].ty != Type::Void {
                function.values[id].definition = Definition::Argument;
                function.parameters.push(Parameter {
                    value: id,
                    attributes: Attributes::default(),
                });
            }
        }
        also_return(function, &observed)?;
        function.preamble.clear();
        function.renumber();
        if function.has_memory_or_calls() {
            return None;
        }
        function.globals.clear();
        // Numbered values must be printed in order, which they no longer are.
        for id in function.values.indices() {
            if !function.names[id].is_empty() {
                function.names[id] = format!("value.{}", id.index());
            }
        }
    }
    Some(functions)
}

/// Makes the function return a struct of its result and of `observed`, which are values of its
/// entry block. `None` if the result has an attribute, which the struct could not keep.
fn also_return(function: &mut Function, observed: &[ValueId]) -> Option<()> {
    if observed.is_empty() {
        return Some(());
    }
    if !function.result_attributes.constrains_nothing() {
        return None;
    }
    let mut fields = Vec::from_iter(observed.iter().map(|id| function.values[*id].ty.clone()));
    if function.result != Type::Void {
        fields.push(function.result.clone());
    }
    let ty = Type::tuple(&fields);
    for block in function.blocks.indices() {
        let Terminator::Return(result) = function.blocks[block].terminator else {
            continue;
        };
        let mut aggregate = function.add_constant(&ty, Scalar::Poison);
        for (element, field) in observed.iter().copied().chain(result).zip(0..) {
            let insert = Definition::Insert {
                aggregate,
                element,
                path: vec![field],
            };
            let end = function.blocks[block].body.len();
            aggregate = function.insert(block, end, ty.clone(), insert);
        }
        function.blocks[block].terminator = Terminator::Return(Some(aggregate));
    }
    function.result = ty;
    function.result_attributes = Attributes::default();
    Some(())
}

/// What a constant has in every lane that is not poison.
pub fn splat_of(function: &Function, id: ValueId) -> Option<&Scalar> {
    let Definition::Constant(lanes) = &function.values[id].definition else {
        return None;
    };
    let mut defined = lanes.iter().filter(|lane| **lane != Scalar::Poison);
    let first = defined.next().or(lanes.first())?;
    defined.all(|lane| lane == first).then_some(first)
}

/// The `insertelement` and its scalar, if `id` is the `shufflevector` that makes a splat of them.
fn broadcast(function: &Function, id: ValueId) -> Option<(ValueId, ValueId)> {
    let operands = |id: ValueId, op: VectorOp| match &function.values[id].definition {
        Definition::Vector(vector) if vector.op == op => Some(&vector.operands),
        _ => None,
    };
    let shuffle = operands(id, VectorOp::Shuffle)?;
    let insert = operands(shuffle[0], VectorOp::InsertElement)?;
    let is_zero = |id: ValueId| splat_of(function, id) == Some(&0.into());
    (is_zero(shuffle[2]) && is_zero(insert[2])).then_some((shuffle[0], insert[1]))
}

/// The function on scalars, if it treats all lanes alike and each alone.
fn one_lane(mut function: Function) -> Option<Function> {
    for id in Vec::from_iter(function.instructions()) {
        if let Some((insert, scalar)) = broadcast(&function, id) {
            function.replace_uses(id, scalar);
            function.remove(id);
            if function.use_counts()[insert] == 0 {
                function.remove(insert);
            }
        }
    }
    function.renumber();
    let scalar_type = |ty: &Type| ty.mapped(&|part| part.element().clone());
    for id in function.values.indices() {
        let ty = scalar_type(&function.values[id].ty);
        match &function.values[id].definition {
            Definition::Constant(_) if ty != function.values[id].ty => {
                let lanes = vec![splat_of(&function, id)?.clone(); ty.lane_count()];
                function.values[id].definition = Definition::Constant(lanes);
            }
            Definition::Compute(compute) if compute.mode != Mode::Lanes => return None,
            Definition::Vector(_) | Definition::Memory(_) | Definition::Call(_) => return None,
            _ => {}
        }
        function.values[id].ty = ty;
    }
    function.result = scalar_type(&function.result);
    Some(function)
}
