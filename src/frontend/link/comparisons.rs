//! The magnitude of what `strcmp` and its kin give, which C leaves open.

use crate::ir::{Call, Definition, Flags, Function, Op, ValueId};

/// The helpers of `library.ll` whose choice of a result no use of this call can see.
pub fn idle_choices(function: &Function, id: ValueId, call: &Call) -> &'static [&'static str] {
    let declared = function
        .called(call)
        .and_then(|(_, own)| own.result.range.as_ref());
    let has_range =
        declared.or(call.site.result.range.as_ref()).is_some() || !call.site.ranges.is_empty();
    let tests: Vec<bool> = function
        .instructions()
        .filter_map(|user| tests_for_zero(function, user, id))
        .collect();
    match (
        has_range || tests.len() < function.use_counts()[id],
        tests.contains(&false),
    ) {
        (true, _) => &[],
        (false, true) => &["..signed"],
        (false, false) => &["..signed", "..nonzero"],
    }
}

/// `None` unless `user` looks only at the sign of `id`, and else whether it only asks if that is zero.
fn tests_for_zero(function: &Function, user: ValueId, id: ValueId) -> Option<bool> {
    let Definition::Compute(own) = &function.values[user].definition else {
        return None;
    };
    let [_, bound] = <[ValueId; 2]>::try_from(&own.operands[..])
        .ok()
        .filter(|[tested, _]| *tested == id)?;
    const MINUS_ONE: u64 = u32::MAX as u64;
    match (own.op, function.literal(bound)?) {
        // `samesign` looks at the sign too.
        (Op::Eq | Op::Ne, 0) => Some(own.flags == Flags::NONE),
        (Op::Slt | Op::Sge, 0 | 1) | (Op::Sgt | Op::Sle, 0 | MINUS_ONE) => Some(false),
        _ => None,
    }
}
