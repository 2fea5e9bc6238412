//! What can be read off one loop: how its values advance, and what it tests. All of it only guides guesses.

use crate::ir::{
    BlockId, Definition, Flag, Function, Loop, LoopId, Loops, MemoryOp, Op, Stride, Terminator,
    ValueId,
};
use crate::rung::smt::encode::is_pure;
use crate::rung::smt::encode::plan::Sum;
use dashu_int::ops::BitTest;
use indexmap::IndexSet;

/// How far a value is followed back through its operands.
const DEEPEST: u32 = 40;
const MOST_FOLLOWED: u32 = 400;

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub function: &'a Function,
    pub loops: &'a Loops,
    pub id: LoopId,
}

/// A comparison that bears on leaving the loop, of a phi of its header with a value that does not change.
pub struct Test {
    pub phi: ValueId,
    pub bound: ValueId,
    pub op: Op,
}

/// A factor that is small enough for any sum of a few such.
fn bounded(factor: i128) -> Option<i128> {
    (factor.unsigned_abs() <= u64::MAX.into()).then_some(factor)
}

fn scaled(sum: Sum, factor: i128) -> Option<Sum> {
    sum.into_iter()
        .map(|(own, id)| Some((bounded(own.checked_mul(factor)?)?, id)))
        .collect()
}

fn added(mut sum: Sum, other: Sum) -> Option<Sum> {
    for (factor, id) in other {
        match sum.iter_mut().find(|(_, own)| *own == id) {
            Some((own, _)) => *own = bounded(*own + factor)?,
            None => sum.push((factor, id)),
        }
    }
    sum.retain(|(factor, _)| *factor != 0);
    sum.sort_unstable_by_key(|(_, id)| *id);
    Some(sum)
}

pub fn constant(sum: &Sum) -> Option<i128> {
    sum.iter()
        .map(|(factor, id)| id.is_none().then_some(*factor))
        .sum()
}

pub fn signed_literal(function: &Function, id: ValueId) -> Option<i128> {
    let (bits, width) = (function.literal(id)?, function.width(id));
    let is_negative = width <= u64::BITS && dashu_int::UBig::from(bits).bit(width as usize - 1);
    Some(i128::from(bits) - if is_negative { 1 << width } else { 0 })
}

