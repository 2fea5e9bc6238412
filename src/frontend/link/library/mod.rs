//! Gives calls of C's library and of Rust's allocator their meaning.
//!
//! A function is recognised by its name and its type, unless `nobuiltin` applies. Its call is then
//! replaced in one of three forms:
//!
//! - by one instruction, as for `fabs` and `malloc` (`instructions.rs`);
//! - by a body from `library.ll`, as for `strlen` (`bodies.rs`);
//! - by an event that prints a known text, as for `puts` (`output.rs`).
//!
//! A call with an attribute that is false of the library function is left as an unknown call.

mod bodies;
mod comparisons;
mod instructions;
mod names;
mod output;

pub use names::{builtin_name, is_folded, is_only_replaced};

use super::inline;
use crate::frontend::link::originals;
use crate::ir::{Call, Direction, Function, Side, ValueId};
use bodies::Bodies;
use names::INTERNAL_PREFIX;
use rustc_hash::FxHashSet;

/// The bodies are recursive. They are unrolled at least this deep.
const MIN_DEPTH: u64 = 3;
/// The largest count or constant size that makes them unroll further.
const MAX_DEPTH: u64 = 64;

pub struct Library {
    /// How deep a recursive body is unrolled. It is the same for both functions, so that the calls
    /// that remain can match.
    depth: u64,
    bodies: Bodies,
}

impl Library {
    pub fn for_functions(functions: &[Function; 2]) -> Library {
        let target = &functions[Side::Target];
        let sees_magnitude = target.calls().any(|(id, call)| {
            builtin_name(target, call).is_some_and(|name| name.ends_with("cmp"))
                && comparisons::unobservable_choices(target, id, call).is_empty()
        });
        Library {
            depth: functions.iter().map(depth_needed).fold(MIN_DEPTH, u64::max),
            bodies: Bodies::new(sees_magnitude),
        }
    }

    /// Replaces each call of a library function. Metadata that cannot be kept leaves an
    /// approximation in `direction`.
    pub fn resolve(&mut self, function: &mut Function, direction: Direction) {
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
            if function.unwinds_to(id).is_some() {
                continue;
            }
            if let Some(definition) = instructions::for_call(function, id, &call, &name) {
                originals::record_call(function, id);
                function.values[id].definition = definition;
            } else if let Some(body) = self.bodies.for_call(function, id, &call, &name) {
                let is_recursive =
                    |caller: &Function, inner: &Call| builtin_name(caller, inner) == Some(&name);
                if depth >= self.depth && body.calls().any(|(_, inner)| is_recursive(&body, inner))
                {
                    continue;
                }
                for inner in inline_body(function, id, &body, direction) {
                    let is_deeper = is_recursive(function, function.call_at(inner));
                    waiting.push((inner, depth + u64::from(is_deeper)));
                }
            } else {
                output::resolve(function, id, &call, &name);
            }
        }
    }
}

/// Inlines a body, and attributes its values to the user's call. Returns the calls in it.
fn inline_body(
    function: &mut Function,
    id: ValueId,
    body: &Function,
    direction: Direction,
) -> Vec<ValueId> {
    let first_added = function.values.len();
    let calls = inline::splice(function, id, body, direction);
    let outermost = function.library_calls.get(&id).copied().unwrap_or(id);
    for added in function.values.indices().skip(first_added) {
        function.library_calls.insert(added, outermost);
    }
    calls
}

/// A depth that covers the small constant counts that `function` passes to the bodies, and the
/// constant strings from which their arguments are computed.
fn depth_needed(function: &Function) -> u64 {
    let mut waiting: Vec<ValueId> = function
        .calls()
        .filter(|(_, call)| {
            builtin_name(function, call)
                .and_then(names::body_text)
                .is_some()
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
