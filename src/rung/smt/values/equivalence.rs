//! Replaces a term of the source by a term of the target that is proved equal to it.
//!
//! Whatever the two functions then compute from that value is one shared term, and the solver never
//! has to rediscover the equality. A *candidate* is here a term of the target that may be equal.
//! Candidates are found by evaluating terms on sample inputs, and the [`Oracle`] proves the
//! equality. The bits of a value matter only where it is reached and is not poison, so equality is
//! proved under that assumption.
//!
//! A proof by induction adds one restriction. It assumes that a value computed before a loop has
//! the same bits in every iteration, even on inputs where those bits do not matter. So a term that
//! the target computes inside or after a loop is not a candidate until the source has also reached
//! that loop's gate, the variable that guards its arbitrary step.

use crate::rung::smt::oracle::Oracle;
use crate::runtime::budget::Budget;
use crate::solver::facts::{Context, is_connective};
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

/// A term that a function computes, and the path condition under which it does. One of the target
/// may later replace an equal term of the source.
#[derive(Clone, Copy)]
pub struct ComputedTerm {
    pub term: Term,
    pub reached: Term,
}

/// The terms of one basic block of the target. They may replace terms of the source only once the
/// source has reached the gate of each loop on the path to that block.
struct PendingBlock {
    unreached_gates: Vec<Term>,
    terms: Vec<Term>,
}

/// The target's terms, as candidates to replace terms of the source.
pub struct Equivalences {
    candidates_by_width: FxHashMap<u32, IndexSet<Term, FxBuildHasher>>,
    pending: Vec<PendingBlock>,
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
        same_support || src.support | tgt.support == src.support && !is_connective(terms, src_term);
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
    /// `computed` lists the target's terms. In a proof by induction, `gates` has the gate variable
    /// of each loop that the target reaches.
    pub fn new(
        terms: &Terms,
        computed: &[ComputedTerm],
        gates: &[Term],
        budget: Budget,
    ) -> Equivalences {
        let mut computed = computed.to_vec();
        computed.retain(|computed| !terms.mentions_choice(computed.term));
        let pending_block = |block: &[ComputedTerm]| {
            let mut unreached_gates = gates.to_vec();
            if !gates.is_empty() {
                let path = terms.cone(&[block[0].reached]);
                unreached_gates.retain(|gate| path.binary_search(gate).is_ok());
            }
            PendingBlock {
                unreached_gates,
                terms: block.iter().map(|computed| computed.term).collect(),
            }
        };
        let mut equivalences = Equivalences {
            candidates_by_width: FxHashMap::default(),
            pending: computed
                .chunk_by(|first, next| first.reached == next.reached)
                .map(pending_block)
                .collect(),
            target_terms: computed.iter().map(|computed| computed.term).collect(),
            samples: FxHashMap::default(),
            budget,
        };
        equivalences.admit_pending(terms);
        equivalences
    }

    /// Notes that the source has reached the loop with this gate variable. The terms that the
    /// target computes inside and after that loop may then become candidates.
    pub fn reach_gate(&mut self, terms: &Terms, gate: Term) {
        for block in &mut self.pending {
            block.unreached_gates.retain(|unreached| *unreached != gate);
        }
        self.admit_pending(terms);
    }

    /// Makes a loop's gate variable true on exactly those sample inputs that satisfy `path`, the
    /// condition for reaching the loop.
    pub fn sample_gate_as(&mut self, terms: &Terms, gate: Term, path: Term) {
        self.sample(terms, &[path]);
        let sample = self.samples[&path].clone();
        self.samples.entry(gate).or_insert(sample);
    }

    fn admit_pending(&mut self, terms: &Terms) {
        let ready = self
            .pending
            .extract_if(.., |block| block.unreached_gates.is_empty());
        for term in ready.flat_map(|block| block.terms) {
            self.candidates_by_width
                .entry(terms.width(term))
                .or_default()
                .insert(term);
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
    /// or `src` itself if none is proved to. In a proof by induction, the facts in `context` may be
    /// used too.
    pub(super) fn find(
        &mut self,
        terms: &mut Terms,
        oracle: &dyn Oracle,
        src: Term,
        assumed: Term,
        context: Option<&mut Context>,
    ) -> Term {
        if self.target_terms.contains(&src)
            || terms[src].operands.is_empty()
            || terms.mentions_choice(src)
            || self.budget.spend(1).is_err()
        {
            return src;
        }
        let candidates = self.best_candidates(terms, src);
        for &tgt in &candidates {
            if oracle.are_equal(terms, [src, tgt], assumed, &self.budget) {
                return tgt;
            }
        }
        let (Some(context), Some(&tgt)) = (context, candidates.first()) else {
            return src;
        };
        let path = terms.conjuncts(assumed, true);
        let mostly_agree = self.samples[&src].agreements(&self.samples[&tgt]) > POINTS * 2 / 3;
        if mostly_agree && oracle.are_equal_given(terms, context, [src, tgt], &path, &self.budget) {
            tgt
        } else {
            src
        }
    }
}
