//! Proposes facts for a loop invariant, such as `%i <= %n`. Many are false, and the caller drops
//! those that turn out not to be inductive.

use super::loop_view::{ExitTest, LoopPair, LoopView, has_whole_bytes};
use crate::ir::{BlockId, Function, Op, Side, Terminator, Type, ValueId};
use crate::rung::smt::LoopStates;
use crate::rung::smt::plan::{Carried, Cast, Fact, Order, Quantity, Relation, RelationalInvariant};
use crate::solver::terms::{Operator, Term, Terms};
use indexmap::IndexSet;

/// How many levels of operands [`max_value`] looks through.
const MAX_BOUND_DEPTH: u32 = 6;

/// The facts to try for `invariant`, without duplicates. `is_thorough` adds those that are costly
/// and seldom needed. `must_terminate` adds ranking functions, to prove that the loop ends.
pub fn candidates(
    loop_pair: LoopPair<'_>,
    invariant: &RelationalInvariant,
    is_thorough: bool,
    must_terminate: bool,
) -> Vec<Fact> {
    let mut facts = Vec::new();
    if invariant.sweep.is_some() {
        facts.push(Fact::Swept);
    }
    facts.extend(branch_conditions(loop_pair.source, invariant));
    let starts_at_header = invariant.alignment.start == loop_pair.source.header();
    for (side, view) in loop_pair.views() {
        let exit_tests = view.exit_tests();
        for carried in &invariant.carried[side] {
            facts.extend(widening_facts(
                loop_pair,
                invariant,
                view.ty(carried.id),
                &carried.rule,
            ));
            if !is_comparable(view, invariant, side, carried) {
                continue;
            }
            let tests = Vec::from_iter(exit_tests.iter().filter(|test| test.phi == carried.id));
            // A source value that is equated with a target phi usually needs no range facts, since
            // the facts about that phi cover it.
            let is_independent_phi = !matches!(carried.rule, Relation::EqualsTarget(..))
                && view.is_header_phi(carried.id);
            if is_independent_phi || is_thorough || starts_at_header && !tests.is_empty() {
                // If the exit test is in the header, the counter may start beyond its bound. Then
                // `%i <= %n` holds only after the first step, so that weaker fact is tried too.
                let may_start_past_bound = matches!(carried.rule, Relation::Affine(_))
                    && view.is_exiting(view.header())
                    && (loop_pair.target.is_none() || is_thorough);
                for fact in range_facts(view, side, carried.id, &tests, invariant.count_bits) {
                    if may_start_past_bound && compares_with_bound(&fact) {
                        facts.push(Fact::Later(fact.clone().into()));
                    }
                    facts.push(fact);
                }
            }
            if must_terminate {
                facts.extend(ranking_functions(side, carried.id, &tests));
            }
        }
    }
    if is_thorough && let Some(target) = loop_pair.target {
        facts.extend(hoisted_loads(target));
    }
    let mut distinct = Vec::new();
    for fact in facts {
        if !distinct.contains(&fact) {
            distinct.push(fact);
        }
    }
    distinct
}

/// Whether `fact` is `a <= b` for two IR values, as opposed to a constant or a start value.
fn compares_with_bound(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::Ordered(Quantity::Now(..), Order::AtMost { .. }, Quantity::Now(..))
    )
}

/// Whether range facts about `carried` make sense: it is a scalar integer or pointer, it cannot be
/// undef, and it is not simply recomputed from other carried values.
fn is_comparable(
    view: LoopView<'_>,
    invariant: &RelationalInvariant,
    side: Side,
    carried: &Carried,
) -> bool {
    let is_varying = |id| matches!(invariant.rule(Side::Target, id), Some(Relation::Varying(_)));
    let may_be_undef = match carried.rule {
        Relation::EqualsTarget(tgt_value, _) => is_varying(tgt_value),
        _ => side == Side::Target && is_varying(carried.id),
    };
    let ty = view.ty(carried.id);
    ty.is_scalar() && ty.format().is_none() && !may_be_undef && carried.rule != Relation::Recomputed
}

