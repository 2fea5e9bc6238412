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
//! | [`machine`] | What a lifted function keeps of its machine code, and the calling conventions |
//! | `transform/` | Edits a function in place |
//! | `print/` | Writes the data back as LLVM's text |
//!
//! The data types import none of the last four.
//!
//! # Adding an attribute
//!
//! Paths that start with `frontend`, `rung`, `proof`, `search` or `tools` are in `src/`. Those with
//! `encodings`, `fixtures` or `tests` are at the root, and the rest are here.
//!
//! 1. Classify it in `TABLE` in `frontend/llvm/constructs.rs`. A function attribute that has no
//!    meaning for refinement needs nothing more.
//! 2. Give it a flag or a field in `attributes.rs`.
//!    - A flag that is written as one word gets a row in [`Usage::NAMED`] or
//!      [`FnAttributes::NAMED`], by which it is read and printed. A [`Usage`] flag also gets tags,
//!      implication and its place in [`CallAttributes`] with no more code.
//!    - A field is read in `frontend/llvm/attributes.rs`: in `read_values` if it is on a parameter
//!      or a result, and otherwise in `FunctionLevel`. Print it in `print/attributes.rs`, and order
//!      it in `analysis/implication.rs`, or the simulation rule would not see that only the target has it.
//!    - An attribute of a parameter or a result also needs its place in `ORDER` in
//!      `print/attributes.rs`, since the text must match LLVM's.
//! 3. For a field, see whether it belongs in these:
//!
//!    | Place | When |
//!    |---|---|
//!    | `needs_tag` in `objects/tags.rs` | It is about the pointers based on a parameter |
//!    | `analysis/call_attributes.rs` | It says what a callee does |
//!    | `frontend/input/versions/attributes.rs` | Two versions of a declaration may merge it |
//!    | `frontend/link/inline/splice.rs` | Inlining must apply it to a value, or strip it |
//!
//! 4. For a [`Usage`] flag, see whether it belongs in these masks:
//!
//!    | Mask | When |
//!    |---|---|
//!    | [`Usage::BINDING_CALLER`] | It constrains the caller too |
//!    | In `frontend/llvm/lower/intrinsics.rs` | An intrinsic may break it |
//!    | In `allocators.rs` and `bodies.rs` of `frontend/link/library` | A library function may break it |
//!    | Two in `rung/smt/attributes/call_hooks.rs` | A callee that has the pointer may break it |
//!    | `inherited` in `rung/model/interpreter/attributes/mod.rs` | The same |
//!
//! 5. Give it a meaning in `rung/model/interpreter/attributes/` and in `rung/smt/attributes/`, or
//!    have `frontend/link` record an [`Approximation`] that blocks the proof. The model's fast
//!    path, `rung/model/columns/`, applies attributes separately, so it too must know of one that
//!    can occur in a function without memory and calls. One that says what a value is also
//!    needs a meaning in `rung/smt/simulation/attributes.rs`. Any other is only compared, in
//!    `proof/rules/simulation/signature.rs`. To prove it without a solver, extend `analysis/effects/`.
//! 6. Add a proved and a refuted fixture to `fixtures/claims`, the latter with `; claim: NAME`, and
//!    count them in `tests/suite/gates/counts.txt`. Add a generator of false claims to
//!    `tools/fuzz/claims/plant`. If LLVM 19 lacks the attribute, tell `tests/second_reader`.
//!
//! # Adding an intrinsic
//!
//! `Intrinsic::recognise` in `frontend/llvm/lower/intrinsics.rs` finds an intrinsic by name. One
//! that it does not know is a call, to which `frontend/link/intrinsics` may give a meaning in terms
//! of other instructions.
//!
//! For one on scalars:
//!
//! 1. Add a row to the table in `op.rs`, which `recognise` searches.
//! 2. Define it in `encodings/`. A new file there must be listed in `FILES` in
//!    `rung/smt/values/encodings.rs`.
//! 3. Give it an arm in `rung/model/scalar/`. List it there in `is_signed` if it reads its operands
//!    as signed, and in `may_be_undefined` if it can be undefined. An arm never sees poison, so
//!    undefined behaviour goes in `undefined_behaviour` in `integer.rs`.
//! 4. If it can be undefined or nondeterministic, say so in `analysis/purity.rs`, in
//!    `is_total` or `may_choose`. `search/purity_tests.rs` checks those and `may_be_undefined`
//!    against the encodings.
//! 5. Add `fixtures/instructions/NAME.proved.ll` and `NAME.refuted.ll`, and count them in
//!    `tests/suite/gates/counts.txt`.
//!
//! One that moves the lanes of a vector starts as a [`VectorOp`], whose table `recognise` searches
//! too. The simulation runs it in `rung/smt/simulation/values/vectors.rs`, and one on memory in
//! `rung/smt/simulation/memory/mod.rs`.
//!
//! One on memory starts as a [`MemoryOp`], with an arm in `recognise` and a name in
//! `print/memory.rs`. Tell `may_break_attribute`, beside `recognise`, what it accesses, and also
//! `analysis/effects/walk.rs` and `analysis/initializes.rs`. The model and the `smt` rung each need
//! an arm for it.

mod aliasing;
pub mod analysis;
mod approximation;
mod attributes;
mod builtins;
mod calls;
mod floats;
mod function;
mod globals;
mod indices;
mod instruction;
pub mod machine;
mod memory;
mod names;
mod objects;
mod op;
mod pair;
mod platform;
mod pointer;
mod print;
mod prototypes;
mod reason;
mod symbols;
mod transform;
mod types;
mod vectors;

pub use aliasing::{Aliasing, Field, Scope, TypeNode, TypeTag};
pub use analysis::{BlockOrder, Catches, Loops};
pub use approximation::{Approximation, ApproximationKind, Direction};
pub use attributes::{Attributes, FnAttributes, Pointee, PointerAttributes, Range, Usage};
pub use builtins::Builtin;
pub use calls::{
    AccessKind, AccessOpcode, AccessQualifiers, Call, CallAttributes, CallForm, CallSite, Callee,
    Ordering,
};
pub use floats::{Denormals, Flushing, Format, Rounding};
pub use function::LaneSource;
pub use function::{FactOrigin, Function, Original, OriginalKind, Parameter};
pub use globals::{Body, Cell, Declaration, FunctionType, Global, RelativeEntry};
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
