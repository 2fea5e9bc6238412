//! Writes down a run for compiled code to repeat, where it can.

use super::answers::Outside;
use super::heap::{Byte, Memory};
use crate::ir::{FIRST_LOCAL, Pointer, Scalar, Space, Type};
use crate::rung::evidence::script::{Cue, Place, Script, Seen};
use crate::rung::evidence::{Environment, Topic};
use crate::rung::model::interpreter::{Ending, Run};
use crate::rung::model::sets::Set;
use std::collections::BTreeSet;

/// The addresses that a process can have to itself, and the largest block that it is given.
const MAPPED: std::ops::Range<u64> = 1 << 32..1 << 46;
const LARGEST_BLOCK: u64 = 1 << 20;

struct Writer<'w> {
    outside: &'w Outside<'w>,
    environment: Environment,
    script: Script,
    /// The moved blocks whose place has been told.
    found: BTreeSet<u32>,
}

impl Writer<'_> {
    fn place(&self, block: u32, address: u64) -> Place {
        Place {
            moved_block: (block >= FIRST_LOCAL || self.outside.objects.global(block).is_some())
                .then_some(block),
            address,
        }
    }

    fn is_moved(&self, provenance: u32) -> bool {
        self.place(Pointer::with_provenance(provenance, 0).object, 0)
            .moved_block
            .is_some()
    }

    fn seen(&mut self, ty: &Type, set: &Set) -> Vec<Seen> {
        let lane = |(at, ty): (usize, &Type)| match (
            set.lanes_at(at..at + 1)
                .defined()
                .and_then(|mut own| own.next().cloned()),
            ty.space(),
        ) {
            (Some(bits), Some(space)) => {
                let pointer = Pointer::of(&bits, space);
                let place = self.place(pointer.object, pointer.address);
                self.found.extend(place.moved_block);
                Seen::Pointer(place)
            }
            (Some(bits), None) => Seen::Bits(ty.width(), bits),
            (None, space) => Seen::Any(space.map_or(ty.width(), |own| own.bits)),
        };
        ty.scalars().into_iter().enumerate().map(lane).collect()
    }

    /// Lanes that the function is given. `None` if they point to a moved block.
    fn given(&mut self, ty: &Type, set: &Set) -> Option<Vec<Seen>> {
        let lanes = self.seen(ty, set);
        lanes
            .iter()
            .all(|own| {
                !matches!(
                    own,
                    Seen::Pointer(Place {
                        moved_block: Some(_),
                        ..
                    })
                )
            })
            .then_some(lanes)
    }

    /// The bytes that the world was asked for, as they are after an event.
    fn put(&mut self, event: u64, is_written: impl Fn(u32) -> bool) -> Option<()> {
        for ((_, about), bits) in self
            .environment
            .answers
            .iter()
            .filter(|((topic, about), _)| *topic == Topic::Byte && about[0] == event.into())
        {
            let (block, address, bits): (u32, u64, u64) = (
                (&about[1]).try_into().ok()?,
                (&about[2]).try_into().ok()?,
                bits.try_into().ok()?,
            );
            let (place, extent) = (
                self.place(block, address),
                self.outside.placed().remove(&block),
            );
            if !is_written(block)
                || !extent
                    .as_ref()
                    .is_some_and(|(_, range)| range.contains(&address))
            {
                continue;
            }
            let fits = self
                .outside
                .objects
                .global(block)
                .zip(extent)
                .is_none_or(|(own, (_, range))| address - range.start < own.size);
            (fits
                && !self.is_moved((bits >> 9) as u32)
                && place
                    .moved_block
                    .is_none_or(|own| self.found.contains(&own)))
            .then_some(())?;
            self.script.push(Cue::Put(place, bits as u8));
        }
        Some(())
    }

    fn holds(&mut self, memory: &Memory, is_seen: impl Fn(u32) -> bool) -> Option<()> {
        for (number, block) in &memory.blocks {
            let (size, global) = (
                block
                    .made
                    .as_ref()
                    .map_or(0, |own| own.range.end - own.range.start),
                self.outside.objects.global(*number),
            );
            let start = self
                .outside
                .placed()
                .get(number)
                .map_or(0, |(_, range)| range.start);
            let fits = global
                .zip(block.written.keys().last())
                .is_none_or(|(own, last)| last - start < own.size);
            (fits && size <= LARGEST_BLOCK && (block.is_alive || block.made.is_some()))
                .then_some(())?;
            if block.is_alive
                && is_seen(*number)
                && self
                    .place(*number, 0)
                    .moved_block
                    .is_none_or(|own| self.found.contains(&own))
            {
                let plain = block
                    .written
                    .iter()
                    .filter_map(|(address, byte)| match byte {
                        Byte::Data(bits, provenance) if !self.is_moved(*provenance) => {
                            Some(Cue::Holds(self.place(*number, *address), *bits))
                        }
                        _ => None,
                    });
                self.script.extend(plain.collect::<Vec<Cue>>());
            }
        }
        Some(())
    }
}

