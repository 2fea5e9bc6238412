//! Which room may import which. This is what keeps the rungs independent.

use crate::support::{ROOT, files_under};
use proc_macro2::{TokenStream, TokenTree};
use std::collections::BTreeSet;

/// Crates that only one room may see.
const GUARDED: [&str; 3] = ["z3", "inkwell", "clap"];

fn room(path: &[String]) -> String {
    match path {
        [first, second, ..] if first == "rung" => format!("rung/{second}"),
        [first, ..] if !first.starts_with(char::is_uppercase) => first.clone(),
        _ => "lib".into(),
    }
}

/// The paths that the tokens continue `prefix` with, as far as they go. A group in braces branches.
fn paths(prefix: Vec<String>, tokens: &[TokenTree]) -> Vec<Vec<String>> {
    let is_comma = |token: &TokenTree| token.to_string() == ",";
    let longer = |name: String| {
        if name == "super" {
            prefix[..prefix.len() - 1].to_vec()
        } else {
            [prefix.clone(), vec![name]].concat()
        }
    };
    match tokens {
        [TokenTree::Ident(name), first, second, rest @ ..]
            if format!("{first}{second}") == "::" =>
        {
            paths(longer(name.to_string()), rest)
        }
        [TokenTree::Ident(name), ..] => vec![longer(name.to_string())],
        [TokenTree::Group(group), ..] => {
            let inner: Vec<TokenTree> = group.stream().into_iter().collect();
            inner
                .split(is_comma)
                .filter(|part| !part.is_empty())
                .flat_map(|part| paths(prefix.clone(), part))
                .collect()
        }
        _ => vec![prefix],
    }
}

fn imports(module: &[String], stream: TokenStream, found: &mut BTreeSet<String>) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    for (at, token) in tokens.iter().enumerate() {
        let is_colon = |at: usize| matches!(tokens.get(at), Some(TokenTree::Punct(mark)) if mark.as_char() == ':');
        let starts_path = is_colon(at + 1)
            && is_colon(at + 2)
            && !(is_colon(at.wrapping_sub(1)) && is_colon(at.wrapping_sub(2)));
        match token {
            TokenTree::Group(group) => imports(module, group.stream(), found),
            TokenTree::Ident(name) if starts_path && name == "crate" => found.extend(
                paths(Vec::new(), &tokens[at + 3..])
                    .iter()
                    .map(|path| room(path)),
            ),
            TokenTree::Ident(name) if starts_path && name == "super" => found.extend(
                paths(module.to_vec(), &tokens[at..])
                    .iter()
                    .map(|path| room(path)),
            ),
            TokenTree::Ident(name) if starts_path && GUARDED.iter().any(|own| name == own) => {
                _ = found.insert(format!("crate {name}"))
            }
            _ => {}
        }
    }
}

#[test]
fn gate_1_imports_between_rooms_are_the_pinned_ones() {
    let mut actual = BTreeSet::new();
    for (path, text) in files_under("src", "rs")
        .into_iter()
        .filter(|(path, _)| !path.ends_with("/tests.rs"))
    {
        let module: Vec<String> = path["src/".len()..]
            .trim_end_matches(".rs")
            .trim_end_matches("/mod")
            .split('/')
            .map(String::from)
            .collect();
        let mut found = BTreeSet::new();
        imports(
            &module,
            text.split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .parse()
                .unwrap(),
            &mut found,
        );
        actual.extend(
            found
                .into_iter()
                .filter(|other| *other != room(&module))
                .map(|other| format!("{} -> {other}", room(&module))),
        );
    }
    let lines = include_str!("imports.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(": "));
    let pinned: BTreeSet<String> = lines
        .flat_map(|(room, others)| {
            others
                .split(", ")
                .map(move |other| format!("{room} -> {other}"))
        })
        .collect();
    let (new, gone): (Vec<_>, Vec<_>) = (
        actual.difference(&pinned).collect(),
        pinned.difference(&actual).collect(),
    );
    assert!(
        new.is_empty() && gone.is_empty(),
        "imports that are not pinned: {new:?}\npinned and no longer made: {gone:?}"
    );
}

#[test]
fn gate_1_only_the_room_of_proofs_gives_the_verdict_proved() {
    let gives_it = regex::Regex::new(
        r"(verdict: |[^=!]= |unchecked\([^,]*, |Unmade\()Verdict::Proved\b|Derivation \{ rule",
    )
    .unwrap();
    let entries = walkdir::WalkDir::new(format!("{ROOT}/src"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let mut places: Vec<String> = entries
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .filter(|path| gives_it.is_match(&std::fs::read_to_string(path).unwrap()))
        .map(|path| path.strip_prefix(ROOT).unwrap().display().to_string())
        .collect();
    places.sort();
    assert_eq!(places, ["src/proof/conclude.rs"]);
}
