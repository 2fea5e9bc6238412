//! Says whether a flag allows one expression to be replaced by another.
//!
//! Each flag allows rewrites of some shape. Whatever the flag, the new expression must also refine
//! the old one where nothing is rounded: in its zeros, infinities and NaNs too, and without new
//! poison. The one exception is that `reassoc` may cancel a term of a sum even if that is infinite
//! or a NaN, as in `(x + y) - y`.

use super::exact::{Exact, Sign, evaluate};
use super::expression::{Domain, Expression, Leaf, Operation};
use super::real::{Real, Tolerance};
use crate::ir::{Flag, Flags, Format, Op, ValueId};
use crate::runtime::budget::Budget;
use dashu_ratio::RBig;
use std::collections::BTreeSet;

/// The most leaves for which each combination of classes is tried.
const MAX_LEAVES: usize = 4;
/// The most ways to match the old reads of undef with the new ones that are tried.
const MAX_MATCHINGS: usize = 256;

/// `format` is that of both results. `None` if it cannot tell.
pub fn may_replace(
    old: &Expression,
    new: &Expression,
    flag: Flag,
    format: Format,
    may_be_undef: &dyn Fn(ValueId) -> bool,
    budget: &Budget,
) -> Option<bool> {
    let (old_rounded, new_rounded) = (rounded(old), rounded(new));
    let common = Flags::FAST
        .iter()
        .filter(|flag| old_rounded.iter().all(|it| it.flags.has(*flag)))
        .collect::<Flags>();
    // On the last operation, `nnan` and `ninf` also rule out a NaN or an overflow on the way there.
    let of_last = old.operations().first()?.flags;
    let has_new_flag = |operation: &&Operation| {
        operation
            .flags
            .iter()
            .any(|it| !(common.has(it) || matches!(it, Flag::Nnan | Flag::Ninf) && of_last.has(it)))
    };
    let old_leaves = old.leaves();
    let is_plain = !new.operations().iter().any(has_new_flag)
        && new_rounded.iter().all(|it| it.format == format)
        && new.leaves().iter().all(|it| old_leaves.contains(it));
    let has_function = old_rounded
        .iter()
        .chain(&new_rounded)
        .any(|it| it.is_function() || it.op == Op::LdExp);
    let constants = old
        .nodes()
        .into_iter()
        .filter(|it| matches!(it, Expression::Constant(_)))
        .count();
    let tolerance = match flag {
        Flag::Contract => Tolerance {
            precision: format.precision(),
            roundings: 0,
        },
        _ if has_function => Tolerance {
            precision: format.precision().min(f64::MANTISSA_DIGITS),
            roundings: constants + 6,
        },
        _ => Tolerance {
            precision: format.precision(),
            roundings: constants,
        },
    };
    let ops = |all: &[&Operation]| Vec::from_iter(all.iter().map(|it| it.op));
    let has_shape = match flag {
        Flag::Reassoc => old_rounded.len() > 1,
        Flag::Contract => matches!(
            (&ops(&old_rounded)[..], &ops(&new_rounded)[..]),
            ([Op::FAdd | Op::FSub, Op::FMul], [Op::Fma | Op::FMulAdd])
        ),
        Flag::Arcp => {
            !old_rounded.is_empty() && Quotient::of(old)?.is_like(&Quotient::of(new)?, tolerance)
        }
        _ => matches!(old_rounded[..], [only] if only.is_function()),
    };
    if !is_plain || !has_shape {
        return Some(false);
    }
    let check = Check {
        tolerance,
        ignores_sign_of_zero: common.has(Flag::Nsz),
        may_cancel: flag == Flag::Reassoc,
        budget,
    };
    with_reads_matched(old, new, may_be_undef, |old, new| {
        check.refines(old, new) == Some(true)
    })
}

fn rounded(expression: &Expression) -> Vec<&Operation> {
    expression
        .operations()
        .into_iter()
        .filter(|it| it.rounds())
        .collect()
}

/// Each use of undef may read another value. So the new uses are distinct variables, and each old
/// use must stand for one of them.
fn with_reads_matched(
    old: &Expression,
    new: &Expression,
    may_be_undef: &dyn Fn(ValueId) -> bool,
    holds: impl Fn(&Expression, &Expression) -> bool,
) -> Option<bool> {
    let (mut old, mut new, uses) = (old.clone(), new.clone(), new.leaves());
    let count = |leaf: &Leaf, among: &[Leaf]| {
        if may_be_undef(leaf.value) {
            among.iter().filter(|it| *it == leaf).count()
        } else {
            0
        }
    };
    let options = Vec::from_iter(old.leaves().iter().map(|leaf| count(leaf, &uses).max(1)));
    for (at, leaf) in new.leaves_mut().into_iter().enumerate() {
        leaf.read = count(leaf, &uses[..at]);
    }
    let matchings = options
        .iter()
        .try_fold(1usize, |product, it| product.checked_mul(*it))
        .filter(|it| *it <= MAX_MATCHINGS)?;
    Some((0..matchings).any(|mut number| {
        for (leaf, options) in old.leaves_mut().into_iter().zip(&options) {
            (leaf.read, number) = (number % options, number / options);
        }
        holds(&old, &new)
    }))
}

