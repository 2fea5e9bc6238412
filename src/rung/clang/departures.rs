//! The places where clang's code is known to depart from the LangRef even at -O0. FINDINGS.md shows each.

use crate::ir::{Definition, Flag, Format, Function, Op, Type, VectorOp};
use crate::rung::evidence::Executed;
use dashu_int::{UBig, ops::BitTest};

/// The lanes that are floats of this format.
fn floats<'a>(
    ty: &'a Type,
    lanes: &'a [Option<UBig>],
    format: Format,
) -> impl Iterator<Item = u128> + 'a {
    let own = ty
        .scalars()
        .into_iter()
        .zip(lanes)
        .filter(move |(ty, _)| ty.format() == Some(format));
    own.filter_map(|(_, bits)| bits.as_ref()?.try_into().ok())
}

fn is_signalling(bits: u128, format: Format) -> bool {
    (format.infinity() + 1..format.infinity() + format.unit() / 2)
        .contains(&(bits & !format.sign()))
}

/// Whether a fused product and sum of `bfloat`s, as a `float`, lies halfway between two `bfloat`s.
fn ties_as_float(operands: &[u128]) -> bool {
    let [a, b, c] =
        [0, 1, 2].map(|at| f32::from_bits((operands.get(at).copied().unwrap_or(0) as u32) << 16));
    a.mul_add(b, c).to_bits() as u16 == 0x8000
}

/// Whether the operation would go wrong on a wider register that has garbage in the rest.
fn reads_high_bits(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        SAddSat
            | SSubSat
            | SMax
            | SMin
            | Abs
            | SCmp
            | UDiv
            | SDiv
            | URem
            | SRem
            | FunnelLeft
            | FunnelRight
    )
}

/// Why this instruction, as it was run, may be wrong through LLVM's fault. A run through it is then no conflict.
pub fn known_departure(function: &Function, run: &Executed) -> Option<&'static str> {
    let (ty, definition) = (
        &function.values[run.id].ty,
        &function.values[run.id].definition,
    );
    let types: Vec<&Type> = definition
        .operands()
        .into_iter()
        .map(|id| &function.values[id].ty)
        .collect();
    let gives_signal =
        |format: Format| floats(ty, &run.result, format).any(|bits| is_signalling(bits, format));
    if gives_signal(Format::BFloat) {
        return Some("it moves a `bfloat` as a `float`, which quiets a signalling NaN");
    }
    let fills_registers = ty.is_vector() && ty.lane_count().is_power_of_two();
    if *ty == function.result
        && ty.lane_count() > 2
        && !fills_registers
        && (gives_signal(Format::Single) || gives_signal(Format::Double))
    {
        return Some("it returns a third float in an x87 register, which quiets a signalling NaN");
    }
    let compute = match definition {
        Definition::Compute(compute) => compute,
        Definition::Vector(own)
            if own.op == VectorOp::ActiveLanes
                && (ty.lane_count() - 1).bit_len() > types[0].width() as usize =>
        {
            return Some(
                "its `llvm.get.active.lane.mask` numbers the lanes in the operands' type, where they wrap around",
            );
        }
        _ => return None,
    };
    // The operands that meet: those of one lane, or all of them in a reduction.
    let bits = |lane: &Option<UBig>| lane.as_ref().and_then(|own| u128::try_from(own).ok());
    let mut groups = (0..ty.lane_count()).map(|at| -> Vec<u128> {
        run.operands
            .iter()
            .flat_map(|own| {
                if compute.mode.reduces() {
                    own
                } else {
                    own.get(at..=at).unwrap_or(&[])
                }
            })
            .filter_map(bits)
            .collect()
    });
    let is_one_odd_lane = types[0].is_vector()
        && types[0].lane_count() == 1
        && ![8, 16, 32, 64, 128].contains(&types[0].width());
    match (compute.op, ty.format()) {
        (Op::SDiv, _)
            if compute.flags.has(Flag::Exact)
                && ty.width() == 64
                && run.operands[1].contains(&Some(UBig::ONE << 63)) =>
        {
            Some("it takes `sdiv exact` by the least i64 for a shift")
        }
        (Op::MinNum | Op::MaxNum, Some(format))
            if groups.any(|own| own.contains(&0) && own.contains(&format.sign())) =>
        {
            Some("its `minnum` and `maxnum` do not order -0 and +0")
        }
        (Op::Fma | Op::FMulAdd, Some(Format::BFloat)) if groups.any(|own| ties_as_float(&own)) => {
            Some("it computes `fma` of `bfloat` as a `float`, and so rounds twice")
        }
        (Op::FPExt, Some(Format::Quad))
            if ty.is_vector() && types[0].format() == Some(Format::BFloat) =>
        {
            Some("its `fpext` of a vector of `bfloat` to `fp128` gives garbage")
        }
        (Op::FrExp, _) if types[0].is_vector() && !types[0].lane_count().is_multiple_of(4) => {
            Some("its `llvm.frexp` of a vector that it must widen gives garbage")
        }
        (Op::UMulFixSat, _)
            if ty.width() > 64
                && run.operands[2].first().and_then(bits) > Some(ty.width() as u128 / 2) =>
        {
            Some(
                "its `umul.fix.sat` past 64 bits saturates too early where the scale is over half the width",
            )
        }
        (op, _) if is_one_odd_lane && reads_high_bits(op) => Some(
            "it takes the bits above a vector of one lane of an odd width for part of the number",
        ),
        _ => None,
    }
}
