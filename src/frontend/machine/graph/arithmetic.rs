//! Applies an operation: folds constants, and keeps sums and addresses in one form.

use super::nodes::{Graph, Kind, Node, mask};
use crate::frontend::machine::object::Place;
use crate::ir::Op;

impl Graph {
    /// An operation whose result has the width of its first operand, or is a comparison.
    pub fn apply(&mut self, op: Op, operands: &[Node]) -> Node {
        let is_comparison = matches!(op, Op::Eq | Op::Ult | Op::Slt);
        let width = if is_comparison {
            1
        } else {
            self.width(operands[0])
        };
        let &[mut first, mut second] = operands else {
            return self.node(Kind::Operation(op), width, operands);
        };
        if let Some(bits) = self.folded(op, first, second) {
            return self.constant(width, bits);
        }
        let is_commutative = matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Eq);
        if is_commutative && self.value(first).is_some() {
            (first, second) = (second, first);
        }
        let simpler = match op {
            Op::Add => self.sum(first, second),
            Op::Sub => self.difference(first, second),
            Op::Mul => match self.value(second) {
                Some(0) => Some(second),
                Some(1) => Some(first),
                _ => None,
            },
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, first, second),
            Op::And | Op::Or | Op::Xor => self.bitwise(op, first, second),
            _ if is_comparison => self.comparison(op, first, second),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.node(Kind::Operation(op), width, &[first, second]))
    }

    fn folded(&self, op: Op, first: Node, second: Node) -> Option<u128> {
        let (a, b) = (self.value(first)?, self.value(second)?);
        let (signed_a, signed_b) = (self.signed_value(first)?, self.signed_value(second)?);
        let amount = u32::try_from(b).ok().filter(|it| *it < self.width(first));
        Some(match op {
            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Shl => amount.map_or(0, |it| a << it),
            Op::LShr => amount.map_or(0, |it| a >> it),
            Op::AShr => (signed_a >> amount.unwrap_or(127)) as u128,
            Op::Eq => (a == b).into(),
            Op::Ult => (a < b).into(),
            Op::Slt => (signed_a < signed_b).into(),
            _ => return None,
        })
    }

    pub fn offset(&mut self, node: Node, offset: i64) -> Node {
        let offset = self.constant(self.width(node), i128::from(offset) as u128);
        self.apply(Op::Add, &[node, offset])
    }

    /// Whether a constant can be added to `node` without a new operation.
    fn absorbs_offset(&self, node: Node) -> bool {
        matches!(
            self.kind(node),
            Kind::Constant(_) | Kind::Address(_) | Kind::Frame(_) | Kind::LinkedPage(_)
        )
    }

    /// A constant or an address goes last in a sum, where the next constant is added to it.
    fn sum(&mut self, first: Node, second: Node) -> Option<Node> {
        for (a, b) in [(first, second), (second, first)] {
            let offset = self.signed_value(b).map(|it| it as i64);
            let kind = match (self.kind(a), self.kind(b), offset) {
                (Kind::Address(place), _, Some(offset)) => Kind::Address(place.plus(offset)),
                (Kind::Frame(start), _, Some(offset))
                    if start
                        .checked_add(offset)
                        .is_some_and(|it| it.unsigned_abs() < 1 << 40) =>
                {
                    Kind::Frame(start + offset)
                }
                (Kind::LinkedPage(page), _, Some(offset)) => {
                    Kind::Address(Place::internal(page.wrapping_add_signed(offset)))
                }
                (Kind::Page(page), Kind::Low12(its_page, place), _) if page == its_page => {
                    Kind::Address(place)
                }
                // The offset of a thread-local variable is its address less the start of its block.
                (Kind::ThreadPointer | Kind::ModuleBlock, ..) => match self.without_summand(b, a) {
                    Some(rest) => return Some(rest),
                    None => continue,
                },
                _ => continue,
            };
            return Some(self.leaf(kind));
        }
        if self.value(second) == Some(0) {
            return Some(first);
        } else if self.absorbs_offset(first) && !self.absorbs_offset(second) {
            return Some(self.apply(Op::Add, &[second, first]));
        }
        for (a, b) in [(first, second), (second, first)] {
            if let Some([minuend, subtrahend]) = self.matching(Op::Sub, b)
                && matches!(
                    self.kind(subtrahend),
                    Kind::ThreadPointer | Kind::ModuleBlock
                )
                && self.value(a).is_some()
            {
                let moved = self.apply(Op::Add, &[minuend, a]);
                return Some(self.apply(Op::Sub, &[moved, subtrahend]));
            }
        }
        let [inner, last] = self.matching(Op::Add, first)?;
        let is_constant = [last, second].map(|it| self.value(it).is_some());
        if self.absorbs_offset(last) && self.absorbs_offset(second) && is_constant.contains(&true) {
            let last = self.apply(Op::Add, &[last, second]);
            return Some(self.apply(Op::Add, &[inner, last]));
        }
        None
    }

    /// `sum + base`, if `sum` has `base` subtracted from one of its first summands.
    fn without_summand(&mut self, sum: Node, base: Node) -> Option<Node> {
        let minuend = |this: &Self, node: Node| {
            this.matching(Op::Sub, node)
                .filter(|[_, it]| *it == base)
                .map(|[it, _]| it)
        };
        if let Some(only) = minuend(self, sum) {
            return Some(only);
        }
        let [a, b] = self.matching(Op::Add, sum)?;
        let (address, rest) = minuend(self, a)
            .zip(Some(b))
            .or(minuend(self, b).zip(Some(a)))?;
        Some(self.apply(Op::Add, &[rest, address]))
    }

    fn difference(&mut self, first: Node, second: Node) -> Option<Node> {
        let width = self.width(first);
        match (self.kind(first), self.kind(second)) {
            _ if first == second => Some(self.constant(width, 0)),
            (_, Kind::Constant(bits)) => {
                let negated = self.constant(width, bits.wrapping_neg());
                Some(self.apply(Op::Add, &[first, negated]))
            }
            (Kind::Constant(0), _)
                if let bit = self.unextended(second)
                    && self.width(bit) == 1 =>
            {
                Some(self.extend(bit, width, true))
            }
            _ => None,
        }
    }

    fn shift(&mut self, op: Op, node: Node, amount: Node) -> Option<Node> {
        let width = self.width(node);
        let amount = self.value(amount)?.min(width.into()) as u32;
        if amount == 0 {
            return Some(node);
        } else if op == Op::AShr && amount + 1 >= width {
            let sign = self.slice(node, width - 1, 1);
            return Some(self.extend(sign, width, true));
        } else if amount == width {
            return Some(self.constant(width, 0));
        }
        // A shift may push out the junk that a register holds beside a narrow value.
        let kept = width - amount;
        let start = if op == Op::Shl { 0 } else { amount };
        let loses_a_piece = |boundary: &u32| {
            if op == Op::Shl {
                *boundary >= kept
            } else {
                *boundary <= amount
            }
        };
        let has_pieces = self.kind(node) == Kind::Concat && self.unextended(node) == node;
        if !has_pieces || !self.boundaries(node).iter().any(loses_a_piece) {
            return None;
        }
        let rest = self.slice(node, start, kept);
        Some(match op {
            Op::Shl => {
                let zeros = self.constant(amount, 0);
                self.concat(&[zeros, rest])
            }
            _ => self.extend(rest, width, op == Op::AShr),
        })
    }

    /// The value of `node`, given that of some nodes in it. `None` if that leaves it open.
    pub fn evaluate(
        &mut self,
        node: Node,
        known: &dyn Fn(&Graph, Node) -> Option<u128>,
    ) -> Option<u128> {
        let constant = self.substituted(node, known, 16)?;
        self.value(constant)
    }

    fn substituted(
        &mut self,
        node: Node,
        known: &dyn Fn(&Graph, Node) -> Option<u128>,
        depth: u32,
    ) -> Option<Node> {
        let width = self.width(node);
        if let Some(bits) = known(self, node).or(self.value(node)) {
            return Some(self.constant(width, bits & mask(width.min(128))));
        }
        let operands = self
            .operands(node)
            .into_iter()
            .map(|it| self.substituted(it, known, depth.checked_sub(1)?));
        let operands: Vec<Node> = operands.collect::<Option<_>>()?;
        match self.kind(node) {
            Kind::Operation(op) if operands.len() == 2 => Some(self.apply(op, &operands)),
            Kind::Slice(low) => Some(self.slice(operands[0], low, width)),
            Kind::Concat => Some(self.concat(&operands)),
            Kind::SignExtend => Some(self.extend(operands[0], width, true)),
            _ => None,
        }
    }
}
