//! Describes the memory and the calls of a counterexample, and where its two runs first differ.
//!
//! This file names objects and lists them. `calls` lists the calls, `contents` finds the values in
//! memory that matter, and `bounds` says how much of an object's placement matters.

mod bounds;
mod calls;
mod contents;

pub use bounds::Bound;

use super::traced::Traced;
use crate::ir::{ERRNO_OBJECT, Function, MemoryOp, Pointer, Side, Type, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::evidence::scene::{self, Content, Scene};
use crate::rung::model::explain::set_text;
use crate::rung::model::interpreter::History;
use crate::rung::model::judge::{Difference, Judge};
use crate::rung::model::memory::{
    Byte, ENTRY, Havoc, Heap, Object, ObjectId, Placement, SharedEnvironment, is_local,
};
use crate::rung::model::run::{AccessRecord, Effects, SuppliedValue};
use crate::rung::model::trace::TraceStep;
use crate::rung::model::value::Set;
use dashu_int::UBig;
use indexmap::IndexSet;
use smallvec::smallvec;
use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

/// Looks at the two runs just after they have been traced.
pub struct SceneBuilder<'s> {
    env: &'s SharedEnvironment<'s>,
    heaps: [&'s Heap<'s>; 2],
    histories: [&'s History; 2],
    effects: [&'s Effects; 2],
    traces: [&'s [TraceStep]; 2],
    /// The objects whose addresses the runs needed.
    placements: BTreeMap<ObjectId, Placement>,
    /// The caller's objects, in the order in which they were first named. They are A, B, C...
    named: RefCell<IndexSet<ObjectId>>,
    /// For an object without a placement, the address that offsets into it count from.
    origins: RefCell<BTreeMap<ObjectId, u64>>,
}

/// An argument or an instruction that one of the runs came to.
#[derive(Clone, Copy)]
struct Executed<'s> {
    side: Side,
    function: &'s Function,
    id: ValueId,
    step: &'s TraceStep,
}

impl<'s> Executed<'s> {
    fn ty(&self) -> &'s Type {
        &self.function.values[self.id].ty
    }

    fn memory_op(&self) -> Option<&'s MemoryOp> {
        self.function.values[self.id].definition.memory_op()
    }

    fn result(&self) -> Option<&'s Set> {
        Some(&self.step.value.as_ref()?.set)
    }
}

impl<'s> SceneBuilder<'s> {
    /// `None` for a pair without memory or calls.
    pub fn new(judge: &'s Judge<'s>, runs: [&'s Traced; 2]) -> Option<SceneBuilder<'s>> {
        let env = judge.env.as_deref()?;
        let [source, target] = &judge.interpreters;
        let [src_effects, tgt_effects] = runs.map(|traced| traced.run.effects.as_deref());
        Some(SceneBuilder {
            env,
            heaps: [source.heap.as_ref()?, target.heap.as_ref()?],
            histories: [&source.history, &target.history],
            effects: [src_effects?, tgt_effects?],
            traces: runs.map(|traced| &traced.steps[..]),
            placements: env.placements(),
            named: RefCell::default(),
            origins: RefCell::default(),
        })
    }

    /// Call this after all other text has been made, since it lists each object that has been
    /// named.
    pub fn build(&self, difference: Option<&Difference>) -> Scene {
        let mut at_difference = Vec::new();
        let divergence = difference
            .and_then(|difference| self.describe_difference(difference, &mut at_difference));
        let supplied = self.supplied_values(at_difference);
        let calls = self.calls(&supplied);
        Scene {
            memory: self.objects(&supplied),
            calls,
            failed_allocations: self.failed_allocations(),
            parting: divergence,
        }
    }

    fn function(&self, side: Side) -> &'s Function {
        self.heaps[side].function()
    }

    /// The steps of the source, and then those of the target.
    fn executed(&self) -> impl Iterator<Item = Executed<'s>> {
        Side::BOTH.into_iter().flat_map(move |side| {
            let function = self.function(side);
            self.traces[side].iter().filter_map(move |step| {
                Some(Executed {
                    side,
                    function,
                    id: step.value_id()?,
                    step,
                })
            })
        })
    }

