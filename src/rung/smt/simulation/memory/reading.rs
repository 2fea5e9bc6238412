//! Finds what a version of memory holds at a location, by going back through the log.
//!
//! Where a write may overlap the location or may not, the search stops. The bytes are then an
//! uninterpreted function of that version and of the address.

use super::locations::Overlap;
use super::log::Entry;
use super::{Change, Content, Extent, Location, Pointees, Version};
use crate::ir::{Cell, Side};
use crate::rung::smt::simulation::{Lane, Simulator};
use crate::solver::terms::with_stack;
use crate::solver::words::{NAME_WIDTH, Word};

/// How many entries of the log one search looks at.
const MAX_STEPS: u32 = 400;
/// How many merges of memory a load looks into.
const MAX_MERGES: u32 = 3;
const MAX_MERGES_IF_FAR: u32 = 7;
/// A table of constants that only one function has is read as a chain of at most this many cases.
const MAX_TABLE_ENTRIES: u64 = 256;

/// Where a search ends.
#[derive(Clone, Copy)]
pub enum Origin {
    /// If the content is copied, nothing is known of it there.
    Holds(Content),
    /// A load of the location is known to give this. The bytes are those that the version holds.
    Known(Lane, Version),
    /// The first so many bytes have another origin than the rest.
    Split(u64),
    /// It depends on the condition of a merge, with the version for each case and for both.
    Either(Word, [Version; 2], Version),
}

