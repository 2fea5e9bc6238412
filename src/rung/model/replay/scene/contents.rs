//! The bytes of memory that matter to a counterexample, as values of the types that they are
//! accessed with.

use super::SceneBuilder;
use crate::ir::{Access, AddressSpace, Definition, MemoryOp, Pointer, Side, Type, ValueId};
use crate::rung::evidence::{Question, Topic};
use crate::rung::model::memory::{Backing, Byte, ENTRY, EventId, Memory, Object, ObjectId};
use crate::rung::model::run::{AccessRecord, SuppliedValue};
use crate::rung::model::value::Set;
use dashu_int::UBig;
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};

/// How many bytes are shown from the start of a copy.
const MOST_COPIED: u64 = 64;
/// How many of them go in one row.
const ROW: usize = 16;

/// A byte that the environment supplies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Location {
    event: EventId,
    object: ObjectId,
    address: u64,
}

impl Location {
    /// `None` unless the question asks for a byte.
    fn of_question((topic, about): &Question) -> Option<Location> {
        let (Topic::Byte, [event, object, address]) = (topic, &about[..]) else {
            return None;
        };
        Some(Location {
            event: event.try_into().ok()?,
            object: object.try_into().ok()?,
            address: address.try_into().ok()?,
        })
    }

    fn start_of(supplied: &SuppliedValue) -> Location {
        Location {
            event: supplied.event,
            object: supplied.from.object,
            address: supplied.from.address,
        }
    }

    fn plus(self, offset: u64) -> Location {
        Location {
            address: self.address.wrapping_add(offset),
            ..self
        }
    }

    fn pointer(self) -> Pointer {
        Pointer {
            object: self.object,
            tag: 0,
            address: self.address,
        }
    }
}

/// The size in bytes of a scalar or a vector.
fn size_of(ty: &Type) -> u64 {
    Access::default().size_of(ty)
}

