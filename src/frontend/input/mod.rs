//! Reads users' files as [`Module`]s, and finds the [`Case`]s to check in them.
//!
//! - `files` reads bytes, `paste` cleans up pasted text, and `diagnose` explains LLVM's errors.
//! - `nesting` refuses text that would overflow the stack of LLVM's parser.
//! - `items` splits a module that LLVM has printed into its definitions.
//! - `case` defines a case: one pair of functions, or one symbol, that gets a verdict.
//! - `pairing` finds the `@src` and `@tgt` functions of one module.
//! - `versions` pairs the functions and symbols of two versions of a module.

mod case;
mod diagnose;
mod files;
pub mod items;
mod nesting;
mod pairing;
mod paste;
mod versions;

pub use case::{AtWidth, Callers, Case, Deferred, Subject, SymbolChange, Unmade};
pub use diagnose::summary;
pub use files::{files_under, files_where, read_file, read_limited, text_of, unreadable};
pub use nesting::too_deep;
pub use paste::plain_text;
pub use versions::{
    Versions, add_value_attributes, match_by_name, with_attributes_of, with_premises,
};

use super::llvm;
use crate::ir::{self, quoted};
use rustc_hash::FxHashMap;
use std::path::Path;
use std::sync::Arc;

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
    /// It is past the limit on nesting.
    #[error(
        "{file}:{line}: error: this nests deeper than the limit of {} levels",
        nesting::MAX_NESTING
    )]
    TooDeep { file: String, line: usize },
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
        "{file}: no pair to check: define @src and @tgt, or give two files to compare function by \
         function"
    )]
    NoPair { file: String },
    /// It defines only one function of a pair.
    #[error("{file}: @{found} has no partner: the file does not define @{wanted}")]
    NoPartner {
        file: String,
        found: String,
        wanted: String,
    },
    /// The two functions of a pair have different signatures.
    #[error(
        "{file}: the signatures differ: @{source_name} is `{source_type}` and @{target_name} is \
         `{target_type}`"
    )]
    SignaturesDiffer {
        file: String,
        source_name: String,
        source_type: String,
        target_name: String,
        target_type: String,
    },
}

impl InputError {
    fn invalid(file: &str, rejected: &llvm::Rejected, text: &str) -> InputError {
        let diagnostic = diagnose::explain(rejected, text);
        let line = diagnostic.split(':').nth(1);
        InputError::Invalid {
            file: file.into(),
            line: line.and_then(|line| line.parse().ok()),
            diagnostic,
        }
    }
}

/// A file that LLVM has read and verified.
#[derive(Clone, Debug)]
pub struct Module {
    pub(super) file: String,
    /// The functions that could be lowered.
    pub(super) ir: Arc<ir::Module>,
    /// Every function with a body, including the unsupported ones.
    pub(super) definitions: Vec<llvm::Definition>,
    warnings: Vec<String>,
    pub(super) symbols: Arc<ir::Symbols>,
    /// The compiler that says it has made the module.
    pub(crate) producer: Option<String>,
    /// Whether this is the result of [`Module::promoted`].
    is_promoted: bool,
}

