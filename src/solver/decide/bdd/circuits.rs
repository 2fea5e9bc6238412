//! The bit-vector operators as circuits over decision diagrams.

use super::diagram::{ALWAYS, Diagrams, Edge, NEVER};
use crate::solver::terms::Operator;
use rustc_hash::FxHashSet;
use std::iter::zip;

/// The bits of a term, least significant first.
pub type Bits = Vec<Edge>;

struct Division {
    quotient: Bits,
    remainder: Bits,
}

fn inverted(bits: &[Edge]) -> Bits {
    bits.iter().map(|bit| bit ^ 1).collect()
}

fn extended(bits: &[Edge], width: usize, fill: Edge) -> Bits {
    let padded = bits.iter().copied().chain(std::iter::repeat(fill));
    padded.take(width).collect()
}

fn sign(bits: &[Edge]) -> Edge {
    bits[bits.len() - 1]
}

/// How many distinct non-constant functions there are among `bits`, up to negation.
pub fn distinct_bits(bits: &[Edge]) -> usize {
    let nodes = bits.iter().map(|bit| bit >> 1).filter(|node| *node != 0);
    nodes.collect::<FxHashSet<_>>().len()
}

impl Diagrams {
    /// Applies a bit-vector operator whose result has `width` bits.
    pub fn circuit(
        &mut self,
        operator: Operator,
        width: usize,
        operands: &[&[Edge]],
    ) -> Option<Bits> {
        use Operator::*;
        let a = operands[0];
        let b = operands[operands.len() - 1];
        Some(match operator {
            Not => inverted(a),
            And => self.bitwise(Self::and, a, b)?,
            Or => self.bitwise(Self::or, a, b)?,
            Xor => self.bitwise(Self::xor, a, b)?,
            Add => self.sum(a, b, NEVER)?,
            Sub => self.sum(a, &inverted(b), ALWAYS)?,
            Mul => self.product(a, b)?,
            UDiv => self.division(a, b)?.quotient,
            URem => self.division(a, b)?.remainder,
            SDiv | SRem => {
                let dividend = self.negated_if(sign(a), a)?;
                let divisor = self.negated_if(sign(b), b)?;
                let division = self.division(&dividend, &divisor)?;
                let signs_differ = self.xor(sign(a), sign(b))?;
                if operator == SDiv {
                    self.negated_if(signs_differ, &division.quotient)?
                } else {
                    self.negated_if(sign(a), &division.remainder)?
                }
            }
            Shl => {
                let reversed: Bits = a.iter().rev().copied().collect();
                let mut shifted = self.shifted_right(&reversed, b, NEVER)?;
                shifted.reverse();
                shifted
            }
            LShr => self.shifted_right(a, b, NEVER)?,
            AShr => self.shifted_right(a, b, sign(a))?,
            Concat => [b, a].concat(),
            Extract(low) => a[low as usize..][..width].to_vec(),
            ZeroExtend => extended(a, width, NEVER),
            SignExtend => extended(a, width, sign(a)),
            Equal => vec![self.equal(a, b)?],
            ULess => vec![self.less(a, b)?],
            SLess => {
                let unsigned_less = self.less(a, b)?;
                let signs_differ = self.xor(sign(a), sign(b))?;
                vec![self.xor(unsigned_less, signs_differ)?]
            }
            UMulOverflows => vec![self.product_overflows(a, b, |_| NEVER)?],
            SMulOverflows => vec![self.product_overflows(a, b, sign)?],
            Ite => self.select(a[0], operands[1], b)?,
            Constant(_) | Variable(_) | Apply(_) | Float(..) => {
                unreachable!("{operator:?} has no circuit")
            }
        })
    }

    fn bitwise(
        &mut self,
        gate: impl Fn(&mut Self, Edge, Edge) -> Option<Edge>,
        a: &[Edge],
        b: &[Edge],
    ) -> Option<Bits> {
        zip(a, b).map(|(a, b)| gate(self, *a, *b)).collect()
    }

    fn select(&mut self, test: Edge, then: &[Edge], otherwise: &[Edge]) -> Option<Bits> {
        zip(then, otherwise)
            .map(|(then, otherwise)| self.ite(test, *then, *otherwise))
            .collect()
    }

    /// A ripple-carry adder. The carry out of the top bit is not computed.
    fn sum(&mut self, a: &[Edge], b: &[Edge], mut carry: Edge) -> Option<Bits> {
        let mut bits = Vec::with_capacity(a.len());
        for bit in 0..a.len() {
            let differ = self.xor(a[bit], b[bit])?;
            bits.push(self.xor(differ, carry)?);
            if bit + 1 < a.len() {
                carry = self.ite(differ, carry, a[bit])?;
            }
        }
        Some(bits)
    }

