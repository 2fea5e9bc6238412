//! The memory of one run: which blocks there are, and what each of their bytes is.

use super::answers::Outside;
use super::compare::Effects;
use crate::ir::{self, Access, FIRST_LOCAL, Function, Pointer, Space, Type, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::model::sets::Set;
use dashu_int::UBig;
use std::collections::{BTreeMap, BTreeSet};
use std::{ops::Range, rc::Rc};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Byte {
    /// Its bits, and its provenance.
    Data(u8, u32),
    Poison,
    Undef,
    /// The byte at this place in a value whose reads may differ.
    Varying(Rc<Stored>, usize),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Stored {
    pub set: Set,
    pub whole: bool,
    pub element: Type,
    /// The bytes of each member.
    pub members: Vec<Vec<Byte>>,
}

/// The local blocks that a callee may know of, and the parameters, each by its tag and with its block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Escaped {
    pub blocks: BTreeSet<u32>,
    pub tags: BTreeMap<u32, u32>,
}

/// The blocks that a callee may read, or those that it may write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach {
    pub others: bool,
    pub errno: bool,
    pub arguments: BTreeSet<u32>,
    /// What had escaped before the call. A pointer that the callee keeps is of no more use than as it was passed.
    pub escaped: Escaped,
    /// The blocks of the source's `noalias` parameters and results that it does not have. It keeps away from all of each.
    pub barred: BTreeSet<u32>,
}

/// An event that wrote all that it could.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scribble {
    pub event: u64,
    pub reach: Reach,
    /// What the pointers that it writes may point to.
    pub escaped_after: Escaped,
    /// The blocks that it may not free, if it may free any.
    pub spares: Option<Vec<u32>>,
}

/// What a block holds where it has not been written to since.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ground {
    Entry,
    After(Rc<Scribble>),
    Filled(Byte),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub ground: Ground,
    pub written: BTreeMap<u64, Byte>,
    pub is_alive: bool,
    /// For one that the function made.
    pub made: Option<Made>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Made {
    pub by: ValueId,
    pub range: Range<u64>,
    pub align: u64,
    /// 0 on the stack.
    pub allocator: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// Those that the run has changed.
    pub blocks: BTreeMap<u32, Rc<Block>>,
    pub scribbles: Vec<Rc<Scribble>>,
}

/// An access that has been made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Touch {
    pub at: ValueId,
    pub pointer: Pointer,
    pub size: u64,
    pub access: Access,
    pub writes: bool,
}

impl Touch {
    pub fn holds(&self, byte: Pointer) -> bool {
        self.pointer.object == byte.object
            && byte.address.wrapping_sub(self.pointer.address) < self.size
    }
}

/// A load of what the world put in memory.
pub struct Found {
    pub event: u64,
    pub from: Pointer,
    pub ty: Type,
    pub value: Set,
}

pub struct Heap<'a> {
    pub outside: Rc<Outside<'a>>,
    /// 0 for the source, and 1 for the target.
    pub side: usize,
    pub memory: Memory,
    pub escaped: Escaped,
    /// The provenances of the pointers that have been made into integers.
    pub exposed: BTreeSet<Pointer>,
    /// The parameters that are pointers, with their places.
    pub parameters: Vec<(usize, Pointer)>,
    pub touches: Vec<Touch>,
    /// For each parallel loop, the places among those of the accesses that its earlier iterations have made.
    pub iterations: BTreeMap<ir::LoopId, Range<usize>>,
    /// The volatile loads, with their sizes.
    pub volatile: Vec<(Pointer, u64)>,
    pub found: Vec<Found>,
    /// The blocks that the world has put pointers to in memory.
    pub loaded: BTreeSet<u32>,
    /// How many times each callee has been called, and how many blocks each instruction has made.
    pub counts: BTreeMap<u32, u64>,
    pub made: BTreeMap<ValueId, u32>,
    /// The exception in flight.
    pub thrown: Option<Set>,
    pub effects: Effects,
}

impl Escaped {
    /// A provenance from outside can name only what has escaped.
    pub fn admit(&self, raw: Pointer) -> Pointer {
        let block = if self.blocks.contains(&raw.object) {
            raw.object
        } else {
            raw.object % FIRST_LOCAL
        };
        Pointer {
            object: block,
            tag: if self.tags.get(&raw.tag) == Some(&block) {
                raw.tag
            } else {
                0
            },
            ..raw
        }
    }
}

