//! The instructions that create and destroy objects: `alloca`, lifetime markers, and calls of heap
//! allocators.

use super::Memory;
use super::hooks::{Hooks, MemoryAccess};
use super::log::{Change, Chunk};
use super::pointer::Pointer;
use super::shared::{ALLOCATOR_BITS, LocalObject, Property};
use crate::ir::{Access, AddressSpace, ApproximationKind, Family, Local, Usage, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::smt::bitvector::{add_constant, at_most, equals_constant, resized};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::Value;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms, fold};

/// Returns `count * element_size` at the width of an address, and the condition that an object can
/// be that large.
fn allocation_size(
    terms: &mut Terms,
    count: Term,
    element_size: Term,
    space: AddressSpace,
) -> (Term, Term) {
    let width = space
        .bits
        .max(terms.width(count))
        .max(terms.width(element_size));
    let [count, element_size] = [count, element_size].map(|term| resized(terms, term, width));
    let is_one = |term: Term| terms.value(term).is_some_and(|value| value.is_one());
    let (size, overflows) = match (is_one(count), is_one(element_size)) {
        (true, _) => (element_size, FALSE),
        (_, true) => (count, FALSE),
        _ => (
            terms.binary(Operator::Mul, count, element_size),
            terms.binary(Operator::UMulOverflows, count, element_size),
        ),
    };
    let max_size = terms.constant(width, fold::ones(space.index_bits - 1));
    let conditions = [terms.not(overflows), at_most(terms, size, max_size)];
    (resized(terms, size, space.bits), terms.all(&conditions))
}

/// The number that identifies an allocator: an odd one for those of C and C++, and twice the
/// alignment for Rust's, whose objects must be freed with the alignment that they were allocated
/// with.
fn allocator_id(terms: &mut Terms, family: Family, align: Option<Term>) -> Term {
    match (
        family,
        align.map(|align| resized(terms, align, ALLOCATOR_BITS)),
    ) {
        (Family::Rust, Some(align)) => terms.binary(Operator::Add, align, align),
        (Family::Cpp, _) => terms.constant(ALLOCATOR_BITS, 3u8),
        (Family::CppArray, _) => terms.constant(ALLOCATOR_BITS, 5u8),
        _ => terms.constant(ALLOCATOR_BITS, 1u8),
    }
}

/// The size and the alignment that are passed to Rust's deallocator or reallocator. `check_free`
/// makes it undefined behaviour if the object was allocated with others.
#[derive(Clone, Copy)]
struct PassedLayout {
    size: Term,
    align: Term,
}

/// An object that `free` or `realloc` releases.
struct Freed {
    pointer: Pointer,
    /// The condition that something is freed at all. C's `free(NULL)` does nothing.
    happens: Term,
    size: Term,
}

impl Memory<'_, '_> {
    /// Describes the allocating instruction or `byval` parameter `id`, and returns the number of
    /// the next object that it creates.
    fn next_object(&mut self, id: ValueId) -> Result<(Local, u32), Failure> {
        let objects = self.options().objects;
        let local = objects.locals[self.values.side][&id];
        let count = self.state.allocation_counts.entry(id).or_default();
        let earlier = std::mem::replace(count, *count + 1);
        // The model numbers an instruction's objects by how often it has run, but `earlier` counts
        // how often it has been encoded. The two may differ in an unrolled loop.
        self.note_inexact(earlier > 0);
        let number = objects
            .nth_object(local, earlier)
            .ok_or(Failure::Approximation)?;
        Ok((local, number))
    }

    /// Creates the local object `number` where `succeeds` holds, and returns a pointer to its
    /// start.
    fn create_object(
        &mut self,
        number: u32,
        local: LocalObject,
        space: AddressSpace,
        succeeds: Term,
    ) -> Pointer {
        let exists = self.terms.all(&[self.values.reached, succeeds]);
        let (start, mismatch) = self
            .state
            .shared
            .add_local(self.terms, number, local, space, exists);
        self.state.lifetimes.note_allocation(number, exists);
        self.add_guard(ApproximationKind::Lifetime, mismatch);
        Pointer::to_object(self.terms, number, start, space)
    }

    fn set_alive(&mut self, object: Term, is_alive: bool) {
        self.log_change(Change::Lifetime { object, is_alive });
    }

