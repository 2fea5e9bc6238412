//! The order of a diagram's variables, on which its size depends, and the bits that it can do without.

use super::diagram::Rank;
use crate::solver::terms::{FloatOperator, Operator, Term, Terms};
use dashu_int::ops::BitTest;
use rustc_hash::FxHashMap;

/// No diagram is built for a wider term.
pub const WIDEST: u32 = 2048;
/// The levels that are kept for flags and for the bits that steer shifts.
const FIRST_LEVELS: u32 = 16;

#[derive(Default)]
pub struct Layout {
    /// How many low bits of a term the goal can depend on.
    pub seen: FxHashMap<Term, u32>,
    /// How many low bits of a term steer a shift, and so go first.
    steering: FxHashMap<Term, u32>,
    /// A term's bit 0 lies beside this bit of an earlier term. Bits that meet in an operation then lie side by side.
    beside: FxHashMap<Term, (Term, i64)>,
}

impl Layout {
    /// `order` is a goal's cone.
    pub fn of(terms: &Terms, order: &[Term]) -> Layout {
        let mut layout = Layout::default();
        let computed = || {
            order
                .iter()
                .copied()
                .filter(|term| !terms[*term].operator.is_unknown())
        };
        computed().for_each(|term| layout.align(terms, term));
        computed()
            .rev()
            .for_each(|term| layout.pass_down(terms, term));
        layout
    }

    /// The earliest term that this one is aligned with, and where in it.
    fn anchor(&self, term: Term) -> (Term, i64) {
        let further = |(term, offset): &(Term, i64)| {
            self.beside
                .get(term)
                .map(|(next, more)| (*next, offset + more))
        };
        std::iter::successors(Some((term, 0)), further)
            .last()
            .unwrap_or((term, 0))
    }

    /// Puts bit 0 of `term` beside bit `offset` of `other`, unless the two are aligned already.
    fn put_beside(&mut self, term: Term, other: Term, offset: i64) {
        let ((own, own_offset), (other, other_offset)) = (self.anchor(term), self.anchor(other));
        let distance = other_offset + offset - own_offset;
        if own != other {
            self.beside.insert(
                own.max(other),
                if own > other {
                    (other, distance)
                } else {
                    (own, -distance)
                },
            );
        }
    }

    fn align(&mut self, terms: &Terms, term: Term) {
        use Operator::*;
        let node = &terms[term];
        let amount = || {
            terms
                .value(node.operands[1])
                .and_then(|bits| u32::try_from(bits).ok())
                .map_or(0, i64::from)
        };
        for (at, operand) in node
            .operands
            .iter()
            .enumerate()
            .filter(|(_, own)| terms.width(**own) > 1 && terms.value(**own).is_none())
        {
            let offset: i64 = match (node.operator, at) {
                (Shl | LShr | AShr, 1) => continue,
                (Shl, _) => amount(),
                (LShr | AShr, _) => -amount(),
                (Concat, 0) => terms.width(node.operands[1]).into(),
                (Extract(low), _) => -i64::from(low),
                (Float(FloatOperator::Convert(from), to), _) => i64::from(to) - i64::from(from),
                _ => 0,
            };
            self.put_beside(*operand, term, offset);
        }
    }

    fn pass_down(&mut self, terms: &Terms, term: Term) {
        use Operator::*;
        let node = &terms[term];
        let seen = *self.seen.entry(term).or_insert(node.width);
        let steering = self.steering.get(&term).copied().filter(|_| node.width > 1);
        for (at, operand) in node.operands.iter().enumerate() {
            let needed = match (node.operator, at) {
                (And, 0) => terms
                    .value(node.operands[1])
                    .map_or(seen, |mask| seen.min(mask.bit_len() as u32)),
                (Not | And | Or | Xor | Add | Sub | Mul | Ite | ZeroExtend | SignExtend, _)
                | (Shl, 0) => seen,
                (Extract(low), _) => low + seen,
                _ => u32::MAX,
            };
            let own = self.seen.entry(*operand).or_default();
            *own = needed.clamp(1, terms.width(*operand)).max(*own);
            let shifts = matches!((node.operator, at), (Shl | LShr | AShr, 1));
            // The bits of a field steer, and not those below it.
            let inherited =
                steering.filter(|_| !matches!(node.operator, Extract(1..) | Apply(_) | Float(..)));
            if let Some(bits) = shifts
                .then(|| node.width.next_power_of_two().ilog2())
                .max(inherited)
            {
                self.steering
                    .entry(*operand)
                    .and_modify(|own| *own = bits.max(*own))
                    .or_insert(bits);
            }
        }
    }

    /// High bits come before low ones: a carry then adds a node above the last, and leaves the rest shared.
    pub fn level(&self, term: Term, width: u32, bit: u32) -> Rank {
        let reach: i64 = WIDEST.into();
        match self.steering.get(&term) {
            _ if width == 1 => 0,
            Some(bits) if bit < *bits => FIRST_LEVELS - bit,
            _ => {
                FIRST_LEVELS
                    + (3 * reach - i64::from(bit) - self.anchor(term).1.clamp(-reach, reach))
                        as Rank
            }
        }
    }
}
