//! Many small facts, of which each goal needs few. A goal is tried with the nearest ones first.
//!
//! A fact that is left out, or a term that is left opaque, can only hide a proof.

use super::is_plainly_false;
use crate::budget::Budget;
use crate::rung::smt::terms::{FALSE, Operator, TRUE, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

const MOST_CASES: usize = 32;
/// Of the facts that may or may not apply, a diagram is given so many.
const MOST_CONDITIONAL: usize = 12;
/// A fact about no more unknowns than this links them.
const MOST_LINKED: usize = 4;

type Leaves = Rc<BTreeSet<Term>>;

/// Where its guard holds, so does its body.
#[derive(Clone)]
struct Clause {
    guard: Term,
    body: Term,
    atoms: Vec<Term>,
}

#[derive(Clone, Default)]
pub struct Context {
    clauses: Vec<Clause>,
    stated: FxHashSet<(Term, Term)>,
    /// What each gate implies of the path to it.
    gates: FxHashMap<Term, Term>,
    /// The conditions that paths are made of.
    turns: FxHashSet<Term>,
    notes: Rc<RefCell<Notes>>,
}

/// What is so of some terms whatever the facts are, and is shared by every copy of a context.
#[derive(Default)]
struct Notes {
    leaves: FxHashMap<(Term, bool), Leaves>,
    conjuncts: FxHashMap<Term, Rc<[Term]>>,
    opaque: FxHashMap<Term, Term>,
    is_false: FxHashMap<Term, bool>,
}

/// How far from a goal a fact may lie.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Radius {
    /// It has one of the goal's conditions.
    Same,
    /// It is about nothing else.
    Within,
    /// Or about what a small fact links to that.
    Linked,
    /// It has any unknown in common with the goal.
    Touching,
    All,
}

pub fn is_connective(terms: &Terms, term: Term) -> bool {
    terms.width(term) == 1
        && matches!(terms[term].operator, Operator::Not | Operator::And | Operator::Or | Operator::Xor | Operator::Ite)
}

/// The conditions that a truth value is made of.
pub fn atoms(terms: &Terms, roots: &[Term]) -> Vec<Term> {
    let mut found: Vec<Term> = terms.reachable(roots, |own| is_connective(terms, own));
    found.retain(|own| !is_connective(terms, *own) && terms.value(*own).is_none());
    found
}

fn is_leaf(terms: &Terms, term: Term, is_deep: bool) -> bool {
    match terms[term].operator {
        Operator::Extract(_) => terms[terms[term].operands[0]].operator.is_abstract() && !is_deep,
        Operator::Ite => terms.width(term) > 1 && !is_deep,
        other => other.is_unknown() || other.is_abstract(),
    }
}

impl Context {
    pub fn assume(&mut self, terms: &mut Terms, guard: Term, holds: Term) {
        self.note_path(terms, guard);
        for body in terms.conjuncts(holds, true).into_iter().filter(|own| *own != TRUE && guard != FALSE) {
            if self.stated.insert((guard, body)) {
                self.clauses.push(Clause { guard, body, atoms: atoms(terms, &[body]) });
            }
        }
    }

    pub fn define(&mut self, terms: &mut Terms, gate: Term, path: Term) {
        self.note_path(terms, path);
        self.gates.insert(gate, path);
    }

    pub fn note_path(&mut self, terms: &mut Terms, path: Term) {
        let conjuncts: Rc<[Term]> = self.conjuncts_of(terms, path);
        self.turns.extend(conjuncts.iter());
    }

    /// The same facts, of other terms.
    pub fn mapped(&self, terms: &mut Terms, map: &FxHashMap<Term, Term>) -> Context {
        let (mut new, own) = (Context { notes: self.notes.clone(), ..Context::default() }, |term: Term| {
            map.get(&term).copied().unwrap_or(term)
        });
        self.turns.iter().for_each(|turn| new.note_path(terms, own(*turn)));
        self.clauses.iter().for_each(|clause| new.assume(terms, own(clause.guard), own(clause.body)));
        new.gates = self.gates.iter().map(|(gate, path)| (*gate, own(*path))).collect();
        new
    }

    pub fn turns(&self) -> impl Iterator<Item = Term> {
        self.turns.iter().copied()
    }

