//! Puts the world of a counterexample into words: its blocks, its calls, and where the two runs part.

use super::compare::{Effects, Made, Parting};
use super::heap::{Byte, Found, Heap};
use crate::ir::{ERRNO_BLOCK, FIRST_LOCAL, Function, Pointer, Type};
use crate::rung::model::explain::set_text;
use crate::rung::model::interpreter::Ending;
use crate::rung::model::sets::Set;
use crate::verdict::Drawing;
use indexmap::IndexSet;
use std::{cell::RefCell, collections::BTreeMap};

const MOST_LINES: usize = 24;

/// The two runs, once they have been traced.
pub struct Picture<'p> {
    heaps: [&'p Heap<'p>; 2],
    /// The blocks from outside, in the order in which they have been named.
    named: RefCell<IndexSet<u32>>,
    /// Where the offsets into a block count from, if no access has asked where it starts.
    origins: RefCell<BTreeMap<u32, u64>>,
}

fn limited(mut lines: Vec<String>) -> Vec<String> {
    if let Some(more) = lines.len().checked_sub(MOST_LINES + 1) {
        lines.splice(MOST_LINES.., [format!("... {} more", more + 1)]);
    }
    lines
}

impl<'p> Picture<'p> {
    pub fn new(heaps: [&'p Heap<'p>; 2]) -> Picture<'p> {
        Picture { heaps, named: RefCell::default(), origins: RefCell::default() }
    }

    fn name(&self, block: u32) -> String {
        let made =
            |heap: &&Heap<'_>| Some(heap.function().operand_text(heap.memory.blocks.get(&block)?.made.as_ref()?.by));
        match self.heaps[0].outside.objects.global(block) {
            Some(global) => format!("@{}", global.name),
            None if block >= FIRST_LOCAL => self.heaps.iter().find_map(made).unwrap_or("a lost block".into()),
            None if block == ERRNO_BLOCK
                && self
                    .heaps
                    .iter()
                    .flat_map(|own| &own.memory.scribbles)
                    .any(|own| own.reach.errno && !own.reach.others) =>
            {
                "errno".into()
            }
            None => match self.named.borrow_mut().insert_full(block).0 {
                at @ ..26 => char::from(b'A' + at as u8).into(),
                at => format!("B{at}"),
            },
        }
    }

    /// `A+8`.
    fn place(&self, pointer: Pointer) -> String {
        let start: Option<u64> = self.heaps[0].outside.placed().get(&pointer.block).map(|(_, range)| range.start);
        let origin: u64 =
            start.unwrap_or_else(|| *self.origins.borrow_mut().entry(pointer.block).or_insert(pointer.address));
        match pointer.address.wrapping_sub(origin) as i64 {
            0 => self.name(pointer.block),
            offset => format!("{}{offset:+}", self.name(pointer.block)),
        }
    }

    pub fn pointer(&self, pointer: Pointer) -> String {
        match pointer {
            Pointer { address: 0, .. } => "null".into(),
            Pointer { block: 0, address, .. } => format!("{address:#x}"),
            _ => format!("&{}", self.place(pointer)),
        }
    }

    fn value(&self, ty: &Type, set: &Set) -> String {
        format!("{ty} {}", set_text(ty, set, true, &|own| self.pointer(own)))
    }

    fn found(&self, is_wanted: impl Fn(&Found) -> bool, place: impl Fn(&Found) -> String) -> Vec<String> {
        let mut found: Vec<&Found> =
            self.heaps.iter().flat_map(|own| &own.found).filter(|own| is_wanted(own)).collect();
        found.sort_by_key(|own| own.from.address);
        let lines = found.into_iter().map(|own| format!("{}: {}", place(own), self.value(&own.ty, &own.value)));
        limited(lines.collect::<IndexSet<String>>().into_iter().collect())
    }

    /// Comes last, since it draws each block that has been named.
    pub fn drawings(&self) -> Vec<Drawing> {
        let (outside, mut drawings) = (&self.heaps[0].outside, Vec::new());
        let placed = outside.placed();
        let is_used =
            |block: &u32| self.heaps.iter().any(|own| own.touches.iter().any(|own| own.pointer.block == *block));
        let globals: Vec<u32> = outside.objects.global_blocks().filter(is_used).collect();
        let draw = |block: u32| {
            let (state, range) =
                (super::heap::Memory::default().block(outside, block), placed.get(&block).map(|(_, range)| range));
            let start: u64 =
                range.map(|own| own.start).or(self.origins.borrow().get(&block).copied()).unwrap_or_default();
            let size: String = range.map_or("somewhere".into(), |own| format!("{} bytes", own.end - own.start));
            let notes = [(!state.is_alive, ", dead"), (range.is_some() && !outside.is_writable(block), ", read-only")];
            let notes: String = notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note).collect();
            let contents = self.found(
                |own| own.event == 0 && own.from.block == block,
                |own| format!("+{}", own.from.address.wrapping_sub(start)),
            );
            Drawing { name: self.name(block), description: format!("{size} at {start:#x}{notes}"), contents }
        };
        drawings.extend(globals.into_iter().map(draw));
        let named = (0..MOST_LINES).map_while(|at| self.named.borrow().get_index(at).copied());
        drawings.extend(named.map(draw));
        drawings
    }

    fn call(&self, event: &Made) -> String {
        let arguments: Vec<String> = event.arguments.iter().map(|(ty, set)| self.value(ty, set)).collect();
        format!("{}({})", event.callee.name, arguments.join(", "))
    }

    /// What the callees did: in the source's run, and then in what is left of the target's.
    pub fn calls(&self, effects: [&Effects; 2]) -> Vec<String> {
        let mut seen: IndexSet<u64> = IndexSet::new();
        let events = (0..2)
            .flat_map(|side| effects[side].events.iter().map(move |own| (side, own)))
            .filter(|(_, own)| seen.insert(own.event));
        let line = |(side, own): (usize, &Made)| {
            let function: &Function = self.heaps[side].function();
            let ty: Option<&Type> = function
                .calls()
                .find(|(_, call)| call.linked().number == own.callee.number)
                .map(|(id, _)| &function.values[id].ty);
            let outcome: String = match (&own.outcome, ty) {
                (Some(Ending::Returns(set)), Some(ty)) if *ty != Type::Void => {
                    format!("returns {}", self.value(ty, set))
                }
                (Some(Ending::Unwinds(_)), _) => "unwinds".into(),
                (Some(Ending::Stops), _) => "never returns".into(),
                _ => "returns".into(),
            };
            let left: Vec<String> = self.found(|found| found.event == own.event, |own| self.place(own.from));
            format!(
                "{} {outcome}{}",
                self.call(own),
                if left.is_empty() { String::new() } else { format!(", and leaves {}", left.join(", ")) }
            )
        };
        limited(events.map(line).collect())
    }

    fn byte(&self, byte: &Byte, shows_provenance: bool) -> String {
        match byte {
            Byte::Data(bits, 0) => format!("{bits:#04x}"),
            Byte::Data(bits, _) if !shows_provenance => format!("{bits:#04x}"),
            Byte::Data(bits, own) => {
                format!("{bits:#04x} of a pointer into {}", self.name(Pointer::with_provenance(*own, 0).block))
            }
            Byte::Poison => "poison".into(),
            Byte::Undef => "undef".into(),
            Byte::Varying(..) => "one of several values".into(),
        }
    }

    pub fn parting(&self, parting: &Parting, effects: [&Effects; 2]) -> Option<String> {
        let event = |side: usize, at: usize| effects[side].events.get(at);
        let when = |at: &Option<usize>| {
            at.and_then(|at| Some(format!("at call {}, {}", at + 1, event(0, at)?.callee.name)))
                .unwrap_or("at the end".into())
        };
        Some(match parting {
            Parting::Callee(at) => {
                let [own, other] = [0, 1].map(|side| event(side, *at).map_or("no more".into(), |own| self.call(own)));
                format!("at call {}, the source calls {own} and the target {other}", at + 1)
            }
            Parting::Argument { event: at, at: place } => {
                let [own, other] = [0, 1].map(|side| {
                    event(side, *at).map(|own| &own.arguments[*place]).map(|(ty, set)| self.value(ty, set))
                });
                format!(
                    "{}, argument {} is {} in the source and {} in the target",
                    when(&Some(*at)),
                    place + 1,
                    own?,
                    other?
                )
            }
            Parting::Tail(at) => format!("{}, the target says `tail`, and the callee uses its stack", when(&Some(*at))),
            Parting::Byte { event, place, bytes } => {
                let same_bits: bool = matches!(bytes, [Byte::Data(own, _), Byte::Data(other, _)] if own == other);
                let [own, other] = bytes.each_ref().map(|own| self.byte(own, same_bits));
                format!(
                    "{}, the byte at {} is {own} in the source and {other} in the target",
                    when(event),
                    self.place(*place)
                )
            }
            Parting::Life { event, block, is_alive_in_source } => {
                let [alive, dead] = if *is_alive_in_source { ["source", "target"] } else { ["target", "source"] };
                format!("{}, {} is alive in the {alive} and dead in the {dead}", when(event), self.name(*block))
            }
            Parting::Ending => return None,
        })
    }
}
