//! Guesses the first witness: each nondeterministic choice of the source, such as a read of undef,
//! copies the choice of the target that is used in the most similar expressions.

use crate::ir::Side;
use crate::proof::instantiation::{QuantifiedGoal, Witness};
use crate::rung::smt::Choice;
use crate::solver::terms::{Term, Terms};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// When choices of the two functions are matched by the terms that use them, a term that depends on
/// more choices than this is ignored, since it says little about any one.
const MAX_CHOICES_PER_TERM: usize = 16;

/// For each choice of the source, the target's choice of the same origin (the same argument, say)
/// that is used most like it. The representative value is used if the target has none, or if the
/// encoder has a guess for every choice of the source.
pub fn copy_target_choices(terms: &mut Terms, goal: &QuantifiedGoal<'_>) -> Witness {
    let problem = &goal.problem;
    let representatives: FxHashMap<Term, Term> = problem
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
    let representative = |choice: &Choice| representatives[&choice.variable];
    if problem.source.iter().all(|choice| choice.guess.is_some()) || problem.target.is_empty() {
        return problem.source.iter().map(representative).collect();
    }

    // The *shape* of a term is the term with each choice replaced by a fixed value. So `%x + 1` in
    // the source and in the target have the same shape, though each reads the undef `%x` anew.
    let shapes = terms.replace_choices(&mut problem.roots.concat(), representatives.clone());
    let src_uses = choices_by_shape(
        terms,
        &problem.roots[Side::Source],
        &problem.source,
        &shapes,
    );
    let tgt_uses = choices_by_shape(
        terms,
        &problem.roots[Side::Target],
        &problem.target,
        &shapes,
    );
    // For a source choice and a target choice, by index: in how many shapes both occur.
    let mut shared_shapes: FxHashMap<(usize, usize), usize> = FxHashMap::default();
    for (shape, src_indices) in &src_uses {
        for &tgt_index in tgt_uses.get(shape).into_iter().flatten() {
            for &src_index in src_indices {
                *shared_shapes.entry((src_index, tgt_index)).or_default() += 1;
            }
        }
    }

    let mut times_copied = vec![0usize; problem.target.len()];
    let mut witness = Witness::new();
    for (src_index, src_choice) in problem.source.iter().enumerate() {
        let best = problem
            .target
            .iter()
            .enumerate()
            .filter(|(_, tgt_choice)| tgt_choice.origin == src_choice.origin)
            // A source choice that is made before the target reads undef cannot copy such a read.
            .filter(|(_, tgt_choice)| tgt_choice.is_fixed || !goal.is_early[src_index])
            .min_by_key(|(tgt_index, tgt_choice)| {
                (
                    Reverse(shared_shapes.get(&(src_index, *tgt_index))),
                    tgt_choice.is_fixed != src_choice.is_fixed,
                    times_copied[*tgt_index],
                )
            });
        witness.push(match best {
            Some((tgt_index, tgt_choice)) => {
                times_copied[tgt_index] += 1;
                problem.term_for(tgt_choice)
            }
            None => representative(src_choice),
        });
    }
    witness
}

/// Walks the terms under `roots`. For each term that `shapes` maps to a shape, records under that
/// shape the indices of the `choices` that the term depends on.
fn choices_by_shape(
    terms: &Terms,
    roots: &[Term],
    choices: &[Choice],
    shapes: &FxHashMap<Term, Term>,
) -> FxHashMap<Term, BTreeSet<usize>> {
    let mut dependencies: FxHashMap<Term, SmallVec<[usize; 4]>> = choices
        .iter()
        .enumerate()
        .map(|(index, choice)| (choice.variable, SmallVec::from_slice(&[index])))
        .collect();
    let mut by_shape: FxHashMap<Term, BTreeSet<usize>> = FxHashMap::default();
    for term in terms.reachable(roots, |term| terms.mentions_choice(term)) {
        let mut indices: SmallVec<[usize; 4]> = terms[term]
            .operands
            .iter()
            .filter_map(|operand| dependencies.get(operand))
            .flatten()
            .copied()
            .collect();
        indices.sort_unstable();
        indices.dedup();
        if let Some(shape) = shapes.get(&term)
            && (1..=MAX_CHOICES_PER_TERM).contains(&indices.len())
        {
            by_shape.entry(*shape).or_default().extend(&indices);
            dependencies.insert(term, indices);
        }
    }
    by_shape
}
