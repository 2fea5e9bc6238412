//! Says which block runs next.
//!
//! The source runs as far as it can, and *pauses* at the cut of each loop. What comes after a paused
//! loop *waits* for it. The target then follows. If it is stuck, the source is moved on: past a loop
//! that this path avoids, or through a loop that the target has peeled, unrolled or deleted.

use super::Plan;
use super::progress::{LoopCache, Progress};
use super::shapes::Shapes;
use crate::ir::{BlockId, Definition, LoopId, Side, Terminator};
use crate::proof::simulation::{Position, Snapshot, Walk};
use crate::rung::smt::simulation::{Checkpoint, Obligation, Role, Stop};
use crate::solver::words::{Effort, Path};
use rustc_hash::FxHashSet;

/// How many iterations of the source are run, one at a time, for one block of the target.
const MAX_PEELED: u32 = 18;
const MAX_PEELED_FOR_PARTNER: u32 = 3;
/// How many arms of the source's joins are run on for one block of the target, and how far.
const MAX_ARMS: usize = 3;
const BLOCKS_PAST_JOIN: usize = 6;
/// The most iterations that are unrolled of a loop with a constant trip count.
pub const MAX_UNROLLED: u32 = 260;
/// A longer loop that fills or copies an array becomes one call in the target, and not single stores.
const MAX_UNROLLED_SWEEP: u64 = 64;
/// At most this many runs of the target are kept from being joined.
const MAX_CASES: usize = 8;
/// Two loops that are less alike than this are not expected to be paired.
const LEAST_LIKENESS: usize = 30;

pub struct Guide<'g, 'a> {
    pub walk: &'g mut Walk<'a>,
    pub shapes: &'g Shapes,
    pub plan: &'g Plan,
    pub progress: &'g mut Progress,
    pub cache: LoopCache,
}

impl<'g, 'a> Guide<'g, 'a> {
    pub fn new(
        walk: &'g mut Walk<'a>,
        shapes: &'g Shapes,
        plan: &'g Plan,
        progress: &'g mut Progress,
    ) -> Self {
        Guide {
            walk,
            shapes,
            plan,
            progress,
            cache: LoopCache::default(),
        }
    }

    pub fn run(mut self) -> Result<(), Stop> {
        let result = self.follow();
        self.progress.better_hints = self.walk.simulator().better_hints();
        result
    }

    /// Whether `position` is in the loop of the innermost step, and before that step's end.
    fn is_in_step(&self, side: Side, position: Position) -> bool {
        self.walk.cut(side).is_none_or(|cut| {
            position < self.walk.layouts[side].position(cut.stride, cut.position.block)
        })
    }

    /// The loop, other than that of the step, at whose cut the function is at `position`.
    pub fn loop_at(&self, side: Side, position: Position) -> Option<LoopId> {
        let loops = &self.walk.layouts[side].loops;
        let id = loops.innermost[position.block]
            .filter(|id| self.walk.cut(side).is_none_or(|it| it.id != *id))?;
        let cut = match side {
            Side::Source => {
                self.shapes[side][id].cuts[self.plan.failed_cuts.get(&id).copied().unwrap_or(0)]
            }
            Side::Target => self.shapes[side][id].cuts[0],
        };
        (cut == position.block).then_some(id)
    }

    /// The positions of the source within the step, each with its loop if it is paused.
    fn source_positions(&self) -> Vec<(Position, Option<LoopId>)> {
        let positions = self.walk.frontier(Side::Source).keys().copied();
        positions
            .take_while(|it| self.is_in_step(Side::Source, *it))
            .map(|it| (it, self.loop_at(Side::Source, it)))
            .collect()
    }

    fn must_wait(&self, position: Position, paused: &[(Position, LoopId)]) -> bool {
        paused.iter().any(|(at, id)| {
            at.lap < position.lap || self.shapes[Side::Source][*id].reaches[position.block]
        })
    }

