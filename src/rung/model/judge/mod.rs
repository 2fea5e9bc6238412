//! Decides refinement on one input: each run of the target must be allowed by some run of the
//! source.
//!
//! `runs` collects the runs of a function. For a pair with memory or calls, `compare` compares two
//! of them, and `claims` checks the metadata on the target's accesses.

mod claims;
mod compare;
mod difference;
mod fast_math;
mod runs;

pub use difference::Difference;
pub use runs::Runs;

use super::Model;
use super::interpreter::attributes::INTRODUCED_STORE;
use super::interpreter::{Effort, Interpreter, Oracle};
use super::memory::{Heap, SharedEnvironment};
use super::run::{Ending, Run};
use crate::ir::{Scalar, Side};
use crate::rung::evidence::{Candidate, Environment, Hints, Input, Kind};
use crate::runtime::budget::{Budget, Exhausted};
use difference::Refinement;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Holds,
    Violated(Kind),
    /// No run of the source that was tried allows what the target does, but not all were tried.
    Suspect(Kind),
    /// Undecided: a run was cut or approximate, or not every run of the target was tried.
    Open,
}

/// The two interpreters, which are reused from one input to the next, and their last runs.
pub struct Judge<'a> {
    pub interpreters: [Interpreter<'a>; 2],
    pub source: Runs,
    pub target: Runs,
    most_runs: usize,
    rewrites: fast_math::Rewrites,
    /// If set, a run of the target is cut once it is this many times as long as the source's.
    pub target_stretch: Option<usize>,
    pub budget: &'a Budget,
    /// `None` for a pair without memory or calls.
    pub env: Option<Rc<SharedEnvironment<'a>>>,
}

/// A run of the target that no run of the source allows.
pub struct Violation<'j> {
    pub run: &'j Run,
    pub oracle: &'j Oracle,
    pub kind: Kind,
    /// Where it differs from the first run of the source, if the pair has memory or calls.
    pub difference: Option<Difference>,
}

/// The result of comparing all runs of the target with those of the source.
pub enum Finding<'j> {
    AllAllowed,
    /// There is no violation, but some run may not be allowed.
    Undecided,
    Violation(Violation<'j>),
}

impl Model<'_> {
    /// Gives `work` a function that judges an input in an environment, as thoroughly as a replay.
    /// It is for shrinking, so a run is cut once it is longer than those of the first violation.
    pub fn judging<T>(
        &self,
        budget: &Budget,
        work: impl FnOnce(&mut dyn FnMut(&[Scalar], &Environment) -> Judgement) -> T,
    ) -> T {
        let hints = Hints::default();
        let mut judge = Judge::new(self, Effort::REPLAY, &hints, budget);
        let mut is_limited = false;
        work(&mut |input, environment| {
            judge.set_environment(environment.clone());
            let judgement = judge.judge(input).unwrap_or(Judgement::Open);
            if !is_limited && matches!(judgement, Judgement::Violated(_)) {
                let lengths = judge.interpreters.iter().map(|it| it.longest_so_far);
                judge.limit_runs(lengths.max().unwrap_or(0));
                is_limited = true;
            }
            judgement
        })
    }
}

