//! Many small facts, of which each goal needs few. A goal is tried with the nearest ones first.
//!
//! A fact that is left out, or a term that is left opaque, can only hide a proof.

mod congruence;
mod nearby;
mod products;

pub use congruence::are_plainly_equal;
pub use nearby::{Radius, Verdict, implication};
pub use products::is_product;

use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

const MOST_CASES: usize = 32;

type Leaves = Rc<BTreeSet<Term>>;

/// Conditions that all hold: those of a path, and the rest, which say what is wrong there.
#[derive(Clone)]
pub struct Case {
    pub path: Vec<Term>,
    pub rest: Vec<Term>,
}

/// Where its guard holds, so does its body.
#[derive(Clone)]
struct Clause {
    guard: Term,
    body: Term,
    atoms: Vec<Term>,
    /// It is one of the few that say what values are, and not just that the source is defined.
    is_invariant: bool,
}

#[derive(Clone, Default)]
pub struct Context {
    clauses: Vec<Clause>,
    stated: FxHashSet<(Term, Term)>,
    /// What each gate implies of the path to it.
    gates: FxHashMap<Term, Term>,
    /// The conditions that paths are made of.
    turns: BTreeSet<Term>,
    /// What has been tried on each path, with so many facts.
    denied: FxHashMap<(Vec<Term>, Term, usize), bool>,
    notes: Rc<RefCell<Notes>>,
}

/// What is so of some terms whatever the facts are, and is shared by every copy of a context.
#[derive(Default)]
struct Notes {
    leaves: FxHashMap<(Term, Depth), Leaves>,
    conjuncts: FxHashMap<Term, Rc<[Term]>>,
    opaque: FxHashMap<Term, Term>,
    /// `None` where the diagram is too large.
    is_false: FxHashMap<(Term, u64), Option<bool>>,
}

pub fn is_connective(terms: &Terms, term: Term) -> bool {
    terms.width(term) == 1
        && matches!(
            terms[term].operator,
            Operator::Not | Operator::And | Operator::Or | Operator::Xor | Operator::Ite
        )
}

/// The conditions that a truth value is made of.
pub fn atoms(terms: &Terms, roots: &[Term]) -> Vec<Term> {
    let mut found = terms.reachable(roots, |own| is_connective(terms, own));
    found.retain(|own| !is_connective(terms, *own) && terms.value(*own).is_none());
    found
}

/// How far into terms to look.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Depth {
    /// A choice between values counts as an unknown.
    Arithmetic,
    Choices,
    /// Into the operands of unknown functions, too.
    Questions,
}

fn is_leaf(terms: &Terms, term: Term, depth: Depth) -> bool {
    match terms[term].operator {
        Operator::Extract(_) => {
            terms[terms[term].operands[0]].operator.is_abstract() && depth != Depth::Questions
        }
        Operator::Ite => terms.width(term) > 1 && depth == Depth::Arithmetic,
        _ if products::is_product(terms, term) => depth != Depth::Questions,
        other => other.is_unknown() || other.is_abstract(),
    }
}

impl Context {
    pub fn assume(&mut self, terms: &mut Terms, guard: Term, holds: Term) {
        self.add(terms, guard, holds, false);
    }

    pub fn assume_invariant(&mut self, terms: &mut Terms, guard: Term, holds: Term) {
        self.add(terms, guard, holds, true);
    }

    fn add(&mut self, terms: &mut Terms, guard: Term, holds: Term, is_invariant: bool) {
        self.note_path(terms, guard);
        for body in terms
            .conjuncts(holds, true)
            .into_iter()
            .filter(|own| *own != TRUE && guard != FALSE)
        {
            if self.stated.insert((guard, body)) {
                self.clauses.push(Clause {
                    guard,
                    body,
                    atoms: atoms(terms, &[body]),
                    is_invariant,
                });
            }
        }
    }

    pub fn define(&mut self, terms: &mut Terms, gate: Term, path: Term) {
        self.note_path(terms, path);
        self.gates.insert(gate, path);
    }

    pub fn note_path(&mut self, terms: &mut Terms, path: Term) {
        let conjuncts = self.conjuncts_of(terms, path);
        self.turns.extend(conjuncts.iter());
    }

    /// The same facts, of other terms.
    pub fn mapped(&self, terms: &mut Terms, map: &FxHashMap<Term, Term>) -> Context {
        let (mut new, own) = (
            Context {
                notes: self.notes.clone(),
                ..Context::default()
            },
            |term: Term| map.get(&term).copied().unwrap_or(term),
        );
        self.turns
            .iter()
            .for_each(|turn| new.note_path(terms, own(*turn)));
        self.clauses.iter().for_each(|clause| {
            new.add(
                terms,
                own(clause.guard),
                own(clause.body),
                clause.is_invariant,
            )
        });
        new.gates = self
            .gates
            .iter()
            .map(|(gate, path)| (*gate, own(*path)))
            .collect();
        new
    }

    pub fn turns(&self) -> impl Iterator<Item = Term> {
        self.turns.iter().copied()
    }

    pub fn roots(&self) -> Vec<Term> {
        let clauses = self.clauses.iter().flat_map(|own| [own.guard, own.body]);
        clauses
            .chain(self.gates.values().copied())
            .chain(self.turns.iter().copied())
            .collect()
    }

    fn conjuncts_of(&mut self, terms: &mut Terms, term: Term) -> Rc<[Term]> {
        self.notes
            .borrow_mut()
            .conjuncts
            .entry(term)
            .or_insert_with(|| terms.conjuncts(term, true).into())
            .clone()
    }

    pub fn leaves(&mut self, terms: &Terms, term: Term, depth: Depth) -> Leaves {
        let find = || {
            let enters = |own: Term| depth == Depth::Questions || !is_leaf(terms, own, depth);
            Rc::new(
                terms
                    .reachable(&[term], enters)
                    .into_iter()
                    .filter(|own| is_leaf(terms, *own, depth))
                    .collect(),
            )
        };
        self.notes
            .borrow_mut()
            .leaves
            .entry((term, depth))
            .or_insert_with(find)
            .clone()
    }

    /// The ways in which a goal can hold.
    pub fn cases(&mut self, terms: &mut Terms, goal: Term) -> Vec<Case> {
        let (path, mut rest): (Vec<Term>, Vec<Term>) = terms
            .conjuncts(goal, true)
            .into_iter()
            .partition(|own| self.turns.contains(own));
        let ways = rest
            .iter()
            .enumerate()
            .map(|(at, own)| (at, terms.conjuncts(*own, false)));
        let ways = ways
            .filter(|(_, own)| (2..=MOST_CASES).contains(&own.len()))
            .max_by_key(|(_, own)| own.len());
        let Some((at, ways)) = ways else {
            return vec![Case { path, rest }];
        };
        rest.remove(at);
        let case = |negated: Term| {
            let way = terms.not(negated);
            Case {
                path: path.clone(),
                rest: [rest.clone(), terms.conjuncts(way, true)].concat(),
            }
        };
        ways.into_iter().map(case).collect()
    }
}
