//! Names the rungs, says what each can establish, and holds what one reports about a pair.

use serde::{Deserialize, Serialize};

/// One independent method of checking a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rung {
    /// Runs the code that clang compiles.
    Clang,
    /// Interprets the functions, with poison, undef and undefined behaviour.
    Model,
    /// Solves a bitvector encoding.
    Smt,
    /// Asks an installed `alive-tv`.
    Alive2,
}

impl Rung {
    /// The rungs that can affect a verdict.
    pub(crate) const BUILT_IN: [Rung; 3] = [Rung::Clang, Rung::Model, Rung::Smt];
    pub(crate) const EVERY: [Rung; 4] = [Rung::Clang, Rung::Model, Rung::Smt, Rung::Alive2];

    /// What a pass on this rung establishes. Every report quotes it.
    pub const fn evidence(self) -> &'static str {
        match self {
            Rung::Clang => {
                "Compares the outputs of the code that clang compiles at -O0 and -O2, on the \
                 inputs run."
            }
            Rung::Model => {
                "Decides refinement under the interpreter's reading of the LangRef, on the inputs \
                 run."
            }
            Rung::Smt => "Decides refinement under the bitvector encodings, for all inputs.",
            Rung::Alive2 => {
                "Gives the opinion of an installed alive-tv, which never changes a verdict."
            }
        }
    }

    /// The faults that this rung cannot see.
    pub const fn blind_to(self) -> &'static [&'static str] {
        match self {
            Rung::Clang => &[
                "poison",
                "undef",
                "most undefined behaviour",
                "inputs not run",
            ],
            Rung::Model => &["inputs not run"],
            Rung::Smt | Rung::Alive2 => &["runs past the loop bound"],
        }
    }
}

/// What one rung concluded, before it is reconciled with the other rungs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// Refinement holds on all inputs.
    Proved,
    /// It fails on some input.
    Refuted,
    /// Nothing wrong was seen, which proves nothing.
    Agreed,
    /// Compiled outputs differ, but only where the source allows that.
    Differed,
    /// Refinement holds within the loop bound.
    Bounded,
    /// The rung ran out of resources.
    Unknown,
    /// The rung would not or could not run this pair.
    Declined,
}

/// What one rung reports about one pair.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RungReport {
    /// The rung.
    pub name: Rung,
    /// Its conclusion.
    pub outcome: Outcome,
    /// Whether it covered every input that has no poison or undef.
    pub exhaustive: bool,
    /// How many such inputs it ran. Poison and undef arguments are tried besides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<u64>,
    /// On how many of them refinement fails or, for `clang`, the compiled outputs differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub violations: Option<u64>,
    /// The text of [`Rung::evidence`].
    pub evidence: String,
    /// What it saw, in a phrase.
    pub detail: String,
}

impl RungReport {
    pub(crate) fn new(name: Rung, outcome: Outcome, detail: impl Into<String>) -> RungReport {
        RungReport {
            name,
            outcome,
            exhaustive: false,
            inputs: None,
            violations: None,
            evidence: name.evidence().into(),
            detail: detail.into(),
        }
    }

    /// A phrase such as `256 inputs` or `1 sampled input`.
    pub(crate) fn inputs_text(count: u64, exhaustive: bool) -> String {
        format!(
            "{count}{} input{}",
            if exhaustive { "" } else { " sampled" },
            if count == 1 { "" } else { "s" }
        )
    }

    /// The same report, with the counts of a rung that runs inputs.
    pub(crate) fn counting(self, exhaustive: bool, inputs: u64, violations: u64) -> RungReport {
        RungReport {
            exhaustive,
            inputs: Some(inputs),
            violations: Some(violations),
            ..self
        }
    }
}
