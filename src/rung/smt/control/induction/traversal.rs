//! Decides in which order blocks are encoded under a plan, and which iterations of a loop are
//! unrolled and which form a step.

use super::Induction;
use super::plan::LoopAlignment;
use super::results::{LoopState, LoopStates, Subject};
use crate::ir::{BlockId, Function, LoopId, Loops, Type, ValueId};
use crate::rung::smt::control::{Arrival, Traversal};
use crate::rung::smt::failure::Failure;
use crate::solver::terms::{FALSE, TRUE, Term};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// How far execution has got in one loop. Every edge leads to a greater value in the derived order,
/// so encoding the least first sees all predecessors of a block before the block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    /// The position of the loop's header in the block order. In the last entry of a [`Route`], the
    /// position of the block itself.
    position: usize,
    /// Which part of the loop's run this is. A source loop may have several invariants, as for a
    /// vector loop and its remainder. The phase is `2 * n` in the unrolled iterations before
    /// invariant number `n`, and `2 * n + 1` in the arbitrary step of that invariant.
    phase: usize,
    /// How many back edges have been taken in this phase, or [`END_OF_STEP`].
    iteration: u32,
    /// How many times this phase has passed through the block at which steps start. It is compared
    /// with the alignment's `peeled` and `stride` to decide when a step starts and ends.
    passes: u32,
}

impl Progress {
    fn at(position: usize) -> Progress {
        Progress {
            position,
            ..Progress::default()
        }
    }

    fn is_in_step(self) -> bool {
        self.phase % 2 == 1
    }

    fn at_phase(self, phase: usize) -> Progress {
        Progress {
            phase,
            ..Progress::at(self.position)
        }
    }

    fn after_pass(self) -> Progress {
        Progress {
            passes: self.passes + 1,
            ..self
        }
    }
}

/// The `iteration` of an arrival that has completed a step. It is the maximum, so that it is
/// handled after every block within the step.
const END_OF_STEP: u32 = u32::MAX;

/// The progress in each enclosing loop, outermost first. As a key of [`Waiting`], it ends with one
/// more entry for the block.
type Route = Vec<Progress>;
type Waiting = BTreeMap<Route, Arrival>;

/// The values that are defined inside some loop and that dominate `block`. They must be carried
/// along, because another iteration may overwrite them.
fn loop_values_available_at(function: &Function, loops: &Loops, block: BlockId) -> Vec<ValueId> {
    loops
        .dominators(block)
        .filter(|dominator| loops.innermost[*dominator].is_some())
        .flat_map(|dominator| function.blocks[dominator].body.iter().rev().copied())
        .filter(|id| function.values[*id].ty != Type::Void)
        .collect()
}

impl Induction<'_, '_> {
    fn loop_at(&self, progress: Progress) -> LoopId {
        let loops = self.loops();
        loops.innermost[loops.order.blocks[progress.position]].expect("a header is in its loop")
    }

    /// Returns the indices of the invariants in whose steps `route` lies, outermost first, and the
    /// indices of all invariants for its innermost loop.
    fn invariants_along(&self, route: &[Progress]) -> (Vec<usize>, Vec<usize>) {
        let mut enclosing = Vec::new();
        let mut innermost = Vec::new();
        for progress in route {
            innermost = self.plan.invariants_of(
                self.side(),
                self.loop_at(*progress),
                enclosing.last().copied(),
            );
            if progress.is_in_step() {
                enclosing.push(innermost[progress.phase / 2]);
            }
        }
        (enclosing, innermost)
    }

