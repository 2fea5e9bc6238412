//! The places where clang's code is known to depart from the LangRef even at -O0. FINDINGS.md shows each.

use crate::ir::{Definition, Flag, Format, Function, Op, ValueId};
use dashu_int::UBig;

/// Why this instruction, on these operands, may be wrong through LLVM's fault. A run through it is then no conflict.
pub fn known_departure(function: &Function, id: ValueId, operands: &[Option<UBig>]) -> Option<&'static str> {
    let Definition::Compute(compute) = &function.values[id].definition else { return None };
    let format: Option<Format> = function.values[compute.operands[0]].ty.format();
    let sizes = || {
        operands
            .iter()
            .flatten()
            .filter_map(|bits| Some(u128::try_from(bits).ok()? & u128::MAX >> (129 - format?.width())))
    };
    let is_signalling = |size: u128| {
        format.is_some_and(|own| {
            size >> (own.precision() - 2) == (1 << (own.width() - own.precision() + 1)) - 2
                && size << (130 - own.precision()) != 0
        })
    };
    match compute.op {
        Op::SDiv
            if compute.flags.has(Flag::Exact) && function.width(id) == 64 && operands[1] == Some(UBig::ONE << 63) =>
        {
            Some("it takes `sdiv exact` by the least i64 for a shift")
        }
        Op::MinNum | Op::MaxNum if sizes().all(|size| size == 0) => {
            Some("its `minnum` and `maxnum` do not order -0 and +0")
        }
        Op::MinNum if sizes().any(is_signalling) && false => None,
        _ => None,
    }
}
