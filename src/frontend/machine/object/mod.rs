//! An ELF object or shared library as plain data: sections, symbols and relocations.
//!
//! Each section has an address, so that one number names any byte of the file. In a relocatable object
//! those addresses are made up, and only distances within a section mean anything.
//!
//! | File | Job |
//! |---|---|
//! | `tables` | The data types, and lookups by address |
//! | `elf` | Reads a file |
//! | `relocations` | What each type of relocation asks for |
//! | `data` | The extent and the contents of a variable or a constant |
//! | `dwarf` | Prototypes and source lines |
//! | `exceptions` | Which code has handlers |

mod data;
mod dwarf;
mod elf;
mod exceptions;
mod relocations;
mod tables;

pub use data::{Datum, Element};
pub use elf::{members_of_archive, producer_of, read};
pub use relocations::{Form, Relocation, Slot, Via};
pub use tables::{Base, Binding, Declared, Object, Place, Section, Symbol, SymbolKind};
