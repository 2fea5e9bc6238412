//! Guards against undef in memory that a loop writes.
//!
//! A proof by induction replaces what earlier iterations wrote by unknown bytes, which are never
//! undef. If such a byte may really be undef, that makes the target look more defined than it is.
//! So the proof must show that the target never reads one.

use crate::ir::{Access, ApproximationKind, ValueId};
use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::memory::Memory;
use crate::rung::smt::memory::log::{Change, Query, Version};
use crate::rung::smt::memory::shared::SharedMemory;
use crate::solver::terms::{FALSE, TRUE, Term, Terms, with_stack};
use rustc_hash::FxHashMap;

/// A load or a copy that the target makes in a proof by induction. `guard_against_lost_undef` later
/// checks that it reads no undef that the havoc of a loop has made look defined.
pub struct RecordedRead {
    at: Option<ValueId>,
    when: Term,
    version: Version,
    query: Query,
    /// Whether this is a copy, which reads any number of bytes from the query's pointer on.
    is_copy: bool,
}

/// A backward search through the log, for bytes of `read` that may really be undef although the
/// havoc of a loop has made them look defined.
struct Search<'s> {
    shared: &'s mut SharedMemory,
    terms: &'s mut Terms,
    read: &'s RecordedRead,
    /// Whether some value that the function stores may depend on undef.
    stores_undef: bool,
    cache: FxHashMap<Version, Term>,
}

impl Search<'_> {
    /// The condition that the bytes being read may really be undef in `version`, although the havoc
    /// of a loop has made them look defined.
    fn has_lost_undef(&mut self, version: Version) -> Term {
        let Some((earlier, change)) = self.shared.log.last_change(version) else {
            return FALSE;
        };
        if let Some(known) = self.cache.get(&version) {
            return *known;
        }
        let query = &self.read.query;
        let before = with_stack(|| self.has_lost_undef(earlier));
        let (is_replaced, if_replaced) = match &*change {
            Change::Merge {
                condition,
                otherwise,
            } => (
                self.terms.not(*condition),
                with_stack(|| self.has_lost_undef(*otherwise)),
            ),
            Change::Store { to, chunk, .. }
                if !self.read.is_copy && query.size * 8 <= self.terms.width(chunk.data).into() =>
            {
                let same_place = [
                    self.terms.equal(to.object, query.from.object),
                    self.terms.equal(to.address, query.from.address),
                ];
                (self.terms.all(&same_place), FALSE)
            }
            Change::Fill {
                to, length: None, ..
            } => (self.terms.equal(to.object, query.from.object), FALSE),
            // The calls of a loop are logged after its stores, but a store may have come last.
            Change::Call(havoc) if self.is_loop_with_event(earlier, havoc.event) => (FALSE, FALSE),
            Change::Call(havoc) => (
                self.shared.is_written_by(self.terms, havoc, earlier, query),
                FALSE,
            ),
            Change::Loop(writes) => {
                let was_undef = self.is_undef_in(earlier);
                let mut cases = vec![before];
                for write in writes {
                    let is_written =
                        self.shared
                            .is_written_by(self.terms, &write.havoc, earlier, query);
                    let may_be_undef = if self.stores_undef || write.may_write_undef {
                        TRUE
                    } else {
                        was_undef
                    };
                    cases.push(self.terms.all(&[is_written, may_be_undef]));
                }
                (TRUE, self.terms.any(&cases))
            }
            _ => (FALSE, FALSE),
        };
        let result = self.terms.ite(is_replaced, if_replaced, before);
        self.cache.insert(version, result);
        result
    }

    /// Whether the last change in `version` is the stores of the skipped steps named `event`.
    fn is_loop_with_event(&self, version: Version, event: Term) -> bool {
        self.shared
            .log
            .last_change(version)
            .is_some_and(|(_, change)| match &*change {
                Change::Loop(writes) => writes.iter().any(|write| write.havoc.event == event),
                _ => false,
            })
    }

    /// The condition that some byte being read is undef in `version`. For a copy, that may be any
    /// byte of the object.
    fn is_undef_in(&mut self, version: Version) -> Term {
        let mut query = self.read.query.clone();
        if self.read.is_copy {
            query.from.address = self.terms.variable("copied".into(), query.from.space.bits);
        }
        let mask = self.shared.read(self.terms, version, &query).undef;
        let is_defined = equals_constant(self.terms, mask, 0);
        self.terms.not(is_defined)
    }
}

impl Memory<'_, '_> {
    /// In a proof by induction, remembers a load or a copy of the target for
    /// [`Memory::guard_against_lost_undef`].
    pub(in crate::rung::smt::memory) fn record_read(&mut self, query: &Query, is_copy: bool) {
        if !self.is_inductive() || self.is_source() {
            return;
        }
        // Drop the `!tbaa` tag. With it the search would skip stores of other types, but the
        // target's tags have yet to be proved right.
        let query = Query {
            access: Access::aligned(query.access.align),
            ..query.clone()
        };
        self.state.recorded_reads.push(RecordedRead {
            at: self.values.current,
            when: self.values.reached,
            version: self.state.path.version,
            query,
            is_copy,
        });
    }

    /// Blocks a proof by induction if the target may read a byte that a loop may have left undef.
    /// Call this after the whole function is encoded, when it is known whether it stores undef.
    pub fn guard_against_lost_undef(&mut self) {
        let stores_undef = self.state.stores_undef();
        for read in std::mem::take(&mut self.state.recorded_reads) {
            let mut search = Search {
                shared: &mut self.state.shared,
                terms: self.terms,
                read: &read,
                stores_undef,
                cache: FxHashMap::default(),
            };
            let has_lost_undef = search.has_lost_undef(read.version);
            let condition = self.terms.all(&[read.when, has_lost_undef]);
            self.defer_guard(ApproximationKind::LoopUndef, read.at, condition);
        }
    }
}
