//! Starts `monitor.c` for a processor, and sends it commands.

use crate::ir::machine::{Processor, Register};
use crate::rung::clang::{self, BuildCache, Declined};
use crate::rung::evidence::Rung;
use crate::rung::process::{self, RunError};
use crate::runtime::budget::Budget;
use std::collections::BTreeSet;
use std::io::{BufWriter, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use tempfile::TempDir;

const PAGE: u64 = 1 << 12;

/// The commands of `monitor.c`, in its order.
#[derive(Clone, Copy)]
enum Order {
    Map,
    MakeCode,
    Write,
    Read,
    ThreadPointer,
    Run,
}

/// Why the code has stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    IllegalInstruction,
    Breakpoint,
    BadAddress,
    DivideError,
    OutOfTime,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registers {
    pub counter: u64,
    /// RFLAGS or PSTATE.
    pub flags: u64,
    pub general: [u64; 32],
    /// The low and the high 128 bits.
    pub vector: [[u128; 2]; 32],
}

impl Registers {
    /// The low 128 bits.
    pub fn get(&self, register: Register) -> u128 {
        match register {
            Register::General(at) => self.general[usize::from(at)].into(),
            Register::Vector(at) => self.vector[usize::from(at)][0],
        }
    }

    pub fn set(&mut self, register: Register, bits: u128) {
        match register {
            Register::General(at) => self.general[usize::from(at)] = bits as u64,
            Register::Vector(at) => self.vector[usize::from(at)][0] = bits,
        }
    }
}

/// What it takes to start a monitor.
pub struct Runner {
    pub processor: Processor,
    /// It holds the program `monitor`.
    folder: Arc<TempDir>,
    emulator: Option<PathBuf>,
}

/// Whether the host has every instruction that is lifted for `processor`.
fn is_native(processor: Processor) -> bool {
    #[cfg(target_arch = "x86_64")]
    let has_all = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("movbe");
    #[cfg(not(target_arch = "x86_64"))]
    let has_all = true;
    has_all && processor.architecture() == std::env::consts::ARCH
}

impl Runner {
    /// `clang` is the value of `--clang`.
    pub fn new(
        processor: Processor,
        clang: Option<&Path>,
        cache: &BuildCache,
        budget: &Budget,
    ) -> Result<Runner, Declined> {
        let name = format!("qemu-{}", processor.architecture());
        let emulator = (!is_native(processor))
            .then(|| process::locate(Rung::Clang, None, &[&name], "install qemu-user"));
        Ok(Runner {
            processor,
            emulator: emulator.transpose()?,
            folder: cache.monitor(&clang::locate(clang)?, processor, budget)?,
        })
    }

    pub fn start(&self) -> Result<Monitor, RunError> {
        let program = self.folder.path().join("monitor");
        let mut command = Command::new(self.emulator.as_ref().unwrap_or(&program));
        if self.emulator.is_some() {
            // The default for AArch64 has pointer authentication, which changes return addresses.
            let cpu = if self.processor == Processor::X86_64 {
                "max"
            } else {
                "neoverse-n1"
            };
            command.args(["-cpu", cpu]).arg(&program);
        }
        command.env_clear().current_dir(self.folder.path());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .expect("both are pipes");
        let mut monitor = Monitor {
            child,
            input: BufWriter::new(input),
            output,
            pages: BTreeSet::new(),
            code: BTreeSet::new(),
            registers: Registers::default(),
        };
        monitor.wait()?;
        Ok(monitor)
    }
}

pub struct Monitor {
    child: Child,
    input: BufWriter<ChildStdin>,
    output: ChildStdout,
    /// The numbers of the pages that are mapped, and of those among them that hold code.
    pages: BTreeSet<u64>,
    code: BTreeSet<u64>,
    pub registers: Registers,
}

fn pages_of(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE..range.end.div_ceil(PAGE)
}

impl Monitor {
    fn send(&mut self, order: Order, address: u64, size: u64) -> Result<(), RunError> {
        Ok(self.input.write_all(
            [order as u64, address, size]
                .map(u64::to_le_bytes)
                .as_flattened(),
        )?)
    }

    fn receive(&mut self, size: usize) -> Result<Vec<u8>, RunError> {
        let mut bytes = vec![0; size];
        let sent = self.input.flush();
        sent.and_then(|()| self.output.read_exact(&mut bytes))
            .map_err(|_| RunError::System("its process has ended".into()))?;
        Ok(bytes)
    }

    /// Maps zeros wherever nothing is mapped yet.
    pub fn map(&mut self, range: Range<u64>) -> Result<(), RunError> {
        let new = Vec::from_iter(pages_of(&range).filter(|it| self.pages.insert(*it)));
        new.chunk_by(|page, next| page + 1 == *next)
            .try_for_each(|run| self.send(Order::Map, run[0] * PAGE, run.len() as u64 * PAGE))
    }

    pub fn make_code(&mut self, range: Range<u64>) -> Result<(), RunError> {
        let pages = pages_of(&range);
        self.code.extend(pages.clone());
        self.send(
            Order::MakeCode,
            pages.start * PAGE,
            (pages.end - pages.start) * PAGE,
        )
    }

    /// Whether these bytes can be read and written.
    pub fn has_data_at(&self, address: u64, size: u64) -> bool {
        let is_data = |page: u64| self.pages.contains(&page) && !self.code.contains(&page);
        size == 0
            || address
                .checked_add(size)
                .is_some_and(|end| pages_of(&(address..end)).all(is_data))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), RunError> {
        self.send(Order::Write, address, bytes.len() as u64)?;
        Ok(self.input.write_all(bytes)?)
    }

    pub fn read(&mut self, address: u64, size: u64) -> Result<Vec<u8>, RunError> {
        self.send(Order::Read, address, size)?;
        self.receive(size as usize)
    }

    pub fn set_thread_pointer(&mut self, address: u64) -> Result<(), RunError> {
        self.send(Order::ThreadPointer, address, 0)
    }

    /// Runs from [`Self::registers`], and leaves them as they are at the stop.
    pub fn run(&mut self) -> Result<Stop, RunError> {
        self.send(Order::Run, 0, 0)?;
        let Registers {
            counter,
            flags,
            general,
            vector,
        } = &self.registers;
        self.input
            .write_all([0, *counter, *flags].map(u64::to_le_bytes).as_flattened())?;
        self.input
            .write_all(general.map(u64::to_le_bytes).as_flattened())?;
        self.input.write_all(
            vector
                .map(|it| it.map(u128::to_le_bytes))
                .as_flattened()
                .as_flattened(),
        )?;
        self.wait()
    }

    fn wait(&mut self) -> Result<Stop, RunError> {
        let bytes = self.receive(8 * (3 + 32 + 32 * 4))?;
        let word = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        let half = |at: usize| u128::from(word(35 + 2 * at)) | u128::from(word(36 + 2 * at)) << 64;
        self.registers = Registers {
            counter: word(1),
            flags: word(2),
            general: std::array::from_fn(|at| word(3 + at)),
            vector: std::array::from_fn(|at| [half(2 * at), half(2 * at + 1)]),
        };
        Ok(match word(0) {
            4 => Stop::IllegalInstruction,
            5 => Stop::Breakpoint,
            8 => Stop::DivideError,
            26 => Stop::OutOfTime,
            _ => Stop::BadAddress,
        })
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        _ = self.input.flush();
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
