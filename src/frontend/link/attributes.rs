//! Holds a body to the attributes of its header, or of a call of it. An analysis proves most; a sure breach of one
//! that it cannot prove becomes a [`MemoryOp::Violation`], which the rungs run.

use crate::ir::analysis::{Effects, initializes};
use crate::ir::{
    ApproximationKind, Attributes, CallAttributes, CallSite, Compute, Definition, Direction, Flags,
    FnAttributes, Function, MemoryInstruction, MemoryOp, Op, Terminator, Type, Usage, ValueId,
};

/// What a header states, with a call of it if one is given. Nothing is added that only follows from the rest.
pub fn stated(function: &Function, call: Option<(FnAttributes, &CallSite)>) -> CallAttributes {
    let site = call.map(|(_, site)| site);
    let all_of = |at: usize| {
        site.map(|site| &site.arguments[at])
            .into_iter()
            .chain([&function.parameters[at].attributes])
    };
    let places = 0..function.parameters.len();
    let ranges = |at: usize| {
        all_of(at).flat_map(move |given| {
            given
                .pointer
                .initializes
                .iter()
                .map(move |range| (at, range.clone()))
        })
    };
    let mut results = site
        .map(|site| &site.result)
        .into_iter()
        .chain([&function.result_attributes]);
    CallAttributes {
        fn_attributes: function.fn_attributes
            | call.map_or(FnAttributes::empty(), |(fn_attributes, _)| fn_attributes),
        usages: places
            .clone()
            .map(|at| all_of(at).map(|given| given.pointer.usage).collect())
            .collect(),
        initializes: places.clone().flat_map(ranges).collect(),
        returns: places
            .clone()
            .find(|at| all_of(*at).any(|given| given.returned)),
        is_fresh: results.any(|result| result.pointer.usage.contains(Usage::NOALIAS)),
        aliasing: None,
    }
}

/// The part of `claims` that the analyses do not prove of `body`.
pub fn unproved(body: &Function, effects: &Effects, claims: &CallAttributes) -> CallAttributes {
    let mut fn_attributes =
        claims.fn_attributes - effects.fn_attributes - FnAttributes::RESTRICTIONS;
    let analyses = [
        (
            FnAttributes::SPECULATABLE,
            Function::is_speculatable as fn(&Function) -> bool,
        ),
        (
            FnAttributes::NODIVERGENCESOURCE,
            Function::depends_only_on_arguments,
        ),
        (
            FnAttributes::NOCREATEUNDEFORPOISON,
            Function::creates_no_poison,
        ),
    ];
    for (promise, holds) in analyses {
        fn_attributes.set(promise, fn_attributes.contains(promise) && !holds(body));
    }
    let writes_nothing = effects.fn_attributes.contains(FnAttributes::WRITES_NOTHING);
    let usage = |(claimed, kept): (&Usage, &Usage)| {
        // These speak only of memory that is written.
        let is_unused = kept.contains(Usage::NO_READ | Usage::NO_WRITE);
        let mut left = *claimed - *kept;
        left.remove(if writes_nothing || is_unused {
            Usage::NOALIAS
        } else {
            Usage::empty()
        });
        left.remove(if kept.contains(Usage::NO_WRITE) {
            Usage::DEAD_ON_RETURN | Usage::DEAD_ON_UNWIND
        } else {
            Usage::empty()
        });
        left.remove(if effects.fn_attributes.contains(FnAttributes::NOUNWIND) {
            Usage::DEAD_ON_UNWIND
        } else {
            Usage::empty()
        });
        left
    };
    let is_initialised = |(at, range): &&(usize, std::ops::Range<i64>)| {
        initializes(body, *at, std::slice::from_ref(range))
    };
    CallAttributes {
        fn_attributes,
        usages: claims
            .usages
            .iter()
            .zip(&effects.usages)
            .map(usage)
            .collect(),
        initializes: claims
            .initializes
            .iter()
            .filter(|claim| !is_initialised(claim))
            .cloned()
            .collect(),
        returns: claims.returns.filter(|at| {
            body.returned_values()
                .any(|id| id != body.parameters[*at].value)
        }),
        is_fresh: claims.is_fresh && !effects.returns_fresh,
        aliasing: None,
    }
}

