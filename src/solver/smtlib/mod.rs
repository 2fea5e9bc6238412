//! Prints a goal as standard SMT-LIB. The back end reads the same syntax that users are given.
//!
//! A one-bit term has the sort `Bool`, and a wider term is a bit-vector. Each subterm is bound once
//! by `let`, so a script is linear in the size of the goal.

mod floats;
pub mod integers;

use super::terms::language::BINARY;
use super::terms::{Operator, TRUE, Term, Terms};
use super::{Prefix, Quantifier};
use floats::FloatResult;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::fmt::Write;

/// How many characters of a variable's name are kept in its symbol.
const MAX_NAME_LENGTH: usize = 40;

/// The symbol for a term: `%name!12` for a variable and otherwise `t12`, where 12 is the term's
/// number. Names come from users' files, so only harmless characters are kept.
pub fn symbol(terms: &Terms, term: Term) -> String {
    let Some(name) = terms.name(term) else {
        return format!("t{}", term.index());
    };
    let name: String = name
        .chars()
        .filter(|letter| letter.is_ascii_alphanumeric() || "._".contains(*letter))
        .take(MAX_NAME_LENGTH)
        .collect();
    format!("%{name}!{}", term.index())
}

/// Returns the declarations that `goal` needs, and its assertion under `prefix`.
pub fn script(terms: &Terms, goal: Term, prefix: &Prefix) -> String {
    let (variables, operations): (Vec<Term>, Vec<Term>) = terms
        .cone(&[goal])
        .into_iter()
        .filter(|term| terms.value(*term).is_none())
        .partition(|term| terms[*term].operator.is_variable());
    let floats: Vec<FloatResult> = operations
        .iter()
        .filter_map(|term| FloatResult::of(terms, *term))
        .collect();
    // The bits of a float that depends on a bound variable must be bound inside its quantifier.
    let quantified = depending_on_prefix(terms, &operations, prefix);
    let (bound_floats, free_floats): (Vec<FloatResult>, Vec<FloatResult>) = floats
        .iter()
        .partition(|float| quantified.contains(&float.term));
    let with_sort = |term: Term| format!("{} {}", symbol(terms, term), sort(terms.width(term)));

    let mut text = String::new();
    for variable in variables {
        if !quantified.contains(&variable) {
            _ = writeln!(text, "(declare-const {})", with_sort(variable));
        }
    }
    text.extend(function_declarations(terms, &operations));
    for float in free_floats {
        _ = writeln!(text, "(declare-const {})", float.bits_with_sort());
    }

    text += "(assert\n";
    let mut unclosed = 1;
    let mut bind = |binder: &str, bindings: Vec<String>| {
        if !bindings.is_empty() {
            _ = writeln!(text, " ({binder} (({}))", bindings.join(")("));
            unclosed += 1;
        }
    };
    for (quantifier, bound) in prefix {
        let binder = match quantifier {
            Quantifier::ForAll => "forall",
            Quantifier::Exists => "exists",
        };
        bind(binder, bound.iter().copied().map(with_sort).collect());
    }
    let bound_bits = bound_floats.into_iter().map(FloatResult::bits_with_sort);
    bind("exists", bound_bits.collect());
    for term in operations {
        if let Some(float) = FloatResult::of(terms, term) {
            bind("let", vec![float.binding(terms)]);
        }
        let binding = format!("{} {}", symbol(terms, term), expression(terms, term));
        bind("let", vec![binding]);
    }

    let mut body = operand(terms, goal);
    if !floats.is_empty() {
        let constraints: Vec<String> = floats.into_iter().map(FloatResult::constraint).collect();
        body = format!("(and {body} {})", constraints.join(" "));
    }
    format!("{text} {body}{}\n", ")".repeat(unclosed))
}

