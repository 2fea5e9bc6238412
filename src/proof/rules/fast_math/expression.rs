//! Reads one lane of a float value as a tree of operations over values of the source.

use crate::ir::{
    Compute, Definition, Flag, Flags, Format, Function, Mode, Op, Rounding, Type, ValueId, VectorOp,
};
use crate::solver::terms::{FloatLayout, exact::Magnitude};
use dashu_int::{IBig, Sign, UBig, ops::BitTest};
use dashu_ratio::RBig;
use rustc_hash::{FxHashMap, FxHashSet};

/// The most nodes in a tree.
const MAX_NODES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Domain {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leaf {
    pub value: ValueId,
    pub lane: usize,
    pub domain: Domain,
    /// Sets apart the uses of a value that may be undef.
    pub read: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Leaf(Leaf),
    Zero {
        is_negative: bool,
    },
    /// A finite number that is not zero.
    Constant(RBig),
    Operation(Operation),
}

/// `llvm.powi` is read as `llvm.pow`, and `fpext` as nothing but its flags.
#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub op: Op,
    pub flags: Flags,
    pub format: Format,
    pub operands: Vec<Expression>,
}

impl Operation {
    pub fn rounds(&self) -> bool {
        !matches!(self.op, Op::FNeg | Op::FAbs | Op::FPExt | Op::FPTrunc)
    }

    pub fn is_function(&self) -> bool {
        self.op == Op::Sqrt || self.op.is_uninterpreted()
    }
}

/// Whether a tree can have this instruction as a node, or look through it.
pub fn is_operation(compute: &Compute) -> bool {
    use Op::*;
    let is_known = matches!(
        compute.op,
        FAdd | FSub
            | FMul
            | FDiv
            | Fma
            | FMulAdd
            | Sqrt
            | LdExp
            | FNeg
            | FAbs
            | FPExt
            | FPTrunc
            | SIToFP
            | UIToFP
            | SExt
            | ZExt
    );
    (is_known || compute.op.is_uninterpreted())
        && matches!(compute.mode, Mode::Lanes | Mode::Reduced)
        && compute.rounding == Rounding::default()
}

impl Expression {
    /// It goes through the operations that have `flag` or round nothing, and stops at `leaves`.
    pub fn of_source(
        source: &Function,
        root: ValueId,
        lane: usize,
        leaves: &FxHashSet<ValueId>,
        flag: Flag,
    ) -> Option<Expression> {
        let leaf_for = |id: ValueId| leaves.contains(&id).then_some(id);
        let mut reader = Reader {
            function: source,
            leaf_for: &leaf_for,
            flag: Some(flag),
            room: MAX_NODES,
        };
        match &source.values[root].definition {
            // To compute a function in a narrower format is to approximate it.
            Definition::Compute(compute) if compute.op == Op::FPTrunc && flag == Flag::Afn => {
                reader.operation(root, compute, lane)
            }
            _ => reader.float(root, lane),
        }
    }

    /// `None` unless it reaches nothing but `leaves` and constants.
    pub fn of_target(
        target: &Function,
        root: ValueId,
        lane: usize,
        leaves: &FxHashMap<ValueId, ValueId>,
    ) -> Option<Expression> {
        let leaf_for = |id: ValueId| leaves.get(&id).copied();
        Reader {
            function: target,
            leaf_for: &leaf_for,
            flag: None,
            room: MAX_NODES,
        }
        .float(root, lane)
    }

    /// Each node, before its operands.
    pub fn nodes(&self) -> Vec<&Expression> {
        let operands = match self {
            Expression::Operation(operation) => &operation.operands[..],
            _ => &[],
        };
        [self]
            .into_iter()
            .chain(operands.iter().flat_map(Expression::nodes))
            .collect()
    }

    pub fn operations(&self) -> Vec<&Operation> {
        let nodes = self.nodes().into_iter();
        nodes
            .filter_map(|node| {
                if let Expression::Operation(it) = node {
                    Some(it)
                } else {
                    None
                }
            })
            .collect()
    }

    /// Each use of a leaf.
    pub fn leaves(&self) -> Vec<Leaf> {
        let nodes = self.nodes().into_iter();
        nodes
            .filter_map(|node| {
                if let Expression::Leaf(it) = node {
                    Some(*it)
                } else {
                    None
                }
            })
            .collect()
    }

    pub fn leaves_mut(&mut self) -> Vec<&mut Leaf> {
        match self {
            Expression::Leaf(leaf) => vec![leaf],
            Expression::Operation(operation) => operation
                .operands
                .iter_mut()
                .flat_map(Expression::leaves_mut)
                .collect(),
            _ => Vec::new(),
        }
    }
}

struct Reader<'r> {
    function: &'r Function,
    leaf_for: &'r dyn Fn(ValueId) -> Option<ValueId>,
    /// For the source, the flag that an operation needs. Any other value of the source is a leaf.
    flag: Option<Flag>,
    room: usize,
}

