//! Enumerates small expressions by size. Of those that agree on all the given points, only the
//! first is kept.

use super::expression::{Constant, Node, signed};
use super::{Column, Expression, Float, Points, Rows, bias};
use crate::ir::{Compute, Definition, Format, Function, Op, Pair, Type, ValueId};
use crate::runtime::budget::{Budget, Exhausted};
use indexmap::IndexSet;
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
/// The most operations on a path through an expression that is read from a function.
const DEEPEST_READ: usize = 4;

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
    /// The type of each variable.
    types: Vec<Type>,
    /// Constants from the pair, each after its [`Expression::class`].
    numbers: Vec<(usize, i64)>,
    /// The floats that a variable may be compared with, each after its class.
    floats: Vec<(usize, Float)>,
    /// No expression may have one of these as a part, however it is spelled.
    pub banned: Vec<Rc<Expression>>,
}

impl Vocabulary {
    /// The variables are the parameters at these indices. Takes the first few constants of the
    /// pair, besides 0, 1 and -1.
    pub fn new(pair: &Pair, variables: &[usize]) -> Vocabulary {
        let source = &pair.source;
        let ty = |at: &usize| source.values[source.parameters[*at].value].ty.clone();
        let types: Vec<Type> = variables.iter().map(ty).collect();
        let mut numbers = IndexSet::new();
        let mut floats = IndexSet::new();
        for (ty, scalar) in pair.functions().into_iter().flat_map(Function::constants) {
            let class = types.iter().position(|known| known == ty);
            let bits = scalar.int().and_then(|bits| u128::try_from(bits).ok());
            let Some((class, bits)) = class.zip(bits) else {
                continue;
            };
            if let Some(format) = ty.format() {
                let float = Float::of(format, bits);
                if float.bits() == bits && float.rank().is_some_and(|rank| rank != 0) {
                    floats.insert((class, float));
                }
            } else if let number = signed(bits as u64, ty.width())
                && number.unsigned_abs() > 1
            {
                numbers.insert((class, number));
            }
        }
        let mut usual = IndexSet::new();
        for ty in &types {
            let class = types.iter().position(|known| known == ty);
            if let Some((class, format)) = class.zip(ty.format()) {
                // From the first power on every float is integral, and twice the second overflows.
                let [one, integral, greatest] = [0, format.precision() as i32 - 1, bias(format)]
                    .map(|exponent| Float::normal(format, exponent, 0));
                let all = [Float::of(format, 0), one, one.negated(), integral, greatest];
                usual.extend(all.map(|float| (class, float)));
            }
        }
        usual.extend(floats.into_iter().take(MOST_NUMBERS));
        Vocabulary {
            widths: types.iter().map(Type::width).collect(),
            types,
            numbers: numbers.into_iter().take(MOST_NUMBERS).collect(),
            floats: usual.into_iter().collect(),
            banned: Vec::new(),
        }
    }

    /// The class of the integers of this width.
    pub fn class_of(&self, width: u32) -> Option<usize> {
        self.types
            .iter()
            .position(|known| *known == Type::Int(width))
    }

    /// The format of a variable or of a class, if it is one of floats.
    pub fn format(&self, at: usize) -> Option<Format> {
        self.types[at].format()
    }

    /// The classes of integers.
    fn classes(&self) -> impl Iterator<Item = usize> {
        (0..self.widths.len()).filter(|at| self.class_of(self.widths[*at]) == Some(*at))
    }

    /// The floats that a variable of this format may be compared with.
    pub fn float_constants(&self, format: Format) -> impl Iterator<Item = Float> {
        let all = self.floats.iter().map(|(_, float)| *float);
        all.filter(move |float| float.format == format)
    }

    /// The expressions of floats: the variables, each also with its sign changed, and constants.
    pub fn float_expressions(&self, points: &Points) -> Vec<Entry> {
        let mut all = Vec::new();
        for (at, ty) in self.types.iter().enumerate() {
            let class = self.types.iter().position(|known| known == ty);
            if let Some((class, format)) = class.zip(ty.format()) {
                let node = Node::Variable(at);
                let variable = Rc::new(Expression {
                    node: node.clone(),
                    class,
                });
                let signs = [Op::FAbs, Op::FNeg].map(|op| Node::Sign(op, format, variable.clone()));
                all.extend(
                    [node]
                        .into_iter()
                        .chain(signs)
                        .map(|node| Expression { node, class }),
                );
            }
        }
        all.extend(self.floats.iter().map(|&(class, float)| Expression {
            node: Node::Constant(Constant::Float(float)),
            class,
        }));
        let entry = |expression: Expression| Entry {
            column: expression.evaluate(points),
            expression: expression.into(),
        };
        all.into_iter().map(entry).collect()
    }

    /// The integer `id` of a function as an expression without flags, if it is a small one.
    /// `variables` are the indices of the variables among the parameters.
    pub fn expression_of(
        &self,
        function: &Function,
        variables: &[usize],
        id: ValueId,
    ) -> Option<Rc<Expression>> {
        self.read(function, variables, id, DEEPEST_READ)
    }

    fn read(
        &self,
        function: &Function,
        variables: &[usize],
        id: ValueId,
        depth: usize,
    ) -> Option<Rc<Expression>> {
        let Type::Int(width) = function.values[id].ty else {
            return None;
        };
        let operand = |id: ValueId| self.read(function, variables, id, depth.checked_sub(1)?);
        let node = match &function.values[id].definition {
            Definition::Argument => {
                let is_it = |at: &usize| function.parameters[*at].value == id;
                Node::Variable(variables.iter().position(is_it)?)
            }
            Definition::Constant(_) => {
                Node::Constant(Constant::Number(function.signed_literal(id)?))
            }
            Definition::Compute(Compute { op, operands, .. }) if BINARY.contains(op) => {
                Node::Binary(*op, [operand(operands[0])?, operand(*operands.get(1)?)?])
            }
            Definition::Compute(Compute { op, operands, .. })
                if UNARY.contains(op) || matches!(op, Op::ZExt | Op::SExt | Op::Trunc) =>
            {
                Node::Unary(*op, operand(operands[0])?)
            }
            _ => return None,
        };
        let class = self.class_of(width)?;
        Some(Expression { node, class }.into())
    }

    fn leaves(&self) -> impl Iterator<Item = Expression> {
        use Constant::*;
        let variables = (0..self.widths.len())
            .filter(|at| self.format(*at).is_none())
            .filter_map(|at| Some((self.class_of(self.widths[at])?, Node::Variable(at))));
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
            if size == 1 {
                let banned = self.banned.iter();
                seen.extend(
                    banned.map(|it| FxBuildHasher.hash_one((it.class, &it.evaluate(points)))),
                );
            }
        }
        Ok(sizes)
    }
}
