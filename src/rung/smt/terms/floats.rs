//! The operators on floats, and the rules that simplify them. A float is a bitvector like any other.
//!
//! Each operator but `WithNaN` takes all NaNs alike, and gives only the one that `Layout::nan` names.

use super::exact::Size;
use super::{Node, Operator, Term, Terms, fold};
use dashu_int::UBig;
use smallvec::SmallVec;

/// How many choices and changes of sign a rule looks through.
const DEEPEST_LOOK: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub width: u32,
    /// The bits of the significand, the hidden one included.
    pub precision: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    NearestEven,
    NearestAway,
    Up,
    Down,
    TowardZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOperator {
    Add,
    Mul,
    Div,
    /// As C's `fmod`.
    Rem,
    Fma,
    Sqrt,
    /// To a whole number.
    Round(Direction),
    /// From a float of this precision.
    Convert(u32),
    FromSigned,
    /// The first operand or, if both are NaNs, the second.
    WithNaN,
}

impl Direction {
    pub const ALL: [Direction; 5] =
        [Direction::NearestEven, Direction::NearestAway, Direction::Up, Direction::Down, Direction::TowardZero];

    /// As in SMT-LIB.
    pub fn name(self) -> &'static str {
        ["RNE", "RNA", "RTP", "RTN", "RTZ"][self as usize]
    }
}

impl From<crate::ir::Format> for Layout {
    fn from(format: crate::ir::Format) -> Layout {
        Layout { width: format.width(), precision: format.precision() }
    }
}

impl Layout {
    pub fn exponent_bits(self) -> u32 {
        self.width - self.precision
    }

    /// Whether each float of the other layout is one of this.
    pub fn holds(self, other: Layout) -> bool {
        self.precision >= other.precision && self.exponent_bits() >= other.exponent_bits()
    }

    /// Whether a sum, product, quotient or root of narrow floats, rounded to this and then to `narrow`, is as if
    /// rounded once (Figueroa, "When is double rounding innocuous?", 1995). The exponents must leave room too.
    fn hides_rounding_for(self, narrow: Layout) -> bool {
        self.precision >= 2 * narrow.precision + 2 && self.exponent_bits() >= narrow.exponent_bits() + 2
    }
}

impl Terms {
    pub fn float(&mut self, operator: FloatOperator, layout: Layout, operands: &[Term]) -> Term {
        self.make(Operator::Float(operator, layout.precision), layout.width, operands)
    }

    pub fn convert(&mut self, term: Term, from: Layout, to: Layout) -> Term {
        self.float(FloatOperator::Convert(from.precision), to, &[term])
    }

    /// The operator and the operands of a term that gives a float of this layout.
    fn float_parts(&self, term: Term, layout: Layout) -> Option<(FloatOperator, SmallVec<[Term; 3]>)> {
        match self[term].operator {
            Operator::Float(operator, precision) if precision == layout.precision => {
                Some((operator, self[term].operands.clone()))
            }
            _ => None,
        }
    }

    /// The operand of a conversion that loses nothing, and its layout.
    fn widened(&self, term: Term, layout: Layout) -> Option<(Term, Layout)> {
        let (FloatOperator::Convert(precision), operands) = self.float_parts(term, layout)? else { return None };
        Some((operands[0], Layout { width: self.width(operands[0]), precision }))
            .filter(|(_, from)| layout.holds(*from))
    }

    /// A negation, an absolute value or a choice, made anew at `width` from what `inner` gives for its floats.
    fn through_signs(
        &mut self,
        term: Term,
        width: u32,
        inner: &mut dyn FnMut(&mut Terms, Term) -> Option<Term>,
    ) -> Option<Term> {
        let Node { operator, operands, width: old } = self[term].clone();
        let mask = |width: u32| if operator == Operator::Xor { fold::power(width - 1) } else { fold::ones(width - 1) };
        match (operator, &operands[..]) {
            (Operator::Ite, [condition, then, otherwise]) => {
                let (then, otherwise) = (inner(self, *then)?, inner(self, *otherwise)?);
                Some(self.ite(*condition, then, otherwise))
            }
            (Operator::Xor | Operator::And, [float, own]) if self.value(*own) == Some(&mask(old)) => {
                let (float, mask) = (inner(self, *float)?, self.constant(width, mask(width)));
                Some(self.binary(operator, float, mask))
            }
            _ => None,
        }
    }

