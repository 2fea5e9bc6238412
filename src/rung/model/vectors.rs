//! The instructions that move lanes about, or make them from their positions.

use super::arms::{Lane, Tuple};
use super::interpreter::{Halt, Interpreter, Value};
use super::sets::Set;
use crate::ir::{Type, ValueId, VectorInstruction, VectorOp};
use dashu_int::{UBig, ops::BitTest};

fn position(lane: &Lane) -> Option<usize> {
    lane.as_ref()?.try_into().ok()
}

fn plain(lane: Lane) -> Value {
    Value {
        set: Set::lane(lane),
        whole: true,
    }
}

/// The lanes of `to` bits that hold the same memory as these lanes of `from` bits.
fn reshaped(lanes: &[Lane], from: usize, to: usize, big_endian: bool) -> Tuple {
    // Bits are counted from the first lane's end of the whole, which on a big-endian machine is its top.
    let within = |bit: usize, width: usize| {
        if big_endian {
            width - 1 - bit % width
        } else {
            bit % width
        }
    };
    let lane = |at: usize| {
        (at * to..(at + 1) * to).try_fold(UBig::ZERO, |mut bits, bit| {
            if lanes[bit / from].as_ref()?.bit(within(bit, from)) {
                bits.set_bit(within(bit, to));
            }
            Some(bits)
        })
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
        let (ty, operand_type) = (&function.values[id].ty, |at: usize| {
            &function.values[instruction.operands[at]].ty
        });
        let (count, width) = (ty.lane_count(), ty.width() as usize);
        match instruction.op {
            VectorOp::VScale => {
                let vscale = UBig::from(function.platform.vscale);
                Ok(plain((vscale.bit_len() <= width).then_some(vscale)))
            }
            VectorOp::Steps => Ok(Value::of_lanes(
                (0..count)
                    .map(|at| plain(Some(UBig::from(at) % (UBig::ONE << width))))
                    .collect(),
            )),
            VectorOp::ActiveLanes => self.combine(&[&operands[0], &operands[1]], |_, members| {
                let bounds = members[0][0].as_ref().zip(members[1][0].as_ref());
                Ok((0..count)
                    .map(|at| bounds.map(|(base, end)| (base + at < *end).into()))
                    .collect())
            }),
            VectorOp::Reshape => self.reshape(&operands[0], operand_type(0), ty),
            VectorOp::ExtractElement => self.by_members(
                operands,
                |at| at == 1,
                |_, own| {
                    let at = position(&own[1].set.member(0)[0])
                        .filter(|at| *at < operand_type(0).lane_count());
                    Ok(at.map_or(Value::poison(1), |at| Value {
                        whole: own[0].whole && own[1].whole,
                        ..own[0].lane(at)
                    }))
                },
            ),
            VectorOp::InsertElement => self.by_members(
                operands,
                |at| at == 2,
                |this, own| {
                    let Some(at) = position(&own[2].set.member(0)[0]).filter(|at| *at < count)
                    else {
                        return Ok(Value::poison(count));
                    };
                    this.inserted(&own[0], at..at + 1, &own[1])
                        .map(|value| Value {
                            whole: value.whole && own[2].whole,
                            ..value
                        })
                },
            ),
            _ => {
                let lanes = |at: usize| {
                    (0..operand_type(at).lane_count()).map(move |lane| operands[at].lane(lane))
                };
                let last = operands[operands.len() - 1].set.member(0);
                let scale = |ty: &Type| {
                    if ty.is_scalable() {
                        function.platform.vscale as usize
                    } else {
                        1
                    }
                };
                let sources: Vec<Value> = (0..operands.len()).flat_map(lanes).collect();
                let (first, literal): (usize, usize) = (
                    operand_type(0).lane_count(),
                    position(&last[0]).unwrap_or(0),
                );
                let source = |at: usize| match instruction.op {
                    VectorOp::Shuffle => position(&last[at]),
                    VectorOp::Reverse => Some(count - 1 - at),
                    VectorOp::SpliceLeft => Some(at + literal),
                    VectorOp::SpliceRight => (at + count).checked_sub(literal),
                    VectorOp::Interleave(ways) => {
                        Some(at % usize::from(ways) * first + at / usize::from(ways))
                    }
                    VectorOp::Deinterleave(ways) => {
                        let each = count / usize::from(ways);
                        Some(at % each * usize::from(ways) + at / each)
                    }
                    VectorOp::ExtractPart => {
                        let start = literal.saturating_mul(scale(ty));
                        (start.saturating_add(count) <= first).then(|| start + at)
                    }
                    _ => {
                        let start = literal.saturating_mul(scale(operand_type(1)));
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
                Ok(Value::of_lanes(
                    (0..count)
                        .map(|at| source(at).map_or(Value::poison(1), |at| sources[at].clone()))
                        .collect(),
                ))
            }
        }
    }

    /// `whole` with `part` in the place of these lanes.
    pub(super) fn inserted(
        &mut self,
        whole: &Value,
        lanes: std::ops::Range<usize>,
        part: &Value,
    ) -> Result<Value, Halt> {
        if whole.set.is_independent() && part.set.is_independent() {
            let lane = |at: usize| {
                if lanes.contains(&at) {
                    part.lane(at - lanes.start)
                } else {
                    whole.lane(at)
                }
            };
            return Ok(Value::of_lanes(
                (0..whole.set.member(0).len()).map(lane).collect(),
            ));
        }
        // Forgetting the old lanes first keeps the combinations few.
        let rest = Value {
            set: whole.set.without(lanes.clone()),
            whole: whole.whole,
        };
        self.combine(&[&rest, part], |_, members| {
            let mut member = members[0].clone();
            member[lanes.clone()].clone_from_slice(&members[1]);
            Ok(member)
        })
    }

    fn reshape(&mut self, value: &Value, from: &Type, to: &Type) -> Result<Value, Halt> {
        let big_endian = self.function.platform.big_endian;
        let (narrow, wide) = (from.width() as usize, to.width() as usize);
        let mut cast = |value: &Value| {
            self.combine(&[value], |_, members| {
                Ok(reshaped(&members[0], narrow, wide, big_endian))
            })
        };
        if value.set.len() == 1 || !value.set.is_independent() || !wide.is_multiple_of(narrow) {
            return cast(value);
        }
        let lane = |at: usize| {
            cast(&Value {
                set: value
                    .set
                    .lanes_at(at * (wide / narrow)..(at + 1) * (wide / narrow)),
                whole: value.whole,
            })
        };
        (0..to.lane_count())
            .map(lane)
            .collect::<Result<_, _>>()
            .map(Value::of_lanes)
    }
}
