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
pub const VACUOUS: &str = "the proof is vacuous: the source is undefined or poison on every \
                           input, so anything refines it";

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
    /// Only one of two modules has the function, or its signature differs between them, or the pair
    /// has no form at some width.
    Missing,
    /// The input is unreadable or invalid, or a rung that was asked for is absent.
    Error,
    /// Two rungs disagree, which is a bug in rungs.
    Conflict,
}

impl Verdict {
    /// Of two verdicts on one question, the one with the lower number is the better answer.
    pub(crate) fn uncertainty(self) -> u8 {
        match self {
            Verdict::Proved | Verdict::Refuted => 0,
            Verdict::Bounded => 1,
            _ => 2,
        }
    }

    /// Whether refinement holds. `None` if the verdict is neither a proof nor a refutation.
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

/// A run with several results exits with the status that has the highest precedence.
pub fn precedence(exit_status: u8) -> usize {
    [0, 3, 2, 1, 4]
        .iter()
        .position(|status| *status == exit_status)
        .unwrap_or_default()
}

/// Why a pair is undecided. Each message says what to try.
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
    #[error("too many uses of undef to encode; try --undef none, or make the arguments `noundef`")]
    UndefReads,
    #[error(
        "the target uses a loaded value or a call's result more often than the source, which is \
         wrong if that value is undef; try `!noundef`, or --undef none"
    )]
    UndefInMemory,
    #[error("the only counterexamples found could not be replayed in the model")]
    Replay,
    #[error(
        "the rungs that ran did not cover every input and every run, and so prove nothing; try \
         without --rungs"
    )]
    Evidence,
    #[error(
        "the rewrite is no identity that `reassoc`, `arcp`, `contract` or `afn` on each of its \
         operations allows, and no input refutes it without rounding; try with the flag on every \
         operation, and `noundef` arguments"
    )]
    FastMath,
    #[error(
        "the result depends on a math function such as `sin` or `pow`, whose exact value the \
         LangRef does not specify; try a pair that takes that value as an argument"
    )]
    Uninterpreted,
    #[error(
        "the only counterexamples found depend on an approximation; try a narrower type, or \
         arguments that cannot be undef"
    )]
    Approximation,
    #[error(
        "the only counterexamples found may be ruled out by an attribute or metadata of the \
         source that rungs does not model; try without it"
    )]
    SetAside,
    #[error(
        "the only counterexamples found depend on where an object lies, on which object a pointer \
         is in, or on bits that are undef or padding; try a pair that keeps its allocations and \
         copies as they are"
    )]
    World,
    #[error(
        "the only counterexamples found need a callee to do what its body or its attributes may \
         rule out; try a pair that leaves that call as it is"
    )]
    Callee,
    #[error(
        "LLVM knows more of this library function than rungs does; try a pair that leaves that \
         call as it is"
    )]
    Library,
    #[error(
        "rungs knows this operation only by its attributes; try a pair that leaves it as it is"
    )]
    Intrinsic,
    #[error(
        "the result depends on whether another thread can tell the atomic accesses apart; try a \
         pair that changes one access and nothing else"
    )]
    Atomic,
    #[error(
        "the only counterexamples found depend on which object an `inttoptr` points to; try a \
         pair that leaves it as it is"
    )]
    Provenance,
    #[error(
        "the two functions do not run in the same environment; try a pair that declares them alike"
    )]
    Surroundings,
    #[error(
        "an attribute, flag or metadata that only the target has is neither proved nor refuted; \
         try without it"
    )]
    Claim,
    #[error(
        "the proof is vacuous unless the source is defined on some input; try with a reference"
    )]
    Vacuous,
    #[error(
        "the two functions differ, but perhaps only where no caller can tell; try a larger \
         --timeout"
    )]
    Callers,
    #[error("try a larger --timeout, with an --unroll of at least that loop's step")]
    Unrolling,
    #[error(
        "a function's signature is not known; compile with -g, or give a --reference or a --header"
    )]
    Signature,
    #[error("the only counterexample found is not confirmed by a run of the real bytes")]
    Lifting,
    #[error("neither a proof nor a counterexample was found")]
    Simulation,
}

/// Everything that is known about one pair. As JSON, it is a line of `rungs check --format json`.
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
    /// For `unknown`, the kind of reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    /// The rung that gave the verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<Rung>,
    /// The time that the check took.
    pub millis: u64,
    /// What a proof or a bounded check assumed.
    pub assumptions: Vec<String>,
    /// For `proved`, the rules that the proof is made of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) derivation: Option<Derivation>,
    /// When two modules are compared, the functions and symbols that must pass too for this result
    /// to hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rests_on: Vec<String>,
    /// For a pair that is `bounded` by its loops, how many back edges of each were followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) iterations: Option<u32>,
    /// For a proof by simulation, what holds at the start of each step of each loop.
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
    /// How many of those are LLVM bugs that rungs already lists.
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
    /// Turns the verdict into `unknown`, and keeps what each rung saw.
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

/// The relational invariant of a source loop and of the target loop that is aligned with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invariant {
    /// The blocks at which a step starts.
    pub source_block: String,
    pub target_block: Option<String>,
    /// How many iterations the source makes before the first step, and in each.
    pub peeled_iterations: u32,
    pub iterations_per_step: u32,
    /// In these, `n` is the number of steps so far, and a value of the target has a prime.
    pub relations: Vec<String>,
}

/// The verdicts of a check in both directions. The rest of the report describes the `shown` one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Directions {
    pub forward: Verdict,
    pub backward: Verdict,
    pub shown: CheckDirection,
}

/// `Forward` asks whether the target refines the source, and `Backward` the reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckDirection {
    Forward,
    Backward,
}
