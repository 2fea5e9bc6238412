//! A rung's claim that an input breaks refinement, and the replayed run that a user is shown.

use crate::ir::{Approximation, Scalar, ValueId};
use dashu_int::UBig;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// One scalar for each lane of each argument.
pub type Input = Vec<Scalar>;

/// An input on which a rung says that refinement fails. It is no counterexample until the model has replayed it.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    pub input: Input,
    pub environment: super::Environment,
    pub hints: Hints,
}

/// How to make the target go wrong, where it has too many choices for the model to try them all.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// What the target's instructions that make a fixed choice give, by their lanes.
    pub chosen: FxHashMap<(ValueId, usize), UBig>,
    /// What its reads of undef give, with their widths.
    pub undef: Vec<(u32, UBig)>,
    /// What it then does, which the solver found that no run of the source allows.
    pub behaviour: Option<Behaviour>,
    /// What the solver could not follow exactly, if the lead rests on that.
    pub approximation: Option<Approximation>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Behaviour {
    Undefined,
    Traps,
    /// Results that it may give, lane by lane, of which no one run of the source allows all.
    Returns(Vec<Vec<Scalar>>),
    /// Something, in its calls, its memory or its result, that no run of the source allows.
    Differs,
}

/// An instruction as the model ran it, with the lanes of its operands and of its result. `None` is poison.
pub struct Executed {
    pub id: ValueId,
    pub operands: Vec<Vec<Option<UBig>>>,
    pub result: Vec<Option<UBig>>,
}

impl Hints {
    pub fn chosen(&self, id: ValueId, lane: usize) -> Option<&UBig> {
        self.chosen.get(&(id, lane))
    }
}

impl From<Input> for Candidate {
    fn from(input: Input) -> Candidate {
        Candidate {
            input,
            ..Candidate::default()
        }
    }
}

/// How the target fails to refine the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// It returns another value.
    Value,
    /// It returns poison.
    Poison,
    /// Its result depends on undef in a way that the source's does not.
    Undef,
    /// It has undefined behaviour.
    Ub,
    /// One of the two returns and the other does not.
    Termination,
    /// It leaves other contents in memory.
    Memory,
    /// It makes other calls, or gives a callee other arguments or other memory.
    Call,
    /// A symbol has another value, linkage or ABI, so that no run is needed to tell.
    Symbol,
}

/// An input on which the target does not refine the source, with both runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// How it fails.
    pub kind: Kind,
    #[serde(skip)]
    pub(crate) input: Input,
    pub(crate) inputs: IndexMap<String, String>,
    /// What the source does, such as `i8 0`.
    pub source: String,
    /// What the target does, such as `i8 poison`.
    pub target: String,
    /// The state that the functions are run in, where it is not the only one: `vscale = 2`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "environment")]
    pub(crate) settings: Vec<String>,
    /// For a vector, the first lane in which the result goes wrong, if one does on its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lane: Option<usize>,
    /// The arguments that neither function uses.
    pub(crate) unused: Vec<String>,
    /// The fixed choices of the target's run.
    pub(crate) choices: Vec<String>,
    /// False when the model replayed the target alone, and the solver answered for the source.
    pub(crate) source_enumerated: bool,
    /// For a pair that touches memory or makes calls.
    #[serde(flatten)]
    pub(crate) scene: Option<super::picture::Scene>,
    #[serde(skip)]
    pub(crate) environment: super::Environment,
    pub(crate) source_run: Vec<Step>,
    pub(crate) target_run: Vec<Step>,
}

impl Counterexample {
    /// Of what each module says of a symbol.
    pub(crate) fn of_symbol(source: String, target: String) -> Counterexample {
        let (
            input,
            inputs,
            settings,
            lane,
            unused,
            choices,
            scene,
            environment,
            source_run,
            target_run,
        ) = Default::default();
        let (kind, source_enumerated) = (Kind::Symbol, true);
        Counterexample {
            kind,
            input,
            inputs,
            source,
            target,
            settings,
            lane,
            unused,
            choices,
            source_enumerated,
            scene,
            environment,
            source_run,
            target_run,
        }
    }

    /// Each argument with its value, such as `("%x", "i8 -1")`.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inputs
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// One line of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub instruction: String,
    pub value: String,
    /// The clause that made it poison or undefined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// What the LangRef left it to choose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<String>,
}
