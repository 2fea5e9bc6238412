//! Replays a candidate from any rung. If the model agrees with it, both runs are traced and written
//! down as a counterexample. `scene` describes its memory and calls, and `tidy` proposes variants
//! in which they are easier to read.

mod scene;
mod tidy;
mod traced;

use super::interpreter::Effort;
use super::judge::{Difference, Finding, Judge, Judgement, Violation};
use super::run::Ending;
use super::value::{Set, Tuple};
use super::{Model, explain, iterations};
use crate::ir::{Pointer, Scalar, Side, ValueId};
use crate::rung::evidence::{Behaviour, Candidate, Counterexample, Environment};
use crate::runtime::budget::{Budget, Exhausted, Share};
use scene::{Bound, SceneBuilder};
use traced::Traced;

/// The most starts and ends of objects that are tightened for a counterexample.
const MOST_BOUNDS: usize = 64;
/// How much room an object is given, in turn, if it needs more than its accesses and pointers show.
const SLACK: [u64; 7] = [0, 8, 64, 1 << 9, 1 << 12, 1 << 16, 1 << 32];

/// How much of the remaining budget each effort of a replay may use, in the order in which they are
/// tried. The last effort, `Effort::THOROUGH`, gets all that is left.
#[derive(Clone, Copy)]
pub struct ReplayShares {
    /// For `Effort::REPLAY`.
    pub first: Share,
    pub quick: Share,
    pub hinted: Share,
}

pub enum Replay {
    Confirmed(Box<Counterexample>),
    /// The model is sure that the candidate is no counterexample.
    Contradicted,
    /// The model cannot tell. It has the first instruction at which a run was approximate, if there
    /// is one.
    Unconfirmed(Option<(Side, ValueId)>),
}

/// What the solver says that the target does, if that is an ending.
fn predicted_ending(behaviour: &Behaviour) -> Option<Ending> {
    let tuple =
        |lanes: &Vec<Scalar>| -> Tuple { lanes.iter().map(|lane| lane.int().cloned()).collect() };
    Some(match behaviour {
        Behaviour::Differs => return None,
        Behaviour::Undefined => Ending::Undefined,
        Behaviour::Traps => Ending::Traps,
        Behaviour::Returns(results) => {
            Ending::Returns(Set::of(results.iter().map(tuple).collect()))
        }
    })
}

/// A run of the target that can do all that was predicted.
fn run_as_predicted<'j>(judge: &'j Judge<'_>, predicted: &Ending) -> Option<Violation<'j>> {
    let covers = |ending: &Ending| match (ending, predicted) {
        (Ending::Returns(result), Ending::Returns(predicted)) => result.allows(predicted),
        _ => ending == predicted || *ending == Ending::Undefined,
    };
    let (run, oracle) = judge
        .target
        .seen
        .iter()
        .find(|(run, _)| covers(&run.ending))?;
    Some(Violation {
        run,
        oracle,
        kind: judge.source.kind_of(&run.ending),
        difference: None,
    })
}

fn first_violation<'j>(judge: &'j Judge<'_>) -> Result<Option<Violation<'j>>, Exhausted> {
    Ok(match judge.find_violation()? {
        Finding::Violation(violation) => Some(violation),
        Finding::AllAllowed | Finding::Undecided => None,
    })
}

