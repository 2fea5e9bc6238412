//! Records the accesses of the source, and shows that each access of the target is allowed.
//!
//! The source has no undefined behaviour. So if it accesses some bytes through a provenance, then in
//! that epoch they are allocated, no attribute forbids the access, and no other thread has a race
//! with it. An access of the target that the source *covers* in this way needs no further argument.
//! Any other must lie in an object that is known to be there.

mod alignment;
mod covering;
mod justifying;

use super::locations::Overlap;
use super::{Extent, Location, ObjectSet, Tags, Version};
use crate::rung::smt::simulation::obligations::Validity;
use crate::rung::smt::simulation::table::Table;
use crate::rung::smt::simulation::{Lane, Obligation, Simulator, Stop};
use crate::solver::terms::with_stack;
use crate::solver::words::{Kind, Word};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// How many accesses of the source are looked at for one of the target, by each index.
const MAX_CANDIDATES: usize = 200;
/// How many of those may be alternatives in one goal.
const MAX_ALTERNATIVES: usize = 12;
/// How often an address that depends on a condition is split into its cases.
const MAX_SPLITS: u32 = 5;

/// Each kind covers those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessKind {
    /// No access, but a statement that one would be in bounds.
    Dereferenceable,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub location: Location,
    pub kind: AccessKind,
    pub align: u64,
    pub tags: Tags,
    /// It is made by a call that is marked `tail`.
    pub is_tail: bool,
    /// For a load, the memory that it reads and the result.
    pub loaded: Option<(Version, Lane)>,
    /// Once it is recorded, an index into [`Accesses::lifetimes`].
    pub(super) lifetimes: usize,
}

impl Access {
    pub fn new(location: Location, kind: AccessKind, align: u64, tags: Tags) -> Access {
        Access {
            location,
            kind,
            align,
            tags,
            is_tail: false,
            loaded: None,
            lifetimes: 0,
        }
    }
}

#[derive(Clone, Copy)]
struct Record {
    access: Access,
    validity: Validity,
    epoch: Word,
}

#[derive(Default)]
pub struct Accesses {
    /// By provenance.
    all: Table<Word, Record>,
    /// By the provenance, and the address without its constant summand.
    by_base: Table<(Word, Word), Record>,
    by_location: Table<(Location, Word), Record>,
    /// The bytes of each parameter that are dereferenceable, where the condition holds, and whether
    /// the target may write them.
    pub parameters: Vec<(Location, Word, bool)>,

    /// The objects that the source passes to a callee that may free them.
    pub lent: ObjectSet,
    /// The objects in which an access has been covered by one of another epoch.
    outlasting: ObjectSet,
    /// The values that [`State::alive`](crate::rung::smt::simulation::State) has had at an access of the source.
    lifetimes: Vec<Rc<[Word]>>,
    /// The results of [`Simulator::is_read_forbidden`].
    forbidden: FxHashMap<Word, Word>,
}

impl Accesses {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.all.truncate(len);
        self.by_base.truncate(len);
        self.by_location.truncate(len);
    }

    pub fn since(&self, count: usize) -> impl Iterator<Item = &Access> {
        self.all.since(count).map(|record| &record.access)
    }
}

/// The largest power of two that divides both.
pub fn common_alignment(align: u64, offset: u64) -> u64 {
    1 << (align | offset).trailing_zeros()
}