/// An expression in which `a / b` is `a * (1 / b)`, and `1 / (b / c)` is `c / b`, as `arcp` has it.
#[derive(PartialEq)]
enum Quotient {
    Leaf(Leaf),
    Constant(RBig),
    Reciprocal(Box<Quotient>),
    Product(Box<[Quotient; 2]>),
}

impl Quotient {
    fn of(expression: &Expression) -> Option<Quotient> {
        Some(match expression {
            Expression::Leaf(leaf) => Quotient::Leaf(*leaf),
            Expression::Constant(number) => Quotient::Constant(number.clone()),
            Expression::Operation(Operation {
                op: Op::FMul,
                operands,
                ..
            }) => Quotient::product(Quotient::of(&operands[0])?, Quotient::of(&operands[1])?),
            Expression::Operation(Operation {
                op: Op::FDiv,
                operands,
                ..
            }) => Quotient::of_division(&operands[0], &operands[1])?,
            _ => return None,
        })
    }

    fn of_division(dividend: &Expression, divisor: &Expression) -> Option<Quotient> {
        let reciprocal = match divisor {
            Expression::Constant(number) => Quotient::Constant(RBig::ONE / number),
            Expression::Operation(Operation {
                op: Op::FDiv,
                operands,
                ..
            }) => Quotient::of_division(&operands[1], &operands[0])?,
            _ => Quotient::Reciprocal(Quotient::of(divisor)?.into()),
        };
        Some(Quotient::product(Quotient::of(dividend)?, reciprocal))
    }

    fn product(left: Quotient, right: Quotient) -> Quotient {
        let one = Quotient::Constant(RBig::ONE);
        match [left, right] {
            [unit, kept] | [kept, unit] if unit == one => kept,
            factors => Quotient::Product(factors.into()),
        }
    }

    fn is_like(&self, new: &Quotient, tolerance: Tolerance) -> bool {
        match (self, new) {
            (Quotient::Constant(exact), Quotient::Constant(folded)) => {
                tolerance.allows_constant(exact, folded)
            }
            (Quotient::Reciprocal(old), Quotient::Reciprocal(new)) => old.is_like(new, tolerance),
            (Quotient::Product(old), Quotient::Product(new)) => (0..2).any(|first| {
                old[0].is_like(&new[first], tolerance) && old[1].is_like(&new[1 - first], tolerance)
            }),
            _ => self == new,
        }
    }
}

struct Check<'b> {
    tolerance: Tolerance,
    ignores_sign_of_zero: bool,
    may_cancel: bool,
    budget: &'b Budget,
}

fn has_sum(expression: &Expression) -> bool {
    expression
        .operations()
        .iter()
        .any(|it| matches!(it.op, Op::FAdd | Op::FSub | Op::Fma | Op::FMulAdd))
}

fn may_create_poison(expression: &Expression) -> bool {
    expression
        .operations()
        .iter()
        .any(|it| it.flags.has(Flag::Nnan) || it.flags.has(Flag::Ninf))
}

/// Whether it adds up leaves, constants and their negations. In any order, that cancels to +0.
fn is_plain_sum(expression: &Expression) -> bool {
    let is_simple = |it: &Expression| !matches!(it, Expression::Operation(_));
    let operations = expression.operations();
    !operations.is_empty()
        && operations
            .iter()
            .all(|it| it.op == Op::FAdd || it.op == Op::FSub && is_simple(&it.operands[1]))
}

/// Whether its last operation is its only sum. That too cancels to +0.
fn is_one_sum(expression: &Expression) -> bool {
    let Expression::Operation(root) = expression else {
        return false;
    };
    has_sum(expression) && !root.operands.iter().any(has_sum)
}

/// Whether both are the same expression, apart from the old one's `fpext` and `fptrunc`, and the
/// new one adds no flag.
fn is_same_formula(old: &Expression, new: &Expression) -> bool {
    match (old, new) {
        (Expression::Operation(old), Expression::Operation(new)) if old.op == new.op => {
            old.flags.includes(new.flags)
                && old
                    .operands
                    .iter()
                    .zip(&new.operands)
                    .all(|(old, new)| is_same_formula(old, new))
        }
        (
            Expression::Operation(Operation {
                op: Op::FPExt | Op::FPTrunc,
                operands,
                ..
            }),
            _,
        ) => is_same_formula(&operands[0], new),
        _ => old == new,
    }
}

