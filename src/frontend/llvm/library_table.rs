//! Asks LLVM's table of library functions which attributes a declaration has, by running
//! `inferattrs` on a module that holds nothing but bare declarations.

use super::globals::Reader;
use super::text::{global_name, target_lines};
use crate::ir::{Global, Symbols, convention_text};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Each of `functions`, by its symbol, with only the attributes that the table gives it on the
/// target of `module`.
pub fn declarations<'g>(
    module: &Symbols,
    functions: impl Iterator<Item = &'g Global>,
) -> FxHashMap<String, Arc<Global>> {
    let lines: String = functions.filter_map(bare_declaration).collect();
    if lines.is_empty() {
        return FxHashMap::default();
    }
    let text = target_lines(&module.layout, &module.triple) + &lines;
    infer_attributes(&text).unwrap_or_default()
}

fn bare_declaration(function: &Global) -> Option<String> {
    let declaration = function.declaration.as_ref()?;
    let (result, parameters) = declaration.signature.split_once(" (")?;
    let convention = convention_text(declaration.convention);
    let name = &function.name;
    Some(format!(
        "declare {convention}{result} @{name}({parameters}\n"
    ))
}

fn infer_attributes(text: &str) -> Option<FxHashMap<String, Arc<Global>>> {
    let mut module = super::parse_and_verify(text.as_bytes()).ok()?;
    module.run_passes("inferattrs").ok()?;
    let reader = Reader::of(&module);
    let inferred = module.globals().filter_map(|global| {
        let lowered = reader.global(global).ok()?;
        Some((global_name(global), lowered.global.clone()))
    });
    Some(inferred.collect())
}
