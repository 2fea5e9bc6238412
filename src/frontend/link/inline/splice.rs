//! Copies a callee's body into the place of a call.
//!
//! The block of the call is split in two. The first half applies the attributes of the arguments
//! and jumps to the copied body. Each `ret` jumps to the second half, which applies the attributes
//! of the result.

use super::{declaration_for, fn_attributes_for, unwinding};
use crate::frontend::link::originals;
use crate::ir::{
    Aliasing, ApproximationKind, Attributes, BlockId, Call, CallSite, Declaration, Definition,
    Direction, FnAttributes, Function, MemoryInstruction, MemoryOp, OriginalKind, Scope,
    Terminator, Type, ValueId,
};
use index_vec::{IndexVec, index_vec};
use indexmap::IndexSet;

/// Replaces the call `id` by `body`, and returns the calls that come with it. Metadata that cannot
/// be kept leaves an approximation in `direction`.
pub fn splice(
    caller: &mut Function,
    id: ValueId,
    body: &Function,
    direction: Direction,
) -> Vec<ValueId> {
    let call = caller.call_at(id).clone();
    let declared = declaration_for(caller, &call, body);
    let fn_attributes = fn_attributes_for(caller, &call, body);
    let salt = caller.values.len() as u32;
    // An access has room for one `!tbaa` tag, so it cannot keep both the call's and the body's.
    let outer = call.site.aliasing.as_deref().unwrap_or(Aliasing::NONE);
    if outer.has_types() && body.aliasing().any(|(_, inner)| inner.has_types())
        || outer.fields.is_some()
    {
        caller.approximate(ApproximationKind::TypeTag, direction, caller.place_of(id));
    }
    insert_tail_check(caller, id, &call, fn_attributes);
    let pad = caller
        .unwinds_to(id)
        .filter(|_| !fn_attributes.contains(FnAttributes::NOUNWIND));
    let (before, after) = split_at_call(caller, id);
    let mut splice = Splice {
        entry: caller.blocks.next_idx(),
        copies: index_vec![ValueId::PLACEHOLDER; body.values.len()],
        caller,
        body,
        call: &call,
        declared,
        fn_attributes,
        salt,
    };
    splice.pass_arguments(before);
    splice.copy_values();
    splice.copy_tables();
    splice.caller.blocks[before].terminator = Terminator::Jump(splice.entry);
    splice
        .caller
        .inlining_glue
        .jump_targets
        .extend([splice.entry, after]);
    let returned = splice.copy_blocks(after);
    splice.finish_call(id, after, returned);
    if let Some(pad) = pad {
        unwinding::redirect(splice.caller, splice.entry, after, pad);
    }
    // A call after an `llvm.trap` may have been dropped.
    body.calls()
        .map(|(inner, _)| splice.copies[inner])
        .filter(|copy| splice.caller.locate(*copy).is_some())
        .collect()
}

struct Splice<'a> {
    caller: &'a mut Function,
    body: &'a Function,
    call: &'a Call,
    declared: Declaration,
    /// The function attributes that hold while the body runs.
    fn_attributes: FnAttributes,
    /// Added to the body's alias scopes and access groups, so that each copy has distinct ones.
    salt: u32,
    /// The copy of the body's entry block. The other blocks follow it in order.
    entry: BlockId,
    /// The caller's value for each value of the body.
    copies: IndexVec<ValueId, ValueId>,
}

