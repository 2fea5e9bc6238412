//! Leads control through the loops of a plan: through the iterations that are followed as they are, and the steps.

use super::plan::LoopAlignment;
use super::{Passage, Subject, Visit};
use crate::ir::{BlockId, Function, LoopId, Loops, Side, Type, ValueId};
use crate::rung::smt::encode::walk::Arrival;
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, TRUE, Term};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Where control is in one loop. In this order, every edge goes forward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Level {
    /// That of the loop's header, or in the last level of the block.
    position: usize,
    /// Twice the number of the loop's summaries that are past, and one more within a step.
    stage: usize,
    /// How many back edges, and how many times the start of a step, it has passed in this stage.
    iteration: u32,
    passes: u32,
}

/// The iteration of the arrivals that end a step.
const AGAIN: u32 = u32::MAX;

type Route = Vec<Level>;
type Waiting = BTreeMap<Route, Arrival>;

/// The values that are computed in a loop and that a block may use, as they dominate it.
fn available(function: &Function, loops: &Loops, block: BlockId) -> Vec<ValueId> {
    let blocks = loops
        .dominators(block)
        .filter(|own| loops.innermost[*own].is_some());
    let values = blocks.flat_map(|own| function.blocks[own].body.iter().rev().copied());
    values
        .filter(|id| function.values[*id].ty != Type::Void)
        .collect()
}

