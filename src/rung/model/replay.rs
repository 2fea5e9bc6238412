//! Replays a rung's lead, and writes down both runs.

use super::arms::Tuple;
use super::choices::{Effort, Oracle};
use super::interpreter::{Ending, Event, Interpreter, Place};
use super::judge::{Endings, Judge, Judgement};
use super::sets::Set;
use super::{Model, explain};
use crate::budget::{Budget, Exhausted};
use crate::ir::{Definition, Function, Scalar};
use crate::verdict::{Behaviour, Counterexample, Lead, Step};

pub enum Replay {
    Confirmed(Box<Counterexample>),
    /// The model is sure that the lead is wrong.
    Contradicted,
    /// It cannot tell.
    Unconfirmed,
}

/// The hinted behaviour, as an ending.
fn claimed(behaviour: &Behaviour) -> Ending {
    let tuple = |lanes: &Vec<Scalar>| lanes.iter().map(|lane| lane.int().cloned()).collect::<Tuple>();
    match behaviour {
        Behaviour::Undefined => Ending::Undefined,
        Behaviour::Traps => Ending::Traps,
        Behaviour::Returns(results) => Ending::Returns(Set::of(results.iter().map(tuple).collect())),
    }
}

/// A run of the target that does all that was claimed.
fn run_that_covers<'t>(target: &'t Endings, claim: &Ending) -> Option<(&'t Ending, &'t Oracle)> {
    target.seen.iter().find(|(ending, _)| match (ending, claim) {
        (Ending::Returns(set), Ending::Returns(claimed)) => set.allows(claimed),
        (ending, claim) => *ending == claim || **ending == Ending::Undefined,
    })
}

impl Model<'_> {
    pub fn replay(&self, lead: &Lead, budget: &Budget) -> Replay {
        let claim: Option<Ending> = lead.hints.behaviour.as_ref().map(claimed);
        for (effort, share) in [(Effort::REPLAY, 8), (Effort::QUICK, 8), (Effort::HINTED, 2), (Effort::THOROUGH, 1)] {
            let budget: Budget = budget.slice(budget.left() / share);
            match self.replay_with(self.judge(effort, &lead.hints, &budget), lead, claim.as_ref()) {
                Ok(Replay::Unconfirmed) | Err(Exhausted) => {}
                Ok(settled) => return settled,
            }
        }
        Replay::Unconfirmed
    }

    fn replay_with(&self, mut judge: Judge<'_>, lead: &Lead, claim: Option<&Ending>) -> Result<Replay, Exhausted> {
        let judgement: Judgement = judge.judge(&lead.input)?;
        let Judge { interpreters: [source_interpreter, target_interpreter], source, target, budget, .. } = &mut judge;
        let culprit = match (judgement, claim) {
            (Judgement::Holds, _) => return Ok(Replay::Contradicted),
            (Judgement::Violated(_), _) => source.first_not_allowed(target, budget)?,
            (_, Some(claim)) if source.allow(claim) => return Ok(Replay::Contradicted),
            (_, Some(claim)) => run_that_covers(target, claim),
            (_, None) => None,
        };
        let (Some((ending, oracle)), Some((_, source_oracle))) = (culprit, source.seen.first()) else {
            return Ok(Replay::Unconfirmed);
        };
        let (source_run, source_text, _) = traced(&self.pair.source, source_interpreter, source_oracle, &lead.input)?;
        let (target_run, target_text, choices) = traced(&self.pair.target, target_interpreter, oracle, &lead.input)?;
        let function: &Function = &self.pair.source;
        let unused = self.pair.unused_parameters().into_iter().map(|(id, _)| function.operand_text(id));
        Ok(Replay::Confirmed(Box::new(Counterexample {
            kind: source.kind_of(ending),
            input: lead.input.clone(),
            inputs: function.argument_texts(&lead.input).collect(),
            source: source_text,
            environment: Vec::new(),
            lane: function.result.is_vector().then(|| source.first_wrong_lane(ending)).flatten(),
            target: target_text,
            unused: unused.collect(),
            choices,
            source_enumerated: source.whole,
            source_run,
            target_run,
        })))
    }
}

/// The steps of one run, how it ends, and what its instructions chose.
fn traced(
    function: &Function,
    interpreter: &mut Interpreter<'_>,
    oracle: &Oracle,
    input: &[Scalar],
) -> Result<(Vec<Step>, String, Vec<String>), Exhausted> {
    (interpreter.oracle, interpreter.trace) = (oracle.again(), Some(Vec::new()));
    let ending: Ending = interpreter.run(input)?;
    let events: Vec<Event> = interpreter.trace.take().unwrap_or_default();
    let choice = |event: &Event| {
        let Place::Value(id) = event.place else { return None };
        let value = &function.values[id];
        let lanes: Vec<Scalar> = event.value.as_ref()?.set.defined()?.cloned().map(Scalar::Int).collect();
        (matches!(value.definition, Definition::Freeze(_)) || event.choice.is_some())
            .then(|| format!("{} = {} {}", function.operand_text(id), value.ty, value.ty.value_text(&lanes)))
    };
    let ending_text: String = explain::ending_text(function, &ending, interpreter.whole);
    Ok((explain::steps(function, &events, &ending), ending_text, events.iter().filter_map(choice).collect()))
}
