//! How a function uses its frame, as evidence for where its stack objects lie.

use super::body::{Body, Effect, StackObject};
use super::demand::Demand;
use super::round::Findings;
use crate::frontend::machine::graph::REALIGNED;
use crate::frontend::machine::object::Object;
use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Default)]
pub struct FrameUse {
    /// The offsets whose addresses are used as values.
    pub taken: BTreeSet<i64>,
    /// Those whose addresses are only stored to the frame, which may be into an object.
    pub stored: BTreeSet<i64>,
    /// The calls that are given such an address, in the order of their own addresses.
    pub passed: Vec<Passed>,
    /// The offset and the size of each direct access.
    pub accesses: BTreeSet<(i64, u64)>,
    /// The parts of the frame that may hold objects: all but the saved registers and the return address.
    pub free: Vec<Range<i64>>,
    /// The stack pointer at each call.
    pub at_calls: BTreeSet<i64>,
    realigned_to: u64,
}

pub struct Passed {
    /// Empty for a call through a pointer, and `memcpy` for any copy or fill.
    pub callee: String,
    pub lane: usize,
    pub offset: i64,
    pub line: Option<String>,
}

/// The alignment of an offset in the frame.
pub fn alignment(offset: i64, realigned_to: u64) -> u64 {
    1 << (offset as u64 | if offset < REALIGNED { realigned_to } else { 16 }).trailing_zeros()
}

impl FrameUse {
    pub fn of(body: &mut Body, findings: &Findings, object: &Object) -> FrameUse {
        let demand = Demand::of(body, true);
        let graph = &body.graph;
        let (unaligned, realigned_to) = graph.realignment.unwrap_or((REALIGNED, 16));
        let mut usage = FrameUse {
            realigned_to,
            ..FrameUse::default()
        };
        let is_argument = |offset: &i64| {
            body.objects
                .iter()
                .any(|it| (it.offset..=it.offsets().end).contains(offset))
        };
        usage.taken = demand
            .live
            .iter()
            .filter_map(|it| graph.frame_offset(*it))
            .filter(|it| !is_argument(it))
            .collect();
        let mut saved = BTreeSet::from([(-object.processor.pushed_by_call(), 1 << 20)]);
        for &(offset, size, stored) in &findings.slots {
            let pieces = stored.map(|it| graph.pieces(it)).unwrap_or_default();
            usage
                .stored
                .extend(pieces.iter().filter_map(|it| graph.frame_offset(*it)));
            if pieces.iter().any(|it| findings.preserved.contains(it)) {
                saved.insert((offset, size));
            } else {
                usage.accesses.insert((offset, size));
            }
        }
        if graph.realignment.is_some() {
            saved.insert((REALIGNED, (unaligned - REALIGNED) as u64));
        }
        let mut start = findings.lowest_stack_pointer - object.processor.red_zone();
        for (offset, size) in saved {
            usage.free.extend((start < offset).then_some(start..offset));
            start = start.max(offset + size as i64);
        }
        let mut steps = Vec::from_iter(body.blocks.iter().flat_map(|it| &it.steps));
        steps.sort_by_key(|it| it.instruction.as_ref().map(|it| it.address));
        for step in steps {
            let line = step
                .instruction
                .as_ref()
                .and_then(|it| object.line_at(it.address));
            for effect in &step.effects {
                let (callee, lanes) = match effect {
                    Effect::Call(call) => {
                        usage.at_calls.insert(call.stack_pointer);
                        (
                            call.callee.as_deref().unwrap_or_default(),
                            Vec::from_iter(call.arguments.iter().map(|it| it.first().copied())),
                        )
                    }
                    Effect::Transfer(_, operands) => ("memcpy", operands.map(Some).into()),
                    _ => continue,
                };
                for (lane, value) in lanes.into_iter().enumerate() {
                    let offset = value.and_then(|it| graph.frame_offset(it));
                    usage.passed.extend(offset.map(|offset| Passed {
                        callee: callee.into(),
                        lane,
                        offset,
                        line: line.cloned(),
                    }));
                }
            }
        }
        usage
    }

    pub fn alignment(&self, offset: i64) -> u64 {
        alignment(offset, self.realigned_to)
    }

    pub fn has_room(&self, offsets: &Range<i64>) -> bool {
        self.free
            .iter()
            .any(|it| it.start <= offsets.start && offsets.end <= it.end)
    }

    /// One object for each free part in which an address is taken. A pointer into it can then reach no
    /// slot, wherever the true objects lie.
    pub fn whole_parts(&self) -> Vec<StackObject> {
        let part = |free: &Range<i64>| {
            let lowest = *self
                .taken
                .union(&self.stored)
                .find(|it| (free.start..=free.end).contains(it))
                .filter(|_| !self.taken.is_empty())?;
            let accessed = self
                .accesses
                .iter()
                .map(|(offset, _)| *offset)
                .find(|it| free.contains(it));
            // Below the stack pointer of a call there are only the arguments of another.
            let floor = self.at_calls.range(..=lowest).next_back().copied();
            let offset = floor
                .unwrap_or(lowest.min(accessed.unwrap_or(lowest)))
                .max(free.start);
            (offset < free.end).then(|| StackObject {
                offset,
                size: (free.end - offset) as u64,
                name: None,
                argument: None,
            })
        };
        self.free.iter().filter_map(part).collect()
    }
}
