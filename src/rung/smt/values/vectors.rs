//! Encodes the vector instructions that rearrange lanes, such as `shufflevector`, or compute a lane
//! from its index, such as `llvm.stepvector`.

use super::Values;
use super::scalars::select_lane;
use super::value::{Lane, Value};
use crate::ir::{LaneSource, ValueId, VectorInstruction, VectorOp};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::failure::Failure;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use smallvec::SmallVec;

type Lanes = SmallVec<[Lane; 1]>;

fn constant(terms: &mut Terms, width: u32, number: usize, is_poison: bool) -> Lane {
    Lane {
        bits: terms.constant(width, number),
        poison: boolean(is_poison),
    }
}

/// The comparison `index == position`. It is false if `position` does not fit in the index's type.
fn index_equals(terms: &mut Terms, index: Lane, position: usize) -> Lane {
    let width = terms.width(index.bits);
    let constant = terms.constant(width, position);
    let fits = usize::BITS - position.leading_zeros() <= width;
    Lane {
        bits: if fits {
            terms.equal(index.bits, constant)
        } else {
            FALSE
        },
        ..index
    }
}

/// One lane of a `bitcast` that changes the number of lanes: the `width` bits found at bit offset
/// `start` if `lanes` were stored to memory.
fn bitcast_lane(
    terms: &mut Terms,
    lanes: &[Lane],
    start: u32,
    width: u32,
    big_endian: bool,
) -> Lane {
    let lane_width = terms.width(lanes[0].bits);
    let mut pieces = Vec::new();
    let mut poisons = Vec::new();
    for index in start / lane_width..=(start + width - 1) / lane_width {
        let lane = lanes[index as usize];
        let lane_start = index * lane_width;
        let from = start.max(lane_start) - lane_start;
        let to = (start + width - lane_start).min(lane_width);
        let low = if big_endian { lane_width - to } else { from };
        pieces.push(terms.extract(low, to - from, lane.bits));
        poisons.push(lane.poison);
    }
    if !big_endian {
        pieces.reverse();
    }
    let bits = pieces[1..].iter().fold(pieces[0], |high, low| {
        terms.binary(Operator::Concat, high, *low)
    });
    Lane {
        bits,
        poison: terms.any(&poisons),
    }
}

/// Encodes `insertelement`. If the index is out of range, every lane is poison.
fn insert_element(terms: &mut Terms, vector: &[Lane], element: Lane, index: Lane) -> Lanes {
    let matches: Vec<Lane> = (0..vector.len())
        .map(|position| index_equals(terms, index, position))
        .collect();
    let match_bits: Vec<Term> = matches.iter().map(|lane| lane.bits).collect();
    let is_in_range = Lane::defined(terms.any(&match_bits));
    let lane = |(is_here, old): (&Lane, &Lane)| {
        let new = select_lane(terms, *is_here, element, *old);
        let poison = Lane {
            poison: TRUE,
            ..new
        };
        select_lane(terms, is_in_range, new, poison)
    };
    matches.iter().zip(vector).map(lane).collect()
}

/// Encodes `llvm.get.active.lane.mask`: lane `i` is `base + i < end`, computed at a width at which
/// the sum cannot wrap.
fn active_lane_mask(terms: &mut Terms, base: Lane, end: Lane, count: usize) -> Lanes {
    let width = terms.width(base.bits) + u16::BITS;
    let poison = terms.any(&[base.poison, end.poison]);
    let [base, end] =
        [base, end].map(|bound| terms.extend(Operator::ZeroExtend, width, bound.bits));
    let lane = |index: usize| {
        let index = terms.constant(width, index);
        let position = terms.binary(Operator::Add, base, index);
        Lane {
            bits: terms.binary(Operator::ULess, position, end),
            poison,
        }
    };
    (0..count).map(lane).collect()
}

impl Values<'_> {
    pub fn vector(
        &mut self,
        terms: &mut Terms,
        id: ValueId,
        instruction: &VectorInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let function = self.function;
        let count = function.values[id].ty.lane_count();
        let width = function.width(id);
        if let Some(sources) = function.lane_sources(id, instruction) {
            return self.permute(terms, sources, operands, width);
        }
        let (operands, reads) = self.independent_operands(terms, operands, false)?;
        let poison = constant(terms, width, 0, true);
        let lanes = match (instruction.op, &operands[..]) {
            (VectorOp::Reshape, [vector]) => {
                let big_endian = function.platform.big_endian;
                (0..count as u32)
                    .map(|index| {
                        bitcast_lane(terms, &vector.lanes, index * width, width, big_endian)
                    })
                    .collect()
            }
            (VectorOp::ExtractElement, [vector, index]) => {
                let mut element = poison;
                for (position, lane) in vector.lanes.iter().enumerate().rev() {
                    let is_here = index_equals(terms, index.lanes[0], position);
                    element = select_lane(terms, is_here, *lane, element);
                }
                let whole = Value {
                    lanes: Lanes::new(),
                    reads,
                };
                return Ok(self.choices.subvalue(terms, &whole, &[element]));
            }
            (VectorOp::InsertElement, [vector, element, index]) => {
                insert_element(terms, &vector.lanes, element.lanes[0], index.lanes[0])
            }
            (VectorOp::ActiveLanes, [base, end]) => {
                active_lane_mask(terms, base.lanes[0], end.lanes[0], count)
            }
            (VectorOp::Steps, _) => (0..count)
                .map(|index| constant(terms, width, index, false))
                .collect(),
            // Only `llvm.vscale` is left. It is poison if `vscale` does not fit in the result type.
            _ => {
                let vscale = function.platform.vscale;
                [constant(
                    terms,
                    width,
                    vscale as usize,
                    vscale.ilog2() >= width,
                )]
                .into()
            }
        };
        Ok(Value { lanes, reads })
    }

    /// Builds a vector from the given lanes of the operands. Each lane of the result is a separate
    /// use, so two copies of one undef lane may differ.
    fn permute(
        &mut self,
        terms: &mut Terms,
        sources: Vec<LaneSource>,
        operands: &[Value],
        width: u32,
    ) -> Result<Value, Failure> {
        let mut result = Value::default();
        for source in sources {
            let Some((operand, index)) = source else {
                result.lanes.push(constant(terms, width, 0, true));
                continue;
            };
            let lane = self.choices.lane_of(terms, &operands[operand], index);
            self.choices.append(terms, &mut result, &lane)?;
            self.charge(terms)?;
        }
        Ok(result)
    }
}
