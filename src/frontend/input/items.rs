//! Splits the text of a module, as any version of LLVM prints it, into its top-level items.

use indexmap::IndexMap;
use regex::Regex;
use std::sync::LazyLock;

/// A global, with its name as the first group.
pub static GLOBAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"@("[^"]*"|[-\w.$]+)"#).expect("it is valid"));

/// The top-level items of a module. A function definition is one item, and so is any other line.
pub fn items(module: &str) -> impl Iterator<Item = &str> {
    let mut rest = module;
    std::iter::from_fn(move || {
        let ending = if rest.starts_with("define ") {
            "\n}\n"
        } else {
            "\n"
        };
        let end = rest.find(ending).map_or(rest.len(), |at| at + ending.len());
        let item = &rest[..end];
        rest = &rest[end..];
        (!item.is_empty()).then_some(item)
    })
}

/// The name of the global that an item defines or declares, without the `@`.
pub fn name_of(item: &str) -> Option<&str> {
    let is_named = ["define ", "declare ", "@"]
        .iter()
        .any(|start| item.starts_with(start));
    if !is_named {
        return None;
    }
    Some(GLOBAL.captures(item)?.get(1)?.as_str())
}

/// The text of each function and global of a module, by the name that is printed after `@`.
pub fn items_by_name(module: &str) -> IndexMap<&str, &str> {
    items(module)
        .filter_map(|item| Some((name_of(item)?, item)))
        .collect()
}

/// The name of each global that a text mentions, without the `@`.
pub fn globals_in(text: &str) -> impl Iterator<Item = &str> {
    GLOBAL.find_iter(text).map(|global| &global.as_str()[1..])
}

/// `text` with the lines of `module` that name its target, after its leading comments.
pub fn with_target_of(module: &str, text: &str) -> String {
    let is_target = |line: &&str| line.starts_with("target ");
    let mut lines = Vec::from_iter(text.split_inclusive('\n').filter(|line| !is_target(line)));
    let start = lines
        .iter()
        .take_while(|line| line.starts_with(';'))
        .count();
    lines.splice(start..start, module.split_inclusive('\n').filter(is_target));
    lines.concat()
}
