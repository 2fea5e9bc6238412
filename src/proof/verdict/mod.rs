//! The finished result for a pair.

mod derivation;

pub use derivation::{Assumption, Derivation, Rule};

use crate::frontend::input::AtWidth;
use crate::rung::evidence::{Counterexample, Rung, RungReport, display_as_in_json};
use crate::runtime::stats::Stats;
use serde::{Deserialize, Serialize};

/// The version of the JSON form of a [`Report`].
pub const SCHEMA: u32 = 1;

/// The warning on a vacuous proof.
pub const VACUOUS: &str = "the proof is vacuous: the source is undefined or poison on every input, so anything refines it";

display_as_in_json!(Verdict);

/// The answer for one pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// The target refines the source on all inputs.
    Proved,
    /// A counterexample exists and was confirmed.
    Refuted,
    /// No counterexample within the loop bound, and longer runs exist.
    Bounded,
    /// Undecided. [`Report::reason`] says why.
    Unknown,
    /// The pair uses a construct that rungs does not model.
    Unsupported,
    /// Of two modules, only one has the function, or its signature differs. Or the pair has no form at some width.
    Missing,
    /// The input is unreadable or invalid, or a rung that was asked for is absent.
    Error,
    /// Two rungs disagree, which is a bug in rungs.
    Conflict,
}

impl Verdict {
    /// Of two verdicts on one question, the one with less doubt is the better answer.
    pub(crate) fn uncertainty(self) -> u8 {
        match self {
            Verdict::Proved | Verdict::Refuted => 0,
            Verdict::Bounded => 1,
            _ => 2,
        }
    }

    /// `None` if it is neither a proof nor a refutation.
    pub(crate) fn holds(self) -> Option<bool> {
        (self.uncertainty() == 0).then_some(self == Verdict::Proved)
    }

    /// The status with which `rungs check` exits on this verdict alone.
    pub fn exit_status(self) -> u8 {
        match self {
            Verdict::Proved => 0,
            Verdict::Refuted => 1,
            Verdict::Error => 2,
            Verdict::Bounded | Verdict::Unknown | Verdict::Unsupported | Verdict::Missing => 3,
            Verdict::Conflict => 4,
        }
    }
}

/// Of several exit statuses, the one with the highest precedence stands.
pub fn precedence(exit_status: u8) -> usize {
    [0, 3, 2, 1, 4]
        .iter()
        .position(|status| *status == exit_status)
        .unwrap_or_default()
}

/// What stood in the way of a verdict. Each message says what to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum Limit {
    #[error("out of time; try a larger --timeout")]
    Time,
    #[error("out of steps; try a larger --budget")]
    Steps,
    #[error("out of memory; try a larger --memory")]
    Memory,
    #[error("the check crashed, which is a bug in rungs")]
    Crash,
    #[error("too many reads of undef to follow; try --undef none, or make the arguments `noundef`")]
    UndefReads,
    #[error(
        "the target uses a value from memory or from a callee more often than the source, which is wrong if it is undef; try `!noundef`, or --undef none"
    )]
    UndefInMemory,
    #[error("the only counterexamples found could not be replayed in the model")]
    Replay,
    #[error(
        "the rungs that ran did not cover every input and every run, and so prove nothing; try without --rungs"
    )]
    Evidence,
    #[error(
        "it rests on `reassoc`, `arcp`, `contract` or `afn`, which have no exact meaning; try without those flags"
    )]
    FastMath,
    #[error(
        "it rests on what `sin`, `pow` or one of their kin gives, which the LangRef does not say; try a pair that takes the result as an argument"
    )]
    Uninterpreted,
    #[error(
        "the only counterexamples found rest on an approximation; try a narrower type, or arguments that cannot be undef"
    )]
    Approximation,
    #[error(
        "the only counterexamples found may be ruled out by a fact that rungs does not use; try without it"
    )]
    SetAside,
    #[error(
        "the only counterexamples found rest on a guess about a callee or a block of memory; try a pair that leaves that call, attribute or `inttoptr` as it is"
    )]
    World,
    #[error(
        "the two functions do not run in the same surroundings; try a pair that declares them alike"
    )]
    Surroundings,
    #[error("the target claims what is neither proved nor refuted; try without that claim")]
    Claim,
    #[error(
        "the proof means nothing unless the source is defined on some input; try with a reference"
    )]
    Vacuous,
    #[error(
        "the two differ, but perhaps only in ways that the function's callers rule out; try a larger --timeout"
    )]
    Callers,
}

/// Everything that is known about one pair. Its JSON form is a line of `rungs check --format json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON form.
    pub schema: u32,
    /// The file of the source function.
    pub file: String,
    /// The source function, without the `@`. Empty when the whole file is in error.
    pub name: String,
    /// The file of the target function, when that is another one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_file: Option<String>,
    /// The target function, without the `@`.
    pub target_name: String,
    /// The answer.
    pub verdict: Verdict,
    /// Why it is neither `proved` nor `refuted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For `unknown`, what stood in the way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    /// The rung that the verdict rests on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<Rung>,
    /// The time that the check took.
    pub millis: u64,
    /// What a proof or a bounded check took for granted.
    pub assumptions: Vec<String>,
    /// For `proved`, the rules that the proof is made of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) derivation: Option<Derivation>,
    /// Of two modules, the functions and symbols whose own results this one holds only together with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rests_on: Vec<String>,
    /// For a pair that is `bounded` by its loops, how many back edges of each were followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) iterations: Option<u32>,
    /// For a proof by induction, what holds at the start of each step of each loop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) invariants: Vec<Invariant>,
    /// The source is undefined or poison on every input, so that anything refines it.
    pub vacuous: bool,
    /// The two functions are the same up to names.
    pub identical: bool,
    /// What each rung saw.
    pub rungs: Vec<RungReport>,
    /// For `refuted`, the smallest counterexample found.
    pub counterexample: Option<Counterexample>,
    /// All of them, when more than one was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counterexamples: Vec<Counterexample>,
    /// What the reader of this verdict should know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What seems wrong with another tool: a miscompilation by clang, or Alive2's dissent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// How many of those are of a fault that rungs lists.
    #[serde(skip)]
    pub(crate) known_findings: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) directions: Option<Directions>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stats: Option<Stats>,
    #[serde(flatten)]
    pub(crate) at_width: Option<AtWidth>,
}

impl Report {
    /// The same evidence, which falls short of a verdict for this reason.
    pub(crate) fn undecided(self, limit: Limit, reason: String) -> Report {
        Report {
            verdict: Verdict::Unknown,
            limit: Some(limit),
            reason: Some(reason),
            counterexample: None,
            counterexamples: Vec::new(),
            decided_by: None,
            assumptions: Vec::new(),
            derivation: None,
            invariants: Vec::new(),
            ..self
        }
    }
}

/// What a proof claims of a loop of the source, and of the target's that keeps step with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invariant {
    /// The blocks at which a step starts.
    pub source_block: String,
    pub target_block: Option<String>,
    /// How many iterations the source makes before the first step, and in each.
    pub peeled_iterations: u32,
    pub iterations_per_step: u32,
    /// `n` is the number of steps so far, and a value of the target has a prime.
    pub relations: Vec<String>,
}

/// The two verdicts of a check in both ways. The rest of the report describes the one that is `shown`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Directions {
    pub forward: Verdict,
    pub backward: Verdict,
    pub shown: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Forward,
    Backward,
}
