//! Reads and verifies IR with LLVM 22, and runs its passes.

mod aliasing;
mod attributes;
mod calls;
mod comparable;
pub mod constructs;
mod ffi;
mod globals;
mod hazard;
pub mod library_table;
mod listing;
mod lower;
mod opt;
mod pointers;
mod symbols;
mod types;

pub use ffi::version;
pub use opt::run_as_opt;

use crate::ir::{self, MAX_LANES};
use globals::Reader;
use std::sync::Arc;

/// The widest integer that rungs reads.
pub const MAX_WIDTH: u32 = 16_384;
/// The most instructions in one function.
pub const MAX_INSTRUCTIONS: usize = 500_000;
/// The most bytes in a constant that a function mentions.
pub const MAX_CONSTANT_BYTES: u64 = 1 << 20;
/// The most globals that one function mentions, those in the initialisers of its constants included.
pub const MAX_GLOBALS: usize = 4096;

/// Why LLVM refused a module, in its own words.
#[derive(Debug, thiserror::Error)]
pub enum Rejected {
    /// For text, this starts with `:line:column:`.
    #[error("{0}")]
    ByParser(String),
    /// `function` is as it follows `@`, if the fault is in one.
    #[error("{message}")]
    ByVerifier {
        message: String,
        function: Option<String>,
    },
    #[error("{0}")]
    Pipeline(String),
}

/// Why a valid function has no `ir`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("the instruction `{0}`")]
    Instruction(String),
    #[error("the type `{0}`")]
    Type(String),
    #[error("memory of the type `{0}`, which has no fixed size")]
    Unsized(String),
    #[error("the operand bundle \"{0}\"")]
    Bundle(String),
    #[error("the constant `@{0}`, past the limit of {MAX_CONSTANT_BYTES} bytes")]
    TooLarge(String),
    #[error("globals past the limit of {MAX_GLOBALS}")]
    TooManyGlobals,
    #[error("the constant `{0}`")]
    Constant(String),
    #[error("the attribute `{0}`")]
    Attribute(String),
    #[error("`{0}` on a call of `@{1}`")]
    AtCall(String, String),
    #[error("the metadata `!{0}`")]
    Metadata(String),
    #[error("a call of `@{0}`")]
    Call(String),
    #[error("{0}")]
    Other(&'static str),
    #[error("the type `i{0}`, past the limit of {MAX_WIDTH} bits")]
    TooWide(u32),
    #[error("a vector or an aggregate past the limit of {MAX_LANES} lanes")]
    TooManyLanes,
    #[error("{0} instructions, past the limit of {MAX_INSTRUCTIONS}")]
    TooLong(usize),
    /// What LLVM printed and what `ir` printed differ, so the reader lost something.
    #[error("something in `{0}` that rungs does not read")]
    Unread(String),
}

/// A function that has a body.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// The name as it follows `@`.
    pub symbol: String,
    /// Its type and whatever else a caller depends on. Two functions compare only if these are equal.
    pub signature: String,
    pub function: Result<Arc<ir::Function>, Unsupported>,
}

pub struct Parsed {
    pub module: Arc<ir::Module>,
    pub definitions: Vec<Definition>,
    pub symbols: Arc<ir::Symbols>,
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

pub fn read_text(text: &str) -> Result<Parsed, Rejected> {
    Ok(lower_module(&verified(text.as_bytes())?, Some(text)))
}

/// Reads text or bitcode for a comparison with another build.
pub fn read_comparable(input: &[u8]) -> Result<Parsed, Rejected> {
    let mut module = verified(input)?;
    comparable::make(&mut module);
    Ok(lower_module(&module, None))
}

pub fn read_bitcode(bytes: &[u8]) -> Result<Parsed, Rejected> {
    Ok(lower_module(&verified(bytes)?, None))
}

/// Reads a module as a pipeline, written as for `opt -passes=`, leaves it.
pub fn optimise(input: impl AsRef<[u8]>, pipeline: &str) -> Result<Parsed, Rejected> {
    let mut module = verified(input.as_ref())?;
    module
        .run_passes(pipeline)
        .and_then(|()| module.verify())
        .map_err(Rejected::Pipeline)?;
    // A pass can leave a constant of the wrong type, which only the parser notices.
    read_text(&module.listing()).map_err(|error| Rejected::Pipeline(error.to_string()))
}

/// A symbol as text, and no two as the same text: a byte that is not UTF-8 becomes NUL, which LLVM allows in no name,
/// and two hexadecimal digits.
fn symbol(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02X}")));
    }
    text
}

fn verified(input: &[u8]) -> Result<ffi::Module, Rejected> {
    let mut module = ffi::Module::parse(input).map_err(Rejected::ByParser)?;
    if module.verify().is_err() {
        // Broken debug information alone does not make a module invalid to LLVM's own tools.
        module.strip_debug_information();
        module.verify().map_err(|message| Rejected::ByVerifier {
            message,
            function: module.first_broken_function().map(ir::quoted),
        })?;
    }
    Ok(module)
}

fn lower_module<'m>(module: &'m ffi::Module, text: Option<&str>) -> Parsed {
    /// The architectures on which arithmetic gives a NaN no payload but an operand's.
    const PLAIN_NANS: [&str; 8] = [
        "x86_64", "i386", "i686", "arm", "thumb", "aarch64", "riscv", "powerpc",
    ];
    let (reader, triple) = (Reader::of(module), module.triple());
    let listing = &reader.listing;
    let platform = ir::Platform {
        big_endian: module.is_big_endian(),
        has_extra_nans: !triple.is_empty()
            && !PLAIN_NANS.iter().any(|name| triple.starts_with(name)),
        ..Default::default()
    };
    let define = |(index, function): (usize, ffi::Value<'m>)| Definition {
        name: symbol(function.name()),
        symbol: globals::name(function),
        signature: attributes::signature(function, &reader.layout),
        function: lower::function(function, &reader, index, platform).map(Arc::new),
    };
    let definitions: Vec<Definition> = module.definitions().enumerate().map(define).collect();
    let functions: Vec<Arc<ir::Function>> = definitions
        .iter()
        .filter_map(|each| each.function.clone().ok())
        .collect();
    let symbols = symbols::read(module, &reader);
    // With nothing to check there is no need for a listing, which a huge constant makes slow.
    let module = if functions.is_empty() {
        ir::Module::default()
    } else {
        let hazard = hazard::find(listing.text(), &definitions);
        ir::Module::new(
            text.unwrap_or(listing.text()).to_string(),
            functions,
            hazard,
        )
    };
    Parsed {
        module: Arc::new(module),
        definitions,
        symbols: symbols.into(),
    }
}
