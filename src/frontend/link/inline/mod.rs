//! Chooses the calls to inline, and inlines them.
//!
//! Unlike LLVM's inliner, this must not refine. Each attribute of the call and of the callee is
//! proved of the body, or kept as an instruction, or recorded as an approximation.

mod claims;
mod legality;
mod splice;
mod unwinding;

pub use splice::splice;

use super::{byval, direction_of};
use crate::ir::{
    Attributes, Body, Call, CallAttributes, Declaration, FnAttributes, Function, Global, Module,
    Pair, Side, Type, ValueId, quoted,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Nothing more is inlined into a function that has this many values.
const MAX_VALUES: usize = 20_000;

/// Which callees with an exact definition are inlined.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    /// Those that only one of the two functions calls, once the others of that kind are inlined.
    Unshared,
    /// Also the callees that both functions call. No library call or intrinsic is deferred either.
    Shared,
    /// Also the callees with an attribute that constrains their caller, such as a `noalias`
    /// parameter, which inlining loses. That is sound once the target's calls have been shown to be
    /// the source's.
    ConstrainingCaller,
}

/// Both functions, with the callees that `follow` selects inlined.
pub fn inline_callees(pair: &Pair, follow: Follow) -> [Function; 2] {
    let kept = kept_callees(pair, follow);
    let is_wanted = |body: &Function| !kept.contains(&quoted(&body.name));
    let target = Inliner::for_target(pair).run(|caller, id, body| {
        // `kept` may lack some such callees, if the search for them stopped at `MAX_VALUES`.
        is_wanted(body)
            && (follow == Follow::ConstrainingCaller
                || !claims::constrains_caller(caller, id, body))
    });
    let lines = lines_of_calls(&target);
    let source = Inliner::for_source(pair, &target).run(|caller, id, body| {
        // LLVM may have inlined some calls of a callee, and kept others.
        let kept_at = lines.get(&*quoted(&body.name)).and_then(Option::as_ref);
        is_wanted(body)
            || kept_at
                .zip(caller.lines.get(&id))
                .is_some_and(|(kept_at, line)| {
                    !kept_at
                        .iter()
                        .any(|it| without_folder(it) == without_folder(line))
                })
    });
    [source, target]
}

/// Machine code has its lines without the folders of their files.
fn without_folder(line: &str) -> &str {
    line.rsplit('/').next().unwrap_or(line)
}

/// For each directly called function, the source lines of its calls. `None` if one has no line, as
/// when two have been merged.
fn lines_of_calls(function: &Function) -> FxHashMap<&str, Option<Vec<&String>>> {
    let mut lines = FxHashMap::default();
    for (id, call) in function.calls() {
        if let Some((callee, _)) = function.called(call) {
            let known: &mut Option<Vec<&String>> =
                lines.entry(&*callee.name).or_insert(Some(Vec::new()));
            match (function.lines.get(&id), known) {
                (Some(line), Some(known)) => known.push(line),
                (_, known) => *known = None,
            }
        }
    }
    lines
}

/// The pair with the named callees inlined, or `None` if a call of one remains.
pub fn with_bodies_of(pair: &Pair, names: &FxHashSet<&str>) -> Option<Pair> {
    let is_named = |_: &Function, _: ValueId, body: &Function| names.contains(&*quoted(&body.name));
    let target = Inliner::for_target(pair).run(is_named);
    let source = Inliner::for_source(pair, &target).run(is_named);
    let is_left = [&source, &target].iter().any(|function| {
        named_callees(function)
            .keys()
            .any(|name| names.contains(name))
    });
    (!is_left).then(|| Pair {
        source: source.into(),
        target: target.into(),
        ..pair.clone()
    })
}

/// Whether [`Follow::Shared`] might inline more than has been inlined in this linked pair.
pub fn has_more_to_inline(pair: &Pair) -> bool {
    pair.functions().into_iter().any(|function| {
        !defined_callees(function).is_empty()
            || function.calls().any(|(_, call)| call.linked().is_deferred)
    })
}

/// The names of the directly called functions that have an exact definition.
fn defined_callees(function: &Function) -> FxHashSet<&str> {
    let called = function
        .calls()
        .filter_map(|(_, call)| function.called(call));
    called
        .filter(|(_, declaration)| declaration.body == Body::Exact)
        .map(|(global, _)| &*global.name)
        .collect()
}

/// The signature of each directly called function, by name.
fn named_callees(function: &Function) -> FxHashMap<&str, &str> {
    let called = function
        .calls()
        .filter_map(|(_, call)| function.called(call));
    called
        .map(|(global, declared)| (&*global.name, &*declared.signature))
        .collect()
}

/// The functions that the target calls, directly or through those that it must inline, and that the
/// source calls too at any depth.
fn shared_callees(pair: &Pair) -> FxHashSet<String> {
    let in_source: FxHashSet<(&str, &str)> = pair
        .source_module
        .with_callees(&pair.source)
        .into_iter()
        .flat_map(named_callees)
        .collect();
    let (mut shared, mut seen) = (FxHashSet::default(), FxHashSet::default());
    let mut waiting = vec![&*pair.target];
    while let Some(function) = waiting.pop() {
        for (callee, declared) in function
            .calls()
            .filter_map(|(_, call)| function.called(call))
        {
            if in_source.contains(&(&*callee.name, &*declared.signature)) {
                shared.insert(callee.name.clone());
            } else if seen.insert(&callee.name) {
                waiting.extend(pair.target_module.body_of(callee));
            }
        }
    }
    shared
}

