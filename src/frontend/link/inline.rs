//! Puts a callee's body in the place of a call.

use crate::ir::{
    Aliasing, ApproximationKind, BlockOrder, Body, Direction, FnAttributes, Loops, Scope,
    Terminator, Type, ValueId,
};
use crate::ir::{
    Attributes, Block, BlockId, Call, CallAttributes, CallSite, Declaration, Definition, Flags,
    Function, MemoryInstruction, MemoryOp,
};
use index_vec::{IndexVec, index_vec};

pub fn call_at(function: &Function, id: ValueId) -> &Call {
    let Definition::Call(call) = &function.values[id].definition else {
        unreachable!("only a call is inlined")
    };
    call
}

fn is_alloca(function: &Function, id: ValueId) -> bool {
    matches!(
        function.values[id].definition.memory_op(),
        Some(MemoryOp::Alloca { .. })
    )
}

/// Whether a loop of the body that never ends would mean something else in the caller.
fn changes_endless_loops(function: &Function, promised: FnAttributes, body: &Function) -> bool {
    if !BlockOrder::of(body).has_cycle()
        || function.fn_attributes.contains(FnAttributes::WILLRETURN)
    {
        return false;
    }
    let is_marked = |own: Loops| {
        own.all
            .indices()
            .all(|at| own.must_progress(body, at, true))
    };
    let would_gain = function.fn_attributes.contains(FnAttributes::MUSTPROGRESS)
        || function.blocks.iter().any(|own| own.must_progress);
    // A mark on a loop allows it to call for ever, and `willreturn` does not.
    promised.contains(FnAttributes::WILLRETURN) && body.calls().next().is_some()
        || would_gain
            && !promised.contains(FnAttributes::MUSTPROGRESS)
            && !Loops::of(body).is_some_and(is_marked)
}

/// The declaration that a call is held to. What another version has taught of a callee may not hold of this body.
fn declared(function: &Function, call: &Call, body: &Function) -> Declaration {
    match function.called(call) {
        Some((_, declared)) if declared.body == Body::MissingProgram => declared.clone(),
        _ => Declaration {
            fn_attributes: body.fn_attributes,
            ..Declaration::default()
        },
    }
}

fn promises_of(function: &Function, call: &Call, body: &Function) -> FnAttributes {
    CallAttributes::of(
        Some(&declared(function, call, body)),
        call.fn_attributes,
        &call.site,
        body.result == Type::Void,
    )
    .fn_attributes
}

pub fn is_possible(function: &Function, id: ValueId, body: &Function) -> bool {
    let call = call_at(function, id);
    let resumes = body
        .blocks
        .iter()
        .any(|own| matches!(own.terminator, Terminator::Resume(_)));
    let promised = promises_of(function, call, body);
    // An exception that leaves the body must come to the caller's landing pad, or else break its `nounwind`.
    let loses_exception = match promised.contains(FnAttributes::NOUNWIND) {
        true => body.calls().any(|(own, _)| body.may_skip_pad(own)),
        false => (resumes || body.calls().next().is_some()) && function.unwinds_to(id).is_some(),
    };
    let [own, other] = [function, body].map(|own| own.personality.map(|id| own.operand_text(id)));
    !(body.is_variadic
        || changes_endless_loops(function, promised, body)
        || own.zip(other).is_some_and(|(own, other)| own != other)
        || body.platform != function.platform
        || body.unmodelled_attributes != function.unmodelled_attributes
            && !body.unmodelled_attributes.is_empty()
        || call.flags != Flags::NONE
        || loses_exception
        || body
            .parameters
            .iter()
            .map(|own| &own.attributes)
            .chain(&call.site.arguments)
            .any(Attributes::is_copied)
        || body.blocks.raw[1..]
            .iter()
            .flat_map(|block| &block.body)
            .any(|own| is_alloca(body, *own)))
}

