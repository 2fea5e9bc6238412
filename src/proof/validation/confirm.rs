//! Turns candidates into counterexamples: each is put to the other rung, replayed in the model, and
//! shrunk.

use super::Validation;
use crate::ir::Scalar;
use crate::proof::smt::SmtAnswer;
use crate::rung::evidence::{Candidate, Counterexample, Environment, Input, Rung};
use crate::rung::model::{Judgement, Replay};
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::runtime::stats::Stats;
use std::time::Instant;

/// The most of the shrinking budget that goes to the environment, before the arguments.
const ENVIRONMENT_SHRINKING_STEPS: u64 = 10 * MILLISECOND;
/// The solver's budget for one shrunk input. It is too small to start Z3, which is not worth it.
const SHRUNK_INPUT_STEPS: u64 = 5 * MILLISECOND;

impl Validation<'_> {
    /// Replays the candidates of the model and of the solver, then asks the solver for more until
    /// there are as many counterexamples as the options want.
    pub(super) fn confirm_candidates(&mut self) {
        let model_candidates = match &self.model_result {
            Some(result) => result.candidates.clone(),
            None => Vec::new(),
        };
        let smt_candidate = match &self.smt_answer {
            Some(SmtAnswer::Refuted(candidate)) => Some(candidate.clone()),
            _ => None,
        };
        let uses_smt = self.options.rungs.is_empty() || self.options.names(Rung::Smt);
        // The solver does not encode undef in memory, so it has no opinion on such a candidate.
        if uses_smt
            && let Some(candidate) = model_candidates.first()
            && candidate.environment.undef.is_none()
        {
            self.put_to_smt(&candidate.input);
        }
        for candidate in model_candidates {
            self.confirm(Rung::Model, candidate);
        }
        if let Some(candidate) = smt_candidate {
            self.confirm(Rung::Smt, candidate);
        }
        if uses_smt {
            self.find_further_counterexamples();
        }
    }

    fn find_further_counterexamples(&mut self) {
        let share = self.smt.search.shares().further_counterexample;
        while (1..self.options.counterexamples).contains(&self.counterexamples.len()) {
            let known: Vec<Input> = self
                .counterexamples
                .iter()
                .map(|counterexample| counterexample.input.clone())
                .collect();
            let budget = self.budget.share(share);
            if let SmtAnswer::Refuted(candidate) = self.smt.prove(&known, &budget, &mut self.stats)
            {
                self.confirm(Rung::Smt, candidate);
            }
            if self.counterexamples.len() == known.len() {
                break;
            }
        }
    }

    /// Asks the solver about an input on which the model has found a violation.
    fn put_to_smt(&mut self, input: &[Scalar]) {
        let budget = self.budget.share(self.smt.search.shares().second_opinion);
        let on_input = self.smt.decide_input(input, &budget, &mut self.stats);
        if matches!(self.smt_answer, Some(SmtAnswer::Proved(_)))
            || matches!(on_input, SmtAnswer::Proved(_))
        {
            self.conflicts.push(format!(
                "the model finds a violation for {}, and smt finds none",
                self.describe(input)
            ));
        }
        match (&self.smt_answer, &on_input) {
            (None, _) | (Some(SmtAnswer::Unknown(_)), SmtAnswer::Refuted(_)) => {
                self.smt_answer = Some(on_input);
            }
            _ => {}
        }
    }

    /// Replays a candidate that `rung` has found, and keeps the counterexample if more are wanted.
    pub(super) fn confirm(&mut self, rung: Rung, mut candidate: Candidate) {
        let is_wanted = self.counterexamples.len() < self.options.counterexamples.max(1);
        // The solver's candidate is replayed even if it is not wanted, as a test of both rungs.
        if !is_wanted && rung != Rung::Smt {
            return;
        }
        for lane in self.pair.unused_lanes() {
            candidate.input[lane] = 0.into();
        }
        let start = Instant::now();
        match self.replay(&candidate) {
            Replay::Confirmed(found) if is_wanted && self.is_new(&candidate.input) => {
                let smallest = self.shrink(&candidate, &found).unwrap_or(*found);
                self.counterexamples.push(smallest);
                self.refuted_by.get_or_insert(rung);
            }
            Replay::Contradicted if rung == Rung::Model || candidate.hints.behaviour.is_some() => {
                self.conflicts.push(format!(
                    "{rung} finds a violation for {}, and the model's replay finds none",
                    self.describe(&candidate.input)
                ));
            }
            _ => {}
        }
        self.stats.record("replay", start);
    }

    fn replay(&self, candidate: &Candidate) -> Replay {
        let shares = self.smt.search.shares().replay;
        self.model.replay(candidate, shares, &self.budget)
    }

    fn is_new(&self, input: &[Scalar]) -> bool {
        self.counterexamples
            .iter()
            .all(|known| known.input != input)
    }

    /// A simpler counterexample than `found`, which is the replay of `candidate`. It is replayed
    /// too.
    fn shrink(&self, candidate: &Candidate, found: &Counterexample) -> Option<Counterexample> {
        // Counting steps keeps the counterexample independent of the machine's load.
        let steps = self.smt.search.shares().shrinking.of(&self.budget);
        let budget = self.budget.counted(steps);
        let smaller = self.model.judging(&budget, |judge| {
            self.smallest_candidate(candidate, found, &budget, judge)
        });
        if smaller.input == candidate.input && smaller.environment == found.environment {
            return None;
        }
        match self.replay(&smaller) {
            Replay::Confirmed(counterexample) => Some(*counterexample),
            _ => None,
        }
    }

    /// Takes the search's proposals for a simpler environment and then for a simpler input, and
    /// keeps those that still fail.
    fn smallest_candidate(
        &self,
        candidate: &Candidate,
        found: &Counterexample,
        budget: &Budget,
        judge: &mut dyn FnMut(&[Scalar], &Environment) -> Judgement,
    ) -> Candidate {
        let search = self.smt.search;
        let mut environment = found.environment.clone();
        search.shrink_environment(
            environment.clone(),
            &budget.counted(ENVIRONMENT_SHRINKING_STEPS),
            &mut |proposal| {
                let fails = matches!(judge(&candidate.input, proposal), Judgement::Violated(_));
                if fails {
                    environment = proposal.clone();
                }
                fails
            },
        );

        let types = self.pair.source.input_scalars();
        let pointer_lanes = (0..types.len()).filter(|lane| types[*lane].space().is_some());
        let fixed_lanes = Vec::from_iter(self.pair.unused_lanes().chain(pointer_lanes));
        let needs_solver = !found.source_enumerated || !candidate.hints.chosen.is_empty();
        let mut smallest = Candidate {
            environment: environment.clone(),
            ..candidate.clone()
        };
        let mut try_input = |input: &[Scalar]| {
            let is_allowed = self.options.poison || !input.contains(&Scalar::Poison);
            if !is_allowed || !self.is_new(input) {
                return false;
            }
            smallest = match judge(input, &environment) {
                Judgement::Violated(_) => Candidate {
                    environment: environment.clone(),
                    ..input.to_vec().into()
                },
                Judgement::Suspect(_) | Judgement::Open if needs_solver => {
                    let budget = budget.counted(SHRUNK_INPUT_STEPS);
                    match self.smt.decide_input(input, &budget, &mut Stats::default()) {
                        SmtAnswer::Refuted(candidate) => candidate,
                        _ => return false,
                    }
                }
                _ => return false,
            };
            true
        };
        let input = candidate.input.clone();
        search.shrink_input(input, &types, &fixed_lanes, budget, &mut try_input);
        smallest
    }
}
