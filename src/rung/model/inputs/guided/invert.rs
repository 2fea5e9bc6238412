//! Changes a trial so that a branch goes another way, by working backwards from its condition.
//!
//! Each instruction is inverted with its other operands held at their traced values, until an
//! argument or a value of the environment is reached. So one new trial can meet a condition on
//! several values or on a field of bits, which random changes would almost never do. The result is
//! only a guess, since the change may also affect the operands that were held.

use super::mutate::{first_lane, last_store, latest};
use super::{Goal, Trial, Tried};
use crate::ir::{
    AddressSpace, Definition, Function, MemoryOp, Op, Pointer, Scalar, Terminator, ValueId,
};
use crate::rung::model::memory::is_local;
use crate::rung::model::random::distinct_pointer;
use crate::rung::model::trace::{Place, TraceStep, path};
use fastrand::Rng;

/// The most instructions that are inverted for one trial.
const MOST_STEPS: usize = 48;

/// An operand as one step of the trace saw it.
#[derive(Clone, Copy)]
struct Traced {
    id: ValueId,
    /// The step that defined it, or `None` for a constant.
    at: Option<usize>,
    bits: u128,
    width: u32,
}

impl Traced {
    fn mask(self) -> u128 {
        u128::MAX >> (u128::BITS - self.width)
    }
}

/// Whether an `icmp` holds of two integers of `width` bits. `None` for any other operation.
fn holds(op: Op, width: u32, [a, b]: [u128; 2]) -> Option<bool> {
    let sign = 1 << (width - 1);
    Some(match op {
        Op::Eq => a == b,
        Op::Ne => a != b,
        Op::Ult => a < b,
        Op::Ule => a <= b,
        Op::Ugt => a > b,
        Op::Uge => a >= b,
        Op::Slt => a ^ sign < b ^ sign,
        Op::Sle => a ^ sign <= b ^ sign,
        Op::Sgt => a ^ sign > b ^ sign,
        Op::Sge => a ^ sign >= b ^ sign,
        _ => return None,
    })
}

struct Inverter<'a> {
    function: &'a Function,
    steps: &'a [TraceStep],
    trial: Trial,
    rng: &'a mut Rng,
    steps_left: usize,
}

