//! Decodes an instruction, and runs its entry in `instructions/` on symbolic values.
//!
//! | File | Job |
//! |---|---|
//! | `table` | Reads the entries |
//! | `decode` | Finds the entry for some bytes |
//! | `interface` | What an instruction acts on, and where control goes next |
//! | `interpreter`, `builtins` | The language of the entries, which `docs/machine-code.md` describes |
//! | `x86`, `aarch64` | Operands and relocations |
//!
//! # Adding an instruction
//!
//! Write one `(instruction ...)` in the file of its family, with the section of the manual. The gate in
//! `search/instruction_tests.rs` then runs it against the processor, with no further code.

mod aarch64;
mod builtins;
mod decode;
mod interface;
mod interpreter;
mod table;
mod x86;
mod x86_fields;

pub use decode::{Instruction, Refusal};
pub use interface::{FLAGS, Flow, Machine, Position, Transfer, flag_position, position_of};
pub use interpreter::run;
pub use table::Table;
pub use x86::relative_fields;
