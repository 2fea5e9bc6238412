//! The instructions that move lanes, or that compute lanes from their positions.

use super::{Halt, Interpreter, Value};
use crate::ir::{Type, ValueId, VectorInstruction, VectorOp};
use crate::rung::model::value::{Lane, Tuple};
use dashu_int::{UBig, ops::BitTest};
use std::ops::Range;

/// `None` for poison, or for a number too large to be an index.
fn as_index(lane: &Lane) -> Option<usize> {
    lane.as_ref()?.try_into().ok()
}

/// The lanes of `to` bits that have the same bytes in memory as these lanes of `from` bits.
fn regroup_bits(lanes: &[Lane], from: usize, to: usize, big_endian: bool) -> Tuple {
    // Bits are counted from the end where the first lane is, which is the top if big-endian.
    let within_lane = |bit: usize, width: usize| {
        if big_endian {
            width - 1 - bit % width
        } else {
            bit % width
        }
    };
    let lane = |at: usize| {
        let mut bits = UBig::ZERO;
        for bit in at * to..(at + 1) * to {
            if lanes[bit / from].as_ref()?.bit(within_lane(bit, from)) {
                bits.set_bit(within_lane(bit, to));
            }
        }
        Some(bits)
    };
    (0..lanes.len() * from / to).map(lane).collect()
}