impl Reader<'_> {
    fn leaf(&self, id: ValueId, lane: usize, domain: Domain) -> Option<Expression> {
        let value = (self.leaf_for)(id).or(self.flag.map(|_| id))?;
        Some(Expression::Leaf(Leaf {
            value,
            lane,
            domain,
            read: 0,
        }))
    }

    fn float(&mut self, id: ValueId, lane: usize) -> Option<Expression> {
        self.room = self.room.checked_sub(1)?;
        let value = &self.function.values[id];
        match &value.definition {
            _ if (self.leaf_for)(id).is_some() => {}
            Definition::Constant(lanes) => return constant(value.ty.format()?, lanes[lane].int()?),
            Definition::Vector(_) if let Some((from, lane)) = self.origin_of_lane(id, lane) => {
                return self.float(from, lane);
            }
            Definition::Compute(compute) if is_operation(compute) => {
                let operand = compute.operands[0];
                let is_exact = |magnitude_bits: u32| {
                    value
                        .ty
                        .format()
                        .is_some_and(|it| magnitude_bits <= it.precision())
                };
                match compute.op {
                    Op::SIToFP if is_exact(self.function.width(operand) - 1) => {
                        return self.integer(operand, lane, Domain::Signed);
                    }
                    Op::UIToFP if is_exact(self.function.width(operand)) => {
                        return self.integer(operand, lane, Domain::Unsigned);
                    }
                    Op::SIToFP | Op::UIToFP | Op::FPTrunc => {}
                    Op::FNeg | Op::FAbs | Op::FPExt => return self.operation(id, compute, lane),
                    _ if self.flag.is_none_or(|flag| compute.flags.has(flag)) => {
                        return self.operation(id, compute, lane);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        self.leaf(id, lane, Domain::Float)
    }

    fn operation(&mut self, id: ValueId, compute: &Compute, lane: usize) -> Option<Expression> {
        let (flags, format) = (compute.flags, self.function.values[id].ty.format()?);
        let op = if compute.op == Op::PowI {
            Op::Pow
        } else {
            compute.op
        };
        let node = |operands: Vec<Expression>| {
            Expression::Operation(Operation {
                op,
                flags,
                format,
                operands,
            })
        };
        let mut operands = Vec::new();
        for &operand in &compute.operands {
            let ty = &self.function.values[operand].ty;
            let lanes = match compute.mode {
                Mode::Reduced => 0..ty.lane_count(),
                _ if ty.is_vector() => lane..lane + 1,
                _ => 0..1,
            };
            for lane in lanes {
                operands.push(match ty.element() {
                    Type::Int(_) => self.integer(operand, lane, Domain::Signed)?,
                    _ => self.float(operand, lane)?,
                });
            }
        }
        match compute.mode {
            Mode::Reduced => operands
                .into_iter()
                .reduce(|total, next| node(vec![total, next])),
            _ => Some(node(operands)),
        }
    }

    /// An integer as a number, without the extensions that keep that number.
    fn integer(&mut self, id: ValueId, lane: usize, domain: Domain) -> Option<Expression> {
        self.room = self.room.checked_sub(1)?;
        match &self.function.values[id].definition {
            _ if (self.leaf_for)(id).is_some() => self.leaf(id, lane, domain),
            Definition::Constant(lanes) => {
                let (bits, width) = (lanes[lane].int()?, self.function.width(id) as usize);
                let number = IBig::from(bits.clone())
                    - (IBig::from(domain == Domain::Signed && bits.bit(width - 1)) << width);
                Some(if number.is_zero() {
                    Expression::Zero { is_negative: false }
                } else {
                    Expression::Constant(number.into())
                })
            }
            Definition::Compute(compute)
                if compute.mode == Mode::Lanes && compute.op == Op::ZExt =>
            {
                self.integer(compute.operands[0], lane, Domain::Unsigned)
            }
            Definition::Compute(compute)
                if compute.mode == Mode::Lanes
                    && compute.op == Op::SExt
                    && domain == Domain::Signed =>
            {
                self.integer(compute.operands[0], lane, domain)
            }
            _ => self.leaf(id, lane, domain),
        }
    }

    /// The value and the lane that an instruction on vectors moves to `lane`.
    fn origin_of_lane(&self, id: ValueId, lane: usize) -> Option<(ValueId, usize)> {
        let Definition::Vector(vector) = &self.function.values[id].definition else {
            return None;
        };
        let operands = &vector.operands;
        let index = || {
            let index = self.function.literal(*operands.last()?)? as usize;
            (index < self.function.values[operands[0]].ty.lane_count()).then_some(index)
        };
        match vector.op {
            VectorOp::ExtractElement => Some((operands[0], index()?)),
            VectorOp::InsertElement if index()? == lane => Some((operands[1], 0)),
            VectorOp::InsertElement => Some((operands[0], lane)),
            _ => self.function.lane_sources(id, vector)?[lane]
                .map(|(operand, lane)| (operands[operand], lane)),
        }
    }
}

/// `None` for an infinity or a NaN.
fn constant(format: Format, bits: &UBig) -> Option<Expression> {
    let mut bits = bits.clone();
    if format == Format::X87 {
        let (high, low) = (&bits >> 64, &bits & UBig::from(u64::MAX >> 1));
        let has_exponent = !(&high & UBig::from(0x7FFFu16)).is_zero();
        (has_exponent == bits.bit(63)).then_some(())?;
        bits = high << 63 | low;
    }
    match FloatLayout::from(format).decode(&bits) {
        (is_negative, Magnitude::Zero) => Some(Expression::Zero { is_negative }),
        (is_negative, Magnitude::Finite(digits, scale)) => {
            let numerator = Sign::from(is_negative) * IBig::from(digits << scale.max(0) as usize);
            Some(Expression::Constant(RBig::from_parts(
                numerator,
                UBig::ONE << (-scale).max(0) as usize,
            )))
        }
        _ => None,
    }
}
