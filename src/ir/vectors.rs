//! The ways in which an instruction can treat a vector other than lane by lane: names and shapes, not meanings.

use super::{CallSite, Op, ValueId};

/// An instruction or intrinsic that moves lanes about, or makes them from their positions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VectorInstruction {
    pub op: VectorOp,
    /// The mask of a shuffle is its last.
    pub operands: Vec<ValueId>,
    /// Present on intrinsics only.
    pub site: Option<Box<CallSite>>,
}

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
    /// Of so many vectors.
    Interleave(u8),
    Deinterleave(u8),
    Steps,
    ActiveLanes,
    VScale,
}

/// How a scalar operation is applied to vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// To each lane. An operand that is a scalar serves them all.
    #[default]
    Lanes,
    /// `llvm.vp.*`. The operands end with a mask, unless it is a `select`, and a length.
    Predicated,
    /// `llvm.vp.merge`: a `select` whose operands end with a pivot.
    Merged,
    /// `llvm.vector.reduce.*`, of a vector that may follow a start.
    Reduced,
    /// `llvm.vp.reduce.*`, of a start, a vector, a mask and a length.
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

    /// Whether its last operand says which lanes it takes.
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

    /// The name, without type suffixes, that LLVM's intrinsic for `op` in this mode has if there is one.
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
