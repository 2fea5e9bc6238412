//! Runs a step of one loop or of two, and repairs its invariant until the step keeps it.

use super::exploration::{self, Exploration, LoopEffects};
use super::facts::Counted;
use super::guess::Guess;
use super::guide::{Guide, MAX_UNROLLED};
use super::{describe, sweeps};
use crate::ir::{LoopId, Side};
use crate::proof::simulation::{Position, SteppedLoop};
use crate::rung::smt::simulation::{Arrival, Obligation, Role, Stop, UnprovedPart};
use crate::solver::words::{NAME_WIDTH, Path};

/// How often one invariant is weakened.
const MAX_REPAIRS: usize = 24;
/// How many times the source is moved on at the end of a step.
const MAX_MOVES_TO_CATCH_UP: u32 = 32;

pub fn unproved(obligation: Obligation) -> Stop {
    Stop::Unproved {
        obligation,
        at: None,
    }
}

impl Guide<'_, '_> {
    pub fn explore(&mut self, entries: &[(LoopId, &Arrival)]) -> Result<Vec<Exploration>, Stop> {
        let layouts = self.walk.layouts;
        let mut entries = Vec::from_iter(entries.iter().map(|(id, it)| (*id, Arrival::clone(it))));
        entries[0].1 = self.walk.at_start_of_step(entries[0].0, &entries[0].1);
        self.walk.explore(|simulator| {
            let start = simulator.words.variable_count();
            let name = simulator.words.variable("earlier iterations", NAME_WIDTH);
            let mut explorations: Vec<Exploration> = Vec::new();
            for (id, entry) in entries {
                let known = explorations
                    .last()
                    .map_or(LoopEffects::default(), |it| it.effects.clone());
                explorations.push(exploration::explore(
                    simulator,
                    &layouts[entry.side],
                    id,
                    &entry,
                    &known,
                    start,
                    name,
                )?);
            }
            Ok(explorations)
        })
    }

    /// How often the loop at which the source is paused repeats, if that is plainly constant.
    pub fn constant_trip_count(
        &mut self,
        paused: Position,
        id: LoopId,
        path: Path,
    ) -> Result<Option<u64>, Stop> {
        let Some(entry) = self.walk.join_source(paused, path) else {
            return Ok(Some(0));
        };
        let exploration = &self.explore(&[(id, &entry)])?[0];
        Ok(self.walk.explore(|simulator| {
            let starts = exploration
                .carried
                .iter()
                .map(|it| it.step.map(|_| it.entry.bits))
                .collect();
            let count = simulator.words.variable("n", u64::BITS);
            Counted {
                exploration,
                stride: 1,
                count,
                starts,
            }
            .trip_count(&mut simulator.words, MAX_UNROLLED)
        }))
    }

    /// Whether the loop at which the source is paused seems only to fill or copy an array.
    pub fn is_sweep(&mut self, paused: Position, id: LoopId, path: Path) -> Result<bool, Stop> {
        let Some(entry) = self.walk.join_source(paused, path) else {
            return Ok(false);
        };
        let exploration = &self.explore(&[(id, &entry)])?[0];
        Ok(self
            .walk
            .explore(|simulator| sweeps::guess(simulator, exploration))
            .is_some())
    }

    /// Takes the source alone through the loop at which it is paused, by an invariant. Returns whether
    /// it could.
    pub fn prove_source_loop_alone(
        &mut self,
        paused: Position,
        id: LoopId,
        path: Path,
        role: Role,
    ) -> Result<bool, Stop> {
        let Some(entry) = self.walk.join_source(paused, path) else {
            return Ok(true);
        };
        let explorations = self.explore(&[(id, &entry)])?;
        let mut guess = self
            .walk
            .explore(|simulator| Guess::new(simulator, &explorations, &[1], self.plan.detail));
        match self.prove_step(
            &mut guess,
            &[SteppedLoop {
                id,
                position: paused,
                stride: 1,
            }],
            path,
            role,
            0,
        ) {
            Ok(()) => self.advance_source(path).map(|_| true),
            Err(Stop::Unproved { .. } | Stop::AtEvent) => Ok(false),
            Err(stop) => Err(stop),
        }
    }

