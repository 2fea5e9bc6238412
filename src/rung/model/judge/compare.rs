//! Whether one run of the target refines one run of the source, in a pair with memory or calls.
//!
//! The runs must make the same events in the same order. At each event and at the exit, the
//! target's values and visible memory must refine the source's. A difference that LLVM may be
//! allowed to make, or that may come from how the model matches the runs up, gives
//! [`Refinement::Unknown`] and never a violation.

use super::claims;
use super::difference::{Difference, Refinement};
use crate::ir::{FnAttributes, Pointer, Type};
use crate::rung::model::memory::{
    Byte, Memory, Object, ObjectId, Placement, Reach, SharedEnvironment, is_local,
};
use crate::rung::model::run::{CallEvent, Effects, Ending, Run};
use crate::rung::model::value::Set;
use indexmap::IndexSet;
use std::cell::Cell;
use std::collections::BTreeSet;

/// If two objects have different backings, this many bytes that neither run wrote are compared.
const UNWRITTEN_BYTES: usize = 16;

struct Comparison<'c, 'a> {
    env: &'c SharedEnvironment<'a>,
    src: &'c Effects,
    tgt: &'c Effects,
    /// Something could not be compared, which has no bearing on the rest of the runs.
    has_skipped: Cell<bool>,
}

/// `None` if the runs have no effects.
pub fn compare(env: &SharedEnvironment<'_>, src_run: &Run, tgt_run: &Run) -> Option<Refinement> {
    let src = src_run.effects.as_deref()?;
    let tgt = tgt_run.effects.as_deref()?;
    let comparison = Comparison {
        env,
        src,
        tgt,
        has_skipped: Cell::new(false),
    };
    let is_target_undefined = tgt_run.ending == Ending::Undefined;
    let refinement = if is_target_undefined {
        Refinement::Fails(Difference::Ending)
    } else {
        let events = 0..src.events.len().max(tgt.events.len());
        Refinement::all(events.map(|index| comparison.event(index)))
            .and_then(|| comparison.exit(&src_run.ending, &tgt_run.ending))
    };
    let is_artefact = if refinement == Refinement::Holds {
        let proves_nothing = |run: &Effects| run.has_excluded_objects || run.has_initialising_call;
        proves_nothing(src) || proves_nothing(tgt) || comparison.has_skipped.get()
    } else {
        comparison.exclusions_differ()
            || comparison.allocations_may_be_mismatched()
            || comparison.has_variable_at_null()
    };
    let rests_on_atomic = tgt.has_atomic || src.has_atomic && !is_target_undefined;
    let is_approximate = src.is_approximate || tgt.is_approximate || env.is_inconsistent();
    Some(if is_artefact || rests_on_atomic || is_approximate {
        Refinement::Unknown
    } else {
        refinement
    })
}

impl Comparison<'_, '_> {
    /// One real callee cannot stay away from an object in one run and use it in the other.
    fn exclusions_differ(&self) -> bool {
        let mut events = self.src.events.iter().zip(&self.tgt.events);
        events.any(|(src, tgt)| src.excluded != tgt.excluded)
    }

    /// Where null is valid the LangRef lets a global or an `alloca` lie there, but LLVM takes none
    /// to.
    fn has_variable_at_null(&self) -> bool {
        let is_global_at_null = |(object, placement): (ObjectId, Placement)| {
            placement.range.start == 0
                && self
                    .env
                    .objects
                    .global(object)
                    .is_some_and(|it| !it.may_be_null)
        };
        let mut allocations = [self.src, self.tgt]
            .into_iter()
            .flat_map(|run| run.final_memory.changed_objects())
            .filter_map(Object::allocation);
        self.env.pair.source.platform.is_null_valid
            && (self.env.placements().into_iter().any(is_global_at_null)
                || allocations.any(|it| it.range.start == 0))
    }

    /// Which allocations match is a guess. Two that were not matched may really be the same one,
    /// and then both would fail or both would succeed.
    fn allocations_may_be_mismatched(&self) -> bool {
        let src = &self.src.allocations;
        let tgt = &self.tgt.allocations;
        let only_src = src.iter().filter(|attempt| !tgt.contains(attempt));
        let only_tgt = tgt.iter().filter(|attempt| !src.contains(attempt));
        only_src
            .zip(only_tgt)
            .any(|(src, tgt)| src.fails != tgt.fails)
    }

