//! Lifts machine code for x86-64 and AArch64 to IR, and pairs it with its IR or with other machine code.
//! `docs/machine-code.md` says what a result means, and why lifting is sound.
//!
//! | Place | Job |
//! |---|---|
//! | `object/` | Reads ELF and DWARF |
//! | `graph/` | Expressions over bits, simplified exactly |
//! | `semantics/` | Decodes an instruction, and runs its entry in `instructions/` |
//! | `lift/` | Makes a function in SSA form of many instructions, and prints it |
//! | `intrinsics/` | Lifts the instruction that an intrinsic such as `llvm.x86.sse2.pmadd.wd` stands for |
//! | `code` | A file of machine code |
//! | `loader` | Links a lifted function for a run of its real bytes |
//! | `pair/` | Makes the cases of two modules, and a pair of functions for each |
//! | `faults` | Plants a fault in an instruction |

mod code;
mod faults;
mod graph;
mod intrinsics;
mod lift;
mod loader;
mod object;
mod pair;
mod semantics;

pub use code::{Code, FileKind, has_machine_extension};

pub use intrinsics::intrinsic_body;
#[cfg(test)]
pub use lift::single_step;
pub use object::{members_of_archive, producer_of};
pub use pair::{AgainstCode, AgainstIr, Signatures};
