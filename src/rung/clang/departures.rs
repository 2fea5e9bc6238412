//! The places where clang's code is known to depart from the LangRef even at -O0. FINDINGS.md shows each.

use crate::ir::{Definition, Flag, Function, Op, Scalar, ValueId};

/// Why a wrong result from this function at -O0 is LLVM's fault, and so no conflict.
pub fn known_departure(function: &Function) -> Option<&'static str> {
    let is_least_word = |id: ValueId| {
        function.width(id) == 64 && function.values[id].definition == Definition::Constant(vec![Scalar::from(1 << 63)])
    };
    let divides_by_it = |id: ValueId| {
        matches!(&function.values[id].definition, Definition::Compute(own)
            if own.op == Op::SDiv && own.flags.has(Flag::Exact) && is_least_word(own.operands[1]))
    };
    function.instructions().any(divides_by_it).then_some("it takes `sdiv exact` by the least i64 for a shift")
}
