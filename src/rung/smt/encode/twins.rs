//! Gives a value of the source the very term that the target has for it, where the two are proved equal.
//!
//! A value's bits matter only where it is reached and is not poison, so that is all that must be proved. What is then
//! built on the two is one term, and the solver never has to find that out.

use crate::budget::Budget;
use crate::rung::smt::decide::{is_connective, is_plainly_false};
use crate::rung::smt::terms::{Operator, Term, Terms, fold};
use dashu_int::UBig;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

const POINTS: usize = 12;
const MOST_CANDIDATES: usize = 2;
/// How many operations below what the two terms share are looked into, on each try.
const DEPTHS: [u32; 2] = [0, 3];
/// A condition is looked into only if it lies so close above the terms that are compared.
const DEEPEST_FACT: u32 = 5;
/// Two terms that differ in more than so many of their parts are left to the solver.
const MOST_PARTS: usize = 400;

struct Sample {
    values: [UBig; POINTS],
    /// A hash of the set of unknowns that its value may be made from.
    support: u64,
}

pub struct Twins {
    /// The target's values, by their widths.
    candidates: FxHashMap<u32, Vec<Term>>,
    known: FxHashSet<Term>,
    samples: FxHashMap<Term, Sample>,
    budget: Budget,
}

/// Mostly a small natural number, on which signed and unsigned operations agree.
fn arbitrary(seed: impl std::hash::Hash, point: usize, width: u32) -> UBig {
    let mut rng = fastrand::Rng::with_seed(FxBuildHasher.hash_one((seed, point)));
    fold::truncated(rng.u64(..1 << [2, 7, 14][point % 3]).into(), width)
}

impl Twins {
    pub fn new(terms: &Terms, values: &[Term], budget: Budget) -> Twins {
        let mut twins = Twins {
            candidates: FxHashMap::default(),
            known: FxHashSet::default(),
            samples: FxHashMap::default(),
            budget,
        };
        for value in values.iter().filter(|own| !terms.mentions_choice(**own) && twins.known.insert(**own)) {
            twins.candidates.entry(terms.width(*value)).or_default().push(*value);
        }
        twins
    }

    fn sample(&mut self, terms: &Terms, roots: &[Term]) {
        for term in terms.reachable(roots, |term| !self.samples.contains_key(&term)) {
            let node = &terms[term];
            if self.samples.contains_key(&term) {
                continue;
            }
            let operands: Vec<&Sample> = node.operands.iter().map(|own| &self.samples[own]).collect();
            let value = |point: usize| match (
                node.operator,
                operands.iter().map(|own| &own.values[point]).collect::<Vec<&UBig>>(),
            ) {
                (Operator::Variable(_) | Operator::Apply(_), about) => {
                    arbitrary((node.operator, about), point, node.width)
                }
                (Operator::Constant(_), _) => terms.value(term).cloned().unwrap_or_default(),
                (operator, values) => fold::apply(operator, node.width, terms.width(node.operands[0]), &values),
            };
            let support: u64 = match node.operator {
                Operator::Variable(_) | Operator::Apply(_) => 1 << (FxBuildHasher.hash_one(term) % 61),
                operator => operands
                    .iter()
                    .skip(usize::from(operator == Operator::Ite && node.width > 1))
                    .fold(0, |all, own| all | own.support),
            };
            self.samples.insert(term, Sample { values: std::array::from_fn(value), support });
        }
    }

    /// The target's values that are most like `own`.
    fn likest(&mut self, terms: &Terms, own: Term) -> Vec<Term> {
        let mut candidates: Vec<Term> = self.candidates.get(&terms.width(own)).cloned().unwrap_or_default();
        self.sample(terms, &[&candidates[..], &[own]].concat());
        let score = |other: &Term| {
            let (first, second): (&Sample, &Sample) = (&self.samples[&own], &self.samples[other]);
            let same: usize = first.values.iter().zip(&second.values).filter(|(own, other)| own == other).count();
            let varies: bool = first.values.iter().filter(|own| **own != first.values[0]).count() > POINTS / 2;
            let is_near: bool = first.support == second.support
                || first.support | second.support == first.support && !is_connective(terms, own);
            let least: usize = match (terms.width(own), is_near) {
                (1, true) => POINTS - 2,
                (_, true) => {
                    if varies || first.support == second.support {
                        POINTS / 4
                    } else {
                        POINTS - 2
                    }
                }
                (_, false) => {
                    if varies {
                        POINTS / 2
                    } else {
                        POINTS + 1
                    }
                }
            };
            (same >= least).then(|| same + if first.support == second.support { POINTS / 3 } else { 0 })
        };
        candidates.retain(|own| score(own).is_some());
        candidates.sort_by_cached_key(|own| std::cmp::Reverse(score(own)));
        candidates.truncate(MOST_CANDIDATES);
        candidates
    }

