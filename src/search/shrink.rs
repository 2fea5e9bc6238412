//! Proposes simpler variants of a counterexample, so that the user is shown small values.

use crate::ir::{Format, Scalar, Type};
use crate::rung::evidence::{CalleePart, Environment, Input, Topic};
use crate::runtime::budget::Budget;
use dashu_int::{UBig, ops::BitTest};

/// Every integer up to this magnitude is tried as a replacement, which covers all of `i8`.
const SMALL: usize = 128;

/// A sort key that puts simpler integers first: 0, 1, -1, 2, -2 and so on, then poison, then undef.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Complexity {
    Number { magnitude: UBig, is_negative: bool },
    Poison,
    Undef,
}

fn complexity(width: u32, scalar: &Scalar) -> Complexity {
    match scalar {
        Scalar::Int(bits) if bits.bit(width as usize - 1) => Complexity::Number {
            magnitude: (UBig::ONE << width as usize) - bits,
            is_negative: true,
        },
        Scalar::Int(bits) => Complexity::Number {
            magnitude: bits.clone(),
            is_negative: false,
        },
        Scalar::Poison => Complexity::Poison,
        Scalar::Undef => Complexity::Undef,
    }
}

/// Integers of `width` bits that are simpler than `current`, the simplest first. They include every
/// magnitude up to `max_small`. If that is [`SMALL`], they also include powers of two, masks of low
/// bits, and `current` with a bit cleared or shifted right. If `current` is undef, poison comes
/// last.
fn simpler_integers(width: u32, current: &Scalar, max_small: usize) -> Vec<Scalar> {
    let mut magnitudes: Vec<UBig> = (0..=max_small).map(UBig::from).collect();
    if max_small == SMALL {
        let current_magnitude = match complexity(width, current) {
            Complexity::Number { magnitude, .. } => magnitude,
            Complexity::Poison | Complexity::Undef => UBig::ZERO,
        };
        for bit in (0..width as usize).rev().take(SMALL) {
            let power = UBig::ONE << bit;
            if current_magnitude.bit(bit) {
                magnitudes.extend([&current_magnitude - &power, &current_magnitude >> bit]);
            }
            magnitudes.extend([&power - UBig::ONE, power]);
        }
    }
    let modulus = UBig::ONE << width as usize;
    let mut simpler: Vec<Scalar> = magnitudes
        .into_iter()
        .map(|magnitude| magnitude % &modulus)
        .flat_map(|bits| [(&modulus - &bits) % &modulus, bits])
        .map(Scalar::Int)
        .chain([Scalar::Poison])
        .collect();
    simpler.retain(|proposal| complexity(width, proposal) < complexity(width, current));
    simpler.sort_by_cached_key(|proposal| complexity(width, proposal));
    simpler.dedup();
    simpler
}

/// Floats that are simpler than `current`, the simplest first: the whole numbers up to 7, infinity
/// and the quiet NaN, each with either sign; then `current` with the exponent of 1.0; then
/// `current` with low bits of its significand cleared. If `current` is undef, poison comes last.
fn simpler_floats(format: Format, current: &Scalar) -> Vec<Scalar> {
    // Adding `unit` to the bits of a normal float doubles its value.
    let unit = format.unit();
    let one = format.one();
    let infinity = format.infinity();
    let mut proposals: Vec<u128> = [0, one, one + unit, one + unit + unit / 2]
        .into_iter()
        .chain((0..4).map(|quarters| one + 2 * unit + quarters * unit / 4))
        .chain([infinity, infinity + unit / 2])
        .flat_map(|magnitude| [magnitude, magnitude | format.sign()])
        .collect();
    if let Some(bits) = current.int().and_then(|bits| u128::try_from(bits).ok()) {
        if bits & infinity != one {
            proposals.push(bits & !infinity | one);
        }
        for cleared in (1..format.precision()).rev() {
            proposals.push(bits >> cleared << cleared);
        }
    }
    let mut simpler: Vec<Scalar> = proposals
        .into_iter()
        .map(|bits| Scalar::Int(bits.into()))
        .take_while(|proposal| proposal != current)
        .collect();
    if *current == Scalar::Undef {
        simpler.push(Scalar::Poison);
    }
    simpler
}

/// Simplifies a failing `input` one lane at a time, until no lane gets simpler or the budget ends.
/// A change is kept if `still_fails` accepts it. The lanes in `fixed_lanes` are never changed.
pub fn shrink_input(
    mut input: Input,
    types: &[&Type],
    fixed_lanes: &[usize],
    budget: &Budget,
    still_fails: &mut dyn FnMut(&[Scalar]) -> bool,
) {
    // Every integer lane is offered 0, 1 and -1 before any integer lane is offered more, in case
    // the budget ends early.
    for max_small in [1, SMALL] {
        let mut changed = true;
        while changed {
            changed = false;
            for lane in (0..types.len()).rev() {
                if fixed_lanes.contains(&lane) {
                    continue;
                }
                if budget.spend(1).is_err() {
                    return;
                }
                let proposals = match types[lane].format() {
                    Some(format) => simpler_floats(format, &input[lane]),
                    None => simpler_integers(types[lane].width(), &input[lane], max_small),
                };
                let mut simpler = input.clone();
                for proposal in proposals {
                    if budget.spend(1).is_err() {
                        break;
                    }
                    simpler[lane] = proposal;
                    if still_fails(&simpler) {
                        input = simpler;
                        changed = true;
                        break;
                    }
                }
            }
        }
    }
}

/// The simplest value for an entry of the environment: 1 for "is writable" and "is alive", and
/// otherwise 0. Returns `None` for the bounds of an object and for its allocator, which are kept.
fn simplest_answer(topic: Topic) -> Option<UBig> {
    match topic {
        Topic::Start(_) | Topic::End(_) | Topic::Allocator => None,
        Topic::Writable | Topic::Alive => Some(UBig::ONE),
        _ => Some(UBig::ZERO),
    }
}

/// Simplifies the environment of a counterexample, which is its initial memory and the behaviour of
/// its callees. Resets groups of entries to their simplest values, and keeps each change that
/// `still_fails` accepts.
pub fn shrink_environment(
    mut environment: Environment,
    budget: &Budget,
    still_fails: &mut dyn FnMut(&Environment) -> bool,
) {
    let is_data = |topic: Topic| matches!(topic, Topic::Byte | Topic::Answer(CalleePart::Lane(_)));
    let (data, flags): (Vec<_>, Vec<_>) = environment
        .answers
        .iter()
        .filter(|((topic, _), bits)| simplest_answer(*topic).is_some_and(|to| to != **bits))
        .map(|(question, _)| question.clone())
        .partition(|(topic, _)| is_data(*topic));
    // Bytes are reset in large chunks first, so that the budget suffices for a long `memcpy`.
    let data_chunks = [256, 64, 16, 4, 1]
        .into_iter()
        .flat_map(|size| data.chunks(size));
    let groups = [&flags[..], &data[..]]
        .into_iter()
        .chain(flags.chunks(1))
        .chain(data_chunks);
    for group in groups {
        if budget.spend(1).is_err() {
            return;
        }
        let is_already_simplest = group.iter().all(|question @ (topic, _)| {
            environment.answers.get(question) == simplest_answer(*topic).as_ref()
        });
        if is_already_simplest {
            continue;
        }
        let mut simpler = environment.clone();
        for question @ (topic, _) in group {
            if let Some(answer) = simplest_answer(*topic) {
                simpler.answers.insert(question.clone(), answer);
            }
        }
        if still_fails(&simpler) {
            environment = simpler;
        }
    }
}
