//! Modules as an optimiser prints them. They may be of any version of LLVM, so they are handled as text.

use super::digest;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

static GLOBAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"@("[^"]*"|[-\w.$]+)"#).expect("it is valid"));
static NAMED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[@%]("[^"]*"|[-\w.$]+)"#).expect("it is valid"));
/// Also a quoted string, in which a number is only text.
static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|[#!]\d+"#).expect("it is valid"));
static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:; )?\*\*\* IR Dump (Before|After) (.*?) on .*$").expect("it is valid")
});
static LINKAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^define (internal |private |linkonce_odr |linkonce |weak_odr |weak |available_externally )?")
        .expect("it is valid")
});

/// A module at one point of a pipeline, and the pass that has made it so.
pub struct Dump<'t> {
    pub pass: String,
    pub text: &'t str,
}

/// What `-print-before-all -print-after-all -print-module-scope` has printed.
pub fn split(printed: &str) -> Vec<Dump<'_>> {
    let banners: Vec<regex::Captures<'_>> = BANNER.captures_iter(printed).collect();
    let ends = banners
        .iter()
        .skip(1)
        .map(|own| own.get_match().start())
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
        .filter(|own| own.text.contains("; ModuleID"))
        .collect()
}

/// The lines of a module, but that a definition is one item.
fn items(module: &str) -> impl Iterator<Item = &str> {
    let mut rest = module;
    std::iter::from_fn(move || {
        let ending = if rest.starts_with("define ") {
            "\n}\n"
        } else {
            "\n"
        };
        let item: &str;
        (item, rest) = rest.split_at(rest.find(ending).map_or(rest.len(), |at| at + ending.len()));
        (!item.is_empty()).then_some(item)
    })
}

/// As it follows `@`.
fn name_of(item: &str) -> Option<&str> {
    let is_named = ["define ", "declare ", "@"]
        .iter()
        .any(|own| item.starts_with(own));
    Some(GLOBAL.captures(is_named.then_some(item)?)?.get(1)?.as_str())
}

fn definition<'t>(module: &'t str, name: &str) -> Option<&'t str> {
    items(module).find(|own| own.starts_with("define ") && name_of(own) == Some(name))
}

/// Whether a pass may delete a function that nothing in its module uses.
pub fn is_discardable(module: &str, name: &str) -> bool {
    let linkage = definition(module, name).and_then(|own| LINKAGE.captures(own)?.get(1));
    linkage.is_some_and(|own| !own.as_str().starts_with("weak"))
}

/// What can be compared of a function that is printed without its module.
pub fn bare_definition(module: &str, name: &str) -> Option<String> {
    Some(NUMBERED.replace_all(definition(module, name)?, "").into())
}

/// Each changes when its subject does, and not when attribute groups and metadata are only numbered anew.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint {
    /// Of the function, and the variables and types that it names.
    pub function: u128,
    /// Of the headers of the functions that it names, and the bodies of those that a pass has made.
    callees: u128,
}

/// As they follow `@`.
pub fn defined_functions(module: &str) -> FxHashSet<&str> {
    items(module)
        .filter(|item| item.starts_with("define "))
        .filter_map(name_of)
        .collect()
}

/// `originals` are the functions that the module had before any pass.
pub fn fingerprint(module: &str, name: &str, originals: &FxHashSet<&str>) -> Option<Fingerprint> {
    let definition = definition(module, name)?;
    let numbered = items(module).filter_map(|own| {
        own.trim_start_matches("attributes ")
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
        meanings.insert(
            key,
            if originals.contains(&key[1..]) {
                item.lines().next().unwrap_or(item)
            } else {
                item
            },
        );
    }
    Some(Fingerprint {
        function,
        callees: digest_with(definition, &meanings),
    })
}

/// Of a definition, and of the meaning of each name and number in it.
fn digest_with(definition: &str, meanings: &FxHashMap<&str, &str>) -> u128 {
    let (mut order, mut waiting) = (indexmap::IndexSet::<&str>::new(), vec![definition]);
    let mut parts: Vec<String> = Vec::new();
    while let Some(text) = waiting.pop() {
        for (key, meaning) in NAMED
            .find_iter(text)
            .filter_map(|own| meanings.get_key_value(own.as_str()))
        {
            waiting.extend(order.insert(key).then_some(*meaning));
        }
        let renumbered = NUMBERED.replace_all(text, |found: &regex::Captures<'_>| {
            let meaning = meanings
                .get_key_value(&found[0])
                .filter(|(_, own)| !own.contains("!DI"));
            let Some((key, meaning)) = meaning else {
                return if found[0].starts_with('"') {
                    found[0].into()
                } else {
                    String::new()
                };
            };
            let (number, is_new) = order.insert_full(key);
            waiting.extend(is_new.then_some(*meaning));
            format!("#{number}")
        });
        parts.push(renumbered.into());
    }
    digest(&parts)
}

/// A large module cut down to one function and what it mentions, with its nearest callees' bodies up to `room` bytes.
pub fn cut_down(module: &str, name: &str, mut room: usize) -> String {
    let named: FxHashMap<&str, &str> = items(module)
        .filter_map(|own| Some((name_of(own)?, own)))
        .collect();
    let in_metadata = items(module)
        .filter(|own| own.starts_with('!'))
        .flat_map(|own| GLOBAL.find_iter(own));
    let mut wanted: indexmap::IndexSet<&str> = [name]
        .into_iter()
        .chain(in_metadata.map(|own| &own.as_str()[1..]))
        .collect();
    let (mut emptied, mut next): (FxHashSet<&str>, usize) = (FxHashSet::default(), 0);
    let header = |item: &'_ str| item.lines().next().unwrap_or_default().to_string();
    while let Some(own) = wanted.get_index(next).copied() {
        let mut item = named.get(own).copied().unwrap_or_default();
        if next > 0 && item.starts_with("define ") && item.len() > room {
            emptied.insert(own);
            item = &item[..header(item).len()];
        }
        (room, next) = (room.saturating_sub(item.len()), next + 1);
        wanted.extend(GLOBAL.find_iter(item).map(|own| &own.as_str()[1..]));
    }
    let kept = |item: &str| match name_of(item) {
        // With its callers gone, the function must still be worth keeping.
        Some(own) if own == name => Some(LINKAGE.replace(item, "define ").into_owned()),
        // No pass looks into a body that the linker may replace.
        Some(own) if emptied.contains(own) => Some(format!(
            "{}\n  unreachable\n}}\n",
            LINKAGE.replace(&header(item), "define weak ")
        )),
        Some(own) if !wanted.contains(own) => None,
        _ => Some(item.into()),
    };
    items(module).filter_map(kept).collect()
}
