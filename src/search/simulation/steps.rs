//! Pairs a loop of the target with one of the source, and repairs their invariant until a step keeps
//! it.

use super::exploration::{self, Effects, Exploration};
use super::facts::Counted;
use super::guess::Guess;
use super::guide::Guide;
use super::{Detail, describe, strides, sweeps};
use crate::ir::{LoopId, Side};
use crate::proof::simulation::{Cut, Position};
use crate::rung::smt::simulation::{Arrival, Obligation, Role, Stop, Violation};
use crate::solver::words::{Effort, NAME_WIDTH, Path};

/// How often one invariant is weakened.
const MAX_REPAIRS: usize = 24;
/// How many times the source is moved on in search of a partner for a loop of the target.
const MAX_MOVES: u32 = 8;
/// How many iterations of one loop are peeled in that search.
const MAX_PEELED: u32 = 2;
/// A loop of the target without a partner is run for at most this many iterations.
const MAX_TARGET_ITERATIONS: u32 = 40;

fn unproved(obligation: Obligation) -> Stop {
    Stop::Unproved {
        obligation,
        at: None,
    }
}

impl Guide<'_, '_> {
    fn explore(&mut self, entries: &[(LoopId, &Arrival)]) -> Result<Vec<Exploration>, Stop> {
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
                    .map_or(Effects::default(), |it| it.effects.clone());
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
            .trip_count(&mut simulator.words, 260)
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
    pub fn summarise(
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
            &[Cut {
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

    /// Gets the target through the loop `id`, at whose header it has this `arrival`.
    pub fn enter_loop(
        &mut self,
        position: Position,
        id: LoopId,
        arrival: &Arrival,
    ) -> Result<(), Stop> {
        let path = arrival.state.path;
        if let Some(iterations) = self
            .lessons
            .target_iterations
            .get_mut(&id)
            .filter(|it| **it > 0)
        {
            *iterations -= 1;
            if !self.walk.prune(Side::Target, position, Effort::Cases) {
                *iterations = 0;
                return Ok(());
            }
            return self.run_block(position, path);
        }
        let snapshot = self.walk.snapshot();
        let mut failure = None;
        let mut peeled = 0;
        for _ in 0..MAX_MOVES {
            self.advance_source(path)?;
            let paused = self.paused_loops(path);
            let Some(&(at, source)) = paused.first() else {
                break;
            };
            self.suspect(source);
            let likeness = |other: LoopId| {
                self.shapes[Side::Source][other].likeness(&self.shapes[Side::Target][id])
            };
            let is_paired_later = self.walk.layouts[Side::Source]
                .loops
                .all
                .iter_enumerated()
                .any(|(other, it)| {
                    let comes_later = self.shapes[Side::Source][source].reaches[it.header]
                        || it.parent == Some(source);
                    comes_later && likeness(other) > 2 * likeness(source)
                });
            if paused.len() == 1 && !is_paired_later {
                let cuts = [(source, at), (id, position)].map(|(id, position)| Cut {
                    id,
                    position,
                    stride: 1,
                });
                match self.pair_loops(cuts, arrival, peeled) {
                    Err(stop @ Stop::Unproved { .. }) => {
                        _ = failure.get_or_insert((
                            stop,
                            self.progress.edge,
                            self.progress.relation.clone(),
                        ))
                    }
                    result => return result,
                }
                if self.plan.detail == Detail::Relations {
                    break;
                } else if peeled < MAX_PEELED && self.progress.failed_at_entry {
                    peeled += 1;
                    self.peel(at, path)?;
                    continue;
                } else if !self.has_other_source_loop(source, id) {
                    break;
                }
            }
            peeled = 0;
            match self.pass_loop(at, source, path, 0) {
                Ok(true) => {}
                Ok(false) => self.peel(at, path)?,
                Err(Stop::Unproved { .. }) => self.peel(at, path)?,
                Err(stop) => return Err(stop),
            }
        }
        self.walk.restore(&snapshot);
        let Some((stop, edge, relation)) = failure else {
            if self
                .lessons
                .target_iterations
                .insert(id, MAX_TARGET_ITERATIONS)
                .is_none()
            {
                return Ok(());
            }
            self.lessons.target_iterations.insert(id, 0);
            return Err(unproved(Obligation::Arrival));
        };
        (self.progress.edge, self.progress.relation) = (edge, relation);
        Err(stop)
    }

    /// Whether a loop of the source after `source` is at least as like the target's loop `id`.
    fn has_other_source_loop(&self, source: LoopId, id: LoopId) -> bool {
        let loops = self.walk.layouts.each_ref().map(|it| &it.loops.all);
        let likeness = |other: LoopId| {
            self.shapes[Side::Source][other].likeness(&self.shapes[Side::Target][id])
        };
        let later = loops[0]
            .iter_enumerated()
            .filter(|(_, it)| self.shapes[Side::Source][source].reaches[it.header]);
        let later_in_target = loops[1]
            .iter()
            .filter(|it| self.shapes[Side::Target][id].reaches[it.header]);
        later
            .clone()
            .any(|(other, _)| likeness(other) >= likeness(source))
            && (later.count() > later_in_target.count() || self.plan.detail == Detail::Thorough)
    }

    fn pair_loops(
        &mut self,
        mut cuts: [Cut; 2],
        target: &Arrival,
        peeled: u32,
    ) -> Result<(), Stop> {
        let path = target.state.path;
        let tests_ranges = self.walk.simulator().has_new_scopes()
            && self.shapes[Side::Target][cuts[1].id].has_scopes;
        if tests_ranges
            && self.plan.detail > Detail::Relations
            && !self.shapes[Side::Source][cuts[0].id].has_events
        {
            // A test for overlap is sound only because the source's last accesses are in bounds.
            self.summarise(cuts[0].position, cuts[0].id, path, Role::LookingAhead)?;
        }
        if self.plan.detail > Detail::Relations {
            self.walk.look_ahead(cuts[0].position, path, cuts[0].id)?;
        }
        let source = self
            .walk
            .join_source(cuts[0].position, path)
            .ok_or(unproved(Obligation::Arrival))?;
        let explorations = self.explore(&[(cuts[0].id, &source), (cuts[1].id, target)])?;
        let mut failure = None;
        self.progress.failed_at_entry = true;
        let strides = self
            .walk
            .explore(|simulator| strides::guess(simulator, [&explorations[0], &explorations[1]]));
        let detail = match self.lessons.thorough.contains(&cuts[0].id) {
            true => Detail::Thorough,
            false => self.plan.detail,
        };
        let mut attempts = Vec::from_iter(strides.iter().map(|it| (*it, detail)));
        match detail {
            Detail::Relations => attempts.truncate(1),
            Detail::Facts if peeled == 0 => attempts.insert(1, (strides[0], Detail::Thorough)),
            _ => {}
        }
        for (strides, detail) in attempts {
            let mut guess = self
                .walk
                .explore(|simulator| Guess::new(simulator, &explorations, &strides, detail));
            let has_relation = guess.has_relation();
            [cuts[0].stride, cuts[1].stride] = strides;
            let result = self.prove_step(&mut guess, &cuts, path, Role::Leading, peeled);
            self.progress.failed_at_entry = !has_relation;
            match result {
                Err(stop @ Stop::Unproved { .. }) => {
                    _ = failure.get_or_insert((
                        stop,
                        self.progress.edge,
                        self.progress.relation.clone(),
                    ))
                }
                Err(stop) => return Err(stop),
                Ok(()) => {
                    self.lessons.paired.insert(cuts[0].id);
                    self.lessons
                        .thorough
                        .extend((detail == Detail::Thorough).then_some(cuts[0].id));
                    self.prune_source(cuts[0].id, strides[0] > 1);
                    return Ok(());
                }
            }
        }
        let (stop, edge, relation) = failure.ok_or(unproved(Obligation::Arrival))?;
        (self.progress.edge, self.progress.relation) = (edge, relation);
        Err(stop)
    }

    /// Runs a step under ever weaker invariants, until one is kept. If none is, nothing has changed.
    fn prove_step(
        &mut self,
        guess: &mut Guess<'_>,
        cuts: &[Cut],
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
            .lessons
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
                self.lessons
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
                .find(|it| !matches!(it, Violation::Fact(_)))
                .unwrap_or(&violations[0]);
            let clause = describe::violation(self.walk.simulator(), &invariant, worst);
            stop = unproved(worst.obligation());
            if matches!(worst, Violation::Definition(..)) {
                lost_relation.get_or_insert(clause.clone());
            }
            self.progress.relation = lost_relation.clone().or(Some(clause));
            self.progress.edge = cuts
                .get(1)
                .map(|it| it.position.block)
                .or(self.progress.edge);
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
        cuts: &[Cut],
        path: Path,
        role: Role,
        invariant: crate::rung::smt::simulation::Invariant,
    ) -> Result<Vec<Violation>, Stop> {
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
    fn catch_up(&mut self, cut: Cut) -> Result<(), Stop> {
        let end = self.walk.layouts[Side::Target].position(cut.stride, cut.position.block);
        let Some(path) = self.walk.join_target(end).map(|it| it.state.path) else {
            return Ok(());
        };
        for peeled in 0..4 * MAX_MOVES {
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
