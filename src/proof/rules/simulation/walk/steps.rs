//! The induction over the steps of a loop.
//!
//! A *step* starts at an arbitrary visit of a block in each function's loop. Both come back to their
//! blocks together, each after at least one back edge. So one runs for ever just if the other does,
//! and otherwise there is a last step, from which the walk goes on.

use super::{Level, Step, SteppedLoop, Walk};
use crate::ir::{BlockId, LoopId, Side};
use crate::proof::simulation::order::Layout;
use crate::rung::smt::simulation::{Arrival, Invariant, Obligation, Role, Stop, UnprovedPart};
use crate::solver::words::{Effort, Path, Word};

impl Walk<'_> {
    /// Checks `invariant` on entry, and starts a step of the source's loop and maybe of the target's.
    /// The source's runs are those on the path `within`. With [`Role::LookingAhead`] they stay where
    /// they are, and the step is run only for what its last instance shows.
    ///
    /// After an error or an unproved part, the caller must restore a snapshot.
    pub fn open_step(
        &mut self,
        cuts: &[SteppedLoop],
        within: Path,
        role: Role,
        invariant: Invariant,
    ) -> Result<Vec<UnprovedPart>, Stop> {
        let is_in_loop = |(cut, layout): (&SteppedLoop, &Layout)| {
            cut.stride > 0 && layout.loops.innermost[cut.position.block] == Some(cut.id)
        };
        let is_allowed = match (role, cuts.len()) {
            (Role::Leading, 1 | 2) => self.source_role() == Role::Leading,
            (Role::LookingAhead, 1) => true,
            _ => false,
        };
        if !is_allowed || !cuts.iter().zip(self.layouts).all(is_in_loop) {
            return Err(Stop::InvalidGuess);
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
            entries.push(self.join_target(cut.position).ok_or(Stop::InvalidGuess)?);
            self.level.frontiers[Side::Target].remove(&cut.position);
        }
        // If the step is not opened, the target's run must not be lost.
        let mut level = Level::default();
        std::mem::swap(&mut self.level, &mut level);
        self.outer.push(level);
        let head = match self.simulator.open_step(role, entries, invariant)? {
            Ok(head) => head,
            Err(violations) => return Ok(violations),
        };
        for arrival in &head.arrivals {
            let position = self.layouts[arrival.side].position(0, arrival.block);
            self.level.frontiers[arrival.side].insert(position, vec![arrival.clone()]);
        }
        let path = head.arrivals[0].state.path;
        self.level.step = Some(Step {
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
        self.level.frontiers[Side::Source] = [(cut, vec![arrival])].into();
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
    /// After an error or an unproved part, the caller must restore a snapshot.
    pub fn close_step(&mut self) -> Result<Vec<UnprovedPart>, Stop> {
        let step = self.level.step.clone().ok_or(Stop::InvalidGuess)?;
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
            self.level.frontiers[repeating.side].remove(&ends[ends.len() - 1]);
        }
        self.simulator.require_true(
            Obligation::EventOrder,
            !is_alone || !step.head.invariant.has_events,
        )?;
        let leaving = self
            .level
            .frontiers
            .iter_mut()
            .flat_map(|it| it.values_mut().flatten());
        self.simulator
            .close_step(step.role, &step.head, repeating.as_ref(), leaving)?;
        let inner = std::mem::replace(&mut self.level, self.outer.pop().ok_or(Stop::InvalidGuess)?);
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
        arrival.state.path = self.simulator.child_path(target.state.path, Word::FALSE);
        arrival
    }
}
