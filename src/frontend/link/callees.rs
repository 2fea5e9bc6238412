//! Groups the calls that remain after inlining by their [`Callee`], and records what is known of
//! each callee.

use super::deferral::Deferral;
use super::{Follow, atomics, library};
use crate::ir::{
    AccessKind, Body, Call, CallAttributes, CallForm, CallSite, Callee, Definition, Flags,
    FnAttributes, Function, Global, Module, Pair, Side, Type, Usage, ValueId,
};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// A callee, with its calls in the source and in the target.
struct Group {
    callee: Callee,
    calls: [Vec<ValueId>; 2],
}

/// Sets [`Call::callee`] on every call of both functions.
pub fn assign(functions: &mut [Function; 2], pair: &Pair, follow: Follow, deferral: &Deferral) {
    let alike = if follow == Follow::Unshared {
        used_alike(functions)
    } else {
        FxHashSet::default()
    };
    let nothing_is_replaced = library::has_replaced_nothing(functions);
    let atomics_are_in_step = atomics::have_same_accesses(functions);
    let mut groups: IndexMap<Key, Group> = IndexMap::new();
    for side in Side::BOTH {
        let function = &functions[side];
        for (id, call) in function.calls() {
            let attributes = attributes_of(function, id, call);
            let called = function.called(call);
            let number = groups.len() as u32 + 1;
            let Group { callee, calls } = groups
                .entry(Key::of(function, id, call))
                .or_insert_with_key(|key| {
                    let facts = if side == Side::Source
                        || matches!(call.form, CallForm::Access { .. } | CallForm::Builtin(_))
                    {
                        attributes.clone()
                    } else {
                        facts_for_new_callee(function, id, call, pair)
                    };
                    let callee = Callee {
                        number,
                        name: key.name.clone(),
                        written_name: library::written_callee(&key.name),
                        facts,
                        is_indirect: called.is_none()
                            && matches!(call.form, CallForm::Function { .. }),
                        ..Callee::default()
                    };
                    Group {
                        callee,
                        calls: Default::default(),
                    }
                });
            calls[side].push(id);
            let is_ordinary = match called {
                Some((global, _)) => nothing_is_replaced && library::is_only_replaced(&global.name),
                None => atomics_are_in_step,
            };
            callee.is_deferred |= deferral.has_call(function, call)
                && called.is_none_or(|(global, _)| {
                    global.name.starts_with("llvm.") || library::is_deferrable(&global.name)
                });
            callee.is_known_to_llvm |= !is_ordinary && is_known_to_llvm(function, call, &alike);
            if let Some((_, declaration)) = called {
                callee.has_body |= declaration.body.may_be_inlined();
                callee.may_vary |= declaration.is_conditional;
            }
            if side == Side::Source && attributes != callee.facts {
                callee.facts = callee.facts.common(&attributes);
                callee.has_mixed_attributes = true;
            }
        }
    }
    for mut group in groups.into_values() {
        group.note_variation(&functions[Side::Target], &pair.target_module);
        let callee = Arc::new(group.callee);
        for side in Side::BOTH {
            for id in &group.calls[side] {
                if let Definition::Call(call) = &mut functions[side].values[*id].definition {
                    call.callee = Some(callee.clone());
                }
            }
        }
    }
}

/// Two calls have the same callee if they have the same key.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// What messages call it.
    name: String,
    /// Its type, and how its arguments and its result are passed.
    interface: String,
}

impl Key {
    fn of(function: &Function, id: ValueId, call: &Call) -> Key {
        let mut passing = String::new();
        for (argument, attributes) in call.operands.iter().zip(&call.site.arguments) {
            // The signature says nothing of a variadic argument. The name of a struct does not matter.
            let ty = &function.values[*argument].ty;
            let shape = (std::mem::discriminant(ty), ty.first_class_parts());
            passing += &format!("{shape:?} {:?}", attributes.abi_key());
        }
        passing += &format!("{:?} {:?}", call.site.result.abi, call.site.metadata);
        match &call.form {
            CallForm::Function {
                signature,
                convention,
                ..
            } => Key {
                name: match function.called(call) {
                    Some((global, _)) => format!("@{}", global.name),
                    None => "a function pointer".into(),
                },
                interface: format!("{signature} {convention} {passing}"),
            },
            CallForm::Builtin(opcode) => Key {
                name: opcode.name().into(),
                interface: format!("{:?} {passing}", function.values[id].ty.scalars()),
            },
            CallForm::Assembly { written, text } => Key {
                name: text.clone(),
                interface: format!("{written} {passing}"),
            },
            CallForm::Access {
                words, qualifiers, ..
            } => {
                let opcode: Vec<&str> = words[0]
                    .split(' ')
                    .take_while(|word| word.chars().all(char::is_alphabetic))
                    .take(2)
                    .collect();
                Key {
                    name: opcode.join(" ") + &atomics::orderings_text(*qualifiers),
                    interface: words.concat() + &passing,
                }
            }
        }
    }
}

