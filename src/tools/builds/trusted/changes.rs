//! Follows one function through a pipeline, and lists the passes that change it.

use super::dumps::{self, Dump};
use crate::frontend::input::{Case, Module, Versions};
use crate::ir::{Function, MemoryOp, quoted};
use crate::tools::builds::BuildError;
use crate::tools::builds::compilers::optimiser::{Optimiser, is_module};
use std::borrow::Cow;

/// The optimiser prints the whole module around each pass, so a module of more bytes than this is
/// first cut down to the function.
const LARGEST_WHOLE_MODULE: usize = 100_000;
/// How many bytes of the function's callees a module keeps when it is cut down.
const BYTES_FOR_CALLEES: usize = 40_000;

const LAST_PASS: &str = "the last pass";
/// Takes the place of a pass's name in the final change for a module that was cut down. That change
/// leads from the result for the smaller module to the result for the real one.
pub const WHOLE_MODULE: &str = "the run on the whole module";

/// A module before and after a pass that has changed the function, or something that it relies on.
#[derive(Clone)]
pub struct Change {
    pub pass: String,
    /// The change is not to the function itself, but to a callee or to the module around it.
    pub is_indirect: bool,
    pub before: String,
    pub after: String,
}

impl Change {
    /// Parses and pairs the two modules.
    pub fn versions(&self, function: &str, file: &str) -> Result<Versions, BuildError> {
        let read = |when: &str, text: &str| {
            Module::parse_comparable(&format!("{file} {when} {}", self.pass), text.as_bytes())
        };
        let before = read("before", &self.before)?;
        let after = read("after", &self.after)?;
        let has_allocas = |function: &Function| {
            let mut instructions = function.memory_instructions();
            instructions.any(|(_, instruction)| matches!(instruction.op, MemoryOp::Alloca { .. }))
        };
        let plain = Versions::new(&before, &after);
        // A simulation needs the loop's counters in registers.
        Ok(match plain.case(function).and_then(Case::pair) {
            Some(pair) if pair.has_cycle() && has_allocas(&pair.source) => {
                Versions::new(&before.promoted(), &after.promoted())
            }
            _ => plain,
        })
    }
}

/// The options that make LLVM print the module around each pass that runs on the function.
fn print_options(function: &str) -> Vec<String> {
    let options = [
        "-print-before-all",
        "-print-after-all",
        "-print-module-scope",
    ];
    let mut options = Vec::from(options.map(String::from));
    // The filter is a comma-separated list, and no argument can hold NUL.
    if !function.contains([',', '\0']) {
        options.push(format!("-filter-print-funcs={function}"));
    }
    options
}

/// Runs the optimiser on the text of a module, and returns the changes to `function` in order.
/// They end where the function is deleted.
///
/// `result`, if known, is what the optimiser makes of the whole module. The changes then lead to
/// it.
pub fn follow(
    optimiser: &Optimiser,
    module: &str,
    result: Option<&str>,
    function: &str,
    file: &str,
) -> Result<Vec<Change>, BuildError> {
    let name = quoted(function);
    let is_cut_down = module.len() > LARGEST_WHOLE_MODULE;
    let input = if is_cut_down {
        Cow::Owned(dumps::cut_down(module, &name, BYTES_FOR_CALLEES))
    } else {
        Cow::Borrowed(module)
    };
    let output = optimiser.run(&print_options(function), input.as_bytes(), file)?;
    let originals = dumps::defined_functions(&input);
    let fingerprint_of = |text: &str| dumps::fingerprint(text, &name, &originals);
    let Some(mut fingerprint) = fingerprint_of(&input) else {
        return Err(BuildError::Unfindable {
            file: file.into(),
            function: name,
        });
    };

    let stdout = String::from_utf8_lossy(&output.stdout);
    let mut dumps = dumps::split(&output.stderr);
    // The filter also cuts standard output down to the function, and then that is no module.
    if is_module(&stdout) {
        dumps.push(Dump {
            pass: LAST_PASS.into(),
            text: &stdout,
        });
    }
    let definition_in = |text: &str| dumps::bare_definition(text, &name);
    if dumps.iter().all(|dump| definition_in(dump.text).is_some()) {
        // No pass has deleted the function, so the dumps must lead to what the optimiser outputs.
        let last_dump = dumps.last().map_or(&*input, |dump| dump.text);
        let is_complete = match definition_in(&stdout) {
            Some(definition) => Some(definition) == definition_in(last_dump),
            None => result.is_some(),
        };
        if !is_complete {
            return Err(BuildError::NoListing { file: file.into() });
        }
    }
    if let Some(text) = result {
        if !is_cut_down {
            dumps.push(Dump {
                pass: LAST_PASS.into(),
                text,
            });
        } else if definition_in(text).is_some() {
            dumps.push(Dump {
                pass: WHOLE_MODULE.into(),
                text,
            });
        }
    }

    let mut changes = Vec::new();
    let mut before = &*input;
    for Dump { pass, text: after } in dumps {
        let next = if after == before {
            Some(fingerprint)
        } else {
            fingerprint_of(after)
        };
        let is_change = match next {
            Some(next) => next != fingerprint,
            None => !dumps::is_discardable(before, &name),
        };
        if is_change {
            let is_indirect = pass == WHOLE_MODULE
                || next.is_some_and(|next| next.function == fingerprint.function);
            changes.push(Change {
                pass,
                is_indirect,
                before: before.into(),
                after: after.into(),
            });
        }
        let Some(next) = next else { break };
        before = after;
        fingerprint = next;
    }
    Ok(changes)
}