impl Model<'_> {
    /// Tries several efforts in turn, each with a share of what is left of the budget.
    pub fn replay(&self, candidate: &Candidate, shares: ReplayShares, budget: &Budget) -> Replay {
        let mut approximated = None;
        for (effort, share) in [
            (Effort::REPLAY, shares.first),
            (Effort::QUICK, shares.quick),
            (Effort::HINTED, shares.hinted),
            (Effort::THOROUGH, Share::ALL),
        ] {
            let budget = budget.share(share);
            let mut judge = Judge::new(self, effort, &candidate.hints, &budget);
            match self.replay_with(&mut judge, candidate) {
                Ok(Replay::Unconfirmed(found)) => approximated = approximated.or(found),
                Err(Exhausted) => {}
                Ok(Replay::Confirmed(found)) if found.scene.is_some() => {
                    return Replay::Confirmed(
                        self.with_small_objects(&mut judge, candidate, found),
                    );
                }
                Ok(settled) => return settled,
            }
        }
        Replay::Unconfirmed(approximated)
    }

    /// The same counterexample, shown with each object only as large as the runs need.
    fn with_small_objects(
        &self,
        judge: &mut Judge<'_>,
        candidate: &Candidate,
        found: Box<Counterexample>,
    ) -> Box<Counterexample> {
        let Some(environment) = tightened(judge, &candidate.input, &found.environment) else {
            return found;
        };
        match self.replay_with(
            judge,
            &Candidate {
                environment,
                ..candidate.clone()
            },
        ) {
            Ok(Replay::Confirmed(mut tight))
                if tight.kind == found.kind
                    && tight.source_enumerated == found.source_enumerated =>
            {
                // It keeps the large objects for shrinking, since a simpler input may need the
                // room.
                tight.environment = found.environment;
                tight
            }
            _ => found,
        }
    }

    /// If the model cannot try every run of the source, it takes the solver's word that none allows
    /// the predicted behaviour, and checks only that the target has it.
    fn replay_with(
        &self,
        judge: &mut Judge<'_>,
        candidate: &Candidate,
    ) -> Result<Replay, Exhausted> {
        let behaviour = candidate.hints.behaviour.as_ref();
        judge.set_environment(candidate.environment.clone());
        let violation = match (
            judge.judge(&candidate.input)?,
            behaviour.and_then(predicted_ending),
        ) {
            (Judgement::Holds, _) => return Ok(Replay::Contradicted),
            (Judgement::Violated(_), _) => first_violation(judge)?,
            (Judgement::Suspect(_), _) if behaviour == Some(&Behaviour::Differs) => {
                first_violation(judge)?
            }
            (_, Some(predicted)) if judge.source.allow(&predicted) => {
                return Ok(Replay::Contradicted);
            }
            (_, Some(predicted)) => run_as_predicted(judge, &predicted),
            (_, None) => None,
        };
        let (Some(violation), Some((_, source_oracle))) = (violation, judge.source.seen.first())
        else {
            let approximated =
                |side: Side| Some((side, judge.interpreters[side].first_approximated?));
            return Ok(Replay::Unconfirmed(
                Side::BOTH.into_iter().find_map(approximated),
            ));
        };
        let Violation {
            run,
            oracle,
            kind,
            difference,
        } = violation;
        let source = &*self.pair.source;
        let lane = if source.result.is_vector() && run.effects.is_none() {
            judge.source.first_wrong_lane(&run.ending)
        } else {
            None
        };
        let oracles = [source_oracle.rewound(), oracle.rewound()];
        let [src, mut tgt] = Traced::both(judge, &oracles, &candidate.input)?;
        if let Some(Difference::Claim {
            instruction,
            earlier,
            cause,
            ..
        }) = difference
        {
            tgt.blame(instruction, earlier, cause, kind);
        }

        // Objects are named in the order in which the text below first mentions them.
        let environment = judge.environment();
        let scene = SceneBuilder::new(judge, [&src, &tgt]);
        let pointer_text = |pointer: Pointer| {
            scene
                .as_ref()
                .map(|scene| scene.pointer_text(pointer))
                .unwrap_or_default()
        };
        let inputs = source
            .argument_texts(&candidate.input, &pointer_text)
            .collect();
        let runs = [(&self.pair.source, &src), (&self.pair.target, &tgt)];
        let [source_run, target_run] = runs.map(|(function, traced)| {
            let steps = explain::as_written(function, &traced.steps);
            let omissions =
                iterations::omissions(function, &steps, &traced.run, difference.as_ref());
            explain::steps(
                function,
                &steps,
                &omissions,
                &traced.run.ending,
                &pointer_text,
            )
        });
        let [source_text, target_text] = runs.map(|(function, traced)| {
            explain::ending_text(
                function,
                &traced.run.ending,
                traced.is_complete,
                &pointer_text,
            )
        });
        let choices = tgt.choices(&self.pair.target, &pointer_text);
        let unused = self.pair.unused_parameters().into_iter();
        Ok(Replay::Confirmed(Box::new(Counterexample {
            kind,
            input: candidate.input.clone(),
            inputs,
            source: source_text,
            settings: Vec::new(),
            lane,
            target: target_text,
            unused: unused.map(|(id, _)| source.operand_text(id)).collect(),
            choices,
            source_enumerated: judge.source.is_complete,
            lifted_runs: Default::default(),
            source_run,
            target_run,
            scene: scene.map(|scene| scene.build(difference.as_ref())),
            environment,
        })))
    }
}

/// The environment with each object cut down to what the two runs that were last traced need.
/// `None` if no object gets smaller.
fn tightened(
    judge: &mut Judge<'_>,
    input: &[Scalar],
    original: &Environment,
) -> Option<Environment> {
    let oracles = judge
        .interpreters
        .each_ref()
        .map(|interpreter| interpreter.oracle.rewound());
    let trace = |judge: &mut Judge<'_>, environment: &Environment| {
        judge.set_environment(environment.clone());
        Traced::both(judge, &oracles, input).ok()
    };
    let before = trace(judge, original)?;
    let bounds = SceneBuilder::new(judge, before.each_ref())?.tighter_bounds(original);
    let mut environment = original.clone();
    // The runs must be replayed once more.
    let reserve = judge.budget.left() / 2;
    for Bound {
        question,
        tightest,
        given,
    } in bounds.into_iter().take(MOST_BOUNDS)
    {
        let mut suffices = |slack: u64| {
            let address = if tightest < given {
                tightest + slack
            } else {
                tightest - slack
            };
            let mut tighter = environment.clone();
            tighter.answers.insert(question.clone(), address.into());
            let is_unchanged = judge.budget.left() > reserve
                && trace(judge, &tighter).is_some_and(|after| {
                    after
                        .iter()
                        .zip(&before)
                        .all(|(after, before)| after.is_like(before))
                })
                && !judge.is_environment_inconsistent();
            if is_unchanged {
                environment = tighter;
            }
            is_unchanged
        };
        let mut steps = SLACK
            .into_iter()
            .take_while(|slack| *slack < tightest.abs_diff(given));
        let Some(mut enough) = steps.find(|slack| suffices(*slack)) else {
            continue;
        };
        let mut too_little = SLACK
            .into_iter()
            .rfind(|slack| *slack < enough)
            .unwrap_or(0);
        while enough - too_little > 1 {
            let middle = too_little.midpoint(enough);
            if suffices(middle) {
                enough = middle;
            } else {
                too_little = middle;
            }
        }
    }
    (environment != *original).then_some(environment)
}
