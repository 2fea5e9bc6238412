//! Writes a pair as a test fixture.

use super::{File, in_reported_direction};
use crate::ir::Pair;
use crate::proof::Options;
use crate::proof::verdict::Report;
use crate::rung::evidence::Undef;
use std::hash::BuildHasher;

/// The header of a test fixture: `; expect: VERDICT`, then `; undef:` and `; unroll:` if those
/// options differ from their defaults.
pub fn directives(expected: &str, options: &Options) -> String {
    let mut text = format!("; expect: {expected}\n");
    if options.undef == Undef::None {
        text += "; undef: none\n";
    }
    if options.unroll != Options::default().unroll {
        text += &format!("; unroll: {}\n", options.unroll);
    }
    text
}

/// Turns a conflict between rungs into a test fixture: the pair, under comments that give each
/// rung's answer.
pub fn conflict_fixture(pair: &Pair, report: &Report, options: &Options) -> File {
    let pair = in_reported_direction(pair, report);
    // If the module is just `@src` and `@tgt`, keep the user's text. The bug may be in our reader,
    // and printing the functions again would then hide it.
    let is_whole_module = pair.source_module.functions.len() == 2
        && (&*pair.source.name, &*pair.target.name) == ("src", "tgt");
    let listing = if is_whole_module {
        pair.source_module.text.clone()
    } else {
        pair.listing()
    };
    let answers = report
        .rungs
        .iter()
        .map(|rung| format!("{} said {}: {}", rung.name, rung.outcome, rung.detail));
    let notes: String = report
        .reason
        .iter()
        .cloned()
        .chain(answers)
        .map(|note| format!("; {}\n", note.replace(['\n', '\r'], " ")))
        .collect();
    let hash = rustc_hash::FxBuildHasher.hash_one(&listing);
    File {
        name: format!("conflict-{hash:016x}.ll"),
        text: format!("{notes}\n{}{listing}", directives("agreement", options)),
    }
}
