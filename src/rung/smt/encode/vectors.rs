//! Encodes the instructions that move lanes about, or make them from their positions.

use super::compute::lane_if;
use super::values::{Lane, Reads, Value};
use super::{Encoder, Failure};
use crate::ir::{Type, ValueId, VectorInstruction, VectorOp};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use smallvec::SmallVec;

/// An operand, and one of its lanes. `None` is poison.
type Source = Option<(usize, usize)>;

fn constant(terms: &mut Terms, width: u32, number: usize, is_poison: bool) -> Lane {
    Lane {
        bits: terms.constant(width, number),
        poison: if is_poison { TRUE } else { FALSE },
    }
}

/// Whether an index, which may be too narrow for `at`, is that number.
fn is_at(terms: &mut Terms, index: Lane, at: usize) -> Lane {
    let width = terms.width(index.bits);
    let own = terms.constant(width, at);
    Lane {
        bits: if usize::BITS - at.leading_zeros() > width {
            FALSE
        } else {
            terms.equal(index.bits, own)
        },
        ..index
    }
}

/// The lane of `width` bits that starts `start` bits into the memory that `lanes` would fill.
fn reshaped(terms: &mut Terms, lanes: &[Lane], start: u32, width: u32, big_endian: bool) -> Lane {
    let each = terms.width(lanes[0].bits);
    let (mut pieces, mut poisons): (Vec<Term>, Vec<Term>) = Default::default();
    for at in start / each..=(start + width - 1) / each {
        let (from, to) = (
            start.max(at * each) - at * each,
            (start + width - at * each).min(each),
        );
        pieces.push(terms.extract(
            if big_endian { each - to } else { from },
            to - from,
            lanes[at as usize].bits,
        ));
        poisons.push(lanes[at as usize].poison);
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

impl Encoder<'_> {
    pub(super) fn vector(
        &mut self,
        id: ValueId,
        instruction: &VectorInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let function = self.function;
        let (count, width) = (function.values[id].ty.lane_count(), function.width(id));
        if let Some(sources) = self.sources(id, instruction, operands) {
            return self.gathered(sources, operands, width);
        }
        let (operands, reads) = self.read_in_turn(operands, false)?;
        let terms: &mut Terms = self.terms;
        let poison = constant(terms, width, 0, true);
        let lanes = match (instruction.op, &operands[..]) {
            (VectorOp::Reshape, [vector]) => {
                let big_endian = function.platform.big_endian;
                (0..count as u32)
                    .map(|at| reshaped(terms, &vector.lanes, at * width, width, big_endian))
                    .collect()
            }
            (VectorOp::ExtractElement, [vector, index]) => {
                let found =
                    vector
                        .lanes
                        .iter()
                        .enumerate()
                        .rev()
                        .fold(poison, |others, (at, lane)| {
                            let here = is_at(terms, index.lanes[0], at);
                            lane_if(terms, here, *lane, others)
                        });
                return Ok(self.choices.part(
                    terms,
                    &Value {
                        lanes: SmallVec::new(),
                        reads,
                    },
                    &[found],
                ));
            }
            (VectorOp::InsertElement, [vector, element, index]) => {
                let places: Vec<Lane> = (0..count)
                    .map(|at| is_at(terms, index.lanes[0], at))
                    .collect();
                let within = Lane {
                    bits: terms.any(&places.iter().map(|own| own.bits).collect::<Vec<Term>>()),
                    poison: FALSE,
                };
                let lane = |(here, old): (&Lane, &Lane)| {
                    let new = lane_if(terms, *here, element.lanes[0], *old);
                    lane_if(
                        terms,
                        within,
                        new,
                        Lane {
                            poison: TRUE,
                            ..new
                        },
                    )
                };
                places.iter().zip(&vector.lanes).map(lane).collect()
            }
            (VectorOp::ActiveLanes, [base, end]) => {
                let (base, end) = (base.lanes[0], end.lanes[0]);
                let (wide, poison) = (
                    terms.width(base.bits) + u16::BITS,
                    terms.any(&[base.poison, end.poison]),
                );
                let [base, end] =
                    [base, end].map(|own| terms.extend(Operator::ZeroExtend, wide, own.bits));
                let lane = |at: usize| {
                    let at = terms.constant(wide, at);
                    let position = terms.binary(Operator::Add, base, at);
                    Lane {
                        bits: terms.binary(Operator::ULess, position, end),
                        poison,
                    }
                };
                (0..count).map(lane).collect()
            }
            (VectorOp::Steps, _) => (0..count)
                .map(|at| constant(terms, width, at, false))
                .collect(),
            _ => {
                let vscale = function.platform.vscale;
                [constant(
                    terms,
                    width,
                    vscale as usize,
                    vscale.ilog2() >= width,
                )]
                .into_iter()
                .collect()
            }
        };
        Ok(Value { lanes, reads })
    }

    /// Where each lane of the result comes from, if that is known without running anything.
    fn sources(
        &self,
        id: ValueId,
        instruction: &VectorInstruction,
        operands: &[Value],
    ) -> Option<Vec<Source>> {
        let (ty, last) = (&self.function.values[id].ty, operands.last()?);
        let number = |lane: &Lane| {
            self.terms
                .value(lane.bits)
                .filter(|_| lane.poison == FALSE)
                .and_then(|bits| usize::try_from(bits).ok())
        };
        let (count, length): (usize, usize) = (ty.lane_count(), operands[0].lanes.len());
        let literal: usize = number(&last.lanes[0]).unwrap_or(0).min(u32::MAX as usize);
        let start_of = |part: &Type| {
            literal
                * if part.is_scalable() {
                    self.function.platform.vscale as usize
                } else {
                    1
                }
        };
        let lanes_of =
            |operand: usize| (0..operands[operand].lanes.len()).map(move |at| Some((operand, at)));
        let both = || lanes_of(0).chain(lanes_of(1));
        let sources: Vec<Source> = match instruction.op {
            VectorOp::Shuffle => last
                .lanes
                .iter()
                .map(|lane| number(lane).map(|at| (at / length, at % length)))
                .collect(),
            VectorOp::Reverse => lanes_of(0).rev().collect(),
            VectorOp::SpliceLeft => both().skip(literal).take(count).collect(),
            VectorOp::SpliceRight => both()
                .skip(length.saturating_sub(literal))
                .take(count)
                .collect(),
            VectorOp::Interleave(ways) => (0..length)
                .flat_map(|at| (0..ways.into()).map(move |own| Some((own, at))))
                .collect(),
            VectorOp::Deinterleave(ways) => (0..ways.into())
                .flat_map(|first| lanes_of(0).skip(first).step_by(ways.into()))
                .collect(),
            VectorOp::ExtractPart => lanes_of(0).skip(start_of(ty)).take(count).collect(),
            VectorOp::InsertPart => {
                let start = start_of(&self.function.values[instruction.operands[1]].ty);
                let end = start + operands[1].lanes.len();
                lanes_of(0)
                    .take(start)
                    .chain(lanes_of(1))
                    .chain(lanes_of(0).skip(end))
                    .filter(|_| end <= length)
                    .collect()
            }
            _ => return None,
        };
        // A part that does not lie within the whole makes all of the result poison.
        Some(if sources.len() == count {
            sources
        } else {
            vec![None; count]
        })
    }

    /// Each lane of the result reads the operands anew.
    fn gathered(
        &mut self,
        sources: Vec<Source>,
        operands: &[Value],
        width: u32,
    ) -> Result<Value, Failure> {
        let mut result = Value {
            lanes: SmallVec::new(),
            reads: Reads::new(),
        };
        for source in sources {
            let Some((operand, at)) = source else {
                result.lanes.push(constant(self.terms, width, 0, true));
                continue;
            };
            let lane = self.choices.part(
                self.terms,
                &operands[operand],
                &operands[operand].lanes[at..=at],
            );
            let Value { lanes, reads } = self.choices.after(self.terms, &lane, &result.reads)?;
            result.reads = reads;
            result.lanes.extend(lanes);
            self.charge()?;
        }
        Ok(result)
    }
}
