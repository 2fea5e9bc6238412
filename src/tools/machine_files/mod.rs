//! Reads the files that may be machine code, with the help of clang where they are text.
//!
//! `assembler` makes an object of an assembly file, and `header` finds signatures in a C header.

mod assembler;
pub mod header;

use crate::frontend::input::InputError;
use crate::frontend::machine::{Code, FileKind};
use crate::ir::machine::Processor;
use std::path::Path;
use std::sync::Arc;

/// A file that has been read, with the name that messages give it.
#[derive(Clone, Copy)]
pub struct File<'f> {
    pub name: &'f str,
    pub kind: FileKind,
    pub bytes: &'f [u8],
}

impl File<'_> {
    pub fn is_machine_code(self) -> bool {
        self.kind != FileKind::Ir
    }

    /// Assembly does not say which processor it is for, so the `likely` one is tried first. `clang` is the
    /// value of `--clang`.
    pub fn code(
        self,
        likely: Option<Processor>,
        clang: Option<&Path>,
    ) -> Result<Arc<Code>, InputError> {
        match self.kind {
            FileKind::Object => Code::read(self.name, self.bytes),
            FileKind::Assembly(needs_preprocessor) => Code::read(
                self.name,
                &assembler::assemble(self, needs_preprocessor, likely, clang)?,
            ),
            FileKind::Archive => Err(invalid(
                self.name,
                "it is an archive; compare it with an archive or a folder, by `rungs diff`",
            )),
            FileKind::Ir => Err(invalid(
                self.name,
                "it is IR, and cannot be the target of machine code; give the IR first",
            )),
        }
    }
}

pub fn invalid(file: &str, cause: impl std::fmt::Display) -> InputError {
    InputError::Invalid {
        file: file.into(),
        line: None,
        diagnostic: format!(": {cause}"),
    }
}
