//! Runs the `clang` rung on a pair of machine code. The other rungs see only what was lifted, so a
//! counterexample counts only as far as the real bytes bear it out.

use super::Validation;
use super::compiled::ClangResult;
use crate::ir::machine::UNLISTED_JUMP;
use crate::ir::{Definition, Function, MemoryOp, Side};
use crate::rung::clang::{Declined, Departure, bytes};
use crate::rung::evidence::{Candidate, Counterexample, Outcome, Rung, RungReport, Step};
use crate::rung::model::ScriptedRun;
use crate::runtime::budget::{Budget, MILLISECOND};

const SAMPLED_RUNS: usize = 12;

/// The steps for writing down one counterexample, however little the pair has left.
const SCRIPT_STEPS: u64 = 300 * MILLISECOND;

/// What the real bytes say of a counterexample.
enum Finding {
    /// With what they do.
    Confirmed(String),
    /// With why they could not be run on it.
    Unrun(String),
    /// With why the counterexample may not be one.
    Doubted(String),
    Conflict(String),
}

/// Whether a run of the lifted function must be that of the bytes. The model makes up the addresses of
/// globals and of local objects, so it must not compute with those.
fn is_exact(function: &Function) -> bool {
    let takes_address = |(_, it): (_, &crate::ir::MemoryInstruction)| {
        let origin = || &function.values[it.operands[0]].definition;
        it.op == MemoryOp::ToInteger
            && !matches!(
                (origin(), origin().memory_op()),
                (Definition::Argument | Definition::Call(_), _) | (_, Some(MemoryOp::Load(_)))
            )
    };
    guess_in(function).is_none() && !function.memory_instructions().any(takes_address)
}

/// Whether the step is an operation on floats that could have given another result.
fn chooses_a_float(step: &Step) -> bool {
    let place = step
        .instruction
        .function
        .as_ref()
        .zip(step.instruction.value);
    let definition = place.map(|(function, id)| &function.values[id].definition);
    step.choice.is_some() && matches!(definition, Some(Definition::Compute(it)) if it.op.is_float())
}

fn guess_in(function: &Function) -> Option<&'static str> {
    function.machine.as_ref()?.guess
}