impl<'a> Shape<'a> {
    pub fn own(self) -> &'a Loop {
        &self.loops.all[self.id]
    }

    pub fn instructions(self) -> impl Iterator<Item = ValueId> + 'a {
        self.loops.instructions(self.function, self.id)
    }

    pub fn definition(self, id: ValueId) -> &'a Definition {
        &self.function.values[id].definition
    }

    pub fn defines(self, id: ValueId) -> bool {
        self.loops.defines(self.id, id)
    }

    pub fn phis_of(self, block: BlockId) -> impl Iterator<Item = ValueId> + 'a {
        self.function.blocks[block]
            .body
            .iter()
            .copied()
            .take_while(move |id| matches!(self.definition(*id), Definition::Phi(..)))
    }

    pub fn phis(self) -> impl Iterator<Item = ValueId> + 'a {
        self.phis_of(self.own().header)
    }

    /// The arms of a phi of the header: those from the latches, or the others.
    pub fn arms(self, phi: ValueId, from_latches: bool) -> Vec<ValueId> {
        let Definition::Phi(arms, _) = self.definition(phi) else {
            return Vec::new();
        };
        let reachable = arms
            .iter()
            .filter(|(from, _)| self.loops.order.position[*from] != usize::MAX);
        reachable
            .filter(|(from, _)| self.own().blocks.contains(from) == from_latches)
            .map(|(_, arm)| *arm)
            .collect()
    }

    /// All the values that these may be, through phis.
    pub fn through_phis(self, values: Vec<ValueId>) -> IndexSet<ValueId> {
        let (mut found, mut next): (IndexSet<ValueId>, usize) = (values.into_iter().collect(), 0);
        while let Some(id) = found.get_index(next).copied() {
            if let (Definition::Phi(..), false) = (
                self.definition(id),
                self.loops.home[id] == Some(self.own().header),
            ) {
                found.extend(self.loops.live_operands(self.function, id));
            }
            next += 1;
        }
        found
    }

    /// Whether a value is computed, in a few pure steps, from those that are `known` or that come before the loop.
    pub fn is_made_of(self, id: ValueId, known: &dyn Fn(ValueId) -> bool) -> bool {
        let (mut waiting, mut room) = (vec![id], DEEPEST);
        while let Some(own) = waiting.pop() {
            if !known(own) && !self.loops.comes_before(self.id, own) {
                if room == 0 || !is_pure(self.function, own) {
                    return false;
                }
                room -= 1;
                waiting.extend(self.definition(own).operands());
            }
        }
        true
    }

    pub fn is_fixed(self, id: ValueId) -> bool {
        self.is_made_of(id, &|_| false)
    }

    /// A value as a sum of the header's phis and of values that do not change. Casts are ignored.
    pub fn linear(self, id: ValueId) -> Option<Sum> {
        self.linear_within(id, &mut { MOST_FOLLOWED })
    }

    fn linear_within(self, id: ValueId, room: &mut u32) -> Option<Sum> {
        *room = room.checked_sub(1)?;
        self.function.values[id].ty.is_scalar().then_some(())?;
        if let Some(number) = signed_literal(self.function, id) {
            return added(Sum::new(), vec![(number, None)]);
        } else if self.phis().any(|phi| phi == id) || self.is_fixed(id) {
            return Some(vec![(1, Some(id))]);
        }
        let operands = self.loops.live_operands(self.function, id);
        let mut operand = |at: usize| self.linear_within(operands[at], room);
        match self.definition(id) {
            Definition::Compute(own) => match own.op {
                Op::Add => added(operand(0)?, operand(1)?),
                Op::Or if own.flags.has(Flag::Disjoint) => added(operand(0)?, operand(1)?),
                Op::Sub => added(operand(0)?, scaled(operand(1)?, -1)?),
                Op::Mul => scaled(operand(0)?, signed_literal(self.function, operands[1])?),
                Op::Shl => scaled(
                    operand(0)?,
                    1 << self.function.literal(operands[1]).filter(|own| *own < 64)?,
                ),
                Op::ZExt | Op::SExt | Op::Trunc => operand(0),
                _ => None,
            },
            Definition::Memory(own) if let MemoryOp::Offset { strides, .. } = &own.op => strides
                .iter()
                .zip(1..)
                .try_fold(operand(0)?, |sum, (stride, at)| match stride {
                    Stride::Field(place) => added(sum, vec![((*place).into(), None)]),
                    Stride::Element(size) => added(sum, scaled(operand(at)?, (*size).into())?),
                }),
            Definition::Phi(..) if self.loops.innermost[self.loops.home[id]?] == Some(self.id) => {
                let first = operand(0)?;
                (1..operands.len())
                    .all(|at| operand(at).as_ref() == Some(&first))
                    .then_some(first)
            }
            _ => None,
        }
    }

    /// What an iteration adds to a phi of the header.
    pub fn step(self, phi: ValueId) -> Option<Sum> {
        let steps = self
            .arms(phi, true)
            .into_iter()
            .map(|arm| added(self.linear(arm)?, vec![(-1, Some(phi))]));
        let steps: Vec<Sum> = steps.collect::<Option<_>>()?;
        let is_integer = |(_, id): &(i128, Option<ValueId>)| {
            id.is_none_or(|own| {
                own != phi && matches!(self.function.values[own].ty, crate::ir::Type::Int(_))
            })
        };
        let ty = &self.function.values[phi].ty;
        let is_number = ty.format().is_none() && ty.is_scalar();
        steps
            .first()
            .filter(|first| {
                is_number && steps.iter().all(|own| own == *first) && first.iter().all(is_integer)
            })
            .cloned()
    }

    pub fn constant_step(self, phi: ValueId) -> Option<i128> {
        constant(&self.step(phi)?)
    }

    pub fn constant_start(self, phi: ValueId) -> Option<i128> {
        signed_literal(self.function, *self.arms(phi, false).first()?)
    }

    pub fn may_start_undef(self, phi: ValueId) -> bool {
        let is_undef = |id: &ValueId| matches!(self.definition(*id), Definition::Constant(lanes) if lanes.contains(&crate::ir::Scalar::Undef));
        self.through_phis(self.arms(phi, false))
            .iter()
            .any(is_undef)
    }

    pub fn exits(self, block: BlockId) -> bool {
        self.function.blocks[block]
            .terminator
            .successors()
            .iter()
            .any(|next| !self.own().blocks.contains(next))
    }

    pub fn tests(self) -> Vec<Test> {
        let is_branch = |block: &&BlockId| {
            matches!(
                self.function.blocks[**block].terminator,
                Terminator::Branch { .. }
            )
        };
        let exiting = self
            .own()
            .blocks
            .iter()
            .filter(is_branch)
            .filter(|block| self.exits(**block));
        let mut conditions: IndexSet<ValueId> = exiting
            .filter_map(|block| self.function.blocks[*block].terminator.operand())
            .collect();
        let (mut tests, mut next): (Vec<Test>, usize) = (Vec::new(), 0);
        while let Some(id) = conditions.get_index(next).copied() {
            let operands = self.definition(id).operands();
            let op = match (self.definition(id), self.definition(id).memory_op()) {
                (Definition::Compute(own), _) if own.op.form() == crate::ir::Form::Compare => {
                    Some(own.op)
                }
                (_, Some(MemoryOp::Compare(op, _))) => Some(*op),
                _ => None,
            };
            match op.filter(|_| self.function.values[id].ty.is_scalar()) {
                Some(op) => tests.extend(
                    [0, 1]
                        .into_iter()
                        .filter(|at| self.is_fixed(operands[1 - at]))
                        .filter_map(|at| {
                            Some(Test {
                                phi: self.phi_behind(operands[at])?,
                                bound: operands[1 - at],
                                op,
                            })
                        }),
                ),
                None => conditions.extend(operands.into_iter().filter(|own| {
                    self.defines(*own) && self.function.values[*own].ty == crate::ir::Type::Int(1)
                })),
            }
            next += 1;
        }
        tests
    }

    /// The phi of the header that a value is next, or is a constant away from.
    fn phi_behind(self, id: ValueId) -> Option<ValueId> {
        let is_it = |phi: &ValueId| {
            self.linear(id).is_some_and(|sum| {
                sum.iter()
                    .all(|own| own.1.is_none() || *own == (1, Some(*phi)))
                    && constant(&sum).is_none()
            })
        };
        self.phis()
            .find(|phi| self.arms(*phi, true).contains(&id))
            .or_else(|| self.phis().find(is_it))
    }

    /// About how many iterations it makes at the most, if constants say so.
    pub fn trip_count(self) -> Option<u32> {
        let count = |test: Test| {
            let distance =
                signed_literal(self.function, test.bound)? - self.constant_start(test.phi)?;
            u32::try_from(distance.checked_div(self.constant_step(test.phi)?)?).ok()
        };
        self.tests().into_iter().filter_map(count).min()
    }

    /// Each store or load, with its pointer and its value.
    pub fn accesses(self, stores: bool) -> impl Iterator<Item = (ValueId, ValueId, ValueId)> + 'a {
        self.instructions().filter_map(move |id| {
            access(self.function, id, stores).map(|(pointer, value)| (id, pointer, value))
        })
    }

    pub fn has_events(self) -> bool {
        self.instructions().any(
            |id| matches!(self.definition(id), Definition::Call(own) if !own.linked().is_read_only()),
        )
    }
}

/// The pointer and the value of a store, or of a load.
pub fn access(function: &Function, id: ValueId, is_store: bool) -> Option<(ValueId, ValueId)> {
    let Definition::Memory(own) = &function.values[id].definition else {
        return None;
    };
    match own.op {
        MemoryOp::Store(_) if is_store => Some((own.operands[1], own.operands[0])),
        MemoryOp::Load(_) if !is_store => Some((own.operands[0], id)),
        _ => None,
    }
}
