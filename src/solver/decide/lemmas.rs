//! Expands a float operator into its lemma from `lemmas.lisp`.
//!
//! A lemma is equal to the operator. It handles signs, zeros, infinities and NaNs with bit-vector
//! operations, and applies the operator itself only to magnitudes. That inner application is the
//! lemma's *core*, and many goals can be proved while it is left uninterpreted.

use crate::solver::terms::floats::RoundingMode;
use crate::solver::terms::language::{self, Helpers, Meaning};
use crate::solver::terms::{FALSE, FloatLayout, FloatOperator, Node, Operator, TRUE, Term, Terms};
use std::sync::LazyLock;

/// The core of a conversion from an integer takes a magnitude of at least this width, so that equal
/// numbers of different widths give the same term.
const COMMON_WIDTH: u32 = 66;

const FILES: [&str; 3] = [
    include_str!("../../../encodings/common.lisp"),
    include_str!("../../../encodings/float-classes.lisp"),
    include_str!("lemmas.lisp"),
];

static LEMMAS: LazyLock<Helpers> = LazyLock::new(|| {
    let mut helpers = Helpers::default();
    for text in FILES {
        for form in language::parse(text).expect("the tests read the same text") {
            assert!(language::define(&mut helpers, &form), "{form}");
        }
    }
    helpers
});

fn call(terms: &mut Terms, name: &str, arguments: &[Meaning]) -> Term {
    language::call(&LEMMAS, terms, name, arguments).expect("the tests apply each lemma")
}

fn boolean(value: bool) -> Meaning {
    Meaning::from(if value { TRUE } else { FALSE })
}

/// Returns the lemma for `node`, or `None` if it is not a float operator.
pub fn expand(terms: &mut Terms, node: &Node) -> Option<Term> {
    let Operator::Float(operator, precision) = node.operator else {
        return None;
    };
    let layout = FloatLayout {
        width: node.width,
        precision,
    };
    let operand = node.operands[0];
    let name = match operator {
        FloatOperator::Add => "add",
        FloatOperator::Mul => "mul",
        FloatOperator::Div => "div",
        FloatOperator::Rem => "fmod",
        FloatOperator::Fma => "fma",
        FloatOperator::Sqrt => "sqrt",
        FloatOperator::WithNaN => "with-nan",
        FloatOperator::Directed(..) => return None,
        FloatOperator::Round(mode) => return Some(round(terms, mode, layout, operand)),
        FloatOperator::Convert(precision) => {
            let width = terms.width(operand);
            return Some(convert(
                terms,
                FloatLayout { width, precision },
                layout,
                operand,
            ));
        }
        FloatOperator::FromSigned => return Some(from_signed(terms, layout, operand)),
    };
    let mut arguments = vec![Meaning::from(layout)];
    arguments.extend(node.operands.iter().copied().map(Meaning::from));
    Some(call(terms, name, &arguments))
}

fn round(terms: &mut Terms, mode: RoundingMode, layout: FloatLayout, value: Term) -> Term {
    // Rounding up or down depends on the sign, so those cores keep it.
    let argument = match mode {
        RoundingMode::Up | RoundingMode::Down => value,
        _ => call(terms, "absolute", &[value.into()]),
    };
    let core = terms.float(FloatOperator::Round(mode), layout, &[argument]);
    call(terms, "round", &[layout.into(), value.into(), core.into()])
}

fn convert(terms: &mut Terms, from: FloatLayout, to: FloatLayout, value: Term) -> Term {
    let magnitude = call(terms, "absolute", &[value.into()]);
    let core = if from == to {
        value
    } else {
        terms.convert(magnitude, from, to)
    };
    let is_exact = boolean(to.can_represent(from));
    let arguments = [from.into(), value.into(), to.into(), core.into(), is_exact];
    call(terms, "convert", &arguments)
}

fn from_signed(terms: &mut Terms, layout: FloatLayout, integer: Term) -> Term {
    let width = terms.width(integer);
    let is_negative = terms.extract(width - 1, 1, integer);
    let zero = terms.constant(width, 0u8);
    let negated = terms.binary(Operator::Sub, zero, integer);
    let magnitude = terms.ite(is_negative, negated, integer);
    let magnitude = terms.extend(Operator::ZeroExtend, COMMON_WIDTH.max(width + 1), magnitude);
    let core = terms.float(FloatOperator::FromSigned, layout, &[magnitude]);
    let is_finite = boolean(width <= 1 << (layout.exponent_bits() - 1));
    let arguments = [integer.into(), layout.into(), core.into(), is_finite];
    call(terms, "from-signed", &arguments)
}
