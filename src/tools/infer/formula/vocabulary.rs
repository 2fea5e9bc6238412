//! Every small expression, but only one of those that agree on some points.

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

pub struct Entry {
    pub expression: Rc<Expression>,
    pub column: Column,
}

/// The leaves of expressions.
#[derive(Clone)]
pub struct Vocabulary {
    /// Of each variable, in the pair as given.
    pub widths: Rc<[u32]>,
    /// Each with its class.
    numbers: Vec<(usize, i64)>,
}

impl Vocabulary {
    /// With the first few numbers that these functions have.
    pub fn new(widths: Rc<[u32]>, functions: [&Function; 2]) -> Vocabulary {
        let number = |(ty, own): (&Type, crate::ir::Scalar)| {
            let class = widths.iter().position(|width| Type::Int(*width) == *ty)?;
            Some((class, signed(own.int()?.try_into().ok()?, widths[class])))
                .filter(|(_, own)| own.unsigned_abs() > 1)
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
        self.widths.iter().position(|own| *own == width)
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
            .flat_map(move |class| usual.map(|own| (class, Node::Constant(own))));
        let numbers = self
            .numbers
            .iter()
            .map(|(class, own)| (*class, Node::Constant(Number(*own))));
        variables
            .chain(usual)
            .chain(numbers)
            .map(|(class, node)| Expression { node, class })
    }

    fn of_one(&self, own: &Rc<Expression>) -> impl Iterator<Item = Expression> {
        // `~-x` is `x - 1`, which is as short and easier to read.
        let is_signed: bool = matches!(own.node, Node::Not(_) | Node::Negation(_));
        let plain = [Node::Not(own.clone()), Node::Negation(own.clone())]
            .into_iter()
            .filter(move |_| !is_signed)
            .chain(UNARY.map(|op| Node::Unary(op, own.clone())));
        let casts = self.classes().flat_map(|class| {
            let ops: &[Op] = match self.widths[class].cmp(&self.widths[own.class]) {
                std::cmp::Ordering::Less => &[Op::Trunc],
                std::cmp::Ordering::Equal => &[],
                std::cmp::Ordering::Greater => &[Op::ZExt, Op::SExt],
            };
            ops.iter().map(move |op| (*op, class))
        });
        let casts = casts.map(|(op, class)| Expression {
            node: Node::Unary(op, own.clone()),
            class,
        });
        plain
            .map(|node| Expression {
                node,
                class: own.class,
            })
            .chain(casts)
    }

    /// The expressions of each number of nodes, from 1 to `largest`, that have a value on the `needed` rows. Of the
    /// largest, only those that are `wanted` are kept.
    pub fn expressions(
        &self,
        points: &Points,
        (largest, needed): (usize, Rows),
        wanted: impl Fn(&Entry) -> bool,
        budget: &Budget,
    ) -> Result<Vec<Vec<Entry>>, Exhausted> {
        let (mut sizes, mut seen): (Vec<Vec<Entry>>, FxHashSet<u64>) = Default::default();
        for size in 1..=largest {
            let mut found = Vec::new();
            let mut offer = |expression: Expression, operands: &[&Column]| {
                let entry = Entry {
                    column: expression.applied(operands, points),
                    expression: expression.into(),
                };
                let is_fit = entry.column.undefined & needed == Rows::NONE
                    && (size < largest || wanted(&entry));
                found.extend(
                    (is_fit
                        && seen.insert(
                            FxBuildHasher.hash_one((entry.expression.class, &entry.column)),
                        ))
                    .then_some(entry),
                );
            };
            self.leaves()
                .filter(|_| size == 1)
                .for_each(|own| offer(own, &[]));
            for Entry { expression, column } in sizes
                .last()
                .into_iter()
                .flatten()
                .filter(|own| !own.expression.is_constant())
            {
                budget.spend(10)?;
                self.of_one(expression)
                    .for_each(|own| offer(own, &[column]));
            }
            for (left, others) in (1..size.max(2) - 1).rev().flat_map(|own| {
                sizes[own - 1]
                    .iter()
                    .map(move |left| (left, size - 1 - own))
            }) {
                budget.spend(15 * sizes[others - 1].len() as u64)?;
                let is_partner = |own: &&Entry| {
                    own.expression.class == left.expression.class
                        && !(own.expression.is_constant() && left.expression.is_constant())
                };
                for right in sizes[others - 1].iter().filter(is_partner) {
                    for op in BINARY {
                        let node =
                            Node::Binary(op, [left, right].map(|own| own.expression.clone()));
                        offer(
                            Expression {
                                node,
                                class: left.expression.class,
                            },
                            &[&left.column, &right.column],
                        );
                    }
                }
            }
            found.sort_by_key(|own| own.expression.cost());
            sizes.push(found);
        }
        Ok(sizes)
    }
}
