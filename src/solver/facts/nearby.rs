//! Selects the facts that are near a case, which means that they are about the same terms.

use super::{Case, Context, Depth, atoms, implication};
use crate::solver::terms::{TRUE, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// An outline has at most this many clauses whose guards are not known to hold.
const MAX_CONDITIONAL_CLAUSES: usize = 48;
/// An atom with at most this many leaves links them to each other.
const MAX_LINKED_LEAVES: usize = 4;

/// Which atoms are near a case. A clause is selected if one of its atoms is near.
#[derive(Clone, Copy, PartialEq)]
pub enum Radius {
    /// Only the atoms of the case itself.
    SameAtoms,
    /// Also the atoms whose leaves all occur in the case, or are linked to a leaf of the case by an
    /// atom of the path or of an invariant.
    Invariant,
    /// The same, but any clause that is known to apply can link leaves.
    Linked,
    All,
}

/// What a context says about one case, whatever the radius.
pub(in crate::solver) struct View {
    /// The conjuncts of the case, and of the paths that its gates imply.
    known: BTreeSet<Term>,
    /// `gate => path`, for each gate that is mentioned but not known to be true.
    gate_implications: Vec<Term>,
    /// The clauses whose guards the case does not contradict, latest first.
    applicable: Vec<Applicable>,
    /// The part of the case around which facts are selected.
    goal: Term,
    goal_atoms: Vec<Term>,
}

struct Applicable {
    /// An index into the context's clauses.
    clause: usize,
    /// Whether the guard is known to hold, so that the body can be assumed outright.
    is_certain: bool,
}

impl View {
    pub fn clause_count(&self) -> usize {
        self.applicable.len()
    }

    fn known_atoms(&self, terms: &Terms) -> Vec<Term> {
        atoms(terms, &Vec::from_iter(self.known.iter().copied()))
    }
}

/// The facts within a radius of a case, which include the case itself.
struct Selection {
    facts: Vec<Term>,
    /// The atoms of those facts that are themselves near the case.
    near_atoms: FxHashSet<Term>,
}

impl Context {
    /// Returns the conjunction of `case` and the facts within `radius`, as a goal for a solver.
    pub fn sliced(&self, terms: &mut Terms, case: &Case, radius: Radius) -> Term {
        let view = self.view(terms, case);
        let mut facts = self.select(terms, &view, radius, Depth::Everything).facts;
        let mut seen = FxHashSet::default();
        let mut pending = terms.variables(&facts);
        while let Some(variable) = pending.pop() {
            if let Some(&path) = self.gates.get(&variable)
                && seen.insert(variable)
            {
                facts.push(implication(terms, variable, path));
                pending.extend(terms.variables(&[path]));
            }
        }
        terms.conjunction(&facts)
    }

    /// Returns an *outline* of a case: its goal and then the facts within `radius`, with variables
    /// in place of distant atoms and of the leaves of near ones.
    pub(in crate::solver) fn outline(
        &self,
        terms: &mut Terms,
        view: &View,
        radius: Radius,
        depth: Depth,
    ) -> Vec<Term> {
        let Selection {
            mut facts,
            near_atoms,
        } = self.select(terms, view, radius, depth);
        let mut hidden: BTreeSet<Term> = BTreeSet::new();
        for atom in atoms(terms, &facts) {
            if near_atoms.contains(&atom) && radius != Radius::SameAtoms {
                hidden.extend(self.leaves(terms, atom, depth).iter());
            } else {
                hidden.insert(atom);
            }
        }
        let opaque = &mut self.cache.borrow_mut().opaque;
        let mut variables = FxHashMap::default();
        for term in hidden {
            let fresh = || terms.variable("leaf".into(), terms.width(term));
            variables.insert(term, *opaque.entry(term).or_insert_with(fresh));
        }
        facts.insert(0, view.goal);
        let was_simplifying = std::mem::replace(&mut terms.simplifying, false);
        let outline = terms.replace_in(&facts, variables);
        terms.simplifying = was_simplifying;
        outline
    }

    pub(in crate::solver) fn view(
        &self,
        terms: &mut Terms,
        Case { path, violation }: &Case,
    ) -> View {
        let mut known = BTreeSet::from([TRUE]);
        let mut pending = [&path[..], violation].concat();
        while let Some(condition) = pending.pop() {
            if known.insert(condition)
                && let Some(&implied) = self.gates.get(&condition)
            {
                pending.extend(self.conjuncts_of(terms, implied).iter());
            }
        }
        let gate_implications = self.gate_implications(terms, &known);
        let applicable = self.applicable_clauses(terms, &known);
        let goal = if violation.is_empty() {
            path.first().copied().unwrap_or(TRUE)
        } else {
            terms.conjunction(violation)
        };
        View {
            known,
            gate_implications,
            applicable,
            goal,
            goal_atoms: atoms(terms, &[goal]),
        }
    }

    fn gate_implications(&self, terms: &mut Terms, known: &BTreeSet<Term>) -> Vec<Term> {
        let mut implications = Vec::new();
        let mut seen = known.clone();
        let mut pending = atoms(terms, &Vec::from_iter(known.iter().copied()));
        while let Some(atom) = pending.pop() {
            if let Some(&path) = self.gates.get(&atom)
                && seen.insert(atom)
            {
                implications.push(implication(terms, atom, path));
                pending.extend(atoms(terms, &[path]));
            }
        }
        implications
    }

    fn applicable_clauses(&self, terms: &mut Terms, known: &BTreeSet<Term>) -> Vec<Applicable> {
        let known_false: FxHashSet<Term> = known.iter().map(|fact| terms.not(*fact)).collect();
        let mut applicable = Vec::new();
        // Neighbouring clauses usually share a guard, which is then examined once.
        let mut guard = TRUE;
        let mut is_possible = true;
        let mut is_certain = true;
        for (index, clause) in self.clauses.iter().enumerate().rev() {
            if clause.guard != guard {
                guard = clause.guard;
                let conjuncts = self.conjuncts_of(terms, guard);
                is_possible = !conjuncts.iter().any(|part| known_false.contains(part));
                is_certain = is_possible && conjuncts.iter().all(|part| known.contains(part));
            }
            if is_possible {
                applicable.push(Applicable {
                    clause: index,
                    is_certain,
                });
            }
        }
        applicable
    }

    /// The leaves of the goal, and those that `radius` links to them.
    fn near_leaves(
        &self,
        terms: &Terms,
        view: &View,
        radius: Radius,
        depth: Depth,
    ) -> BTreeSet<Term> {
        let mut goal_leaves = BTreeSet::new();
        for atom in &view.goal_atoms {
            goal_leaves.extend(self.leaves(terms, *atom, depth).iter());
        }
        if !matches!(radius, Radius::Invariant | Radius::Linked) {
            return goal_leaves;
        }
        let mut linking_atoms = view.known_atoms(terms);
        for applicable in &view.applicable {
            let clause = &self.clauses[applicable.clause];
            if applicable.is_certain && (radius == Radius::Linked || clause.is_invariant) {
                linking_atoms.extend(&clause.atoms);
            }
        }
        let mut near = goal_leaves.clone();
        for atom in linking_atoms {
            let leaves = self.leaves(terms, atom, depth);
            if leaves.len() <= MAX_LINKED_LEAVES && !leaves.is_disjoint(&goal_leaves) {
                near.extend(leaves.iter());
            }
        }
        near
    }

    fn select(&self, terms: &mut Terms, view: &View, radius: Radius, depth: Depth) -> Selection {
        let near_leaves = self.near_leaves(terms, view, radius, depth);
        let is_near = |terms: &Terms, atom: Term| {
            view.goal_atoms.binary_search(&atom).is_ok()
                || match radius {
                    Radius::SameAtoms => false,
                    Radius::Invariant | Radius::Linked => {
                        self.leaves(terms, atom, depth).is_subset(&near_leaves)
                    }
                    Radius::All => true,
                }
        };
        let mut facts = view.gate_implications.clone();
        let mut conditionals_left = match depth {
            Depth::Everything => usize::MAX,
            _ => MAX_CONDITIONAL_CLAUSES,
        };
        for applicable in &view.applicable {
            let clause = &self.clauses[applicable.clause];
            let is_selected = (applicable.is_certain || conditionals_left > 0)
                && (clause.atoms.is_empty()
                    || clause.atoms.iter().any(|atom| is_near(terms, *atom)));
            if is_selected && applicable.is_certain {
                facts.push(clause.body);
            } else if is_selected {
                conditionals_left -= 1;
                facts.push(implication(terms, clause.guard, clause.body));
            }
        }
        facts.extend(&view.known);

        // A distant clause that brings in no new atom is cheap, and may decide a condition on which
        // the selected facts depend.
        let mentioned = match radius {
            Radius::SameAtoms => Vec::new(),
            _ => atoms(terms, &facts),
        };
        let is_mentioned = |atom: &Term| mentioned.binary_search(atom).is_ok();
        for applicable in &view.applicable {
            let clause = &self.clauses[applicable.clause];
            if applicable.is_certain
                && clause.atoms.iter().all(is_mentioned)
                && !facts.contains(&clause.body)
            {
                facts.push(clause.body);
            }
        }
        let near_atoms = atoms(terms, &facts)
            .into_iter()
            .filter(|atom| is_near(terms, *atom))
            .collect();
        Selection { facts, near_atoms }
    }
}
