//! Finds the loop of the source for one of the target, and the strides with which they run together.

use super::guess::Guess;
use super::guide::Guide;
use super::steps::unproved;
use super::{Detail, strides};
use crate::ir::{LoopId, Side};
use crate::proof::simulation::{Position, SteppedLoop};
use crate::rung::smt::simulation::{Arrival, Obligation, Role, Stop};
use crate::solver::words::Effort;

/// How many times the source is moved on in search of a partner for a loop of the target.
const MAX_MOVES: u32 = 8;

/// How many iterations of one loop are peeled in that search.
const MAX_PEELED_TO_ALIGN: u32 = 2;

/// A loop of the target without a partner is run for at most this many iterations.
const MAX_TARGET_ITERATIONS: u32 = 40;

impl Guide<'_, '_> {
    /// Gets the target through the loop `id`, at whose header it has this `arrival`.
    pub fn enter_loop(
        &mut self,
        position: Position,
        id: LoopId,
        arrival: &Arrival,
    ) -> Result<(), Stop> {
        let path = arrival.state.path;
        if let Some(iterations) = self
            .cache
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
            self.note_recent(source);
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
                let cuts = [(source, at), (id, position)].map(|(id, position)| SteppedLoop {
                    id,
                    position,
                    stride: 1,
                });
                match self.pair_loops(cuts, arrival, peeled) {
                    Err(stop @ Stop::Unproved { .. }) => {
                        _ = failure.get_or_insert((
                            stop,
                            self.progress.last_block,
                            self.progress.relation.clone(),
                        ))
                    }
                    result => return result,
                }
                if self.plan.detail == Detail::Relations {
                    break;
                } else if peeled < MAX_PEELED_TO_ALIGN && self.progress.found_no_relation {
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
                .cache
                .target_iterations
                .insert(id, MAX_TARGET_ITERATIONS)
                .is_none()
            {
                return Ok(());
            }
            self.cache.target_iterations.insert(id, 0);
            return Err(unproved(Obligation::Arrival));
        };
        (self.progress.last_block, self.progress.relation) = (edge, relation);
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
        mut cuts: [SteppedLoop; 2],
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
            self.prove_source_loop_alone(cuts[0].position, cuts[0].id, path, Role::LookingAhead)?;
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
        self.progress.found_no_relation = true;
        let strides = self
            .walk
            .explore(|simulator| strides::guess(simulator, [&explorations[0], &explorations[1]]));
        let detail = match self.cache.thorough.contains(&cuts[0].id) {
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
            self.progress.found_no_relation = !has_relation;
            match result {
                Err(stop @ Stop::Unproved { .. }) => {
                    _ = failure.get_or_insert((
                        stop,
                        self.progress.last_block,
                        self.progress.relation.clone(),
                    ))
                }
                Err(stop) => return Err(stop),
                Ok(()) => {
                    self.cache.paired.insert(cuts[0].id);
                    self.cache
                        .thorough
                        .extend((detail == Detail::Thorough).then_some(cuts[0].id));
                    self.prune_source(cuts[0].id, strides[0] > 1);
                    return Ok(());
                }
            }
        }
        let (stop, edge, relation) = failure.ok_or(unproved(Obligation::Arrival))?;
        (self.progress.last_block, self.progress.relation) = (edge, relation);
        Err(stop)
    }
}
