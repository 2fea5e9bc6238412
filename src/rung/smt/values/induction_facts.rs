//! The facts that a proof by induction collects while values are encoded, and their use to give the
//! two functions the same branch conditions.

use super::Values;
use crate::solver::facts::{Context, Depth, atoms};
use crate::solver::terms::{Term, Terms};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// The most branch conditions of the target that the oracle is asked to compare with one of the
/// source.
const MAX_CANDIDATES: usize = 3;

/// What is known about the terms of one function in a proof by induction. It stays empty when loops
/// are unrolled.
#[derive(Default)]
pub struct InductionFacts<'a> {
    /// Whether the function is being encoded for a proof by induction.
    pub is_active: bool,
    /// The facts that the proof may assume. For the source they include its loop invariants and
    /// that it has no undefined behaviour.
    pub context: Context,
    /// Formulas that are true on all inputs, and that the solver would not find for itself, such as
    /// that a widened `mul nsw` extends the narrow product. Every obligation may assume them.
    pub lemmas: Vec<Term>,
    /// The conditions of the function's `br` instructions, and the atomic formulas within them. The
    /// target's become the source's `tgt_branch_conditions`.
    pub branch_conditions: BTreeSet<Term>,
    /// While the source is encoded, the target's branch conditions, if it may reuse them.
    /// [`Values::matched_branch_condition`] looks among them for one that equals a condition of the
    /// source.
    pub tgt_branch_conditions: Option<&'a BTreeSet<Term>>,
    /// The facts that may be assumed in showing that a value of the source equals one of the
    /// target. Each comes with the index of the loop invariant that it is part of.
    pub step_facts: Vec<(usize, Term)>,
}

impl InductionFacts<'_> {
    /// The conjunction of the facts of the loop invariants with these indices.
    pub(super) fn facts_within(&self, terms: &mut Terms, invariants: &[usize]) -> Term {
        let facts: Vec<Term> = self
            .step_facts
            .iter()
            .filter(|(invariant, _)| invariants.contains(invariant))
            .map(|(_, fact)| *fact)
            .collect();
        terms.conjunction(&facts)
    }
}

impl Values<'_> {
    /// Records a branch condition in a proof by induction. For the source, returns a condition of
    /// the target instead if the known facts make the two equal, as `i < n` and `i != n` are under
    /// the invariant `i <= n`. The paths after the branch are then the same terms in both
    /// functions.
    pub fn matched_branch_condition(&mut self, terms: &mut Terms, condition: Term) -> Term {
        let facts = &mut self.induction;
        if !facts.is_active {
            return condition;
        }
        let src_atoms = atoms(terms, &[condition]);
        facts
            .branch_conditions
            .extend(src_atoms.iter().chain([&condition]));
        let Some(tgt_conditions) = facts.tgt_branch_conditions else {
            return condition;
        };
        if src_atoms.iter().all(|atom| tgt_conditions.contains(atom))
            || terms.mentions_choice(condition)
        {
            return condition;
        }

        // Rank the target's conditions by the share of their unknowns that the source's condition
        // has too.
        let path = terms.conjuncts(self.reached, true);
        let src_leaves = facts.context.leaves(terms, condition, Depth::Everything);
        let mut candidates = Vec::new();
        for &tgt in tgt_conditions {
            if terms.mentions_choice(tgt) {
                continue;
            }
            let tgt_leaves = facts.context.leaves(terms, tgt, Depth::Everything);
            let common = src_leaves.intersection(&tgt_leaves).count();
            let total = src_leaves.union(&tgt_leaves).count();
            if 2 * common > total {
                candidates.push((Reverse(1000 * common / total), tgt));
            }
        }
        candidates.sort_unstable();

        let oracle = self.config.oracle;
        for (_, tgt) in candidates.into_iter().take(MAX_CANDIDATES) {
            for candidate in [tgt, terms.not(tgt)] {
                let differ = terms.distinct(condition, candidate);
                if oracle.is_impossible(
                    terms,
                    &mut facts.context,
                    &path,
                    differ,
                    self.config.budget,
                ) {
                    return candidate;
                }
            }
        }
        condition
    }
}
