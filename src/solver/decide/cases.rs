//! Makes a hard bit-vector goal easier before the back end sees it: by propagating its conjuncts,
//! by splitting it into cases, and by merging terms that are proved equal.

use super::bdd::WorkLimits;
use super::{Method, Sampler, Solver};
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::solver::Answer;
use crate::solver::terms::{Assignment, FALSE, Operator, Program, TRUE, Term, Terms};
use dashu_int::UBig;
use rustc_hash::{FxHashMap, FxHashSet};

/// Propagation rebuilds a goal once for each conjunct, so a goal with more terms is left alone.
const MAX_TERMS: usize = 5000;
const MAX_PROPAGATED_CONJUNCTS: usize = 32;
const MAX_PROPAGATION_ROUNDS: usize = 3;
const MAX_ALTERNATIVES: usize = 8;
const MAX_SPLIT_DEPTH: u32 = 4;
/// How many assignments are sampled to find terms that may be equal.
const EQUALITY_SAMPLES: usize = 128;
/// About how many terms can be evaluated and stored in one step of a budget.
const SAMPLED_TERMS_PER_STEP: u64 = 16;
/// The most that merging equal terms, or a first case split, may take for one alternative.
const SHORTCUT_TURN: u64 = 20 * MILLISECOND;

/// Whether `term` multiplies or divides by anything but the constants 0, 1 and 2.
pub fn is_hard(terms: &Terms, term: Term) -> bool {
    use Operator::*;
    let multiplies_or_divides = matches!(
        terms[term].operator,
        Mul | UDiv | URem | SDiv | SRem | UMulOverflows | SMulOverflows
    );
    multiplies_or_divides
        && terms
            .value(terms[term].operands[1])
            .is_none_or(|bits| *bits > UBig::from(2u8))
}

pub fn is_shift(terms: &Terms, term: Term) -> bool {
    matches!(
        terms[term].operator,
        Operator::Shl | Operator::LShr | Operator::AShr
    )
}

/// The operands of all the hard operations in `goal`.
fn hard_operands(terms: &Terms, goal: Term) -> Vec<Term> {
    terms
        .cone(&[goal])
        .into_iter()
        .filter(|term| is_hard(terms, *term))
        .flat_map(|term| terms[term].operands.clone())
        .collect()
}

/// Returns a term that is constant wherever `fact` holds, and that constant.
fn implied_constant(terms: &Terms, fact: Term) -> (Term, Term) {
    match (terms[fact].operator, &terms[fact].operands[..]) {
        (Operator::Not, [negated]) => (*negated, FALSE),
        (Operator::Equal, [term, constant]) if terms.value(*constant).is_some() => {
            (*term, *constant)
        }
        _ => (fact, TRUE),
    }
}

/// Returns an equivalent goal, in which each conjunct is simplified on the assumption that the
/// remaining conjuncts hold.
fn propagate(terms: &mut Terms, mut goal: Term) -> Term {
    for _ in 0..MAX_PROPAGATION_ROUNDS {
        let mut facts = terms.conjuncts(goal, true);
        for current in 0..facts.len().min(MAX_PROPAGATED_CONJUNCTS) {
            let constants = facts
                .iter()
                .enumerate()
                .filter(|(index, fact)| *index != current && terms.value(**fact).is_none())
                .map(|(_, fact)| implied_constant(terms, *fact))
                .collect();
            facts[current] = terms.replace(facts[current], constants);
        }
        let simplified = terms.conjunction(&facts);
        if simplified == goal {
            break;
        }
        goal = simplified;
    }
    goal
}