impl Module {
    /// Reads a `.ll` or `.bc` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Module, InputError> {
        let path = path.as_ref();
        Module::parse(&path.display().to_string(), read_file(path)?)
    }

    /// Reads IR as text or as bitcode. `file` is the name that messages and reports give it.
    pub fn parse(file: &str, content: impl AsRef<[u8]>) -> Result<Module, InputError> {
        Module::parse_with(file, content.as_ref(), |bytes, text| {
            text.map_or_else(|| llvm::read_bitcode(bytes), llvm::read_text)
        })
    }

    /// Parses a module and normalises it for a comparison with another build of the same program.
    pub(crate) fn parse_comparable(file: &str, bytes: &[u8]) -> Result<Module, InputError> {
        Module::parse_with(file, bytes, |bytes, text| {
            llvm::read_comparable(text.map_or(bytes, str::as_bytes))
        })
    }

    /// Whether LLVM parses and verifies a cleaned text. This lowers nothing, and so is quick.
    pub(crate) fn verify(file: &str, text: &str) -> Result<(), InputError> {
        llvm::verify(text).map_err(|rejected| InputError::invalid(file, &rejected, text))
    }

    /// Parses a module and runs a pass pipeline on it.
    pub(crate) fn parse_optimised(
        file: &str,
        bytes: &[u8],
        pipeline: &str,
    ) -> Result<Module, InputError> {
        Module::parse_with(file, bytes, |bytes, text| {
            llvm::optimise(text.map_or(bytes, str::as_bytes), pipeline)
        })
    }

    /// `read` is given the bytes and, unless they are bitcode, their cleaned text.
    fn parse_with(
        file: &str,
        bytes: &[u8],
        read: impl FnOnce(&[u8], Option<&str>) -> Result<llvm::Parsed, llvm::Rejected>,
    ) -> Result<Module, InputError> {
        let text = text_of(file, bytes)?;
        let parsed = read(bytes, text.as_deref());
        let text = text.unwrap_or_default();
        match parsed {
            Ok(parsed) => Ok(Module {
                file: file.into(),
                ir: parsed.module,
                definitions: parsed.definitions,
                warnings: diagnose::undefined_attribute_groups(&text),
                symbols: parsed.symbols,
                producer: parsed.producer,
                is_promoted: false,
            }),
            Err(rejected) => Err(InputError::invalid(file, &rejected, &text)),
        }
    }

    /// Prints the functions as they were lowered, after a comment for each unsupported one.
    pub(crate) fn listing(&self) -> String {
        let mut text = String::new();
        for definition in &self.definitions {
            if let Err(construct) = &definition.function {
                text += &format!("; @{} has {construct}\n", quoted(&definition.name));
            }
        }
        let functions: Vec<_> = self
            .ir
            .functions
            .iter()
            .map(|function| (function.name.as_str(), &**function))
            .collect();
        text + &ir::Function::module_text(&functions)
    }

    /// The whole module, as IR text.
    pub(crate) fn text(&self) -> &str {
        &self.ir.text
    }

    /// The processor of its triple, if rungs lifts code for that.
    pub(crate) fn processor(&self) -> Option<ir::machine::Processor> {
        ir::machine::Processor::of_triple(&self.symbols.triple)
    }

    /// The module's data layout string.
    pub(crate) fn layout(&self) -> &str {
        &self.symbols.layout
    }

    /// Whether the module defines `name`, and another of its symbols uses that.
    pub(crate) fn has_other_users_of(&self, name: &str) -> bool {
        let symbol = quoted(name);
        self.symbols
            .definition(&symbol)
            .is_some_and(|defined| defined.uses.users.iter().any(|user| *user != symbol))
    }

    /// Whether the module defines `name` with a linkage that lets it drop the definition.
    pub(crate) fn has_discardable(&self, name: &str) -> bool {
        self.symbols
            .definition(&quoted(name))
            .is_some_and(ir::Symbol::is_discardable)
    }

    /// Whether the module both defines and uses `name`.
    pub(crate) fn has_users_of(&self, name: &str) -> bool {
        self.symbols
            .definition(&quoted(name))
            .is_some_and(|symbol| symbol.uses.count > 0)
    }

    /// A copy in which `alloca`s are promoted to SSA values, where that changes no behaviour.
    /// The simulation rule needs a loop's variables in that form.
    pub(crate) fn promoted(&self) -> Module {
        Module {
            is_promoted: true,
            ..self.map_functions(|_, _, function| _ = function.promote_allocas())
        }
    }

    /// A copy in which `change` has been applied to each supported function. It is also given the
    /// `symbol` and the `signature` of the function's [`llvm::Definition`].
    fn map_functions(&self, mut change: impl FnMut(&str, &str, &mut ir::Function)) -> Module {
        let mut definitions = self.definitions.clone();
        let mut functions = Vec::new();
        for definition in &mut definitions {
            if let Ok(function) = &mut definition.function {
                change(
                    &definition.symbol,
                    &definition.signature,
                    Arc::make_mut(function),
                );
                functions.push(function.clone());
            }
        }
        let ir = ir::Module::new(
            self.ir.text.clone(),
            functions,
            self.ir.unsafe_to_run.clone(),
        );
        Module {
            ir: ir.into(),
            definitions,
            ..self.clone()
        }
    }

    fn definitions_by_name(&self) -> FxHashMap<&str, &llvm::Definition> {
        self.definitions
            .iter()
            .map(|definition| (definition.name.as_str(), definition))
            .collect()
    }
}
