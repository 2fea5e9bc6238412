//! Refinement on one input: every run of the target against every run of the source.

use super::choices::Oracle;
use super::interpreter::{Ending, Interpreter, Run};
use super::memory::{INTRODUCED_STORE, Outside, Parting, Verdict};
use super::sets::Set;
use crate::ir::Scalar;
use crate::rung::evidence::{Environment, Kind};
use crate::runtime::budget::{Budget, Exhausted};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::rc::Rc;

/// Where there are too many runs to try them all, a few tell as much as many.
const RUNS_WHEN_HOPELESS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Holds,
    Violated(Kind),
    /// No run of the source that was tried allows what the target does, but not all were tried.
    Suspect(Kind),
    /// Nothing wrong was seen, but not every run of the target was tried or finished.
    Open,
}

/// The ways in which a function's runs end, each with choices that lead there.
#[derive(Default)]
pub struct Endings {
    pub seen: IndexMap<Run, Oracle, FxBuildHasher>,
    /// False when there may be others.
    pub whole: bool,
}

impl Endings {
    /// Stops at undefined behaviour, which allows everything and is allowed by nothing else.
    pub fn gather(
        &mut self,
        interpreter: &mut Interpreter<'_>,
        input: &[Scalar],
        most_runs: usize,
    ) -> Result<(), Exhausted> {
        self.seen.clear();
        (self.whole, interpreter.oracle) = (true, Oracle::default());
        for run in 1..=most_runs {
            let own = interpreter.run(input)?;
            self.whole &= interpreter.whole && own.ending != Ending::Cut;
            let undefined = own.ending == Ending::Undefined;
            self.seen
                .entry(own)
                .or_insert_with(|| interpreter.oracle.again());
            if run >= RUNS_WHEN_HOPELESS && interpreter.oracle.sequences() > most_runs {
                break;
            }
            if undefined || !interpreter.oracle.advance() {
                return Ok(());
            }
        }
        self.whole = false;
        Ok(())
    }

    pub fn endings(&self) -> impl Iterator<Item = &Ending> {
        self.seen.keys().map(|own| &own.ending)
    }

    pub fn is_undefined(&self) -> bool {
        self.seen
            .last()
            .is_some_and(|(own, _)| own.ending == Ending::Undefined)
    }

    pub fn was_cut(&self) -> bool {
        self.endings().any(|own| *own == Ending::Cut)
    }

    /// Whether one of these runs allows all that `ending` may do.
    pub fn allow(&self, ending: &Ending) -> bool {
        self.is_undefined()
            || self.seen.contains_key(&Run {
                ending: ending.clone(),
                effects: None,
            })
            || matches!(ending, Ending::Returns(wanted)
                if self.endings().any(|own| matches!(own, Ending::Returns(set) if set.allows(wanted))))
    }

    /// Whether some run is undefined or wholly poison.
    pub fn allow_any_result(&self) -> bool {
        self.is_undefined()
            || self
                .endings()
                .any(|own| matches!(own, Ending::Returns(set) if set.is_poison()))
    }

    /// The first lane of a result that none of these runs allows, whatever the other lanes are.
    pub fn first_wrong_lane(&self, ending: &Ending) -> Option<usize> {
        let Ending::Returns(wanted) = ending else {
            return None;
        };
        let allows = |own: &Ending, at: usize| matches!(own, Ending::Returns(set) if set.lanes_at(at..at + 1).allows(&wanted.lanes_at(at..at + 1)));
        (0..wanted.member(0).len())
            .find(|at| !self.endings().any(|own| allows(own, *at)))
            .filter(|_| self.endings().any(|own| matches!(own, Ending::Returns(_))))
    }

    /// How `ending` goes beyond these runs.
    pub fn kind_of(&self, ending: &Ending) -> Kind {
        let results = || {
            self.endings().filter_map(|own| {
                if let Ending::Returns(set) = own {
                    Some(set)
                } else {
                    None
                }
            })
        };
        let Ending::Returns(set) = ending else {
            return if *ending == Ending::Undefined {
                Kind::Ub
            } else {
                Kind::Termination
            };
        };
        let may_be_poison = |set: &Set, lane: usize| set.lanes_at(lane..lane + 1).is_poison();
        let more_poisonous = || {
            (0..set.member(0).len())
                .any(|at| may_be_poison(set, at) && !results().any(|own| may_be_poison(own, at)))
        };
        match set.len() {
            _ if results().next().is_none() => Kind::Termination,
            _ if set.has_poison() && more_poisonous() => Kind::Poison,
            1 => Kind::Value,
            _ => Kind::Undef,
        }
    }
}

