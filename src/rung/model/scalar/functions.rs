//! The values of `llvm.sin`, `llvm.pow` and the like that every C library agrees on: those that C's
//! Annex F specifies, and exact powers. The model does not know any other.

use crate::ir::Op;
use rustc_apfloat::{Float, Status};

/// The greatest exponent for which a power is multiplied out.
const MAX_EXPONENT: u32 = 64;

fn one<F: Float>() -> F {
    F::from_u128(1).value
}

fn as_integer<F: Float>(value: F) -> Option<i32> {
    let mut is_exact = false;
    let integer = value.to_i128_r(32, rustc_apfloat::Round::TowardZero, &mut is_exact);
    (is_exact && integer.status == Status::OK).then_some(integer.value as i32)
}

/// The value of a function at `a`, or at `a` and `b`.
pub fn specified_value<F: Float>(op: Op, a: F, b: F) -> Option<F> {
    use Op::*;
    Some(match op {
        Pow if b.is_zero() || a == one() => one(),
        _ if a.is_nan() || b.is_nan() => F::NAN,
        Sin | Cos | Tan if a.is_infinite() => F::NAN,
        ASin | ACos if a.abs() > one() => F::NAN,
        Sin | Tan | ASin | ATan | SinH | TanH if a.is_zero() => a,
        Cos | CosH | Exp | Exp2 | Exp10 if a.is_zero() => one(),
        Exp | Exp2 | Exp10 if a == F::INFINITY => a,
        Exp | Exp2 | Exp10 if a.is_infinite() => F::ZERO,
        Exp2 => Some(one::<F>().scalbn(as_integer(a)?)).filter(|power| power.is_normal())?,
        Log | Log2 | Log10 if a.is_zero() => -F::INFINITY,
        Log | Log2 | Log10 if a.is_negative() => F::NAN,
        Log | Log2 | Log10 if a.is_infinite() => a,
        Log | Log2 | Log10 if a == one() => F::ZERO,
        Pow => integer_power(a, as_integer(b))?,
        _ => return None,
    })
}

/// `base` to the power of `exponent`, if no product on the way is rounded.
pub fn integer_power<F: Float>(base: F, exponent: Option<i32>) -> Option<F> {
    let exponent = exponent.filter(|it| it.unsigned_abs() <= MAX_EXPONENT)?;
    let exact = |result: rustc_apfloat::StatusAnd<F>| {
        let is_exact = !result.status.contains(Status::INEXACT) && !result.value.is_denormal();
        is_exact.then_some(result.value)
    };
    let mut power = one::<F>();
    for _ in 0..exponent.unsigned_abs() {
        power = exact(power * base)?;
    }
    if exponent < 0 {
        exact(one::<F>() / power)
    } else {
        Some(power)
    }
}
