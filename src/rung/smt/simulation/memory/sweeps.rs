//! Loops of the source that fill or copy an array, one element at a time.
//!
//! After `n` steps, such a loop has made one write of `n` elements. The target's `memset` or `memcpy`
//! is compared with that write, and is covered by it.

use super::log::Entry;
use super::{Access, AccessKind, Change, Content, Extent, Location, Version};
use crate::rung::smt::simulation::{Lane, Simulator, Stop};
use crate::solver::words::{Sign, Word};

/// What a [`Sweep`] writes.
#[derive(Clone, Copy, Debug)]
pub enum Swept {
    /// This byte throughout.
    Fill(Lane),
    /// What another array holds before the loop. The extent is the first element that is read.
    Copy(Extent),
}

#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    /// The first element that is written. It has a location of a constant size.
    pub first: Extent,
    pub is_descending: bool,
    pub content: Swept,
}

impl Sweep {
    /// The first element of each array, with how it is accessed.
    fn arrays(&self) -> impl Iterator<Item = (Extent, AccessKind)> {
        let read = match self.content {
            Swept::Fill(_) => None,
            Swept::Copy(from) => Some((from, AccessKind::Read)),
        };
        read.into_iter().chain([(self.first, AccessKind::Write)])
    }
}

impl Simulator<'_> {
    /// The size of an element, if all arrays have the same and their extents say no more than is so.
    pub fn element_size(&mut self, sweep: &Sweep) -> Option<u64> {
        let size = self.constant_size(sweep.first.location?)?;
        for (array, _) in sweep.arrays() {
            let location = array.location?;
            let is_exact = array.pointees == self.pointees(location.provenance);
            (is_exact && self.constant_size(location) == Some(size)).then_some(())?;
        }
        let is_byte = |lane: Lane| self.words.width(lane.bits) == 8 && !self.may_be_undef(lane);
        let is_plain = !matches!(sweep.content, Swept::Fill(lane) if !is_byte(lane));
        (is_plain && (1..=super::MAX_SCALAR_BYTES).contains(&size)).then_some(size)
    }

    /// The element that is accessed after `count` steps, and all the elements before it.
    fn swept_parts(&mut self, sweep: &Sweep, array: Extent, count: Word) -> [Extent; 2] {
        let first = array.location.expect("a sweep is well formed");
        let element = first.size.expect("a sweep is well formed");
        let width = self.words.width(first.address);
        let count = self.words.extend(Sign::Unsigned, width, count);
        let length = self.words.multiply(count, element);
        let (next, start) = if sweep.is_descending {
            let next = self.words.subtract(first.address, length);
            (next, self.words.add(next, element))
        } else {
            (self.words.add(first.address, length), first.address)
        };
        [(next, element), (start, length)].map(|(address, size)| Extent {
            location: Some(Location {
                address,
                size: Some(size),
                ..first
            }),
            ..array
        })
    }

    fn region_swept(&self, sweep: &Sweep) -> usize {
        self.memory.objects.region_of(sweep.first.pointees)
    }

    /// The memory of the swept region after `count` steps from `entry`.
    fn swept_version(&mut self, sweep: &Sweep, entry: &[Version], count: Word) -> Version {
        let content = match sweep.content {
            Swept::Fill(byte) => Content::Repeated(byte),
            Swept::Copy(from) => Content::Copied {
                version: entry[self.memory.objects.region_of(from.pointees)],
                from: self.swept_parts(sweep, from, count)[1],
            },
        };
        let [_, written] = self.swept_parts(sweep, sweep.first, count);
        let before = entry[self.region_swept(sweep)];
        let change = Change::Write(written, content);
        self.memory.log.change(&mut self.words, before, change)
    }

    /// Makes the current state that after `count` steps from `entry`, and records their accesses.
    pub(in crate::rung::smt::simulation) fn sweep(
        &mut self,
        sweep: &Sweep,
        entry: &[Version],
        count: Word,
    ) -> Result<(), Stop> {
        self.memory.has_sweeps = true;
        let region = self.region_swept(sweep);
        self.state.memory[region] = self.swept_version(sweep, entry, count);
        for (array, kind) in sweep.arrays() {
            let [element, range] = self.swept_parts(sweep, array, count).map(|it| it.location);
            let (Some(element), Some(range)) = (element, range) else {
                continue;
            };
            // The elements are adjacent and lie in one object, so their total size does not wrap.
            let steps = self.words.integer(count, Sign::Unsigned);
            let object = self.bounds(range.provenance).size;
            let object = self.words.integer(object, Sign::Unsigned);
            let total = self
                .constant_size(element)
                .and_then(|it| steps.times(it.into()));
            if let Some(fits) = total.and_then(|it| self.words.at_most(&it, &object)) {
                self.assume_principal(fits);
            }
            let is_first = self.words.is_zero(count);
            let is_later = self.words.not(is_first);
            let access = Access::new(range, kind, 1, array.tags);
            self.in_case(is_later, |this| this.access(&access).map(drop))?;
        }
        Ok(())
    }

    /// Whether all that has been written to the swept region since `count` steps is the next element.
    pub(in crate::rung::smt::simulation) fn has_swept_next(
        &mut self,
        sweep: &Sweep,
        entry: &[Version],
        count: Word,
    ) -> bool {
        let before = self.swept_version(sweep, entry, count);
        let [element, _] = self.swept_parts(sweep, sweep.first, count);
        let stored = match self
            .memory
            .log
            .entry(self.state.memory[self.region_swept(sweep)])
        {
            Entry::Changed(previous, Change::Write(extent, Content::Scalar(stored)))
                if (*previous, *extent) == (before, element) =>
            {
                *stored
            }
            _ => return false,
        };
        let size = u64::from(self.words.width(stored.bits) / 8);
        let expected = match sweep.content {
            Swept::Fill(byte) => self.lane_of(Content::Repeated(byte), size),
            Swept::Copy(from) => {
                let [element, _] = self.swept_parts(sweep, from, count);
                let is_read = element.location.is_some_and(|location| {
                    self.is_plainly_covered(&Access::new(location, AccessKind::Read, 1, from.tags))
                });
                if !is_read {
                    return false;
                }
                let region = self.memory.objects.region_of(from.pointees);
                self.read(entry[region], &element)
            }
        };
        (stored.bits, stored.poison) == (expected.bits, expected.poison)
            && [expected.provenance, self.memory.no_object].contains(&stored.provenance)
    }
}