impl Simulator<'_> {
    /// The origin of the bytes of `extent`, which has a location. The writes that made the versions in
    /// `ignored` are passed over, unless they plainly touch it.
    pub(super) fn origin(
        &mut self,
        version: Version,
        extent: &Extent,
        ignored: &[Version],
    ) -> Origin {
        let mut steps = MAX_STEPS;
        let origin = self.origin_after(version, None, extent, ignored, &mut steps);
        _ = self.budget.spend(u64::from(MAX_STEPS - steps) / 4);
        origin.expect("a search without an end reaches the initial version")
    }

    /// `None` if nothing between `end` and `version` touches `extent`.
    fn origin_after(
        &mut self,
        mut version: Version,
        end: Option<Version>,
        extent: &Extent,
        ignored: &[Version],
        steps: &mut u32,
    ) -> Option<Origin> {
        while Some(version) != end {
            let opaque = Some(Origin::Holds(Content::Copied {
                version,
                from: *extent,
            }));
            let Some(left) = steps.checked_sub(1) else {
                return opaque;
            };
            *steps = left;
            match self.memory.log.entry(version).clone() {
                // A stack object holds nothing until it is allocated.
                Entry::Initial(_)
                    if extent.pointees != Pointees::NONE
                        && extent.pointees.is_within(self.memory.objects.allocas) =>
                {
                    return Some(Origin::Holds(Content::Repeated(self.poison_lane(8))));
                }
                Entry::Initial(_) => return opaque,
                Entry::Changed(_, change)
                    if ignored.contains(&version) && !self.plainly_writes(&change, extent) => {}
                Entry::Changed(previous, Change::Known(location, lane))
                    if extent.location == Some(location) =>
                {
                    return Some(Origin::Known(lane, previous));
                }
                Entry::Changed(_, Change::Known(..)) => {}
                Entry::Changed(_, Change::Havoc(havoc)) => {
                    if havoc
                        .extents
                        .iter()
                        .any(|it| self.overlap(extent, it) != Overlap::Apart)
                    {
                        return opaque;
                    }
                }

                Entry::Changed(_, Change::Write(written, content)) => {
                    match self.overlap(extent, &written) {
                        Overlap::Apart => {}
                        Overlap::Within(offset) => {
                            return self
                                .part_of_content(content, offset, extent)
                                .map(Origin::Holds)
                                .or(opaque);
                        }
                        Overlap::Straddles(offset) => return Some(Origin::Split(offset)),
                        Overlap::Unknown => return opaque,
                    }
                }
                Entry::Merged(selector, arms) => {
                    if let Some(truth) = self.look_up(selector) {
                        version = arms[usize::from(!truth)];
                        continue;
                    }
                    let above = Some(self.memory.log.dominator(version));
                    if arms.iter().any(|arm| {
                        with_stack(|| self.origin_after(*arm, above, extent, ignored, steps))
                            .is_some()
                    }) {
                        return Some(Origin::Either(selector, arms, version));
                    }
                }
            }
            version = self.memory.log.dominator(version);
        }
        None
    }

    fn plainly_writes(&self, change: &Change, extent: &Extent) -> bool {
        let Change::Write(written, _) = change else {
            return false;
        };
        let overlap = extent
            .location
            .zip(written.location)
            .and_then(|(read, written)| self.plain_overlap(read, written));
        matches!(overlap, Some(Overlap::Within(_) | Overlap::Straddles(_)))
    }

    /// The part of `content` that `extent` covers, from `offset` on.
    fn part_of_content(
        &mut self,
        content: Content,
        offset: u64,
        extent: &Extent,
    ) -> Option<Content> {
        let location = extent.location?;
        Some(match content {
            Content::Repeated(_) | Content::Undef => content,
            Content::Scalar(lane) => {
                let size = self.constant_size(location)?;
                Content::Scalar(self.bits_in_memory_order(
                    &[lane],
                    8 * offset as u32,
                    8 * size as u32,
                ))
            }
            Content::Copied { version, from } => {
                let start = self.part_of(from.location?, offset, None);
                let location = Some(Location {
                    size: location.size,
                    ..start
                });
                Content::Copied {
                    version,
                    from: Extent { location, ..from },
                }
            }
        })
    }

    /// The two parts of `extent`, of which the first has `size` bytes.
    pub(super) fn split_extent(&mut self, extent: &Extent, size: u64) -> [Extent; 2] {
        [(0, Some(size)), (size, None)].map(|(offset, size)| Extent {
            location: extent.location.map(|it| self.part_of(it, offset, size)),
            ..*extent
        })
    }

    /// What a load of `extent` gives, with the provenance of its bytes. It has 1 to 16 bytes.
    pub fn read(&mut self, version: Version, extent: &Extent) -> Lane {
        let merges = if self.settings.hints.reads_far {
            MAX_MERGES_IF_FAR
        } else {
            MAX_MERGES
        };
        self.read_within(version, extent, merges)
    }

    fn read_within(&mut self, version: Version, extent: &Extent, merges: u32) -> Lane {
        let location = extent.location.expect("a load has a location");
        let size = self
            .constant_size(location)
            .expect("a load has a constant size");
        if let Some(lane) = self.read_constant(location, size) {
            return lane;
        }
        let location = self.decided(location);
        if merges > 1
            && self.words[location.provenance].kind == crate::solver::words::Kind::Ite
            && let Some((selector, cases)) = self.cases_of(location)
        {
            let [then, otherwise] = cases.map(|case| {
                let own = self.pointees(case.provenance);
                let pointees = if self.widened(extent.pointees) == extent.pointees {
                    self.widened(own)
                } else {
                    own
                };
                self.read_within(
                    version,
                    &Extent {
                        pointees,
                        location: Some(case),
                        ..*extent
                    },
                    merges - 1,
                )
            });
            return self.either_lane(selector, then, otherwise);
        }
        let extent = &Extent {
            location: Some(location),
            ..*extent
        };
        match self.origin(version, extent, &[]) {
            // What is known of an integer says nothing of the provenance of its bytes.
            Origin::Known(lane, earlier) if lane.provenance == self.memory.no_object => Lane {
                provenance: self.read_within(earlier, extent, merges).provenance,
                ..lane
            },
            Origin::Known(lane, _) => lane,
            Origin::Holds(Content::Copied {
                version: earlier,
                from,
            }) if from != *extent => with_stack(|| self.read_within(earlier, &from, merges)),
            Origin::Holds(content) => {
                let lane = self.lane_of(content, size);
                self.read_past_own_copy(content, merges)
                    .map_or(lane, |earlier| Lane {
                        provenance: lane.provenance,
                        ..earlier
                    })
            }
            Origin::Split(first) => {
                let parts = self
                    .split_extent(extent, first)
                    .map(|it| self.read_within(version, &it, merges));
                self.bits_in_memory_order(&parts, 0, 8 * size as u32)
            }
            Origin::Either(_, _, version) if merges == 0 => {
                self.memory.has_stopped_at_merge = true;
                self.lane_of(
                    Content::Copied {
                        version,
                        from: *extent,
                    },
                    size,
                )
            }
            Origin::Either(selector, arms, _) => {
                let [then, otherwise] = arms.map(|arm| self.read_within(arm, extent, merges - 1));
                self.either_lane(selector, then, otherwise)
            }
        }
    }

    /// If the search for `content` has stopped at a store of the integer that the location held before,
    /// that integer. Both are aligned to their size, so the store hits all of it or nothing.
    fn read_past_own_copy(&mut self, content: Content, merges: u32) -> Option<Lane> {
        let Content::Copied { version, from } = content else {
            return None;
        };
        let Entry::Changed(previous, Change::Write(written, Content::Scalar(stored))) =
            *self.memory.log.entry(version)
        else {
            return None;
        };
        let (location, written) = (from.location?, written.location?);
        let size = self
            .constant_size(location)
            .filter(|it| it.is_power_of_two() && location.size == written.size)?;
        let is_loaded_there = self.words.is_application_of("load", stored.bits)
            && self.words[stored.bits].operands[1] == location.address;
        let are_aligned = is_loaded_there
            && [location, written].iter().all(|it| {
                let is_aligned = self.is_aligned(it.address, size);
                self.look_up(is_aligned) == Some(true)
            });
        let earlier =
            are_aligned.then(|| with_stack(|| self.read_within(previous, &from, merges)))?;
        ((earlier.bits, earlier.poison) == (stored.bits, stored.poison)).then_some(earlier)
    }

    pub(super) fn lane_of(&mut self, content: Content, size: u64) -> Lane {
        let width = 8 * size as u32;
        match content {
            Content::Scalar(lane) => lane,
            Content::Undef => self.undef_constant(width),
            Content::Repeated(byte) if byte.poison == Word::TRUE => self.poison_lane(width),
            Content::Repeated(byte) => {
                self.bits_in_memory_order(&vec![byte; size as usize], 0, width)
            }
            Content::Copied { version, from } => {
                let location = from.location.expect("a copy has a location");
                let known = self.read_constant(location, size);
                // Machine code finds some bits there, which the source may read too.
                let may_be_undef = !self.pair.is_machine_code()
                    && from.pointees.as_set()
                        & (self.state.uninitialised | self.memory.copied_uninitialised)
                        != 0;
                known.unwrap_or_else(|| {
                    self.unknown_bytes(self.memory.log.name(version), location, width, may_be_undef)
                })
            }
        }
    }

    fn unknown_bytes(
        &mut self,
        memory: Word,
        location: Location,
        width: u32,
        may_be_undef: bool,
    ) -> Lane {
        let size = location.size.expect("a load has a size");
        let mut operands = vec![memory, location.address, size];
        let bits = match may_be_undef {
            true => self.leaf_word("load.or.undef", width, &operands[..2]),
            false if self.pair.is_machine_code() => {
                self.bytes_at_any_width(memory, location.address, width)
            }
            false => self.words.apply("load", width, &operands[..2]),
        };
        let provenance = self.words.apply("load.provenance", NAME_WIDTH, &operands);
        self.declare_escaped_pointees(provenance, self.escaped_objects());
        let reads = match may_be_undef {
            true => {
                let flag = self.words.apply("load.undef", 1, &operands);
                self.new_leaf(bits, flag, false)
            }
            false => self.loaded_reads(bits),
        };
        // A read through a pointer to a dead local is poison, whatever is at its address now.
        operands.push(location.provenance);
        Lane {
            bits,
            poison: self.poison_from_outside("load.poison", &operands),
            provenance,
            reads,
        }
    }

    /// A back end narrows and widens accesses, so loads of one memory that overlap are related.
    fn bytes_at_any_width(&mut self, memory: Word, address: Word, width: u32) -> Word {
        let (base, _) = self.words.split_constant(address);
        let earlier = self
            .memory
            .unknown_loads
            .get(&(memory, base))
            .cloned()
            .unwrap_or_default();
        let earlier =
            Vec::from_iter(earlier.into_iter().filter_map(|it| {
                Some((it, 8 * self.distance(address, self.words[it].operands[1])?))
            }));
        let end =
            |this: &Self, (load, start): (Word, i128)| start + i128::from(this.words.width(load));
        if let Some(&(wider, start)) = earlier
            .iter()
            .find(|it| it.1 <= 0 && end(self, **it) >= width.into())
        {
            return self.words.slice(wider, -start as u32, width);
        }
        let bits = self.words.apply("load", width, &[memory, address]);
        for (load, start) in earlier {
            let (from, to) = (start.max(0), end(self, (load, start)).min(width.into()));
            if from < to {
                let [ours, its] = [(bits, from), (load, from - start)]
                    .map(|(word, low)| self.words.slice(word, low as u32, (to - from) as u32));
                let agree = self.words.equal(ours, its);
                self.facts.axiom(&mut self.words, agree);
            }
        }
        self.memory
            .unknown_loads
            .entry((memory, base))
            .or_default()
            .push(bits);
        bits
    }

    /// Reads a global constant, whatever has been written.
    fn read_constant(&mut self, location: Location, size: u64) -> Option<Lane> {
        let number = *self.memory.objects.global_of.get(&location.provenance)?;
        let global = self.objects.global(number).filter(|it| it.is_constant)?;
        let start = self.bounds(location.provenance).start;
        let offset = self.words.subtract(location.address, start);
        let cells = global.contents.as_deref().unwrap_or_default();
        let cells_at = |offset: u64| {
            cells
                .get(usize::try_from(offset).ok()?..)?
                .get(..size as usize)
        };
        let at_offset = self.words.value(offset).and_then(|it| cells_at(it as u64));
        if let Some(lane) = at_offset.and_then(|it| self.lane_of_cells(number, it)) {
            return Some(lane);
        }
        let mut lane = self.unknown_bytes(
            location.provenance,
            location,
            8 * size as u32,
            cells.contains(&Cell::Undef),
        );
        if !cells.is_empty() && !cells.contains(&Cell::Poison) {
            lane.poison = Word::FALSE;
        }
        let is_in_both = Side::BOTH
            .iter()
            .all(|side| self.objects.global_numbers[*side].contains(&number));
        let entries = cells.len() as u64 / size;
        if !is_in_both && entries <= MAX_TABLE_ENTRIES {
            for position in (0..entries).rev().map(|index| index * size) {
                if let Some(entry) =
                    cells_at(position).and_then(|it| self.lane_of_cells(number, it))
                {
                    let position = self
                        .words
                        .constant(self.words.width(offset), position.into());
                    let is_here = self.words.equal(offset, position);
                    lane = self.either_lane(is_here, entry, lane);
                }
            }
        }
        Some(lane)
    }

    /// The scalar that some bytes of the constant `holder` make up, if they are all data or all one
    /// pointer.
    fn lane_of_cells(&mut self, holder: u32, cells: &[Cell]) -> Option<Lane> {
        let mut cells = Vec::from_iter(cells);
        if self.function().platform.big_endian {
            cells.reverse();
        }
        let width = 8 * cells.len() as u32;
        if let Cell::Address { global, offset, .. } = cells[0] {
            let byte = |significance: u8| Cell::Address {
                global: global.clone(),
                offset: *offset,
                significance,
            };
            let is_whole = width == self.memory.objects.pointer_bits
                && cells.iter().zip(0..).all(|(cell, at)| **cell == byte(at));
            let pointer = self.global_pointer(
                self.objects
                    .object_named(holder, global)
                    .filter(|_| is_whole)?,
            );
            return Some(Lane {
                bits: self.words.offset(pointer.bits, (*offset).into()),
                ..pointer
            });
        }
        let bits = cells
            .iter()
            .rev()
            .try_fold(0, |high: u128, cell| match cell {
                Cell::Data(byte) => Some(high << 8 | u128::from(*byte)),
                _ => None,
            })?;
        let bits = self.words.constant(width, bits as i128);
        Some(self.plain(bits))
    }

    /// The latest version from which `version` differs only outside `extent`.
    pub(in crate::rung::smt::simulation) fn last_change_of(
        &mut self,
        version: Version,
        extent: &Extent,
    ) -> Version {
        match self.origin(
            version,
            &Extent {
                location: None,
                ..*extent
            },
            &[],
        ) {
            Origin::Holds(Content::Copied { version, .. }) | Origin::Either(_, _, version) => {
                version
            }
            _ => version,
        }
    }
}
