//! Shows that a version of the target's memory refines one of the source's.
//!
//! The two can differ only where either has written since their common dominator. Those locations
//! are compared one by one, the last written first. Once a location is known to agree, the writes to
//! it no longer stand in the way of reading the others, even if they may overlap.

use super::locations::Overlap;
use super::log::Entry;
use super::reading::Origin;
use super::{Change, Content, Extent, Location, Pointees, Version};
use crate::rung::smt::simulation::{Obligation, Simulator, Stop};
use crate::solver::terms::with_stack;
use crate::solver::words::{Effort, MAX_WIDTH, Word};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeMap;

/// How many entries of the log one comparison visits.
const MAX_VISITED: u32 = 4000;
/// How deep the cases of merges and copies may nest for one location.
const MAX_DEPTH: u32 = 24;
/// A longer range is not cut into scalars.
const MAX_CUT_SIZE: u64 = 1024;

/// Some bytes of a version of memory. The extent has a location.
#[derive(Clone, Copy)]
pub struct Place {
    pub version: Version,
    pub extent: Extent,
}

/// The condition under which each change is made.
type Guards = BTreeMap<Version, Word>;

/// A location that is to be compared.
struct Written {
    extent: Extent,
    /// The condition under which it is.
    guard: Word,
    /// For each side, the writes to it that are made only under that condition.
    versions: [Vec<Version>; 2],
}

