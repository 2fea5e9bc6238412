//! The memory and the calls of a counterexample, as they are shown to the user.
//!
//! These types are serialised into `--json` and into stored results, so the names of their fields
//! and variants must not change. In those names, a `block` is a memory object.
//!
//! Each value is text, written like an argument: `i32 7`, or `ptr &A+4` for a pointer 4 bytes into
//! the object `A`.

use crate::ir::ValueId;
use serde::{Deserialize, Serialize};

/// The environment of a counterexample, and the first difference between its two runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scene {
    /// The objects that exist before the function is called, as they are on entry.
    pub memory: Vec<Object>,
    /// The source's calls in order, and then those that only the target makes.
    pub calls: Vec<Call>,
    /// The allocating calls that return null, each by the name of its result, such as `%p`.
    pub failed_allocations: Vec<String>,
    /// `None` if the runs differ only in how they end.
    pub parting: Option<Divergence>,
}

/// A memory object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    /// `None` if neither run depends on its bounds.
    pub size: Option<u64>,
    /// `None` if neither run observes it. It is hexadecimal text, since a reader of JSON may round
    /// a 64-bit number.
    pub address: Option<String>,
    pub alive: bool,
    pub read_only: bool,
    pub contents: Vec<Content>,
}

/// A value that an object holds at an offset.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub offset: i64,
    pub value: String,
}

/// An offset into the object with this name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub block: String,
    pub offset: i64,
}

/// A value that a callee writes to memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    #[serde(flatten)]
    pub place: Place,
    pub value: String,
}

/// The caller's half of a call: what is called, and with which arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub kind: CallKind,
    pub callee: String,
    pub arguments: Vec<String>,
    /// For each argument that is one pointer into an object that the function has allocated, the
    /// name of that object, such as `%a`. It is empty in a scene that was read from JSON.
    #[serde(skip)]
    pub locals: Vec<Option<String>>,
}

/// How to read [`Invocation::callee`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    /// The name of a function: `@f`.
    Function,
    /// The pointer that is called: `&A`.
    Indirect,
    /// Inline assembly.
    Assembly,
    /// A volatile or atomic access, or a fence: `store volatile`.
    Access,
    /// The text that is printed, in quotes.
    Output,
}

/// A call, and what the callee does in this environment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    #[serde(flatten)]
    pub invocation: Invocation,
    pub made_by: MadeBy,
    pub ending: CallEnding,
    pub result: Option<String>,
    pub writes: Vec<Write>,
    /// The names of the objects that it frees.
    pub frees: Vec<String>,
}

/// Which of the two runs makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MadeBy {
    Both,
    Source,
    Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallEnding {
    Returns,
    Unwinds,
    /// The callee neither returns nor unwinds.
    Stops,
}

/// The first difference between the two runs. `call` is the number of calls that each has made
/// before it, or `None` if the difference is seen when the functions end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Divergence {
    /// The runs make different calls. A side is `None` if it makes no further call.
    Callee {
        call: usize,
        source: Option<Invocation>,
        target: Option<Invocation>,
    },
    /// The runs pass different values for the argument with this index.
    Argument {
        call: usize,
        argument: usize,
        source: String,
        target: String,
    },
    /// For each run, whether it marks as `tail` a call that uses the caller's stack.
    Tail {
        call: usize,
        source: bool,
        target: bool,
    },
    /// The runs leave different values in memory.
    Contents {
        call: Option<usize>,
        block: String,
        offset: i64,
        source: String,
        target: String,
    },
    /// An access in the target makes a claim about this byte that no access in the source makes.
    Claim {
        block: String,
        offset: i64,
        instruction: String,
        /// That instruction in the linked target. `None` in a scene that was read from JSON.
        #[serde(skip)]
        id: Option<ValueId>,
        cause: String,
    },
    /// For each run, whether the object is alive.
    Life {
        call: Option<usize>,
        block: String,
        source: bool,
        target: bool,
    },
}
