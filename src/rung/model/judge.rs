//! Refinement on one input: every run of the target against every run of the source.

use super::choices::Oracle;
use super::interpreter::{Ending, Interpreter};
use super::sets::Set;
use crate::budget::{Budget, Exhausted};
use crate::ir::Scalar;
use crate::verdict::Kind;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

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
    pub seen: IndexMap<Ending, Oracle, FxBuildHasher>,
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
            let ending: Ending = interpreter.run(input)?;
            self.whole &= interpreter.whole && ending != Ending::Cut;
            let undefined: bool = ending == Ending::Undefined;
            self.seen.entry(ending).or_insert_with(|| interpreter.oracle.again());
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

    pub fn is_undefined(&self) -> bool {
        self.seen.last().is_some_and(|(ending, _)| *ending == Ending::Undefined)
    }

    pub fn was_cut(&self) -> bool {
        self.seen.contains_key(&Ending::Cut)
    }

    /// Whether one of these runs allows all that `ending` may do.
    pub fn allow(&self, ending: &Ending) -> bool {
        self.is_undefined()
            || self.seen.contains_key(ending)
            || matches!(ending, Ending::Returns(wanted)
                if self.seen.keys().any(|own| matches!(own, Ending::Returns(set) if set.allows(wanted))))
    }

    /// Whether some run is undefined or wholly poison.
    pub fn allow_any_result(&self) -> bool {
        self.is_undefined() || self.seen.keys().any(|own| matches!(own, Ending::Returns(set) if set.is_poison()))
    }

    /// The first run of `target` that none of these allows.
    pub fn first_not_allowed<'t>(
        &self,
        target: &'t Endings,
        budget: &Budget,
    ) -> Result<Option<(&'t Ending, &'t Oracle)>, Exhausted> {
        for (ending, oracle) in target.seen.iter().filter(|(ending, _)| **ending != Ending::Cut) {
            if !self.seen.contains_key(ending) {
                budget.spend(self.seen.len() as u64 / 64)?;
                if !self.allow(ending) {
                    return Ok(Some((ending, oracle)));
                }
            }
        }
        Ok(None)
    }

    /// The first lane of a result that none of these runs allows, whatever the other lanes are.
    pub fn first_wrong_lane(&self, ending: &Ending) -> Option<usize> {
        let Ending::Returns(wanted) = ending else { return None };
        let allows = |own: &Ending, at: usize| matches!(own, Ending::Returns(set) if set.lanes_at(at..at + 1).allows(&wanted.lanes_at(at..at + 1)));
        (0..wanted.member(0).len())
            .find(|at| !self.seen.keys().any(|own| allows(own, *at)))
            .filter(|_| self.seen.keys().any(|own| matches!(own, Ending::Returns(_))))
    }

    /// How `ending` goes beyond these runs.
    pub fn kind_of(&self, ending: &Ending) -> Kind {
        let results =
            || self.seen.keys().filter_map(|own| if let Ending::Returns(set) = own { Some(set) } else { None });
        let Ending::Returns(set) = ending else {
            return if *ending == Ending::Undefined { Kind::Ub } else { Kind::Termination };
        };
        let may_be_poison = |set: &Set, lane: usize| set.lanes_at(lane..lane + 1).is_poison();
        let more_poisonous = || {
            (0..set.member(0).len()).any(|at| may_be_poison(set, at) && !results().any(|own| may_be_poison(own, at)))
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
}

impl Judge<'_> {
    pub fn judge(&mut self, input: &[Scalar]) -> Result<Judgement, Exhausted> {
        self.source.gather(&mut self.interpreters[0], input, self.most_runs)?;
        if self.source.is_undefined() {
            return Ok(Judgement::Holds);
        }
        self.target.gather(&mut self.interpreters[1], input, self.most_runs)?;
        Ok(match self.source.first_not_allowed(&self.target, self.budget)? {
            Some(_) if self.source.was_cut() => Judgement::Open,
            Some((ending, _)) if self.source.whole => Judgement::Violated(self.source.kind_of(ending)),
            Some((ending, _)) => Judgement::Suspect(self.source.kind_of(ending)),
            None if self.target.whole => Judgement::Holds,
            None => Judgement::Open,
        })
    }
}
