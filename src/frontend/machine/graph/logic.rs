//! Bitwise operations, comparisons and `select`. These rules turn a test of flags back into one
//! comparison, and a blend of masked lanes into a `select`.

use super::nodes::{Graph, Kind, Node, REALIGNED, mask};
use crate::ir::Op;

/// Bits of a float comparison: it holds if the first is equal, greater, less or unordered.
const ALL_OUTCOMES: u8 = 15;

impl Graph {
    pub fn not(&mut self, node: Node) -> Node {
        let ones = self.constant(self.width(node), u128::MAX);
        self.apply(Op::Xor, &[node, ones])
    }

    /// What `node` is the complement of.
    pub fn negated(&self, node: Node) -> Option<Node> {
        let (operand, bits) = self.with_constant(Op::Xor, node)?;
        (bits == mask(self.width(node))).then_some(operand)
    }

    /// The condition that `node` repeats in each of its bits.
    fn mask_condition(&self, node: Node) -> Option<Node> {
        let operand = *self.operands(node).first()?;
        (self.kind(node) == Kind::SignExtend && self.width(operand) == 1).then_some(operand)
    }

    /// A constant is the `second` operand.
    pub(super) fn bitwise(&mut self, op: Op, first: Node, second: Node) -> Option<Node> {
        let width = self.width(first);
        if let Some(by_pieces) = self.bitwise_by_pieces(op, first, second) {
            return Some(by_pieces);
        }
        let all = mask(width);
        match (op, self.value(second)) {
            (Op::And, Some(0)) => return Some(second),
            (_, Some(0)) => return Some(first),
            (Op::And, Some(bits)) if bits == all => return Some(first),
            (Op::Or, Some(bits)) if bits == all => return Some(second),
            (_, Some(bits)) if let Some(offset) = self.frame_offset(first) => {
                return self.masked_frame(op, offset, bits as i64);
            }
            (_, Some(bits)) if let Some((inner, earlier)) = self.with_constant(op, first) => {
                let [earlier, bits] = [earlier, bits].map(|it| self.constant(width, it));
                let both = self.apply(op, &[earlier, bits]);
                return Some(self.apply(op, &[inner, both]));
            }
            (Op::Xor, Some(bits)) if bits == all => return self.complement(first),
            (Op::Xor, _) if first == second => return Some(self.constant(width, 0)),
            _ if first == second => return Some(first),
            _ => {}
        }
        let either_order = [(first, second), (second, first)];
        either_order
            .into_iter()
            .find_map(|(a, b)| self.bitwise_in_order(op, a, b))
    }

    /// Works on each lane of a vector, and on each piece of a register that is only partly written.
    fn bitwise_by_pieces(&mut self, op: Op, first: Node, second: Node) -> Option<Node> {
        let width = self.width(first);
        let mut cuts = self.boundaries(first);
        cuts.extend(self.boundaries(second));
        let has_junk = self.pieces(first).iter().any(|it| self.is_junk(*it));
        let is_narrow = |this: &mut Self, node: Node| {
            this.value(node).is_some() || {
                let narrow = this.unextended(node);
                this.width(narrow) == 1
            }
        };
        let are_flags = op != Op::Xor && is_narrow(self, first) && is_narrow(self, second);
        if width <= 64 && !(has_junk && self.value(second).is_some()) && !are_flags
            || cuts.is_empty()
        {
            return None;
        }
        cuts.extend([0, width]);
        cuts.sort_unstable();
        cuts.dedup();
        let parts = Vec::from_iter(cuts.windows(2).map(|ends| {
            let operands = [first, second].map(|it| self.slice(it, ends[0], ends[1] - ends[0]));
            self.apply(op, &operands)
        }));
        Some(self.concat(&parts))
    }

    /// The low four bits of an address in the frame are known. To round it down further realigns the stack.
    fn masked_frame(&mut self, op: Op, offset: i64, bits: i64) -> Option<Node> {
        let align = bits.wrapping_neg() as u64;
        let result = match op {
            Op::Or if (0..16).contains(&bits) => offset | bits,
            Op::And if (-16..0).contains(&bits) => offset & bits,
            Op::And if align.is_power_of_two() && align <= 1 << 12 && offset > REALIGNED / 2 => {
                (*self.realignment.get_or_insert((offset, align)) == (offset, align))
                    .then_some(REALIGNED)?
            }
            _ => return None,
        };
        Some(self.leaf(Kind::Frame(result)))
    }

    fn complement(&mut self, node: Node) -> Option<Node> {
        let operands = self.operands(node);
        match self.kind(node) {
            Kind::FloatCompare(outcomes) => {
                Some(self.compare_floats(outcomes ^ ALL_OUTCOMES, operands[0], operands[1]))
            }
            _ => {
                let fails = self.not(self.mask_condition(node)?);
                Some(self.extend(fails, self.width(node), true))
            }
        }
    }