impl Reach {
    pub fn includes(&self, outside: &Outside<'_>, block: u32) -> bool {
        let unnamed = match block {
            FIRST_LOCAL.. => self.others && self.escaped.blocks.contains(&block),
            _ => self.others || self.errno && block == ir::ERRNO_OBJECT,
        };
        !outside.is_constant(block)
            && (unnamed && !self.barred.contains(&block) || self.arguments.contains(&block))
    }
}

impl Outside<'_> {
    pub fn is_constant(&self, block: u32) -> bool {
        self.objects
            .global(block)
            .is_some_and(|own| own.is_constant)
    }

    pub fn is_writable(&self, block: u32) -> bool {
        let asked = || {
            self.number(Topic::Writable, &[block.into()], |rng| {
                (!self.is_unlucky(16, rng)).into()
            }) == 1
        };
        block >= FIRST_LOCAL
            || self
                .objects
                .global(block)
                .map_or_else(asked, |own| !own.is_constant)
    }

    fn allocator(&self, block: u32) -> u64 {
        if self.objects.global(block).is_some() {
            0
        } else {
            self.number(Topic::Allocator, &[block.into()], |_| 1)
        }
    }

    /// If a byte of a constant holds a part of an address, the whole has been laid out in this space.
    fn constant_byte(&self, block: u32, address: u64) -> Option<Byte> {
        let global = self.objects.global(block)?;
        let offset = address.wrapping_sub(self.extent(block, global.space, None).start);
        Some(match global.contents.as_ref()?.get(offset as usize)? {
            ir::Cell::Data(bits) => Byte::Data(*bits, 0),
            ir::Cell::Undef => Byte::Undef,
            ir::Cell::Poison => Byte::Poison,
            ir::Cell::Address {
                global,
                offset,
                significance,
            } => {
                let named = self.objects.object_named(block, global)?;
                let start = self
                    .extent(named, self.objects.global(named)?.space, None)
                    .start;
                Byte::Data(
                    start.wrapping_add(*offset).to_le_bytes()[usize::from(*significance)],
                    named,
                )
            }
        })
    }
}

impl Block {
    fn scribbled(&mut self, outside: &Outside<'_>, number: u32, scribble: &Rc<Scribble>) {
        if self.is_alive && scribble.reach.includes(outside, number) {
            (self.ground, self.written) = (Ground::After(scribble.clone()), BTreeMap::new());
            let is_exposed = scribble
                .spares
                .as_ref()
                .is_some_and(|own| !own.contains(&number));
            self.is_alive = !(is_exposed
                && self.allocator(outside, number) != 0
                && outside.happens(Topic::Freed, &[scribble.event, number.into()], None));
        }
    }

    pub fn allocator(&self, outside: &Outside<'_>, number: u32) -> u64 {
        self.made
            .as_ref()
            .map_or_else(|| outside.allocator(number), |own| own.allocator)
    }

    pub fn is_on_stack(&self) -> bool {
        self.made.as_ref().is_some_and(|own| own.allocator == 0)
    }

    /// `wish` gives the byte that the world is to hold there, if nobody has said.
    pub fn byte(
        &self,
        outside: &Outside<'_>,
        number: u32,
        address: u64,
        wish: impl FnOnce(&mut fastrand::Rng) -> Byte,
    ) -> Byte {
        let (event, escaped) = match &self.ground {
            _ if let Some(own) = outside
                .constant_byte(number, address)
                .or_else(|| self.written.get(&address).cloned()) =>
            {
                return own;
            }
            Ground::Filled(byte) => return byte.clone(),
            Ground::Entry => (0, &Escaped::default()),
            Ground::After(scribble) => (scribble.event, &scribble.escaped_after),
        };
        if outside.is_undef(Topic::Byte, || {
            [event, number.into(), address].map(UBig::from).into()
        }) {
            return Byte::Undef;
        }
        let packed = outside.number(
            Topic::Byte,
            &[event, number.into(), address],
            |rng| match wish(rng) {
                Byte::Data(bits, provenance) => u64::from(provenance) << 9 | u64::from(bits),
                _ => 1 << 8,
            },
        );
        let provenance = escaped
            .admit(Pointer::with_provenance((packed >> 9) as u32, 0))
            .provenance();
        if packed >> 8 & 1 == 1 {
            Byte::Poison
        } else {
            Byte::Data(packed as u8, provenance)
        }
    }
}

impl Memory {
    pub fn block(&self, outside: &Outside<'_>, number: u32) -> Rc<Block> {
        self.blocks.get(&number).cloned().unwrap_or_else(|| {
            let is_alive = number < FIRST_LOCAL
                && (outside.objects.global(number).is_some()
                    || outside.number(Topic::Alive, &[number.into()], |_| 1) == 1);
            let mut block = Block {
                ground: Ground::Entry,
                written: BTreeMap::new(),
                is_alive,
                made: None,
            };
            self.scribbles
                .iter()
                .for_each(|own| block.scribbled(outside, number, own));
            block.into()
        })
    }
}