    /// A term that is equal to `own` wherever `assumed` holds: the target's if there is one, and else `own`.
    pub fn of(&mut self, terms: &mut Terms, own: Term, assumed: Term) -> Term {
        if self.known.contains(&own)
            || terms[own].operands.is_empty()
            || terms.mentions_choice(own)
            || self.budget.spend(1).is_err()
        {
            return own;
        }
        let candidates: Vec<Term> = self.likest(terms, own);
        let is_twin = |(depth, other): &(u32, Term)| {
            differ(terms, [own, *other], assumed, *depth)
                .is_some_and(|goal| is_plainly_false(terms, goal, &self.budget))
        };
        let mut tries = DEPTHS.into_iter().flat_map(|depth| candidates.iter().map(move |other| (depth, *other)));
        tries.find(is_twin).map_or(own, |(_, other)| other)
    }
}

/// The terms at which to cut: the highest that both have, or those `depth` below them, and every unknown.
fn leaves(terms: &Terms, pair: [Term; 2], depth: u32) -> Option<(FxHashSet<Term>, FxHashSet<Term>)> {
    // From the last term down, so that all that has a term under it is seen before that term is.
    let mut waiting: std::collections::BTreeMap<Term, (u8, u32)> = [(pair[0], (1, 0)), (pair[1], (2, 0))].into();
    let (mut leaves, mut inside): (FxHashSet<Term>, FxHashSet<Term>) = Default::default();
    while let Some((term, (sides, below))) = waiting.pop_last() {
        let is_opened: bool = sides != 3 || below < depth || is_connective(terms, term);
        if terms[term].operator.is_unknown()
            || matches!(terms[term].operator, Operator::Apply(_))
            || !is_opened && terms.value(term).is_none()
        {
            leaves.insert(term);
            continue;
        }
        (inside.insert(term) && inside.len() <= MOST_PARTS).then_some(())?;
        for operand in &terms[term].operands {
            let own: &mut (u8, u32) = waiting.entry(*operand).or_default();
            *own = (own.0 | sides, own.1.max(below + u32::from(sides == 3 && !is_connective(terms, term))));
        }
    }
    Some((leaves, inside))
}

/// A small goal that can hold if the two can differ where `assumed` holds.
fn differ(terms: &mut Terms, pair: [Term; 2], assumed: Term, depth: u32) -> Option<Term> {
    fn lies_above(terms: &Terms, term: Term, known: [&FxHashSet<Term>; 2], room: u32) -> bool {
        known.iter().any(|own| own.contains(&term))
            || terms.value(term).is_some()
            || room > 0
                && !terms[term].operator.is_abstract()
                && !terms[term].operator.is_unknown()
                && terms[term].operands.iter().all(|own| lies_above(terms, *own, known, room - 1))
    }
    let (mut leaves, inside) = leaves(terms, pair, depth)?;
    let mut facts: Vec<Term> = Vec::new();
    for fact in terms.conjuncts(assumed, true) {
        let parts: Vec<Term> = terms.reachable(&[fact], |own| is_connective(terms, own));
        let atoms = parts.iter().copied().filter(|own| !is_connective(terms, *own));
        let (near, far): (Vec<Term>, Vec<Term>) =
            atoms.partition(|own| lies_above(terms, *own, [&leaves, &inside], DEEPEST_FACT));
        if !near.is_empty() && parts.len() <= MOST_PARTS {
            facts.push(fact);
            leaves.extend(far);
        }
    }
    facts.push(terms.distinct(pair[0], pair[1]));
    let goal: Term = terms.conjunction(&facts);
    let variables = leaves.into_iter().collect::<std::collections::BTreeSet<Term>>().into_iter();
    let variables = variables.map(|leaf| (leaf, terms.variable("leaf".into(), terms.width(leaf)))).collect();
    Some(terms.replace(goal, variables))
}