    /// A call that only writes accessible memory, and surely returns, may have no effect at all.
    fn may_be_removed(&self, event: &CallEvent) -> bool {
        let attributes = event.callee.facts.fn_attributes;
        let count = |run: &Effects| {
            run.events
                .iter()
                .filter(|call| call.callee == event.callee)
                .count()
        };
        let removable = FnAttributes::WRITES_NO_INACCESSIBLE
            | FnAttributes::WILLRETURN
            | FnAttributes::NOUNWIND;
        // Other threads can tell how often this one makes a `convergent` call.
        attributes.contains(removable)
            && (!attributes.contains(FnAttributes::CONVERGENT)
                || count(self.src) == count(self.tgt))
    }

    fn event(&self, index: usize) -> Refinement {
        let events = [self.src.events.get(index), self.tgt.events.get(index)];
        if let [Some(src), Some(tgt)] = events {
            if src.id == tgt.id {
                return self.matched_event(index, src, tgt);
            }
            // The two may yet be calls of the same function.
            if src.callee.name == tgt.callee.name
                || src.callee.is_indirect != tgt.callee.is_indirect
            {
                return Refinement::Unknown;
            }
        }
        if events
            .into_iter()
            .flatten()
            .any(|event| self.may_be_removed(event))
        {
            Refinement::Unknown
        } else {
            Refinement::Fails(Difference::Callee { event: index })
        }
    }

    fn matched_event(&self, event: usize, src: &CallEvent, tgt: &CallEvent) -> Refinement {
        let arguments = src.arguments.iter().zip(&tgt.arguments).enumerate();
        let arguments = arguments.map(|(index, ((ty, src), (_, tgt)))| {
            self.value(ty, src, tgt, Difference::Argument { event, index })
        });
        let refinement = Refinement::all(arguments)
            .and_then(
                || match self.memory(Some(event), &src.reads, &src.memory, &tgt.memory) {
                    // A volatile or atomic access reads only a part of its object. A volatile one
                    // overwrites nothing else either, so a true difference will show again.
                    Refinement::Fails(_) if src.is_access && !src.callee.is_known_to_llvm => {
                        self.has_skipped.set(true);
                        Refinement::Holds
                    }
                    Refinement::Fails(_) if src.is_access => Refinement::Unknown,
                    // A store to a byte that the callee initialises may be dead.
                    Refinement::Fails(Difference::Byte { place, .. }) if src.initialises(place) => {
                        Refinement::Unknown
                    }
                    refinement => refinement,
                },
            )
            .and_then(|| {
                if tgt.violates_tail {
                    return Refinement::Fails(Difference::Tail { event });
                }
                // The callee sees the same in both runs, so it could only guess the address of an
                // object that has escaped in the target alone.
                let escapes_no_more = tgt
                    .reads
                    .escaped
                    .objects()
                    .is_subset(src.reads.escaped.objects());
                Refinement::unknown_unless(src.catches == tgt.catches && escapes_no_more)
            });
        // The target may have removed this call with the local object that it was given.
        if refinement != Refinement::Holds
            && self.may_be_removed(src)
            && src.reads.arguments.iter().any(|object| is_local(*object))
        {
            Refinement::Unknown
        } else {
            refinement
        }
    }

    fn exit(&self, src: &Ending, tgt: &Ending) -> Refinement {
        let is_last_outcome = |run: &Effects, ending: &Ending| {
            run.events
                .last()
                .is_some_and(|event| event.outcome.as_ref() == Some(ending))
        };
        let result = match (src, tgt) {
            (Ending::Returns(src), Ending::Returns(tgt)) => {
                self.value(&self.env.pair.source.result, src, tgt, Difference::Ending)
            }
            (Ending::Unwinds(src), Ending::Unwinds(tgt)) if src.allows(tgt) => Refinement::Holds,
            // Both pass on what one callee threw. Its provenance can then differ only because
            // different objects had escaped to that callee.
            (Ending::Unwinds(_), Ending::Unwinds(_))
                if is_last_outcome(self.src, src) && is_last_outcome(self.tgt, tgt) =>
            {
                Refinement::Unknown
            }
            // No caller is left to look at memory.
            (Ending::Stops | Ending::Traps, _) if src == tgt => return Refinement::Holds,
            _ => Refinement::Fails(Difference::Ending),
        };
        result
            .and_then(|| {
                self.memory(
                    None,
                    &self.src.visible,
                    &self.src.final_memory,
                    &self.tgt.final_memory,
                )
            })
            .and_then(|| {
                claims::first_unjustified(self.env, self.src, self.tgt)
                    .map_or(Refinement::Holds, Refinement::Fails)
            })
    }