    /// Starts or ends the lifetime of the object that `to` points into, and fills the whole object
    /// with `byte`.
    fn reset_object(&mut self, to: Pointer, is_alive: bool, byte: Chunk) {
        self.set_alive(to.object, is_alive);
        if is_alive {
            self.note_lifetime_start(to.object);
        }
        self.log_change(Change::Fill {
            to,
            length: None,
            byte,
        });
    }

    /// Starts or ends the lifetime of an `alloca`. It holds undef when its lifetime starts, and
    /// poison while it is dead.
    fn reset_alloca(&mut self, to: Pointer, is_alive: bool) {
        let zero = self.terms.constant(8, 0u8);
        let byte = if is_alive {
            Chunk::undef(self.terms, 8)
        } else {
            Chunk::integer(self.terms, zero, TRUE)
        };
        self.reset_object(to, is_alive, byte);
    }

    fn stack_object(&mut self, size: Term, align: Term, lives_to_end: bool) -> LocalObject {
        LocalObject {
            size,
            align,
            allocator: self.terms.constant(ALLOCATOR_BITS, 0u8),
            is_heap: false,
            lives_to_end,
        }
    }

    /// Creates the function's copy of the `byval` parameter `id`: a stack object whose contents are
    /// unknown, like those of the caller's memory.
    pub fn copy_argument(&mut self, id: ValueId, size: u64, align: u64) -> Result<Value, Failure> {
        let (_, number) = self.next_object(id)?;
        let space = self.space_of(id);
        let size = self.terms.constant(space.bits, size);
        let align = self.terms.constant(space.bits, align.max(1));
        let object = self.stack_object(size, align, true);
        let pointer = self.create_object(number, object, space, TRUE);
        self.set_alive(pointer.object, true);
        Ok(Value::defined(pointer.bits(self.terms)))
    }

    pub(super) fn alloca(
        &mut self,
        id: ValueId,
        element_size: u64,
        align: u64,
        count: &Value,
    ) -> Result<Value, Failure> {
        let (local, number) = self.next_object(id)?;
        let space = self.space_of(id);
        let count = self.values.require_defined(self.terms, count)?.lanes[0].bits;
        let element_size = self.terms.constant(u64::BITS, element_size);
        let align = self.terms.constant(u64::BITS, align);
        let (size, fits) = allocation_size(self.terms, count, element_size, space);
        self.undefined_unless(fits);
        let object = self.stack_object(size, align, local.is_unmarked);
        let pointer = self.create_object(number, object, space, fits);
        self.reset_alloca(pointer, !local.starts_dead);
        Ok(Value::defined(pointer.bits(self.terms)))
    }

    /// Encodes `llvm.lifetime.start` or `llvm.lifetime.end`. A marker on `poison` does nothing.
    pub(super) fn lifetime_marker(&mut self, id: ValueId, operand: &Value, is_start: bool) {
        if operand.lanes[0].poison != TRUE {
            let pointer = self.pointer(operand.lanes[0], self.space_of(id));
            self.reset_alloca(pointer, is_start);
        }
    }

    /// The bits of scalar operands, each of which is undefined behaviour if it is poison or depends
    /// on undef.
    fn defined_scalars(&mut self, operands: &[Value]) -> Result<Vec<Term>, Failure> {
        operands
            .iter()
            .map(|operand| Ok(self.values.require_defined(self.terms, operand)?.lanes[0].bits))
            .collect()
    }