/// Returns goals whose disjunction is equivalent to `goal`: `a & (b | c)` gives `a & b` and
/// `a & c`.
pub fn alternatives(terms: &mut Terms, goal: Term) -> Vec<Term> {
    if terms.cone(&[goal]).len() > MAX_TERMS {
        return vec![goal];
    }
    let mut pending = vec![goal];
    let mut found = Vec::new();
    while let Some(goal) = pending.pop() {
        let goal = propagate(terms, goal);
        let mut facts = terms.conjuncts(goal, true);
        // Split the newest conjunct, since callers build the violation after the assumptions.
        facts.sort_unstable();
        let negated_disjuncts = match facts.pop() {
            Some(newest) => terms.conjuncts(newest, false),
            None => Vec::new(),
        };
        let total = found.len() + pending.len() + negated_disjuncts.len();
        if negated_disjuncts.len() < 2 || total > MAX_ALTERNATIVES {
            found.push(goal);
            continue;
        }
        for negated in negated_disjuncts {
            let disjunct = terms.not(negated);
            pending.push(terms.conjunction(&[&facts[..], &[disjunct]].concat()));
        }
    }
    found
}

/// Returns exhaustive conditions, each of which simplifies `goal`: the two values of the condition
/// of a select, or every value of a shift amount. Those that feed a hard operation are preferred.
fn splitting_conditions(terms: &mut Terms, goal: Term) -> Option<Vec<Term>> {
    use Operator::*;
    let feeding_hard = terms.cone(&hard_operands(terms, goal));
    let all = terms.cone(&[goal]);
    // Extending one bit also selects between two constants.
    let select_condition = |term: &Term| match terms[*term].operator {
        Ite | ZeroExtend | SignExtend if terms.width(*term) > 1 => {
            Some(terms[*term].operands[0]).filter(|first| terms.width(*first) == 1)
        }
        _ => None,
    };
    let amount = feeding_hard
        .iter()
        .chain(&all)
        .filter(|term| is_shift(terms, **term))
        .map(|shift| terms[*shift].operands[1])
        .find(|amount| terms.value(*amount).is_none());
    let mut condition = feeding_hard.iter().rev().find_map(select_condition);
    if condition.is_none() && amount.is_none() {
        condition = all.iter().rev().find_map(select_condition);
    }
    if let Some(condition) = condition {
        return Some(vec![condition, terms.not(condition)]);
    }

    let amount = amount?;
    let width = terms.width(amount);
    let limit = terms.constant(width, width);
    let is_in_range = terms.binary(ULess, amount, limit);
    let mut conditions = vec![terms.not(is_in_range)];
    for value in (0..width).rev() {
        let constant = terms.constant(width, value);
        conditions.push(terms.equal(amount, constant));
    }
    Some(conditions)
}

