//! Gives a value of the source the very term that the target has for it, where the two are proved equal.
//!
//! A value's bits matter only where it is reached and is not poison, so that is all that must be proved. What is then
//! built on the two is one term, and the solver never has to find that out.
//!
//! Elsewhere the bits are still taken to stay the same from one step of a loop to the next. So a term that the target
//! computes past a loop's gate is no twin until the source has met that gate too.

use crate::runtime::budget::Budget;
use crate::solver::decide::{Case, Context, are_plainly_equal, is_connective};
use crate::solver::terms::{Operator, Term, Terms, fold};
use dashu_int::UBig;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

const POINTS: usize = 12;
const MOST_CANDIDATES: usize = 2;

struct Sample {
    values: [UBig; POINTS],
    /// A hash of the set of unknowns that its value may be made from.
    support: u64,
}

/// A term that a function computes, and the condition under which it does.
#[derive(Clone, Copy)]
pub struct Passed {
    pub value: Term,
    pub reached: Term,
}

pub struct Twins {
    /// The target's values, by their widths.
    candidates: FxHashMap<u32, IndexSet<Term, FxBuildHasher>>,
    /// Those that are yet to be candidates, by the gates that the source has to meet first.
    waiting: Vec<(Vec<Term>, Vec<Term>)>,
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
    pub fn new(terms: &Terms, passed: &[Passed], gates: &[Term], budget: Budget) -> Twins {
        let passed: Vec<Passed> = passed
            .iter()
            .copied()
            .filter(|own| !terms.mentions_choice(own.value))
            .collect();
        let with_gates = |block: &[Passed]| {
            let way = if gates.is_empty() {
                Vec::new()
            } else {
                terms.cone(&[block[0].reached])
            };
            let passed_gates = gates
                .iter()
                .copied()
                .filter(|gate| way.binary_search(gate).is_ok());
            (
                passed_gates.collect(),
                block.iter().map(|own| own.value).collect(),
            )
        };
        let mut twins = Twins {
            candidates: FxHashMap::default(),
            waiting: passed
                .chunk_by(|own, next| own.reached == next.reached)
                .map(with_gates)
                .collect(),
            known: passed.iter().map(|own| own.value).collect(),
            samples: FxHashMap::default(),
            budget,
        };
        twins.admit(terms);
        twins
    }

    pub fn meet(&mut self, terms: &Terms, gate: Term) {
        self.waiting
            .iter_mut()
            .for_each(|(gates, _)| gates.retain(|own| *own != gate));
        self.admit(terms);
    }

    fn admit(&mut self, terms: &Terms) {
        for value in self
            .waiting
            .extract_if(.., |(gates, _)| gates.is_empty())
            .flat_map(|(_, values)| values)
        {
            self.candidates
                .entry(terms.width(value))
                .or_default()
                .insert(value);
        }
    }

    fn sample(&mut self, terms: &Terms, roots: &[Term]) {
        for term in terms.reachable(roots, |term| !self.samples.contains_key(&term)) {
            let node = &terms[term];
            if self.samples.contains_key(&term) {
                continue;
            }
            let operands: Vec<&Sample> =
                node.operands.iter().map(|own| &self.samples[own]).collect();
            let value = |point: usize| match (
                node.operator,
                operands
                    .iter()
                    .map(|own| &own.values[point])
                    .collect::<Vec<&UBig>>(),
            ) {
                (Operator::Variable(_) | Operator::Apply(_), about) => {
                    arbitrary((node.operator, about), point, node.width)
                }
                (Operator::Constant(_), _) => terms.value(term).cloned().unwrap_or_default(),
                (operator, values) => {
                    fold::apply(operator, node.width, terms.width(node.operands[0]), &values)
                }
            };
            let support: u64 = match node.operator {
                Operator::Variable(_) | Operator::Apply(_) => {
                    1 << (FxBuildHasher.hash_one(term) % 61)
                }
                operator => operands
                    .iter()
                    .skip(usize::from(operator == Operator::Ite && node.width > 1))
                    .fold(0, |all, own| all | own.support),
            };
            self.samples.insert(
                term,
                Sample {
                    values: std::array::from_fn(value),
                    support,
                },
            );
        }
    }

    /// The target's values that are most like `own`.
    fn likest(&mut self, terms: &Terms, own: Term) -> Vec<Term> {
        let mut candidates: Vec<Term> = self
            .candidates
            .get(&terms.width(own))
            .into_iter()
            .flatten()
            .copied()
            .collect();
        self.sample(terms, &[&candidates[..], &[own]].concat());
        let score = |other: &Term| {
            let (first, second) = (&self.samples[&own], &self.samples[other]);
            let same = first
                .values
                .iter()
                .zip(&second.values)
                .filter(|(own, other)| own == other)
                .count();
            let varies = first
                .values
                .iter()
                .filter(|own| **own != first.values[0])
                .count()
                > POINTS / 2;
            let is_near = first.support == second.support
                || first.support | second.support == first.support && !is_connective(terms, own);
            let least = match (terms.width(own), is_near) {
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
            (same >= least).then(|| {
                same + if first.support == second.support {
                    POINTS / 3
                } else {
                    0
                }
            })
        };
        candidates.retain(|own| score(own).is_some());
        candidates.sort_by_cached_key(|own| std::cmp::Reverse(score(own)));
        candidates.truncate(MOST_CANDIDATES);
        candidates
    }

    /// A term that is equal to `own` wherever `assumed` holds: the target's if there is one, and else `own`.
    pub fn of(
        &mut self,
        terms: &mut Terms,
        own: Term,
        assumed: Term,
        context: Option<&mut Context>,
    ) -> Term {
        if self.known.contains(&own)
            || terms[own].operands.is_empty()
            || terms.mentions_choice(own)
            || self.budget.spend(1).is_err()
        {
            return own;
        }
        let candidates = self.likest(terms, own);
        if let Some(twin) = candidates
            .iter()
            .find(|other| are_plainly_equal(terms, [own, **other], assumed, &self.budget))
        {
            return *twin;
        }
        let (Some(context), Some(other)) = (context, candidates.first().copied()) else {
            return own;
        };
        let same = self.samples[&own]
            .values
            .iter()
            .zip(&self.samples[&other].values)
            .filter(|(own, other)| own == other);
        let case = Case {
            path: terms.conjuncts(assumed, true),
            rest: Vec::new(),
        };
        let is_twin = same.count() > POINTS * 2 / 3
            && context.are_equal(terms, [own, other], &case, &self.budget);
        if is_twin { other } else { own }
    }

    /// A gate is open just where its path is taken, as far as the samples go.
    pub fn alias(&mut self, terms: &Terms, gate: Term, path: Term) {
        self.sample(terms, &[path]);
        let own = Sample {
            values: self.samples[&path].values.clone(),
            support: self.samples[&path].support,
        };
        self.samples.entry(gate).or_insert(own);
    }
}
