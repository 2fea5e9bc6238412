//! Searches for a contradiction by propagating truth values and splitting into cases.

use super::Reasons;
use crate::runtime::budget::Budget;
use crate::solver::terms::with_stack;
use crate::solver::words::{Effort, FactId, Facts, Path, Query, Word, Words};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::VecDeque;

/// The deepest nest of splits. The higher bits of [`Reasons`] are for `elimination`.
const MAX_DEPTH: u32 = 48;
/// To ask whether a path is infeasible is to ask that of its last few conditions.
const SUSPECTED_CONDITIONS: usize = 3;
/// No index finds a condition by the arms of an `ite` in it. So each such one among the last few of the
/// path joins the query.
const LATEST_CONDITIONS: usize = 5;

/// Why a condition is taken to hold.
#[derive(Clone, Copy)]
pub struct Support {
    pub reasons: Reasons,
    /// How many facts lie between it and the goal. It is 0 for the goal and for the splits.
    pub distance: u32,
}

impl Support {
    pub fn with(self, reasons: Reasons) -> Support {
        Support {
            reasons: self.reasons | reasons,
            ..self
        }
    }
}

/// An atom of the current case.
#[derive(Clone, Copy)]
pub struct Literal {
    pub atom: Word,
    pub holds: bool,
    pub support: Support,
}

/// A contradiction, with the splits that it rests on.
pub struct Conflict(pub Reasons);

pub struct Search<'s> {
    pub words: &'s mut Words,
    pub facts: &'s mut Facts,
    pub query: Query<'s>,
    pub budget: &'s Budget,
    /// The truth of each condition in the current case, in the order of assignment. No key is a
    /// negation. A false conjunction is a *clause*, and a key that is no conjunction is an *atom*.
    pub assigned: IndexMap<Word, (bool, Support), FxBuildHasher>,
    /// The facts that the current case has fetched.
    pub fetched: IndexSet<FactId, FxBuildHasher>,
    /// The conditions that still have to be assigned.
    pub waiting: VecDeque<(Word, Support)>,
    /// What any case has taken from outside the search: the negated goal, and facts.
    pub used: IndexSet<Word, FxBuildHasher>,
    looked_up: FxHashMap<Word, Option<bool>>,
    /// The results of [`Self::truth`] since the last assignment.
    evaluated: FxHashMap<Word, Option<(bool, Reasons)>>,
    evaluations_left: u32,
    splits_left: u32,
}

