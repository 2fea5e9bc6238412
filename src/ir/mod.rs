//! LLVM functions and modules as plain Rust data, with no dependency on LLVM or on a solver.
//!
//! The types here record what was read. What an instruction *means* is left to the rungs, so that
//! the model and the `smt` rung stay independent of each other. Start at [`Function`], and at
//! [`Definition`] for its instructions.
//!
//! | Place | Job |
//! |---|---|
//! | `function/`, and the files here | The data types, and simple queries on them |
//! | `objects/` | Numbers the memory objects of a pair |
//! | [`analysis`] | Control flow, purity, the order on attributes, and proofs of attributes |
//! | `transform/` | Edits a function in place |
//! | `print/` | Writes the data back as LLVM's text |
//!
//! The data types import none of the last four.
//!
//! # Adding an attribute
//!
//! 1. Give it a field or a flag in `attributes.rs`. A flag that is written as one word also gets a
//!    row in [`Usage::NAMED`] or [`FnAttributes::NAMED`].
//! 2. Classify it in `frontend/llvm/constructs.rs`, read it in `frontend/llvm/attributes.rs`, and
//!    print it in `print/attributes.rs`.
//! 3. Order it in `analysis/implication.rs`. Otherwise lockstep would not see that only the target
//!    has it.
//! 4. Give it a meaning in the model and in the `smt` rung, or have `frontend/link` record an
//!    [`Approximation`] that blocks the proof.
//!
//! # Adding an intrinsic
//!
//! - One on scalars is a row of the table in `op.rs`, a definition in `encodings/`, an arm in the
//!   model, and a proved and a refuted fixture. The gates name whichever is missing. If it can be
//!   undefined or nondeterministic, say so in `analysis/purity.rs`.
//! - One that moves the lanes of a vector starts as a [`VectorOp`].
//! - One on memory starts as a [`MemoryOp`]. `frontend/llvm/lower/calls.rs` recognises it,
//!   `print/memory.rs` prints it, and `analysis/effects/walk.rs` and `analysis/initializes.rs` must
//!   be told what it accesses.

mod aliasing;
pub mod analysis;
mod approximation;
mod attributes;
mod calls;
mod floats;
mod function;
mod globals;
mod indices;
mod instruction;
mod memory;
mod names;
mod objects;
mod op;
mod pair;
mod platform;
mod pointer;
mod print;
mod reason;
mod symbols;
mod transform;
mod types;
mod vectors;

pub use aliasing::{Aliasing, Field, Scope, TypeNode, TypeTag};
pub use analysis::{BlockOrder, Loop, Loops};
pub use approximation::{Approximation, ApproximationKind, Direction};
pub use attributes::{Attributes, FnAttributes, Pointee, PointerAttributes, Range, Usage};
pub use calls::{AccessKind, Call, CallAttributes, CallForm, CallSite, Callee};
pub use floats::{Denormals, Flushing, Format};
pub use function::{FactOrigin, Function, Original, OriginalKind, Parameter};
pub use globals::{Body, Cell, Declaration, Global};
pub use indices::{BlockId, LoopId, Side, ValueId};
pub use instruction::{Block, Compute, Definition, Terminator, Value};
pub use memory::{Access, Bundle, Family, MemoryInstruction, MemoryOp, OffsetFlags, Piece, Stride};
pub use names::quoted;
pub use objects::{ERRNO_OBJECT, FIRST_LOCAL, FIRST_PRIVATE, Local, Objects};
pub use op::{Flag, Flags, Form, Op};
pub use pair::{Module, Pair};
pub use platform::Platform;
pub use pointer::{AddressSpace, OBJECT_BITS, PROVENANCE_BITS, Pointer, TAG_BITS};
pub use print::{convention_text, group_text, joined_in_runs, signed_text};
pub use reason::Reason;
pub use symbols::{
    Contents, Linkage, Structor, Symbol, SymbolKind, Symbols, Uses, transitive_closure,
};
pub use types::{MAX_LANES, Scalar, Type};
pub use vectors::{Mode, VectorInstruction, VectorOp};
