//! Reads which file of `src` imports which. A re-export is followed to the file that defines the
//! item.

use crate::support::files_under;
use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};

/// A path from the crate's root, such as `["rung", "smt"]`.
pub type Path = Vec<String>;

/// The paths that `tokens` continue `prefix` with. A group in braces branches.
fn paths(prefix: &[String], tokens: &[TokenTree]) -> Vec<Path> {
    let longer = |name: String| match name.as_str() {
        "super" => prefix[..prefix.len() - 1].to_vec(),
        "crate" => Vec::new(),
        "self" => prefix.to_vec(),
        _ => [prefix, &[name]].concat(),
    };
    match tokens {
        [TokenTree::Ident(name), rest @ ..] if starts_with_colons(rest) => {
            paths(&longer(name.to_string()), &rest[2..])
        }
        [TokenTree::Ident(name), ..] => vec![longer(name.to_string())],
        [TokenTree::Group(group), ..] => Vec::from_iter(group.stream())
            .split(|token| token.to_string() == ",")
            .filter(|branch| !branch.is_empty())
            .flat_map(|branch| paths(prefix, branch))
            .collect(),
        _ => vec![prefix.to_vec()],
    }
}

fn starts_with_colons(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(first), TokenTree::Punct(second), ..]
        if first.as_char() == ':' && second.as_char() == ':')
}

#[derive(Default)]
struct File {
    /// Every path with `::` in it. One that starts with another crate stands under the file's
    /// module.
    mentioned: BTreeSet<Path>,
    /// The paths of its `use` items, by their last names.
    used: BTreeMap<String, Path>,
}

impl File {
    fn read(&mut self, module: &[String], stream: TokenStream) {
        let tokens = Vec::from_iter(stream);
        let mut in_use = false;
        for (at, token) in tokens.iter().enumerate() {
            let continues_path = at >= 2 && starts_with_colons(&tokens[at - 2..]);
            match token {
                TokenTree::Group(group) if !in_use => self.read(module, group.stream()),
                TokenTree::Punct(mark) if mark.as_char() == ';' => in_use = false,
                TokenTree::Ident(name) if name == "use" => {
                    in_use = matches!(tokens[at + 1], TokenTree::Ident(_));
                }
                TokenTree::Ident(_) if !continues_path && starts_with_colons(&tokens[at + 1..]) => {
                    for path in paths(module, &tokens[at..]) {
                        if let (true, Some(name)) = (in_use, path.last()) {
                            self.used.insert(name.clone(), path.clone());
                        }
                        self.mentioned.insert(path);
                    }
                }
                _ => {}
            }
        }
    }
}

pub struct ImportGraph(BTreeMap<Path, File>);

impl ImportGraph {
    /// Tests are left out: they may use anything.
    pub fn of_sources() -> ImportGraph {
        let mut files = BTreeMap::new();
        for (name, text) in files_under("src", "rs") {
            if name.ends_with("tests.rs") || name == "src/main.rs" {
                continue;
            }
            let stem = name["src/".len()..].trim_end_matches(".rs");
            let parts = stem
                .split('/')
                .filter(|part| !["mod", "lib"].contains(part));
            let module: Path = parts.map(String::from).collect();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let mut file = File::default();
            file.read(&module, code.parse().unwrap());
            files.insert(module, file);
        }
        ImportGraph(files)
    }

    /// The module that defines what `path` names, or `None` for an item of another crate.
    fn definer(&self, path: &[String]) -> Option<Path> {
        let length = (0..=path.len()).rfind(|length| self.0.contains_key(&path[..*length]))?;
        let (module, item) = path.split_at(length);
        match item.first().and_then(|name| self.0[module].used.get(name)) {
            Some(origin) if origin.starts_with(&path[..=length]) => None,
            Some(origin) => self.definer(&[origin, &item[1..]].concat()),
            None => Some(module.to_vec()),
        }
    }

    /// Each importer and the module that it imports, with one item that it takes from there.
    pub fn edges(&self) -> BTreeMap<(Path, Path), String> {
        let mut edges = BTreeMap::new();
        for (module, file) in &self.0 {
            for path in &file.mentioned {
                if let Some(definer) = self.definer(path).filter(|definer| definer != module) {
                    edges.insert(
                        (module.clone(), definer),
                        path.last().cloned().unwrap_or_default(),
                    );
                }
            }
        }
        edges
    }

    /// The modules that name another crate.
    pub fn users_of(&self, krate: &str) -> Vec<String> {
        let uses = |module: &Path, file: &File| {
            let root = [&module[..], &[krate.into()]].concat();
            !self.0.contains_key(&root) && file.mentioned.iter().any(|path| path.starts_with(&root))
        };
        let users = self.0.iter().filter(|(module, file)| uses(module, file));
        users.map(|(module, _)| module.join("/")).collect()
    }
}
