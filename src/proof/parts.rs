//! Splits the ways in which a target can fail into parts that share no choice of the source.
//!
//! The source can then answer each part on its own, so each is proved on its own. Parts that are the same but for
//! the names of their variables, as the lanes of a vector often are, are proved once.

use crate::rung::smt::encode::{Choice, Inputs};
use crate::rung::smt::violations::Violation;
use crate::solver::terms::{Operator, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Part {
    pub ways: Vec<Term>,
    pub lanes: Vec<usize>,
    pub unknowns: FxHashSet<Term>,
}

/// A goal with its terms numbered in the order in which they are met.
#[derive(PartialEq, Eq, Hash)]
pub struct Outline(Vec<(Option<Operator>, u32, Vec<usize>)>);

pub fn split(terms: &Terms, ways: Vec<Violation>, source: &[Choice]) -> Vec<Part> {
    let choices: FxHashSet<Term> = source.iter().map(|choice| choice.variable).collect();
    let mut parts: Vec<Part> = Vec::new();
    for (way, lane) in ways {
        let unknowns: FxHashSet<Term> = terms.unknowns(&[way]).into_iter().collect();
        let chosen: Vec<Term> = unknowns.intersection(&choices).copied().collect();
        let mut part = Part {
            ways: vec![way],
            lanes: lane.into_iter().collect(),
            unknowns,
        };
        for other in parts.extract_if(.., |other| {
            chosen.iter().any(|choice| other.unknowns.contains(choice))
        }) {
            part.ways.extend(other.ways);
            part.lanes.extend(other.lanes);
            part.unknowns.extend(other.unknowns);
        }
        parts.push(part);
    }
    parts
}

/// For each choice, which of the quantifiers binds it. A flag for undef has a role too, since only some of its values
/// may be left to prove.
pub fn roles([source, target]: [&[Choice]; 2], inputs: &Inputs) -> FxHashMap<Term, usize> {
    let role = |side: usize| {
        move |choice: &Choice| (choice.variable, 2 * side + usize::from(choice.is_fixed))
    };
    let flags = inputs.lanes.iter().map(|lane| (lane.undef, 4));
    source
        .iter()
        .map(role(0))
        .chain(target.iter().map(role(1)))
        .chain(flags)
        .collect()
}

/// Two goals of the same outline have the same answer, unless a choice is limited in a way that no goal states.
pub fn outline(terms: &Terms, goal: Term, roles: &FxHashMap<Term, usize>) -> Outline {
    let (mut numbers, mut functions): (FxHashMap<Term, usize>, FxHashMap<Operator, usize>) =
        Default::default();
    let (mut order, mut nodes) = (vec![goal], Vec::new());
    while let Some(term) = order.get(nodes.len()).copied() {
        let number = |operand: &Term| {
            *numbers.entry(*operand).or_insert_with(|| {
                order.push(*operand);
                order.len() - 1
            })
        };
        let mut numbered: Vec<usize> = terms[term].operands.iter().map(number).collect();
        let operator = match terms[term].operator {
            Operator::Variable(_) => {
                numbered.extend(roles.get(&term));
                None
            }
            function @ Operator::Apply(_) => {
                let next = functions.len();
                numbered.push(*functions.entry(function).or_insert(next));
                None
            }
            other => Some(other),
        };
        nodes.push((operator, terms.width(term), numbered));
    }
    Outline(nodes)
}
