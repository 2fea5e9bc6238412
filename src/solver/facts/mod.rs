//! A set of assumptions, from which the few that bear on a goal can be selected.
//!
//! An induction proof has many small facts, and each of its goals needs few of them. Leaving out a
//! fact, or replacing a term by a fresh variable, only adds solutions, so it can lose a proof but
//! never invent one. Everything here is syntactic; `decide` runs the decision procedures.
//!
//! An *atom* is a one-bit term that is not a Boolean connective, such as a comparison. A *gate* is
//! a one-bit variable that names a path: where the gate is true, the path's condition holds.

mod nearby;
mod products;

pub use nearby::Radius;
pub(super) use nearby::View;
pub use products::is_product;

use super::terms::{FALSE, Operator, TRUE, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

/// A disjunction with more members than this is not split into cases.
const MAX_CASES: usize = 32;

type Leaves = Rc<BTreeSet<Term>>;

/// A conjunction that is to be ruled out.
#[derive(Clone)]
pub struct Case {
    /// The conjuncts that are path conditions.
    pub path: Vec<Term>,
    /// The remaining conjuncts, which say what goes wrong on that path.
    pub violation: Vec<Term>,
}

/// The fact that `guard` implies `body`.
#[derive(Clone)]
struct Clause {
    guard: Term,
    body: Term,
    /// The atoms of `body`.
    atoms: Vec<Term>,
    /// Whether this is one of the few facts that relate values. Most only say that the source has
    /// no undefined behaviour.
    is_invariant: bool,
}

/// The facts that may be assumed.
#[derive(Clone, Default)]
pub struct Context {
    clauses: Vec<Clause>,
    /// The guard and body of each clause, to keep out duplicates.
    stated: FxHashSet<(Term, Term)>,
    /// The path condition that each gate implies.
    gates: FxHashMap<Term, Term>,
    /// The conjuncts of every path that has been seen.
    path_conditions: BTreeSet<Term>,
    /// The results of `decide::contradicts`, by path, condition and [`Self::clause_count`].
    pub(super) contradictions: FxHashMap<(Vec<Term>, Term, usize), bool>,
    pub(super) cache: Rc<RefCell<SharedCache>>,
}

/// Results that do not depend on the facts, and so are shared by every copy of a context.
#[derive(Default)]
pub(super) struct SharedCache {
    leaves: FxHashMap<(Term, Depth), Leaves>,
    conjuncts: FxHashMap<Term, Rc<[Term]>>,
    /// The variable that replaces each term that has been left opaque.
    opaque: FxHashMap<Term, Term>,
    /// Whether a diagram with a given work limit proved a goal unsatisfiable. It is `None` if the
    /// diagram was too large.
    pub(super) is_unsat: FxHashMap<(Term, u64), Option<bool>>,
}

/// How far to look into a term for its *leaves*, the subterms that are treated as variables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Depth {
    /// Stop at selects, products of two non-constants, float operators and uninterpreted functions.
    Arithmetic,
    /// Look into selects too.
    Selects,
    /// Look into everything. An application of a float operator or an uninterpreted function is a
    /// leaf, and so are the leaves of its operands.
    Everything,
}

pub fn is_connective(terms: &Terms, term: Term) -> bool {
    use Operator::*;
    terms.width(term) == 1 && matches!(terms[term].operator, Not | And | Or | Xor | Ite)
}

/// The atoms that the conditions `roots` are built from, sorted, without constants.
pub fn atoms(terms: &Terms, roots: &[Term]) -> Vec<Term> {
    let mut found = terms.reachable(roots, |term| is_connective(terms, term));
    found.retain(|term| !is_connective(terms, *term) && terms.value(*term).is_none());
    found
}

pub fn implication(terms: &mut Terms, premise: Term, conclusion: Term) -> Term {
    let negated = terms.not(conclusion);
    let counterexample = terms.conjunction(&[premise, negated]);
    terms.not(counterexample)
}

fn is_leaf(terms: &Terms, term: Term, depth: Depth) -> bool {
    match terms[term].operator {
        Operator::Extract(_) => {
            terms[terms[term].operands[0]].operator.is_abstract() && depth != Depth::Everything
        }
        Operator::Ite => terms.width(term) > 1 && depth == Depth::Arithmetic,
        _ if is_product(terms, term) => depth != Depth::Everything,
        operator => operator.is_variable() || operator.is_abstract(),
    }
}

impl Context {
    /// Assumes that `guard` implies `fact`.
    pub fn assume(&mut self, terms: &mut Terms, guard: Term, fact: Term) {
        self.add(terms, guard, fact, false);
    }

