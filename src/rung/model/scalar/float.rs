//! The operations on floats. `rustc_apfloat` gives the IEEE 754 result, and this module adds what
//! the LangRef leaves open: NaN payloads, fast-math flags and denormal modes.

use super::{Effect, Shape, functions};
use crate::ir::{self, Denormals, Flag, Flushing, Format, Op};
use crate::rung::model::value::Tuple;
use dashu_int::ops::{BitTest, SquareRootRem, UnsignedAbs};
use dashu_int::{IBig, UBig};
use rustc_apfloat::{Category, Float, FloatConvert, Round as Rounding, ieee};
use smallvec::{SmallVec, smallvec};

/// Evaluates `$body` with `$F` as the type for a format.
macro_rules! with_format {
    ($format:expr, $F:ident => $body:expr) => {
        match $format {
            Format::Half => {
                type $F = ieee::Half;
                $body
            }
            Format::BFloat => {
                type $F = ieee::BFloat;
                $body
            }
            Format::Single => {
                type $F = ieee::Single;
                $body
            }
            Format::Double => {
                type $F = ieee::Double;
                $body
            }
            Format::Quad => {
                type $F = ieee::Quad;
                $body
            }
            Format::X87 => {
                type $F = ieee::X87DoubleExtended;
                $body
            }
        }
    };
}

type Effects = SmallVec<[Effect; 1]>;
type Operands = SmallVec<[Number; 3]>;

/// A float of any format.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub format: Format,
    pub bits: u128,
}

/// What IEEE 754 gives, before the LangRef's choices.
enum Exact {
    Float(u128),
    /// `llvm.fmuladd` may fuse or not, and `llvm.minnum` may ignore a signalling NaN or not.
    Either(u128, u128),
    /// `None` is an unspecified integer.
    Integer(Option<IBig>),
    /// The fraction and the exponent of `llvm.frexp`.
    Split(u128, Option<IBig>),
    OutOfRange,
    Unknown,
}

impl Number {
    pub fn new(format: Format, bits: &UBig) -> Number {
        Number {
            format,
            bits: bits.try_into().unwrap_or_default(),
        }
    }

    fn sign(self) -> u128 {
        1 << (self.format.width() - 1)
    }

    /// The encoding that an operation reads in the place of one that the x87 does not produce.
    fn canonical(self) -> Number {
        let Number { format, bits } = self;
        let has_exponent = (bits & !self.sign()) >> 64 != 0;
        let bits = match (format, has_exponent, bits & format.unit() != 0) {
            (Format::X87, false, true) => bits | 1 << 64,
            (Format::X87, true, false) => bits & self.sign() | format.infinity() | self.quiet_bit(),
            _ => bits,
        };
        Number { format, bits }
    }

    fn quiet_bit(self) -> u128 {
        1 << (self.format.precision() - 2)
    }

    pub fn category(self) -> Category {
        with_format!(self.format, F => F::from_bits(self.canonical().bits).category())
    }

    /// Its bit in the mask of `llvm.is.fpclass`.
    pub fn class(self) -> u16 {
        let from_zero = match self.category() {
            Category::NaN => {
                return if self.canonical().bits & self.quiet_bit() == 0 {
                    1
                } else {
                    2
                };
            }
            Category::Zero => 0,
            Category::Normal if self.is_subnormal() => 1,
            Category::Normal => 2,
            Category::Infinity => 3,
        };
        if self.bits & self.sign() == 0 {
            64 << from_zero
        } else {
            32 >> from_zero
        }
    }

