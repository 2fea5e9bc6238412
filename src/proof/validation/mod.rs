//! Runs the rungs on one linked pair, and records what each says.
//!
//! The search calls the public methods of [`Validation`], in any order and with any budgets. Then
//! `finish` replays the candidate counterexamples and reconciles the answers into a verdict.

mod compiled;
mod confirm;
mod real_bytes;
mod reconcile;
mod scripted;
mod undef_in_memory;

use super::linked::Linked;
use super::options::{Options, Programs};

use super::smt::{SimulationFailure, SmtAnswer, SmtChecker};
use super::verdict::Report;
use super::{Proof, Setup};

use crate::ir::{Pair, Scalar, Side, ValueId};
use crate::rung::alive2;
use crate::rung::evidence::{Counterexample, Rung, RungReport};
use crate::rung::model::{Model, ModelResult};
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use compiled::ClangResult;
use std::time::Instant;

/// What the rungs have said about a pair so far.
pub struct Validation<'p> {
    pair: &'p Pair,
    /// The pair before linking, which is what clang and Alive2 are given.
    original: &'p Pair,
    options: &'p Options,
    model: Model<'p>,
    smt: SmtChecker<'p>,

    budget: Budget,
    stats: Stats,

    model_result: Option<ModelResult>,
    smt_answer: Option<SmtAnswer>,
    simulation_failure: Option<SimulationFailure>,
    /// A proof that no rung has found, with the report on its premise.
    accepted: Option<(Proof, Report)>,
    /// The solver has a proof, but undef in memory has not been shown to be harmless.
    may_spread_undef: bool,
    clang_result: Option<ClangResult>,
    alive2_report: Option<RungReport>,
    /// The counterexamples that the model has replayed.
    counterexamples: Vec<Counterexample>,
    /// The rung that found the first of them.
    refuted_by: Option<Rung>,
    /// Why the real bytes leave a counterexample in doubt.
    unconfirmed: Option<String>,
    /// Where the model met an approximation, when it could not replay a candidate.
    first_approximated: Option<(Side, ValueId)>,
    /// A sentence for each disagreement between rungs.
    conflicts: Vec<String>,
}