impl Interpreter<'_> {
    pub(super) fn vector(
        &mut self,
        id: ValueId,
        instruction: &VectorInstruction,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let function = self.function;
        let ty = &function.values[id].ty;
        let first_type = || &function.values[instruction.operands[0]].ty;
        let count = ty.lane_count();
        let width = ty.width() as usize;
        match instruction.op {
            VectorOp::VScale => {
                let vscale = UBig::from(function.platform.vscale);
                Ok(Value::scalar((vscale.bit_len() <= width).then_some(vscale)))
            }
            VectorOp::Steps => {
                let step = |at: usize| Value::scalar(Some(UBig::from(at) % (UBig::ONE << width)));
                Ok(Value::of_lanes((0..count).map(step).collect()))
            }
            VectorOp::ActiveLanes => self.combine(&[&operands[0], &operands[1]], |_, members| {
                let bounds = members[0][0].as_ref().zip(members[1][0].as_ref());
                Ok((0..count)
                    .map(|at| bounds.map(|(base, end)| (base + at < *end).into()))
                    .collect())
            }),
            VectorOp::Reshape => self.bitcast_lanes(&operands[0], first_type(), ty),
            VectorOp::ExtractElement => self.extract_element(operands, first_type().lane_count()),
            VectorOp::InsertElement => self.insert_element(operands, count),
            _ => Ok(self.permute(ty, instruction, operands)),
        }
    }

    fn extract_element(&mut self, operands: &[Value], count: usize) -> Result<Value, Halt> {
        let is_index = |at: usize| at == 1;
        self.split_members(operands, is_index, |_, operands| {
            let Some(at) = as_index(&operands[1].set.first_lane()).filter(|at| *at < count) else {
                return Ok(Value::poison(1));
            };
            let mut element = operands[0].lane(at);
            element.is_complete &= operands[1].is_complete;
            Ok(element)
        })
    }

    fn insert_element(&mut self, operands: &[Value], count: usize) -> Result<Value, Halt> {
        let is_index = |at: usize| at == 2;
        self.split_members(operands, is_index, |this, operands| {
            let Some(at) = as_index(&operands[2].set.first_lane()).filter(|at| *at < count) else {
                return Ok(Value::poison(count));
            };
            let mut vector = this.insert_lanes(&operands[0], at..at + 1, &operands[1])?;
            vector.is_complete &= operands[2].is_complete;
            Ok(vector)
        })
    }

    /// `shufflevector`, and the intrinsics whose result lanes are each a fixed lane of an operand.
    fn permute(&self, ty: &Type, instruction: &VectorInstruction, operands: &[Value]) -> Value {
        let function = self.function;
        let operand_type = |at: usize| &function.values[instruction.operands[at]].ty;
        let lanes_of =
            |at: usize| (0..operand_type(at).lane_count()).map(move |lane| operands[at].lane(lane));
        let all_lanes: Vec<Value> = (0..operands.len()).flat_map(lanes_of).collect();
        let count = ty.lane_count();
        let first_count = operand_type(0).lane_count();
        // The last operand is the mask of a shuffle, or an offset for the intrinsics that take one.
        let last = operands[operands.len() - 1].set.member(0);
        let offset = as_index(&last[0]).unwrap_or(0);
        let scaled_offset = |part: &Type| {
            if part.is_scalable() {
                offset.saturating_mul(function.platform.vscale as usize)
            } else {
                offset
            }
        };
        // The index in `all_lanes` for each lane of the result, or `None` for poison.
        let origin = |at: usize| match instruction.op {
            VectorOp::Shuffle => as_index(&last[at]),
            VectorOp::Reverse => Some(count - 1 - at),
            VectorOp::SpliceLeft => Some(at + offset),
            VectorOp::SpliceRight => (at + count).checked_sub(offset),
            VectorOp::Interleave(factor) => {
                let factor = usize::from(factor);
                Some(at % factor * first_count + at / factor)
            }
            VectorOp::Deinterleave(factor) => {
                let factor = usize::from(factor);
                let part_count = count / factor;
                Some(at % part_count * factor + at / part_count)
            }
            VectorOp::ExtractPart => {
                let start = scaled_offset(ty);
                (start.saturating_add(count) <= first_count).then(|| start + at)
            }
            // `VectorOp::InsertPart`.
            _ => {
                let start = scaled_offset(operand_type(1));
                let part = start..start.saturating_add(operand_type(1).lane_count());
                (part.end <= count).then(|| {
                    if part.contains(&at) {
                        count + at - start
                    } else {
                        at
                    }
                })
            }
        };
        // Each lane of the result reads the operands anew.
        let lane = |at: usize| origin(at).map_or(Value::poison(1), |from| all_lanes[from].clone());
        Value::of_lanes((0..count).map(lane).collect())
    }

    /// `base` with `part` in the place of these lanes.
    pub(super) fn insert_lanes(
        &mut self,
        base: &Value,
        lanes: Range<usize>,
        part: &Value,
    ) -> Result<Value, Halt> {
        if base.set.is_independent() && part.set.is_independent() {
            let lane = |at: usize| {
                if lanes.contains(&at) {
                    part.lane(at - lanes.start)
                } else {
                    base.lane(at)
                }
            };
            return Ok(Value::of_lanes(
                (0..base.set.lane_count()).map(lane).collect(),
            ));
        }
        // Forgetting the old lanes first keeps the combinations few.
        let rest = Value {
            set: base.set.with_poison_at(lanes.clone()),
            is_complete: base.is_complete,
        };
        self.combine(&[&rest, part], |_, members| {
            let mut member = members[0].clone();
            member[lanes.clone()].clone_from_slice(&members[1]);
            Ok(member)
        })
    }

    /// A `bitcast` between types with different lanes.
    fn bitcast_lanes(&mut self, value: &Value, from: &Type, to: &Type) -> Result<Value, Halt> {
        let big_endian = self.function.platform.big_endian;
        let from_width = from.width() as usize;
        let to_width = to.width() as usize;
        let mut cast = |value: &Value| {
            self.combine(&[value], |_, members| {
                Ok(regroup_bits(&members[0], from_width, to_width, big_endian))
            })
        };
        if value.set.len() == 1
            || !value.set.is_independent()
            || !to_width.is_multiple_of(from_width)
        {
            return cast(value);
        }
        // Each new lane is made of entire old ones, so the new lanes stay independent.
        let ratio = to_width / from_width;
        let lanes =
            (0..to.lane_count()).map(|at| cast(&value.lanes_at(at * ratio..(at + 1) * ratio)));
        Ok(Value::of_lanes(lanes.collect::<Result<_, _>>()?))
    }
}