impl Simulator<'_> {
    /// Records an access of the source, or justifies one of the target. Returns what may be taken
    /// to hold of it.
    pub(in crate::rung::smt::simulation) fn access(
        &mut self,
        access: &Access,
    ) -> Result<Extent, Stop> {
        let pointees = self.pointees(access.location.provenance);
        if !self.is_following() {
            self.record(*access, MAX_SPLITS);
            return Ok(Extent {
                pointees,
                tags: access.tags,
                location: Some(access.location),
            });
        }
        if access.kind == AccessKind::Write {
            self.require_alive(pointees.tracked)?;
        }
        self.justify(access, MAX_SPLITS)
    }

    /// Like [`Self::access`], for bytes that are passed on as they are, and not loaded as a value.
    pub(in crate::rung::smt::simulation) fn access_bytes(
        &mut self,
        access: &Access,
    ) -> Result<Extent, Stop> {
        let is_poison = access.kind == AccessKind::Read
            && self.is_read_forbidden(access.location.provenance) != Word::FALSE;
        self.require_true(Obligation::Readable, !(is_poison && self.is_following()))?;
        self.access(access)
    }

    /// The condition that an attribute of the target forbids a read through `provenance`, which makes
    /// the result poison. The source has those attributes too.
    pub(super) fn is_read_forbidden(&mut self, provenance: Word) -> Word {
        if self.is_constant(provenance)
            || self.pointees(provenance).bases() & self.memory.objects.forbidden[0] == 0
        {
            return Word::FALSE;
        } else if self.words[provenance].kind != Kind::Ite {
            return self.words.apply("forbidden", 1, &[provenance]);
        } else if let Some(known) = self.memory.accesses.forbidden.get(&provenance) {
            return *known;
        }
        let parts = self.words.parts(provenance);
        let [then, otherwise] =
            [parts[1], parts[2]].map(|arm| with_stack(|| self.is_read_forbidden(arm)));
        let condition = self.words.ite(parts[0], then, otherwise);
        self.memory.accesses.forbidden.insert(provenance, condition);
        condition
    }

    /// Whether the source has made just this access, on every run that comes here.
    pub(super) fn is_plainly_covered(&mut self, access: &Access) -> bool {
        self.cover(access, None).is_some()
    }

    fn is_constant(&self, provenance: Word) -> bool {
        let number = self.memory.objects.global_of.get(&provenance);
        number
            .and_then(|it| self.objects.global(*it))
            .is_some_and(|it| it.is_constant)
    }

    /// A call that lends an object may come to light only after an access that it should have stopped, as in
    /// a later part of a loop.
    pub(super) fn check_outlasting_objects(&self) -> Result<(), Stop> {
        let Accesses {
            lent, outlasting, ..
        } = self.memory.accesses;
        self.require_true(
            Obligation::Readable,
            lent & outlasting & self.memory.objects.noalias == 0,
        )
    }

    pub(super) fn record(&mut self, mut access: Access, splits: u32) {
        let lifetimes = &mut self.memory.accesses.lifetimes;
        if lifetimes.last() != Some(&self.state.alive) {
            lifetimes.push(self.state.alive.clone());
        }
        access.lifetimes = lifetimes.len() - 1;
        let location = access.location;
        self.note_pointer(Lane {
            provenance: location.provenance,
            ..self.plain(location.address)
        });
        let record = Record {
            access,
            validity: self.here(),
            epoch: self.state.epoch,
        };
        let (base, _) = self.words.split_constant(location.address);
        let accesses = &mut self.memory.accesses;
        accesses.all.insert(location.provenance, record);
        accesses.by_base.insert((location.provenance, base), record);
        accesses
            .by_location
            .insert((location, record.epoch), record);
        let is_aligned = self.is_aligned(location.address, access.align);
        self.facts.remember(
            &mut self.words,
            record.validity.path,
            record.validity.history,
            is_aligned,
        );
        if let Some(size) = location.size {
            let end = self.words.add(location.address, size);
            let [starts_inside, ends_inside] =
                [location.address, end].map(|it| self.is_in_bounds(location.provenance, it));
            self.assume(starts_inside);
            self.assume(ends_inside);
        }
        if splits == MAX_SPLITS && self.words[location.provenance].kind != Kind::Ite {
        } else if let (Some(left), Some((selector, cases))) =
            (splits.checked_sub(1), self.cases_of(location))
        {
            for (condition, location) in [selector, self.words.not(selector)].into_iter().zip(cases)
            {
                _ = self.in_case(condition, |this| {
                    this.record(
                        Access {
                            location,
                            loaded: None,
                            ..access
                        },
                        left,
                    );
                    Ok(())
                });
            }
        }
    }

    /// The loads of the source, near `location`, whose results are valid here. Those of the current
    /// epoch come first.
    pub(super) fn source_loads(&mut self, location: Location) -> Vec<(Location, Version, Lane)> {
        let (base, _) = self.words.split_constant(location.address);
        let accesses = &self.memory.accesses;
        let same = accesses
            .by_location
            .get(&(location, self.state.epoch))
            .take(MAX_CANDIDATES);
        let others = accesses
            .by_base
            .get(&(location.provenance, base))
            .take(MAX_CANDIDATES)
            .filter(|it| (it.access.location, it.epoch) != (location, self.state.epoch));
        let near = same
            .chain(others)
            .filter(|it| self.plain_overlap(location, it.access.location) != Some(Overlap::Apart));
        let mut valid = Vec::from_iter(near.filter(|it| self.is_valid_here(it.validity)));
        valid.sort_by_key(|it| it.epoch != self.state.epoch);
        valid
            .into_iter()
            .filter_map(|it| {
                it.access
                    .loaded
                    .map(|(version, lane)| (it.access.location, version, lane))
            })
            .collect()
    }

    /// The reads and writes of the source that plainly include `location`, on any path and in any epoch.
    pub(super) fn accesses_around(&mut self, location: Location) -> Vec<(Access, Validity)> {
        let (base, _) = self.words.split_constant(location.address);
        let near = self
            .memory
            .accesses
            .by_base
            .get(&(location.provenance, base))
            .take(MAX_CANDIDATES);
        let includes_it = |it: &&Record| {
            it.access.kind >= AccessKind::Read
                && matches!(
                    self.plain_overlap(location, it.access.location),
                    Some(Overlap::Within(_))
                )
        };
        near.filter(includes_it)
            .map(|it| (it.access, it.validity))
            .collect()
    }

    /// Whether the source has an access through `provenance` at a constant distance from `base`.
    pub(super) fn is_accessed_from(&self, provenance: Word, base: Word) -> bool {
        let mut records = self.memory.accesses.by_base.get(&(provenance, base));
        records.any(|it| self.is_valid_here(it.validity))
    }

    /// Whether the source accesses just these bytes on some path, in the current epoch.
    pub(super) fn is_accessed(&self, location: Location) -> bool {
        self.memory
            .accesses
            .by_location
            .contains(&(location, self.state.epoch))
    }

    /// What the source loads from exactly this location of this version.
    pub(super) fn same_source_load(&self, location: Location, version: Version) -> Option<Lane> {
        let records = self
            .memory
            .accesses
            .by_location
            .get(&(location, self.state.epoch));
        let mut loads = records
            .take(MAX_CANDIDATES)
            .filter_map(|it| Some((it.access.loaded?, it.validity)));
        loads
            .find(|((its, _), validity)| *its == version && self.is_valid_here(*validity))
            .map(|((_, lane), _)| lane)
    }

    /// What may be taken to hold of a read of `location` that is not made, going by the accesses
    /// that the source has made there.
    pub fn extent_of(&mut self, location: Location) -> Extent {
        let pointees = self.pointees(location.provenance);
        let mut records = self
            .memory
            .accesses
            .by_location
            .get(&(location, self.state.epoch));
        let made = records
            .find(|it| it.access.kind >= AccessKind::Read && self.is_valid_here(it.validity));
        match made {
            Some(record) => Extent {
                pointees,
                tags: record.access.tags,
                location: Some(location),
            },
            None => Extent {
                location: Some(location),
                ..self.widened(pointees).into()
            },
        }
    }
}
