//! Runs a basic block, and joins the arrivals at one.

use super::events::Action;
use super::{Lane, Obligation, Role, Simulator, State, Stop, Value};
use crate::ir::{BlockId, Definition, FnAttributes, Function, Loops, Side, Terminator, ValueId};
use crate::solver::words::{Effort, Path, Word};
use index_vec::{IndexVec, index_vec};
use std::cmp::Ordering;

/// For each block, its phis and the instructions that are live on entry to it.
pub struct Liveness(IndexVec<BlockId, Vec<ValueId>>);

impl Liveness {
    pub fn of(function: &Function, loops: &Loops) -> Liveness {
        let mut using_blocks = index_vec![Vec::new(); function.values.len()];
        let mut live = index_vec![Vec::new(); function.blocks.len()];
        for &block in &loops.order.blocks {
            if let Some(operand) = function.blocks[block].terminator.operand() {
                using_blocks[operand].push(block);
            }
            for &id in &function.blocks[block].body {
                match &function.values[id].definition {
                    Definition::Phi(arms, _) => {
                        live[block].push(id);
                        for &(predecessor, value) in arms {
                            using_blocks[value].push(predecessor);
                        }
                    }
                    definition => {
                        for operand in definition.operands() {
                            using_blocks[operand].push(block);
                        }
                    }
                }
            }
        }
        // A step may go back from a later block of an unrotated loop to its header.
        for this in loops.all.iter().filter(|it| {
            it.latches
                .iter()
                .all(|latch| matches!(function.blocks[*latch].terminator, Terminator::Jump(_)))
        }) {
            for &phi in &live[this.header] {
                using_blocks[phi].extend(&this.latches);
            }
        }
        let mut last_visited_for = index_vec![None; function.blocks.len()];
        for (id, mut worklist) in using_blocks.into_iter_enumerated() {
            let Some(home) = loops.home[id] else { continue };
            while let Some(block) = worklist.pop() {
                if block != home && last_visited_for[block].replace(id) != Some(id) {
                    live[block].push(id);
                    worklist.extend(&loops.predecessors[block]);
                }
            }
        }
        Liveness(live)
    }
}

/// The state with which one function enters a block.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub side: Side,
    pub block: BlockId,
    pub state: State,
    /// The values that [`Liveness`] lists for the block.
    pub values: Vec<(ValueId, Value)>,
    /// At a landing pad, the exception.
    pub(super) exception: Value,
}

impl Arrival {
    pub fn at_entry(side: Side, state: State) -> Arrival {
        Arrival {
            side,
            block: BlockId::ENTRY,
            state,
            values: Vec::new(),
            exception: Value::new(),
        }
    }

    /// The same state at `block`, if all that is live there is live here too.
    pub fn moved_to(&self, block: BlockId, liveness: &Liveness) -> Option<Arrival> {
        let values: Option<_> = liveness.0[block]
            .iter()
            .map(|id| Some((*id, self.value(*id)?.clone())))
            .collect();
        Some(Arrival {
            block,
            values: values?,
            ..self.clone()
        })
    }

    pub fn value(&self, id: ValueId) -> Option<&Value> {
        let found = self.values.iter().find(|(its_id, _)| *its_id == id);
        found.map(|(_, value)| value)
    }
}