impl<'a> Judge<'a> {
    pub fn new(
        model: &Model<'a>,
        effort: Effort,
        hints: &'a Hints,
        budget: &'a Budget,
    ) -> Judge<'a> {
        let env = model
            .objects
            .map(|objects| Rc::new(SharedEnvironment::new(model.pair, objects)));
        let interpreters = Side::BOTH.map(|side| {
            let function = model.pair.functions()[side];
            let mut interpreter = Interpreter::new(function, effort, hints, model.planted, budget);
            interpreter.heap = env.clone().map(|env| Heap::new(env, side));
            interpreter
        });
        Judge {
            interpreters,
            source: Runs::default(),
            target: Runs::default(),
            most_runs: effort.runs,
            rewrites: fast_math::Rewrites::of(&model.pair.source),
            target_stretch: None,
            budget,
            env,
        }
    }

    /// Replaces [`Effort::instructions`] for the following runs.
    pub fn limit_runs(&mut self, instructions: usize) {
        for interpreter in &mut self.interpreters {
            interpreter.limit_runs(instructions);
        }
    }

    /// Sets the environment for the following runs, if the pair needs one.
    pub fn set_environment(&self, environment: Environment) {
        if let Some(env) = &self.env {
            env.reset(environment);
        }
    }

    /// Sets an environment in which everything is invented from `seed`.
    pub fn set_seed(&self, seed: u64) {
        self.set_environment(Environment {
            seed,
            ..Environment::default()
        });
    }

    /// The environment, with every answer that has been invented since it was set.
    pub fn environment(&self) -> Environment {
        self.env
            .as_ref()
            .map(|env| env.settled())
            .unwrap_or_default()
    }

    /// The input that was just judged, in the environment that it was judged in.
    pub fn candidate(&self, input: Input) -> Candidate {
        Candidate {
            environment: self.environment(),
            ..input.into()
        }
    }

    pub fn is_environment_inconsistent(&self) -> bool {
        self.env.as_ref().is_some_and(|env| env.is_inconsistent())
    }

    pub fn judge(&mut self, input: &[Scalar]) -> Result<Judgement, Exhausted> {
        self.run_source(input)?;
        self.judge_target(input)
    }

    /// The first half of [`Self::judge`].
    pub fn run_source(&mut self, input: &[Scalar]) -> Result<(), Exhausted> {
        for interpreter in &mut self.interpreters {
            interpreter.longest_so_far = 0;
        }
        let source = &mut self.interpreters[Side::Source];
        self.source.collect(source, input, self.most_runs)
    }

    /// The second half of [`Self::judge`], on the same input.
    pub fn judge_target(&mut self, input: &[Scalar]) -> Result<Judgement, Exhausted> {
        let [source, target] = &mut self.interpreters;
        if let Some(stretch) = self.target_stretch {
            target.limit_runs(stretch * source.longest_so_far);
        }
        if self.source.is_undefined() {
            // That allows anything, provided that the undefined behaviour is real.
            self.target.seen.clear();
            let is_approximate = self.source.effects().any(|effects| {
                effects.is_approximate
                    || effects.has_excluded_objects
                    || effects.has_initialising_call
                    || effects.has_atomic
            });
            return Ok(if is_approximate || self.is_environment_inconsistent() {
                Judgement::Open
            } else {
                Judgement::Holds
            });
        }
        self.target.collect(target, input, self.most_runs)?;
        match self.judge_runs()? {
            Judgement::Suspect(kind) => self.judge_without_rewrites(input, kind),
            judgement => Ok(judgement),
        }
    }

    fn judge_runs(&self) -> Result<Judgement, Exhausted> {
        Ok(match self.find_violation()? {
            Finding::Violation(_) if self.source.was_cut() => Judgement::Open,
            Finding::Violation(found) if self.source.is_complete => Judgement::Violated(found.kind),
            Finding::Violation(found) => Judgement::Suspect(found.kind),
            Finding::AllAllowed if self.target.is_complete => Judgement::Holds,
            Finding::AllAllowed | Finding::Undecided => Judgement::Open,
        })
    }

    /// Compares the runs on the last input, up to the first violation. Cut runs are skipped.
    pub fn find_violation(&self) -> Result<Finding<'_>, Exhausted> {
        let mut finding = Finding::AllAllowed;
        for (run, oracle) in &self.target.seen {
            let has_effects = run.effects.is_some();
            if run.ending == Ending::Cut || !has_effects && self.source.seen.contains_key(run) {
                continue;
            }
            let comparisons_per_step = if has_effects { 1 } else { 64 };
            self.budget
                .spend(self.source.seen.len() as u64 / comparisons_per_step)?;
            match self.refinement(run) {
                Refinement::Holds => {}
                Refinement::Unknown => finding = Finding::Undecided,
                Refinement::Fails(difference) => {
                    return Ok(Finding::Violation(Violation {
                        run,
                        oracle,
                        kind: self.kind_of(run, &difference),
                        difference: has_effects.then_some(difference),
                    }));
                }
            }
        }
        Ok(finding)
    }

    /// The best that any run of the source makes of a run of the target.
    fn refinement(&self, tgt: &Run) -> Refinement {
        let Some(env) = &self.env else {
            return if self.source.allow(&tgt.ending) {
                Refinement::Holds
            } else {
                Refinement::Fails(Difference::Ending)
            };
        };
        let each = self
            .source
            .seen
            .keys()
            .filter_map(|src| compare::compare(env, src, tgt));
        let best = each.min_by_key(|refinement| match refinement {
            Refinement::Holds => 0,
            Refinement::Unknown => 1,
            Refinement::Fails(_) => 2,
        });
        best.unwrap_or(Refinement::Unknown)
    }

    fn kind_of(&self, tgt: &Run, difference: &Difference) -> Kind {
        match difference {
            Difference::Ending => self.source.kind_of(&tgt.ending),
            Difference::Byte { event: None, .. } | Difference::Liveness { event: None, .. } => {
                Kind::Memory
            }
            Difference::Claim { cause, .. } if *cause == INTRODUCED_STORE => Kind::Memory,
            Difference::Claim { .. } => Kind::Ub,
            _ => Kind::Call,
        }
    }
}