    fn equal(&mut self, a: &[Edge], b: &[Edge]) -> Option<Edge> {
        zip(a, b).try_fold(ALWAYS, |equal, (a, b)| {
            let differ = self.xor(*a, *b)?;
            self.and(equal, differ ^ 1)
        })
    }

    /// Unsigned `a < b`: the highest bit in which they differ is set in `b`.
    fn less(&mut self, a: &[Edge], b: &[Edge]) -> Option<Edge> {
        zip(a, b).try_fold(NEVER, |less, (a, b)| {
            let differ = self.xor(*a, *b)?;
            self.ite(differ, *b, less)
        })
    }

    fn negated_if(&mut self, test: Edge, bits: &[Edge]) -> Option<Bits> {
        let flipped: Option<Bits> = bits.iter().map(|bit| self.xor(*bit, test)).collect();
        self.sum(&flipped?, &vec![NEVER; bits.len()], test)
    }

    /// Booth's method: a run of equal bits in the multiplier, from bit `i` up to but excluding bit
    /// `j`, contributes `(a << j) - (a << i)`. The factor with fewer distinct bits is the
    /// multiplier.
    fn product(&mut self, a: &[Edge], b: &[Edge]) -> Option<Bits> {
        if distinct_bits(a) < distinct_bits(b) {
            return self.product_by_runs(b, a);
        }
        self.product_by_runs(a, b)
    }

    fn product_by_runs(&mut self, multiplicand: &[Edge], multiplier: &[Edge]) -> Option<Bits> {
        let mut total = vec![NEVER; multiplicand.len()];
        let mut start = 0;
        for run in multiplier.chunk_by(|left, right| left == right) {
            let end = start + run.len();
            match *run {
                [NEVER, ..] => {}
                [bit] => self.accumulate(&mut total[start..], multiplicand, bit, false)?,
                _ => {
                    self.accumulate(&mut total[start..], multiplicand, run[0], true)?;
                    self.accumulate(&mut total[end..], multiplicand, run[0], false)?;
                }
            }
            start = end;
        }
        Some(total)
    }

    /// Where `test` holds, adds the low bits of `operand` to `total`, or subtracts them.
    fn accumulate(
        &mut self,
        total: &mut [Edge],
        operand: &[Edge],
        test: Edge,
        subtracts: bool,
    ) -> Option<()> {
        let negation = Edge::from(subtracts);
        let row: Option<Bits> = operand[..total.len()]
            .iter()
            .map(|bit| Some(self.and(*bit, test)? ^ negation))
            .collect();
        let sum = self.sum(total, &row?, negation)?;
        total.copy_from_slice(&sum);
        Some(())
    }

    /// Whether the double-width product differs from the extension of its low half. `fill` gives
    /// the bit with which a number is extended.
    fn product_overflows(
        &mut self,
        a: &[Edge],
        b: &[Edge],
        fill: fn(&[Edge]) -> Edge,
    ) -> Option<Edge> {
        let width = a.len();
        let [a, b] = [a, b].map(|factor| extended(factor, 2 * width, fill(factor)));
        let exact = self.product(&a, &b)?;
        let (low, high) = exact.split_at(width);
        Some(self.equal(high, &vec![fill(low); width])? ^ 1)
    }

    /// Unsigned long division. As in SMT-LIB, dividing by zero gives a quotient of all ones, and
    /// the dividend as the remainder.
    fn division(&mut self, a: &[Edge], b: &[Edge]) -> Option<Division> {
        let divisor = extended(b, b.len() + 1, NEVER);
        let mut quotient = vec![NEVER; a.len()];
        let mut remainder = vec![NEVER; a.len()];
        for bit in (0..a.len()).rev() {
            remainder.insert(0, a[bit]);
            quotient[bit] = self.less(&remainder, &divisor)? ^ 1;
            if quotient[bit] != NEVER {
                let reduced = self.sum(&remainder, &inverted(&divisor), ALWAYS)?;
                remainder = self.select(quotient[bit], &reduced, &remainder)?;
            }
            remainder.pop();
        }
        Some(Division {
            quotient,
            remainder,
        })
    }

    /// A barrel shifter. Shifting by the width or more leaves only `fill`.
    fn shifted_right(&mut self, bits: &[Edge], amount: &[Edge], fill: Edge) -> Option<Bits> {
        let (low, high) = amount.split_at(bits.len().next_power_of_two().ilog2() as usize);
        let mut bits = bits.to_vec();
        for (stage, test) in low.iter().enumerate() {
            let shifted = extended(&bits[1 << stage..], bits.len(), fill);
            bits = self.select(*test, &shifted, &bits)?;
        }
        let too_far = high.iter().try_fold(NEVER, |any, bit| self.or(any, *bit))?;
        self.select(too_far, &vec![fill; bits.len()], &bits)
    }
}
