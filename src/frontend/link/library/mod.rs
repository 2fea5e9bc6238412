//! Gives calls of C's library, and of the allocators of C++ and Rust, their meaning.
//!
//! A function is recognised by its name and its type, unless `nobuiltin` applies. Its call is then
//! replaced:
//!
//! - by one instruction, as for `fabs` (`math.rs`) and `malloc` (`allocators.rs`);
//! - by an event that prints a known text, as for `puts` (`output.rs`);
//! - by a body from `library.ll`, as for `strlen` (`bodies.rs`), or one for its constant arguments
//!   (`specialised.rs`).
//!
//! Any other call, such as one with an attribute that is false of the function, is left as an
//! unknown call. In the source it gets the attributes that C implies (`facts.rs`).

mod allocators;
mod bodies;
mod comparisons;
mod facts;
mod math;
mod names;
mod output;
mod specialised;

pub use names::{builtin_name, is_deferrable, is_folded, is_only_replaced, written_callee};
pub use output::has_replaced_nothing;

use super::deferral::Deferral;
use super::{direction_of, inline};
use crate::frontend::link::originals;
use crate::ir::{Call, Direction, Function, Side, ValueId};
use bodies::Bodies;
use math::MathCall;
use names::INTERNAL_PREFIX;
use rustc_hash::FxHashSet;

/// The bodies are recursive. They are unrolled at least this deep.
const MIN_DEPTH: u64 = 3;
/// The largest count or constant size that makes them unroll further.
const MAX_DEPTH: u64 = 64;

pub struct Library<'d> {
    deferral: &'d Deferral,
    /// `errno` does not matter after a call of a math function with `afn`, unless the target has
    /// added one.
    ignores_errno_of_approximations: bool,
    /// How deep a recursive body is unrolled. It is the same for both functions, so that the calls
    /// that remain can match.
    depth: u64,
    bodies: Bodies,
}

impl<'d> Library<'d> {
    pub fn for_functions(functions: &[Function; 2], deferral: &'d Deferral) -> Library<'d> {
        let [source, target] = functions;
        let [in_source, in_target] = [source, target].map(|function| {
            let math_call = |(id, call): (ValueId, &Call)| {
                MathCall::of(function, id, call, builtin_name(function, call)?)
            };
            function
                .calls()
                .filter_map(math_call)
                .filter(MathCall::is_approximate)
                .count()
        });
        let sees_magnitude = target.calls().any(|(id, call)| {
            builtin_name(target, call).is_some_and(comparisons::has_unspecified_magnitude)
                && comparisons::unobservable_choices(target, id, call).is_empty()
        });
        Library {
            deferral,
            ignores_errno_of_approximations: in_source >= in_target,
            depth: functions.iter().map(depth_needed).fold(MIN_DEPTH, u64::max),
            bodies: Bodies::new(
                sees_magnitude,
                !has_replaced_nothing(functions) && !target.is_machine_code(),
            ),
        }
    }

    /// Replaces each call of a library function.
    pub fn resolve(&mut self, function: &mut Function, side: Side) {
        // Such a name could be confused with a call inside one of the bodies.
        if function
            .globals
            .iter()
            .any(|global| global.name.contains(INTERNAL_PREFIX))
        {
            return;
        }
        let mut waiting: Vec<(ValueId, u64)> = function.calls().map(|(id, _)| (id, 0)).collect();
        while let Some((id, depth)) = waiting.pop() {
            let call = function.call_at(id).clone();
            let Some(name) = builtin_name(function, &call).map(String::from) else {
                continue;
            };
            let is_invoke = function.unwinds_to(id).is_some();
            let is_deferred = self.deferral.has_call(function, &call) && is_deferrable(&name);
            // What prints is spelled out in both functions or in neither, since one call of it
            // stands for another.
            let rewrites_output = self.bodies.rewrites_output;
            if let Some(math) = MathCall::of(function, id, &call, &name) {
                if !(is_invoke || is_deferred && math.may_set_errno) {
                    math.replace(function, id, self.ignores_errno_of_approximations);
                }
            } else if !is_invoke && output::resolve(function, id, &call, &name, rewrites_output)
                || is_deferred && !is_only_replaced(&name)
            {
                continue;
            } else if !is_invoke
                && let Some(definition) = allocators::for_call(function, id, &call, &name)
            {
                originals::record_call(function, id);
                function.values[id].definition = definition;
            } else if let Some(body) = self.bodies.for_call(function, id, &call, &name, side) {
                let is_recursive =
                    |caller: &Function, inner: &Call| builtin_name(caller, inner) == Some(&name);
                if depth >= self.depth && body.calls().any(|(_, inner)| is_recursive(&body, inner))
                {
                    continue;
                }
                for inner in inline_body(function, id, &body, direction_of(side)) {
                    let is_deeper = is_recursive(function, function.call_at(inner));
                    waiting.push((inner, depth + u64::from(is_deeper)));
                }
            }
        }
        if side == Side::Source && !function.is_machine_code() {
            for (id, name) in Vec::from_iter(
                function
                    .calls()
                    .map(|(id, call)| (id, builtin_name(function, call).map(String::from))),
            ) {
                facts::add(function, id, name.as_deref());
            }
        }
    }
}

/// Inlines a body, and attributes its values to the user's call. Returns the calls in it.
pub fn inline_body(
    function: &mut Function,
    id: ValueId,
    body: &Function,
    direction: Direction,
) -> Vec<ValueId> {
    let first_added = function.values.len();
    // This will hold what follows the call, and the body's blocks come after it.
    let rest = function.blocks.next_idx();
    let calls = inline::splice(function, id, body, direction);
    for block in function.blocks.indices() {
        if function.written_block(block) > rest {
            function.inlining_glue.added_terminators.insert(block);
        }
    }
    let outermost = function.expanded_from.get(&id).copied().unwrap_or(id);
    for added in function.values.indices().skip(first_added) {
        function.expanded_from.insert(added, outermost);
    }
    calls
}

/// A depth that covers the small constant counts that `function` passes to the bodies, and the
/// constant strings from which their arguments are computed.
fn depth_needed(function: &Function) -> u64 {
    let mut waiting: Vec<ValueId> = function
        .calls()
        .filter(|(_, call)| {
            builtin_name(function, call).is_some_and(|name| {
                names::body_text(name).is_some()
                    || name.starts_with("str")
                    || name.contains("sprintf")
                    || name.contains("snprintf")
            })
        })
        .flat_map(|(_, call)| call.arguments().to_vec())
        .collect();
    let mut depth = 0;
    for &argument in &waiting {
        if function.width(argument) > 8
            && let Some(count @ ..MAX_DEPTH) = function.literal(argument)
        {
            depth = depth.max(count + 1);
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(id) = waiting.pop() {
        if let Some(global) = function.global_at(id)
            && global.contents.is_some()
        {
            depth = depth.max(global.size.min(MAX_DEPTH) + 1);
        }
        for operand in function.values[id].definition.operands() {
            if seen.insert(operand) {
                waiting.push(operand);
            }
        }
    }
    depth
}