    fn is_subnormal(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.canonical().bits).is_denormal())
    }

    fn flushed(self, mode: Flushing) -> Number {
        match mode {
            Flushing::PreserveSign if self.is_subnormal() => Number {
                bits: self.bits & self.sign(),
                ..self
            },
            Flushing::PositiveZero if self.is_subnormal() => Number { bits: 0, ..self },
            _ => self,
        }
    }

    fn with_either_sign(self) -> [Number; 2] {
        [
            self,
            Number {
                bits: self.bits ^ self.sign(),
                ..self
            },
        ]
    }

    /// This number and, if it is a zero under `nsz`, the zero of the opposite sign.
    fn zero_variants(self, nsz: bool) -> impl Iterator<Item = Number> {
        self.with_either_sign()
            .into_iter()
            .take(if nsz && self.category() == Category::Zero {
                2
            } else {
                1
            })
    }

    /// `nnan` or `ninf`, if the operation has that flag and this number violates it.
    fn violated_flag(self, shape: &Shape) -> Option<&'static str> {
        let flags = [
            (Flag::Nnan, Category::NaN),
            (Flag::Ninf, Category::Infinity),
        ];
        flags
            .iter()
            .find(|(flag, category)| shape.flags.has(*flag) && self.category() == *category)
            .map(|(flag, _)| flag.name())
    }
}

/// The NaNs that an operation on `operands` may give. See the LangRef, "Behavior of Floating-Point
/// NaN values".
fn nans(format: Format, operands: &[Number], must_be_quiet: bool) -> Vec<Number> {
    let infinity = Number {
        format,
        bits: with_format!(format, F => F::INFINITY.to_bits()),
    };
    let mut fractions = Vec::new();
    for operand in operands
        .iter()
        .filter(|operand| operand.category() == Category::NaN)
    {
        let from_the_top = operand.bits << (129 - operand.format.precision());
        let fraction = from_the_top >> (129 - format.precision());
        fractions.push(fraction | infinity.quiet_bit());
        if fraction != 0 && !must_be_quiet {
            fractions.push(fraction);
        }
    }
    fractions.push(infinity.quiet_bit());
    fractions
        .into_iter()
        .flat_map(|fraction| {
            Number {
                format,
                bits: infinity.bits | fraction,
            }
            .with_either_sign()
        })
        .collect()
}

/// No operand may be poison.
pub fn apply(shape: Shape, bits: &[&UBig]) -> Effect {
    let float_count = match shape.op {
        Op::UIToFP | Op::SIToFP => 0,
        Op::LdExp | Op::PowI | Op::IsClass => 1,
        _ => bits.len(),
    };
    let operands: Operands = match shape.format {
        Some(format) => bits[..float_count]
            .iter()
            .map(|bits| Number::new(format, bits))
            .map(|number| {
                if shape.op.keeps_bits() {
                    number
                } else {
                    number.canonical()
                }
            })
            .collect(),
        None => Operands::new(),
    };
    if let Some(flag) = operands
        .iter()
        .find_map(|operand| operand.violated_flag(&shape))
    {
        return Effect::Poison(Some(flag));
    }
    if shape.flags.has(Flag::Nneg) && bits[0].bit(shape.width as usize - 1) {
        return Effect::Poison(Some(Flag::Nneg.name()));
    }
    let last = bits[bits.len() - 1];
    let nsz = shape.flags.has(Flag::Nsz);
    if !nsz && shape.denormals == Denormals::default() {
        return one_of(outcomes(&shape, &operands, last));
    }
    // Every list of operands that the operation may see, after flushing and under `nsz`.
    let mut variants: SmallVec<[Operands; 1]> = smallvec![Operands::new()];
    for operand in operands {
        let flushed = if shape.op.keeps_bits() {
            operand
        } else {
            operand.flushed(shape.denormals.input)
        };
        let extended = |earlier: Operands| {
            flushed
                .zero_variants(nsz)
                .map(move |next| earlier.iter().copied().chain([next]).collect())
        };
        variants = variants.into_iter().flat_map(extended).collect();
    }
    one_of(
        variants
            .iter()
            .flat_map(|operands| outcomes(&shape, operands, last))
            .collect(),
    )
}

/// A choice among the distinct effects in `all`.
fn one_of(mut all: Effects) -> Effect {
    if all.len() == 1 {
        return all.swap_remove(0);
    }
    let mut effects = Vec::new();
    for effect in all {
        if !effects.contains(&effect) {
            effects.push(effect);
        }
    }
    if effects.len() == 1 {
        effects.swap_remove(0)
    } else {
        Effect::AnyOf(effects)
    }
}

