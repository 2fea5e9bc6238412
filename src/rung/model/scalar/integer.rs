//! The operations on integers, computed on unbounded integers and then wrapped to their width.

use super::{Effect, Shape, gives};
use crate::ir::{Flag, Op};
use crate::rung::model::value::Lane;
use dashu_int::ops::{Abs, BitTest, DivRemEuclid, UnsignedAbs};
use dashu_int::{IBig, UBig};
use smallvec::smallvec;

/// The integers of one width, read as signed or as unsigned.
#[derive(Clone, Copy)]
struct Reading {
    width: usize,
    signed: bool,
}

impl Reading {
    fn of_operands(shape: Shape) -> Reading {
        Reading {
            width: shape.width as usize,
            signed: is_signed(shape.op),
        }
    }

    fn of(self, bits: &UBig) -> IBig {
        let plain: IBig = bits.clone().into();
        if self.signed && bits.bit(self.width - 1) {
            plain - (IBig::ONE << self.width)
        } else {
            plain
        }
    }

    fn least(self) -> IBig {
        if self.signed {
            -(IBig::ONE << (self.width - 1))
        } else {
            IBig::ZERO
        }
    }

    fn greatest(self) -> IBig {
        (IBig::ONE << (self.width - usize::from(self.signed))) - IBig::ONE
    }

    fn fits(self, number: &IBig) -> bool {
        (self.least()..=self.greatest()).contains(number)
    }

    fn wrap(self, number: IBig) -> UBig {
        (number & ((IBig::ONE << self.width) - IBig::ONE)).unsigned_abs()
    }

    fn saturate(self, number: IBig) -> UBig {
        self.wrap(number.clamp(self.least(), self.greatest()))
    }

    /// The values to test for overflow. Poison may stand for any value, and if any overflows then
    /// one of the two extremes does.
    fn possible(self, lane: &Lane) -> Vec<IBig> {
        lane.as_ref().map_or_else(
            || vec![self.least(), self.greatest()],
            |bits| vec![self.of(bits)],
        )
    }
}

fn is_signed(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        SDiv | SRem | AShr | SExt | Sgt | Sge | Slt | Sle | Abs | SMax | SMin | SCmp
    ) || matches!(
        op,
        SAddOverflow | SSubOverflow | SMulOverflow | SAddSat | SSubSat | SShlSat
    ) || matches!(op, SMulFix | SMulFixSat | SDivFix | SDivFixSat)
}

/// The cause of undefined behaviour, if there is any. Operands may be poison.
pub fn undefined_behaviour(shape: Shape, operands: &[&Lane]) -> Option<&'static str> {
    use Op::*;
    let op = shape.op;
    let reading = Reading::of_operands(shape);
    let divides = matches!(
        op,
        UDiv | SDiv | URem | SRem | SDivFix | UDivFix | SDivFixSat | UDivFixSat
    );
    match (op, operands) {
        (Assume, [None]) => Some("assumption-is-poison"),
        (Assume, [Some(condition)]) if condition.is_zero() => Some("assumption-is-false"),
        (_, [_, None, ..]) if divides => Some("divisor-is-poison"),
        (_, [_, Some(divisor), ..]) if divides && divisor.is_zero() => Some("division-by-zero"),
        (SDiv | SRem, [dividend, Some(divisor)]) => {
            let overflows = |dividend: &IBig| !reading.fits(&(dividend / reading.of(divisor)));
            reading
                .possible(dividend)
                .iter()
                .any(overflows)
                .then_some("overflow")
        }
        (SMulFix | UMulFix | SDivFix | UDivFix, [left, right, Some(scale)]) => {
            let fits = |a: &IBig, b: &IBig| {
                roundings(op, a, b, scale)
                    .iter()
                    .all(|rounded| reading.fits(rounded))
            };
            let rights = reading.possible(right);
            let lefts = reading.possible(left);
            let always_fits = lefts.iter().all(|a| rights.iter().all(|b| fits(a, b)));
            (!always_fits).then_some("overflow")
        }
        _ => None,
    }
}

/// A fixed-point product or quotient, rounded down and up.
fn roundings(op: Op, a: &IBig, b: &IBig, scale: &UBig) -> [IBig; 2] {
    let unit = IBig::ONE << usize::try_from(scale).unwrap_or_default();
    let (numerator, denominator) = match op {
        Op::SMulFix | Op::UMulFix | Op::SMulFixSat | Op::UMulFixSat => (a * b, unit),
        _ => (a * unit * b.signum(), b.abs()),
    };
    let (down, rest) = numerator.div_rem_euclid(denominator);
    let up = &down + IBig::from(!rest.is_zero());
    [down, up]
}

