//! Each operator as a circuit over decision diagrams. The lowest bit comes first.

use super::diagram::{ALWAYS, Diagrams, Edge, NEVER};
use crate::solver::terms::Operator;

pub type Bits = Vec<Edge>;

fn inverted(bits: &[Edge]) -> Bits {
    bits.iter().map(|bit| bit ^ 1).collect()
}

fn extended(bits: &[Edge], width: usize, fill: Edge) -> Bits {
    bits.iter()
        .copied()
        .chain(std::iter::repeat(fill))
        .take(width)
        .collect()
}

fn sign(bits: &[Edge]) -> Edge {
    bits[bits.len() - 1]
}

/// How many different functions there are among the bits, constants aside.
pub fn variety(bits: &[Edge]) -> usize {
    bits.iter()
        .map(|bit| bit >> 1)
        .filter(|node| *node != 0)
        .collect::<rustc_hash::FxHashSet<Edge>>()
        .len()
}

impl Diagrams {
    pub fn circuit(
        &mut self,
        operator: Operator,
        width: usize,
        operands: &[&[Edge]],
    ) -> Option<Bits> {
        use Operator::*;
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let pairs = || a.iter().copied().zip(b.iter().copied());
        Some(match operator {
            Not => inverted(a),
            And => pairs()
                .map(|(a, b)| self.and(a, b))
                .collect::<Option<Bits>>()?,
            Or => pairs()
                .map(|(a, b)| self.or(a, b))
                .collect::<Option<Bits>>()?,
            Xor => pairs()
                .map(|(a, b)| self.xor(a, b))
                .collect::<Option<Bits>>()?,
            Add => self.sum(a, b, NEVER)?,
            Sub => self.sum(a, &inverted(b), ALWAYS)?,
            Mul => self.product(a, b)?,
            UDiv => self.division(a, b)?.0,
            URem => self.division(a, b)?.1,
            SDiv | SRem => {
                let (left, right) = (self.negated_if(sign(a), a)?, self.negated_if(sign(b), b)?);
                let (quotient, remainder) = self.division(&left, &right)?;
                let signs_differ = self.xor(sign(a), sign(b))?;
                if operator == SDiv {
                    self.negated_if(signs_differ, &quotient)?
                } else {
                    self.negated_if(sign(a), &remainder)?
                }
            }
            Shl => self
                .shifted_right(&a.iter().rev().copied().collect::<Bits>(), b, NEVER)?
                .into_iter()
                .rev()
                .collect(),
            LShr => self.shifted_right(a, b, NEVER)?,
            AShr => self.shifted_right(a, b, sign(a))?,
            Concat => [b, a].concat(),
            Extract(low) => a[low as usize..][..width].to_vec(),
            ZeroExtend => extended(a, width, NEVER),
            SignExtend => extended(a, width, sign(a)),
            Equal => vec![pairs().try_fold(ALWAYS, |same, (a, b)| {
                self.xor(a, b).and_then(|differ| self.and(same, differ ^ 1))
            })?],
            ULess => vec![self.less(a, b)?],
            SLess => {
                let (less, signs_differ) = (self.less(a, b)?, self.xor(sign(a), sign(b))?);
                vec![self.xor(less, signs_differ)?]
            }
            UMulOverflows | SMulOverflows => {
                let fill = |bits: &[Edge]| {
                    if operator == SMulOverflows {
                        sign(bits)
                    } else {
                        NEVER
                    }
                };
                let exact: Bits = self.product(
                    &extended(a, 2 * a.len(), fill(a)),
                    &extended(b, 2 * a.len(), fill(b)),
                )?;
                let (low, high) = exact.split_at(a.len());
                inverted(&self.circuit(Equal, 1, &[high, &vec![fill(low); a.len()]])?)
            }
            Ite => self.choice(a[0], operands[1], b)?,
            Constant(_) | Variable(_) | Apply(_) | Float(..) => {
                unreachable!("it is given its bits")
            }
        })
    }