/// Two interpreters, kept from one input to the next.
pub struct Judge<'a> {
    pub interpreters: [Interpreter<'a>; 2],
    pub source: Endings,
    pub target: Endings,
    pub most_runs: usize,
    pub budget: &'a Budget,
    pub outside: Option<Rc<Outside<'a>>>,
}

/// A run of the target that no run of the source allows.
pub struct Culprit<'j> {
    pub run: &'j Run,
    pub oracle: &'j Oracle,
    pub kind: Kind,
    /// Where it parts from the first run of the source, in a pair that touches the world.
    pub parting: Option<Parting>,
}

impl Judge<'_> {
    pub fn enter(&self, environment: Environment) {
        self.outside
            .iter()
            .for_each(|own| own.enter(environment.clone()));
    }

    /// With all that was made up about it since it was entered.
    pub fn environment(&self) -> Environment {
        self.outside
            .as_ref()
            .map(|own| own.environment())
            .unwrap_or_default()
    }

    fn verdict(&self, run: &Run) -> Verdict {
        let Some((outside, effects)) = self.outside.as_ref().zip(run.effects.as_ref()) else {
            return if self.source.allow(&run.ending) {
                Verdict::Allowed
            } else {
                Verdict::Parts(Parting::Ending)
            };
        };
        let each = self.source.seen.keys().filter_map(|own| {
            Some(
                own.effects
                    .as_ref()?
                    .allow(&own.ending, outside, (&run.ending, effects)),
            )
        });
        each.min_by_key(|own| (*own != Verdict::Allowed, *own != Verdict::Doubtful))
            .unwrap_or(Verdict::Doubtful)
    }

    /// The first, if there is one, and whether some run is in doubt.
    pub fn culprit(&self) -> Result<(Option<Culprit<'_>>, bool), Exhausted> {
        let mut is_doubtful = false;
        for (run, oracle) in self
            .target
            .seen
            .iter()
            .filter(|(own, _)| own.ending != Ending::Cut)
        {
            if run.effects.is_none() && self.source.seen.contains_key(run) {
                continue;
            }
            self.budget.spend(
                self.source.seen.len() as u64 / if run.effects.is_some() { 1 } else { 64 },
            )?;
            let (kind, parting) = match self.verdict(run) {
                Verdict::Parts(parting @ Parting::Ending) => {
                    (self.source.kind_of(&run.ending), parting)
                }
                Verdict::Parts(
                    parting @ (Parting::Byte { event: None, .. }
                    | Parting::Life { event: None, .. }),
                ) => (Kind::Memory, parting),
                Verdict::Parts(parting @ Parting::Claim { cause, .. }) => (
                    if cause == INTRODUCED_STORE {
                        Kind::Memory
                    } else {
                        Kind::Ub
                    },
                    parting,
                ),
                Verdict::Parts(parting) => (Kind::Call, parting),
                verdict => {
                    is_doubtful |= verdict == Verdict::Doubtful;
                    continue;
                }
            };
            return Ok((
                Some(Culprit {
                    run,
                    oracle,
                    kind,
                    parting: run.effects.as_ref().map(|_| parting),
                }),
                is_doubtful,
            ));
        }
        Ok((None, is_doubtful))
    }

    pub fn judge(&mut self, input: &[Scalar]) -> Result<Judgement, Exhausted> {
        self.source
            .gather(&mut self.interpreters[0], input, self.most_runs)?;
        if self.source.is_undefined() {
            let is_doubtful = self
                .source
                .seen
                .keys()
                .flat_map(|own| &own.effects)
                .any(|own| own.is_doubtful || own.has_barred || own.has_atomic);
            let is_unreal = self.outside.as_ref().is_some_and(|own| own.is_unreal.get());
            self.target.seen.clear();
            return Ok(if is_doubtful || is_unreal {
                Judgement::Open
            } else {
                Judgement::Holds
            });
        }
        self.target
            .gather(&mut self.interpreters[1], input, self.most_runs)?;
        Ok(match self.culprit()? {
            (Some(_), _) if self.source.was_cut() => Judgement::Open,
            (Some(own), _) if self.source.whole => Judgement::Violated(own.kind),
            (Some(own), _) => Judgement::Suspect(own.kind),
            (None, false) if self.target.whole => Judgement::Holds,
            (None, _) => Judgement::Open,
        })
    }
}
