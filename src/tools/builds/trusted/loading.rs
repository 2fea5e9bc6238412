//! Checks that a user's `opt` prints a module as it was when it runs no pass. What it prints then
//! is the source of every check, so a fault in its reader or its printer would be its own witness.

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

const IGNORED_PREFIXES: [&str; 3] = [";", "source_filename", "attributes "];

/// What an `opt` has made of a module by reading and printing it.
#[derive(Debug)]
pub enum Loading {
    Faithful,
    /// It has changed the module, which rungs reads as this.
    Misread(String),
    /// rungs can read what it has printed, but not the module itself.
    Unchecked,
}

/// Whether `flag` gives each function the string attribute `key`, with `part` in the list that is
/// its value. An attribute without a value has one empty part.
fn is_set_by(flag: &str, key: &str, part: &str) -> bool {
    let Some((name, value)) = split_flag(flag) else {
        return false;
    };
    let value = value.unwrap_or("true").to_lowercase();
    match (name, key) {
        ("mcpu", "target-cpu" | "target-features") if value == "native" => true,
        ("mcpu", "target-cpu") => part.to_lowercase() == value,
        ("mattr", "target-features") => {
            let is_part = |feature: &str| part == feature || part == format!("+{feature}");
            part.is_empty() || value.split(',').any(is_part)
        }
        _ if key != name.strip_prefix("enable-").unwrap_or(name) => false,
        _ => matches!((part, &*value), ("", _) | ("true", "1") | ("false", "0")) || part == value,
    }
}

/// The members of a group of attributes, without what `flags` set.
fn without_flags(members: &str, flags: &[String]) -> String {
    let remainder = |attribute: &Captures<'_>| {
        let (key, value) = (&attribute[1], attribute.get(2).map_or("", |it| it.as_str()));
        let is_set = |part: &&str| flags.iter().any(|flag| is_set_by(flag, key, part));
        // A flag adds to the features, and sets any other value whole.
        let kept = Vec::from_iter(value.split(',').filter(|part| !is_set(part)));
        match kept[..] {
            [] => String::new(),
            _ if key == "target-features" => format!("{key}={}", kept.join(",")),
            _ => attribute[0].to_string(),
        }
    };
    STRING_ATTRIBUTE.replace_all(members, remainder).into()
}

/// An item with the members of each group in the place of its number, which flags may change.
fn with_groups_inlined(item: &str, groups: &FxHashMap<&str, String>) -> String {
    let inlined = |found: &Captures<'_>| match groups.get(&found[0]) {
        Some(members) => members.clone(),
        // Unlike other spaces, those in a string mean something.
        None => found[0].replace(' ', r"\20"),
    };
    let item = GROUP_NAME_OR_STRING.replace_all(item, inlined);
    Vec::from_iter(item.split_whitespace()).join(" ")
}

/// A module's items in the spelling of rungs' own LLVM, without the attributes that `flags` set.
fn normalised_items(module: &str, flags: &[String]) -> Option<Vec<String>> {
    let listing = llvm::nameless_listing(module).ok()?;
    let groups = items(&listing)
        .filter_map(|item| Some(GROUP.captures(item)?.extract().1))
        .map(|[name, members]| (name, without_flags(members, flags)))
        .collect();
    let matters = |item: &&str| {
        !item.trim().is_empty() && !IGNORED_PREFIXES.iter().any(|it| item.starts_with(it))
    };
    let kept = items(&listing).filter(matters);
    Some(
        kept.map(|item| with_groups_inlined(item, &groups))
            .collect(),
    )
}

