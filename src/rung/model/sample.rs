//! Inputs on which wrong rewrites tend to fail: boundaries, the pair's own constants, and seeded random values.

use super::Model;
use crate::ir::{Pair, Scalar};
use crate::verdict::Input;
use dashu_int::UBig;
use fastrand::Rng;
use indexmap::IndexSet;

/// The most constants of a pair that inputs are drawn from.
const MOST_CONSTANTS: usize = 64;

fn boundaries(width: u32, constants: &[(u32, Scalar)]) -> Vec<UBig> {
    let modulus: UBig = UBig::ONE << width as usize;
    let own = constants.iter().filter_map(|(_, constant)| constant.int().cloned()).take(MOST_CONSTANTS);
    let centres = [UBig::ZERO, &modulus >> 1, width.into()].into_iter().chain(own).map(|centre| centre % &modulus);
    let near = centres.flat_map(|centre| [centre.clone(), &centre + 1u8, &centre + &modulus - 1u8, &modulus - &centre]);
    near.map(|bits| bits % &modulus).collect::<IndexSet<UBig>>().into_iter().collect()
}

fn random(width: u32, rng: &mut Rng) -> UBig {
    let words: Vec<u64> = (0..width.div_ceil(64)).map(|_| rng.u64(..)).collect();
    let mut bits: UBig = UBig::from_words(&words);
    bits.clear_high_bits(width as usize);
    bits
}

/// An endless, repeatable stream of inputs made of plain values.
pub fn plain_inputs(pair: &Pair) -> impl Iterator<Item = Input> + use<> {
    let widths: Vec<u32> = pair.source.input_lanes();
    let constants: Vec<(u32, Scalar)> = pair.functions().iter().flat_map(|function| function.constants()).collect();
    let pools: Vec<Vec<UBig>> = widths.iter().map(|width| boundaries(*width, &constants)).collect();
    let mut rng = Rng::with_seed(0x72756e6773);
    (0usize..).map(move |number| {
        let mut input: Input = Vec::new();
        for (lane, (width, pool)) in widths.iter().zip(&pools).enumerate() {
            let all: UBig = (UBig::ONE << *width as usize) - 1u8;
            let earlier: usize = rng.usize(..=lane);
            let bits: UBig = match rng.u8(..12) {
                _ if number < 3 => pool[number % pool.len()].clone(),
                0 if earlier < lane => input[earlier].int().map_or(UBig::ZERO, |bits| bits & all),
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
    /// `count` different plain inputs, or as many as turn up, and then some with poison and undef.
    pub(super) fn sampled_inputs(&self, count: usize) -> impl Iterator<Item = Input> {
        let mut seen: rustc_hash::FxHashSet<Input> = Default::default();
        let specials: Vec<&[Scalar]> = self.special_values();
        let mut rng = Rng::with_seed(count as u64);
        let spoil = move |mut input: Input| {
            let surely: usize = rng.usize(..input.len().max(1));
            for (lane, own) in specials.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
                if lane == surely || rng.u8(..8) == 0 {
                    input[lane] = own[rng.usize(..own.len())].clone();
                }
            }
            input
        };
        let special = plain_inputs(self.pair).take(count / 4).map(spoil);
        plain_inputs(self.pair).take(count).chain(special).filter(move |input| seen.insert(input.clone()))
    }
}
