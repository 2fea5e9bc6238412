//! Calls that print a known text and whose result is not used. Two that print the same are the same event.

use crate::ir::{
    Call, CallAttributes, CallForm, CallSite, Cell, Definition, FnAttributes, Function, Type,
    Usage, ValueId, quoted,
};

/// The text that a pointer to the start of a constant holds, up to its terminator.
fn string(function: &Function, id: ValueId) -> Option<Vec<u8>> {
    let cells = function.global_at(id)?.contents.as_ref()?;
    let end = cells.iter().position(|own| *own == Cell::Data(0))?;
    cells[..end]
        .iter()
        .map(|own| {
            if let Cell::Data(byte) = own {
                Some(*byte)
            } else {
                None
            }
        })
        .collect()
}

fn printed(function: &Function, name: &str, arguments: &[ValueId]) -> Option<Vec<u8>> {
    let character = |id: &ValueId| {
        function
            .literal(*id)
            .filter(|_| function.values[*id].ty == Type::Int(32))
            .map(|own| vec![own as u8])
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

pub fn resolve(function: &mut Function, id: ValueId, call: &Call, name: &str) {
    let Some(text) = printed(function, name, call.arguments()) else {
        return;
    };
    let takes_more =
        matches!(&call.form, CallForm::Function { signature, .. } if signature.contains("..."));
    if function.values[id].ty != Type::Int(32) || takes_more != (name == "printf") {
        return;
    }
    // The constants are well defined, and so meet any attribute but these.
    let is_plain = |(own, argument): (&crate::ir::Attributes, &ValueId)| {
        let size = function.global_at(*argument).map_or(0, |own| own.size);
        own.range.is_none()
            && own.pointer.align <= 1
            && own.pointer.dereferenceable_unless_null() <= size
    };
    let is_unused = function.use_counts()[id] == 0
        && call.site.result.range.is_none()
        && call.site.ranges.is_empty();
    let CallAttributes {
        fn_attributes,
        usages,
        initializes,
        ..
    } = function.claims(id, call);
    if !is_unused
        || !initializes.is_empty()
        || call.site.aliasing.is_some()
        || usages.iter().any(|own| own.contains(Usage::NO_READ))
        || fn_attributes.intersects(FnAttributes::MEMORY)
        || function.unwinds_to(id).is_some()
        || !call
            .site
            .arguments
            .iter()
            .zip(call.arguments())
            .all(is_plain)
    {
        return;
    }
    function.originals.insert(id, function.instruction_text(id));
    if text.is_empty() {
        return function.remove(id);
    }
    // It is not told from inline assembly: an event with a text, and with no callee.
    let form = CallForm::Assembly {
        written: String::new(),
        text: format!("the output of \"{}\"", quoted(text).trim_matches('"')),
    };
    let fn_attributes = FnAttributes::NOUNWIND | FnAttributes::NOFREE | fn_attributes;
    function.values[id].ty = Type::Void;
    function.values[id].definition = Definition::Call(Call {
        form,
        operands: Vec::new(),
        site: CallSite::bare(0),
        fn_attributes,
        ..call.clone()
    });
}
