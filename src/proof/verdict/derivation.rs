//! The record of a finished proof: its rule, its premises, and its assumptions.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Derivation {
    pub rule: Rule,
    /// Includes the assumptions of the premises.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub assumptions: BTreeSet<Assumption>,
    /// Equal premises are listed once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub premises: Vec<Derivation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// The two functions are the same, but for attributes that an analysis proves.
    Identity,
    /// The solver finds no violation.
    Solver,
    /// The model has run every input.
    Enumeration,
    /// Only in stored results. The two functions have the same blocks and effects, and there is a
    /// premise for each operand that differs.
    Lockstep,
    /// A premise for each `vscale`, each mode for denormals, or each direction.
    Split,
    /// A premise for each pass, and for each change in its module that a pass relies on.
    Chain,
    /// A premise for the source as its fast-math flags allow it to be rewritten.
    FastMath,
    /// A premise for the source with its own objects at addresses that it may choose.
    Placement,
    /// Both builds refine the reference.
    Reference,
    /// A premise for each caller of a local function, with the function inlined.
    Callers,
    /// No other module can use the function, so it counts only through the results of its users.
    Discarded,
    /// The new symbol has the old one's linkage and contents.
    Symbol,
}

/// Everything that a pass may assume. Each can be stated without looking at the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Assumption {
    // The domain of inputs.
    NoPartlyUndefArgument,
    NoUndefArgument,
    NoPoisonArgument,
    NoUndefFromOutside,
    // What the source's attributes and metadata state.
    SourceAliasMetadata,
    SourceNoalias,
    FastMath,
    // Code that is in neither module.
    DeterministicCallees,
    NoGuessedAddresses,
    PlainNanPayloads,
    LibraryTable,
    Abi,
    // What the optimiser was given.
    FrontEnd,
}

impl fmt::Display for Assumption {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Assumption::NoPartlyUndefArgument => "no argument is partly undef",
            Assumption::NoUndefArgument => "no argument is undef",
            Assumption::NoPoisonArgument => "no argument is poison",
            Assumption::NoUndefFromOutside => {
                "no undef is in memory on entry, or comes from a callee or from memory that a \
                 callee may write"
            }
            Assumption::SourceAliasMetadata => {
                "the source keeps what its `!tbaa` and its alias scopes state"
            }
            Assumption::SourceNoalias => {
                "callees keep what the source's `noalias` parameters state"
            }
            Assumption::FastMath => {
                "it holds as an identity of real numbers that the source's \
                `reassoc`, `arcp`, `contract` or `afn` allows, and results may round or overflow \
                differently"
            }
            Assumption::DeterministicCallees => {
                "a callee that writes nothing gives the same for the same arguments and memory"
            }
            Assumption::NoGuessedAddresses => {
                "no code outside makes a pointer from an address that it was not given"
            }
            Assumption::PlainNanPayloads => {
                "arithmetic gives a NaN no payload but an operand's, as on x86 and Arm"
            }
            Assumption::LibraryTable => "library functions do what LLVM's table of them says",
            Assumption::Abi => {
                "callers and callees keep the ABI, and leave the modes for floats at their defaults"
            }
            Assumption::FrontEnd => "what the front end states in the optimiser's input is true",
        })
    }
}
