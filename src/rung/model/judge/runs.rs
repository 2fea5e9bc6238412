//! All the runs of one function on one input, and which endings they allow.

use crate::ir::Scalar;
use crate::rung::evidence::Kind;
use crate::rung::model::interpreter::{Interpreter, Oracle};
use crate::rung::model::run::{Effects, Ending, Run};
use crate::rung::model::value::Set;
use crate::runtime::budget::Exhausted;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// If there are too many runs to try them all, this many tell as much as more would.
const RUNS_WHEN_TOO_MANY: usize = 256;

#[derive(Default)]
pub struct Runs {
    /// Each distinct run, with an oracle that repeats it.
    pub seen: IndexMap<Run, Oracle, FxBuildHasher>,
    /// False when the function may have further behaviours.
    pub is_complete: bool,
}

impl Runs {
    /// Runs the function once for each sequence of fixed choices. It stops at undefined behaviour,
    /// which allows everything and is allowed by nothing else.
    pub fn collect(
        &mut self,
        interpreter: &mut Interpreter<'_>,
        input: &[Scalar],
        most_runs: usize,
    ) -> Result<(), Exhausted> {
        self.seen.clear();
        self.is_complete = true;
        interpreter.oracle = Oracle::default();
        for count in 1..=most_runs {
            let run = interpreter.run(input)?;
            self.is_complete &= interpreter.is_complete && run.ending != Ending::Cut;
            let is_undefined = run.ending == Ending::Undefined;
            self.seen
                .entry(run)
                .or_insert_with(|| interpreter.oracle.rewound());
            if count >= RUNS_WHEN_TOO_MANY && interpreter.oracle.sequences() > most_runs {
                break;
            }
            if is_undefined || !interpreter.oracle.advance() {
                return Ok(());
            }
        }
        self.is_complete = false;
        Ok(())
    }

    pub fn endings(&self) -> impl Iterator<Item = &Ending> {
        self.seen.keys().map(|run| &run.ending)
    }

    pub fn effects(&self) -> impl Iterator<Item = &Effects> {
        self.seen.keys().filter_map(|run| run.effects.as_deref())
    }

    fn results(&self) -> impl Iterator<Item = &Set> {
        self.endings().filter_map(|ending| match ending {
            Ending::Returns(result) => Some(result),
            _ => None,
        })
    }

    pub fn is_undefined(&self) -> bool {
        self.seen
            .last()
            .is_some_and(|(run, _)| run.ending == Ending::Undefined)
    }

    pub fn was_cut(&self) -> bool {
        self.endings().any(|ending| *ending == Ending::Cut)
    }

    /// Whether one of these runs allows all that `ending` may do. Effects are not compared.
    pub fn allow(&self, ending: &Ending) -> bool {
        if self.is_undefined()
            || self.seen.contains_key(&Run {
                ending: ending.clone(),
                effects: None,
            })
        {
            return true;
        }
        match ending {
            Ending::Returns(wanted) => self.results().any(|result| result.allows(wanted)),
            _ => false,
        }
    }

    /// Whether some run is undefined, or returns poison in every lane.
    pub fn allow_any_result(&self) -> bool {
        self.is_undefined() || self.results().any(Set::is_poison)
    }

    /// The first lane of a result that none of these runs allows, whatever the remaining lanes are.
    pub fn first_wrong_lane(&self, ending: &Ending) -> Option<usize> {
        let (Ending::Returns(wanted), Some(_)) = (ending, self.results().next()) else {
            return None;
        };
        let is_allowed = |at: usize| {
            self.results()
                .any(|result| result.lane_at(at).allows(&wanted.lane_at(at)))
        };
        (0..wanted.lane_count()).find(|at| !is_allowed(*at))
    }

    /// The kind of violation, for an `ending` that these runs do not allow.
    pub fn kind_of(&self, ending: &Ending) -> Kind {
        let wanted = match ending {
            Ending::Undefined => return Kind::Ub,
            Ending::Returns(wanted) if self.results().next().is_some() => wanted,
            _ => return Kind::Termination,
        };
        let adds_poison = |at: usize| {
            wanted.lane_at(at).is_poison()
                && !self.results().any(|result| result.lane_at(at).is_poison())
        };
        if wanted.has_poison() && (0..wanted.lane_count()).any(adds_poison) {
            Kind::Poison
        } else if wanted.len() == 1 {
            Kind::Value
        } else {
            Kind::Undef
        }
    }
}
