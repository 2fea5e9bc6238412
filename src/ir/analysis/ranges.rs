//! Finds an interval in which an integer lies, unless it is poison.

use crate::ir::{Definition, Flag, Function, Mode, Op, Range, Type, ValueId};
use dashu_int::UBig;

/// How many definitions are followed back.
const MAX_DEPTH: u32 = 6;

/// Inclusive signed bounds on an integer of `width` bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    min: i128,
    max: i128,
    width: u32,
}

impl Interval {
    fn full(width: u32) -> Interval {
        Interval {
            min: -(1 << (width - 1)),
            max: (1 << (width - 1)) - 1,
            width,
        }
    }

    /// The interval that holds only the low `width` bits of `bits`.
    pub fn single(bits: u64, width: u32) -> Interval {
        let spare = u64::BITS - width;
        let number = i128::from((bits << spare) as i64 >> spare);
        Interval {
            min: number,
            max: number,
            width,
        }
    }

    pub fn union(self, second: Interval) -> Interval {
        Interval {
            min: self.min.min(second.min),
            max: self.max.max(second.max),
            ..self
        }
    }

    /// The bits of its value, if it holds only one.
    pub fn only_value(self) -> Option<u64> {
        (self.min == self.max).then(|| self.min.rem_euclid(1 << self.width) as u64)
    }

    /// The interval as a `range` attribute, or `None` if it holds every value.
    pub fn range(self) -> Option<Range> {
        let bits = |number: i128| UBig::from(number.rem_euclid(1 << self.width) as u64);
        (self != Interval::full(self.width)).then(|| Range {
            start: bits(self.min),
            end: bits(self.max + 1),
        })
    }

    fn of_range(range: &Range, width: u32) -> Option<Interval> {
        let start = u64::try_from(&range.start).ok()?;
        let end = u64::try_from(&range.end).ok()?;
        let min = Interval::single(start, width).min;
        let max = Interval::single(end.wrapping_sub(1), width).min;
        (min <= max).then_some(Interval { min, max, width })
    }

    /// `None` for anything but an integer of at most 64 bits.
    pub fn of(function: &Function, id: ValueId) -> Option<Interval> {
        Interval::within(function, id, MAX_DEPTH)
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
            // The more arms, the less depth each gets, so that a wide phi cannot make this slow.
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
        let full = Interval::full(width);
        let operand = |at: usize| of(compute.operands[at]);
        let (min, max) = match compute.op {
            Op::Select => return Some(operand(1)?.union(operand(2)?)),
            Op::SExt => (operand(0)?.min, operand(0)?.max),
            Op::ZExt if operand(0)?.min >= 0 => (operand(0)?.min, operand(0)?.max),
            Op::ZExt => (0, (1 << operand(0)?.width) - 1),
            Op::And => (
                0,
                [operand(0)?, operand(1)?]
                    .iter()
                    .filter(|mask| mask.min >= 0)
                    .map(|mask| mask.max)
                    .min()?,
            ),
            Op::Add => (
                operand(0)?.min + operand(1)?.min,
                operand(0)?.max + operand(1)?.max,
            ),
            Op::Sub => (
                operand(0)?.min - operand(1)?.max,
                operand(0)?.max - operand(1)?.min,
            ),
            _ => return None,
        };
        let clamped = Interval {
            min: min.max(full.min),
            max: max.min(full.max),
            width,
        };
        let cannot_wrap = (clamped.min, clamped.max) == (min, max) || compute.flags.has(Flag::Nsw);
        (cannot_wrap && clamped.min <= clamped.max).then_some(clamped)
    }
}
