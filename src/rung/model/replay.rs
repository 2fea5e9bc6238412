//! Replays a rung's lead, and writes down both runs.

use super::arms::Tuple;
use super::choices::{Effort, Oracle};
use super::interpreter::{Cause, Ending, Event, Interpreter, Place, Run};
use super::judge::{Culprit, Judge, Judgement};
use super::memory::{Parting, Picture};
use super::sets::Set;
use super::{Model, explain};
use crate::ir::{Definition, Function, Pointer, Scalar, ValueId};
use crate::rung::evidence::{Behaviour, Candidate, Counterexample, Environment, Kind};
use crate::runtime::budget::{Budget, Exhausted};

/// How many starts and ends of blocks are moved in for a picture.
const MOST_BOUNDS: usize = 16;

pub enum Replay {
    Confirmed(Box<Counterexample>),
    /// The model is sure that the lead is wrong.
    Contradicted,
    /// It cannot tell.
    Unconfirmed,
}

/// The hinted behaviour, as an ending if it is one.
fn claimed(behaviour: &Behaviour) -> Option<Ending> {
    let tuple = |lanes: &Vec<Scalar>| {
        lanes
            .iter()
            .map(|lane| lane.int().cloned())
            .collect::<Tuple>()
    };
    Some(match behaviour {
        Behaviour::Differs => return None,
        Behaviour::Undefined => Ending::Undefined,
        Behaviour::Traps => Ending::Traps,
        Behaviour::Returns(results) => {
            Ending::Returns(Set::of(results.iter().map(tuple).collect()))
        }
    })
}

/// A run of the target that does all that was claimed.
fn run_that_covers<'j>(judge: &'j Judge<'_>, claim: &Ending) -> Option<Culprit<'j>> {
    let (run, oracle) = judge
        .target
        .seen
        .iter()
        .find(|(run, _)| match (&run.ending, claim) {
            (Ending::Returns(set), Ending::Returns(claimed)) => set.allows(claimed),
            (ending, claim) => ending == claim || *ending == Ending::Undefined,
        })?;
    Some(Culprit {
        run,
        oracle,
        kind: judge.source.kind_of(&run.ending),
        parting: None,
    })
}

impl Model<'_> {
    pub fn replay(&self, candidate: &Candidate, budget: &Budget) -> Replay {
        let claim = candidate.hints.behaviour.as_ref().and_then(claimed);
        for (effort, share) in [
            (Effort::REPLAY, 8),
            (Effort::QUICK, 8),
            (Effort::HINTED, 2),
            (Effort::THOROUGH, 1),
        ] {
            let budget = budget.slice(budget.left() / share);
            let mut judge = self.judge(effort, &candidate.hints, &budget);
            match self.replay_with(&mut judge, candidate, claim.as_ref()) {
                Ok(Replay::Unconfirmed) | Err(Exhausted) => {}
                Ok(Replay::Confirmed(found)) if found.scene.is_some() => {
                    let tight = tightened(&mut judge, &candidate.input, &found.environment).map(
                        |environment| Candidate {
                            environment,
                            ..candidate.clone()
                        },
                    );
                    return Replay::Confirmed(
                        match tight.map(|own| self.replay_with(&mut judge, &own, claim.as_ref())) {
                            // The roomy world is kept, since a simpler input may need the room.
                            Some(Ok(Replay::Confirmed(own)))
                                if (own.kind, own.source_enumerated)
                                    == (found.kind, found.source_enumerated) =>
                            {
                                Box::new(Counterexample {
                                    environment: found.environment,
                                    ..*own
                                })
                            }
                            _ => found,
                        },
                    );
                }
                Ok(settled) => return settled,
            }
        }
        Replay::Unconfirmed
    }

    fn replay_with(
        &self,
        judge: &mut Judge<'_>,
        candidate: &Candidate,
        claim: Option<&Ending>,
    ) -> Result<Replay, Exhausted> {
        judge.enter(candidate.environment.clone());
        let culprit = match (judge.judge(&candidate.input)?, claim) {
            (Judgement::Holds, _) => return Ok(Replay::Contradicted),
            (Judgement::Violated(_), _) => judge.culprit()?.0,
            (Judgement::Suspect(_), _) if candidate.hints.behaviour == Some(Behaviour::Differs) => {
                judge.culprit()?.0
            }
            (_, Some(claim)) if judge.source.allow(claim) => return Ok(Replay::Contradicted),
            (_, Some(claim)) => run_that_covers(judge, claim),
            (_, None) => None,
        };
        let (
            Some(Culprit {
                run,
                oracle,
                kind,
                parting,
            }),
            Some((_, source_oracle)),
        ) = (culprit, judge.source.seen.first())
        else {
            return Ok(Replay::Unconfirmed);
        };
        let (function, oracles): (&Function, [Oracle; 2]) =
            (&self.pair.source, [source_oracle.again(), oracle.again()]);
        let lane = (function.result.is_vector() && run.effects.is_none())
            .then(|| judge.source.first_wrong_lane(&run.ending))
            .flatten();
        let [source, mut target]: [Traced; 2] = Traced::both(judge, &oracles, &candidate.input)?;
        if let Some(Parting::Claim {
            instruction,
            earlier,
            cause,
            ..
        }) = parting
        {
            target.blame(instruction, earlier, cause, kind);
        }
        let (environment, picture) = (judge.environment(), picture(judge, [&source, &target]));
        let pointer = |own: Pointer| {
            picture
                .as_ref()
                .map(|picture| picture.pointer(own))
                .unwrap_or_default()
        };
        let inputs = function
            .argument_texts(&candidate.input, &pointer)
            .collect();
        let runs = [(function, &source), (&*self.pair.target, &target)];
        let [source_run, target_run] = runs.map(|(function, own)| {
            explain::steps(
                function,
                &explain::as_written(function, &own.events),
                &own.run.ending,
                &pointer,
            )
        });
        let [source_text, target_text] = runs.map(|(function, own)| {
            explain::ending_text(function, &own.run.ending, own.whole, &pointer)
        });
        let effects = source
            .run
            .effects
            .as_deref()
            .zip(target.run.effects.as_deref());
        Ok(Replay::Confirmed(Box::new(Counterexample {
            kind,
            input: candidate.input.clone(),
            inputs,
            source: source_text,
            settings: Vec::new(),
            lane,
            target: target_text,
            unused: self
                .pair
                .unused_parameters()
                .into_iter()
                .map(|(id, _)| function.operand_text(id))
                .collect(),
            choices: target.choices(&self.pair.target, &pointer),
            source_enumerated: judge.source.whole,
            source_run,
            target_run,
            scene: picture
                .as_ref()
                .zip(effects)
                .map(|(own, effects)| own.scene(effects.into(), parting.as_ref())),
            environment,
        })))
    }
}

