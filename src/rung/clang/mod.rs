//! The `clang` rung: compiles the user's text with clang, and runs it in a child process.
//!
//! It compiles the text and not `ir`, so it also checks the lowering that the other rungs share.
//!
//! 1. `host` decides whether the host can run the pair at all.
//! 2. `build_cache` appends a wrapper for each function (`wrappers`), and compiles the module into
//!    a shared library at each of [`LEVELS`]. `stubs` defines what the module only declares.
//! 3. One fixed C program, `driver.c`, loads the libraries and calls the wrappers. It runs a list
//!    of inputs ([`Compiled::table`]), every input ([`Compiled::sweep`]) or, for a pair with
//!    memory or calls, runs that the model has written down (`scripts`).
//!
//! [`bytes`] runs machine code that the user has compiled, in the place of all three steps.
//! `departures` lists known miscompilations, and [`repro`] writes a stand-alone reproducer.

mod build_cache;
pub mod bytes;
mod departures;
mod host;
pub mod repro;
mod scripts;
mod stubs;
mod wrappers;

pub use build_cache::BuildCache;
pub use departures::known_miscompilation;
pub use host::{UnmetNeed, foreign_platform};
pub use scripts::Departure;
pub use stubs::is_library;

use super::evidence::{Input, Rung};
use super::process::{self, MissingProgram, RunError};
use crate::ir::{Function, Module, Pair};
use crate::runtime::budget::Budget;
use dashu_int::UBig;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use tempfile::TempDir;

/// The optimisation levels at which each module is compiled.
pub const LEVELS: [&str; 2] = ["O0", "O2"];
/// The most bits of input for which every input is run.
const MAX_SWEPT_BITS: u32 = 36;
/// How many inputs of a sweep cost one step of a budget.
const INPUTS_PER_STEP: u64 = 64;

/// How a call ended, as `driver.c` numbers it.
mod status {
    pub const RETURNED: u64 = 0;
    pub const TRAPPED: u64 = 1;
    pub const HUNG: u64 = 2;
    // These arise only in `scripts.c`.
    pub const OTHER_CALL: u64 = 3;
    pub const NO_CALL: u64 = 4;
    pub const UNMAPPED: u64 = 5;
}

/// Why this rung did not run a pair.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Declined {
    /// The module would run more than the functions under test, or may not suit the processor.
    #[error("{0}")]
    UnsafeToRun(String),
    #[error(transparent)]
    UnmetNeed(UnmetNeed),
    /// clang or the driver failed. Holds what failed, and its error message.
    #[error("{0}: {1}")]
    Failed(&'static str, String),
    #[error(transparent)]
    RunError(#[from] RunError),
    #[error(transparent)]
    Missing(#[from] MissingProgram),
    /// With the callee.
    #[error("no script can play {0}")]
    Unscripted(String),
}

impl Declined {
    fn failed(what: &'static str, stderr: &str) -> Declined {
        let cause = stderr
            .lines()
            .find_map(|line| line.split_once("error: "))
            .map_or("it crashed", |(_, cause)| cause);
        // `Cannot select` goes on with addresses, which change from run to run.
        Declined::Failed(what, cause.split(": 0x").next().unwrap_or(cause).into())
    }
}

/// How one compiled function ended on one input.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// With the bits of each lane of the result.
    Returned(Vec<UBig>),
    Trapped,
    Hung,
}

/// The endings on one input: for each of [`LEVELS`], the source's and then the target's.
pub struct Row(pub [[Ending; 2]; 2]);

impl Row {
    /// Whether the two functions differ at some level. A hang does not count, since the function
    /// may only be slow.
    pub fn differs(&self) -> bool {
        self.0
            .iter()
            .any(|[src, tgt]| src != tgt && *src != Ending::Hung && *tgt != Ending::Hung)
    }
}

/// The result of running every input.
pub struct Sweep {
    pub inputs: u64,
    /// On how many inputs the source and the target differ.
    pub differences: u64,
    /// The first few of those.
    pub examples: Vec<Input>,
}

/// A pair that is ready to run.
pub struct Compiled<'p> {
    pair: &'p Pair,
    /// The folder that holds the driver.
    driver: Arc<TempDir>,
    /// The source and then the target.
    functions: [CompiledFunction; 2],
}

struct CompiledFunction {
    /// The folder that holds its module's library for each level.
    libraries: Arc<TempDir>,
    /// The symbol of its wrapper.
    wrapper: String,
}

/// One run of the driver. `driver.c` describes its arguments and the formats of its data.
struct DriverRun<'a> {
    mode: &'a str,
    input_words: usize,
    result_words: usize,
    /// The library and the symbol of each function to load.
    functions: Vec<(PathBuf, String)>,
    stdin: &'a [u64],
}

/// Finds clang. `setting` is the value of `--clang`.
pub fn locate(setting: Option<&Path>) -> Result<PathBuf, MissingProgram> {
    let remedy = "install clang 22, or name it with --clang";
    process::locate(Rung::Clang, setting, &["clang-22", "clang"], remedy)
}

/// The input that has this number in a sweep. The first lane takes the lowest bits of the number.
pub fn numbered_input(widths: &[u32], mut number: u64) -> Input {
    let mut input = Input::new();
    for width in widths {
        input.push((number & ((1 << width) - 1)).into());
        number >>= width;
    }
    input
}

