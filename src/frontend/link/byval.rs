//! Makes the copy of a `byval` argument explicit. See the LangRef, "Parameter Attributes"
//! (`LangRef.html#paramattrs`).
//!
//! The callee sees only the copied bytes, and never the address that they came from. So each call
//! is given a pointer to an `alloca` that has just been filled by `llvm.memcpy`. Two calls then
//! match if they copy the same bytes, and neither rung needs a rule of its own for that.

use crate::ir::{
    AddressSpace, Attributes, BlockId, CallSite, Definition, Function, MemoryInstruction, MemoryOp,
    Pointee, Scalar, Type, ValueId,
};
use rustc_hash::FxHashMap;

/// What is copied for a pointer of the type `ty` with these attributes, and how the copy is
/// aligned. `None` if it is not `byval`, or if an `alloca` cannot stand for its copy.
fn copied<'a>(ty: &Type, all: &[&'a Attributes]) -> Option<(&'a Pointee, u64)> {
    let pointee = all.first()?.pointer.pointee.as_ref()?;
    // Such attributes could not be true of both the original and the copy.
    let is_of_copy = |attributes: &&Attributes| {
        attributes.pointer.dereferenceable_unless_null() <= pointee.size && !attributes.returned
    };
    let is_on_stack = ty.space()?.number == AddressSpace::DEFAULT.number;
    let align = all
        .iter()
        .map(|attributes| attributes.pointer.align)
        .max()?;
    (pointee.is_byval && is_on_stack && all.iter().all(is_of_copy)).then_some((pointee, align))
}

fn add_alloca(
    function: &mut Function,
    name: String,
    like: ValueId,
    pointee: &Pointee,
    align: u64,
) -> ValueId {
    let op = MemoryOp::Alloca {
        element: pointee.ty.clone(),
        size: pointee.size,
        align: align.max(1),
    };
    let one = function.add_constant(&Type::Int(32), Scalar::from(1));
    let alloca = Definition::Memory(MemoryInstruction::new(op, vec![one]));
    let id = function.add_value(name, function.values[like].ty.clone(), alloca);
    function.blocks[BlockId::ENTRY].body.insert(0, id);
    id
}

/// An `llvm.memcpy` that applies the attributes `of_source` to its source.
fn memcpy(
    function: &mut Function,
    [to, from]: [ValueId; 2],
    size: u64,
    of_source: Attributes,
) -> Definition {
    let length = function.add_constant(&Type::Int(64), Scalar::from(size));
    let is_volatile = function.add_constant(&Type::Int(1), Scalar::from(0));
    let mut site = CallSite::bare(4);
    site.arguments[1] = of_source;
    Definition::Memory(MemoryInstruction {
        op: MemoryOp::Copy,
        operands: vec![to, from, length, is_volatile],
        site: Some(site),
    })
}

/// Each `byval` argument of a call, as the call and a position.
fn arguments(function: &Function) -> Vec<(ValueId, usize)> {
    let mut found = Vec::new();
    for (id, call) in function.calls() {
        let positions = 0..call.site.arguments.len();
        let copied = positions.filter(|at| call.site.arguments[*at].is_byval());
        found.extend(copied.map(|at| (id, at)));
    }
    found
}

fn copied_by_call(function: &Function, id: ValueId, at: usize) -> Option<(Pointee, u64)> {
    let call = function.call_at(id);
    let ty = &function.values[call.operands[at]].ty;
    let (pointee, align) = copied(ty, &function.attributes_at(id, Some(at)))?;
    (!function.mismatches_callee(call)).then(|| (pointee.clone(), align))
}

/// Copies the `byval` arguments of the calls that remain in both functions. If one cannot be
/// copied then none is, since a call with a copy would not match the same call without one.
pub fn copy_arguments(functions: &mut [Function; 2]) {
    let can_copy_all = |function: &Function| {
        let mut arguments = arguments(function).into_iter();
        arguments.all(|(id, at)| copied_by_call(function, id, at).is_some())
    };
    if !functions.iter().all(can_copy_all) {
        return;
    }
    for function in functions {
        // No callee keeps a pointer to its copy, so calls can share one. Its name pairs it with
        // that of the other function.
        let mut copies = FxHashMap::default();
        for (id, at) in arguments(function) {
            let Some((pointee, align)) = copied_by_call(function, id, at) else {
                continue;
            };
            let original = function.call_at(id).operands[at];
            let name = format!("byval.{at}.{}.{align}", pointee.size);
            let copy = *copies
                .entry(name.clone())
                .or_insert_with(|| add_alloca(function, name, original, &pointee, align));
            let all = function.attributes_at(id, Some(at));
            let mut of_source = Attributes::definedness(all.iter().copied());
            of_source.pointer.align = align;
            of_source.pointer.nonnull = all.iter().any(|attributes| attributes.pointer.nonnull);
            let fill = memcpy(function, [copy, original], pointee.size, of_source);
            let fill = function.insert_before(id, Type::Void, fill);
            let glue = &mut function.inlining_glue;
            glue.helpers.extend([copy, fill]);
            glue.object_names
                .insert(copy, format!("(copy of argument {})", at + 1));
            let written = glue.written_definitions.entry(id);
            written.or_insert(function.values[id].definition.clone());
            if let Definition::Call(call) = &mut function.values[id].definition {
                call.operands[at] = copy;
            }
        }
    }
}

/// Whether [`copy_parameters`] can copy each `byval` parameter. Without `align`, only the code
/// generator knows how a copy is aligned.
pub fn can_copy_parameters(body: &Function) -> bool {
    body.parameters.iter().all(|parameter| {
        let ty = &body.values[parameter.value].ty;
        !parameter.attributes.is_byval()
            || copied(ty, &[&parameter.attributes]).is_some_and(|(_, align)| align > 0)
    })
}

/// Makes a body that is about to be inlined work on copies of its `byval` parameters.
pub fn copy_parameters(body: &mut Function) {
    for parameter in body.parameters.clone() {
        let original = parameter.value;
        let Some((pointee, align)) = copied(&body.values[original].ty, &[&parameter.attributes])
        else {
            continue;
        };
        let name = format!("{}.copy", body.names[original]);
        let copy = add_alloca(body, name, original, pointee, align);
        body.replace_uses(original, copy);
        let fill = memcpy(body, [copy, original], pointee.size, Attributes::default());
        let fill = body.insert(BlockId::ENTRY, 1, Type::Void, fill);
        body.inlining_glue.helpers.insert(fill);
    }
}
