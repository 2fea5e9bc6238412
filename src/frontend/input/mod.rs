//! From the files that users bring to pairs of functions.

mod callers;
mod diagnose;
mod facts;
mod front_end;
mod module_pair;
mod pairing;
mod parameters;
mod paste;
mod premises;
mod renaming;
mod symbols;
mod variables;
mod versions;

pub use facts::{add_value_attributes, with_attributes_of};
pub use pairing::{AtWidth, Callers, Case, Subject, Unmade};
pub use premises::with_premises;
pub use symbols::SymbolChange;
pub use versions::{Versions, match_by_name};

use super::llvm;
use std::{fs::File, io::Read, path::Path, path::PathBuf};

/// The largest file that rungs reads.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Why a file gave nothing to check. Each message starts with the file's name.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows its fields")]
pub enum InputError {
    /// The operating system refused it.
    #[error("{file}: cannot be read: {cause}")]
    Unreadable { file: String, cause: String },
    /// It is past the limit on size.
    #[error("{file}: larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge { file: String },
    /// It holds nothing but white space.
    #[error("{file}: the file is empty")]
    Empty { file: String },
    /// It is a folder with no IR in it.
    #[error("{file}: the folder holds no .ll or .bc file")]
    EmptyFolder { file: String },
    /// LLVM's parser or verifier refused it.
    #[error("{file}{diagnostic}")]
    #[non_exhaustive]
    Invalid {
        file: String,
        line: Option<usize>,
        diagnostic: String,
    },
    /// It is valid, and holds no `@src` or `@tgt`.
    #[error(
        "{file}: no pair to check: define @src and @tgt, or give two files to compare function by function"
    )]
    NoPair { file: String },
    /// It holds one function of a pair without the other.
    #[error("{file}: @{found} has no partner: the file does not define @{wanted}")]
    NoPartner {
        file: String,
        found: String,
        wanted: String,
    },
    /// The two functions of a pair cannot be called in the same way.
    #[error(
        "{file}: the signatures differ: @{source_name} is `{source_type}` and @{target_name} is `{target_type}`"
    )]
    SignaturesDiffer {
        file: String,
        source_name: String,
        source_type: String,
        target_name: String,
        target_type: String,
    },
}

/// A file that LLVM has read and verified.
#[derive(Clone, Debug)]
pub struct Module {
    file: String,
    ir: std::sync::Arc<crate::ir::Module>,
    definitions: Vec<llvm::Definition>,
    warnings: Vec<String>,
    symbols: std::sync::Arc<crate::ir::Symbols>,
    /// Its variables have been moved from the stack to registers.
    is_promoted: bool,
}

impl Module {
    /// Reads IR as text or as bitcode. `file` is the name that messages and reports give it.
    pub fn parse(file: &str, content: impl AsRef<[u8]>) -> Result<Module, InputError> {
        Module::parse_with(file, content.as_ref(), |bytes, text| {
            text.map_or_else(|| llvm::read_bitcode(bytes), llvm::read_text)
        })
    }

    /// The same, for a comparison with another build of the same program.
    pub(crate) fn parse_comparable(file: &str, bytes: &[u8]) -> Result<Module, InputError> {
        Module::parse_with(file, bytes, |bytes, text| {
            llvm::read_comparable(text.map_or(bytes, str::as_bytes))
        })
    }

    /// The same, as a pipeline leaves it.
    pub(crate) fn parse_optimised(
        file: &str,
        bytes: &[u8],
        pipeline: &str,
    ) -> Result<Module, InputError> {
        Module::parse_with(file, bytes, |bytes, text| {
            llvm::optimise(text.map_or(bytes, str::as_bytes), pipeline)
        })
    }

