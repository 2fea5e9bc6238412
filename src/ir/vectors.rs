//! Instructions that move or combine the lanes of vectors.

use super::{CallSite, Definition, Function, Op, Scalar, Type, ValueId};

/// An instruction or intrinsic that rearranges lanes, or computes them from their positions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VectorInstruction {
    pub op: VectorOp,
    /// The mask of a `shufflevector` is the last operand.
    pub operands: Vec<ValueId>,
    /// Present on intrinsics only.
    pub site: Option<Box<CallSite>>,
}

/// The operation of a [`VectorInstruction`]. [`Self::name`] gives LLVM's name for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// A `bitcast` between a vector and a type of another shape.
    Reshape,
    ExtractElement,
    InsertElement,
    Shuffle,
    ExtractPart,
    InsertPart,
    Reverse,
    SpliceLeft,
    SpliceRight,
    /// Interleaves this many vectors.
    Interleave(u8),
    Deinterleave(u8),
    Steps,
    ActiveLanes,
    VScale,
}

/// How a scalar operation is applied to vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Lane by lane. A scalar operand is used for every lane.
    #[default]
    Lanes,
    /// `llvm.vp.*`. The last operands are a mask, which a `select` lacks, and a vector length.
    Predicated,
    /// `llvm.vp.merge`: a `select` whose last operand is a pivot.
    Merged,
    /// `llvm.vector.reduce.*`. The operands are an optional start value and a vector.
    Reduced,
    /// `llvm.vp.reduce.*`. The operands are a start value, a vector, a mask and a vector length.
    PredicatedReduction,
}

impl VectorOp {
    pub fn all() -> impl Iterator<Item = VectorOp> {
        use VectorOp::*;
        [
            Reshape,
            ExtractElement,
            InsertElement,
            Shuffle,
            ExtractPart,
            InsertPart,
            Reverse,
            SpliceLeft,
            SpliceRight,
        ]
        .into_iter()
        .chain([Steps, ActiveLanes, VScale])
        .chain((2..=8).flat_map(|count| [Interleave(count), Deinterleave(count)]))
    }

    /// Whether its last operand is an index, an offset or a shuffle mask.
    pub fn ends_with_place(self) -> bool {
        use VectorOp::*;
        matches!(
            self,
            ExtractElement
                | InsertElement
                | Shuffle
                | ExtractPart
                | InsertPart
                | SpliceLeft
                | SpliceRight
        )
    }

    pub fn name(self) -> String {
        match self {
            VectorOp::Reshape => "bitcast",
            VectorOp::ExtractElement => "extractelement",
            VectorOp::InsertElement => "insertelement",
            VectorOp::Shuffle => "shufflevector",
            VectorOp::ExtractPart => "llvm.vector.extract",
            VectorOp::InsertPart => "llvm.vector.insert",
            VectorOp::Reverse => "llvm.vector.reverse",
            VectorOp::SpliceLeft => "llvm.vector.splice.left",
            VectorOp::SpliceRight => "llvm.vector.splice.right",
            VectorOp::Interleave(count) => return format!("llvm.vector.interleave{count}"),
            VectorOp::Deinterleave(count) => return format!("llvm.vector.deinterleave{count}"),
            VectorOp::Steps => "llvm.stepvector",
            VectorOp::ActiveLanes => "llvm.get.active.lane.mask",
            VectorOp::VScale => "llvm.vscale",
        }
        .into()
    }

    pub fn named(name: &str) -> Option<VectorOp> {
        VectorOp::all().find(|op| op.name() == name)
    }

    pub fn is_intrinsic(self) -> bool {
        !matches!(
            self,
            VectorOp::Reshape
                | VectorOp::ExtractElement
                | VectorOp::InsertElement
                | VectorOp::Shuffle
        )
    }
}

impl Mode {
    pub const ALL: [Mode; 5] = [
        Mode::Lanes,
        Mode::Predicated,
        Mode::Merged,
        Mode::Reduced,
        Mode::PredicatedReduction,
    ];

    pub fn reduces(self) -> bool {
        matches!(self, Mode::Reduced | Mode::PredicatedReduction)
    }

    /// The name, without type suffixes, that an intrinsic for `op` in this mode would have. LLVM
    /// need not define it.
    pub fn intrinsic(self, op: Op) -> Option<String> {
        let stem = match (op, op.predicate()) {
            (Op::FTrunc, _) => "roundtozero",
            (Op::MinNum, _) if self.reduces() => "fmin",
            (Op::MaxNum, _) if self.reduces() => "fmax",
            (Op::Minimum, _) if self.reduces() => "fminimum",
            (Op::Maximum, _) if self.reduces() => "fmaximum",
            (_, Some((opcode, _))) => opcode,
            _ => op.name().trim_start_matches("llvm."),
        };
        match self {
            Mode::Lanes => op.is_intrinsic().then(|| op.name().into()),
            Mode::Predicated => Some(format!("llvm.vp.{stem}")),
            Mode::Merged => (op == Op::Select).then(|| "llvm.vp.merge".into()),
            Mode::Reduced => Some(format!("llvm.vector.reduce.{stem}")),
            Mode::PredicatedReduction => Some(format!("llvm.vp.reduce.{stem}")),
        }
    }
}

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