/// Everything that the operation may give. `last` is the last operand, for
/// the operations that take an integer.
fn outcomes(shape: &Shape, operands: &[Number], last: &UBig) -> Effects {
    let format = shape
        .format
        .or(shape.result_format)
        .unwrap_or(Format::Single);
    let wrapped = |width: u32, number: IBig| {
        (number & ((IBig::ONE << width as usize) - IBig::ONE)).unsigned_abs()
    };
    let effect = |lanes: Tuple| {
        if lanes.contains(&None) {
            Effect::Unspecified(lanes)
        } else {
            Effect::Gives(lanes)
        }
    };
    let exact = with_format!(format, F => exact::<F>(shape, operands, last));
    let (results, rest): (SmallVec<[u128; 2]>, Tuple) = match exact {
        Exact::Float(bits) => (smallvec![bits], Tuple::new()),
        Exact::Either(first, second) => (smallvec![first, second], Tuple::new()),
        Exact::Split(bits, exponent) => (
            smallvec![bits],
            smallvec![exponent.map(|exponent| wrapped(shape.exponent_width, exponent))],
        ),
        Exact::Integer(number) => {
            return smallvec![effect(smallvec![
                number.map(|number| wrapped(shape.result_width, number))
            ])];
        }
        Exact::OutOfRange => return smallvec![Effect::Poison(Some("out-of-range"))],
        Exact::Unknown => return smallvec![Effect::Unknown],
    };
    let allowed = |bits: u128| match (Number {
        format: shape.result_format.unwrap_or(format),
        bits,
    }) {
        result if shape.op.keeps_bits() => SmallVec::<[Number; 2]>::from_slice(&[result]),
        result if result.category() == Category::NaN => {
            nans(result.format, operands, shape.op == Op::Canonicalize).into()
        }
        result if shape.denormals.output == Flushing::Ieee => smallvec![result],
        result => smallvec![result, result.flushed(shape.denormals.output)],
    };
    let results = results
        .into_iter()
        .flat_map(allowed)
        .flat_map(|result| result.zero_variants(shape.flags.has(Flag::Nsz)));
    let finished = |result: Number| match result.violated_flag(shape) {
        Some(flag) => Effect::Poison(Some(flag)),
        None => effect(
            [Some(result.bits.into())]
                .into_iter()
                .chain(rest.clone())
                .collect(),
        ),
    };
    results.map(finished).collect()
}

fn signed(bits: &UBig, width: u32) -> IBig {
    IBig::from(bits.clone()) - (IBig::from(bits.bit(width as usize - 1)) << width as usize)
}