    /// `read` is given the bytes, and their clean text unless they are bitcode.
    fn parse_with(
        file: &str,
        bytes: &[u8],
        read: impl FnOnce(&[u8], Option<&str>) -> Result<llvm::Parsed, llvm::Rejected>,
    ) -> Result<Module, InputError> {
        let (text, file) = (text_of(file, bytes)?, file.into());
        let parsed = read(bytes, text.as_deref());
        let text = text.unwrap_or_default();
        match parsed {
            Ok(llvm::Parsed {
                module,
                definitions,
                symbols,
            }) => {
                let warnings = diagnose::silent_changes(&text);
                Ok(Module {
                    file,
                    ir: module,
                    definitions,
                    warnings,
                    symbols,
                    is_promoted: false,
                })
            }
            Err(rejected) => {
                let diagnostic = diagnose::explain(&rejected, &text);
                Err(InputError::Invalid {
                    file,
                    line: diagnostic
                        .split(':')
                        .nth(1)
                        .and_then(|line| line.parse().ok()),
                    diagnostic,
                })
            }
        }
    }

    /// The functions as they were read, under a comment on each that is unsupported.
    pub(crate) fn listing(&self) -> String {
        let unsupported = |own: &llvm::Definition| {
            Some(format!(
                "; @{} has {}\n",
                crate::ir::quoted(&own.name),
                own.function.as_ref().err()?
            ))
        };
        let functions: Vec<_> = self
            .ir
            .functions
            .iter()
            .map(|function| (function.name.as_str(), &**function))
            .collect();
        self.definitions
            .iter()
            .filter_map(unsupported)
            .collect::<String>()
            + &crate::ir::Function::module_text(&functions)
    }

    /// Reads a `.ll` or `.bc` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Module, InputError> {
        Module::parse(
            &path.as_ref().display().to_string(),
            read_file(path.as_ref())?,
        )
    }
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, InputError> {
    let file = path.display().to_string();
    let opened = File::open(path).map_err(|cause| unreadable(&file, &cause))?;
    if opened
        .metadata()
        .is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES)
    {
        return Err(InputError::TooLarge { file });
    }
    read_limited(&file, opened)
}

/// What a file holds as clean text, or `None` if it is bitcode.
pub fn text_of(file: &str, bytes: &[u8]) -> Result<Option<String>, InputError> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(InputError::TooLarge { file: file.into() });
    }
    match (!llvm::is_bitcode(bytes)).then(|| paste::clean(bytes)) {
        Some(text) if text.trim().is_empty() => Err(InputError::Empty { file: file.into() }),
        text => Ok(text),
    }
}

/// The files of IR under a folder, in order. A folder with none is an error.
pub fn files_under(folder: &Path) -> Vec<(PathBuf, Option<InputError>)> {
    let is_ir = |path: &Path| {
        path.extension().is_some_and(|extension| {
            ["ll", "bc"]
                .iter()
                .any(|own| extension.eq_ignore_ascii_case(own))
        }) && (path.is_file() || !path.exists())
    };
    let found = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_map(|entry| match entry {
            Ok(entry) => is_ir(entry.path()).then(|| (entry.into_path(), None)),
            Err(error) => {
                let path: PathBuf = error.path().unwrap_or(folder).into();
                let error = unreadable(&path.display().to_string(), &error.into_io_error()?);
                Some((path, Some(error)))
            }
        });
    let found: Vec<(PathBuf, Option<InputError>)> = found.collect();
    let empty = || {
        vec![(
            folder.into(),
            Some(InputError::EmptyFolder {
                file: folder.display().to_string(),
            }),
        )]
    };
    if found.is_empty() { empty() } else { found }
}

pub fn unreadable(file: &str, cause: &std::io::Error) -> InputError {
    let cause = cause.to_string();
    InputError::Unreadable {
        file: file.into(),
        cause: cause.split(" (os error").next().unwrap_or_default().into(),
    }
}

/// Stops one byte past the limit, which [`Module::parse`] then refuses.
pub fn read_limited(file: &str, stream: impl Read) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    stream
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| unreadable(file, &cause))?;
    Ok(bytes)
}
