//! Reads the induction variables, exit tests and memory accesses of a loop, much as LLVM's
//! `ScalarEvolution` does. The answers ignore overflow and casts, since they only guide guesses.

use crate::ir::analysis::{Purity, is_pure};
use crate::ir::{
    BlockId, Definition, Flag, Form, Function, Loop, LoopId, Loops, MemoryOp, Op, Pair, Scalar,
    Side, Stride, Terminator, Type, ValueId,
};
use crate::rung::smt::plan::{Place, RelationalInvariant, Sum};
use dashu_int::ops::BitTest;
use indexmap::IndexSet;

/// [`LoopView::is_computed_from`] gives up after looking through this many instructions.
const MAX_PURE_INSTRUCTIONS: u32 = 40;
/// [`LoopView::linear`] gives up after visiting this many values.
const MAX_LINEAR_VALUES: u32 = 400;

/// One loop of one function.
#[derive(Clone, Copy)]
pub struct LoopView<'a> {
    pub function: &'a Function,
    pub loops: &'a Loops,
    pub id: LoopId,
}

/// A loop of the source, and the loop of the target that it is paired with, if there is one.
#[derive(Clone, Copy)]
pub struct LoopPair<'a> {
    pub source: LoopView<'a>,
    pub target: Option<LoopView<'a>>,
}

/// A comparison that feeds an exit branch of a loop, such as `icmp slt %i.next, %n`.
pub struct ExitTest {
    /// The header phi that the changing operand is derived from: `%i` for `%i.next`.
    pub phi: ValueId,
    /// The loop-invariant operand.
    pub bound: ValueId,
    pub predicate: Op,
}

/// A load or a store.
#[derive(Clone, Copy)]
pub struct MemoryAccess {
    pub instruction: ValueId,
    pub pointer: ValueId,
    /// The stored value, or the load itself.
    pub value: ValueId,
}

impl<'a> LoopPair<'a> {
    pub fn of(pair: &'a Pair, loops: &'a [Loops; 2], invariant: &RelationalInvariant) -> Self {
        let view = |side: Side, id: LoopId| LoopView::new(pair, loops, side, id);
        LoopPair {
            source: view(Side::Source, invariant.source),
            target: invariant.target.map(|id| view(Side::Target, id)),
        }
    }

    pub fn view(self, side: Side) -> Option<LoopView<'a>> {
        [Some(self.source), self.target][side]
    }

    pub fn views(self) -> impl Iterator<Item = (Side, LoopView<'a>)> {
        let with_view = move |side| Some((side, self.view(side)?));
        Side::BOTH.into_iter().filter_map(with_view)
    }
}

/// Rejects a coefficient of more than 64 bits, so that adding a few of them cannot overflow `i128`.
fn small_coefficient(coefficient: i128) -> Option<i128> {
    (coefficient.unsigned_abs() <= u64::MAX.into()).then_some(coefficient)
}

fn scaled(sum: Sum, factor: i128) -> Option<Sum> {
    sum.into_iter()
        .map(|(coefficient, id)| Some((small_coefficient(coefficient.checked_mul(factor)?)?, id)))
        .collect()
}

/// Adds two linear combinations. The result is sorted and has no zero coefficient, so that equal
/// sums compare equal.
fn added(mut sum: Sum, addend: Sum) -> Option<Sum> {
    for (coefficient, id) in addend {
        match sum.iter_mut().find(|(_, existing)| *existing == id) {
            Some((total, _)) => *total = small_coefficient(*total + coefficient)?,
            None => sum.push((coefficient, id)),
        }
    }
    sum.retain(|(coefficient, _)| *coefficient != 0);
    sum.sort_unstable_by_key(|(_, id)| *id);
    Some(sum)
}

/// The value of a linear combination that mentions no IR value.
fn as_constant(sum: &Sum) -> Option<i128> {
    sum.iter()
        .map(|(coefficient, id)| id.is_none().then_some(*coefficient))
        .sum()
}

/// The value of an integer constant, read as signed if its type has at most 64 bits.
pub fn signed_literal(function: &Function, id: ValueId) -> Option<i128> {
    let bits = function.literal(id)?;
    let width = function.width(id);
    let is_negative = width <= u64::BITS && dashu_int::UBig::from(bits).bit(width as usize - 1);
    Some(i128::from(bits) - if is_negative { 1 << width } else { 0 })
}

