//! Makes a failing input simpler, one lane at a time.

use crate::ir::{Format, Scalar, Type};
use crate::rung::evidence::{Candidate, Environment, Part, Topic};
use crate::runtime::budget::Budget;
use dashu_int::{UBig, ops::BitTest};

/// Every value up to this size is tried, which is all of them for eight bits.
const SMALL: usize = 128;

/// Less is simpler: 0, 1, -1, 2, -2 and so on, then poison, then undef.
fn complexity(width: u32, scalar: &Scalar) -> (u8, UBig, bool) {
    match scalar {
        Scalar::Int(bits) if bits.bit(width as usize - 1) => {
            (0, (UBig::ONE << width as usize) - bits, true)
        }
        Scalar::Int(bits) => (0, bits.clone(), false),
        Scalar::Poison => (1, UBig::ZERO, false),
        Scalar::Undef => (2, UBig::ZERO, false),
    }
}

fn proposals(width: u32, current: &Scalar, sizes: usize) -> Vec<Scalar> {
    let modulus = UBig::ONE << width as usize;
    let (_, size, _) = complexity(width, current);
    let mut magnitudes: Vec<UBig> = (0..=sizes).map(UBig::from).collect();
    if sizes == SMALL {
        let positions = || (0..width as usize).rev().take(SMALL);
        magnitudes
            .extend(positions().flat_map(|at| [UBig::ONE << at, (UBig::ONE << at) - UBig::ONE]));
        magnitudes.extend(
            positions()
                .filter(|at| size.bit(*at))
                .flat_map(|at| [&size - (UBig::ONE << at), &size >> at]),
        );
    }
    let both_signs = magnitudes
        .into_iter()
        .map(|bits| bits % &modulus)
        .flat_map(|bits| [(&modulus - &bits) % &modulus, bits]);
    let mut simpler: Vec<Scalar> = both_signs
        .map(Scalar::Int)
        .chain([Scalar::Poison])
        .collect();
    simpler.retain(|other| complexity(width, other) < complexity(width, current));
    simpler.sort_by_cached_key(|other| complexity(width, other));
    simpler.dedup();
    simpler
}

/// The whole numbers up to seven, infinity and the plain NaN, each with either sign; then the same float with its
/// exponent at zero, and with fewer digits.
fn simpler_floats(format: Format, current: &Scalar) -> Vec<Scalar> {
    let (unit, sign) = (format.unit(), format.sign());
    let (infinity, one): (u128, u128) = (format.infinity(), format.one());
    let plain = [0, one, one + unit, one + unit + unit / 2]
        .into_iter()
        .chain((0..4).map(|quarters| one + 2 * unit + quarters * unit / 4))
        .chain([infinity, infinity + unit / 2])
        .flat_map(|size| [size, size | sign]);
    let bits: Option<u128> = current.int().and_then(|own| own.try_into().ok());
    let shorter = bits.into_iter().flat_map(|bits| {
        (1..format.precision())
            .rev()
            .map(move |dropped| bits >> dropped << dropped)
    });
    let near_one = bits
        .filter(|own| own & infinity != one)
        .map(|own| own & !infinity | one);
    let all = plain
        .chain(near_one)
        .chain(shorter)
        .map(|own| Scalar::Int(own.into()))
        .chain([Scalar::Poison]);
    all.take_while(|own| own != current)
        .filter(|own| *own != Scalar::Poison || *current == Scalar::Undef)
        .collect()
}

/// `fails` gives the lead for an input that still fails. The lanes of `skipped` are left as they are.
pub fn shrink(
    mut candidate: Candidate,
    types: &[&Type],
    skipped: &[usize],
    budget: &Budget,
    mut fails: impl FnMut(&[Scalar]) -> Option<Candidate>,
) -> Candidate {
    // The simplest values go first for every lane, in case the budget ends.
    for sizes in [1, SMALL] {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for lane in (0..types.len())
                .rev()
                .filter(|lane| !skipped.contains(lane))
            {
                if budget.spend(1).is_err() {
                    return candidate;
                }
                let mut input = candidate.input.clone();
                let affordable = types[lane]
                    .format()
                    .map_or_else(
                        || proposals(types[lane].width(), &input[lane], sizes),
                        |own| simpler_floats(own, &input[lane]),
                    )
                    .into_iter()
                    .take_while(|_| budget.spend(1).is_ok());
                if let Some(simpler) = { affordable }.find_map(|proposal| {
                    input[lane] = proposal;
                    fails(&input)
                }) {
                    (candidate, changed) = (simpler, true);
                }
            }
        }
    }
    candidate
}

/// Makes each answer of a world the plainest that it can be: first all of a kind at once, and then one by one.
pub fn shrink_world(
    mut environment: Environment,
    budget: &Budget,
    mut fails: impl FnMut(&Environment) -> bool,
) -> Environment {
    let plainest = |topic: Topic| match topic {
        Topic::Start(_) | Topic::End(_) | Topic::Allocator => None,
        Topic::Writable | Topic::Alive => Some(UBig::ONE),
        _ => Some(UBig::ZERO),
    };
    let is_value = |topic: Topic| matches!(topic, Topic::Byte | Topic::Answer(Part::Lane(_)));
    let odd = environment
        .answers
        .iter()
        .filter(|((topic, _), bits)| plainest(*topic).is_some_and(|own| own != **bits));
    let (values, flags): (Vec<_>, Vec<_>) = odd
        .map(|(question, _)| question.clone())
        .partition(|(topic, _)| is_value(*topic));
    // Large groups go first, so that the budget reaches the end of a long copy.
    let pieces = [256, 64, 16, 4, 1]
        .into_iter()
        .flat_map(|size| values.chunks(size));
    let groups = [&flags[..], &values[..]]
        .into_iter()
        .chain(flags.chunks(1))
        .chain(pieces);
    for group in groups.take_while(|_| budget.spend(1).is_ok()) {
        if group
            .iter()
            .all(|question| environment.answers.get(question) == plainest(question.0).as_ref())
        {
            continue;
        }
        let mut plainer = environment.clone();
        plainer.answers.extend(
            group
                .iter()
                .filter_map(|question| Some((question.clone(), plainest(question.0)?))),
        );
        if fails(&plainer) {
            environment = plainer;
        }
    }
    environment
}
