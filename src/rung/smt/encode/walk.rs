//! Encodes control flow: from a cut point and a state to the exits that can be reached without passing another.
//!
//! The cut points are the entry and the heads of cycles. A function without loops is one such segment, and an
//! unrolling is a chain of them.

use super::memory::State;
use super::values::Value;
use super::{Encoder, Failure};
use crate::ir::{BlockId, BlockOrder, Definition, FnAttributes, Function, Terminator, ValueId};
use crate::solver::terms::{FALSE, TRUE, Term};
use index_vec::IndexVec;
use index_vec::index_vec;
use std::collections::{BTreeMap, BTreeSet};

/// Control on its way into a block.
#[derive(Clone)]
pub struct Arrival {
    pub condition: Term,
    /// The block's phis and, at a cut point, every other value that is live there.
    pub state: Vec<(ValueId, Value)>,
    pub world: State,
}

/// Arrivals, by the position of their block.
type Waiting = BTreeMap<usize, Arrival>;

/// An inner loop goes before the one around it, and an earlier one before a later, so that all the exits of a loop
/// are merged before what follows is encoded.
fn most_urgent(heads: &Waiting, inner: &BTreeMap<usize, BTreeSet<usize>>) -> Option<usize> {
    let waiting_inside = |head: &usize| {
        inner
            .get(head)?
            .iter()
            .copied()
            .find(|own| heads.contains_key(own))
    };
    std::iter::successors(heads.keys().next().copied(), waiting_inside).last()
}

/// For each head of a cycle, the values defined elsewhere that may be used after it is entered.
fn live_at_heads(function: &Function, order: &BlockOrder) -> IndexVec<BlockId, Vec<ValueId>> {
    let mut live = index_vec![Vec::new(); function.blocks.len()];
    if !order.has_cycle() {
        return live;
    }
    let predecessors = order.predecessors(function);
    let mut home = index_vec![None; function.values.len()];
    let mut users = index_vec![Vec::new(); function.values.len()];
    for at in &order.blocks {
        let block = &function.blocks[*at];
        block
            .terminator
            .operand()
            .into_iter()
            .for_each(|operand| users[operand].push(*at));
        for id in &block.body {
            home[*id] = Some(*at);
            match &function.values[*id].definition {
                Definition::Phi(arms, _) => {
                    arms.iter().for_each(|(from, arm)| users[*arm].push(*from))
                }
                other => other
                    .operands()
                    .into_iter()
                    .for_each(|operand| users[operand].push(*at)),
            }
        }
    }
    let mut visited = index_vec![None; function.blocks.len()];
    for (id, mut stack) in users
        .into_iter_enumerated()
        .filter(|(id, _)| home[*id].is_some())
    {
        while let Some(block) = stack.pop() {
            if Some(block) != home[id] && visited[block].replace(id) != Some(id) {
                live[block].extend(order.is_head[block].then_some(id));
                stack.extend(&predecessors[block]);
            }
        }
    }
    live
}