/// The invariant may be stated at a block below the source's header. This proposes that each branch
/// that dominates that block was taken towards it: for example, that the exit test has passed.
fn branch_conditions(source: LoopView<'_>, invariant: &RelationalInvariant) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut below: BlockId = invariant.alignment.start;
    for above in source.loops.dominators(below) {
        if let Terminator::Branch {
            condition, then, ..
        } = source.function.blocks[above].terminator
            && source.contains(above)
            && invariant.rule(Side::Source, condition).is_some()
            && source.loops.predecessors[below].len() == 1
        {
            facts.push(Fact::Holds(condition, then == below));
        }
        below = above;
    }
    facts
}

/// If `relation` equates a source value of type `src_ty` with a wider target value, as after
/// `indvars` widens a counter, proposes that the wide value and the step count fit in `src_ty`.
fn widening_facts(
    loop_pair: LoopPair<'_>,
    invariant: &RelationalInvariant,
    src_ty: &Type,
    relation: &Relation,
) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Relation::EqualsTarget(wide, cast) = *relation
        && let Some(target) = loop_pair.target
        && cast != Cast::SignExtended
        && target.function.width(wide) > src_ty.width()
    {
        let width = src_ty.width();
        if matches!(
            invariant.rule(Side::Target, wide),
            Some(Relation::Affine(_))
        ) {
            facts.push(Fact::Fits(Quantity::Count, width.max(1), false));
            facts.push(Fact::Fits(Quantity::Count, (width - 1).max(1), false));
        }
        for is_signed in [true, false] {
            facts.push(Fact::Fits(
                Quantity::Now(Side::Target, wide),
                width,
                is_signed,
            ));
        }
    }
    facts
}

/// Comparisons of the carried value `id` with zero, with its start value, and with the bounds of
/// its exit `tests`. If it is a counter, also limits on the number of steps so far, which has
/// `count_width` bits.
fn range_facts(
    view: LoopView<'_>,
    side: Side,
    id: ValueId,
    tests: &[&ExitTest],
    count_width: u32,
) -> Vec<Fact> {
    let now = Quantity::Now(side, id);
    let start = Quantity::Start(side, id);
    let zero = Quantity::Number(0);
    let increment = view.constant_increment(id);
    let is_pointer = view.ty(id).space().is_some();
    let is_narrower_than_count = view.numeric_width(id) < count_width;
    let mut facts = vec![if is_pointer || view.function.width(id) == 1 {
        Fact::Ordered(now, Order::Differs, zero)
    } else {
        Fact::Ordered(zero, Order::AtMost { is_signed: true }, now)
    }];
    for (rises, is_signed) in [(true, true), (true, false), (false, true), (false, false)] {
        if increment.is_some_and(|by| (by > 0) != rises) || is_pointer && is_signed {
            continue;
        }
        // Compares in the direction of travel: `earlier <= later` if the value rises, else `>=`.
        let precedes = |earlier: Quantity, order: Order, later: Quantity| {
            if rises {
                Fact::Ordered(earlier, order, later)
            } else {
                Fact::Ordered(later, order, earlier)
            }
        };
        facts.push(precedes(start, Order::AtMost { is_signed }, now));
        for test in tests {
            let bound = Quantity::Now(side, test.bound);
            let is_equality = matches!(test.predicate, Op::Eq | Op::Ne);
            let is_signed_test = matches!(test.predicate, Op::Slt | Op::Sle | Op::Sgt | Op::Sge);
            if is_equality || is_signed_test == is_signed {
                facts.push(precedes(now, Order::Below { is_signed }, bound));
                facts.push(precedes(now, Order::AtMost { is_signed }, bound));
            }
            if is_equality {
                facts.push(Fact::Ordered(now, Order::Differs, bound));
            }
            // If the counter may wrap, its value does not bound the number of steps so far. So
            // propose directly that this number is at most the distance from start to bound.
            let may_wrap =
                is_narrower_than_count || is_equality && view.constant_start(id) != Some(0);
            if matches!(increment, Some(1 | -1)) && may_wrap {
                facts.push(if rises {
                    Fact::CountWithin(bound, start)
                } else {
                    Fact::CountWithin(start, bound)
                });
            }
        }
    }
    if increment.is_some() && is_narrower_than_count {
        facts.push(Fact::Fits(Quantity::Count, view.numeric_width(id), false));
    }
    facts
}

