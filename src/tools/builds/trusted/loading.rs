//! Checks that a user's `opt` prints a module as it was when it runs no pass. What it prints then
//! is the source of every check, so a fault in its reader or its printer would be its own witness.

use crate::frontend::input::Module;
use crate::frontend::input::items::{items, with_target_of};
use crate::frontend::llvm;

/// What a module says, in the spelling of rungs' own LLVM. A flag may add function attributes.
fn meaning(module: &str, has_flags: bool) -> Option<Vec<String>> {
    let listing = llvm::nameless_listing(module).ok()?;
    let matters = |item: &&str| {
        let is_remark =
            item.trim().is_empty() || item.starts_with(';') || item.starts_with("source_filename");
        !(is_remark || has_flags && item.starts_with("attributes "))
    };
    let words = |item: &str| {
        let words = item
            .split_whitespace()
            .filter(|word| !(has_flags && word.starts_with('#')));
        Vec::from_iter(words).join(" ")
    };
    Some(items(&listing).filter(matters).map(words).collect())
}

/// The module in `content` as rungs reads it, if `loaded` says something else. That is what the
/// optimiser has printed for it under `flags`, and it names the target.
pub fn if_misread(file: &str, content: &[u8], loaded: &str, flags: &[String]) -> Option<String> {
    let original = with_target_of(loaded, Module::parse(file, content).ok()?.text());
    let [expected, found] = [&original, loaded].map(|module| meaning(module, !flags.is_empty()));
    if expected == found {
        return None;
    }
    Some(llvm::optimise(&original, "verify").map_or(original, |it| it.module.text.clone()))
}
