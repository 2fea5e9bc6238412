//! Runs the source past where it waits, for the facts and the accesses there.

use super::{Frontier, Walk};
use crate::ir::{BlockId, LoopId, Side};
use crate::proof::simulation::order::Position;
use crate::rung::smt::simulation::{Arrival, Role, Stop};
use crate::solver::words::{Effort, Path};

impl Walk<'_> {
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
}