    /// Encodes a heap allocation. The operands are a count, an element size and an alignment. For a
    /// reallocation the old pointer follows, and in Rust the old size.
    pub(super) fn allocate(
        &mut self,
        hooks: &mut dyn Hooks,
        id: ValueId,
        family: Family,
        is_zeroed: bool,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let (local, number) = self.next_object(id)?;
        let space = self.space_of(id);
        let operands = self.defined_scalars(operands)?;
        let (size, fits) = allocation_size(self.terms, operands[0], operands[1], space);
        let align = operands[2];
        hooks.on_allocate(self);

        // An allocation that the target has removed is taken to succeed, if its size and alignment
        // are valid. A proof needs only one behaviour of the source that matches the target's, and
        // success is always a possible one.
        let is_only_in_source = self.is_source() && !local.is_paired;
        self.note_inexact(is_only_in_source);
        let terms = &mut *self.terms;
        let fails = if is_only_in_source {
            FALSE
        } else {
            self.state
                .shared
                .variable(terms, Topic::Fails, &[number], 1, 0)
        };
        let align_mask = add_constant(terms, align, u64::MAX);
        let extra_align_bits = terms.binary(Operator::And, align, align_mask);
        let align_is_zero = equals_constant(terms, align, 0);
        let conditions = [
            terms.not(fails),
            fits,
            equals_constant(terms, extra_align_bits, 0),
            terms.not(align_is_zero),
        ];
        let succeeds = terms.all(&conditions);
        let object = LocalObject {
            size,
            align,
            allocator: allocator_id(terms, family, Some(align)),
            is_heap: true,
            lives_to_end: false,
        };
        let to = self.create_object(number, object, space, succeeds);

        let reallocated = operands.get(3).map(|old| {
            let old = Pointer::from_bits(self.terms, *old, space);
            let layout = operands.get(4).map(|&size| PassedLayout { size, align });
            self.check_free(hooks, old, family, layout)
        });
        self.only_if(succeeds, |this| {
            let zero = this.terms.constant(8, 0u8);
            let byte = if is_zeroed {
                Chunk::integer(this.terms, zero, FALSE)
            } else {
                Chunk::undef(this.terms, 8)
            };
            this.reset_object(to, true, byte);
            if let Some(old) = reallocated {
                let shrinks = at_most(this.terms, size, old.size);
                let length = this.terms.ite(shrinks, size, old.size);
                this.only_if(old.happens, |this| {
                    this.copy(hooks, to, old.pointer, length);
                    this.set_alive(old.pointer.object, false);
                });
            }
        });
        let bits = to.bits(self.terms);
        let null = self.terms.constant(self.values.function.width(id), 0u8);
        Ok(Value::defined(self.terms.ite(succeeds, bits, null)))
    }

    /// Records undefined behaviour unless `pointer` may be freed. It must point to the start of a
    /// live object from the same allocator, or be null in C.
    fn check_free(
        &mut self,
        hooks: &mut dyn Hooks,
        pointer: Pointer,
        family: Family,
        layout: Option<PassedLayout>,
    ) -> Freed {
        let is_null = if family != Family::Rust {
            self.is_null(pointer)
        } else {
            FALSE
        };
        let start = self.property(Property::Start(pointer.space), pointer.object);
        let end = self.property(Property::End(pointer.space), pointer.object);
        let allocator = self.property(Property::Allocator, pointer.object);
        let size = self.terms.binary(Operator::Sub, end, start);
        let expected_allocator =
            allocator_id(self.terms, family, layout.map(|layout| layout.align));
        let has_no_allocator = equals_constant(self.terms, allocator, 0);
        let mut requirements = vec![
            self.terms.equal(pointer.address, start),
            self.terms.equal(allocator, expected_allocator),
            self.terms.not(has_no_allocator),
            self.is_alive(pointer.object),
        ];
        if let Some(layout) = layout {
            let passed_size = resized(self.terms, layout.size, pointer.space.bits);
            requirements.push(self.terms.equal(passed_size, size));
        }
        let happens = self.terms.not(is_null);
        let violated_claims = hooks.claims_violated_by_free(self, pointer);
        self.only_if(happens, |this| {
            for requirement in requirements {
                this.undefined_unless(requirement);
            }
            for condition in violated_claims {
                this.block_proof_if(ApproximationKind::Attribute, condition);
            }
            hooks.on_use(this, pointer, Usage::NOFREE);
            // For attributes such as `readonly` and `noalias`, freeing an object counts as a write
            // to all of it.
            hooks.on_access(
                this,
                MemoryAccess {
                    pointer,
                    length: size,
                    metadata: Access::aligned(1),
                    writes: true,
                },
            );
        });
        Freed {
            pointer,
            happens,
            size,
        }
    }

    /// Encodes a deallocation of the pointer `id`. In Rust, its size and alignment follow it in
    /// `operands`.
    pub(super) fn free(
        &mut self,
        hooks: &mut dyn Hooks,
        family: Family,
        id: ValueId,
        operands: &[Value],
    ) -> Result<(), Failure> {
        let operands = self.defined_scalars(operands)?;
        let space = self.space_of(id);
        let pointer = Pointer::from_bits(self.terms, operands[0], space);
        let layout = match operands[..] {
            [_, size, align, ..] => Some(PassedLayout { size, align }),
            _ => None,
        };
        let freed = self.check_free(hooks, pointer, family, layout);
        self.only_if(freed.happens, |this| this.set_alive(pointer.object, false));
        Ok(())
    }
}
