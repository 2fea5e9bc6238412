//! The rules that simplify a node with a float operator. Each has a name, by which the tests know it.

use super::exact::Size;
use super::{FloatOperator, Layout, Node, Operator, Term, Terms, fold};
use dashu_int::{UBig, ops::BitTest};
use smallvec::SmallVec;

/// How many choices and changes of sign a rule looks through.
const DEEPEST_LOOK: u32 = 6;

impl Terms {
    /// The operator and the operands of a term that gives a float of this layout.
    fn float_parts(
        &self,
        term: Term,
        layout: Layout,
    ) -> Option<(FloatOperator, SmallVec<[Term; 3]>)> {
        match self[term].operator {
            Operator::Float(operator, precision) if precision == layout.precision => {
                Some((operator, self[term].operands.clone()))
            }
            _ => None,
        }
    }

    /// The operand of a conversion that loses nothing, and its layout.
    fn widened(&self, term: Term, layout: Layout) -> Option<(Term, Layout)> {
        let (FloatOperator::Convert(precision), operands) = self.float_parts(term, layout)? else {
            return None;
        };
        Some((
            operands[0],
            Layout {
                width: self.width(operands[0]),
                precision,
            },
        ))
        .filter(|(_, from)| layout.holds(*from))
    }

    /// A negation, an absolute value or a choice, made anew at `width` from what `inner` gives for its floats.
    fn through_signs(
        &mut self,
        term: Term,
        width: u32,
        inner: &mut dyn FnMut(&mut Terms, Term) -> Option<Term>,
    ) -> Option<Term> {
        let Node {
            operator,
            operands,
            width: old,
        } = self[term].clone();
        let mask = |width: u32| {
            if operator == Operator::Xor {
                fold::power(width - 1)
            } else {
                fold::ones(width - 1)
            }
        };
        match (operator, &operands[..]) {
            (Operator::Ite, [condition, then, otherwise]) => {
                let (then, otherwise) = (inner(self, *then)?, inner(self, *otherwise)?);
                Some(self.ite(*condition, then, otherwise))
            }
            (Operator::Xor | Operator::And, [float, own])
                if self.value(*own) == Some(&mask(old)) =>
            {
                let (float, mask) = (inner(self, *float)?, self.constant(width, mask(width)));
                Some(self.binary(operator, float, mask))
            }
            _ => None,
        }
    }

    /// The same float, but that a NaN may be another NaN.
    fn without_nan_bits(&mut self, term: Term, layout: Layout, depth: u32) -> Term {
        match self.float_parts(term, layout) {
            Some((FloatOperator::WithNaN, operands)) => {
                self.without_nan_bits(operands[0], layout, depth)
            }
            _ if let Some((same, _)) = self
                .widened(term, layout)
                .filter(|(_, from)| *from == layout) =>
            {
                same
            }
            _ if depth == DEEPEST_LOOK || !self.needs_abstraction(term) => term,
            _ => self
                .through_signs(term, layout.width, &mut |terms, own| {
                    Some(terms.without_nan_bits(own, layout, depth + 1))
                })
                .unwrap_or(term),
        }
    }

    /// The same number in a narrower layout, if its shape shows that it fits there.
    fn narrowed(&mut self, term: Term, wide: Layout, narrow: Layout, depth: u32) -> Option<Term> {
        if let Some(number) = self.value(term).map(|bits| wide.decode(bits)) {
            let bits = narrow.encode(&number);
            return (number.1 == narrow.decode(&bits).1).then(|| self.constant(narrow.width, bits));
        }
        match (self.widened(term, wide), self.float_parts(term, wide)) {
            (Some((inner, from)), _) => narrow
                .holds(from)
                .then(|| self.convert(inner, from, narrow)),
            (_, Some((FloatOperator::FromSigned, whole))) => self
                .converts_exactly(whole[0], narrow)
                .then(|| self.float(FloatOperator::FromSigned, narrow, &whole)),
            _ if depth == DEEPEST_LOOK => None,
            _ => self.through_signs(term, narrow.width, &mut |terms, own| {
                terms.narrowed(own, wide, narrow, depth + 1)
            }),
        }
    }

