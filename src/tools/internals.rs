//! What this project's tests and benchmarks need beyond the API. It may change in any release.

pub use super::battery::FILES as BATTERY_FILES;
pub use crate::frontend::llvm::constructs;
pub use crate::ir::Op;
pub use crate::rung::smt::Encodings;
pub use crate::solver::terms::language::Expression;

use crate::proof;
use crate::rung::clang;
use crate::search;
use crate::{Case, Options, Report};
use std::sync::Arc;

pub fn without_identity_shortcut(options: Options) -> Options {
    Options {
        trust_identity: false,
        ..options
    }
}

pub fn without_simplification(options: Options) -> Options {
    Options {
        simplify: false,
        ..options
    }
}

/// Checks `case` with `encodings` in place of the built-in encodings of the `smt` rung.
pub fn check_with_encodings(case: &Case, options: &Options, encodings: &Arc<Encodings>) -> Report {
    let faults = proof::PlantedFaults {
        encodings: Some(encodings.clone()),
        ..Default::default()
    };
    search::check_with_faults(case, options, &faults)
}

/// The source against itself, and the target against itself.
pub fn each_against_itself(case: &Case) -> Vec<Case> {
    let functions = case.pair().into_iter().flat_map(|pair| pair.functions());
    functions
        .filter_map(|function| crate::tools::reduce::case_of(&case.file, function, function))
        .collect()
}

/// Whether LLVM can read the text and run the passes on it.
pub fn run_passes(text: &str, pipeline: &str) -> bool {
    crate::frontend::llvm::optimise(text, pipeline).is_ok()
}

/// Builds the terms of both functions, and returns how many there are.
pub fn encode(case: &Case, options: &Options) -> Option<usize> {
    proof::Linked::of(case.pair()?)
        .smt(search::setup(options))
        .term_count(&options.new_budget())
        .ok()
}

/// Runs the model on the whole domain, and returns the number of plain inputs.
pub fn enumerate(case: &Case, options: &Options) -> Option<u64> {
    let linked = proof::Linked::of(case.pair()?);
    let model = linked.model(options);
    let result = model.enumerate(1, options.threads, &options.new_budget())?;
    Some(result.inputs)
}

/// Runs the code compiled at -O2 on every input, and returns their number.
pub fn sweep_optimised(case: &Case, options: &Options) -> Option<u64> {
    let program = clang::locate(options.clang.as_deref()).ok()?;
    let budget = options.new_budget();
    let code = clang::Compiled::new(&program, &options.build_cache, case.pair()?, &budget).ok()?;
    Some(code.sweep(&clang::LEVELS[1..], &budget)?.inputs)
}
