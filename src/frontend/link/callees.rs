//! Gives the calls that are left their callees, and each callee what the source knows of it.

use super::{Follow, library};
use crate::ir::{
    AccessKind, Attributes, Body, Call, CallAttributes, CallForm, CallSite, Callee, Definition,
    Flags, Function,
};
use crate::ir::{Cell, FnAttributes, Global, MemoryOp, Module, Pair, Type, Usage, ValueId};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// What two calls must have in common to be calls of one callee: its name, and how its arguments are passed.
fn key(function: &Function, call: &Call) -> (String, String) {
    let declared = function.called(call);
    let passing = |(at, own): (usize, &Attributes)| {
        format!(
            "{:?} {:?}",
            function.values[call.operands[at]].ty.scalars(),
            own.passing()
        )
    };
    let result = &call.site.result.abi;
    let passing: String = call
        .site
        .arguments
        .iter()
        .enumerate()
        .map(passing)
        .chain([format!("{result:?}")])
        .collect();
    match &call.form {
        CallForm::Function {
            signature,
            convention,
            ..
        } => {
            let name = declared.map_or("a function pointer".into(), |(global, _)| {
                format!("@{}", global.name)
            });
            (name, format!("{signature} {convention} {passing}"))
        }
        CallForm::Assembly { written, text } => (text.clone(), format!("{written} {passing}")),
        CallForm::Access { words, .. } => {
            let name: Vec<&str> = words[0]
                .split(' ')
                .take_while(|own| own.chars().all(char::is_alphabetic))
                .take(2)
                .collect();
            (name.join(" "), words.concat() + &passing)
        }
    }
}

/// An access is an event like a call, with promises of its own.
fn claims(function: &Function, id: ValueId, call: &Call) -> CallAttributes {
    let own = function.claims(id, call);
    let CallForm::Access { kind, .. } = call.form else {
        return own;
    };
    let always = FnAttributes::NOUNWIND | FnAttributes::NOCALLBACK | FnAttributes::NORECURSE;
    let volatile = always
        | FnAttributes::NOFREE
        | (FnAttributes::MEMORY
            - FnAttributes::READS_NO_ARGUMENT
            - FnAttributes::READS_NO_HIDDEN
            - FnAttributes::WRITES_NO_HIDDEN);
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
    let mut usages = vec![usage; own.usages.len()];
    // A volatile access shows its address, and gives nobody the right to use it.
    if let Some(address) = usages
        .last_mut()
        .filter(|_| kind != AccessKind::Synchronising)
    {
        *address |= Usage::KEEPS_NO_PROVENANCE | Usage::RETURNS_NO_PROVENANCE;
    }
    CallAttributes {
        fn_attributes,
        usages,
        ..own
    }
}

/// The callees of whose bodies two builds seem to have made the same use: each calls them as often, uses as many of
/// their results and passes as many poison arguments. What a callee does to a local variable is never so plain.
fn treated_alike(functions: &[Function; 2]) -> FxHashSet<String> {
    let [own, other] = functions.each_ref().map(|function| {
        let (uses, mut counts) = (function.use_counts(), FxHashMap::<String, [usize; 3]>::default());
        let is_dropped = |id: &&ValueId| {
            matches!(&function.values[**id].definition, Definition::Constant(lanes) if lanes.iter().any(|own| own.int().is_none()))
        };
        for (id, call) in function.calls() {
            let Some((global, _)) = function.called(call) else { continue };
            let [calls, results, dropped] = counts.entry(global.name.clone()).or_default();
            *calls += 1;
            *results += usize::from(uses[id] > 0);
            *dropped += call.arguments().iter().filter(is_dropped).count();
        }
        let is_variable = |own: &Arc<Global>| own.is_local && !own.is_constant && own.declaration.is_none();
        Some(counts).filter(|_| function.callees_have_results && !function.globals.iter().any(is_variable)).unwrap_or_default()
    });
    own.into_iter()
        .filter(|(name, counts)| other.get(name) == Some(counts))
        .map(|(name, _)| name)
        .collect()
}

/// Whether neither function can have come from the other by a fold of a call that LLVM only replaces: both make the
/// same such calls with the same texts, and use no result. Those are then calls like any other.
fn has_replaced_nothing(functions: &[Function; 2]) -> bool {
    let [own, other] = functions.each_ref().map(|function| {
        let (uses, mut counts) = (
            function.use_counts(),
            FxHashMap::<(&str, Vec<&[Cell]>), usize>::default(),
        );
        for (id, call) in function.calls() {
            let Some((callee, _)) = function.called(call) else {
                continue;
            };
            if library::is_only_replaced(&callee.name) {
                let texts = call
                    .arguments()
                    .iter()
                    .filter_map(|id| function.global_at(*id)?.contents.as_deref());
                (uses[id] == 0)
                    .then(|| *counts.entry((&callee.name, texts.collect())).or_default() += 1)?;
            }
        }
        Some(counts)
    });
    own.is_some() && own == other
}

