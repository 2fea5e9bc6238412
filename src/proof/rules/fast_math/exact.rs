//! Evaluates an expression as IEEE 754 would with unbounded precision and range. A finite leaf is a
//! variable of which only the sign is known. An operation gives `None` where its result would
//! depend on more than that.

use super::expression::{Expression, Leaf, Operation};
use super::real::Real;
use crate::ir::{Flag, Op};
use dashu_ratio::RBig;

/// What is known of the sign of a finite number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    /// It is not zero, and this says whether it is negative.
    Known(bool),
    NonZero,
    /// It may also be a zero of either sign.
    Any,
}

/// The `bool`s say whether it is negative.
#[derive(Clone, Debug, PartialEq)]
pub enum Exact {
    Poison,
    NaN,
    Infinity(bool),
    Zero(bool),
    Finite(Real, Sign),
}

use Exact::{Finite, Infinity, NaN, Poison, Zero};

impl Exact {
    fn constant(number: RBig) -> Exact {
        Exact::finite(Real::constant(number), Sign::Any)
    }

    /// A constant has a known sign.
    fn finite(real: Real, sign: Sign) -> Exact {
        match real.as_constant() {
            Some(number) if !number.is_zero() => Finite(real, Sign::Known(number < RBig::ZERO)),
            _ => Finite(real, sign),
        }
    }

    pub fn variable(leaf: Leaf, is_negative: bool) -> Exact {
        Finite(Real::variable(leaf), Sign::Known(false)).negated_if(is_negative)
    }

    fn is_negative(&self) -> Option<bool> {
        match self {
            Infinity(sign) | Zero(sign) | Finite(_, Sign::Known(sign)) => Some(*sign),
            _ => None,
        }
    }

    fn as_constant(&self) -> Option<RBig> {
        if let Finite(real, Sign::Known(_)) = self {
            real.as_constant()
        } else {
            None
        }
    }

    fn negated_if(self, negates: bool) -> Exact {
        match self {
            Infinity(sign) => Infinity(sign != negates),
            Zero(sign) => Zero(sign != negates),
            Finite(real, Sign::Known(sign)) if negates => {
                Finite(real.negated(), Sign::Known(!sign))
            }
            Finite(real, sign) if negates => Finite(real.negated(), sign),
            unchanged => unchanged,
        }
    }

    fn absolute(self) -> Option<Exact> {
        let is_negative = self != NaN && self.is_negative()?;
        Some(self.negated_if(is_negative))
    }
}

fn sum(a: Exact, b: Exact) -> Exact {
    match (a, b) {
        (NaN, _) | (_, NaN) => NaN,
        (Infinity(a), Infinity(b)) if a != b => NaN,
        (Zero(a), Zero(b)) => Zero(a && b),
        (Finite(a, a_sign), Finite(b, b_sign)) => {
            let (total, is_nonzero) = (a.plus(&b), a_sign != Sign::Any && b_sign != Sign::Any);
            match (a_sign, b_sign) {
                _ if is_nonzero && total == Real::default() => Zero(false),
                (Sign::Known(a), Sign::Known(b)) if a == b => Finite(total, a_sign),
                _ => Exact::finite(total, Sign::Any),
            }
        }
        (kept @ Infinity(_), _) | (_, kept @ Infinity(_)) | (Zero(_), kept) | (kept, _) => kept,
    }
}

fn product(a: Exact, b: Exact) -> Option<Exact> {
    let sign = a.is_negative().zip(b.is_negative()).map(|(a, b)| a != b);
    Some(match (a, b) {
        (NaN, _) | (_, NaN) | (Zero(_), Infinity(_)) | (Infinity(_), Zero(_)) => NaN,
        (Infinity(_), _) | (_, Infinity(_)) => Infinity(sign?),
        (Finite(a, a_sign), Finite(b, b_sign)) => {
            let unknown = if a_sign == Sign::Any || b_sign == Sign::Any {
                Sign::Any
            } else {
                Sign::NonZero
            };
            Exact::finite(a.times(&b)?, sign.map_or(unknown, Sign::Known))
        }
        _ => sign.map_or(Finite(Real::default(), Sign::Any), Zero),
    })
}

fn reciprocal(a: Exact) -> Option<Exact> {
    Some(match a {
        Zero(sign) => Infinity(sign),
        Infinity(sign) => Zero(sign),
        Finite(_, Sign::Any) => return None,
        Finite(real, sign) => Finite(real.power(&-RBig::ONE)?, sign),
        unchanged => unchanged,
    })
}

