//! Writes down a run with memory and calls as a script, for compiled code to repeat.
//!
//! The driver maps the caller's objects at the model's addresses. Local objects and globals are
//! *moved*: compiled code places them itself, and the driver learns where one is only when it is
//! shown a pointer into it. A run that needs more than that gets no script.

use crate::ir::machine::Prototype;
use crate::ir::{AddressSpace, Function, Pointer, Scalar, Side, Type};
use crate::rung::evidence::script::{LaneValue, Place, Script, ScriptStep};
use crate::rung::evidence::{Environment, Topic};
use crate::rung::model::memory::{
    Byte, ENTRY, EventId, Memory, ObjectId, Placement, SharedEnvironment, is_local,
};
use crate::rung::model::run::{CallEvent, Effects, Ending, Run};
use crate::rung::model::value::Set;
use dashu_int::UBig;
use std::{collections::BTreeSet, ops::Range};

/// The addresses that the driver can map.
const MAPPABLE: Range<u64> = 1 << 32..1 << 46;
const LARGEST_OBJECT: u64 = 1 << 20;

/// Its methods give `None` if compiled code cannot repeat the run.
struct Writer<'w, 'a> {
    env: &'w SharedEnvironment<'a>,
    side: Side,
    /// The answers as they were before the script was begun.
    settled: Environment,
    script: Script,
    /// The moved objects whose addresses the driver has learnt.
    located: BTreeSet<ObjectId>,
}

/// The script of a run that returns. Compiled code can find the addresses of only the first
/// `globals` of the function. It also expects the bytes that only the `opposite` run writes to be unchanged.
pub fn write(
    env: &SharedEnvironment<'_>,
    side: Side,
    globals: usize,
    input: &[Scalar],
    run: &Run,
    opposite: Option<&Effects>,
) -> Option<Script> {
    let effects = run.effects.as_deref()?;
    let stays_in_call = effects
        .events
        .last()
        .is_some_and(|it| matches!(it.outcome, Some(Ending::Stops | Ending::Unwinds(_))));
    let result = match &run.ending {
        Ending::Returns(result)
            if effects
                .events
                .iter()
                .all(|it| matches!(it.outcome, Some(Ending::Returns(_)))) =>
        {
            Some(result)
        }
        Ending::Stops | Ending::Unwinds(_) if stays_in_call && env.pair.is_machine_code() => None,
        _ => return None,
    };
    // Asking for these bytes settles them, so it comes first.
    let opposite_memories = opposite.iter().flat_map(|it| {
        it.events
            .iter()
            .map(|event| &event.memory)
            .chain([&it.final_memory])
    });
    let memories = effects
        .events
        .iter()
        .map(|it| &it.memory)
        .chain([&effects.final_memory]);
    let mut kept = Vec::from_iter(
        memories
            .zip(opposite_memories)
            .map(|(own, opposite)| kept_bytes(env, own, opposite)),
    )
    .into_iter();
    let settled = env.settled();
    // The driver cannot make an allocation fail or a callee free, and cannot set padding bits.
    let needs_control = settled.answers.iter().any(|((topic, _), answer)| {
        matches!(topic, Topic::Fails | Topic::Freed | Topic::Padding) && !answer.is_zero()
    });
    let is_inexact = effects.is_approximate || effects.has_initialising_call;
    if is_inexact || effects.depends_on_layout || env.is_inconsistent() || needs_control {
        return None;
    }
    let mut writer = Writer {
        env,
        side,
        settled,
        script: Script::new(),
        located: BTreeSet::new(),
    };
    writer.map_objects()?;
    writer.enter(globals, input)?;
    for event in &effects.events {
        writer.call(event, effects, kept.next().unwrap_or_default())?;
    }
    let Some(result) = result else {
        return Some(writer.script);
    };
    let lanes = writer.lanes(&env.pair.functions()[side].result, result);
    writer.script.push(ScriptStep::Returns(lanes));
    writer.expect_bytes(&effects.final_memory, |object| {
        effects.visible.includes(env, object) && !effects.dead.contains(&object)
    })?;
    writer.expect_kept(kept.next().unwrap_or_default(), |object| {
        effects.visible.includes(env, object)
    });
    Some(writer.script)
}

/// The object, the address and the value of a byte.
type KeptByte = (ObjectId, u64, u8);

/// The bytes outside the function's own objects that only the opposite run has written, as `own` has them.
fn kept_bytes(env: &SharedEnvironment<'_>, own: &Memory, opposite: &Memory) -> Vec<KeptByte> {
    let mut kept = Vec::new();
    for written in opposite.changed_objects().filter(|it| !is_local(it.id())) {
        let object = own.object(env, written.id());
        for address in written
            .written()
            .keys()
            .filter(|it| object.is_alive() && !object.written().contains_key(it))
        {
            kept.extend(
                object
                    .byte(env, *address, Byte::random)
                    .bits()
                    .map(|bits| (object.id(), *address, bits)),
            );
        }
    }
    kept
}

