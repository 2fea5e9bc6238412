//! Adds up the judgements on many inputs.
//!
//! An input is *plain* if none of its lanes is poison or undef. Only plain inputs are counted, so
//! that the counts can be compared with those of compiled code.

use super::judge::{Judge, Judgement};
use crate::rung::evidence::{Candidate, Counterexample, Input, Kind, Outcome, Rung, RungReport};
use crate::runtime::budget::Exhausted;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct ModelResult {
    /// How many plain inputs were judged.
    pub inputs: u64,
    /// How many of those violate refinement, by the kind of violation.
    pub violations: BTreeMap<Kind, u64>,
    /// The first violations, whether their inputs are plain or not.
    pub candidates: Vec<Candidate>,
    /// How many inputs, plain or not, could not be decided.
    pub undecided: u64,
    /// On some input, the source is defined and is not poison.
    pub saw_defined_run: bool,
    /// On some input, no run of the source that was tried is undefined or poison, though a run that
    /// was not tried may be.
    pub may_have_defined_run: bool,
    /// Every plain input was judged.
    pub exhaustive: bool,
    /// So was every input with poison or undef.
    pub covers_domain: bool,
}

fn is_plain(input: &Input) -> bool {
    input.iter().all(|lane| lane.int().is_some())
}

impl ModelResult {
    /// Judges one input, and keeps it as a candidate while there are fewer than `wanted`.
    pub(super) fn add(
        &mut self,
        judge: &mut Judge<'_>,
        input: Input,
        wanted: usize,
    ) -> Result<(), Exhausted> {
        let judgement = judge.judge(&input)?;
        let is_plain = is_plain(&input);
        self.inputs += u64::from(is_plain);
        // The calls and stores of a function constrain the target even if it returns poison.
        let allows_anything = if judge.env.is_some() {
            judge.source.is_undefined()
        } else {
            judge.source.allow_any_result()
        };
        if !self.saw_defined_run && !allows_anything {
            self.may_have_defined_run = true;
            self.saw_defined_run = judge.source.is_complete;
        }
        match judgement {
            Judgement::Holds => {}
            Judgement::Suspect(_) | Judgement::Open => self.undecided += 1,
            Judgement::Violated(kind) => {
                if is_plain {
                    self.count_violations(kind, 1);
                }
                if self.candidates.len() < wanted {
                    self.candidates.push(judge.candidate(input));
                }
            }
        }
        Ok(())
    }

    pub(super) fn count_violations(&mut self, kind: Kind, inputs: u64) {
        *self.violations.entry(kind).or_default() += inputs;
    }

    /// Adds the result of further inputs.
    pub(super) fn merge(&mut self, part: ModelResult, wanted: usize) {
        self.inputs += part.inputs;
        self.undecided += part.undecided;
        self.saw_defined_run |= part.saw_defined_run;
        self.may_have_defined_run |= part.may_have_defined_run;
        for (kind, inputs) in part.violations {
            self.count_violations(kind, inputs);
        }
        let room = wanted.saturating_sub(self.candidates.len());
        self.candidates
            .extend(part.candidates.into_iter().take(room));
    }

    pub fn proves(&self) -> bool {
        self.covers_domain && self.undecided == 0 && self.candidates.is_empty()
    }

    /// `shown` is the counterexample that the user is given, if there is one.
    pub fn report(&self, shown: Option<&Counterexample>) -> RungReport {
        let violations = self.violations.values().sum();
        let inputs = RungReport::inputs_text(self.inputs, self.exhaustive);
        let (outcome, detail) = match Vec::from_iter(self.violations.keys())[..] {
            [only] => (
                Outcome::Refuted,
                format!("{violations} of {inputs} violate refinement, all by {only}"),
            ),
            [_, ..] => {
                let counts = self
                    .violations
                    .iter()
                    .map(|(kind, count)| format!("{count} by {kind}"));
                let counts = Vec::from_iter(counts).join(", ");
                (
                    Outcome::Refuted,
                    format!("{violations} of {inputs} violate refinement: {counts}"),
                )
            }
            [] if let Some(candidate) = self.candidates.first() => {
                // Shrinking may have taken the poison or the undef out of the candidate.
                let (input, environment) = match shown {
                    Some(shown) => (&shown.input, &shown.environment),
                    None => (&candidate.input, &candidate.environment),
                };
                let cause = if environment.undef.is_some() {
                    "undef in memory or from a callee"
                } else if !is_plain(input) {
                    "a poison or undef argument"
                } else if is_plain(&candidate.input) {
                    "an input from a directed search"
                } else {
                    "the input shown"
                };
                (
                    Outcome::Refuted,
                    format!("{cause} violates refinement, and none of {inputs} does"),
                )
            }
            [] if self.proves() => (
                Outcome::Proved,
                format!("refinement holds on all {inputs}, and on every other argument allowed"),
            ),
            [] if self.exhaustive => (
                Outcome::Agreed,
                format!("no violation on {inputs}, but some runs or choices were left out"),
            ),
            [] => (Outcome::Agreed, format!("no violation on {inputs}")),
        };
        RungReport::new(Rung::Model, outcome, detail).counting(
            self.exhaustive,
            self.inputs,
            violations,
        )
    }
}
