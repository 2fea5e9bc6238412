//! Makes a hard goal easier without a solver: by what it assumes, by cases, and by merging terms proved equal.

use super::{Method, Points, Solver};
use crate::runtime::budget::Budget;
use crate::solver::terms::{Assignment, FALSE, Operator, Program, TRUE, Term, Terms};
use dashu_int::UBig;
use rustc_hash::{FxHashMap, FxHashSet};

/// Goals with more terms than this are not rebuilt once for each of their parts.
const MOST_TERMS: usize = 5000;
const MOST_PARTS: usize = 32;
const MOST_ALTERNATIVES: usize = 8;
const DEEPEST_SPLIT: u32 = 4;
const POINTS_TRIED: usize = 128;

/// A product or a quotient, other than by a small constant.
pub fn is_hard(terms: &Terms, term: Term) -> bool {
    use Operator::*;
    matches!(
        terms[term].operator,
        Mul | UDiv | URem | SDiv | SRem | UMulOverflows | SMulOverflows
    ) && terms
        .value(terms[term].operands[1])
        .is_none_or(|bits| *bits > UBig::from(2u8))
}

pub fn is_shift(terms: &Terms, term: Term) -> bool {
    matches!(
        terms[term].operator,
        Operator::Shl | Operator::LShr | Operator::AShr
    )
}

fn hard_operands(terms: &Terms, goal: Term) -> Vec<Term> {
    terms
        .cone(&[goal])
        .into_iter()
        .filter(|term| is_hard(terms, *term))
        .flat_map(|term| terms[term].operands.clone())
        .collect()
}

/// A term that `fact` gives a constant value, and that value.
fn settled_by(terms: &Terms, fact: Term) -> (Term, Term) {
    match (terms[fact].operator, &terms[fact].operands[..]) {
        (Operator::Not, [negated]) => (*negated, FALSE),
        (Operator::Equal, [term, constant]) if terms.value(*constant).is_some() => {
            (*term, *constant)
        }
        _ => (fact, TRUE),
    }
}

/// The same goal, with each thing that it asserts taken for granted in the others.
fn propagated(terms: &mut Terms, mut goal: Term) -> Term {
    for _ in 0..3 {
        let mut facts = terms.conjuncts(goal, true);
        for at in 0..facts.len().min(MOST_PARTS) {
            let others = facts
                .iter()
                .enumerate()
                .filter(|(other, fact)| *other != at && terms.value(**fact).is_none());
            let known: FxHashMap<Term, Term> =
                others.map(|(_, fact)| settled_by(terms, *fact)).collect();
            facts[at] = terms.replace(facts[at], known);
        }
        if std::mem::replace(&mut goal, terms.conjunction(&facts)) == goal {
            break;
        }
    }
    goal
}

/// Goals of which one holds exactly when `goal` does: one for each way in which it can.
pub fn alternatives(terms: &mut Terms, goal: Term) -> Vec<Term> {
    if terms.cone(&[goal]).len() > MOST_TERMS {
        return vec![goal];
    }
    let (mut waiting, mut found) = (vec![goal], Vec::new());
    while let Some(goal) = waiting.pop() {
        let goal = propagated(terms, goal);
        let mut facts = terms.conjuncts(goal, true);
        // The claim under test is built last.
        facts.sort_unstable();
        let negated_ways = facts
            .last()
            .map_or(Vec::new(), |claim| terms.conjuncts(*claim, false));
        if negated_ways.len() < 2
            || found.len() + waiting.len() + negated_ways.len() > MOST_ALTERNATIVES
        {
            found.push(goal);
            continue;
        }
        facts.pop();
        for negated in negated_ways {
            let way = terms.not(negated);
            waiting.push(terms.conjunction(&[&facts[..], &[way]].concat()));
        }
    }
    found
}

