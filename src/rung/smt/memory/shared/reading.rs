//! Builds the term for a load by searching the log of changes backwards.
//!
//! Most aliasing is settled while the term is built, by objects, offsets, `noalias` and `!tbaa`. A
//! read of several bytes is split into single bytes only where a change may overwrite just part of
//! it.

use super::{AbstractionLevel, SharedMemory};
use crate::ir::{Access, OBJECT_BITS, PROVENANCE_BITS};
use crate::rung::evidence::Topic;
use crate::rung::smt::bitvector::{as_u64, at_most, boolean, resized};
use crate::rung::smt::memory::log::{Change, Chunk, Havoc, Purpose, Query, Version};
use crate::rung::smt::memory::pointer::{Pointer, noalias_tag_of, overlap};
use crate::rung::smt::memory::reach::{Escaped, external_provenance};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms, with_stack};

/// Whether `noalias` guarantees that a write through `to` does not affect `query`: the two pointers
/// have different constant tags, and one is that of a `noalias` parameter.
fn is_separated_by_noalias(terms: &Terms, query: &Query, to: Pointer) -> bool {
    let (Some(read_tag), Some(write_tag)) = (as_u64(terms, query.from.tag), as_u64(terms, to.tag))
    else {
        return false;
    };
    read_tag != write_tag
        && (query.noalias_tags >> read_tag | query.noalias_tags >> write_tag) & 1 == 1
}

/// How the bytes of a read relate to the bytes of an earlier write.
struct Coverage {
    /// The address of the read minus the address of the write.
    distance: Term,
    /// The condition that the write covers every byte of the read.
    is_full: Term,
    /// The condition that the write covers at least one byte of the read.
    overlaps: Term,
}

/// Relates `query` to a write of `length` bytes at `to`, or of the whole object if `length` is
/// `None`. Returns `None` if the write plainly cannot affect the read.
fn coverage(
    terms: &mut Terms,
    query: &Query,
    to: Pointer,
    length: Option<Term>,
    align: u64,
) -> Option<Coverage> {
    let same_object = terms.equal(to.object, query.from.object);
    if same_object == FALSE || length.is_some() && is_separated_by_noalias(terms, query, to) {
        return None;
    }
    let width = to.space.bits.max(query.from.space.bits);
    let read_start = resized(terms, query.from.address, width);
    let write_start = resized(terms, to.address, width);
    let distance = terms.binary(Operator::Sub, read_start, write_start);
    let size = terms.constant(width, query.size);
    let Some(length) = length else {
        return Some(Coverage {
            distance,
            is_full: same_object,
            overlaps: same_object,
        });
    };
    let length = resized(terms, length, width);
    let max_distance = terms.binary(Operator::Sub, length, size);
    let conditions = if length == size {
        [same_object, terms.equal(read_start, write_start), TRUE]
    } else {
        [
            same_object,
            at_most(terms, size, length),
            at_most(terms, distance, max_distance),
        ]
    };
    let is_full = terms.all(&conditions);
    // If both alignments and the length of the write are multiples of the size of the read, the
    // write covers either all of the read or none of it.
    let is_multiple = |bytes: u64| bytes.is_multiple_of(query.size);
    let is_all_or_nothing = query.size == 1
        || is_multiple(query.access.align)
            && is_multiple(align)
            && as_u64(terms, length).is_some_and(is_multiple);
    let overlaps = if is_all_or_nothing {
        is_full
    } else {
        overlap(
            terms,
            same_object,
            [(read_start, size), (write_start, length)],
        )
    };
    Some(Coverage {
        distance,
        is_full,
        overlaps,
    })
}

impl SharedMemory {
    /// Joins single bytes, given in order of increasing address, into one chunk.
    pub(super) fn concatenate(&self, terms: &mut Terms, mut bytes: Vec<Chunk>) -> Chunk {
        if !self.is_big_endian {
            bytes.reverse();
        }
        let mut join = |field: fn(&Chunk) -> Term| {
            bytes[1..].iter().fold(field(&bytes[0]), |high, low| {
                terms.binary(Operator::Concat, high, field(low))
            })
        };
        let data = join(|byte| byte.data);
        let undef = join(|byte| byte.undef);
        let agreements: Vec<Term> = bytes[1..]
            .iter()
            .map(|byte| terms.equal(byte.provenance, bytes[0].provenance))
            .collect();
        let same_provenance = terms.all(&agreements);
        let no_provenance = terms.constant(PROVENANCE_BITS, 0u8);
        let poisons: Vec<Term> = bytes.iter().map(|byte| byte.poison).collect();
        Chunk {
            data,
            poison: terms.any(&poisons),
            undef,
            provenance: terms.ite(same_provenance, bytes[0].provenance, no_provenance),
        }
    }

