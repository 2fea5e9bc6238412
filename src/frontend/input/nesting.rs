//! Finds text that nests past the limit, before LLVM's parser and verifier recurse into it and
//! overflow the stack.

use regex::Regex;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// How deep brackets may nest, and how long a chain of types, metadata tuples or aliases may be.
pub const MAX_NESTING: usize = 512;

/// A line that defines a type, a metadata tuple or an alias, as its name and its body. The nodes of
/// debug information are left out: they form long cycles, and no chains.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"^\s*([%!@](?:"[^"]*"|[-\w.$]+))\s*=\s*(?:type|(?:distinct\s*)?!\s*\{|[a-z_ ]*\balias\b)(.*)"#;
    Regex::new(pattern).expect("it is valid")
});
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[%!@](?:"[^"]*"|[-\w.$]+)"#).expect("it is valid"));

/// The first line, from 1, on which brackets nest too deeply. A prefix such as `no_cfi` counts as a
/// bracket.
fn deep_brackets(text: &str) -> Option<usize> {
    let mut depth: usize = 0;
    let mut is_in_string = false;
    for (number, line) in text.lines().enumerate() {
        let mut prefixes = 0;
        for (at, byte) in line.bytes().enumerate() {
            match byte {
                b'"' => is_in_string = !is_in_string,
                _ if is_in_string => {}
                b';' => break,
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
                b'_' if ["_cfi", "_equivalent"]
                    .iter()
                    .any(|end| line[at..].starts_with(end)) =>
                {
                    prefixes += 1
                }
                b'@' => prefixes = 0,
                _ => {}
            }
            if depth + prefixes > MAX_NESTING {
                return Some(number + 1);
            }
        }
    }
    None
}

/// The line of a definition that starts too long a chain of others.
fn long_chain(text: &str) -> Option<usize> {
    let mut definitions: Vec<(usize, &str)> = Vec::new();
    let mut by_name = FxHashMap::default();
    for (number, line) in text.lines().enumerate() {
        if line.trim_start().starts_with(['%', '!', '@'])
            && DEFINITION.is_match(line)
            && let Some(found) = DEFINITION.captures(line)
        {
            let (_, [name, body]) = found.extract();
            by_name.insert(name, definitions.len());
            definitions.push((number + 1, body));
        }
    }
    let parts = |(_, body): &(usize, &str)| -> Vec<usize> {
        NAME.find_iter(body)
            .filter_map(|name| by_name.get(name.as_str()).copied())
            .collect()
    };
    let parts: Vec<Vec<usize>> = definitions.iter().map(parts).collect();
    let mut lengths = vec![None; parts.len()];
    let too_long =
        (0..parts.len()).find(|at| chain_length(*at, 0, &parts, &mut lengths) > MAX_NESTING);
    too_long.map(|at| definitions[at].0)
}

/// `lengths` holds those that are known. `depth` keeps this recursion itself within the limit.
fn chain_length(
    at: usize,
    depth: usize,
    parts: &[Vec<usize>],
    lengths: &mut [Option<usize>],
) -> usize {
    if let Some(known) = lengths[at] {
        return known;
    }
    if depth > MAX_NESTING {
        return 1;
    }
    // A cycle adds nothing when it comes back here.
    lengths[at] = Some(0);
    let longest = parts[at]
        .iter()
        .map(|part| chain_length(*part, depth + 1, parts, lengths))
        .max();
    *lengths[at].insert(1 + longest.unwrap_or(0))
}

/// The line at which a text nests past [`MAX_NESTING`], if it does.
pub fn too_deep(text: &str) -> Option<usize> {
    deep_brackets(text).or_else(|| long_chain(text))
}
