//! Keeps account of a walk through both functions.
//!
//! Each run of the target is in the *frontier*, until it has left the function or has come back to
//! the head of a step with the invariant intact. A run of the source is there only to justify the
//! target, and may be dropped.
//!
//! A *step* starts at an arbitrary visit of a block in each function's loop. Both come back to their
//! blocks together, each after at least one back edge. So one runs for ever just if the other does,
//! and otherwise there is a last step, from which the walk goes on.

use super::order::{Layout, Position};
use crate::ir::{BlockId, LoopId, Side};
use crate::rung::smt::simulation::{
    Arrival, Checkpoint, Head, Invariant, Obligation, Role, Simulator, Stop, Violation,
};
use crate::solver::words::{Effort, Path, Word};
use std::collections::BTreeMap;
use std::rc::Rc;

/// A path of the source is split at no more than this many branches of the target, one by one.
const MAX_BRANCHES: u32 = 8;

type Frontier = BTreeMap<Position, Vec<Arrival>>;

/// One function's part in a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub id: LoopId,
    /// Where the function waits when the step is opened.
    pub position: Position,
    /// How many iterations it makes in a step.
    pub stride: u32,
}

#[derive(Clone)]
struct Step {
    head: Rc<Head>,
    /// The source's, and the target's unless the source runs alone.
    cuts: Vec<Cut>,
    role: Role,
}

#[derive(Clone, Default)]
struct Frame {
    frontiers: [Frontier; 2],
    step: Option<Step>,
}

/// What [`Walk::restore`] returns to.
pub struct Snapshot {
    checkpoint: Checkpoint,
    joined: usize,

    outer: Vec<Frame>,
    frame: Frame,
}

