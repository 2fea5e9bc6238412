//! The first witness: each choice of the source that comes with no guess copies the target's choice that is used
//! most like it.

use super::{Instantiator, Witness};
use crate::rung::smt::encode::Choice;
use crate::solver::terms::{Term, Terms};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A term with more choices under it than this says little about any one of them.
const MOST_TELLING: usize = 16;

/// For each shape, which choices lie under each term that has it.
type Uses = FxHashMap<Term, Vec<SmallVec<[usize; 4]>>>;

impl Instantiator<'_, '_, '_> {
    pub(super) fn first_guess(&mut self) -> Witness {
        let (copies, variables) = (
            self.copies(),
            self.problem.source.iter().map(|choice| choice.variable),
        );
        let mut known: FxHashMap<Term, Term> = variables.clone().zip(copies).collect();
        for Choice {
            variable, guess, ..
        } in &self.guesses
        {
            let (terms, mut guess) = (&mut self.solver.terms, [guess.unwrap_or(*variable)]);
            let mentioned = terms.reachable(&guess, |term| terms.mentions_choice(term));
            terms.replace_choices(
                &mut guess,
                mentioned
                    .iter()
                    .filter_map(|term| Some((*term, *known.get(term)?)))
                    .collect(),
            );
            known.insert(*variable, guess[0]);
        }
        variables.map(|variable| known[&variable]).collect()
    }

    fn copies(&mut self) -> Witness {
        let (problem, terms) = (&self.problem, &mut self.solver.terms);
        // A term's shape is what it would be if no choice were free.
        let pilots: FxHashMap<Term, Term> = problem
            .source
            .iter()
            .chain(&problem.target)
            .map(|choice| {
                (
                    choice.variable,
                    problem.inputs.representative(terms, choice.origin),
                )
            })
            .collect();
        if problem.source.iter().all(|choice| choice.guess.is_some()) || problem.target.is_empty() {
            return problem
                .source
                .iter()
                .map(|choice| pilots[&choice.variable])
                .collect();
        }
        let shapes = terms.replace_choices(&mut problem.roots.concat(), pilots.clone());
        let source_uses = uses(terms, &problem.roots[0], &problem.source, &shapes);
        let target_uses = uses(terms, &problem.roots[1], &problem.target, &shapes);
        let mut likeness: FxHashMap<(usize, usize), usize> = FxHashMap::default();
        for (shape, own) in &source_uses {
            let [own, others] = [own, target_uses.get(shape).unwrap_or(&Vec::new())].map(|terms| {
                terms
                    .iter()
                    .flatten()
                    .copied()
                    .collect::<std::collections::BTreeSet<usize>>()
            });
            own.iter()
                .flat_map(|own| others.iter().map(|other| (*own, *other)))
                .for_each(|pair| *likeness.entry(pair).or_default() += 1);
        }
        let mut taken: Vec<usize> = vec![0; problem.target.len()];
        let copy = |(at, choice): (usize, &Choice)| {
            let allowed = |other: &usize| {
                problem.target[*other].origin == choice.origin
                    && (problem.target[*other].is_fixed || !self.early[at])
            };
            let rank = |other: &usize| {
                let differs = problem.target[*other].is_fixed != choice.is_fixed;
                (
                    std::cmp::Reverse(likeness.get(&(at, *other))),
                    differs,
                    taken[*other],
                )
            };
            let best: Option<usize> = (0..problem.target.len()).filter(allowed).min_by_key(rank);
            best.inspect(|other| taken[*other] += 1)
                .map_or(pilots[&choice.variable], |other| {
                    problem.term_for(&problem.target[other])
                })
        };
        problem.source.iter().enumerate().map(copy).collect()
    }
}

fn uses(terms: &Terms, roots: &[Term], choices: &[Choice], shapes: &FxHashMap<Term, Term>) -> Uses {
    let mut under: FxHashMap<Term, SmallVec<[usize; 4]>> = choices
        .iter()
        .zip(0..)
        .map(|(choice, at)| (choice.variable, [at].into_iter().collect()))
        .collect();
    let mut uses = Uses::default();
    for term in terms.reachable(roots, |term| terms.mentions_choice(term)) {
        let mut own: SmallVec<[usize; 4]> = terms[term]
            .operands
            .iter()
            .filter_map(|operand| under.get(operand))
            .flatten()
            .copied()
            .collect();
        own.sort_unstable();
        own.dedup();
        if let Some(shape) = shapes
            .get(&term)
            .filter(|_| (1..=MOST_TELLING).contains(&own.len()))
        {
            uses.entry(*shape).or_default().push(own.clone());
            under.insert(term, own);
        }
    }
    uses
}
