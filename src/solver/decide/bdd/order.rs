//! Chooses the order of a diagram's variables, on which its size depends, and finds the bits that
//! the goal ignores.
//!
//! Bits that meet in an operation should be neighbours in the order. In `(x << 3) + y`, bit `i` of
//! `x` is placed beside bit `i + 3` of `y`.

use crate::solver::terms::{FloatOperator, Operator, Term, Terms};
use dashu_int::ops::BitTest;
use rustc_hash::FxHashMap;

/// No diagram is built for a goal with a wider term.
pub const MAX_WIDTH: u32 = 2048;
/// The first levels of the order are kept for one-bit variables and for shift amounts.
const CONTROL_LEVELS: u32 = 16;

#[derive(Default)]
pub struct VariableOrder {
    /// How many low bits of each term the goal can depend on.
    demanded: FxHashMap<Term, u32>,
    /// How many low bits of each term feed the amount of a shift.
    amount_bits: FxHashMap<Term, u32>,
    /// A union-find forest: the position of bit 0 of a term, within an earlier term.
    aligned_with: FxHashMap<Term, Position>,
}

/// A bit of a term, which may lie outside its width.
#[derive(Clone, Copy)]
struct Position {
    term: Term,
    bit: i64,
}

impl VariableOrder {
    /// `cone` has all the subterms of a goal, each after its operands.
    pub fn of(terms: &Terms, cone: &[Term]) -> VariableOrder {
        let mut order = VariableOrder::default();
        let is_computed = |term: &&Term| !terms[**term].operator.is_variable();
        for term in cone.iter().filter(is_computed) {
            order.align_operands(terms, *term);
        }
        for term in cone.iter().rev().filter(is_computed) {
            order.propagate_to_operands(terms, *term);
        }
        order
    }

    /// How many low bits of `term` the goal can depend on.
    pub fn demanded_bits(&self, term: Term) -> u32 {
        self.demanded[&term]
    }

    /// The level of one bit of `term`. Lower levels are nearer to the root.
    ///
    /// High bits come before low bits. Each carry of a sum then adds a node above the previous
    /// carry, and shares the rest of it.
    pub fn level(&self, term: Term, width: u32, bit: u32) -> u32 {
        match self.amount_bits.get(&term) {
            _ if width == 1 => 0,
            Some(count) if bit < *count => CONTROL_LEVELS - bit,
            _ => {
                let reach = i64::from(MAX_WIDTH);
                let position = i64::from(bit) + self.root_position(term).bit.clamp(-reach, reach);
                CONTROL_LEVELS + (3 * reach - position) as u32
            }
        }
    }

    /// The position of bit 0 of `term` within the earliest term that it is aligned with.
    fn root_position(&self, term: Term) -> Position {
        let mut position = Position { term, bit: 0 };
        while let Some(parent) = self.aligned_with.get(&position.term) {
            position.term = parent.term;
            position.bit += parent.bit;
        }
        position
    }

    /// Puts bit 0 of `operand` beside bit `offset` of `result`, unless they are already aligned.
    fn align(&mut self, operand: Term, result: Term, offset: i64) {
        let operand = self.root_position(operand);
        let result = self.root_position(result);
        let distance = result.bit + offset - operand.bit;
        let (later, term, bit) = match operand.term.cmp(&result.term) {
            std::cmp::Ordering::Equal => return,
            std::cmp::Ordering::Greater => (operand.term, result.term, distance),
            std::cmp::Ordering::Less => (result.term, operand.term, -distance),
        };
        self.aligned_with.insert(later, Position { term, bit });
    }

    fn align_operands(&mut self, terms: &Terms, term: Term) {
        use Operator::*;
        let node = &terms[term];
        let constant_amount = || {
            terms
                .value(node.operands[1])
                .and_then(|bits| u32::try_from(bits).ok())
                .map_or(0, i64::from)
        };
        for (index, &operand) in node.operands.iter().enumerate() {
            if terms.width(operand) <= 1 || terms.value(operand).is_some() {
                continue;
            }
            let offset = match (node.operator, index) {
                (Shl | LShr | AShr, 1) => continue,
                (Shl, _) => constant_amount(),
                (LShr | AShr, _) => -constant_amount(),
                (Concat, 0) => terms.width(node.operands[1]).into(),
                (Extract(low), _) => -i64::from(low),
                // This lines up the tops of the two fractions.
                (Float(FloatOperator::Convert(from), to), _) => i64::from(to) - i64::from(from),
                _ => 0,
            };
            self.align(operand, term, offset);
        }
    }

    /// Extends `demanded` and `amount_bits` from `term` to its operands. Every user of `term` must
    /// have been visited.
    fn propagate_to_operands(&mut self, terms: &Terms, term: Term) {
        use Operator::*;
        let node = &terms[term];
        let demanded = *self.demanded.entry(term).or_insert(node.width);
        let inherited_amount_bits = match node.operator {
            _ if node.width <= 1 => None,
            // The low bits of these results do not come from the low bits of their operands.
            Extract(1..) | Apply(_) | Float(..) => None,
            _ => self.amount_bits.get(&term).copied(),
        };
        for (index, &operand) in node.operands.iter().enumerate() {
            let needed = match (node.operator, index) {
                (And, 0) => match terms.value(node.operands[1]) {
                    Some(mask) => demanded.min(mask.bit_len() as u32),
                    None => demanded,
                },
                (Not | And | Or | Xor | Add | Sub | Mul | Ite | ZeroExtend | SignExtend, _)
                | (Shl, 0) => demanded,
                (Extract(low), _) => low + demanded,
                _ => u32::MAX,
            };
            let count = self.demanded.entry(operand).or_default();
            *count = needed.clamp(1, terms.width(operand)).max(*count);

            let mut amount_bits = inherited_amount_bits;
            if matches!((node.operator, index), (Shl | LShr | AShr, 1)) {
                amount_bits = amount_bits.max(Some(node.width.next_power_of_two().ilog2()));
            }
            if let Some(bits) = amount_bits {
                let count = self.amount_bits.entry(operand).or_default();
                *count = bits.max(*count);
            }
        }
    }
}
