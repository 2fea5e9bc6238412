//! How much of a block's place in memory the runs need.

use super::Picture;
use crate::ir::{MemoryOp, Op, Pointer, Type, ValueId};
use crate::rung::evidence::{Environment, Question, Topic};
use crate::rung::model::interpreter::Event;
use crate::rung::model::memory::calls::pointers;
use dashu_int::UBig;
use smallvec::smallvec;

/// An attribute, or an access that fails, may need more of a block than was touched.
const LARGER_SIZES: [u64; 7] = [2, 4, 8, 16, 32, 64, 4096];

/// How the causes start that turn on the bits of an address.
const CAUSES_IN_ADDRESSES: [&str; 5] = ["align", "nuw", "nusw", "samesign", "an assumed bundle"];

impl Picture<'_> {
    /// The starts and the ends of blocks that `environment` is free to move, each with tighter values to try in turn.
    pub fn tighter_bounds(&self, environment: &Environment) -> Vec<(Question, Vec<u64>)> {
        let held = |(side, id, event): (usize, ValueId, &Event)| {
            Some(pointers(
                &self.heaps[side].function().values[id].ty,
                &event.value.as_ref()?.set,
            ))
        };
        let touches = || self.heaps.iter().flat_map(|own| &own.touches);
        let seen: Vec<Pointer> = self
            .steps()
            .filter_map(held)
            .flatten()
            .chain(touches().map(|own| own.pointer))
            .collect();
        let mut bounds = Vec::new();
        for (block, (space, range)) in self.outside().placed() {
            let [start, end] = [Topic::Start(space.number), Topic::End(space.number)]
                .map(|topic| (topic, smallvec![block.into()]));
            if block == 0 || range.is_empty() || !environment.answers.contains_key(&end) {
                continue;
            }
            let used = seen
                .iter()
                .filter(|own| own.object == block)
                .map(|own| own.address);
            let used = used.filter(|own| (range.start..=range.end).contains(own));
            let first = match self.outside().objects.global(block) {
                Some(_) => range.start,
                None => used.clone().min().unwrap_or(range.start).min(range.end - 1),
            };
            // `free` touches a whole block, of any size.
            let parts = touches()
                .filter(|own| own.pointer.object == block && own.size < range.end - range.start);
            let last = parts
                .map(|own| own.pointer.address + own.size)
                .chain(used)
                .fold(first + 1, u64::max);
            let larger = LARGER_SIZES
                .into_iter()
                .map(|size| first.saturating_add(size))
                .filter(|own| *own > last);
            bounds.extend((first > range.start).then(|| (start, vec![first])));
            bounds.push((
                end,
                [last]
                    .into_iter()
                    .chain(larger)
                    .filter(|own| *own < range.end)
                    .collect(),
            ));
        }
        bounds
    }

    /// Whether a reader needs the addresses of the blocks to follow the runs.
    pub(super) fn looks_at_addresses(&self) -> bool {
        let is_address = |bits: &UBig| {
            u64::try_from(bits).is_ok_and(|bits| {
                self.placed
                    .values()
                    .any(|own| bits > 0 && own.contains(&bits))
            })
        };
        let looks = |(side, id, event): (usize, ValueId, &Event)| {
            let function = self.heaps[side].function();
            let ty = &function.values[id].ty;
            match function.values[id].definition.memory_op() {
                Some(
                    MemoryOp::ToInteger
                    | MemoryOp::ToAddress
                    | MemoryOp::FromInteger
                    | MemoryOp::Mask,
                ) => true,
                Some(MemoryOp::Compare(op, _)) => !matches!(op, Op::Eq | Op::Ne),
                // A pointer that is read back as a number.
                Some(MemoryOp::Load(_)) if matches!(ty, Type::Int(32..)) => event
                    .value
                    .iter()
                    .flat_map(|own| own.set.defined())
                    .flatten()
                    .any(is_address),
                _ => false,
            }
        };
        let is_blamed = |(side, id, event): (usize, ValueId, &Event)| {
            let value = &self.heaps[side].function().values[id];
            (value.ty.space().is_some()
                || value.definition.memory_op().is_some()
                || value.definition.site().is_some())
                && event.cause.iter().any(|own| {
                    CAUSES_IN_ADDRESSES
                        .iter()
                        .any(|name| own.name.starts_with(name))
                })
        };
        // Where two blocks meet, pointers into different ones may be equal.
        let meets = |(block, own): (&u32, &std::ops::Range<u64>)| {
            self.placed
                .iter()
                .any(|(other, next)| other != block && own.end == next.start)
        };
        let compares = |(side, id, _): (usize, ValueId, &Event)| {
            matches!(
                self.heaps[side].function().values[id]
                    .definition
                    .memory_op(),
                Some(MemoryOp::Compare(..))
            )
        };
        let origins: Vec<u64> = self.origins.borrow().values().copied().collect();
        let may_coincide = self.placed.iter().any(meets)
            || origins.iter().enumerate().any(|(at, own)| {
                origins[..at].contains(own)
                    || self
                        .placed
                        .values()
                        .any(|range| (range.start..=range.end).contains(own))
            });
        let steps = self
            .steps()
            .filter(|(side, id, _)| !self.heaps[*side].function().library_calls.contains_key(id));
        { steps }.any(|own| looks(own) || is_blamed(own) || may_coincide && compares(own))
    }
}