/// No operand may be poison, and [`undefined_behaviour`] must have found none.
pub fn apply(shape: Shape, bits: &[&UBig]) -> Effect {
    use Op::*;
    let Shape { op, flags, .. } = shape;
    let reading = Reading::of_operands(shape);
    let width = reading.width;
    let result = Reading {
        width: shape.result_width as usize,
        ..reading
    };
    // `x` and `y` are the bits of the first two operands, and `a` and `b` the numbers that they
    // mean.
    let x = bits[0];
    let y = bits[bits.len().min(2) - 1];
    let a = reading.of(x);
    let b = reading.of(y);
    let poison = |cause: &'static str| Effect::Poison(Some(cause));
    let poison_if = |flag: Flag, is_violated: bool, value: UBig| {
        if flags.has(flag) && is_violated {
            poison(flag.name())
        } else {
            gives(value)
        }
    };
    // Under `nuw` or `nsw`, the exact result must fit when the operands are read as unsigned or as
    // signed.
    let wrapping = |exact: &dyn Fn(Reading) -> IBig| {
        for (flag, signed) in [(Flag::Nuw, false), (Flag::Nsw, true)] {
            let range = Reading { signed, ..result };
            if flags.has(flag) && !range.fits(&exact(Reading { width, signed })) {
                return poison(flag.name());
            }
        }
        gives(result.wrap(exact(reading)))
    };
    let compare = |holds: bool| {
        poison_if(
            Flag::SameSign,
            x.bit(width - 1) != y.bit(width - 1),
            holds.into(),
        )
    };
    let with_overflow = |exact: IBig| {
        let overflows = !reading.fits(&exact);
        Effect::Gives(smallvec![Some(reading.wrap(exact)), Some(overflows.into())])
    };
    let shift = usize::try_from(y).unwrap_or(usize::MAX);
    let set_bits = || (0..width).filter(|at| x.bit(*at));
    let funnel = |right: usize| gives(reading.wrap((((x << width) | y) >> right).into()));
    match op {
        Shl | LShr | AShr | SShlSat | UShlSat if shift >= width => poison("shift-too-far"),
        Add => wrapping(&|read| read.of(x) + read.of(y)),
        Sub => wrapping(&|read| read.of(x) - read.of(y)),
        Mul => wrapping(&|read| read.of(x) * read.of(y)),
        Shl => wrapping(&|read| read.of(x) << shift),
        Trunc => wrapping(&|read| read.of(x)),
        UDiv | SDiv => poison_if(Flag::Exact, !(&a % &b).is_zero(), reading.wrap(a / b)),
        URem | SRem => gives(reading.wrap(a % b)),
        LShr | AShr => poison_if(
            Flag::Exact,
            (x >> shift) << shift != *x,
            reading.wrap(a >> shift),
        ),
        And => gives(x & y),
        Or => poison_if(Flag::Disjoint, !(x & y).is_zero(), x | y),
        Xor => gives(x ^ y),
        ZExt => poison_if(Flag::Nneg, x.bit(width - 1), x.clone()),
        SExt | BitCast => gives(result.wrap(a)),
        Eq => compare(a == b),
        Ne => compare(a != b),
        Ugt | Sgt => compare(a > b),
        Uge | Sge => compare(a >= b),
        Ult | Slt => compare(a < b),
        Ule | Sle => compare(a <= b),
        Abs if y.is_one() && a == reading.least() => poison("is-int-min"),
        Abs => gives(reading.wrap(a.abs())),
        SMax | UMax => gives(reading.wrap(a.max(b))),
        SMin | UMin => gives(reading.wrap(a.min(b))),
        SCmp | UCmp => gives(result.wrap((a - b).signum())),
        BitReverse => gives(
            set_bits()
                .map(|at| UBig::ONE << (width - 1 - at))
                .sum::<UBig>(),
        ),
        ByteSwap => gives(
            set_bits()
                .map(|at| UBig::ONE << (width - 8 - at / 8 * 8 + at % 8))
                .sum::<UBig>(),
        ),
        CountOnes => gives(set_bits().count()),
        LeadingZeros | TrailingZeros if y.is_one() && x.is_zero() => poison("is-zero"),
        LeadingZeros => gives(width - x.bit_len()),
        TrailingZeros => gives(set_bits().next().unwrap_or(width)),
        FunnelLeft => funnel(width - bits[2] % width),
        FunnelRight => funnel(bits[2] % width),
        CarrylessMul => {
            gives(reading.wrap(set_bits().fold(IBig::ZERO, |sum, at| sum ^ (&b << at))))
        }
        SAddOverflow | UAddOverflow => with_overflow(a + b),
        SSubOverflow | USubOverflow => with_overflow(a - b),
        SMulOverflow | UMulOverflow => with_overflow(a * b),
        SAddSat | UAddSat => gives(reading.saturate(a + b)),
        SSubSat | USubSat => gives(reading.saturate(a - b)),
        SShlSat | UShlSat => gives(reading.saturate(a << shift)),
        SMulFix | UMulFix | SDivFix | UDivFix | SMulFixSat | UMulFixSat | SDivFixSat
        | UDivFixSat => {
            let [down, up] =
                roundings(op, &a, &b, bits[2]).map(|rounded| reading.saturate(rounded));
            if down == up {
                gives(down)
            } else {
                Effect::AnyOf(vec![gives(down), gives(up)])
            }
        }
        _ => unreachable!("{op} does not pass poison on, or acts on floats"),
    }
}
