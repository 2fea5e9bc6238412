//! Guesses a witness by running the source backwards, from a result that it should give to values
//! of its nondeterministic choices that would give it.
//!
//! For example, if the source returns `add undef, %x` and the target returns `%r`, then the undef
//! should be `%r - %x`.

use crate::proof::instantiation::{Witness, WitnessRequest};
use crate::solver::terms::exact::Magnitude;
use crate::solver::terms::{FloatLayout, FloatOperator, Operator, Term, Terms, fold};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The backward walk stops after it has given a wanted value to this many terms.
const MAX_INVERTED_TERMS: usize = 512;

/// A variant of `request.start` that tries to make the source return the target's result, return
/// poison, or be undefined. `seed` selects which, and which operand of each operation is changed.
pub fn invert(terms: &mut Terms, request: &WitnessRequest<'_>, seed: u64) -> Witness {
    let WitnessRequest { goal, start, .. } = *request;
    let mut aims = goal.problem.aims.clone();
    aims.retain(|aim| terms.mentions_choice(aim.term));
    if aims.is_empty() {
        return start.clone();
    }
    let aim = aims[seed as usize % aims.len()];
    let variables = goal.variables();
    let start_values = variables
        .iter()
        .copied()
        .zip(start.iter().copied())
        .collect();
    // What each subterm of `aim.term` becomes when the source's choices are those of `start`.
    let current = terms.replace_choices(&mut [aim.term], start_values);

    let mut rng = Rng::with_seed(seed);
    let mut wanted: FxHashMap<Term, Term> = FxHashMap::default();
    // A term is numbered after its operands. Taking the highest number first therefore visits all
    // users of a term before the term itself.
    let mut pending = BTreeMap::from([(aim.term, aim.value)]);
    while wanted.len() < MAX_INVERTED_TERMS
        && let Some((term, value)) = pending.pop_last()
    {
        wanted.insert(term, value);
        let is_extract = matches!(terms[term].operator, Operator::Extract(_));
        for (operand, value) in invert_operation(terms, term, value, &current, &mut rng) {
            match pending.get(&operand) {
                // Several `extract`s of one operand each ask for some of its bits, so combine them.
                Some(other_bits) if is_extract => {
                    pending.insert(operand, terms.binary(Operator::Or, *other_bits, value));
                }
                None if terms.mentions_choice(operand) => {
                    pending.insert(operand, value);
                }
                _ => {}
            }
        }
    }

    let mut witness = start.clone();
    for (index, variable) in variables.iter().enumerate() {
        if let Some(&value) = wanted.get(variable)
            && request.is_free[index]
            && goal.is_in_scope(terms, index, value)
        {
            witness[index] = value;
        }
    }
    witness
}

/// Returns operands of `term`, each with a value that is likely to make `term` equal `result`. An
/// operand that is not returned is assumed to keep the value that `current` maps it to.
fn invert_operation(
    terms: &mut Terms,
    term: Term,
    result: Term,
    current: &FxHashMap<Term, Term>,
    rng: &mut Rng,
) -> Vec<(Term, Term)> {
    use Operator::*;
    let node = terms[term].clone();
    let (Some(&left), Some(&right)) = (node.operands.first(), node.operands.last()) else {
        return Vec::new();
    };
    let current_value = |operand: Term| current.get(&operand).copied().unwrap_or(operand);
    let width = terms.width(left);
    let both_choose = terms.mentions_choice(left) && terms.mentions_choice(right);
    let changes_left = terms.mentions_choice(left) && (!both_choose || rng.bool());
    let changed = if changes_left { left } else { right };
    let kept = current_value(if changes_left { right } else { left });
    match node.operator {
        Not => vec![(changed, terms.not(result))],
        And | Or => vec![(left, result), (right, result)],
        Xor => vec![(changed, terms.binary(Xor, result, kept))],
        Add => vec![(changed, terms.binary(Sub, result, kept))],
        Sub if changes_left => vec![(left, terms.binary(Add, result, kept))],
        Sub => vec![(right, terms.binary(Sub, kept, result))],
        // If both operands can change, the right one can be neutral, as in `x * 1` or `x << 0`.
        Mul | Shl | LShr | AShr | UDiv | SDiv if both_choose && rng.bool() => {
            let neutral = terms.constant(width, matches!(node.operator, Mul | UDiv | SDiv));
            vec![(left, result), (right, neutral)]
        }
        Mul => vec![(changed, terms.binary(UDiv, result, kept))],
        Shl => vec![(left, terms.binary(LShr, result, current_value(right)))],
        LShr | AShr => vec![(left, terms.binary(Shl, result, current_value(right)))],
        UDiv | SDiv => vec![(left, terms.binary(Mul, result, current_value(right)))],
        URem | SRem => vec![(left, result)],
        Concat => vec![
            (left, terms.extract(node.width - width, width, result)),
            (right, terms.extract(0, node.width - width, result)),
        ],
        ZeroExtend | SignExtend => vec![(changed, terms.extract(0, width, result))],
        Extract(low) => {
            let extended = terms.extend(ZeroExtend, width, result);
            let shift = terms.constant(width, low);
            vec![(changed, terms.binary(Shl, extended, shift))]
        }
        Equal => {
            let different = terms.not(kept);
            vec![(changed, terms.ite(result, kept, different))]
        }
        // Extreme operands decide these: `min < max` is true, and `max * max` overflows.
        ULess | SLess | UMulOverflows | SMulOverflows => {
            let extremes = if matches!(node.operator, SLess | SMulOverflows) {
                [fold::power(width - 1), fold::ones(width - 1)]
            } else {
                [0u8.into(), fold::ones(width)]
            };
            let [min, max] = extremes.map(|bits| terms.constant(width, bits));
            let min_if_true = terms.ite(result, min, max);
            let max_if_true = terms.ite(result, max, min);
            if matches!(node.operator, ULess | SLess) {
                vec![(left, min_if_true), (right, max_if_true)]
            } else {
                vec![(left, max_if_true), (right, max_if_true)]
            }
        }
        Ite => {
            let condition = terms.constant(1, rng.bool());
            vec![
                (left, condition),
                (node.operands[1], result),
                (right, result),
            ]
        }
        Float(FloatOperator::Convert(operand_precision), precision) => {
            let result_layout = FloatLayout {
                width: node.width,
                precision,
            };
            let operand_layout = FloatLayout {
                width,
                precision: operand_precision,
            };
            vec![(
                changed,
                terms.convert(result, result_layout, operand_layout),
            )]
        }
        // Ask one operand to be the result itself. A NaN passes through most float operations, and
        // a number does if the other operands are neutral: -0.0 for an addition, and otherwise 1.0.
        Float(operator, precision) if width == node.width => {
            let neutral = match operator {
                FloatOperator::Add => (true, Magnitude::Zero),
                _ => (false, Magnitude::Finite(1u8.into(), 0)),
            };
            let neutral = terms.constant(width, FloatLayout { width, precision }.encode(&neutral));
            let for_the_rest = match operator {
                FloatOperator::WithNaN => result,
                _ => neutral,
            };
            let rest = node.operands.iter().filter(|operand| **operand != changed);
            rest.map(|operand| (*operand, for_the_rest))
                .chain([(changed, result)])
                .collect()
        }
        Constant(_) | Variable(_) | Apply(_) | Float(..) => Vec::new(),
    }
}