impl Simulator<'_> {
    /// Requires that `tgt` refines `src` within `relevant`, but for the objects in `except`.
    pub(in crate::rung::smt::simulation) fn require_same_memory(
        &mut self,
        [src, tgt]: [Version; 2],
        relevant: &Extent,
        except: super::ObjectSet,
    ) -> Result<(), Stop> {
        if self.drops(Obligation::Memory) {
            return Ok(());
        }
        self.compare_versions([src, tgt], relevant, except, MAX_DEPTH)
    }

    /// Whether a brief attempt shows that `tgt` refines `src` within `relevant`.
    pub(in crate::rung::smt::simulation) fn has_same_memory(
        &mut self,
        versions: [Version; 2],
        relevant: &Extent,
    ) -> bool {
        let limit = self.effort_limit;
        self.effort_limit = limit.min(Effort::Cases);
        let is_same = self
            .compare_versions(versions, relevant, 0, MAX_DEPTH)
            .is_ok();
        self.effort_limit = limit;
        is_same
    }

    fn collect_changes(
        &mut self,
        mut version: Version,
        end: Version,
        guard: Word,
        guards: &mut Guards,
        left: &mut u32,
    ) -> Option<()> {
        while version != end {
            *left = left.checked_sub(1)?;
            let above = self.memory.log.dominator(version);
            match *self.memory.log.entry(version) {
                Entry::Merged(selector, arms) => {
                    let holds = self.look_up(selector).map_or(selector, Word::of);
                    for (arm, condition) in arms.into_iter().zip([holds, self.words.not(holds)]) {
                        let guard = self.words.and(guard, condition);
                        if guard != Word::FALSE {
                            with_stack(|| self.collect_changes(arm, above, guard, guards, left))?;
                        }
                    }
                }
                _ => {
                    let known = guards.entry(version).or_insert(Word::FALSE);
                    *known = self.words.or(*known, guard);
                }
            }
            version = above;
        }
        Some(())
    }

    fn compare_versions(
        &mut self,
        versions: [Version; 2],
        relevant: &Extent,
        except: super::ObjectSet,
        depth: u32,
    ) -> Result<(), Stop> {
        if versions[0] == versions[1] {
            return Ok(());
        }
        let base = self.memory.log.common_dominator(versions[0], versions[1]);
        // For each havoc, the condition under which each function has it.
        let mut havocs = IndexMap::<Word, [Word; 2], FxBuildHasher>::default();
        let mut irrelevant: [Vec<Version>; 2] = Default::default();
        let mut writes = IndexMap::<Location, Written, FxBuildHasher>::default();
        for side in [0, 1] {
            let (mut guards, mut left) = (Guards::new(), MAX_VISITED);
            let is_short = self
                .collect_changes(versions[side], base, Word::TRUE, &mut guards, &mut left)
                .is_some();
            self.budget.spend(guards.len() as u64 / 2)?;
            self.require_true(Obligation::Memory, is_short)?;
            let mut compared: Vec<(Pointees, Word)> = Vec::new();
            for (version, guard) in guards.into_iter().rev() {
                let Entry::Changed(_, change) = self.memory.log.entry(version).clone() else {
                    continue;
                };
                let mut matters = |extent: &Extent| {
                    !extent.pointees.is_within(except)
                        && self.overlap(extent, relevant) != Overlap::Apart
                };
                match change {
                    Change::Havoc(havoc) if havoc.extents.iter().any(&mut matters) => {
                        let known = &mut havocs.entry(havoc.name).or_insert([Word::FALSE; 2])[side];
                        *known = self.words.or(*known, guard);
                        compared.push((havoc.compared, guard));
                    }
                    Change::Write(extent, _) if matters(&extent) => {
                        // What was compared before a later havoc needs no second look.
                        let later = compared
                            .iter()
                            .filter(|(it, _)| self.memory.objects.has_all_of(*it, extent.pointees));
                        let open = later.fold(guard, |open, (_, is_compared)| {
                            self.words.and_not(open, *is_compared)
                        });
                        let location =
                            self.decided(extent.location.expect("a write has a location"));
                        let is_empty = location
                            .size
                            .map_or(Word::FALSE, |size| self.words.is_zero(size));
                        let open = self.words.and_not(open, is_empty);
                        let location = self.equal_range(location, open, writes.keys().copied());
                        let extent = Extent {
                            location: Some(location),
                            ..extent
                        };
                        let written = writes.entry(location).or_insert(Written {
                            extent,
                            guard: Word::FALSE,
                            versions: Default::default(),
                        });
                        written.guard = self.words.or(written.guard, open);
                        written.versions[side].extend(
                            (open == self.words.and_not(guard, is_empty)).then_some(version),
                        );
                        written.extent.pointees = written.extent.pointees.union(extent.pointees);
                        if written.extent.tags != extent.tags {
                            written.extent.tags = super::Tags::NONE;
                        }
                    }
                    _ => irrelevant[side].push(version),
                }
            }
        }
        for [in_source, in_target] in havocs.into_values() {
            let are_alike = self.words.equal(in_source, in_target);
            self.require(Obligation::Memory, are_alike)?;
        }
        self.compare_writes(versions, writes.into_values().collect(), irrelevant, depth)
    }

    /// The one of `others` that is the same long range as `location` where `guard` holds, or else
    /// `location` itself.
    fn equal_range(
        &mut self,
        location: Location,
        guard: Word,
        others: impl Iterator<Item = Location>,
    ) -> Location {
        if location.size.is_none()
            || self
                .constant_size(location)
                .is_some_and(|it| it <= super::MAX_SCALAR_BYTES)
        {
            return location;
        }
        let path = self.child_path(self.state.path, guard);
        let mut others = others.filter(|it| *it != location);
        self.on_path(path, |this| {
            others.find(|it| this.proves_same_range(location, *it))
        })
        .unwrap_or(location)
    }

    /// Compares the locations in `waiting`, which are listed last first. The changes in `ignored` touch no
    /// byte that matters.
    fn compare_writes(
        &mut self,
        versions: [Version; 2],
        mut waiting: Vec<Written>,
        mut ignored: [Vec<Version>; 2],
        depth: u32,
    ) -> Result<(), Stop> {
        let mut agreeing: Vec<(Location, Word)> = Vec::new();

        // A location that another write hides may be in reach once that write has been compared.
        for is_last_round in [false, true] {
            for written in std::mem::take(&mut waiting) {
                let Written { extent, guard, .. } = written;
                let location = extent.location.expect("a write has a location");
                let covers = |&(outer, its_guard): &(Location, Word)| {
                    [Word::TRUE, guard].contains(&its_guard)
                        && matches!(
                            self.plain_overlap(location, outer),
                            Some(Overlap::Within(_))
                        )
                };
                if guard != Word::FALSE && !agreeing.iter().any(covers) {
                    let is_opaque = |origin| matches!(origin, Origin::Holds(Content::Copied { from, .. }) if from == extent);
                    if !is_last_round
                        && (0..2).any(|side| {
                            is_opaque(self.origin(versions[side], &extent, &ignored[side]))
                        })
                    {
                        waiting.push(written);
                        continue;
                    }
                    let places = versions.map(|version| Place { version, extent });
                    self.in_case(guard, |this| {
                        this.compare_places(places, [&ignored[0], &ignored[1]], depth)
                    })?;
                    agreeing.push((location, guard));
                }
                for (ignored, versions) in ignored.iter_mut().zip(written.versions) {
                    ignored.extend(versions);
                }
            }
        }
        Ok(())
    }

    /// Runs `work` on the part of the current path on which `condition` holds, if there is one.
    pub(super) fn in_case(
        &mut self,
        condition: Word,
        work: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let path = match self.look_up(condition) {
            Some(false) => return Ok(()),
            Some(true) => self.state.path,
            None => self.child_path(self.state.path, condition),
        };
        match self.on_path(path, work) {
            // A query looks only at the facts near its goal, and so may miss that the case is impossible.
            Err(Stop::Unproved { .. })
                if path != self.state.path
                    && self.on_path(path, |this| this.is_unreachable(Effort::Cases)) =>
            {
                Ok(())
            }
            result => result,
        }
    }

    /// Requires that the bytes at the second place refine those at the first.
    pub(in crate::rung::smt::simulation) fn require_same_bytes(
        &mut self,
        places: [Place; 2],
    ) -> Result<(), Stop> {
        self.compare_places(places, [&[]; 2], MAX_DEPTH)
    }

    fn compare_places(
        &mut self,
        mut places: [Place; 2],
        mut ignored: [&[Version]; 2],
        depth: u32,
    ) -> Result<(), Stop> {
        self.budget.spend(2)?;
        let Some(deeper) = depth.checked_sub(1) else {
            return self.require(Obligation::Memory, Word::FALSE);
        };
        let mut contents = [Content::Undef; 2];
        let mut is_written = [false; 2];
        for side in [0, 1] {
            contents[side] = loop {
                let extent = &mut places[side].extent;
                extent.location = extent.location.map(|it| self.decided(it));
                let Place { version, extent } = places[side];
                match self.origin(version, &extent, ignored[side]) {
                    Origin::Known(_, version) => places[side].version = version,
                    Origin::Holds(Content::Copied { version, from }) if from != extent => {
                        (places[side], ignored[side], is_written[side]) = (
                            Place {
                                version,
                                extent: from,
                            },
                            &[],
                            true,
                        );
                    }
                    Origin::Holds(content) => {
                        is_written[side] |= !matches!(content, Content::Copied { .. });
                        break content;
                    }
                    Origin::Split(size) => return self.compare_parts(places, ignored, size, depth),
                    Origin::Either(selector, ..) => {
                        return self.compare_cases(places, ignored, selector, deeper);
                    }
                }
            };
        }
        // To leave out a store would break `initializes`, even if it stores what is there.
        let must_write = places[1].extent.pointees.tracked & self.memory.objects.initialised != 0;
        if must_write && is_written == [true, false] {
            return self.require(Obligation::Memory, Word::FALSE);
        }
        let [src_location, tgt_location] =
            places.map(|it| it.extent.location.expect("a place has a location"));
        let size = self.constant_size(src_location);
        let fits_scalar = size.filter(|size| 8 * size <= MAX_WIDTH.into());
        match contents {
            [src, tgt] if src == tgt => Ok(()),
            // Machine code leaves some bits everywhere.
            [Content::Undef, _] if self.pair.is_machine_code() => Ok(()),
            [Content::Scalar(lane) | Content::Repeated(lane), _]
                if lane.poison == Word::TRUE
                    && (self.pair.is_machine_code()
                        || !matches!(contents[1], Content::Scalar(_))) =>
            {
                Ok(())
            }
            [
                Content::Undef,
                Content::Scalar(lane) | Content::Repeated(lane),
            ] => {
                let undef = self.undef_constant(self.words.width(lane.bits));
                self.require_refinement(
                    crate::rung::smt::simulation::Lane {
                        bits: lane.bits,
                        ..undef
                    },
                    lane,
                )
            }
            [Content::Repeated(src), Content::Repeated(tgt)] => self.require_refinement(src, tgt),
            [
                Content::Copied { version: src, .. },
                Content::Copied { version: tgt, .. },
            ] if src == tgt => {
                let is_same = self.words.equal(src_location.address, tgt_location.address);
                self.require(Obligation::Memory, is_same)?;
                let is_same = self
                    .words
                    .equal(src_location.provenance, tgt_location.provenance);
                self.require(Obligation::Memory, is_same)
            }
            [
                Content::Copied { version: src, from },
                Content::Copied { version: tgt, .. },
            ] if is_written == [true; 2] && src_location == tgt_location => {
                self.compare_versions([src, tgt], &from, 0, depth / 2)
            }
            // One function has copied the bytes there and back.
            [
                Content::Copied { version: src, from },
                Content::Copied { version: tgt, .. },
            ] if is_written[0] != is_written[1]
                && src_location == tgt_location
                && self
                    .compare_versions([src, tgt], &from, 0, depth / 4)
                    .is_ok() =>
            {
                Ok(())
            }
            [Content::Copied { .. }, _] | [_, Content::Copied { .. }]
                if let Some(selector) = self.selector_in_the_way(contents) =>
            {
                self.compare_cases(places, ignored, selector, deeper)
            }
            [src, tgt] if let Some(size) = fits_scalar => {
                let [mut src_lane, tgt_lane] = [src, tgt].map(|it| self.lane_of(it, size));
                // Such bytes may be poison only in part.
                if size > 1 && matches!(src, Content::Copied { .. }) {
                    src_lane.poison = Word::FALSE;
                }
                self.require_refinement(src_lane, tgt_lane)
            }
            _ if size.is_some_and(|it| it <= MAX_CUT_SIZE) => {
                self.compare_parts(places, ignored, 8, depth)
            }
            _ => self.require(Obligation::Memory, Word::FALSE),
        }
    }

    /// If nothing is known of some bytes because they, or the write at which the search has stopped,
    /// have an address that depends on a condition, that condition.
    fn selector_in_the_way(&mut self, contents: [Content; 2]) -> Option<Word> {
        contents.into_iter().find_map(|content| {
            let Content::Copied { version, from } = content else {
                return None;
            };
            let written = match self.memory.log.entry(version) {
                Entry::Changed(_, Change::Write(extent, _)) => extent.location,
                _ => None,
            };
            [from.location, written]
                .into_iter()
                .flatten()
                .find_map(|location| {
                    let location = self.decided(location);
                    Some(self.cases_of(location)?.0)
                })
        })
    }

    fn compare_cases(
        &mut self,
        places: [Place; 2],
        ignored: [&[Version]; 2],
        selector: Word,
        depth: u32,
    ) -> Result<(), Stop> {
        for condition in [selector, self.words.not(selector)] {
            let is_impossible = self.words.not(condition);
            if !self.proves(is_impossible, Effort::Quick) {
                self.in_case(condition, |this| {
                    with_stack(|| this.compare_places(places, ignored, depth))
                })?;
            }
        }
        Ok(())
    }

    fn compare_parts(
        &mut self,
        places: [Place; 2],
        ignored: [&[Version]; 2],
        size: u64,
        depth: u32,
    ) -> Result<(), Stop> {
        let parts = places.map(|place| self.split_extent(&place.extent, size));
        for part in [0, 1] {
            let places = [0, 1].map(|side| Place {
                extent: parts[side][part],
                ..places[side]
            });
            with_stack(|| self.compare_places(places, ignored, depth))?;
        }
        Ok(())
    }
}