/// The script of a run of a function without memory and calls.
pub fn write_plain(function: &Function, input: &[Scalar], run: &Run) -> Option<Script> {
    let Ending::Returns(result) = &run.ending else {
        return None;
    };
    let lane = |ty: &Type, bits: Option<&UBig>| match (bits, ty.space()) {
        (Some(bits), Some(space)) => LaneValue::Pointer(Place {
            relocated_object: None,
            address: Pointer::of(bits, space).address,
        }),
        (Some(bits), None) => LaneValue::Bits(ty.width(), bits.clone()),
        (None, _) => LaneValue::Any(ty.width()),
    };
    let arguments = function
        .input_scalars()
        .into_iter()
        .zip(input)
        .map(|(ty, it)| lane(ty, it.int()));
    let results = function
        .result
        .scalars()
        .into_iter()
        .enumerate()
        .map(|(at, ty)| {
            lane(
                ty,
                result.lane_at(at).defined().and_then(|mut it| it.next()),
            )
        });
    Some(vec![
        ScriptStep::Enter(arguments.collect()),
        ScriptStep::Returns(results.collect()),
    ])
}

impl Writer<'_, '_> {
    fn is_moved(&self, object: ObjectId) -> bool {
        self.env.is_local_or_global(object)
    }

    /// Whether a byte with this provenance is part of an address that differs in compiled code.
    fn has_moved_provenance(&self, provenance: u32) -> bool {
        self.is_moved(Pointer::with_provenance(provenance, 0).object)
    }

    fn is_located(&self, object: ObjectId) -> bool {
        !self.is_moved(object) || self.located.contains(&object)
    }

    fn place(&self, object: ObjectId, address: u64) -> Place {
        Place {
            relocated_object: self.is_moved(object).then_some(object),
            address,
        }
    }

    fn map_objects(&mut self) -> Option<()> {
        for (object, Placement { range, .. }) in self.env.placements() {
            if range.is_empty() || self.is_moved(object) {
                continue;
            }
            if object == 0
                || !MAPPABLE.contains(&range.start)
                || range.end - range.start > LARGEST_OBJECT
            {
                return None;
            }
            self.script.push(ScriptStep::Map(range));
        }
        Some(())
    }

    /// Locates the globals, fills memory, and calls the function.
    fn enter(&mut self, globals: usize, input: &[Scalar]) -> Option<()> {
        let env = self.env;
        let all_globals = &env.objects.global_numbers[self.side];
        let globals = &all_globals[..globals];
        let start = |object: &ObjectId| {
            LaneValue::Pointer(
                self.place(*object, env.extent(*object, AddressSpace::DEFAULT).start),
            )
        };
        let starts = globals.iter().map(start).collect();
        self.located.extend(globals);
        self.script.push(ScriptStep::Globals(starts));
        self.put_bytes(ENTRY, |object| {
            !is_local(object) && (!env.is_global(object) || all_globals.contains(&object))
        })?;
        let types = env.pair.functions()[self.side].input_scalars();
        let ty = Type::tuple(&Vec::from_iter(types.into_iter().cloned()));
        let arguments = Set::One(input.iter().map(|lane| lane.int().cloned()).collect());
        let lanes = self.supplied_lanes(&ty, &arguments)?;
        self.script.push(ScriptStep::Enter(lanes));
        Some(())
    }

    /// The stub for the callee checks its arguments and memory, writes memory, and returns.
    fn call(&mut self, event: &CallEvent, effects: &Effects, kept: Vec<KeptByte>) -> Option<()> {
        let env = self.env;
        let function = env.pair.functions()[self.side];
        let (id, call) = function
            .calls()
            .find(|(_, call)| call.linked().number == event.callee.number)?;
        let prototype =
            Prototype::of_call(function, id, call).filter(|_| env.pair.is_machine_code());
        let arguments = event
            .arguments
            .iter()
            .flat_map(|(ty, set)| self.lanes(ty, set))
            .collect();
        self.script.push(ScriptStep::Calls(
            event.callee.name.clone(),
            arguments,
            prototype.map(Box::new),
        ));
        self.expect_bytes(&event.memory, |object| event.reads.includes(env, object))?;
        self.expect_kept(kept, |object| event.reads.includes(env, object));
        let Some(Ending::Returns(result)) = &event.outcome else {
            return Some(());
        };
        let havoc = effects.final_memory.havoc_of(event.id);
        self.put_bytes(event.id, |object| {
            havoc.is_some_and(|havoc| havoc.reach.includes(env, object))
                && event.memory.object(env, object).is_alive()
        })?;
        let result = self.supplied_lanes(&function.values[id].ty, result)?;
        self.script.push(ScriptStep::Answer(result));
        Some(())
    }

