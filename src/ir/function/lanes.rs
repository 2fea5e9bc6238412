//! Where the lanes of a rearranged vector come from.

use super::Function;
use crate::ir::{Definition, Scalar, Type, ValueId, VectorInstruction, VectorOp};

/// Where a lane of a result comes from: the index of an operand, and of a lane within it. `None`
/// means that the lane is poison.
pub type LaneSource = Option<(usize, usize)>;

impl Function {
    /// For an instruction that only moves lanes by constant amounts, such as `shufflevector`, where
    /// each lane of the result comes from. Returns `None` for any other instruction.
    pub fn lane_sources(
        &self,
        id: ValueId,
        instruction: &VectorInstruction,
    ) -> Option<Vec<LaneSource>> {
        let ty = &self.values[id].ty;
        let type_of = |operand: usize| &self.values[instruction.operands[operand]].ty;
        let last: &[Scalar] = match &self.values[*instruction.operands.last()?].definition {
            Definition::Constant(lanes) => lanes,
            _ => &[],
        };
        let as_index = |lane: &Scalar| usize::try_from(lane.int()?).ok();
        let count = ty.lane_count();
        let length = type_of(0).lane_count();
        let immediate = last
            .first()
            .and_then(as_index)
            .unwrap_or(0)
            .min(u32::MAX as usize);
        let start_of = |part: &Type| {
            if part.is_scalable() {
                immediate * self.platform.vscale as usize
            } else {
                immediate
            }
        };
        let lanes_of = |operand: usize| {
            (0..type_of(operand).lane_count()).map(move |lane| Some((operand, lane)))
        };
        let both = || lanes_of(0).chain(lanes_of(1));
        let sources: Vec<LaneSource> = match instruction.op {
            VectorOp::Shuffle => last
                .iter()
                .map(|lane| as_index(lane).map(|index| (index / length, index % length)))
                .collect(),
            VectorOp::Reverse => lanes_of(0).rev().collect(),
            VectorOp::SpliceLeft => both().skip(immediate).take(count).collect(),
            VectorOp::SpliceRight => both()
                .skip(length.saturating_sub(immediate))
                .take(count)
                .collect(),
            VectorOp::Interleave(factor) => (0..length)
                .flat_map(|lane| (0..factor.into()).map(move |operand| Some((operand, lane))))
                .collect(),
            VectorOp::Deinterleave(factor) => (0..factor.into())
                .flat_map(|first| lanes_of(0).skip(first).step_by(factor.into()))
                .collect(),
            VectorOp::ExtractPart => lanes_of(0).skip(start_of(ty)).take(count).collect(),
            VectorOp::InsertPart => {
                let start = start_of(type_of(1));
                let end = start + type_of(1).lane_count();
                if end <= length {
                    let before = lanes_of(0).take(start);
                    let after = lanes_of(0).skip(end);
                    before.chain(lanes_of(1)).chain(after).collect()
                } else {
                    Vec::new()
                }
            }
            _ => return None,
        };
        // Lanes are missing if a subvector lies partly outside the vector, as it may for
        // `llvm.vector.extract`. The whole result is then poison.
        Some(if sources.len() == count {
            sources
        } else {
            vec![None; count]
        })
    }
}