/// `value` under some attributes, as a new instruction at the end of a block if they promise anything.
fn passed(
    function: &mut Function,
    block: BlockId,
    value: ValueId,
    name: String,
    attributes: &Attributes,
) -> ValueId {
    let mut result = Attributes {
        abi: Vec::new(),
        returned: false,
        ..attributes.clone()
    };
    (result.pointer.usage, result.pointer.initializes) = Default::default();
    if result.constrain_nothing() {
        return value;
    }
    let site = Some(Box::new(CallSite {
        result,
        ..*CallSite::bare(1)
    }));
    let definition = Definition::Memory(MemoryInstruction {
        op: MemoryOp::Same,
        operands: vec![value],
        site,
    });
    let id = function.add_value(name, function.values[value].ty.clone(), definition);
    function.blocks[block].body.push(id);
    id
}

/// A body in the place of a `tail` call still owes it that it keeps off its caller's stack.
fn keep_tail(function: &mut Function, id: ValueId, call: &Call, fn_attributes: FnAttributes) {
    let has_copy = function
        .parameters
        .iter()
        .any(|own| own.attributes.is_copied());
    if !call.site.is_tail
        || !has_copy && !function.instructions().any(|own| is_alloca(function, own))
    {
        return;
    }
    let looks_elsewhere =
        !fn_attributes.contains(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER);
    let check = MemoryInstruction::new(
        MemoryOp::TailCall { looks_elsewhere },
        call.arguments().to_vec(),
    );
    let check = function.add_value(String::new(), Type::Void, Definition::Memory(check));
    for block in &mut function.blocks {
        block
            .body
            .iter()
            .position(|own| *own == id)
            .into_iter()
            .for_each(|at| block.body.insert(at, check));
    }
}

/// Ends a block before a call, which goes. Returns that block, and a new one that holds what came after.
fn split(function: &mut Function, call: ValueId) -> (BlockId, BlockId) {
    let place = |(at, block): (BlockId, &Block)| {
        Some((at, block.body.iter().position(|own| *own == call)?))
    };
    let (before, place) = function
        .blocks
        .iter_enumerated()
        .find_map(place)
        .expect("a call is in a block");
    let after = function.blocks.next_idx();
    let mut rest = std::mem::take(&mut function.blocks[before]);
    function.blocks[before].body = rest.body.drain(..=place).take(place).collect();
    for next in rest.terminator.successors() {
        for id in &function.blocks[next]
            .body
            .iter()
            .chain(&rest.body)
            .copied()
            .collect::<Vec<ValueId>>()
        {
            if let Definition::Phi(arms, _) = &mut function.values[*id].definition {
                arms.iter_mut()
                    .filter(|(from, _)| *from == before)
                    .for_each(|(from, _)| *from = after);
            }
        }
    }
    // An `invoke` is the last call of its block, and keeps its landing pad when an earlier one goes.
    if let (Terminator::Invoke { normal, .. }, []) = (&rest.terminator, &rest.body[..]) {
        rest.terminator = Terminator::Jump(*normal);
    }
    function.blocks.push(rest);
    function.labels.push(format!(
        "{}.rest",
        function.labels[before].trim_end_matches(".rest")
    ));
    (before, after)
}

/// The metadata of an instruction of a body, in the place of a call with `outer`. Each copy of a body has scopes and
/// access groups of its own, which `salt` sets apart.
fn nested(inner: &Aliasing, outer: &Aliasing, salt: u32) -> Aliasing {
    let salted = |scope: &Scope| Scope {
        domain: scope.domain.wrapping_add(salt.into()),
        key: scope.key.wrapping_add(salt.into()),
    };
    let joined = |inner: &[Scope], outer: &[Scope]| {
        inner
            .iter()
            .map(salted)
            .chain(outer.iter().copied())
            .collect()
    };
    Aliasing {
        tag: inner.tag.clone().or(outer.tag.clone()),
        scopes: joined(&inner.scopes, &outer.scopes),
        noalias: joined(&inner.noalias, &outer.noalias),
        groups: inner
            .groups
            .iter()
            .map(|group| group + salt)
            .chain(outer.groups.iter().copied())
            .collect(),
        ..inner.clone()
    }
}

