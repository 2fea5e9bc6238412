//! Reads the modules that an optimiser prints between passes. They may come from any version of
//! LLVM, so they are handled as text.

use crate::frontend::input::items::{GLOBAL, globals_in, items, items_by_name, name_of};
use crate::tools::builds::compilers::optimiser::is_module;
use crate::tools::builds::digest;
use indexmap::IndexSet;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

static NAMED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[@%]("[^"]*"|[-\w.$]+)"#).expect("it is valid"));
/// An attribute group or a metadata node: `#0`, `!3`. It also matches a whole quoted string, so
/// that a number inside one is not taken for either.
static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|[#!]\d+"#).expect("it is valid"));
static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:; )?\*\*\* IR Dump (Before|After) (.*?) on .*$").expect("it is valid")
});
static LINKAGE: LazyLock<Regex> = LazyLock::new(|| {
    let linkages = "internal|private|linkonce_odr|linkonce|weak_odr|weak|available_externally";
    Regex::new(&format!("^define ((?:{linkages}) )?")).expect("it is valid")
});

/// A module at one point of a pipeline, and the pass that has produced it.
pub struct Dump<'t> {
    pub pass: String,
    pub text: &'t str,
}

/// Splits what `-print-before-all -print-after-all -print-module-scope` has printed.
pub fn split(printed: &str) -> Vec<Dump<'_>> {
    let banners: Vec<regex::Captures<'_>> = BANNER.captures_iter(printed).collect();
    let ends = banners
        .iter()
        .skip(1)
        .map(|banner| banner.get_match().start())
        .chain([printed.len()]);
    let dump = |(banner, end): (&regex::Captures<'_>, usize)| Dump {
        pass: if &banner[1] == "After" {
            banner[2].into()
        } else {
            format!("a pass before {}", &banner[2])
        },
        text: &printed[banner.get_match().end()..end],
    };
    banners
        .iter()
        .zip(ends)
        .map(dump)
        .filter(|dump| is_module(dump.text))
        .collect()
}

fn definition<'t>(module: &'t str, name: &str) -> Option<&'t str> {
    items(module).find(|item| item.starts_with("define ") && name_of(item) == Some(name))
}

/// Whether a pass may delete a function that nothing in its module uses.
pub fn is_discardable(module: &str, name: &str) -> bool {
    let linkage = definition(module, name).and_then(|item| LINKAGE.captures(item)?.get(1));
    linkage.is_some_and(|linkage| !linkage.as_str().starts_with("weak"))
}

/// An item without the numbers of attribute groups and metadata, which mean nothing apart from a
/// module.
pub fn without_numbers(item: &str) -> String {
    NUMBERED.replace_all(item, "").into()
}

/// The same for the definition of a function.
pub fn bare_definition(module: &str, name: &str) -> Option<String> {
    definition(module, name).map(without_numbers)
}

/// Digests that change when a function does, but not when attribute groups and metadata are only
/// renumbered.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint {
    /// Covers the function, and the variables and types that it names.
    pub function: u128,
    /// Also covers the signatures of the functions that it names, and the bodies of those that a
    /// pass has created.
    callees: u128,
}

/// The names of the functions that a module defines, without the `@`.
pub fn defined_functions(module: &str) -> FxHashSet<&str> {
    items(module)
        .filter(|item| item.starts_with("define "))
        .filter_map(name_of)
        .collect()
}

/// `originals` are the functions that the module had before any pass.
pub fn fingerprint(module: &str, name: &str, originals: &FxHashSet<&str>) -> Option<Fingerprint> {
    let definition = definition(module, name)?;
    let numbered = items(module).filter_map(|item| {
        item.trim_start_matches("attributes ")
            .split_once(" = ")
            .filter(|(key, _)| key.starts_with(['#', '!', '@', '%']))
    });
    let mut meanings: FxHashMap<&str, &str> = numbered.collect();
    let function = digest_with(definition, &meanings);
    for item in
        items(module).filter(|item| item.starts_with("define ") || item.starts_with("declare "))
    {
        let Some(key) = GLOBAL
            .find(item)
            .map(|found| found.as_str())
            .filter(|key| !key.starts_with("@llvm."))
        else {
            continue;
        };
        let header = item.lines().next().unwrap_or(item);
        let is_original = originals.contains(&key[1..]);
        meanings.insert(key, if is_original { header } else { item });
    }
    Some(Fingerprint {
        function,
        callees: digest_with(definition, &meanings),
    })
}

/// Hashes a definition and, transitively, what each name and number in it stands for. Numbers are
/// replaced by their order of appearance, and debug information is left out.
fn digest_with(definition: &str, meanings: &FxHashMap<&str, &str>) -> u128 {
    let mut order = IndexSet::<&str>::new();
    let mut waiting = vec![definition];
    let mut parts: Vec<String> = Vec::new();
    while let Some(text) = waiting.pop() {
        for (key, meaning) in NAMED
            .find_iter(text)
            .filter_map(|name| meanings.get_key_value(name.as_str()))
        {
            if order.insert(key) {
                waiting.push(meaning);
            }
        }
        let renumbered = NUMBERED.replace_all(text, |found: &regex::Captures<'_>| {
            let meaning = meanings
                .get_key_value(&found[0])
                .filter(|(_, meaning)| !meaning.trim_start_matches("distinct ").starts_with("!DI"));
            let Some((key, meaning)) = meaning else {
                return if found[0].starts_with('"') {
                    found[0].into()
                } else {
                    String::new()
                };
            };
            let (number, is_new) = order.insert_full(key);
            if is_new {
                waiting.push(meaning);
            }
            format!("#{number}")
        });
        parts.push(renumbered.into());
    }
    digest(&parts)
}

/// Cuts a module down to one function and what it mentions. The nearest callees keep their bodies,
/// up to `room` bytes in all.
pub fn cut_down(module: &str, name: &str, mut room: usize) -> String {
    let named = items_by_name(module);
    let in_metadata = items(module)
        .filter(|item| item.starts_with('!'))
        .flat_map(globals_in);
    let mut wanted: IndexSet<&str> = [name].into_iter().chain(in_metadata).collect();
    let mut emptied = FxHashSet::default();
    let mut next = 0;
    let header = |item: &'_ str| item.lines().next().unwrap_or_default().to_string();
    while let Some(global) = wanted.get_index(next).copied() {
        let mut item = named.get(global).copied().unwrap_or_default();
        if next > 0 && item.starts_with("define ") && item.len() > room {
            emptied.insert(global);
            item = &item[..header(item).len()];
        }
        room = room.saturating_sub(item.len());
        next += 1;
        wanted.extend(globals_in(item));
    }
    let kept = |item: &str| match name_of(item) {
        // Its callers are gone, so it is made external to keep passes from deleting it.
        Some(global) if global == name => Some(LINKAGE.replace(item, "define ").into_owned()),
        // No pass looks into a body that the linker may replace.
        Some(global) if emptied.contains(global) => Some(format!(
            "{}\n  unreachable\n}}\n",
            LINKAGE.replace(&header(item), "define weak ")
        )),
        Some(global) if !wanted.contains(global) => None,
        _ => Some(item.into()),
    };
    items(module).filter_map(kept).collect()
}
