//! The `model` rung: an interpreter that knows poison, undef and undefined behaviour.

pub mod arms;
mod choices;
mod columns;
mod compute;
mod cross;
mod cycles;
mod enumerate;
mod explain;
mod floats;
mod interpreter;
mod judge;
mod kernels;
mod memory;
mod replay;
mod sample;
mod search;
mod sets;
mod table;
mod undef;
mod vectors;

pub use judge::Judgement;
pub use replay::Replay;
pub use sample::plain_inputs;

use super::evidence::script::Script;
use super::evidence::{
    Candidate, Environment, Executed, Hints, Input, Kind, Outcome, Rung, RungReport, Undef,
};
use crate::ir::{Definition, Function, Objects, Pair, Scalar, ValueId};
use crate::runtime::budget::{Budget, Exhausted};
use arms::Arms;
use choices::Effort;
use dashu_int::UBig;
use index_vec::IndexVec;
use interpreter::{Ending, Interpreter, Place};
use judge::{Endings, Judge};
use memory::{Heap, Outside};
use std::collections::BTreeMap;

pub struct Model<'p> {
    pub pair: &'p Pair,
    /// The blocks of a pair that touches the world.
    pub objects: Option<&'p Objects>,
    pub undef: Undef,
    /// Whether an argument may be poison.
    pub poison: bool,
    /// Arms to use in place of the model's own, to show that a fault in them is caught.
    pub planted: Option<Arms>,
}

/// What was seen on a number of inputs.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// How many inputs of plain values were judged.
    pub inputs: u64,
    /// How many of those violate refinement, in each way.
    pub violations: BTreeMap<Kind, u64>,
    /// The first violations, with poison and undef arguments or without.
    pub candidates: Vec<Candidate>,
    /// How many inputs of any sort could not be settled.
    pub unsettled: u64,
    /// The source is defined and not poison on some input.
    pub saw_defined_run: bool,
    /// On some input no run that was tried is undefined or poison, though others may be.
    pub may_have_defined_run: bool,
    /// Every input of plain values was judged.
    pub exhaustive: bool,
    /// So was every other.
    pub covers_domain: bool,
}

/// What each function did on an input in some world, if compiled code can repeat it.
pub struct ScriptedRun {
    pub candidate: Candidate,
    pub scripts: [Option<Script>; 2],
    pub is_violation: bool,
}

impl ScriptedRun {
    /// Whether compiled code that follows the two scripts does something else for each.
    pub fn shows_difference(&self) -> bool {
        self.scripts[0]
            .as_ref()
            .zip(self.scripts[1].as_ref())
            .is_some_and(|(own, other)| crate::rung::evidence::script::differ(own, other))
    }
}

/// What compiled code must do on an input.
#[derive(Clone, Debug, PartialEq)]
pub enum Obligation {
    /// One of these results.
    Return(Vec<Vec<UBig>>),
    Trap,
}

impl Obligation {
    /// Whether compiled code could meet both.
    pub fn overlaps(&self, other: &Obligation) -> bool {
        match (self, other) {
            (Obligation::Return(own), Obligation::Return(others)) => {
                own.iter().any(|result| others.contains(result))
            }
            _ => self == other,
        }
    }
}