/// Returns the calls that the body brings with it. `direction` is what it stands in the way of to lose a claim.
pub fn inline(
    function: &mut Function,
    id: ValueId,
    body: &Function,
    direction: Direction,
) -> Vec<ValueId> {
    let call = call_at(function, id).clone();
    let (declared, fn_attributes) = (
        declared(function, &call, body),
        promises_of(function, &call, body),
    );
    let (outer, salt) = (
        call.site.aliasing.as_deref().unwrap_or(Aliasing::NONE),
        function.values.len() as u32,
    );
    if outer.has_types() && body.aliasing().any(|(_, inner)| inner.has_types())
        || outer.fields.is_some()
    {
        function.approximate(ApproximationKind::TypeTag, direction, function.place_of(id));
    }
    keep_tail(function, id, &call, fn_attributes);
    let ((before, after), first) = (split(function, id), function.blocks.next_idx());
    let name = |own: &str| format!("{}.{own}", body.name);
    let mut ids: IndexVec<ValueId, ValueId> = index_vec![ValueId::PLACEHOLDER; body.values.len()];
    for (at, (parameter, argument)) in body.parameters.iter().zip(call.arguments()).enumerate() {
        let all = [&call.site.arguments[at], &parameter.attributes]
            .into_iter()
            .chain(declared.parameters.get(at));
        let mut all: Vec<Attributes> = all
            .cloned()
            .collect::<indexmap::IndexSet<Attributes>>()
            .into_iter()
            .collect();
        let is_strict = Attributes::definedness(&all).noundef;
        all.last_mut()
            .into_iter()
            .for_each(|own| own.noundef |= is_strict);
        let pass = |value: ValueId, own: &Attributes| {
            passed(
                function,
                before,
                value,
                name(&body.names[parameter.value]),
                own,
            )
        };
        ids[parameter.value] = all.iter().fold(*argument, pass);
    }
    let copied: Vec<ValueId> = body
        .values
        .indices()
        .filter(|own| body.values[*own].definition != Definition::Argument)
        .collect();
    for own in &copied {
        let text = if body.preamble.contains(own) {
            body.names[*own].clone()
        } else {
            name(&body.names[*own])
        };
        ids[*own] = function.add_value(
            text,
            body.values[*own].ty.clone(),
            body.values[*own].definition.clone(),
        );
    }
    let new_globals = body
        .globals
        .iter()
        .filter(|own| function.globals.iter().all(|known| known.name != own.name));
    function
        .globals
        .extend(new_globals.cloned().collect::<Vec<_>>());
    for own in copied {
        let is_invoke = body.unwinds_to(own).is_some();
        let definition = &mut function.values[ids[own]].definition;
        definition
            .operands_mut()
            .into_iter()
            .for_each(|operand| *operand = ids[*operand]);
        definition
            .site_mut()
            .into_iter()
            .for_each(|site| site.is_tail = false);
        let outer = if definition.accesses_memory() {
            outer
        } else {
            Aliasing::NONE
        };
        definition.set_aliasing(nested(definition.aliasing(), outer, salt));
        match definition {
            Definition::Phi(arms, _) => arms.iter_mut().for_each(|(from, _)| *from += first),
            Definition::Memory(MemoryInstruction {
                op: MemoryOp::Global(at),
                ..
            }) => {
                *at = function
                    .globals
                    .iter()
                    .position(|known| known.name == body.globals[*at].name)
                    .unwrap_or_default();
            }
            Definition::Call(inner) => {
                inner.fn_attributes |= fn_attributes & FnAttributes::WILLRETURN
                    | body.fn_attributes & FnAttributes::NOBUILTIN
                    | if is_invoke {
                        FnAttributes::empty()
                    } else {
                        fn_attributes & FnAttributes::NOUNWIND
                    };
            }
            _ => {}
        }
    }
    function
        .preamble
        .extend(body.preamble.iter().map(|own| ids[*own]));
    function
        .approximations
        .extend(body.approximations.iter().cloned());
    function.given.extend(&body.given);
    function.originals.extend(
        body.originals
            .iter()
            .map(|(inner, text)| (ids[*inner], text.clone())),
    );
    function.lines.extend(
        body.lines
            .iter()
            .map(|(inner, line)| (ids[*inner], line.clone())),
    );
    function.context.extend(body.context.iter().cloned());
    function.personality = function
        .personality
        .or(body.personality.map(|own| ids[own]));
    function.blocks[before].terminator = Terminator::Jump(first);
    let mut returned = Vec::new();
    for (at, block) in body.blocks.iter_enumerated() {
        let mut new = Block {
            body: block.body.iter().map(|own| ids[*own]).collect(),
            ..block.clone()
        };
        new.terminator
            .operand_mut()
            .into_iter()
            .for_each(|operand| *operand = ids[*operand]);
        new.terminator
            .successors_mut()
            .into_iter()
            .for_each(|next| *next += first);
        new.parallel_groups
            .iter_mut()
            .for_each(|group| *group += salt);
        new.must_progress |= fn_attributes.contains(FnAttributes::MUSTPROGRESS);
        let trap = new
            .body
            .iter()
            .position(|own| function.values[*own].definition == Definition::Trap);
        if let Some(trap) = trap.filter(|_| fn_attributes.contains(FnAttributes::WILLRETURN)) {
            (_, new.terminator) = (new.body.truncate(trap), Terminator::Unreachable);
        }
        match new.terminator {
            Terminator::Return(_) if fn_attributes.contains(FnAttributes::NORETURN) => {
                new.terminator = Terminator::Unreachable
            }
            Terminator::Resume(_) if fn_attributes.contains(FnAttributes::NOUNWIND) => {
                new.terminator = Terminator::Unreachable
            }
            Terminator::Return(value) => {
                (_, new.terminator) = (
                    returned.extend(value.map(|own| (first + at, own))),
                    Terminator::Jump(after),
                )
            }
            _ => {}
        }
        function.blocks.push(new);
        function.labels.push(name(&body.labels[at]));
    }
    let mut rest = std::mem::take(&mut function.blocks[after].body);
    if body.result != Type::Void {
        let phi = function.add_value(
            name("result"),
            body.result.clone(),
            Definition::Phi(returned, Flags::NONE),
        );
        function.blocks[after].body.push(phi);
        let own = if declared.result == body.result_attributes {
            &Attributes::default()
        } else {
            &declared.result
        };
        let result = [&body.result_attributes, own]
            .into_iter()
            .fold(phi, |value, own| {
                passed(function, after, value, name("result"), own)
            });
        let noundef =
            Attributes::definedness([&body.result_attributes, own, &call.site.result]).noundef;
        let site = Some(Box::new(CallSite {
            result: Attributes {
                noundef,
                ..call.site.result.clone()
            },
            ranges: call.site.ranges.clone(),
            ..*CallSite::bare(1)
        }));
        function.originals.insert(id, function.instruction_text(id));
        function.values[id].definition = Definition::Memory(MemoryInstruction {
            op: MemoryOp::Same,
            operands: vec![result],
            site,
        });
        rest.insert(0, id);
    }
    for local in body.blocks[BlockId::ENTRY]
        .body
        .iter()
        .filter(|own| is_alloca(body, **own))
    {
        let end = Definition::Memory(MemoryInstruction::new(
            MemoryOp::LifetimeEnd,
            vec![ids[*local]],
        ));
        rest.insert(0, function.add_value(String::new(), Type::Void, end));
    }
    function.blocks[after].body.extend(rest);
    body.calls()
        .map(|(own, _)| ids[own])
        .filter(|own| function.instructions().any(|kept| kept == *own))
        .collect()
}
