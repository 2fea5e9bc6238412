//! Gives the new module's local variables the names that the old one has for them. Such a name means nothing, so any
//! guess is sound, and a good one lets the two be compared as one object.

use super::Module;
use crate::ir::{Cell, Contents, Symbol, SymbolKind, Symbols};
use indexmap::IndexMap;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// Also a comment and a string, in which a name is only text.
static GLOBAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#";.*|"[^"]*"|@("[^"]*"|[-\w.$]+)"#).expect("it is valid"));

/// Whether it is a constant, and its bytes. Of an address it keeps only that it is one.
type Shape<'m> = (bool, Vec<(Option<&'m Cell>, u64)>);

fn shape(symbol: &Symbol) -> Option<Shape<'_>> {
    let Contents::Bytes(runs) = &symbol.contents else {
        return None;
    };
    let bytes = runs.iter().map(|(cell, count)| {
        (
            Some(cell).filter(|cell| !matches!(cell, Cell::Address { .. })),
            *count,
        )
    });
    (symbol.kind == SymbolKind::Variable && symbol.is_local())
        .then(|| (symbol.is_constant, bytes.collect()))
}

/// The local variables that have no like namesake in `counterpart`, by their shapes.
fn unmatched<'m>(module: &'m Symbols, counterpart: &Symbols) -> IndexMap<Shape<'m>, Vec<&'m str>> {
    let mut found: IndexMap<Shape<'_>, Vec<&str>> = IndexMap::new();
    // LLVM wants unnamed globals numbered in order.
    for (name, symbol) in module
        .by_name
        .iter()
        .filter(|(name, _)| !name.starts_with(|first: char| first.is_ascii_digit()))
    {
        // A variable that keeps its name and starts with another value is a difference.
        let is_matched = |namesake: &Symbol| {
            !symbol.is_constant || !namesake.is_local() || shape(namesake) == shape(symbol)
        };
        if let (Some(shape), false) = (
            shape(symbol),
            counterpart.by_name.get(name).is_some_and(is_matched),
        ) {
            found.entry(shape).or_default().push(name);
        }
    }
    found
}

impl Module {
    /// `None` if there is nothing to rename.
    pub(super) fn with_names_of(&self, old: &Module) -> Option<Module> {
        let (before, after) = (
            unmatched(&old.symbols, &self.symbols),
            unmatched(&self.symbols, &old.symbols),
        );
        let only_match = |(shape, names): (&Shape<'_>, &Vec<&str>)| match (
            &names[..],
            &before.get(shape)?[..],
        ) {
            ([new], [name]) if !old.symbols.may_be_evaluated(name, &self.symbols) => {
                Some((new.to_string(), name.to_string()))
            }
            _ => None,
        };
        let mut names: FxHashMap<String, String> = after.iter().filter_map(only_match).collect();
        let is_displaced =
            |name: &&String| self.symbols.by_name.contains_key(*name) && !names.contains_key(*name);
        for displaced in names
            .values()
            .filter(is_displaced)
            .cloned()
            .collect::<Vec<_>>()
        {
            self.symbols.by_name[&displaced].is_local().then_some(())?;
            names.insert(
                displaced.clone(),
                format!("\"{} (new)\"", displaced.trim_matches('"')),
            );
        }
        (!names.is_empty() && !self.ir.text.is_empty()).then_some(())?;
        let renamed = |found: &Captures<'_>| {
            found
                .get(1)
                .and_then(|name| names.get(name.as_str()))
                .map_or(found[0].to_string(), |name| format!("@{name}"))
        };
        let module = Module::parse(
            &self.file,
            GLOBAL.replace_all(&self.ir.text, renamed).as_bytes(),
        )
        .ok()?;
        let module = Module {
            warnings: self.warnings.clone(),
            ..module
        };
        Some(if self.is_promoted {
            module.promoted()
        } else {
            module
        })
    }
}
