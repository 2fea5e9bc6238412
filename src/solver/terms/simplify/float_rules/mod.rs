//! The rewrite rules for float operators.
//!
//! Each rule has a name, and the tests require an example and a near miss for every string literal
//! in this file. A rule must keep the bits of the result, NaNs included. So where a result would
//! be an operand as it is, the rule converts it to the same layout, which canonicalises a NaN.

mod shapes;
#[cfg(test)]
mod tests;

use crate::solver::terms::exact::Magnitude;
use crate::solver::terms::{FloatLayout, FloatOperator, Node, Operator, Term, Terms};
use FloatOperator::*;
use dashu_int::UBig;
use smallvec::SmallVec;

/// The name of the rule that applies, and its result.
type Rewrite = (&'static str, Term);

impl Terms {
    /// Returns the result of the first rule that applies to `node`.
    pub(super) fn rewrite_float(&mut self, node: &Node) -> Option<Term> {
        let Operator::Float(operator, precision) = node.operator else {
            return None;
        };
        let width = node.width;
        let layout = FloatLayout { width, precision };
        let (name, term) = self.first_float_rule(operator, layout, &node.operands)?;
        self.note_fired(name);
        Some(term)
    }

    fn first_float_rule(
        &mut self,
        operator: FloatOperator,
        layout: FloatLayout,
        operands: &[Term],
    ) -> Option<Rewrite> {
        let operand_layout = match operator {
            WithNaN | Directed(..) => return None,
            FromSigned => return self.convert_before_extending(operands[0], layout),
            Convert(precision) => FloatLayout {
                width: self.width(operands[0]),
                precision,
            },
            _ => layout,
        };
        let stripped: SmallVec<[Term; 3]> = operands
            .iter()
            .map(|operand| self.without_nan_bits(*operand, operand_layout, 0))
            .collect();
        if stripped[..] != *operands {
            let result = self.float(operator, layout, &stripped);
            return Some(("nan-bits-do-not-matter", result));
        }
        if let Some(result) = self.compute_in_each_arm(operator, layout, operands) {
            return Some(("compute-in-each-arm", result));
        }
        if let (Add | Mul, &[left, right]) = (operator, operands)
            && let Some(result) = self.compute_on_integers(operator, layout, [left, right])
        {
            return Some(("compute-on-integers", result));
        }
        if let Some(rewrite) = self.drop_identity_or_negation(operator, layout, operands) {
            return Some(rewrite);
        }
        match (operator, operands) {
            (Convert(_), &[operand]) => self.simplify_conversion(operand, operand_layout, layout),
            (Add, &[left, right]) if left == right => {
                let two = layout.encode(&(false, Magnitude::Finite(UBig::ONE, 1)));
                let two = self.constant(layout.width, two);
                Some(("add-to-itself", self.float(Mul, layout, &[left, two])))
            }
            (Div, &[dividend, divisor]) => {
                let inverse = exact_inverse(self.value(divisor)?, layout)?;
                let inverse = self.constant(layout.width, inverse);
                let product = self.float(Mul, layout, &[dividend, inverse]);
                Some(("divide-by-power-of-two", product))
            }
            (Round(_), &[operand]) => {
                let (value, narrow) = self.as_widening(operand, layout)?;
                let rounded = self.float(operator, narrow, &[value]);
                let widened = self.convert(rounded, narrow, layout);
                Some(("round-before-widening", widened))
            }
            _ => None,
        }
    }

    /// Converts an extended integer without the bits that only repeat its sign.
    fn convert_before_extending(&mut self, integer: Term, layout: FloatLayout) -> Option<Rewrite> {
        let operand = *self[integer].operands.first()?;
        let signed_width = self.width(operand) + 1;
        let narrow = match self[integer].operator {
            Operator::SignExtend => operand,
            Operator::ZeroExtend if self.width(integer) > signed_width => {
                self.extend(Operator::ZeroExtend, signed_width, operand)
            }
            _ => return None,
        };
        let result = self.float(FromSigned, layout, &[narrow]);
        Some(("convert-before-extending", result))
    }

    /// Moves the operator into the arms of a select, if one arm then folds to a constant.
    fn compute_in_each_arm(
        &mut self,
        operator: FloatOperator,
        layout: FloatLayout,
        operands: &[Term],
    ) -> Option<Term> {
        let select = operands
            .iter()
            .map(|operand| &self[self.as_negation(*operand).unwrap_or(*operand)])
            .find(|node| node.operator == Operator::Ite)?;
        let condition = select.operands[0];
        let arms: [Vec<Term>; 2] = [true, false].map(|value| {
            let specialise = |operand: &Term| self.specialised(*operand, condition, value);
            operands.iter().map(specialise).collect()
        });
        let is_constant = |operand: &Term| self.value(*operand).is_some();
        if !arms.iter().any(|arm| arm.iter().all(is_constant)) {
            return None;
        }
        let [then, otherwise] = arms.map(|arm| self.float(operator, layout, &arm));
        Some(self.ite(condition, then, otherwise))
    }

    /// Adds or multiplies two integral floats as integers that are wide enough not to overflow.
    /// Converting that exact result rounds it just as the float operator would.
    fn compute_on_integers(
        &mut self,
        operator: FloatOperator,
        layout: FloatLayout,
        [left, right]: [Term; 2],
    ) -> Option<Term> {
        let mut left = self.as_integral(left, layout)?;
        let mut right = self.as_integral(right, layout)?;
        if left.is_negated {
            std::mem::swap(&mut left, &mut right);
        }
        // The sum of two negated zeros is -0, which no conversion gives.
        if left.is_negated {
            return None;
        }
        let [left_width, right_width] = [left, right].map(|side| self.width(side.integer));
        let width = match operator {
            Add => left_width.max(right_width) + 1,
            _ => left_width + right_width,
        };
        let a = self.extend(Operator::SignExtend, width, left.integer);
        let b = self.extend(Operator::SignExtend, width, right.integer);
        let exact = match (operator, right.is_negated) {
            (Add, false) => self.binary(Operator::Add, a, b),
            (Add, true) => self.binary(Operator::Sub, a, b),
            (_, false) => self.binary(Operator::Mul, a, b),
            (_, true) => return None,
        };
        let float = self.float(FromSigned, layout, &[exact]);
        if operator == Add {
            return Some(float);
        }
        // The sign comes from the factors, because `0 * -1` is -0.
        let signs = self.binary(Operator::Xor, a, b);
        let sign = self.extract(width - 1, 1, signs);
        let magnitude = self.extract(0, layout.width - 1, float);
        Some(self.binary(Operator::Concat, sign, magnitude))
    }

    /// Removes an addend of -0 or a factor of 1, and moves negations out of products.
    fn drop_identity_or_negation(
        &mut self,
        operator: FloatOperator,
        layout: FloatLayout,
        operands: &[Term],
    ) -> Option<Rewrite> {
        let decoded = |term: Term| self.value(term).map(|bits| layout.decode(bits));
        let is_one = |term| decoded(term) == Some((false, Magnitude::Finite(UBig::ONE, 0)));
        let is_minus_zero = |term| decoded(term) == Some((true, Magnitude::Zero));
        Some(match (operator, operands) {
            (Add, &[a, b]) if is_minus_zero(b) => {
                ("add-minus-zero", self.convert(a, layout, layout))
            }
            (Mul, &[a, b]) if is_one(b) => ("multiply-by-one", self.convert(a, layout, layout)),
            (Fma, &[a, b, c]) if is_minus_zero(c) => {
                ("fuse-with-minus-zero", self.float(Mul, layout, &[a, b]))
            }
            (Fma, &[a, b, c]) if is_one(b) => ("fuse-by-one", self.float(Add, layout, &[a, c])),
            (Fma, &[a, b, c]) => {
                let operands = [self.as_negation(a)?, self.as_negation(b)?, c];
                ("fuse-two-negations", self.float(Fma, layout, &operands))
            }
            (Mul | Div, &[a, b]) => {
                let operands = match self.as_negation(a) {
                    Some(a) => [a, b],
                    None => [a, self.as_negation(b)?],
                };
                let result = self.float(operator, layout, &operands);
                let negated = self.negate_float(result);
                ("negate-afterwards", self.convert(negated, layout, layout))
            }
            _ => return None,
        })
    }

    fn simplify_conversion(
        &mut self,
        operand: Term,
        from: FloatLayout,
        to: FloatLayout,
    ) -> Option<Rewrite> {
        if let Some((value, original)) = self.as_widening(operand, from) {
            return Some(("convert-after-widening", self.convert(value, original, to)));
        }
        let is_narrowing = from != to && from.can_represent(to);
        if is_narrowing && let Some(narrow) = self.narrowed(operand, from, to, 0) {
            return Some(("narrow-what-fits", self.convert(narrow, to, to)));
        }
        match self.as_float_operation(operand, from)? {
            _ if from == to => Some(("convert-to-same", operand)),
            (FromSigned, integer) if self.converts_exactly(integer[0], from) => {
                let result = self.float(FromSigned, to, &integer);
                Some(("convert-exact-integer", result))
            }
            // `fptrunc(fpext a + fpext b)` is `a + b`. A remainder is exact, so it never rounds.
            (operator @ (Add | Mul | Div | Sqrt | Rem), operands)
                if is_narrowing && (operator == Rem || from.is_double_rounding_innocuous(to)) =>
            {
                let narrow: Option<Vec<Term>> = operands
                    .iter()
                    .map(|operand| self.narrowed(*operand, from, to, 0))
                    .collect();
                Some(("compute-narrowly", self.float(operator, to, &narrow?)))
            }
            _ => None,
        }
    }
}

/// The bits of `1 / divisor`, if the divisor is a power of two whose inverse is representable.
fn exact_inverse(divisor: &UBig, layout: FloatLayout) -> Option<UBig> {
    let (is_negative, Magnitude::Finite(digits, scale)) = layout.decode(divisor) else {
        return None;
    };
    let inverse = (is_negative, Magnitude::Finite(UBig::ONE, -scale));
    let bits = layout.encode(&inverse);
    (digits.is_one() && layout.decode(&bits) == inverse).then_some(bits)
}
