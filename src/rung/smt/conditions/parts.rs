//! Splits violations into parts that share no choice of the source.
//!
//! The source can then make its choices for each part independently, so each part is proved
//! separately. Parts that differ only in the names of their variables, as the lanes of a vector
//! often do, are proved once.

use crate::ir::Side;
use crate::rung::smt::violations::Violation;
use crate::rung::smt::{Choice, Inputs};
use crate::solver::terms::{Operator, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Part {
    pub violations: Vec<Term>,
    /// The lanes of the result that the violations concern.
    pub lanes: Vec<usize>,
    /// The variables that the violations mention. Two parts are merged if they share one that is a
    /// choice of the source.
    pub unknowns: FxHashSet<Term>,
}

/// A goal with its terms numbered in breadth-first order, so that variable names do not matter.
/// Once a goal is proved, others with an equal outline are skipped.
#[derive(PartialEq, Eq, Hash)]
pub struct Outline(Vec<OutlineNode>);

#[derive(PartialEq, Eq, Hash)]
struct OutlineNode {
    /// `None` for a variable or an uninterpreted function.
    operator: Option<Operator>,
    width: u32,
    /// The position of each operand in the [`Outline`]. Then, for a variable, its entry in
    /// [`roles`] if it has one, and for an uninterpreted function, its number in order of first
    /// use.
    numbers: Vec<usize>,
}

pub fn split(terms: &Terms, violations: Vec<Violation>, src_choices: &[Choice]) -> Vec<Part> {
    let choices: FxHashSet<Term> = src_choices.iter().map(|choice| choice.variable).collect();
    let mut parts: Vec<Part> = Vec::new();
    for (condition, lane) in violations {
        let unknowns: FxHashSet<Term> = terms.variables(&[condition]).into_iter().collect();
        let chosen: Vec<Term> = unknowns.intersection(&choices).copied().collect();
        let mut merged = Part {
            violations: vec![condition],
            lanes: lane.into_iter().collect(),
            unknowns,
        };
        let shares_choice =
            |part: &mut Part| chosen.iter().any(|choice| part.unknowns.contains(choice));
        for part in parts.extract_if(.., shares_choice) {
            merged.violations.extend(part.violations);
            merged.lanes.extend(part.lanes);
            merged.unknowns.extend(part.unknowns);
        }
        parts.push(merged);
    }
    parts
}

/// The *role* of each choice: a number for the quantifier that binds it. Goals have the same
/// outline only if their variables agree in role. An argument's undef flag has a role too, since a
/// goal may be restricted to inputs on which some such flag is set.
pub fn roles(choices: [&[Choice]; 2], inputs: &Inputs) -> FxHashMap<Term, usize> {
    const UNDEF_FLAG: usize = 4;
    let mut roles = FxHashMap::default();
    for side in Side::BOTH {
        for choice in choices[side] {
            let role = 2 * side as usize + usize::from(choice.is_fixed);
            roles.insert(choice.variable, role);
        }
    }
    roles.extend(inputs.lanes.iter().map(|lane| (lane.undef, UNDEF_FLAG)));
    roles
}

/// Two goals with the same outline have the same answer, unless a choice is restricted by something
/// that the goals do not state, as a read of a partly undef argument is.
pub fn outline(terms: &Terms, goal: Term, roles: &FxHashMap<Term, usize>) -> Outline {
    let mut term_numbers: FxHashMap<Term, usize> = FxHashMap::default();
    let mut function_numbers: FxHashMap<Operator, usize> = FxHashMap::default();
    let mut queue = vec![goal];
    let mut nodes = Vec::new();
    while let Some(term) = queue.get(nodes.len()).copied() {
        let number_of = |operand: &Term| {
            *term_numbers.entry(*operand).or_insert_with(|| {
                queue.push(*operand);
                queue.len() - 1
            })
        };
        let mut numbers: Vec<usize> = terms[term].operands.iter().map(number_of).collect();
        let operator = match terms[term].operator {
            Operator::Variable(_) => {
                numbers.extend(roles.get(&term));
                None
            }
            function @ Operator::Apply(_) => {
                let next = function_numbers.len();
                numbers.push(*function_numbers.entry(function).or_insert(next));
                None
            }
            operator => Some(operator),
        };
        nodes.push(OutlineNode {
            operator,
            width: terms.width(term),
            numbers,
        });
    }
    Outline(nodes)
}
