//! Writes terms as standard SMT-LIB. Z3 is given the same text as a user is.

use crate::rung::smt::terms::{Operator, TRUE, Term, Terms, language::BINARY};
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantifier {
    ForAll,
    Exists,
}

/// From the outside in. Unknowns that it does not bind are to be found.
pub type Prefix = [(Quantifier, Vec<Term>)];

/// A user's name stays in it only as far as it is plain.
pub fn symbol(terms: &Terms, term: Term) -> String {
    let plain = |character: &char| character.is_ascii_alphanumeric() || "._".contains(*character);
    match terms.name(term) {
        Some(name) => format!("%{}!{}", name.chars().filter(plain).take(40).collect::<String>(), term.index()),
        None => format!("t{}", term.index()),
    }
}

fn sort(width: u32) -> String {
    if width == 1 { "Bool".into() } else { format!("(_ BitVec {width})") }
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
    let plain = || node.operands.iter().map(|each| operand(terms, *each)).collect::<Vec<String>>().join(" ");
    let vector = |at: usize| match (operand(terms, node.operands[at]), terms.width(node.operands[at])) {
        (truth, 1) => format!("(ite {truth} #b1 #b0)"),
        (bits, _) => bits,
    };
    let name = || BINARY.iter().find(|(_, own)| *own == node.operator).map_or("concat", |(name, _)| name);
    let bits: String = match node.operator {
        Ite => return format!("(ite {})", plain()),
        Equal => return format!("(= {})", plain()),
        Not if width == 1 => return format!("(not {})", plain()),
        And | Or | Xor if width == 1 => return format!("({} {})", &name()["bv".len()..], plain()),
        ULess | SLess | UMulOverflows | SMulOverflows => return format!("({} {} {})", name(), vector(0), vector(1)),
        Not => format!("(bvnot {})", vector(0)),
        Extract(low) => format!("((_ extract {} {low}) {})", low + width - 1, vector(0)),
        ZeroExtend => format!("((_ zero_extend {}) {})", width - inner, vector(0)),
        SignExtend => format!("((_ sign_extend {}) {})", width - inner, vector(0)),
        _ => format!("({} {} {})", name(), vector(0), vector(1)),
    };
    if width == 1 { format!("(= {bits} #b1)") } else { bits }
}

/// The declarations, and the assertion of `goal` under `prefix`.
pub fn script(terms: &Terms, goal: Term, prefix: &Prefix) -> String {
    let (unknowns, computed): (Vec<Term>, Vec<Term>) =
        terms.cone(&[goal]).into_iter().partition(|term| terms[*term].operator.is_unknown());
    let typed = |term: &Term| format!("{} {}", symbol(terms, *term), sort(terms.width(*term)));
    let free = unknowns.iter().filter(|unknown| !prefix.iter().any(|(_, bound)| bound.contains(unknown)));
    let mut text: String = free.map(|unknown| format!("(declare-const {})\n", typed(unknown))).collect();
    let mut open: usize = 1;
    text += "(assert\n";
    for (quantifier, bound) in prefix.iter().filter(|(_, bound)| !bound.is_empty()) {
        let binder: &str = if *quantifier == Quantifier::ForAll { "forall" } else { "exists" };
        _ = writeln!(
            text,
            " ({binder} ({})",
            bound.iter().map(|term| format!("({})", typed(term))).collect::<String>()
        );
        open += 1;
    }
    for term in computed.into_iter().filter(|term| terms.value(*term).is_none()) {
        _ = writeln!(text, " (let (({} {}))", symbol(terms, term), expression(terms, term));
        open += 1;
    }
    format!("{text} {}{}\n", operand(terms, goal), ")".repeat(open))
}
