//! All of an input but its arguments: what memory holds, and what the callees do.

use dashu_int::UBig;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// What a run may need to be told. Each says what it is about, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Topic {
    /// The first address of a block, in an address space.
    Start(u32),
    /// The address past its last byte.
    End(u32),
    /// Whether a block may be written to.
    Writable,
    /// Whether it is alive on entry.
    Alive,
    /// Which allocator made it: 0 for none, 1 for C's, and twice the alignment for Rust's.
    Allocator,
    /// Whether an event frees a block.
    Freed,
    /// The byte after an event, or on entry, in a block, at an address: its bits, then whether it is poison, and then
    /// its provenance.
    Byte,
    /// The provenance that `inttoptr` gives an address.
    Owner,
    /// Whether the allocation of a block fails.
    Fails,
    /// What fills the rest of the last byte of a value that is stored.
    Padding,
    /// Of an event, or of a quiet call, which is its callee, which of its answers to the same it is, and its arguments.
    Answer(Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    Lane(u32),
    Poison(u32),
    Unwinds,
    /// What it throws is for none of the landing pad's clauses.
    Uncaught,
    /// It neither returns nor unwinds.
    Stops,
    /// It writes nothing, though it may write what it cannot read.
    Abstains,
    Undefined,
    /// A lane of what it throws.
    Thrown(u32),
}

pub type Question = (Topic, SmallVec<[UBig; 3]>);

/// The bits of an event's name that count the earlier calls of its callee. The callee's number is above them.
pub const COUNT_BITS: u32 = 16;

/// The answers that are settled. Any other is made up from the seed, when it is first needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment {
    pub seed: u64,
    pub answers: BTreeMap<Question, UBig>,
    /// A byte that is undef, or a callee's result whose low byte is. Only the model tries such worlds.
    pub undef: Option<Question>,
}