    /// Encodes the parameters and the body of the function.
    pub fn run(&mut self) -> Result<(), Failure> {
        self.walker().enter_function()?;
        let function = self.values.function;
        let loops = self.loops();
        if let (Some(target), Some(equivalences)) = (self.target, &mut self.values.equivalences) {
            let mut states_by_invariant: Vec<&LoopStates> =
                target.states_by_invariant.values().collect();
            states_by_invariant.sort_by_key(|loop_states| loop_states.entry.when);
            for loop_states in states_by_invariant {
                equivalences.sample_gate_as(self.terms, loop_states.gate, loop_states.entry.when);
            }
        }

        let mut waiting =
            Waiting::from([(vec![Progress::at(0)], self.walker().arrival_at_entry())]);
        while let Some((mut route, mut arrival)) = waiting.pop_first() {
            let block =
                loops.order.blocks[route.pop().expect("a route ends with its block").position];
            let (enclosing, _) = self.invariants_along(&route);
            let innermost_step = enclosing.last().copied();
            self.values.choices.enclosing_steps = enclosing;
            if let (Some(progress), Some(index)) = (route.last(), innermost_step)
                && progress.is_in_step()
            {
                if progress.iteration == END_OF_STEP {
                    self.end_step(index, arrival)?;
                    continue;
                }
                if progress.passes == 0 {
                    let Some(head) = self.begin_step(index, arrival)? else {
                        continue;
                    };
                    arrival = self.split_off_early_exit(&mut waiting, &route, index, head);
                    let last = route.len() - 1;
                    route[last].passes = 1;
                }
            }
            let carried = |next| loop_values_available_at(function, loops, next);
            for (next, arrival) in self.encode_block(block, arrival, &carried)? {
                self.values
                    .config
                    .budget
                    .spend(arrival.values.len() as u64 / 16)?;
                self.take_edge(&mut waiting, route.clone(), next, arrival);
            }
        }
        self.values.choices.enclosing_steps.clear();
        self.check_no_step_is_missed();
        Ok(())
    }

    /// Handles a target loop that tests its exit first and has a remainder. Where the target leaves
    /// at that test, it makes no step, so the source must make none either: those runs are sent on
    /// to the source's remaining iterations. Returns `head` restricted to the other runs.
    fn split_off_early_exit(
        &mut self,
        waiting: &mut Waiting,
        route: &Route,
        index: usize,
        mut head: Arrival,
    ) -> Arrival {
        let invariant = &self.plan.invariants[index];
        if !(self.is_source() && invariant.has_remainder && invariant.is_tested_first) {
            return head;
        }
        let target_continues = self.target_completes_step(index);
        let target_exits = self.terms.not(target_continues);
        let exiting = Arrival {
            condition: self.terms.all(&[head.condition, target_exits]),
            ..head.clone()
        };
        let (_, invariants) = self.invariants_along(route);
        let mut next_phase = route.clone();
        next_phase[route.len() - 1].phase += 1;
        let position = self.loops().order.position[invariant.alignment.start];
        self.at_step_boundary(waiting, next_phase, &invariants, position, exiting);
        head.condition = self.terms.all(&[head.condition, target_continues]);
        head
    }

    /// The condition that the target takes the back edge at the end of the arbitrary step of the
    /// invariant at `index`.
    fn target_completes_step(&mut self, index: usize) -> Term {
        self.target_reaches(index, |loop_states| loop_states.back_edge.as_ref())
    }

    /// The condition that the target reaches a state of the invariant at `index`, with each gate
    /// variable that the source has yet to reach set to false.
    ///
    /// A loop's gate implies that the source has reached that loop. If the source's path there
    /// depended on the gate, that implication would be circular, and would rule out steps that
    /// do happen.
    fn target_reaches(
        &mut self,
        index: usize,
        state: fn(&LoopStates) -> Option<&LoopState>,
    ) -> Term {
        let Some(target) = self.target else {
            return FALSE;
        };
        let when = target
            .states_by_invariant
            .get(&index)
            .and_then(state)
            .map_or(FALSE, |state| state.when);
        let unreached_gates: FxHashMap<Term, Term> = target
            .states_by_invariant
            .iter()
            .filter(|(index, _)| !self.results.states_by_invariant.contains_key(index))
            .map(|(_, loop_states)| (loop_states.gate, FALSE))
            .collect();
        self.terms.replace(when, unreached_gates)
    }

