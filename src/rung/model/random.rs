//! Scalar values on which wrong rewrites tend to fail: boundaries, the constants of the pair, and
//! seeded random values. Both the arguments and the environment are drawn from these.

use crate::ir::{AddressSpace, FIRST_LOCAL, Format, Pair, Pointer, Scalar, Type};
use dashu_int::UBig;
use fastrand::Rng;
use indexmap::IndexSet;
use std::ops::Range;

/// The most constants of a pair that values are drawn from.
const MOST_CONSTANTS: usize = 64;

/// A pool of floats starts with this many that are drawn most often: zero, one, NaN, infinity, the
/// greatest and the least, each with either sign.
pub const FIRST_FLOATS: usize = 12;

/// The objects of [`aliasing_pointer`]. They are numbered after the globals of any pair.
const FEW_OBJECTS: Range<u32> = FIRST_LOCAL - 8..FIRST_LOCAL - 2;

/// The objects of [`distinct_pointer`].
const MANY_OBJECTS: Range<u32> = FIRST_LOCAL - 1024..FIRST_LOCAL - 8;

/// Zero, the sign bit, the width and the constants, each with its neighbours and its negation.
fn boundaries(width: u32, constants: &[(&Type, Scalar)]) -> Vec<UBig> {
    let modulus = UBig::ONE << width as usize;
    let constants = constants
        .iter()
        .filter_map(|(_, constant)| constant.int().cloned())
        .take(MOST_CONSTANTS);
    let centres = [UBig::ZERO, &modulus >> 1, width.into()]
        .into_iter()
        .chain(constants)
        .map(|centre| centre % &modulus);
    let near = centres.flat_map(|centre| {
        [
            centre.clone(),
            &centre + 1u8,
            &centre + &modulus - 1u8,
            &modulus - &centre,
        ]
    });
    near.map(|bits| bits % &modulus)
        .collect::<IndexSet<UBig>>()
        .into_iter()
        .collect()
}

/// The extremes of each class, small numbers, the limits of the integer types, and the constants.
fn special_floats(format: Format, constants: &[(&Type, Scalar)]) -> Vec<UBig> {
    let unit = format.unit();
    let sign = format.sign();
    let infinity = format.infinity();
    let quiet = unit >> 1;
    let one = format.one();
    let constants = constants
        .iter()
        .filter(|(ty, _)| ty.format() == Some(format))
        .filter_map(|(_, constant)| u128::try_from(constant.int()?).ok())
        .take(MOST_CONSTANTS);
    let powers = [1, 7, 8, 15, 16, 31, 32, 63, 64, format.precision()]
        .map(|power| one + u128::from(power) * unit);
    let centres = [unit, one, one - unit]
        .into_iter()
        .chain(powers.into_iter().filter(|power| *power < infinity))
        .chain(constants);
    let firsts = [
        0,
        one,
        infinity | quiet,
        infinity,
        infinity - 1,
        1,
        infinity + 1,
        infinity | quiet | 1,
        one | quiet,
    ];
    let magnitudes = firsts
        .into_iter()
        .chain([one + unit + quiet / 2])
        .chain(centres.flat_map(|centre| [centre, centre.wrapping_add(1), centre.wrapping_sub(1)]));
    magnitudes
        .map(|magnitude| magnitude % sign)
        .flat_map(|magnitude| [magnitude, magnitude | sign])
        .map(UBig::from)
        .collect::<IndexSet<UBig>>()
        .into_iter()
        .collect()
}

/// The constants of both functions, for [`pool`].
pub fn constants(pair: &Pair) -> Vec<(&Type, Scalar)> {
    pair.functions()
        .into_iter()
        .flat_map(|function| function.constants())
        .collect()
}

/// The values of a scalar type that are most worth trying on a pair with these constants.
pub fn pool(ty: &Type, constants: &[(&Type, Scalar)]) -> Vec<UBig> {
    match ty.format() {
        Some(format) => special_floats(format, constants),
        None => boundaries(ty.width(), constants),
    }
}

/// `number` modulo two to the `width`.
pub fn wrapped(number: i128, width: u32) -> UBig {
    let modulus = UBig::ONE << width as usize;
    let magnitude = UBig::from(number.unsigned_abs()) % &modulus;
    if number < 0 {
        (&modulus - magnitude) % modulus
    } else {
        magnitude
    }
}

/// A whole number as a float. It must be small enough to be exact.
fn whole_float(number: i128, format: Format) -> UBig {
    let Some(exponent) = number.unsigned_abs().checked_ilog2() else {
        return UBig::ZERO;
    };
    let unit = format.unit();
    let fraction = (number.unsigned_abs() - (1 << exponent)) * (unit >> exponent);
    let sign = if number < 0 { format.sign() } else { 0 };
    (sign | (format.one() + u128::from(exponent) * unit + fraction)).into()
}

/// What kind of numbers an array holds. Each shows faults that the others hide.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Distribution {
    /// Anything, one value at a time.
    #[default]
    Mixed,
    /// Small and mostly distinct, so that nothing overflows and a misplaced element shows.
    Positive,
    /// The same with either sign, and any value of a narrow type. Floats have fractions.
    Signed,
    /// From -2 to 3, so that elements are often equal.
    Tiny,
    /// One value with a few exceptions, so that a single element decides a search or a maximum.
    Sparse,
    /// Boundaries, the constants of the pair, and uniform bits.
    Extreme,
}

