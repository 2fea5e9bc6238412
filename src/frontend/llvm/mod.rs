//! Parses and verifies IR with LLVM 22, lowers it to [`ir`], and runs LLVM's passes.
//!
//! Lowering fails closed. A construct that [`constructs`] does not list is [`Unsupported`], and a
//! function is accepted only if `ir` prints it back as LLVM does, which `listing` checks.
//!
//! `ffi` wraps the C API. `lower` lowers a function's body, with the help of `types`, `attributes`
//! and `globals`. `symbols` reads the rest of a module.
//!
//! The steps for adding an attribute or an intrinsic are in the documentation of [`ir`].

mod aliases;
mod attributes;
mod comparable;
pub mod constructs;
mod ffi;
mod globals;
mod initialisers;
pub mod library_table;
mod listing;
mod lower;
mod opt;
mod symbols;
mod text;
mod types;
mod unsafe_to_run;

pub use ffi::{disassemble_aarch64, version};
pub use lower::without_type_suffixes;
pub use opt::run_as_opt;

use crate::ir::{self, MAX_LANES};
use globals::Reader;
use std::sync::Arc;

/// The data layout that the back end for `triple` gives a module.
pub fn data_layout(triple: &str) -> Option<String> {
    Some(ffi::TargetMachine::new(triple, "", "")?.data_layout())
}

/// The widest integer that rungs reads.
pub const MAX_WIDTH: u32 = 16_384;
/// The most instructions in one function.
pub const MAX_INSTRUCTIONS: usize = 500_000;
/// The most bytes in a constant that a function mentions.
pub const MAX_CONSTANT_BYTES: u64 = 1 << 20;
/// The most globals that one function may mention, directly or through its constants.
pub const MAX_GLOBALS: usize = 4096;

/// Why LLVM refused a module, with LLVM's message.
#[derive(Debug, thiserror::Error)]
pub enum Rejected {
    /// For text, this starts with `:line:column:`.
    #[error("{0}")]
    ByParser(String),
    /// `function` is the broken function, if there is one, as its name is printed after `@`.
    #[error("{message}")]
    ByVerifier {
        message: String,
        function: Option<String>,
    },
    /// A pass pipeline is malformed, or its output is invalid.
    #[error("{0}")]
    Pipeline(String),
}

/// Why a valid function cannot be lowered to `ir`.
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
    /// What LLVM printed and what `ir` printed differ, so lowering lost something.
    #[error("something in `{0}` that rungs does not read")]
    Unread(String),
}

/// A function that has a body.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The name without quotes or escapes.
    pub name: String,
    /// The name as it is printed after `@`.
    pub symbol: String,
    /// Its type and the rest of its ABI. Two functions are compared only if these are equal.
    pub signature: String,
    pub function: Result<Arc<ir::Function>, Unsupported>,
}

/// A module that has been parsed, verified and lowered.
pub struct Parsed {
    /// The functions that could be lowered.
    pub module: Arc<ir::Module>,
    /// Every function with a body, including the unsupported ones.
    pub definitions: Vec<Definition>,
    pub symbols: Arc<ir::Symbols>,
    /// The compiler that `!llvm.ident` names.
    pub producer: Option<String>,
}

/// A processor, as `-mtriple` and `-mcpu` name it.
#[derive(Clone, Copy)]
pub struct Processor {
    triple: &'static str,
    cpu: &'static str,
}

impl Processor {
    pub const fn new(triple: &'static str, cpu: &'static str) -> Processor {
        Processor { triple, cpu }
    }
}

/// Whether a file starts with the magic number of bitcode, raw or wrapped.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

pub fn read_text(text: &str) -> Result<Parsed, Rejected> {
    Ok(lower_module(
        &parse_and_verify(text.as_bytes())?,
        Some(text),
    ))
}

pub fn verify(text: &str) -> Result<(), Rejected> {
    parse_and_verify(text.as_bytes()).map(drop)
}

/// A module without debug information, and with its values and blocks numbered. Two functions that
/// differ only in those are then printed alike.
pub fn nameless_listing(text: &str) -> Result<String, Rejected> {
    let mut module = parse_and_verify(text.as_bytes())?;
    module.strip_debug_information();
    for function in module.definitions() {
        let blocks = function.blocks();
        let instructions = blocks.iter().flat_map(|block| block.instructions());
        for value in instructions
            .chain(blocks.iter().copied())
            .chain(function.parameters())
        {
            value.forget_name();
        }
    }
    Ok(module.listing())
}

