//! Prints float operators in SMT-LIB's theory of floating point.
//!
//! Our floats are bit-vectors, but SMT-LIB has no function from a float to its bits. So term 12,
//! if a float operator computes it, gets two more symbols: `f12` is the SMT-LIB float, and `b12` is
//! a bit-vector variable that is constrained to encode it. `t12` is then `b12`, except that every
//! NaN becomes [`FloatLayout::nan`].

use super::{bit_vector_operand, operand, sort};
use crate::solver::terms::{FloatLayout, FloatOperator, Operator, Term, Terms};

/// A term that SMT-LIB computes as a float: one with any float operator but `WithNaN`.
#[derive(Clone, Copy)]
pub struct FloatResult {
    pub term: Term,
    operator: FloatOperator,
    layout: FloatLayout,
}

impl FloatResult {
    pub fn of(terms: &Terms, term: Term) -> Option<FloatResult> {
        match terms[term].operator {
            Operator::Float(FloatOperator::WithNaN, _) => None,
            Operator::Float(operator, precision) => Some(FloatResult {
                term,
                operator,
                layout: layout_of(terms, term, precision),
            }),
            _ => None,
        }
    }

    /// `b12` and its sort.
    pub fn bits_with_sort(self) -> String {
        format!("b{} {}", self.term.index(), sort(self.layout.width))
    }

    /// The condition that `b12` encodes `f12`.
    pub fn constraint(self) -> String {
        let index = self.term.index();
        format!("(= f{index} ({} b{index}))", to_float(self.layout))
    }

    /// `f12` and its definition.
    pub fn binding(self, terms: &Terms) -> String {
        format!("f{} {}", self.term.index(), self.definition(terms))
    }

    fn definition(self, terms: &Terms) -> String {
        use FloatOperator::*;
        let operands = &terms[self.term].operands;
        let float = |term: &Term| float_operand(terms, *term, self.layout.precision);
        let apply = |function: &str| {
            let floats: Vec<String> = operands.iter().map(float).collect();
            format!("({function} {})", floats.join(" "))
        };
        let (operator, mode) = self.operator.without_rounding();
        let mode = mode.name();
        let convert = |value: String| format!("({} {mode} {value})", to_float(self.layout));
        match operator {
            Add => apply(&format!("fp.add {mode}")),
            Mul => apply(&format!("fp.mul {mode}")),
            Div => apply(&format!("fp.div {mode}")),
            Fma => apply(&format!("fp.fma {mode}")),
            Sqrt => apply(&format!("fp.sqrt {mode}")),
            Round(mode) => apply(&format!("fp.roundToIntegral {}", mode.name())),
            Convert(from) => convert(float_operand(terms, operands[0], from)),
            // As a signed number, a set bit is -1.
            FromSigned if terms.width(operands[0]) == 1 => {
                convert(format!("(ite {} #b11 #b00)", operand(terms, operands[0])))
            }
            FromSigned => convert(operand(terms, operands[0])),
            // `fp.rem` rounds the quotient to nearest, so it may be negative even for positive
            // operands. `fmod` truncates the quotient, and has the sign of the dividend.
            Rem => {
                let dividend = float(&operands[0]);
                let divisor = float(&operands[1]);
                format!(
                    "(let ((r (fp.rem (fp.abs {dividend}) (fp.abs {divisor})))) \
                     (let ((s (ite (fp.isNegative r) (fp.add RNE r (fp.abs {divisor})) r))) \
                     (ite (fp.isNegative {dividend}) (fp.neg s) s)))"
                )
            }
            WithNaN => unreachable!("`WithNaN` is computed on bits"),
            Directed(..) => unreachable!("the rounding has been taken off"),
        }
    }
}

/// The definition of `t12`, for a term with any float operator.
pub fn bits_expression(terms: &Terms, term: Term) -> String {
    let node = &terms[term];
    match node.operator {
        Operator::Float(FloatOperator::WithNaN, precision) => {
            let [value, nan] = [node.operands[0], node.operands[1]];
            format!(
                "(ite (and (fp.isNaN {}) (fp.isNaN {})) {} {})",
                float_operand(terms, value, precision),
                float_operand(terms, nan, precision),
                bit_vector_operand(terms, nan),
                bit_vector_operand(terms, value)
            )
        }
        Operator::Float(_, precision) => {
            let index = term.index();
            let nan = layout_of(terms, term, precision).nan();
            let width = node.width;
            format!("(ite (fp.isNaN f{index}) (_ bv{nan} {width}) b{index})")
        }
        operator => unreachable!("{operator:?} is not a float operator"),
    }
}

fn layout_of(terms: &Terms, term: Term, precision: u32) -> FloatLayout {
    let width = terms.width(term);
    FloatLayout { width, precision }
}

fn to_float(layout: FloatLayout) -> String {
    format!("(_ to_fp {} {})", layout.exponent_bits(), layout.precision)
}

/// A reference to `term` as an SMT-LIB float with this precision.
fn float_operand(terms: &Terms, term: Term, precision: u32) -> String {
    let layout = layout_of(terms, term, precision);
    match FloatResult::of(terms, term) {
        Some(result) if result.layout == layout => format!("f{}", term.index()),
        _ => format!("({} {})", to_float(layout), operand(terms, term)),
    }
}
