//! `memory(...)`. See the LangRef, "Function Attributes" (`LangRef.html#fnattrs`).
//!
//! It says which locations a function may read and write. A pointer with a tag is `argmem`, and any
//! other is the default location, or `errnomem` too if it points to `errno`. `inaccessiblemem` is
//! touched only by callees and allocators. Local objects and read-only objects are exempt.
//!
//! A forbidden write is undefined behaviour. A forbidden read gives poison, unless the function has
//! written that byte already.

use super::claims::CallClaims;
use crate::ir::{CallAttributes, ERRNO_OBJECT, FnAttributes, Pointer, Reason, Usage};
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::memory::is_local;

/// `argmem` is left to `readonly`, which looks at each argument.
pub(super) fn violated_by_callee(call: &CallClaims<'_>) -> Option<Reason> {
    let no_writes = FnAttributes::WRITES_NO_OTHER
        | FnAttributes::WRITES_NO_INACCESSIBLE
        | FnAttributes::WRITES_NO_ERRNO;
    let no_reads = FnAttributes::READS_NO_OTHER
        | FnAttributes::READS_NO_INACCESSIBLE
        | FnAttributes::READS_NO_ERRNO;
    if call.added.intersects(no_writes) {
        Some(Reason::Explained(
            "memory",
            "the callee writes where this rules it out",
        ))
    } else if call.added.intersects(no_reads) {
        Some(Reason::Explained(
            "memory",
            "the callee reads where this rules it out",
        ))
    } else {
        None
    }
}

impl Interpreter<'_> {
    /// Whether the function's `memory(...)` forbids a read, or if `writes` a write, through
    /// `pointer`.
    pub(super) fn memory_forbids(&self, pointer: Pointer, writes: bool) -> bool {
        let no_reads = if pointer.tag != 0 {
            FnAttributes::READS_NO_ARGUMENT
        } else if pointer.object == ERRNO_OBJECT {
            FnAttributes::READS_NO_OTHER | FnAttributes::READS_NO_ERRNO
        } else {
            FnAttributes::READS_NO_OTHER
        };
        // The flag for writes to a location is the bit above the one for reads.
        let no_access = FnAttributes::from_bits_truncate(no_reads.bits() << u32::from(writes));
        self.function.fn_attributes.contains(no_access)
            && !is_local(pointer.object)
            && self.env().is_writable(pointer.object)
    }

    pub(super) fn check_memory_allows_write(&mut self, pointer: Pointer) -> Result<(), Halt> {
        if self.memory_forbids(pointer, true) {
            return Err(self.undefined(Reason::Explained(
                "memory",
                "the function may not write there",
            )));
        }
        Ok(())
    }

    /// `free` reads and writes both its argument and the allocator's `inaccessiblemem`.
    pub(super) fn memory_forbids_free(&self, pointer: Pointer) -> bool {
        let no_inaccessible =
            FnAttributes::READS_NO_INACCESSIBLE | FnAttributes::WRITES_NO_INACCESSIBLE;
        self.function.fn_attributes.intersects(no_inaccessible)
            || self.memory_forbids(pointer, false)
            || self.memory_forbids(pointer, true)
    }

    /// The parameter attributes that the function's `memory(...)` implies for a callee that is
    /// given `pointer`.
    pub(super) fn usage_implied_by_memory(&self, pointer: Pointer) -> Usage {
        let mut usage = Usage::empty();
        usage.set(Usage::NO_READ, self.memory_forbids(pointer, false));
        usage.set(Usage::NO_WRITE, self.memory_forbids(pointer, true));
        usage
    }

    /// Whether the callee may access a location other than `argmem` that this function may not.
    pub(super) fn callee_exceeds_memory(&self, facts: &CallAttributes) -> bool {
        let argmem = FnAttributes::READS_NO_ARGUMENT | FnAttributes::WRITES_NO_ARGUMENT;
        let required = self.function.fn_attributes & (FnAttributes::MEMORY - argmem);
        !facts.fn_attributes.contains(required)
    }

    /// Whether the callee may make an access through `pointer` that this function may not.
    pub(super) fn argument_exceeds_memory(&self, pointer: Pointer, callee_usage: Usage) -> bool {
        !callee_usage.contains(Usage::NO_READ) && self.memory_forbids(pointer, false)
            || !callee_usage.contains(Usage::NO_WRITE) && self.memory_forbids(pointer, true)
    }
}