/// C's `pow`, as its Annex F has it.
fn power(base: Exact, exponent: Exact) -> Option<Exact> {
    if matches!(exponent, Zero(_)) || base.as_constant() == Some(RBig::ONE) {
        return Some(Exact::constant(RBig::ONE));
    } else if base == NaN || exponent == NaN {
        // An unknown base may be 1, and an unknown exponent 0.
        let is_sure = |it: &Exact| !matches!(it, Finite(..)) || it.as_constant().is_some();
        return (is_sure(&base) && !matches!(exponent, Finite(_, Sign::Any))).then_some(NaN);
    }
    let Some(number) = exponent.as_constant() else {
        let is_positive = base.is_negative() == Some(false);
        return is_positive.then(|| exp(product(log(base)?, exponent)?))?;
    };
    let is_odd = number.is_int() && number.numerator().trailing_zeros() == Some(0);
    let is_negative = base.is_negative()?;
    let magnitude = match base.absolute()? {
        Finite(..) if is_negative && !number.is_int() => return Some(NaN),
        Finite(real, sign) => Finite(real.power(&number)?, sign),
        extreme if number < RBig::ZERO => reciprocal(extreme)?,
        extreme => extreme,
    };
    Some(magnitude.negated_if(is_negative && is_odd))
}

fn exp(a: Exact) -> Option<Exact> {
    Some(match a {
        Zero(_) => Exact::constant(RBig::ONE),
        Infinity(true) => Zero(false),
        Finite(real, _) => Finite(real.exp()?, Sign::Known(false)),
        unchanged => unchanged,
    })
}

fn log(a: Exact) -> Option<Exact> {
    Some(match a {
        Zero(_) => Infinity(true),
        Infinity(true) | Finite(_, Sign::Known(true)) => NaN,
        Finite(real, Sign::Known(false)) => Exact::finite(real.log()?, Sign::Any),
        Finite(..) => return None,
        unchanged => unchanged,
    })
}

/// No float but 0 is a multiple of half of π.
fn sin_or_cos(a: Exact, is_sine: bool) -> Option<Exact> {
    Some(match a {
        Zero(_) if !is_sine => Exact::constant(RBig::ONE),
        Infinity(_) => NaN,
        Finite(_, Sign::Any) => return None,
        Finite(real, _) => Finite(if is_sine { real.sin() } else { real.cos() }, Sign::NonZero),
        unchanged => unchanged,
    })
}

fn apply(op: Op, operands: Vec<Exact>) -> Option<Exact> {
    let [a, b, c] = [0, 1, 2].map(|at| operands.get(at).cloned().unwrap_or(NaN));
    let log_of = |base: u8| log(Exact::constant(base.into()));
    match op {
        Op::FPExt | Op::FPTrunc => Some(a),
        Op::FNeg => Some(a.negated_if(true)),
        Op::FAbs => a.absolute(),
        Op::FAdd => Some(sum(a, b)),
        Op::FSub => Some(sum(a, b.negated_if(true))),
        Op::FMul => product(a, b),
        Op::FDiv => product(a, reciprocal(b)?),
        Op::Fma | Op::FMulAdd => Some(sum(product(a, b)?, c)),
        Op::Sqrt if matches!(a, Zero(_)) => Some(a),
        Op::Sqrt if a == Infinity(true) => Some(NaN),
        Op::Sqrt => power(a, Exact::constant(RBig::ONE / RBig::from(2))),
        Op::Pow => power(a, b),
        Op::LdExp => product(a, exp(product(b, log_of(2)?)?)?),
        Op::Exp => exp(a),
        Op::Exp2 => exp(product(a, log_of(2)?)?),
        Op::Exp10 => exp(product(a, log_of(10)?)?),
        Op::Log => log(a),
        Op::Log2 => product(log(a)?, reciprocal(log_of(2)?)?),
        Op::Log10 => product(log(a)?, reciprocal(log_of(10)?)?),
        Op::Sin | Op::Cos => sin_or_cos(a, op == Op::Sin),
        Op::Tan => product(
            sin_or_cos(a.clone(), true)?,
            reciprocal(sin_or_cos(a, false)?)?,
        ),
        _ => None,
    }
}

pub fn evaluate(expression: &Expression, value_of: &dyn Fn(Leaf) -> Exact) -> Option<Exact> {
    let Operation {
        op,
        flags,
        operands,
        ..
    } = match expression {
        Expression::Leaf(leaf) => return Some(value_of(*leaf)),
        Expression::Zero { is_negative } => return Some(Zero(*is_negative)),
        Expression::Constant(number) => return Some(Exact::constant(number.clone())),
        Expression::Operation(operation) => operation,
    };
    let is_poison = |value: &Exact| match value {
        Poison => true,
        NaN => flags.has(Flag::Nnan),
        Infinity(_) => flags.has(Flag::Ninf),
        _ => false,
    };
    let operands = Vec::from_iter(operands.iter().map(|it| evaluate(it, value_of)));
    if operands.iter().flatten().any(is_poison) {
        return Some(Poison);
    }
    let result = apply(*op, operands.into_iter().collect::<Option<_>>()?)?;
    Some(if is_poison(&result) { Poison } else { result })
}