    /// Runs the source on the path `within` until all of it is paused or waiting. Returns whether
    /// anything ran.
    pub fn advance_source(&mut self, within: Path) -> Result<bool, Stop> {
        let mut has_run = false;
        'next: loop {
            let mut paused = Vec::new();
            for (position, id) in self.source_positions() {
                if within != Path::ROOT && !self.walk.has_source_at(position, within) {
                    continue;
                } else if let Some(id) = id {
                    paused.push((position, id));
                } else if !self.must_wait(position, &paused) {
                    self.walk
                        .run_source(position, within, self.pruning(position))?;
                    has_run = true;
                    continue 'next;
                }
            }
            return Ok(has_run);
        }
    }

    /// An exit of the source in the middle of a step is worth some effort to rule out.
    fn pruning(&self, position: Position) -> Effort {
        let Some(cut) = self.walk.cut(Side::Source).filter(|it| it.stride > 1) else {
            return Effort::Quick;
        };
        let blocks = &self.walk.layouts[Side::Source].loops.all[cut.id].blocks;
        let successors = self.walk.simulator().pair.source.blocks[position.block]
            .terminator
            .successors();
        if successors.iter().all(|it| blocks.contains(it)) {
            Effort::Quick
        } else {
            Effort::Cases
        }
    }

    /// The loops at which the source may be paused on the path `within`, the earliest first.
    pub fn paused_loops(&mut self, within: Path) -> Vec<(Position, LoopId)> {
        let mut paused = Vec::from_iter(
            self.source_positions()
                .into_iter()
                .filter_map(|(position, id)| Some((position, id?))),
        );
        paused.retain(|(position, _)| self.walk.has_source_at(*position, within));
        // A run that is back at an outer loop is ahead of one that is still in an inner loop.
        let loops = &self.walk.layouts[Side::Source].loops;
        let all = paused.clone();
        paused.sort_by_key(|(_, id)| {
            all.iter()
                .any(|(at, inner)| inner != id && loops.all[*id].blocks.contains(&at.block))
        });
        paused
    }

    /// After the loop `id` has been paired, drops the runs that cannot be left in it, so that nothing
    /// waits for them. Likewise for those that leave it in the middle of a step.
    pub fn prune_source(&mut self, id: LoopId, has_exits_within_step: bool) {
        for (position, _) in self.source_positions() {
            let layout = &self.walk.layouts[Side::Source];
            let is_near = layout.loops.all[id].blocks.contains(&position.block)
                || has_exits_within_step
                    && layout.loops.predecessors[position.block]
                        .iter()
                        .any(|it| layout.loops.all[id].blocks.contains(it));
            if is_near {
                self.walk.prune(Side::Source, position, Effort::Cases);
            }
        }
    }

    /// Runs the target to its end, or to the end of the innermost step.
    pub fn follow(&mut self) -> Result<(), Stop> {
        loop {
            self.advance_source(Path::ROOT)?;
            let next = self.walk.frontier(Side::Target).keys().next().copied();
            let Some(position) = next.filter(|it| self.is_in_step(Side::Target, *it)) else {
                return Ok(());
            };
            if self.should_separate(position) {
                self.walk.separate(position);
                continue;
            }
            let Some(arrival) = self.walk.join_target(position) else {
                continue;
            };
            self.progress.last_block = Some(position.block);
            let result = match self.loop_at(Side::Target, position) {
                Some(id) => self.enter_loop(position, id, &arrival),
                None => self.run_block(position, arrival.state.path),
            };
            if let Err(stop) = result
                && (!matches!(stop, Stop::Unproved { .. })
                    || self.walk.prune(Side::Target, position, Effort::Bits))
            {
                return Err(stop);
            }
        }
    }

    /// A remainder loop is reached from several places, each with the source at another iteration. It
    /// is easier to prove once for each than once for their join.
    fn should_separate(&mut self, position: Position) -> bool {
        let paths = Vec::from_iter(
            self.walk.frontier(Side::Target)[&position]
                .iter()
                .map(|it| it.state.path),
        );
        if position.case > 0 || !(2..=MAX_CASES).contains(&paths.len()) {
            return false;
        }
        let mut paused = self.source_positions();
        paused.retain(|(_, id)| id.is_some_and(|it| self.cache.paired.contains(&it)));
        let layout = &self.walk.layouts[Side::Target];
        let next =
            |block: &BlockId| match self.walk.simulator().pair.target.blocks[*block].terminator {
                Terminator::Jump(next) => Some(next),
                _ => None,
            };
        let mut ahead = std::iter::successors(Some(position.block), next).take(3);
        let leads_to_loop = ahead.any(|it| {
            self.loop_at(Side::Target, layout.position(position.lap, it))
                .is_some()
        });
        // After unrolling by two, the remainder is a single block.
        paused.into_iter().any(|(at, _)| {
            leads_to_loop || paths.iter().all(|path| self.walk.has_source_at(at, *path))
        })
    }

    /// Whether a loop of the target that is still to come looks like the source's loop `id`.
    pub fn has_partner(&self, id: LoopId, from: Position) -> bool {
        let layout = &self.walk.layouts[Side::Target];
        let around = self.walk.cut(Side::Target).map(|it| it.id);
        layout.loops.all.iter_enumerated().any(|(other, it)| {
            it.parent == around
                && layout.position(from.lap, it.header) >= layout.position(from.lap, from.block)
                && self.shapes[Side::Target][other].likeness(&self.shapes[Side::Source][id])
                    >= LEAST_LIKENESS
        })
    }

    /// Runs the target's block at `position`, and moves the source on for as long as that fails.
    pub fn run_block(&mut self, position: Position, path: Path) -> Result<(), Stop> {
        let mut looked_ahead = FxHashSet::default();
        let mut has_looked_past_joins = false;
        let mut peeled = 0;
        let mut failure = None;
        // What to go back to if the block turns out to be an iteration that the target has peeled.
        let mut before_look: Option<(Snapshot, Checkpoint, Position)> = None;
        loop {
            let stop = match self
                .walk
                .run_target(position, self.plan.effort.min(Effort::Bits))
            {
                Err(stop @ Stop::Unproved { .. }) => stop,
                Ok(())
                    if let Some((snapshot, checkpoint, at)) = before_look.take()
                        && peeled < MAX_PEELED
                        && self.repeats_store(&checkpoint) =>
                {
                    self.walk.restore(&snapshot);
                    self.peel(at, path)?;
                    peeled += 1;
                    continue;
                }
                result => return result,
            };
            before_look = None;
            tracing::debug!(?stop, "the target is stuck");
            let needs_event = self.needs_event(&stop);
            if self.advance_source(path)? {
                continue;
            }
            let paused = self.paused_loops(path).first().copied();
            if let Some((at, id)) =
                paused.filter(|(_, id)| !needs_event && looked_ahead.insert((*id, peeled)))
            {
                before_look = Some((self.walk.snapshot(), self.walk.simulator().checkpoint(), at));
                self.walk.look_ahead(at, path, id)?;
                continue;
            } else if !needs_event
                && !std::mem::replace(&mut has_looked_past_joins, true)
                && self.look_past_joins(path)?
            {
                continue;
            }
            let Some((at, id)) = paused else {
                return if self.plan.effort > Effort::Bits {
                    self.walk.run_target(position, self.plan.effort)
                } else {
                    Err(stop)
                };
            };
            self.note_recent(id);
            let has_partner = self.has_partner(id, position);
            if has_partner
                && !needs_event
                && failure.is_none()
                && self.walk.run_target(position, self.plan.effort).is_ok()
            {
                return Ok(());
            }
            let first = failure.get_or_insert(stop).clone();
            if peeled == MAX_PEELED
                || peeled == MAX_PEELED_FOR_PARTNER
                    && has_partner
                    && !self.cache.paired.contains(&id)
            {
                return Err(first);
            } else if has_partner || !self.pass_loop(at, id, path, peeled)? {
                self.peel(at, path)?;
            }
            peeled += 1;
        }
    }

    /// Whether the target is stuck for lack of an event, which no look ahead can supply.
    fn needs_event(&self, stop: &Stop) -> bool {
        let Stop::Unproved {
            obligation: Obligation::Event | Obligation::EventOrder,
            at,
        } = stop
        else {
            return false;
        };
        let definition = at
            .map(|(side, id)| &self.walk.simulator().pair.functions()[side].values[id].definition);
        !matches!(definition, Some(Definition::Call(call)) if call.linked().is_read_only())
    }

    /// Whether both functions have stored to one location since `checkpoint`.
    fn repeats_store(&self, checkpoint: &Checkpoint) -> bool {
        let [source, target] = Side::BOTH.map(|side| {
            let writes = self
                .walk
                .simulator()
                .writes_since(checkpoint)
                .filter(|(its, _)| *its == side);
            FxHashSet::from_iter(writes.filter_map(|(_, extent)| extent.location))
        });
        !source.is_disjoint(&target)
    }

    /// The target may do before a join what the source does after it, as after PRE or jump threading.
    /// Runs the source on from the arms that are nearest to `path`, and returns whether there are any.
    fn look_past_joins(&mut self, path: Path) -> Result<bool, Stop> {
        let paths = &self.walk.simulator().paths();
        let arms = self
            .walk
            .joined()
            .iter()
            .map(|it| it.state.path)
            .enumerate();
        let mut near = Vec::from_iter(
            arms.filter(|(_, arm)| paths.is_within(path, *arm) || paths.is_within(*arm, path))
                .map(|(at, arm)| (paths.depth(arm).abs_diff(paths.depth(path)), at)),
        );
        near.sort_by_key(|&(distance, at)| (distance, std::cmp::Reverse(at)));
        near.truncate(MAX_ARMS);
        near.iter()
            .try_for_each(|(_, at)| self.walk.look_past_join(*at, BLOCKS_PAST_JOIN))?;
        Ok(!near.is_empty())
    }

    pub fn note_recent(&mut self, id: LoopId) {
        self.progress.recent_loops.retain(|it| *it != id);
        self.progress.recent_loops.insert(0, id);
    }

    /// Runs one iteration of the loop at which the source is paused.
    pub fn peel(&mut self, paused: Position, path: Path) -> Result<(), Stop> {
        self.walk.run_source(paused, path, Effort::Cases)?;
        self.advance_source(path)?;
        self.walk.prune(Side::Source, paused, Effort::Cases);
        self.advance_source(path).map(drop)
    }

    /// Takes the source through a loop that the target lacks, and returns whether it could. `peeled`
    /// iterations have been run to no avail.
    pub fn pass_loop(
        &mut self,
        paused: Position,
        id: LoopId,
        path: Path,
        peeled: u32,
    ) -> Result<bool, Stop> {
        match self.constant_trip_count(paused, id, path)? {
            Some(count)
                if count > MAX_UNROLLED_SWEEP
                    && !self.cache.paired.contains(&id)
                    && self.is_sweep(paused, id, path)?
                    && self.prove_source_loop_alone(
                        paused,
                        id,
                        path,
                        self.walk.source_role(),
                    )? =>
            {
                Ok(true)
            }
            Some(count) if count <= MAX_UNROLLED.into() => {
                for _ in 0..=count {
                    if self.walk.has_source_at(paused, path) {
                        self.peel(paused, path)?;
                        self.finish_inner_loops(id, path)?;
                    }
                }
                Ok(true)
            }
            // After a vector loop, a few iterations may be left.
            count
                if count.is_none()
                    && self.cache.paired.contains(&id)
                    && peeled + 1 < MAX_PEELED =>
            {
                Ok(false)
            }
            _ if self.shapes[Side::Source][id].has_events => Ok(false),
            _ => self.prove_source_loop_alone(paused, id, path, self.walk.source_role()),
        }
    }

    /// Takes the source through the loops inside `outer` that the target seems to lack too.
    fn finish_inner_loops(&mut self, outer: LoopId, path: Path) -> Result<(), Stop> {
        let is_inner = |this: &Self, id: LoopId| {
            id != outer
                && this.walk.layouts[Side::Source]
                    .loops
                    .around(this.walk.layouts[Side::Source].loops.all[id].header)
                    .any(|it| it == outer)
        };
        while let Some(&(paused, id)) = self
            .paused_loops(path)
            .first()
            .filter(|(_, id)| is_inner(self, *id))
        {
            let target = self.walk.frontier(Side::Target).keys().next().copied();
            if target.is_some_and(|it| self.has_partner(id, it))
                || !self.pass_loop(paused, id, path, MAX_PEELED)?
            {
                return Err(Stop::Unproved {
                    obligation: Obligation::Arrival,
                    at: None,
                });
            }
            self.advance_source(path)?;
        }
        Ok(())
    }

    /// Runs the source to the end of a step that it makes alone.
    pub fn run_alone(&mut self) -> Result<(), Stop> {
        self.advance_source(Path::ROOT)?;
        while let Some(&(paused, id)) = self.paused_loops(Path::ROOT).first() {
            let role: Role = self.walk.source_role();
            if !self.prove_source_loop_alone(paused, id, Path::ROOT, role)? {
                return Err(Stop::Unproved {
                    obligation: Obligation::Termination,
                    at: None,
                });
            }
        }
        Ok(())
    }
}
