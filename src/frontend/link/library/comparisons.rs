//! Finds how much of the result of `strcmp`, `memcmp` and the like a function observes.
//!
//! C specifies only the sign, so the bodies choose a magnitude. A choice that no use can observe is
//! left out, which spares the rungs from trying it.

use crate::ir::{Call, Definition, Flags, Function, Op, ValueId};

/// What an `icmp` asks of a comparison's result.
#[derive(PartialEq)]
enum Test {
    IsZero,
    Sign,
}

/// Whether C specifies only the sign of a function's result, or only whether it is zero.
pub fn has_unspecified_magnitude(name: &str) -> bool {
    name.ends_with("cmp") || name.starts_with("is")
}

/// Whether the call or its callee limits the result to a range.
pub fn has_range(function: &Function, call: &Call) -> bool {
    call.site.result.range.is_some()
        || !call.site.ranges.is_empty()
        || function
            .called(call)
            .is_some_and(|(_, declaration)| declaration.result.range.is_some())
}

/// The helpers in `library.ll` whose choice of a result no use of the call `id` can observe.
pub fn unobservable_choices(
    function: &Function,
    id: ValueId,
    call: &Call,
) -> &'static [&'static str] {
    let tests: Vec<Test> = function
        .instructions()
        .filter_map(|user| test_of(function, user, id))
        .collect();
    if has_range(function, call) || tests.len() < function.use_counts()[id] {
        &[]
    } else if tests.contains(&Test::Sign) {
        &["..signed"]
    } else {
        &["..signed", "..nonzero"]
    }
}

/// `None` unless `user` tests the `i32` value `id` in a manner that ignores its magnitude.
fn test_of(function: &Function, user: ValueId, id: ValueId) -> Option<Test> {
    const MINUS_ONE: u64 = u32::MAX as u64;
    let Definition::Compute(compare) = &function.values[user].definition else {
        return None;
    };
    let bound = match compare.operands[..] {
        [tested, bound] if tested == id => function.literal(bound)?,
        _ => return None,
    };
    match (compare.op, bound) {
        (Op::Eq | Op::Ne, 0) if compare.flags == Flags::NONE => Some(Test::IsZero),
        // With `samesign`, the result is poison for a negative value.
        (Op::Eq | Op::Ne, 0) => Some(Test::Sign),
        (Op::Slt | Op::Sge, 0 | 1) | (Op::Sgt | Op::Sle, 0 | MINUS_ONE) => Some(Test::Sign),
        _ => None,
    }
}
