//! `!tbaa` tags on accesses of the target that the source does not make with such a tag.
//!
//! That happens where the target speculates a load, or keeps a tag that the source has lost. Such a tag
//! must not be apart from that of any access which it may overlap, if either of them writes. It could
//! also clash with an access of the caller or of a callee. So unless its object is private, it must be on a
//! load, and on each access of the source that may overlap that. The load then gives poison wherever the
//! source does not make it too.

use super::locations::Overlap;
use super::{Access, AccessKind, Extent, Location};
use crate::ir::MemoryOp;
use crate::rung::smt::simulation::{Obligation, Simulator, Stop};
use crate::solver::words::Word;

#[derive(Clone, Copy)]
pub struct NewTag {
    provenance: Word,
    /// It has a location only if that is the same in every iteration of every loop.
    extent: Extent,
    writes: bool,
    is_load: bool,
}

impl Simulator<'_> {
    /// Notes the tag of `access`, if it has one, for [`Self::check_new_tags`].
    pub(super) fn note_new_tag(&mut self, access: &Access) {
        if !self.memory.tags.get(access.tags).has_types() {
            return;
        }
        let Location {
            provenance,
            address,
            ..
        } = access.location;
        let is_fixed = self
            .variables_before_loops
            .is_none_or(|count| self.words.predates(address, count));
        let pointees = self.pointees(provenance);
        self.memory.new_tags.push(NewTag {
            provenance,
            extent: Extent {
                pointees: self.widened(pointees),
                tags: access.tags,
                location: is_fixed.then_some(access.location),
            },
            writes: access.kind == AccessKind::Write,
            is_load: self.current.is_some_and(|id| {
                matches!(
                    self.function().values[id].definition.memory_op(),
                    Some(MemoryOp::Load(_))
                )
            }),
        });
    }

    /// The condition that the source does not access the bytes of a load with its tag.
    pub(super) fn lacks_tag(&mut self, load: &Access) -> Word {
        if self
            .pointees(load.location.provenance)
            .is_within(self.memory.objects.private)
        {
            return Word::FALSE;
        }
        let mut is_tagged = Word::FALSE;
        for (access, validity) in self.accesses_around(load.location) {
            let tags = &self.memory.tags;
            if tags.get(access.tags).implies_tag_of(tags.get(load.tags)) {
                let is_made = self.condition_of(validity);
                is_tagged = self.words.or(is_tagged, is_made);
            }
        }
        self.words.not(is_tagged)
    }

    pub(super) fn check_new_tags(&mut self) -> Result<(), Stop> {
        let new_tags = self.memory.new_tags.clone();
        if new_tags.is_empty() {
            return Ok(());
        }
        let mut others = new_tags.clone();
        let made = self
            .memory
            .accesses
            .since(0)
            .filter(|it| it.kind >= AccessKind::Read);
        for access in Vec::from_iter(made.copied()) {
            others.push(NewTag {
                provenance: access.location.provenance,
                extent: self.extent_at(&access, access.location),
                writes: access.kind == AccessKind::Write,
                is_load: false,
            });
        }
        self.budget
            .spend((new_tags.len() * others.len() / 16) as u64)?;
        let target = &self.pair.target;
        let has_tagged_call = target
            .calls()
            .any(|(id, _)| target.values[id].definition.aliasing().has_types());
        let of_source = &others[new_tags.len()..];
        let is_harmless = |new: &NewTag| {
            let aliasing = self.memory.tags.get(new.extent.tags);
            let is_like = |other: &NewTag| {
                let its = self.memory.tags.get(other.extent.tags);
                other.provenance == new.provenance && its.implies_tag_of(aliasing)
            };
            let may_clash = |other: &NewTag| {
                let its = self.memory.tags.get(other.extent.tags);
                (new.writes || other.writes)
                    && new.extent.pointees.overlaps(other.extent.pointees)
                    && (its.fields.is_some() || its.is_apart_by_type(aliasing))
                    && self.fixed_overlap(new, other) != Some(Overlap::Apart)
            };
            let may_lack_it = |other: &NewTag| {
                new.extent.pointees.overlaps(other.extent.pointees)
                    && !self
                        .memory
                        .tags
                        .get(other.extent.tags)
                        .implies_tag_of(aliasing)
                    && self.fixed_overlap(new, other) != Some(Overlap::Apart)
            };
            let is_private = new.extent.pointees.is_within(self.memory.objects.private);
            aliasing.fields.is_none()
                && (is_private
                    || new.is_load
                        && !has_tagged_call
                        && of_source.iter().any(is_like)
                        && !of_source.iter().any(may_lack_it))
                && !others.iter().any(may_clash)
        };
        self.require_true(Obligation::AliasTags, new_tags.iter().all(is_harmless))
    }

    fn fixed_overlap(&self, new: &NewTag, other: &NewTag) -> Option<Overlap> {
        self.plain_overlap(new.extent.location?, other.extent.location?)
    }
}