impl Encoder<'_> {
    fn loop_at(&mut self, level: Level) -> LoopId {
        let (plan, side) = self.plan();
        plan.loops[side].innermost[plan.loops[side].order.blocks[level.position]]
            .expect("a header is in its loop")
    }

    /// The summaries whose steps these levels are in, and those of the last level's loop.
    fn summaries_along(&mut self, levels: &[Level]) -> (Vec<usize>, Vec<usize>) {
        let ((plan, side), mut within, mut last) = (self.plan(), Vec::<usize>::new(), Vec::new());
        for level in levels {
            last = plan.invariants_of(side, self.loop_at(*level), within.last().copied());
            within.extend((level.stage % 2 == 1).then(|| last[level.stage / 2]));
        }
        (within, last)
    }

    pub(in crate::rung::smt::encode) fn follow_plan(&mut self) -> Result<(), Failure> {
        let ((plan, side), function) = (self.plan(), self.function);
        let loops = &plan.loops[side];
        let mut passages: Vec<_> = self
            .induction()
            .target
            .iter()
            .flat_map(|own| own.passages.values())
            .collect();
        passages.sort_by_key(|own| own.entry.when);
        for own in passages {
            self.twins
                .iter_mut()
                .for_each(|twins| twins.alias(self.terms, own.gate, own.entry.when));
        }
        let start = Arrival {
            condition: TRUE,
            state: Vec::new(),
            world: self.world_state(),
        };
        let mut waiting = Waiting::from([(vec![Level::default()], start)]);
        while let Some((mut levels, mut arrival)) = waiting.pop_first() {
            let block = loops.order.blocks[levels
                .pop()
                .expect("the last level is the block's")
                .position];
            self.choices.within = self.summaries_along(&levels).0;
            if let Some(level) = levels.last().filter(|own| own.stage % 2 == 1) {
                let invariant = self.choices.within[self.choices.within.len() - 1];
                if level.iteration == AGAIN {
                    self.end_step(invariant, arrival)?;
                    continue;
                } else if level.passes == 0 {
                    let Some(head) = self.begin_step(invariant, arrival)? else {
                        continue;
                    };
                    arrival = self.leave_at_once(&mut waiting, &mut levels, invariant, head);
                }
            }
            for (next, arrival) in
                self.pass(block, arrival, &|next| available(function, loops, next))?
            {
                self.budget.spend(arrival.state.len() as u64 / 16)?;
                self.take_edge(&mut waiting, levels.clone(), next, arrival);
            }
        }
        self.choices.within.clear();
        self.note_missed_steps();
        Ok(())
    }

    /// Where the target's loop ends before it does anything, the source's goes on with the next summary. Returns the rest.
    fn leave_at_once(
        &mut self,
        waiting: &mut Waiting,
        levels: &mut Route,
        at: usize,
        mut head: Arrival,
    ) -> Arrival {
        let ((plan, side), last) = (self.plan(), levels.len() - 1);
        let (invariant, invariants) = (&plan.invariants[at], self.summaries_along(levels).1);
        if side == Side::Source && invariant.is_followed && invariant.is_tested_first {
            let goes_on = self.target_goes_round(at);
            let ends = self.terms.not(goes_on);
            let (mut later, condition) = (levels.clone(), self.terms.all(&[head.condition, ends]));
            later[last].stage += 1;
            let position = plan.loops[Side::Source].order.position[invariant.alignment.start];
            self.dispatch(
                waiting,
                later,
                &invariants,
                position,
                Arrival {
                    condition,
                    ..head.clone()
                },
            );
            head.condition = self.terms.all(&[head.condition, goes_on]);
        }
        levels[last].passes = 1;
        head
    }

    fn target_goes_round(&mut self, at: usize) -> Term {
        self.target_comes_to(at, |own| own.again.as_ref())
    }

    /// The condition that the target comes to a visit, and passes no gate on the way that the source has yet to meet.
    ///
    /// A gate implies that the source has come to it. If the source's way there turned on that gate or on its step, the
    /// implication would rule out steps that do happen.
    fn target_comes_to(&mut self, at: usize, visit: fn(&Passage) -> Option<&Visit>) -> Term {
        let induction = self.induction();
        let Some(theirs) = induction.target.map(|own| &own.passages) else {
            return FALSE;
        };
        let when = theirs
            .get(&at)
            .and_then(visit)
            .map_or(FALSE, |own| own.when);
        let unmet = theirs
            .iter()
            .filter(|(at, _)| !induction.own.passages.contains_key(at));
        let shut: FxHashMap<Term, Term> = unmet.map(|(_, own)| (own.gate, FALSE)).collect();
        self.terms.replace(when, shut)
    }

    fn take_edge(
        &mut self,
        waiting: &mut Waiting,
        mut levels: Route,
        next: BlockId,
        arrival: Arrival,
    ) {
        let (plan, side) = self.plan();
        let (loops, position) = (&plan.loops[side], plan.loops[side].order.position[next]);
        while levels
            .last()
            .copied()
            .is_some_and(|own| !loops.all[self.loop_at(own)].blocks.contains(&next))
        {
            levels.pop();
        }
        match levels.last_mut() {
            Some(level) if level.position == position => level.iteration += 1,
            _ if loops.order.is_head[next] => levels.push(Level {
                position,
                ..Level::default()
            }),
            _ => {}
        }
        let Some(level) = levels.last().copied() else {
            return self.wait(waiting, levels, position, arrival);
        };
        let (own, invariants) = (self.loop_at(level), self.summaries_along(&levels).1);
        let most = if invariants.is_empty() {
            plan.unrolled[side][own]
        } else {
            level.passes + 1
        };
        if level.iteration > most {
            self.owe(Subject::Ends(side, own), &[arrival.condition], None);
        } else if invariants
            .first()
            .is_some_and(|first| plan.alignment(side, *first).start == next)
        {
            self.dispatch(waiting, levels, &invariants, position, arrival);
        } else {
            self.wait(waiting, levels, position, arrival);
        }
    }

    fn wait(
        &mut self,
        waiting: &mut Waiting,
        mut levels: Route,
        position: usize,
        arrival: Arrival,
    ) {
        if arrival.condition != FALSE {
            levels.push(Level {
                position,
                ..Level::default()
            });
            self.arrive(waiting, levels, arrival);
        }
    }

    /// Control has come to the start of a step. Where the source has more than one way on, it takes the target's.
    fn dispatch(
        &mut self,
        waiting: &mut Waiting,
        levels: Route,
        invariants: &[usize],
        position: usize,
        all: Arrival,
    ) {
        let ((plan, side), mut level, mut rest) =
            (self.plan(), levels[levels.len() - 1], all.condition);
        let alignments: Vec<LoopAlignment> = invariants
            .iter()
            .map(|own| plan.alignment(side, *own))
            .collect();
        let spare = alignments
            .iter()
            .map(|own| own.stride - 1)
            .max()
            .unwrap_or(0);
        let mut send = |this: &mut Self, level: Level, guard: Term| {
            let (condition, otherwise) = (this.terms.all(&[rest, guard]), this.terms.not(guard));
            let levels = [&levels[..levels.len() - 1], &[level]].concat();
            this.wait(
                waiting,
                levels,
                position,
                Arrival {
                    condition,
                    ..all.clone()
                },
            );
            rest = this.terms.all(&[rest, otherwise]);
        };
        if level.stage % 2 == 1 {
            let (invariant, alignment) = (invariants[level.stage / 2], alignments[level.stage / 2]);
            if level.passes < alignment.stride {
                return send(
                    self,
                    Level {
                        passes: level.passes + 1,
                        ..level
                    },
                    TRUE,
                );
            }
            let again = self.target_goes_round(invariant);
            let may_go_on =
                side == Side::Source && (spare > 0 || plan.invariants[invariant].is_followed);
            send(
                self,
                Level {
                    iteration: AGAIN,
                    passes: 0,
                    ..level
                },
                if may_go_on { again } else { TRUE },
            );
            level = Level {
                stage: level.stage + 1,
                iteration: 0,
                passes: 0,
                ..level
            };
        }
        let peeled = |alignment: &LoopAlignment| {
            if level.stage == 0 {
                alignment.peeled
            } else {
                0
            }
        };
        let has_more_passes =
            level.passes < alignments.iter().map(peeled).max().unwrap_or(0) + spare;
        for at in (level.stage / 2..invariants.len())
            .filter(|at| level.passes >= peeled(&alignments[*at]))
        {
            let entered = self.target_comes_to(invariants[at], |own| Some(&own.entry));
            let guard = if has_more_passes || at + 1 < invariants.len() {
                entered
            } else {
                TRUE
            };
            send(
                self,
                Level {
                    stage: 2 * at + 1,
                    iteration: 0,
                    passes: 0,
                    ..level
                },
                guard,
            );
        }
        if has_more_passes {
            send(
                self,
                Level {
                    passes: level.passes + 1,
                    ..level
                },
                TRUE,
            );
        }
        let own = self.loop_at(level);
        self.owe(Subject::Ends(side, own), &[rest], None);
    }
}