fn exact<F>(shape: &Shape, operands: &[Number], last: &UBig) -> Exact
where
    F: Float + FloatConvert<ieee::Half> + FloatConvert<ieee::BFloat> + FloatConvert<ieee::Single>,
    F: FloatConvert<ieee::Double>
        + FloatConvert<ieee::Quad>
        + FloatConvert<ieee::X87DoubleExtended>,
{
    use Op::*;
    let [a, b, c] = [0, 1, 2].map(|at| {
        operands
            .get(at)
            .map_or(F::ZERO, |operand| F::from_bits(operand.bits))
    });
    let op = shape.op;
    let mode = match shape.rounding {
        ir::Rounding::NearestEven => Rounding::NearestTiesToEven,
        ir::Rounding::NearestAway => Rounding::NearestTiesToAway,
        ir::Rounding::Up => Rounding::TowardPositive,
        ir::Rounding::Down => Rounding::TowardNegative,
        ir::Rounding::TowardZero => Rounding::TowardZero,
    };
    let with_sign = |from: u128| {
        let sign = operands[0].sign();
        Exact::Float(operands[0].bits & !sign | from & sign)
    };
    let float = |value: F| Exact::Float(value.to_bits());
    let rounded = |mode: Rounding| a.round_to_integral(mode).value;
    let truth = |holds: bool| Exact::Integer(Some(holds.into()));
    let unordered = a.is_nan() || b.is_nan();
    let range = || match IBig::ONE << (shape.result_width as usize - 1) {
        half if matches!(op, FPToUI | FPToUISat) => IBig::ZERO..half << 1,
        half => -&half..half,
    };
    let fitting =
        |mode: Rounding| to_integer(rounded(mode)).filter(|number| range().contains(number));
    match op {
        FAdd => float(a.add_r(b, mode).value),
        FSub => float(a.sub_r(b, mode).value),
        FMul => float(a.mul_r(b, mode).value),
        FDiv => float(a.div_r(b, mode).value),
        FRem => float(a.c_fmod(b).value),
        Fma => float(a.mul_add_r(b, c, mode).value),
        FMulAdd => Exact::Either(
            a.mul_add_r(b, c, mode).value.to_bits(),
            a.mul_r(b, mode).value.add_r(c, mode).value.to_bits(),
        ),
        Sqrt => float(square_root(a, mode)),
        FNeg => with_sign(!operands[0].bits),
        FAbs => with_sign(0),
        CopySign => with_sign(operands[1].bits),
        BitCast => Exact::Float(operands[0].bits),
        Canonicalize => float(a),
        Floor => float(rounded(Rounding::TowardNegative)),
        Ceil => float(rounded(Rounding::TowardPositive)),
        FTrunc => float(rounded(Rounding::TowardZero)),
        Round => float(rounded(Rounding::NearestTiesToAway)),
        RoundEven | Rint | NearbyInt => float(rounded(Rounding::NearestTiesToEven)),
        Minimum | Maximum if unordered => float(F::NAN),
        MinNum | MaxNum if a.is_signaling() || b.is_signaling() => {
            Exact::Either(F::NAN.to_bits(), if a.is_nan() { b } else { a }.to_bits())
        }
        MinNum | MaxNum | MinimumNum | MaximumNum if unordered => {
            float(if a.is_nan() { b } else { a })
        }
        MinNum | Minimum | MinimumNum => float(a.minimum(b)),
        MaxNum | Maximum | MaximumNum => float(a.maximum(b)),
        FFalse | FTrue => truth(op == FTrue),
        FOrd | FUno => truth(unordered == (op == FUno)),
        FUeq | FUgt | FUge | FUlt | FUle | FUne if unordered => truth(true),
        FOeq | FUeq => truth(a == b),
        FOgt | FUgt => truth(a > b),
        FOge | FUge => truth(a >= b),
        FOlt | FUlt => truth(a < b),
        FOle | FUle => truth(a <= b),
        FOne | FUne => truth(a != b && !unordered),
        IsClass => truth(last & u32::from(operands[0].class()) != 0),
        FPTrunc | FPExt => with_format!(shape.result_format.unwrap_or(Format::Single), To => {
            Exact::Float(FloatConvert::<To>::convert_r(a, mode, &mut false).value.to_bits())
        }),
        UIToFP => float(from_integer(last.clone().into(), mode)),
        SIToFP => float(from_integer(signed(last, shape.width), mode)),
        FPToUI | FPToSI => fitting(Rounding::TowardZero)
            .map_or(Exact::OutOfRange, |number| Exact::Integer(Some(number))),
        FPToUISat | FPToSISat if a.is_nan() => Exact::Integer(Some(IBig::ZERO)),
        FPToUISat | FPToSISat => {
            let extreme = || {
                if a.is_negative() {
                    range().start
                } else {
                    range().end - IBig::ONE
                }
            };
            Exact::Integer(Some(fitting(Rounding::TowardZero).unwrap_or_else(extreme)))
        }
        LRound | LLRound => Exact::Integer(fitting(Rounding::NearestTiesToAway)),
        LRint | LLRint => Exact::Integer(fitting(Rounding::NearestTiesToEven)),
        LdExp => {
            let exponent =
                signed(last, shape.exponent_width).clamp((-1 << 20).into(), (1 << 20).into());
            float(a.scalbn(exponent.try_into().unwrap_or_default()))
        }
        FrExp => {
            let mut exponent = 0;
            Exact::Split(
                a.frexp(&mut exponent).to_bits(),
                a.is_finite().then(|| exponent.into()),
            )
        }
        _ => {
            assert!(op.is_uninterpreted(), "{op} is not an operation on floats");
            let value = match op {
                PowI => functions::integer_power(
                    a,
                    i32::try_from(signed(last, shape.exponent_width)).ok(),
                ),
                _ => functions::specified_value(op, a, b),
            };
            value.map_or(Exact::Unknown, float)
        }
    }
}

