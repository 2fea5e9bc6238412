//! Adds to a call that stays in the source what C says of its arguments and its result. LLVM states
//! the same as attributes, which the target's call may then have.

use super::names::is_in;
use crate::ir::{Call, FactOrigin, Function, Usage, ValueId};

/// The arguments through which a function is sure to access a byte.
fn accessed_arguments(function: &Function, call: &Call, name: &str) -> &'static [usize] {
    let is_nonzero = |at: usize| {
        call.arguments()
            .get(at)
            .and_then(|id| function.literal(*id))
            .is_some_and(|it| it != 0)
    };
    match name {
        "snprintf" | "vsnprintf" if is_nonzero(1) => &[0, 2],
        "snprintf" | "vsnprintf" => &[2],
        "strncpy" | "stpncpy" | "strncat" | "strlcpy" if is_nonzero(2) => &[0, 1],
        "memrchr" if is_nonzero(2) => &[0],
        "fprintf" | "strlcpy" => &[1],
        _ if is_in("sprintf vsprintf strcat strstr", name) => &[0, 1],
        _ if is_in(
            "printf puts fputs strrchr strncat strdup strspn strcspn strpbrk",
            name,
        ) =>
        {
            &[0]
        }
        _ => &[],
    }
}

/// `name` is that of the library function, if the call is of one.
pub fn add(function: &mut Function, id: ValueId, name: Option<&str>) {
    let mut call = function.call_at(id).clone();
    let is_pointer = |id: &ValueId| {
        function.values[*id].ty.is_scalar()
            && function.values[*id]
                .ty
                .space()
                .is_some_and(|it| !function.platform.has_valid_null(it))
    };
    if let Some(name) = name {
        for &at in accessed_arguments(function, &call, name) {
            if call.arguments().get(at).is_some_and(is_pointer) {
                let attributes = &mut call.site.arguments[at];
                (attributes.noundef, attributes.pointer.nonnull) = (true, true);
                attributes.pointer.dereferenceable = attributes.pointer.dereferenceable.max(1);
            }
        }
        // Only the end pointer could keep the string.
        if is_in(
            "strtol strtoll strtoul strtoull strtod strtof strtold",
            name,
        ) && let [string, end, ..] = call.arguments()
            && is_pointer(string)
            && is_pointer(end)
            && function.literal(*end) == Some(0)
        {
            call.site.arguments[0].pointer.usage |= Usage::CAPTURES_NONE;
        }
    }
    if call != *function.call_at(id) {
        function.fact_origins.insert(FactOrigin::LibraryTable);
    }
    if let Some(size) = allocated_size(function, &call).filter(|_| is_pointer(&id)) {
        let result = &mut call.site.result.pointer;
        result.dereferenceable_or_null = result.dereferenceable_or_null.max(size);
    }
    function.values[id].definition = crate::ir::Definition::Call(call);
}

/// The bytes that `allocsize` gives the result, if they are a constant.
fn allocated_size(function: &Function, call: &Call) -> Option<u64> {
    let declared = function
        .called(call)
        .into_iter()
        .flat_map(|(_, it)| &it.allocator);
    let packed = call
        .site
        .allocator
        .iter()
        .chain(declared)
        .find_map(|it| it.strip_prefix("allocsize(0x")?.strip_suffix(')'))?;
    // LLVM packs the positions of the size and of the count, which is all ones if there is none.
    let packed = u64::from_str_radix(packed, 16).ok()?;
    let argument = |at: u32| function.literal(*call.arguments().get(at as usize)?);
    let count = if packed as u32 == u32::MAX {
        1
    } else {
        argument(packed as u32)?
    };
    argument((packed >> 32) as u32)?
        .checked_mul(count)
        .filter(|size| *size <= i64::MAX as u64)
}
