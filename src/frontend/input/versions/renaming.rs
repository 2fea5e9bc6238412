//! Gives the new module's local variables the names that the old module has for them.
//!
//! The name of a local variable has no meaning, so any guess is sound. A good guess lets the two
//! variables be compared as one object.

use crate::frontend::input::Module;
use crate::ir::{Cell, Contents, Symbol, SymbolKind, Symbols};
use indexmap::IndexMap;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// Captures the name of a global. It also matches comments and strings, without a capture, so that
/// an `@` in them is skipped.
static GLOBAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#";.*|"[^"]*"|@("[^"]*"|[-\w.$]+)"#).expect("it is valid"));

/// What two local variables must have in common to be taken for the same one.
#[derive(PartialEq, Eq, Hash)]
struct Shape<'m> {
    is_constant: bool,
    /// The initialiser, as runs of equal bytes. A byte of any address is `None`.
    runs: Vec<(Option<&'m Cell>, u64)>,
}

impl Shape<'_> {
    /// Returns `None` for anything but a local variable whose initialiser is laid out in bytes.
    fn of(symbol: &Symbol) -> Option<Shape<'_>> {
        let Contents::Bytes(runs) = &symbol.contents else {
            return None;
        };
        let runs = runs.iter().map(|(cell, count)| match cell {
            Cell::Address { .. } => (None, *count),
            _ => (Some(cell), *count),
        });
        (symbol.kind == SymbolKind::Variable && symbol.is_local()).then(|| Shape {
            is_constant: symbol.is_constant,
            runs: runs.collect(),
        })
    }
}

/// The local variables of `module` that no symbol of the same name in `counterpart` matches.
fn unmatched<'m>(module: &'m Symbols, counterpart: &Symbols) -> IndexMap<Shape<'m>, Vec<&'m str>> {
    let mut by_shape: IndexMap<Shape<'_>, Vec<&str>> = IndexMap::new();
    for (name, symbol) in &module.by_name {
        // LLVM requires unnamed globals, such as `@0`, to be numbered in order.
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            continue;
        }
        let Some(shape) = Shape::of(symbol) else {
            continue;
        };
        // A mutable variable always matches by name, so that a changed initialiser is reported.
        let is_match = |namesake: &Symbol| {
            !symbol.is_constant
                || !namesake.is_local()
                || Shape::of(namesake).as_ref() == Some(&shape)
        };
        if !counterpart.by_name.get(name).is_some_and(is_match) {
            by_shape.entry(shape).or_default().push(name);
        }
    }
    by_shape
}

/// Maps names of `new` to their replacements. Returns `None` if a wanted name belongs to a symbol
/// that cannot be renamed.
fn replacements(old: &Symbols, new: &Symbols) -> Option<FxHashMap<String, String>> {
    let old_unmatched = unmatched(old, new);
    let mut replacements = FxHashMap::default();
    for (shape, new_names) in &unmatched(new, old) {
        if let [new_name] = new_names[..]
            && let Some([old_name]) = old_unmatched.get(shape).map(Vec::as_slice)
            && !old.may_be_evaluated(old_name, new)
        {
            replacements.insert(new_name.to_string(), old_name.to_string());
        }
    }
    // A symbol that already has one of the wanted names must give it up.
    let displaced: Vec<String> = replacements
        .values()
        .filter(|name| new.by_name.contains_key(*name) && !replacements.contains_key(*name))
        .cloned()
        .collect();
    for name in displaced {
        if !new.by_name[&name].is_local() {
            return None;
        }
        let replacement = format!("\"{} (new)\"", name.trim_matches('"'));
        replacements.insert(name, replacement);
    }
    Some(replacements)
}

impl Module {
    /// Renames variables in the module's text and parses it again. Returns `None` if there is
    /// nothing to rename, or renaming fails.
    pub(super) fn with_variable_names_of(&self, old: &Module) -> Option<Module> {
        let replacements = replacements(&old.symbols, &self.symbols)?;
        if replacements.is_empty() || self.ir.text.is_empty() {
            return None;
        }
        let text = GLOBAL.replace_all(&self.ir.text, |captures: &Captures<'_>| {
            let name = captures.get(1);
            match name.and_then(|name| replacements.get(name.as_str())) {
                Some(replacement) => format!("@{replacement}"),
                None => captures[0].to_string(),
            }
        });
        let mut module = Module::parse(&self.file, text.as_bytes()).ok()?;
        module.warnings.clone_from(&self.warnings);
        if self.is_promoted {
            module = module.promoted();
        }
        Some(module)
    }
}
