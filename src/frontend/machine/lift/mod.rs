//! Lifts one function to a [`Body`] in SSA form, and prints that as LLVM IR.
//!
//! The lifter runs the code symbolically, in *rounds*. A round takes each loop to leave a register or a
//! slot of the frame unchanged, unless an earlier round has seen otherwise. The round that sees nothing new
//! is the result, so no cleaning pass follows. Between rounds, `driver` resolves jump tables, has the stack
//! objects placed, and cuts registers into the pieces that are used.
//!
//! | File | Job |
//! |---|---|
//! | `callees`, `summaries` | What is known of the functions that it calls |
//! | `control_flow` | Decodes the instructions that can be reached, and inlines callees |
//! | `state` | The registers, the flags and the slots of the frame |
//! | `body` | The result |
//! | `round`, `memory`, `calls` | One round: blocks and joins; accesses; the ABI at entry, calls and returns |
//! | `jump_tables` | The targets of an indirect jump |
//! | `demand` | Which values are used, and which bits of them |
//! | `frame` | How the frame is used, for whoever places its objects |
//! | `single_step` | Lifts one instruction of each kind by itself, for the test against the processor |
//! | `text`, `effects`, `values` | Prints the body, what its instructions do, and its expressions |

mod body;
mod callees;
mod calls;
mod control_flow;
mod demand;
mod driver;
mod effects;
mod frame;
mod jump_tables;
mod memory;
mod round;
#[cfg(test)]
pub mod single_step;
mod state;
mod summaries;
mod text;
mod values;

pub use body::{Body, StackObject, Unlifted};
pub use callees::{CallShape, Callees, KnownCallee};
pub use driver::lift;
pub use frame::FrameUse;
pub use state::State;
pub use summaries::{Scratch, Summaries};
pub use text::{Printed, Role, function_type};
pub use values::{Reference, Writer};
