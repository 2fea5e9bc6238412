//! Says what compiled code must do, so that the `clang` rung can check the model against it.
//!
//! For a function without memory or calls that is an [`Obligation`]. For any other it is a script.

mod script;

use super::Model;
use super::interpreter::{Effort, Interpreter};
use super::judge::{Judge, Judgement, Runs};
use super::run::Ending;
use super::value::Lane;
use crate::ir::{Definition, Function, Side, ValueId};
use crate::rung::evidence::script::{Script, differ};
use crate::rung::evidence::{Candidate, Environment, Executed, Hints, Input};
use crate::runtime::budget::Budget;
use dashu_int::UBig;
use index_vec::IndexVec;

/// What compiled code must do on an input.
#[derive(Clone, Debug, PartialEq)]
pub enum Obligation {
    /// Return one of these results, each given by its lanes.
    Return(Vec<Vec<UBig>>),
    Trap,
}

impl Obligation {
    /// `None` unless all the runs are known, and they all trap or all return a defined value.
    fn of(runs: &Runs) -> Option<Obligation> {
        if !runs.is_complete {
            return None;
        }
        if runs.endings().eq([&Ending::Traps]) {
            return Some(Obligation::Trap);
        }
        let result = |ending: &Ending| match ending {
            Ending::Returns(set) => Some(set.defined()?.cloned().collect()),
            _ => None,
        };
        let results: Option<_> = runs.endings().map(result).collect();
        results.map(Obligation::Return)
    }

    /// Whether compiled code could meet both.
    pub fn overlaps(&self, other: &Obligation) -> bool {
        match (self, other) {
            (Obligation::Return(left), Obligation::Return(right)) => {
                left.iter().any(|result| right.contains(result))
            }
            _ => self == other,
        }
    }
}

/// What each function did on one input in one environment, if compiled code can repeat it.
pub struct ScriptedRun {
    pub candidate: Candidate,
    pub scripts: [Option<Script>; 2],
    pub is_violation: bool,
    /// The source allows all that the target does.
    pub is_refined: bool,
}

impl ScriptedRun {
    /// Whether compiled code that follows the two scripts behaves differently for each.
    pub fn shows_difference(&self) -> bool {
        match &self.scripts {
            [Some(src), Some(tgt)] => differ(src, tgt),
            _ => false,
        }
    }
}

impl Model<'_> {
    /// The runs that compiled code can repeat, among `known` and about `count` sampled ones. It can
    /// find the addresses of only the first `globals` of each function.
    pub fn scripted_runs(
        &self,
        known: Vec<Candidate>,
        count: usize,
        globals: [usize; 2],
        budget: &Budget,
    ) -> Vec<ScriptedRun> {
        let hints = Hints::default();
        let effort = if count == 0 {
            Effort::REPLAY
        } else {
            Effort::QUICK
        };
        let mut judge = Judge::new(self, effort, &hints, budget);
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
        let mut found = Vec::new();
        for candidate in known.into_iter().chain(sampled) {
            judge.set_environment(candidate.environment.clone());
            let Ok(judgement) = judge.judge(&candidate.input) else {
                break;
            };
            let scripts = Side::BOTH.map(|side| {
                // Compiled code could make any of the choices, so there must be only one run.
                let runs = [&judge.source, &judge.target][side];
                if !runs.is_complete || runs.seen.len() != 1 {
                    return None;
                }
                let (run, _) = runs.seen.first()?;
                let Some(env) = &judge.env else {
                    return script::write_plain(self.pair.functions()[side], &candidate.input, run);
                };
                let opposite = [&judge.target, &judge.source][side].effects().next();
                script::write(env, side, globals[side], &candidate.input, run, opposite)
            });
            if scripts.iter().any(Option::is_some) {
                found.push(ScriptedRun {
                    candidate,
                    scripts,
                    is_violation: matches!(judgement, Judgement::Violated(_)),
                    is_refined: judgement == Judgement::Holds,
                });
            }
        }
        found
    }

    /// What `function` must do on each input. The list is shorter if the budget runs out.
    pub fn obligations(
        &self,
        function: &Function,
        inputs: &[Input],
        budget: &Budget,
    ) -> Vec<Option<Obligation>> {
        self.obligations_with(Effort::QUICK, function, inputs, budget)
    }

    /// The same for one input, with the higher limits of a replay.
    pub fn obligation_of_long_run(
        &self,
        function: &Function,
        input: &Input,
        budget: &Budget,
    ) -> Option<Obligation> {
        let inputs = std::slice::from_ref(input);
        self.obligations_with(Effort::REPLAY, function, inputs, budget)
            .pop()?
    }

    fn obligations_with(
        &self,
        effort: Effort,
        function: &Function,
        inputs: &[Input],
        budget: &Budget,
    ) -> Vec<Option<Obligation>> {
        let hints = Hints::default();
        let mut interpreter = Interpreter::new(function, effort, &hints, self.planted, budget);
        let mut runs = Runs::default();
        let mut obligations = Vec::new();
        for input in inputs {
            if runs.collect(&mut interpreter, input, effort.runs).is_err() {
                break;
            }
            obligations.push(Obligation::of(&runs));
        }
        obligations
    }

    /// The live constants of `function`, and then each execution of a live argument or instruction
    /// in any of its runs on `input`.
    pub fn executed(&self, function: &Function, input: &Input, budget: &Budget) -> Vec<Executed> {
        let hints = Hints::default();
        let mut interpreter =
            Interpreter::new(function, Effort::QUICK, &hints, self.planted, budget);
        let constant = |value: &crate::ir::Value| match &value.definition {
            Definition::Constant(lanes) => lanes.iter().map(|lane| lane.int().cloned()).collect(),
            _ => Vec::new(),
        };
        let mut values: IndexVec<ValueId, Vec<Lane>> =
            function.values.iter().map(constant).collect();
        let mut executed = Vec::new();
        for (id, lanes) in values.iter_enumerated() {
            if !lanes.is_empty() && !interpreter.is_dead[id] {
                executed.push(Executed {
                    id,
                    operands: Vec::new(),
                    result: lanes.clone(),
                });
            }
        }
        interpreter.trace = Some(Vec::new());
        while interpreter.run(input).is_ok() && interpreter.oracle.advance() {}
        for step in interpreter.trace.take().unwrap_or_default() {
            let (Some(id), Some(value)) = (step.value_id(), step.value) else {
                continue;
            };
            let operands = function.values[id].definition.operands().into_iter();
            let operands = operands.map(|operand| values[operand].clone()).collect();
            values[id] = value.set.member(0).into_vec();
            if !interpreter.is_dead[id] {
                executed.push(Executed {
                    id,
                    operands,
                    result: values[id].clone(),
                });
            }
        }
        executed
    }
}
