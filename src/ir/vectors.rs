//! Instructions that move or combine the lanes of vectors.

use super::{CallSite, Op, ValueId};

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
