//! Holds compiled code with memory and calls against the model's runs, and the target against the source's.

use super::climb::Climb;
use super::compiled::{Compiled, Finding};
use crate::ir::{Body, FnAttributes, Function, quoted};
use crate::rung::clang::{self, Declined, Departure, Foreign, LEVELS};
use crate::rung::evidence::script::Script;
use crate::rung::evidence::{Candidate, Outcome, Rung, RungReport};
use crate::rung::model::ScriptedRun;
use std::path::Path;

const SAMPLED_WORLDS: usize = 48;

/// Whether the calls that compiled code makes of stubs are just the events of the linked function.
fn has_same_events(original: &Function, linked: &Function) -> bool {
    let stays = |name: &str| {
        linked
            .calls()
            .any(|(_, call)| linked.called(call).is_some_and(|(own, _)| own.name == name))
    };
    let mut declared = original.globals.iter().filter(|own| {
        own.declaration
            .as_ref()
            .is_some_and(|own| own.body == Body::MissingProgram)
    });
    let is_called = |name: &str| {
        original.calls().any(|(_, call)| {
            original
                .called(call)
                .is_some_and(|(own, _)| own.name == name)
        })
    };
    // The compiler may drop or move a call that has no effect of its own.
    let may_vanish = |facts: FnAttributes| facts.contains(FnAttributes::WRITES_NO_HIDDEN);
    declared.all(|own| !is_called(&own.name) || stays(&own.name) != clang::is_library(&own.name))
        && linked.calls().all(|(_, call)| {
            call.linked().is_known_to_llvm || !may_vanish(call.linked().facts.fn_attributes)
        })
}

impl Climb<'_> {
    pub fn play_scripts(&mut self, program: &Path) -> Result<Compiled, Declined> {
        let code = clang::Compiled::new(
            program,
            &self.options.build_cache,
            self.original,
            &self.budget,
        )?;
        let mut functions = self
            .original
            .functions()
            .into_iter()
            .zip(self.pair.functions());
        // One that has been followed into may bring globals that the compiled function's own table lacks.
        if !functions.all(|(own, linked)| {
            has_same_events(own, linked) && linked.globals.starts_with(&own.globals)
        }) {
            return Err(Declined::Foreign(Foreign::Callee));
        }
        let known = self.counterexamples.iter().map(|own| Candidate {
            environment: own.environment.clone(),
            ..own.input.clone().into()
        });
        let tables = self.original.functions().map(|own| own.globals.len());
        let scripted_runs = self.model.scripted_runs(
            known.collect(),
            SAMPLED_WORLDS,
            tables,
            &self.budget.slice(self.budget.left() / 2),
        );
        let own = scripted_runs.iter().flat_map(|own| {
            (0..2).filter_map(move |side| Some((own, side, own.scripts[side].as_ref()?)))
        });
        let own: Vec<(&ScriptedRun, usize, &Script)> = own.collect();
        let scripts: Vec<(usize, &Script)> = own
            .iter()
            .map(|(_, side, script)| (*side, *script))
            .collect();
        let mut findings = Vec::new();
        let mut kept = vec![true; own.len()];
        for level in LEVELS {
            let departures = code.play(level, &scripts, &self.budget)?;
            kept.iter_mut()
                .zip(&departures)
                .for_each(|(kept, own)| *kept &= own.is_none());
            let mut departed = own
                .iter()
                .zip(departures)
                .filter_map(|(own, departure)| Some((own, departure?)));
            if let Some(((rehearsal, side, _), departure)) =
                departed.find(|(_, own)| !matches!(own, Departure::Unmapped | Departure::Hangs))
            {
                let (name, input) = (
                    quoted(&self.pair.functions()[*side].name),
                    self.describe(&rehearsal.candidate.input),
                );
                let text = format!("@{name} compiled at -{level} {departure}, for {input}");
                match level == LEVELS[0] {
                    true => self.conflicts.push(text),
                    false => findings.push(Finding {
                        text: format!("LLVM miscompiles it: {text}, as it does at -O0"),
                        is_known: false,
                    }),
                }
                break;
            }
        }
        // Where each did just what the model did, they differ where the model's runs do.
        let both = own
            .windows(2)
            .zip(kept.windows(2))
            .filter(|(own, kept)| std::ptr::eq(own[0].0, own[1].0) && *kept == [true; 2]);
        let both: Vec<&ScriptedRun> = both.map(|(own, _)| own[0].0).collect();
        let differing: Vec<&&ScriptedRun> =
            both.iter().filter(|own| own.shows_difference()).collect();
        let (run, differences) = (
            RungReport::inputs_text(both.len() as u64, false),
            differing.len() as u64,
        );
        let violation = differing
            .iter()
            .find(|own| own.is_violation)
            .map(|own| own.candidate.clone());
        let (outcome, detail) = match (differences, &violation) {
            _ if both.is_empty() => (
                Outcome::Declined,
                "declined: no run was found that compiled code can repeat for both".into(),
            ),
            (0, _) => (
                Outcome::Agreed,
                format!("no difference in results, memory or calls on {run} (blind to poison)"),
            ),
            (_, Some(_)) => (
                Outcome::Refuted,
                format!("results, memory or calls differ on {differences} of {run}"),
            ),
            (_, None) => (
                Outcome::Differed,
                format!(
                    "they differ on {differences} of {run}, on none of which the model found a violation"
                ),
            ),
        };
        let report = RungReport::new(Rung::Clang, outcome, detail).counting(
            false,
            both.len() as u64,
            differences,
        );
        violation
            .into_iter()
            .for_each(|candidate| self.confirm(Rung::Clang, candidate));
        Ok(Compiled { report, findings })
    }
}
