//! Recognises the shapes of float terms that the rules look for. Negation and absolute value are
//! not float operators: they are `xor` and `and` with a mask.

use crate::solver::terms::exact::Magnitude;
use crate::solver::terms::{FloatLayout, FloatOperator, Node, Operator, Term, Terms, fold};
use dashu_int::ops::BitTest;
use smallvec::SmallVec;

/// How many selects and sign operations a rule looks through.
const MAX_DEPTH: u32 = 6;

/// A float that is exactly a signed integer, or the negation of one. Negating zero gives -0.
#[derive(Clone, Copy)]
pub struct Integral {
    pub integer: Term,
    pub is_negated: bool,
}

impl Terms {
    /// The operator and operands of `term`, if a float operator computes it in this layout.
    pub(super) fn as_float_operation(
        &self,
        term: Term,
        layout: FloatLayout,
    ) -> Option<(FloatOperator, SmallVec<[Term; 3]>)> {
        match self[term].operator {
            Operator::Float(operator, precision) if precision == layout.precision => {
                Some((operator, self[term].operands.clone()))
            }
            _ => None,
        }
    }

    /// If `term` is a lossless conversion to `layout`, returns its operand with that one's layout.
    pub(super) fn as_widening(
        &self,
        term: Term,
        layout: FloatLayout,
    ) -> Option<(Term, FloatLayout)> {
        let (FloatOperator::Convert(precision), operands) =
            self.as_float_operation(term, layout)?
        else {
            return None;
        };
        let width = self.width(operands[0]);
        let from = FloatLayout { width, precision };
        layout.can_represent(from).then_some((operands[0], from))
    }

    /// Returns `x` if `term` is `fneg x`.
    pub(super) fn as_negation(&self, term: Term) -> Option<Term> {
        let node = &self[term];
        let is_negation = node.operator == Operator::Xor
            && self.value(node.operands[1]) == Some(&fold::power(node.width - 1));
        is_negation.then(|| node.operands[0])
    }

    pub(super) fn negate_float(&mut self, term: Term) -> Term {
        let sign = self.constant(self.width(term), fold::power(self.width(term) - 1));
        self.binary(Operator::Xor, term, sign)
    }

    /// Recognises a nonzero integral constant, an exact `sitofp`, or a negation of either.
    pub(super) fn as_integral(&mut self, term: Term, layout: FloatLayout) -> Option<Integral> {
        let constant = self.value(term).map(|bits| layout.decode(bits));
        let integer = match (constant, self.as_float_operation(term, layout)) {
            (Some((is_negative, Magnitude::Finite(digits, scale @ 0..64))), _) => {
                let mut bits = digits << scale as usize;
                let width = bits.bit_len() as u32 + 1;
                if is_negative {
                    bits = fold::negated(&bits, width);
                }
                self.constant(width, bits)
            }
            (_, Some((FloatOperator::FromSigned, operands))) => {
                if !self.converts_exactly(operands[0], layout) {
                    return None;
                }
                operands[0]
            }
            _ => {
                let mut integral = self.as_integral(self.as_negation(term)?, layout)?;
                integral.is_negated = !integral.is_negated;
                return Some(integral);
            }
        };
        Some(Integral {
            integer,
            is_negated: false,
        })
    }

    /// Whether `layout` can represent every value of a signed integer exactly.
    pub(super) fn converts_exactly(&self, integer: Term, layout: FloatLayout) -> bool {
        if self[integer].operator == Operator::SignExtend {
            return self.converts_exactly(self[integer].operands[0], layout);
        }
        let width = self.width(integer);
        // The magnitude is at most `2^digits`.
        let digits = match self.bounds(integer) {
            Some((_, greatest)) if greatest >> (width - 1) == 0 => {
                u128::BITS - greatest.leading_zeros()
            }
            Some((least, _)) if least >> (width - 1) == 1 => {
                width - (least << (u128::BITS - width)).leading_ones()
            }
            _ => width - 1,
        };
        digits <= layout.precision && digits < 1 << (layout.exponent_bits() - 1)
    }

    /// Returns the same float, without the operations that only change the bits of a NaN.
    pub(super) fn without_nan_bits(&mut self, term: Term, layout: FloatLayout, depth: u32) -> Term {
        if let Some((FloatOperator::WithNaN, operands)) = self.as_float_operation(term, layout) {
            return self.without_nan_bits(operands[0], layout, depth);
        }
        if let Some((operand, from)) = self.as_widening(term, layout)
            && from == layout
        {
            return operand;
        }
        if depth == MAX_DEPTH || !self.needs_abstraction(term) {
            return term;
        }
        let rebuilt = self.map_through_signs(term, layout.width, &mut |terms, operand| {
            Some(terms.without_nan_bits(operand, layout, depth + 1))
        });
        rebuilt.unwrap_or(term)
    }

    /// Returns the same number in a narrower layout, if its shape shows that it fits exactly.
    pub(super) fn narrowed(
        &mut self,
        term: Term,
        wide: FloatLayout,
        narrow: FloatLayout,
        depth: u32,
    ) -> Option<Term> {
        if let Some(number) = self.value(term).map(|bits| wide.decode(bits)) {
            let bits = narrow.encode(&number);
            let (_, magnitude) = number;
            let (_, rounded) = narrow.decode(&bits);
            return (magnitude == rounded).then(|| self.constant(narrow.width, bits));
        }
        if let Some((operand, from)) = self.as_widening(term, wide) {
            let fits = narrow.can_represent(from);
            return fits.then(|| self.convert(operand, from, narrow));
        }
        if let Some((FloatOperator::FromSigned, operands)) = self.as_float_operation(term, wide) {
            let fits = self.converts_exactly(operands[0], narrow);
            return fits.then(|| self.float(FloatOperator::FromSigned, narrow, &operands));
        }
        if depth == MAX_DEPTH {
            return None;
        }
        self.map_through_signs(term, narrow.width, &mut |terms, operand| {
            terms.narrowed(operand, wide, narrow, depth + 1)
        })
    }

    /// If `term` is a negation, an absolute value or a select, applies `change` to its float
    /// operands and rebuilds it at `new_width`.
    fn map_through_signs(
        &mut self,
        term: Term,
        new_width: u32,
        change: &mut dyn FnMut(&mut Terms, Term) -> Option<Term>,
    ) -> Option<Term> {
        let Node {
            operator,
            operands,
            width,
        } = self[term].clone();
        let mask_at = |width: u32| match operator {
            Operator::Xor => fold::power(width - 1),
            _ => fold::ones(width - 1),
        };
        match (operator, &operands[..]) {
            (Operator::Ite, &[condition, then, otherwise]) => {
                let then = change(self, then)?;
                let otherwise = change(self, otherwise)?;
                Some(self.ite(condition, then, otherwise))
            }
            (Operator::Xor | Operator::And, &[float, mask])
                if self.value(mask) == Some(&mask_at(width)) =>
            {
                let float = change(self, float)?;
                let mask = self.constant(new_width, mask_at(new_width));
                Some(self.binary(operator, float, mask))
            }
            _ => None,
        }
    }

    /// Simplifies a select on `condition`, or the negation of one, given the condition's value.
    pub(super) fn specialised(&mut self, term: Term, condition: Term, value: bool) -> Term {
        let node = &self[term];
        if node.operator == Operator::Ite && node.operands[0] == condition {
            return node.operands[if value { 1 } else { 2 }];
        }
        let Some(operand) = self.as_negation(term) else {
            return term;
        };
        let operand = self.specialised(operand, condition, value);
        self.negate_float(operand)
    }
}
