//! The places where clang's code is known to depart from the LangRef even at -O0. FINDINGS.md shows each.

use crate::ir::{Definition, Flag, Format, Function, Op, Type, VectorOp};
use crate::verdict::Executed;
use dashu_int::{UBig, ops::BitTest};

/// The bits but for the sign, of each lane that is a float of this format.
fn sizes<'a>(ty: &'a Type, lanes: &'a [Option<UBig>], format: Format) -> impl Iterator<Item = u128> + 'a {
    let own = ty.scalars().into_iter().zip(lanes).filter(move |(ty, _)| ty.format() == Some(format));
    own.filter_map(move |(_, bits)| Some(u128::try_from(bits.as_ref()?).ok()? & u128::MAX >> (129 - format.width())))
}

fn is_signalling(size: u128, format: Format) -> bool {
    let (unit, sign): (u128, u128) = (1 << (format.precision() - 1), 1 << (format.width() - 1));
    (sign - unit + 1..sign - unit / 2).contains(&size)
}

/// Why this instruction, as it was run, may be wrong through LLVM's fault. A run through it is then no conflict.
pub fn known_departure(function: &Function, run: &Executed) -> Option<&'static str> {
    let (ty, definition) = (&function.values[run.id].ty, &function.values[run.id].definition);
    let types: Vec<&Type> = definition.operands().into_iter().map(|id| &function.values[id].ty).collect();
    let operands =
        |format: Format| types.iter().zip(&run.operands).flat_map(move |(ty, lanes)| sizes(ty, lanes, format));
    let gives_signal = |format: Format| sizes(ty, &run.result, format).any(|size| is_signalling(size, format));
    if gives_signal(Format::BFloat) || operands(Format::BFloat).any(|size| is_signalling(size, Format::BFloat)) {
        return Some("it moves a `bfloat` as a `float`, which quiets a signalling NaN");
    }
    if *ty == function.result && ty.lane_count() > 2 && (gives_signal(Format::Single) || gives_signal(Format::Double)) {
        return Some("it returns a third float in an x87 register, which quiets a signalling NaN");
    }
    let compute = match definition {
        Definition::Compute(compute) => compute,
        Definition::Vector(own)
            if own.op == VectorOp::ActiveLanes && (ty.lane_count() - 1).bit_len() > types[0].width() as usize =>
        {
            return Some(
                "its `llvm.get.active.lane.mask` numbers the lanes in the operands' type, where they wrap around",
            );
        }
        _ => return None,
    };
    let has_both_zeros = |format: Format| operands(format).filter(|size| *size == 0).count() > 1;
    match (compute.op, ty.format()) {
        (Op::SDiv, _)
            if compute.flags.has(Flag::Exact)
                && ty.width() == 64
                && run.operands[1].contains(&Some(UBig::ONE << 63)) =>
        {
            Some("it takes `sdiv exact` by the least i64 for a shift")
        }
        (Op::MinNum | Op::MaxNum, Some(format)) if has_both_zeros(format) => {
            Some("its `minnum` and `maxnum` do not order -0 and +0")
        }
        (Op::Fma | Op::FMulAdd, Some(Format::BFloat)) => {
            Some("it computes `fma` of `bfloat` as a `float`, and so rounds twice")
        }
        (Op::FPExt, Some(Format::Quad)) if ty.is_vector() && types[0].format() == Some(Format::BFloat) => {
            Some("its `fpext` of a vector of `bfloat` to `fp128` gives garbage")
        }
        (Op::SAddSat, _) if ty.is_vector() && ty.lane_count() == 1 && ty.width() < u8::BITS => {
            Some("its `llvm.sadd.sat` of a vector of one narrow lane does not saturate")
        }
        _ => None,
    }
}