/// The values that an environment invents.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub distribution: Distribution,
    /// Changes the numbers, and leaves the pointers and all else that the seed decides.
    pub salt: u64,
    /// If set, each pointer is an [`array_pointer`] with this alignment.
    pub alignment: Option<u64>,
}

impl Contents {
    /// An integer or a float for the place that `rng` stands for. `pool` is that of [`pool`].
    pub fn value(self, ty: &Type, pool: &[UBig], rng: &Rng) -> UBig {
        let mut shared = Rng::with_seed(self.salt);
        let rng = &mut Rng::with_seed(rng.clone().u64(..) ^ self.salt);
        let number = match (self.distribution, ty.format()) {
            (Distribution::Mixed | Distribution::Extreme, _) => {
                // Wide extremes mostly overflow, so some arrays have only a few.
                match rng.u8(..[2, 3, 24][shared.usize(..3)]) {
                    0 => return pool[rng.usize(..pool.len())].clone(),
                    1 => return uniform_bits(ty.width(), rng) >> shared.usize(..2),
                    _ => rng.i128(-99..=99),
                }
            }
            (Distribution::Signed, Some(format)) => return moderate_float(format, rng),
            (Distribution::Signed, None) if ty.width() <= 16 => {
                return uniform_bits(ty.width(), rng);
            }
            (Distribution::Signed, None) => rng.i128(-999..=999),
            (Distribution::Positive, _) => rng.i128(1..=99),
            (Distribution::Tiny, _) => rng.i128(-2..=3),
            (Distribution::Sparse, _) if rng.u8(..8 << shared.u8(..4)) == 0 => rng.i128(-9..=9),
            (Distribution::Sparse, _) => shared.i128(-1..=2),
        };
        match ty.format() {
            Some(format) => whole_float(number, format),
            None => wrapped(number, ty.width()),
        }
    }
}

/// A float near one, which may have few digits. Uniform bits would mostly be huge or tiny.
pub fn moderate_float(format: Format, rng: &mut Rng) -> UBig {
    let fraction_bits = format.precision() - 1;
    let exponent: u128 = (1 << (format.width() - format.precision() - 1)) - 7 + rng.u128(..20);
    let kept = if rng.bool() { 3 } else { fraction_bits };
    let fraction = rng.u128(..1 << kept) << (fraction_bits - kept);
    (u128::from(rng.bool()) << (format.width() - 1) | exponent << fraction_bits | fraction).into()
}

pub fn uniform_bits(width: u32, rng: &mut Rng) -> UBig {
    let words: Vec<u64> = (0..width.div_ceil(64)).map(|_| rng.u64(..)).collect();
    let mut bits = UBig::from_words(&words);
    bits.clear_high_bits(width as usize);
    bits
}

/// Where an object starts unless the environment says otherwise. Each object gets a separate
/// stretch of addresses, as far as the address space has room.
pub fn default_start(object: u32, space: AddressSpace) -> u64 {
    let stretch = if space.bits >= 32 {
        object.into()
    } else {
        u64::from(object % 64 + object / FIRST_LOCAL * 64)
    };
    stretch << (space.bits / 2)
}

/// The usual size of an object whose size the pair does not give.
pub fn default_size(space: AddressSpace) -> u64 {
    1 << (space.bits / 2 - 1).min(space.index_bits - 2).min(16)
}

/// A pointer into one of a few objects, so that two draws often alias. Some are null or misaligned.
pub fn aliasing_pointer(space: AddressSpace, rng: &mut Rng) -> Pointer {
    let object = rng.u32(FEW_OBJECTS);
    let offset = match rng.u8(..16) {
        0 => return Pointer::default(),
        1 => rng.u64(..8),
        2..=4 => default_size(space) / 2,
        5 | 6 => 8 * rng.u64(..4) % default_size(space),
        _ => 0,
    };
    Pointer {
        object,
        tag: 0,
        address: default_start(object, space) + offset,
    }
}

/// A pointer into the middle of an object that no other `number` has, and that
/// [`aliasing_pointer`] does not use. It has the given `alignment`, and no more.
pub fn array_pointer(number: usize, alignment: u64, space: AddressSpace) -> Pointer {
    let object = MANY_OBJECTS.end - 1 - (number % MANY_OBJECTS.len()) as u32;
    let size = default_size(space);
    Pointer {
        object,
        tag: 0,
        address: default_start(object, space) + (size / 4 + alignment) % size,
    }
}

/// A valid pointer into one of many objects, so that two draws seldom alias.
pub fn distinct_pointer(space: AddressSpace, rng: &mut Rng) -> Pointer {
    let object = rng.u32(MANY_OBJECTS);
    let offset = if rng.u8(..3) == 0 {
        0
    } else {
        default_size(space) / 4
    };
    Pointer {
        object,
        tag: 0,
        address: default_start(object, space) + offset,
    }
}
