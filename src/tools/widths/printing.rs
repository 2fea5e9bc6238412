//! A variant of a pair is printed and read back, so it is faithful only if printing loses nothing.

use crate::frontend::input::Case;
use crate::ir::{Function, Pair};

/// Whether the pair can be printed without loss. Printing drops metadata and linkage, and makes one
/// module of two.
pub fn survives_printing(case: &Case, pair: &Pair) -> bool {
    let all = |pair: &Pair| -> Vec<Function> {
        let both = [
            pair.source_module.with_callees(&pair.source),
            pair.target_module.with_callees(&pair.target),
        ];
        both.into_iter()
            .flatten()
            .map(|function| Function {
                inert: Vec::new(),
                ..function.clone()
            })
            .collect()
    };
    if !pair.has_memory_or_calls() {
        return pair.functions().iter().all(|function| {
            function.approximations.is_empty() && !function.platform.has_extra_nans
        });
    }
    case.rewritten(&pair.functions().map(Function::clone))
        .as_ref()
        .and_then(Case::pair)
        .is_some_and(|read| {
            let before = all(pair);
            let after = all(read);
            before.len() == after.len()
                && before
                    .iter()
                    .zip(&after)
                    .all(|(old, new)| old.is_identical_to(new))
        })
}
