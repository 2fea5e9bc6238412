//! Finds the accesses of the source that together cover one of the target.

use super::{Access, MAX_ALTERNATIVES, MAX_CANDIDATES, Record};
use crate::ir::Aliasing;
use crate::ir::analysis::Implies;
use crate::rung::smt::simulation::Simulator;
use crate::rung::smt::simulation::memory::locations::Overlap;
use crate::rung::smt::simulation::memory::{Location, ObjectSet, Tags};
use crate::solver::words::{Effort, Sign, Word};

impl Simulator<'_> {
    /// Accesses of the source that together cover `wanted`, with its location as the source writes
    /// it. Without an effort, only one access to just that location is looked for.
    pub(super) fn cover(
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
        // A whole loop's access is filed under the exit of its last step.
        let is_range = |it: &Record| self.constant_size(it.access.location).is_none();
        others.retain(|it| self.is_valid_here(it.validity) || is_range(it));
        others.truncate(MAX_ALTERNATIVES);
        self.tile(location, others, effort.min(Effort::Cases))
            .map(|covering| (covering, location))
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

    /// The objects whose accesses cover those of another epoch: no callee or thread has a way to free
    /// or share them. An epoch also ends where scopes are declared anew, which holds for any object.
    fn outlasting_objects(&self) -> ObjectSet {
        let objects = &self.memory.objects;
        if self.memory.renews_target_scopes() {
            return 0;
        }
        let freeable = if objects.has_free {
            objects.noalias
        } else {
            self.memory.accesses.lent
        };
        (objects.stack | objects.noalias & !freeable) & !self.state.escaped
    }

    /// Those of `records` that are needed to cover each byte of `location` on each path.
    fn tile(
        &mut self,
        location: Location,
        mut records: Vec<Record>,
        effort: Effort,
    ) -> Option<Vec<Access>> {
        let pointees = self.pointees(location.provenance);
        let ignores_epoch = pointees.is_within(self.outlasting_objects());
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
                    if ignores_epoch && record.epoch != self.state.epoch {
                        self.memory.accesses.outlasting |= pointees.tracked;
                    }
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
    pub(super) fn is_inside(&mut self, inner: Location, outer: Location) -> Word {
        let (None, Some(size), Some(outer_size)) =
            (self.plain_overlap(inner, outer), inner.size, outer.size)
        else {
            return Word::of(matches!(
                self.plain_overlap(inner, outer),
                Some(Overlap::Within(_))
            ));
        };
        let offset = self.words.subtract(inner.address, outer.address);
        if self.proves_same_range(inner, outer) {
            return Word::TRUE;
        } else if size == outer_size {
            return self.words.is_zero(offset);
        }
        let [offset, size, outer_size] =
            [offset, size, outer_size].map(|it| self.words.integer(it, Sign::Unsigned));
        offset
            .plus(1, &size)
            .and_then(|end| self.words.at_most(&end, &outer_size))
            .unwrap_or(Word::FALSE)
    }
}
