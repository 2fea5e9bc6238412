//! What some bytes hold after a log of changes. A read stays whole for as long as no change can cover a part of it.

use super::blocks::{Property, at_most, is_number, number, resized};
use super::log::{Change, Havoc, Scribble, Version};
use super::outside::{AbstractionLevel, Outside};
use super::pointers::{Escaped, Pointer};
use crate::ir::{Access, Cell, OBJECT_BITS, PROVENANCE_BITS, TAG_BITS};
use crate::rung::evidence::Topic;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms, deeper, fold};

/// A coarse world does not look into a constant at an unknown place, if there are more places than this.
const MOST_COARSE_PLACES: u64 = 64;

/// Some bytes, read as one integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chunk {
    pub data: Term,
    /// Whether any of them is poison.
    pub poison: Term,
    /// Ones in the bytes that are undef.
    pub undef: Term,
    /// What they all have, or none.
    pub provenance: Term,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub from: Pointer,
    pub size: u64,
    pub access: Access,
    /// The tags of the `noalias` parameters, one a bit. What is read through one is not written through another pointer.
    pub exclusive: u64,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// The function itself reads.
    Run,
    /// To compare two memories, at a byte with this [`owner`](super::seen::Probe::owner).
    Probe { owner: Term },
    /// A probe has met a copy, and reads what that has read.
    Copied,
}

impl Chunk {
    pub fn plain(terms: &mut Terms, data: Term, poison: Term) -> Chunk {
        Chunk {
            data,
            poison,
            undef: terms.constant(terms.width(data), 0u8),
            provenance: terms.constant(PROVENANCE_BITS, 0u8),
        }
    }

    pub fn undef(terms: &mut Terms, width: u32) -> Chunk {
        let zero = terms.constant(width, 0u8);
        Chunk {
            undef: terms.constant(width, fold::ones(width)),
            ..Chunk::plain(terms, zero, FALSE)
        }
    }

    pub fn either(terms: &mut Terms, condition: Term, then: Chunk, otherwise: Chunk) -> Chunk {
        Chunk {
            data: terms.ite(condition, then.data, otherwise.data),
            poison: terms.ite(condition, then.poison, otherwise.poison),
            undef: terms.ite(condition, then.undef, otherwise.undef),
            provenance: terms.ite(condition, then.provenance, otherwise.provenance),
        }
    }
}

impl Query {
    fn byte(&self, terms: &mut Terms, offset: u64) -> Query {
        Query {
            from: self.from.plus(terms, offset),
            size: 1,
            access: Access {
                align: 1,
                ..self.access.clone()
            },
            ..*self
        }
    }

    /// The tag of the `noalias` parameter that its bytes belong to, or 0.
    fn owner(&self, terms: &mut Terms) -> Term {
        if let Purpose::Probe { owner } = self.purpose {
            return owner;
        }
        let tags = (1..u64::BITS).filter(|tag| self.exclusive >> tag & 1 == 1);
        let ways: Vec<Term> = tags
            .map(|tag| is_number(terms, self.from.tag, tag.into()))
            .collect();
        let (is_owned, none) = (terms.any(&ways), terms.constant(TAG_BITS, 0u8));
        terms.ite(is_owned, self.from.tag, none)
    }

    /// Whether `noalias` keeps it apart from what is written through `other`.
    fn excludes(&self, terms: &Terms, other: Pointer) -> bool {
        let tags = number(terms, self.from.tag).zip(number(terms, other.tag));
        tags.is_some_and(|(own, other)| {
            own != other && (self.exclusive >> own | self.exclusive >> other) & 1 == 1
        })
    }
}

impl Outside {
    /// Bytes, given in the order of their addresses, as one chunk.
    fn joined(&self, terms: &mut Terms, mut bytes: Vec<Chunk>) -> Chunk {
        if !self.is_big_endian {
            bytes.reverse();
        }
        let mut concatenated = |part: fn(&Chunk) -> Term| {
            bytes[1..].iter().fold(part(&bytes[0]), |high, low| {
                terms.binary(Operator::Concat, high, part(low))
            })
        };
        let (data, undef) = (concatenated(|own| own.data), concatenated(|own| own.undef));
        let same: Vec<Term> = bytes[1..]
            .iter()
            .map(|own| terms.equal(own.provenance, bytes[0].provenance))
            .collect();
        let (same, none) = (terms.all(&same), terms.constant(PROVENANCE_BITS, 0u8));
        let poison = terms.any(&bytes.iter().map(|own| own.poison).collect::<Vec<Term>>());
        Chunk {
            data,
            poison,
            undef,
            provenance: terms.ite(same, bytes[0].provenance, none),
        }
    }

