//! A repeatable sample of inputs.

use crate::ir::{AddressSpace, Format, Pair, Scalar, Type};
use crate::rung::evidence::{Hints, Input};
use crate::rung::model::Model;
use crate::rung::model::interpreter::Effort;
use crate::rung::model::judge::Judge;
use crate::rung::model::model_result::ModelResult;
use crate::rung::model::random::{self, FIRST_FLOATS, uniform_bits};
use crate::runtime::budget::Budget;
use dashu_int::UBig;
use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Draws the values of one lane of the input.
struct LaneSampler {
    width: u32,
    space: Option<AddressSpace>,
    format: Option<Format>,
    pool: Rc<[UBig]>,
}

impl LaneSampler {
    /// A value for the input with this `number`, whose `earlier` lanes have been drawn already.
    fn draw(&self, number: usize, earlier: &[Scalar], rng: &mut Rng) -> UBig {
        let LaneSampler {
            width, ref pool, ..
        } = *self;
        let all_ones = (UBig::ONE << width as usize) - 1u8;
        let lane_to_copy = earlier.get(rng.usize(..=earlier.len()));
        match rng.u8(..12) {
            _ if let Some(space) = self.space => random::aliasing_pointer(space, rng).lane(space),
            _ if number < 3 => pool[number % pool.len()].clone(),
            0 if let Some(lane) = lane_to_copy => {
                lane.int().map_or(UBig::ZERO, |bits| bits & all_ones)
            }
            5..=7 if self.format.is_some() => pool[rng.usize(..FIRST_FLOATS)].clone(),
            8..=10 if let Some(format) = self.format => random::moderate_float(format, rng),
            0..=4 => pool[rng.usize(..pool.len())].clone(),
            // A shift amount, a single bit, and a small positive or negative number.
            5 | 6 => UBig::from(rng.u32(..=width)) & all_ones,
            7 => UBig::ONE << rng.usize(..width as usize),
            8 => uniform_bits(width, rng) >> rng.usize(..width as usize),
            9 => all_ones ^ uniform_bits(width, rng) >> rng.usize(..width as usize),
            _ => uniform_bits(width, rng),
        }
    }
}

/// An endless, repeatable stream of inputs without poison or undef.
pub fn plain_inputs(pair: &Pair) -> impl Iterator<Item = Input> + use<> {
    let constants = random::constants(pair);
    let mut pools: FxHashMap<&Type, Rc<[UBig]>> = FxHashMap::default();
    let mut samplers = Vec::new();
    for (ty, width) in pair
        .source
        .input_scalars()
        .into_iter()
        .zip(pair.source.input_lanes())
    {
        let pool = pools
            .entry(ty)
            .or_insert_with(|| random::pool(ty, &constants).into());
        samplers.push(LaneSampler {
            width,
            space: ty.space(),
            format: ty.format(),
            pool: pool.clone(),
        });
    }
    let mut rng = Rng::with_seed(0x72756e6773);
    (0..).map(move |number| {
        let mut input = Input::new();
        for sampler in &samplers {
            input.push(Scalar::Int(sampler.draw(number, &input, &mut rng)));
        }
        input
    })
}

impl Model<'_> {
    /// Judges about `count` inputs, until `wanted` violations are found or the budget runs out.
    pub fn sample(&self, count: usize, wanted: usize, budget: &Budget) -> ModelResult {
        self.sample_runs(count, Effort::QUICK.instructions, wanted, budget)
    }

    /// The same, with runs of up to so many `instructions`.
    pub fn sample_runs(
        &self,
        count: usize,
        instructions: usize,
        wanted: usize,
        budget: &Budget,
    ) -> ModelResult {
        let hints = Hints::default();
        let effort = Effort {
            instructions,
            ..Effort::QUICK
        };
        let mut judge = Judge::new(self, effort, &hints, budget);
        let mut result = ModelResult::default();
        for (input, seed) in self.sampled_inputs(count).zip(0..) {
            judge.set_seed(seed);
            if result.candidates.len() >= wanted || result.add(&mut judge, input, wanted).is_err() {
                break;
            }
        }
        result
    }

    /// `count` plain inputs, and then a quarter as many with poison and undef. A repeated input is
    /// dropped, unless the pair has an environment that can make its runs differ.
    pub(in crate::rung::model) fn sampled_inputs(
        &self,
        count: usize,
    ) -> impl Iterator<Item = Input> {
        let specials = self.special_values();
        let mut rng = Rng::with_seed(count as u64);
        let add_specials = move |mut input: Input| {
            let chosen_lane = rng.usize(..input.len().max(1));
            for (lane, allowed) in specials.iter().enumerate() {
                if !allowed.is_empty() && (lane == chosen_lane || rng.u8(..8) == 0) {
                    input[lane] = allowed[rng.usize(..allowed.len())].clone();
                }
            }
            input
        };
        let with_specials = plain_inputs(self.pair).take(count / 4).map(add_specials);
        let has_environment = self.objects.is_some();
        let mut seen = FxHashSet::default();
        plain_inputs(self.pair)
            .take(count)
            .chain(with_specials)
            .filter(move |input| has_environment || seen.insert(input.clone()))
    }
}
