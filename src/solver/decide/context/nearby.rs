//! Picks the facts that lie near a goal, and tries it with those.

use super::{Case, Clause, Context, Depth, Leaves, atoms};
use crate::runtime::budget::Budget;
use crate::solver::decide::blast::{self, Allowance};
use crate::solver::terms::{TRUE, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// For a goal that the solver is asked about next, and for one that is given up next.
pub(super) const GLANCE: Allowance = Allowance {
    per_term: 6_000,
    in_all: 20_000,
    factor_bits: 6,
};
pub(super) const LAST_RESORT: Allowance = Allowance {
    per_term: 20_000,
    in_all: 80_000,
    factor_bits: 6,
};
/// Of the facts that may or may not apply, a diagram is given so many.
const MOST_CONDITIONAL: usize = 48;
/// A fact about no more unknowns than this links them.
const MOST_LINKED: usize = 4;

/// How far from a goal a fact may lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Radius {
    /// It has one of the goal's conditions.
    Same,
    /// It is about nothing but the goal's unknowns, and those that a small fact links to them: one of the path or of an invariant, or else any.
    Invariant,
    Linked,
    All,
}

pub enum Verdict {
    RuledOut,
    /// With the goals that were too large for a diagram, any of which would do.
    Open(Vec<Term>),
}

/// What bears on a case.
pub(super) struct View {
    /// The conditions that hold, and what the gates that are in doubt would imply.
    known: BTreeSet<Term>,
    implied: Vec<Term>,
    /// The facts that may apply, the latest first, each with whether it surely does.
    applying: Vec<(usize, bool)>,
    goal: Term,
    atoms: Vec<Term>,
}

pub fn implication(terms: &mut Terms, condition: Term, consequence: Term) -> Term {
    let fails = terms.not(consequence);
    let broken = terms.conjunction(&[condition, fails]);
    terms.not(broken)
}