    pub(super) fn read(&mut self, terms: &mut Terms, version: Version, query: &Query) -> Chunk {
        if let Purpose::Probe { .. } = query.purpose {
            return self.written(terms, version, query);
        }
        let mut constants = Vec::new();
        let is_constant = self.by_block(
            terms,
            query.from.block,
            &mut Default::default(),
            &mut |this, _, _, number| {
                let is_it = number
                    .and_then(|own| this.global(own))
                    .is_some_and(|own| own.is_constant);
                constants.extend(number.filter(|_| is_it));
                super::blocks::truth(is_it)
            },
        );
        let mut chunk = (is_constant != TRUE).then(|| self.written(terms, version, query));
        for number in constants {
            let block = terms.constant(OBJECT_BITS, number);
            let own = self.constant(
                terms,
                number,
                &Query {
                    from: Pointer {
                        block,
                        ..query.from
                    },
                    ..query.clone()
                },
            );
            let is_it = terms.equal(query.from.block, block);
            chunk = Some(chunk.map_or(own, |others| Chunk::either(terms, is_it, own, others)));
        }
        chunk.expect("a block that is surely constant is some constant")
    }

    fn constant(&mut self, terms: &mut Terms, block: u32, query: &Query) -> Chunk {
        let global = self
            .global(block)
            .cloned()
            .filter(|own| own.size >= query.size && own.space == query.from.space);
        let Some((global, cells)) = global
            .as_ref()
            .and_then(|own| Some((own, own.contents.as_ref()?)))
        else {
            return self.written(terms, 0, query);
        };
        let start = self.property(terms, Property::Start(global.space), query.from.block);
        let offset = terms.binary(Operator::Sub, query.from.address, start);
        let step = query.access.align.min(global.align).max(1);
        let places = number(terms, offset).map_or_else(
            || {
                (0..=global.size - query.size)
                    .step_by(step as usize)
                    .collect()
            },
            |known| vec![known.min(global.size - query.size)],
        );
        if self.abstraction == AbstractionLevel::Coarse && places.len() as u64 > MOST_COARSE_PLACES
        {
            let chunk = self.written(terms, 0, query);
            let is_defined = cells.iter().all(|own| matches!(own, Cell::Data(_)));
            if is_defined {
                return Chunk::plain(terms, chunk.data, FALSE);
            }
        }
        let mut chunks = Vec::new();
        for place in &places {
            let own = &cells[*place as usize..][..query.size as usize];
            chunks.push(self.cells(terms, block, own));
        }
        // A tree over the bits of the offset. What lies past the end is never read by a defined run.
        for bit in step.ilog2().. {
            if chunks.len() == 1 {
                break;
            }
            let is_set = terms.extract(bit, 1, offset);
            chunks = chunks
                .chunks(2)
                .map(|pair| Chunk::either(terms, is_set, pair[pair.len() - 1], pair[0]))
                .collect();
        }
        chunks[0]
    }

