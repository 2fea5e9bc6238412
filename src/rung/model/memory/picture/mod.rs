//! Draws the world of a counterexample: its blocks, its calls, and where the two runs part.

mod bounds;
mod contents;

use super::answers::Outside;
use super::compare::{Effects, Made, Parting};
use super::heap::{Byte, Found, Heap, Memory, Scribble};
use crate::ir::{Call, CallForm, ERRNO_OBJECT, FIRST_LOCAL, MemoryOp, Pointer, Type, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::evidence::picture::{
    self, CallEnding, CallKind, Content, Invocation, MadeBy, Scene,
};
use crate::rung::model::explain::set_text;
use crate::rung::model::interpreter::{Ending, Event, Place};
use crate::rung::model::sets::Set;
use dashu_int::UBig;
use indexmap::IndexSet;
use smallvec::smallvec;
use std::{cell::RefCell, collections::BTreeMap, ops::Range};

/// The two runs, once they have been traced.
pub struct Picture<'p> {
    heaps: [&'p Heap<'p>; 2],
    traces: [&'p [Event]; 2],
    /// The blocks from outside, in the order in which they have been named.
    named: RefCell<IndexSet<u32>>,
    /// Where the offsets into a block count from, if no access has asked where it starts.
    origins: RefCell<BTreeMap<u32, u64>>,
    placed: BTreeMap<u32, Range<u64>>,
}

impl<'p> Picture<'p> {
    pub fn new(heaps: [&'p Heap<'p>; 2], traces: [&'p [Event]; 2]) -> Picture<'p> {
        let placed: BTreeMap<u32, Range<u64>> = heaps[0]
            .outside
            .placed()
            .into_iter()
            .map(|(block, (_, range))| (block, range))
            .collect();
        Picture {
            heaps,
            traces,
            named: RefCell::default(),
            origins: RefCell::default(),
            placed,
        }
    }

    fn outside(&self) -> &Outside<'p> {
        &self.heaps[0].outside
    }

    /// Each argument and instruction that either run came to, with its side.
    fn steps(&self) -> impl Iterator<Item = (usize, ValueId, &'p Event)> {
        let traces = self.traces;
        (0..2).flat_map(move |side| {
            traces[side].iter().filter_map(move |own| match own.place {
                Place::Value(id) => Some((side, id, own)),
                Place::Terminator(_) | Place::Entry => None,
            })
        })
    }

    fn name(&self, block: u32) -> String {
        let made = |heap: &&Heap<'_>| {
            Some(
                heap.function()
                    .operand_text(heap.memory.blocks.get(&block)?.made.as_ref()?.by),
            )
        };
        let mut scribbles = self.heaps.iter().flat_map(|own| &own.memory.scribbles);
        match self.outside().objects.global(block) {
            Some(global) => format!("@{}", global.name),
            None if block >= FIRST_LOCAL => self
                .heaps
                .iter()
                .find_map(made)
                .unwrap_or("a lost block".into()),
            None if block == ERRNO_OBJECT
                && scribbles.any(|own| own.reach.errno && !own.reach.others) =>
            {
                "errno".into()
            }
            None => match self.named.borrow_mut().insert_full(block).0 {
                at @ ..26 => char::from(b'A' + at as u8).into(),
                at => format!("B{at}"),
            },
        }
    }

    fn place(&self, pointer: Pointer) -> picture::Place {
        let start = self.placed.get(&pointer.object).map(|range| range.start);
        let origin = start.unwrap_or_else(|| {
            *self
                .origins
                .borrow_mut()
                .entry(pointer.object)
                .or_insert(pointer.address)
        });
        picture::Place {
            block: self.name(pointer.object),
            offset: pointer.address.wrapping_sub(origin) as i64,
        }
    }

    pub fn pointer(&self, pointer: Pointer) -> String {
        match pointer {
            Pointer { address: 0, .. } => "null".into(),
            Pointer {
                object: 0, address, ..
            } => format!("{address:#x}"),
            _ => match self.place(pointer) {
                picture::Place { block, offset: 0 } => format!("&{block}"),
                picture::Place { block, offset } => format!("&{block}{offset:+}"),
            },
        }
    }

    fn value(&self, ty: &Type, set: &Set) -> String {
        format!("{ty} {}", set_text(ty, set, true, &|own| self.pointer(own)))
    }

    /// Comes last, since it draws each block that has been named.
    pub fn scene(&self, effects: [&Effects; 2], parting: Option<&Parting>) -> Scene {
        let mut given = Vec::new();
        let parting = parting.and_then(|own| self.parting(own, effects, &mut given));
        let given = self.given(given);
        let calls = self.calls(effects, &given);
        Scene {
            memory: self.blocks(&given),
            calls,
            failed_allocations: self.failed_allocations(),
            parting,
        }
    }

    fn failed_allocations(&self) -> Vec<String> {
        let failed = |(side, id, event): (usize, ValueId, &Event)| {
            let function = self.heaps[side].function();
            let is_allocation = matches!(
                function.values[id].definition.memory_op(),
                Some(MemoryOp::Allocate { .. })
            );
            let is_null = is_allocation
                && event
                    .value
                    .as_ref()?
                    .set
                    .defined()?
                    .all(|own| own.is_zero());
            is_null.then(|| function.operand_text(id))
        };
        self.steps()
            .filter_map(failed)
            .collect::<IndexSet<String>>()
            .into_iter()
            .collect()
    }

    fn blocks(&self, given: &[Found]) -> Vec<picture::Block> {
        let (outside, shows_addresses) = (self.outside(), self.looks_at_addresses());
        // What no run has asked does not matter, and is not made up now.
        let environment = outside.environment();
        let is_denied = |block: u32| {
            environment
                .answers
                .get(&(Topic::Writable, smallvec![block.into()]))
                .is_some_and(UBig::is_zero)
        };
        let draw = |block: u32| {
            let range = self.placed.get(&block);
            let name = self.name(block);
            let content = |own: &Found| Content {
                offset: self.place(own.from).offset,
                value: self.value(&own.ty, &own.value),
            };
            let contents: Vec<Content> = given
                .iter()
                .filter(|own| own.event == 0 && own.from.object == block)
                .map(content)
                .collect();
            let start = range
                .map(|own| own.start)
                .or(self.origins.borrow().get(&block).copied());
            picture::Block {
                name,
                size: range.map(|own| own.end.wrapping_sub(own.start)),
                address: start
                    .filter(|_| shows_addresses)
                    .map(|own| format!("{own:#x}")),
                alive: Memory::default().block(outside, block).is_alive,
                read_only: outside.is_constant(block) || is_denied(block),
                contents,
            }
        };
        let global = |side: usize, id: ValueId| match self.heaps[side].function().values[id]
            .definition
            .memory_op()?
        {
            MemoryOp::Global(at) => Some(outside.objects.blocks[side][*at]),
            _ => None,
        };
        let mut operands = IndexSet::new();
        for (side, heap) in self.heaps.iter().enumerate() {
            // A callee's address is of no interest.
            let users = heap
                .function()
                .values
                .iter()
                .map(|own| &own.definition)
                .filter(|own| own.memory_op().is_some());
            operands.extend(
                users
                    .flat_map(|own| own.operands())
                    .filter_map(|id| global(side, id)),
            );
        }
        let is_drawn = |block: &u32| {
            shows_addresses && operands.contains(block)
                || self
                    .heaps
                    .iter()
                    .flat_map(|own| &own.touches)
                    .any(|own| own.pointer.object == *block)
        };
        let named = (0..).map_while(|at| self.named.borrow().get_index(at).copied());
        outside
            .objects
            .global_objects()
            .filter(is_drawn)
            .chain(named)
            .map(draw)
            .collect()
    }

    /// An instruction that calls the callee of this event.
    fn site(&self, side: usize, event: &Made) -> Option<(ValueId, &Call)> {
        self.heaps[side]
            .function()
            .calls()
            .find(|(_, call)| call.linked().number == event.callee.number)
    }

    fn invocation(&self, side: usize, event: &Made) -> Invocation {
        let (name, arguments): (&str, &[(Type, Set)]) = (&event.callee.name, &event.arguments);
        let (kind, callee, arguments): (CallKind, String, &[(Type, Set)]) = match (
            self.site(side, event).map(|(_, call)| &call.form),
            arguments,
        ) {
            (_, [others @ .., (ty, set)]) if event.callee.is_indirect => (
                CallKind::Indirect,
                set_text(ty, set, true, &|own| self.pointer(own)),
                others,
            ),
            // The linker writes known output as assembly of no type.
            (Some(CallForm::Assembly { written, .. }), _) if written.is_empty() => (
                CallKind::Output,
                name[name.find('"').unwrap_or(0)..].into(),
                arguments,
            ),
            (Some(CallForm::Assembly { .. }), _) => (CallKind::Assembly, name.into(), arguments),
            (Some(CallForm::Access { .. }), _) => (CallKind::Access, name.into(), arguments),
            _ => (CallKind::Function, name.into(), arguments),
        };
        Invocation {
            kind,
            callee,
            arguments: arguments
                .iter()
                .map(|(ty, set)| self.value(ty, set))
                .collect(),
        }
    }

    /// Of the blocks that the runs use.
    fn freed_by(&self, side: usize, event: &Made) -> Vec<String> {
        let mut after = Heap::new(self.heaps[side].outside.clone(), side);
        let Some(own) = self.heaps[side]
            .memory
            .scribbles
            .iter()
            .find(|own| own.event == event.event)
        else {
            return Vec::new();
        };
        after.memory = event.memory.clone();
        after.scribble(Scribble::clone(own));
        let dies = |block: &&u32| {
            event.memory.block(self.outside(), **block).is_alive && !after.block(**block).is_alive
        };
        self.placed
            .keys()
            .filter(dies)
            .map(|block| self.name(*block))
            .collect()
    }

    fn calls(&self, effects: [&Effects; 2], given: &[Found]) -> Vec<picture::Call> {
        let made: [BTreeMap<u64, &Made>; 2] =
            effects.map(|own| own.events.iter().map(|own| (own.event, own)).collect());
        let is_shared = |own: &Made| {
            made.iter().all(|events| {
                events
                    .get(&own.event)
                    .is_some_and(|other| other.arguments == own.arguments)
            })
        };
        let call = |side: usize, own: &Made| {
            let ty = self
                .site(side, own)
                .map(|(id, _)| &self.heaps[side].function().values[id].ty);
            let write = |own: &Found| picture::Write {
                place: self.place(own.from),
                value: self.value(&own.ty, &own.value),
            };
            picture::Call {
                invocation: self.invocation(side, own),
                made_by: if is_shared(own) {
                    MadeBy::Both
                } else {
                    [MadeBy::Source, MadeBy::Target][side]
                },
                ending: match own.outcome {
                    Some(Ending::Unwinds(_)) => CallEnding::Unwinds,
                    Some(Ending::Stops) => CallEnding::Stops,
                    _ => CallEnding::Returns,
                },
                result: match (&own.outcome, ty) {
                    (Some(Ending::Returns(set)), Some(ty)) if *ty != Type::Void => {
                        Some(self.value(ty, set))
                    }
                    _ => None,
                },
                writes: given
                    .iter()
                    .filter(|found| found.event == own.event)
                    .map(write)
                    .collect(),
                frees: self.freed_by(side, own),
            }
        };
        let others = effects[1]
            .events
            .iter()
            .filter(|own| !is_shared(own))
            .map(|own| call(1, own));
        effects[0]
            .events
            .iter()
            .map(|own| call(0, own))
            .chain(others)
            .collect()
    }

    /// The sides of a byte that no wider value explains.
    fn byte(&self, byte: &Byte, shows_provenance: bool) -> String {
        match byte {
            Byte::Data(bits, own @ 1..) if shows_provenance => {
                format!(
                    "i8 {} (of a pointer into {})",
                    *bits as i8,
                    self.name(Pointer::with_provenance(*own, 0).object)
                )
            }
            Byte::Data(bits, _) => format!("i8 {}", *bits as i8),
            Byte::Poison => "i8 poison".into(),
            Byte::Undef => "i8 undef".into(),
            Byte::Varying(..) => "i8 any of several values".into(),
        }
    }

    /// What the world has put at that place goes to `given`.
    fn parting(
        &self,
        parting: &Parting,
        effects: [&Effects; 2],
        given: &mut Vec<Found>,
    ) -> Option<picture::Parting> {
        let event = |side: usize, at: usize| effects[side].events.get(at);
        let callees = |call: usize| {
            let [source, target] =
                [0, 1].map(|side| event(side, call).map(|own| self.invocation(side, own)));
            picture::Parting::Callee {
                call,
                source,
                target,
            }
        };
        Some(match *parting {
            Parting::Callee(call) => callees(call),
            Parting::Argument { event: call, at } => {
                let [own, other] = [event(0, call)?, event(1, call)?];
                if own.callee.is_indirect && at + 1 == own.arguments.len() {
                    return Some(callees(call));
                }
                let [source, target] =
                    [own, other].map(|own| self.value(&own.arguments[at].0, &own.arguments[at].1));
                picture::Parting::Argument {
                    call,
                    argument: at,
                    source,
                    target,
                }
            }
            Parting::Tail(call) => picture::Parting::Tail {
                call,
                source: event(0, call)?.misuses_stack,
                target: true,
            },
            Parting::Byte {
                event: call,
                place,
                ref bytes,
            } => {
                let memory = |side: usize| match call {
                    Some(at) => Some(&event(side, at)?.memory),
                    None => Some(&effects[side].last.as_ref()?.0),
                };
                let same_bits =
                    matches!(bytes, [Byte::Data(own, _), Byte::Data(other, _)] if own == other);
                let (place, [source, target]) = self
                    .stored_at(place, [memory(0)?, memory(1)?], given)
                    .unwrap_or_else(|| {
                        (place, bytes.each_ref().map(|own| self.byte(own, same_bits)))
                    });
                let picture::Place { block, offset } = self.place(place);
                picture::Parting::Contents {
                    call,
                    block,
                    offset,
                    source,
                    target,
                }
            }
            Parting::Life {
                event: call,
                block,
                is_alive_in_source: source,
            } => picture::Parting::Life {
                call,
                block: self.name(block),
                source,
                target: !source,
            },
            Parting::Claim {
                instruction,
                place,
                cause,
                ..
            } => {
                let picture::Place { block, offset } = self.place(place);
                let instruction = self.heaps[1].function().instruction_text(instruction);
                picture::Parting::Claim {
                    block,
                    offset,
                    instruction,
                    cause: cause.into(),
                }
            }
            Parting::Ending => return None,
        })
    }
}
