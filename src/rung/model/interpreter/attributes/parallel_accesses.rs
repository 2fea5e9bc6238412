//! `llvm.loop.parallel_accesses` and `!llvm.access.group`. See the LangRef,
//! "'llvm.loop.parallel_accesses' Metadata" (`LangRef.html#llvm-loop-parallel-accesses-metadata`).
//!
//! The accesses in the groups that a loop lists have no dependence from one iteration to another.
//! The run notes where each iteration starts among its accesses, and checks each pair that
//! overlaps.

use super::Conflict;
use crate::ir::{BlockId, LoopId, Loops, Reason};
use crate::rung::model::interpreter::Interpreter;
use crate::rung::model::run::AccessRecord;

impl Interpreter<'_> {
    /// Called on each edge. One that goes to the header of a loop starts an iteration.
    pub(in crate::rung::model::interpreter) fn track_iterations(
        &mut self,
        from: BlockId,
        to: BlockId,
    ) {
        let Some(loops) = self.loops.get_or_init(|| Loops::of(self.function)) else {
            return;
        };
        let Some(entered) = loops.innermost[to].filter(|id| loops.all[*id].header == to) else {
            return;
        };
        let count = self.history.accesses.len();
        let earlier = self.history.earlier_iterations.entry(entered).or_default();
        let is_back_edge = loops.all[entered].blocks.contains(&from);
        *earlier = if is_back_edge {
            earlier.start..count
        } else {
            count..count
        };
    }

    /// `index` is the position of `earlier` among the run's accesses.
    pub(super) fn loop_carried_conflict(
        &self,
        index: usize,
        earlier: &AccessRecord,
        new: &AccessRecord,
    ) -> Option<Conflict> {
        let loops = self.loops.get()?.as_ref()?;
        let is_violated = |id: LoopId| {
            // Every latch has to list one of the access's groups.
            let is_listed = |record: &AccessRecord| {
                let groups = &record.access.aliasing().groups;
                loops.all[id].latches.iter().all(|latch| {
                    let listed = &self.function.blocks[*latch].parallel_groups;
                    groups.iter().any(|group| listed.contains(group))
                })
            };
            let earlier_iterations = self.history.earlier_iterations.get(&id);
            earlier_iterations.is_some_and(|indices| indices.contains(&index))
                && is_listed(earlier)
                && is_listed(new)
        };
        let mut enclosing = loops.around(loops.home[new.instruction]?);
        enclosing.any(is_violated).then_some(Conflict {
            cause: Reason::Explained(
                "parallel_accesses",
                "an earlier iteration touches the same bytes",
            ),
            is_certain: true,
        })
    }
}