impl Context {
    pub(super) fn view(&mut self, terms: &mut Terms, Case { path, rest }: &Case) -> View {
        let (mut known, mut waiting) = (BTreeSet::from([TRUE]), [&path[..], rest].concat());
        while let Some(own) = waiting.pop() {
            if let Some(path) = known
                .insert(own)
                .then(|| self.gates.get(&own).copied())
                .flatten()
            {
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
        let denied: FxHashSet<Term> = known.iter().map(|own| terms.not(*own)).collect();
        let mut applying = Vec::new();
        let mut last = (TRUE, Some(true));
        for at in (0..self.clauses.len()).rev() {
            if last.0 != self.clauses[at].guard {
                let guards = self.conjuncts_of(terms, self.clauses[at].guard);
                let is_possible = guards.iter().all(|own| !denied.contains(own));
                last = (
                    self.clauses[at].guard,
                    is_possible.then(|| guards.iter().all(|own| known.contains(own))),
                );
            }
            applying.extend(last.1.map(|is_sure| (at, is_sure)));
        }
        let goal = terms.conjunction(if rest.is_empty() {
            &path[..path.len().min(1)]
        } else {
            rest
        });
        View {
            known,
            implied,
            applying,
            goal,
            atoms: atoms(terms, &[goal]),
        }
    }

    fn focus(
        &mut self,
        terms: &Terms,
        view: &View,
        radius: Radius,
        depth: Depth,
    ) -> BTreeSet<Term> {
        let focus: BTreeSet<Term> = view
            .atoms
            .iter()
            .flat_map(|atom| (*self.leaves(terms, *atom, depth)).clone())
            .collect();
        if !matches!(radius, Radius::Invariant | Radius::Linked) {
            return focus;
        }
        let sure = view
            .applying
            .iter()
            .filter(|(_, is_sure)| *is_sure)
            .map(|(at, _)| &self.clauses[*at]);
        let linking = sure.filter(|own| radius == Radius::Linked || own.is_invariant);
        let on_path = atoms(terms, &view.known.iter().copied().collect::<Vec<Term>>());
        let all: Vec<Term> = linking
            .flat_map(|own| own.atoms.clone())
            .chain(on_path)
            .collect();
        let links: Vec<Leaves> = all
            .into_iter()
            .map(|atom| self.leaves(terms, atom, depth))
            .collect();
        let linked = links
            .iter()
            .filter(|own| own.len() <= MOST_LINKED && !own.is_disjoint(&focus));
        linked
            .flat_map(|own| own.iter().copied())
            .chain(focus.clone())
            .collect()
    }

    /// A case with the facts within a radius, and the conditions in it that are worth looking into.
    fn nearby(
        &mut self,
        terms: &mut Terms,
        view: &View,
        radius: Radius,
        depth: Depth,
    ) -> (Vec<Term>, FxHashSet<Term>) {
        let (focus, mut facts) = (self.focus(terms, view, radius, depth), view.implied.clone());
        let is_near = |this: &mut Self, terms: &Terms, atom: Term| {
            view.atoms.binary_search(&atom).is_ok()
                || match radius {
                    Radius::Same => false,
                    Radius::All => true,
                    _ => this.leaves(terms, atom, depth).is_subset(&focus),
                }
        };
        let mut room = if depth == Depth::Questions {
            usize::MAX
        } else {
            MOST_CONDITIONAL
        };
        for (at, is_sure) in view.applying.iter().copied() {
            let count = self.clauses[at].atoms.len();
            let is_wanted = |place: usize| {
                let atom = self.clauses[at].atoms[place];
                is_near(self, terms, atom)
            };
            if (is_sure || room > 0) && (count == 0 || (0..count).any(is_wanted)) {
                let Clause { guard, body, .. } = self.clauses[at];
                room -= usize::from(!is_sure);
                facts.push(if is_sure {
                    body
                } else {
                    implication(terms, guard, body)
                });
            }
        }
        facts.extend(&view.known);
        // Some facts say nothing new of values, and settle a condition that these depend on.
        let mentioned = if radius == Radius::Same {
            Vec::new()
        } else {
            atoms(terms, &facts)
        };
        for (at, _) in view.applying.iter().filter(|(_, is_sure)| *is_sure) {
            let Clause { body, atoms, .. } = &self.clauses[*at];
            let is_wanted = atoms.iter().all(|own| mentioned.binary_search(own).is_ok())
                && !facts.contains(body);
            facts.extend(is_wanted.then_some(*body));
        }
        let near: FxHashSet<Term> = atoms(terms, &facts)
            .into_iter()
            .filter(|atom| is_near(self, terms, *atom))
            .collect();
        (facts, near)
    }

    /// A case with the facts within a radius, as a goal for a solver.
    pub fn sliced(&mut self, terms: &mut Terms, case: &Case, radius: Radius) -> Term {
        let view = self.view(terms, case);
        let (mut facts, _) = self.nearby(terms, &view, radius, Depth::Questions);
        let (mut seen, mut waiting) = (FxHashSet::default(), terms.unknowns(&facts));
        while let Some(gate) = waiting.pop() {
            if let Some(path) = self.gates.get(&gate).copied().filter(|_| seen.insert(gate)) {
                facts.push(implication(terms, gate, path));
                waiting.extend(terms.unknowns(&[path]));
            }
        }
        terms.conjunction(&facts)
    }

    /// The same with an unknown in the place of all that is not worth looking into. The goal comes first.
    fn outlined(
        &mut self,
        terms: &mut Terms,
        view: &View,
        radius: Radius,
        depth: Depth,
    ) -> Vec<Term> {
        let (mut facts, near) = self.nearby(terms, view, radius, depth);
        let mut hidden: BTreeSet<Term> = BTreeSet::new();
        for atom in atoms(terms, &facts) {
            match near.contains(&atom) && radius != Radius::Same {
                true => hidden.extend(self.leaves(terms, atom, depth).iter()),
                false => _ = hidden.insert(atom),
            }
        }
        let opaque = &mut self.notes.borrow_mut().opaque;
        let stand_in = |own: Term| {
            (
                own,
                *opaque
                    .entry(own)
                    .or_insert_with(|| terms.variable("leaf".into(), terms.width(own))),
            )
        };
        let map: FxHashMap<Term, Term> = hidden.into_iter().map(stand_in).collect();
        let was_simplifying = std::mem::replace(&mut terms.simplifying, false);
        facts.insert(0, view.goal);
        facts = terms.replace_in(&facts, map);
        terms.simplifying = was_simplifying;
        facts
    }

    /// Tries small diagrams, in each of these ways.
    pub(super) fn try_ways(
        &mut self,
        terms: &mut Terms,
        view: &View,
        ways: &[(Radius, Depth)],
        allowance: Allowance,
        budget: &Budget,
    ) -> Verdict {
        let mut hard = Vec::new();
        for (radius, depth) in ways
            .iter()
            .copied()
            .take_while(|_| budget.spend(view.applying.len() as u64 / 4).is_ok())
        {
            let facts = self.outlined(terms, view, radius, depth);
            let goal = terms.conjunction(&facts);
            let decide =
                || match blast::decide_under(terms, facts[0], &facts[1..], allowance, budget) {
                    blast::Verdict::TooLarge => None,
                    other => Some(matches!(other, blast::Verdict::Unsatisfiable)),
                };
            match *self
                .notes
                .borrow_mut()
                .is_false
                .entry((goal, allowance.in_all))
                .or_insert_with(decide)
            {
                Some(true) => return Verdict::RuledOut,
                Some(false) => {}
                None => hard.extend((!hard.contains(&goal)).then_some(goal)),
            }
        }
        Verdict::Open(hard)
    }
}
