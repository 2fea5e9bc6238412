//! Gives a goal that words do not settle, such as an identity of bitwise operations, to the solver
//! for terms. Only the operations nearest to the goal are kept, and the rest become variables.

use super::cases::Search;
use crate::runtime::budget::{Budget, MILLISECOND, Share};
use crate::solver::Answer;
use crate::solver::decide::Solver;
use crate::solver::terms::{Term, Terms};
use crate::solver::words::{Effort, Kind, Lowering, Word, Words};
use rustc_hash::FxHashSet;
use std::collections::BinaryHeap;

/// How many operations are kept in each attempt, and what that attempt may cost.
const BRIEF_ATTEMPTS: &[(usize, u64)] = &[(8, 4 * MILLISECOND), (32, 8 * MILLISECOND)];
const FULL_ATTEMPTS: &[(usize, u64)] = &[
    (8, 30 * MILLISECOND),
    (32, 100 * MILLISECOND),
    (160, 300 * MILLISECOND),
];
/// No attempt takes more than this of the budget, since other goals are still to come.
const ATTEMPT_SHARE: Share = Share::new(1, 3);
const MAX_FACTS: usize = 40;

/// The `count` newest operations under `roots`, and the words at which that stops.
fn newest_operations(words: &Words, roots: &[Word], count: usize) -> [FxHashSet<Word>; 2] {
    let (mut kept, mut leaves) = (FxHashSet::default(), FxHashSet::default());
    let mut waiting = BinaryHeap::from(roots.to_vec());
    let mut left = count;
    while let Some(word) = waiting.pop() {
        let kind = words[word].kind;
        if kept.contains(&word) || kind == Kind::Constant {
            continue;
        } else if left == 0 || matches!(kind, Kind::Variable(_) | Kind::Apply(_)) {
            leaves.insert(word);
            continue;
        }
        left -= usize::from(!matches!(kind, Kind::Not | Kind::Extend(_)));
        kept.insert(word);
        waiting.extend(words.parts(word));
    }
    [kept, leaves]
}

/// The operations of `fact` above `known`, if it is small and about nothing else but flags.
fn operations_above(words: &Words, fact: Word, known: &FxHashSet<Word>) -> Option<Vec<Word>> {
    let mut operations = Vec::new();
    let mut waiting = vec![fact];
    let mut is_related = false;
    while let Some(word) = waiting.pop() {
        match words[word].kind {
            Kind::Constant => {}
            _ if known.contains(&word) => is_related = true,
            Kind::Variable(_) | Kind::Apply(_) if words.width(word) == 1 => {}

            Kind::Variable(_) | Kind::Apply(_) => return None,
            _ if operations.len() > 24 => return None,
            _ => {
                operations.push(word);
                waiting.extend(words.parts(word));
            }
        }
    }
    is_related.then_some(operations)
}

fn lower_all(words: &Words, terms: &mut Terms, mut lowering: Lowering, all: &[Word]) -> Term {
    let conditions = Vec::from_iter(all.iter().map(|it| lowering.lower(words, terms, *it)));
    terms.all(&conditions)
}

pub fn refute(
    solver: &mut Solver<'_>,
    search: &mut Search<'_>,
    effort: Effort,
    budget: &Budget,
) -> bool {
    let words = &mut *search.words;
    // What holds before any split, starting with the goal.
    let (mut goal, mut facts) = (Vec::new(), Vec::new());
    for (&atom, &(holds, support)) in &search.assigned {
        let condition = if holds { atom } else { words.not(atom) };
        match support.distance {
            _ if holds && words.conjuncts(atom).is_some() => {}
            0 => goal.push(condition),
            _ => facts.push(condition),
        }
    }
    // The facts that were only looked up have not been assigned.
    let is_unassigned = |it: &&Word| !search.assigned.contains_key(&words.literal(**it).0);
    facts.splice(
        0..0,
        search
            .used
            .iter()
            .filter(is_unassigned)
            .filter(|it| words.conjuncts(words.literal(**it).0).is_none())
            .copied(),
    );
    let attempts = if effort == Effort::Full {
        FULL_ATTEMPTS
    } else {
        BRIEF_ATTEMPTS
    };
    let mut earlier = 0;
    for &(count, steps) in attempts {
        let [mut kept, mut known] = newest_operations(words, &goal, count);
        if std::mem::replace(&mut earlier, kept.len()) == kept.len() {
            break;
        }
        // Linear arithmetic has already been tried on sums, and on the bounds of objects.
        let is_linear = |word: &Word| {
            matches!(
                words[*word].kind,
                Kind::Not
                    | Kind::And
                    | Kind::Sum
                    | Kind::IsZero
                    | Kind::AtMostZero
                    | Kind::Extend(_)
            )
        };
        if kept.iter().all(is_linear) {
            continue;
        }
        known.extend(&kept);
        let mut conditions = goal.clone();
        for &fact in &facts {
            if conditions.len() < goal.len() + MAX_FACTS
                && let Some(operations) = operations_above(words, fact, &known)
            {
                kept.extend(operations);
                conditions.push(fact);
            }
        }
        let was_simplifying = std::mem::replace(&mut solver.terms.simplifying, solver.shortcuts);
        let term = lower_all(
            words,
            &mut solver.terms,
            Lowering::abstracting(kept),
            &conditions,
        );
        let budget = budget.slice(ATTEMPT_SHARE.at_most(steps).of(budget));
        let answer = match effort {
            Effort::Full => solver.solve(term, &budget),
            _ => solver.solve_cheaply(term, &budget),
        };
        solver.terms.simplifying = was_simplifying;
        if answer.is_unsat() {
            return true;
        }
    }
    false
}

/// Records the negated goal of a search that has succeeded, with every fact that it has used.
pub fn record(solver: &mut Solver<'_>, search: &Search<'_>, purpose: &str) {
    let used = Vec::from_iter(search.used.iter().copied());
    let goal = lower_all(search.words, &mut solver.terms, Lowering::default(), &used);
    solver.record(purpose, goal, &[], &Answer::Unsat);
}
