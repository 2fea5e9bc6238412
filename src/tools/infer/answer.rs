//! The result of an inference. Its JSON form is a line of `rungs check`, with more fields.

use crate::proof::verdict::{Report, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Inference {
    /// The report on the pair as given.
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
        /// Each minimal set of the source's flags and attributes under which the pair is proved.
        needs: Choices,
        /// The source's flags and attributes that are in none of those sets.
        needless: Vec<Change>,
        /// Each maximal set of flags and attributes that the target may add.
        strongest: Choices,
    },
    /// The smallest sets of changes that make a refuted pair proved.
    Repairs(Choices),
    Precondition(Precondition),
    /// The pair with symbols for its constants, and the condition under which that is proved.
    General {
        symbols: Vec<Symbol>,
        #[serde(flatten)]
        precondition: Precondition,
    },
}

/// What was proved: the pair with the answer, or the first of several, put into it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proof {
    /// The pair's text. `None` if printing would lose part of the input, such as metadata.
    pub pair: Option<String>,
    pub assumptions: Vec<String>,
}

/// Alternative sets of changes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Choices {
    pub choices: Vec<Vec<Change>>,
    /// False if a check was undecided or a limit was reached, so that there may be more choices, or
    /// better ones.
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
pub enum Sides {
    Source,
    Target,
    Both,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub action: Action,
    pub side: Sides,
    /// The name of the flag or attribute. `None` for [`Action::Freeze`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub what: Option<String>,
    /// The value that it is on.
    pub on: String,
}

/// A constant of the pair as given, and the symbol or expression that replaces it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Symbol {
    pub side: Sides,
    pub constant: String,
    pub expression: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Precondition {
    pub condition: String,
    /// The arguments that the condition may mention.
    pub variables: Vec<String>,
    /// The arguments that must also be neither undef nor poison.
    pub noundef: Vec<String>,
    /// Instructions to paste at the start of the source, which assume `condition` and `noundef`.
    pub assume: Vec<String>,
    /// Whether it admits every valid case. `None` if it admits all that were tried, but not all
    /// were.
    pub weakest: Option<bool>,
    pub coverage: Vec<Coverage>,
    pub other_widths: Vec<OtherWidth>,
}

/// How many of the valid cases a condition admits. A *case* is a value for each variable, and is
/// *valid* if the target refines the source there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// The width of the widest variable.
    pub width: u32,
    /// The type of the widest variable, if it is a float.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub float: Option<String>,
    /// Whether the counts are for a narrower version of the pair.
    pub narrowed: bool,
    /// Whether every case was tried, and not just a sample.
    pub exhaustive: bool,
    pub cases: u64,
    /// Cases in which the source is always poison or has UB. They are not counted as valid, and the
    /// weakest condition need not admit them.
    pub vacuous: u64,
    pub valid: u64,
    pub admitted: u64,
}

/// The verdict on the pair under its condition, at another width.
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
    #[error("a condition needs a scalar argument that is a float, or an integer of up to 64 bits")]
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
        "the source has no constant that could be a symbol, \
         which is an integer of 2 to 64 bits or a splat of one"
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