    /// Whether a signed number is surely a float of this layout.
    fn converts_exactly(&self, whole: Term, layout: Layout) -> bool {
        if self[whole].operator == Operator::SignExtend {
            return self.converts_exactly(self[whole].operands[0], layout);
        }
        let width = self.width(whole);
        let digits = match self.bounds(whole) {
            Some((_, most)) if most >> (width - 1) == 0 => u128::BITS - most.leading_zeros(),
            Some((least, _)) if least >> (width - 1) == 1 => {
                width - (least << (u128::BITS - width)).leading_ones()
            }
            _ => width - 1,
        };
        digits <= layout.precision && digits < 1 << (layout.exponent_bits() - 1)
    }

    /// The conversion of an extended integer, without the bits that only repeat its sign.
    fn converted_narrowly(&mut self, whole: Term, layout: Layout) -> Option<Term> {
        let inner = *self[whole].operands.first()?;
        let narrow = match self[whole].operator {
            Operator::SignExtend => inner,
            Operator::ZeroExtend if self.width(whole) > self.width(inner) + 1 => {
                self.extend(Operator::ZeroExtend, self.width(inner) + 1, inner)
            }
            _ => return None,
        };
        self.note_fired("convert-before-extending");
        Some(self.float(FloatOperator::FromSigned, layout, &[narrow]))
    }

    /// The term that the first rule to apply gives for a node with a float operator.
    pub(super) fn float_rewritten(&mut self, node: &Node) -> Option<Term> {
        let Operator::Float(operator, precision) = node.operator else {
            return None;
        };
        let layout = Layout {
            width: node.width,
            precision,
        };
        let from = match operator {
            FloatOperator::WithNaN => return None,
            FloatOperator::FromSigned => return self.converted_narrowly(node.operands[0], layout),
            FloatOperator::Convert(precision) => Layout {
                width: self.width(node.operands[0]),
                precision,
            },
            _ => layout,
        };
        let plain: SmallVec<[Term; 3]> = node
            .operands
            .iter()
            .map(|own| self.without_nan_bits(*own, from, 0))
            .collect();
        let (name, term) = match (operator, &plain[..]) {
            _ if plain != node.operands => (
                "nan-bits-do-not-matter",
                self.float(operator, layout, &plain),
            ),
            _ if let Some(term) = self.computed_in_each_arm(operator, layout, &plain) => {
                ("compute-in-each-arm", term)
            }
            (FloatOperator::Add | FloatOperator::Mul, [left, right])
                if let Some(term) = self.on_integers(operator, layout, [*left, *right]) =>
            {
                ("compute-on-integers", term)
            }
            _ if let Some(rewritten) = self.without_neutral_or_sign(operator, layout, &plain) => {
                rewritten
            }
            (FloatOperator::Convert(_), [operand]) => {
                self.conversion_rewritten(*operand, from, layout)?
            }
            (FloatOperator::Add, [left, right]) if left == right => {
                let two = self.constant(
                    layout.width,
                    layout.encode(&(false, Size::Finite(UBig::ONE, 1))),
                );
                (
                    "add-to-itself",
                    self.float(FloatOperator::Mul, layout, &[*left, two]),
                )
            }
            (FloatOperator::Div, [dividend, divisor]) => {
                let (negative, Size::Finite(digits, scale)) = layout.decode(self.value(*divisor)?)
                else {
                    return None;
                };
                let inverse = (negative, Size::Finite(UBig::ONE, -scale));
                (digits.is_one() && layout.decode(&layout.encode(&inverse)) == inverse)
                    .then_some(())?;
                let inverse = self.constant(layout.width, layout.encode(&inverse));
                (
                    "divide-by-power-of-two",
                    self.float(FloatOperator::Mul, layout, &[*dividend, inverse]),
                )
            }
            (FloatOperator::Round(_), [operand]) => {
                let (inner, narrow) = self.widened(*operand, layout)?;
                let rounded = self.float(operator, narrow, &[inner]);
                (
                    "round-before-widening",
                    self.convert(rounded, narrow, layout),
                )
            }
            _ => return None,
        };
        self.note_fired(name);
        Some(term)
    }