impl<'p> Compiled<'p> {
    pub fn new(
        clang: &Path,
        build_cache: &BuildCache,
        pair: &'p Pair,
        budget: &Budget,
    ) -> Result<Compiled<'p>, Declined> {
        if let Some(need) = foreign_platform(pair) {
            return Err(Declined::UnmetNeed(need));
        }
        let compile = |function: &Function, module: &Arc<Module>| {
            let index = module
                .functions
                .iter()
                .position(|member| member.name == function.name)
                .expect("a function is in its module");
            let libraries = build_cache.libraries(clang, module, budget);
            libraries.map(|libraries| CompiledFunction {
                libraries,
                wrapper: wrappers::symbol(index),
            })
        };
        let functions = [
            compile(&pair.source, &pair.source_module)?,
            compile(&pair.target, &pair.target_module)?,
        ];
        let driver = build_cache.driver(clang, budget)?;
        Ok(Compiled {
            pair,
            driver,
            functions,
        })
    }

    /// Runs both functions at both levels, and gives a row for each input. If too many calls hang,
    /// the later rows are missing.
    pub fn table(&self, inputs: &[Input], budget: &Budget) -> Result<Vec<Row>, Declined> {
        let mut stdin = Vec::new();
        for input in inputs {
            stdin.extend(wrappers::input_words(&self.pair.source, input));
            // The driver reads one extra word, so that no input is empty.
            stdin.push(0);
        }
        let output = self.run_wrappers("table", &LEVELS, &stdin, budget)?;
        let widths = self.pair.source.result.lanes();
        let ending_words = 1 + wrappers::total_words(&widths);
        let row = |words: &[u64]| {
            let ending = |index: usize| parse_ending(&words[index * ending_words..], &widths);
            Row([[ending(0), ending(1)], [ending(2), ending(3)]])
        };
        Ok(output.chunks_exact(4 * ending_words).map(row).collect())
    }

    /// Runs every input at these levels. Returns `None` if there are too many for the budget, or if
    /// the driver fails or gives up.
    pub fn sweep(&self, levels: &[&str], budget: &Budget) -> Option<Sweep> {
        let widths = self.pair.source.input_lanes();
        let bits: u32 = widths.iter().sum();
        if bits > MAX_SWEPT_BITS {
            return None;
        }
        let inputs = 1 << bits;
        // A budget of steps is charged in advance, so that the result does not depend on the clock.
        let allowed_microseconds = if budget.is_counted() {
            let steps = inputs / INPUTS_PER_STEP;
            if steps >= budget.left() {
                return None;
            }
            budget.spend(steps).ok()?;
            u64::MAX
        } else {
            budget.left()
        };
        let mut stdin = vec![allowed_microseconds];
        stdin.extend(widths.iter().map(|width| u64::from(*width)));
        let output = self.run_wrappers("sweep", levels, &stdin, budget).ok()?;
        let (&differences, numbers) = output.split_first()?;
        let examples = numbers
            .iter()
            .map(|number| numbered_input(&widths, *number))
            .collect();
        Some(Sweep {
            inputs,
            differences,
            examples,
        })
    }

    /// Runs the driver on the wrappers of the source and the target at each of `levels`.
    fn run_wrappers(
        &self,
        mode: &str,
        levels: &[&str],
        stdin: &[u64],
        budget: &Budget,
    ) -> Result<Vec<u64>, Declined> {
        let mut functions = Vec::new();
        for level in levels {
            for function in &self.functions {
                functions.push((
                    function.libraries.path().join(level),
                    function.wrapper.clone(),
                ));
            }
        }
        let run = DriverRun {
            mode,
            input_words: wrappers::total_words(&self.pair.source.input_lanes()),
            result_words: wrappers::total_words(&self.pair.source.result.lanes()),
            functions,
            stdin,
        };
        self.run_driver(run, budget)
    }

    /// Returns the words that the driver writes.
    fn run_driver(&self, run: DriverRun<'_>, budget: &Budget) -> Result<Vec<u64>, Declined> {
        let mut command = Command::new(self.driver.path().join("driver"));
        command.arg(run.mode);
        command.args([run.input_words.to_string(), run.result_words.to_string()]);
        for (library, symbol) in run.functions {
            command.arg(library).arg(symbol);
        }
        let stdin: Vec<u8> = run
            .stdin
            .iter()
            .flat_map(|word| word.to_ne_bytes())
            .collect();
        let output = process::run(&mut command, &stdin, budget.external_timeout())?;
        if !output.status.success() {
            return Err(Declined::failed(
                "the compiled code cannot be run",
                &output.stderr,
            ));
        }
        let (words, _) = output.stdout.as_chunks();
        Ok(words
            .iter()
            .map(|bytes| u64::from_ne_bytes(*bytes))
            .collect())
    }
}

/// Parses a status, followed by a result whose lanes have these widths.
fn parse_ending(words: &[u64], widths: &[u32]) -> Ending {
    match words[0] {
        status::RETURNED => {
            let mut rest = &words[1..];
            let lanes = widths
                .iter()
                .filter_map(|width| rest.split_off(..wrappers::words(*width)));
            Ending::Returned(lanes.map(UBig::from_words).collect())
        }
        status::TRAPPED => Ending::Trapped,
        _ => Ending::Hung,
    }
}
