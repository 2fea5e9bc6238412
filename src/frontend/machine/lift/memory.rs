//! The machine that an instruction acts on during a round: registers, the frame, and the rest of memory.
//!
//! A slot of the frame is an SSA value unless it lies in a stack object. That is sound for any choice of
//! objects, since an access through a pointer must then be shown to stay in its own object.

use super::body::{CheckKind, Effect};
use super::round::Round;
use super::state::{FIRST_SLOT, slot_position};
use crate::frontend::machine::graph::{Graph, Kind, Node, REALIGNED};
use crate::frontend::machine::object::{Base, Element, Form, Place, Slot, Via};
use crate::frontend::machine::semantics::{Machine, Position, Transfer, position_of};
use crate::ir::machine::{Processor, Register};
use crate::ir::{Op, Reason};
use std::collections::BTreeSet;

/// Where x86-64 keeps the stack protector's value, from the thread pointer.
const CANARY_OFFSET: u128 = 0x28;
/// A load this near to the frame or to the arguments cannot fault, whatever it gives.
const LOAD_MARGIN: i64 = 64;
const MISALIGNED: Reason = Reason::Explained("align", "the instruction needs an aligned address");

impl Machine for Round<'_> {
    fn graph(&mut self) -> &mut Graph {
        &mut self.body.graph
    }

    fn read(&mut self, at: Position, width: u32) -> Node {
        self.state.read(&mut self.body.graph, at, width)
    }

    fn write(&mut self, at: Position, value: Node) {
        self.state.write(&mut self.body.graph, at, value);
        if at == position_of(self.input.object.processor.stack_pointer()) {
            let offset = self.current_stack_pointer();
            self.move_stack_pointer(offset);
        }
    }

    fn load(&mut self, address: Node, width: u32, align: u64) -> Node {
        self.loads_in_step += 1;
        if let Some(known) = self.constant_load(address, width, align) {
            return known;
        }
        let Some(offset) = self.body.graph.frame_offset(address) else {
            return self.load_from_memory(address, 0..width, align);
        };
        let lowest = self.stack_pointer - self.input.object.processor.red_zone();
        if !(lowest - LOAD_MARGIN..self.passing.stack_bytes as i64 + LOAD_MARGIN).contains(&offset)
        {
            self.refuse("a load far outside its frame");
        }
        let parts = self
            .parts_of_frame(offset, width, align, None)
            .into_iter()
            .map(|(bits, is_slot)| match is_slot {
                true => self.read(
                    slot_position(offset) + Position::from(bits.start),
                    bits.len() as u32,
                ),
                false => self.load_from_memory(address, bits, 1),
            });
        let parts = Vec::from_iter(parts);
        self.body.graph.concat(&parts)
    }

    fn store(&mut self, address: Node, value: Node, align: u64) {
        let Some(offset) = self.body.graph.frame_offset(address) else {
            return self.store_to_memory(address, value, align);
        };
        let width = self.body.graph.width(value);
        self.body.uses_red_zone |= offset < self.stack_pointer;
        let is_covered = offset >= self.stack_pointer - self.input.object.processor.red_zone();
        self.require_always(
            is_covered,
            "red-zone",
            "it stores below the stack, where a signal handler may",
        );
        let is_own = offset + i64::from(width / 8) <= self.passing.stack_bytes as i64;
        self.require_always(is_own, "caller-frame", "it stores to its caller's frame");
        for (bits, is_slot) in self.parts_of_frame(offset, width, align, Some(value)) {
            let part = self.body.graph.slice(value, bits.start, bits.len() as u32);
            if is_slot {
                self.write(slot_position(offset) + Position::from(bits.start), part);
            } else {
                let address = self.body.graph.offset(address, (bits.start / 8).into());
                self.store_to_memory(address, part, 1);
            }
        }
    }

    fn transfer(&mut self, transfer: Transfer, operands: [Node; 3]) {
        self.step.effects.push(Effect::Transfer(transfer, operands));
    }

    fn check(&mut self, holds: Node, reason: Reason) {
        self.require(holds, reason, CheckKind::Fault);
    }

    fn note_result(&mut self, register: Register, value: Node) {
        if self.step.result.is_none() && register != self.input.object.processor.stack_pointer() {
            self.step.result = Some((register, value));
        }
    }
}

