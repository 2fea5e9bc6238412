//! Records the accesses of the source, and shows that each access of the target is allowed.
//!
//! The source has no undefined behaviour. So if it accesses some bytes through a provenance, then in
//! that epoch they are allocated, no attribute forbids the access, and no other thread has a race
//! with it. An access of the target that the source *covers* in this way needs no further argument.
//! Any other must lie in an object that is known to be there.

use super::locations::Overlap;
use super::{Extent, Location, Tags, Version};
use crate::ir::analysis::Implies;
use crate::ir::{Aliasing, Function};
use crate::rung::smt::simulation::obligations::Validity;
use crate::rung::smt::simulation::table::Table;
use crate::rung::smt::simulation::{Lane, Obligation, Simulator, Stop};
use crate::solver::terms::with_stack;
use crate::solver::words::{Effort, Kind, Sign, Word};
use rustc_hash::FxHashMap;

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
        self.insist(Obligation::Readable, !(is_poison && self.is_following()))?;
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

    pub(super) fn record(&mut self, access: Access, splits: u32) {
        let location = access.location;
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
            return;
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

    fn justify(&mut self, wanted: &Access, splits: u32) -> Result<Extent, Stop> {
        let pointees = self.pointees(wanted.location.provenance);
        let own = Extent {
            pointees,
            tags: Tags::NONE,
            location: Some(wanted.location),
        };
        let is_plainly_private = pointees.is_within(self.memory.objects.private);
        for effort in [None, Some(Effort::Cases), Some(Effort::Full)] {
            if effort == Some(Effort::Full)
                && let Some(extent) = self.justify_without_type(wanted)?
            {
                return Ok(extent);
            }
            if let Some((covering, location)) = self.cover(wanted, effort) {
                self.require_aligned(
                    &Access {
                        location,
                        ..*wanted
                    },
                    &covering,
                )?;
                let mut tags = covering.iter().map(|it| it.tags);
                let first = tags.next().filter(|first| tags.all(|it| it == *first));
                self.check_scopes(wanted, &covering)?;
                return Ok(Extent {
                    tags: first.unwrap_or(Tags::NONE),
                    location: Some(location),
                    ..own
                });
            } else if (effort.is_some() || is_plainly_private)
                && self.is_valid_anyway(wanted, effort.unwrap_or(Effort::Quick))
            {
                self.require_aligned(wanted, &[])?;
                self.check_scopes(wanted, &[])?;
                self.note_new_tag(wanted);
                return Ok(Extent {
                    pointees: self.widened(pointees),
                    ..own
                });
            } else if let (Some(Effort::Cases), Some(left), Some((selector, cases))) = (
                effort,
                splits.checked_sub(1),
                self.cases_of(wanted.location),
            ) {
                let mut is_covered = true;
                let mut each = [selector, self.words.not(selector)].into_iter().zip(cases);
                let limit = self.effort_limit;
                self.effort_limit = limit.min(Effort::Cases);
                let is_justified = each.all(|(condition, location)| {
                    let justify = |this: &mut Self| {
                        let extent = this.justify(
                            &Access {
                                location,
                                ..*wanted
                            },
                            left,
                        )?;
                        is_covered &= extent.pointees == this.pointees(location.provenance)
                            && extent.tags != Tags::NONE;
                        Ok(())
                    };
                    self.in_case(condition, justify).is_ok()
                });
                self.effort_limit = limit;
                if is_justified {
                    let keeps_tags = is_covered
                        && !self.memory.tags.get(wanted.tags).has_scopes()
                        && self.memory.new_tags.is_empty();
                    return Ok(if keeps_tags {
                        Extent {
                            tags: wanted.tags,
                            ..own
                        }
                    } else {
                        Extent {
                            pointees: self.widened(pointees),
                            ..own
                        }
                    });
                }
            }
        }
        let obligation = match wanted.kind {
            AccessKind::Write => Obligation::Writable,
            _ => Obligation::Readable,
        };
        tracing::debug!(
            ?obligation,
            address = self.words.text(wanted.location.address, 6, &|_| None),
            "uncovered"
        );
        self.require(obligation, Word::FALSE)?;
        Ok(own)
    }

    /// Justifies an access that the source covers but for its `!tbaa` tag.
    fn justify_without_type(&mut self, wanted: &Access) -> Result<Option<Extent>, Stop> {
        let aliasing = self.memory.tags.get(wanted.tags);
        if aliasing.tag.as_ref().is_none_or(|it| it.is_constant) {
            return Ok(None);
        }
        let untyped = Aliasing {
            tag: None,
            ..aliasing.clone()
        };
        let untyped = Access {
            tags: self.memory.tags.intern(&untyped),
            ..*wanted
        };
        if self.cover(&untyped, Some(Effort::Cases)).is_none() {
            return Ok(None);
        }
        self.note_new_tag(wanted);
        self.justify(&untyped, 0).map(Some)
    }

    fn may_cover(&self, offered: &Access, wanted: &Access, reaches_stack: bool) -> bool {
        let implies_tags = || {
            let [offered, wanted] = [offered.tags, wanted.tags].map(|it| self.memory.tags.get(it));
            // `check_scopes` sees to the scopes that the source does not imply.
            offered.implies(wanted)
                || self.memory.scoped.are_new
                    && offered.implies(&Aliasing {
                        scopes: Vec::new(),
                        noalias: Vec::new(),
                        ..wanted.clone()
                    })
        };
        offered.kind >= wanted.kind
            && (offered.is_tail || !wanted.is_tail || !reaches_stack)
            && (wanted.tags == Tags::NONE || offered.tags == wanted.tags || implies_tags())
    }

    /// Accesses of the source that together cover `wanted`, with its location as the source writes
    /// it. Without an effort, only one access to just that location is looked for.
    fn cover(
        &mut self,
        wanted: &Access,
        effort: Option<Effort>,
    ) -> Option<(Vec<Access>, Location)> {
        let location = wanted.location;
        let pointees = self.pointees(location.provenance);
        let reaches_stack = pointees.tracked & self.memory.objects.stack != 0;
        let is_usable =
            |this: &Self, record: &Record| this.may_cover(&record.access, wanted, reaches_stack);
        let Some(effort) = effort else {
            let mut same = self
                .memory
                .accesses
                .by_location
                .get(&(location, self.state.epoch))
                .take(MAX_CANDIDATES);
            let found = same.find(|it| {
                it.access.align >= wanted.align
                    && is_usable(self, it)
                    && self.is_valid_here(it.validity)
            });
            let found = found.or_else(|| {
                let mut same = self
                    .memory
                    .accesses
                    .by_location
                    .get(&(location, self.state.epoch))
                    .take(MAX_CANDIDATES);
                same.find(|it| is_usable(self, it) && self.is_valid_here(it.validity))
            });
            return found.map(|it| (vec![it.access], location));
        };
        let (base, _) = self.words.split_constant(location.address);
        let near = self
            .memory
            .accesses
            .by_base
            .get(&(location.provenance, base))
            .take(MAX_CANDIDATES);
        let near = near.filter(|it| {
            self.plain_overlap(location, it.access.location) != Some(Overlap::Apart)
                && is_usable(self, it)
        });
        if let Some(covering) = self.tile(location, near.copied().collect(), effort) {
            return Some((covering, location));
        }
        // The address may be written in another way, or even the provenance.
        let others = self
            .memory
            .accesses
            .all
            .get(&location.provenance)
            .take(MAX_CANDIDATES);
        let mut others = Vec::from_iter(others.filter(|it| is_usable(self, it)).copied());
        others.retain(|it| {
            self.distance(location.address, it.access.location.address)
                .is_none()
        });
        let mut tried = Vec::new();
        let likely = self.likely_value(location.address);
        for record in &others {
            let address = record.access.location.address;
            if tried.len() < 3
                && !tried.contains(&address)
                && let its_likely = self.likely_value(address)
                && self.look_alike([its_likely, likely])
            {
                tried.push(address);
                let is_same = self.words.equal(address, location.address);
                let moved = Location {
                    address,
                    ..location
                };
                let near = others.iter().filter(|it| {
                    !matches!(
                        self.plain_overlap(moved, it.access.location),
                        Some(Overlap::Apart)
                    )
                });
                let near = Vec::from_iter(
                    near.filter(|it| self.distance(address, it.access.location.address).is_some())
                        .copied(),
                );
                if self.proves(is_same, effort)
                    && let Some(covering) = self.tile(moved, near, effort)
                {
                    return Some((covering, moved));
                }
            }
        }
        others.retain(|it| self.is_valid_here(it.validity));
        others.truncate(MAX_ALTERNATIVES);
        self.tile(location, others, effort.min(Effort::Cases))
            .map(|covering| (covering, location))
    }

    /// Those of `records` that are needed to cover each byte of `location` on each path.
    fn tile(
        &mut self,
        location: Location,
        mut records: Vec<Record>,
        effort: Effort,
    ) -> Option<Vec<Access>> {
        // Nothing but the function itself can free or share an object that has not escaped.
        let objects = &self.memory.objects;
        let unshared = if objects.has_free {
            objects.stack
        } else {
            objects.stack | objects.noalias
        } & !self.state.escaped;
        let ignores_epoch = self.pointees(location.provenance).is_within(unshared);
        records.sort_by_key(|it| {
            (
                it.epoch != self.state.epoch,
                !self.is_valid_here(it.validity),
            )
        });
        let mut cuts = vec![0];
        if let Some(size) = self.constant_size(location) {
            for record in &records {
                let start = self.distance(location.address, record.access.location.address);
                let end = start
                    .zip(self.constant_size(record.access.location))
                    .map(|(start, size)| start + i128::from(size));
                cuts.extend(
                    [start, end]
                        .into_iter()
                        .flatten()
                        .filter(|it| (1..size.into()).contains(it))
                        .map(|it| it as u64),
                );
            }
            cuts.sort_unstable();
            cuts.dedup();
        }
        let mut covering = Vec::new();
        for (at, &start) in cuts.iter().enumerate() {
            let part = self.part_of(location, start, cuts.get(at + 1).map(|end| end - start));
            let (mut is_covered, mut alternatives) = (Word::FALSE, 0);
            for record in &records {
                let is_inside = self.is_inside(part, record.access.location);
                if is_inside == Word::FALSE {
                    continue;
                }
                let is_made = self.condition_of(record.validity);
                let is_same_epoch = if ignores_epoch {
                    Word::TRUE
                } else {
                    self.words.equal(record.epoch, self.state.epoch)
                };
                let covers = self.words.all(&[is_inside, is_made, is_same_epoch]);
                if covers != Word::FALSE {
                    covering.push(record.access);
                    is_covered = self.words.or(is_covered, covers);
                    alternatives += 1;
                }
                if is_covered == Word::TRUE || alternatives == MAX_ALTERNATIVES {
                    break;
                }
            }
            if is_covered == Word::FALSE || !self.proves(is_covered, effort) {
                return None;
            }
        }
        Some(covering)
    }

    /// The condition that the addresses of `inner` are among those of `outer`.
    fn is_inside(&mut self, inner: Location, outer: Location) -> Word {
        let (None, Some(size), Some(outer_size)) =
            (self.plain_overlap(inner, outer), inner.size, outer.size)
        else {
            return Word::of(matches!(
                self.plain_overlap(inner, outer),
                Some(Overlap::Within(_))
            ));
        };
        let offset = self.words.subtract(inner.address, outer.address);
        if size == outer_size {
            return self.words.is_zero(offset);
        }
        let [offset, size, outer_size] =
            [offset, size, outer_size].map(|it| self.words.integer(it, Sign::Unsigned));
        offset
            .plus(1, &size)
            .and_then(|end| self.words.at_most(&end, &outer_size))
            .unwrap_or(Word::FALSE)
    }

    /// Whether `wanted` is allowed whatever the source accesses.
    fn is_valid_anyway(&mut self, wanted: &Access, effort: Effort) -> bool {
        let location = wanted.location;
        let set = self.pointees(location.provenance).as_set();
        let objects = &self.memory.objects;
        let aliasing = self.memory.tags.get(wanted.tags);
        let is_write = wanted.kind == AccessKind::Write;
        let is_local = set & !objects.stack == 0;
        let is_unshared = set & !((objects.stack | objects.noalias) & !self.state.escaped) == 0;
        // A write through another pointer could make a load break `noalias`, and the reverse.
        let has_noalias = self.pair.target.parameters.iter().any(|it| it.is_noalias());
        let may_break_noalias = has_noalias
            && !is_local
            && !self.is_constant(location.provenance)
            && wanted.kind != AccessKind::Dereferenceable;
        if aliasing.is_invariant
            || aliasing.tag.as_ref().is_some_and(|it| it.is_constant)
            || wanted.is_tail && set & objects.stack != 0
            || is_write
                && (!is_unshared
                    || set & objects.forbidden[1] != 0
                    || !is_local && aliasing.has_types())
            || may_break_noalias && !self.is_only_pointer_used(location.provenance)
        {
            return false;
        }
        let is_global = objects.global_of.contains_key(&location.provenance);
        let mut cases = Vec::new();
        let parameters = if objects.has_free {
            Vec::new()
        } else {
            self.memory.accesses.parameters.clone()
        };
        for (outer, condition, is_writable) in parameters {
            if outer.provenance == location.provenance && (is_writable || !is_write) {
                let is_inside = self.is_inside(location, outer);
                cases.push(self.words.and(condition, is_inside));
            }
        }
        let is_static = self
            .memory
            .objects
            .locals
            .iter()
            .any(|it| it.provenance == location.provenance);
        if (is_static || is_global)
            && self
                .memory
                .objects
                .bounds
                .contains_key(&location.provenance)
        {
            let bounds = self.bounds(location.provenance);
            cases.push(self.is_inside(
                location,
                Location {
                    address: bounds.start,
                    size: Some(bounds.size),
                    ..location
                },
            ));
        }
        let is_valid = self.words.any(&cases);
        let is_in_object = is_valid != Word::FALSE && self.proves(is_valid, effort);
        let stated = Access {
            kind: AccessKind::Dereferenceable,
            tags: Tags::NONE,
            ..*wanted
        };
        is_in_object
            || wanted.kind == AccessKind::Read && self.cover(&stated, Some(effort)).is_some()
    }

    /// Whether the target has no way to outside memory but this provenance: it makes no call, and has
    /// no other pointer parameter, no global variable and no pointer from memory or from an integer.
    fn is_only_pointer_used(&self, provenance: Word) -> bool {
        let target: &Function = &self.pair.target;
        let is_root = |value: &crate::ir::Value| {
            use crate::ir::{Definition::*, MemoryOp::*};
            matches!(value.definition, Call(_))
                || value.ty.has_pointer()
                    && matches!(
                        (&value.definition, value.definition.memory_op()),
                        (Argument, _) | (_, Some(Global(_) | Load(_) | MaskedLoad | FromInteger))
                    )
        };
        self.words[provenance].operands.is_empty()
            && target.values.iter().filter(|it| is_root(it)).count() == 1
    }

    fn require_aligned(&mut self, wanted: &Access, covering: &[Access]) -> Result<(), Stop> {
        let address = wanted.location.address;
        let implies_it = |this: &Self, known: &Access| {
            let distance = this.distance(known.location.address, address);
            distance.is_some_and(|it| common_alignment(known.align, it as u64) >= wanted.align)
        };
        if wanted.align <= 1
            || !covering.is_empty() && covering.iter().all(|it| implies_it(self, it))
        {
            return Ok(());
        }
        let is_aligned = self.is_aligned(address, wanted.align);
        if is_aligned == Word::TRUE {
            return Ok(());
        }
        let records = self
            .memory
            .accesses
            .all
            .get(&wanted.location.provenance)
            .take(MAX_CANDIDATES);
        let mut records = Vec::from_iter(
            records
                .filter(|it| it.access.align >= wanted.align)
                .copied(),
        );
        records.sort_by_key(|it| {
            (
                !implies_it(self, &it.access),
                !self.is_valid_here(it.validity),
            )
        });
        let mut known = Word::TRUE;
        for record in records.into_iter().take(MAX_ALTERNATIVES) {
            let is_made = self.condition_of(record.validity);
            let holds = match implies_it(self, &record.access) {
                true if is_made == Word::TRUE => return Ok(()),
                true => is_aligned,
                false => self.is_aligned(record.access.location.address, wanted.align),
            };
            let fact = self.words.implies(is_made, holds);
            known = self.words.and(known, fact);
        }
        self.require_given(Obligation::Aligned, known, is_aligned)
    }

    /// The condition that `pointer` is aligned. It is plainly true if an access of the source says so.
    pub(in crate::rung::smt::simulation) fn is_known_aligned(
        &mut self,
        pointer: Lane,
        align: u64,
    ) -> Word {
        let (base, _) = self.words.split_constant(pointer.bits);
        let says_so = |record: &Record| {
            let distance = self.distance(record.access.location.address, pointer.bits);
            distance.is_some_and(|it| common_alignment(record.access.align, it as u64) >= align)
                && self.is_valid_here(record.validity)
        };
        let is_known = self
            .memory
            .accesses
            .by_base
            .get(&(pointer.provenance, base))
            .take(MAX_CANDIDATES)
            .any(says_so);
        match is_known {
            true => Word::TRUE,
            false => self.is_aligned(pointer.bits, align),
        }
    }

    pub(in crate::rung::smt::simulation) fn is_aligned(
        &mut self,
        address: Word,
        align: u64,
    ) -> Word {
        if align <= 1 {
            return Word::TRUE;
        }
        let low_bits = self
            .words
            .slice(address, 0, align.ilog2().min(self.words.width(address)));
        self.words.is_zero(low_bits)
    }
}
