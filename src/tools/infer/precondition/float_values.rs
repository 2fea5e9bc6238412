//! The floats that a sample of cases is drawn from.

use crate::ir::Format;
use crate::tools::infer::formula::{Float, bias};
use fastrand::Rng;

/// A value of each class, the classes that most conditions speak of first, each with either sign.
pub fn principal(format: Format) -> Vec<Float> {
    let (unit, infinity) = (format.unit(), format.infinity());
    let of = |bits: u128| Float::of(format, bits);
    let magnitudes = [
        of(0),
        of(format.one()),
        of(infinity),
        of(infinity | (unit / 2)),
        Float::normal(format, 1, unit / 4),
        of(1),
        Float::normal(format, bias(format), unit - 1),
        of(infinity | (unit / 4)),
    ];
    magnitudes
        .into_iter()
        .flat_map(|it| [it, it.negated()])
        .collect()
}

/// A value that is often one of `known`, or next to one.
pub fn draw(format: Format, known: &[Float], rng: &mut Rng) -> Float {
    let (unit, most) = (format.unit(), bias(format));
    let related = rng.choice(known).copied().unwrap_or(Float::of(format, 0));
    let beside = |step: i64| Float {
        packed: related.absolute().packed.saturating_add_signed(step),
        format,
    };
    let drawn = match rng.u8(..10) {
        0 | 1 => rng.choice(principal(format)).unwrap_or(related),
        2 | 3 => related,
        4 if related.rank().is_some() => beside(if rng.bool() { 1 } else { -1 }),
        4 | 5 => Float::normal(format, rng.i32(-3..6), unit / 8 * rng.u128(..8)),
        6 => Float::normal(format, rng.i32(-3..12), rng.u128(..unit)),
        7 => Float::normal(
            format,
            [1 - most, 2 - most, most - 1, most][rng.usize(..4)],
            rng.u128(..unit),
        ),
        8 => Float::of(format, rng.u128(..unit)),
        _ => Float::normal(format, rng.i32(1 - most..=most), rng.u128(..unit)),
    };
    match (drawn.is_malformed(), rng.bool()) {
        (true, _) => related,
        (false, true) => drawn.negated(),
        (false, false) => drawn,
    }
}
