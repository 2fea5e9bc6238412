//! `align`, `nonnull`, `dereferenceable` and `dereferenceable_or_null`. See the LangRef, "Parameter
//! Attributes" (`LangRef.html#paramattrs`, `#attr-align`).
//!
//! A pointer that violates `align` or `nonnull` becomes poison. `dereferenceable(n)` is stronger:
//! it is undefined behaviour unless the pointer is well defined and `n` bytes can be read through
//! it. `byval` and `sret` imply the same for the size of their type. All are checked at the moment
//! when the pointer is passed or returned.

use crate::ir::{AddressSpace, Pointer, PointerAttributes, Reason};
use crate::rung::model::interpreter::{Halt, Interpreter, Value};

/// The most members of a value whose pointers are looked at.
const MOST_MEMBERS: usize = 1 << 12;

fn pointers(value: &Value, space: AddressSpace) -> Vec<Pointer> {
    let lanes = value.set.members().take(MOST_MEMBERS).flatten();
    lanes
        .flatten()
        .map(|bits| Pointer::of(&bits, space))
        .collect()
}

impl Interpreter<'_> {
    pub(super) fn apply_pointer_attributes(
        &mut self,
        mut value: Value,
        space: AddressSpace,
        attributes: &PointerAttributes,
    ) -> Result<Value, Halt> {
        if attributes.align > 1 {
            // This notes whether the answer depends on where the objects lie.
            for pointer in pointers(&value, space) {
                self.is_aligned(pointer, attributes.align);
            }
            value = self.poison_unless(
                value,
                Reason::Explained("align", "the pointer is not so aligned"),
                |bits| {
                    Pointer::of(bits, space)
                        .address
                        .is_multiple_of(attributes.align)
                },
            );
        }
        if attributes.nonnull {
            value = self.poison_unless(
                value,
                Reason::Explained("nonnull", "the pointer is null"),
                |bits| Pointer::of(bits, space).address != 0,
            );
        }
        self.check_dereferenceable(&value, space, attributes)?;
        Ok(value)
    }

    fn check_dereferenceable(
        &mut self,
        value: &Value,
        space: AddressSpace,
        attributes: &PointerAttributes,
    ) -> Result<(), Halt> {
        let pointee_size = attributes
            .pointee
            .as_ref()
            .map_or(0, |pointee| pointee.size);
        let size_if_null = attributes.dereferenceable.max(pointee_size);
        let size_if_nonnull = size_if_null.max(attributes.dereferenceable_or_null);
        if size_if_nonnull == 0 {
            return Ok(());
        }
        self.require_defined(
            value,
            Reason::Explained("dereferenceable", "the pointer is poison"),
            Reason::Explained("dereferenceable", "the pointer is undef"),
        )?;
        for pointer in pointers(value, space) {
            let size = if pointer.address == 0 {
                size_if_null
            } else {
                size_if_nonnull
            };
            if size == 0 {
                continue;
            }
            if self.fault(pointer, space, size, false).is_some() {
                return Err(self.undefined(Reason::Explained(
                    "dereferenceable",
                    "not all of those bytes can be read",
                )));
            }
            if attributes.writable {
                self.check_writable(pointer)?;
            }
        }
        Ok(())
    }
}