impl Splice<'_> {
    fn name(&self, inner: &str) -> String {
        format!("{}.{inner}", self.body.name)
    }

    /// Applies to each argument, in `block`, the attributes of the call site, of the body and of
    /// the declaration.
    fn pass_arguments(&mut self, block: BlockId) {
        let parameters = self.body.parameters.iter().zip(self.call.arguments());
        for (at, (parameter, argument)) in parameters.enumerate() {
            let distinct: IndexSet<&Attributes> =
                [&self.call.site.arguments[at], &parameter.attributes]
                    .into_iter()
                    .chain(self.declared.parameters.get(at))
                    .collect();
            let mut all: Vec<Attributes> = distinct.into_iter().cloned().collect();
            // `noundef` goes last, so that it also catches the poison that the others produce.
            let noundef = Attributes::definedness(&all).noundef;
            if let Some(last) = all.last_mut() {
                last.noundef |= noundef;
            }
            let name = self.name(&self.body.names[parameter.value]);
            let mut value = *argument;
            for attributes in &all {
                value = apply_attributes(self.caller, block, value, &name, attributes);
            }
            self.copies[parameter.value] = value;
        }
    }

    /// Copies the constants and the instructions, and the globals that they refer to.
    fn copy_values(&mut self) {
        let body = self.body;
        let copied: Vec<ValueId> = body
            .values
            .indices()
            .filter(|id| body.values[*id].definition != Definition::Argument)
            .collect();
        for &id in &copied {
            let name = if body.preamble.contains(&id) {
                body.names[id].clone()
            } else {
                self.name(&body.names[id])
            };
            let value = body.values[id].clone();
            self.copies[id] = self.caller.add_value(name, value.ty, value.definition);
        }
        let globals = &mut self.caller.globals;
        let new_globals: Vec<_> = body
            .globals
            .iter()
            .filter(|global| globals.iter().all(|known| known.name != global.name))
            .cloned()
            .collect();
        globals.extend(new_globals);
        for id in copied {
            self.adapt_copy(id);
        }
    }

    /// Makes the copy of the body's value `id` refer to the caller's values, blocks and globals,
    /// and passes the attributes and metadata of the call on to it.
    fn adapt_copy(&mut self, id: ValueId) {
        let definition = &mut self.caller.values[self.copies[id]].definition;
        for operand in definition.operands_mut() {
            *operand = self.copies[*operand];
        }
        // In the caller, `tail` would also forbid access to the caller's stack.
        if let Some(site) = definition.site_mut() {
            site.is_tail = false;
        }
        let outer = match &self.call.site.aliasing {
            Some(outer) if definition.accesses_memory() => outer,
            _ => Aliasing::NONE,
        };
        definition.set_aliasing(nested_aliasing(definition.aliasing(), outer, self.salt));
        match definition {
            Definition::Phi(arms, _) => {
                for (from, _) in arms {
                    *from += self.entry;
                }
            }
            Definition::Memory(MemoryInstruction {
                op: MemoryOp::Global(at),
                ..
            }) => {
                let name = &self.body.globals[*at].name;
                *at = self
                    .caller
                    .globals
                    .iter()
                    .position(|known| known.name == *name)
                    .unwrap_or_default();
            }
            Definition::Call(inner) => {
                inner.fn_attributes |= self.fn_attributes & FnAttributes::WILLRETURN;
                inner.fn_attributes |= self.body.fn_attributes & FnAttributes::NOBUILTIN;
                if self.body.unwinds_to(id).is_none() {
                    inner.fn_attributes |= self.fn_attributes & FnAttributes::NOUNWIND;
                }
            }
            _ => {}
        }
    }

    fn copy_tables(&mut self) {
        let Splice {
            caller,
            body,
            copies,
            ..
        } = self;
        caller
            .preamble
            .extend(body.preamble.iter().map(|id| copies[*id]));
        caller
            .approximations
            .extend(body.approximations.iter().cloned());
        caller.fact_origins.extend(&body.fact_origins);
        for (id, original) in &body.originals {
            let mut original = original.clone();
            if let OriginalKind::Call { callee, arguments } = &mut original.kind {
                for operand in arguments.iter_mut().chain([callee]) {
                    *operand = copies[*operand];
                }
            }
            caller.originals.insert(copies[*id], original);
        }
        let helpers = body.inlining_glue.helpers.iter();
        caller
            .inlining_glue
            .helpers
            .extend(helpers.map(|id| copies[*id]));
        for (id, line) in &body.lines {
            caller.lines.insert(copies[*id], line.clone());
        }
        caller.context.extend(body.context.iter().cloned());
        caller.personality = caller.personality.or(body.personality.map(|id| copies[id]));
    }

    /// Copies the blocks, with each `ret` as a jump to `after`. Returns the arms of the result's
    /// phi. What the call's attributes forbid becomes `unreachable`.
    fn copy_blocks(&mut self, after: BlockId) -> Vec<(BlockId, ValueId)> {
        let fn_attributes = self.fn_attributes;
        let mut returned = Vec::new();
        for (block_id, block) in self.body.blocks.iter_enumerated() {
            let mut copy = block.clone();
            for id in copy.body.iter_mut().chain(copy.terminator.operand_mut()) {
                *id = self.copies[*id];
            }
            for next in copy.terminator.successors_mut() {
                *next += self.entry;
            }
            for group in &mut copy.parallel_groups {
                *group += self.salt;
            }
            copy.must_progress |= fn_attributes.contains(FnAttributes::MUSTPROGRESS);
            let is_trap = |id: &ValueId| self.caller.values[*id].definition == Definition::Trap;
            if fn_attributes.contains(FnAttributes::WILLRETURN)
                && let Some(trap) = copy.body.iter().position(is_trap)
            {
                copy.body.truncate(trap);
                copy.terminator = Terminator::Unreachable;
            }
            copy.terminator = match copy.terminator {
                Terminator::Return(_) if fn_attributes.contains(FnAttributes::NORETURN) => {
                    Terminator::Unreachable
                }
                Terminator::Resume(_) if fn_attributes.contains(FnAttributes::NOUNWIND) => {
                    Terminator::Unreachable
                }
                Terminator::Return(result) => {
                    returned.extend(result.map(|value| (self.entry + block_id, value)));
                    Terminator::Jump(after)
                }
                terminator => terminator,
            };
            self.caller.blocks.push(copy);
            let label = self.name(&self.body.labels[block_id]);
            self.caller.labels.push(label);
        }
        returned
    }

    /// At the start of `after`, ends the lifetimes of the body's `alloca`s, and defines the call's
    /// value `id` as the result.
    fn finish_call(&mut self, id: ValueId, after: BlockId, returned: Vec<(BlockId, ValueId)>) {
        let mut rest = std::mem::take(&mut self.caller.blocks[after].body);
        if self.body.result != Type::Void {
            self.define_result(id, after, returned);
            rest.insert(0, id);
        }
        for local in &self.body.blocks[BlockId::ENTRY].body {
            if self.body.values[*local].definition.is_alloca() {
                let end = MemoryInstruction::new(MemoryOp::LifetimeEnd, vec![self.copies[*local]]);
                let end = self
                    .caller
                    .add_value(String::new(), Type::Void, Definition::Memory(end));
                rest.insert(0, end);
            }
        }
        self.caller.blocks[after].body.extend(rest);
    }

    /// Applies to the result the attributes of the body, of the declaration and of the call site.
    fn define_result(&mut self, id: ValueId, after: BlockId, returned: Vec<(BlockId, ValueId)>) {
        let name = self.name("result");
        let Splice {
            caller,
            body,
            call,
            declared,
            ..
        } = self;
        let phi = Definition::Phi(returned, call.flags);
        let mut result = caller.add_value(name.clone(), body.result.clone(), phi);
        caller.blocks[after].body.push(result);
        caller.inlining_glue.result_phis.insert(result);
        result = apply_attributes(caller, after, result, &name, &body.result_attributes);
        if declared.result != body.result_attributes {
            result = apply_attributes(caller, after, result, &name, &declared.result);
        }
        let all = [&body.result_attributes, &declared.result, &call.site.result];
        let site = CallSite {
            result: Attributes {
                noundef: Attributes::definedness(all).noundef,
                ..call.site.result.clone()
            },
            ranges: call.site.ranges.clone(),
            ..*CallSite::bare(1)
        };
        originals::record_call(caller, id);
        caller.values[id].definition = identity(result, site);
    }
}