    fn bitwise_in_order(&mut self, op: Op, a: Node, b: Node) -> Option<Node> {
        let width = self.width(a);
        if let (Kind::FloatCompare(left), Kind::FloatCompare(right), true) = (
            self.kind(a),
            self.kind(b),
            self.operands(a) == self.operands(b),
        ) {
            let outcomes = match op {
                Op::And => left & right,
                Op::Or => left | right,
                _ => left ^ right,
            };
            let operands = self.operands(a);
            return Some(self.compare_floats(outcomes, operands[0], operands[1]));
        } else if let (Some(left), Some(right)) = (self.mask_condition(a), self.mask_condition(b)) {
            let condition = self.apply(op, &[left, right]);
            return Some(self.extend(condition, width, true));
        } else if let (Op::And, Some(condition)) = (op, self.mask_condition(a)) {
            let zero = self.constant(width, 0);
            return Some(self.select(condition, b, zero));
        } else if let (Op::Xor, Some([x, y])) = (op, self.matching(Op::Xor, a))
            && (x == b || y == b)
        {
            return Some(if x == b { y } else { x });
        } else if let (Some([c, p, q]), Some([d, r, s])) =
            (self.matching(Op::Select, a), self.matching(Op::Select, b))
        {
            // The flags after a conditional compare, or two halves of a blend.
            let is_opposite = self.not(c) == d;
            let [r, s] = if is_opposite { [s, r] } else { [r, s] };
            if (c == d || is_opposite) && [p, q, r, s].iter().any(|it| self.value(*it).is_some()) {
                let [then, otherwise] = [[p, r], [q, s]].map(|arms| self.apply(op, &arms));
                return Some(self.select(c, then, otherwise));
            }
        } else if let (Op::Or, Some([x, y])) = (op, self.matching(Op::Eq, a)) {
            for less in [Op::Ult, Op::Slt] {
                if let Some([low, high]) = self
                    .matching(less, b)
                    .filter(|it| *it == [x, y] || *it == [y, x])
                {
                    let is_greater = self.apply(less, &[high, low]);
                    return Some(self.not(is_greater));
                }
            }
            // The sign flag after a test.
            if self.value(y) == Some(0) && self.slice(x, self.width(x) - 1, 1) == b {
                let is_positive = self.apply(Op::Slt, &[y, x]);
                return Some(self.not(is_positive));
            }
        }
        None
    }

    pub(super) fn comparison(&mut self, op: Op, first: Node, second: Node) -> Option<Node> {
        let width = self.width(first);
        match (op, self.value(second)) {
            _ if first == second => Some(self.truth(op == Op::Eq)),
            (Op::Ult, Some(0)) => Some(self.truth(false)),
            (Op::Slt, Some(0)) => Some(self.slice(first, width - 1, 1)),
            (Op::Eq, Some(bits)) if width == 1 => {
                Some(if bits == 1 { first } else { self.not(first) })
            }
            (Op::Eq, Some(bits))
                if let narrow = self.unextended(first)
                    && narrow != first =>
            {
                let fits = bits <= mask(self.width(narrow));
                let constant = self.constant(self.width(narrow), bits);
                Some(if fits {
                    self.apply(Op::Eq, &[narrow, constant])
                } else {
                    self.truth(false)
                })
            }
            _ => None,
        }
    }

    pub fn compare_floats(&mut self, outcomes: u8, first: Node, second: Node) -> Node {
        match outcomes {
            0 | ALL_OUTCOMES => self.truth(outcomes != 0),
            _ => self.node(Kind::FloatCompare(outcomes), 1, &[first, second]),
        }
    }

    pub fn select(&mut self, condition: Node, then: Node, otherwise: Node) -> Node {
        let width = self.width(then);
        match (
            self.value(condition),
            self.value(then),
            self.value(otherwise),
        ) {
            (Some(holds), ..) => return if holds == 1 { then } else { otherwise },
            _ if then == otherwise => return then,
            _ if let Some(opposite) = self.negated(condition) => {
                return self.select(opposite, otherwise, then);
            }
            (_, Some(1), Some(0)) => return self.extend(condition, width, false),
            (_, Some(bits), Some(0)) if bits == mask(width) => {
                return self.extend(condition, width, true);
            }
            (_, Some(0), Some(bits)) if bits == 1 || bits == mask(width) => {
                let opposite = self.not(condition);
                return self.extend(opposite, width, bits != 1);
            }
            _ => {}
        }
        // Arms that differ only in a low part, as registers with the same upper bits do.
        let cuts = self
            .boundaries(then)
            .into_iter()
            .chain(self.boundaries(otherwise));
        for cut in cuts.rev().take(2).collect::<Vec<u32>>() {
            let [top, its_top] = [then, otherwise].map(|arm| self.slice(arm, cut, width - cut));
            if top == its_top || width > 64 {
                let [low, its_low] = [then, otherwise].map(|arm| self.slice(arm, 0, cut));
                let parts = [
                    self.select(condition, low, its_low),
                    self.select(condition, top, its_top),
                ];
                return self.concat(&parts);
            }
        }
        self.node(
            Kind::Operation(Op::Select),
            width,
            &[condition, then, otherwise],
        )
    }
}