impl Simulator<'_> {
    /// Gives the function on this `side` its arguments, and returns its arrival at the entry block.
    /// The target must enter once the source has started to run.
    pub fn enter(&mut self, side: Side, role: Role, entry: &State) -> Result<Arrival, Stop> {
        self.resume(side, role, entry);
        self.receive_arguments()?;
        for &id in &self.function().preamble {
            self.tables[side][id] = Some(self.instruction(id)?);
        }
        Ok(Arrival::at_entry(side, self.state.clone()))
    }

    /// The state in which things last ran. Before anything has, that is the state on entry.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Runs the block of `arrival`, and returns an arrival for each successor that it may reach.
    /// `pruning` is the effort with which a branch is shown to go one way.
    pub fn run_block(
        &mut self,
        role: Role,
        arrival: &Arrival,
        liveness: &Liveness,
        pruning: Effort,
    ) -> Result<Vec<Arrival>, Stop> {
        let Arrival { side, block, .. } = *arrival;
        self.resume(side, role, &arrival.state);
        let function = self.function();
        for (id, value) in &arrival.values {
            let mut value = value.clone();
            value.iter_mut().for_each(|it| self.hold_in_register(it));
            self.tables[side][*id] = Some(value);
        }
        self.events.unwinding = None;
        for &id in &function.blocks[block].body {
            self.current = Some(id);
            self.budget
                .spend(4 * function.values[id].ty.lane_count().max(1) as u64)?;
            let mut value = match function.values[id].definition {
                Definition::Phi(_, flags) => {
                    let value = self.value(id)?;
                    self.apply_fast_math_flags(id, flags, value)?
                }
                Definition::Landing { .. } => arrival.exception.clone(),
                Definition::Trap => {
                    self.leave_function(Action::Trap, &[])?;
                    return Ok(Vec::new());
                }
                _ => self.instruction(id)?,
            };
            for lane in &mut value {
                self.share(lane);
                self.hold_in_register(lane);
            }
            self.tables[side][id] = Some(value);
            if std::mem::take(&mut self.events.has_ended) {
                return self.arrivals(block, Vec::new(), liveness);
            }
        }
        self.current = None;
        self.check_pending_scopes()?;
        let edges = match &function.blocks[block].terminator {
            Terminator::Jump(next) | Terminator::Invoke { normal: next, .. } => {
                vec![(*next, self.state.path)]
            }
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.defined_scalar(*condition)?.bits;
                self.follow_switch(condition, &[(1, *then)], *otherwise)
                    .unwrap_or_else(|| {
                        let paths = self.branch(condition, pruning);
                        let edges = [*then, *otherwise].into_iter().zip(paths);
                        edges
                            .filter_map(|(next, path)| Some((next, path?)))
                            .collect()
                    })
            }
            Terminator::Switch {
                value,
                default,
                cases,
            } => {
                let bits = self.defined_scalar(*value)?.bits;
                let cases = cases
                    .iter()
                    .map(|(case, next)| (u128::try_from(case).unwrap_or_default(), *next));
                let cases = Vec::from_iter(cases);
                self.follow_switch(bits, &cases, *default)
                    .unwrap_or_else(|| self.switch(bits, cases, *default))
            }
            Terminator::Return(result)
                if !function.fn_attributes.contains(FnAttributes::NORETURN) =>
            {
                let result = self.returned_value(*result)?;
                self.leave_function(Action::Return, &result)?;
                Vec::new()
            }
            Terminator::Resume(exception) => {
                let exception = self.value(*exception)?;
                self.leave_function(Action::Unwind, &exception)?;
                Vec::new()
            }
            Terminator::Return(_) | Terminator::Unreachable => {
                self.undefined_unless(Obligation::Defined, Word::FALSE)?;
                Vec::new()
            }
        };
        self.arrivals(block, edges, liveness)
    }

    fn arrivals(
        &mut self,
        from: BlockId,
        edges: Vec<(BlockId, Path)>,
        liveness: &Liveness,
    ) -> Result<Vec<Arrival>, Stop> {
        let function = self.function();
        let on_path = |path: Path| State {
            path,
            ..self.state.clone()
        };
        let mut edges = Vec::from_iter(
            edges
                .into_iter()
                .map(|(next, path)| (next, on_path(path), Value::new())),
        );
        if let Terminator::Invoke { unwind, .. } = function.blocks[from].terminator {
            edges.extend(
                self.events
                    .unwinding
                    .take()
                    .map(|(state, exception)| (unwind, state, exception)),
            );
        }
        let mut arrivals = Vec::new();
        for (block, state, exception) in edges {
            let mut phis = function.phis(from, block).peekable();
            let mut values = Vec::with_capacity(liveness.0[block].len());
            for &id in &liveness.0[block] {
                let incoming = phis
                    .next_if(|(phi, _)| *phi == id)
                    .map_or(id, |(_, value)| value);
                values.push((id, self.value(incoming)?));
            }
            self.budget.spend(1 + values.len() as u64 / 16)?;
            arrivals.push(Arrival {
                side: self.side,
                block,
                state,
                values,
                exception,
            });
        }
        Ok(arrivals)
    }

    /// Joins one or more arrivals at the same block. The nearest paths are joined first, so the
    /// result does not depend on the order of the blocks.
    pub fn join(&mut self, role: Role, mut arrivals: Vec<Arrival>) -> Arrival {
        let is_join = arrivals.len() > 1;
        let paths = &self.facts.paths;
        arrivals.sort_by(|first, second| {
            let [first, second] = [first.state.path, second.state.path];
            let depth = paths.depth(paths.common_ancestor(first, second)) + 1;
            match first == second {
                true => Ordering::Equal,
                false => paths
                    .ancestor_at(first, depth)
                    .cmp(&paths.ancestor_at(second, depth)),
            }
        });
        while arrivals.len() > 1 {
            let paths = &self.facts.paths;
            let nearness = |at: &usize| {
                let [first, second] = [*at - 1, *at].map(|it| arrivals[it].state.path);
                paths.depth(paths.common_ancestor(first, second))
            };
            let at = (1..arrivals.len()).max_by_key(nearness).unwrap_or(1);
            let second = arrivals.remove(at);
            self.join_into(role, &mut arrivals[at - 1], &second);
        }
        let mut joined = arrivals.swap_remove(0);
        if is_join {
            self.share_last_event(joined.side, role, &mut joined.state);
            self.resume(joined.side, role, &joined.state);
            self.share_versions();
            joined.state = self.state.clone();
        }
        joined
    }

    fn join_into(&mut self, role: Role, first: &mut Arrival, second: &Arrival) {
        self.resume(first.side, role, &first.state);
        // What is proved about the join holds whatever either arm has called.
        self.state.history = self
            .facts
            .common_premise(first.state.history, second.state.history);
        let (path, selector) = self.join_paths(first.state.path, second.state.path);
        first.state = self.either_state(path, selector, &first.state, &second.state);
        let values = first
            .values
            .iter_mut()
            .map(|(_, value)| value)
            .chain([&mut first.exception]);
        let others = second
            .values
            .iter()
            .map(|(_, value)| value)
            .chain([&second.exception]);
        for (value, other) in values.zip(others) {
            for (lane, other) in value.iter_mut().zip(other) {
                *lane = self.either_lane(selector, *lane, *other);
            }
        }
    }

    pub(super) fn defined_scalar(&mut self, id: ValueId) -> Result<Lane, Stop> {
        let lane = self.value(id)?[0];
        self.require_defined(lane)
    }
}