    /// The contents of the queried bytes in a version of memory.
    pub fn read(&mut self, terms: &mut Terms, version: Version, query: &Query) -> Chunk {
        if let Purpose::Probe { .. } = query.purpose {
            return self.read_log(terms, version, query);
        }
        let mut constants = Vec::new();
        let is_constant =
            self.for_each_object(terms, query.from.object, &mut |this, _, _, number| {
                let constant = number.filter(|number| {
                    this.global(*number)
                        .is_some_and(|global| global.is_constant)
                });
                constants.extend(constant);
                boolean(constant.is_some())
            });
        let mut chunk = (is_constant != TRUE).then(|| self.read_log(terms, version, query));
        for number in constants {
            let object = terms.constant(OBJECT_BITS, number);
            let mut narrowed = query.clone();
            narrowed.from.object = object;
            let contents = self.read_constant(terms, number, &narrowed);
            let is_this_constant = terms.equal(query.from.object, object);
            chunk = Some(match chunk {
                Some(otherwise) => Chunk::either(terms, is_this_constant, contents, otherwise),
                None => contents,
            });
        }
        chunk.expect("an object that is certainly constant is one of the constants")
    }

    /// The unknown bytes that the call or loop named `event` wrote, or that memory held on entry if
    /// `event` is 0.
    fn read_unknown(
        &mut self,
        terms: &mut Terms,
        event: Term,
        escaped: &Escaped,
        query: &Query,
    ) -> Chunk {
        if query.size > 1 && self.abstraction != AbstractionLevel::Coarse {
            let queries: Vec<Query> = (0..query.size)
                .map(|offset| query.byte(terms, offset))
                .collect();
            let bytes = queries
                .iter()
                .map(|byte| self.read_unknown(terms, event, escaped, byte))
                .collect();
            return self.concatenate(terms, bytes);
        }
        let width = 8 * query.size as u32;
        let address = resized(terms, query.from.address, self.address_bits);
        let about = [event, query.from.object, address];
        let packed_width = width + 1 + PROVENANCE_BITS;
        let packed = match query.size {
            1 => self.function(terms, Topic::Byte, &about, packed_width),
            _ => self.coarse_function(terms, "bytes", &about, packed_width),
        };
        let data = terms.extract(0, width, packed);
        let poison = terms.extract(width, 1, packed);
        let raw_provenance = terms.extract(width + 1, PROVENANCE_BITS, packed);
        let provenance = external_provenance(terms, raw_provenance, escaped);
        Chunk::integer(terms, data, poison).with_provenance(provenance)
    }

    /// Like [`SharedMemory::read`], but ignores the initialisers of constant globals.
    pub(super) fn read_log(&mut self, terms: &mut Terms, version: Version, query: &Query) -> Chunk {
        if let Some(known) = self.read_cache.get(&(version, query.clone())) {
            return *known;
        }
        let chunk = match self.log.last_change(version) {
            Some((earlier, change)) => {
                with_stack(|| self.read_change(terms, earlier, version, &change, query))
            }
            None => {
                let entry = terms.constant(u32::BITS, 0u8);
                self.read_unknown(terms, entry, &Escaped::new(), query)
            }
        };
        self.read_cache.insert((version, query.clone()), chunk);
        chunk
    }

    /// The chunk that `new` builds where `condition` holds, and the contents in version `fallback`
    /// elsewhere. If `condition` is a constant, only one of the two is built.
    fn new_or_fallback(
        &mut self,
        terms: &mut Terms,
        condition: Term,
        fallback: Version,
        query: &Query,
        new: impl FnOnce(&mut Self, &mut Terms) -> Chunk,
    ) -> Chunk {
        match condition {
            TRUE => new(self, terms),
            FALSE => self.read_log(terms, fallback, query),
            _ => {
                let then = new(self, terms);
                let otherwise = self.read_log(terms, fallback, query);
                Chunk::either(terms, condition, then, otherwise)
            }
        }
    }

    /// Reads from `version`, which is the result of applying `change` to `earlier`.
    fn read_change(
        &mut self,
        terms: &mut Terms,
        earlier: Version,
        version: Version,
        change: &Change,
        query: &Query,
    ) -> Chunk {
        let (to, length, align) = match change {
            Change::Merge {
                condition,
                otherwise,
            } => {
                return self.new_or_fallback(
                    terms,
                    *condition,
                    *otherwise,
                    query,
                    |this, terms| this.read_log(terms, earlier, query),
                );
            }
            Change::Lifetime { .. } => return self.read_log(terms, earlier, query),
            Change::Call(havoc) => {
                let is_written = self.is_written_by(terms, havoc, earlier, query);
                return self.read_havoc(terms, is_written, havoc, earlier, query);
            }
            Change::Store { access, .. } if access.is_apart_from(&query.access) => {
                return self.read_log(terms, earlier, query);
            }
            Change::Store {
                to, chunk, access, ..
            } => {
                let length = terms.constant(to.space.bits, terms.width(chunk.data) / 8);
                (*to, Some(length), access.align)
            }
            Change::Fill { to, length, .. } => (*to, *length, 1),
            Change::Copy { to, length, .. } => (*to, Some(*length), 1),
        };
        let Some(Coverage {
            distance,
            is_full,
            overlaps,
        }) = coverage(terms, query, to, length, align)
        else {
            return self.read_log(terms, earlier, query);
        };
        let written = |this: &mut Self, terms: &mut Terms| {
            this.bytes_written(terms, earlier, change, distance, query)
        };
        if overlaps == is_full || is_full == TRUE {
            return self.new_or_fallback(terms, is_full, earlier, query, written);
        }
        self.new_or_fallback(terms, overlaps, earlier, query, |this, terms| {
            let queries: Vec<Query> = (0..query.size)
                .map(|offset| query.byte(terms, offset))
                .collect();
            let bytes = queries
                .iter()
                .map(|byte| this.read_log(terms, version, byte))
                .collect();
            let bytewise = this.concatenate(terms, bytes);
            if is_full == FALSE {
                return bytewise;
            }
            let whole = written(this, terms);
            Chunk::either(terms, is_full, whole, bytewise)
        })
    }

