//! Slices, concatenations and extensions. These take a register apart, so that only the bits that are
//! used get computed.

use super::nodes::{Graph, Kind, Node};
use crate::ir::Op;
use smallvec::SmallVec;

impl Graph {
    /// The `width` bits of `node` from bit `low` on.
    pub fn slice(&mut self, node: Node, low: u32, width: u32) -> Node {
        if width == self.width(node) {
            return node;
        }
        let key = (node, low, width);
        if let Some(known) = self.slices.get(&key) {
            return *known;
        }
        let simpler =
            stacker::maybe_grow(1 << 16, 1 << 20, || self.simpler_slice(node, low, width));
        let slice = simpler.unwrap_or_else(|| self.node(Kind::Slice(low), width, &[node]));
        self.slices.insert(key, slice);
        slice
    }

    fn simpler_slice(&mut self, node: Node, low: u32, width: u32) -> Option<Node> {
        let whole = self.width(node);
        let operands = self.operands(node);
        let amount = operands
            .get(1)
            .and_then(|it| self.value(*it))
            .map(|it| it as u32);
        Some(match self.kind(node) {
            Kind::Constant(bits) => self.constant(width, bits >> low),
            Kind::Slice(inner) => self.slice(operands[0], inner + low, width),
            Kind::Frame(offset) if low + width <= 4 => self.constant(width, offset as u128 >> low),
            Kind::Concat => {
                let (mut parts, mut start) = (SmallVec::<[Node; 4]>::new(), 0);
                for piece in operands {
                    let end = start + self.width(piece);
                    let (from, to) = (low.max(start), end.min(low + width));
                    if from < to {
                        parts.push(self.slice(piece, from - start, to - from));
                    }
                    start = end;
                }
                self.concat(&parts)
            }
            Kind::SignExtend => self.extended_slice(operands[0], low, width, true),
            Kind::Operation(op @ (Op::LShr | Op::AShr))
                if amount? > 0 && (low > 0 || amount? + width <= whole) =>
            {
                self.extended_slice(operands[0], low + amount?, width, op == Op::AShr)
            }
            Kind::Operation(Op::Shl) if low + width <= amount? => self.constant(width, 0),
            Kind::Operation(Op::Shl) if low >= amount? => {
                self.slice(operands[0], low - amount?, width)
            }
            Kind::Operation(Op::Shl) if low == 0 => {
                let parts = [
                    self.slice(operands[0], 0, width),
                    self.constant(width, amount?.into()),
                ];
                self.apply(Op::Shl, &parts)
            }
            Kind::Operation(op @ (Op::Add | Op::Sub | Op::Mul)) if low == 0 => {
                self.sliced_operation(op, &operands, 0, width)
            }
            // The sign bit stays whole, since it is a comparison.
            Kind::Operation(op @ (Op::And | Op::Or | Op::Xor))
                if low == 0 || whole > 64 || amount.is_some() && width > 1 =>
            {
                self.sliced_operation(op, &operands, low, width)
            }
            Kind::Operation(Op::Select) if low == 0 || whole > 64 => {
                let [then, otherwise] = [1, 2].map(|at| self.slice(operands[at], low, width));
                // A conversion that is out of range is poison in LLVM, so it must stay behind its guard.
                match width {
                    1 => self.node(
                        Kind::Operation(Op::Select),
                        1,
                        &[operands[0], then, otherwise],
                    ),
                    _ => self.select(operands[0], then, otherwise),
                }
            }
            _ => return None,
        })
    }

    /// A slice of `node` that may reach past its top, where it is extended.
    fn extended_slice(&mut self, node: Node, low: u32, width: u32, is_signed: bool) -> Node {
        let whole = self.width(node);
        if low >= whole && !is_signed {
            return self.constant(width, 0);
        }
        let low = low.min(whole - 1);
        let kept = self.slice(node, low, width.min(whole - low));
        self.extend(kept, width, is_signed)
    }

    fn sliced_operation(&mut self, op: Op, operands: &[Node], low: u32, width: u32) -> Node {
        let parts = [0, 1].map(|at| self.slice(operands[at], low, width));
        self.apply(op, &parts)
    }

    /// Joins nodes, of which the first has the lowest bits.
    pub fn concat(&mut self, parts: &[Node]) -> Node {
        let mut joined = SmallVec::<[Node; 4]>::new();
        for part in parts {
            for mut piece in self.pieces(*part) {
                while let Some(merged) = joined.last().and_then(|last| self.merged(*last, piece)) {
                    joined.pop();
                    piece = merged;
                }
                joined.push(piece);
            }
        }
        match joined[..] {
            [only] => only,
            _ => self.node(
                Kind::Concat,
                joined.iter().map(|it| self.width(*it)).sum(),
                &joined,
            ),
        }
    }

    /// One node for two adjacent pieces, if there is one.
    fn merged(&mut self, low: Node, high: Node) -> Option<Node> {
        let (low_width, width) = (self.width(low), self.width(low) + self.width(high));
        let [first, second] = [low, high].map(|it| self.operands(it).first().copied());
        match (self.kind(low), self.kind(high)) {
            _ if width > 128 => None,
            (Kind::Constant(a), Kind::Constant(b)) => {
                Some(self.constant(width, a | b << low_width))
            }
            (Kind::Slice(a), Kind::Slice(b)) if first == second && a + low_width == b => {
                Some(self.slice(first?, a, width))
            }
            (Kind::SignExtend, Kind::SignExtend) if first == second && self.width(first?) == 1 => {
                Some(self.extend(first?, width, true))
            }
            // The low part of a sum is a sum of its own, and no longer a slice.
            (_, Kind::Slice(start))
                if start == low_width && self.slices.get(&(second?, 0, start)) == Some(&low) =>
            {
                Some(self.slice(second?, 0, width))
            }
            _ => None,
        }
    }

    /// Extends `node` to `width` bits, or truncates it.
    pub fn extend(&mut self, node: Node, width: u32, is_signed: bool) -> Node {
        let narrow = self.width(node);
        if width <= narrow {
            return self.slice(node, 0, width);
        }
        let top = self
            .pieces(node)
            .last()
            .and_then(|it| self.signed_value(*it));
        match (self.kind(node), top) {
            (Kind::SignExtend, _) if is_signed => self.extend(self.operands(node)[0], width, true),
            (_, None) if is_signed => self.node(Kind::SignExtend, width, &[node]),
            _ => {
                let is_negative = is_signed && top.is_some_and(i128::is_negative);
                let fill = self.constant(width - narrow, if is_negative { u128::MAX } else { 0 });
                self.concat(&[node, fill])
            }
        }
    }

    /// `node` without the zeros that it has been extended by.
    pub fn unextended(&mut self, node: Node) -> Node {
        match self.pieces(node).split_last() {
            Some((top, rest @ [_, ..])) if self.value(*top) == Some(0) => self.concat(rest),
            _ => node,
        }
    }

    /// The bits at which one piece of `node` ends and the next starts.
    pub fn boundaries(&self, node: Node) -> SmallVec<[u32; 4]> {
        let mut end = 0;
        let mut ends = SmallVec::from_iter(self.pieces(node).into_iter().map(|it| {
            end += self.width(it);
            end
        }));
        ends.pop();
        ends
    }
}