    fn choice(&mut self, test: Edge, then: &[Edge], otherwise: &[Edge]) -> Option<Bits> {
        then.iter()
            .zip(otherwise)
            .map(|(then, otherwise)| self.ite(test, *then, *otherwise))
            .collect()
    }

    fn sum(&mut self, a: &[Edge], b: &[Edge], mut carry: Edge) -> Option<Bits> {
        let mut bits = Vec::with_capacity(a.len());
        for at in 0..a.len() {
            let differ = self.xor(a[at], b[at])?;
            bits.push(self.xor(differ, carry)?);
            carry = if at + 1 < a.len() {
                self.ite(differ, carry, a[at])?
            } else {
                NEVER
            };
        }
        Some(bits)
    }

    fn less(&mut self, a: &[Edge], b: &[Edge]) -> Option<Edge> {
        a.iter().zip(b).try_fold(NEVER, |less, (a, b)| {
            self.xor(*a, *b)
                .and_then(|differ| self.ite(differ, *b, less))
        })
    }

    fn negated_if(&mut self, test: Edge, bits: &[Edge]) -> Option<Bits> {
        let flipped = bits
            .iter()
            .map(|bit| self.xor(*bit, test))
            .collect::<Option<Bits>>()?;
        self.sum(&flipped, &vec![NEVER; bits.len()], test)
    }

    /// Booth's way: a run of equal bits in the multiplier costs one subtraction and one addition.
    fn product(&mut self, a: &[Edge], b: &[Edge]) -> Option<Bits> {
        let (a, b) = if variety(a) < variety(b) {
            (b, a)
        } else {
            (a, b)
        };
        let mut total = vec![NEVER; a.len()];
        let mut start: usize = 0;
        for run in b.chunk_by(|left, right| left == right) {
            let summands = &[
                (start, Edge::from(run.len() > 1)),
                (start + run.len(), NEVER),
            ];
            for (shift, subtracts) in summands.iter().take(run.len()).filter(|_| run[0] != NEVER) {
                let row = a[..a.len() - shift]
                    .iter()
                    .map(|bit| Some(self.and(*bit, run[0])? ^ subtracts))
                    .collect::<Option<Bits>>()?;
                let high: Bits = self.sum(&total[*shift..], &row, *subtracts)?;
                total[*shift..].copy_from_slice(&high);
            }
            start += run.len();
        }
        Some(total)
    }

    /// Long division. By zero it gives all ones and the dividend, as SMT-LIB has it.
    fn division(&mut self, a: &[Edge], b: &[Edge]) -> Option<(Bits, Bits)> {
        let divisor = extended(b, b.len() + 1, NEVER);
        let (mut quotient, mut rest) = (vec![NEVER; a.len()], vec![NEVER; a.len()]);
        for at in (0..a.len()).rev() {
            rest.insert(0, a[at]);
            quotient[at] = self.less(&rest, &divisor)? ^ 1;
            if quotient[at] != NEVER {
                let reduced: Bits = self.sum(&rest, &inverted(&divisor), ALWAYS)?;
                rest = self.choice(quotient[at], &reduced, &rest)?;
            }
            rest.pop();
        }
        Some((quotient, rest))
    }

    fn shifted_right(&mut self, bits: &[Edge], amount: &[Edge], fill: Edge) -> Option<Bits> {
        let (low, high) = amount.split_at(bits.len().next_power_of_two().ilog2() as usize);
        let mut bits = bits.to_vec();
        for (stage, test) in low.iter().enumerate() {
            bits = self.choice(
                *test,
                &extended(&bits[1 << stage..], bits.len(), fill),
                &bits,
            )?;
        }
        let too_far = high.iter().try_fold(NEVER, |any, bit| self.or(any, *bit))?;
        self.choice(too_far, &vec![fill; bits.len()], &bits)
    }
}
