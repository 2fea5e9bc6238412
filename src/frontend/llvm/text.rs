//! Spells LLVM's names, types and constants as they are written in an instruction.

use super::ffi::{self, TypeKind};
use crate::ir;
use std::collections::BTreeSet;

/// The name of a global as it is printed after `@`: quoted if necessary, and a number if it has no
/// name.
pub fn global_name(global: ffi::Value<'_>) -> String {
    if !global.name().is_empty() {
        return ir::quoted(global.name());
    }
    let text = global.text();
    let (_, after_sigil) = text.split_once('@').unwrap_or_default();
    after_sigil
        .chars()
        .take_while(char::is_ascii_digit)
        .collect()
}

/// A name without quotes or escapes. Distinct names give distinct strings: a byte that is not UTF-8
/// becomes NUL, which LLVM allows in no name, and two hexadecimal digits.
pub fn unquoted_name(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02X}")));
    }
    text
}

/// Escapes a string for use between double quotes in IR.
pub fn escaped(string: impl AsRef<[u8]>) -> String {
    ir::quoted(string).trim_matches('"').into()
}

/// A constant with its type, such as `ptr @g`. LLVM would print a global's whole definition.
pub fn typed_constant(constant: ffi::Value<'_>) -> String {
    if constant.is_global() {
        format!("{} @{}", constant.ty().text(), global_name(constant))
    } else {
        constant.text()
    }
}

/// A type as an instruction names it. LLVM would print a named struct with its definition.
pub fn type_name(ty: ffi::Type<'_>) -> String {
    let text = ty.text();
    match text.rsplit_once(" = type ") {
        Some((name, _)) if ty.kind() == TypeKind::LLVMStructTypeKind => name.into(),
        _ => text,
    }
}

/// Adds to `lines` the definition of each named struct in a type.
pub fn define_structs(ty: ffi::Type<'_>, lines: &mut BTreeSet<String>) {
    let is_named = ty.kind() == TypeKind::LLVMStructTypeKind && ty.text().starts_with('%');
    if !is_named || lines.insert(ty.text() + "\n") {
        for part in ty.parts() {
            define_structs(part, lines);
        }
    }
}

/// The two lines that give a module its data layout and its target triple.
pub fn target_lines(layout: &str, triple: &str) -> String {
    format!(
        "target datalayout = \"{}\"\ntarget triple = \"{}\"\n",
        escaped(layout),
        escaped(triple)
    )
}
