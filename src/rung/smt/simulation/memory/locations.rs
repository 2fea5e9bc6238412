//! Ranges of bytes, what is known of an access to one, and when two accesses are apart.

use super::Pointees;
use crate::ir::analysis::Implies;
use crate::ir::{Aliasing, Pair, Side, ValueId};
use crate::rung::smt::simulation::{Lane, Simulator};
use crate::solver::words::{Effort, Kind, Linear, Path, Sign, Word};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub provenance: Word,
    pub address: Word,
    /// The number of bytes, or `None` for the whole object.
    pub size: Option<Word>,
}

/// The index of some alias metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tags(u32);

impl Tags {
    pub const NONE: Tags = Tags(0);
}

/// Where some accesses may lie. Each of them has metadata in the source that implies `tags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub pointees: Pointees,
    pub tags: Tags,
    /// The exact bytes, if they are known.
    pub location: Option<Location>,
}

impl From<Pointees> for Extent {
    fn from(pointees: Pointees) -> Extent {
        Extent {
            pointees,
            tags: Tags::NONE,
            location: None,
        }
    }
}

pub struct TagTable {
    all: IndexSet<Aliasing, FxBuildHasher>,
    of_instruction: FxHashMap<(Side, ValueId), Tags>,
    are_apart: FxHashMap<(Tags, Tags), bool>,
    /// Whether the source declares a scope in a loop, so that it holds only for one iteration.
    pub renews_scopes: bool,
    /// The conditions of disjointness that could not be proved.
    unproved: FxHashSet<(Word, Path)>,
}

impl TagTable {
    pub fn new(pair: &Pair) -> TagTable {
        TagTable {
            all: IndexSet::from_iter([Aliasing::default()]),
            of_instruction: FxHashMap::default(),
            are_apart: FxHashMap::default(),
            renews_scopes: pair.source.renews_scopes(),
            unproved: FxHashSet::default(),
        }
    }

    pub fn intern(&mut self, aliasing: &Aliasing) -> Tags {
        let known = self.all.get_index_of(aliasing);
        Tags(known.unwrap_or_else(|| self.all.insert_full(aliasing.clone()).0) as u32)
    }

    pub fn get(&self, tags: Tags) -> &Aliasing {
        &self.all[tags.0 as usize]
    }

    fn are_apart(&mut self, first: Tags, second: Tags) -> bool {
        if first == Tags::NONE || second == Tags::NONE {
            return false;
        }
        let [left, right] = [first, second].map(|it| &self.all[it.0 as usize]);
        let decide =
            || left.is_apart_by_type(right) || !self.renews_scopes && left.is_apart_by_scope(right);
        *self.are_apart.entry((first, second)).or_insert_with(decide)
    }
}

/// How an access lies to another.
#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    Apart,
    /// It lies within the second, this many bytes from its start.
    Within(u64),
    /// An end of the second lies within it, after this many bytes.
    Straddles(u64),
    Unknown,
}