/// `None` unless the run returns, and rests on nothing that compiled code may have otherwise.
pub fn script<'w>(
    outside: &'w Outside<'w>,
    (side, globals): (usize, usize),
    input: &[Scalar],
    run: &Run,
) -> Option<Script> {
    let (function, effects) = (outside.pair.functions()[side], run.effects.as_ref()?);
    let (Ending::Returns(result), (last, reads)) = (&run.ending, effects.last.as_ref()?) else {
        return None;
    };
    let mut writer = Writer {
        outside,
        environment: outside.environment(),
        script: Script::new(),
        found: BTreeSet::new(),
    };
    let is_odd = |((topic, _), bits): (&crate::rung::evidence::Question, &dashu_int::UBig)| {
        matches!(topic, Topic::Fails | Topic::Freed | Topic::Padding) && !bits.is_zero()
    };
    (!effects.is_doubtful
        && !effects.sees_address
        && !outside.is_unreal.get()
        && !writer.environment.answers.iter().any(is_odd))
    .then_some(())?;
    for (block, (_, range)) in outside
        .placed()
        .into_iter()
        .filter(|(block, (_, range))| {
            !range.is_empty() && writer.place(*block, 0).moved_block.is_none()
        })
        .collect::<Vec<_>>()
    {
        (MAPPED.contains(&range.start) && range.end - range.start <= LARGEST_BLOCK && block != 0)
            .then_some(())?;
        writer.script.push(Cue::Map(range));
    }
    let blocks = &outside.objects.blocks[side][..globals];
    let global = |block: &u32| {
        Seen::Pointer(writer.place(*block, outside.extent(*block, Space::DEFAULT, None).start))
    };
    let globals: Vec<Seen> = blocks.iter().map(global).collect();
    writer.found.extend(blocks);
    writer.script.push(Cue::Globals(globals));
    writer.put(0, |block| {
        block < FIRST_LOCAL
            && (outside.objects.global(block).is_none()
                || outside.objects.blocks[side].contains(&block))
    })?;
    let types: Vec<Type> = function.input_scalars().into_iter().cloned().collect();
    let lanes = writer.given(
        &Type::tuple(&types),
        &Set::One(input.iter().map(|own| own.int().cloned()).collect()),
    )?;
    writer.script.push(Cue::Enter(lanes));
    for event in &effects.events {
        let scribble = last.scribbles.iter().find(|own| own.event == event.event);
        let (id, _) = function
            .calls()
            .find(|(_, call)| call.linked().number == event.callee.number)?;
        let Some(Ending::Returns(answer)) = &event.outcome else {
            return None;
        };
        let arguments: Vec<Seen> = event
            .arguments
            .iter()
            .flat_map(|(ty, set)| writer.seen(ty, set))
            .collect();
        writer
            .script
            .push(Cue::Calls(event.callee.name.clone(), arguments));
        writer.holds(&event.memory, |block| event.reads.includes(outside, block))?;
        writer.put(event.event, |block| {
            scribble.is_some_and(|own| own.reach.includes(outside, block))
                && event.memory.block(outside, block).is_alive
        })?;
        let answer = writer.given(&function.values[id].ty, answer)?;
        writer.script.push(Cue::Answer(answer));
    }
    let (lanes, reads) = (writer.seen(&function.result, result), reads);
    writer.script.push(Cue::Returns(lanes));
    writer.holds(last, |block| {
        reads.includes(outside, block) && !effects.dead.contains(&block)
    })?;
    Some(writer.script)
}
