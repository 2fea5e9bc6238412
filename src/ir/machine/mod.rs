//! What a function that was lifted from machine code keeps of that code, and the calling conventions.
//!
//! Machine code has no poison and no provenance. So a pair whose target is lifted is checked on inputs
//! without poison or undef, its pointers are compared by address alone, and an access reaches whichever
//! object lies at its address. `docs/machine-code.md` says why that loses nothing.

mod convention;
mod processor;

pub use convention::{Home, Passed, Passing, Prototype, Slot};
pub use processor::{Processor, Register};

use super::{BlockId, Reason, ValueId};
use std::collections::BTreeMap;
use std::ops::Range;
use std::{fmt, sync::Arc};

/// What a lifted source calls where it jumps outside a jump table. No target calls this, so a proof shows
/// that the source does not either.
pub const UNLISTED_JUMP: &str = "\"a target that the jump table does not list\"";

/// The code that a [`Function`](super::Function) was lifted from.
#[derive(Debug)]
pub struct MachineCode {
    pub processor: Processor,
    pub prototype: Prototype,
    /// Block after block. An inlined callee's instructions are listed once for each call.
    pub instructions: Vec<MachineInstruction>,
    /// The instructions of each block.
    pub blocks: BTreeMap<BlockId, Range<usize>>,
    /// The instruction that each lifted one belongs to.
    pub origins: BTreeMap<ValueId, usize>,
    /// What it means if the condition of one of these `llvm.assume`s is false.
    pub checks: BTreeMap<ValueId, Reason>,
    /// The first thing about the code that lifting had to guess or to leave open, such as the place of
    /// a stack object. A counterexample then counts only if the real bytes show it.
    pub guess: Option<&'static str>,
    pub loader: Arc<dyn Loader>,
}

#[derive(Clone, Debug)]
pub struct MachineInstruction {
    /// Such as `main+0x1c`.
    pub place: String,
    pub text: String,
    /// Such as `zlib.c:12`, from DWARF.
    pub line: Option<String>,
    /// The register that it writes, with the value of the lifted function that this then holds.
    pub result: Option<(String, ValueId)>,
}

/// Links the code for a run. Few functions are ever run, so that is not done in advance.
pub trait Loader: fmt::Debug + Send + Sync {
    /// The error says what stands in the way.
    fn load(&self) -> Result<Image, String>;
}

/// A function and its data, linked at fixed addresses. It holds only instructions that were lifted, and
/// so no system call.
#[derive(Debug, Default)]
pub struct Image {
    pub entry: u64,
    pub segments: Vec<Segment>,
    /// The address of each global, by its name as it follows `@`.
    pub globals: BTreeMap<String, u64>,
    /// What may be called at each address, by the same names. Nothing is there to run.
    pub callees: BTreeMap<u64, String>,
    /// For each of those, the registers that it leaves alone although the ABI lets it change them.
    pub spared: BTreeMap<String, Vec<Register>>,
    pub thread_pointer: u64,
}

#[derive(Debug)]
pub struct Segment {
    pub address: u64,
    /// Zeros follow the bytes, up to this size.
    pub size: u64,
    pub bytes: Vec<u8>,
    pub is_code: bool,
}

impl MachineCode {
    pub fn instruction_of(&self, id: ValueId) -> Option<&MachineInstruction> {
        self.origins.get(&id).map(|at| &self.instructions[*at])
    }

    pub fn last_instruction_of(&self, block: BlockId) -> Option<&MachineInstruction> {
        self.instructions[self.blocks.get(&block)?.clone()].last()
    }

    /// The assembly, an instruction a line.
    pub fn listing(&self) -> String {
        self.instructions
            .iter()
            .map(|it| format!("{it}\n"))
            .collect()
    }
}

impl fmt::Display for MachineInstruction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.place, self.text)
    }
}
