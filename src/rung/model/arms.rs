//! What each scalar operation does, on mathematical integers. This is the model's reading of the LangRef.

use super::floats;
use crate::ir::{Denormals, Flag, Flags, Format, Op};
use dashu_int::ops::{Abs, BitTest, DivRemEuclid, UnsignedAbs};
use dashu_int::{IBig, UBig};
use smallvec::{SmallVec, smallvec};

/// `None` is poison.
pub type Lane = Option<UBig>;
pub type Tuple = SmallVec<[Lane; 1]>;

/// An operation with its types.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub op: Op,
    pub flags: Flags,
    /// Of the first operand or, for `select`, of the result.
    pub width: u32,
    pub result_width: u32,
    /// The same two, where they are floats.
    pub format: Option<Format>,
    pub result_format: Option<Format>,
    /// Of the integer that `llvm.ldexp` takes, or that `llvm.frexp` gives.
    pub exponent_width: u32,
    /// For the operands' format on the way in, and for the result's on the way out.
    pub denormals: Denormals,
}

impl Shape {
    pub fn is_float(&self) -> bool {
        self.op.is_float() || self.flags.iter().any(|flag| Flags::FAST.has(flag))
    }

    #[cfg(test)]
    pub fn of_integers(op: Op, flags: Flags, width: u32, result_width: u32) -> Shape {
        let (format, result_format, exponent_width, denormals) = Default::default();
        Shape {
            op,
            flags,
            width,
            result_width,
            format,
            result_format,
            exponent_width,
            denormals,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Gives(Tuple),
    /// The run may choose among these.
    AnyOf(Vec<Effect>),
    /// The last lane, which is left out, may be any value.
    Unspecified(Tuple),
    /// The LangRef does not say what it gives, so the run cannot go on.
    Unknown,
    /// Every lane of the result is poison. The cause is the name of a flag or a clause; none, if an operand is poison.
    Poison(Option<&'static str>),
    Undefined(&'static str),
}

/// The type of [`apply`], for the tests that put a faulty one in its place.
pub type Arms = fn(Shape, &[&Lane]) -> Effect;

/// The integers of one width, read as signed or as unsigned.
#[derive(Clone, Copy)]
struct Reading {
    width: usize,
    signed: bool,
}

impl Reading {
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

    /// Poison may stand for any value. Where only size matters, the two extremes speak for them all.
    fn possible(self, lane: &Lane) -> Vec<IBig> {
        lane.as_ref().map_or_else(
            || vec![self.least(), self.greatest()],
            |bits| vec![self.of(bits)],
        )
    }
}

fn gives(bits: impl Into<UBig>) -> Effect {
    Effect::Gives(smallvec![Some(bits.into())])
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

pub fn apply(shape: Shape, operands: &[&Lane]) -> Effect {
    use Op::*;
    let reading = Reading {
        width: shape.width as usize,
        signed: is_signed(shape.op),
    };
    if let Some(cause) = undefined(shape.op, reading, operands) {
        return Effect::Undefined(cause);
    }
    match (shape.op, operands) {
        (Assume, _) => Effect::Gives(Tuple::new()),
        (Expect | ExpectWithProbability, [Some(value), _]) => gives(value.clone()),
        (Select, [Some(condition), then, otherwise]) => {
            let taken: &Lane = if condition.is_one() { then } else { otherwise };
            taken.clone().map_or(Effect::Poison(None), gives)
        }
        _ => match operands
            .iter()
            .map(|lane| lane.as_ref())
            .collect::<Option<SmallVec<[&UBig; 3]>>>()
        {
            Some(bits) if shape.is_float() => floats::apply(shape, &bits),
            Some(bits) => defined(shape, reading, &bits),
            None => Effect::Poison(None),
        },
    }
}

/// Whether some operands make the operation undefined.
pub fn may_be_undefined(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Assume
            | UDiv
            | SDiv
            | URem
            | SRem
            | SMulFix
            | UMulFix
            | SDivFix
            | UDivFix
            | SDivFixSat
            | UDivFixSat
    )
}

fn undefined(op: Op, reading: Reading, operands: &[&Lane]) -> Option<&'static str> {
    use Op::*;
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
            (!reading
                .possible(left)
                .iter()
                .all(|a| rights.iter().all(|b| fits(a, b))))
            .then_some("overflow")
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
    [
        down.clone(),
        if rest.is_zero() {
            down
        } else {
            down + IBig::ONE
        },
    ]
}

/// No operand is poison, and the operation is not undefined.
fn defined(shape: Shape, reading: Reading, bits: &[&UBig]) -> Effect {
    use Op::*;
    let Shape { op, flags, .. } = shape;
    let width = reading.width;
    let result = Reading {
        width: shape.result_width as usize,
        ..reading
    };
    let (x, y) = (bits[0], bits[bits.len().min(2) - 1]);
    let (a, b) = (reading.of(x), reading.of(y));
    let poison = |cause: &'static str| Effect::Poison(Some(cause));
    let unless = |flag: Flag, broken: bool, value: UBig| {
        if flags.has(flag) && broken {
            poison(flag.name())
        } else {
            gives(value)
        }
    };
    // `nuw` and `nsw` promise that the exact result fits, when the operands are read that way.
    let wrapping = |exact: &dyn Fn(Reading) -> IBig| {
        let broken = |(flag, signed): &(Flag, bool)| {
            flags.has(*flag)
                && !Reading {
                    signed: *signed,
                    ..result
                }
                .fits(&exact(Reading {
                    width,
                    signed: *signed,
                }))
        };
        let first_broken = [(Flag::Nuw, false), (Flag::Nsw, true)]
            .into_iter()
            .find(broken);
        first_broken.map_or_else(
            || gives(result.wrap(exact(reading))),
            |(flag, _)| poison(flag.name()),
        )
    };
    let compare = |holds: bool| {
        unless(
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
        UDiv | SDiv => unless(Flag::Exact, !(&a % &b).is_zero(), reading.wrap(a / b)),
        URem | SRem => gives(reading.wrap(a % b)),
        LShr | AShr => unless(
            Flag::Exact,
            (x >> shift) << shift != *x,
            reading.wrap(a >> shift),
        ),
        And => gives(x & y),
        Or => unless(Flag::Disjoint, !(x & y).is_zero(), x | y),
        Xor => gives(x ^ y),
        ZExt => unless(Flag::Nneg, x.bit(width - 1), x.clone()),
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