impl<'p> Validation<'p> {
    pub(super) fn new(linked: &'p Linked, setup: Setup<'p>, budget: Budget) -> Validation<'p> {
        Validation {
            pair: &linked.pair,
            original: &linked.original,
            options: setup.options,
            model: Model {
                planted: setup.faults.semantics,
                ..linked.model(setup.options)
            },
            smt: linked.smt(setup),

            budget,
            stats: Stats::default(),
            model_result: None,
            smt_answer: None,
            simulation_failure: None,
            accepted: None,
            first_approximated: None,

            may_spread_undef: false,
            clang_result: None,
            alive2_report: None,
            counterexamples: Vec::new(),
            refuted_by: None,
            unconfirmed: None,
            conflicts: Vec::new(),
        }
    }

    pub fn pair(&self) -> &'p Pair {
        self.pair
    }

    pub fn options(&self) -> &'p Options {
        self.options
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn has_memory_or_calls(&self) -> bool {
        self.model.objects.is_some()
    }

    pub fn model_result(&self) -> Option<&ModelResult> {
        self.model_result.as_ref()
    }

    pub fn smt_answer(&self) -> Option<&SmtAnswer> {
        self.smt_answer.as_ref()
    }

    /// Whether some rung has a proof, or has a violation that depends on no approximation.
    pub fn is_decided(&self) -> bool {
        self.has_certain_violation()
            || self.model_result().is_some_and(ModelResult::proves)
            || matches!(self.smt_answer, Some(SmtAnswer::Proved(_)))
    }

    /// Whether a rung is sure of a violation, whether or not the model has replayed it.
    fn has_certain_violation(&self) -> bool {
        let by_model = self
            .model_result()
            .is_some_and(|result| !result.candidates.is_empty());
        let by_smt = match &self.smt_answer {
            Some(SmtAnswer::Refuted(candidate)) => candidate.hints.behaviour.is_some(),
            _ => false,
        };
        by_model || by_smt
    }

    /// Runs the model on about `inputs` boundary and random inputs.
    pub fn sample(&mut self, inputs: usize, budget: &Budget) {
        let start = Instant::now();
        let wanted = self.options.counterexamples;
        let result = self.model.sample(inputs, wanted, budget);
        self.stats.record("sample", start);
        self.merge_model_result(result);
    }

    /// The same, but lets each run execute up to `instructions` instructions.
    pub fn sample_long_runs(&mut self, inputs: usize, instructions: usize, budget: &Budget) {
        let start = Instant::now();
        let wanted = self.options.counterexamples;
        let result = self.model.sample_runs(inputs, instructions, wanted, budget);
        self.stats.record("long runs", start);
        self.merge_model_result(result);
    }

    /// Runs the model on trip counts and arrays that reach the loops of the target. It tries up to
    /// so many `settings`, and lets each run execute up to `instructions` instructions.
    pub fn sample_loops(&mut self, settings: usize, instructions: usize, budget: &Budget) {
        let start = Instant::now();
        let reserve = self.budget.share(self.smt.search.shares().loop_shrinking);
        let result = self
            .model
            .sample_loops(settings, instructions, budget, &reserve);
        self.stats.record("loop sample", start);
        self.merge_model_result(result);
    }

    /// Runs the model on inputs that are mutated to reach new edges of the source.
    pub fn search_inputs(&mut self, seed: u64, budget: &Budget) {
        let start = Instant::now();
        let result = self.model.guided_search(seed, budget);
        self.stats.record("search", start);
        self.merge_model_result(result);
    }

    /// Runs the model on every input, if the budget allows that.
    pub fn enumerate(&mut self, budget: &Budget) {
        let start = Instant::now();
        let wanted = self.options.counterexamples;
        let result = self.model.enumerate(wanted, self.options.threads, budget);
        self.stats.record("enumeration", start);
        if let Some(result) = result {
            self.merge_model_result(result);
        }
    }

    /// Runs the `smt` rung. A proof by it counts only after [`Self::check_undef_in_memory`].
    pub fn solve(&mut self, budget: &Budget) {
        let (answer, failure) = self.smt.prove_or_explain(&[], budget, &mut self.stats);
        self.simulation_failure = failure.or(self.simulation_failure.take());
        self.may_spread_undef = matches!(answer, SmtAnswer::Proved(_));
        match &mut self.smt_answer {
            Some(earlier) => earlier.update(answer),
            None => self.smt_answer = Some(answer),
        }
    }

    /// Takes a proof by another rule, and has the model challenge it.
    pub(super) fn accept(&mut self, proof: Proof, premise: Report) {
        const INPUTS: usize = 512;
        let budget = self
            .budget
            .counted(self.smt.search.shares().rewrite_challenge.of(&self.budget));
        self.sample(INPUTS, &budget);
        self.accepted = Some((proof, premise));
    }

    /// Replays the candidate counterexamples, runs the external rungs, and fills in `report`, which
    /// so far only names the pair.
    pub(super) fn finish(mut self, programs: &Programs, report: Report) -> Report {
        self.confirm_candidates();
        if let Some(clang) = &programs.clang {
            let start = Instant::now();
            if self.pair.is_machine_code() {
                self.sample_real_bytes();
            } else {
                self.run_clang(clang);
            }
            self.stats.record("clang", start);
        }
        if programs.alive_tv.is_some() && self.pair.is_machine_code() {
            self.alive2_report = Some(RungReport::new(
                Rung::Alive2,
                crate::rung::evidence::Outcome::Declined,
                "declined: it reads no machine code",
            ));
        } else if let Some(alive_tv) = &programs.alive_tv {
            let Options { undef, unroll, .. } = *self.options;
            let opinion = alive2::ask(alive_tv, self.original, undef, unroll, &self.budget);
            self.alive2_report = Some(opinion);
        }
        self.reconcile(report)
    }

    /// Keeps the counts of whichever result covers more inputs, and the candidates of both.
    fn merge_model_result(&mut self, new: ModelResult) {
        let old = self.model_result.take().unwrap_or_default();
        let old_is_wider = (old.exhaustive, old.inputs) > (new.exhaustive, new.inputs);
        let (mut wider, narrower) = if old_is_wider { (old, new) } else { (new, old) };
        wider.candidates.extend(narrower.candidates);
        wider.saw_defined_run |= narrower.saw_defined_run;
        self.model_result = Some(wider);
    }

    /// An input as text, such as `%x = i8 0, %y = i8 -1`.
    fn describe(&self, input: &[Scalar]) -> String {
        let arguments: Vec<String> = self
            .pair
            .source
            .argument_texts(input, &|pointer| pointer.to_string())
            .map(|(name, value)| format!("{name} = {value}"))
            .collect();
        if arguments.is_empty() {
            "no arguments".into()
        } else {
            arguments.join(", ")
        }
    }
}
