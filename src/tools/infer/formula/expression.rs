//! Expressions, with their values, their costs and their text. One on integers has a meaning at
//! every width.

use super::{Float, Rows};
use crate::ir::{Format, Op};
use std::rc::Rc;

/// A value and a width for each variable. The value of a float is [`Float::packed`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Point {
    pub values: Vec<u64>,
    pub widths: Rc<[u32]>,
}

/// Up to [`MOST_ROWS`](super::MOST_ROWS) points, indexed by variable and then by row.
pub struct Points {
    pub values: Vec<Vec<u64>>,
    pub widths: Vec<Vec<u32>>,
}

/// An expression's value on each point. Where a shift is too far or a division has UB, the row is
/// in `undefined` and its bits are 0.
#[derive(Clone, Hash)]
pub struct Column {
    pub bits: Vec<u64>,
    pub undefined: Rows,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Constant {
    Number(i64),
    Width,
    /// `width - 1`
    LastBit,
    SignedMin,
    SignedMax,
    Float(Float),
}

#[derive(Clone)]
pub enum Node {
    Variable(usize),
    Constant(Constant),
    Not(Rc<Expression>),
    Negation(Rc<Expression>),
    Unary(Op, Rc<Expression>),
    Binary(Op, [Rc<Expression>; 2]),
    /// `fabs` or `fneg`.
    Sign(Op, Format, Rc<Expression>),
}

#[derive(Clone)]
pub struct Expression {
    pub node: Node,
    /// Its type, given as the index of the first variable that has that type.
    pub class: usize,
}

pub fn ones(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

pub fn signed(bits: u64, width: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

impl Points {
    pub fn of<'p>(variables: usize, all: impl Iterator<Item = &'p Point> + Clone) -> Points {
        Points {
            values: (0..variables)
                .map(|at| all.clone().map(|point| point.values[at]).collect())
                .collect(),
            widths: (0..variables)
                .map(|at| all.clone().map(|point| point.widths[at]).collect())
                .collect(),
        }
    }
}

impl Constant {
    pub fn number(self, width: u32) -> dashu_int::IBig {
        let sign = || dashu_int::IBig::ONE << (width as usize - 1);
        match self {
            Constant::Number(number) => number.into(),
            Constant::Width => width.into(),
            Constant::LastBit => (width - 1).into(),
            Constant::SignedMin => -sign(),
            Constant::SignedMax => sign() - 1,
            Constant::Float(float) => float.bits().into(),
        }
    }

    fn text(self) -> String {
        match self {
            Constant::Number(number) => return number.to_string(),
            Constant::Float(float) => return float.format.decimal_text(float.bits()),
            Constant::Width => "width",
            Constant::LastBit => "(width - 1)",
            Constant::SignedMin => "INT_MIN",
            Constant::SignedMax => "INT_MAX",
        }
        .into()
    }
}

/// Applies `work` to the operands and the width of each row. `None` makes the row undefined.
fn map_rows(
    operands: [&Column; 2],
    widths: &[u32],
    work: impl Fn(u64, u64, u32) -> Option<u64>,
) -> Column {
    let mut bits = Vec::with_capacity(widths.len());
    let rows = operands[0].bits.iter().zip(&operands[1].bits).zip(widths);
    let undefined = Rows::of(rows.map(|((a, b), width)| {
        let result = work(*a, *b, *width);
        bits.push(result.unwrap_or(0));
        result.is_none()
    }));
    Column {
        bits,
        undefined: undefined | operands[0].undefined | operands[1].undefined,
    }
}

impl Expression {
    /// The variable with this index, as its own class.
    pub fn variable(at: usize) -> Rc<Expression> {
        Rc::new(Expression {
            node: Node::Variable(at),
            class: at,
        })
    }

    pub fn operands(&self) -> &[Rc<Expression>] {
        match &self.node {
            Node::Variable(_) | Node::Constant(_) => &[],
            Node::Not(operand)
            | Node::Negation(operand)
            | Node::Unary(_, operand)
            | Node::Sign(_, _, operand) => std::slice::from_ref(operand),
            Node::Binary(_, both) => both,
        }
    }

    /// For a quotient or a remainder, the four of the same operands, each of which says much the
    /// same.
    pub fn divisions(&self) -> Vec<Rc<Expression>> {
        const DIVISIONS: [Op; 4] = [Op::UDiv, Op::SDiv, Op::URem, Op::SRem];
        let Node::Binary(op, operands) = &self.node else {
            return Vec::new();
        };
        let division = |op: Op| Expression {
            node: Node::Binary(op, operands.clone()),
            class: self.class,
        };
        let all = DIVISIONS.into_iter().filter(|_| DIVISIONS.contains(op));
        all.map(|op| division(op).into()).collect()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.node, Node::Constant(_))
    }

    /// How hard it is to read. A number taken from the pair costs more than 0, 1, -1 or `width`.
    pub fn cost(&self) -> u32 {
        let node_cost = match self.node {
            Node::Constant(Constant::Number(number)) if number.unsigned_abs() > 1 => 3,
            Node::Constant(Constant::Float(float))
                if ![0, float.format.one()].contains(&float.absolute().bits()) =>
            {
                3
            }
            Node::Variable(_) | Node::Constant(_) => 2,
            Node::Binary(
                Op::Mul | Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::UMin | Op::UMax,
                _,
            ) => 4,
            _ => 3,
        };
        node_cost
            + self
                .operands()
                .iter()
                .map(|operand| operand.cost())
                .sum::<u32>()
    }

    pub fn evaluate(&self, points: &Points) -> Column {
        let operands: Vec<Column> = self
            .operands()
            .iter()
            .map(|operand| operand.evaluate(points))
            .collect();
        self.applied(&operands.iter().collect::<Vec<&Column>>(), points)
    }

    /// Evaluates the top node, given the values of its operands.
    pub fn applied(&self, operands: &[&Column], points: &Points) -> Column {
        let result_widths = &points.widths[self.class];
        let undefined = Rows::NONE;
        let op = match self.node {
            Node::Variable(at) => {
                return Column {
                    bits: points.values[at].clone(),
                    undefined,
                };
            }
            Node::Constant(Constant::Float(float)) => {
                let bits = vec![float.packed; result_widths.len()];
                return Column { bits, undefined };
            }
            Node::Sign(op, format, _) => {
                let change = if op == Op::FAbs {
                    Float::absolute
                } else {
                    Float::negated
                };
                return map_rows([operands[0]; 2], result_widths, |packed, _, _| {
                    Some(change(Float { format, packed }).packed)
                });
            }
            Node::Constant(constant) => {
                let bits = |run: &[u32]| {
                    let number: i128 = constant.number(run[0]).try_into().unwrap_or_default();
                    std::iter::repeat_n(number as u64 & ones(run[0]), run.len())
                };
                return Column {
                    bits: result_widths.chunk_by(u32::eq).flat_map(bits).collect(),
                    undefined,
                };
            }
            Node::Not(_) => Op::Xor,
            Node::Negation(_) => Op::Sub,
            Node::Unary(op, _) | Node::Binary(op, _) => op,
        };
        let both = [operands[0], operands[operands.len() - 1]];
        let widths = &points.widths[self.operands()[0].class][..];
        let division = |a: u64, b: u64, w: u32| {
            let a = signed(a, w);
            let b = signed(b, w);
            (b != 0 && (b != -1 || a != signed(1 << (w - 1), w))).then_some((a, b))
        };
        let mut column = match (op, operands.len()) {
            (Op::Xor, 1) => map_rows(both, widths, |a, _, _| Some(!a)),
            (Op::Sub, 1) => map_rows(both, widths, |a, _, _| Some(a.wrapping_neg())),
            (Op::Add, _) => map_rows(both, widths, |a, b, _| Some(a.wrapping_add(b))),
            (Op::Sub, _) => map_rows(both, widths, |a, b, _| Some(a.wrapping_sub(b))),
            (Op::Mul, _) => map_rows(both, widths, |a, b, _| Some(a.wrapping_mul(b))),
            (Op::And, _) => map_rows(both, widths, |a, b, _| Some(a & b)),
            (Op::Or, _) => map_rows(both, widths, |a, b, _| Some(a | b)),
            (Op::Xor, _) => map_rows(both, widths, |a, b, _| Some(a ^ b)),
            (Op::UMin, _) => map_rows(both, widths, |a, b, _| Some(a.min(b))),
            (Op::UMax, _) => map_rows(both, widths, |a, b, _| Some(a.max(b))),
            (Op::Shl, _) => map_rows(both, widths, |a, b, w| (b < w.into()).then(|| a << b)),
            (Op::LShr, _) => map_rows(both, widths, |a, b, w| (b < w.into()).then(|| a >> b)),
            (Op::AShr, _) => map_rows(both, widths, |a, b, w| {
                (b < w.into()).then(|| (signed(a, w) >> b) as u64)
            }),
            (Op::UDiv, _) => map_rows(both, widths, |a, b, _| a.checked_div(b)),
            (Op::URem, _) => map_rows(both, widths, |a, b, _| a.checked_rem(b)),
            (Op::SDiv, _) => map_rows(both, widths, |a, b, w| {
                division(a, b, w).map(|(a, b)| (a / b) as u64)
            }),
            (Op::SRem, _) => map_rows(both, widths, |a, b, w| {
                division(a, b, w).map(|(a, b)| (a % b) as u64)
            }),
            (Op::Abs, _) => map_rows(both, widths, |a, _, w| Some(signed(a, w).unsigned_abs())),
            (Op::CountOnes, _) => map_rows(both, widths, |a, _, _| Some(a.count_ones().into())),
            (Op::LeadingZeros, _) => map_rows(both, widths, |a, _, w| {
                Some((a.leading_zeros() + w - 64).into())
            }),
            (Op::TrailingZeros, _) => map_rows(both, widths, |a, _, w| {
                Some(a.trailing_zeros().min(w).into())
            }),
            (Op::SExt, _) => map_rows(both, widths, |a, _, w| Some(signed(a, w) as u64)),
            (Op::ZExt | Op::Trunc, _) => both[0].clone(),
            _ => unreachable!("{op} is not in the vocabulary"),
        };
        for (bits, width) in column.bits.iter_mut().zip(result_widths) {
            *bits &= ones(*width);
        }
        column
    }

    /// Its text as the operand of an operator: in parentheses if it is infix.
    pub fn operand_text(&self, names: &[String]) -> String {
        let is_infix = matches!(self.node, Node::Binary(op, _) if !op.is_intrinsic());
        if is_infix {
            format!("({})", self.text(names))
        } else {
            self.text(names)
        }
    }

    pub fn text(&self, names: &[String]) -> String {
        let call = |op: Op| {
            let arguments: Vec<String> = self
                .operands()
                .iter()
                .map(|operand| operand.text(names))
                .collect();
            format!(
                "{}({})",
                op.name().trim_start_matches("llvm."),
                arguments.join(", ")
            )
        };
        let (op, [left, right]) = match &self.node {
            Node::Variable(at) => return names[*at].clone(),
            Node::Constant(constant) => return constant.text(),
            Node::Not(operand) => return format!("~{}", operand.operand_text(names)),
            Node::Negation(operand) | Node::Sign(Op::FNeg, _, operand) => {
                return format!("-{}", operand.operand_text(names));
            }
            Node::Unary(op, _) | Node::Sign(op, ..) => return call(*op),
            Node::Binary(op, both) => (*op, both),
        };
        let sign = match op {
            Op::Add => "+",
            Op::Sub => "-",
            Op::Mul => "*",
            Op::And => "&",
            Op::Or => "|",
            Op::Xor => "^",
            Op::Shl => "<<",
            Op::LShr => "u>>",
            Op::AShr => "s>>",
            Op::UDiv => "u/",
            Op::SDiv => "s/",
            Op::URem => "u%",
            Op::SRem => "s%",
            _ => return call(op),
        };
        format!(
            "{} {sign} {}",
            left.operand_text(names),
            right.operand_text(names)
        )
    }
}
