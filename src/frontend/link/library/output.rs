//! Normalises calls that print a known text, and whose result is unused. So `printf("a\n")` and
//! `puts("a")` become the same event.

use crate::frontend::link::originals;
use crate::ir::{
    Attributes, Call, CallForm, CallSite, Cell, Definition, FnAttributes, Function, Type, Usage,
    ValueId, quoted,
};

/// The bytes before the terminating zero, if the value is the address of a constant string.
fn string(function: &Function, id: ValueId) -> Option<Vec<u8>> {
    let cells = function.global_at(id)?.contents.as_ref()?;
    let end = cells.iter().position(|cell| *cell == Cell::Data(0))?;
    cells[..end]
        .iter()
        .map(|cell| {
            if let Cell::Data(byte) = cell {
                Some(*byte)
            } else {
                None
            }
        })
        .collect()
}

/// The text that a call of `putchar`, `puts` or `printf` prints, if it is known.
fn printed(function: &Function, name: &str, arguments: &[ValueId]) -> Option<Vec<u8>> {
    let character = |id: &ValueId| {
        let is_int = function.values[*id].ty == Type::Int(32);
        let code = function.literal(*id)?;
        is_int.then(|| vec![code as u8])
    };
    let line = |text: Vec<u8>| [text, b"\n".to_vec()].concat();
    match (name, arguments) {
        ("putchar", [only]) => character(only),
        ("puts", [only]) => string(function, *only).map(line),
        ("printf", [format, rest @ ..]) => match (&string(function, *format)?[..], rest) {
            (b"%%", []) => Some(b"%".to_vec()),
            (b"%c", [only]) => character(only),
            (b"%s", [only]) => string(function, *only),
            (b"%s\n", [only]) => string(function, *only).map(line),
            (text, []) => (!text.contains(&b'%')).then(|| text.to_vec()),
            _ => None,
        },
        _ => None,
    }
}

/// Whether the call has an attribute or metadata that may be false of it, and that the event would
/// lose.
fn has_false_attribute(function: &Function, id: ValueId, call: &Call) -> bool {
    // The arguments are well-defined constants, so they satisfy any other value attribute.
    let is_satisfied = |(attributes, argument): (&Attributes, &ValueId)| {
        let size = function
            .global_at(*argument)
            .map_or(0, |global| global.size);
        attributes.range.is_none()
            && attributes.pointer.align <= 1
            && attributes.pointer.dereferenceable_unless_null() <= size
    };
    let site = &call.site;
    let attributes = function.call_attributes(id, call);
    site.result.range.is_some()
        || !site.ranges.is_empty()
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
            .all(is_satisfied)
}

/// Replaces the call, which is not an `invoke`, by an event that names its text. Removes it if the
/// text is empty, and leaves it if the text is unknown.
pub fn resolve(function: &mut Function, id: ValueId, call: &Call, name: &str) {
    let Some(text) = printed(function, name, call.arguments()) else {
        return;
    };
    let is_variadic =
        matches!(&call.form, CallForm::Function { signature, .. } if signature.contains("..."));
    let has_right_type =
        function.values[id].ty == Type::Int(32) && is_variadic == (name == "printf");
    if !has_right_type || function.use_counts()[id] > 0 || has_false_attribute(function, id, call) {
        return;
    }
    originals::record_call(function, id);
    if text.is_empty() {
        return function.remove(id);
    }
    // The event has the form of inline assembly, which is identified by a text and has no callee.
    let form = CallForm::Assembly {
        written: String::new(),
        text: format!("the output of \"{}\"", quoted(text).trim_matches('"')),
    };
    let fn_attributes = function.call_attributes(id, call).fn_attributes
        | FnAttributes::NOUNWIND
        | FnAttributes::NOFREE;
    function.values[id].ty = Type::Void;
    function.values[id].definition = Definition::Call(Call {
        form,
        operands: Vec::new(),
        site: CallSite::bare(0),
        fn_attributes,
        ..call.clone()
    });
}
