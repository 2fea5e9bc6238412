//! Writes terms as standard SMT-LIB. Z3 is given the same text as a user is.

pub mod integers;

use super::{Prefix, Quantifier};
use crate::solver::terms::language::BINARY;
use crate::solver::terms::{FloatOperator, Layout, Operator, TRUE, Term, Terms};
use rustc_hash::FxHashSet;
use std::fmt::Write;

/// A user's name stays in it only as far as it is plain.
pub fn symbol(terms: &Terms, term: Term) -> String {
    let plain = |character: &char| character.is_ascii_alphanumeric() || "._".contains(*character);
    match terms.name(term) {
        Some(name) => format!(
            "%{}!{}",
            name.chars().filter(plain).take(40).collect::<String>(),
            term.index()
        ),
        None => format!("t{}", term.index()),
    }
}

fn sort(width: u32) -> String {
    if width == 1 {
        "Bool".into()
    } else {
        format!("(_ BitVec {width})")
    }
}

fn operand(terms: &Terms, term: Term) -> String {
    match (terms.value(term), terms.width(term)) {
        (Some(_), 1) => (term == TRUE).to_string(),
        (Some(bits), width) => format!("(_ bv{bits} {width})"),
        (None, _) => symbol(terms, term),
    }
}

fn expression(terms: &Terms, term: Term) -> String {
    use Operator::*;
    let node = &terms[term];
    let (width, inner): (u32, u32) = (node.width, terms.width(node.operands[0]));
    let plain = || {
        node.operands
            .iter()
            .map(|each| operand(terms, *each))
            .collect::<Vec<String>>()
            .join(" ")
    };
    let vector = |at: usize| match (
        operand(terms, node.operands[at]),
        terms.width(node.operands[at]),
    ) {
        (truth, 1) => format!("(ite {truth} #b1 #b0)"),
        (bits, _) => bits,
    };
    let name = || {
        BINARY
            .iter()
            .find(|(_, own)| *own == node.operator)
            .map_or("concat", |(name, _)| name)
    };
    let bits = match node.operator {
        Apply(_) => return format!("({} {})", function_symbol(terms, term), plain()),
        Float(FloatOperator::WithNaN, precision) => {
            let is_nan = |at: usize| {
                format!(
                    "(fp.isNaN {})",
                    float_operand(terms, node.operands[at], precision)
                )
            };
            return format!(
                "(ite (and {} {}) {} {})",
                is_nan(0),
                is_nan(1),
                vector(1),
                vector(0)
            );
        }
        Float(_, precision) => {
            return format!(
                "(ite (fp.isNaN f{0}) (_ bv{1} {width}) b{0})",
                term.index(),
                Layout { width, precision }.nan()
            );
        }
        Ite => return format!("(ite {})", plain()),
        Equal => return format!("(= {})", plain()),
        Not if width == 1 => return format!("(not {})", plain()),
        And | Or | Xor if width == 1 => return format!("({} {})", &name()["bv".len()..], plain()),
        ULess | SLess | UMulOverflows | SMulOverflows => {
            return format!("({} {} {})", name(), vector(0), vector(1));
        }
        Not => format!("(bvnot {})", vector(0)),
        Extract(low) => format!("((_ extract {} {low}) {})", low + width - 1, vector(0)),
        ZeroExtend => format!("((_ zero_extend {}) {})", width - inner, vector(0)),
        SignExtend => format!("((_ sign_extend {}) {})", width - inner, vector(0)),
        _ => format!("({} {} {})", name(), vector(0), vector(1)),
    };
    if width == 1 {
        format!("(= {bits} #b1)")
    } else {
        bits
    }
}

fn function_symbol(terms: &Terms, application: Term) -> String {
    let widths: String = terms[application]
        .operands
        .iter()
        .map(|own| format!(".{}", terms.width(*own)))
        .collect();
    format!("{:?}{widths}", terms[application].operator).replace(['(', ')'], ".")
}

/// The layout of a term that a float operator computes. It then has two more symbols: `fN` is the float, and `bN`
/// is some bits of it, which SMT-LIB has no function for.
fn computed_layout(terms: &Terms, term: Term) -> Option<Layout> {
    let Operator::Float(operator, precision) = terms[term].operator else {
        return None;
    };
    (operator != FloatOperator::WithNaN).then(|| Layout {
        width: terms.width(term),
        precision,
    })
}

fn to_float(layout: Layout) -> String {
    format!("(_ to_fp {} {})", layout.exponent_bits(), layout.precision)
}

fn float_operand(terms: &Terms, term: Term, precision: u32) -> String {
    match (Layout {
        width: terms.width(term),
        precision,
    }) {
        layout if computed_layout(terms, term) == Some(layout) => format!("f{}", term.index()),
        layout => format!("({} {})", to_float(layout), operand(terms, term)),
    }
}

