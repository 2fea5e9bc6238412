//! One run of a directed search: an input, and an environment in guided mode.

use crate::ir::Side;
use crate::rung::evidence::{Environment, Input, Topic};
use crate::rung::model::judge::{Judge, Judgement};
use crate::rung::model::memory::{Forced, ObjectId, is_local};
use crate::rung::model::random::Contents;
use crate::rung::model::trace::TraceStep;
use crate::runtime::budget::Exhausted;
use std::collections::BTreeMap;
use std::ops::Range;

/// A target that runs this many times as long as the source has probably missed an exit.
const TARGET_STRETCH: usize = 4;

#[derive(Clone)]
pub struct Trial {
    pub input: Input,
    pub seed: u64,
    pub contents: Contents,
    pub forced: Forced,
    /// The most instructions in a run of the source, beyond one pass through it.
    pub instructions: usize,
}

impl Trial {
    /// Returns the steps of the source if `is_traced`.
    pub fn run_source(
        &self,
        judge: &mut Judge<'_>,
        is_traced: bool,
    ) -> Result<Vec<TraceStep>, Exhausted> {
        judge.set_seed(self.seed);
        judge.limit_runs(self.instructions);
        if let Some(env) = &judge.env {
            env.guide(self.forced.clone(), self.contents);
        }
        judge.interpreters[Side::Source].trace = is_traced.then(Vec::new);
        judge.run_source(&self.input)?;
        let steps = judge.interpreters[Side::Source].trace.take();
        let steps = steps.unwrap_or_default();
        judge.budget.spend(steps.len() as u64 / 4)?;
        Ok(steps)
    }

    /// Runs the target, after [`Self::run_source`]. If that shows a violation, the judge is left in
    /// an environment that has it.
    pub fn is_violation(&self, judge: &mut Judge<'_>) -> Result<bool, Exhausted> {
        // Nothing follows from the target if a run of the source is missing.
        if !judge.source.is_complete {
            return Ok(false);
        }
        judge.target_stretch = Some(TARGET_STRETCH);
        let judgement = judge.judge_target(&self.input)?;
        Ok(matches!(judgement, Judgement::Violated(_)) || self.overruns(judge)?)
    }

    /// Whether the trial is a violation once each object is only as large as the source needs.
    ///
    /// Invented objects are large. That hides a read past the end of an array, and lets a loop that
    /// has missed its exit run until it is cut.
    fn overruns(&self, judge: &mut Judge<'_>) -> Result<bool, Exhausted> {
        let Some(environment) = without_slack(judge) else {
            return Ok(false);
        };
        judge.set_environment(environment);
        Ok(matches!(judge.judge(&self.input)?, Judgement::Violated(_)))
    }
}

/// The last environment, with each object that the target accesses beyond the source's range cut
/// down to that range. `None` if there is no such object.
fn without_slack(judge: &Judge<'_>) -> Option<Environment> {
    let env = judge.env.as_ref()?;
    let mut needed: BTreeMap<ObjectId, Range<u64>> = BTreeMap::new();
    for access in judge.source.effects().flat_map(|run| &run.accesses) {
        let bytes = access.addresses();
        let range = needed.entry(access.pointer.object).or_insert(bytes.clone());
        *range = range.start.min(bytes.start)..range.end.max(bytes.end);
    }
    let mut bounds = BTreeMap::new();
    for access in judge.target.effects().flat_map(|run| &run.accesses) {
        let object = access.pointer.object;
        if is_local(object) || env.is_global(object) {
            continue;
        }
        let Some((range, placement)) = needed.get(&object).zip(env.placement(object)) else {
            continue;
        };
        if access.addresses().start < range.start {
            bounds.insert((Topic::Start(placement.space.number), object), range.start);
        }
        if access.addresses().end > range.end {
            bounds.insert((Topic::End(placement.space.number), object), range.end);
        }
    }
    if bounds.is_empty() {
        return None;
    }
    let mut environment = judge.environment();
    for ((topic, object), address) in bounds {
        let question = (topic, [object.into()].into_iter().collect());
        environment.answers.insert(question, address.into());
    }
    Some(environment)
}
