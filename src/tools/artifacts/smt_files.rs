//! Writes the queries that `proof` has recorded as SMT-LIB files, for `--emit-smt`.

use super::File;
use crate::ir::Pair;
use crate::proof::verdict::CheckDirection;
use crate::proof::{self, Options, PairQuery};
use crate::search;
use crate::solver::decide::RecordedQuery;
use serde::{Deserialize, Serialize};

/// The SMT-LIB files that `--emit-smt` writes for one pair.
#[derive(Default, Serialize, Deserialize)]
pub struct Queries {
    pub files: Vec<File>,
    /// Whether the queries add up to a proof. This can be false for a proved pair, since a proof by
    /// enumeration or identity may have no equivalent in whole-pair queries.
    pub prove: bool,
}

/// Solves `pair` again, and returns the solver's queries as SMT-LIB files in the order asked. Each
/// file is named after its purpose, and its `:status` is the answer that rungs got.
pub fn queries(pair: &Pair, options: &Options) -> Queries {
    let recording = proof::record_queries(pair, search::setup(options), &options.new_budget());
    let mut files = Vec::new();
    for PairQuery {
        direction,
        settings,
        query,
    } in recording.queries
    {
        let prefix = match direction {
            CheckDirection::Forward => "",
            CheckDirection::Backward => "backward-",
        };
        files.push(File {
            name: format!("{:02}-{prefix}{}.smt2", files.len() + 1, query.purpose),
            text: smtlib_text(&query, &settings),
        });
    }
    Queries {
        files,
        prove: recording.is_proof,
    }
}

/// A complete SMT-LIB file for `query`. Each of `settings`, such as `vscale = 2`, is a comment.
fn smtlib_text(query: &RecordedQuery, settings: &[String]) -> String {
    let comments = String::from_iter(settings.iter().map(|setting| format!("; {setting}\n")));
    let status = match query.satisfiable {
        Some(true) => "sat",
        Some(false) => "unsat",
        None => "unknown",
    };
    let RecordedQuery { logic, script, .. } = query;
    format!("{comments}(set-logic {logic})\n(set-info :status {status})\n{script}(check-sat)\n")
}
