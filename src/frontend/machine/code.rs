//! A file of machine code, and how one is told from a file of IR.

use super::lift::Summaries;
use super::object::{self, Object};
use crate::frontend::input::InputError;
use crate::frontend::llvm;
use crate::ir::machine::Processor;
use std::path::Path;
use std::sync::Arc;

pub struct Code {
    pub(super) object: Object,
    pub(super) summaries: Summaries,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Ir,
    /// With whether it needs the C preprocessor.
    Assembly(bool),
    /// An object or a shared library, or what claims to be one.
    Object,
    Archive,
}

pub fn has_machine_extension(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let versioned = name
        .rsplit_once(".so.")
        .is_some_and(|(_, version)| version.chars().all(|it| it.is_ascii_digit() || it == '.'));
    versioned
        || path.extension().is_some_and(|it| {
            ["o", "obj", "so", "a", "s", "S", "asm"]
                .iter()
                .any(|known| it == *known)
        })
}

impl FileKind {
    /// An object for link-time optimisation is bitcode, whatever its name.
    pub fn of(name: &Path, bytes: &[u8]) -> FileKind {
        match name.extension().and_then(|it| it.to_str()) {
            _ if bytes.starts_with(b"\x7FELF") => FileKind::Object,
            _ if bytes.starts_with(b"!<arch>") || bytes.starts_with(b"!<thin>") => {
                FileKind::Archive
            }
            _ if llvm::is_bitcode(bytes) => FileKind::Ir,
            Some(extension @ ("s" | "S" | "asm")) => FileKind::Assembly(extension == "S"),
            _ if has_machine_extension(name) => FileKind::Object,
            _ => FileKind::Ir,
        }
    }
}

impl Code {
    /// `file` is the name that messages give it.
    pub fn read(file: &str, bytes: &[u8]) -> Result<Arc<Code>, InputError> {
        match object::read(file, bytes) {
            _ if bytes.is_empty() => Err(InputError::Empty { file: file.into() }),
            Ok(object) => Ok(Code::of(object)),
            Err(error) => Err(InputError::Invalid {
                file: file.into(),
                line: None,
                diagnostic: format!(": {error}"),
            }),
        }
    }

    pub(super) fn of(object: Object) -> Arc<Code> {
        Code {
            object,
            summaries: Summaries::default(),
        }
        .into()
    }

    /// Stands for a file that one build does not have.
    pub fn absent(file: &str, processor: Processor) -> Arc<Code> {
        Code::of(Object::empty(file, processor))
    }

    pub fn processor(&self) -> Processor {
        self.object.processor
    }

    pub fn file(&self) -> &str {
        &self.object.file
    }

    /// The names of the symbols that it defines or uses.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.object.symbols.iter().map(|it| &*it.name)
    }

    pub fn defines_function(&self, name: &str) -> bool {
        self.object.function(name).is_some()
    }
}

impl std::fmt::Debug for Code {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.file())
    }
}
