//! The interval in which an integer lies unless it is poison.

use crate::ir::{Definition, Flag, Function, Mode, Op, Range, Type, ValueId};
use dashu_int::UBig;
use rustc_hash::FxHashSet;

/// How many definitions are followed back.
const DEEPEST: u32 = 6;

/// Signed bounds, both of which it may reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    least: i128,
    most: i128,
    width: u32,
}

impl Interval {
    fn full(width: u32) -> Interval {
        Interval {
            least: -(1 << (width - 1)),
            most: (1 << (width - 1)) - 1,
            width,
        }
    }

    /// Of the low `width` bits of a number.
    pub fn single(bits: u64, width: u32) -> Interval {
        let spare = u64::BITS - width;
        let number = i128::from((bits << spare) as i64 >> spare);
        Interval {
            least: number,
            most: number,
            width,
        }
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            ..self
        }
    }

    /// Its bits, if it holds one number.
    pub fn only_value(self) -> Option<u64> {
        (self.least == self.most).then(|| self.least.rem_euclid(1 << self.width) as u64)
    }

    /// As an attribute. `None` if it says nothing.
    pub fn range(self) -> Option<Range> {
        let bits = |number: i128| UBig::from(number.rem_euclid(1 << self.width) as u64);
        (self != Interval::full(self.width)).then(|| Range {
            start: bits(self.least),
            end: bits(self.most + 1),
        })
    }

    fn of_range(range: &Range, width: u32) -> Option<Interval> {
        let (start, end) = (
            u64::try_from(&range.start).ok()?,
            u64::try_from(&range.end).ok()?,
        );
        let (least, most) = (
            Interval::single(start, width).least,
            Interval::single(end.wrapping_sub(1), width).least,
        );
        (least <= most).then_some(Interval { least, most, width })
    }

    /// `None` for anything but an integer of at most 64 bits.
    pub fn of(function: &Function, id: ValueId) -> Option<Interval> {
        Interval::within(function, id, DEEPEST)
    }

    fn within(function: &Function, id: ValueId, depth: u32) -> Option<Interval> {
        let Type::Int(width @ ..=64) = function.values[id].ty else {
            return None;
        };
        let found = depth
            .checked_sub(1)
            .and_then(|depth| Interval::by_definition(function, id, width, depth));
        Some(found.unwrap_or(Interval::full(width)))
    }

    fn by_definition(function: &Function, id: ValueId, width: u32, depth: u32) -> Option<Interval> {
        let definition = &function.values[id].definition;
        let of = |id: ValueId| Interval::within(function, id, depth);
        let compute = match definition {
            Definition::Constant(_) => return Some(Interval::single(function.literal(id)?, width)),
            Definition::Argument => {
                let parameter = function
                    .parameters
                    .iter()
                    .find(|parameter| parameter.value == id)?;
                return Interval::of_range(parameter.attributes.range.as_ref()?, width);
            }
            // Each arm costs a level, so that a wide phi cannot make this slow.
            Definition::Phi(arms, _) => {
                let depth = depth.saturating_sub(arms.len().ilog2());
                let arms = arms
                    .iter()
                    .map(|(_, arm)| Interval::within(function, *arm, depth));
                return arms.reduce(|first, second| Some(first?.union(second?)))?;
            }
            Definition::Compute(compute) if compute.mode == Mode::Lanes => compute,
            _ => return None,
        };
        let (full, operand) = (Interval::full(width), |at: usize| of(compute.operands[at]));
        let (least, most) = match compute.op {
            Op::Select => return Some(operand(1)?.union(operand(2)?)),
            Op::SExt => (operand(0)?.least, operand(0)?.most),
            Op::ZExt if operand(0)?.least >= 0 => (operand(0)?.least, operand(0)?.most),
            Op::ZExt => (0, (1 << operand(0)?.width) - 1),
            Op::And => (
                0,
                [operand(0)?, operand(1)?]
                    .iter()
                    .filter(|mask| mask.least >= 0)
                    .map(|mask| mask.most)
                    .min()?,
            ),
            Op::Add => (
                operand(0)?.least + operand(1)?.least,
                operand(0)?.most + operand(1)?.most,
            ),
            Op::Sub => (
                operand(0)?.least - operand(1)?.most,
                operand(0)?.most - operand(1)?.least,
            ),
            _ => return None,
        };
        let clamped = Interval {
            least: least.max(full.least),
            most: most.min(full.most),
            width,
        };
        let cannot_wrap =
            (clamped.least, clamped.most) == (least, most) || compute.flags.has(Flag::Nsw);
        (cannot_wrap && clamped.least <= clamped.most).then_some(clamped)
    }
}

/// Whether an integer is poison or not negative. Unlike an [`Interval`], this sees through a counter of a loop.
pub fn is_non_negative(function: &Function, id: ValueId) -> bool {
    // Each value is taken to be so while its operands are looked at, which is an induction on the length of the run.
    let (mut waiting, mut seen) = (vec![id], FxHashSet::from_iter([id]));
    while let Some(id) = waiting.pop() {
        let needed = match &function.values[id].definition {
            _ if Interval::of(function, id).is_some_and(|found| found.least >= 0) => Vec::new(),
            Definition::Phi(arms, _) => arms.iter().map(|(_, arm)| *arm).collect(),
            Definition::Compute(compute) if compute.mode == Mode::Lanes => match compute.op {
                Op::Add | Op::Mul if compute.flags.has(Flag::Nsw) => compute.operands.clone(),
                Op::Shl if compute.flags.has(Flag::Nsw) => vec![compute.operands[0]],
                Op::SExt | Op::LShr | Op::AShr | Op::UDiv | Op::URem | Op::SRem => {
                    vec![compute.operands[0]]
                }
                Op::Or => compute.operands.clone(),
                Op::Select => compute.operands[1..].into(),
                _ => return false,
            },
            _ => return false,
        };
        waiting.extend(needed.into_iter().filter(|operand| seen.insert(*operand)));
    }
    true
}