impl Model<'_> {
    fn judge<'a>(&'a self, effort: Effort, hints: &'a Hints, budget: &'a Budget) -> Judge<'a> {
        let outside = self.objects.map(|own| Outside::new(self.pair, own).into());
        let interpreters = [0, 1].map(|side| {
            let mut interpreter = Interpreter::new(
                self.pair.functions()[side],
                effort,
                hints,
                self.planted,
                budget,
            );
            interpreter.heap = outside.clone().map(|own| Heap::new(own, side));
            interpreter
        });
        Judge {
            interpreters,
            source: Endings::default(),
            target: Endings::default(),
            most_runs: effort.runs,
            budget,
            outside,
        }
    }

    /// For each lane of the input, what it may be besides a plain value.
    fn special_values(&self) -> Vec<&'static [Scalar]> {
        static SPECIALS: [Scalar; 2] = [Scalar::Poison, Scalar::Undef];
        let allowed =
            &SPECIALS[usize::from(!self.poison)..1 + usize::from(self.undef == Undef::Whole)];
        let lanes = self.pair.source.parameter_lanes();
        lanes
            .flat_map(|(own, lanes)| {
                lanes.map(move |_| if own.attributes.noundef { &[] } else { allowed })
            })
            .collect()
    }

    /// Judges about `count` boundary and random inputs, until `wanted` violations are found or the budget ends.
    pub fn sample(&self, count: usize, wanted: usize, budget: &Budget) -> Tally {
        self.sample_runs(count, Effort::QUICK.instructions, wanted, budget)
    }

    /// The same, with runs of up to so many instructions.
    pub fn sample_runs(
        &self,
        count: usize,
        instructions: usize,
        wanted: usize,
        budget: &Budget,
    ) -> Tally {
        let (hints, mut tally) = (Hints::default(), Tally::default());
        let mut judge = self.judge(
            Effort {
                instructions,
                ..Effort::QUICK
            },
            &hints,
            budget,
        );
        for (input, seed) in self.sampled_inputs(count).zip(0..) {
            judge.enter(Environment {
                seed,
                ..Environment::default()
            });
            if tally.candidates.len() >= wanted || tally.judge(&mut judge, input, wanted).is_err() {
                break;
            }
        }
        tally
    }

    /// Judges inputs one at a time, with as much effort as a replay takes.
    pub fn judging<T>(
        &self,
        budget: &Budget,
        work: impl FnOnce(&mut dyn FnMut(&[Scalar], &Environment) -> Judgement) -> T,
    ) -> T {
        let hints = Hints::default();
        let mut judge = self.judge(Effort::REPLAY, &hints, budget);
        work(&mut |input, environment| {
            judge.enter(environment.clone());
            judge.judge(input).unwrap_or(Judgement::Open)
        })
    }

    /// The runs that compiled code can repeat, among `known` and about `count` sampled ones. It can tell where only the
    /// first `globals` of each function are.
    pub fn scripted_runs(
        &self,
        known: Vec<Candidate>,
        count: usize,
        globals: [usize; 2],
        budget: &Budget,
    ) -> Vec<ScriptedRun> {
        let (hints, mut found) = (Hints::default(), Vec::new());
        let mut judge = self.judge(Effort::QUICK, &hints, budget);
        let sampled = self
            .sampled_inputs(count)
            .zip(0..)
            .map(|(input, seed)| Candidate {
                environment: Environment {
                    seed,
                    ..Environment::default()
                },
                ..input.into()
            });
        for candidate in known.into_iter().chain(sampled) {
            judge.enter(candidate.environment.clone());
            let (Ok(judgement), Some(outside)) = (judge.judge(&candidate.input), &judge.outside)
            else {
                break;
            };
            let scripts = [(0, &judge.source), (1, &judge.target)].map(|(side, own)| {
                let (run, _) = own
                    .seen
                    .first()
                    .filter(|_| own.whole && own.seen.len() == 1)?;
                memory::script(outside, (side, globals[side]), &candidate.input, run)
            });
            let is_violation = matches!(judgement, Judgement::Violated(_));
            found.extend(scripts.iter().any(Option::is_some).then_some(ScriptedRun {
                candidate,
                scripts,
                is_violation,
            }));
        }
        found
    }

    /// For each input, what `function` must do, if each of its runs is known and defined. Stops early if the budget ends.
    pub fn obligations(
        &self,
        function: &Function,
        inputs: &[Input],
        budget: &Budget,
    ) -> Vec<Option<Obligation>> {
        self.obligations_with(Effort::QUICK, function, inputs, budget)
    }

    pub fn obligation_of_long_run(
        &self,
        function: &Function,
        input: &Input,
        budget: &Budget,
    ) -> Option<Obligation> {
        self.obligations_with(
            Effort::REPLAY,
            function,
            std::slice::from_ref(input),
            budget,
        )
        .pop()
        .flatten()
    }

    /// The constants that matter to the runs on one input, and the instructions, each time that one is run.
    pub fn executed(&self, function: &Function, input: &Input, budget: &Budget) -> Vec<Executed> {
        let hints = Hints::default();
        let mut interpreter =
            Interpreter::new(function, Effort::QUICK, &hints, self.planted, budget);
        let constant = |value: &crate::ir::Value| match &value.definition {
            Definition::Constant(lanes) => lanes.iter().map(|lane| lane.int().cloned()).collect(),
            _ => Vec::new(),
        };
        let mut values: IndexVec<ValueId, Vec<Option<UBig>>> =
            function.values.iter().map(constant).collect();
        let constants = values
            .iter_enumerated()
            .filter(|(id, lanes)| !lanes.is_empty() && !interpreter.is_idle[*id]);
        let mut executed: Vec<Executed> = constants
            .map(|(id, lanes)| Executed {
                id,
                operands: Vec::new(),
                result: lanes.clone(),
            })
            .collect();
        interpreter.trace = Some(Vec::new());
        while interpreter.run(input).is_ok() && interpreter.oracle.advance() {}
        for event in interpreter.trace.take().unwrap_or_default() {
            let (Place::Value(id), Some(value)) = (event.place, event.value) else {
                continue;
            };
            let operands = function.values[id]
                .definition
                .operands()
                .into_iter()
                .map(|own| values[own].clone())
                .collect();
            values[id] = value.set.member(0).into_vec();
            executed.extend((!interpreter.is_idle[id]).then(|| Executed {
                id,
                operands,
                result: values[id].clone(),
            }));
        }
        executed
    }

    fn obligations_with(
        &self,
        effort: Effort,
        function: &Function,
        inputs: &[Input],
        budget: &Budget,
    ) -> Vec<Option<Obligation>> {
        let (hints, mut endings) = (Hints::default(), Endings::default());
        let mut interpreter = Interpreter::new(function, effort, &hints, self.planted, budget);
        let obligation = |input: &Input| {
            endings.gather(&mut interpreter, input, effort.runs).ok()?;
            let result = |ending: &Ending| match ending {
                Ending::Returns(set) => set
                    .defined()
                    .map(|lanes| lanes.cloned().collect::<Vec<UBig>>()),
                _ => None,
            };
            Some(match endings.endings().collect::<Vec<&Ending>>()[..] {
                _ if !endings.whole => None,
                [Ending::Traps] => Some(Obligation::Trap),
                _ => endings
                    .endings()
                    .map(result)
                    .collect::<Option<_>>()
                    .map(Obligation::Return),
            })
        };
        inputs.iter().map_while(obligation).collect()
    }
}