    fn read_havoc(
        &mut self,
        terms: &mut Terms,
        is_written: Term,
        havoc: &Havoc,
        earlier: Version,
        query: &Query,
    ) -> Chunk {
        self.new_or_fallback(terms, is_written, earlier, query, |this, terms| {
            this.read_unknown(terms, havoc.event, &havoc.escaped_after, query)
        })
    }

    /// The condition that a call, starting from version `earlier`, may overwrite the
    /// queried bytes. It must reach their object, the object must not be a dead `alloca`, and
    /// `noalias` must not forbid the write.
    pub fn is_written_by(
        &mut self,
        terms: &mut Terms,
        havoc: &Havoc,
        earlier: Version,
        query: &Query,
    ) -> Term {
        let object = query.from.object;
        let is_reached = self.is_reached(terms, &havoc.writes, &havoc.escaped_before, object);
        if is_reached == FALSE {
            return FALSE;
        }
        let is_dead_alloca =
            self.for_each_object(terms, object, &mut |this, terms, object, number| {
                let local = number.and_then(|number| this.locals.get(&number));
                let is_alive = if local.is_some_and(|local| !local.is_heap) {
                    this.is_alive(terms, earlier, object)
                } else {
                    TRUE
                };
                terms.not(is_alive)
            });
        let can_change = terms.not(is_dead_alloca);
        let owner = match query.purpose {
            Purpose::Probe { owner } => owner,
            _ => noalias_tag_of(terms, query.from, query.noalias_tags),
        };
        let noalias_allows = havoc.writes.may_use(terms, &havoc.escaped_before, owner);
        terms.all(&[is_reached, can_change, noalias_allows])
    }

    /// The queried bytes, given that they lie wholly within what a store, fill or copy wrote,
    /// starting `distance` bytes into it.
    fn bytes_written(
        &mut self,
        terms: &mut Terms,
        earlier: Version,
        change: &Change,
        distance: Term,
        query: &Query,
    ) -> Chunk {
        let is_load = query.purpose == Purpose::Load;
        match change {
            Change::Store {
                chunk,
                compared_provenance,
                ..
            } => {
                let width = 8 * query.size as u32;
                let stored_width = terms.width(chunk.data);
                let distance = resized(
                    terms,
                    distance,
                    stored_width.ilog2().min(terms.width(distance)),
                );
                let three = terms.constant(stored_width, 3u8);
                let distance = resized(terms, distance, stored_width);
                let mut shift = terms.binary(Operator::Shl, distance, three);
                if self.is_big_endian {
                    let max_shift = terms.constant(stored_width, stored_width - width);
                    shift = terms.binary(Operator::Sub, max_shift, shift);
                }
                let [data, undef] =
                    [chunk.data, chunk.undef].map(|term| match as_u64(terms, shift) {
                        _ if width == stored_width => term,
                        Some(known) => {
                            terms.extract((known as u32).min(stored_width - width), width, term)
                        }
                        None => {
                            let shifted = terms.binary(Operator::LShr, term, shift);
                            terms.extract(0, width, shifted)
                        }
                    });
                Chunk {
                    data,
                    undef,
                    poison: chunk.poison,
                    provenance: if is_load {
                        chunk.provenance
                    } else {
                        *compared_provenance
                    },
                }
            }
            Change::Fill { byte, .. } => self.concatenate(terms, vec![*byte; query.size as usize]),
            Change::Copy {
                from, noalias_tags, ..
            } => {
                let distance = resized(terms, distance, from.space.bits);
                let address = terms.binary(Operator::Add, from.address, distance);
                let copied = Query {
                    from: Pointer { address, ..*from },
                    size: query.size,
                    access: Access::aligned(1),
                    noalias_tags: *noalias_tags,
                    purpose: if is_load {
                        Purpose::Load
                    } else {
                        Purpose::CopiedToProbe
                    },
                };
                self.read(terms, earlier, &copied)
            }
            _ => unreachable!("only a store, a fill or a copy writes known bytes"),
        }
    }
}
