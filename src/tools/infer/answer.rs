//! What is inferred about a pair. Its JSON form is a line of `rungs check`, with more fields.

use crate::proof::verdict::{Report, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Inference {
    /// On the pair as given.
    #[serde(flatten)]
    pub report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Answer {
    Flags {
        /// Each least set of the source's promises that keeps the proof.
        needs: Choices,
        /// The source's promises that are in none of those.
        needless: Vec<Change>,
        /// Each greatest set of promises that the target may add.
        strongest: Choices,
    },
    Repairs(Choices),
    Precondition(Precondition),
    General {
        symbols: Vec<Symbol>,
        #[serde(flatten)]
        precondition: Precondition,
    },
}

/// Of the pair with the answer, or the first of several, put into it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proof {
    /// `None` if its text would lose something of the user's, such as metadata.
    pub pair: Option<String>,
    pub assumptions: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Choices {
    pub choices: Vec<Vec<Change>>,
    /// False if a check was undecided or a limit was met, so that there may be others, or better ones.
    pub complete: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Keep,
    Drop,
    Add,
    Freeze,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Source,
    Target,
    Both,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub action: Action,
    pub side: Side,
    /// A flag or an attribute, unless the value is frozen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub what: Option<String>,
    pub on: String,
}

/// A constant of the pair as given, and what stands for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Symbol {
    pub side: Side,
    pub constant: String,
    pub expression: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Precondition {
    pub condition: String,
    /// The arguments that it may speak of.
    pub variables: Vec<String>,
    /// Those that must besides be neither undef nor poison.
    pub noundef: Vec<String>,
    /// For the start of the source. They say both.
    pub assume: Vec<String>,
    /// `None` if no valid case is known to be left out, and not all were tried.
    pub weakest: Option<bool>,
    pub coverage: Vec<Coverage>,
    pub other_widths: Vec<OtherWidth>,
}

/// A case is a value for each variable.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// Of the widest variable.
    pub width: u32,
    /// It is of the pair at another width than its own.
    pub narrowed: bool,
    pub exhaustive: bool,
    pub cases: u64,
    /// The source is always poison or undefined. These count neither as valid nor against being the weakest.
    pub vacuous: u64,
    pub valid: u64,
    pub admitted: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct OtherWidth {
    pub width: u32,
    pub verdict: Verdict,
}

/// Why a pair that is decided has no answer.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[serde(tag = "kind", content = "detail", rename_all = "kebab-case")]
pub enum Obstacle {
    #[error("no change of flags, no `freeze` and no `noundef` repairs it")]
    NoRepair,
    #[error("no repair was found, though not every check was decided; try a larger --timeout")]
    NoRepairInTime,
    #[error("a condition needs a scalar integer argument of up to 64 bits")]
    NoVariable,
    #[error("a condition may speak of {0} arguments at most; name them with --constant")]
    TooManyVariables(usize),
    #[error("no value of {0} that was tried makes it right; --constant can name other arguments")]
    NeverValid(String),
    #[error("no short condition was found; try a larger --timeout, or narrower types")]
    NoCondition,
    #[error("the best guess, {0}, could not be proved; try a larger --timeout, or narrower types")]
    Unproved(String),
    #[error("only a pair that is proved can be made more general; try `rungs infer flags`")]
    Refuted,
    #[error("the source is always undefined or poison, so there is nothing to infer")]
    Vacuous,
    #[error(
        "the source has no constant that could be a symbol, which is a scalar integer of 2 to 64 bits"
    )]
    NoConstant,
    #[error("the source has more than {0} constants")]
    TooManyConstants(usize),
    #[error("no more general form was found; try a larger --timeout, or narrower types")]
    NoGeneralForm,
}

impl From<Report> for Inference {
    fn from(report: Report) -> Inference {
        Inference {
            report,
            answer: None,
            proof: None,
            obstacle: None,
        }
    }
}

impl Inference {
    pub fn pair(&self) -> Option<&str> {
        self.proof.as_ref()?.pair.as_deref()
    }

    pub fn exit_status(&self) -> u8 {
        match (self.report.verdict, &self.obstacle) {
            (Verdict::Proved | Verdict::Refuted, None) => Verdict::Proved,
            (Verdict::Proved, Some(_)) => Verdict::Unknown,
            (verdict, _) => verdict,
        }
        .exit_status()
    }
}
