//! Makes the cases for machine code against its IR, or against other machine code.
//!
//! | File | Job |
//! |---|---|
//! | `against_ir`, `against_code` | The cases of two modules, and the pair for one function |
//! | `signatures`, `call_shapes` | Prototypes: from IR, from DWARF, and of the C library |
//! | `function` | Has LLVM read a lifted function, and attaches its machine code |
//! | `globals` | The global that stands for each address |
//! | `stack_objects`, `allocas` | Guesses where the source's `alloca`s lie; merges those that share a slot |
//! | `initialisers` | Whether some bytes hold what the IR says |
//! | `fingerprints` | Whether two files have the same code or data, wherever it lies |
//! | `premises` | What each result rests on |
//! | `symbols` | The results for all but the bodies of functions |

mod against_code;
mod against_ir;
mod allocas;
mod call_shapes;
mod fingerprints;
mod function;
mod globals;
mod initialisers;
mod neighbours;
mod premises;
mod seen_callees;
mod signatures;
mod source_forms;
mod stack_objects;
mod symbols;

pub use against_code::AgainstCode;
pub use against_ir::AgainstIr;
pub use signatures::Signatures;
