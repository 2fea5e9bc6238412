//! Decides which rung runs when, and for how long.

use super::compiled::Compiled;
use super::linked::Linked;
use super::options::{Options, Programs};
use super::symbolic::{Answer, Smt};
use crate::frontend::link::Follow;
use crate::ir::Pair;
use crate::proof::Proof;
use crate::rung::alive2;
use crate::rung::evidence::{Candidate, Counterexample, Rung, RungReport};
use crate::rung::model::{Model, Tally};
use crate::runtime::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::runtime::stats::Stats;
use std::time::Instant;

/// The model's first look, which also challenges every proof: so many inputs, or so many steps.
const QUICK_SAMPLE: (usize, u64) = (128, 2 * MILLISECOND);
/// Its look at a pair that nothing else has decided.
const LONG_SAMPLE: (usize, u64) = (1 << 16, 300 * MILLISECOND);
/// Its looks for a bug that shows late: the most instructions in a run, for each.
const LONG_RUNS: [usize; 2] = [1 << 15, 1 << 20];
/// A run with memory and calls is slow, and what sampling finds there it mostly finds at once.
const MOST_WORLDS: usize = 256;
/// From so many instructions on, a function with memory is searched before it is solved, with these steps for each.
const DEEP: usize = 32;
const SEARCH_FOR_EACH: u64 = MILLISECOND / 4;
/// Up to this many bits of input, enumerating may be quicker than solving, so the two take these turns first.
const QUICKLY_ENUMERATED_BITS: u32 = 24;
const EARLY_TURNS: [(u64, u64); 2] = [
    (9 * MILLISECOND, 20 * MILLISECOND),
    (80 * MILLISECOND, u64::MAX),
];
/// The most that is kept back for each rung that is still to run, and for the replay.
const RESERVE: u64 = 2000 * MILLISECOND;

/// What the rungs have said about a pair so far.
pub struct Climb<'p> {
    pub pair: &'p Pair,
    pub original: &'p Pair,
    pub options: &'p Options,
    pub model: Model<'p>,
    pub smt: Smt<'p>,
    pub budget: Budget,
    pub stats: Stats,
    pub tally: Option<Tally>,
    pub answer: Option<Answer>,
    /// With the number of small pairs that it took.
    pub lockstep: Option<(Proof, usize)>,
    /// No callee that both functions call has been followed. A proof in lockstep follows none, and so is tried only then.
    pub keeps_shared_calls: bool,
    /// The target reads a loaded value more often than the source, and that is not shown to be harmless if it is undef.
    pub may_spread_undef: bool,
    pub compiled: Option<Compiled>,
    pub opinion: Option<RungReport>,
    /// The confirmed counterexamples, and the rung that led to the first.
    pub counterexamples: Vec<Counterexample>,
    pub refuted_by: Option<Rung>,
    pub conflicts: Vec<String>,
}

