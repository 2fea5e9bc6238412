//! Proves two terms equal by looking only at where they differ. The subterms that they share stay
//! opaque, however large those are.

use super::contradicts;
use crate::runtime::budget::Budget;
use crate::solver::decide::bdd::{self, DiagramResult, WorkLimits};
use crate::solver::facts::{Context, is_connective};
use crate::solver::terms::{FALSE, Node, Operator, TRUE, Term, Terms, with_stack};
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
/// How many pairs of subterms one call of [`are_equal`] may compare.
const MAX_COMPARISONS: u32 = 48;

/// Whether the facts prove two terms equal wherever all of `path` holds. It follows selects arm by
/// arm, and like operators operand by operand.
pub fn are_equal(
    context: &mut Context,
    terms: &mut Terms,
    pair: [Term; 2],
    path: &[Term],
    budget: &Budget,
) -> bool {
    let mut comparer = Comparer {
        context,
        terms,
        budget,
        comparisons_left: MAX_COMPARISONS,
    };
    comparer.are_equal(pair, path)
}

struct Comparer<'a> {
    context: &'a mut Context,
    terms: &'a mut Terms,
    budget: &'a Budget,
    comparisons_left: u32,
}

/// `ite(condition, then, otherwise)`, wider than one bit.
#[derive(Clone, Copy)]
struct Select {
    condition: Term,
    then: Term,
    otherwise: Term,
}

impl Select {
    fn of(node: &Node) -> Option<Select> {
        match (node.operator, &node.operands[..]) {
            (Operator::Ite, &[condition, then, otherwise]) if node.width > 1 => Some(Select {
                condition,
                then,
                otherwise,
            }),
            _ => None,
        }
    }
}

impl Comparer<'_> {
    fn are_equal(&mut self, [left, right]: [Term; 2], path: &[Term]) -> bool {
        if left == right {
            return true;
        }
        if self.comparisons_left == 0 || self.terms.width(left) != self.terms.width(right) {
            return false;
        }
        self.comparisons_left -= 1;
        match [left, right].map(|term| Select::of(&self.terms[term])) {
            [Some(left_select), Some(right_select)] => {
                if let Some(are_equal) = self.compare_arms(left_select, right_select, path) {
                    are_equal
                } else if right < left {
                    // The conditions are unrelated, so split the term that was built later.
                    self.each_arm_equals(left_select, right, path)
                } else {
                    self.each_arm_equals(right_select, left, path)
                }
            }
            [Some(select), None] => self.each_arm_equals(select, right, path),
            [None, Some(select)] => self.each_arm_equals(select, left, path),
            [None, None] => {
                self.are_equal_by_diagram([left, right], path)
                    || self.have_equal_operands([left, right], path)
            }
        }
    }

    /// Like [`Self::are_equal`], with `condition` added to the path.
    fn are_equal_if(&mut self, condition: Term, pair: [Term; 2], path: &[Term]) -> bool {
        let path = [path, &self.terms.conjuncts(condition, true)].concat();
        with_stack(|| self.are_equal(pair, &path))
    }

    fn is_false(&mut self, condition: Term, path: &[Term]) -> bool {
        contradicts(self.context, self.terms, path, condition, self.budget)
    }

    /// Compares two selects arm by arm. Returns `None` unless their conditions are proved equal or
    /// opposite.
    fn compare_arms(&mut self, left: Select, right: Select, path: &[Term]) -> Option<bool> {
        let negated = self.terms.not(left.condition);
        for (condition, right_then, right_otherwise) in [
            (left.condition, right.then, right.otherwise),
            (negated, right.otherwise, right.then),
        ] {
            let differ = self.terms.distinct(condition, right.condition);
            if condition == right.condition
                || negated != right.condition && self.is_false(differ, path)
            {
                return Some(
                    self.are_equal_if(left.condition, [left.then, right_then], path)
                        && self.are_equal_if(negated, [left.otherwise, right_otherwise], path),
                );
            }
        }
        None
    }

    /// Whether each arm of `select` equals `term` wherever that arm is taken.
    fn each_arm_equals(&mut self, select: Select, term: Term, path: &[Term]) -> bool {
        let negated = self.terms.not(select.condition);
        let arms = [(select.condition, select.then), (negated, select.otherwise)];
        arms.into_iter().all(|(condition, arm)| {
            arm == term
                || self.is_false(condition, path)
                || self.are_equal_if(condition, [arm, term], path)
        })
    }

    fn are_equal_by_diagram(&mut self, [left, right]: [Term; 2], path: &[Term]) -> bool {
        let differ = self.terms.distinct(left, right);
        let assumed = self.terms.conjunction(path);
        !self.terms[left].operator.is_abstract()
            && (are_plainly_equal(self.terms, [left, right], assumed, self.budget)
                || self.is_false(differ, path))
    }

    /// Congruence: whether the two terms apply the same operator to equal operands.
    fn have_equal_operands(&mut self, pair: [Term; 2], path: &[Term]) -> bool {
        let [left, mut right] = pair.map(|term| self.terms[term].clone());
        if left.operator != right.operator
            || left.operands.len() != right.operands.len()
            || left.operands.is_empty()
        {
            return false;
        }
        if left.operator.is_commutative()
            && (left.operands[0] == right.operands[1] || left.operands[1] == right.operands[0])
        {
            right.operands.swap(0, 1);
        }
        std::iter::zip(left.operands, right.operands)
            .all(|(left, right)| self.are_equal_if(TRUE, [left, right], path))
    }
}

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
        let parts = terms.reachable(&[fact], |term| is_connective(terms, term));
        let (near_atoms, far_atoms): (Vec<Term>, Vec<Term>) = parts
            .iter()
            .filter(|part| !is_connective(terms, **part))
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
            let is_shared = reach.from_left && reach.from_right && !is_connective(terms, term);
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
