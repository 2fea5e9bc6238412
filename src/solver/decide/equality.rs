//! Proves two terms equal by looking only at where they differ. The subterms that they share stay
//! opaque, however large those are.

use crate::runtime::budget::Budget;
use crate::solver::decide::bdd::{self, DiagramResult, WorkLimits};

use crate::solver::terms::{FALSE, Operator, Term, Terms};
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};

/// How many levels of the shared subterms are kept, on the first try and on the second.
const SHARED_DEPTHS: [u32; 2] = [0, 3];
/// An assumed atom is kept only if at most this many operations separate it from the subterms of
/// the two terms.
const MAX_ATOM_HEIGHT: u32 = 5;
/// No diagram is tried for a pair that needs more subterms than this, and no larger assumption is
/// added to one.
const MAX_SUBTERMS: usize = 400;

/// Whether a small diagram proves two terms equal wherever `assumed` holds, with most of what they
/// share left opaque. It uses no other facts.
pub fn are_plainly_equal(
    terms: &mut Terms,
    pair: [Term; 2],
    assumed: Term,
    budget: &Budget,
) -> bool {
    SHARED_DEPTHS.into_iter().any(|shared_depth| {
        let Some(goal) = difference_goal(terms, pair, assumed, shared_depth) else {
            return false;
        };
        goal == FALSE
            || matches!(
                bdd::decide(terms, goal, &[], WorkLimits::SMALL, budget),
                DiagramResult::Unsat
            )
    })
}

/// A small goal that is satisfiable if the two terms can differ where `assumed` holds.
fn difference_goal(
    terms: &mut Terms,
    pair: [Term; 2],
    assumed: Term,
    shared_depth: u32,
) -> Option<Term> {
    let mut cut = Cut::of(terms, pair, shared_depth)?;
    let mut facts = Vec::new();
    for fact in terms.conjuncts(assumed, true) {
        let parts = terms.reachable(&[fact], |term| terms.is_connective(term));
        let (near_atoms, far_atoms): (Vec<Term>, Vec<Term>) = parts
            .iter()
            .filter(|part| !terms.is_connective(**part))
            .partition(|atom| cut.supports(terms, **atom, MAX_ATOM_HEIGHT));
        if !near_atoms.is_empty() && parts.len() <= MAX_SUBTERMS {
            facts.push(fact);
            cut.leaves.extend(far_atoms);
        }
    }
    facts.push(terms.distinct(pair[0], pair[1]));
    let goal = terms.conjunction(&facts);
    let variables = BTreeSet::from_iter(cut.leaves)
        .into_iter()
        .map(|leaf| (leaf, terms.variable("leaf".into(), terms.width(leaf))))
        .collect();
    Some(terms.replace(goal, variables))
}

/// The upper part of two terms, which a diagram interprets.
#[derive(Default)]
struct Cut {
    interior: FxHashSet<Term>,
    /// The subterms just below the interior, which are replaced by variables.
    leaves: FxHashSet<Term>,
}

/// How a subterm is reached from the two terms.
#[derive(Clone, Copy, Default)]
struct Reach {
    from_left: bool,
    from_right: bool,
    /// How many shared operations lie above it, not counting Boolean connectives.
    shared_above: u32,
}

impl Cut {
    /// Cuts `shared_depth` operations below the highest subterms that both terms have, and at every
    /// variable and uninterpreted function. Returns `None` if the interior is too large.
    fn of(terms: &Terms, [left, right]: [Term; 2], shared_depth: u32) -> Option<Cut> {
        let root = |is_left: bool| Reach {
            from_left: is_left,
            from_right: !is_left,
            shared_above: 0,
        };
        let mut cut = Cut::default();
        let mut pending = BTreeMap::from([(left, root(true)), (right, root(false))]);
        // Taking the newest term first visits every user of a term before the term itself.
        while let Some((term, reach)) = pending.pop_last() {
            let operator = terms[term].operator;
            let is_shared = reach.from_left && reach.from_right && !terms.is_connective(term);
            let is_too_deep = is_shared && reach.shared_above >= shared_depth;
            if matches!(operator, Operator::Variable(_) | Operator::Apply(_))
                || is_too_deep && terms.value(term).is_none()
            {
                cut.leaves.insert(term);
                continue;
            }
            cut.interior.insert(term);
            if cut.interior.len() > MAX_SUBTERMS {
                return None;
            }
            let shared_above = reach.shared_above + u32::from(is_shared);
            for operand in &terms[term].operands {
                let below = pending.entry(*operand).or_default();
                below.from_left |= reach.from_left;
                below.from_right |= reach.from_right;
                below.shared_above = below.shared_above.max(shared_above);
            }
        }
        Some(cut)
    }

    /// Whether `term` is built from constants and terms of the cut, by at most `height` levels of
    /// bit-vector operations.
    fn supports(&self, terms: &Terms, term: Term, height: u32) -> bool {
        if self.leaves.contains(&term)
            || self.interior.contains(&term)
            || terms.value(term).is_some()
        {
            return true;
        }
        let node = &terms[term];
        let is_supported = |operand: &Term| self.supports(terms, *operand, height - 1);
        height > 0
            && !node.operator.is_abstract()
            && !node.operator.is_variable()
            && node.operands.iter().all(is_supported)
    }
}
