//! Says what each call of a pair is a call of: a body to follow into, a library function, or an unknown callee.
//!
//! It also settles the attributes that an analysis can, and turns sure breaches of others into instructions.
//!
//! The model and the encoder are both given the result. The `clang` rung is not, and so checks it.

mod attributes;
mod callees;
mod comparisons;
mod convergence;
mod following;
mod header;
mod inline;
mod library;
mod output;
mod prepare;

pub use prepare::prepared;

use crate::ir::{Body, Definition, Direction, Function, Global, Module, Pair, ValueId, quoted};
use library::Library;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// No body is followed into once a function has this many values.
const MOST_VALUES: usize = 20_000;

/// Which callees with an exact definition are followed into.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    /// Those that only one of the two functions calls.
    Unshared,
    /// Also the callees that both functions call.
    Shared,
    /// Also the callees with an attribute that restricts their caller, such as a `noalias` parameter, which inlining would
    /// lose. That is sound once the target's calls have been shown to be the source's.
    Binding,
}

/// The names of the functions with an exact definition that `function` calls.
fn defined_callees(function: &Function) -> FxHashSet<&str> {
    let called = function
        .calls()
        .filter_map(|(_, call)| function.called(call));
    called
        .filter(|(_, own)| own.body == Body::Exact)
        .map(|(global, _)| &*global.name)
        .collect()
}

/// Whether [`Follow::Shared`] might follow more than was followed for this linked pair.
pub fn has_more_to_follow(pair: &Pair) -> bool {
    pair.functions()
        .into_iter()
        .any(|function| !defined_callees(function).is_empty())
}

/// Whether the source may come to a callee for which the target's module has another body.
pub fn has_changed_callee(pair: &Pair) -> bool {
    let is_changed = |global: &Arc<Global>| {
        let bodies = pair
            .source_module
            .body_of(global)
            .zip(pair.target_module.body_of(global));
        bodies
            .is_some_and(|(own, other)| own.name != pair.source.name && !own.is_identical_to(other))
    };
    !pair.is_of_one_module()
        && pair
            .source_module
            .with_callees(&pair.source)
            .into_iter()
            .flat_map(|own| &own.globals)
            .any(is_changed)
}

pub fn link(pair: &Pair, follow: Follow) -> Pair {
    let pair = &prepared(pair);
    let is_settled = |function: &Function| {
        function.calls().next().is_none() && !attributes::has_belied_intrinsic(function)
    };
    if pair.functions().into_iter().all(is_settled)
        && pair
            .source
            .fn_attributes
            .contains(pair.target.fn_attributes)
    {
        return pair.clone();
    }
    let kept = kept_callees(pair, follow);
    let is_wanted = |body: &Function| !kept.contains(&*quoted(&body.name));
    let target = followed(Side::target(pair), |function, id, body| {
        // The search for binding callees may have stopped short, at the limit on values.
        is_wanted(body)
            && (follow == Follow::Binding
                || !following::has_caller_side_attribute(function, id, body))
    });
    let source = followed(Side::source(pair, &target), |_, _, body| is_wanted(body));
    let mut functions = [source, target];
    let mut library = Library::for_functions(&functions);
    for (function, direction) in functions
        .iter_mut()
        .zip([Direction::BlocksRefutation, Direction::BlocksProof])
    {
        library.resolve(function, direction);
        attributes::mark_belied_intrinsics(function);
    }
    callees::assign(&mut functions, pair, follow);
    let [source, target] = &mut functions;
    header::drop_proved(source, target);
    header::mark_unproved(source, target);
    if !source.is_identical_to(target) {
        attributes::check_returned_by_intrinsics(target);
    }
    convergence::mark_unproved(&mut functions);
    let [source, target] = functions.map(Arc::new);
    Pair {
        source,
        target,
        ..pair.clone()
    }
}