impl Tally {
    fn judge(
        &mut self,
        judge: &mut Judge<'_>,
        input: Input,
        wanted: usize,
    ) -> Result<(), Exhausted> {
        let judgement = judge.judge(&input)?;
        let plain = input.iter().all(|lane| lane.int().is_some());
        self.inputs += u64::from(plain);
        // A function that calls or stores has that to show, whatever it returns.
        let allows_all = if judge.outside.is_some() {
            judge.source.is_undefined()
        } else {
            judge.source.allow_any_result()
        };
        if !self.saw_defined_run && !allows_all {
            (self.may_have_defined_run, self.saw_defined_run) = (true, judge.source.whole);
        }
        match judgement {
            Judgement::Holds => {}
            Judgement::Suspect(_) | Judgement::Open => self.unsettled += 1,
            Judgement::Violated(kind) => {
                self.count(kind, plain, 1);
                self.candidates
                    .extend((self.candidates.len() < wanted).then(|| Candidate {
                        environment: judge.environment(),
                        ..input.into()
                    }));
            }
        }
        Ok(())
    }

    fn count(&mut self, kind: Kind, plain: bool, inputs: u64) {
        if plain {
            *self.violations.entry(kind).or_default() += inputs;
        }
    }

    fn absorb(&mut self, other: Tally, wanted: usize) {
        self.inputs += other.inputs;
        self.unsettled += other.unsettled;
        self.saw_defined_run |= other.saw_defined_run;
        self.may_have_defined_run |= other.may_have_defined_run;
        other
            .violations
            .into_iter()
            .for_each(|(kind, inputs)| self.count(kind, true, inputs));
        self.candidates.extend(
            other
                .candidates
                .into_iter()
                .take(wanted.saturating_sub(self.candidates.len())),
        );
    }

    pub fn proves(&self) -> bool {
        self.covers_domain && self.unsettled == 0 && self.candidates.is_empty()
    }

    pub fn report(&self) -> RungReport {
        let (inputs, violations) = (self.inputs, self.violations.values().sum());
        let run = RungReport::inputs_text(inputs, self.exhaustive);
        let ways: Vec<String> = self
            .violations
            .iter()
            .map(|(kind, count)| format!("{count} by {kind}"))
            .collect();
        let (outcome, detail) = match self.violations.keys().collect::<Vec<&Kind>>()[..] {
            [only] => (
                Outcome::Refuted,
                format!("{violations} of {run} violate refinement, all by {only}"),
            ),
            [_, ..] => (
                Outcome::Refuted,
                format!(
                    "{violations} of {run} violate refinement: {}",
                    ways.join(", ")
                ),
            ),
            [] if !self.candidates.is_empty() => {
                let cause = if self.candidates[0].environment.undef.is_some() {
                    "undef in memory or from a callee"
                } else {
                    "a poison or undef argument"
                };
                (
                    Outcome::Refuted,
                    format!("{cause} violates refinement, and none of {run} does"),
                )
            }
            [] if self.proves() => (
                Outcome::Proved,
                format!("refinement holds on all {run}, and on every other argument allowed"),
            ),
            [] if self.exhaustive => (
                Outcome::Agreed,
                format!("no violation on {run}, but some runs or choices were left out"),
            ),
            [] => (Outcome::Agreed, format!("no violation on {run}")),
        };
        RungReport::new(Rung::Model, outcome, detail).counting(self.exhaustive, inputs, violations)
    }
}

#[cfg(test)]
mod tests;
