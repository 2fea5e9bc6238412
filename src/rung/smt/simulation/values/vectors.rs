//! The vector instructions that rearrange lanes, or compute a lane from its index.

use super::{Lane, Value, bits_of};
use crate::ir::{ValueId, VectorInstruction, VectorOp};
use crate::rung::smt::simulation::{Simulator, Stop};
use crate::solver::words::{MAX_INTEGER_WIDTH, Sign, Word};
use smallvec::smallvec;

impl Simulator<'_> {
    pub(super) fn vector(
        &mut self,
        id: ValueId,
        instruction: &VectorInstruction,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        let function = self.function();
        let ty = &function.values[id].ty;
        let (count, width) = (ty.lane_count(), bits_of(ty.element())?);
        let poison = self.poison_lane(width);
        if let Some(sources) = function.lane_sources(id, instruction) {
            let lane = |source: Option<(usize, usize)>| {
                source.map_or(poison, |(operand, at)| operands[operand][at])
            };
            return Ok(sources.into_iter().map(lane).collect());
        }
        let constant = |this: &mut Self, number: usize| {
            let bits = this.words.constant(width, number as i128);
            this.plain(bits)
        };
        Ok(match (instruction.op, operands) {
            (VectorOp::Reshape, [vector]) => (0..count as u32)
                .map(|at| self.bits_in_memory_order(vector, at * width, width))
                .collect(),
            (VectorOp::ExtractElement, [vector, index]) => {
                let mut element = poison;
                for (position, lane) in vector.iter().enumerate().rev() {
                    let is_here = self.index_equals(index[0], position)?;
                    element = self.select_known(is_here, *lane, element);
                }
                smallvec![element]
            }
            (VectorOp::InsertElement, [vector, element, index]) => {
                let mut result = Value::new();
                let mut is_in_range = Word::FALSE;
                for (position, old) in vector.iter().enumerate() {
                    let is_here = self.index_equals(index[0], position)?;
                    is_in_range = self.words.or(is_in_range, is_here.bits);
                    result.push(self.select_known(is_here, element[0], *old));
                }
                let is_out_of_range = self.words.not(is_in_range);
                for lane in &mut result {
                    lane.poison = self.words.or(lane.poison, is_out_of_range);
                }
                result
            }
            (VectorOp::ActiveLanes, [base, end]) => self.active_lanes(base[0], end[0], count)?,
            (VectorOp::Steps, _) => (0..count).map(|index| constant(self, index)).collect(),
            // Only `llvm.vscale` is left. It is poison if `vscale` does not fit in the result type.
            _ if function.platform.vscale.ilog2() >= width => smallvec![poison],
            _ => smallvec![constant(self, function.platform.vscale as usize)],
        })
    }

    /// Like `select`, but an arm that a constant selects is taken as it is.
    fn select_known(&mut self, condition: Lane, then: Lane, otherwise: Lane) -> Lane {
        match (condition.poison, condition.bits) {
            (Word::FALSE, Word::TRUE) => then,
            (Word::FALSE, Word::FALSE) => otherwise,
            _ => self.select(&[condition, then, otherwise]),
        }
    }

    /// The comparison `index == position`. It is false if `position` does not fit the index's type.
    fn index_equals(&mut self, index: Lane, position: usize) -> Result<Lane, Stop> {
        if self.may_be_undef(index) {
            return Err(Stop::Unsupported("the index of a lane that may be undef"));
        }
        let width = self.words.width(index.bits);
        let constant = self.words.constant(width, position as i128);
        let bits = match usize::BITS - position.leading_zeros() <= width {
            true => self.words.equal(index.bits, constant),
            false => Word::FALSE,
        };
        Ok(Lane { bits, ..index })
    }

    /// `llvm.get.active.lane.mask`: lane `i` is `base + i < end`, in integers.
    fn active_lanes(&mut self, base: Lane, end: Lane, count: usize) -> Result<Value, Stop> {
        let wide = self.words.width(base.bits) + u16::BITS;
        let reads = self
            .reads_of(&[base, end])
            .filter(|_| wide <= MAX_INTEGER_WIDTH);
        let reads = reads.ok_or(Stop::Unsupported("a lane mask of undef or wide operands"))?;
        let poison = self.words.or(base.poison, end.poison);
        let [base, end] =
            [base, end].map(|bound| self.words.extend(Sign::Unsigned, wide, bound.bits));
        let lane = |index: usize| {
            let position = self.words.offset(base, index as i128);
            let bits = self.words.less(Sign::Unsigned, position, end);
            Lane {
                poison,
                reads,
                ..self.plain(bits)
            }
        };
        Ok((0..count).map(lane).collect())
    }

    /// The `width` bits that would lie at bit offset `start` if `lanes` were stored one after another.
    /// The result is poison if any of them is, and has a provenance only if all have the same.
    pub(in crate::rung::smt::simulation) fn bits_in_memory_order(
        &mut self,
        lanes: &[Lane],
        start: u32,
        width: u32,
    ) -> Lane {
        let big_endian = self.function().platform.big_endian;
        let mut pieces = Vec::new();
        let mut lane_start = 0;
        for lane in lanes {
            let lane_width = self.words.width(lane.bits);
            let (from, to) = (
                start.max(lane_start),
                (start + width).min(lane_start + lane_width),
            );
            if from < to {
                let low = if big_endian {
                    lane_start + lane_width - to
                } else {
                    from - lane_start
                };
                let bits = self.words.slice(lane.bits, low, to - from);
                pieces.push(Lane { bits, ..*lane });
            }
            lane_start += lane_width;
        }
        if let [only] = pieces[..] {
            return only;
        } else if big_endian {
            pieces.reverse();
        }
        let poison = self
            .words
            .any(&Vec::from_iter(pieces.iter().map(|it| it.poison)));
        let mut provenance = pieces[0].provenance;
        for piece in &pieces[1..] {
            let is_same = self.words.equal(piece.provenance, pieces[0].provenance);
            provenance = self.words.ite(is_same, provenance, self.memory.no_object);
        }
        let (bits, reads) = match self.reads_of(&pieces) {
            Some(reads) => (
                self.words
                    .concatenate(&Vec::from_iter(pieces.iter().map(|it| it.bits))),
                reads,
            ),
            None => {
                let bits = self.opaque_result("concatenation", width, &pieces);
                (bits, self.values.undef.only(bits))
            }
        };
        Lane {
            bits,
            poison,
            provenance,
            reads,
        }
    }
}
