//! The built-in operators of the language, each of which builds a term.

use super::{Expression, LanguageError, Meaning, Result, Scope};
use crate::solver::terms::floats::RoundingMode;
use crate::solver::terms::{FALSE, FloatLayout, FloatOperator, Operator, TRUE, Term, Terms, fold};

/// The operators that take two operands of the same width, by their names in SMT-LIB.
pub const BINARY: [(&str, Operator); 18] = {
    use Operator::*;
    [
        ("bvand", And),
        ("bvor", Or),
        ("bvxor", Xor),
        ("bvadd", Add),
        ("bvsub", Sub),
        ("bvmul", Mul),
        ("bvudiv", UDiv),
        ("bvurem", URem),
        ("bvsdiv", SDiv),
        ("bvsrem", SRem),
        ("bvshl", Shl),
        ("bvlshr", LShr),
        ("bvashr", AShr),
        ("=", Equal),
        ("bvult", ULess),
        ("bvslt", SLess),
        ("bvumulo", UMulOverflows),
        ("bvsmulo", SMulOverflows),
    ]
};

/// A binary operator of the language, in terms of one of [`BINARY`].
struct Binary {
    operator: Operator,
    swaps_operands: bool,
    negates_result: bool,
}

impl Binary {
    fn named(name: &str) -> Option<Binary> {
        let operator = match name {
            "distinct" => Operator::Equal,
            "bvugt" | "bvuge" | "bvule" => Operator::ULess,
            "bvsgt" | "bvsge" | "bvsle" => Operator::SLess,
            _ => {
                let (_, operator) = BINARY.iter().find(|(listed, _)| *listed == name)?;
                *operator
            }
        };
        Some(Binary {
            operator,
            swaps_operands: matches!(name, "bvugt" | "bvsgt" | "bvule" | "bvsle"),
            negates_result: matches!(name, "distinct" | "bvuge" | "bvsge" | "bvule" | "bvsle"),
        })
    }
}

impl<'a> Scope<'a> {
    /// Evaluates `form`, which is `(head arguments...)`.
    pub(super) fn operation(
        &mut self,
        terms: &mut Terms,
        form: &'a Expression,
        head: &str,
        arguments: &'a [Expression],
    ) -> Result<Term> {
        Ok(match (head, arguments) {
            ("poison", [operand]) => match self.evaluate(terms, operand)? {
                Meaning::Operand(_, poison) => poison,
                _ => return Err(form.malformed()),
            },
            ("bv", [number, width]) => {
                let number = self.number(terms, number)?;
                let width = self.number(terms, width)?;
                form.check_widths(width > 0)?;
                let mut bits = fold::truncated(number.unsigned_abs().into(), width as u32);
                if number < 0 {
                    bits = fold::negated(&bits, width as u32);
                }
                terms.constant(width as u32, bits)
            }
            // These two compare numbers, not terms.
            ("<" | "<=", [left, right]) => {
                let left = self.number(terms, left)?;
                let right = self.number(terms, right)?;
                let holds = left < right || left == right && head == "<=";
                if holds { TRUE } else { FALSE }
            }
            ("extract", [high, low, operand]) => {
                let high = self.number(terms, high)?;
                let low = self.number(terms, low)?;
                let term = self.term(terms, operand)?;
                form.check_widths(0 <= low && low <= high && high < terms.width(term).into())?;
                terms.extract(low as u32, (high - low + 1) as u32, term)
            }
            ("zero_extend" | "sign_extend", [added_bits, operand]) => {
                let added_bits = self.number(terms, added_bits)?;
                let term = self.term(terms, operand)?;
                form.check_widths(added_bits >= 0)?;
                let operator = match head {
                    "zero_extend" => Operator::ZeroExtend,
                    _ => Operator::SignExtend,
                };
                terms.extend(operator, terms.width(term) + added_bits as u32, term)
            }
            ("and" | "or", _) => {
                let conditions: Vec<Term> = arguments
                    .iter()
                    .map(|argument| self.condition(terms, argument))
                    .collect::<Result<_>>()?;
                match head {
                    "and" => terms.all(&conditions),
                    _ => terms.any(&conditions),
                }
            }
            ("not" | "bvnot", [operand]) => {
                let term = self.term(terms, operand)?;
                terms.not(term)
            }
            ("bvneg", [operand]) => {
                let term = self.term(terms, operand)?;
                let zero = terms.constant(terms.width(term), 0u8);
                terms.binary(Operator::Sub, zero, term)
            }
            ("ite", [condition, then, otherwise]) => {
                let condition = self.condition(terms, condition)?;
                let then = self.term(terms, then)?;
                let otherwise = self.term(terms, otherwise)?;
                form.check_widths(terms.width(then) == terms.width(otherwise))?;
                terms.ite(condition, then, otherwise)
            }
            ("concat", [high, low]) => {
                let high = self.term(terms, high)?;
                let low = self.term(terms, low)?;
                terms.binary(Operator::Concat, high, low)
            }
            // An uninterpreted function, whose result is as wide as its first operand.
            ("unknown", [Expression::Name(name), number, operands @ ..]) => {
                let operands = self.all_terms(terms, operands)?;
                let number = self.number(terms, number)?;
                let function = terms.named_function(name, number);
                let first = *operands.first().ok_or_else(|| form.malformed())?;
                terms.make(function, terms.width(first), &operands)
            }
            // A float operation in the mode at this position of `RoundingMode::ALL`.
            ("rounding", [mode, operation]) => {
                let mode = RoundingMode::ALL.get(self.number(terms, mode)? as usize);
                let mode = *mode.ok_or_else(|| form.malformed())?;
                self.float_operation(terms, operation, mode)?
            }
            _ if head.starts_with("fp.") => {
                self.float_operation(terms, form, RoundingMode::NearestEven)?
            }
            (_, [left, right]) => self.binary_operation(terms, form, head, [left, right])?,
            _ => return Err(form.malformed()),
        })
    }