/// `writable` speaks of the bytes that are `dereferenceable`, and a call and its callee may each state one of the two.
/// The rungs look at one of them at a time, so the call is given both.
pub fn gather_writable(function: &mut Function, id: ValueId) {
    for at in 0..function.values[id]
        .definition
        .site()
        .map_or(0, |site| site.arguments.len())
    {
        let all = function.attributes_at(id, Some(at));
        let is_writable = all.iter().any(|attributes| attributes.pointer.writable);
        let bytes = all
            .iter()
            .map(|attributes| attributes.pointer.dereferenceable)
            .max()
            .unwrap_or(0);
        if let (true, Some(site)) = (is_writable, function.values[id].definition.site_mut()) {
            (
                site.arguments[at].pointer.writable,
                site.arguments[at].pointer.dereferenceable,
            ) = (true, bytes);
        }
    }
}

/// The attributes as they are written, or `None` if there are none.
pub fn text(body: &Function, claims: &CallAttributes) -> Option<String> {
    let mut words = Vec::new();
    if claims.fn_attributes.intersects(FnAttributes::MEMORY) {
        words.push("`memory`".into());
    }
    words.extend(
        (claims.fn_attributes - FnAttributes::MEMORY)
            .text()
            .split_whitespace()
            .map(|name| format!("`{name}`")),
    );
    for (at, parameter) in body.parameters.iter().enumerate() {
        let mut attributes = Attributes {
            returned: claims.returns == Some(at),
            ..Attributes::default()
        };
        attributes.pointer.usage = claims.usages[at];
        attributes.pointer.initializes = claims
            .initializes
            .iter()
            .filter(|(of, _)| *of == at)
            .map(|(_, range)| range.clone())
            .collect();
        if attributes != Attributes::default() {
            words.push(format!(
                "`{}{}`",
                attributes.text(&Type::Void),
                body.operand_text(parameter.value)
            ));
        }
    }
    words.extend(claims.is_fresh.then(|| "`noalias` on its result".into()));
    (!words.is_empty()).then(|| words.join(", "))
}

fn breach(fn_attributes: FnAttributes, usage: Usage) -> Option<&'static str> {
    let breaches = [
        (
            usage.contains(Usage::NOFREE),
            "nofree: the parameter is freed",
        ),
        (
            usage.contains(Usage::NO_WRITE),
            "readonly: the parameter is written through",
        ),
        (
            usage.intersects(Usage::KEEPS_NO_PROVENANCE),
            "captures: the parameter is left in memory",
        ),
        (
            fn_attributes.contains(FnAttributes::NOFREE),
            "nofree: the function frees memory",
        ),
        (
            fn_attributes.contains(FnAttributes::NOSYNC),
            "nosync: the function synchronises with other threads",
        ),
        (
            fn_attributes.contains(FnAttributes::NORECURSE),
            "norecurse: the function calls itself",
        ),
        (
            fn_attributes.contains(FnAttributes::WILLRETURN),
            "willreturn: the function calls itself for ever",
        ),
        (
            fn_attributes.intersects(FnAttributes::WRITES_NOTHING),
            "memory: the function may not write there",
        ),
    ];
    breaches
        .into_iter()
        .find(|(applies, _)| *applies)
        .map(|(_, name)| name)
}

fn violation(name: &'static str, unless_zero: Option<ValueId>) -> Definition {
    Definition::Memory(MemoryInstruction::new(
        MemoryOp::Violation(name),
        Vec::from_iter(unless_zero),
    ))
}

fn violate_before(
    function: &mut Function,
    id: ValueId,
    name: &'static str,
    unless_zero: Option<ValueId>,
) {
    let added = function.insert_before(id, Type::Void, violation(name, unless_zero));
    function
        .originals
        .insert(added, function.instruction_text(id));
    if let Some(line) = function.lines.get(&id).cloned() {
        function.lines.insert(added, line);
    }
}

/// Marks each instruction that surely breaks one of `claims`.
pub fn mark_breaches(body: &mut Function, effects: &Effects, claims: &CallAttributes) {
    for effect in effects.all.iter().filter(|effect| effect.is_certain) {
        if claims.fn_attributes.contains(FnAttributes::SPECULATABLE)
            && effect.against.intersects(FnAttributes::WRITES_NOTHING)
        {
            violate_before(
                body,
                effect.at,
                "speculatable: the function has an effect besides its result",
                effect.unless_zero,
            );
        }
        let usage = effect
            .against_parameter
            .map_or(Usage::empty(), |(at, usage)| usage & claims.usages[at]);
        if let Some(name) = breach(effect.against & claims.fn_attributes, usage) {
            violate_before(body, effect.at, name, effect.unless_zero);
        }
    }
}