pub struct Walk<'a> {
    simulator: Simulator<'a>,
    pub layouts: &'a [Layout; 2],
    /// The frames of the steps around the current one, and of the function itself.
    outer: Vec<Frame>,
    frame: Frame,
    /// The runs of the source that have been joined with others, as they were before.
    joined: Vec<Arrival>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        mut simulator: Simulator<'a>,
        layouts: &'a [Layout; 2],
    ) -> Result<Walk<'a>, Stop> {
        let entry = simulator.state().clone();
        let source = simulator.enter(Side::Source, Role::Leading, &entry)?;
        let mut walk = Walk {
            simulator,
            layouts,
            outer: Vec::new(),
            frame: Frame::default(),
            joined: Vec::new(),
        };
        let target = Arrival::at_entry(Side::Target, entry);
        walk.add(0, [source, target]);
        Ok(walk)
    }

    /// Requires that no run of the target is left. Returns whether the proof needs values from memory
    /// not to be undef.
    pub(super) fn finish(mut self) -> Result<bool, Stop> {
        if !self.outer.is_empty() || !self.frame.frontiers[Side::Target].is_empty() {
            return Err(Stop::Exhausted);
        }
        self.simulator.check_whole_run()?;
        Ok(self.simulator.spreads_loaded_undef())
    }

    pub fn simulator(&self) -> &Simulator<'a> {
        &self.simulator
    }

    /// Lets `look` build words and run anything, and then forgets all that it has assumed.
    pub fn explore<T>(&mut self, look: impl FnOnce(&mut Simulator<'a>) -> T) -> T {
        let checkpoint = self.simulator.checkpoint();
        let result = look(&mut self.simulator);
        self.simulator.roll_back(&checkpoint);
        result
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            checkpoint: self.simulator.checkpoint(),
            joined: self.joined.len(),
            outer: self.outer.clone(),
            frame: self.frame.clone(),
        }
    }

    /// Goes back to `snapshot`. No later snapshot may be restored afterwards.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.simulator.roll_back(&snapshot.checkpoint);
        self.joined.truncate(snapshot.joined);
        self.outer.clone_from(&snapshot.outer);
        self.frame.clone_from(&snapshot.frame);
    }

    pub fn frontier(&self, side: Side) -> &BTreeMap<Position, Vec<Arrival>> {
        &self.frame.frontiers[side]
    }

    /// The part that the function on this `side` has in the innermost step.
    pub fn cut(&self, side: Side) -> Option<Cut> {
        self.frame.step.as_ref()?.cuts.get(side as usize).copied()
    }

    pub fn source_role(&self) -> Role {
        self.frame.step.as_ref().map_or(Role::Leading, |it| it.role)
    }

    fn add(&mut self, lap: u32, arrivals: impl IntoIterator<Item = Arrival>) {
        for arrival in arrivals {
            let step = self.cut(arrival.side).map(|it| it.id);
            let position = self.layouts[arrival.side].position_after(step, lap, arrival.block);
            self.frame.frontiers[arrival.side]
                .entry(position)
                .or_default()
                .push(arrival);
        }
    }

    /// Joins the target's runs at `position`, and returns the result.
    pub fn join_target(&mut self, position: Position) -> Option<Arrival> {
        let arrivals = self.frame.frontiers[Side::Target].get_mut(&position)?;
        *arrivals = vec![
            self.simulator
                .join(Role::Following, std::mem::take(arrivals)),
        ];
        arrivals.first().cloned()
    }

    /// Keeps the target's runs at `position` from being joined, unless they have the same values.
    pub fn separate(&mut self, position: Position) {
        let frontier = &mut self.frame.frontiers[Side::Target];
        let arrivals = frontier.remove(&position).unwrap_or_default();
        for arrival in &arrivals {
            let first = arrivals
                .iter()
                .position(|it| it.values == arrival.values)
                .unwrap_or(0);
            frontier
                .entry(Position {
                    case: 1 + first,
                    ..position
                })
                .or_default()
                .push(arrival.clone());
        }
    }

    /// Runs the target's block at `position`. If that fails, nothing has changed.
    pub fn run_target(&mut self, position: Position, limit: Effort) -> Result<(), Stop> {
        let mut arrival = self.join_target(position).ok_or(Stop::Exhausted)?;
        let checkpoint = self.simulator.checkpoint();
        self.simulator.effort_limit = limit;
        let mut run = || {
            if position.block == BlockId::ENTRY {
                arrival = self
                    .simulator
                    .enter(Side::Target, Role::Following, &arrival.state)?;
            }
            self.simulator.run_block(
                Role::Following,
                &arrival,
                &self.layouts[Side::Target].liveness,
                Effort::Quick,
            )
        };
        let result = run();
        self.simulator.effort_limit = Effort::Full;
        let successors = result.inspect_err(|_| self.simulator.roll_back(&checkpoint))?;
        self.frame.frontiers[Side::Target].remove(&position);
        self.add(position.lap, successors);
        Ok(())
    }

    /// Drops the runs at `position` that are proved not to happen, and returns whether any is left.
    pub fn prune(&mut self, side: Side, position: Position, effort: Effort) -> bool {
        let role = if side == Side::Source {
            self.source_role()
        } else {
            Role::Following
        };
        let mut arrivals = self.frame.frontiers[side]
            .remove(&position)
            .unwrap_or_default();
        arrivals.retain(|arrival| {
            self.simulator.resume(side, role, &arrival.state);
            !self.simulator.rule_out_path(effort)
        });
        let is_left = !arrivals.is_empty();
        self.frame.frontiers[side].extend(is_left.then_some((position, arrivals)));
        is_left
    }

    /// The condition that a run of the source happens, given the path `within`.
    fn condition_within(&mut self, arrival: &Arrival, within: Path) -> Word {
        let simulator = &mut self.simulator;
        let condition =
            simulator
                .facts
                .paths
                .condition_given(&mut simulator.words, within, arrival.state.path);
        let mut state = arrival.state.clone();
        state.path = within;
        simulator.resume(
            Side::Source,
            self.frame.step.as_ref().map_or(Role::Leading, |it| it.role),
            &state,
        );
        let negated = simulator.words.not(condition);
        for effort in [Effort::Logic, Effort::Quick] {
            if let Some(at) = [negated, condition]
                .iter()
                .position(|it| simulator.proves(*it, effort))
            {
                return Word::of(at == 1);
            }
        }
        condition
    }

    /// Whether a run of the source may be at `position`, given the path `within`.
    pub fn has_source_at(&mut self, position: Position, within: Path) -> bool {
        let arrivals = self.frame.frontiers[Side::Source]
            .get(&position)
            .cloned()
            .unwrap_or_default();
        arrivals
            .iter()
            .any(|it| self.condition_within(it, within) != Word::FALSE)
    }

    /// The paths that together make up `whole` without `part`.
    fn remainders(&mut self, whole: Path, part: Path) -> Vec<Path> {
        let Simulator { facts, words, .. } = &mut self.simulator;
        let (top, bottom) = (facts.paths.depth(whole), facts.paths.depth(part));
        if !facts.paths.is_within(part, whole) || bottom - top > MAX_BRANCHES {
            let is_part = facts.paths.condition_given(words, whole, part);
            let is_rest = words.not(is_part);
            return Vec::from_iter(
                (is_rest != Word::FALSE).then(|| facts.child(words, whole, is_rest)),
            );
        }
        // These are the target's own paths, so the two functions will join them in the same way.
        let sibling = |depth: u32| {
            let taken = facts.paths.ancestor_at(part, depth);
            let other = words.not(facts.paths.condition(taken));
            facts.child(words, facts.paths.parent(taken), other)
        };
        (top + 1..=bottom).map(sibling).collect()
    }

    /// Removes the source's runs at `position`, as far as they lie on the path `within`, and joins them.
    fn take_source(&mut self, position: Position, within: Path) -> Option<Arrival> {
        let (mut taken, mut left) = (Vec::new(), Vec::new());
        for mut arrival in self.frame.frontiers[Side::Source].remove(&position)? {
            let whole = arrival.state.path;
            if !self.simulator.facts.paths.is_within(whole, within) {
                let condition = self.condition_within(&arrival, within);
                if condition == Word::FALSE {
                    left.push(arrival);
                    continue;
                }
                for path in self.remainders(whole, within) {
                    arrival.state.path = path;
                    left.push(arrival.clone());
                }
                arrival.state.path =
                    self.simulator
                        .facts
                        .child(&mut self.simulator.words, within, condition);
            }
            taken.push(arrival);
        }
        self.frame.frontiers[Side::Source].extend((!left.is_empty()).then_some((position, left)));
        if taken.len() > 1 {
            self.joined.extend(taken.iter().cloned());
        }
        (!taken.is_empty()).then(|| self.simulator.join(self.source_role(), taken))
    }

    /// Joins the source's runs at `position` that lie on the path `within`, and returns the result.
    pub fn join_source(&mut self, position: Position, within: Path) -> Option<Arrival> {
        let joined = self.take_source(position, within)?;
        self.frame.frontiers[Side::Source]
            .entry(position)
            .or_default()
            .push(joined.clone());
        Some(joined)
    }

    /// Runs the source's block at `position`, on the path `within`. `pruning` is the effort with which
    /// a branch is shown to go one way.
    pub fn run_source(
        &mut self,
        position: Position,
        within: Path,
        pruning: Effort,
    ) -> Result<(), Stop> {
        if let Some(arrival) = self.take_source(position, within) {
            let successors = self.simulator.run_block(
                self.source_role(),
                &arrival,
                &self.layouts[Side::Source].liveness,
                pruning,
            )?;
            self.add(position.lap, successors);
        }
        Ok(())
    }

    /// Learns what the source does in the next iteration of the loop `id` from `position`, up to its
    /// next event. The runs there stay where they are.
    pub fn look_ahead(&mut self, position: Position, within: Path, id: LoopId) -> Result<(), Stop> {
        let blocks = &self.layouts[Side::Source].loops.all[id].blocks;
        let arrival = self.join_source(position, within);
        arrival.map_or(Ok(()), |it| {
            self.run_ahead(it, usize::MAX, |block| blocks.contains(&block))
        })
    }

    /// The runs of the source that have since been joined with others.
    pub fn joined(&self) -> &[Arrival] {
        &self.joined
    }

    /// Learns what one of [`Self::joined`] does in its next few blocks, in its own words.
    pub fn look_past_join(&mut self, index: usize, blocks: usize) -> Result<(), Stop> {
        self.run_ahead(self.joined[index].clone(), blocks, |_| true)
    }

    fn run_ahead(
        &mut self,
        start: Arrival,
        most_blocks: usize,
        enters: impl Fn(BlockId) -> bool,
    ) -> Result<(), Stop> {
        let layout = &self.layouts[Side::Source];
        let mut ahead = Frontier::from([(layout.position(0, start.block), vec![start])]);
        for _ in 0..most_blocks {
            let Some((here, arrivals)) = ahead.pop_first() else {
                break;
            };
            let arrival = self.simulator.join(Role::LookingAhead, arrivals);
            let successors = match self.simulator.run_block(
                Role::LookingAhead,
                &arrival,
                &layout.liveness,
                Effort::Quick,
            ) {
                Err(Stop::AtEvent) => continue,
                result => result?,
            };
            for successor in successors.into_iter().filter(|it| enters(it.block)) {
                let next = layout.position(0, successor.block);
                if next > here {
                    ahead.entry(next).or_default().push(successor);
                }
            }
        }
        Ok(())
    }

    /// Checks `invariant` on entry, and starts a step of the source's loop and maybe of the target's.
    /// The source's runs are those on the path `within`. With [`Role::LookingAhead`] they stay where
    /// they are, and the step is run only for what its last instance shows.
    ///
    /// Unless it returns no violation, the caller must restore a snapshot.
    pub fn open_step(
        &mut self,
        cuts: &[Cut],
        within: Path,
        role: Role,
        invariant: Invariant,
    ) -> Result<Vec<Violation>, Stop> {
        let is_in_loop = |(cut, layout): (&Cut, &Layout)| {
            cut.stride > 0 && layout.loops.innermost[cut.position.block] == Some(cut.id)
        };
        let is_allowed = match (role, cuts.len()) {
            (Role::Leading, 1 | 2) => self.source_role() == Role::Leading,
            (Role::LookingAhead, 1) => true,
            _ => false,
        };
        if !is_allowed || !cuts.iter().zip(self.layouts).all(is_in_loop) {
            return Err(Stop::Unsupported("a step that is not well formed"));
        }
        let source = match role == self.source_role() {
            true => self.take_source(cuts[0].position, within),
            false => self.join_source(cuts[0].position, within),
        };
        let mut entries = vec![source.ok_or(Stop::Unproved {
            obligation: Obligation::Arrival,
            at: None,
        })?];
        entries[0] = self.at_start_of_step(cuts[0].id, &entries[0]);
        if let Some(cut) = cuts.get(1) {
            entries.push(self.join_target(cut.position).ok_or(Stop::Exhausted)?);
            self.frame.frontiers[Side::Target].remove(&cut.position);
        }
        // If the step is not opened, the target's run must not be lost.
        let mut frame = Frame::default();
        std::mem::swap(&mut self.frame, &mut frame);
        self.outer.push(frame);
        let head = match self.simulator.open_step(role, entries, invariant)? {
            Ok(head) => head,
            Err(violations) => return Ok(violations),
        };
        for arrival in &head.arrivals {
            let position = self.layouts[arrival.side].position(0, arrival.block);
            self.frame.frontiers[arrival.side].insert(position, vec![arrival.clone()]);
        }
        let path = head.arrivals[0].state.path;
        self.frame.step = Some(Step {
            head: head.into(),
            cuts: cuts.to_vec(),
            role,
        });
        self.run_to_cut(cuts[0].position.block, path)?;
        Ok(Vec::new())
    }

    /// The state that an invariant describes, for a run of the source at the cut of the loop `id`. If
    /// it can, that is the state at the header, so that a step knows all that the tests there show.
    pub fn at_start_of_step(&self, id: LoopId, arrival: &Arrival) -> Arrival {
        let layout = &self.layouts[Side::Source];
        let can_go_back = layout.only_tests_before(&self.simulator.pair.source, id, arrival.block);
        let at_header =
            can_go_back.then(|| arrival.moved_to(layout.loops.all[id].header, &layout.liveness));
        at_header.flatten().unwrap_or_else(|| arrival.clone())
    }

    /// Runs the source from the start of a step to `cut`. It does come there, since the invariant is
    /// only ever checked of runs that have.
    fn run_to_cut(&mut self, cut: BlockId, path: Path) -> Result<(), Stop> {
        let cut = self.layouts[Side::Source].position(0, cut);
        while let Some(&position) = self
            .frontier(Side::Source)
            .keys()
            .next()
            .filter(|it| **it < cut)
        {
            self.run_source(position, Path::ROOT, Effort::Quick)?;
        }
        let mut arrival = self.take_source(cut, Path::ROOT).ok_or(Stop::Unproved {
            obligation: Obligation::Arrival,
            at: None,
        })?;
        self.simulator
            .assume_arrival(self.source_role(), &mut arrival, path);
        self.frame.frontiers[Side::Source] = [(cut, vec![arrival])].into();
        Ok(())
    }

    /// Whether a step must be shown not to repeat for ever. A loop of the source alone must end. So
    /// must one that the target says makes progress, unless the source says so too.
    fn must_end(&self, step: &Step) -> bool {
        let must_progress = |side: Side, by_all: bool| {
            self.layouts[side].loops.must_progress(
                self.simulator.pair.functions()[side],
                step.cuts[side as usize].id,
                by_all,
            )
        };
        !must_progress(Side::Source, true)
            && (step.cuts.len() == 1 || must_progress(Side::Target, false))
    }

    /// Ends the innermost step, if the runs that have come back keep its invariant. All other runs go
    /// on as those of the last step.
    ///
    /// Unless it returns no violation, the caller must restore a snapshot.
    pub fn close_step(&mut self) -> Result<Vec<Violation>, Stop> {
        let step = self.frame.step.clone().ok_or(Stop::Exhausted)?;
        let ends = Vec::from_iter(
            step.cuts
                .iter()
                .zip(self.layouts)
                .map(|(cut, layout)| layout.position(cut.stride, cut.position.block)),
        );
        let is_alone = ends.len() == 1;
        let repeating = match is_alone {
            true => self.join_source(ends[0], Path::ROOT),
            false => self.join_target(ends[1]),
        };
        if let Some(repeating) = &repeating {
            let mut next = vec![repeating.clone()];
            if !is_alone {
                let source = self.take_source(ends[0], repeating.state.path);
                next.insert(0, source.unwrap_or_else(|| self.stranded(&step, repeating)));
            }
            next[0] = self.at_start_of_step(step.cuts[0].id, &next[0]);
            let violations =
                self.simulator
                    .check_step(step.role, &step.head, next, self.must_end(&step))?;
            if !violations.is_empty() {
                return Ok(violations);
            }
            self.frame.frontiers[repeating.side].remove(&ends[ends.len() - 1]);
        }
        self.simulator.insist(
            Obligation::EventOrder,
            !is_alone || !step.head.invariant.has_events,
        )?;
        let leaving = self
            .frame
            .frontiers
            .iter_mut()
            .flat_map(|it| it.values_mut().flatten());
        self.simulator
            .close_step(step.role, &step.head, repeating.as_ref(), leaving)?;
        let inner = std::mem::replace(&mut self.frame, self.outer.pop().ok_or(Stop::Exhausted)?);
        if step.role == self.source_role() {
            for (cut, frontier) in step.cuts.iter().zip(inner.frontiers) {
                self.add(cut.position.lap, frontier.into_values().flatten());
            }
        }
        Ok(Vec::new())
    }

    /// A run of the source that never happens, for a target that comes back alone.
    fn stranded(&mut self, step: &Step, target: &Arrival) -> Arrival {
        let mut arrival = step.head.arrivals[0].clone();
        arrival.state.path =
            self.simulator
                .facts
                .child(&mut self.simulator.words, target.state.path, Word::FALSE);
        arrival
    }
}