/// Writes a finite number that is not zero as `±significand * 2^scale`.
fn significand<F: Float>(value: F) -> (UBig, i32) {
    let scale = value.ilogb() + 1 - F::PRECISION as i32;
    (value.abs().scalbn(-scale).to_u128(128).value.into(), scale)
}

/// `value` must have no fraction. `None` for an infinity or a NaN.
fn to_integer<F: Float>(value: F) -> Option<IBig> {
    let (digits, scale) = if value.is_finite_non_zero() {
        significand(value)
    } else {
        (UBig::ZERO, 0)
    };
    let size: IBig = (digits << scale.max(0) as usize >> (-scale).max(0) as usize).into();
    value
        .is_finite()
        .then(|| if value.is_negative() { -size } else { size })
}

fn from_integer<F: Float>(number: IBig, mode: Rounding) -> F {
    let size = (&number).unsigned_abs();
    // Bits below the top 127 only affect the rounding, so one sticky bit stands for them.
    let dropped = size.bit_len().saturating_sub(127);
    let kept: i128 = (&size >> dropped).try_into().unwrap_or_default();
    let kept = kept | i128::from(size.trailing_zeros().is_some_and(|zeros| zeros < dropped));
    let signed = if number < IBig::ZERO { -kept } else { kept };
    F::from_i128_r(signed, mode)
        .value
        .scalbn_r(dropped as i32, mode)
}

fn square_root<F: Float>(value: F, mode: Rounding) -> F {
    if !value.is_finite_non_zero() || value.is_negative() {
        return if value.is_negative() && !value.is_zero() {
            F::NAN
        } else {
            value
        };
    }
    // The integer root has two or three bits more than the precision. The last is a sticky bit.
    let (digits, scale) = significand(value);
    let shift = F::PRECISION as i32 + 4 + (scale + F::PRECISION as i32).rem_euclid(2);
    let (root, rest) = (digits << shift as usize).sqrt_rem();
    from_integer::<F>((root | UBig::from(!rest.is_zero())).into(), mode).scalbn((scale - shift) / 2)
}

/// Whether a number is so short and so near to 1 that sums and products of a few such are exact, in
/// any order.
fn is_short(number: Number) -> bool {
    let precision = number.format.precision() as i32;
    with_format!(number.format, F => {
        let value = F::from_bits(number.canonical().bits);
        if !value.is_finite_non_zero() {
            return value.is_zero();
        }
        let (digits, scale) = significand(value);
        let lowest = scale + digits.trailing_zeros().unwrap_or(0) as i32;
        let highest = value.ilogb();
        highest - lowest < precision / 2 - 1 && lowest >= -precision / 4 && highest < precision / 2
    })
}

/// Whether an operation on these operands rounds nothing, and no rewrite of it that a fast-math
/// flag allows would. A zero result counts only under `nsz`, since its sign depends on the order of
/// the operations.
pub fn rounds_nothing(shape: Shape, bits: &[&UBig]) -> bool {
    let float_count = if matches!(shape.op, Op::LdExp | Op::PowI) {
        1
    } else {
        bits.len()
    };
    let mut operands = bits[..float_count]
        .iter()
        .filter_map(|bits| Some(Number::new(shape.format?, bits)));
    let [down, up] = [ir::Rounding::Down, ir::Rounding::Up].map(|rounding| {
        let flags = ir::Flags::NONE;
        match (
            apply(
                Shape {
                    rounding,
                    flags,
                    ..shape
                },
                bits,
            ),
            shape.result_format,
        ) {
            (Effect::Gives(lanes), Some(format)) => Some(Number::new(format, lanes[0].as_ref()?)),
            _ => None,
        }
    });
    let is_exact = match down.zip(up) {
        Some((down, up)) if [down, up].map(Number::category) == [Category::Zero; 2] => {
            shape.flags.has(Flag::Nsz) || shape.flags.rewrite_flags() == ir::Flags::NONE
        }
        Some((down, up)) => down == up && is_short(up),
        None => false,
    };
    is_exact && operands.all(is_short)
}
