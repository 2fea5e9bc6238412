//! Replaces a term of the source by a term of the target that is proved equal to it.
//!
//! Whatever the two functions then compute from that value is one shared term, and the solver never
//! has to rediscover the equality. A *candidate* is here a term of the target that may be equal.
//! Candidates are found by evaluating terms on sample inputs, and the [`Oracle`] proves the
//! equality. The bits of a value matter only where it is reached and is not poison, so equality is
//! proved under that assumption.

use crate::rung::smt::oracle::Oracle;
use crate::runtime::budget::Budget;

use crate::solver::terms::{Operator, Term, Terms, fold};
use dashu_int::UBig;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::{BuildHasher, Hash};

/// The number of sample inputs on which terms are evaluated, to guess which ones are equal.
const POINTS: usize = 12;
/// The most terms of the target that the oracle is asked to compare with one term of the source.
const MAX_CANDIDATES: usize = 2;

/// The values of one term on the sample inputs.
#[derive(Clone)]
struct Sample {
    values: [UBig; POINTS],
    /// The variables and uninterpreted applications that the term's value is computed from, as a
    /// set with one hashed bit for each. [`score`] favours two terms that have the same set.
    support: u64,
}

impl Sample {
    /// The number of sample inputs on which the two terms are equal.
    fn agreements(&self, second: &Sample) -> usize {
        self.values
            .iter()
            .zip(&second.values)
            .filter(|(left, right)| left == right)
            .count()
    }
}

/// The target's terms, as candidates to replace terms of the source.
pub struct Equivalences {
    candidates_by_width: FxHashMap<u32, IndexSet<Term, FxBuildHasher>>,

    target_terms: FxHashSet<Term>,
    samples: FxHashMap<Term, Sample>,
    budget: Budget,
}

/// A pseudo-random value for a variable on one sample input. It is small, so that signed and
/// unsigned operations mostly agree on it.
fn sample_value(seed: impl Hash, point: usize, width: u32) -> UBig {
    let mut rng = fastrand::Rng::with_seed(FxBuildHasher.hash_one((seed, point)));
    fold::truncated(rng.u64(..1 << [2, 7, 14][point % 3]).into(), width)
}

/// Scores how likely the target's term is to equal the source's, or returns `None` if a proof is
/// not worth trying. Terms that are computed from the same variables need to agree on fewer
/// samples.
fn score(terms: &Terms, src_term: Term, src: &Sample, tgt: &Sample) -> Option<usize> {
    let agreements = src.agreements(tgt);
    let varies = src
        .values
        .iter()
        .filter(|value| **value != src.values[0])
        .count()
        > POINTS / 2;
    let same_support = src.support == tgt.support;
    let has_related_support =
        same_support || src.support | tgt.support == src.support && !terms.is_connective(src_term);
    let required = match (terms.width(src_term), has_related_support) {
        (1, true) => POINTS - 2,
        (_, true) if varies || same_support => POINTS / 4,
        (_, true) => POINTS - 2,
        (_, false) if varies => POINTS / 2,
        (_, false) => return None,
    };
    let bonus = if same_support { POINTS / 3 } else { 0 };
    (agreements >= required).then_some(agreements + bonus)
}

impl Equivalences {
    /// `computed` lists the target's terms.
    pub fn new(terms: &Terms, computed: &[Term], budget: Budget) -> Equivalences {
        let usable = computed
            .iter()
            .copied()
            .filter(|term| !terms.mentions_choice(*term));
        let mut candidates_by_width = FxHashMap::<u32, IndexSet<Term, FxBuildHasher>>::default();
        for term in usable.clone() {
            candidates_by_width
                .entry(terms.width(term))
                .or_default()
                .insert(term);
        }
        Equivalences {
            candidates_by_width,
            target_terms: usable.collect(),
            samples: FxHashMap::default(),
            budget,
        }
    }

    /// Evaluates `roots` and their subterms on the sample inputs, unless that has been done.
    fn sample(&mut self, terms: &Terms, roots: &[Term]) {
        for term in terms.reachable(roots, |term| !self.samples.contains_key(&term)) {
            if self.samples.contains_key(&term) {
                continue;
            }
            let node = &terms[term];
            let operands: Vec<&Sample> = node
                .operands
                .iter()
                .map(|operand| &self.samples[operand])
                .collect();
            let value = |point: usize| {
                let arguments: Vec<&UBig> = operands
                    .iter()
                    .map(|operand| &operand.values[point])
                    .collect();
                match node.operator {
                    Operator::Variable(_) | Operator::Apply(_) => {
                        sample_value((node.operator, arguments), point, node.width)
                    }
                    Operator::Constant(_) => terms.value(term).cloned().unwrap_or_default(),
                    operator => fold::apply(
                        operator,
                        node.width,
                        terms.width(node.operands[0]),
                        &arguments,
                    ),
                }
            };
            let support: u64 = match node.operator {
                Operator::Variable(_) | Operator::Apply(_) => {
                    1 << (FxBuildHasher.hash_one(term) % 61)
                }
                operator => {
                    let skips_condition = operator == Operator::Ite && node.width > 1;
                    operands
                        .iter()
                        .skip(usize::from(skips_condition))
                        .fold(0, |support, operand| support | operand.support)
                }
            };
            let values = std::array::from_fn(value);
            self.samples.insert(term, Sample { values, support });
        }
    }

    /// The terms of the target that are most likely to equal the source's term `src`, best first.
    fn best_candidates(&mut self, terms: &Terms, src: Term) -> Vec<Term> {
        let same_width = self.candidates_by_width.get(&terms.width(src));
        let mut candidates: Vec<Term> = same_width.into_iter().flatten().copied().collect();
        self.sample(terms, &[&candidates[..], &[src]].concat());
        let score_of = |tgt: &Term| score(terms, src, &self.samples[&src], &self.samples[tgt]);
        candidates.retain(|tgt| score_of(tgt).is_some());
        candidates.sort_by_cached_key(|tgt| std::cmp::Reverse(score_of(tgt)));
        candidates.truncate(MAX_CANDIDATES);
        candidates
    }

    /// Returns a term of the target that equals the source's term `src` wherever `assumed` holds,
    /// or `src` itself if none is proved to.
    pub(super) fn find(
        &mut self,
        terms: &mut Terms,
        oracle: &dyn Oracle,
        src: Term,
        assumed: Term,
    ) -> Term {
        if self.target_terms.contains(&src)
            || terms[src].operands.is_empty()
            || terms.mentions_choice(src)
            || self.budget.spend(1).is_err()
        {
            return src;
        }
        let mut candidates = self.best_candidates(terms, src).into_iter();
        candidates
            .find(|tgt| oracle.are_equal(terms, [src, *tgt], assumed, &self.budget))
            .unwrap_or(src)
    }
}