impl SceneBuilder<'_> {
    /// A byte that no run has read does not matter, and is shown as zero.
    fn bytes(&self, object: &Object, address: u64, size: u64) -> Vec<Byte> {
        let byte =
            |offset: u64| object.byte(self.env, address.wrapping_add(offset), |_| Byte::Data(0, 0));
        (0..size).map(byte).collect()
    }

    /// The scalar that the bytes make up, unless showing it would hide something about one of them.
    fn scalar(&self, ty: &Type, bytes: &[Byte]) -> Option<Set> {
        let provenance = match bytes.first()? {
            _ if bytes.iter().all(|byte| *byte == Byte::Poison) => return Some(Set::lane(None)),
            Byte::Data(_, provenance) if ty.space().is_some() => *provenance,
            _ => 0,
        };
        if bytes
            .iter()
            .any(|byte| byte.provenance() != Some(provenance))
        {
            return None;
        }
        let data: Vec<u8> = bytes.iter().filter_map(Byte::bits).collect();
        let bits = if self.env.pair.source.platform.big_endian {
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

    /// The type of the value, if a write was made by a `store`.
    fn stored_type(&self, side: Side, write: &AccessRecord) -> Option<&Type> {
        let values = &self.function(side).values;
        let mut latest: BTreeMap<ValueId, Option<&Set>> = BTreeMap::new();
        for executed in self.executed().filter(|executed| executed.side == side) {
            latest.insert(executed.id, executed.result());
            let Definition::Memory(instruction) = &values[executed.id].definition else {
                continue;
            };
            let (MemoryOp::Store(access), &[value, to]) =
                (&instruction.op, &instruction.operands[..])
            else {
                continue;
            };
            // A constant address is not in the trace, so it may be the right one.
            let address = latest.get(&to).copied().flatten();
            let may_be_there =
                address.is_none_or(|set| set.pointers(&values[to].ty).contains(&write.pointer));
            let ty = &values[value].ty;
            if may_be_there && *access == write.access && access.size_of(ty) == write.size {
                return Some(ty);
            }
        }
        None
    }

    /// The start and the type of the scalar that one run last stored over a byte.
    fn scalar_around(&self, side: Side, byte: Pointer) -> Option<(Pointer, &Type)> {
        let mut accesses = self.histories[side].accesses.iter();
        let write = accesses.rfind(|record| record.writes && record.covers(byte))?;
        let offset = byte.address.wrapping_sub(write.pointer.address);
        let (pieces, _) = write.access.pieces(self.stored_type(side, write)?);
        let piece = pieces.into_iter().find(|piece| {
            piece.lanes.len() == 1 && offset.wrapping_sub(piece.offset) < piece.size()
        })?;
        let address = write.pointer.address + piece.offset;
        Some((Pointer { address, ..byte }, piece.element))
    }

    /// The start of a value that includes a byte in which the two memories differ, and its text in
    /// each. If one of the two came from the environment, it is added to `supplied`.
    pub(super) fn values_around(
        &self,
        byte: Pointer,
        memories: [&Memory; 2],
        supplied: &mut Vec<SuppliedValue>,
    ) -> Option<(Pointer, [String; 2])> {
        let [src, tgt] = memories.map(|memory| memory.object(self.env, byte.object));
        let stored = Side::BOTH
            .into_iter()
            .filter_map(|side| self.scalar_around(side, byte));
        for (from, ty) in stored.chain([(byte, &Type::Int(8))]) {
            let mut found = Vec::new();
            if let Some(src_text) = self.text_at(&src, from, ty, &mut found)
                && let Some(tgt_text) = self.text_at(&tgt, from, ty, &mut found)
                && src_text != tgt_text
            {
                supplied.append(&mut found);
                return Some((from, [src_text, tgt_text]));
            }
        }
        None
    }

    /// The value at `from`, which is also added to `supplied` if it came from the environment.
    fn text_at(
        &self,
        object: &Object,
        from: Pointer,
        ty: &Type,
        supplied: &mut Vec<SuppliedValue>,
    ) -> Option<String> {
        let size = size_of(ty);
        let bytes = self.bytes(object, from.address, size);
        if bytes.iter().all(|byte| *byte == Byte::Undef) {
            return Some(format!("{ty} undef"));
        }
        let value = self.scalar(ty, &bytes)?;
        let text = self.typed_text(ty, &value);
        if let Some(event) = object.supplied_by(from.address, size) {
            supplied.push(SuppliedValue {
                event,
                from,
                ty: ty.clone(),
                value,
            });
        }
        Some(text)
    }

    /// What the environment put in memory, sorted by address: the values that were loaded, the
    /// `extra` ones, and the bytes that were copied.
    pub(super) fn supplied_values(&self, extra: Vec<SuppliedValue>) -> Vec<SuppliedValue> {
        let loaded = self.histories.iter().flat_map(|history| &history.supplied);
        let mut all: Vec<SuppliedValue> = loaded.cloned().chain(extra).collect();
        all.extend(self.copied_values(&all));
        // A vector says nothing new if each of its lanes is shown as a scalar.
        let place = |value: &SuppliedValue| (value.event, value.from.object, value.from.address);
        let scalars = FxHashSet::from_iter(all.iter().map(|it| (place(it), it.ty.clone())));
        all.retain(|value| {
            let (event, object, start) = place(value);
            let element = value.ty.element();
            let is_shown = |lane: u64| {
                let address = start.wrapping_add(lane * size_of(element));
                scalars.contains(&((event, object, address), element.clone()))
            };
            !value.ty.is_vector() || !(0..value.ty.lane_count() as u64).all(is_shown)
        });
        let mut seen = FxHashSet::default();
        all.retain(|value| {
            seen.insert((
                value.event,
                value.from.object,
                value.from.address,
                value.ty.clone(),
            ))
        });
        all.sort_by_key(|value| value.from.address);
        all
    }

    fn reads(&self) -> impl Iterator<Item = &AccessRecord> {
        self.accesses().filter(|record| !record.writes)
    }

    fn size_of_supplied(&self, supplied: &SuppliedValue) -> u64 {
        if !matches!(supplied.ty, Type::Struct { .. } | Type::Array { .. }) {
            return size_of(&supplied.ty);
        }
        // Only the access knows how an aggregate is laid out.
        let read = self
            .reads()
            .find(|read| read.pointer == supplied.from && !read.access.offsets.is_empty());
        read.map_or(0, |read| read.size)
    }

    /// The bytes from the environment that the runs read, and that are not `shown` yet, in order.
    fn copied_bytes(&self, shown: &[SuppliedValue]) -> Vec<Location> {
        let mut covered = BTreeSet::new();
        for supplied in shown {
            let start = Location::start_of(supplied);
            covered.extend((0..self.size_of_supplied(supplied)).map(|offset| start.plus(offset)));
        }
        let mut starts_of_reads = BTreeSet::new();
        for AccessRecord { pointer, size, .. } in self.reads() {
            for offset in 0..MOST_COPIED.min(*size) {
                starts_of_reads.insert((pointer.object, pointer.address.wrapping_add(offset)));
            }
        }
        let mut locations = Vec::new();
        let mut distant = 0;
        for (question, answer) in &self.env.settled().answers {
            let Some(location) = Location::of_question(question) else {
                continue;
            };
            if covered.contains(&location) {
                continue;
            }
            if starts_of_reads.contains(&(location.object, location.address)) {
                locations.push(location);
                continue;
            }
            // Shrinking has zeroed the bytes that do not matter, so a limited number of the rest
            // are shown however far into a copy they are.
            if distant < MOST_COPIED
                && !answer.is_zero()
                && self.reads().any(|read| read.covers(location.pointer()))
            {
                distant += 1;
                locations.push(location);
            }
        }
        locations.sort_unstable();
        locations
    }

    fn copied_values(&self, shown: &[SuppliedValue]) -> Vec<SuppliedValue> {
        let havocs: BTreeMap<EventId, _> =
            self.havocs().map(|havoc| (havoc.event, havoc)).collect();
        let mut values = Vec::new();
        for stretch in self
            .copied_bytes(shown)
            .chunk_by(|byte, next| *next == byte.plus(1))
        {
            let start = stretch[0];
            let backing = match havocs.get(&start.event) {
                _ if start.event == ENTRY => Backing::Entry,
                Some(&havoc) if havoc.reach.includes(self.env, start.object) => {
                    Backing::After(havoc.clone())
                }
                _ => continue,
            };
            let object = Object::unwritten(start.object, backing);
            let bytes = self.bytes(&object, start.address, stretch.len() as u64);
            values.extend(self.rows(start, &bytes));
        }
        values
    }

    /// A copy has no type, so it is shown as the pointers in it, and as rows of bytes between them.
    fn rows(&self, mut start: Location, mut bytes: &[Byte]) -> Vec<SuppliedValue> {
        let placement = self.env.placement(start.object);
        let pointer_type =
            Type::Pointer(placement.map_or(AddressSpace::DEFAULT, |placement| placement.space));
        let leading_pointer = |bytes: &[Byte]| match bytes.get(..size_of(&pointer_type) as usize)? {
            bytes @ [Byte::Data(_, 1..), ..] => self.scalar(&pointer_type, bytes),
            _ => None,
        };
        let lane = |byte: &Byte| byte.bits().map(UBig::from);
        let mut rows = Vec::new();
        while !bytes.is_empty() {
            let most = bytes.len().min(ROW);
            let length = (1..most)
                .find(|at| leading_pointer(&bytes[*at..]).is_some())
                .unwrap_or(most);
            let (ty, value) = match leading_pointer(bytes) {
                Some(pointer) => (pointer_type.clone(), pointer),
                None if length == 1 => (Type::Int(8), Set::lane(lane(&bytes[0]))),
                None => {
                    let ty = Type::Vector {
                        length: length as u32,
                        vscale: None,
                        element: Type::Int(8).into(),
                    };
                    (ty, Set::One(bytes[..length].iter().map(lane).collect()))
                }
            };
            let size = size_of(&ty);
            rows.push(SuppliedValue {
                event: start.event,
                from: start.pointer(),
                ty,
                value,
            });
            start = start.plus(size);
            bytes = &bytes[size as usize..];
        }
        rows
    }
}