/// Quantities that may decrease in every step, and so prove termination: the value `id`, its
/// complement `-1 - id`, and its distance to the bound of each of its exit `tests`.
fn ranking_functions(side: Side, id: ValueId, tests: &[&ExitTest]) -> Vec<Fact> {
    let now = Quantity::Now(side, id);
    let mut facts = Vec::new();
    for (high, low) in [(now, Quantity::Number(0)), (Quantity::Number(-1), now)] {
        facts.extend([false, true].map(|is_signed| Fact::Decreases(high, low, is_signed)));
    }
    for test in tests {
        let bound = Quantity::Now(side, test.bound);
        facts.push(Fact::Decreases(bound, now, false));
        facts.push(Fact::Decreases(now, bound, false));
    }
    facts
}

/// For each load that the target has hoisted above its loop and uses inside it, proposes that the
/// source's memory still holds the loaded value there.
fn hoisted_loads(target: LoopView<'_>) -> Vec<Fact> {
    let used: IndexSet<ValueId> = target
        .instructions()
        .flat_map(|id| target.definition(id).operands())
        .collect();
    let mut facts = Vec::new();
    for id in used {
        if let Some(load) = target.as_load(id)
            && target.loops.comes_before(target.id, id)
            && has_whole_bytes(target.ty(id))
            && let Some(place) = target.invariant_place(load)
        {
            facts.push(Fact::StillHolds(place, id));
        }
    }
    facts
}

/// Upper bounds on the integer phis of a target loop, read from the terms for their start values
/// and next values. For example, a phi that starts at 0 and is then masked with 255 fits 8 bits.
pub fn upper_bounds(terms: &Terms, target: &Function, loop_states: &LoopStates) -> Vec<Fact> {
    let mut facts = Vec::new();
    let Some(after_step) = &loop_states.back_edge else {
        return facts;
    };
    for (id, start) in &loop_states.entry.real {
        if let Type::Int(width) = target.values[*id].ty
            && let ([start], [next]) = (&start.lanes[..], &after_step.real[id].lanes[..])
            && let Some(max_start) = max_value(terms, start.bits, MAX_BOUND_DEPTH)
            && let Some(max_next) = max_value(terms, next.bits, MAX_BOUND_DEPTH)
        {
            let max = max_start.max(max_next);
            let bits = (u128::BITS - max.leading_zeros()).max(1);
            if bits >= width {
                continue;
            }
            let phi = Quantity::Now(Side::Target, *id);
            facts.push(Fact::Fits(phi, bits, false));
            if !max.wrapping_add(1).is_power_of_two() {
                let at_most = Order::AtMost { is_signed: false };
                facts.push(Fact::Ordered(phi, at_most, Quantity::Number(max as i128)));
            }
        }
    }
    facts
}

/// An upper bound on the unsigned value of `term`, from its known bits and from the bounds of its
/// operands, up to `depth` levels down.
fn max_value(terms: &Terms, term: Term, depth: u32) -> Option<u128> {
    let node = &terms[term];
    let (_, by_known_bits) = terms.bounds(term)?;
    let operand = |index: usize| max_value(terms, node.operands[index], depth.checked_sub(1)?);
    let by_operands = || match node.operator {
        Operator::Add => operand(0)?.checked_add(operand(1)?),
        Operator::Mul => operand(0)?.checked_mul(operand(1)?),
        Operator::ZeroExtend => operand(0),
        Operator::Ite => Some(operand(1)?.max(operand(2)?)),
        _ => None,
    };
    Some(by_operands().map_or(by_known_bits, |max| max.min(by_known_bits)))
}
