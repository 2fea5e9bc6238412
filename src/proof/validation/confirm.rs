//! Turns candidates into counterexamples: each is put to the other rung, replayed in the model, and
//! shrunk.

use super::Validation;
use crate::ir::Scalar;
use crate::proof::smt::SmtAnswer;
use crate::rung::evidence::{Candidate, Counterexample, Environment, Input, Rung};
use crate::rung::model::{Judgement, Replay};
use crate::runtime::budget::{Budget, MILLISECOND, Share};
use crate::runtime::stats::Stats;
use std::time::Instant;

/// The most of the shrinking budget that goes to the environment, before the arguments.
const ENVIRONMENT_SHRINKING_STEPS: u64 = 10 * MILLISECOND;
/// The solver's budget for one shrunk input. It is too small to start Z3, which is not worth it.
const SHRUNK_INPUT_STEPS: u64 = 5 * MILLISECOND;
/// For making the memory of a counterexample easier to read, in at most [`MOST_TIDYING_MOVES`].
const TIDYING_STEPS: u64 = 200 * MILLISECOND;
const MOST_TIDYING_MOVES: usize = 16;
/// The solver's budget for one tidier input.
const TIDIER_INPUT_STEPS: u64 = 50 * MILLISECOND;

type Judge<'j> = &'j mut dyn FnMut(&[Scalar], &Environment) -> Judgement;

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
        let shares = self.smt.search.shares();
        let share = if self.has_memory_or_calls() && self.pair.has_cycle() {
            shares.second_opinion_on_loops
        } else {
            shares.second_opinion
        };
        let budget = self.budget.share(share);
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
                let smallest = self.shrink(&candidate, &found);
                let tidiest = self.tidy(smallest.as_ref().unwrap_or(&found));
                // A simpler input may fail in a way that the real bytes do not show.
                let mut all = tidiest.into_iter().chain(smallest).chain([*found]);
                if let Some(found) =
                    all.find(|it| !self.pair.is_machine_code() || self.stands_on_real_bytes(it))
                {
                    self.counterexamples.push(found);
                    self.refuted_by.get_or_insert(rung);
                }
            }
            Replay::Contradicted if rung == Rung::Model || candidate.hints.behaviour.is_some() => {
                self.conflicts.push(format!(
                    "{rung} finds a violation for {}, and the model's replay finds none",
                    self.describe(&candidate.input)
                ));
            }
            Replay::Unconfirmed(approximated) => {
                self.first_approximated = self.first_approximated.or(approximated)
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
        let shares = self.smt.search.shares();
        let has_loop = self.pair.has_cycle();
        let share = if has_loop {
            shares.loop_shrinking
        } else {
            shares.shrinking
        };
        let budget = self.budget.counted(share.of(&self.budget));
        let mut smaller = Candidate {
            environment: found.environment.clone(),
            ..candidate.clone()
        };
        self.model.judging(&budget, |judge| {
            if has_loop {
                // This judgement limits the length of all later runs.
                judge(&smaller.input, &smaller.environment);
                // Simple contents would tie the violation to a late iteration, so they come last.
                self.shrink_input(&mut smaller, found, &budget.share(Share::new(1, 2)), judge);
                self.shrink_environment(&mut smaller, &budget, judge);
            } else {
                let budget = budget.counted(ENVIRONMENT_SHRINKING_STEPS);
                self.shrink_environment(&mut smaller, &budget, judge);
            }
            self.shrink_input(&mut smaller, found, &budget, judge);
        });
        if smaller.input == candidate.input && smaller.environment == found.environment {
            return None;
        }
        match self.replay(&smaller) {
            Replay::Confirmed(counterexample) => Some(*counterexample),
            _ => None,
        }
    }

    /// A counterexample of the same kind with ordinary buffers and small objects, if `found` lacks
    /// them. It is replayed too.
    fn tidy(&self, found: &Counterexample) -> Option<Counterexample> {
        if !self.model.is_untidy(found) {
            return None;
        }
        let budget = self
            .budget
            .counted(TIDYING_STEPS.min(self.budget.left() / 2));
        let given = found.candidate();
        let tidiest = self.model.judging(&budget, |judge| {
            let mut accept = |proposal: Candidate| {
                if !self.is_new(&proposal.input) {
                    return None;
                }
                match judge(&proposal.input, &proposal.environment) {
                    Judgement::Violated(kind) if kind == found.kind => Some(proposal),
                    Judgement::Suspect(_) if !found.source_enumerated => {
                        let budget = budget.counted(TIDIER_INPUT_STEPS);
                        match self
                            .smt
                            .decide_input(&proposal.input, &budget, &mut Stats::default())
                        {
                            SmtAnswer::Refuted(candidate) => Some(candidate),
                            _ => None,
                        }
                    }
                    _ => None,
                }
            };
            let next =
                |candidate: &Candidate| self.model.find_tidier(candidate, &budget, &mut accept);
            std::iter::successors(Some(given), next)
                .skip(1)
                .take(MOST_TIDYING_MOVES)
                .last()
        })?;
        match self.replay(&tidiest) {
            Replay::Confirmed(tidy) if tidy.kind == found.kind => Some(*tidy),
            _ => None,
        }
    }

    /// Takes the search's proposals for a simpler environment, and keeps those that still fail.
    fn shrink_environment(&self, candidate: &mut Candidate, budget: &Budget, judge: Judge<'_>) {
        let environment = candidate.environment.clone();
        let mut try_environment = |proposal: &Environment| {
            let fails = matches!(judge(&candidate.input, proposal), Judgement::Violated(_));
            if fails {
                candidate.environment = proposal.clone();
            }
            fails
        };
        let search = self.smt.search;
        search.shrink_environment(environment, budget, &mut try_environment);
    }

    /// The same for the input. `found` is the replay of the original candidate.
    fn shrink_input(
        &self,
        candidate: &mut Candidate,
        found: &Counterexample,
        budget: &Budget,
        judge: Judge<'_>,
    ) {
        let types = self.pair.source.input_scalars();
        let pointer_lanes = (0..types.len()).filter(|lane| types[*lane].space().is_some());
        let fixed_lanes = Vec::from_iter(self.pair.unused_lanes().chain(pointer_lanes));
        let needs_solver = !found.source_enumerated || !candidate.hints.chosen.is_empty();
        let environment = candidate.environment.clone();
        let input = candidate.input.clone();
        let mut try_input = |input: &[Scalar]| {
            let is_allowed = self.options.poison || !input.contains(&Scalar::Poison);
            if !is_allowed || !self.is_new(input) {
                return false;
            }
            *candidate = match judge(input, &environment) {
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
        let search = self.smt.search;
        search.shrink_input(input, &types, &fixed_lanes, budget, &mut try_input);
    }
}