/// An instruction that returns `value`, with the result attributes of `site` applied.
fn identity(value: ValueId, site: CallSite) -> Definition {
    Definition::Memory(MemoryInstruction {
        op: MemoryOp::Identity,
        operands: vec![value],
        site: Some(Box::new(site)),
    })
}

/// Appends to `block` an instruction that applies to `value` those `attributes` that constrain a
/// value, and returns it. Returns `value` itself if there are none.
fn apply_attributes(
    function: &mut Function,
    block: BlockId,
    value: ValueId,
    name: &str,
    attributes: &Attributes,
) -> ValueId {
    let mut result = Attributes {
        abi: Vec::new(),
        returned: false,
        ..attributes.clone()
    };
    result.pointer.usage = Default::default();
    result.pointer.initializes.clear();
    if result.constrains_nothing() {
        return value;
    }
    let definition = identity(
        value,
        CallSite {
            result,
            ..*CallSite::bare(1)
        },
    );
    let id = function.add_value(name.into(), function.values[value].ty.clone(), definition);
    function.blocks[block].body.push(id);
    id
}

/// A `tail` call must not access its caller's stack. If the caller has stack objects, this inserts
/// a [`MemoryOp::TailCall`] to keep that requirement on the inlined body.
fn insert_tail_check(caller: &mut Function, id: ValueId, call: &Call, fn_attributes: FnAttributes) {
    let has_stack_objects = || {
        caller
            .parameters
            .iter()
            .any(|parameter| parameter.attributes.is_byval())
            || caller
                .instructions()
                .any(|id| caller.values[id].definition.is_alloca())
    };
    if call.site.is_tail && has_stack_objects() {
        let accesses_escaped =
            !fn_attributes.contains(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER);
        // The callee gets only a copy of a `byval` argument.
        let arguments = call.arguments().iter().zip(&call.site.arguments);
        let shared = arguments.filter(|(_, attributes)| !attributes.is_byval());
        let check = MemoryInstruction::new(
            MemoryOp::TailCall { accesses_escaped },
            shared.map(|(argument, _)| *argument).collect(),
        );
        caller.insert_before(id, Type::Void, Definition::Memory(check));
    }
}

/// Splits a block at a call, and removes the call. Returns the block, and a new one with all that
/// followed the call.
fn split_at_call(function: &mut Function, call: ValueId) -> (BlockId, BlockId) {
    let (before, place) = function.locate(call).expect("a call is in a block");
    let after = function.split_block(before, place + 1);
    function.blocks[before].body.pop();
    // An `invoke` ends its block, so the terminator was this call's only if nothing follows.
    let rest = &mut function.blocks[after];
    if let Terminator::Invoke { normal, .. } = rest.terminator
        && rest.body.is_empty()
    {
        rest.terminator = Terminator::Jump(normal);
    }
    (before, after)
}

/// The alias metadata of an inlined instruction with `inner`, under a call with `outer`. `salt`
/// keeps the scopes and access groups of this copy distinct from those of any other.
fn nested_aliasing(inner: &Aliasing, outer: &Aliasing, salt: u32) -> Aliasing {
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