/// Whether `ty` is a pointer, or a scalar that fills a whole number of bytes in memory.
pub fn has_whole_bytes(ty: &Type) -> bool {
    ty.is_scalar() && (ty.space().is_some() || ty.width().is_multiple_of(8))
}

impl<'a> LoopView<'a> {
    pub fn new(pair: &'a Pair, loops: &'a [Loops; 2], side: Side, id: LoopId) -> LoopView<'a> {
        LoopView {
            function: pair.functions()[side],
            loops: &loops[side],
            id,
        }
    }

    pub fn info(self) -> &'a Loop {
        &self.loops.all[self.id]
    }

    pub fn header(self) -> BlockId {
        self.info().header
    }

    pub fn contains(self, block: BlockId) -> bool {
        self.info().blocks.contains(&block)
    }

    pub fn instructions(self) -> impl Iterator<Item = ValueId> + 'a {
        self.loops.instructions(self.function, self.id)
    }

    pub fn definition(self, id: ValueId) -> &'a Definition {
        &self.function.values[id].definition
    }

    pub fn ty(self, id: ValueId) -> &'a Type {
        &self.function.values[id].ty
    }

    /// The width of an integer, or the width of the address in a pointer.
    pub fn numeric_width(self, id: ValueId) -> u32 {
        match self.ty(id).space() {
            Some(space) => space.bits,
            None => self.function.width(id),
        }
    }

    /// Whether `id` is an instruction inside this loop.
    pub fn defines(self, id: ValueId) -> bool {
        self.loops.defines(self.id, id)
    }

    pub fn is_phi(self, id: ValueId) -> bool {
        matches!(self.definition(id), Definition::Phi(..))
    }

    pub fn phis_of(self, block: BlockId) -> impl Iterator<Item = ValueId> + 'a {
        let body = self.function.blocks[block].body.iter().copied();
        body.take_while(move |id| self.is_phi(*id))
    }

    pub fn header_phis(self) -> impl Iterator<Item = ValueId> + 'a {
        self.phis_of(self.header())
    }

    pub fn is_header_phi(self, id: ValueId) -> bool {
        self.header_phis().any(|phi| phi == id)
    }

    /// The incoming values of a header phi from outside the loop.
    pub fn start_values(self, phi: ValueId) -> Vec<ValueId> {
        self.incoming_values(phi, false)
    }

    /// The incoming values of a header phi from the latches, which it has in the next iteration.
    pub fn next_values(self, phi: ValueId) -> Vec<ValueId> {
        self.incoming_values(phi, true)
    }

    fn incoming_values(self, phi: ValueId, from_inside: bool) -> Vec<ValueId> {
        let Definition::Phi(arms, _) = self.definition(phi) else {
            return Vec::new();
        };
        let is_reachable = |block: BlockId| self.loops.order.position[block] != usize::MAX;
        arms.iter()
            .filter(|(from, _)| is_reachable(*from) && self.contains(*from) == from_inside)
            .map(|(_, value)| *value)
            .collect()
    }

    /// `values`, and transitively the incoming values of each phi among them. It does not look
    /// through the phis of this loop's header.
    pub fn through_phis(self, values: Vec<ValueId>) -> IndexSet<ValueId> {
        let mut found: IndexSet<ValueId> = values.into_iter().collect();
        let mut next = 0;
        while let Some(&id) = found.get_index(next) {
            if self.is_phi(id) && self.loops.home[id] != Some(self.header()) {
                found.extend(self.loops.live_operands(self.function, id));
            }
            next += 1;
        }
        found
    }

    /// Whether a few pure instructions compute `id` from values that satisfy `is_known` and from
    /// values that are defined before the loop.
    pub fn is_computed_from(self, id: ValueId, is_known: &dyn Fn(ValueId) -> bool) -> bool {
        let mut pending = vec![id];
        let mut fuel = MAX_PURE_INSTRUCTIONS;
        while let Some(value) = pending.pop() {
            if is_known(value) || self.loops.comes_before(self.id, value) {
                continue;
            }
            if fuel == 0 || !is_pure(self.function, value, Purity::FloatFree) {
                return false;
            }
            fuel -= 1;
            pending.extend(self.definition(value).operands());
        }
        true
    }

    pub fn is_loop_invariant(self, id: ValueId) -> bool {
        self.is_computed_from(id, &|_| false)
    }

    /// Writes `id` as a linear combination of header phis, loop-invariant values and a constant.
    /// For example, `getelementptr i32, ptr %p, i64 %i` gives `%p + 4 * %i`.
    pub fn linear(self, id: ValueId) -> Option<Sum> {
        let mut fuel = MAX_LINEAR_VALUES;
        self.linear_with_fuel(id, &mut fuel)
    }

    fn linear_with_fuel(self, id: ValueId, fuel: &mut u32) -> Option<Sum> {
        *fuel = fuel.checked_sub(1)?;
        if !self.ty(id).is_scalar() {
            return None;
        }
        if let Some(number) = signed_literal(self.function, id) {
            return added(Sum::new(), vec![(number, None)]);
        }
        if self.is_header_phi(id) || self.is_loop_invariant(id) {
            return Some(vec![(1, Some(id))]);
        }
        let operands = self.loops.live_operands(self.function, id);
        let mut operand = |index: usize| self.linear_with_fuel(operands[index], fuel);
        match self.definition(id) {
            Definition::Compute(compute) => match compute.op {
                Op::Add => added(operand(0)?, operand(1)?),
                Op::Or if compute.flags.has(Flag::Disjoint) => added(operand(0)?, operand(1)?),
                Op::Sub => added(operand(0)?, scaled(operand(1)?, -1)?),
                Op::Mul => scaled(operand(0)?, signed_literal(self.function, operands[1])?),
                Op::Shl => {
                    let shifted = operand(0)?;
                    let amount = self
                        .function
                        .literal(operands[1])
                        .filter(|bits| *bits < 64)?;
                    scaled(shifted, 1 << amount)
                }
                Op::ZExt | Op::SExt | Op::Trunc => operand(0),
                _ => None,
            },
            Definition::Memory(gep) if let MemoryOp::Gep { strides, .. } = &gep.op => {
                let mut address = operand(0)?;
                for (stride, index) in strides.iter().zip(1..) {
                    let offset = match stride {
                        Stride::Field(offset) => vec![((*offset).into(), None)],
                        Stride::Element(size) => scaled(operand(index)?, (*size).into())?,
                    };
                    address = added(address, offset)?;
                }
                Some(address)
            }
            // A phi at a join inside the loop is linear if all its incoming values are the same
            // sum.
            Definition::Phi(..) if self.loops.innermost[self.loops.home[id]?] == Some(self.id) => {
                let first = operand(0)?;
                (1..operands.len())
                    .all(|index| operand(index).as_ref() == Some(&first))
                    .then_some(first)
            }
            _ => None,
        }
    }

    /// What each iteration adds to an integer or pointer phi of the header, as a linear combination
    /// of other integers. `None` if there is no such increment, or if it differs between latches.
    pub fn increment(self, phi: ValueId) -> Option<Sum> {
        if !self.ty(phi).is_scalar() || self.ty(phi).format().is_some() {
            return None;
        }
        let increments: Vec<Sum> = self
            .next_values(phi)
            .into_iter()
            .map(|next| added(self.linear(next)?, vec![(-1, Some(phi))]))
            .collect::<Option<_>>()?;
        let first = increments.first()?;
        let mut addends = first.iter().filter_map(|(_, id)| *id);
        let is_usable = increments.iter().all(|increment| increment == first)
            && addends.all(|id| id != phi && matches!(self.ty(id), Type::Int(_)));
        is_usable.then(|| first.clone())
    }

    pub fn constant_increment(self, phi: ValueId) -> Option<i128> {
        as_constant(&self.increment(phi)?)
    }

    pub fn constant_start(self, phi: ValueId) -> Option<i128> {
        signed_literal(self.function, *self.start_values(phi).first()?)
    }

    /// Whether a header phi may start as a constant that has an `undef` lane.
    pub fn may_start_undef(self, phi: ValueId) -> bool {
        let starts = self.through_phis(self.start_values(phi));
        starts.into_iter().any(|id| match self.definition(id) {
            Definition::Constant(lanes) => lanes.contains(&Scalar::Undef),
            _ => false,
        })
    }

    /// Whether `block` has a successor outside the loop.
    pub fn is_exiting(self, block: BlockId) -> bool {
        let successors = self.function.blocks[block].terminator.successors();
        successors.iter().any(|next| !self.contains(*next))
    }

    /// The comparisons of an induction variable with a loop-invariant bound that feed the loop's
    /// exit branches, directly or through `i1` instructions such as `and` and `select`.
    pub fn exit_tests(self) -> Vec<ExitTest> {
        let mut conditions: IndexSet<ValueId> = IndexSet::new();
        for &block in &self.info().blocks {
            if let Terminator::Branch { condition, .. } = self.function.blocks[block].terminator
                && self.is_exiting(block)
            {
                conditions.insert(condition);
            }
        }
        let mut tests = Vec::new();
        let mut next = 0;
        while let Some(&id) = conditions.get_index(next) {
            next += 1;
            let operands = self.definition(id).operands();
            let Some(predicate) = self.scalar_predicate(id) else {
                let is_condition =
                    |id: &ValueId| self.defines(*id) && *self.ty(*id) == Type::Int(1);
                conditions.extend(operands.into_iter().filter(is_condition));
                continue;
            };
            for (changing, bound) in [(operands[0], operands[1]), (operands[1], operands[0])] {
                if self.is_loop_invariant(bound)
                    && let Some(phi) = self.underlying_phi(changing)
                {
                    tests.push(ExitTest {
                        phi,
                        bound,
                        predicate,
                    });
                }
            }
        }
        tests
    }

    /// The predicate of `id`, if it is an `icmp` of scalar integers or pointers.
    fn scalar_predicate(self, id: ValueId) -> Option<Op> {
        if !self.ty(id).is_scalar() {
            return None;
        }
        match (self.definition(id), self.definition(id).memory_op()) {
            (Definition::Compute(compute), _) if compute.op.form() == Form::Compare => {
                Some(compute.op)
            }
            (_, Some(MemoryOp::Compare(predicate, _))) => Some(*predicate),
            _ => None,
        }
    }

    /// The header phi whose next value is `id`, or else the one that `id` equals plus a constant.
    fn underlying_phi(self, id: ValueId) -> Option<ValueId> {
        if let Some(phi) = self
            .header_phis()
            .find(|phi| self.next_values(*phi).contains(&id))
        {
            return Some(phi);
        }
        let mut addends = self.linear(id)?;
        addends.retain(|(_, value)| value.is_some());
        self.header_phis().find(|phi| addends == [(1, Some(*phi))])
    }

    /// An estimate of the maximum trip count, if some exit test has a constant start, increment and
    /// bound. It may be off by one, since the predicate is ignored.
    pub fn trip_count(self) -> Option<u32> {
        let count = |test: ExitTest| {
            let distance =
                signed_literal(self.function, test.bound)? - self.constant_start(test.phi)?;
            u32::try_from(distance.checked_div(self.constant_increment(test.phi)?)?).ok()
        };
        self.exit_tests().into_iter().filter_map(count).min()
    }

    /// The access that the instruction `id` makes, if it is a load. It need not be inside the loop.
    pub fn as_load(self, id: ValueId) -> Option<MemoryAccess> {
        match self.definition(id) {
            Definition::Memory(load) if matches!(load.op, MemoryOp::Load(_)) => {
                Some(MemoryAccess {
                    instruction: id,
                    pointer: load.operands[0],
                    value: id,
                })
            }
            _ => None,
        }
    }

    /// The access that the instruction `id` makes, if it is a store. It need not be inside the
    /// loop.
    pub fn as_store(self, id: ValueId) -> Option<MemoryAccess> {
        match self.definition(id) {
            Definition::Memory(store) if matches!(store.op, MemoryOp::Store(_)) => {
                Some(MemoryAccess {
                    instruction: id,
                    pointer: store.operands[1],
                    value: store.operands[0],
                })
            }
            _ => None,
        }
    }

    /// The stores inside the loop.
    pub fn stores(self) -> impl Iterator<Item = MemoryAccess> + 'a {
        self.instructions().filter_map(move |id| self.as_store(id))
    }

    /// The memory location of a load or a store, if its pointer is loop-invariant.
    pub fn invariant_place(self, access: MemoryAccess) -> Option<Place> {
        let op = self.definition(access.instruction).memory_op()?;
        let (MemoryOp::Load(details) | MemoryOp::Store(details)) = op else {
            return None;
        };
        self.is_loop_invariant(access.pointer).then(|| Place {
            pointer: access.pointer,
            access: details.clone(),
        })
    }
}