/// `None` for a type that cannot be compared.
fn inequality(function: &Function, [first, second]: [ValueId; 2]) -> Option<Definition> {
    match &function.values[first].ty {
        ty if *ty != function.values[second].ty => None,
        Type::Int(_) => Some(Definition::Compute(Compute::new(
            Op::Ne,
            Flags::NONE,
            vec![first, second],
        ))),
        Type::Pointer(_) => Some(Definition::Memory(MemoryInstruction::new(
            MemoryOp::Compare(Op::Ne, Flags::NONE),
            vec![first, second],
        ))),
        _ => None,
    }
}

/// The argument that a call of an intrinsic says that it returns.
fn returned_by_intrinsic(function: &Function, id: ValueId) -> Option<ValueId> {
    let definition = &function.values[id].definition;
    let at = definition
        .site()?
        .arguments
        .iter()
        .position(|attributes| attributes.returned)?;
    (!matches!(definition, Definition::Call(_))).then(|| definition.operands()[at])
}

/// Makes it undefined for such a call of the target's to give anything else.
pub fn check_returned_by_intrinsics(target: &mut Function) {
    for at in target.blocks.indices() {
        for place in (0..target.blocks[at].body.len()).rev() {
            let id = target.blocks[at].body[place];
            let Some(argument) = returned_by_intrinsic(target, id) else {
                continue;
            };
            let Some(differs) = inequality(target, [id, argument]) else {
                target.approximate(
                    ApproximationKind::Attribute,
                    Direction::BlocksProof,
                    target.place_of(id),
                );
                continue;
            };
            let differs = target.insert(at, place + 1, Type::Int(1), differs);
            let check = target.insert(
                at,
                place + 2,
                Type::Void,
                violation("returned: the call gives another value", Some(differs)),
            );
            target.originals.insert(check, target.instruction_text(id));
        }
    }
}

/// Makes it undefined to return another value than a parameter. Returns false for a type that cannot be compared.
pub fn check_returned(body: &mut Function, parameter: usize) -> bool {
    let argument = body.parameters[parameter].value;
    for at in body.blocks.indices() {
        let Terminator::Return(Some(result)) = body.blocks[at].terminator else {
            continue;
        };
        let Some(differs) = inequality(body, [result, argument]) else {
            return false;
        };
        let end = body.blocks[at].body.len();
        let differs = body.insert(at, end, Type::Int(1), differs);
        let check = body.insert(
            at,
            end + 1,
            Type::Void,
            violation(
                "returned: the function returns another value",
                Some(differs),
            ),
        );
        body.originals.insert(check, body.terminator_text(at));
    }
    true
}

pub fn has_belied_intrinsic(function: &Function) -> bool {
    function.instructions().any(|id| {
        false_intrinsic_attribute(function, id).is_some()
            || returned_by_intrinsic(function, id).is_some()
    })
}

/// The attribute on a call of an intrinsic that is false of it, and the length that excuses that if it is zero.
fn false_intrinsic_attribute(
    function: &Function,
    id: ValueId,
) -> Option<(&'static str, Option<ValueId>)> {
    let definition = &function.values[id].definition;
    let site = definition.site()?;
    let length = || Some(definition.operands()[2]);
    match definition.memory_op() {
        _ if site.fn_attributes.contains(FnAttributes::NORETURN) => {
            Some(("noreturn: the call returns", None))
        }
        Some(MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill)
            if site
                .fn_attributes
                .contains(FnAttributes::WRITES_NO_ARGUMENT) =>
        {
            Some(("memory: the call may not write there", length()))
        }
        Some(MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill)
            if site.arguments[0].pointer.usage.contains(Usage::NO_WRITE) =>
        {
            Some(("readonly: the argument is written through", length()))
        }
        _ => None,
    }
}

pub fn mark_belied_intrinsics(function: &mut Function) {
    for id in function.instructions().collect::<Vec<_>>() {
        if let Some((name, unless_zero)) = false_intrinsic_attribute(function, id) {
            violate_before(function, id, name, unless_zero);
        }
    }
}
