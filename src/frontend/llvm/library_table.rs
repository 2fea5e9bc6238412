//! What LLVM's own table of library functions says of a name and a type.

use super::globals::{Reader, name};
use crate::ir::{Global, Symbols};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Each of these functions, declared with no attribute but those of the table, by its name.
pub fn declarations<'g>(
    module: &Symbols,
    functions: impl Iterator<Item = &'g Global>,
) -> FxHashMap<String, Arc<Global>> {
    let declare = |function: &Global| {
        let declared = function.declaration.as_ref()?;
        let (result, parameters) = declared.signature.split_once(" (")?;
        let convention = crate::ir::convention_text(declared.convention);
        Some(format!(
            "declare {convention}{result} @{}({parameters}\n",
            function.name
        ))
    };
    let lines: String = functions.filter_map(declare).collect();
    if lines.is_empty() {
        return FxHashMap::default();
    }
    let quoted = |text: &str| crate::ir::quoted(text).trim_matches('"').to_string();
    let text = format!(
        "target datalayout = \"{}\"\ntarget triple = \"{}\"\n{lines}",
        quoted(&module.layout),
        quoted(&module.triple)
    );
    let read = || {
        let mut bare = super::verified(text.as_bytes()).ok()?;
        bare.run_passes("inferattrs").ok()?;
        let reader = Reader::of(&bare);
        let known = bare
            .globals()
            .filter_map(|global| Some((name(global), reader.global(global).ok()?.global.clone())));
        Some(known.collect())
    };
    read().unwrap_or_default()
}
