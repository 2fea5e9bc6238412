//! Making and freeing objects: `alloca`, and the allocators of C and Rust.

use super::{Halt, Interpreter, Value};
use crate::ir::{Access, AddressSpace, Family, Pointer, Reason, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::model::memory::{Backing, Byte, Layout, NO_ALLOCATOR};
use crate::rung::model::run::AllocationAttempt;
use dashu_int::{UBig, ops::BitTest};

/// The size, if an object can be that large: less than half of the range of the index type.
fn possible_size(size: UBig, space: AddressSpace) -> Option<u64> {
    if size.bit_len() < space.index_bits as usize {
        size.try_into().ok()
    } else {
        None
    }
}

/// The number in [`Topic::Allocator`]. Rust must free an object with the alignment that it was
/// allocated with, so each alignment counts as a separate allocator.
fn allocator(family: Family, align: u64) -> u64 {
    match family {
        Family::C => 1,
        Family::Cpp => 3,
        Family::CppArray => 5,
        Family::Rust => align.wrapping_mul(2),
    }
}

/// The size and the alignment that Rust's allocator is told that an existing object has.
#[derive(Clone, Copy)]
struct StatedLayout<'n> {
    size: &'n UBig,
    align: &'n UBig,
}

impl Interpreter<'_> {
    /// Makes an object for an `alloca` or a `byval` parameter.
    pub(super) fn allocate_on_stack(
        &mut self,
        by: ValueId,
        layout: Layout,
        backing: Backing,
    ) -> Result<Pointer, Halt> {
        let heap = self.heap_mut();
        let object = heap.reserve(by).ok_or(Halt::CUT)?;
        Ok(heap.allocate(object, by, layout, NO_ALLOCATOR, backing))
    }

    pub(super) fn alloca(
        &mut self,
        id: ValueId,
        count: &Value,
        element_size: u64,
        align: u64,
    ) -> Result<Value, Halt> {
        let space = self.space_of(id);
        let Some(size) = possible_size(self.defined_number(count)? * element_size, space) else {
            return Err(self.undefined(Reason::Sentence("the block is too large")));
        };
        let pointer =
            self.allocate_on_stack(id, Layout { size, align }, Backing::Filled(Byte::Undef))?;
        if self.heap().local(id).starts_dead {
            self.heap_mut().set_lifetime(pointer.object, false);
        }
        Ok(Value::pointer(pointer, space))
    }

    fn defined_numbers(&mut self, values: &[Value]) -> Result<Vec<UBig>, Halt> {
        values
            .iter()
            .map(|value| self.defined_number(value))
            .collect()
    }

    /// `malloc` and its relatives. The operands are a count, the size of each element and an
    /// alignment. A `realloc` adds the old pointer and, in Rust, the old size.
    pub(super) fn allocate(
        &mut self,
        id: ValueId,
        family: Family,
        is_zeroed: bool,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let numbers = self.defined_numbers(operands)?;
        let object = self.heap_mut().reserve(id).ok_or(Halt::CUT)?;
        let space = self.space_of(id);
        let size = possible_size(&numbers[0] * &numbers[1], space);
        let align = u64::try_from(&numbers[2]).unwrap_or(0);
        let old = match numbers.get(3) {
            Some(bits) => {
                let stated = numbers.get(4).map(|size| StatedLayout {
                    size,
                    align: &numbers[2],
                });
                self.check_free(Pointer::of(bits, space), space, family, stated)?
            }
            None => None,
        };
        // The environment decides whether an allocation fails. One that only the source makes may
        // fail or succeed, whichever allows what the target does.
        let is_paired = self.heap().local(id).is_paired;
        let fails = if self.is_source() && !is_paired {
            self.oracle.choose(2) == 1
        } else {
            let fails = self.env().happens(Topic::Fails, &[object.into()], Some(8));
            self.history
                .effects
                .allocations
                .push(AllocationAttempt { object, fails });
            fails
        };
        // LLVM removes an allocation as if it had succeeded, however large it is.
        if !fails && size.is_none() && !is_paired {
            self.approximate_if_source();
        }
        let layout = match size {
            Some(size) if !fails && align.is_power_of_two() => Layout { size, align },
            _ => return Ok(Value::pointer(Pointer::default(), space)),
        };
        let backing = Backing::Filled(if is_zeroed {
            Byte::Data(0, 0)
        } else {
            Byte::Undef
        });
        let new = self
            .heap_mut()
            .allocate(object, id, layout, allocator(family, align), backing);
        if let Some(old) = old {
            let range = self.heap().extent(old.object, space);
            let bytes = self.read_bytes(old, layout.size.min(range.end - range.start))?;
            self.write_bytes(new, bytes)?;
            self.heap_mut().free(old.object);
        }
        Ok(Value::pointer(new, space))
    }

    /// The operands are the pointer and, in Rust, its size and its alignment.
    pub(super) fn free(
        &mut self,
        space: AddressSpace,
        family: Family,
        operands: &[Value],
    ) -> Result<(), Halt> {
        let numbers = self.defined_numbers(operands)?;
        let stated = match &numbers[..] {
            [_, size, align, ..] => Some(StatedLayout { size, align }),
            _ => None,
        };
        if let Some(pointer) =
            self.check_free(Pointer::of(&numbers[0], space), space, family, stated)?
        {
            self.heap_mut().free(pointer.object);
        }
        Ok(())
    }

    /// Checks that a pointer may be freed, and gives it back unless it is null, which only Rust
    /// does not allow.
    fn check_free(
        &mut self,
        pointer: Pointer,
        space: AddressSpace,
        family: Family,
        stated: Option<StatedLayout<'_>>,
    ) -> Result<Option<Pointer>, Halt> {
        if family != Family::Rust && pointer.address == 0 {
            // LLVM takes it to free the object that the pointer is based on, wherever it points.
            if pointer.object != 0 {
                self.approximate();
            }
            return Ok(None);
        }
        let range = self.heap().extent(pointer.object, space);
        let object = self.heap().object(pointer.object);
        let align = stated.map_or(1, |stated| stated.align.try_into().unwrap_or(0));
        let is_same_allocator =
            object.allocator(self.env()) == allocator(family, align) && align != 0;
        if !object.is_alive()
            || !is_same_allocator
            || pointer.address != range.start
            || stated.is_some_and(|stated| *stated.size != (range.end - range.start).into())
        {
            self.approximate_if_guessed(pointer);
            return Err(self.undefined(Reason::Sentence(
                "the pointer is not the start of a live block of this allocator",
            )));
        }
        self.check_permission_to_free(pointer)?;
        // Freeing an object counts as a write to all of it.
        if self.env().is_writable(pointer.object) {
            self.check_access(
                pointer,
                space,
                range.end - range.start,
                &Access::aligned(1),
                true,
            )?;
        } else {
            self.approximate();
        }
        Ok(Some(pointer))
    }
}