    fn cells(&mut self, terms: &mut Terms, holder: u32, cells: &[Cell]) -> Chunk {
        let mut whole = None;
        let mut bytes = Vec::new();
        for cell in cells {
            let data = terms.constant(
                8,
                if let Cell::Data(byte) = cell {
                    *byte
                } else {
                    0
                },
            );
            bytes.push(match cell {
                Cell::Data(_) | Cell::Poison => {
                    Chunk::plain(terms, data, super::blocks::truth(*cell == Cell::Poison))
                }
                Cell::Undef => Chunk::undef(terms, 8),
                Cell::Address {
                    global,
                    offset,
                    significance,
                } => {
                    let number = self.mentioned[&(holder, global.clone())];
                    let (block, space) = (
                        terms.constant(OBJECT_BITS, number),
                        self.global(number).expect("it is a global").space,
                    );
                    let start = self.property(terms, Property::Start(space), block);
                    let (address, provenance) = (
                        super::blocks::plus(terms, start, *offset),
                        terms.constant(PROVENANCE_BITS, number),
                    );
                    let is_start = bytes.is_empty()
                        && u32::from(*significance)
                            == if self.is_big_endian {
                                space.bits / 8 - 1
                            } else {
                                0
                            };
                    if is_start && cells.len() as u32 == space.bits / 8 {
                        whole = Some(Chunk {
                            provenance,
                            ..Chunk::plain(terms, address, FALSE)
                        });
                    }
                    let data = terms.extract(8 * u32::from(*significance), 8, address);
                    Chunk {
                        provenance,
                        ..Chunk::plain(terms, data, FALSE)
                    }
                }
            });
        }
        whole.unwrap_or_else(|| self.joined(terms, bytes))
    }

    /// What the world has put there, on entry or by an event.
    fn given(&mut self, terms: &mut Terms, event: Term, escaped: &Escaped, query: &Query) -> Chunk {
        let width: u32 = 8 * query.size as u32;
        if query.size > 1 && self.abstraction != AbstractionLevel::Coarse {
            let bytes = (0..query.size)
                .map(|at| query.byte(terms, at))
                .collect::<Vec<Query>>();
            let bytes: Vec<Chunk> = bytes
                .iter()
                .map(|own| self.given(terms, event, escaped, own))
                .collect();
            return self.joined(terms, bytes);
        }
        let about = [
            event,
            query.from.block,
            resized(terms, query.from.address, self.address_bits),
        ];
        let packed = match query.size {
            1 => self.function(terms, Topic::Byte, &about, width + 1 + PROVENANCE_BITS),
            _ => self.coarse_function(terms, "bytes", &about, width + 1 + PROVENANCE_BITS),
        };
        let [data, poison, raw] = [(0, width), (width, 1), (width + 1, PROVENANCE_BITS)]
            .map(|(low, width)| terms.extract(low, width, packed));
        Chunk {
            provenance: self.foreign(terms, raw, escaped),
            ..Chunk::plain(terms, data, poison)
        }
    }

    fn written(&mut self, terms: &mut Terms, version: Version, query: &Query) -> Chunk {
        if let Some(known) = self.log.chunks.get(&(version, query.clone())) {
            return *known;
        }
        let chunk = match self.log.change(version) {
            Some((earlier, change)) => {
                deeper(|| self.through(terms, [earlier, version], &change, query))
            }
            None => {
                let entry = terms.constant(u32::BITS, 0u8);
                self.given(terms, entry, &Escaped::new(), query)
            }
        };
        self.log.chunks.insert((version, query.clone()), chunk);
        chunk
    }

    /// `new` where the condition holds, and else what an earlier version has. Neither is built if it is not needed.
    fn unless(
        &mut self,
        terms: &mut Terms,
        condition: Term,
        earlier: Version,
        query: &Query,
        new: impl FnOnce(&mut Self, &mut Terms) -> Chunk,
    ) -> Chunk {
        match condition {
            TRUE => new(self, terms),
            FALSE => self.written(terms, earlier, query),
            _ => {
                let (then, otherwise) = (new(self, terms), self.written(terms, earlier, query));
                Chunk::either(terms, condition, then, otherwise)
            }
        }
    }