    /// Like [`Self::assume`], for a fact that relates values. Such facts are tried earlier.
    pub fn assume_invariant(&mut self, terms: &mut Terms, guard: Term, fact: Term) {
        self.add(terms, guard, fact, true);
    }

    fn add(&mut self, terms: &mut Terms, guard: Term, fact: Term, is_invariant: bool) {
        self.note_path(terms, guard);
        for body in terms.conjuncts(fact, true) {
            if body != TRUE && guard != FALSE && self.stated.insert((guard, body)) {
                self.clauses.push(Clause {
                    guard,
                    body,
                    atoms: atoms(terms, &[body]),
                    is_invariant,
                });
            }
        }
    }

    /// Assumes that the variable `gate` implies the condition `path`.
    pub fn define_gate(&mut self, terms: &mut Terms, gate: Term, path: Term) {
        self.note_path(terms, path);
        self.gates.insert(gate, path);
    }

    /// Marks the conjuncts of `path` as path conditions, for [`Self::cases`]. It assumes nothing.
    pub fn note_path(&mut self, terms: &mut Terms, path: Term) {
        let conjuncts = self.conjuncts_of(terms, path);
        self.path_conditions.extend(conjuncts.iter());
    }

    pub fn path_conditions(&self) -> impl Iterator<Item = Term> {
        self.path_conditions.iter().copied()
    }

    pub(super) fn clause_count(&self) -> usize {
        self.clauses.len()
    }

    /// Every guard, fact and path condition in the context.
    pub fn roots(&self) -> Vec<Term> {
        self.clauses
            .iter()
            .flat_map(|clause| [clause.guard, clause.body])
            .chain(self.gates.values().copied())
            .chain(self.path_conditions())
            .collect()
    }

    /// Returns a copy in which each of [`Self::roots`] is replaced by its entry in `map`, if any.
    pub fn mapped(&self, terms: &mut Terms, map: &FxHashMap<Term, Term>) -> Context {
        let image = |term: Term| map.get(&term).copied().unwrap_or(term);
        let mut copy = Context {
            cache: self.cache.clone(),
            ..Context::default()
        };
        for condition in self.path_conditions() {
            copy.note_path(terms, image(condition));
        }
        for clause in &self.clauses {
            let guard = image(clause.guard);
            copy.add(terms, guard, image(clause.body), clause.is_invariant);
        }
        let gates = self.gates.iter();
        copy.gates = gates.map(|(gate, path)| (*gate, image(*path))).collect();
        copy
    }

    fn conjuncts_of(&self, terms: &mut Terms, term: Term) -> Rc<[Term]> {
        let mut cache = self.cache.borrow_mut();
        let conjuncts = cache.conjuncts.entry(term);
        conjuncts
            .or_insert_with(|| terms.conjuncts(term, true).into())
            .clone()
    }

    /// The leaves of `root` at a depth.
    pub fn leaves(&self, terms: &Terms, root: Term, depth: Depth) -> Leaves {
        let find = || {
            let enters = |term| depth == Depth::Everything || !is_leaf(terms, term, depth);
            let reached = terms.reachable(&[root], enters).into_iter();
            let leaves = reached.filter(|term| is_leaf(terms, *term, depth));
            Rc::new(leaves.collect())
        };
        let mut cache = self.cache.borrow_mut();
        let leaves = cache.leaves.entry((root, depth));
        leaves.or_insert_with(find).clone()
    }

    /// Splits `goal` on its largest disjunction that is not a path condition. The goal holds
    /// exactly when one of the cases does.
    pub fn cases(&self, terms: &mut Terms, goal: Term) -> Vec<Case> {
        let (path, mut violation): (Vec<Term>, Vec<Term>) = terms
            .conjuncts(goal, true)
            .into_iter()
            .partition(|conjunct| self.path_conditions.contains(conjunct));
        let largest = violation
            .iter()
            .map(|conjunct| terms.conjuncts(*conjunct, false))
            .enumerate()
            .filter(|(_, negated_disjuncts)| (2..=MAX_CASES).contains(&negated_disjuncts.len()))
            .max_by_key(|(_, negated_disjuncts)| negated_disjuncts.len());
        let Some((index, negated_disjuncts)) = largest else {
            return vec![Case { path, violation }];
        };
        violation.remove(index);
        let mut cases = Vec::new();
        for negated in negated_disjuncts {
            let disjunct = terms.not(negated);
            cases.push(Case {
                path: path.clone(),
                violation: [violation.clone(), terms.conjuncts(disjunct, true)].concat(),
            });
        }
        cases
    }
}
