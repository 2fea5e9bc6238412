//! The operations that clang is known to compile contrary to the LangRef, even at -O0. FINDINGS.md
//! has an example of each.
//!
//! If compiled code disagrees with the model on a run through one of them, that is no conflict.

use crate::ir::{Compute, Definition, Flag, Format, Function, Op, Type, VectorOp};
use crate::rung::evidence::Executed;
use dashu_int::{UBig, ops::BitTest};

/// Why LLVM may miscompile an instruction on the operands that it had in this run.
pub fn known_miscompilation(function: &Function, run: &Executed) -> Option<&'static str> {
    let value = &function.values[run.id];
    let ty = &value.ty;
    if has_signalling_nan(ty, &run.result, Format::BFloat) {
        return Some("it moves a `bfloat` as a `float`, which quiets a signalling NaN");
    }
    let fills_vector_registers = ty.is_vector() && ty.lane_count().is_power_of_two();
    if *ty == function.result
        && ty.lane_count() > 2
        && !fills_vector_registers
        && (has_signalling_nan(ty, &run.result, Format::Single)
            || has_signalling_nan(ty, &run.result, Format::Double))
    {
        return Some("it returns a third float in an x87 register, which quiets a signalling NaN");
    }
    match &value.definition {
        Definition::Compute(compute) => {
            let operand_ty = &function.values[compute.operands[0]].ty;
            departure_of_operation(compute, operand_ty, ty, run)
        }
        Definition::Vector(vector) if vector.op == VectorOp::ActiveLanes => {
            let operand_width = function.values[vector.operands[0]].ty.width();
            ((ty.lane_count() - 1).bit_len() > operand_width as usize).then_some(
                "its `llvm.get.active.lane.mask` numbers the lanes in the operands' type, where \
                 they wrap around",
            )
        }
        _ => None,
    }
}

/// `operand_ty` is the type of the first operand, and `ty` that of the result.
fn departure_of_operation(
    compute: &Compute,
    operand_ty: &Type,
    ty: &Type,
    run: &Executed,
) -> Option<&'static str> {
    let mut lane_inputs = (0..ty.lane_count()).map(|lane| inputs_of_lane(compute, run, lane));
    let is_one_odd_lane = operand_ty.is_vector()
        && operand_ty.lane_count() == 1
        && ![8, 16, 32, 64, 128].contains(&operand_ty.width());
    Some(match (compute.op, ty.format()) {
        (Op::SDiv, _)
            if compute.flags.has(Flag::Exact)
                && ty.width() == 64
                && run.operands[1].contains(&Some(UBig::ONE << 63)) =>
        {
            "it takes `sdiv exact` by the least i64 for a shift"
        }
        (Op::MinNum | Op::MaxNum, Some(format))
            if lane_inputs.any(|inputs| inputs.contains(&0) && inputs.contains(&format.sign())) =>
        {
            "its `minnum` and `maxnum` do not order -0 and +0"
        }
        (Op::Fma | Op::FMulAdd, Some(Format::BFloat))
            if lane_inputs.any(|inputs| is_bfloat_tie(&inputs)) =>
        {
            "it computes `fma` of `bfloat` as a `float`, and so rounds twice"
        }
        (Op::FPExt, Some(Format::Quad))
            if ty.is_vector() && operand_ty.format() == Some(Format::BFloat) =>
        {
            "its `fpext` of a vector of `bfloat` to `fp128` gives garbage"
        }
        (Op::FrExp, _) if operand_ty.is_vector() && !operand_ty.lane_count().is_multiple_of(4) => {
            "its `llvm.frexp` of a vector that it must widen gives garbage"
        }
        (Op::UMulFixSat, _)
            if ty.width() > 64
                && run.operands[2].first().and_then(bits) > Some(ty.width() as u128 / 2) =>
        {
            "its `umul.fix.sat` past 64 bits saturates too early where the scale is over half the \
             width"
        }
        (op, _) if is_one_odd_lane && depends_on_high_bits(op) => {
            "it takes the bits above a vector of one lane of an odd width for part of the number"
        }
        _ => return None,
    })
}

/// The bits of a lane, unless it is poison or they do not fit.
fn bits(lane: &Option<UBig>) -> Option<u128> {
    lane.as_ref()?.try_into().ok()
}

/// The operand lanes that one lane of the result is computed from. For a reduction, that is all.
fn inputs_of_lane(compute: &Compute, run: &Executed, lane: usize) -> Vec<u128> {
    let operands = run.operands.iter();
    if compute.mode.reduces() {
        operands.flatten().filter_map(bits).collect()
    } else {
        operands
            .filter_map(|operand| bits(operand.get(lane)?))
            .collect()
    }
}

/// Whether a value of the type `ty` has a lane of this format that is a signalling NaN.
fn has_signalling_nan(ty: &Type, lanes: &[Option<UBig>], format: Format) -> bool {
    let signalling = format.infinity() + 1..format.infinity() + format.unit() / 2;
    ty.scalars()
        .into_iter()
        .zip(lanes)
        .filter(|(ty, _)| ty.format() == Some(format))
        .filter_map(|(_, lane)| bits(lane))
        .any(|bits| signalling.contains(&(bits & !format.sign())))
}

/// Whether the `fma` of three `bfloat`s, computed as a `float`, lies halfway between two `bfloat`s.
fn is_bfloat_tie(operands: &[u128]) -> bool {
    let as_float = |index: usize| f32::from_bits((*operands.get(index).unwrap_or(&0) as u32) << 16);
    as_float(0).mul_add(as_float(1), as_float(2)).to_bits() as u16 == 0x8000
}

/// Whether an operation goes wrong in a wider register whose high bits hold garbage.
fn depends_on_high_bits(op: Op) -> bool {
    use Op::*;
    let is_signed = matches!(op, SAddSat | SSubSat | SMax | SMin | Abs | SCmp);
    is_signed || matches!(op, UDiv | SDiv | URem | SRem | FunnelLeft | FunnelRight)
}
