//! Enumerates small expressions by size. Of those that agree on all the given points, only the
//! first is kept.

use super::expression::{Constant, Node, signed};
use super::{Column, Expression, Points, Rows};
use crate::ir::{Function, Op, Type};
use crate::runtime::budget::{Budget, Exhausted};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::{hash::BuildHasher, rc::Rc};

const UNARY: [Op; 4] = [Op::TrailingZeros, Op::LeadingZeros, Op::CountOnes, Op::Abs];
const BINARY: [Op; 15] = {
    use Op::*;
    [
        Add, Sub, And, Or, Xor, Shl, LShr, AShr, Mul, UDiv, URem, SDiv, SRem, UMin, UMax,
    ]
};
const MOST_NUMBERS: usize = 4;

/// An expression, with its value on each point.
pub struct Entry {
    pub expression: Rc<Expression>,
    pub column: Column,
}

/// The leaves of expressions.
#[derive(Clone)]
pub struct Vocabulary {
    /// The width of each variable in the pair as given.
    pub widths: Rc<[u32]>,
    /// Constants from the pair, each after its [`Expression::class`].
    numbers: Vec<(usize, i64)>,
}

impl Vocabulary {
    /// Takes the first few constants of the functions, besides 0, 1 and -1.
    pub fn new(widths: Rc<[u32]>, functions: [&Function; 2]) -> Vocabulary {
        let number = |(ty, scalar): (&Type, crate::ir::Scalar)| {
            let class = widths.iter().position(|width| Type::Int(*width) == *ty)?;
            let number = signed(scalar.int()?.try_into().ok()?, widths[class]);
            (number.unsigned_abs() > 1).then_some((class, number))
        };
        let numbers: indexmap::IndexSet<(usize, i64)> = functions
            .into_iter()
            .flat_map(Function::constants)
            .filter_map(number)
            .collect();
        Vocabulary {
            numbers: numbers.into_iter().take(MOST_NUMBERS).collect(),
            widths,
        }
    }

    pub fn class_of(&self, width: u32) -> Option<usize> {
        self.widths.iter().position(|known| *known == width)
    }

    fn classes(&self) -> impl Iterator<Item = usize> {
        (0..self.widths.len()).filter(|at| self.class_of(self.widths[*at]) == Some(*at))
    }

    fn leaves(&self) -> impl Iterator<Item = Expression> {
        use Constant::*;
        let class = |width: &u32| self.class_of(*width).unwrap_or_default();
        let variables = self
            .widths
            .iter()
            .zip(0..)
            .map(move |(width, at)| (class(width), Node::Variable(at)));
        let usual = [
            Number(0),
            Number(1),
            Number(-1),
            Width,
            LastBit,
            SignedMin,
            SignedMax,
        ];
        let usual = self
            .classes()
            .flat_map(move |class| usual.map(|constant| (class, Node::Constant(constant))));
        let numbers = self
            .numbers
            .iter()
            .map(|(class, number)| (*class, Node::Constant(Number(*number))));
        variables
            .chain(usual)
            .chain(numbers)
            .map(|(class, node)| Expression { node, class })
    }

    /// Every expression that applies one unary operator or cast to `operand`.
    fn unary(&self, operand: &Rc<Expression>) -> impl Iterator<Item = Expression> {
        // `~-x` is `x - 1`, which is as short and easier to read.
        let is_negated = matches!(operand.node, Node::Not(_) | Node::Negation(_));
        let mut plain = Vec::new();
        if !is_negated {
            plain.extend([Node::Not(operand.clone()), Node::Negation(operand.clone())]);
        }
        plain.extend(UNARY.map(|op| Node::Unary(op, operand.clone())));
        let casts = self.classes().flat_map(|class| {
            let ops: &[Op] = match self.widths[class].cmp(&self.widths[operand.class]) {
                std::cmp::Ordering::Less => &[Op::Trunc],
                std::cmp::Ordering::Equal => &[],
                std::cmp::Ordering::Greater => &[Op::ZExt, Op::SExt],
            };
            ops.iter().map(move |op| (*op, class))
        });
        let casts = casts.map(|(op, class)| Expression {
            node: Node::Unary(op, operand.clone()),
            class,
        });
        plain
            .into_iter()
            .map(|node| Expression {
                node,
                class: operand.class,
            })
            .chain(casts)
    }

    /// Returns a list of expressions for each number of nodes from 1 to `largest`, the cheapest
    /// first. Each has a value on the `needed` rows. Of the largest, only the `wanted` are kept.
    pub fn expressions(
        &self,
        points: &Points,
        (largest, needed): (usize, Rows),
        wanted: impl Fn(&Entry) -> bool,
        budget: &Budget,
    ) -> Result<Vec<Vec<Entry>>, Exhausted> {
        let mut sizes: Vec<Vec<Entry>> = Vec::new();
        let mut seen = FxHashSet::default();
        for size in 1..=largest {
            let mut found = Vec::new();
            let mut offer = |expression: Expression, operands: &[&Column]| {
                let entry = Entry {
                    column: expression.applied(operands, points),
                    expression: expression.into(),
                };
                let is_fit = entry.column.undefined & needed == Rows::NONE
                    && (size < largest || wanted(&entry));
                if is_fit
                    && seen.insert(FxBuildHasher.hash_one((entry.expression.class, &entry.column)))
                {
                    found.push(entry);
                }
            };
            if size == 1 {
                for leaf in self.leaves() {
                    offer(leaf, &[]);
                }
            }
            for operand in sizes.last().into_iter().flatten() {
                if operand.expression.is_constant() {
                    continue;
                }
                budget.spend(10)?;
                for expression in self.unary(&operand.expression) {
                    offer(expression, &[&operand.column]);
                }
            }
            for left_size in (1..size - 1).rev() {
                let right_size = size - 1 - left_size;
                let rights = &sizes[right_size - 1];
                for left in &sizes[left_size - 1] {
                    budget.spend(15 * rights.len() as u64)?;
                    let class = left.expression.class;
                    let is_partner = |right: &&Entry| {
                        right.expression.class == class
                            && !(right.expression.is_constant() && left.expression.is_constant())
                    };
                    for right in rights.iter().filter(is_partner) {
                        for op in BINARY {
                            let operands = [left, right].map(|entry| entry.expression.clone());
                            let node = Node::Binary(op, operands);
                            offer(Expression { node, class }, &[&left.column, &right.column]);
                        }
                    }
                }
            }
            found.sort_by_key(|entry| entry.expression.cost());
            sizes.push(found);
        }
        Ok(sizes)
    }
}
