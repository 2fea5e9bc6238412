//! A run that is repeated with its steps recorded.

use crate::ir::{Definition, Function, Pointer, Reason, Scalar, Side, ValueId};
use crate::rung::evidence::Kind;
use crate::rung::model::explain;
use crate::rung::model::interpreter::{Interpreter, Oracle};
use crate::rung::model::judge::Judge;
use crate::rung::model::run::{Ending, Run};
use crate::rung::model::trace::{Cause, Place, TraceStep};
use crate::rung::model::value::Set;
use crate::runtime::budget::Exhausted;

pub struct Traced {
    pub run: Run,
    pub is_complete: bool,
    pub steps: Vec<TraceStep>,
}

impl Traced {
    fn of(
        interpreter: &mut Interpreter<'_>,
        oracle: &Oracle,
        input: &[Scalar],
    ) -> Result<Traced, Exhausted> {
        interpreter.oracle = oracle.rewound();
        interpreter.trace = Some(Vec::new());
        Ok(Traced {
            run: interpreter.run(input)?,
            is_complete: interpreter.is_complete,
            steps: interpreter.trace.take().unwrap_or_default(),
        })
    }

    /// Traces the source and then the target, each with the choices of its oracle.
    pub fn both(
        judge: &mut Judge<'_>,
        oracles: &[Oracle; 2],
        input: &[Scalar],
    ) -> Result<[Traced; 2], Exhausted> {
        let mut trace =
            |side: Side| Traced::of(&mut judge.interpreters[side], &oracles[side], input);
        Ok([trace(Side::Source)?, trace(Side::Target)?])
    }

    /// Gives `instruction`, after `earlier` executions of it, a cause that only the comparison with
    /// the source could find. If that is undefined behaviour, the run ends there.
    pub fn blame(&mut self, instruction: ValueId, earlier: usize, cause: Reason, kind: Kind) {
        let executions =
            (0..self.steps.len()).filter(|at| self.steps[*at].place == Place::Value(instruction));
        let Some(at) = executions.take(earlier + 1).last() else {
            return;
        };
        self.steps[at].cause = Some(Cause {
            reason: cause,
            operands: Vec::new(),
        });
        if kind == Kind::Ub {
            self.steps.truncate(at + 1);
            self.run.ending = Ending::Undefined;
        }
    }

    /// Whether both take the same steps, with the same values and causes, and end alike.
    pub fn is_like(&self, other: &Traced) -> bool {
        fn key(step: &TraceStep) -> (Place, Option<&Set>, Option<Reason>) {
            (
                step.place,
                step.value.as_ref().map(|value| &value.set),
                step.cause.as_ref().map(|cause| cause.reason),
            )
        }
        self.run.ending == other.run.ending
            && self.steps.iter().map(key).eq(other.steps.iter().map(key))
    }

    /// The result of each instruction that made a choice, such as `%f = i8 3`.
    pub fn choices(
        &self,
        function: &Function,
        pointer_text: &dyn Fn(Pointer) -> String,
    ) -> Vec<String> {
        let choice = |step: &TraceStep| {
            let id = step.value_id()?;
            let value = &function.values[id];
            if !matches!(value.definition, Definition::Freeze(_)) && step.choice.is_none() {
                return None;
            }
            let lanes = step.value.as_ref()?.set.defined()?;
            let lanes = Vec::from_iter(lanes.cloned().map(Scalar::Int));
            let text = value.ty.value_text_with(&lanes, pointer_text);
            Some(format!(
                "{} = {} {text}",
                function.operand_text(id),
                value.ty
            ))
        };
        explain::as_written(function, &self.steps)
            .iter()
            .filter_map(choice)
            .collect()
    }
}