    fn through(
        &mut self,
        terms: &mut Terms,
        [earlier, version]: [Version; 2],
        change: &Change,
        query: &Query,
    ) -> Chunk {
        let (to, length, align) = match change {
            Change::Merge(condition, other) => {
                return self.unless(terms, *condition, *other, query, |this, terms| {
                    this.written(terms, earlier, query)
                });
            }
            Change::Life { .. } => return self.written(terms, earlier, query),
            Change::Whole {
                to,
                chunk,
                has_provenance,
            } => {
                let bytes = self.written(terms, earlier, query);
                if query.purpose != Purpose::Run
                    || 8 * query.size != u64::from(terms.width(chunk.data))
                    || to.space != query.from.space
                {
                    return bytes;
                }
                let same = [
                    terms.equal(to.block, query.from.block),
                    terms.equal(to.address, query.from.address),
                ];
                let (is_it, provenance) = (
                    terms.all(&same),
                    if *has_provenance { chunk } else { &bytes }.provenance,
                );
                return Chunk::either(
                    terms,
                    is_it,
                    Chunk {
                        provenance,
                        ..*chunk
                    },
                    bytes,
                );
            }
            Change::Call(havoc) => {
                let is_written = self.is_written_by(terms, havoc, earlier, query);
                return self.unless(terms, is_written, earlier, query, |this, terms| {
                    this.given(terms, havoc.event, &havoc.escaped_after, query)
                });
            }
            Change::Loop(scribbles) => {
                let ways: Vec<Term> = scribbles
                    .iter()
                    .map(|own| self.is_scribbled(terms, own, earlier, query))
                    .collect();
                let is_written = terms.any(&ways);
                return self.unless(terms, is_written, earlier, query, |this, terms| {
                    this.given(
                        terms,
                        scribbles[0].havoc.event,
                        &scribbles[0].havoc.escaped_after,
                        query,
                    )
                });
            }
            Change::Store { access, .. } if access.is_apart_from(&query.access) => {
                return self.written(terms, earlier, query);
            }
            Change::Store {
                to, chunk, access, ..
            } => (
                *to,
                Some(terms.constant(to.space.bits, terms.width(chunk.data) / 8)),
                access.align,
            ),
            Change::Fill { to, length, .. } => (*to, *length, 1),
            Change::Copy { to, length, .. } => (*to, Some(*length), 1),
        };
        let same_block = terms.equal(to.block, query.from.block);
        if same_block == FALSE || length.is_some() && query.excludes(terms, to) {
            return self.written(terms, earlier, query);
        }
        let width = to.space.bits.max(query.from.space.bits);
        let [own, other] =
            [query.from.address, to.address].map(|address| resized(terms, address, width));
        let (distance, size) = (
            terms.binary(Operator::Sub, own, other),
            terms.constant(width, query.size),
        );
        let (mut is_inside, mut overlaps) = (same_block, same_block);
        if let Some(length) = length.map(|own| resized(terms, own, width)) {
            let room = terms.binary(Operator::Sub, length, size);
            let inside = match length == size {
                true => [same_block, terms.equal(own, other), TRUE],
                false => [
                    same_block,
                    at_most(terms, size, length),
                    at_most(terms, distance, room),
                ],
            };
            is_inside = terms.all(&inside);
            let fits = |own: u64| own.is_multiple_of(query.size);
            let is_whole = query.size == 1
                || fits(query.access.align)
                    && fits(align)
                    && number(terms, length).is_some_and(fits);
            overlaps = if is_whole {
                is_inside
            } else {
                overlap(terms, same_block, [(own, size), (other, length)])
            };
        }
        let new = |this: &mut Self, terms: &mut Terms| {
            this.put_by(terms, earlier, change, distance, query)
        };
        if overlaps == is_inside || is_inside == TRUE {
            return self.unless(terms, is_inside, earlier, query, new);
        }
        self.unless(terms, overlaps, earlier, query, |this, terms| {
            let bytes: Vec<Query> = (0..query.size).map(|at| query.byte(terms, at)).collect();
            let bytes: Vec<Chunk> = bytes
                .iter()
                .map(|own| this.written(terms, version, own))
                .collect();
            let mixed = this.joined(terms, bytes);
            if is_inside == FALSE {
                mixed
            } else {
                let whole = new(this, terms);
                Chunk::either(terms, is_inside, whole, mixed)
            }
        })
    }

    fn is_scribbled(
        &mut self,
        terms: &mut Terms,
        own: &Scribble,
        earlier: Version,
        query: &Query,
    ) -> Term {
        let writes = &own.havoc.writes;
        let is_excluded = !writes.others
            && !writes.errno
            && writes.arguments.iter().all(|to| query.excludes(terms, *to));
        if is_excluded || own.access.is_apart_from(&query.access) {
            return FALSE;
        }
        let is_reached = self.is_written_by(terms, &own.havoc, earlier, query);
        let Some((size, to)) = own
            .size
            .zip(writes.arguments.first())
            .filter(|_| is_reached != FALSE)
        else {
            return is_reached;
        };
        let [size, read] = [size, query.size].map(|own| terms.constant(to.space.bits, own));
        overlap(
            terms,
            is_reached,
            [(query.from.address, read), (to.address, size)],
        )
    }