    /// The same float, but that a NaN may be another NaN.
    fn without_nan_bits(&mut self, term: Term, layout: Layout, depth: u32) -> Term {
        match self.float_parts(term, layout) {
            Some((FloatOperator::WithNaN, operands)) => self.without_nan_bits(operands[0], layout, depth),
            _ if let Some((same, _)) = self.widened(term, layout).filter(|(_, from)| *from == layout) => same,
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
            let bits: UBig = narrow.encode(&number);
            return (number.1 == narrow.decode(&bits).1).then(|| self.constant(narrow.width, bits));
        }
        match (self.widened(term, wide), self.float_parts(term, wide)) {
            (Some((inner, from)), _) => narrow.holds(from).then(|| self.convert(inner, from, narrow)),
            (_, Some((FloatOperator::FromSigned, whole))) => {
                self.converts_exactly(whole[0], narrow).then(|| self.float(FloatOperator::FromSigned, narrow, &whole))
            }
            _ if depth == DEEPEST_LOOK => None,
            _ => self.through_signs(term, narrow.width, &mut |terms, own| terms.narrowed(own, wide, narrow, depth + 1)),
        }
    }

    /// Whether a signed number is surely a float of this layout.
    fn converts_exactly(&self, whole: Term, layout: Layout) -> bool {
        let width: u32 = self.width(whole);
        let digits: u32 = match self.bounds(whole) {
            Some((_, most)) if most >> (width - 1) == 0 => u128::BITS - most.leading_zeros(),
            Some((least, _)) if least >> (width - 1) == 1 => width - (least << (u128::BITS - width)).leading_ones(),
            _ => width - 1,
        };
        digits <= layout.precision && digits < 1 << (layout.exponent_bits() - 1)
    }

    /// The term that the first rule to apply gives for a node with a float operator.
    pub(super) fn float_rewritten(&mut self, node: &Node) -> Option<Term> {
        let Operator::Float(operator, precision) = node.operator else { return None };
        let layout = Layout { width: node.width, precision };
        let from: Layout = match operator {
            FloatOperator::WithNaN | FloatOperator::FromSigned => return None,
            FloatOperator::Convert(precision) => Layout { width: self.width(node.operands[0]), precision },
            _ => layout,
        };
        let plain: SmallVec<[Term; 3]> = node.operands.iter().map(|own| self.without_nan_bits(*own, from, 0)).collect();
        let (name, term): (&'static str, Term) = match (operator, &plain[..]) {
            _ if plain != node.operands => ("nan-bits-do-not-matter", self.float(operator, layout, &plain)),
            (FloatOperator::Convert(_), [operand]) => self.conversion_rewritten(*operand, from, layout)?,
            (FloatOperator::Add, [left, right]) if left == right => {
                let two: Term = self.constant(layout.width, layout.encode(&(false, Size::Finite(UBig::ONE, 1))));
                ("add-to-itself", self.float(FloatOperator::Mul, layout, &[*left, two]))
            }
            (FloatOperator::Div, [dividend, divisor]) => {
                let (negative, Size::Finite(digits, scale)) = layout.decode(self.value(*divisor)?) else { return None };
                let inverse = (negative, Size::Finite(UBig::ONE, -scale));
                (digits.is_one() && layout.decode(&layout.encode(&inverse)) == inverse).then_some(())?;
                let inverse: Term = self.constant(layout.width, layout.encode(&inverse));
                ("divide-by-power-of-two", self.float(FloatOperator::Mul, layout, &[*dividend, inverse]))
            }
            (FloatOperator::Round(_), [operand]) => {
                let (inner, narrow) = self.widened(*operand, layout)?;
                let rounded: Term = self.float(operator, narrow, &[inner]);
                ("round-before-widening", self.convert(rounded, narrow, layout))
            }
            _ => return None,
        };
        self.note_fired(name);
        Some(term)
    }

    fn conversion_rewritten(&mut self, operand: Term, from: Layout, to: Layout) -> Option<(&'static str, Term)> {
        use FloatOperator::*;
        if let Some((inner, first)) = self.widened(operand, from) {
            return Some(("convert-after-widening", self.convert(inner, first, to)));
        }
        let is_narrowing: bool = from != to && from.holds(to);
        if let Some(narrow) = is_narrowing.then(|| self.narrowed(operand, from, to, 0)).flatten() {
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
                let narrow: Vec<Term> =
                    operands.iter().map(|own| self.narrowed(*own, from, to, 0)).collect::<Option<_>>()?;
                Some(("compute-narrowly", self.float(operator, to, &narrow)))
            }
            _ => None,
        }
    }
}
