//! Which code may import which. This keeps the rungs independent, and the trusted rooms apart from
//! the rest.

use super::import_graph::{ImportGraph, Path};
use crate::support::{ROOT, files_under};
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use std::collections::BTreeMap;

/// A room imports only those before it.
const ROOMS: [&str; 11] = [
    "runtime", "ir", "frontend", "solver", "rung", "proof", "search", "tools", "report", "serve",
    "cli",
];

/// What a folder may not import, though it comes earlier.
const FORBIDDEN: [(&str, &[&str]); 6] = [
    ("ir", &["runtime"]),
    ("solver", &["ir", "frontend"]),
    (
        "rung/smt",
        &[
            "frontend",
            "solver/backend",
            "solver/decide",
            "rung/model",
            "rung/clang",
            "rung/alive2",
        ],
    ),
    (
        "rung/model",
        &[
            "frontend",
            "solver",
            "rung/smt",
            "rung/clang",
            "rung/alive2",
        ],
    ),
    (
        "rung/clang",
        &[
            "frontend",
            "solver",
            "rung/smt",
            "rung/model",
            "rung/alive2",
        ],
    ),
    (
        "rung/alive2",
        &["frontend", "solver", "rung/smt", "rung/model", "rung/clang"],
    ),
];

/// Crates that only one place may name.
const CONFINED: [(&str, &str); 3] = [
    ("z3", "solver/backend/z3"),
    ("inkwell", "frontend/llvm"),
    ("clap", "cli"),
];

fn is_within(module: &Path, folder: &str) -> bool {
    module.starts_with(&Vec::from_iter(folder.split('/').map(String::from)))
}

fn describe((from, to): &(Path, Path), item: &str) -> String {
    format!("{} imports {item} from {}\n", from.join("/"), to.join("/"))
}

#[test]
fn gate_1_src_holds_only_the_rooms() {
    let entries = std::fs::read_dir(format!("{ROOT}/src")).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name()));
    let mut expected = [&ROOMS[..], &["lib.rs", "main.rs"]].concat();
    names.sort();
    expected.sort();
    assert_eq!(names, expected);
}

#[test]
fn gate_1_a_room_imports_only_what_it_may() {
    let rank = |module: &Path| ROOMS.iter().position(|room| is_within(module, room));
    let mut faults = String::new();
    for (edge @ (from, to), item) in &ImportGraph::of_sources().edges() {
        let is_forbidden = FORBIDDEN.iter().any(|(folder, others)| {
            is_within(from, folder) && others.iter().any(|folder| is_within(to, folder))
        });
        if is_forbidden || rank(from).is_some() && rank(from) < rank(to) {
            faults += &describe(edge, item);
        }
    }
    assert!(faults.is_empty(), "\n{faults}");
}

/// Among the entries of each folder, that is. A parent and its child may import each other.
#[test]
fn gate_1_imports_form_no_cycle() {
    let edges = ImportGraph::of_sources().edges();
    let mut siblings: DiGraph<(), String> = DiGraph::new();
    let mut nodes = BTreeMap::new();
    for (edge @ (from, to), item) in &edges {
        let Some(depth) = from.iter().zip(to).position(|(a, b)| a != b) else {
            continue;
        };
        let [importer, imported] = [from, to].map(|module| {
            *nodes
                .entry(&module[..=depth])
                .or_insert_with(|| siblings.add_node(()))
        });
        siblings.add_edge(importer, imported, describe(edge, item));
    }
    assert!(siblings.edge_count() > ROOMS.len());
    let mut faults = String::new();
    for cycle in tarjan_scc(&siblings).iter().filter(|cycle| cycle.len() > 1) {
        faults += "a cycle:\n";
        for edge in siblings.raw_edges() {
            if cycle.contains(&edge.source()) && cycle.contains(&edge.target()) {
                faults += &edge.weight;
            }
        }
    }
    assert!(faults.is_empty(), "\n{faults}");
}

#[test]
fn gate_1_each_confined_crate_stays_in_its_place() {
    let graph = ImportGraph::of_sources();
    for (krate, place) in CONFINED {
        let users = graph.users_of(krate);
        assert!(!users.is_empty(), "nothing names {krate}");
        let is_confined = users.iter().all(|user| user.starts_with(place));
        assert!(is_confined, "{krate} is named in {users:?}");
    }
}

#[test]
fn gate_1_only_the_room_of_proofs_gives_the_verdict_proved() {
    let gives_it = regex::Regex::new(
        r"(verdict: |[^=!]= |unchecked\(\s*[^,]*,\s*)Verdict::Proved\b|Derivation \{\s*rule",
    )
    .unwrap();
    let mut sources = files_under("src", "rs");
    sources.retain(|(_, text)| gives_it.is_match(text));
    let places = Vec::from_iter(sources.iter().map(|(path, _)| path));
    assert_eq!(places, ["src/proof/conclude.rs"]);
}