    pub(super) fn is_written_by(
        &mut self,
        terms: &mut Terms,
        havoc: &Havoc,
        earlier: Version,
        query: &Query,
    ) -> Term {
        let block = query.from.block;
        let mut conditions = vec![self.reaches(terms, &havoc.writes, &havoc.escaped_before, block)];
        if conditions[0] == FALSE {
            return FALSE;
        }
        let stays_poison = self.by_block(
            terms,
            block,
            &mut Default::default(),
            &mut |this, terms, block, number| {
                let is_alive = if number
                    .is_some_and(|own| this.locals.get(&own).is_some_and(|own| !own.is_heap))
                {
                    this.is_alive(terms, earlier, block)
                } else {
                    TRUE
                };
                terms.not(is_alive)
            },
        );
        conditions.push(terms.not(stays_poison));
        let owner = query.owner(terms);
        conditions.push(havoc.writes.may_use(terms, &havoc.escaped_before, owner));
        terms.all(&conditions)
    }

    /// What a change put `distance` bytes into what it wrote.
    fn put_by(
        &mut self,
        terms: &mut Terms,
        earlier: Version,
        change: &Change,
        distance: Term,
        query: &Query,
    ) -> Chunk {
        match change {
            Change::Store { chunk, shown, .. } => {
                let (width, whole) = (8 * query.size as u32, terms.width(chunk.data));
                let (bytes, three) = (
                    resized(terms, distance, whole.ilog2().min(terms.width(distance))),
                    terms.constant(whole, 3u8),
                );
                let bytes = resized(terms, bytes, whole);
                let mut shift = terms.binary(Operator::Shl, bytes, three);
                if self.is_big_endian {
                    let last = terms.constant(whole, whole - width);
                    shift = terms.binary(Operator::Sub, last, shift);
                }
                let [data, undef] =
                    [chunk.data, chunk.undef].map(|term| match number(terms, shift) {
                        _ if width == whole => term,
                        Some(known) => {
                            terms.extract((known as u32).min(whole - width), width, term)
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
                    provenance: if query.purpose == Purpose::Run {
                        chunk.provenance
                    } else {
                        *shown
                    },
                }
            }
            Change::Fill { byte, .. } => self.joined(terms, vec![*byte; query.size as usize]),
            Change::Copy {
                from, exclusive, ..
            } => {
                let distance = resized(terms, distance, from.space.bits);
                let from = Pointer {
                    address: terms.binary(Operator::Add, from.address, distance),
                    ..*from
                };
                let (size, access) = (query.size, Access::aligned(1));
                let purpose = if query.purpose == Purpose::Run {
                    Purpose::Run
                } else {
                    Purpose::Copied
                };
                self.read(
                    terms,
                    earlier,
                    &Query {
                        from,
                        size,
                        access,
                        exclusive: *exclusive,
                        purpose,
                    },
                )
            }
            _ => unreachable!("these write nothing of their own"),
        }
    }
}

/// Whether two stretches of addresses, each a start and a length, have a byte in common.
pub fn overlap(terms: &mut Terms, same_block: Term, stretches: [(Term, Term); 2]) -> Term {
    let width = stretches
        .iter()
        .map(|(start, _)| terms.width(*start))
        .max()
        .unwrap_or_default();
    let [first, second] =
        stretches.map(|own| <[Term; 2]>::from(own).map(|term| resized(terms, term, width)));
    let starts_within =
        [(first, second), (second, first)].map(|([start, length], [other, other_length])| {
            let (distance, is_empty) = (
                terms.binary(Operator::Sub, start, other),
                is_number(terms, length, 0),
            );
            let both = [
                terms.binary(Operator::ULess, distance, other_length),
                terms.not(is_empty),
            ];
            terms.all(&both)
        });
    let either = terms.any(&starts_within);
    terms.all(&[same_block, either])
}
