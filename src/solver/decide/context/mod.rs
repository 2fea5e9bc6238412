//! Rules out a case under the facts of a [`Context`], with small decision diagrams of the facts
//! that are nearest to it. The back end is never called.

mod equality;

pub use equality::{are_equal, are_plainly_equal};

use super::bdd::{self, DiagramResult, WorkLimits};
use crate::runtime::budget::Budget;
use crate::solver::facts::{Case, Context, Depth, Radius, View, atoms};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use rustc_hash::FxHashMap;

/// For a case that has other methods still to be tried on it.
const QUICK_LIMITS: WorkLimits = WorkLimits {
    per_term: 6_000,
    total: 20_000,
    factor_bits: 6,
};
/// For a case that is given up if the diagrams fail.
const LAST_RESORT_LIMITS: WorkLimits = WorkLimits {
    per_term: 20_000,
    total: 80_000,
    factor_bits: 6,
};
/// The atoms of a case are not decided one by one if there are more than this many.
const MAX_DECIDED_ATOMS: usize = 96;
/// About how many clauses can be examined in one step of a budget.
const CLAUSES_PER_STEP: u64 = 4;

/// The outlines of a case that are tried first, and those that are tried last.
const NEAR_OUTLINES: [(Radius, Depth); 2] = [
    (Radius::SameAtoms, Depth::Arithmetic),
    (Radius::Invariant, Depth::Arithmetic),
];
const FAR_OUTLINES: [(Radius, Depth); 2] = [
    (Radius::Linked, Depth::Arithmetic),
    (Radius::Linked, Depth::Selects),
];

pub enum CaseResult {
    RuledOut,
    /// Not ruled out. Holds the outlines that were too large for a diagram: proving any one of them
    /// unsatisfiable would rule out the case.
    Open(Vec<Term>),
}

/// Tries to prove that `case` contradicts the facts.
///
/// If `is_thorough`, a conjunct `a != b` is also attacked by comparing `a` and `b` operand by
/// operand, and the diagrams are kept smaller because the caller will ask the back end next.
pub fn rule_out_case(
    context: &mut Context,
    terms: &mut Terms,
    case: &Case,
    is_thorough: bool,
    budget: &Budget,
) -> CaseResult {
    let limits = if is_thorough {
        QUICK_LIMITS
    } else {
        LAST_RESORT_LIMITS
    };
    let mut view = context.view(terms, case);
    let near_result = try_outlines(context, terms, &view, &NEAR_OUTLINES, limits, budget);
    let CaseResult::Open(mut too_large) = near_result else {
        return CaseResult::RuledOut;
    };
    if is_thorough && refutes_a_disequality(context, terms, case, budget) {
        return CaseResult::RuledOut;
    }
    if !too_large.is_empty()
        && let Some(simplified) = without_decided_atoms(context, terms, case, budget)
    {
        view = context.view(terms, &simplified);
        too_large.clear();
    }
    match try_outlines(context, terms, &view, &FAR_OUTLINES, limits, budget) {
        CaseResult::Open(far) if far.is_empty() => CaseResult::Open(too_large),
        result => result,
    }
}

/// Whether the nearest facts prove that `condition` is false wherever all of `path` holds.
pub fn contradicts(
    context: &mut Context,
    terms: &mut Terms,
    path: &[Term],
    condition: Term,
    budget: &Budget,
) -> bool {
    let key = (path.to_vec(), condition, context.clause_count());
    if let Some(is_ruled_out) = context.contradictions.get(&key) {
        return *is_ruled_out;
    }
    let case = Case {
        path: path.to_vec(),
        violation: terms.conjuncts(condition, true),
    };
    let view = context.view(terms, &case);
    let outlines = [(Radius::Invariant, Depth::Arithmetic)];
    let result = try_outlines(context, terms, &view, &outlines, LAST_RESORT_LIMITS, budget);
    let is_ruled_out = matches!(result, CaseResult::RuledOut);
    context.contradictions.insert(key, is_ruled_out);
    is_ruled_out
}

/// Whether `case` has a conjunct `a != b` although the case implies that `a` equals `b`.
fn refutes_a_disequality(
    context: &mut Context,
    terms: &mut Terms,
    case: &Case,
    budget: &Budget,
) -> bool {
    let assumed = [&case.path[..], &case.violation].concat();
    for conjunct in &case.violation {
        let negated = terms.not(*conjunct);
        if terms[negated].operator == Operator::Equal
            && let [left, right] = terms[negated].operands[..]
            && are_equal(context, terms, [left, right], &assumed, budget)
        {
            return true;
        }
    }
    false
}

/// Replaces by constants the atoms of `case` that its path decides, each taken alone. Returns
/// `None` if there are none.
fn without_decided_atoms(
    context: &mut Context,
    terms: &mut Terms,
    case: &Case,
    budget: &Budget,
) -> Option<Case> {
    let mut candidates = atoms(terms, &case.violation);
    candidates.retain(|atom| {
        let node = &terms[*atom];
        !node.operands.is_empty()
            && !terms[node.operands[0]].operator.is_abstract()
            && !node.operator.is_abstract()
    });
    if !(2..=MAX_DECIDED_ATOMS).contains(&candidates.len()) {
        return None;
    }
    let mut decided = FxHashMap::default();
    for atom in candidates {
        // Most atoms come from poison conditions, which rarely hold. Such a condition is typically
        // an inequality that is true or an equality that is false, so only that is refuted.
        let (unlikely_condition, likely_value) = match terms[atom].operator {
            Operator::Equal => (terms.not(atom), TRUE),
            _ => (atom, FALSE),
        };
        if contradicts(context, terms, &case.path, unlikely_condition, budget) {
            decided.insert(atom, likely_value);
        }
    }
    if decided.is_empty() {
        return None;
    }
    let mut violation = Vec::new();
    for simplified in terms.replace_in(&case.violation, decided) {
        violation.extend(terms.conjuncts(simplified, true));
    }
    let path = case.path.clone();
    Some(Case { path, violation })
}

/// Builds a diagram for each of these outlines of a case, until one is unsatisfiable.
fn try_outlines(
    context: &Context,
    terms: &mut Terms,
    view: &View,
    outlines: &[(Radius, Depth)],
    limits: WorkLimits,
    budget: &Budget,
) -> CaseResult {
    let cost = view.clause_count() as u64 / CLAUSES_PER_STEP;
    let mut too_large = Vec::new();
    for &(radius, depth) in outlines {
        if budget.spend(cost).is_err() {
            break;
        }
        let outline = context.outline(terms, view, radius, depth);
        let goal = terms.conjunction(&outline);
        let decide = || match bdd::decide_under(terms, outline[0], &outline[1..], limits, budget) {
            DiagramResult::Unsat => Some(true),
            DiagramResult::Candidate(_) => Some(false),
            DiagramResult::TooLarge => None,
        };
        let cache = &mut context.cache.borrow_mut().is_unsat;
        let is_unsat = *cache.entry((goal, limits.total)).or_insert_with(decide);
        tracing::trace!(goal = goal.index(), ?is_unsat, "tried nearby facts");
        match is_unsat {
            Some(true) => return CaseResult::RuledOut,
            None if !too_large.contains(&goal) => too_large.push(goal),
            _ => {}
        }
    }
    CaseResult::Open(too_large)
}