impl Encoder<'_> {
    pub(super) fn set_world_state(&mut self, state: State) {
        if let Some(surroundings) = &mut self.surroundings {
            surroundings.state = state;
        }
    }

    pub(super) fn world_state(&self) -> State {
        self.surroundings
            .as_ref()
            .map(|own| own.state.clone())
            .unwrap_or_default()
    }

    /// For two conditions that exclude each other: one that tells them apart where either holds, and that either does.
    ///
    /// With memory, what they have in common is left out of the first, so that a `phi` is the same term as a `select`.
    fn joined(&mut self, first: Term, second: Term) -> (Term, Term) {
        if self.surroundings.is_none() {
            return (first, self.terms.any(&[first, second]));
        }
        let [mut own, mut others] =
            [first, second].map(|condition| self.terms.conjuncts(condition, true));
        own.sort_unstable();
        others.sort_unstable();
        let (mut common, own): (Vec<Term>, Vec<Term>) = own
            .into_iter()
            .partition(|fact| others.binary_search(fact).is_ok());
        others.retain(|fact| common.binary_search(fact).is_err());
        let [own, others] = [own, others].map(|facts| self.terms.all(&facts));
        common.push(self.terms.any(&[own, others]));
        (own, self.terms.all(&common))
    }

    pub(super) fn arrive<Place: Ord>(
        &mut self,
        waiting: &mut BTreeMap<Place, Arrival>,
        position: Place,
        mut arrival: Arrival,
    ) {
        if let Some(earlier) = waiting.remove(&position) {
            let (selector, either) = self.joined(earlier.condition, arrival.condition);
            for ((_, value), (_, before)) in arrival.state.iter_mut().zip(&earlier.state) {
                *value = Value::either(self.terms, selector, before, value);
            }
            if let Some(surroundings) = &mut self.surroundings {
                arrival.world.merge(
                    self.terms,
                    &mut surroundings.outside,
                    selector,
                    &earlier.world,
                );
            }
            arrival.condition = either;
        }
        waiting.insert(position, arrival);
    }

    /// A result under the function's attributes. It is undefined to return another value than a `returned` argument.
    fn returned(&mut self, value: Value) -> Result<Value, Failure> {
        let function = self.function;
        if let Some(parameter) = function
            .parameters
            .iter()
            .find(|own| own.attributes.returned)
        {
            let argument = self.value(parameter.value);
            let [own, other] = [&value, &argument].map(|own| self.choices.piloted(self.terms, own));
            for (own, other) in own
                .lanes
                .iter()
                .zip(&other.lanes)
                .filter(|_| function.values[parameter.value].ty == function.result)
            {
                let conditions = [
                    self.terms.not(own.poison),
                    self.terms.not(other.poison),
                    self.terms.distinct(own.bits, other.bits),
                ];
                let differs = self.terms.all(&conditions);
                self.undefined_if(differs);
            }
        }
        self.constrain(value, &function.result, &function.result_attributes)
    }

    /// Follows each loop through `unroll` back edges, and notes the runs that go on longer as cut.
    pub(super) fn unroll(&mut self, unroll: u32) -> Result<(), Failure> {
        let order = BlockOrder::of(self.function);
        let live = live_at_heads(self.function, &order);
        let mut heads = Waiting::from([(
            0,
            Arrival {
                condition: TRUE,
                state: Vec::new(),
                world: self.world_state(),
            },
        )]);
        let inner = order.inner_heads(self.function);
        let mut visits: BTreeMap<usize, u32> = BTreeMap::new();
        while let Some((position, arrival)) =
            most_urgent(&heads, &inner).and_then(|next| heads.remove_entry(&next))
        {
            let count = visits.entry(position).or_default();
            if *count > unroll {
                self.cut.push(arrival.condition);
                continue;
            }
            *count += 1;
            inner
                .get(&position)
                .into_iter()
                .flatten()
                .for_each(|head| _ = visits.remove(head));
            self.segment(&order, &live, (position, arrival), &mut heads)?;
        }
        Ok(())
    }

    fn segment(
        &mut self,
        order: &BlockOrder,
        live: &IndexVec<BlockId, Vec<ValueId>>,
        start: (usize, Arrival),
        heads: &mut Waiting,
    ) -> Result<(), Failure> {
        let mut waiting: Waiting = Waiting::from([start]);
        while let Some((position, arrival)) = waiting.pop_first() {
            for (next, arrival) in
                self.pass(order.blocks[position], arrival, &|next| live[next].clone())?
            {
                let queue: &mut Waiting = if order.is_head[next] {
                    heads
                } else {
                    &mut waiting
                };
                self.arrive(queue, order.position[next], arrival);
            }
        }
        Ok(())
    }

    pub(super) fn restore(
        &mut self,
        Arrival {
            condition,
            state,
            world,
        }: Arrival,
    ) {
        self.set_world_state(world);
        self.reached = condition;
        self.reached = self.twinned(condition, TRUE);
        state
            .into_iter()
            .for_each(|(id, value)| self.values[id] = Some(value));
        if let Some(induction) = &mut self.induction {
            induction.own.context.note_path(self.terms, self.reached);
        }
    }

    /// Takes control through a block. It goes on to each next one with the values that are `carried` there.
    pub(super) fn pass(
        &mut self,
        block: BlockId,
        arrival: Arrival,
        carried: &dyn Fn(BlockId) -> Vec<ValueId>,
    ) -> Result<Vec<(BlockId, Arrival)>, Failure> {
        let function = self.function;
        self.restore(arrival);
        self.visited[block] = true;
        let nexts = self
            .block(block)?
            .into_iter()
            .map(|(next, taken)| (next, self.terms.all(&[self.reached, taken]), None));
        let mut nexts: Vec<(BlockId, Term, Option<State>)> = nexts.collect();
        let unwinding = self
            .surroundings
            .as_mut()
            .and_then(|own| own.unwinding.take());
        if let (Terminator::Invoke { unwind, .. }, Some((condition, state))) =
            (&function.blocks[block].terminator, unwinding)
        {
            nexts.push((*unwind, condition, Some(state)));
        }
        let arrival = |(next, condition, world): (BlockId, Term, Option<State>)| {
            let values = function
                .phis(block, next)
                .chain(carried(next).into_iter().map(|id| (id, id)));
            let state = values.map(|(id, from)| (id, self.value(from))).collect();
            (
                next,
                Arrival {
                    condition,
                    state,
                    world: world.unwrap_or_else(|| self.world_state()),
                },
            )
        };
        Ok(nexts
            .into_iter()
            .filter(|(_, condition, _)| *condition != FALSE)
            .map(arrival)
            .collect())
    }

    /// Returns the blocks that may come next, each with its condition.
    fn block(&mut self, block: BlockId) -> Result<Vec<(BlockId, Term)>, Failure> {
        let function = self.function;
        self.charge()?;
        for id in &function.blocks[block].body {
            match function.values[*id].definition {
                Definition::Phi(_, flags) => {
                    let value = self.value(*id);
                    let value = self.flagged(*id, flags, value)?;
                    self.assign(*id, value);
                }
                Definition::Trap => {
                    if function.fn_attributes.contains(FnAttributes::WILLRETURN) {
                        self.undefined_if(TRUE);
                    } else {
                        self.traps.push(self.reached);
                    }
                    self.exit(false);
                    return Ok(Vec::new());
                }
                _ => {
                    let value = self.instruction(*id)?;
                    self.assign(*id, value);
                    if self.induction.is_some() {
                        self.extend_sweep(*id)?;
                    }
                    self.charge()?;
                }
            }
        }
        self.terminator(block)
    }

    pub(super) fn terminator(&mut self, block: BlockId) -> Result<Vec<(BlockId, Term)>, Failure> {
        let function = self.function;
        let terminator = &function.blocks[block].terminator;
        self.current = None;
        let operand = terminator.operand().map(|id| self.value(id));
        match (terminator, operand) {
            (Terminator::Resume(_), Some(thrown)) => {
                let thrown = self.choices.fixed(self.terms, &thrown);
                self.unwind(thrown.lanes.into_vec(), true);
            }
            (Terminator::Jump(next) | Terminator::Invoke { normal: next, .. }, _) => {
                return Ok(vec![(*next, TRUE)]);
            }
            (
                Terminator::Branch {
                    then, otherwise, ..
                },
                Some(condition),
            ) => {
                let condition = self.require_defined(&condition)?.lanes[0].bits;
                let condition = self.turn(condition);
                return Ok(vec![
                    (*then, condition),
                    (*otherwise, self.terms.not(condition)),
                ]);
            }
            (Terminator::Switch { default, cases, .. }, Some(value)) => {
                let bits = self.require_defined(&value)?.lanes[0].bits;
                let matches = cases.iter().map(|(case, _)| {
                    let case = self.terms.constant(self.terms.width(bits), case.clone());
                    self.terms.equal(bits, case)
                });
                let matches: Vec<Term> = matches.collect();
                let any = self.terms.any(&matches);
                return Ok(cases
                    .iter()
                    .map(|(_, next)| *next)
                    .zip(matches)
                    .chain([(*default, self.terms.not(any))])
                    .collect());
            }
            (Terminator::Return(_), returned)
                if !function.fn_attributes.contains(FnAttributes::NORETURN) =>
            {
                let returned = returned.map(|value| self.returned(value)).transpose()?;
                if self.surroundings.is_some() {
                    self.give_back(returned.as_ref());
                }
                if let Some(value) = returned {
                    let earlier = self.result.take().unwrap_or_else(|| value.clone());
                    self.result = Some(Value::either(self.terms, self.reached, &value, &earlier));
                }
            }
            _ => self.undefined_if(TRUE),
        }
        Ok(Vec::new())
    }
}
