//! Replays a rung's lead, and writes down both runs.

use super::arms::Tuple;
use super::choices::{Effort, Oracle};
use super::interpreter::{Ending, Event, Interpreter, Place, Run};
use super::judge::{Culprit, Judge, Judgement};
use super::sets::Set;
use super::world::Picture;
use super::{Model, explain};
use crate::budget::{Budget, Exhausted};
use crate::ir::{Definition, Function, Pointer, Scalar};
use crate::verdict::{Behaviour, Counterexample, Lead};

pub enum Replay {
    Confirmed(Box<Counterexample>),
    /// The model is sure that the lead is wrong.
    Contradicted,
    /// It cannot tell.
    Unconfirmed,
}

/// The hinted behaviour, as an ending if it is one.
fn claimed(behaviour: &Behaviour) -> Option<Ending> {
    let tuple = |lanes: &Vec<Scalar>| lanes.iter().map(|lane| lane.int().cloned()).collect::<Tuple>();
    Some(match behaviour {
        Behaviour::Differs => return None,
        Behaviour::Undefined => Ending::Undefined,
        Behaviour::Traps => Ending::Traps,
        Behaviour::Returns(results) => Ending::Returns(Set::of(results.iter().map(tuple).collect())),
    })
}

/// A run of the target that does all that was claimed.
fn run_that_covers<'j>(judge: &'j Judge<'_>, claim: &Ending) -> Option<Culprit<'j>> {
    let (run, oracle) = judge.target.seen.iter().find(|(run, _)| match (&run.ending, claim) {
        (Ending::Returns(set), Ending::Returns(claimed)) => set.allows(claimed),
        (ending, claim) => ending == claim || *ending == Ending::Undefined,
    })?;
    Some(Culprit { run, oracle, kind: judge.source.kind_of(&run.ending), parting: None })
}

impl Model<'_> {
    pub fn replay(&self, lead: &Lead, budget: &Budget) -> Replay {
        let claim: Option<Ending> = lead.hints.behaviour.as_ref().and_then(claimed);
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
        judge.enter(lead.world.clone());
        let culprit: Option<Culprit<'_>> = match (judge.judge(&lead.input)?, claim) {
            (Judgement::Holds, _) => return Ok(Replay::Contradicted),
            (Judgement::Violated(_), _) => judge.culprit()?.0,
            (Judgement::Suspect(_), _) if lead.hints.behaviour == Some(Behaviour::Differs) => judge.culprit()?.0,
            (_, Some(claim)) if judge.source.allow(claim) => return Ok(Replay::Contradicted),
            (_, Some(claim)) => run_that_covers(&judge, claim),
            (_, None) => None,
        };
        let (Some(Culprit { run, oracle, kind, parting }), Some((_, source_oracle))) =
            (culprit, judge.source.seen.first())
        else {
            return Ok(Replay::Unconfirmed);
        };
        let (function, oracles): (&Function, [Oracle; 2]) =
            (&self.pair.source, [source_oracle.again(), oracle.again()]);
        let lane: Option<usize> = (function.result.is_vector() && run.effects.is_none())
            .then(|| judge.source.first_wrong_lane(&run.ending))
            .flatten();
        let [source, target] =
            [0, 1].map(|side| Traced::of(&mut judge.interpreters[side], &oracles[side], &lead.input));
        let (source, target): (Traced, Traced) = (source?, target?);
        let picture: Option<Picture<'_>> = judge.interpreters[0]
            .heap
            .as_ref()
            .zip(judge.interpreters[1].heap.as_ref())
            .map(|own| Picture::new(own.into()));
        let pointer = |own: Pointer| picture.as_ref().map(|picture| picture.pointer(own)).unwrap_or_default();
        let inputs = function.argument_texts(&lead.input, &pointer).collect();
        let runs = [(function, &source), (&*self.pair.target, &target)];
        let [source_run, target_run] =
            runs.map(|(function, own)| explain::steps(function, &own.events, &own.run.ending, &pointer));
        let [source_text, target_text] =
            runs.map(|(function, own)| explain::ending_text(function, &own.run.ending, own.whole, &pointer));
        let world = picture.as_ref().zip(source.run.effects.as_deref().zip(target.run.effects.as_deref()));
        Ok(Replay::Confirmed(Box::new(Counterexample {
            kind,
            input: lead.input.clone(),
            inputs,
            source: source_text,
            environment: Vec::new(),
            lane,
            target: target_text,
            unused: self.pair.unused_parameters().into_iter().map(|(id, _)| function.operand_text(id)).collect(),
            choices: target.choices(&self.pair.target, &pointer),
            source_enumerated: judge.source.whole,
            source_run,
            target_run,
            calls: world.map(|(picture, effects)| picture.calls(effects.into())).unwrap_or_default(),
            parting: world.zip(parting).and_then(|((picture, effects), own)| picture.parting(&own, effects.into())),
            memory: picture.as_ref().map(Picture::drawings).unwrap_or_default(),
            world: judge.world(),
        })))
    }
}

/// One run, with its steps.
struct Traced {
    run: Run,
    whole: bool,
    events: Vec<Event>,
}

impl Traced {
    fn of(interpreter: &mut Interpreter<'_>, oracle: &Oracle, input: &[Scalar]) -> Result<Traced, Exhausted> {
        (interpreter.oracle, interpreter.trace) = (oracle.again(), Some(Vec::new()));
        Ok(Traced {
            run: interpreter.run(input)?,
            whole: interpreter.whole,
            events: interpreter.trace.take().unwrap_or_default(),
        })
    }

    /// What its instructions chose.
    fn choices(&self, function: &Function, pointer: &dyn Fn(Pointer) -> String) -> Vec<String> {
        let choice = |event: &Event| {
            let Place::Value(id) = event.place else { return None };
            let value = &function.values[id];
            let lanes: Vec<Scalar> = event.value.as_ref()?.set.defined()?.cloned().map(Scalar::Int).collect();
            (matches!(value.definition, Definition::Freeze(_)) || event.choice.is_some()).then(|| {
                format!("{} = {} {}", function.operand_text(id), value.ty, value.ty.value_text_with(&lanes, pointer))
            })
        };
        self.events.iter().filter_map(choice).collect()
    }
}