    /// Follows an edge to the block `next`, and updates `route` for the loops that the edge leaves,
    /// enters or repeats.
    fn take_edge(
        &mut self,
        waiting: &mut Waiting,
        mut route: Route,
        next: BlockId,
        arrival: Arrival,
    ) {
        let side = self.side();
        let loops = self.loops();
        let position = loops.order.position[next];
        while let Some(&progress) = route.last()
            && !loops.all[self.loop_at(progress)].blocks.contains(&next)
        {
            route.pop();
        }
        match route.last_mut() {
            Some(progress) if progress.position == position => progress.iteration += 1,
            _ if loops.order.is_head[next] => route.push(Progress::at(position)),
            _ => {}
        }
        let Some(&progress) = route.last() else {
            return self.enqueue(waiting, route, position, arrival);
        };
        let loop_id = self.loop_at(progress);
        let (_, invariants) = self.invariants_along(&route);
        let max_iterations = if invariants.is_empty() {
            self.plan.unrolled[side][loop_id]
        } else {
            progress.passes + 1
        };
        if progress.iteration > max_iterations {
            self.must_refute(Subject::Ends(side, loop_id), &[arrival.condition]);
        } else if invariants
            .first()
            .is_some_and(|first| self.plan.alignment(side, *first).start == next)
        {
            self.at_step_boundary(waiting, route, &invariants, position, arrival);
        } else {
            self.enqueue(waiting, route, position, arrival);
        }
    }

    fn enqueue(
        &mut self,
        waiting: &mut Waiting,
        mut route: Route,
        position: usize,
        arrival: Arrival,
    ) {
        if arrival.condition != FALSE {
            route.push(Progress::at(position));
            self.walker().enqueue(waiting, route, arrival);
        }
    }

    /// Handles an arrival at the block where the steps of a loop start. From there execution may
    /// continue the current step, end it, start a step of one of the loop's `invariants`, or run
    /// one more unrolled iteration. Where the source has several options, it takes the one that
    /// matches what the target does.
    fn at_step_boundary(
        &mut self,
        waiting: &mut Waiting,
        route: Route,
        invariants: &[usize],
        position: usize,
        arrival: Arrival,
    ) {
        let side = self.side();
        let outer = &route[..route.len() - 1];
        let mut progress = route[route.len() - 1];
        let alignments: Vec<LoopAlignment> = invariants
            .iter()
            .map(|index| self.plan.alignment(side, *index))
            .collect();
        // The source may have this many iterations left over that do not fill a whole step.
        let max_remainder = alignments
            .iter()
            .map(|alignment| alignment.stride - 1)
            .max()
            .unwrap_or(0);
        // `unassigned` is the condition for the runs that have not been given a next `Progress`.
        // `send` queues those of them that satisfy `guard` at `progress`, and removes them from it.
        let mut unassigned = arrival.condition;
        let mut send = |this: &mut Self, progress: Progress, guard: Term| {
            let condition = this.terms.all(&[unassigned, guard]);
            let is_left = this.terms.not(guard);
            let sent = Arrival {
                condition,
                ..arrival.clone()
            };
            this.enqueue(waiting, [outer, &[progress]].concat(), position, sent);
            unassigned = this.terms.all(&[unassigned, is_left]);
        };

        if progress.is_in_step() {
            let index = invariants[progress.phase / 2];
            if progress.passes < alignments[progress.phase / 2].stride {
                return send(self, progress.after_pass(), TRUE);
            }
            let target_continues = self.target_completes_step(index);
            let may_outlast_target = self.is_source()
                && (max_remainder > 0 || self.plan.invariants[index].has_remainder);
            let end_of_step = Progress {
                iteration: END_OF_STEP,
                passes: 0,
                ..progress
            };
            send(
                self,
                end_of_step,
                if may_outlast_target {
                    target_continues
                } else {
                    TRUE
                },
            );
            progress = progress.at_phase(progress.phase + 1);
        }

        let peeled = |alignment: &LoopAlignment| {
            if progress.phase == 0 {
                alignment.peeled
            } else {
                0
            }
        };
        let may_unroll_more =
            progress.passes < alignments.iter().map(peeled).max().unwrap_or(0) + max_remainder;
        for number in progress.phase / 2..invariants.len() {
            if progress.passes < peeled(&alignments[number]) {
                continue;
            }
            let target_enters =
                self.target_reaches(invariants[number], |loop_states| Some(&loop_states.entry));
            let has_alternative = may_unroll_more || number + 1 < invariants.len();
            send(
                self,
                progress.at_phase(2 * number + 1),
                if has_alternative { target_enters } else { TRUE },
            );
        }
        if may_unroll_more {
            send(self, progress.after_pass(), TRUE);
        }
        self.must_refute(Subject::Ends(side, self.loop_at(progress)), &[unassigned]);
    }
}
