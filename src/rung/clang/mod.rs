//! The `clang` rung: compiles the user's own text and runs it in a child process.

mod build_cache;
mod departures;
pub mod repro;
mod scripts;
mod stubs;
mod wrappers;

pub use build_cache::BuildCache;
pub use departures::known_departure;
pub use scripts::Departure;
pub use stubs::is_library;

use super::evidence::{Input, Rung};
use super::process::{self, MissingProgram, RunError};
use crate::ir::{Format, Function, Module, Pair, Scalar, Type, VectorOp};
use crate::runtime::budget::Budget;
use dashu_int::UBig;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use tempfile::TempDir;

pub const LEVELS: [&str; 2] = ["O0", "O2"];
/// The most bits of input that are ever swept.
const MOST_SWEPT_BITS: u32 = 36;
/// About how many inputs are swept in one step of a budget.
const INPUTS_PER_STEP: u64 = 64;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Declined {
    #[error("{0}")]
    Hazard(String),
    #[error(transparent)]
    Foreign(Foreign),
    #[error("{0}: {1}")]
    Failed(&'static str, String),
    #[error(transparent)]
    RunError(#[from] RunError),
}

/// What a pair may need, and compiled code does not have.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize, thiserror::Error)]
pub enum Foreign {
    #[error("compiled code has no scalable vectors here")]
    ScalableVectors,
    #[error("compiled code has another byte order here")]
    ByteOrder,
    #[error("compiled code does not flush denormals here")]
    Denormals,
    #[error("compiled code has another data layout here")]
    Layout,
    #[error(
        "compiled code is given only plain globals, and callees that are named, take fixed arguments and have effects"
    )]
    Callee,
    #[error("a program is written only for a pair without memory and calls")]
    MemoryOrCalls,
}

impl Declined {
    fn failed(what: &'static str, stderr: &str) -> Declined {
        let cause = stderr
            .lines()
            .find_map(|line| line.split_once("error: "))
            .map_or("it crashed", |(_, cause)| cause);
        // What the backend cannot select, it prints with addresses that change from run to run.
        Declined::Failed(what, cause.split(": 0x").next().unwrap_or(cause).into())
    }
}

/// How one compiled function ended on one input.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Returned(Vec<UBig>),
    Trapped,
    Hung,
}

/// For each level, the source's ending and the target's.
pub struct Row(pub [[Ending; 2]; 2]);

impl Row {
    /// A function that hangs may only be slow.
    pub fn differs(&self) -> bool {
        self.0
            .iter()
            .any(|level| level[0] != level[1] && !level.contains(&Ending::Hung))
    }
}

/// The result of running every input.
pub struct Sweep {
    pub inputs: u64,
    pub differences: u64,
    pub examples: Vec<Input>,
}

/// A pair that is ready to run.
pub struct Compiled<'p> {
    pair: &'p Pair,
    driver: Arc<TempDir>,
    /// For the source and for the target, the folder of its libraries and the symbol of its wrapper.
    functions: Vec<(Arc<TempDir>, String)>,
}

pub fn locate(setting: Option<&Path>) -> Result<PathBuf, MissingProgram> {
    process::locate(
        Rung::Clang,
        setting,
        &["clang-22", "clang"],
        "install clang 22, or name it with --clang",
    )
}

/// What the pair depends on, and this machine lacks. clang would put its own byte order in place in silence.
pub fn foreign_platform(pair: &Pair) -> Option<Foreign> {
    foreign_to(&pair.source, &pair.source_module)
        .or_else(|| foreign_to(&pair.target, &pair.target_module))
}

fn foreign_to(function: &Function, module: &Module) -> Option<Foreign> {
    let platform = &function.platform;
    if let Some(foreign) = function
        .has_memory_or_calls()
        .then(|| stubs::foreign_to(function, module, &[]))
        .flatten()
    {
        Some(foreign)
    } else if function.uses_vscale() {
        Some(Foreign::ScalableVectors)
    } else if platform.big_endian != cfg!(target_endian = "big")
        && function.has_vector_op(VectorOp::Reshape)
    {
        Some(Foreign::ByteOrder)
    } else {
        (platform.may_flush() && function.has_floats()).then_some(Foreign::Denormals)
    }
}

/// An older libgcc cannot convert to `bfloat`. It still goes first, since compiler-rt misrounds some `fp128` quotients.
fn libraries_for<'f>(functions: impl IntoIterator<Item = &'f Function>) -> &'static [&'static str] {
    let floats: Vec<&Function> = functions
        .into_iter()
        .filter(|own| own.has_floats())
        .collect();
    let has_bfloat = |own: &&Function| {
        own.values.iter().any(|value| {
            value
                .ty
                .has_part(&|part| *part == Type::Float(Format::BFloat))
        })
    };
    match floats.iter().any(has_bfloat) {
        true => &["-lm", "-lgcc", "--rtlib=compiler-rt"],
        false if floats.is_empty() => &[],
        false => &["-lm"],
    }
}

fn input_words(function: &Function, input: &[Scalar]) -> Vec<u64> {
    let padded = |(width, lane): (u32, &Scalar)| {
        let own = lane
            .int()
            .map_or(Vec::new(), |bits| bits.as_words().to_vec());
        own.into_iter()
            .chain(std::iter::repeat(0))
            .take(wrappers::words(width))
    };
    function
        .input_lanes()
        .into_iter()
        .zip(input)
        .flat_map(padded)
        .collect()
}