    pub fn roots(&self) -> Vec<Term> {
        let clauses = self.clauses.iter().flat_map(|own| [own.guard, own.body]);
        clauses.chain(self.gates.values().copied()).chain(self.turns.iter().copied()).collect()
    }

    fn conjuncts_of(&mut self, terms: &mut Terms, term: Term) -> Rc<[Term]> {
        self.notes.borrow_mut().conjuncts.entry(term).or_insert_with(|| terms.conjuncts(term, true).into()).clone()
    }

    /// The unknowns of a term. Unless it `is_deep`, a choice between values counts as one.
    pub fn leaves(&mut self, terms: &Terms, term: Term, is_deep: bool) -> Leaves {
        let find = || {
            let enters = |own: Term| !is_leaf(terms, own, is_deep) || is_deep && terms[own].operator.is_abstract();
            Rc::new(terms.reachable(&[term], enters).into_iter().filter(|own| is_leaf(terms, *own, is_deep)).collect())
        };
        self.notes.borrow_mut().leaves.entry((term, is_deep)).or_insert_with(find).clone()
    }

    /// The ways in which a goal can hold, each as its path and the rest.
    pub fn cases(&mut self, terms: &mut Terms, goal: Term) -> Vec<(Vec<Term>, Vec<Term>)> {
        let (path, mut rest): (Vec<Term>, Vec<Term>) =
            terms.conjuncts(goal, true).into_iter().partition(|own| self.turns.contains(own));
        let ways = rest.iter().enumerate().map(|(at, own)| (at, terms.conjuncts(*own, false)));
        let ways = ways.filter(|(_, own)| (2..=MOST_CASES).contains(&own.len())).max_by_key(|(_, own)| own.len());
        let Some((at, ways)) = ways else { return vec![(path, rest)] };
        rest.remove(at);
        let case = |negated: Term| {
            let way: Term = terms.not(negated);
            (path.clone(), [rest.clone(), terms.conjuncts(way, true)].concat())
        };
        ways.into_iter().map(case).collect()
    }

    /// The conditions that hold on a path, and what the gates in doubt there would imply.
    fn along(&mut self, terms: &mut Terms, conditions: &[Term]) -> (BTreeSet<Term>, Vec<Term>) {
        let (mut known, mut waiting): (BTreeSet<Term>, Vec<Term>) = (BTreeSet::new(), conditions.to_vec());
        while let Some(own) = waiting.pop() {
            if let Some(path) = known.insert(own).then(|| self.gates.get(&own).copied()).flatten() {
                waiting.extend(self.conjuncts_of(terms, path).iter());
            }
        }
        let (mut implied, mut seen): (Vec<Term>, BTreeSet<Term>) = (Vec::new(), known.clone());
        waiting = atoms(terms, &known.iter().copied().collect::<Vec<Term>>());
        while let Some(gate) = waiting.pop() {
            if let Some(path) = self.gates.get(&gate).copied().filter(|_| seen.insert(gate)) {
                implied.push(implication(terms, gate, path));
                waiting.extend(atoms(terms, &[path]));
            }
        }
        (known, implied)
    }