/// The callees that neither function inlines, so that their calls must match.
fn kept_callees(pair: &Pair, follow: Follow) -> FxHashSet<String> {
    let mut kept = match follow {
        Follow::Unshared => shared_callees(pair),
        _ => FxHashSet::default(),
    };
    if follow != Follow::ConstrainingCaller
        && !defined_callees(&pair.target)
            .iter()
            .all(|name| kept.contains(*name))
    {
        kept.extend(callees_constraining_target(pair, &kept));
    }
    kept
}

/// The callees that the target reaches without passing through `kept`, and whose attributes
/// constrain their caller. Inlining one would free the target of a constraint that the source may
/// not have.
fn callees_constraining_target(pair: &Pair, kept: &FxHashSet<String>) -> Vec<String> {
    let mut names = Vec::new();
    Inliner::for_target(pair).run(|caller, id, body| {
        let name = quoted(&body.name);
        if claims::constrains_caller(caller, id, body) {
            names.push(name);
            return false;
        }
        !kept.contains(&name)
    });
    names
}

/// Inlines into one function of a pair.
struct Inliner<'p> {
    side: Side,
    function: &'p Function,
    module: &'p Module,
    /// For the source, the callees that the target still calls after its inlining.
    left_in_target: Option<FxHashMap<&'p str, &'p str>>,
}

impl<'p> Inliner<'p> {
    fn for_target(pair: &'p Pair) -> Inliner<'p> {
        Inliner {
            side: Side::Target,
            function: &pair.target,
            module: &pair.target_module,
            left_in_target: None,
        }
    }

    fn for_source(pair: &'p Pair, target: &'p Function) -> Inliner<'p> {
        Inliner {
            side: Side::Source,
            function: &pair.source,
            module: &pair.source_module,
            left_in_target: Some(named_callees(target)),
        }
    }

    /// A compiler may inline a definition that is not exact, but a call that stays may reach a
    /// different one. So such a body is inlined only into the source, and only if the target no
    /// longer calls it.
    fn may_inline(&self, callee: &Global, body: Body) -> bool {
        let is_gone = self
            .left_in_target
            .as_ref()
            .is_some_and(|left| !left.contains_key(&*callee.name));
        body == Body::Exact || body.may_be_inlined() && is_gone
    }

    /// Inlines, to any depth, each call for which `is_wanted(caller, call, body)` holds.
    fn run(&self, mut is_wanted: impl FnMut(&Function, ValueId, &Function) -> bool) -> Function {
        let direction = direction_of(self.side);
        let mut function = self.function.clone();
        // Each call comes with the functions that it lies within, so that recursion is not
        // unrolled.
        let mut waiting: Vec<(ValueId, Vec<&str>)> = function
            .calls()
            .map(|(id, _)| (id, vec![&*self.function.name]))
            .collect();
        while let Some((id, mut within)) = waiting.pop() {
            gather_writable(&mut function, id);
            let called = function
                .called(function.call_at(id))
                .filter(|(callee, declared)| self.may_inline(callee, declared.body));
            let Some(body) = called.and_then(|(callee, _)| self.module.body_of(callee)) else {
                continue;
            };
            if function.values.len() < MAX_VALUES
                && is_wanted(&function, id, body)
                && !within.contains(&&*body.name)
                && legality::can_inline(&function, id, body)
            {
                let mut checked = claims::with_checks(&function, id, body, direction);
                byval::copy_parameters(&mut checked);
                within.push(&body.name);
                let calls = splice(&mut function, id, &checked, direction);
                waiting.extend(calls.into_iter().map(|inner| (inner, within.clone())));
            }
        }
        function
    }
}

/// `writable` applies to the bytes that are `dereferenceable`, and a call and its callee may each
/// have one of the two attributes. The rungs look at one set of attributes at a time, so this gives
/// both to the call.
fn gather_writable(function: &mut Function, id: ValueId) {
    for at in 0..function.call_at(id).site.arguments.len() {
        if let Some(bytes) = Attributes::writable_bytes(&function.attributes_at(id, Some(at)))
            && let Some(site) = function.values[id].definition.site_mut()
        {
            site.arguments[at].pointer.writable = true;
            site.arguments[at].pointer.dereferenceable = bytes;
        }
    }
}

/// The declaration that applies to an inlined call. That of a defined function is not used, since
/// it may hold facts that were learnt from another version of the body.
fn declaration_for(function: &Function, call: &Call, body: &Function) -> Declaration {
    match function.called(call) {
        Some((_, declared)) if declared.body == Body::Absent => declared.clone(),
        _ => Declaration {
            fn_attributes: body.fn_attributes,
            ..Declaration::default()
        },
    }
}

/// The function attributes that hold while the inlined body runs.
fn fn_attributes_for(function: &Function, call: &Call, body: &Function) -> FnAttributes {
    CallAttributes::of(
        Some(&declaration_for(function, call, body)),
        call.fn_attributes,
        &call.site,
        body.result == Type::Void,
    )
    .fn_attributes
}
