//! Turns a call of an allocator into a memory instruction.

use crate::ir::{
    Call, CallSite, Definition, Family, FnAttributes, Function, MemoryInstruction, MemoryOp, Type,
    Usage, ValueId,
};

/// One call site with the value attributes of both the call and its declaration. `None` if they
/// have two different ranges, or `returned`.
pub fn merged_site(function: &Function, call: &Call) -> Option<Box<CallSite>> {
    let (_, declaration) = function.called(call)?;
    let mut site = call.site.clone();
    site.is_tail = false;
    let at_site = site.arguments.iter_mut().chain([&mut site.result]);
    let at_callee = declaration.parameters.iter().chain([&declaration.result]);
    for (merged, declared) in at_site.zip(at_callee) {
        let ranges_differ =
            merged.range.is_some() && declared.range.is_some() && merged.range != declared.range;
        if ranges_differ || merged.returned || declared.returned {
            return None;
        }
        merged.noundef |= declared.noundef;
        merged.nofpclass |= declared.nofpclass;
        merged.range = merged.range.take().or(declared.range.clone());
        let pointer = &mut merged.pointer;
        pointer.nonnull |= declared.pointer.nonnull;
        pointer.align = pointer.align.max(declared.pointer.align);
        pointer.dereferenceable = pointer
            .dereferenceable
            .max(declared.pointer.dereferenceable);
        pointer.dereferenceable_or_null = pointer
            .dereferenceable_or_null
            .max(declared.pointer.dereferenceable_or_null);
    }
    Some(site)
}

/// Where an operand of [`MemoryOp::Allocate`] or [`MemoryOp::Free`] comes from.
#[derive(Clone, Copy)]
enum Operand {
    Argument(usize),
    Constant(u64),
}

/// The operation and the operands for an allocator's function. `shape` has a letter for the type of
/// each argument and then of the result: `p` for a pointer, `s` for `size_t`, `v` for `void`.
fn allocator_function(name: &str, shape: &str) -> Option<(MemoryOp, Vec<Operand>)> {
    use Family::{C, Cpp, CppArray, Rust};
    use Operand::Argument as Arg;
    const ONE: Operand = Operand::Constant(1);
    // LLVM assumes no alignment of what `malloc` returns.
    const UNALIGNED: Operand = Operand::Constant(1);
    let allocate = |family: Family| MemoryOp::Allocate {
        family,
        is_zeroed: false,
    };
    let zeroed = |family: Family| MemoryOp::Allocate {
        family,
        is_zeroed: true,
    };
    // rustc mangles the names of its allocator's functions.
    let name = match name.rfind("__rust_") {
        Some(at) if name.starts_with("_R") => &name[at..],
        _ => name,
    };
    Some(match (name, shape) {
        ("malloc", "sp") => (allocate(C), vec![ONE, Arg(0), UNALIGNED]),
        ("calloc", "ssp") => (zeroed(C), vec![Arg(0), Arg(1), UNALIGNED]),
        ("aligned_alloc", "ssp") => (allocate(C), vec![ONE, Arg(1), Arg(0)]),
        ("realloc", "psp") => (allocate(C), vec![ONE, Arg(1), UNALIGNED, Arg(0)]),
        ("free", "pv") => (MemoryOp::Free(C), vec![Arg(0)]),
        ("__rust_alloc", "ssp") => (allocate(Rust), vec![ONE, Arg(0), Arg(1)]),
        ("__rust_alloc_zeroed", "ssp") => (zeroed(Rust), vec![ONE, Arg(0), Arg(1)]),
        ("__rust_realloc", "psssp") => (allocate(Rust), vec![ONE, Arg(3), Arg(2), Arg(0), Arg(1)]),
        ("__rust_dealloc", "pssv") => (MemoryOp::Free(Rust), vec![Arg(0), Arg(1), Arg(2)]),
        // The names with a dot are what `library.ll` calls for the forms that throw.
        ("._Znwm" | "._Znwj", "sp") | ("_ZnwmRKSt9nothrow_t", "spp") => {
            (allocate(Cpp), vec![ONE, Arg(0), UNALIGNED])
        }
        ("._Znam" | "._Znaj", "sp") | ("_ZnamRKSt9nothrow_t", "spp") => {
            (allocate(CppArray), vec![ONE, Arg(0), UNALIGNED])
        }
        ("_ZdlPv", "pv") => (MemoryOp::Free(Cpp), vec![Arg(0)]),
        ("_ZdaPv", "pv") => (MemoryOp::Free(CppArray), vec![Arg(0)]),
        ("_ZdlPvm" | "_ZdlPvj", "psv") => (MemoryOp::Free(Cpp), vec![Arg(0), Arg(1), UNALIGNED]),
        ("_ZdaPvm" | "_ZdaPvj", "psv") => {
            (MemoryOp::Free(CppArray), vec![Arg(0), Arg(1), UNALIGNED])
        }
        _ => return None,
    })
}

/// The instruction that means the same as a call of `name`, if there is one.
pub fn for_call(
    function: &mut Function,
    id: ValueId,
    call: &Call,
    name: &str,
) -> Option<Definition> {
    let mut site = merged_site(function, call)?;
    let types = call
        .arguments()
        .iter()
        .chain([&id])
        .map(|value| &function.values[*value].ty);
    let space = types
        .clone()
        .find_map(Type::space)
        .filter(|space| space.number == 0)?;
    let letter = |ty: &Type| match *ty {
        Type::Void => 'v',
        Type::Pointer(of_pointer) if of_pointer == space => 'p',
        Type::Int(width) if width == space.index_bits => 's',
        _ => '?',
    };
    let shape: String = types.map(letter).collect();
    let (op, operands) = allocator_function(name, &shape)?;

    // The instruction would lose these attributes, which may be false of an allocator.
    let attributes = function.call_attributes(id, call);
    let frees = shape.starts_with('p');
    let false_usage = Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE | Usage::DEAD_ON_RETURN;
    if site.aliasing.is_some()
        || !attributes.initializes.is_empty()
        || attributes
            .fn_attributes
            .intersects(FnAttributes::WRITES_NO_INACCESSIBLE | FnAttributes::SPECULATABLE)
        || frees && attributes.usages[0].intersects(false_usage)
        || frees && attributes.fn_attributes.contains(FnAttributes::NOFREE)
    {
        return None;
    }

    // The tag of a `nothrow` form is no operand.
    if name.ends_with("nothrow_t")
        && !site.arguments[1].constrains_nothing()
        && function
            .global_at(call.operands[1])
            .is_none_or(|tag| tag.name != "_ZSt7nothrow")
    {
        return None;
    }
    let argument_attributes = std::mem::take(&mut site.arguments);
    let mut values = Vec::new();
    for operand in operands {
        match operand {
            Operand::Argument(at) => {
                values.push(call.operands[at]);
                site.arguments.push(argument_attributes[at].clone());
            }
            Operand::Constant(number) => {
                values.push(function.add_constant(&Type::Int(space.index_bits), number.into()));
                site.arguments.push(Default::default());
            }
        }
    }
    Some(Definition::Memory(MemoryInstruction {
        op,
        operands: values,
        site: Some(site),
    }))
}