impl Simulator<'_> {
    /// The alias metadata of the instruction that is running.
    pub(super) fn current_tags(&mut self) -> Tags {
        let Some(id) = self.current else {
            return Tags::NONE;
        };
        let aliasing = self.function().values[id].definition.aliasing();
        let table = &mut self.memory.tags;
        let known = table.of_instruction.get(&(self.side, id)).copied();
        known.unwrap_or_else(|| {
            let tags = table.intern(aliasing);
            table.of_instruction.insert((self.side, id), tags);
            tags
        })
    }

    pub(in crate::rung::smt::simulation) fn location(
        &mut self,
        pointer: Lane,
        offset: u64,
        size: u64,
    ) -> Location {
        Location {
            provenance: pointer.provenance,
            address: self.words.offset(pointer.bits, offset.into()),
            size: Some(
                self.words
                    .constant(self.memory.objects.pointer_bits, size.into()),
            ),
        }
    }

    pub fn constant_size(&self, location: Location) -> Option<u64> {
        let size = self.words.signed_value(location.size?)?;
        size.try_into().ok()
    }

    /// The bytes of `location` from `offset` on, or only `size` of them.
    pub(super) fn part_of(
        &mut self,
        location: Location,
        offset: u64,
        size: Option<u64>,
    ) -> Location {
        let width = self.words.width(location.address);
        Location {
            address: self.words.offset(location.address, offset.into()),
            size: match size {
                Some(size) => Some(self.words.constant(width, size.into())),
                None => location
                    .size
                    .map(|size| self.words.offset(size, -i128::from(offset))),
            },
            ..location
        }
    }

    /// `to - from`, if that is a constant.
    pub(super) fn distance(&self, from: Word, to: Word) -> Option<i128> {
        let parts = |word: &'_ Word| match self.words[*word].kind {
            Kind::Sum | Kind::Constant => self.words[*word]
                .numbers
                .split_last()
                .map(|(constant, _)| *constant),
            _ => None,
        };
        let [first, second] = [from, to].map(|it| &self.words[it]);
        let is_offset = |sum: &crate::solver::words::Node, base: Word| {
            sum.operands[..] == [base] && sum.numbers[0] == 1
        };
        let distance = match (parts(&from), parts(&to)) {
            _ if from == to => 0,
            (Some(low), Some(high))
                if first.operands == second.operands
                    && first.numbers[..first.operands.len()]
                        == second.numbers[..second.operands.len()] =>
            {
                high - low
            }
            (None, Some(high)) if is_offset(second, from) => high,
            (Some(low), None) if is_offset(first, to) => -low,
            _ => return None,
        };
        Some(crate::solver::words::sign_extended(distance, first.width))
    }

    /// If `location` depends on a condition at its top, that and what it is in each case.
    pub(super) fn cases_of(&mut self, location: Location) -> Option<(Word, [Location; 2])> {
        let sum = self.words.summands(location.address);
        let choice = |word: Word| {
            let node = &self.words[word];
            let is_choice = node.kind == Kind::Ite
                || matches!(node.kind, Kind::Extend(_)) && self.words.width(node.operands[0]) == 1;
            is_choice.then(|| node.operands[0])
        };
        let selector = choice(location.provenance)
            .or_else(|| sum.summands.iter().rev().find_map(|(it, _)| choice(*it)))?;
        let width = self.words.width(location.address);
        let cases = [true, false].map(|truth| {
            let mut arm = |word: Word| match self.words[word].kind {
                _ if self.words[word].operands.first() != Some(&selector) => word,
                Kind::Ite => self.words[word].operands[2 - usize::from(truth)],
                Kind::Extend(Sign::Unsigned) => self.words.constant(width, truth.into()),
                _ => word,
            };
            let parts =
                Vec::from_iter(sum.summands.iter().map(|&(word, times)| (arm(word), times)));
            let provenance = arm(location.provenance);
            Location {
                provenance,
                address: self.words.sum(width, sum.constant, &parts),
                ..location
            }
        });
        Some((selector, cases))
    }

    /// `location` without the choices that the current path decides.
    pub(super) fn decided(&mut self, mut location: Location) -> Location {
        while let Some((selector, cases)) = self.cases_of(location)
            && let Some(truth) = self.look_up(selector)
        {
            location = cases[usize::from(!truth)];
        }
        location
    }

    /// The condition that two ranges of bytes, neither empty, have no address in common.
    pub(super) fn are_disjoint(&mut self, first: Location, second: Location) -> Word {
        let (Some(first_size), Some(second_size)) = (first.size, second.size) else {
            return Word::FALSE;
        };
        let ahead = self.words.subtract(second.address, first.address);
        let behind = self.words.scale(ahead, -1);
        let starts_within = [(ahead, first_size), (behind, second_size)]
            .map(|(gap, size)| self.words.less(Sign::Unsigned, gap, size));
        let overlap = self.words.any(&starts_within);
        self.words.not(overlap)
    }

    /// Whether two locations are proved disjoint wherever `assumed` holds. Behind a test for overlap
    /// that is easiest in integers, where no address wraps.
    pub(super) fn proves_disjoint(
        &mut self,
        assumed: Word,
        locations: [Location; 2],
        effort: Effort,
    ) -> bool {
        let is_tested =
            self.memory.scoped.are_new && locations[0].provenance != locations[1].provenance;
        if is_tested
            && let Some(goals) = self.disjoint_integers(locations)
            && goals
                .iter()
                .all(|it| self.proves_given(assumed, *it, effort))
        {
            return true;
        }
        let goal = self.are_disjoint(locations[0], locations[1]);
        goal != Word::FALSE && self.proves_given(assumed, goal, effort)
    }

    /// Conditions that together imply that the two locations are disjoint.
    fn disjoint_integers(&mut self, locations: [Location; 2]) -> Option<Vec<Word>> {
        let width = self.words.width(locations[0].address);
        let (mut goals, mut ranges) = (Vec::new(), Vec::new());
        for location in locations {
            let start = self
                .words
                .congruent_integer(location.address, Sign::Unsigned)?;
            let end = start.plus(1, &self.words.integer(location.size?, Sign::Unsigned))?;
            goals.extend([
                self.words.at_most(&Linear::constant(0), &start)?,
                self.words.at_most(&end, &Linear::constant(1 << width))?,
            ]);
            ranges.push((start, end));
        }
        let orders = [
            self.words.at_most(&ranges[0].1, &ranges[1].0)?,
            self.words.at_most(&ranges[1].1, &ranges[0].0)?,
        ];
        goals.insert(0, self.words.any(&orders));
        Some(goals)
    }

    /// Whether two locations, of which one has a variable size, are proved to be the same bytes.
    pub(super) fn proves_same_range(&mut self, first: Location, second: Location) -> bool {
        let (Some(size), Some(its_size)) = (first.size, second.size) else {
            return false;
        };
        let is_long = |it: Location| {
            self.constant_size(it)
                .is_none_or(|size| size > super::MAX_SCALAR_BYTES)
        };
        let is_variable = self
            .constant_size(first)
            .and(self.constant_size(second))
            .is_none();
        if first.provenance != second.provenance
            || !is_variable
            || !is_long(first)
            || !is_long(second)
        {
            return false;
        }
        [(size, its_size), (first.address, second.address)]
            .into_iter()
            .all(|(left, right)| {
                let is_same = self.words.equal(left, right);
                is_same != Word::FALSE
                    && (self.memory.has_sweeps || self.look_alike([left, right]))
                    && self.proves(is_same, Effort::Cases)
            })
    }

    /// How `access` lies to `write`.
    pub(super) fn overlap(&mut self, access: &Extent, write: &Extent) -> Overlap {
        if !access.pointees.overlaps(write.pointees) {
            return Overlap::Apart;
        }
        let locations = access.location.zip(write.location);
        if let Some(exact) = locations.and_then(|(first, second)| self.plain_overlap(first, second))
        {
            return exact;
        } else if self.memory.tags.are_apart(access.tags, write.tags) {
            return Overlap::Apart;
        }
        let Some((first, second)) = locations else {
            return Overlap::Unknown;
        };
        let (first, second) = (self.decided(first), self.decided(second));
        if let Some(exact) = self.plain_overlap(first, second) {
            return exact;
        }
        if self.proves_same_range(first, second) {
            return Overlap::Within(0);
        }
        let effort = match self.settings.hints.tests_overlap {
            true => Effort::Cases,
            false if first.provenance == second.provenance => Effort::Quick,
            false => return Overlap::Unknown,
        };
        let goal = self.are_disjoint(first, second);
        let key = (goal, self.state.path);
        if goal != Word::FALSE
            && self.role != crate::rung::smt::simulation::Role::Exploring
            && !self.memory.tags.unproved.contains(&key)
        {
            if self.proves_disjoint(Word::TRUE, [first, second], effort) {
                return Overlap::Apart;
            }
            self.memory.tags.unproved.insert(key);
        }
        Overlap::Unknown
    }

    /// The overlap of two locations, as far as it shows without a solver.
    pub(super) fn plain_overlap(&self, first: Location, second: Location) -> Option<Overlap> {
        let is_same_object = first.provenance == second.provenance;
        if is_same_object && (second.size.is_none() || first == second) {
            return Some(Overlap::Within(0));
        }
        let offset = self.distance(second.address, first.address)?;
        let [size, its_size] = [first, second].map(|it| self.constant_size(it).map(i128::from));
        if first.size.and(second.size).is_none() {
            return None;
        } else if size.is_some_and(|size| offset + size <= 0) && its_size.is_some()
            || its_size.is_some_and(|end| offset >= end) && size.is_some()
        {
            return Some(Overlap::Apart);
        }
        let (size, its_size) = size.zip(its_size).filter(|_| is_same_object)?;
        Some(match offset {
            ..0 => Overlap::Straddles(-offset as u64),
            _ if offset + size > its_size => Overlap::Straddles((its_size - offset) as u64),
            _ => Overlap::Within(offset as u64),
        })
    }

    /// Whether each access that `inner` describes is one that `outer` describes.
    pub fn extent_includes(&self, outer: &Extent, inner: &Extent) -> bool {
        let tags = &self.memory.tags;
        let is_inside = |location: Location| {
            let overlap = inner
                .location
                .and_then(|it| self.plain_overlap(it, location));
            matches!(overlap, Some(Overlap::Within(_)))
        };
        outer.pointees.includes(inner.pointees)
            && (outer.tags == inner.tags || tags.get(inner.tags).implies(tags.get(outer.tags)))
            && outer.location.is_none_or(is_inside)
    }
}
