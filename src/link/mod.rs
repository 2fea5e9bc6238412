//! Says what each call of a pair is a call of: a body to follow into, a library function, or an unknown callee.
//!
//! The model and the encoder are both given the result. The `clang` rung is not, and so checks it.

mod callees;
mod comparisons;
mod duties;
mod inline;
mod library;
mod output;

use crate::ir::{Body, Definition, Function, Global, Module, Pair, ValueId, quoted};
use library::Library;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// No body is followed into once a function has this many values.
const MOST_VALUES: usize = 20_000;

/// Which callees with an exact definition are followed into.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    /// Those that only one of the two functions calls.
    Unshared,
    /// Those too that both call.
    Shared,
    /// Those too that bind their caller. That is sound once the target's calls have been shown to be the source's.
    Binding,
}

/// The names of the functions with an exact definition that `function` calls.
fn defined_callees(function: &Function) -> FxHashSet<&str> {
    let called = function.calls().filter_map(|(_, call)| function.called(call));
    called.filter(|(_, own)| own.body == Body::Exact).map(|(global, _)| &*global.name).collect()
}

/// Whether [`Follow::Shared`] might follow more than was followed for this linked pair.
pub fn has_more_to_follow(pair: &Pair) -> bool {
    pair.functions().into_iter().any(|function| !defined_callees(function).is_empty())
}

/// Whether the source may come to a callee for which the target's module has another body.
pub fn has_changed_callee(pair: &Pair) -> bool {
    let is_changed = |global: &Arc<Global>| {
        let bodies = pair.source_module.body_of(global).zip(pair.target_module.body_of(global));
        bodies.is_some_and(|(own, other)| own.name != pair.source.name && !own.is_identical_to(other))
    };
    !pair.is_of_one_module()
        && pair.source_module.with_callees(&pair.source).into_iter().flat_map(|own| &own.globals).any(is_changed)
}

pub fn link(pair: &Pair, follow: Follow) -> Pair {
    if pair.functions().iter().all(|function| function.calls().next().is_none()) {
        return pair.clone();
    }
    let kept: FxHashSet<String> = kept_callees(pair, follow);
    let is_wanted = |body: &Function| !kept.contains(&*quoted(&body.name));
    let mut functions: [Function; 2] = [
        followed(&pair.source, &pair.source_module, |_, _, body| is_wanted(body)),
        followed(&pair.target, &pair.target_module, |function, id, body| {
            // The search for binding callees may have stopped short, at the limit on values.
            is_wanted(body) && (follow == Follow::Binding || !duties::binds_caller(function, id, body))
        }),
    ];
    let mut library = Library::for_functions(&functions);
    functions.iter_mut().for_each(|function| library.resolve(function));
    callees::assign(&mut functions, pair.is_of_one_module());
    let [source, target] = functions.map(Arc::new);
    Pair { source, target, ..pair.clone() }
}

/// The callees that neither function follows into, so that their calls must match.
fn kept_callees(pair: &Pair, follow: Follow) -> FxHashSet<String> {
    let [own, others] = pair.functions().map(defined_callees);
    let shared = own.intersection(&others).filter(|_| follow == Follow::Unshared);
    let mut kept: FxHashSet<String> = shared.map(|own| own.to_string()).collect();
    if follow != Follow::Binding && !others.iter().all(|own| kept.contains(*own)) {
        kept.extend(binding_callees(pair, &kept));
    }
    kept
}

/// The callees of the target's calls that bind their caller, at any depth outside `kept`. A body in the place of such a
/// call would relieve the target of a duty that the source may not have.
fn binding_callees(pair: &Pair, kept: &FxHashSet<String>) -> Vec<String> {
    let mut binding: Vec<String> = Vec::new();
    followed(&pair.target, &pair.target_module, |function, id, body| {
        let name: String = quoted(&body.name).to_string();
        let (is_kept, binds): (bool, bool) = (kept.contains(&name), duties::binds_caller(function, id, body));
        binding.extend(binds.then_some(name));
        !is_kept && !binds
    });
    binding
}

fn followed(
    original: &Function,
    module: &Module,
    mut is_wanted: impl FnMut(&Function, ValueId, &Function) -> bool,
) -> Function {
    let mut function: Function = original.clone();
    // Each call with the functions that it lies within, which are not followed into again.
    let mut waiting: Vec<(ValueId, Vec<&str>)> = original.calls().map(|(id, _)| (id, vec![&*original.name])).collect();
    while let Some((id, mut within)) = waiting.pop().filter(|_| function.values.len() < MOST_VALUES) {
        let Definition::Call(call) = &function.values[id].definition else { continue };
        let called = function.called(call).filter(|(_, own)| own.body == Body::Exact);
        let body = called.and_then(|(global, _)| module.body_of(global)).filter(|own| is_wanted(&function, id, own));
        if let Some(body) = body.filter(|own| !within.contains(&&*own.name) && inline::is_possible(&function, id, own))
        {
            let is_trusted: bool = original.trusts_callees && !duties::binds_caller(&function, id, body);
            if !is_trusted && duties::drops_promises(&function, id, body) {
                function.assumed.insert(format!("@{} keeps the promises of its attributes", quoted(&body.name)));
            }
            within.push(&body.name);
            waiting.extend(inline::inline(&mut function, id, body).into_iter().map(|inner| (inner, within.clone())));
        }
    }
    function
}