impl Round<'_> {
    pub fn current_stack_pointer(&mut self) -> i64 {
        let value = self.read(position_of(self.input.object.processor.stack_pointer()), 64);
        self.body.graph.frame_offset(value).unwrap_or_else(|| {
            self.refuse("a stack pointer that is not at a constant offset");
            self.stack_pointer
        })
    }

    pub fn move_stack_pointer(&mut self, offset: i64) {
        let processor = self.input.object.processor;
        if processor == Processor::AArch64 {
            self.require_always(
                offset % 16 == 0,
                "stack-alignment",
                "the stack pointer is no multiple of 16",
            );
        }
        self.move_stack_limit(
            self.stack_pointer - processor.red_zone(),
            offset - processor.red_zone(),
        );
        if let Some((unaligned, _)) = self
            .body
            .graph
            .realignment
            .filter(|_| offset <= REALIGNED && self.stack_pointer > REALIGNED)
        {
            self.state
                .forget(&mut self.body.graph, FIRST_SLOT..slot_position(unaligned));
        }
        self.stack_pointer = offset;
        self.findings.lowest_stack_pointer = self.findings.lowest_stack_pointer.min(offset);
    }

    /// What lies below the limit is lost, to a callee or to a signal handler.
    pub fn move_stack_limit(&mut self, old: i64, new: i64) {
        for (object, placed) in self.body.objects.iter().enumerate() {
            if (placed.offset >= old) != (placed.offset >= new) && placed.argument.is_none() {
                self.step.effects.push(Effect::Lifetime {
                    object,
                    starts: new < old,
                });
            }
        }
        if new > old {
            self.state
                .forget(&mut self.body.graph, FIRST_SLOT..slot_position(new));
        }
    }

    /// Cuts an access at the ends of the objects. Gives the bits of each part, and whether it is a slot.
    fn parts_of_frame(
        &mut self,
        offset: i64,
        width: u32,
        align: u64,
        stored: Option<Node>,
    ) -> Vec<(std::ops::Range<u32>, bool)> {
        let end = offset + i64::from(width / 8);
        let realignment = self.body.graph.realignment;
        let is_in_gap = realignment.is_some_and(|(unaligned, _)| {
            offset < unaligned
                && end > REALIGNED
                && (self.stack_pointer <= REALIGNED || offset < REALIGNED / 2)
        });
        let known_align = realignment
            .filter(|_| offset < REALIGNED)
            .map_or(16, |(_, align)| align);
        if is_in_gap {
            self.refuse("an access across the padding of a realigned frame");
        }
        let is_aligned = self
            .body
            .graph
            .truth(align <= known_align && offset.rem_euclid(align as i64) == 0);
        self.check(is_aligned, MISALIGNED);
        self.findings
            .slots
            .push((offset, (width / 8).into(), stored));
        let objects = &self.body.objects;
        let ends = objects.iter().flat_map(|it| [it.offset, it.offsets().end]);
        let cuts = BTreeSet::from_iter(
            ends.filter(|it| (offset..end).contains(it))
                .chain([offset, end]),
        );
        let bit = |at: i64| 8 * (at - offset) as u32;
        let part = |(start, end): (&i64, &i64)| {
            (
                bit(*start)..bit(*end),
                !objects.iter().any(|it| it.offsets().contains(start)),
            )
        };
        cuts.iter().zip(cuts.iter().skip(1)).map(part).collect()
    }

    /// The `bits` of the load at `address`, in pieces of at most 64.
    fn load_from_memory(&mut self, address: Node, bits: std::ops::Range<u32>, align: u64) -> Node {
        let whole = (self.block, self.steps.len(), self.loads_in_step);
        let mut cuts = BTreeSet::from_iter(bits.clone().step_by(64).chain([bits.end]));
        cuts.extend(
            self.plan
                .load_cuts
                .get(&whole)
                .into_iter()
                .flat_map(|it| it.range(bits.clone())),
        );
        let mut pieces = Vec::new();
        for (&low, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
            let graph = &mut self.body.graph;
            let address = graph.offset(address, (low / 8).into());
            let result = graph.fresh(Kind::Result, end - low);
            let align = if low == 0 { align } else { 1 };
            self.step.effects.push(Effect::Load {
                address,
                result,
                align,
                whole,
                low,
                is_table_entry: false,
            });
            self.loaded_from.insert(result, address);
            pieces.push(result);
        }
        self.body.graph.concat(&pieces)
    }

    /// A vector is stored lane by lane, as the source's is.
    fn store_to_memory(&mut self, address: Node, value: Node, align: u64) {
        let graph = &mut self.body.graph;
        let width = graph.width(value);
        let mut cuts = BTreeSet::from_iter((0..width).step_by(64).chain([width]));
        if width > 64 || graph.unextended(value) == value {
            cuts.extend(graph.boundaries(value).into_iter().filter(|it| it % 8 == 0));
        }
        for (&low, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
            let (address, value) = (
                graph.offset(address, (low / 8).into()),
                graph.slice(value, low, end - low),
            );
            self.step.effects.push(Effect::Store {
                address,
                value,
                align: if low == 0 { align } else { 1 },
            });
        }
    }

    /// What a load gives from a constant, from the global offset table, or from the thread's header.
    fn constant_load(&mut self, address: Node, width: u32, align: u64) -> Option<Node> {
        let (object, graph) = (self.input.object, &mut self.body.graph);
        let is_x86_word = object.processor == Processor::X86_64 && width == 64;
        let is_thread =
            |graph: &Graph, node: Node| graph.kind(node) == Kind::ThreadPointer && is_x86_word;
        if is_thread(graph, address) {
            return Some(address);
        } else if graph
            .with_constant(Op::Add, address)
            .is_some_and(|(base, offset)| is_thread(graph, base) && offset == CANARY_OFFSET)
        {
            return Some(self.canary);
        }
        let place = graph.place(address)?;
        let from_thread = |graph: &mut Graph, place: Place| {
            let operands = [
                graph.leaf(Kind::Address(place)),
                graph.leaf(Kind::ThreadPointer),
            ];
            graph.apply(Op::Sub, &operands)
        };
        match (place.base, place.offset, width) {
            (Base::Slot(Slot::Address, at), 0, 64) => {
                return Some(graph.leaf(Kind::Address(object.place_of_symbol(at, 0))));
            }
            (Base::Slot(Slot::ThreadOffset, at), 0, 64) => {
                return Some(from_thread(graph, object.place_of_symbol(at, 0)));
            }
            (Base::Slot(Slot::Descriptor, at), 0, 64) => {
                return Some(graph.leaf(Kind::Resolver(at)));
            }
            (Base::Symbol(at), 0, 64) if object.symbols[at].name == "__stack_chk_guard" => {
                return Some(self.canary);
            }
            _ => {}
        }
        let start = object
            .constant_at(place, (width / 8).into())
            .filter(|it| object.alignment_at(*it) >= align)?;
        // The linker keeps only the entries of such a section together.
        let section = object.section_at(start)?;
        let is_in_entry = |size: u64| {
            section.has_strings || (start - section.address) % size + u64::from(width / 8) <= size
        };
        let mut parts = Vec::new();
        for element in object
            .contents(start..start + u64::from(width / 8))
            .filter(|_| section.entry_size.is_none_or(is_in_entry))?
        {
            match element {
                Element::Bytes(bytes) => {
                    parts.extend(bytes.iter().map(|it| graph.constant(8, (*it).into())))
                }
                Element::Zeros(count) => parts.push(graph.constant(8 * count as u32, 0)),
                Element::Pointer(place) => parts.push(graph.leaf(Kind::Address(place))),
                Element::Relocated(_, it)
                    if (it.form, it.via) == (Form::Absolute(8), Via::ThreadOffset) =>
                {
                    parts.push(from_thread(graph, object.place_of(it, 0)))
                }
                Element::Relocated(..) => return None,
            }
        }
        Some(graph.concat(&parts))
    }
}