impl Solver<'_> {
    /// Splits on choices and shift amounts, as long as cheap methods settle the cases.
    pub(super) fn by_cases(
        &mut self,
        goal: Term,
        depth: u32,
        budget: &Budget,
    ) -> Option<Option<Assignment>> {
        for fact in splitting_facts(&mut self.terms, goal).filter(|_| depth < DEEPEST_SPLIT)? {
            budget.spend(1).ok()?;
            let known: FxHashMap<Term, Term> =
                [settled_by(&self.terms, fact)].into_iter().collect();
            let rest = self.terms.replace(goal, known);
            let case = self.terms.conjunction(&[fact, rest]);
            if let Some(point) = self
                .by_diagram_alone(case, budget)
                .or_else(|| self.by_cases(case, depth + 1, budget))?
            {
                return Some(Some(point));
            }
        }
        self.hardest = self.hardest.max(Method::Cases);
        self.unsatisfiable.insert(goal);
        Some(None)
    }

    /// The same goal, in which an operand of a hard operation gives way to an earlier term that must be equal to it.
    pub(super) fn swept(&mut self, goal: Term, budget: &Budget) -> Term {
        let terms = &mut self.terms;
        let mut easy = terms.conjuncts(goal, true);
        easy.retain(|fact| hard_operands(terms, *fact).is_empty());
        let (assumed, cone) = (terms.conjunction(&easy), terms.cone(&[goal]));
        let (mut program, mut points) = (
            Program::new(terms, &[goal, assumed]),
            Points::new(terms, goal, &self.usual),
        );
        let mut signatures = vec![Vec::new(); cone.len()];
        for _ in (0..POINTS_TRIED).take_while(|_| budget.spend(cone.len() as u64 / 16).is_ok()) {
            if program
                .load(&points.vary(Assignment::default(), 1.0))
                .run()
                .holds(assumed)
            {
                signatures
                    .iter_mut()
                    .zip(&cone)
                    .for_each(|(own, term)| own.push(program.value(*term).clone()));
            }
        }
        let operands: FxHashSet<Term> = hard_operands(terms, goal).into_iter().collect();
        let mut first_with: FxHashMap<(u32, &[UBig]), Term> = FxHashMap::default();
        let mut merged: FxHashMap<Term, Term> = FxHashMap::default();
        for (term, signature) in cone
            .iter()
            .zip(&signatures)
            .filter(|(_, signature)| !signature.is_empty())
        {
            let first = *first_with
                .entry((self.terms.width(*term), signature))
                .or_insert(*term);
            if first != *term
                && operands.contains(term)
                && self.terms.value(*term).is_none()
                && budget.spend(1).is_ok()
            {
                let differ = self.terms.distinct(first, *term);
                let differ = self.terms.replace(differ, merged.clone());
                let counterexample = self.terms.conjunction(&[assumed, differ]);
                merged.extend(
                    (self.by_diagram_alone(counterexample, budget) == Some(None))
                        .then_some((*term, first)),
                );
            }
        }
        if merged.is_empty() {
            return goal;
        }
        let rest = self.terms.replace(goal, merged);
        self.terms.conjunction(&[assumed, rest])
    }
}

/// Facts of which one must hold, and each of which makes the goal simpler: its hard operations, if possible.
fn splitting_facts(terms: &mut Terms, goal: Term) -> Option<Vec<Term>> {
    use Operator::*;
    let hard = hard_operands(terms, goal);
    let (feeding, all) = (terms.cone(&hard), terms.cone(&[goal]));
    let condition = |term: &Term| match terms[*term].operator {
        Ite | ZeroExtend | SignExtend if terms.width(*term) > 1 => terms[*term]
            .operands
            .first()
            .copied()
            .filter(|own| terms.width(*own) == 1),
        _ => None,
    };
    let amount = |term: &Term| {
        is_shift(terms, *term)
            .then(|| terms[*term].operands[1])
            .filter(|own| terms.value(*own).is_none())
    };
    let amount = feeding.iter().chain(&all).find_map(amount);
    if let Some(condition) = feeding
        .iter()
        .rev()
        .chain(all.iter().rev().filter(|_| amount.is_none()))
        .find_map(condition)
    {
        return Some(vec![condition, terms.not(condition)]);
    }
    let amount = amount?;
    let width = terms.width(amount);
    let facts = (0..=width).rev().map(|value| {
        let constant = terms.constant(width, value);
        let fact = terms.binary(if value < width { Equal } else { ULess }, amount, constant);
        if value < width { fact } else { terms.not(fact) }
    });
    Some(facts.collect())
}