impl Solver<'_> {
    /// Tries the shortcuts on each alternative of `goal`, and gives the rest to the portfolio.
    pub(super) fn by_alternatives(&mut self, goal: Term, budget: &Budget) -> Answer {
        let mut undecided = Vec::new();
        for mut alternative in alternatives(&mut self.terms, goal) {
            let mut answer = Answer::INCONCLUSIVE;
            if alternative != goal {
                answer = self.by_small_diagram(alternative, budget);
            }
            if answer.is_unknown() {
                let merged = self.merge_equal_terms(alternative, &budget.slice(SHORTCUT_TURN));
                if merged != alternative {
                    answer = self.by_small_diagram(merged, budget);
                }
                alternative = merged;
            }
            if answer.is_unknown() {
                answer = self.by_cases(alternative, 0, &budget.slice(SHORTCUT_TURN));
            }
            // Without products, a large diagram is likelier to succeed than the back end.
            if answer.is_unknown() && hard_operands(&self.terms, alternative).is_empty() {
                answer = self.by_diagram(alternative, &[], WorkLimits::LARGE, budget);
            }
            match answer {
                Answer::Sat(_) => return answer,
                Answer::Unsat => {}
                Answer::Unknown(_) => undecided.push(alternative),
            }
        }
        self.by_portfolio(undecided, budget)
    }

    /// Splits on select conditions and shift amounts until a small diagram decides every case.
    pub(super) fn by_cases(&mut self, goal: Term, depth: u32, budget: &Budget) -> Answer {
        let conditions = match splitting_conditions(&mut self.terms, goal) {
            Some(conditions) if depth < MAX_SPLIT_DEPTH => conditions,
            _ => return Answer::INCONCLUSIVE,
        };
        for condition in conditions {
            if budget.spend(1).is_err() {
                return Answer::INCONCLUSIVE;
            }
            let constant = FxHashMap::from_iter([implied_constant(&self.terms, condition)]);
            let simplified = self.terms.replace(goal, constant);
            let case = self.terms.conjunction(&[condition, simplified]);
            let answer = self
                .by_small_diagram(case, budget)
                .or_else(|| self.by_cases(case, depth + 1, budget));
            if !answer.is_unsat() {
                return answer;
            }
        }
        tracing::trace!(goal = goal.index(), depth, "every case of a split is unsat");
        self.credit(Method::Cases);
        self.known_unsat.insert(goal);
        Answer::Unsat
    }

    /// Returns an equivalent goal, in which operands of hard operations are replaced by earlier
    /// terms that equal them, so that two products may become the same term.
    ///
    /// Samples suggest the equalities. A small diagram proves each one from the conjuncts of
    /// the goal that have no hard operation.
    pub(super) fn merge_equal_terms(&mut self, goal: Term, budget: &Budget) -> Term {
        let mut easy_facts = self.terms.conjuncts(goal, true);
        easy_facts.retain(|fact| hard_operands(&self.terms, *fact).is_empty());
        let assumed = self.terms.conjunction(&easy_facts);
        let cone = self.terms.cone(&[goal]);
        let signatures = self.signatures(goal, &cone, assumed, budget);
        let operands: FxHashSet<Term> = hard_operands(&self.terms, goal).into_iter().collect();

        let mut earliest_with: FxHashMap<(u32, &[UBig]), Term> = FxHashMap::default();
        let mut merged: FxHashMap<Term, Term> = FxHashMap::default();
        for (&term, signature) in cone.iter().zip(&signatures) {
            if signature.is_empty() {
                continue;
            }
            let key = (self.terms.width(term), &signature[..]);
            let earliest = *earliest_with.entry(key).or_insert(term);
            if earliest != term
                && operands.contains(&term)
                && self.terms.value(term).is_none()
                && budget.spend(1).is_ok()
            {
                let differ = self.terms.distinct(earliest, term);
                let differ = self.terms.replace(differ, merged.clone());
                let counterexample = self.terms.conjunction(&[assumed, differ]);
                if self.by_small_diagram(counterexample, budget).is_unsat() {
                    merged.insert(term, earliest);
                }
            }
        }
        if merged.is_empty() {
            return goal;
        }
        // The merges are valid only where `assumed` holds, so it is kept as it was.
        let simplified = self.terms.replace(goal, merged);
        self.terms.conjunction(&[assumed, simplified])
    }

    /// For each term in the cone of `goal`, its values on the samples that satisfy `assumed`.
    fn signatures(
        &self,
        goal: Term,
        cone: &[Term],
        assumed: Term,
        budget: &Budget,
    ) -> Vec<Vec<UBig>> {
        let mut program = Program::new(&self.terms, &[goal, assumed]);
        let mut sampler = Sampler::new(&self.terms, goal, &self.likely_flags);
        let cost = cone.len() as u64 / SAMPLED_TERMS_PER_STEP;
        let mut signatures = vec![Vec::new(); cone.len()];
        for _ in 0..EQUALITY_SAMPLES {
            if budget.spend(cost).is_err() {
                break;
            }
            let point = sampler.vary(Assignment::default(), 1.0);
            if program.load(&point).run().holds(assumed) {
                for (signature, term) in signatures.iter_mut().zip(cone) {
                    signature.push(program.value(*term).clone());
                }
            }
        }
        signatures
    }
}