impl<'a> Heap<'a> {
    pub fn event_count(&self) -> usize {
        self.effects.events.len()
    }

    pub fn new(outside: Rc<Outside<'a>>, side: usize) -> Heap<'a> {
        let (
            memory,
            escaped,
            parameters,
            touches,
            volatile,
            found,
            loaded,
            counts,
            made,
            thrown,
            effects,
        ) = Default::default();
        Heap {
            outside,
            side,
            memory,
            escaped,
            exposed: BTreeSet::new(),
            parameters,
            touches,
            iterations: BTreeMap::new(),
            volatile,
            found,
            loaded,
            counts,
            made,
            thrown,
            effects,
        }
    }

    pub fn function(&self) -> &'a Function {
        self.outside.pair.functions()[self.side]
    }

    pub fn block(&self, number: u32) -> Rc<Block> {
        self.memory.block(&self.outside, number)
    }

    pub fn block_mut(&mut self, number: u32) -> &mut Block {
        let block = self
            .memory
            .blocks
            .remove(&number)
            .unwrap_or_else(|| self.block(number));
        Rc::make_mut(self.memory.blocks.entry(number).or_insert(block))
    }

    /// A local block that this run has not made is nowhere.
    pub fn extent(&self, block: u32, space: Space) -> Range<u64> {
        match self
            .memory
            .blocks
            .get(&block)
            .and_then(|own| own.made.as_ref())
        {
            Some(made) => made.range.clone(),
            None if block >= FIRST_LOCAL => 0..0,
            None => self.outside.extent(block, space, None),
        }
    }

    pub fn scribble(&mut self, scribble: Scribble) {
        let scribble: Rc<Scribble> = scribble.into();
        for (number, block) in self
            .memory
            .blocks
            .iter_mut()
            .filter(|(own, _)| scribble.reach.includes(&self.outside, **own))
        {
            Rc::make_mut(block).scribbled(&self.outside, *number, &scribble);
        }
        self.memory.scribbles.push(scribble);
    }

    pub fn escape(&mut self, pointer: Pointer) {
        self.escaped
            .blocks
            .extend((pointer.object >= FIRST_LOCAL).then_some(pointer.object));
        self.escaped
            .tags
            .extend((pointer.tag != 0).then_some((pointer.tag, pointer.object)));
    }

    /// Records a pointer that an `inttoptr` may be based on. What a callee can reach is [`Self::escape`]'s business.
    pub fn expose(&mut self, pointer: Pointer) {
        self.exposed
            .extend((pointer.object != 0).then_some(Pointer {
                address: 0,
                ..pointer
            }));
    }

    /// What is escaped, with all that a callee can now find through memory: from outside, or from `given`.
    pub fn escape_through_memory(&mut self, given: &BTreeSet<u32>) {
        loop {
            let is_open = |own: &u32| {
                *own < FIRST_LOCAL || self.escaped.blocks.contains(own) || given.contains(own)
            };
            let bytes = self
                .memory
                .blocks
                .iter()
                .filter(|(own, _)| is_open(own))
                .flat_map(|(_, own)| own.written.values());
            let found = bytes.flat_map(Byte::options).filter_map(|own| {
                if let Byte::Data(_, own) = own {
                    Some(*own)
                } else {
                    None
                }
            });
            let before = self.escaped.clone();
            found
                .collect::<BTreeSet<u32>>()
                .into_iter()
                .for_each(|own| self.escape(Pointer::with_provenance(own, 0)));
            if self.escaped == before {
                return;
            }
        }
    }
}

impl Byte {
    /// What a read of it may give.
    pub fn options(&self) -> Vec<&Byte> {
        match self {
            Byte::Varying(stored, at) => stored.members.iter().map(|own| &own[*at]).collect(),
            other => vec![other],
        }
    }
}

/// The bytes of an integer or a pointer, in the order of their addresses.
pub fn bytes_of(bits: &UBig, provenance: u32, size: u64, is_big_endian: bool) -> Vec<Byte> {
    let low_first = bits
        .to_le_bytes()
        .into_vec()
        .into_iter()
        .chain(std::iter::repeat(0))
        .take(size as usize);
    let mut bytes: Vec<Byte> = low_first.map(|own| Byte::Data(own, provenance)).collect();
    if is_big_endian {
        bytes.reverse();
    }
    bytes
}