    /// A case with the facts within a radius, and the conditions in it that are worth looking into.
    fn nearby(
        &mut self,
        terms: &mut Terms,
        (path, rest): (&[Term], &[Term]),
        radius: Radius,
        is_deep: bool,
    ) -> (Vec<Term>, FxHashSet<Term>) {
        let (known, mut facts) = self.along(terms, &[path, rest].concat());
        let latest: &[Term] = if rest.is_empty() { &path[..path.len().min(1)] } else { rest };
        let (own, on_path) = (atoms(terms, latest), atoms(terms, &known.iter().copied().collect::<Vec<Term>>()));
        let mut applying: Vec<(usize, bool)> = Vec::new();
        for at in 0..self.clauses.len() {
            let guards: Rc<[Term]> = self.conjuncts_of(terms, self.clauses[at].guard);
            let is_sure: bool = guards.iter().all(|own| *own == TRUE || known.contains(own));
            applying.extend(
                (is_sure || guards.iter().all(|own| !known.contains(&terms.not(*own)))).then_some((at, is_sure)),
            );
        }
        let mut focus: BTreeSet<Term> =
            own.iter().flat_map(|atom| (*self.leaves(terms, *atom, is_deep)).clone()).collect();
        if radius == Radius::Linked {
            let sure =
                applying.iter().filter(|(_, is_sure)| *is_sure).flat_map(|(at, _)| self.clauses[*at].atoms.clone());
            let links: Vec<Leaves> = sure
                .chain(on_path.clone())
                .collect::<Vec<Term>>()
                .into_iter()
                .map(|atom| self.leaves(terms, atom, is_deep))
                .collect();
            let linked = links.iter().filter(|own| own.len() <= MOST_LINKED && !own.is_disjoint(&focus));
            focus = linked.flat_map(|own| own.iter().copied()).chain(focus.clone()).collect();
        }
        let mut near: FxHashSet<Term> = own.iter().copied().collect();
        let mut is_near = |this: &mut Self, terms: &Terms, atom: Term| {
            let is_it: bool = own.binary_search(&atom).is_ok()
                || match radius {
                    Radius::Same => false,
                    Radius::Within | Radius::Linked => this.leaves(terms, atom, is_deep).is_subset(&focus),
                    Radius::Touching => !this.leaves(terms, atom, is_deep).is_disjoint(&focus),
                    Radius::All => true,
                };
            near.extend(is_it.then_some(atom));
            is_it
        };
        let mut room: usize = if is_deep { usize::MAX } else { MOST_CONDITIONAL };
        for (at, is_sure) in applying.into_iter().rev() {
            let Clause { guard, body, atoms } = self.clauses[at].clone();
            let nears: usize = atoms.iter().filter(|atom| is_near(self, terms, **atom)).count();
            if (nears > 0 || atoms.is_empty()) && (is_sure || room > 0) {
                room -= usize::from(!is_sure);
                facts.push(if is_sure { body } else { implication(terms, guard, body) });
            }
        }
        facts.extend(known);
        atoms(terms, &facts).into_iter().for_each(|atom| _ = is_near(self, terms, atom));
        (facts, near)
    }

    /// A case with the facts within a radius, as a goal for a solver.
    pub fn sliced(&mut self, terms: &mut Terms, case: (&[Term], &[Term]), radius: Radius) -> Term {
        let (mut facts, _) = self.nearby(terms, case, radius, true);
        let (mut seen, mut waiting): (FxHashSet<Term>, Vec<Term>) = (FxHashSet::default(), terms.unknowns(&facts));
        while let Some(gate) = waiting.pop() {
            if let Some(path) = self.gates.get(&gate).copied().filter(|_| seen.insert(gate)) {
                facts.push(implication(terms, gate, path));
                waiting.extend(terms.unknowns(&[path]));
            }
        }
        terms.conjunction(&facts)
    }

    /// Whether small diagrams show that a case cannot hold.
    pub fn rules_out(&mut self, terms: &mut Terms, case: (&[Term], &[Term]), budget: &Budget) -> bool {
        for radius in [Radius::Same, Radius::Within, Radius::Linked] {
            let (facts, near): (Vec<Term>, FxHashSet<Term>) = self.nearby(terms, case, radius, false);
            let mut hidden: BTreeSet<Term> = BTreeSet::new();
            for atom in atoms(terms, &facts) {
                match near.contains(&atom) && radius != Radius::Same {
                    true => hidden.extend(self.leaves(terms, atom, false).iter()),
                    false => _ = hidden.insert(atom),
                }
            }
            let stand_in = |own: Term| {
                (
                    own,
                    *self
                        .notes
                        .borrow_mut()
                        .opaque
                        .entry(own)
                        .or_insert_with(|| terms.variable("leaf".into(), terms.width(own))),
                )
            };
            let map: FxHashMap<Term, Term> = hidden.into_iter().map(stand_in).collect();
            let was_simplifying: bool = std::mem::replace(&mut terms.simplifying, false);
            let goal: Term = terms.conjunction(&facts);
            let goal: Term = terms.replace(goal, map);
            terms.simplifying = was_simplifying;
            if budget.spend(self.clauses.len() as u64 / 8).is_err() {
                return false;
            }
            if *self.notes.borrow_mut().is_false.entry(goal).or_insert_with(|| is_plainly_false(terms, goal, budget)) {
                return true;
            }
        }
        false
    }
}

fn implication(terms: &mut Terms, condition: Term, consequence: Term) -> Term {
    let fails: Term = terms.not(consequence);
    let broken: Term = terms.conjunction(&[condition, fails]);
    terms.not(broken)
}