/// The variables that `prefix` binds, and those of `operations` that depend on one.
fn depending_on_prefix(terms: &Terms, operations: &[Term], prefix: &Prefix) -> FxHashSet<Term> {
    let bound = prefix.iter().flat_map(|(_, bound)| bound);
    let mut dependent: FxHashSet<Term> = bound.copied().collect();
    for term in operations {
        let operands = &terms[*term].operands;
        if operands.iter().any(|operand| dependent.contains(operand)) {
            dependent.insert(*term);
        }
    }
    dependent
}

fn function_declarations(terms: &Terms, operations: &[Term]) -> BTreeSet<String> {
    let mut declarations = BTreeSet::new();
    for &term in operations {
        if let Operator::Apply(_) = terms[term].operator {
            let operands = terms[term].operands.iter();
            let sorts: Vec<String> = operands.map(|arg| sort(terms.width(*arg))).collect();
            declarations.insert(format!(
                "(declare-fun {} ({}) {})\n",
                function_symbol(terms, term),
                sorts.join(" "),
                sort(terms.width(term))
            ));
        }
    }
    declarations
}

/// The symbol for the function of an application, such as `Apply.Named.0...64`. One function may
/// be applied at several widths, so the symbol ends with the widths of the operands.
fn function_symbol(terms: &Terms, application: Term) -> String {
    let node = &terms[application];
    let mut symbol = format!("{:?}", node.operator).replace(['(', ')'], ".");
    for operand in &node.operands {
        _ = write!(symbol, ".{}", terms.width(*operand));
    }
    symbol
}

fn sort(width: u32) -> String {
    if width == 1 {
        "Bool".into()
    } else {
        format!("(_ BitVec {width})")
    }
}

/// A reference to a term: a literal or a symbol.
fn operand(terms: &Terms, term: Term) -> String {
    match (terms.value(term), terms.width(term)) {
        (Some(_), 1) => (term == TRUE).to_string(),
        (Some(bits), width) => format!("(_ bv{bits} {width})"),
        (None, _) => symbol(terms, term),
    }
}

/// Like [`operand`], but a one-bit term is converted from `Bool` to a bit-vector.
fn bit_vector_operand(terms: &Terms, term: Term) -> String {
    let text = operand(terms, term);
    if terms.width(term) == 1 {
        format!("(ite {text} #b1 #b0)")
    } else {
        text
    }
}

/// The definition of a term that has operands.
fn expression(terms: &Terms, term: Term) -> String {
    use Operator::*;
    let node = &terms[term];
    let width = node.width;
    let apply = |function: &str, print: fn(&Terms, Term) -> String| {
        let operands: Vec<String> = node.operands.iter().map(|arg| print(terms, *arg)).collect();
        format!("({function} {})", operands.join(" "))
    };
    let added_bits = || width - terms.width(node.operands[0]);
    let binary_name = || {
        let entry = BINARY.iter().find(|(_, binary)| *binary == node.operator);
        entry.expect("the remaining operators are binary").0
    };
    // The arms that return early have the right sort already. The rest name a function that gives a
    // bit-vector.
    let function = match node.operator {
        Apply(_) => return apply(&function_symbol(terms, term), operand),
        Float(..) => return floats::bits_expression(terms, term),
        Ite => return apply("ite", operand),
        Equal => return apply("=", operand),
        Not if width == 1 => return apply("not", operand),
        And if width == 1 => return apply("and", operand),
        Or if width == 1 => return apply("or", operand),
        Xor if width == 1 => return apply("xor", operand),
        ULess | SLess | UMulOverflows | SMulOverflows => {
            return apply(binary_name(), bit_vector_operand);
        }
        Not => "bvnot",
        Concat => "concat",
        Extract(low) => &format!("(_ extract {} {low})", low + width - 1),
        ZeroExtend => &format!("(_ zero_extend {})", added_bits()),
        SignExtend => &format!("(_ sign_extend {})", added_bits()),
        _ => binary_name(),
    };
    let bits = apply(function, bit_vector_operand);
    if width == 1 {
        format!("(= {bits} #b1)")
    } else {
        bits
    }
}