/// The attributes of a call. An atomic or volatile access gets those of a call that behaves like
/// it.
fn attributes_of(function: &Function, id: ValueId, call: &Call) -> CallAttributes {
    let attributes = function.call_attributes(id, call);
    let CallForm::Access { kind, .. } = call.form else {
        return attributes;
    };
    let always = FnAttributes::NOUNWIND | FnAttributes::NOCALLBACK | FnAttributes::NORECURSE;
    let volatile = always
        | FnAttributes::NOFREE
        | (FnAttributes::MEMORY
            - FnAttributes::READS_NO_ARGUMENT
            - FnAttributes::READS_NO_INACCESSIBLE
            - FnAttributes::WRITES_NO_INACCESSIBLE);
    let (fn_attributes, usage) = match kind {
        AccessKind::VolatileLoad => (
            volatile | FnAttributes::WILLRETURN | FnAttributes::MUSTPROGRESS,
            Usage::NO_WRITE | Usage::NOFREE,
        ),
        AccessKind::VolatileStore => (volatile, Usage::NO_WRITE | Usage::NOFREE),
        AccessKind::Synchronising => (
            always | FnAttributes::WILLRETURN | FnAttributes::MUSTPROGRESS,
            Usage::empty(),
        ),
    };
    let mut usages = vec![usage; attributes.usages.len()];
    // A volatile access exposes its address, but does not capture its provenance.
    if kind != AccessKind::Synchronising
        && let Some(address) = usages.last_mut()
    {
        *address |= Usage::KEEPS_NO_PROVENANCE | Usage::RETURNS_NO_PROVENANCE;
    }
    CallAttributes {
        fn_attributes,
        usages,
        ..attributes
    }
}

/// What is known of a callee that only the target calls. The target is no evidence for itself, so
/// only an external declaration that the source's module shares counts.
fn facts_for_new_callee(
    target: &Function,
    id: ValueId,
    call: &Call,
    pair: &Pair,
) -> CallAttributes {
    let declared = target
        .called(call)
        .map(|(_, declaration)| declaration)
        .filter(|declaration| pair.is_of_one_module() && declaration.body == Body::Absent);
    let site = CallSite::bare(call.site.arguments.len());
    let is_void = target.values[id].ty == Type::Void;
    CallAttributes::of(declared, FnAttributes::empty(), &site, is_void)
}

/// The traces that interprocedural passes leave on the calls of one callee.
#[derive(Default, PartialEq)]
struct CallCounts {
    calls: usize,
    used_results: usize,
    /// Constant arguments with undef or poison in them, as dead argument elimination leaves.
    dead_arguments: usize,
}

/// The callees of whose bodies both builds seem to have made the same use, going by their
/// [`CallCounts`].
fn used_alike(functions: &[Function; 2]) -> FxHashSet<String> {
    let [in_source, in_target] = functions.each_ref().map(call_counts);
    in_source
        .into_iter()
        .filter(|(name, counts)| in_target.get(name) == Some(counts))
        .map(|(name, _)| name.into())
        .collect()
}

/// Empty unless the callees get verdicts in the same run. Also empty if the function refers to a
/// variable with local linkage, since the counts do not show what a pass knew of a callee's effect
/// on that.
fn call_counts(function: &Function) -> FxHashMap<&str, CallCounts> {
    let mut by_callee: FxHashMap<&str, CallCounts> = FxHashMap::default();
    let is_local_variable = |global: &Arc<Global>| {
        global.is_local && !global.is_constant && global.declaration.is_none()
    };
    if !function.callees_have_results || function.globals.iter().any(is_local_variable) {
        return by_callee;
    }
    let uses = function.use_counts();
    let is_dead = |id: &&ValueId| match &function.values[**id].definition {
        Definition::Constant(lanes) => lanes.iter().any(|lane| lane.int().is_none()),
        _ => false,
    };
    for (id, call) in function.calls() {
        if let Some((global, _)) = function.called(call) {
            let counts = by_callee.entry(&global.name).or_default();
            counts.calls += 1;
            counts.used_results += usize::from(uses[id] > 0);
            counts.dead_arguments += call.arguments().iter().filter(is_dead).count();
        }
    }
    by_callee
}

/// Whether a pass may have relied on knowledge of the callee that rungs lacks. `alike` is the
/// result of [`used_alike`].
fn is_known_to_llvm(function: &Function, call: &Call, alike: &FxHashSet<String>) -> bool {
    call.flags != Flags::NONE
        || match (&call.form, function.called(call)) {
            (CallForm::Access { kind, .. }, _) => *kind == AccessKind::Synchronising,
            (CallForm::Assembly { .. }, _) => false,
            (CallForm::Builtin(opcode), _) => opcode.is_known_to_llvm(),
            (_, Some((global, declaration))) => {
                !declaration.allocator.is_empty()
                    || declaration.body.may_be_inlined() && !alike.contains(&global.name)
                    || global.name.starts_with("llvm.")
                    || library::is_folded(&global.name)
            }
            // A direct call with the wrong type or ABI.
            (_, None) => function.mismatches_callee(call),
        }
}

/// Whether a call of a function that `module` defines may reach a `freeze` or another choice. A
/// body that rungs cannot read may.
fn may_choose(module: &Module, callee: &Global) -> bool {
    let is_unread = |global: &Global| {
        global
            .declaration
            .as_ref()
            .is_some_and(|declared| declared.body != Body::Absent)
            && module.body_of(global).is_none()
    };
    let chooses = |body: &Function| {
        body.makes_choices() || body.globals.iter().any(|global| is_unread(global))
    };
    is_unread(callee)
        || module
            .body_of(callee)
            .is_some_and(|body| module.with_callees(body).into_iter().any(chooses))
}

impl Group {
    /// Decides whether two calls with the same arguments and memory may give different results.
    fn note_variation(&mut self, target: &Function, target_module: &Module) {
        let callee = &mut self.callee;
        let [in_source, in_target] = &self.calls;
        if callee
            .facts
            .fn_attributes
            .contains(FnAttributes::CONVERGENT)
        {
            callee.may_vary = true;
            callee.is_known_to_llvm |= in_source.len() != in_target.len();
        } else if callee.is_read_only()
            && let [first, rest @ ..] = &in_target[..]
        {
            let called = target.called(target.call_at(*first));
            let is_repeated = !rest.is_empty() || target.may_repeat(*first);
            callee.may_vary =
                is_repeated && called.is_some_and(|(global, _)| may_choose(target_module, global));
        }
    }
}