fn float_expression(terms: &Terms, term: Term, layout: Layout) -> String {
    use FloatOperator::*;
    let (Operator::Float(operator, precision), operands) =
        (terms[term].operator, &terms[term].operands)
    else {
        unreachable!("it has a layout")
    };
    let float = |at: usize| float_operand(terms, operands[at], precision);
    let all = || {
        (0..operands.len())
            .map(float)
            .collect::<Vec<String>>()
            .join(" ")
    };
    match operator {
        Add | Mul | Div | Fma | Sqrt => format!(
            "(fp.{} RNE {})",
            format!("{operator:?}").to_lowercase(),
            all()
        ),
        Round(direction) => format!("(fp.roundToIntegral {} {})", direction.name(), all()),
        Convert(from) => format!(
            "({} RNE {})",
            to_float(layout),
            float_operand(terms, operands[0], from)
        ),
        FromSigned if terms.width(operands[0]) == 1 => {
            format!(
                "({} RNE (ite {} #b11 #b00))",
                to_float(layout),
                operand(terms, operands[0])
            )
        }
        FromSigned => format!("({} RNE {})", to_float(layout), operand(terms, operands[0])),
        // SMT-LIB's remainder is to the nearest multiple, and may be negative.
        Rem => format!(
            "(let ((r (fp.rem (fp.abs {0}) (fp.abs {1})))) (let ((s (ite (fp.isNegative r) (fp.add RNE r (fp.abs {1})) r))) \
             (ite (fp.isNegative {0}) (fp.neg s) s)))",
            float(0),
            float(1)
        ),
        WithNaN => unreachable!("it has no layout"),
    }
}

/// The declarations, and the assertion of `goal` under `prefix`.
pub fn script(terms: &Terms, goal: Term, prefix: &Prefix) -> String {
    let (unknowns, computed): (Vec<Term>, Vec<Term>) = terms
        .cone(&[goal])
        .into_iter()
        .partition(|term| terms[*term].operator.is_unknown());
    let typed = |term: &Term| format!("{} {}", symbol(terms, *term), sort(terms.width(*term)));
    let free = unknowns
        .iter()
        .filter(|unknown| !prefix.iter().any(|(_, bound)| bound.contains(unknown)));
    let mut text: String = free
        .map(|unknown| format!("(declare-const {})\n", typed(unknown)))
        .collect();
    let applications = computed
        .iter()
        .filter(|term| matches!(terms[**term].operator, Operator::Apply(_)));
    let declaration = |term: &Term| {
        let sorts: Vec<String> = terms[*term]
            .operands
            .iter()
            .map(|own| sort(terms.width(*own)))
            .collect();
        format!(
            "(declare-fun {} ({}) {})\n",
            function_symbol(terms, *term),
            sorts.join(" "),
            sort(terms.width(*term))
        )
    };
    text.extend(
        applications
            .map(declaration)
            .collect::<std::collections::BTreeSet<String>>(),
    );
    let floats: Vec<(usize, Layout)> = computed
        .iter()
        .filter_map(|term| Some((term.index(), computed_layout(terms, *term)?)))
        .collect();
    // The bits of a float that depends on a bound variable must be bound inside it.
    let mut is_bound: FxHashSet<usize> = prefix
        .iter()
        .flat_map(|(_, bound)| bound)
        .map(|term| term.index())
        .collect();
    for term in &computed {
        is_bound.extend(
            terms[*term]
                .operands
                .iter()
                .any(|own| is_bound.contains(&own.index()))
                .then_some(term.index()),
        );
    }
    let float_bits = |bound: bool| -> Vec<String> {
        let those = floats
            .iter()
            .filter(|(index, _)| is_bound.contains(index) == bound);
        those
            .map(|(index, layout)| format!("b{index} {}", sort(layout.width)))
            .collect()
    };
    text.extend(
        float_bits(false)
            .into_iter()
            .map(|own| format!("(declare-const {own})\n")),
    );
    let mut open: usize = 1;
    text += "(assert\n";
    for (quantifier, bound) in prefix.iter().filter(|(_, bound)| !bound.is_empty()) {
        let binder = if *quantifier == Quantifier::ForAll {
            "forall"
        } else {
            "exists"
        };
        _ = writeln!(
            text,
            " ({binder} ({})",
            bound
                .iter()
                .map(|term| format!("({})", typed(term)))
                .collect::<String>()
        );
        open += 1;
    }
    if !float_bits(true).is_empty() {
        _ = writeln!(
            text,
            " (exists ({})",
            float_bits(true)
                .iter()
                .map(|own| format!("({own})"))
                .collect::<String>()
        );
        open += 1;
    }
    for term in computed
        .into_iter()
        .filter(|term| terms.value(*term).is_none())
    {
        if let Some(layout) = computed_layout(terms, term) {
            _ = writeln!(
                text,
                " (let ((f{} {}))",
                term.index(),
                float_expression(terms, term, layout)
            );
            open += 1;
        }
        _ = writeln!(
            text,
            " (let (({} {}))",
            symbol(terms, term),
            expression(terms, term)
        );
        open += 1;
    }
    let links: String = floats
        .iter()
        .map(|(index, layout)| format!(" (= f{index} ({} b{index}))", to_float(*layout)))
        .collect();
    let goal = if links.is_empty() {
        operand(terms, goal)
    } else {
        format!("(and {}{links})", operand(terms, goal))
    };
    format!("{text} {goal}{}\n", ")".repeat(open))
}