impl Inverter<'_> {
    /// The value of a scalar operand of the step `user`.
    fn operand(&self, id: ValueId, user: usize) -> Option<Traced> {
        let value = &self.function.values[id];
        let (at, bits) = match &value.definition {
            _ if !value.ty.is_scalar() || value.ty.width() > u128::BITS => return None,
            Definition::Constant(lanes) => (None, lanes[0].int()?.clone()),
            _ => {
                let at = latest(&self.steps[..user], id)?;
                (Some(at), first_lane(&self.steps[at])?)
            }
        };
        Some(Traced {
            id,
            at,
            bits: bits.try_into().ok()?,
            width: value.ty.width(),
        })
    }

    /// Changes the trial so that `value` may become `wanted`. `None` if no way was found.
    fn make(&mut self, value: Traced, wanted: u128) -> Option<()> {
        let wanted = wanted & value.mask();
        if wanted == value.bits {
            return Some(());
        }
        let at = value.at?;
        self.steps_left = self.steps_left.checked_sub(1)?;
        let function = self.function;
        let definition = &function.values[value.id].definition;
        let operands = definition.operands();
        match (definition, definition.memory_op()) {
            (Definition::Argument, _) => self.set_argument(value.id, wanted),
            (Definition::Phi(incoming, _), _) => {
                let (_, from) = path(&self.steps[..at]).next_back()?;
                let (_, taken) = incoming.iter().find(|(block, _)| *block == from)?;
                self.make(self.operand(*taken, at)?, wanted)
            }
            (Definition::Freeze(_), _) | (_, Some(MemoryOp::Identity)) => {
                self.make(self.operand(operands[0], at)?, wanted)
            }
            (Definition::Call(_), _) => self.force(value, wanted),
            (_, Some(MemoryOp::Load(_))) => {
                let Some(store) = last_store(function, &self.steps[..at], operands[0]) else {
                    return self.force(value, wanted);
                };
                let stored = function.values[self.steps[store].value_id()?]
                    .definition
                    .operands();
                self.make(self.operand(stored[0], store)?, wanted)
            }
            (_, Some(MemoryOp::Gep { .. } | MemoryOp::ToInteger)) => {
                let base = self.operand(operands[0], at)?;
                self.make(
                    base,
                    base.bits.wrapping_add(wanted).wrapping_sub(value.bits),
                )
            }
            (_, Some(MemoryOp::Compare(op, _))) => {
                let space = function.values[operands[0]].ty.space()?;
                self.either(&operands, at, |this, free, held, is_first| {
                    this.compare_pointers(*op, space, [free, held], is_first, wanted == 1)
                })
            }
            (Definition::Compute(compute), _) => match operands[..] {
                [condition, then, otherwise] if compute.op == Op::Select => {
                    self.select([condition, then, otherwise], at, wanted)
                }
                [only] => {
                    let operand = self.operand(only, at)?;
                    match compute.op {
                        Op::ZExt | Op::SExt => self.make(operand, wanted),
                        Op::Trunc => self.make(operand, operand.bits & !value.mask() | wanted),
                        _ => None,
                    }
                }
                [_, _] => self.either(&operands, at, |this, free, held, is_first| {
                    this.binary(compute.op, [free, held], is_first, wanted)
                }),
                _ => None,
            },
            _ => None,
        }
    }

    fn set_argument(&mut self, id: ValueId, wanted: u128) -> Option<()> {
        let space = self.function.values[id].ty.space();
        if space.is_some_and(|space| is_local(Pointer::of(&wanted.into(), space).object)) {
            return None;
        }
        let mut parameters = self.function.parameter_lanes();
        let (_, lanes) = parameters.find(|(parameter, _)| parameter.value == id)?;
        self.trial.input[lanes.start] = Scalar::Int(wanted.into());
        Some(())
    }

    /// Replaces what the environment has invented for a load or a call.
    fn force(&mut self, value: Traced, wanted: u128) -> Option<()> {
        let draw = self.steps[value.at?].draws.last()?;
        if draw.ty != self.function.values[value.id].ty {
            return None;
        }
        self.trial.forced.insert(draw.key, wanted.into());
        Some(())
    }

    /// Tries to change each of two operands, in a random order. `change` gets the operand to
    /// change, the one to hold, and whether the one to change is the first.
    fn either(
        &mut self,
        operands: &[ValueId],
        user: usize,
        change: impl Fn(&mut Self, Traced, Traced, bool) -> Option<()>,
    ) -> Option<()> {
        let both = [
            self.operand(operands[0], user)?,
            self.operand(operands[1], user)?,
        ];
        let start = self.rng.usize(..2);
        let mut order = [start, 1 - start].into_iter();
        order.find_map(|free| {
            both[free].at?;
            change(self, both[free], both[1 - free], free == 0)
        })
    }

    fn binary(
        &mut self,
        op: Op,
        [free, held]: [Traced; 2],
        is_first: bool,
        wanted: u128,
    ) -> Option<()> {
        let [old, fixed] = [free.bits, held.bits];
        let amount = fixed.min(u128::from(free.width) - 1) as u32;
        let new = match op {
            Op::Add => wanted.wrapping_sub(fixed),
            Op::Sub if is_first => wanted.wrapping_add(fixed),
            Op::Sub => fixed.wrapping_sub(wanted),
            Op::Xor => wanted ^ fixed,
            Op::Mul => wanted.checked_div(fixed)?,
            // A bit that `and` must set, or that `or` must clear, needs both operands.
            Op::And => {
                self.make(held, fixed | wanted)?;
                old & !fixed | wanted
            }
            Op::Or => {
                self.make(held, fixed & wanted)?;
                old & fixed & wanted | wanted & !fixed
            }
            Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
                self.make(held, wanted);
                wanted
            }
            Op::Shl if is_first => wanted >> amount,
            Op::LShr | Op::AShr if is_first => wanted << amount | old & !(u128::MAX << amount),
            Op::UDiv | Op::SDiv if is_first => wanted.wrapping_mul(fixed),
            Op::URem | Op::SRem if is_first => (old - old.checked_rem(fixed)?).wrapping_add(wanted),
            _ => self.satisfying(op, fixed, free.width, is_first, wanted == 1)?,
        };
        self.make(free, new)
    }

    /// An integer, mostly near `fixed`, whose comparison with `fixed` gives `wanted`.
    fn satisfying(
        &mut self,
        op: Op,
        fixed: u128,
        width: u32,
        is_first: bool,
        wanted: bool,
    ) -> Option<u128> {
        let far = self.rng.u128(1..20);
        let offsets = [0, 1, u128::MAX, far, far.wrapping_neg()];
        let mut candidates = Vec::new();
        for bits in offsets
            .map(|by| fixed.wrapping_add(by))
            .into_iter()
            .chain([0, 1])
        {
            let bits = bits & u128::MAX >> (u128::BITS - width);
            let operands = if is_first {
                [bits, fixed]
            } else {
                [fixed, bits]
            };
            if holds(op, width, operands)? == wanted {
                candidates.push(bits);
            }
        }
        self.rng.choice(candidates)
    }

    fn compare_pointers(
        &mut self,
        op: Op,
        space: AddressSpace,
        [free, held]: [Traced; 2],
        is_first: bool,
        wanted: bool,
    ) -> Option<()> {
        let fixed = Pointer::of(&held.bits.into(), space);
        let new = if matches!((op, wanted), (Op::Eq, false) | (Op::Ne, true)) {
            distinct_pointer(space, self.rng)
        } else {
            let address =
                self.satisfying(op, fixed.address.into(), space.bits, is_first, wanted)?;
            Pointer {
                object: fixed.object,
                tag: 0,
                address: address as u64,
            }
        };
        self.make(free, new.lane(space).try_into().ok()?)
    }

    fn select(&mut self, operands: [ValueId; 3], user: usize, wanted: u128) -> Option<()> {
        let condition = self.operand(operands[0], user)?;
        let start = self.rng.u128(..2);
        [start, 1 - start].into_iter().find_map(|is_true| {
            let arm = self.operand(operands[2 - is_true as usize], user)?;
            self.make(arm, wanted)?;
            self.make(condition, is_true)
        })
    }
}

/// A trial like `parent`, in which the branch of `goal` probably goes to its successor.
pub fn inverted(function: &Function, parent: &Tried, goal: Goal, rng: &mut Rng) -> Option<Trial> {
    let Place::Terminator(block) = parent.steps[goal.step].place else {
        return None;
    };
    let successor = goal.successor?;
    let (condition, wanted) = match &function.blocks[block].terminator {
        Terminator::Branch {
            condition, then, ..
        } => (*condition, u128::from(*then == successor)),
        Terminator::Switch { value, cases, .. } => {
            let leading_there = cases.iter().filter(|(_, to)| *to == successor);
            let (case, _) = rng.choice(Vec::from_iter(leading_there))?;
            (*value, case.try_into().ok()?)
        }
        _ => return None,
    };
    let mut inverter = Inverter {
        function,
        steps: &parent.steps,
        trial: parent.trial.clone(),
        rng,
        steps_left: MOST_STEPS,
    };
    inverter.make(inverter.operand(condition, goal.step)?, wanted)?;
    Some(inverter.trial)
}
