//! Says what each call of a pair is a call of: a body to follow into, a library function, or an unknown callee.
//!
//! The model and the encoder are both given the result. The `clang` rung is not, and so checks it.

mod callees;
mod inline;
mod library;
mod output;

use crate::ir::{
    Body, Call, CallSite, Claims, Definition, Function, Global, Module, Pair, Promises, Type, ValueId, quoted,
};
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
    All,
}

/// The names of the functions with an exact definition that `function` calls.
fn defined_callees(function: &Function) -> FxHashSet<&str> {
    let called = function.calls().filter_map(|(_, call)| function.called(call));
    called.filter(|(_, own)| own.body == Body::Exact).map(|(global, _)| &*global.name).collect()
}

/// Whether [`Follow::All`] might follow more than was followed for this linked pair.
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
    let [own, others] = pair.functions().map(defined_callees);
    let kept: FxHashSet<&str> = own.intersection(&others).copied().filter(|_| follow == Follow::Unshared).collect();
    let source: Function =
        followed(&pair.source, &pair.source_module, |_, _, body| !kept.contains(&*quoted(&body.name)));
    // A body in the place of its call is not held to `noalias`, which is the caller's to keep. The target may lose
    // that duty only where the source has it too.
    let is_followed = |function: &Function, id: ValueId, body: &Function| {
        let is_shared: bool = source.assumed.contains(&keeps_promises(body));
        !kept.contains(&*quoted(&body.name))
            && (is_shared || !inline::needs_disjoint_arguments(body))
            && !promises_anew(pair, function, id)
    };
    let target: Function = followed(&pair.target, &pair.target_module, is_followed);
    let mut functions: [Function; 2] = [source, target];
    let mut library = Library::for_functions(&functions);
    functions.iter_mut().for_each(|function| library.resolve(function));
    callees::assign(&mut functions, pair.is_of_one_module());
    let [source, target] = functions.map(Arc::new);
    Pair { source, target, ..pair.clone() }
}

/// Whether a call of the target promises more of memory than its callee does, and than any such call of the source.
fn promises_anew(pair: &Pair, function: &Function, id: ValueId) -> bool {
    let Definition::Call(call) = &function.values[id].definition else { return false };
    let Some((callee, declared)) = function.called(call).filter(|_| !function.trusts_callees) else { return false };
    let (claims, bare): (Claims, Box<CallSite>) =
        (function.claims(id, call), CallSite::bare(call.site.arguments.len()));
    let makes_them = |caller: &Function| {
        let is_same = |own: &Call| caller.called(own).is_some_and(|(other, _)| other.name == callee.name);
        caller.calls().any(|(id, own)| is_same(own) && caller.claims(id, own).include(&claims))
    };
    let ending: Promises = call.promises & (Promises::OF_ENDING | Promises::NOUNWIND);
    !Claims::of(Some(declared), ending, &bare, function.values[id].ty == Type::Void).include(&claims)
        && !pair.source_module.with_callees(&pair.source).into_iter().any(makes_them)
}

fn keeps_promises(body: &Function) -> String {
    format!("@{} keeps the promises of its attributes", quoted(&body.name))
}

fn followed(
    original: &Function,
    module: &Module,
    is_wanted: impl Fn(&Function, ValueId, &Function) -> bool,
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
            let is_trusted: bool = original.trusts_callees && !inline::needs_disjoint_arguments(body);
            if !is_trusted && inline::drops_promises(&function, id, body) {
                function.assumed.insert(keeps_promises(body));
            }
            within.push(&body.name);
            waiting.extend(inline::inline(&mut function, id, body).into_iter().map(|inner| (inner, within.clone())));
        }
    }
    function
}
