//! Moves `sext` and `zext` inside arithmetic that does not wrap. An index that one function computes
//! in 32 bits and the other in 64 then becomes the same word.

use super::Lane;
use crate::ir::{Flag, Op};
use crate::rung::smt::simulation::Simulator;
use crate::rung::smt::values::encodings;
use crate::solver::terms::{Operator, with_stack};
use crate::solver::words::{Effort, Kind, Linear, MAX_INTEGER_WIDTH, Sign, Word};

/// An operation whose result is poison if it wraps.
#[derive(Clone, Copy)]
pub struct Operation {
    operator: Operator,
    operands: [Lane; 2],
}

/// An extension moves down through at most this many operations that have not been extended before.
const MAX_DEPTH: u32 = 80;

impl Simulator<'_> {
    pub(super) fn note_non_wrapping(
        &mut self,
        operation: &encodings::Operation,
        operands: &[Lane],
        result: Lane,
    ) {
        let operator = match operation.op {
            Op::Add | Op::Or => Operator::Add,
            Op::Sub => Operator::Sub,
            Op::Mul => Operator::Mul,
            Op::Shl if self.words.value(operands[1].bits).is_some() => Operator::Shl,
            _ => return,
        };
        let operands = [operands[0], operands[1]];
        for (flag, sign) in [(Flag::Nsw, Sign::Signed), (Flag::Nuw, Sign::Unsigned)] {
            let is_sum = !self.words[result.bits].operands.is_empty();
            let is_new = operands.iter().all(|operand| operand.bits != result.bits);
            if (operation.flags.has(flag) || operation.flags.has(Flag::Disjoint))
                && is_sum
                && is_new
            {
                let entry = (self.here(), Operation { operator, operands });
                self.values
                    .non_wrapping
                    .insert((result.bits, result.poison, sign), entry);
            }
        }
    }

    /// A word that equals the extension of `lane` to `width` bits, unless `lane` is poison.
    pub(in crate::rung::smt::simulation) fn extension(
        &mut self,
        lane: Lane,
        sign: Sign,
        width: u32,
    ) -> Word {
        self.extension_within(lane, sign, width, MAX_DEPTH)
    }

    fn extension_within(&mut self, lane: Lane, sign: Sign, width: u32, depth: u32) -> Word {
        let plain = self.words.extend(sign, width, lane.bits);
        let is_arithmetic = matches!(
            self.words[lane.bits].kind,
            Kind::Sum | Kind::Product | Kind::Slice(0)
        );
        if !is_arithmetic || !matches!(self.words[plain].kind, Kind::Extend(_)) || depth == 0 {
            return plain;
        }
        let key = (lane.bits, lane.poison, sign, width);
        let known = self
            .values
            .extended
            .get(&key)
            .take(8)
            .find(|(validity, _)| self.is_valid_here(*validity));
        if let Some(&(_, wide)) = known {
            return wide;
        }
        let operations = self
            .values
            .non_wrapping
            .get(&(lane.bits, lane.poison, sign));
        let operation = operations
            .rev()
            .find(|(validity, _)| self.is_valid_here(*validity));
        let wide = match operation.copied() {
            Some((_, Operation { operator, operands })) => {
                let operands = operands
                    .map(|it| with_stack(|| self.extension_within(it, sign, width, depth - 1)));
                self.words.operation(operator, width, &operands)
            }
            None => self.extension_by_range(lane, sign, width).unwrap_or(plain),
        };
        if wide != plain {
            // Comparisons of the narrow value and of the wide one are thus known to be related.
            let is_same = self.words.equal(wide, plain);
            let holds = self.words.or(lane.poison, is_same);
            if self
                .words
                .summands(wide)
                .summands
                .iter()
                .any(|(it, _)| self.words[*it].kind == Kind::Product)
            {
                self.assume(holds);
            }
        }
        let here = self.here();
        self.values.extended.insert(key, (here, wide));
        wide
    }

    /// The wide sum, if the facts show that the narrow one does not wrap.
    fn extension_by_range(&mut self, lane: Lane, sign: Sign, width: u32) -> Option<Word> {
        let narrow = self.words.width(lane.bits);
        let sum = self.words.summands(lane.bits);
        if narrow > MAX_INTEGER_WIDTH || sum.summands.len() > 4 {
            return None;
        }
        let mut integer = Linear::constant(sum.constant);
        for (part, times) in sum.summands {
            let (part, its_sign) = match self.words[part].kind {
                Kind::Product | Kind::Ite => return None,
                Kind::Extend(inner) => (part, inner),
                // A truncated counter stands for the counter.
                Kind::Slice(0) => (self.words[part].operands[0], sign),
                _ => (part, Sign::Signed),
            };
            if self.words.width(part) > MAX_INTEGER_WIDTH {
                return None;
            }
            integer = integer.plus(times, &self.words.integer(part, its_sign))?;
        }
        let fits = self.words.fits(&integer, sign, narrow)?;
        let is_not_poison = self.words.not(lane.poison);
        self.proves_given(is_not_poison, fits, Effort::Quick)
            .then(|| self.words.of_integer(width, &integer))
    }
}

impl Simulator<'_> {
    /// Keeps what is known of how `lane` was computed, now that `bits` stands for it.
    pub(super) fn note_replacement(&mut self, lane: Lane, bits: Word) {
        for sign in Sign::BOTH {
            let operations = self
                .values
                .non_wrapping
                .get(&(lane.bits, lane.poison, sign));
            let known = operations
                .rev()
                .find(|(it, _)| self.is_valid_here(*it))
                .copied();
            if let Some((_, operation)) = known {
                let here = self.here();
                self.values
                    .non_wrapping
                    .insert((bits, lane.poison, sign), (here, operation));
            }
        }
    }
}