/// The pair with the bodies of these callees in the place of their calls, or `None` if a call of one is left.
pub fn with_bodies_of(pair: &Pair, names: &FxHashSet<&str>) -> Option<Pair> {
    let is_named = |_: &Function, _: ValueId, body: &Function| names.contains(&*quoted(&body.name));
    let target = followed(Side::target(pair), is_named);
    let source = followed(Side::source(pair, &target), is_named);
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

/// The signature of each function that is called by its name.
fn named_callees(function: &Function) -> FxHashMap<&str, &str> {
    let called = function
        .calls()
        .filter_map(|(_, call)| function.called(call));
    called
        .map(|(global, declared)| (&*global.name, &*declared.signature))
        .collect()
}

/// The callees that neither function follows into, so that their calls must match.
fn kept_callees(pair: &Pair, follow: Follow) -> FxHashSet<String> {
    let [in_source, in_target] = pair.functions().map(named_callees);
    let shared = in_source.iter().filter(|(name, signature)| {
        follow == Follow::Unshared && in_target.get(*name) == Some(signature)
    });
    let mut kept: FxHashSet<String> = shared.map(|(name, _)| name.to_string()).collect();
    if follow != Follow::Binding
        && !defined_callees(&pair.target)
            .iter()
            .all(|name| kept.contains(*name))
    {
        kept.extend(binding_callees(pair, &kept));
    }
    kept
}

/// The callees of the target's calls that bind their caller, at any depth outside `kept`. A body in the place of such a
/// call would relieve the target of a duty that the source may not have.
fn binding_callees(pair: &Pair, kept: &FxHashSet<String>) -> Vec<String> {
    let mut binding = Vec::new();
    followed(Side::target(pair), |function, id, body| {
        let name = quoted(&body.name).to_string();
        let (is_kept, binds) = (
            kept.contains(&name),
            following::has_caller_side_attribute(function, id, body),
        );
        binding.extend(binds.then_some(name));
        !is_kept && !binds
    });
    binding
}

/// One function of a pair, on its way into its callees.
struct Side<'p> {
    function: &'p Function,
    module: &'p Module,
    /// What it stands in the way of to lose a callee's attribute.
    direction: Direction,
    /// For the source, the callees that the target still has.
    left_in_target: Option<FxHashMap<&'p str, &'p str>>,
}

impl<'p> Side<'p> {
    fn target(pair: &'p Pair) -> Side<'p> {
        Side {
            function: &pair.target,
            module: &pair.target_module,
            direction: Direction::BlocksProof,
            left_in_target: None,
        }
    }

    fn source(pair: &'p Pair, target: &'p Function) -> Side<'p> {
        let (direction, left_in_target) =
            (Direction::BlocksRefutation, Some(named_callees(target)));
        Side {
            function: &pair.source,
            module: &pair.source_module,
            direction,
            left_in_target,
        }
    }

    /// A definition that is not exact may be inlined, but a call that stays may reach another.
    fn may_follow(&self, callee: &Global, body: Body) -> bool {
        let is_gone = self
            .left_in_target
            .as_ref()
            .is_some_and(|left| !left.contains_key(&*callee.name));
        body == Body::Exact || body.may_be_inlined() && is_gone
    }
}

fn followed(
    side: Side<'_>,
    mut is_wanted: impl FnMut(&Function, ValueId, &Function) -> bool,
) -> Function {
    let mut function = side.function.clone();
    // Each call with the functions that it lies within, which are not followed into again.
    let mut waiting: Vec<(ValueId, Vec<&str>)> = function
        .calls()
        .map(|(id, _)| (id, vec![&*side.function.name]))
        .collect();
    while let Some((id, mut within)) = waiting.pop() {
        attributes::gather_writable(&mut function, id);
        let Definition::Call(call) = &function.values[id].definition else {
            continue;
        };
        let called = function
            .called(call)
            .filter(|(callee, declared)| side.may_follow(callee, declared.body));
        let Some(body) = called.and_then(|(callee, _)| side.module.body_of(callee)) else {
            continue;
        };
        if function.values.len() < MOST_VALUES
            && is_wanted(&function, id, body)
            && !within.contains(&&*body.name)
            && inline::is_possible(&function, id, body)
        {
            let held = following::held_to_claims(&function, id, body, side.direction);
            within.push(&body.name);
            let calls = inline::inline(&mut function, id, &held, side.direction);
            waiting.extend(calls.into_iter().map(|inner| (inner, within.clone())));
        }
    }
    function
}