    /// Runs a step under ever weaker invariants, until one is kept. If none is, nothing has changed.
    pub fn prove_step(
        &mut self,
        guess: &mut Guess<'_>,
        cuts: &[SteppedLoop],
        path: Path,
        role: Role,
        peeled: u32,
    ) -> Result<(), Stop> {
        let _span = tracing::debug_span!("step", source = ?cuts[0].id, stride = cuts[0].stride, target = ?cuts.get(1).map(|it| it.id)).entered();
        let key = (
            cuts[0].id,
            cuts.get(1).map(|it| it.id),
            cuts[0].stride,
            guess.detail,
        );
        guess.failed_facts = self
            .cache
            .failed_facts
            .get(&key)
            .cloned()
            .unwrap_or_default();
        let snapshot = self.walk.snapshot();
        let described = self.progress.invariants.len();
        // A relation that had to be dropped is the likeliest cause of a later failure.
        let mut lost_relation = None;
        let mut stop = unproved(Obligation::Relation);
        for _ in 0..MAX_REPAIRS {
            let invariant = self.walk.explore(|simulator| guess.invariant(simulator));
            let description = describe::invariant(self.walk.simulator(), cuts, peeled, &invariant);
            tracing::debug!(relations = description.relations.join("; "));
            self.progress.relation = None;
            let result = self.run_step(cuts, path, role, invariant.clone());
            if result.as_ref().is_ok_and(Vec::is_empty) {
                self.progress.invariants.splice(
                    described..described,
                    (role == Role::Leading).then_some(description),
                );
                self.cache
                    .failed_facts
                    .insert(key, std::mem::take(&mut guess.failed_facts));
                return Ok(());
            }
            self.walk.restore(&snapshot);
            self.progress.invariants.truncate(described);
            // A store on a way out of the loop is in the source's loop, and after the target's.
            if matches!(result, Err(Stop::Unproved { .. } | Stop::Unsupported(_)))
                && guess.drop_sunk_stores()
            {
                continue;
            }
            let violations = result.inspect_err(|stop| tracing::debug!(?stop, "the step failed"));
            let violations = violations.inspect_err(|_| {
                self.progress.relation = self.progress.relation.take().or(lost_relation.take())
            })?;
            tracing::debug!(?violations);
            let worst = violations
                .iter()
                .find(|it| !matches!(it, UnprovedPart::Fact(_)))
                .unwrap_or(&violations[0]);
            let clause = describe::violation(self.walk.simulator(), &invariant, worst);
            stop = unproved(worst.obligation());
            if matches!(worst, UnprovedPart::Definition(..)) {
                lost_relation.get_or_insert(clause.clone());
            }
            self.progress.relation = lost_relation.clone().or(Some(clause));
            self.progress.last_block = cuts
                .get(1)
                .map(|it| it.position.block)
                .or(self.progress.last_block);
            let weaken = |simulator: &mut _| {
                violations.iter().fold(false, |has_changed, it| {
                    guess.weaken(simulator, it) | has_changed
                })
            };
            if !self.walk.explore(weaken) {
                break;
            }
        }
        Err(stop)
    }

    fn run_step(
        &mut self,
        cuts: &[SteppedLoop],
        path: Path,
        role: Role,
        invariant: crate::rung::smt::simulation::Invariant,
    ) -> Result<Vec<UnprovedPart>, Stop> {
        let violations = self.walk.open_step(cuts, path, role, invariant)?;
        if !violations.is_empty() {
            return Ok(violations);
        } else if cuts.len() == 1 {
            self.run_alone()?;
        } else {
            self.follow()?;
            self.catch_up(cuts[1])?;
        }
        self.walk.close_step()
    }

    /// Takes the source through the loops that it has left in this step, where the target repeats.
    fn catch_up(&mut self, cut: SteppedLoop) -> Result<(), Stop> {
        let end = self.walk.layouts[Side::Target].position(cut.stride, cut.position.block);
        let Some(path) = self.walk.join_target(end).map(|it| it.state.path) else {
            return Ok(());
        };
        for peeled in 0..MAX_MOVES_TO_CATCH_UP {
            self.advance_source(path)?;
            let Some(&(paused, id)) = self.paused_loops(path).first() else {
                break;
            };
            if !self.pass_loop(paused, id, path, peeled)? {
                self.peel(paused, path)?;
            }
        }
        Ok(())
    }
}
