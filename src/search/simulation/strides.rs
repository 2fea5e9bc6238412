//! Guesses how many iterations of each loop make one step, from how fast their addresses and their
//! induction variables move.

use super::exploration::Exploration;
use crate::rung::smt::simulation::{AccessKind, Simulator};
use crate::solver::words::{Word, gcd};
use indexmap::IndexMap;

const MAX_STRIDE: u128 = 256;
const MAX_GUESSES: usize = 3;

// The weight of a vote for two strides, by what suggests them.
const BY_ADDRESS: u32 = 6;
const BY_COUNTER_WITH_SAME_START: u32 = 4;
const BY_BYTES_WRITTEN: u32 = 3;
const BY_COUNTER: u32 = 2;

/// How far each address moves in one iteration, on a sample, by its provenance.
fn address_speeds(simulator: &mut Simulator<'_>, exploration: &Exploration) -> Vec<(Word, u128)> {
    let words = &mut simulator.words;
    let mut advance = exploration.substitution(|it| {
        it.step
            .map_or(it.at_head.bits, |step| words.add(it.at_head.bits, step))
    });
    let mut speeds = Vec::new();
    for access in &exploration.accesses {
        let address = access.location.address;
        let moved = advance.apply(&mut simulator.words, address);
        let distance = simulator.words.subtract(moved, address);
        let speed = (
            access.location.provenance,
            simulator
                .samples
                .small_value(&simulator.words, distance)
                .unsigned_abs(),
        );
        if !speeds.contains(&speed) {
            speeds.push(speed);
        }
    }
    speeds
}

fn bytes_written(simulator: &Simulator<'_>, exploration: &Exploration) -> u128 {
    let writes = exploration
        .accesses
        .iter()
        .filter(|it| it.kind == AccessKind::Write);
    writes
        .filter_map(|it| simulator.constant_size(it.location))
        .map(u128::from)
        .sum()
}

/// The strides of the source and of the target, the likeliest first.
pub fn guess(simulator: &mut Simulator<'_>, explorations: [&Exploration; 2]) -> Vec<[u32; 2]> {
    // A back end rewrites the counters of a loop, and neither unrolls nor vectorises it.
    let is_machine_code = simulator.pair.is_machine_code();
    let mut votes = IndexMap::from([([1, 1], if is_machine_code { BY_ADDRESS } else { 1 })]);
    let mut vote = |source: u128, target: u128, weight: u32| {
        let common = gcd(source, target).max(1);
        let strides = [target / common, source / common];
        if strides.contains(&1) && strides.iter().all(|it| (1..=MAX_STRIDE).contains(it)) {
            *votes.entry(strides.map(|it| it as u32)).or_default() += weight;
        }
    };
    let [source, target] = explorations.map(|it| address_speeds(simulator, it));
    for (provenance, speed) in target {
        source
            .iter()
            .filter(|(src_provenance, _)| *src_provenance == provenance || is_machine_code)
            .for_each(|(_, src_speed)| vote(*src_speed, speed, BY_ADDRESS));
    }
    let [source, target] = explorations.map(|exploration| {
        let scalars = exploration.carried.iter().filter(|it| it.slot.lane == 0);
        let mut value = |word: Word| simulator.samples.small_value(&simulator.words, word);
        Vec::from_iter(
            scalars.filter_map(|it| Some((value(it.step?).unsigned_abs(), value(it.entry.bits)))),
        )
    });
    for (speed, start) in target {
        source.iter().for_each(|(src_speed, src_start)| {
            vote(
                *src_speed,
                speed,
                if start == *src_start {
                    BY_COUNTER_WITH_SAME_START
                } else {
                    BY_COUNTER
                },
            )
        });
    }
    let [source, target] = explorations.map(|it| bytes_written(simulator, it));
    vote(source, target, BY_BYTES_WRITTEN);
    votes.sort_by(|_, first, _, second| second.cmp(first));
    let best = votes[0];
    votes
        .into_iter()
        .filter(|(_, count)| 3 * count > best)
        .map(|(strides, _)| strides)
        .take(MAX_GUESSES)
        .collect()
}