    fn negated(&mut self, term: Term) -> Term {
        let sign = self.constant(self.width(term), fold::power(self.width(term) - 1));
        self.binary(Operator::Xor, term, sign)
    }

    fn negation_of(&self, term: Term) -> Option<Term> {
        let Node {
            operator: Operator::Xor,
            operands,
            width,
        } = &self[term]
        else {
            return None;
        };
        (self.value(operands[1]) == Some(&fold::power(width - 1))).then(|| operands[0])
    }

    fn without_neutral_or_sign(
        &mut self,
        operator: FloatOperator,
        layout: Layout,
        operands: &[Term],
    ) -> Option<(&'static str, Term)> {
        use FloatOperator::*;
        let is = |term: &Term, number: (bool, Size)| {
            self.value(*term)
                .is_some_and(|bits| layout.decode(bits) == number)
        };
        let (is_one, is_minus_zero) = (
            |term: &Term| is(term, (false, Size::Finite(UBig::ONE, 0))),
            |term: &Term| is(term, (true, Size::Zero)),
        );
        Some(match (operator, operands) {
            (Add, [a, b]) if is_minus_zero(b) => {
                ("add-minus-zero", self.convert(*a, layout, layout))
            }
            (Mul, [a, b]) if is_one(b) => ("multiply-by-one", self.convert(*a, layout, layout)),
            (Fma, [a, b, c]) if is_minus_zero(c) => {
                ("fuse-with-minus-zero", self.float(Mul, layout, &[*a, *b]))
            }
            (Fma, [a, b, c]) if is_one(b) => ("fuse-by-one", self.float(Add, layout, &[*a, *c])),
            (Fma, [a, b, c]) => {
                let (a, b) = (self.negation_of(*a)?, self.negation_of(*b)?);
                ("fuse-two-negations", self.float(Fma, layout, &[a, b, *c]))
            }
            (Mul | Div, [a, b]) => {
                let plain = self
                    .negation_of(*a)
                    .map(|a| [a, *b])
                    .or(self.negation_of(*b).map(|b| [*a, b]))?;
                let product = self.float(operator, layout, &plain);
                let negated = self.negated(product);
                ("negate-afterwards", self.convert(negated, layout, layout))
            }
            _ => return None,
        })
    }

    fn in_arm(&mut self, condition: Term, arm: usize, term: Term) -> Term {
        match (&self[term], self.negation_of(term)) {
            (
                Node {
                    operator: Operator::Ite,
                    operands,
                    ..
                },
                _,
            ) if operands[0] == condition => operands[arm],
            (_, Some(plain)) => {
                let plain = self.in_arm(condition, arm, plain);
                self.negated(plain)
            }
            _ => term,
        }
    }

    /// Where the operands are choices on one condition, or constants, and all are constants in one arm.
    fn computed_in_each_arm(
        &mut self,
        operator: FloatOperator,
        layout: Layout,
        operands: &[Term],
    ) -> Option<Term> {
        let mut plain = operands
            .iter()
            .map(|own| &self[self.negation_of(*own).unwrap_or(*own)]);
        let condition = plain.find(|own| own.operator == Operator::Ite)?.operands[0];
        let arms: [Vec<Term>; 2] = [1, 2].map(|arm| {
            operands
                .iter()
                .map(|own| self.in_arm(condition, arm, *own))
                .collect()
        });
        arms.iter()
            .any(|arm| arm.iter().all(|own| self.value(*own).is_some()))
            .then_some(())?;
        let [then, otherwise] = arms.map(|arm| self.float(operator, layout, &arm));
        Some(self.ite(condition, then, otherwise))
    }

