//! Works backwards through the source, from a value that it should give to choices that would give it.

use super::{Instantiator, Witness};
use crate::solver::terms::exact::Size;
use crate::solver::terms::{FloatOperator, Layout, Operator, Term, Terms, fold};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

const MOST_STEPS: usize = 512;

impl Instantiator<'_, '_, '_> {
    /// A guess at choices that meet one of the problem's aims. The seed decides which, and which operands give way.
    pub(super) fn inverted(&mut self, start: &Witness, free: &[bool], seed: u64) -> Witness {
        let (problem, terms) = (&self.problem, &mut self.solver.terms);
        let aims: Vec<(Term, Term)> = problem
            .aims
            .iter()
            .copied()
            .filter(|(term, _)| terms.mentions_choice(*term))
            .collect();
        let Some(aim) = aims.get((seed as usize).checked_rem(aims.len()).unwrap_or(0)) else {
            return start.clone();
        };
        let variables = problem.source.iter().map(|choice| choice.variable);
        let now = terms.replace_choices(
            &mut [aim.0],
            variables.clone().zip(start.iter().copied()).collect(),
        );
        let (mut rng, mut wanted): (Rng, FxHashMap<Term, Term>) =
            (Rng::with_seed(seed), FxHashMap::default());
        // From the last term to the first, so that all that is asked of a term is known before it is passed on.
        let mut waiting = BTreeMap::from([*aim]);
        while let Some((term, value)) = waiting.pop_last().filter(|_| wanted.len() < MOST_STEPS) {
            wanted.insert(term, value);
            let is_piece = matches!(terms[term].operator, Operator::Extract(_));
            for (operand, value) in backwards(terms, term, value, &now, &mut rng) {
                match waiting.get(&operand) {
                    Some(others) if is_piece => {
                        _ = waiting.insert(operand, terms.binary(Operator::Or, *others, value))
                    }
                    None if terms.mentions_choice(operand) => _ = waiting.insert(operand, value),
                    _ => {}
                }
            }
        }
        let guesses: Vec<Option<Term>> = variables
            .map(|variable| wanted.get(&variable).copied())
            .collect();
        let allowed =
            |at: usize, term: &Term| free[at] && !(self.early[at] && self.mentions_reads(*term));
        (0..start.len())
            .map(|at| {
                guesses[at]
                    .filter(|term| allowed(at, term))
                    .unwrap_or(start[at])
            })
            .collect()
    }
}

/// Values for operands of `term` that make it `goal` if any do. The others stay as they are `now`.
fn backwards(
    terms: &mut Terms,
    term: Term,
    goal: Term,
    now: &FxHashMap<Term, Term>,
    rng: &mut Rng,
) -> Vec<(Term, Term)> {
    use Operator::*;
    let node = terms[term].clone();
    let (Some(&left), Some(&right)) = (node.operands.first(), node.operands.last()) else {
        return Vec::new();
    };
    let moves_left = terms.mentions_choice(left) && (!terms.mentions_choice(right) || rng.bool());
    let (moved, kept) = if moves_left {
        (left, right)
    } else {
        (right, left)
    };
    let (kept, width) = (*now.get(&kept).unwrap_or(&kept), terms.width(left));
    let value = match node.operator {
        Not => terms.not(goal),
        And | Or => return vec![(left, goal), (right, goal)],
        Xor => terms.binary(Xor, goal, kept),
        Add => terms.binary(Sub, goal, kept),
        Sub if moves_left => terms.binary(Add, goal, kept),
        Sub => terms.binary(Sub, kept, goal),
        Mul | Shl | LShr | AShr | UDiv | SDiv
            if terms.mentions_choice(left) && terms.mentions_choice(right) && rng.bool() =>
        {
            return vec![
                (left, goal),
                (
                    right,
                    terms.constant(width, matches!(node.operator, Mul | UDiv | SDiv)),
                ),
            ];
        }
        Mul => terms.binary(UDiv, goal, kept),
        Shl | LShr | AShr | UDiv | SDiv | URem | SRem => {
            let by = *now.get(&right).unwrap_or(&right);
            let value = match node.operator {
                Shl => terms.binary(LShr, goal, by),
                LShr | AShr => terms.binary(Shl, goal, by),
                UDiv | SDiv => terms.binary(Mul, goal, by),
                _ => goal,
            };
            return vec![(left, value)];
        }
        Concat => {
            return vec![
                (left, terms.extract(node.width - width, width, goal)),
                (right, terms.extract(0, node.width - width, goal)),
            ];
        }
        ZeroExtend | SignExtend => terms.extract(0, width, goal),
        Extract(low) => {
            let (wide, low) = (
                terms.extend(ZeroExtend, width, goal),
                terms.constant(width, low),
            );
            terms.binary(Shl, wide, low)
        }
        Equal => {
            let other = terms.not(kept);
            terms.ite(goal, kept, other)
        }
        ULess | SLess | UMulOverflows | SMulOverflows => {
            let extremes = if matches!(node.operator, SLess | SMulOverflows) {
                [fold::power(width - 1), fold::ones(width - 1)]
            } else {
                [0u8.into(), fold::ones(width)]
            };
            let [least, greatest] = extremes.map(|bits| terms.constant(width, bits));
            let [low, high] = [
                terms.ite(goal, least, greatest),
                terms.ite(goal, greatest, least),
            ];
            return vec![
                (
                    left,
                    if matches!(node.operator, ULess | SLess) {
                        low
                    } else {
                        high
                    },
                ),
                (right, high),
            ];
        }
        Ite => {
            return vec![
                (left, terms.constant(1, rng.bool())),
                (node.operands[1], goal),
                (right, goal),
            ];
        }
        Float(FloatOperator::Convert(from), precision) => terms.convert(
            goal,
            Layout {
                width: node.width,
                precision,
            },
            Layout {
                width,
                precision: from,
            },
        ),
        // A NaN passes through most operators, and so does a number if the other operand is neutral.
        Float(operator, precision) if width == node.width => {
            let neutral = (
                matches!(operator, FloatOperator::Add),
                if operator == FloatOperator::Add {
                    Size::Zero
                } else {
                    Size::Finite(1u8.into(), 0)
                },
            );
            let neutral = terms.constant(width, Layout { width, precision }.encode(&neutral));
            let others = node
                .operands
                .iter()
                .filter(|own| **own != moved)
                .map(|own| {
                    (
                        *own,
                        if operator == FloatOperator::WithNaN {
                            goal
                        } else {
                            neutral
                        },
                    )
                });
            return others.chain([(moved, goal)]).collect();
        }
        Constant(_) | Variable(_) | Apply(_) | Float(..) => return Vec::new(),
    };
    vec![(moved, value)]
}
