//! From the files that users bring to pairs of functions.

mod diagnose;
mod pairing;
mod paste;

pub use pairing::{Case, Subject, match_by_name};

use crate::llvm;
use std::{fs::File, io::Read, path::Path};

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
    Invalid { file: String, line: Option<usize>, diagnostic: String },
    /// It is valid, and holds no `@src` or `@tgt`.
    #[error("{file}: no pair to check: define @src and @tgt, or give two files to compare function by function")]
    NoPair { file: String },
    /// It holds one function of a pair without the other.
    #[error("{file}: @{found} has no partner: the file does not define @{wanted}")]
    NoPartner { file: String, found: String, wanted: String },
    /// The two functions of a pair cannot be called in the same way.
    #[error("{file}: the signatures differ: @{source_name} is `{source_type}` and @{target_name} is `{target_type}`")]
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
}

impl Module {
    /// Reads IR as text or as bitcode. `file` is the name that messages and reports give it.
    pub fn parse(file: &str, content: impl AsRef<[u8]>) -> Result<Module, InputError> {
        let (bytes, file): (&[u8], String) = (content.as_ref(), file.into());
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(InputError::TooLarge { file });
        }
        let text: Option<String> = (!llvm::is_bitcode(bytes)).then(|| paste::clean(bytes));
        let parsed = match &text {
            Some(text) if text.trim().is_empty() => return Err(InputError::Empty { file }),
            Some(text) => llvm::read_text(text),
            None => llvm::read_bitcode(bytes),
        };
        let text: String = text.unwrap_or_default();
        match parsed {
            Ok(llvm::Parsed { module, definitions }) => {
                Ok(Module { file, ir: module, definitions, warnings: diagnose::silent_changes(&text) })
            }
            Err(rejected) => {
                let diagnostic: String = diagnose::explain(&rejected, &text);
                Err(InputError::Invalid {
                    file,
                    line: diagnostic.split(':').nth(1).and_then(|line| line.parse().ok()),
                    diagnostic,
                })
            }
        }
    }

    /// The functions as they were read, under a comment on each that is unsupported.
    pub(crate) fn listing(&self) -> String {
        let unsupported = |own: &llvm::Definition| {
            Some(format!("; @{} has {}\n", crate::ir::quoted(&own.name), own.function.as_ref().err()?))
        };
        let functions: Vec<_> =
            self.ir.functions.iter().map(|function| (function.name.as_str(), &**function)).collect();
        self.definitions.iter().filter_map(unsupported).collect::<String>()
            + &crate::ir::Function::module_text(&functions)
    }

    /// Reads a `.ll` or `.bc` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Module, InputError> {
        let file: String = path.as_ref().display().to_string();
        let opened: File = File::open(path).map_err(|cause| unreadable(&file, &cause))?;
        if opened.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            return Err(InputError::TooLarge { file });
        }
        Module::parse(&file, read_limited(&file, opened)?)
    }
}

pub fn unreadable(file: &str, cause: &std::io::Error) -> InputError {
    let cause: String = cause.to_string();
    InputError::Unreadable { file: file.into(), cause: cause.split(" (os error").next().unwrap_or_default().into() }
}

/// Stops one byte past the limit, which [`Module::parse`] then refuses.
pub fn read_limited(file: &str, stream: impl Read) -> Result<Vec<u8>, InputError> {
    let mut bytes: Vec<u8> = Vec::new();
    stream.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(file, &cause))?;
    Ok(bytes)
}