fn is_known_to_llvm(function: &Function, call: &Call, alike: &FxHashSet<String>) -> bool {
    call.flags != Flags::NONE
        || match (&call.form, function.called(call)) {
            (CallForm::Access { kind, .. }, _) => *kind == AccessKind::Synchronising,
            (CallForm::Assembly { .. }, _) => false,
            (_, Some((global, own))) => {
                !own.allocator.is_empty()
                    || own.body.may_be_inlined() && !alike.contains(&global.name)
                    || global.name.starts_with("llvm.")
                    || library::is_folded(&global.name)
            }
            // It names a function of another type or ABI.
            (_, None) => call.operands.last().is_some_and(|id| {
                matches!(
                    function.values[*id].definition.memory_op(),
                    Some(MemoryOp::Global(_))
                )
            }),
        }
}

/// Whether a call of a function that a module defines may come to a `freeze` or another choice.
fn may_choose(module: &Module, callee: &Global) -> bool {
    let is_unread = |global: &Global| {
        global
            .declaration
            .as_ref()
            .is_some_and(|declared| declared.body != Body::MissingProgram)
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

/// Settles which callees may answer two like calls differently, once the calls of each are known.
fn note_variation(
    callee: &mut Callee,
    [source, target]: [Vec<ValueId>; 2],
    function: &Function,
    module: &Module,
) {
    if callee
        .facts
        .fn_attributes
        .contains(FnAttributes::CONVERGENT)
    {
        callee.may_vary = true;
        callee.is_known_to_llvm |= source.len() != target.len();
    } else if let (true, [first, rest @ ..]) = (callee.is_read_only(), &target[..]) {
        let named = function.called(super::inline::call_at(function, *first));
        let is_repeated = !rest.is_empty() || function.may_repeat(*first);
        callee.may_vary =
            is_repeated && named.is_some_and(|(global, _)| may_choose(module, global));
    }
}

pub fn assign(functions: &mut [Function; 2], pair: &Pair, follow: Follow) {
    let mut callees: IndexMap<(String, String), Callee> = IndexMap::new();
    let alike = if follow == Follow::Unshared {
        treated_alike(functions)
    } else {
        FxHashSet::default()
    };
    let keeps_calls = has_replaced_nothing(functions);
    let mut sites = Vec::new();
    for (side, function) in functions.iter().enumerate() {
        for (id, call) in function.calls() {
            let (own, declared) = (
                claims(function, id, call),
                function.called(call).map(|(_, own)| own),
            );
            let (key, number) = (key(function, call), callees.len() as u32 + 1);
            let first = || Callee {
                number,
                name: key.0.clone(),
                facts: match (side, &call.form) {
                    (0, _) | (_, CallForm::Access { .. }) => own.clone(),
                    _ => {
                        let site = CallSite::bare(own.usages.len());
                        CallAttributes::of(
                            declared.filter(|declared| {
                                pair.is_of_one_module() && declared.body == Body::MissingProgram
                            }),
                            FnAttributes::empty(),
                            &site,
                            function.values[id].ty == Type::Void,
                        )
                    }
                },
                is_indirect: declared.is_none() && matches!(call.form, CallForm::Function { .. }),
                ..Callee::default()
            };
            let entry = callees.entry(key.clone());
            sites.push((side, id, entry.index()));
            let callee = entry.or_insert_with(first);
            let is_plain =
                |(own, _): (&Global, _)| keeps_calls && library::is_only_replaced(&own.name);
            callee.is_known_to_llvm |= is_known_to_llvm(function, call, &alike)
                && !function.called(call).is_some_and(is_plain);
            callee.has_body |= declared.is_some_and(|declared| declared.body.may_be_inlined());
            callee.may_vary |= declared.is_some_and(|declared| declared.is_conditional);
            if side == 0 && own != callee.facts {
                (callee.facts, callee.has_mixed_attributes) = (callee.facts.common(&own), true);
            }
        }
    }
    for (at, callee) in callees.values_mut().enumerate() {
        let calls = [0, 1].map(|wanted| {
            sites
                .iter()
                .filter(|(side, _, of)| (*side, *of) == (wanted, at))
                .map(|(_, id, _)| *id)
                .collect()
        });
        note_variation(callee, calls, &functions[1], &pair.target_module);
    }
    let callees: Vec<Arc<Callee>> = callees.into_values().map(Arc::new).collect();
    for (side, id, at) in sites {
        if let Definition::Call(call) = &mut functions[side].values[id].definition {
            call.callee = Some(callees[at].clone());
        }
    }
}