/// The input of this number, in the order of a sweep.
pub fn numbered_input(widths: &[u32], mut number: u64) -> Input {
    let lane = |width: &u32| {
        let bits = number & ((1 << width) - 1);
        number >>= width;
        bits.into()
    };
    widths.iter().map(lane).collect()
}

impl<'p> Compiled<'p> {
    pub fn new(
        clang: &Path,
        build_cache: &BuildCache,
        pair: &'p Pair,
        budget: &Budget,
    ) -> Result<Compiled<'p>, Declined> {
        foreign_platform(pair).map_or(Ok(()), |what| Err(Declined::Foreign(what)))?;
        let mut functions = Vec::new();
        for (function, module) in [
            (&pair.source, &pair.source_module),
            (&pair.target, &pair.target_module),
        ] {
            let number = module
                .functions
                .iter()
                .position(|own| own.name == function.name)
                .expect("a function is in its module");
            functions.push((
                build_cache.libraries(clang, module, budget)?,
                wrappers::symbol(number),
            ));
        }
        Ok(Compiled {
            pair,
            driver: build_cache.driver(clang, budget)?,
            functions,
        })
    }

    fn drive(
        &self,
        mode: &str,
        levels: &[&str],
        words: &[u64],
        budget: &Budget,
    ) -> Result<Vec<u64>, Declined> {
        let size = |lanes: Vec<u32>| {
            lanes
                .into_iter()
                .map(wrappers::words)
                .sum::<usize>()
                .to_string()
        };
        let symbols = levels.iter().flat_map(|level| {
            self.functions
                .iter()
                .map(move |(folder, symbol)| (folder.path().join(level), symbol.clone()))
        });
        self.run_driver(
            [
                mode,
                &size(self.pair.source.input_lanes()),
                &size(self.pair.source.result.lanes()),
            ],
            symbols,
            words,
            budget,
        )
    }

    fn run_driver(
        &self,
        arguments: [&str; 3],
        symbols: impl Iterator<Item = (PathBuf, String)>,
        words: &[u64],
        budget: &Budget,
    ) -> Result<Vec<u64>, Declined> {
        let mut command = Command::new(self.driver.path().join("driver"));
        command.args(arguments);
        symbols.for_each(|(library, symbol)| _ = command.arg(library).arg(symbol));
        let output = process::run(
            &mut command,
            &words
                .iter()
                .flat_map(|word| word.to_ne_bytes())
                .collect::<Vec<u8>>(),
            budget.patience(),
        )?;
        if !output.status.success() {
            return Err(Declined::failed(
                "the compiled code cannot be run",
                &output.stderr,
            ));
        }
        Ok(output
            .stdout
            .as_chunks()
            .0
            .iter()
            .map(|bytes| u64::from_ne_bytes(*bytes))
            .collect())
    }

    /// A row for each input, or for the first of them if too many hang.
    pub fn table(&self, inputs: &[Input], budget: &Budget) -> Result<Vec<Row>, Declined> {
        let words = inputs
            .iter()
            .flat_map(|input| input_words(&self.pair.source, input).into_iter().chain([0]));
        let output = self.drive("table", &LEVELS, &words.collect::<Vec<u64>>(), budget)?;
        let sizes: Vec<usize> = self
            .pair
            .source
            .result
            .lanes()
            .into_iter()
            .map(wrappers::words)
            .collect();
        let size: usize = 1 + sizes.iter().sum::<usize>();
        let ending = |words: &[u64]| {
            let mut rest = &words[1..];
            match words[0] {
                0 => Ending::Returned(
                    sizes
                        .iter()
                        .filter_map(|size| rest.split_off(..*size))
                        .map(UBig::from_words)
                        .collect(),
                ),
                1 => Ending::Trapped,
                _ => Ending::Hung,
            }
        };
        Ok(output
            .chunks_exact(4 * size)
            .map(|row| {
                Row([[0, 1], [2, 3]].map(|level| level.map(|at| ending(&row[at * size..][..size]))))
            })
            .collect())
    }

    /// Runs every input, unless the budget is too small for that.
    pub fn sweep(&self, levels: &[&str], budget: &Budget) -> Option<Sweep> {
        let widths = self.pair.source.input_lanes();
        let inputs = Some(widths.iter().sum::<u32>())
            .filter(|bits| *bits <= MOST_SWEPT_BITS)
            .map(|bits| 1 << bits)?;
        if budget.is_counted() {
            (inputs / INPUTS_PER_STEP < budget.left())
                .then(|| budget.spend(inputs / INPUTS_PER_STEP))?
                .ok()?;
        }
        let allowed = if budget.is_counted() {
            u64::MAX
        } else {
            budget.left()
        };
        let words: Vec<u64> = [allowed]
            .into_iter()
            .chain(widths.iter().map(|width| u64::from(*width)))
            .collect();
        let output = self.drive("sweep", levels, &words, budget).ok()?;
        let (differences, examples) = output.split_first()?;
        Some(Sweep {
            inputs,
            differences: *differences,
            examples: examples
                .iter()
                .map(|number| numbered_input(&widths, *number))
                .collect(),
        })
    }
}