    /// Whether the target's object may rightly stand in for a different one of the source: that
    /// one is local, or is a global of the same name, or is a constant that may have been merged.
    fn may_replace(&self, src: ObjectId, tgt: ObjectId) -> bool {
        if src == tgt {
            return false;
        }
        if is_local(src) && (tgt != 0 || self.env.pair.source.platform.is_null_valid) {
            return true;
        }
        let (Some(src), Some(tgt)) = (self.env.objects.global(src), self.env.objects.global(tgt))
        else {
            return false;
        };
        let shares_suffix = match (&src.contents, &tgt.contents) {
            (Some(src), Some(tgt)) => src.ends_with(tgt) || tgt.ends_with(src),
            _ => false,
        };
        src.name == tgt.name || src.may_be_merged && shares_suffix
    }

    /// Compares two pointers, or two bytes of pointers, whose bits are equal or not as stated.
    fn pointer(
        &self,
        src: Pointer,
        tgt: Pointer,
        has_same_bits: bool,
        difference: Difference,
    ) -> Refinement {
        if has_same_bits {
            if src.provenance() == 0
                || src.provenance() == tgt.provenance()
                || self.env.pair.is_machine_code()
            {
                return Refinement::Holds;
            }
            let is_guessed =
                self.src.guessed.contains(&src.object) || self.tgt.guessed.contains(&tgt.object);
            if tgt.object == 0 || is_guessed || src.object == tgt.object {
                return Refinement::Unknown;
            }
        }
        if self.may_replace(src.object, tgt.object) {
            Refinement::Unknown
        } else {
            Refinement::Fails(difference)
        }
    }

    fn value(&self, ty: &Type, src: &Set, tgt: &Set, difference: Difference) -> Refinement {
        if src.allows(tgt) {
            return Refinement::Holds;
        }
        // Pointers may still refine each other without being equal, so go lane by lane. That is
        // enough only if the lanes of the source vary independently.
        let lanes = ty.scalars().into_iter().enumerate();
        let lanes = lanes
            .map(|(at, ty)| self.lane(ty, &src.lane_at(at), &tgt.lane_at(at), difference.clone()));
        Refinement::all(lanes).and_then(|| {
            if src.is_independent() {
                Refinement::Holds
            } else {
                Refinement::Fails(difference)
            }
        })
    }

    fn lane(&self, ty: &Type, src: &Set, tgt: &Set, difference: Difference) -> Refinement {
        if src.allows(tgt) {
            return Refinement::Holds;
        }
        let (Some(space), Some(src_bits), Some(tgt_bits)) =
            (ty.space(), src.first_lane(), tgt.first_lane())
        else {
            return Refinement::Fails(difference);
        };
        if src.len() > 1 {
            return Refinement::Unknown;
        }
        if tgt.len() > 1 {
            return Refinement::Fails(difference);
        }
        let src = Pointer::of(&src_bits, space);
        let tgt = Pointer::of(&tgt_bits, space);
        // Where null is not a valid address, its provenance cannot matter.
        if src.address == 0
            && tgt.address == 0
            && !self.env.pair.source.platform.has_valid_null(space)
        {
            return Refinement::Holds;
        }
        self.pointer(src, tgt, src.address == tgt.address, difference)
    }

    /// Compares the objects in `reads`, before an event or at the exit.
    fn memory(
        &self,
        event: Option<usize>,
        reads: &Reach,
        src: &Memory,
        tgt: &Memory,
    ) -> Refinement {
        let changed = src.changed_objects().chain(tgt.changed_objects());
        let changed: BTreeSet<ObjectId> = changed.map(Object::id).collect();
        let is_visible = |id: &ObjectId| {
            reads.includes(self.env, *id) && (event.is_some() || !self.src.dead.contains(id))
        };
        let visible = changed.into_iter().filter(is_visible);
        Refinement::all(
            visible
                .map(|id| self.object(event, &src.object(self.env, id), &tgt.object(self.env, id))),
        )
    }

