//! The memory and the calls of a counterexample. A value is written as an argument is: `i32 7`, or `ptr &A+4`.

use serde::{Deserialize, Serialize};

/// What a pair that touches memory or makes calls was run in, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scene {
    /// The blocks from outside, as they are on entry.
    pub memory: Vec<Block>,
    /// The source's calls in order, and then those that only the target makes.
    pub calls: Vec<Call>,
    /// The results of the allocations that give null, such as `%p`.
    pub failed_allocations: Vec<String>,
    /// `None` if the runs differ only in how they end.
    pub parting: Option<Parting>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    pub name: String,
    /// `None` if neither run depends on its bounds.
    pub size: Option<u64>,
    /// In hexadecimal, since a reader of JSON may round a number of 64 bits. `None` if neither run looks at it.
    pub address: Option<String>,
    pub alive: bool,
    pub read_only: bool,
    pub contents: Vec<Content>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub offset: i64,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub block: String,
    pub offset: i64,
}

/// What a callee leaves in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    #[serde(flatten)]
    pub place: Place,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub kind: CallKind,
    pub callee: String,
    pub arguments: Vec<String>,
}

/// It says what a callee's text is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    /// `@f`.
    Function,
    /// The pointer that is called: `&A`.
    Indirect,
    Assembly,
    /// A volatile or atomic access, or a fence: `store volatile`.
    Access,
    /// The text that is printed, in quotes.
    Output,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    #[serde(flatten)]
    pub invocation: Invocation,
    pub made_by: MadeBy,
    pub ending: CallEnding,
    pub result: Option<String>,
    pub writes: Vec<Write>,
    pub frees: Vec<String>,
}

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
    /// It does neither.
    Stops,
}

/// The first place where two runs part. `call` counts the calls that each has made by then, and is `None` at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Parting {
    /// A side is `None` if it makes no further call.
    Callee {
        call: usize,
        source: Option<Invocation>,
        target: Option<Invocation>,
    },
    Argument {
        call: usize,
        argument: usize,
        source: String,
        target: String,
    },
    /// Whether each marks as `tail` a call that uses its stack.
    Tail {
        call: usize,
        source: bool,
        target: bool,
    },
    Contents {
        call: Option<usize>,
        block: String,
        offset: i64,
        source: String,
        target: String,
    },
    /// An access of the target claims something of this byte that no access of the source does.
    Claim {
        block: String,
        offset: i64,
        instruction: String,
        cause: String,
    },
    /// Whether the block is alive in each.
    Life {
        call: Option<usize>,
        block: String,
        source: bool,
        target: bool,
    },
}
