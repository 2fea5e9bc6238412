//! Inputs on which wrong rewrites tend to fail: boundaries, the pair's own constants, and seeded random values.

use super::Model;
use crate::ir::{Format, Pair, Scalar, Space, Type};
use crate::rung::evidence::Input;
use dashu_int::UBig;
use fastrand::Rng;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The most constants of a pair that inputs are drawn from.
const MOST_CONSTANTS: usize = 64;
/// The special floats that are drawn most: zero, one, NaN, infinity, and the greatest and the least, with either sign.
const FIRST_FLOATS: usize = 12;

fn boundaries(width: u32, constants: &[(&Type, Scalar)]) -> Vec<UBig> {
    let modulus = UBig::ONE << width as usize;
    let own = constants
        .iter()
        .filter_map(|(_, constant)| constant.int().cloned())
        .take(MOST_CONSTANTS);
    let centres = [UBig::ZERO, &modulus >> 1, width.into()]
        .into_iter()
        .chain(own)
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

/// The extremes of each class, small numbers, the edges of the integer types, and the pair's own constants.
fn special_floats(format: Format, constants: &[(&Type, Scalar)]) -> Vec<UBig> {
    let (unit, sign) = (format.unit(), format.sign());
    let (infinity, quiet): (u128, u128) = (format.infinity(), unit >> 1);
    let one = format.one();
    let own = constants
        .iter()
        .filter(|(ty, _)| ty.format() == Some(format));
    let own = own
        .filter_map(|(_, constant)| u128::try_from(constant.int()?).ok())
        .take(MOST_CONSTANTS);
    let powers = [1, 7, 8, 15, 16, 31, 32, 63, 64, format.precision()]
        .map(|power| one + u128::from(power) * unit);
    let centres = [unit, one, one - unit]
        .into_iter()
        .chain(powers.into_iter().filter(|own| *own < infinity))
        .chain(own);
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
    let sizes = firsts
        .into_iter()
        .chain([one + unit + quiet / 2])
        .chain(centres.flat_map(|own| [own, own.wrapping_add(1), own.wrapping_sub(1)]));
    sizes
        .map(|size| size % sign)
        .flat_map(|size| [size, size | sign])
        .map(UBig::from)
        .collect::<IndexSet<UBig>>()
        .into_iter()
        .collect()
}

/// Random bits are mostly huge or tiny as a float. These lie near one, and some have few digits.
fn moderate_float(format: Format, rng: &mut Rng) -> UBig {
    let fraction_bits = format.precision() - 1;
    let exponent: u128 = (1 << (format.width() - format.precision() - 1)) - 7 + rng.u128(..20);
    let kept: u32 = if rng.bool() { 3 } else { fraction_bits };
    let fraction = rng.u128(..1 << kept) << (fraction_bits - kept);
    (u128::from(rng.bool()) << (format.width() - 1) | exponent << fraction_bits | fraction).into()
}

pub fn random(width: u32, rng: &mut Rng) -> UBig {
    let words: Vec<u64> = (0..width.div_ceil(64)).map(|_| rng.u64(..)).collect();
    let mut bits = UBig::from_words(&words);
    bits.clear_high_bits(width as usize);
    bits
}

fn pool_of(ty: &Type, constants: &[(&Type, Scalar)]) -> Vec<UBig> {
    ty.format().map_or_else(
        || boundaries(ty.width(), constants),
        |own| special_floats(own, constants),
    )
}

/// The values of a scalar type that are worth trying on a pair.
pub fn pool(pair: &Pair, ty: &Type) -> Vec<UBig> {
    pool_of(
        ty,
        &pair
            .functions()
            .into_iter()
            .flat_map(|function| function.constants())
            .collect::<Vec<_>>(),
    )
}

/// An endless, repeatable stream of inputs made of plain values.
pub fn plain_inputs(pair: &Pair) -> impl Iterator<Item = Input> + use<> {
    let widths = pair.source.input_lanes();
    let constants: Vec<(&Type, Scalar)> = pair
        .functions()
        .into_iter()
        .flat_map(|function| function.constants())
        .collect();
    let (types, mut by_type) = (
        pair.source.input_scalars(),
        FxHashMap::<&Type, Rc<[UBig]>>::default(),
    );
    let spaces: Vec<Option<Space>> = types.iter().map(|own| own.space()).collect();
    let pools: Vec<Rc<[UBig]>> = types
        .iter()
        .map(|ty| {
            by_type
                .entry(ty)
                .or_insert_with(|| pool_of(ty, &constants).into())
                .clone()
        })
        .collect();
    let formats: Vec<Option<Format>> = types.into_iter().map(Type::format).collect();
    let mut rng = Rng::with_seed(0x72756e6773);
    (0usize..).map(move |number| {
        let mut input: Input = Vec::new();
        for (lane, (width, pool)) in widths.iter().zip(&pools).enumerate() {
            let all = (UBig::ONE << *width as usize) - 1u8;
            let earlier = rng.usize(..=lane);
            let bits = match rng.u8(..12) {
                _ if let Some(space) = spaces[lane] => {
                    super::memory::sampled_pointer(space, &mut rng).lane(space)
                }
                _ if number < 3 => pool[number % pool.len()].clone(),
                0 if earlier < lane => input[earlier].int().map_or(UBig::ZERO, |bits| bits & all),
                5..=7 if formats[lane].is_some() => pool[rng.usize(..FIRST_FLOATS)].clone(),
                8..=10 if let Some(format) = formats[lane] => moderate_float(format, &mut rng),
                0..=4 => pool[rng.usize(..pool.len())].clone(),
                5 | 6 => UBig::from(rng.u32(..=*width)) & all,
                7 => UBig::ONE << rng.usize(..*width as usize),
                8 => random(*width, &mut rng) >> rng.usize(..*width as usize),
                9 => all ^ random(*width, &mut rng) >> rng.usize(..*width as usize),
                _ => random(*width, &mut rng),
            };
            input.push(Scalar::Int(bits));
        }
        input
    })
}

impl Model<'_> {
    /// `count` different plain inputs, or as many as turn up, and then some with poison and undef. The same may come
    /// again where there are worlds to tell them apart.
    pub(super) fn sampled_inputs(&self, count: usize) -> impl Iterator<Item = Input> {
        let mut seen: rustc_hash::FxHashSet<Input> = Default::default();
        let specials = self.special_values();
        let (mut rng, has_worlds) = (Rng::with_seed(count as u64), self.objects.is_some());
        let spoil = move |mut input: Input| {
            let surely = rng.usize(..input.len().max(1));
            for (lane, own) in specials
                .iter()
                .enumerate()
                .filter(|(_, own)| !own.is_empty())
            {
                if lane == surely || rng.u8(..8) == 0 {
                    input[lane] = own[rng.usize(..own.len())].clone();
                }
            }
            input
        };
        let special = plain_inputs(self.pair).take(count / 4).map(spoil);
        plain_inputs(self.pair)
            .take(count)
            .chain(special)
            .filter(move |input| has_worlds || seen.insert(input.clone()))
    }
}
