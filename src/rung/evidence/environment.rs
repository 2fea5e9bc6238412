//! The environment of a run: everything that it depends on besides the function's arguments.
//!
//! A function can load from memory that it has not written, and call functions whose bodies are
//! unknown. The **environment** is that initial memory and the behaviour of those callees. The
//! source and the target run in the same environment, and refinement must hold in every one.
//!
//! An environment is too large to write out, so a run puts a **question** to it whenever it needs a
//! fact, such as "what does this byte hold on entry?" or "does this call unwind?". The answer is a
//! number, and the same question always gets the same answer. The model invents an answer when it
//! is first needed, and a solution of the `smt` rung is a table of answers. So the model can replay
//! what the solver has found.
//!
//! An **event** is a call that can be observed from outside the function. Volatile and atomic
//! accesses count as calls. An event is identified by its callee and by how many calls of that
//! callee came before it, as [`COUNT_BITS`] describes. For example:
//!
//! ```llvm
//! %a = call i32 @f()   ; event (@f, 0)
//! call void @g()       ; event (@g, 0)
//! %b = call i32 @f()   ; event (@f, 1)
//! ```
//!
//! Both functions get the same answers about event `(@f, 1)`: its result, and the bytes that it
//! leaves in memory. Refinement separately requires that they make the same events.
//!
//! A **read-only call** is not an event, since a pass may add or remove one. Its answers depend on
//! its arguments and on the memory that it may read.
//!
//! An *object* is one allocation, such as a global or what an argument points into. Both functions
//! use the same number for it.

use dashu_int::UBig;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// What a question asks. Each variant lists, in brackets, the operands of its [`Question`]. The
/// answer to a question of yes or no is 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Topic {
    /// `[object]`: its first address, in the address space with this number.
    Start(u32),
    /// `[object]`: the address past its last byte, in the address space with this number.
    End(u32),
    /// `[object]`: whether it may be written to.
    Writable,
    /// `[object]`: whether it is alive on entry to the function.
    Alive,
    /// `[object]`: which allocator made it. The answer is 0 for none, 1 for C's, and twice the
    /// alignment for Rust's.
    Allocator,
    /// `[event, object]`: whether the event frees the object.
    Freed,
    /// `[event, object, address]`: the byte that the event leaves there or, for event 0, the byte
    /// on entry. The answer has the byte in bits 0 to 7, whether it is poison in bit 8, and its
    /// provenance from bit 9 up.
    Byte,
    /// `[address]`: the provenance that `inttoptr` gives the address.
    Owner,
    /// `[object]`: whether the call that would allocate it returns null.
    Fails,
    /// `[]`: the bits that fill the rest of the last byte when a value such as an `i5` is stored.
    Padding,
    /// One part of what a callee does. The operands are `[event]`, or for a read-only call
    /// `[callee, version, arguments...]`. The version tells apart calls with equal arguments that
    /// may still give different results, as when memory has changed between them.
    Answer(CalleePart),
}

/// One part of what a callee does in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CalleePart {
    /// The bits of this lane of its result.
    Lane(u32),
    /// Whether this lane of its result is poison.
    Poison(u32),
    /// Whether it throws an exception.
    Unwinds,
    /// Whether the exception matches none of the landing pad's clauses.
    Uncaught,
    /// Whether it neither returns nor unwinds.
    Stops,
    /// Whether it writes nothing. This is asked of a callee that may write memory which it cannot
    /// read, and so cannot leave that memory unchanged by writing the same bytes back.
    Abstains,
    /// Whether a read-only call has undefined behaviour on these arguments.
    Undefined,
    /// The bits of this lane of the exception that it throws.
    Thrown(u32),
}

/// A topic with its operands.
pub type Question = (Topic, SmallVec<[UBig; 3]>);

/// An event's number is `callee << COUNT_BITS | count`, where `callee` is the number of its callee
/// and `count` is how many calls of that callee came before.
pub const COUNT_BITS: u32 = 16;

/// One environment, as a table of answers and a seed for the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment {
    /// Seeds the answer to any question that is not in `answers`.
    pub seed: u64,
    pub answers: BTreeMap<Question, UBig>,
    /// The question, if any, whose answer is undef: a byte of memory, or the low byte of a callee's
    /// result. Only the model tries such environments.
    pub undef: Option<Question>,
}