    /// The accesses of both runs.
    fn accesses(&self) -> impl Iterator<Item = &'s AccessRecord> + Clone {
        self.histories
            .into_iter()
            .flat_map(|history| &history.accesses)
    }

    /// The havocs of both runs.
    fn havocs(&self) -> impl Iterator<Item = &'s Rc<Havoc>> {
        self.heaps
            .into_iter()
            .flat_map(|heap| heap.memory().havocs())
    }

    /// A local object goes by the value that allocates it, such as `%a`.
    fn local_name(&self, object: ObjectId) -> Option<String> {
        self.heaps.iter().find_map(|heap| {
            let allocation = heap.memory().allocation(object)?;
            Some(heap.function().object_name(allocation.by))
        })
    }

    fn name(&self, object: ObjectId) -> String {
        if let Some(global) = self.env.objects.global(object) {
            return format!("@{}", global.name);
        }
        if is_local(object) {
            return self
                .local_name(object)
                .unwrap_or_else(|| "an unknown local object".into());
        }
        // The object is only special if some callee may write it and no other.
        let singles_out_errno = |havoc: &Rc<Havoc>| havoc.reach.errno && !havoc.reach.other_memory;
        if object == ERRNO_OBJECT && self.havocs().any(singles_out_errno) {
            return "errno".into();
        }
        match self.named.borrow_mut().insert_full(object).0 {
            index @ ..26 => char::from(b'A' + index as u8).into(),
            index => format!("B{index}"),
        }
    }

    fn place(&self, pointer: Pointer) -> scene::Place {
        let origin = match self.placements.get(&pointer.object) {
            Some(placement) => placement.range.start,
            None => *self
                .origins
                .borrow_mut()
                .entry(pointer.object)
                .or_insert(pointer.address),
        };
        scene::Place {
            block: self.name(pointer.object),
            offset: pointer.address.wrapping_sub(origin) as i64,
        }
    }

    /// Such as `null`, `0x10` or `&A+4`.
    pub fn pointer_text(&self, pointer: Pointer) -> String {
        if pointer.address == 0 {
            return "null".into();
        }
        if pointer.object == 0 {
            return format!("{:#x}", pointer.address);
        }
        match self.place(pointer) {
            scene::Place {
                block: name,
                offset: 0,
            } => format!("&{name}"),
            scene::Place {
                block: name,
                offset,
            } => format!("&{name}{offset:+}"),
        }
    }

    fn set_text(&self, ty: &Type, set: &Set) -> String {
        set_text(ty, set, true, &|pointer| self.pointer_text(pointer))
    }

    fn typed_text(&self, ty: &Type, set: &Set) -> String {
        format!("{ty} {}", self.set_text(ty, set))
    }

    fn failed_allocations(&self) -> Vec<String> {
        let mut names = IndexSet::new();
        for executed in self.executed() {
            if let Some(MemoryOp::Allocate { .. }) = executed.memory_op()
                && let Some(mut lanes) = executed.result().and_then(Set::defined)
                && lanes.all(UBig::is_zero)
            {
                names.insert(executed.function.object_name(executed.id));
            }
        }
        names.into_iter().collect()
    }

    /// The globals that matter, and then the caller's objects that have been named.
    fn objects(&self, supplied: &[SuppliedValue]) -> Vec<scene::Object> {
        let shows_addresses = self.addresses_matter();
        // A question that no run has asked does not matter, so no answer is invented for it here.
        let answers = self.env.settled().answers;
        let describe = |object: ObjectId| {
            let range = self
                .placements
                .get(&object)
                .map(|placement| &placement.range);
            let name = self.name(object);
            let contents = supplied
                .iter()
                .filter(|supplied| supplied.event == ENTRY && supplied.from.object == object)
                .map(|supplied| Content {
                    offset: self.place(supplied.from).offset,
                    value: self.typed_text(&supplied.ty, &supplied.value),
                })
                .collect();
            let start =
                range
                    .map(|range| range.start)
                    .or(self.origins.borrow().get(&object).copied());
            let writable = answers.get(&(Topic::Writable, smallvec![object.into()]));
            scene::Object {
                name,
                size: range.map(|range| range.end.wrapping_sub(range.start)),
                address: if shows_addresses {
                    start.map(|start| format!("{start:#x}"))
                } else {
                    None
                },
                alive: Object::on_entry(self.env, object).is_alive(),
                read_only: self.env.is_constant(object) || writable.is_some_and(UBig::is_zero),
                contents,
            }
        };
        let operands = self.globals_used_as_pointers();
        let matters = |global: &ObjectId| {
            shows_addresses && operands.contains(global)
                || self
                    .accesses()
                    .any(|record| record.pointer.object == *global)
        };
        // Describing the contents of one object may name more, so this list grows as it is read.
        let named = (0..).map_while(|index| self.named.borrow().get_index(index).copied());
        let globals = self.env.objects.global_objects().filter(matters);
        globals.chain(named).map(describe).collect()
    }

    /// The globals that are operands of memory instructions. That leaves out plain callees.
    fn globals_used_as_pointers(&self) -> IndexSet<ObjectId> {
        let mut globals = IndexSet::new();
        for side in Side::BOTH {
            let values = &self.function(side).values;
            for user in values
                .iter()
                .filter(|value| value.definition.memory_op().is_some())
            {
                for operand in user.definition.operands() {
                    if let Some(MemoryOp::Global(index)) = values[operand].definition.memory_op() {
                        globals.insert(self.env.objects.global_numbers[side][*index]);
                    }
                }
            }
        }
        globals
    }

    /// `None` for a difference in the ending, which the counterexample shows anyway. If memory
    /// differs, what the environment put at that place is added to `supplied`.
    fn describe_difference(
        &self,
        difference: &Difference,
        supplied: &mut Vec<SuppliedValue>,
    ) -> Option<scene::Divergence> {
        let events = |index: usize| self.effects.map(|effects| effects.events.get(index));
        Some(match *difference {
            Difference::Callee { event } => self.different_callees(event),
            Difference::Argument { event, index } => {
                let [src, tgt] = events(event);
                let both = [src?, tgt?];
                if both[Side::Source].callee.is_indirect
                    && index + 1 == both[Side::Source].arguments.len()
                {
                    return Some(self.different_callees(event));
                }
                let [source, target] = both.map(|call| {
                    let (ty, set) = &call.arguments[index];
                    self.typed_text(ty, set)
                });
                scene::Divergence::Argument {
                    call: event,
                    argument: index,
                    source,
                    target,
                }
            }
            Difference::Tail { event } => scene::Divergence::Tail {
                call: event,
                source: events(event)[Side::Source]?.violates_tail,
                target: true,
            },
            Difference::Byte {
                event,
                place,
                ref bytes,
            } => {
                let memory = |side: Side| match event {
                    Some(index) => Some(&events(index)[side]?.memory),
                    None => Some(&self.effects[side].final_memory),
                };
                let memories = [memory(Side::Source)?, memory(Side::Target)?];
                let (start, [source, target]) = self
                    .values_around(place, memories, supplied)
                    .unwrap_or_else(|| (place, self.byte_texts(bytes)));
                let scene::Place { block, offset } = self.place(start);
                scene::Divergence::Contents {
                    call: event,
                    block,
                    offset,
                    source,
                    target,
                }
            }
            Difference::Liveness {
                event,
                object,
                is_alive_in_source,
            } => scene::Divergence::Life {
                call: event,
                block: self.name(object),
                source: is_alive_in_source,
                target: !is_alive_in_source,
            },
            Difference::Claim {
                instruction,
                place,
                cause,
                ..
            } => {
                let scene::Place { block, offset } = self.place(place);
                let target = self.function(Side::Target);
                let instruction = target.written_instruction(instruction);
                scene::Divergence::Claim {
                    block,
                    offset,
                    instruction: target.as_written().instruction_text(instruction),
                    id: Some(instruction),
                    cause: cause.to_string(),
                }
            }
            Difference::Ending => return None,
        })
    }

    /// For two bytes that no wider value explains. Provenance is shown only if the bits are equal.
    fn byte_texts(&self, bytes: &[Byte; 2]) -> [String; 2] {
        let shows_provenance = bytes[Side::Source].bits() == bytes[Side::Target].bits();
        bytes.each_ref().map(|byte| match *byte {
            Byte::Data(bits, provenance @ 1..) if shows_provenance => {
                let name = self.name(Pointer::with_provenance(provenance, 0).object);
                format!("i8 {} (of a pointer into {name})", bits as i8)
            }
            Byte::Data(bits, _) => format!("i8 {}", bits as i8),
            Byte::Poison => "i8 poison".into(),
            Byte::Undef => "i8 undef".into(),
            Byte::Varying(..) => "i8 any of several values".into(),
        })
    }
}