/// The `target` lines that the flags or else the module state. `loaded` supplies one that neither
/// does, and the normalised form of a flag's triple.
fn target_lines(original: &str, loaded: &str, flags: &[String]) -> String {
    // LLVM upgrades a layout for the file's triple, before a flag replaces that.
    let upgraded = llvm::nameless_listing(&with_target_of(original, "")).unwrap_or_default();
    let line_of = |start: &str, is_replaced: bool| {
        let line_in = |module: &str| {
            let line = module.lines().find(|line| line.starts_with(start))?;
            (!line.contains(r#""""#)).then(|| format!("{line}\n"))
        };
        let own = line_in(original).and(line_in(&upgraded));
        let line = own.filter(|_| !is_replaced).or_else(|| line_in(loaded));
        line.unwrap_or_default()
    };
    let given = |wanted: &str| {
        let mut named = flags.iter().filter_map(|flag| split_flag(flag));
        named
            .rfind(|(name, _)| *name == wanted)?
            .1
            .filter(|value| !value.is_empty())
    };
    let layout = match given("data-layout") {
        Some(layout) => format!("target datalayout = \"{layout}\"\n"),
        None => line_of("target datalayout", false),
    };
    layout + &line_of("target triple", given("mtriple").is_some())
}

/// `loaded` is what the optimiser has printed under `flags` for `original`, which is `None` if it
/// is bitcode that rungs cannot read.
pub fn check(original: Option<&str>, loaded: &str, flags: &[String]) -> Loading {
    let Some(found) = normalised_items(loaded, flags) else {
        // No check can start from it, and the first to try says why.
        return Loading::Faithful;
    };
    let Some(original) = original else {
        return Loading::Unchecked;
    };
    let original = with_target_of(&target_lines(original, loaded, flags), original);
    if normalised_items(&original, flags) == Some(found) {
        return Loading::Faithful;
    }
    llvm::optimise(&original, "verify").map_or(Loading::Unchecked, |it| {
        Loading::Misread(it.module.text.clone())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(layout: &str, text: &str, attributes: &str) -> String {
        format!(
            "target datalayout = \"{layout}\"\n@s = global [4 x i8] c\"{text}\"\n\
             define void @f() {attributes} {{\n  ret void\n}}\n"
        )
    }

    fn is_faithful(original: &str, loaded: &str, flag: &str) -> bool {
        matches!(
            check(Some(original), loaded, &[flag.into()]),
            Loading::Faithful
        )
    }

    #[test]
    fn only_what_a_flag_sets_may_be_added() {
        for (flag, key, own, loaded, is_right) in [
            ("-mattr=avx", "target-features", None, "+avx", true),
            (
                "-mattr=+avx",
                "target-features",
                Some("+bmi"),
                "+bmi,+avx",
                true,
            ),
            (
                "-mattr=+avx",
                "target-features",
                Some("+bmi"),
                "-bmi,+avx",
                false,
            ),
            (
                "-mattr=+avx",
                "target-features",
                Some("+bmi"),
                "+avx",
                false,
            ),
            ("-mcpu=znver1", "target-cpu", None, "znver1", true),
            ("-mcpu=znver1", "target-cpu", Some("core2"), "znver1", false),
            (
                "-enable-no-nans-fp-math=1",
                "no-nans-fp-math",
                None,
                "true",
                true,
            ),
            (
                "-enable-no-nans-fp-math",
                "no-infs-fp-math",
                None,
                "true",
                false,
            ),
            (
                "-denormal-fp-math=ieee",
                "denormal-fp-math",
                None,
                "ieee,ieee",
                true,
            ),
            (
                "-denormal-fp-math=ieee",
                "denormal-fp-math",
                None,
                "ieee,dynamic",
                false,
            ),
        ] {
            let with = |value: Option<&str>| {
                let attribute = value.map(|value| format!("\"{key}\"=\"{value}\""));
                module("e", "text", &attribute.unwrap_or_default())
            };
            let found = is_faithful(&with(own), &with(Some(loaded)), flag);
            assert_eq!(found, is_right, "{flag} {loaded}");
        }
    }

    #[test]
    fn strings_and_the_layout_are_the_files_own() {
        let (big, little) = (module("E", "a  b", ""), module("e", "a  b", ""));
        assert!(is_faithful(&big, &big, "-mcpu=core2"));
        assert!(!is_faithful(&big, &module("E", "a b ", ""), "-mcpu=core2"));
        assert!(!is_faithful(&big, &little, "-mcpu=core2"));
        assert!(is_faithful(&big, &little, "-data-layout=e"));
        assert!(!is_faithful(&big, &big, "-data-layout=e"));
        assert!(matches!(
            check(Some("no IR"), &big, &[]),
            Loading::Unchecked
        ));
    }
}
