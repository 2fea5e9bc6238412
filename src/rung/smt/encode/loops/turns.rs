//! Gives a branch of the source the target's own condition, where the facts of the step make the two the same.
//!
//! The paths that follow are then the same terms, though one tests `i < n` and the other `i != n`.

use crate::ir::Side;

use crate::rung::smt::encode::Encoder;
use crate::solver::decide::{Depth, atoms};
use crate::solver::terms::{TRUE, Term};

const MOST_CANDIDATES: usize = 3;

impl Encoder<'_> {
    /// What the steps that control is in let a twin assume.
    pub(in crate::rung::smt::encode) fn step_facts(&mut self) -> Term {
        let Some(own) = self.induction.as_ref().filter(|own| own.setting.has_twins) else {
            return TRUE;
        };
        let gates: Vec<Term> = self
            .choices
            .within
            .iter()
            .filter_map(|at| Some(own.own.passages.get(at)?.gate))
            .collect();
        let facts = own
            .facts
            .iter()
            .filter(|(gate, _)| gates.contains(gate))
            .map(|(_, fact)| *fact);
        self.terms.conjunction(&facts.collect::<Vec<Term>>())
    }

    pub(in crate::rung::smt::encode) fn turn(&mut self, condition: Term) -> Term {
        let (Some(induction), terms) = (&mut self.induction, &mut *self.terms) else {
            return condition;
        };
        let own = atoms(terms, &[condition]);
        induction.own.tests.extend(own.iter().chain([&condition]));
        let Some(theirs) = induction
            .target
            .filter(|_| induction.side == Side::Source && induction.setting.has_twins)
        else {
            return condition;
        };
        if own.iter().all(|atom| theirs.tests.contains(atom)) || terms.mentions_choice(condition) {
            return condition;
        }
        let (context, path) = (
            &mut induction.own.context,
            terms.conjuncts(self.reached, true),
        );
        let leaves = context.leaves(terms, condition, Depth::Questions);
        let mut likeness = |other: &Term| {
            let others = context.leaves(terms, *other, Depth::Questions);
            let (common, all) = (
                leaves.intersection(&others).count(),
                leaves.union(&others).count(),
            );
            (2 * common > all).then(|| (std::cmp::Reverse(1000 * common / all), *other))
        };
        let mut candidates: Vec<_> = theirs
            .tests
            .iter()
            .filter(|own| !terms.mentions_choice(**own))
            .filter_map(&mut likeness)
            .collect();
        candidates.sort_unstable();
        for (_, other) in candidates.into_iter().take(MOST_CANDIDATES) {
            for other in [other, terms.not(other)] {
                let differ = terms.distinct(condition, other);
                if context.denies(terms, &path, differ, self.budget) {
                    return other;
                }
            }
        }
        condition
    }
}
