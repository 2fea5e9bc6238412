//! Runs the `clang` rung on a pair with memory or calls.
//!
//! The model records each run as a script of memory contents and calls. Compiled code is run
//! against stubs that play the script, and must do just what the model did.

use super::Validation;
use super::compiled::{ClangResult, Miscompilation};
use crate::ir::{Body, FnAttributes, Function, Side, quoted};
use crate::rung::clang::{self, Declined, Departure, LEVELS, UnmetNeed};
use crate::rung::evidence::{Counterexample, Outcome, Rung, RungReport};
use crate::rung::model::ScriptedRun;

const SAMPLED_RUNS: usize = 48;

fn calls(function: &Function, name: &str) -> bool {
    function.calls().any(|(_, call)| {
        function
            .called(call)
            .is_some_and(|(callee, _)| callee.name == name)
    })
}

/// Whether the calls that compiled code makes to stubs are exactly the calls that the model sees in
/// the linked function.
fn has_same_events(original: &Function, linked: &Function) -> bool {
    let mut external = original.globals.iter().filter(|global| {
        let declaration = global.declaration.as_ref();
        declaration.is_some_and(|declaration| declaration.body == Body::Absent)
    });
    let is_stub_just_if_event = |name: &str| calls(linked, name) != clang::is_library(name);
    // The compiler may drop or move a call that has no side effect.
    let may_vanish =
        |attributes: FnAttributes| attributes.contains(FnAttributes::WRITES_NO_INACCESSIBLE);
    external.all(|callee| !calls(original, &callee.name) || is_stub_just_if_event(&callee.name))
        && linked.calls().all(|(_, call)| {
            call.linked().is_known_to_llvm || !may_vanish(call.linked().facts.fn_attributes)
        })
}

/// The report on `runs` runs that both compiled functions repeated, of which `differences` differ.
fn scripted_report(runs: u64, differences: u64, is_refuted: bool) -> RungReport {
    let inputs = RungReport::inputs_text(runs, false);
    let (outcome, detail) = if runs == 0 {
        let detail = "declined: no run was found that compiled code can repeat for both";
        (Outcome::Declined, detail.into())
    } else if differences == 0 {
        let detail =
            format!("no difference in results, memory or calls on {inputs} (blind to poison)");
        (Outcome::Agreed, detail)
    } else if is_refuted {
        let detail = format!("results, memory or calls differ on {differences} of {inputs}");
        (Outcome::Refuted, detail)
    } else {
        let detail = format!(
            "they differ on {differences} of {inputs}, on none of which the model found a violation"
        );
        (Outcome::Differed, detail)
    };
    RungReport::new(Rung::Clang, outcome, detail).counting(false, runs, differences)
}

impl Validation<'_> {
    pub(super) fn run_scripted(
        &mut self,
        code: &clang::Compiled<'_>,
    ) -> Result<ClangResult, Declined> {
        for side in Side::BOTH {
            let original = self.original.functions()[side];
            let linked = self.pair.functions()[side];
            // An inlined callee may bring globals that the compiled function's table lacks.
            if !has_same_events(original, linked) || !linked.globals.starts_with(&original.globals)
            {
                return Err(Declined::UnmetNeed(UnmetNeed::Callee));
            }
        }
        let runs = self.record_runs();
        let mut scripts = Vec::new();
        // For each script, the index of its run and its side.
        let mut origins = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            for side in Side::BOTH {
                if let Some(script) = &run.scripts[side] {
                    scripts.push((side, script));
                    origins.push((index, side));
                }
            }
        }

        // For each run and each side, whether compiled code has done what the model did.
        let mut is_repeated: Vec<[bool; 2]> = runs
            .iter()
            .map(|run| run.scripts.each_ref().map(Option::is_some))
            .collect();
        let mut miscompilations = Vec::new();
        for level in LEVELS {
            let mut first_mismatch = None;
            let departures = code.play(level, &scripts, &self.budget)?;
            for (&(index, side), departure) in origins.iter().zip(departures) {
                let Some(departure) = departure else { continue };
                is_repeated[index][side] = false;
                if first_mismatch.is_none()
                    && !matches!(departure, Departure::Unmapped | Departure::Hangs)
                {
                    let name = quoted(&self.pair.functions()[side].name);
                    let input = self.describe(&runs[index].candidate.input);
                    let text = format!("@{name} compiled at -{level} {departure}, for {input}");
                    first_mismatch = Some(text);
                }
            }
            if let Some(mismatch) = first_mismatch {
                if level == LEVELS[0] {
                    self.conflicts.push(mismatch);
                } else {
                    miscompilations.push(Miscompilation::by_optimiser(&mismatch));
                }
                break;
            }
        }

        // Where both functions repeated the model's runs, they differ just if those runs do.
        let repeated: Vec<&ScriptedRun> = runs
            .iter()
            .zip(is_repeated)
            .filter(|(_, sides)| *sides == [true; 2])
            .map(|(run, _)| run)
            .collect();
        let differing = Vec::from_iter(repeated.iter().filter(|run| run.shows_difference()));
        let violation = differing.iter().find(|run| run.is_violation);
        if let Some(run) = violation {
            self.confirm(Rung::Clang, run.candidate.clone());
        }
        let differences = differing.len() as u64;
        Ok(ClangResult {
            report: scripted_report(repeated.len() as u64, differences, violation.is_some()),
            miscompilations,
        })
    }

    /// The model's runs on the known counterexamples and on sampled inputs.
    fn record_runs(&self) -> Vec<ScriptedRun> {
        let known = self.counterexamples.iter().map(Counterexample::candidate);
        let global_counts = self
            .original
            .functions()
            .map(|function| function.globals.len());
        let budget = self
            .budget
            .share(self.smt.search.shares().compiled_expectations);
        self.model
            .scripted_runs(known.collect(), SAMPLED_RUNS, global_counts, &budget)
    }
}
