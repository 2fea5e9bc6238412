//! Tries each reason for which an access of the target may be allowed, the cheapest first.

use super::{Access, AccessKind};
use crate::ir::{Aliasing, Function, MemoryInstruction};
use crate::rung::smt::simulation::memory::{Extent, Location, Tags};
use crate::rung::smt::simulation::{Obligation, Simulator, Stop};
use crate::solver::words::{Effort, Word};

impl Simulator<'_> {
    pub(super) fn justify(&mut self, wanted: &Access, splits: u32) -> Result<Extent, Stop> {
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
                // A pointer from elsewhere may point to a stack object, which is alive for the source's write.
                for write in covering.iter().filter(|_| wanted.kind == AccessKind::Write) {
                    let in_source = self.memory.accesses.lifetimes[write.lifetimes].clone();
                    self.require_alive_as_in(
                        &in_source,
                        pointees.tracked & !self.memory.objects.private,
                    )?;
                }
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

    /// Whether a read by machine code is of bytes that the source has no use for, and cannot fault: they
    /// lie within the alignment of an access of the source, and so in its page.
    pub(in crate::rung::smt::simulation::memory) fn is_harmless_overread(
        &mut self,
        wanted: &Access,
    ) -> bool {
        const SMALLEST_PAGE: u64 = 4096;
        let location = wanted.location;
        let (base, _) = self.words.split_constant(location.address);
        let (Some(size), 1) = (self.constant_size(location), wanted.align) else {
            return false;
        };
        let shares_page = |record: &super::Record| {
            let Access {
                location: its,
                align,
                kind,
                ..
            } = record.access;
            let is_near = |distance: i128| {
                distance >= 0 && distance + i128::from(size) <= align.min(SMALLEST_PAGE).into()
            };
            kind >= AccessKind::Read
                && record.epoch == self.state.epoch
                && self.is_valid_here(record.validity)
                && self.constant_size(its).is_some_and(|it| it > 0)
                && self
                    .distance(its.address, location.address)
                    .is_some_and(is_near)
        };
        let is_mapped = self
            .memory
            .accesses
            .by_base
            .get(&(location.provenance, base))
            .any(shares_page);
        is_mapped
            && self.cover(wanted, Some(Effort::Cases)).is_none()
            && !self.is_valid_anyway(wanted, Effort::Quick)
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
            || may_break_noalias
                && self.may_modify_memory()
                && !self.is_only_pointer_used(location.provenance)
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

    fn may_modify_memory(&self) -> bool {
        use crate::ir::MemoryOp::{Copy, Fill, MaskedStore, Move, Store};
        let target = &self.pair.target;
        let writes = |it: &MemoryInstruction| {
            it.frees() || matches!(it.op, Store(_) | MaskedStore | Copy | Move | Fill)
        };
        target.calls().next().is_some() || target.memory_instructions().any(|(_, it)| writes(it))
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
}
