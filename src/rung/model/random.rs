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