/// Reads text or bitcode, and normalises it for a comparison with another build.
pub fn read_comparable(input: &[u8]) -> Result<Parsed, Rejected> {
    let mut module = parse_and_verify(input)?;
    comparable::normalise(&mut module);
    Ok(lower_module(&module, None))
}

pub fn read_bitcode(bytes: &[u8]) -> Result<Parsed, Rejected> {
    Ok(lower_module(&parse_and_verify(bytes)?, None))
}

/// Reads a module after running a pipeline on it, which is written as for `opt -passes=`.
pub fn optimise(input: impl AsRef<[u8]>, pipeline: &str) -> Result<Parsed, Rejected> {
    optimise_for(input, pipeline, None)
}

/// The same, with the cost model of a processor. Without one, few passes find vectors worthwhile.
pub fn optimise_for(
    input: impl AsRef<[u8]>,
    pipeline: &str,
    processor: Option<Processor>,
) -> Result<Parsed, Rejected> {
    let mut module = parse_and_verify(input.as_ref())?;
    let machine =
        processor.and_then(|Processor { triple, cpu }| ffi::TargetMachine::new(triple, cpu, ""));
    module
        .run_passes_for(pipeline, machine.as_ref(), None)
        .and_then(|()| module.verify())
        .map_err(Rejected::Pipeline)?;
    // A pass can leave a constant of the wrong type, which only the parser notices.
    read_text(&module.listing()).map_err(|error| Rejected::Pipeline(error.to_string()))
}

fn parse_and_verify(input: &[u8]) -> Result<ffi::Module, Rejected> {
    let mut module = ffi::Module::parse(input).map_err(Rejected::ByParser)?;
    if module.verify().is_err() {
        // Broken debug information alone does not make a module invalid to LLVM's tools.
        module.strip_debug_information();
        module.verify().map_err(|message| Rejected::ByVerifier {
            message,
            function: module.first_broken_function().map(ir::quoted),
        })?;
    }
    Ok(module)
}

/// `source_text` is the text that the module was parsed from, if it has not been changed since.
fn lower_module(module: &ffi::Module, source_text: Option<&str>) -> Parsed {
    aliases::resolve(module);
    let reader = Reader::of(module);
    let platform = platform(module);
    let mut definitions = Vec::new();
    for (index, function) in module.definitions().enumerate() {
        definitions.push(Definition {
            name: text::unquoted_name(function.name()),
            symbol: text::global_name(function),
            signature: attributes::signature(function, &reader.layout),
            function: lower::function(function, &reader, index, platform).map(Arc::new),
        });
    }
    let functions: Vec<_> = definitions
        .iter()
        .filter_map(|definition| definition.function.clone().ok())
        .collect();
    let symbols = symbols::read(module, &reader);
    // With nothing to check there is no need for a listing, which a huge constant makes slow.
    let lowered = if functions.is_empty() {
        ir::Module::new(source_text.unwrap_or_default().into(), functions, None)
    } else {
        let listing = reader.listing.text();
        let unsafe_to_run = unsafe_to_run::reason(listing, &functions);
        ir::Module::new(
            source_text.unwrap_or(listing).into(),
            functions,
            unsafe_to_run,
        )
    };
    Parsed {
        module: Arc::new(lowered),
        definitions,
        symbols: symbols.into(),
        producer: producer(module),
    }
}

fn producer(module: &ffi::Module) -> Option<String> {
    let name = module
        .named_metadata(c"llvm.ident")
        .first()?
        .node_operands()
        .pop()?;
    Some(String::from_utf8_lossy(name.node_string()).into())
}

/// The part of the platform that the module sets. A function's attributes set the rest.
fn platform(module: &ffi::Module) -> ir::Platform {
    /// The architectures that have no target-specific NaN payloads.
    const WITHOUT_EXTRA_NANS: [&str; 8] = [
        "x86_64", "i386", "i686", "arm", "thumb", "aarch64", "riscv", "powerpc",
    ];
    let triple = module.triple();
    ir::Platform {
        big_endian: module.is_big_endian(),
        has_extra_nans: !triple.is_empty()
            && !WITHOUT_EXTRA_NANS
                .iter()
                .any(|name| triple.starts_with(name)),
        ..Default::default()
    }
}