    /// A signed number that a float is exactly, and whether the float is its negation, which for zero is -0.
    fn as_integer(&mut self, term: Term, layout: Layout) -> Option<(Term, bool)> {
        let operands = self[term].operands.clone();
        match (
            self.value(term).map(|bits| layout.decode(bits)),
            self.float_parts(term, layout),
        ) {
            (Some((negative, Size::Finite(digits, scale @ 0..64))), _) => {
                let size = digits << scale as usize;
                let width = size.bit_len() as u32 + 1;
                Some((
                    self.constant(
                        width,
                        if negative {
                            fold::negated(&size, width)
                        } else {
                            size
                        },
                    ),
                    false,
                ))
            }
            (_, Some((FloatOperator::FromSigned, _))) => self
                .converts_exactly(operands[0], layout)
                .then_some((operands[0], false)),
            _ => self
                .as_integer(self.negation_of(term)?, layout)
                .map(|(whole, negated)| (whole, !negated)),
        }
    }

    /// The exact sum or product of two integers is an integer, and a conversion rounds it just as arithmetic does.
    fn on_integers(
        &mut self,
        operator: FloatOperator,
        layout: Layout,
        [left, right]: [Term; 2],
    ) -> Option<Term> {
        let mut operands = [
            self.as_integer(left, layout)?,
            self.as_integer(right, layout)?,
        ];
        operands.sort_by_key(|(_, negated)| *negated);
        let ([(a, false), (b, subtracts)], is_sum) = (operands, operator == FloatOperator::Add)
        else {
            return None;
        };
        let width = if is_sum {
            self.width(a).max(self.width(b)) + 1
        } else {
            self.width(a) + self.width(b)
        };
        let [a, b] = [a, b].map(|own| self.extend(Operator::SignExtend, width, own));
        let whole = match (is_sum, subtracts) {
            (true, _) => self.binary(
                if subtracts {
                    Operator::Sub
                } else {
                    Operator::Add
                },
                a,
                b,
            ),
            (false, false) => self.binary(Operator::Mul, a, b),
            (false, true) => return None,
        };
        let float = self.float(FloatOperator::FromSigned, layout, &[whole]);
        if is_sum {
            return Some(float);
        }
        // A product that is zero has the sign of its factors all the same.
        let signs = self.binary(Operator::Xor, a, b);
        let (sign, size) = (
            self.extract(width - 1, 1, signs),
            self.extract(0, layout.width - 1, float),
        );
        Some(self.binary(Operator::Concat, sign, size))
    }

    fn conversion_rewritten(
        &mut self,
        operand: Term,
        from: Layout,
        to: Layout,
    ) -> Option<(&'static str, Term)> {
        use FloatOperator::*;
        if let Some((inner, first)) = self.widened(operand, from) {
            return Some(("convert-after-widening", self.convert(inner, first, to)));
        }
        let is_narrowing: bool = from != to && from.holds(to);
        if let Some(narrow) = is_narrowing
            .then(|| self.narrowed(operand, from, to, 0))
            .flatten()
        {
            return Some(("narrow-what-fits", self.convert(narrow, to, to)));
        }
        match self.float_parts(operand, from)? {
            _ if from == to => Some(("convert-to-same", operand)),
            (FromSigned, whole) if self.converts_exactly(whole[0], from) => {
                Some(("convert-exact-integer", self.float(FromSigned, to, &whole)))
            }
            (operator @ (Add | Mul | Div | Sqrt | Rem), operands)
                if is_narrowing && (operator == Rem || from.hides_rounding_for(to)) =>
            {
                let narrow: Vec<Term> = operands
                    .iter()
                    .map(|own| self.narrowed(*own, from, to, 0))
                    .collect::<Option<_>>()?;
                Some(("compute-narrowly", self.float(operator, to, &narrow)))
            }
            _ => None,
        }
    }
}