impl Check<'_> {
    fn refines(&self, old: &Expression, new: &Expression) -> Option<bool> {
        if is_same_formula(old, new) || self.is_same_polynomial(old, new) == Some(true) {
            return Some(true);
        }
        let leaves = Vec::from_iter(BTreeSet::from_iter(
            old.leaves().into_iter().chain(new.leaves()),
        ));
        let classes = |leaf: &Leaf| {
            let all = [
                Exact::variable(*leaf, false),
                Exact::Zero(false),
                Exact::variable(*leaf, true),
                Exact::Zero(true),
                Exact::Infinity(false),
                Exact::Infinity(true),
                Exact::NaN,
            ];
            let count = match leaf.domain {
                Domain::Unsigned => 2,
                Domain::Signed => 3,
                Domain::Float => all.len(),
            };
            all[..count].to_vec()
        };
        let classes = Vec::from_iter(leaves.iter().map(classes));
        let (size, may_cancel) = (
            old.nodes().len() + new.nodes().len(),
            self.may_cancel && (has_sum(old) || has_sum(new)),
        );
        for mut number in
            0..(leaves.len() <= MAX_LEAVES).then(|| classes.iter().map(Vec::len).product())?
        {
            self.budget.spend(size as u64).ok()?;
            let mut case = Vec::new();
            for classes in &classes {
                case.push(&classes[number % classes.len()]);
                number /= classes.len();
            }
            let value_of = |leaf: Leaf| case[leaves.partition_point(|it| *it < leaf)].clone();
            let is_cancelled = may_cancel
                && case
                    .iter()
                    .any(|it| matches!(it, Exact::Infinity(_) | Exact::NaN));
            if is_cancelled && !may_create_poison(new) {
                continue;
            }
            let holds = match evaluate(old, &value_of) {
                Some(Exact::Poison) => true,
                _ if is_cancelled => evaluate(new, &value_of)? != Exact::Poison,
                value => self.is_same_value(
                    value?,
                    evaluate(new, &value_of)?,
                    [old, new].into_iter().all(is_plain_sum)
                        || [old, new].into_iter().all(is_one_sum),
                ),
            };
            if !holds {
                return Some(false);
            }
        }
        Some(true)
    }

    fn is_same_value(&self, old: Exact, new: Exact, cancel_alike: bool) -> bool {
        let as_real = |value: &Exact| match value {
            Exact::Zero(_) => Some((Real::default(), true)),
            Exact::Finite(real, sign) => Some((real.clone(), *sign == Sign::Any)),
            _ => None,
        };
        match (as_real(&old), as_real(&new)) {
            _ if matches!((&old, &new), (Exact::Zero(_), Exact::Zero(_))) => {
                old == new || self.ignores_sign_of_zero
            }
            (Some((old_real, old_may_be_zero)), Some((new_real, new_may_be_zero))) => {
                let has_negative_zero = [old, new].contains(&Exact::Zero(true));
                let keeps_sign = !(old_may_be_zero && new_may_be_zero)
                    || self.ignores_sign_of_zero
                    || cancel_alike && !has_negative_zero;
                keeps_sign && self.tolerance.allows(&old_real, &new_real)
            }
            _ => old == new,
        }
    }

    /// A shortcut for any number of leaves. An infinity or a NaN in a polynomial reaches its
    /// result, and only a sum makes a zero whose sign depends on the order.
    fn is_same_polynomial(&self, old: &Expression, new: &Expression) -> Option<bool> {
        let is_polynomial = |it: &&Operation| match it.op {
            Op::FDiv => matches!(it.operands[1], Expression::Constant(_)),
            op => matches!(
                op,
                Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMulAdd | Op::FNeg
            ),
        };
        let nodes = [old.nodes(), new.nodes()].concat();
        let has_no_constant = nodes.iter().all(|it| {
            matches!(
                it,
                Expression::Leaf(_)
                    | Expression::Operation(_)
                    | Expression::Zero { is_negative: true }
            )
        });
        let only_adds = [old, new]
            .iter()
            .all(|it| it.operations().iter().all(|it| it.op == Op::FAdd));
        let keeps_zeros = match has_sum(old) || has_sum(new) {
            true => self.ignores_sign_of_zero || only_adds && has_no_constant,
            false => !nodes.iter().any(|it| matches!(it, Expression::Zero { .. })),
        };
        let root = old.operations().first()?.flags;
        let keeps_poison = !may_create_poison(new) || root.has(Flag::Nnan) && root.has(Flag::Ninf);
        if !(self.may_cancel
            && keeps_zeros
            && keeps_poison
            && old
                .operations()
                .iter()
                .chain(&new.operations())
                .all(is_polynomial))
        {
            return Some(false);
        }
        self.budget.spend(nodes.len() as u64).ok()?;
        let [old, new] = [old, new].map(|it| {
            match evaluate(it, &|leaf| Exact::Finite(Real::variable(leaf), Sign::Any))? {
                Exact::Finite(real, _) => Some(real),
                Exact::Zero(_) => Some(Real::default()),
                _ => None,
            }
        });
        Some(self.tolerance.allows(&old?, &new?))
    }
}