impl Validation<'_> {
    /// Runs the bytes on side `played` on the script of side `written`. `None` if that has no script.
    fn play(
        &self,
        played: Side,
        written: Side,
        run: &ScriptedRun,
    ) -> Option<Result<Option<Departure>, Declined>> {
        let [function, author] = [played, written].map(|side| self.pair.functions()[side]);
        let (processor, script) = (
            function.machine.as_ref()?.processor,
            run.scripts[written].as_ref()?,
        );
        let budget = Budget::of_steps(SCRIPT_STEPS);
        let runner = bytes::Runner::new(
            processor,
            self.options.clang.as_deref(),
            &self.options.build_cache,
            &budget,
        );
        Some(runner.and_then(|it| bytes::play(&it, function, script, &author.globals)))
    }

    fn scripted_runs(
        &self,
        known: Vec<Candidate>,
        count: usize,
        budget: &Budget,
    ) -> Vec<ScriptedRun> {
        self.model.scripted_runs(
            known,
            count,
            self.pair.functions().map(|it| it.globals.len()),
            budget,
        )
    }

    /// Whether the bytes on this side do what was lifted from them. An error says how they fail to.
    fn follows_lifted(&self, side: Side, run: &ScriptedRun) -> Result<bool, Finding> {
        let function = self.pair.functions()[side];
        match self.play(side, side, run) {
            Some(Ok(Some(departure))) => {
                let text = format!(
                    "the real code of {} {departure}, for {}",
                    function.name,
                    self.describe(&run.candidate.input)
                );
                Err(if is_exact(function) {
                    Finding::Conflict(text)
                } else {
                    Finding::Doubted(text)
                })
            }
            outcome => Ok(matches!(outcome, Some(Ok(None)))),
        }
    }

    /// Whether the source's run ends where nothing was lifted, so that it says nothing of the bytes.
    fn leaves_jump_table(&self, found: &Counterexample) -> bool {
        let source = &self.pair.source;
        let lifted = found.lifted_runs[Side::Source]
            .as_ref()
            .map_or(&found.source_run, |it| &it.steps);
        source.calls().any(|(id, call)| {
            source
                .called(call)
                .is_some_and(|(callee, _)| callee.name == UNLISTED_JUMP)
                && lifted.iter().any(|it| it.instruction.value == Some(id))
        })
    }

    fn judge_on_bytes(
        &self,
        found: &Counterexample,
        run: Option<&ScriptedRun>,
    ) -> Result<Finding, Finding> {
        if self.leaves_jump_table(found) {
            return Err(Finding::Doubted(
                "on that input the source jumps outside its jump table".into(),
            ));
        }
        let broken_rule = found
            .target_run
            .last()
            .and_then(|it| {
                self.pair
                    .target
                    .machine
                    .as_ref()?
                    .checks
                    .get(&it.instruction.value?)
            })
            .map(|it| it.rule());
        if broken_rule == Some("extension") && found.source.ends_with("poison") {
            return Err(Finding::Doubted(
                "a result that is poison need not be extended".into(),
            ));
        }
        let mut guess = guess_in(&self.pair.source);
        let mut against_source = None;
        let mut follows_own = false;
        if let Some(run) = run {
            if self.follows_lifted(Side::Source, run)? {
                guess = None;
            }
            against_source = self
                .play(Side::Target, Side::Source, run)
                .filter(|_| guess.is_none());
            follows_own = match (self.follows_lifted(Side::Target, run), &against_source) {
                (Err(Finding::Doubted(_)), Some(Ok(Some(_)))) => false,
                (outcome, _) => outcome?,
            };
        }
        // No run shows a store below the stack, unless a signal comes just then.
        let is_certain = broken_rule == Some("red-zone");
        // A lifted operation may give any NaN that LLVM allows, and the processor gives one of them.
        // That NaN may be returned, stored, or change what a later operation gives.
        let lifted = found.lifted_runs[Side::Target].as_ref();
        let has_nan = lifted
            .map_or(&found.target_run, |it| &it.steps)
            .iter()
            .any(chooses_a_float);
        let guess = guess
            .or(guess_in(&self.pair.target))
            .or(has_nan.then_some("the bits of a NaN"));
        Ok(match (against_source, guess) {
            (Some(Ok(Some(departure))), _) => {
                Finding::Confirmed(format!("on the source's run, the real code {departure}"))
            }
            _ if is_certain => Finding::Unrun("only a signal would show it".into()),
            (_, None) if follows_own => {
                Finding::Confirmed("the real code does what the model says".into())
            }
            (Some(Ok(None)), _) => {
                Finding::Doubted("on that input they do what the source does".into())
            }
            (Some(Err(declined)), Some(guess)) => {
                Finding::Doubted(format!("it may rest on {guess}, and {declined}"))
            }
            (None, Some(guess)) => {
                Finding::Doubted(format!("it may rest on {guess}, and no script repeats it"))
            }
            (Some(Err(declined)), None) => Finding::Unrun(declined.to_string()),
            (None, None) => Finding::Unrun("no script repeats the counterexample".into()),
        })
    }

    /// Whether a counterexample of a pair of machine code stands. Records what the real bytes say of it.
    pub(super) fn stands_on_real_bytes(&mut self, found: &Counterexample) -> bool {
        let candidate = found.candidate();
        let run = self
            .scripted_runs(vec![candidate], 0, &Budget::of_steps(SCRIPT_STEPS))
            .pop();
        let (Ok(finding) | Err(finding)) = self.judge_on_bytes(found, run.as_ref());
        let (outcome, detail, stands) = match finding {
            Finding::Confirmed(detail) => (Outcome::Refuted, detail, true),
            Finding::Unrun(why) => (Outcome::Declined, format!("declined: {why}"), true),
            Finding::Doubted(why) => (
                Outcome::Unknown,
                self.unconfirmed.insert(why).clone(),
                false,
            ),
            Finding::Conflict(text) => (
                Outcome::Differed,
                self.conflicts.push_mut(text).clone(),
                false,
            ),
        };
        if stands || self.counterexamples.is_empty() {
            self.clang_result = Some(ClangResult {
                report: RungReport::new(Rung::Clang, outcome, detail),
                miscompilations: Vec::new(),
            });
        }
        stands
    }

    /// Runs the bytes on sampled inputs, on which they must do what the source does if the model says so.
    pub(super) fn sample_real_bytes(&mut self) {
        let budget = self
            .budget
            .share(self.smt.search.shares().compiled_expectations);
        let (mut repeated, mut declined) =
            (0, "no run was found that a script repeats".to_string());
        for run in self.scripted_runs(Vec::new(), SAMPLED_RUNS, &budget) {
            if run.is_violation {
                self.confirm(Rung::Clang, run.candidate.clone());
            } else if run.is_refined
                && (!self.pair.source.is_machine_code()
                    || matches!(self.follows_lifted(Side::Source, &run), Ok(true)))
            {
                match self.play(Side::Target, Side::Source, &run) {
                    Some(Ok(None)) => repeated += 1,
                    Some(Ok(Some(departure))) => self.conflicts.push(format!(
                        "the real code {departure}, for {}, where the model finds no violation",
                        self.describe(&run.candidate.input)
                    )),
                    Some(Err(why)) => declined = why.to_string(),
                    None => {}
                }
            }
            if !self.conflicts.is_empty() || !self.counterexamples.is_empty() {
                break;
            }
        }
        let report = match repeated {
            0 => RungReport::new(
                Rung::Clang,
                Outcome::Declined,
                format!("declined: {declined}"),
            ),
            _ => RungReport::new(
                Rung::Clang,
                Outcome::Agreed,
                format!(
                    "the real code does what the source does on {}",
                    RungReport::inputs_text(repeated, false)
                ),
            ),
        };
        self.clang_result.get_or_insert(ClangResult {
            report: report.counting(false, repeated, 0),
            miscompilations: Vec::new(),
        });
    }
}
