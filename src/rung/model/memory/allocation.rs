//! Making blocks, and ending them.

use super::cut;
use super::heap::{Block, Byte, Ground, Made};
use crate::ir::{Access, Family, FnAttributes, Pointer, Space, Usage, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::model::interpreter::{Halt, Interpreter, Value};
use dashu_int::{UBig, ops::BitTest};
use std::collections::BTreeMap;

/// The size, if a block can be so large.
pub fn fitting(size: UBig, space: Space) -> Option<u64> {
    (size.bit_len() < space.index_bits as usize).then(|| size.try_into().ok())?
}

fn allocator(family: Family, align: u64) -> u64 {
    if family == Family::C {
        1
    } else {
        align.wrapping_mul(2)
    }
}

impl Interpreter<'_> {
    fn next_block(&mut self, id: ValueId) -> Result<u32, Halt> {
        let heap = self.heap();
        let (objects, count) = (heap.outside.objects, heap.made.entry(id).or_default());
        *count += 1;
        objects
            .nth_object(objects.locals[heap.side][&id], *count - 1)
            .ok_or_else(cut)
    }

    pub(super) fn make_block(
        &mut self,
        id: ValueId,
        layout: (u64, u64),
        allocator: u64,
        ground: Ground,
    ) -> Result<Pointer, Halt> {
        let block = self.next_block(id)?;
        Ok(self.place(id, block, layout, allocator, ground))
    }

    fn place(
        &mut self,
        by: ValueId,
        block: u32,
        (size, align): (u64, u64),
        allocator: u64,
        ground: Ground,
    ) -> Pointer {
        let (space, heap) = (self.space_of(by), self.heap());
        let range = heap.outside.extent(block, space, Some((size, align)));
        let (pointer, made) = (
            Pointer {
                object: block,
                tag: 0,
                address: range.start,
            },
            Some(Made {
                by,
                range,
                align,
                allocator,
            }),
        );
        heap.memory.blocks.insert(
            block,
            Block {
                ground,
                written: BTreeMap::new(),
                is_alive: true,
                made,
            }
            .into(),
        );
        pointer
    }

    pub(super) fn set_life(&mut self, pointer: Pointer, is_alive: bool) {
        let block = self.heap().block_mut(pointer.object);
        block.ground = Ground::Filled(if is_alive { Byte::Undef } else { Byte::Poison });
        (block.is_alive, block.written) = (is_alive, BTreeMap::new());
    }

    /// The pointer, unless it is null. Undefined if it may not be freed. For Rust, `layout` is a size and an alignment.
    pub(super) fn freed(
        &mut self,
        pointer: Pointer,
        space: Space,
        family: Family,
        layout: Option<(&UBig, &UBig)>,
    ) -> Result<Option<Pointer>, Halt> {
        if family == Family::C && pointer.address == 0 {
            return Ok(None);
        }
        let (range, heap) = (self.extent(pointer, space), self.heap());
        let (block, align) = (
            heap.block(pointer.object),
            layout.map_or(1, |(_, align)| align.try_into().unwrap_or(0)),
        );
        let is_ours = block.allocator(&heap.outside, pointer.object) == allocator(family, align)
            && align != 0;
        if !block.is_alive
            || !is_ours
            || pointer.address != range.start
            || layout.is_some_and(|(size, _)| *size != (range.end - range.start).into())
        {
            self.misses(pointer);
            return Err(self.undefined(
                "the pointer is not the start of a live block of this allocator",
                &[],
            ));
        }
        if self.function.fn_attributes.intersects(
            FnAttributes::NOFREE | FnAttributes::READS_NO_HIDDEN | FnAttributes::WRITES_NO_HIDDEN,
        ) || self.is_forbidden(pointer, false)
            || self.is_forbidden(pointer, true)
            || self.usage_of(pointer).contains(Usage::NOFREE)
        {
            self.doubt();
        }
        // To free a block is to write to it, though it may be one that is empty, or not otherwise written to.
        if self.usage_of(pointer).contains(Usage::NO_WRITE) {
            return Err(self.undefined("readonly: the parameter is written through", &[]));
        }
        let is_writable = self.heap().outside.is_writable(pointer.object);
        if is_writable {
            self.check(
                pointer,
                space,
                range.end - range.start,
                &Access::aligned(1),
                true,
            )?
        } else {
            self.doubt()
        }
        Ok(Some(pointer))
    }

    /// Whether it fails is the world's to say. Where only the source allocates, that is the source's own choice.
    pub(super) fn allocate(
        &mut self,
        id: ValueId,
        family: Family,
        is_zeroed: bool,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let numbers: Vec<UBig> = operands
            .iter()
            .map(|own| self.count(own))
            .collect::<Result<_, _>>()?;
        let (block, space, align) = (
            self.next_block(id)?,
            self.space_of(id),
            u64::try_from(&numbers[2]).unwrap_or(0),
        );
        let layout = numbers.get(4).map(|size| (size, &numbers[2]));
        let old = numbers
            .get(3)
            .map(|own| self.freed(Pointer::of(own, space), space, family, layout))
            .transpose()?
            .flatten();
        let heap = self.heap();
        let is_paired = heap.outside.objects.locals[heap.side][&id].is_paired;
        let fails = match heap.side == 0 && !is_paired {
            true => self.oracle.choose(2) == 1,
            false => {
                let fails = heap.outside.happens(Topic::Fails, &[block.into()], Some(8));
                heap.effects.allocations.push((block, fails));
                fails
            }
        };
        // LLVM removes an allocation as if it had succeeded, however large it is.
        if !fails && fitting(&numbers[0] * &numbers[1], space).is_none() && !is_paired {
            self.doubt_source();
        }
        let Some(size) =
            fitting(&numbers[0] * &numbers[1], space).filter(|_| !fails && align.is_power_of_two())
        else {
            return Ok(Value::pointer(Pointer::default(), space));
        };
        let ground = Ground::Filled(if is_zeroed {
            Byte::Data(0, 0)
        } else {
            Byte::Undef
        });
        let new = self.place(id, block, (size, align), allocator(family, align), ground);
        if let Some(old) = old {
            let range = self.extent(old, space);
            let bytes = self.read(old, size.min(range.end - range.start))?;
            self.write(new, bytes)?;
            self.heap().block_mut(old.object).is_alive = false;
        }
        Ok(Value::pointer(new, space))
    }
}
