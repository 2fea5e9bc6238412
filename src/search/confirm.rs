//! Turns leads into counterexamples: each is put to the other rung, shrunk, and replayed in the model.

use super::climb::Climb;
use super::shrink::{shrink, shrink_world};
use super::symbolic::Answer;
use crate::ir::Scalar;
use crate::rung::evidence::{Candidate, Counterexample, Input, Rung};
use crate::rung::model::{Judgement, Replay};
use crate::runtime::budget::STEPS_PER_MILLISECOND as MILLISECOND;
use std::time::Instant;

/// Counted in steps, so that the counterexample that is shown does not depend on the machine's load.
const SHRINKING: u64 = 20 * MILLISECOND;
/// Too little to start Z3, which a smaller input is not worth.
const CHEAP_ANSWER: u64 = 5 * MILLISECOND;
/// What the solver may spend on an input that the model has already judged.
const SECOND_OPINION: u64 = 200 * MILLISECOND;

impl Climb<'_> {
    pub fn describe(&self, input: &[Scalar]) -> String {
        let arguments: Vec<String> = self
            .pair
            .source
            .argument_texts(input, &|own| own.to_string())
            .map(|(name, value)| format!("{name} = {value}"))
            .collect();
        if arguments.is_empty() {
            "no arguments".into()
        } else {
            arguments.join(", ")
        }
    }

    pub fn confirm_all(&mut self) {
        let by_model: Vec<Candidate> = self
            .tally
            .iter()
            .flat_map(|tally| tally.candidates.clone())
            .collect();
        let by_smt = if let Some(Answer::Refuted(candidate)) = &self.answer {
            Some(candidate.clone())
        } else {
            None
        };
        let uses_smt = self.options.rungs.is_empty() || self.options.names(Rung::Smt);
        if let Some(Candidate { input, .. }) = by_model
            .first()
            .filter(|candidate| uses_smt && candidate.environment.undef.is_none())
        {
            self.put_to_smt(input);
        }
        by_model
            .into_iter()
            .for_each(|candidate| self.confirm(Rung::Model, candidate));
        by_smt
            .into_iter()
            .for_each(|candidate| self.confirm(Rung::Smt, candidate));
        while uses_smt && (1..self.options.counterexamples).contains(&self.counterexamples.len()) {
            let known: Vec<Input> = self
                .counterexamples
                .iter()
                .map(|known| known.input.clone())
                .collect();
            if let Answer::Refuted(candidate) = self.smt.prove(
                &known,
                &self.budget.slice(self.budget.left() / 2),
                &mut self.stats,
            ) {
                self.confirm(Rung::Smt, candidate);
            }
            if self.counterexamples.len() == known.len() {
                break;
            }
        }
    }

    /// The model says that `input` breaks refinement.
    fn put_to_smt(&mut self, input: &[Scalar]) {
        let own = self.smt.judge(
            input,
            &self
                .budget
                .slice(SECOND_OPINION.min(self.budget.left() / 4)),
            &mut self.stats,
        );
        let disagrees = matches!(
            (&self.answer, &own),
            (Some(Answer::Proved(_)), _) | (_, Answer::Proved(_))
        );
        if disagrees {
            self.conflicts.push(format!(
                "the model finds a violation for {}, and smt finds none",
                self.describe(input)
            ));
        }
        if self.answer.is_none()
            || matches!(
                (&self.answer, &own),
                (Some(Answer::Unknown(_)), Answer::Refuted(_))
            )
        {
            self.answer = Some(own);
        }
    }

    /// Replays a lead, and keeps the counterexample if another is wanted.
    pub fn confirm(&mut self, rung: Rung, mut candidate: Candidate) {
        let is_wanted = self.counterexamples.len() < self.options.counterexamples.max(1);
        self.pair
            .unused_lanes()
            .for_each(|lane| candidate.input[lane] = 0.into());
        // A solver's lead is a check on both rungs, even when it is not needed.
        if !is_wanted && rung != Rung::Smt {
            return;
        }
        let start = Instant::now();
        match self.model.replay(&candidate, &self.budget) {
            Replay::Confirmed(found) if is_wanted && self.is_new(&candidate.input) => {
                let smallest = self.shrunk(candidate, &found).unwrap_or(*found);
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

    fn is_new(&self, input: &[Scalar]) -> bool {
        self.counterexamples
            .iter()
            .all(|known| known.input != input)
    }

    fn shrunk(&self, candidate: Candidate, found: &Counterexample) -> Option<Counterexample> {
        let budget = self.budget.counted(SHRINKING.min(self.budget.left() / 2));
        let types = self.pair.source.input_scalars();
        let pointers = types
            .iter()
            .enumerate()
            .filter(|(_, own)| own.space().is_some())
            .map(|(at, _)| at);
        let unused: Vec<usize> = self.pair.unused_lanes().chain(pointers).collect();
        let smaller = self.model.judging(&budget, |judge| {
            let environment = shrink_world(
                found.environment.clone(),
                &budget.counted(SHRINKING / 2),
                |own| matches!(judge(&candidate.input, own), Judgement::Violated(_)),
            );
            shrink(
                Candidate {
                    environment: environment.clone(),
                    ..candidate.clone()
                },
                &types,
                &unused,
                &budget,
                |input| {
                    let is_allowed = self.options.poison || !input.contains(&Scalar::Poison);
                    match (is_allowed && self.is_new(input)).then(|| judge(input, &environment))? {
                        Judgement::Violated(_) => Some(Candidate {
                            environment: environment.clone(),
                            ..input.to_vec().into()
                        }),
                        Judgement::Suspect(_) | Judgement::Open
                            if !found.source_enumerated || !candidate.hints.chosen.is_empty() =>
                        {
                            let Answer::Refuted(candidate) = self.smt.judge(
                                input,
                                &budget.counted(CHEAP_ANSWER),
                                &mut Default::default(),
                            ) else {
                                return None;
                            };
                            Some(candidate)
                        }
                        _ => None,
                    }
                },
            )
        });
        match (smaller.input != candidate.input || smaller.environment != found.environment)
            .then(|| self.model.replay(&smaller, &self.budget))?
        {
            Replay::Confirmed(found) => Some(*found),
            _ => None,
        }
    }
}