fn picture<'p>(judge: &'p Judge<'p>, runs: [&'p Traced; 2]) -> Option<Picture<'p>> {
    let [source, target] = judge.interpreters.each_ref().map(|own| own.heap.as_ref());
    Some(Picture::new(
        [source?, target?],
        runs.map(|own| &own.events[..]),
    ))
}

/// The world with each block cut down to what the two runs that were last traced need, if that is less.
fn tightened(judge: &mut Judge<'_>, input: &[Scalar], roomy: &Environment) -> Option<Environment> {
    let oracles = judge.interpreters.each_ref().map(|own| own.oracle.again());
    let trace = |judge: &mut Judge<'_>, environment: &Environment| {
        judge.enter(environment.clone());
        Traced::both(judge, &oracles, input).ok()
    };
    let (before, mut environment) = (trace(judge, roomy)?, roomy.clone());
    for (question, bounds) in picture(judge, before.each_ref())?
        .tighter_bounds(roomy)
        .into_iter()
        .take(MOST_BOUNDS)
    {
        for bound in bounds {
            let mut tighter = environment.clone();
            tighter.answers.insert(question.clone(), bound.into());
            let is_alike = trace(judge, &tighter)?
                .iter()
                .zip(&before)
                .all(|(own, other)| own.is_like(other));
            if is_alike && !judge.outside.as_ref()?.is_unreal.get() {
                environment = tighter;
                break;
            }
        }
    }
    (environment != *roomy).then_some(environment)
}

/// One run, with its steps.
struct Traced {
    run: Run,
    whole: bool,
    events: Vec<Event>,
}

impl Traced {
    fn of(
        interpreter: &mut Interpreter<'_>,
        oracle: &Oracle,
        input: &[Scalar],
    ) -> Result<Traced, Exhausted> {
        (interpreter.oracle, interpreter.trace) = (oracle.again(), Some(Vec::new()));
        Ok(Traced {
            run: interpreter.run(input)?,
            whole: interpreter.whole,
            events: interpreter.trace.take().unwrap_or_default(),
        })
    }

    fn both(
        judge: &mut Judge<'_>,
        oracles: &[Oracle; 2],
        input: &[Scalar],
    ) -> Result<[Traced; 2], Exhausted> {
        let [source, target] = &mut judge.interpreters;
        Ok([
            Traced::of(source, &oracles[0], input)?,
            Traced::of(target, &oracles[1], input)?,
        ])
    }

    /// Gives a run of an instruction the cause that only the other function's run could show.
    fn blame(&mut self, instruction: ValueId, earlier: usize, cause: &'static str, kind: Kind) {
        let runs =
            (0..self.events.len()).filter(|at| self.events[*at].place == Place::Value(instruction));
        let Some(at) = runs.take(earlier + 1).last() else {
            return;
        };
        self.events[at].cause = Some(Cause {
            name: cause,
            operands: Vec::new(),
        });
        if kind == Kind::Ub {
            self.events.truncate(at + 1);
            self.run.ending = Ending::Undefined;
        }
    }

    /// Whether it takes the same steps, for the same reasons.
    fn is_like(&self, other: &Traced) -> bool {
        fn gist(event: &Event) -> (Place, Option<&Set>, Option<&str>) {
            (
                event.place,
                event.value.as_ref().map(|own| &own.set),
                event.cause.as_ref().map(|own| own.name),
            )
        }
        self.run.ending == other.run.ending
            && self
                .events
                .iter()
                .map(gist)
                .eq(other.events.iter().map(gist))
    }

    /// What its instructions chose.
    fn choices(&self, function: &Function, pointer: &dyn Fn(Pointer) -> String) -> Vec<String> {
        let choice = |event: &Event| {
            let Place::Value(id) = event.place else {
                return None;
            };
            let value = &function.values[id];
            let lanes: Vec<Scalar> = event
                .value
                .as_ref()?
                .set
                .defined()?
                .cloned()
                .map(Scalar::Int)
                .collect();
            (matches!(value.definition, Definition::Freeze(_)) || event.choice.is_some()).then(
                || {
                    format!(
                        "{} = {} {}",
                        function.operand_text(id),
                        value.ty,
                        value.ty.value_text_with(&lanes, pointer)
                    )
                },
            )
        };
        explain::as_written(function, &self.events)
            .iter()
            .filter_map(choice)
            .collect()
    }
}
