//! Candidate counterexamples, as a rung proposes them, and the replayed counterexample that a user
//! is shown.

use crate::ir::{Approximation, BlockId, Function, Scalar, ValueId};
use dashu_int::UBig;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One scalar for each lane of each argument.
pub type Input = Vec<Scalar>;

/// An input on which a rung says that refinement fails. It becomes a [`Counterexample`] only when
/// the model has replayed it.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    pub input: Input,
    pub environment: super::Environment,
    pub hints: Hints,
}

/// How to make the target go wrong, where it has too many choices for the model to try them all.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The results of the target's fixed choices, such as `freeze`, by instruction and lane.
    pub chosen: FxHashMap<(ValueId, usize), UBig>,
    /// The width and the value of each read of undef in the target.
    pub undef: Vec<(u32, UBig)>,
    /// What the target then does. The solver has found that no run of the source allows it.
    pub behaviour: Option<Behaviour>,
    /// The approximation that the candidate depends on, if any.
    pub approximation: Option<Approximation>,
}

/// A behaviour of the target that the source does not have.
#[derive(Clone, Debug, PartialEq)]
pub enum Behaviour {
    Undefined,
    Traps,
    /// Results that the target may return, each lane by lane. No one run of the source allows them
    /// all.
    Returns(Vec<Vec<Scalar>>),
    /// Its calls, its memory or its result are something that no run of the source allows.
    Differs,
}

/// An instruction as the model ran it, with the lanes of its operands and of its result. A lane
/// that is `None` is poison.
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
    /// Its result depends on undef where the source's does not.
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
    /// The platform settings that the functions are run with, where several are possible: `vscale =
    /// 2`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "environment")]
    pub(crate) settings: Vec<String>,
    /// For a vector, the first lane of the result that is wrong when taken alone, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lane: Option<usize>,
    /// The arguments that neither function uses.
    pub(crate) unused: Vec<String>,
    /// The fixed choices of the target's run.
    pub(crate) choices: Vec<String>,
    /// False when the model replayed the target alone, and the solver answered for the source.
    pub(crate) source_enumerated: bool,
    /// The memory and the calls, for a pair that has any.
    #[serde(flatten)]
    pub(crate) scene: Option<super::scene::Scene>,
    #[serde(skip)]
    pub(crate) environment: super::Environment,
    pub(crate) source_run: Vec<Step>,
    pub(crate) target_run: Vec<Step>,
    /// For a side that is machine code, whose run shows the assembly, the run that the model made.
    #[serde(skip)]
    pub(crate) lifted_runs: [Option<LiftedRun>; 2],
}

#[derive(Clone, Debug)]
pub struct LiftedRun {
    pub steps: Vec<Step>,
    /// For each step, the position of its machine instruction in the run that is shown.
    pub positions: Vec<usize>,
}

impl Counterexample {
    /// Its input and its environment, to be run again.
    pub(crate) fn candidate(&self) -> Candidate {
        Candidate {
            environment: self.environment.clone(),
            ..self.input.clone().into()
        }
    }

    /// A counterexample without runs. `source` and `target` are what each module says of a symbol.
    pub(crate) fn of_symbol(source: String, target: String) -> Counterexample {
        Counterexample {
            kind: Kind::Symbol,
            input: Input::new(),
            inputs: IndexMap::new(),
            source,
            target,
            settings: Vec::new(),
            lane: None,
            unused: Vec::new(),
            choices: Vec::new(),
            source_enumerated: true,
            scene: None,
            environment: Default::default(),
            source_run: Vec::new(),
            target_run: Vec::new(),
            lifted_runs: Default::default(),
        }
    }

    /// Whether it shows that a `speculatable` target is undefined on some input. The source is then
    /// not run, and its only step stands for a call that a pass might add.
    pub(crate) fn refutes_speculatable(&self) -> bool {
        matches!(&self.source_run[..], [only] if only.instruction.function.is_none())
    }

    /// The name of the flag, attribute or rule that this step of the target's run breaks.
    pub(crate) fn rule_broken_by_target(&self, step: usize) -> Option<&'static str> {
        if self.refutes_speculatable() && step + 1 == self.target_run.len() {
            return Some("speculatable");
        }
        self.target_run[step].instruction.rule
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
    pub instruction: Instruction,
    /// Its result, or how the run ends there. It is empty if there is neither.
    pub value: String,
    /// Why its result is poison or its behaviour undefined, as a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The nondeterministic choice that it made, as a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<String>,
}

/// What a [`Step`] executes. Only the text is written to JSON, so the other fields are empty in a
/// step that has come from the cache or from another process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Instruction {
    /// As the user wrote it, without metadata. It is for people to read.
    pub text: String,
    /// The function that the model ran, after linking. `None` for a line that is only a remark.
    #[serde(skip)]
    pub function: Option<Arc<Function>>,
    /// The instruction or the argument in that function.
    #[serde(skip)]
    pub value: Option<ValueId>,
    /// For a terminator, its block. The step for a function's entry has neither id.
    #[serde(skip)]
    pub block: Option<BlockId>,
    /// The name of what [`Step::cause`] describes, such as `nsw` or `noundef`.
    #[serde(skip)]
    pub rule: Option<&'static str>,
    /// The run ends here with undefined behaviour.
    #[serde(skip)]
    pub is_ub: bool,
}

impl From<&str> for Instruction {
    fn from(text: &str) -> Instruction {
        Instruction {
            text: text.into(),
            ..Instruction::default()
        }
    }
}

impl Step {
    /// A step that has only its text so far.
    pub fn new(text: &str) -> Step {
        Step {
            instruction: text.into(),
            value: String::new(),
            cause: None,
            choice: None,
        }
    }
}
