//! Normalises calls that print a known text, and whose result is unused. So `printf("a\n")` and
//! `puts("a")` become the same event.

use super::names::is_only_replaced;
use super::specialised::{data, string};
use crate::frontend::link::{builder::Builder, originals};
use crate::ir::{
    Access, Attributes, Call, CallForm, Cell, Definition, FnAttributes, Function, Type, Usage,
    ValueId, quoted,
};
use rustc_hash::FxHashMap;

/// The text that a call prints, if it is known, and the position of the stream unless that is the
/// standard output.
fn printed(
    function: &Function,
    name: &str,
    arguments: &[ValueId],
) -> Option<(Vec<u8>, Option<usize>)> {
    let character = |id: &ValueId| {
        let is_int = function.values[*id].ty == Type::Int(32);
        let code = function.literal(*id)?;
        is_int.then(|| vec![code as u8])
    };
    let line = |text: Vec<u8>| [text, b"\n".to_vec()].concat();
    let formatted = |format: ValueId, rest: &[ValueId]| match (&string(function, format)?[..], rest)
    {
        (b"%%", _) => Some(b"%".to_vec()),
        (b"%c", [first, ..]) => character(first),
        (b"%s", [first, ..]) => string(function, *first),
        (b"%s\n", [first, ..]) => string(function, *first).map(line),
        (text, _) => (!text.contains(&b'%')).then(|| text.to_vec()),
    };
    Some(match (name, arguments) {
        ("putchar", [only]) => (character(only)?, None),
        ("puts", [only]) => (line(string(function, *only)?), None),
        ("printf", [format, rest @ ..]) => (formatted(*format, rest)?, None),
        ("fputc" | "putc", [first, _]) => (character(first)?, Some(1)),
        ("fputs", [first, _]) => (string(function, *first)?, Some(1)),
        ("fprintf", [_, format, rest @ ..]) => (formatted(*format, rest)?, Some(0)),
        ("fwrite", [bytes, size, count, _]) => {
            let length = function
                .literal(*size)?
                .checked_mul(function.literal(*count)?)? as usize;
            let cells = if length == 0 {
                &[]
            } else {
                function.constant_bytes(*bytes)?.get(..length)?
            };
            (data(cells)?, Some(3))
        }
        _ => return None,
    })
}

/// Whether the call has an attribute or metadata that may be false of it, and that the event would
/// lose.
fn has_false_attribute(
    function: &Function,
    id: ValueId,
    call: &Call,
    stream: Option<usize>,
) -> bool {
    // A well-defined constant satisfies any other value attribute.
    let is_satisfied = |(at, (attributes, argument)): (usize, (&Attributes, &ValueId))| {
        let is_defined = function.global_at(*argument).is_some()
            || function
                .literal(*argument)
                .is_some_and(|bits| bits != 0 || !attributes.pointer.nonnull);
        let size = function
            .global_at(*argument)
            .map_or(0, |global| global.size);
        Some(at) == stream
            || attributes.constrains_nothing()
                && function.values[*argument]
                    .ty
                    .space()
                    .is_none_or(|_| is_defined || is_plain_offset(function, *argument))
            || is_defined
                && attributes.range.is_none()
                && attributes.nofpclass == 0
                && attributes.pointer.align <= 1
                && attributes.pointer.dereferenceable_unless_null() <= size
    };
    let site = &call.site;
    let attributes = function.call_attributes(id, call);
    super::comparisons::has_range(function, call)
        || site.aliasing.is_some()
        || !attributes.initializes.is_empty()
        || attributes
            .usages
            .iter()
            .any(|usage| usage.contains(Usage::NO_READ))
        || attributes.fn_attributes.intersects(FnAttributes::MEMORY)
        || !site
            .arguments
            .iter()
            .zip(call.arguments())
            .enumerate()
            .all(is_satisfied)
}

/// Whether a pointer is a constant within a global, by a `getelementptr` that cannot be poison.
fn is_plain_offset(function: &Function, id: ValueId) -> bool {
    let operands = function.values[id].definition.operands();
    function.preamble.contains(&id)
        && function.constant_bytes(id).is_some()
        && function.global_at(operands[0]).is_some()
        && operands[1..].iter().all(|it| {
            function
                .signed_literal(*it)
                .is_some_and(|index| (0..1 << 20).contains(&index))
        })
}

/// Replaces the call, which is not an `invoke`, by an event that names its text. Removes it if the
/// text is empty. Returns false if the text is unknown. A call with a stream is replaced only if
/// `rewrites_output`.
pub fn resolve(
    function: &mut Function,
    id: ValueId,
    call: &Call,
    name: &str,
    rewrites_output: bool,
) -> bool {
    let Some((text, stream)) = printed(function, name, call.arguments()) else {
        return false;
    };
    let is_variadic = matches!(&call.form, CallForm::Function { fixed: Some(_), .. });
    let has_right_type =
        matches!(function.values[id].ty, Type::Int(_)) && is_variadic == name.ends_with("printf");
    if !has_right_type
        || stream.is_some() && !rewrites_output
        || function.use_counts()[id] > 0
        || has_false_attribute(function, id, call, stream)
    {
        return false;
    }
    originals::record_call(function, id);
    if text.is_empty() && stream.is_none_or(|at| call.site.arguments[at].constrains_nothing()) {
        // It prints nothing, but the stream must exist.
        if let Some(at) = stream {
            Builder::before(function, id).load(call.operands[at], Type::Int(8), Access::aligned(1));
        }
        function.remove(id);
        return true;
    }
    // The event has the form of inline assembly, which is identified by a text and has no callee.
    let form = CallForm::Assembly {
        written: String::new(),
        text: format!("the output of \"{}\"", quoted(text).trim_matches('"')),
    };
    let mut event = Call::bare(form, stream.iter().map(|at| call.operands[*at]).collect());
    event.fn_attributes = function.call_attributes(id, call).fn_attributes
        | FnAttributes::NOUNWIND
        | FnAttributes::NOFREE;
    if let Some(at) = stream {
        event.site.arguments[0] = Attributes {
            noundef: true,
            ..call.site.arguments[at].clone()
        };
    }
    function.values[id].ty = Type::Void;
    function.values[id].definition = Definition::Call(event);
    true
}

/// Whether LLVM cannot have rewritten a call such as `printf` between the two functions: both make
/// the same such calls with the same constant strings, and use none of the results. These can then
/// be treated as calls of unknown functions.
pub fn has_replaced_nothing(functions: &[Function; 2]) -> bool {
    let [in_source, in_target] = functions.each_ref().map(|function| {
        let uses = function.use_counts();
        let mut counts = FxHashMap::<(&str, Vec<&[Cell]>), usize>::default();
        for (id, call) in function.calls() {
            if let Some((callee, _)) = function.called(call)
                && is_only_replaced(&callee.name)
            {
                if uses[id] > 0 {
                    return None;
                }
                let strings = call
                    .arguments()
                    .iter()
                    .filter_map(|id| function.global_at(*id)?.contents.as_deref());
                *counts.entry((&callee.name, strings.collect())).or_default() += 1;
            }
        }
        Some(counts)
    });
    in_source.is_some() && in_source == in_target
}
