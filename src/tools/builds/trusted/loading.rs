//! Checks that a user's `opt` prints a module as it was when it runs no pass. What it prints then
//! is the source of every check, so a fault in its reader or its printer would be its own witness.

use crate::frontend::input::Module;
use crate::frontend::input::items::{items, with_target_of};
use crate::frontend::llvm;
use crate::frontend::pattern::pattern;
use crate::tools::builds::compilers::run_lines::split_flag;
use regex::Captures;
use rustc_hash::FxHashMap;

pattern!(
    /// The definition of a group of attributes, with its name and its members.
    GROUP,
    r"^attributes (#\d+) = \{(.*)\}"
);
pattern!(
    /// The name of a group, or a string, in which a `#` is only text.
    GROUP_NAME_OR_STRING,
    r#"#\d+|"[^"]*""#
);
pattern!(
    /// A string attribute, with its key and its value.
    STRING_ATTRIBUTE,
    r#""([^"]*)"(?:="([^"]*)")?"#
);

/// Whether `opt` gives each function this string attribute under this flag.
fn is_set_by(flag: &str, key: &str, value: &str) -> bool {
    match split_flag(flag) {
        Some(("mcpu", _)) => key == "target-cpu",
        Some(("mattr", _)) => key == "target-features",
        Some((name, given)) => {
            // A denormal mode is given once, and set for both inputs and outputs.
            let is_given = |part: &str| part.is_empty() || part == given.unwrap_or("true");
            key == name.strip_prefix("enable-").unwrap_or(name) && value.split(',').all(is_given)
        }
        None => false,
    }
}

/// What a module says, in the spelling of rungs' own LLVM, without the attributes that `flags` set.
/// Those change the numbers of the groups, so each group is written out where it is used.
fn meaning(module: &str, flags: &[String]) -> Option<Vec<String>> {
    let listing = llvm::nameless_listing(module).ok()?;
    let unless_set = |attribute: &Captures<'_>| {
        let value = attribute.get(2).map_or("", |it| it.as_str());
        let is_set = flags
            .iter()
            .any(|flag| is_set_by(flag, &attribute[1], value));
        String::from(if is_set { "" } else { &attribute[0] })
    };
    let groups: FxHashMap<&str, _> = items(&listing)
        .filter_map(|item| GROUP.captures(item))
        .map(|group| group.extract())
        .map(|(_, [name, members])| (name, STRING_ATTRIBUTE.replace_all(members, unless_set)))
        .collect();
    let written_out = |found: &Captures<'_>| match groups.get(&found[0]) {
        Some(members) => members.to_string(),
        // Unlike other spaces, those in a string mean something.
        None => found[0].replace(' ', r"\20"),
    };
    let matters = |item: &&str| {
        let others = [";", "source_filename", "attributes "];
        !item.trim().is_empty() && !others.iter().any(|start| item.starts_with(start))
    };
    let words = |item: &str| {
        let item = GROUP_NAME_OR_STRING.replace_all(item, written_out);
        Vec::from_iter(item.split_whitespace()).join(" ")
    };
    Some(items(&listing).filter(matters).map(words).collect())
}

/// The module in `content` as rungs reads it, if `loaded` says something else. That is what the
/// optimiser has printed for it under `flags`, and it names the target.
pub fn if_misread(file: &str, content: &[u8], loaded: &str, flags: &[String]) -> Option<String> {
    let original = with_target_of(loaded, Module::parse(file, content).ok()?.text());
    if meaning(&original, flags) == meaning(loaded, flags) {
        return None;
    }
    Some(llvm::optimise(&original, "verify").map_or(original, |it| it.module.text.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_flag_sets_may_be_added() {
        let module = |attributes: &str, text: &str| {
            format!(
                "@s = global [4 x i8] c\"{text}\"\ndefine void @f() {attributes} {{\n  ret void\n}}\n"
            )
        };
        let original = module("", "a  b");
        let flags = [
            "-mattr=+avx",
            "-enable-no-nans-fp-math",
            "-denormal-fp-math=preserve-sign",
        ];
        let is_misread = |loaded: String| {
            if_misread("", original.as_bytes(), &loaded, &flags.map(String::from)).is_some()
        };
        for (added, is_fault) in [
            (r#""target-features"="+avx""#, false),
            (r#""no-nans-fp-math"="true""#, false),
            (r#""denormal-fp-math"="preserve-sign,preserve-sign""#, false),
            (r#""denormal-fp-math"="positive-zero,positive-zero""#, true),
            (r#""no-infs-fp-math"="true""#, true),
            (r#"nounwind "target-features"="+avx""#, true),
        ] {
            assert_eq!(is_misread(module(added, "a  b")), is_fault, "{added}");
        }
        assert!(is_misread(module("", "a b ")));
    }
}
