//! Undef in memory that a loop writes. An induction takes each such byte for one value, so the target may not read it.

use super::log::{Change, Version};
use super::outside::Outside;
use super::reading::Query;
use super::{ApproximationGuard, blocks::is_number};
use crate::ir::{ApproximationKind, Side, ValueId};
use crate::rung::smt::encode::Encoder;
use crate::solver::terms::{FALSE, TRUE, Term, Terms, deeper};
use rustc_hash::FxHashMap;

/// A load or a copy of the target in an induction.
pub struct Read {
    at: Option<ValueId>,
    when: Term,
    memory: Version,
    query: Query,
    /// It is a copy, of any length from the query's pointer on.
    is_copy: bool,
}

struct Search<'s> {
    outside: &'s mut Outside,
    terms: &'s mut Terms,
    read: &'s Read,
    /// Some value that the function stores may depend on undef.
    stores_undef: bool,
    known: FxHashMap<Version, Term>,
}

impl Search<'_> {
    /// The condition that the bytes may hold an undef that the summary of a loop has lost.
    fn is_lost(&mut self, version: Version) -> Term {
        let Some((earlier, change)) = self.outside.log.change(version) else {
            return FALSE;
        };
        if let Some(known) = self.known.get(&version) {
            return *known;
        }
        let (query, before) = (&self.read.query, deeper(|| self.is_lost(earlier)));
        let (is_replaced, now) = match &*change {
            Change::Merge(condition, other) => {
                (self.terms.not(*condition), deeper(|| self.is_lost(*other)))
            }
            Change::Store { to, chunk, .. }
                if !self.read.is_copy && query.size * 8 <= self.terms.width(chunk.data).into() =>
            {
                let same = [
                    self.terms.equal(to.block, query.from.block),
                    self.terms.equal(to.address, query.from.address),
                ];
                (self.terms.all(&same), FALSE)
            }
            Change::Fill {
                to, length: None, ..
            } => (self.terms.equal(to.block, query.from.block), FALSE),
            Change::Call(havoc) => (
                self.outside
                    .is_written_by(self.terms, havoc, earlier, query),
                FALSE,
            ),
            Change::Loop(scribbles) => {
                let was_undef = self.was_undef(earlier);
                let mut ways = vec![before];
                for scribble in scribbles {
                    let is_written =
                        self.outside
                            .is_written_by(self.terms, &scribble.havoc, earlier, query);
                    let may_be_undef = if self.stores_undef || scribble.may_write_undef {
                        TRUE
                    } else {
                        was_undef
                    };
                    ways.push(self.terms.all(&[is_written, may_be_undef]));
                }
                (TRUE, self.terms.any(&ways))
            }
            _ => (FALSE, FALSE),
        };
        let is_lost = self.terms.ite(is_replaced, now, before);
        self.known.insert(version, is_lost);
        is_lost
    }

    fn was_undef(&mut self, version: Version) -> Term {
        let mut query = self.read.query.clone();
        if self.read.is_copy {
            query.from.address = self.terms.variable("copied".into(), query.from.space.bits);
        }
        let mask = self.outside.read(self.terms, version, &query).undef;
        let is_defined = is_number(self.terms, mask, 0);
        self.terms.not(is_defined)
    }
}

impl Encoder<'_> {
    pub(super) fn note_read(&mut self, query: &Query, is_copy: bool) {
        let (at, when, is_induction, world) = (
            self.current,
            self.reached,
            self.induction.is_some(),
            self.world(),
        );
        if is_induction && world.side == Side::Target {
            // A tag would hide a store of another type, which is yet to be shown not to overlap.
            let query = Query {
                access: crate::ir::Access::aligned(query.access.align),
                ..query.clone()
            };
            world.reads.push(Read {
                at,
                when,
                memory: world.state.memory,
                query,
                is_copy,
            });
        }
    }

    /// Once it is known what the function stores.
    pub(super) fn doubt_lost_undef(&mut self) {
        let (terms, world) = self.parts();
        let stores_undef = !world.stored_reads.is_empty();
        for read in std::mem::take(&mut world.reads) {
            let mut search = Search {
                outside: &mut world.outside,
                terms,
                read: &read,
                stores_undef,
                known: FxHashMap::default(),
            };
            let is_lost = search.is_lost(read.memory);
            let condition = terms.all(&[read.when, is_lost]);
            world.effects.claims.push(ApproximationGuard {
                kind: ApproximationKind::LoopUndef,
                side: Side::Target,
                at: read.at,
                condition,
            });
        }
    }
}
