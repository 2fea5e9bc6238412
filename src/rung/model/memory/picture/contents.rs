//! The bytes that matter, as values of the types that they are accessed in.

use super::Picture;
use crate::ir::{Access, Definition, MemoryOp, Pointer, Space, Type, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::model::interpreter::Event;
use crate::rung::model::memory::calls::pointers;
use crate::rung::model::memory::heap::{Block, Byte, Found, Ground, Memory, Touch};
use crate::rung::model::sets::Set;
use dashu_int::UBig;
use std::collections::{BTreeMap, BTreeSet};

/// So much is shown of the start of a copy, in rows of so many bytes.
const MOST_COPIED: u64 = 64;
const ROW: usize = 16;

/// Of a scalar or a vector.
fn size_of(ty: &Type) -> u64 {
    Access::default().pieces(ty).1
}

/// The event that a block has its unwritten bytes from. 0 is the entry.
fn giver(ground: &Ground) -> Option<u64> {
    match ground {
        Ground::Entry => Some(0),
        Ground::After(scribble) => Some(scribble.event),
        Ground::Filled(_) => None,
    }
}

impl Picture<'_> {
    fn bytes(&self, block: &Block, from: Pointer, size: u64) -> Vec<Byte> {
        let byte = |at: u64| {
            block.byte(
                self.outside(),
                from.object,
                from.address.wrapping_add(at),
                |_| Byte::Data(0, 0),
            )
        };
        (0..size).map(byte).collect()
    }

    /// The scalar that some bytes make up, unless that would hide something about one of them.
    fn scalar(&self, ty: &Type, bytes: &[Byte]) -> Option<Set> {
        let provenance: u32 = match bytes.first()? {
            _ if bytes.iter().all(|own| *own == Byte::Poison) => return Some(Set::lane(None)),
            Byte::Data(_, own) if ty.space().is_some() => *own,
            _ => 0,
        };
        let data = |own: &Byte| match *own {
            Byte::Data(bits, own) if own == provenance => Some(bits),
            _ => None,
        };
        let data: Vec<u8> = bytes.iter().map(data).collect::<Option<_>>()?;
        let is_big_endian = self.heaps[0].function().platform.big_endian;
        let bits = if is_big_endian {
            UBig::from_be_bytes(&data)
        } else {
            UBig::from_le_bytes(&data)
        };
        Some(Set::lane(Some(match ty.space() {
            Some(space) => Pointer::with_provenance(provenance, bits.try_into().ok()?).lane(space),
            None if (&bits >> ty.width() as usize).is_zero() => bits,
            None => return None,
        })))
    }

    /// The type that a write was made in, if it was a `store`.
    fn type_stored(&self, side: usize, touch: &Touch) -> Option<&Type> {
        let function = self.heaps[side].function();
        let mut latest: BTreeMap<ValueId, &Event> = BTreeMap::new();
        self.steps()
            .filter(|(own, ..)| *own == side)
            .find_map(|(_, id, event)| {
                latest.insert(id, event);
                let Definition::Memory(own) = &function.values[id].definition else {
                    return None;
                };
                let (MemoryOp::Store(access), &[value, to]) = (&own.op, &own.operands[..]) else {
                    return None;
                };
                // A constant address is in no trace.
                let is_there = latest
                    .get(&to)
                    .and_then(|own| own.value.as_ref())
                    .is_none_or(|own| {
                        pointers(&function.values[to].ty, &own.set).contains(&touch.pointer)
                    });
                let ty = &function.values[value].ty;
                (is_there && *access == touch.access && access.pieces(ty).1 == touch.size)
                    .then_some(ty)
            })
    }

    /// Where the scalar starts that was last stored over a byte, and its type.
    fn scalar_around(&self, side: usize, byte: Pointer) -> Option<(Pointer, &Type)> {
        let offset = |own: &Touch| byte.address.wrapping_sub(own.pointer.address);
        let mut touches = self.heaps[side].touches.iter();
        let touch = touches.rfind(|own| {
            own.writes && own.pointer.object == byte.object && offset(own) < own.size
        })?;
        let pieces = touch
            .access
            .pieces(self.type_stored(side, touch)?)
            .0
            .into_iter();
        let piece = { pieces }.find(|own| {
            own.lanes.len() == 1 && offset(touch).wrapping_sub(own.offset) < own.size()
        })?;
        Some((
            Pointer {
                address: touch.pointer.address + piece.offset,
                ..byte
            },
            piece.element,
        ))
    }

    /// The two values around a byte that differs, and where they start. One that the world put there goes to `given`.
    pub(super) fn stored_at(
        &self,
        byte: Pointer,
        memories: [&Memory; 2],
        given: &mut Vec<Found>,
    ) -> Option<(Pointer, [String; 2])> {
        let blocks = memories.map(|own| own.block(self.outside(), byte.object));
        let mut scalars = (0..2)
            .filter_map(|side| self.scalar_around(side, byte))
            .chain([(byte, &Type::Int(8))]);
        scalars.find_map(|(from, ty)| {
            let (size, mut found) = (size_of(ty), Vec::new());
            let mut text = |block: &Block| {
                let bytes = self.bytes(block, from, size);
                if bytes.iter().all(|own| *own == Byte::Undef) {
                    return Some(format!("{ty} undef"));
                }
                let value = self.scalar(ty, &bytes)?;
                let is_unwritten = block
                    .written
                    .range(from.address..from.address + size)
                    .next()
                    .is_none();
                let event = giver(&block.ground).filter(|_| is_unwritten);
                found.extend(event.map(|event| Found {
                    event,
                    from,
                    ty: ty.clone(),
                    value: value.clone(),
                }));
                Some(self.value(ty, &value))
            };
            let texts = [text(&blocks[0])?, text(&blocks[1])?];
            (texts[0] != texts[1]).then(|| given.append(&mut found))?;
            Some((from, texts))
        })
    }

    /// What the world has put in memory: that which was loaded, `others`, and that which was copied. By address.
    pub(super) fn given(&self, others: Vec<Found>) -> Vec<Found> {
        let loaded = self.heaps.iter().flat_map(|own| &own.found);
        let mut all: Vec<Found> = loaded
            .map(|own| Found {
                ty: own.ty.clone(),
                value: own.value.clone(),
                ..*own
            })
            .chain(others)
            .collect();
        all.extend(self.copied(&all));
        let mut seen: rustc_hash::FxHashSet<(u64, u32, u64, Type)> = Default::default();
        all.retain(|own| {
            seen.insert((own.event, own.from.object, own.from.address, own.ty.clone()))
        });
        all.sort_by_key(|own| own.from.address);
        all
    }

    /// The bytes that the runs read and that are not `shown` yet.
    fn copied(&self, shown: &[Found]) -> Vec<Found> {
        let addresses = |from: Pointer, size: u64| {
            (0..size).map(move |at| (from.object, from.address.wrapping_add(at)))
        };
        let reads = self
            .heaps
            .iter()
            .flat_map(|own| &own.touches)
            .filter(|own| !own.writes);
        let read: BTreeSet<(u32, u64)> = reads
            .clone()
            .flat_map(|own| addresses(own.pointer, own.size.min(MOST_COPIED)))
            .collect();
        let scribbles = self.heaps.iter().flat_map(|own| &own.memory.scribbles);
        let grounds: BTreeMap<u64, Ground> = scribbles
            .map(|own| (own.event, Ground::After(own.clone())))
            .chain([(0, Ground::Entry)])
            .collect();
        // Only its access knows how an aggregate is laid out.
        let size = |found: &Found| match found.ty {
            Type::Struct { .. } | Type::Array { .. } => reads
                .clone()
                .find(|own| own.pointer == found.from && !own.access.offsets.is_empty())
                .map_or(0, |own| own.size),
            _ => size_of(&found.ty),
        };
        let covered: BTreeSet<(u64, (u32, u64))> = shown
            .iter()
            .flat_map(|own| addresses(own.from, size(own)).map(|place| (own.event, place)))
            .collect();
        let environment = self.outside().environment();
        let asked = environment
            .answers
            .iter()
            .filter(|((topic, _), _)| *topic == Topic::Byte)
            .filter_map(|((_, about), bits)| {
                let [event, block, address] = &about[..] else {
                    return None;
                };
                Some((
                    (
                        event.try_into().ok()?,
                        (block.try_into().ok()?, address.try_into().ok()?),
                    ),
                    bits,
                ))
            });
        let (mut wanted, far): (Vec<_>, Vec<_>) = asked
            .filter(|(own, _)| !covered.contains(own))
            .partition(|(own, _)| read.contains(&own.1));
        // Shrinking has made zeros of the bytes that do not matter, so the others are shown wherever they are.
        let is_read = |(block, address): (u32, u64)| {
            reads.clone().any(|own| {
                own.pointer.object == block && address.wrapping_sub(own.pointer.address) < own.size
            })
        };
        wanted.extend(
            far.into_iter()
                .filter(|(own, bits)| !bits.is_zero() && is_read(own.1))
                .take(MOST_COPIED as usize),
        );
        let mut wanted: Vec<(u64, (u32, u64))> = wanted.into_iter().map(|(own, _)| own).collect();
        wanted.sort_unstable();
        let mut found = Vec::new();
        for run in wanted.chunk_by(|(event, (block, address)), next| {
            *next == (*event, (*block, address.wrapping_add(1)))
        }) {
            let (event, (block, address)) = run[0];
            let ground = match grounds.get(&event) {
                Some(Ground::After(own)) if !own.reach.includes(self.outside(), block) => continue,
                Some(own) => own.clone(),
                None => continue,
            };
            let (unwritten, from) = (
                Block {
                    ground,
                    written: BTreeMap::new(),
                    is_alive: true,
                    made: None,
                },
                Pointer {
                    object: block,
                    tag: 0,
                    address,
                },
            );
            found.extend(self.rows(event, from, &self.bytes(&unwritten, from, run.len() as u64)));
        }
        found
    }

    /// A copy has no type, so it is shown as the pointers in it and as rows of bytes.
    fn rows(&self, event: u64, mut from: Pointer, mut bytes: &[Byte]) -> Vec<Found> {
        let pointer = Type::Pointer(
            self.outside()
                .placed()
                .get(&from.object)
                .map_or(Space::DEFAULT, |own| own.0),
        );
        let pointer_at = |bytes: &[Byte]| {
            let bytes = bytes.get(..size_of(&pointer) as usize)?;
            matches!(bytes[0], Byte::Data(_, 1..)).then(|| self.scalar(&pointer, bytes))?
        };
        let lane = |own: &Byte| {
            if let Byte::Data(bits, _) = own {
                Some(UBig::from(*bits))
            } else {
                None
            }
        };
        let mut rows = Vec::new();
        while !bytes.is_empty() {
            let most = bytes.len().min(ROW);
            let length: usize = (1..most)
                .find(|at| pointer_at(&bytes[*at..]).is_some())
                .unwrap_or(most);
            let (ty, value) = match pointer_at(bytes) {
                Some(value) => (pointer.clone(), value),
                None if length == 1 => (Type::Int(8), Set::lane(lane(&bytes[0]))),
                None => (
                    Type::Vector {
                        length: length as u32,
                        vscale: None,
                        element: Type::Int(8).into(),
                    },
                    Set::One(bytes[..length].iter().map(lane).collect()),
                ),
            };
            let size = size_of(&ty);
            rows.push(Found {
                event,
                from,
                ty,
                value,
            });
            (from.address, bytes) = (from.address.wrapping_add(size), &bytes[size as usize..]);
        }
        rows
    }
}
