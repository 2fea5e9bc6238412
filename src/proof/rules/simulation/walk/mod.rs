//! Keeps account of a walk through both functions.
//!
//! Each run of the target is in the *frontier*, until it has left the function or has come back to
//! the head of a step with the invariant intact. A run of the source is there only to justify the
//! target, and may be dropped.

mod look_ahead;
mod steps;

use super::Completed;
use super::order::{Layout, Position};
use crate::ir::{BlockId, LoopId, Side};
use crate::rung::smt::simulation::{Arrival, Checkpoint, Head, Role, Simulator, Stop};
use crate::solver::words::{Effort, Path, Word};
use std::collections::BTreeMap;
use std::rc::Rc;

/// A path of the source is split at no more than this many branches of the target, one by one.
const MAX_BRANCHES: u32 = 8;

type Frontier = BTreeMap<Position, Vec<Arrival>>;

/// One function's part in a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SteppedLoop {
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
    cuts: Vec<SteppedLoop>,
    role: Role,
}

#[derive(Clone, Default)]
struct Level {
    frontiers: [Frontier; 2],
    step: Option<Step>,
}

/// What [`Walk::restore`] returns to.
pub struct Snapshot {
    checkpoint: Checkpoint,
    joined: usize,

    outer: Vec<Level>,
    level: Level,
}

pub struct Walk<'a> {
    simulator: Simulator<'a>,
    pub layouts: &'a [Layout; 2],
    /// The levels of the steps around the current one, and of the function itself.
    outer: Vec<Level>,
    level: Level,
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
            level: Level::default(),
            joined: Vec::new(),
        };
        let target = Arrival::at_entry(Side::Target, entry);
        walk.add(0, [source, target]);
        Ok(walk)
    }

    /// Requires that no run of the target is left.
    pub(super) fn finish(mut self) -> Result<Completed, Stop> {
        if !self.outer.is_empty() || !self.level.frontiers[Side::Target].is_empty() {
            return Err(Stop::InvalidGuess);
        }
        self.simulator.check_whole_run()?;
        Ok(Completed {
            may_spread_undef: self.simulator.spreads_loaded_undef(),
        })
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
            level: self.level.clone(),
        }
    }

    /// Goes back to `snapshot`. No later snapshot may be restored afterwards.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.simulator.roll_back(&snapshot.checkpoint);
        self.joined.truncate(snapshot.joined);
        self.outer.clone_from(&snapshot.outer);
        self.level.clone_from(&snapshot.level);
    }

    pub fn frontier(&self, side: Side) -> &BTreeMap<Position, Vec<Arrival>> {
        &self.level.frontiers[side]
    }

    /// The part that the function on this `side` has in the innermost step.
    pub fn cut(&self, side: Side) -> Option<SteppedLoop> {
        self.level.step.as_ref()?.cuts.get(side as usize).copied()
    }

    pub fn source_role(&self) -> Role {
        self.level.step.as_ref().map_or(Role::Leading, |it| it.role)
    }

    fn add(&mut self, lap: u32, arrivals: impl IntoIterator<Item = Arrival>) {
        for arrival in arrivals {
            let step = self.cut(arrival.side).map(|it| it.id);
            let position = self.layouts[arrival.side].position_after(step, lap, arrival.block);
            self.level.frontiers[arrival.side]
                .entry(position)
                .or_default()
                .push(arrival);
        }
    }

    /// Joins the target's runs at `position`, and returns the result.
    pub fn join_target(&mut self, position: Position) -> Option<Arrival> {
        let arrivals = self.level.frontiers[Side::Target].get_mut(&position)?;
        *arrivals = vec![
            self.simulator
                .join(Role::Following, std::mem::take(arrivals)),
        ];
        arrivals.first().cloned()
    }

    /// Keeps the target's runs at `position` from being joined, unless they have the same values.
    pub fn separate(&mut self, position: Position) {
        let frontier = &mut self.level.frontiers[Side::Target];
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
        let mut arrival = self.join_target(position).ok_or(Stop::InvalidGuess)?;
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
        self.level.frontiers[Side::Target].remove(&position);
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
        let mut arrivals = self.level.frontiers[side]
            .remove(&position)
            .unwrap_or_default();
        arrivals.retain(|arrival| {
            self.simulator.resume(side, role, &arrival.state);
            !self.simulator.rule_out_path(effort)
        });
        let is_left = !arrivals.is_empty();
        self.level.frontiers[side].extend(is_left.then_some((position, arrivals)));
        is_left
    }

    /// The condition that a run of the source happens, given the path `within`.
    fn condition_within(&mut self, arrival: &Arrival, within: Path) -> Word {
        let simulator = &mut self.simulator;
        let condition = simulator.condition_given(within, arrival.state.path);
        let mut state = arrival.state.clone();
        state.path = within;
        simulator.resume(
            Side::Source,
            self.level.step.as_ref().map_or(Role::Leading, |it| it.role),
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
        let arrivals = self.level.frontiers[Side::Source]
            .get(&position)
            .cloned()
            .unwrap_or_default();
        arrivals
            .iter()
            .any(|it| self.condition_within(it, within) != Word::FALSE)
    }

    /// The paths that together make up `whole` without `part`.
    fn remainders(&mut self, whole: Path, part: Path) -> Vec<Path> {
        let simulator = &mut self.simulator;
        let [top, bottom] = [whole, part].map(|it| simulator.paths().depth(it));
        if !simulator.paths().is_within(part, whole) || bottom - top > MAX_BRANCHES {
            let is_part = simulator.condition_given(whole, part);
            let is_rest = simulator.words.not(is_part);
            return Vec::from_iter(
                (is_rest != Word::FALSE).then(|| simulator.child_path(whole, is_rest)),
            );
        }
        // These are the target's own paths, so the two functions will join them in the same way.
        let sibling = |depth: u32| {
            let paths = simulator.paths();
            let taken = paths.ancestor_at(part, depth);
            let (parent, condition) = (paths.parent(taken), paths.condition(taken));
            let negated = simulator.words.not(condition);
            simulator.child_path(parent, negated)
        };
        (top + 1..=bottom).map(sibling).collect()
    }

    /// Removes the source's runs at `position`, as far as they lie on the path `within`, and joins them.
    fn take_source(&mut self, position: Position, within: Path) -> Option<Arrival> {
        let (mut taken, mut left) = (Vec::new(), Vec::new());
        for mut arrival in self.level.frontiers[Side::Source].remove(&position)? {
            let whole = arrival.state.path;
            if !self.simulator.paths().is_within(whole, within) {
                let condition = self.condition_within(&arrival, within);
                if condition == Word::FALSE {
                    left.push(arrival);
                    continue;
                }
                for path in self.remainders(whole, within) {
                    arrival.state.path = path;
                    left.push(arrival.clone());
                }
                arrival.state.path = self.simulator.child_path(within, condition);
            }
            taken.push(arrival);
        }
        self.level.frontiers[Side::Source].extend((!left.is_empty()).then_some((position, left)));
        if taken.len() > 1 {
            self.joined.extend(taken.iter().cloned());
        }
        (!taken.is_empty()).then(|| self.simulator.join(self.source_role(), taken))
    }

    /// Joins the source's runs at `position` that lie on the path `within`, and returns the result.
    pub fn join_source(&mut self, position: Position, within: Path) -> Option<Arrival> {
        let joined = self.take_source(position, within)?;
        self.level.frontiers[Side::Source]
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
}