    fn object(&self, event: Option<usize>, src: &Object, tgt: &Object) -> Refinement {
        let [src_range, tgt_range] = [src, tgt].map(|object| Some(&object.allocation()?.range));
        // The target has not made this local object, or has made it differently.
        if src.is_alive() && src_range.is_some() && src_range != tgt_range {
            return Refinement::Unknown;
        }
        let pair = self.env.pair;
        match (src.is_alive(), tgt.is_alive()) {
            (true, true) => self.contents(event, src, tgt),
            (false, false) => Refinement::Holds,
            (false, true) if src.is_on_stack() => Refinement::Holds,
            // A front end that does not optimise leaves out the lifetime markers.
            (true, false)
                if src.is_on_stack()
                    && pair.source.is_unoptimised()
                    && !pair.is_of_one_module() =>
            {
                Refinement::Unknown
            }
            (is_alive_in_source, _) => Refinement::Fails(Difference::Liveness {
                event,
                object: src.id(),
                is_alive_in_source,
            }),
        }
    }

    /// Compares the bytes that either run wrote. If the backings differ then a sample of the
    /// remaining bytes may show a violation, but cannot show that there is none.
    fn contents(&self, event: Option<usize>, src: &Object, tgt: &Object) -> Refinement {
        let mut addresses: BTreeSet<u64> = src
            .written()
            .keys()
            .chain(tgt.written().keys())
            .copied()
            .collect();
        let is_same_backing = src.backing() == tgt.backing();
        if !is_same_backing {
            let range = match src.allocation() {
                Some(allocation) => allocation.range.clone(),
                None => self
                    .env
                    .placement(src.id())
                    .map_or(0..0, |placement| placement.range),
            };
            let unwritten = range.filter(|address| !addresses.contains(address));
            addresses.extend(Vec::from_iter(unwritten.take(UNWRITTEN_BYTES)));
        }
        let mut is_known = is_same_backing;
        for address in addresses {
            match self.byte_at(event, src, tgt, address) {
                Refinement::Holds => {}
                // A later byte may still differ for certain. In a local object that shows nothing,
                // since the two objects may have been paired wrongly.
                Refinement::Unknown if !is_local(src.id()) => is_known = false,
                refinement => return refinement,
            }
        }
        Refinement::unknown_unless(is_known)
    }

    fn byte_at(
        &self,
        event: Option<usize>,
        src: &Object,
        tgt: &Object,
        address: u64,
    ) -> Refinement {
        let bytes = [src, tgt].map(|object| object.byte(self.env, address, Byte::random));
        let [src_byte, tgt_byte] = &bytes;
        if src_byte == tgt_byte {
            return Refinement::Holds;
        }
        // LLVM drops a store of undef, though the byte that is left may be poison.
        if bytes == [Byte::Undef, Byte::Poison] && !tgt.written().contains_key(&address) {
            return Refinement::Unknown;
        }
        // The bytes differ only in padding, which the source may choose.
        if let Some(padding) = src.padding().get(&address)
            && let Some(tgt_bits) = tgt_byte.bits()
            && src_byte.options().iter().any(|byte| {
                byte.bits()
                    .is_some_and(|bits| bits | padding == tgt_bits | padding)
            })
        {
            return Refinement::Unknown;
        }
        // By `!tbaa.struct`, the source need not have copied this byte.
        let place = Pointer {
            object: src.id(),
            tag: 0,
            address,
        };
        let mut accesses = self.src.accesses.iter();
        if accesses.any(|record| record.access.aliasing().is_padding() && record.covers(place)) {
            return Refinement::Unknown;
        }
        self.byte(src_byte, tgt_byte, || Difference::Byte {
            event,
            place,
            bytes: bytes.clone(),
        })
    }

    /// Whether each read of `tgt` refines some read of `src`.
    fn byte(&self, src: &Byte, tgt: &Byte, difference: impl Fn() -> Difference) -> Refinement {
        let src_options = src.options();
        let src_bits: BTreeSet<u8> = src_options.iter().filter_map(|byte| byte.bits()).collect();
        let is_poison = src_options.contains(&&Byte::Poison);
        let is_any_value =
            src_options.contains(&&Byte::Undef) || src_bits.len() > usize::from(u8::MAX);
        let refines = |tgt: &Byte| {
            if is_poison || is_any_value && *tgt != Byte::Poison || src_options.contains(&tgt) {
                return Refinement::Holds;
            }
            let (Byte::Data(_, src_provenance), Byte::Data(bits, tgt_provenance)) =
                (src_options[0], tgt)
            else {
                return Refinement::Fails(difference());
            };
            let src = Pointer::with_provenance(*src_provenance, 0);
            let tgt = Pointer::with_provenance(*tgt_provenance, 0);
            self.pointer(src, tgt, src_bits.contains(bits), difference())
        };
        let tgt_options: IndexSet<&Byte> = tgt.options().into_iter().collect();
        Refinement::all(tgt_options.into_iter().map(refines))
    }
}