    /// The lanes of a value that the driver sees. A pointer among them locates its object.
    fn lanes(&mut self, ty: &Type, set: &Set) -> Vec<LaneValue> {
        let mut lanes = Vec::new();
        for (at, ty) in ty.scalars().into_iter().enumerate() {
            let lane = set.lane_at(at);
            let bits = lane.defined().and_then(|mut bits| bits.next());
            lanes.push(match (bits, ty.space()) {
                (Some(bits), Some(space)) => {
                    let pointer = Pointer::of(bits, space);
                    let place = self.place(pointer.object, pointer.address);
                    self.located.extend(place.relocated_object);
                    LaneValue::Pointer(place)
                }
                (Some(bits), None) => LaneValue::Bits(ty.width(), bits.clone()),
                (None, Some(space)) => LaneValue::Any(space.bits),
                (None, None) => LaneValue::Any(ty.width()),
            });
        }
        lanes
    }

    /// The lanes of a value that the driver gives the function. None may point into a moved object.
    fn supplied_lanes(&mut self, ty: &Type, set: &Set) -> Option<Vec<LaneValue>> {
        let lanes = self.lanes(ty, set);
        let is_moved = |lane: &LaneValue| matches!(lane, LaneValue::Pointer(place) if place.relocated_object.is_some());
        if lanes.iter().any(is_moved) {
            None
        } else {
            Some(lanes)
        }
    }

    /// Has the driver write each byte that the environment was asked for after `event`.
    fn put_bytes(&mut self, event: EventId, is_written: impl Fn(ObjectId) -> bool) -> Option<()> {
        for ((topic, about), answer) in &self.settled.answers {
            if *topic != Topic::Byte || about[0] != event.into() {
                continue;
            }
            let object = ObjectId::try_from(&about[1]).ok()?;
            let address = u64::try_from(&about[2]).ok()?;
            let answer = u64::try_from(answer).ok()?;
            let range = self
                .env
                .placement(object)
                .map_or(0..0, |placement| placement.range);
            if !is_written(object) || !range.contains(&address) {
                continue;
            }
            if !self.fits_declared_size(object, address - range.start)
                || self.has_moved_provenance(Byte::provenance_in_answer(answer))
                || !self.is_located(object)
            {
                return None;
            }
            self.script
                .push(ScriptStep::Put(self.place(object, address), answer as u8));
        }
        Some(())
    }

    /// A global may be larger in the model than it is declared, but it is not in compiled code.
    fn fits_declared_size(&self, object: ObjectId, offset: u64) -> bool {
        self.env
            .objects
            .global(object)
            .is_none_or(|global| offset < global.size)
    }

    fn expect_kept(&mut self, kept: Vec<KeptByte>, is_visible: impl Fn(ObjectId) -> bool) {
        for (object, address, byte) in kept {
            let start = self.env.placement(object).map_or(0, |it| it.range.start);
            if is_visible(object)
                && self.is_located(object)
                && self.fits_declared_size(object, address.wrapping_sub(start))
            {
                self.script
                    .push(ScriptStep::Holds(self.place(object, address), byte));
            }
        }
    }

    /// Has the driver check each byte that the function has written, where it can.
    fn expect_bytes(
        &mut self,
        memory: &Memory,
        is_visible: impl Fn(ObjectId) -> bool,
    ) -> Option<()> {
        for object in memory.changed_objects() {
            let id = object.id();
            let start = self
                .env
                .placement(id)
                .map_or(0, |placement| placement.range.start);
            let last_written = object.written().keys().last();
            let fits = last_written
                .is_none_or(|last| self.fits_declared_size(id, last.wrapping_sub(start)));
            let is_repeatable = match object.allocation() {
                Some(allocation) => allocation.range.end - allocation.range.start <= LARGEST_OBJECT,
                // The function cannot free what the driver has mapped.
                None => object.is_alive(),
            };
            if !fits || !is_repeatable {
                return None;
            }
            if !object.is_alive() || !is_visible(id) || !self.is_located(id) {
                continue;
            }
            for (address, byte) in object.written() {
                if let Byte::Data(bits, provenance) = *byte
                    && !self.has_moved_provenance(provenance)
                {
                    self.script
                        .push(ScriptStep::Holds(self.place(id, *address), bits));
                }
            }
        }
        Some(())
    }
}