impl<'s> Search<'s> {
    pub fn new(
        words: &'s mut Words,
        facts: &'s mut Facts,
        query: Query<'s>,
        budget: &'s Budget,
    ) -> Search<'s> {
        Search {
            words,
            facts,
            query,
            budget,
            assigned: IndexMap::default(),
            fetched: IndexSet::default(),
            waiting: VecDeque::new(),
            used: IndexSet::default(),
            looked_up: FxHashMap::default(),
            evaluated: FxHashMap::default(),
            evaluations_left: 0,
            splits_left: match query.effort {
                Effort::Logic => 64,
                Effort::Quick => 4,
                Effort::Cases => 48,
                Effort::Bits => 200,
                Effort::Full => 2000,
            },
        }
    }

    pub fn refutes_negated_goal(&mut self) -> bool {
        let Query { scope, goal, .. } = self.query;
        let negated = self.words.not(goal);
        self.take(negated, 0);
        self.take(self.query.assumed, u32::from(goal != Word::FALSE));
        let paths = &self.facts.paths;
        let ancestors = std::iter::successors(Some(scope.path), |it| Some(paths.parent(*it)));
        let latest = Vec::from_iter(
            ancestors
                .take(LATEST_CONDITIONS)
                .map(|path| paths.condition(path)),
        );
        for (at, condition) in latest.into_iter().enumerate() {
            if goal == Word::FALSE && at < SUSPECTED_CONDITIONS {
                self.take(condition, 0);
            } else if self.query.effort >= Effort::Cases && self.words.has_choice(condition) {
                self.take(condition, 1);
            }
        }
        // A function that is undefined on every path states that as a fact about no condition.
        self.fetch_on(Word::FALSE, 1);
        self.solve(0).is_err()
    }

    fn take(&mut self, condition: Word, distance: u32) {
        self.used.insert(condition);
        let support = Support {
            reasons: 0,
            distance,
        };
        self.waiting.push_back((condition, support));
    }

    /// Adds a fact to the current case, under its path and its premise unless those plainly hold.
    pub fn fetch(&mut self, id: FactId, distance: u32) {
        let Some(fact) = self.facts.get(id).filter(|_| self.fetched.insert(id)) else {
            return;
        };
        let (path, premise, condition) = (fact.path, fact.premise, fact.condition);
        let guard = self.guard(path, premise);
        let guarded = self.words.implies(guard, condition);
        if guarded != Word::TRUE {
            self.take(guarded, distance);
        }
    }

    fn guard(&mut self, path: Path, premise: Word) -> Word {
        let scope = self.query.scope;
        let guard = self
            .facts
            .paths
            .condition_given(self.words, scope.path, path);
        match guard == Word::FALSE || self.facts.grants(scope, premise) {
            true => guard,
            false => self.words.and(guard, premise),
        }
    }

    fn fetch_on(&mut self, atom: Word, distance: u32) {
        let ids = Vec::from_iter(
            self.facts
                .on_condition(atom, self.query.effort > Effort::Logic)
                .map(|(id, _)| id),
        );
        for id in ids {
            self.fetch(id, distance);
        }
    }

    fn look_up(&mut self, atom: Word) -> Option<bool> {
        if let Some(known) = self.looked_up.get(&atom) {
            return *known;
        }
        let truth = self.facts.look_up(self.words, self.query.scope, atom);
        self.looked_up.insert(atom, truth);
        if let Some(truth) = truth {
            let fact = if truth { atom } else { self.words.not(atom) };
            self.used.insert(fact);
        }
        truth
    }

    /// The truth of `condition` in the current case, as far as it follows from its parts.
    pub fn truth(&mut self, condition: Word) -> Option<(bool, Reasons)> {
        self.evaluations_left = 256;
        self.evaluate(condition)
    }

    fn evaluate(&mut self, condition: Word) -> Option<(bool, Reasons)> {
        let (atom, holds) = self.words.literal(condition);
        let (truth, reasons) = match self.assigned.get(&atom) {
            Some((truth, support)) => (*truth, support.reasons),
            None => match self.look_up(atom) {
                Some(truth) => (truth, 0),
                None => self.evaluate_conjunction(atom)?,
            },
        };
        Some((truth == holds, reasons))
    }

    fn evaluate_conjunction(&mut self, conjunction: Word) -> Option<(bool, Reasons)> {
        let [older, newer] = self.words.conjuncts(conjunction)?;
        if let Some(known) = self.evaluated.get(&conjunction) {
            return *known;
        }
        self.evaluations_left = self.evaluations_left.checked_sub(1)?;
        let result = match self.evaluate(older) {
            refuted @ Some((false, _)) => refuted,
            first => match (first, self.evaluate(newer)) {
                (_, refuted @ Some((false, _))) => refuted,
                (Some((_, left)), Some((_, right))) => Some((true, left | right)),
                _ => None,
            },
        };
        self.evaluated.insert(conjunction, result);
        result
    }

    fn assign(&mut self, condition: Word, support: Support) -> Result<(), Conflict> {
        let (atom, holds) = self.words.literal(condition);
        if let Some((truth, earlier)) = self.assigned.get_mut(&atom) {
            earlier.distance = earlier.distance.min(support.distance);
            return match *truth == holds {
                true => Ok(()),
                false => Err(Conflict(earlier.reasons | support.reasons)),
            };
        } else if self.look_up(atom) == Some(!holds) {
            return Err(Conflict(support.reasons));
        } else if condition == Word::TRUE {
            return Ok(());
        }
        self.assigned.insert(atom, (holds, support));
        if !self.evaluated.is_empty() {
            self.evaluated.clear();
        }
        if holds && let Some(parts) = self.words.conjuncts(atom) {
            self.waiting.extend(parts.map(|part| (part, support)));
        }
        let reach = if self.query.effort <= Effort::Quick {
            3
        } else {
            6
        };
        if support.distance < reach {
            self.fetch_on(atom, support.distance + 1);
        }
        Ok(())
    }

    /// The clauses of the current case, each with its two conjuncts.
    fn clauses(&self) -> Vec<([Word; 2], Support)> {
        let falsified = self.assigned.iter().filter(|(_, (truth, _))| !truth);
        falsified
            .filter_map(|(atom, (_, support))| Some((self.words.conjuncts(*atom)?, *support)))
            .collect()
    }

    /// Assigns what is waiting, and what the clauses then imply.
    pub fn propagate(&mut self) -> Result<(), Conflict> {
        // A long chain of conditions is often contradicted near its top, so it is taken apart in
        // batches.
        let mut batch = 64;
        while !self.waiting.is_empty() && self.budget.spend(1).is_ok() {
            for _ in 0..batch {
                let Some((condition, support)) = self.waiting.pop_front() else {
                    break;
                };
                self.assign(condition, support)?;
            }
            if !self.waiting.is_empty() {
                batch *= 2;
            }
            let clauses = self.clauses();
            _ = self.budget.spend(self.assigned.len() as u64 / 8);
            for (parts, support) in clauses {
                let (open, reasons) = match parts.map(|part| self.truth(part)) {
                    [Some((true, left)), Some((true, right))] => {
                        return Err(Conflict(support.reasons | left | right));
                    }
                    [Some((true, reasons)), None] => (parts[1], reasons),
                    [None, Some((true, reasons))] => (parts[0], reasons),
                    _ => continue,
                };
                let fails = self.words.not(open);
                self.waiting.push_front((fails, support.with(reasons)));
            }
        }
        Ok(())
    }

    /// A conjunct of the nearest clause that is not yet satisfied, with that clause's distance.
    fn open_clause(&mut self) -> Option<(Word, u32)> {
        let mut clauses = self.clauses();
        clauses.sort_by_key(|(_, support)| support.distance);
        clauses.into_iter().find_map(|([older, newer], support)| {
            let is_open = self.truth(older).is_none() && self.truth(newer).is_none();
            // The simpler conjunct is a guard or a condition, and decides more.
            let is_simpler = self.words.conjuncts(self.words.literal(newer).0).is_none();
            is_open.then_some((if is_simpler { newer } else { older }, support.distance))
        })
    }

    /// Succeeds if the current case could not be refuted.
    pub fn solve(&mut self, depth: u32) -> Result<(), Conflict> {
        self.propagate()?;
        let uses_theories = self.query.effort > Effort::Logic;
        let reach = u32::from(!uses_theories);
        let mut split = self
            .open_clause()
            .filter(|(_, distance)| *distance <= reach);
        if split.is_none() && uses_theories {
            self.apply_principal_facts()?;
            split = self.goal_choice().map(|it| (it, 0));
        }
        if split.is_none() && uses_theories {
            self.apply_theories(depth)?;
            let choice = self.open_choice();
            split = [choice, self.open_clause()]
                .into_iter()
                .flatten()
                .min_by_key(|(_, distance)| *distance);
        }
        let Some((condition, _)) = split else {
            return Ok(());
        };
        let bit = 1 << depth;
        let Some(first) = self.refute_with(condition, bit, depth) else {
            return Ok(());
        };
        if first & bit == 0 {
            return Err(Conflict(first));
        }
        let negated = self.words.not(condition);
        match self.refute_with(negated, first & !bit, depth) {
            Some(second) => Err(Conflict(second)),
            None => Ok(()),
        }
    }

    /// Tries to refute the current case together with `condition`, which rests on `reasons`.
    pub fn refute_with(
        &mut self,
        condition: Word,
        reasons: Reasons,
        depth: u32,
    ) -> Option<Reasons> {
        self.splits_left = self.splits_left.checked_sub(1)?;
        if depth >= MAX_DEPTH || self.budget.spend(1).is_err() {
            return None;
        }
        let (assigned, fetched) = (self.assigned.len(), self.fetched.len());
        let support = Support {
            reasons,
            distance: 0,
        };
        self.waiting.push_front((condition, support));
        let result = with_stack(|| self.solve(depth + 1));
        self.assigned.truncate(assigned);
        self.fetched.truncate(fetched);
        self.waiting.clear();
        self.evaluated.clear();
        result.err().map(|Conflict(reasons)| reasons)
    }
}