    fn all_terms(&mut self, terms: &mut Terms, operands: &'a [Expression]) -> Result<Vec<Term>> {
        let operands = operands.iter().map(|operand| self.term(terms, operand));
        operands.collect()
    }

    fn binary_operation(
        &mut self,
        terms: &mut Terms,
        form: &Expression,
        head: &str,
        [left, right]: [&'a Expression; 2],
    ) -> Result<Term> {
        let binary = Binary::named(head).ok_or_else(|| LanguageError::Undefined(head.into()))?;
        let mut left = self.term(terms, left)?;
        let mut right = self.term(terms, right)?;
        form.check_widths(terms.width(left) == terms.width(right))?;
        if binary.swaps_operands {
            std::mem::swap(&mut left, &mut right);
        }
        let result = terms.binary(binary.operator, left, right);
        if binary.negates_result {
            Ok(terms.not(result))
        } else {
            Ok(result)
        }
    }

    /// With `P` for the precision of the operands, and `V` and `Q` for the width and precision of a
    /// converted result, the forms are `(fp.convert P a V Q)`, `(fp.from_signed a V Q)`,
    /// `(fp.roundToIntegral MODE P a)`, and `(fp.add P a b)` and the like.
    fn float_operation(
        &mut self,
        terms: &mut Terms,
        form: &'a Expression,
        mode: RoundingMode,
    ) -> Result<Term> {
        use FloatOperator::*;
        let (head, arguments) = form.call().ok_or_else(|| form.malformed())?;
        let (operator, operands, precision, width) = match (head, arguments) {
            ("fp.convert", [from, _, width, to]) => {
                let operator = Convert(self.number(terms, from)? as u32);
                (operator, &arguments[1..2], to, Some(width))
            }
            ("fp.from_signed", [_, width, to]) => (FromSigned, &arguments[..1], to, Some(width)),
            ("fp.roundToIntegral", [Expression::Name(mode), precision, _]) => {
                let rounding = RoundingMode::ALL
                    .into_iter()
                    .find(|rounding| rounding.name() == &**mode)
                    .ok_or_else(|| form.malformed())?;
                (Round(rounding), &arguments[2..], precision, None)
            }
            ("fp.sqrt", [precision, _]) => (Sqrt, &arguments[1..], precision, None),
            ("fp.add", [precision, _, _]) => (Add, &arguments[1..], precision, None),
            ("fp.mul", [precision, _, _]) => (Mul, &arguments[1..], precision, None),
            ("fp.div", [precision, _, _]) => (Div, &arguments[1..], precision, None),
            ("fp.fmod", [precision, _, _]) => (Rem, &arguments[1..], precision, None),
            ("fp.fma", [precision, _, _, _]) => (Fma, &arguments[1..], precision, None),
            _ => return Err(form.malformed()),
        };
        let operands = self.all_terms(terms, operands)?;
        let operand_width = terms.width(operands[0]);
        let width = match width {
            Some(width) => self.number(terms, width)? as u32,
            None => operand_width,
        };
        let precision = self.number(terms, precision)? as u32;
        let is_as_wide = |operand: &Term| terms.width(*operand) == operand_width;
        form.check_widths((2..width).contains(&precision) && operands.iter().all(is_as_wide))?;
        Ok(terms.float(
            operator.rounding(mode),
            FloatLayout { width, precision },
            &operands,
        ))
    }
}