impl<'p> Climb<'p> {
    pub fn new(linked: &'p Linked, options: &'p Options, budget: Budget) -> Climb<'p> {
        Climb {
            pair: &linked.pair,
            original: &linked.original,
            options,
            model: linked.model(options),
            smt: linked.smt(options),
            budget,
            stats: Stats::default(),
            tally: None,
            answer: None,
            lockstep: None,
            keeps_shared_calls: linked.follow == Follow::Unshared,
            may_spread_undef: false,
            compiled: None,
            opinion: None,
            counterexamples: Vec::new(),
            refuted_by: None,
            conflicts: Vec::new(),
        }
    }

    pub fn run(mut self, programs: &Programs) -> Climb<'p> {
        if self.options.rungs.is_empty() {
            self.quickest()
        } else {
            self.as_named()
        }
        self.confirm_all();
        if let Some(clang) = &programs.clang {
            let start = Instant::now();
            self.run_compiled(clang);
            self.stats.record("clang", start);
        }
        let Options { undef, unroll, .. } = *self.options;
        self.opinion = programs
            .alive_tv
            .as_ref()
            .map(|program| alive2::ask(program, self.original, undef, unroll, &self.budget));
        self
    }

    fn quickest(&mut self) {
        self.sample(QUICK_SAMPLE);
        let lockstep = |this: &mut Self| this.prove_in_lockstep(this.budget.left() / 2);
        if self.keeps_shared_calls && self.options.lockstep_first {
            self.unless_decided(lockstep);
        }
        if self.pair.source.input_lanes().iter().sum::<u32>() <= QUICKLY_ENUMERATED_BITS
            && self.model.objects.is_none()
        {
            for (solving, enumerating) in EARLY_TURNS {
                self.unless_decided(|this| this.prove(solving.min(this.budget.left() / 4)));
                self.unless_decided(|this| this.enumerate(enumerating.min(this.budget.left() / 2)));
            }
        }
        let length = self.pair.source.instruction_count();
        let is_deep = self.model.objects.is_some() && length >= DEEP;
        if is_deep {
            self.unless_decided(|this| {
                this.search(
                    0,
                    (length as u64 * SEARCH_FOR_EACH).min(this.budget.left() / 10),
                )
            });
        }
        // An induction needs all the time that it can get, and a search mostly succeeds at once or never.
        let share: u64 = match (self.pair.has_cycle(), is_deep) {
            (true, _) => 18,
            (false, true) => 16,
            (false, false) => 19,
        };
        self.unless_decided(|this| this.prove(this.budget.left() / 20 * share));
        if self.keeps_shared_calls
            && !self.options.lockstep_first
            && (self.model.objects.is_some() || self.pair.has_cycle())
        {
            self.unless_decided(lockstep);
        }
        self.sample_undef();
        if self.model.objects.is_some() {
            self.unless_decided(|this| this.search(1, this.budget.left() / 4 * 3));
        }
        self.unless_decided(|this| this.sample(LONG_SAMPLE));
        self.run_long();
        if self.tally.as_ref().is_some_and(|tally| !tally.exhaustive) {
            self.unless_decided(|this| this.enumerate(this.budget.left() / 4 * 3));
        }
        // An induction does not tell whether the source ever gives anything.
        let may_be_vacuous = self
            .tally
            .as_ref()
            .is_some_and(|tally| !tally.exhaustive && !tally.saw_defined_run);
        if may_be_vacuous
            && matches!(&self.answer, Some(Answer::Proved(proof)) if !proof.invariants.is_empty())
        {
            self.enumerate(LONG_SAMPLE.1.min(self.budget.left() / 2));
        }
    }

    fn as_named(&mut self) {
        let options = self.options;
        if options.names(Rung::Model) {
            self.sample(QUICK_SAMPLE);
            self.enumerate(self.budget.left() / 10 * if options.rungs.len() == 1 { 9 } else { 5 });
            if self.tally.as_ref().is_some_and(|tally| !tally.exhaustive) {
                self.sample(LONG_SAMPLE);
            }
        }
        if options.names(Rung::Smt) {
            let later = [Rung::Clang, Rung::Alive2]
                .into_iter()
                .filter(|rung| options.names(*rung))
                .count() as u64;
            self.prove(self.budget.left() / 20 * 19 - later * RESERVE.min(self.budget.left() / 4));
            if matches!(self.answer, Some(Answer::Proved(_))) && self.tally.is_none() {
                self.sample(QUICK_SAMPLE);
            }
        }
        self.sample_undef();
        if options.names(Rung::Model) && self.tally.as_ref().is_some_and(|tally| !tally.exhaustive)
        {
            self.run_long();
        }
    }

    fn unless_decided(&mut self, step: impl FnOnce(&mut Self)) {
        let by_model = self
            .tally
            .as_ref()
            .is_some_and(|tally| tally.proves() || !tally.candidates.is_empty());
        let by_smt = match &self.answer {
            Some(Answer::Refuted(Candidate { hints, .. })) => hints.behaviour.is_some(),
            answer => matches!(answer, Some(Answer::Proved(_))),
        };
        if !by_model && !by_smt && self.lockstep.is_none() {
            step(self);
        }
    }

    fn prove(&mut self, steps: u64) {
        let new = self
            .smt
            .prove(&[], &self.budget.slice(steps), &mut self.stats);
        if !matches!(
            (&self.answer, &new),
            (Some(Answer::Bounded(_)), Answer::Unknown(_))
        ) {
            self.answer = Some(new);
        }
    }

    fn sample(&mut self, (inputs, steps): (usize, u64)) {
        // However long the functions are, a few inputs are run.
        let steps = steps
            .max(self.pair.source.instruction_count() as u64 * 2)
            .min(self.budget.left() / 4);
        let inputs = if self.model.objects.is_some() {
            inputs.min(MOST_WORLDS)
        } else {
            inputs
        };
        let start = Instant::now();
        let tally = self.model.sample(
            inputs,
            self.options.counterexamples,
            &self.budget.slice(self.budget.left() / 2).counted(steps),
        );
        self.stats.record("sample", start);
        self.keep(tally);
    }

    fn search(&mut self, seed: u64, steps: u64) {
        let start = Instant::now();
        let tally = self.model.search(seed, &self.budget.slice(steps));
        self.stats.record("search", start);
        self.keep(tally);
    }

    fn run_long(&mut self) {
        for instructions in LONG_RUNS.into_iter().filter(|_| self.pair.has_cycle()) {
            self.unless_decided(|this| {
                let (start, budget) = (
                    Instant::now(),
                    this.budget
                        .slice(this.budget.left() / 4)
                        .counted(LONG_SAMPLE.1),
                );
                let tally = this.model.sample_runs(
                    MOST_WORLDS,
                    instructions,
                    this.options.counterexamples,
                    &budget,
                );
                this.stats.record("long runs", start);
                this.keep(tally);
            });
        }
    }

    fn enumerate(&mut self, steps: u64) {
        let start = Instant::now();
        let tally = self.model.enumerate(
            self.options.counterexamples,
            self.options.threads,
            &self.budget.slice(steps),
        );
        self.stats.record("enumeration", start);
        tally.into_iter().for_each(|tally| self.keep(tally));
    }

    /// Keeps the counts of the wider look, and what either saw.
    pub fn keep(&mut self, new: Tally) {
        let old = self.tally.take().unwrap_or_default();
        let (mut wider, other) = if (old.exhaustive, old.inputs) > (new.exhaustive, new.inputs) {
            (old, new)
        } else {
            (new, old)
        };
        wider.candidates.extend(other.candidates);
        wider.saw_defined_run |= other.saw_defined_run;
        self.tally = Some(wider);
    }
}
