//! The input of a test, as LLVM prints it. The lines are read against it.

use super::syntax::LOCAL;
use crate::frontend::input::items::{items, name_of};
use rustc_hash::FxHashMap;

pub struct Input<'l> {
    listing: &'l str,
    /// Each function and global, by the name that is printed after `@`.
    symbols: FxHashMap<&'l str, &'l str>,
    /// What each attribute group holds, by its number.
    groups: FxHashMap<&'l str, &'l str>,
    /// The named types, without their `%`.
    pub types: Vec<&'l str>,
}

impl<'l> Input<'l> {
    pub fn new(listing: &'l str) -> Input<'l> {
        let mut input = Input {
            listing,
            symbols: FxHashMap::default(),
            groups: FxHashMap::default(),
            types: Vec::new(),
        };
        for item in items(listing) {
            if let Some(name) = name_of(item) {
                input.symbols.insert(name, item);
            } else if let Some((number, list)) = group_definition(item) {
                input.groups.insert(number, list);
            } else if item.starts_with('%') {
                input
                    .types
                    .extend(LOCAL.find(item).map(|name| &name.as_str()[1..]));
            }
        }
        input
    }

    pub fn has(&self, name: &str) -> bool {
        self.symbols.contains_key(name)
    }

    pub fn has_line(&self, line: &str) -> bool {
        self.listing.lines().any(|known| known == line)
    }

    pub fn names(&self) -> impl Iterator<Item = &'l str> {
        self.symbols.keys().copied()
    }

    /// A function's definition or declaration.
    pub fn function(&self, name: &str) -> Option<&'l str> {
        self.symbols
            .get(name)
            .copied()
            .filter(|item| !item.starts_with('@'))
    }

    pub fn group(&self, number: &str) -> &'l str {
        self.groups.get(number).copied().unwrap_or_default()
    }
}

/// The number and the attributes of `attributes #0 = { nounwind }`.
pub fn group_definition(line: &str) -> Option<(&str, &str)> {
    let (number, list) = line.strip_prefix("attributes #")?.split_once(" = {")?;
    Some((number, list.trim_end().strip_suffix('}')?.trim()))
}
