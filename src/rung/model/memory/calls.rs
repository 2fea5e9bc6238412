//! Calls of callees that do as the world says, and the ways in which a function ends.

use super::compare::Made;
use super::heap::{Byte, Ground, Reach, Scribble};
use crate::ir::{
    Access, AccessKind, Attributes, Call, CallForm, Callee, FIRST_LOCAL, FnAttributes, Pointer,
    Space, Type, Usage, ValueId,
};
use crate::rung::evidence::{COUNT_BITS, Part, Topic};
use crate::rung::model::arms::Tuple;
use crate::rung::model::interpreter::{Ending, Halt, Interpreter, Value};
use crate::rung::model::sets::Set;
use dashu_int::UBig;
use std::{collections::BTreeSet, hash::BuildHasher};

/// The pointers among the members of a value.
pub fn pointers(ty: &Type, set: &Set) -> Vec<Pointer> {
    let lanes = ty
        .scalars()
        .into_iter()
        .enumerate()
        .filter_map(|(at, own)| Some((at, own.space()?)));
    lanes
        .flat_map(|(at, space)| {
            set.lanes_at(at..at + 1)
                .members()
                .filter_map(|own| Some(Pointer::of(own[0].as_ref()?, space)))
                .collect::<Vec<_>>()
        })
        .collect()
}

impl Interpreter<'_> {
    fn reach(&mut self, callee: &Callee, given: &[(usize, Pointer)], writes: bool) -> Reach {
        let (fn_attributes, escaped) = (callee.facts.fn_attributes, self.heap().escaped.clone());
        let (others, errno, usage) = match writes {
            true => (
                FnAttributes::WRITES_NO_OTHER,
                FnAttributes::WRITES_NO_ERRNO,
                Usage::NO_WRITE,
            ),
            false => (
                FnAttributes::READS_NO_OTHER,
                FnAttributes::READS_NO_ERRNO,
                Usage::NO_READ,
            ),
        };
        let arguments = given
            .iter()
            .filter(|(at, _)| !callee.facts.usages[*at].contains(usage))
            .map(|(_, own)| own.object)
            .collect();
        let (others, errno, heap) = (
            !fn_attributes.contains(others),
            !fn_attributes.contains(errno),
            self.heap(),
        );
        let is_barred = |(at, own): &&(usize, Pointer)| {
            heap.outside.pair.source.parameters[*at].is_noalias()
                && !escaped.tags.contains_key(&own.tag)
                && (others || errno)
        };
        let fresh = heap
            .effects
            .fresh
            .iter()
            .map(|(block, _)| *block)
            .filter(|_| others || errno);
        let barred: BTreeSet<u32> = heap
            .parameters
            .iter()
            .filter(is_barred)
            .map(|(_, own)| own.object)
            .chain(fresh)
            .collect();
        Reach {
            others,
            errno,
            arguments,
            escaped,
            barred,
        }
    }

    /// The script reads and writes all that it can, which may be more than the source has promised that it does.
    fn breaks_promise(&mut self, id: ValueId, call: &Call, given: &[(usize, Pointer)]) -> bool {
        let (function, callee) = (self.function, call.linked());
        let (facts, is_access) = (&callee.facts, matches!(call.form, CallForm::Access { .. }));
        let own = function.fn_attributes
            & (FnAttributes::MEMORY
                - FnAttributes::READS_NO_ARGUMENT
                - FnAttributes::WRITES_NO_ARGUMENT);
        let mut breaks = !facts.fn_attributes.contains(own)
            || !is_access && !facts.include(&function.claims(id, call));
        // Nor does it keep to the types and the scopes that the call has.
        breaks |= !is_access && call.site.aliasing.is_some();
        let heap = self.heap.as_ref();
        let usage_of_tag = |tag: &u32| {
            function
                .parameters
                .get(*tag as usize - 1)
                .map_or(Usage::empty(), |own| own.attributes.pointer.usage)
        };
        breaks |= !facts.fn_attributes.contains(FnAttributes::WRITES_NO_OTHER)
            && heap
                .iter()
                .flat_map(|own| own.escaped.tags.keys())
                .any(|tag| usage_of_tag(tag).contains(Usage::NO_WRITE));
        for (at, pointer) in given {
            // The script knows no pointer that may only be read through, or that is kept only by being returned.
            let kept =
                facts.usages[*at] & (Usage::KEEPS_NO_PROVENANCE | Usage::RETURNS_NO_PROVENANCE);
            breaks |= kept.intersects(Usage::KEEPS_NO_PROVENANCE)
                && kept != Usage::KEEPS_NO_PROVENANCE | Usage::RETURNS_NO_PROVENANCE
                && (pointer.object >= FIRST_LOCAL
                    || self.usage_of(*pointer).contains(Usage::NOALIAS));
            breaks |= call.is_volatile_store()
                && (self.usage_of(*pointer).contains(Usage::NO_WRITE)
                    || self.is_forbidden(*pointer, true));
            let restricted =
                self.usage_of(*pointer) & (Usage::CAPTURES_NONE | Usage::NO_READ | Usage::NO_WRITE);
            breaks |= !facts.usages[*at].contains(restricted)
                || !self.is_to_be_initialised(*pointer).is_empty();
            breaks |= [(false, Usage::NO_READ), (true, Usage::NO_WRITE)]
                .into_iter()
                .any(|(writes, usage)| {
                    !facts.usages[*at].contains(usage) && self.is_forbidden(*pointer, writes)
                });
        }
        breaks
    }

    pub(in crate::rung::model) fn unknown_call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let (function, callee) = (self.function, call.linked());
        let (declared, mut operands) =
            (function.called(call).map(|(_, own)| own), operands.to_vec());
        for (at, attributes) in declared.iter().flat_map(|own| &own.parameters).enumerate() {
            let ty = &function.values[call.operands[at]].ty;
            let passed = self.constrain(operands[at].clone(), ty, attributes)?;
            // The call's own check is made again only if there may be new poison that none has met.
            let is_changed = !attributes.constrain_nothing() && !attributes.noundef;
            operands[at] = self.constrain(
                passed,
                ty,
                &Attributes::definedness(is_changed.then(|| &call.site.arguments[at])),
            )?;
        }
        if let Some((id, value)) = call
            .operands
            .iter()
            .zip(&operands)
            .next_back()
            .filter(|_| function.may_call_null(call))
        {
            let pointer = self.address(*id, value)?;
            if pointer.address == 0 && !function.platform.has_valid_null(self.space_of(*id)) {
                return Err(self.undefined("the callee is null", &[]));
            }
            // It may be a function that is also called by its name, or no function at all.
            let is_known = pointer.object >= FIRST_LOCAL
                || self.heap().outside.objects.global(pointer.object).is_some();
            if callee.is_indirect && is_known {
                self.doubt();
            }
        }
        operands.truncate(call.compared().len());
        let given = call.arguments().iter().zip(&operands).enumerate();
        let given = given.flat_map(|(at, (id, own))| {
            pointers(&function.values[*id].ty, &own.set)
                .into_iter()
                .map(move |own| (at, own))
        });
        let given: Vec<(usize, Pointer)> = given.collect();
        self.whole &= operands.iter().all(|own| own.whole);
        // The script cannot write through poison, as it does through what the other function passes in its place.
        let is_poison_pointer = |at: usize| {
            function.values[call.operands[at]].ty.space().is_some()
                && given.iter().all(|(own, _)| *own != at)
        };
        let is_confined = callee
            .facts
            .fn_attributes
            .intersects(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER);
        let misses = is_confined && (0..call.arguments().len()).any(is_poison_pointer);
        if let Some(cause) = self.broken_by_callee(id, call, &given) {
            return Err(self.undefined(cause, &[]));
        }
        let is_atomic = matches!(
            call.form,
            CallForm::Access {
                kind: AccessKind::Synchronising,
                ..
            }
        );
        let is_plain_atomic = is_atomic && self.is_on_shared_memory(call, &given);
        self.heap().effects.has_atomic |= is_plain_atomic;
        // Nor is it sure to write what the callee promises to initialise.
        if callee.is_known_to_llvm && !is_plain_atomic
            || misses
            || !callee.facts.initializes.is_empty()
            || self.breaks_promise(id, call, &given)
        {
            self.doubt();
        }
        let is_member =
            |(at, _): &&(usize, Pointer)| function.values[call.operands[*at]].ty.space().is_none();
        given
            .iter()
            .filter(is_member)
            .for_each(|(_, own)| self.heap().escape(*own));
        let readable = self.reach(callee, &given, false).arguments;
        self.heap().escape_through_memory(&readable);
        let [reads, writes] = [false, true].map(|writes| self.reach(callee, &given, writes));
        self.heap().effects.has_barred |= !reads.barred.is_empty() || !writes.barred.is_empty();
        let captures = |(at, _): &&(usize, Pointer)| {
            !callee.facts.usages[*at]
                .contains(Usage::KEEPS_NO_PROVENANCE | Usage::RETURNS_NO_PROVENANCE)
        };
        given
            .iter()
            .filter(captures)
            .for_each(|(_, own)| self.heap().escape(*own));
        let about = if callee.is_read_only() {
            self.quiet(callee, &operands, &reads)
        } else {
            self.event(id, call, &operands, &given, [reads, writes])?
        };
        let result = self.answer(id, call, &about, &operands)?;
        declared.map_or(Ok(result.clone()), |own| {
            self.constrain(result, &function.values[id].ty, &own.result)
        })
    }

    /// Whether an atomic access is surely defined, on memory that other threads may have written anything to.
    fn is_on_shared_memory(&mut self, call: &Call, given: &[(usize, Pointer)]) -> bool {
        /// No atomic access is wider.
        const WIDEST: u64 = 16;
        let pointers = call
            .arguments()
            .iter()
            .filter(|id| self.function.values[**id].ty.space().is_some())
            .count();
        let sizes = call
            .arguments()
            .iter()
            .chain([&self.current])
            .flat_map(|id| self.function.values[*id].ty.scalars());
        let size = sizes
            .filter(|ty| ty.space().is_none())
            .map(|ty| ty.width().div_ceil(8).into())
            .max()
            .unwrap_or(WIDEST);
        pointers == given.len()
            && given.iter().all(|(_, pointer)| {
                pointer.object < FIRST_LOCAL
                    && self.fault(*pointer, Space::DEFAULT, size, true).is_none()
            })
    }

    /// What the world is asked about a call that writes nothing. A real callee gives no less for a more defined
    /// argument, which a script cannot promise.
    fn quiet(&mut self, callee: &Callee, operands: &[Value], reads: &Reach) -> Vec<UBig> {
        let lanes: Option<Vec<Vec<UBig>>> = operands
            .iter()
            .map(|own| Some(own.set.defined()?.cloned().collect()))
            .collect();
        let heap = self.heap();
        let visible = heap
            .memory
            .blocks
            .iter()
            .filter(|(own, _)| reads.includes(&heap.outside, **own));
        let mut changes = Vec::new();
        for (number, block) in visible {
            let unwritten = super::heap::Block {
                written: Default::default(),
                ..(**block).clone()
            };
            let is_new = |(address, byte): &(&u64, &Byte)| {
                unwritten.byte(&heap.outside, *number, **address, |rng| {
                    Byte::Data(rng.u8(..), 0)
                }) != **byte
            };
            changes.extend(
                block
                    .written
                    .iter()
                    .filter(is_new)
                    .map(|(address, byte)| (*number, *address, byte.clone())),
            );
            heap.effects.is_doubtful |= *number >= FIRST_LOCAL;
        }
        heap.effects.is_doubtful |= lanes.is_none()
            || changes
                .iter()
                .any(|(.., byte)| !matches!(byte, Byte::Data(_, 0)));
        let writes_there = |own: &Reach| {
            own.others && reads.others
                || reads
                    .arguments
                    .iter()
                    .any(|block| own.includes(&heap.outside, *block))
                || own
                    .arguments
                    .iter()
                    .any(|block| reads.includes(&heap.outside, *block))
        };
        let scribbles: Vec<u64> = heap
            .memory
            .scribbles
            .iter()
            .filter(|own| writes_there(&own.reach))
            .map(|own| own.event)
            .collect();
        let hidden: usize = if callee
            .facts
            .fn_attributes
            .contains(FnAttributes::READS_NO_HIDDEN)
        {
            0
        } else {
            heap.effects.hidden_writes
        };
        let call: Vec<UBig> = [callee.number.into()]
            .into_iter()
            .chain(lanes.unwrap_or_default().concat())
            .collect();
        let variant = heap.outside.variant(
            &call,
            rustc_hash::FxBuildHasher.hash_one((changes, scribbles, hidden)),
        );
        [&call[..1], &[variant.into()], &call[1..]].concat()
    }

    /// Notes the event, lets it write, and returns what the world is asked about it.
    fn event(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
        given: &[(usize, Pointer)],
        [reads, writes]: [Reach; 2],
    ) -> Result<Vec<UBig>, Halt> {
        let (function, callee, heap) = (self.function, call.linked(), self.heap());
        let count = heap.counts.entry(callee.number).or_default();
        let event = u64::from(callee.number) << COUNT_BITS | *count;
        *count += 1;
        (*count >> COUNT_BITS == 0)
            .then_some(())
            .ok_or_else(super::cut)?;
        let is_copied = |at: usize| call.site.arguments[at].is_copied();
        let passed = given
            .iter()
            .filter(|(at, _)| !is_copied(*at))
            .map(|(_, own)| own.object);
        let is_used =
            |own: &u32| reads.includes(&heap.outside, *own) || writes.includes(&heap.outside, *own);
        let uses_stack = passed
            .chain(heap.escaped.blocks.iter().copied())
            .filter(is_used)
            .any(|own| {
                own >= FIRST_LOCAL && heap.block(own).is_on_stack() && heap.block(own).is_alive
            });
        // What the function uses through a `noalias` parameter, a callee may use only through that same parameter.
        let is_exclusive = |(at, own): &&(usize, Pointer)| {
            let intrudes = |(reach, forbidden): (&Reach, Usage)| {
                let lends = |(at, other): &(usize, Pointer)| {
                    other.tag == own.tag && !callee.facts.usages[*at].contains(forbidden)
                };
                let is_lent = reach.escaped.tags.contains_key(&own.tag) || given.iter().any(lends);
                reach.includes(&heap.outside, own.object) && !is_lent
            };
            function.parameters[*at].is_noalias()
                && [(&reads, Usage::NO_READ), (&writes, Usage::NO_WRITE)]
                    .into_iter()
                    .any(intrudes)
        };
        let exclusive: Vec<u32> = heap
            .parameters
            .iter()
            .filter(is_exclusive)
            .map(|(_, own)| own.tag)
            .collect();
        heap.effects.is_doubtful |= call.site.is_tail && uses_stack && heap.side == 0;
        heap.effects.sees_address |= call.site.is_tail && uses_stack;
        if let (
            CallForm::Access {
                kind: AccessKind::VolatileLoad,
                ..
            },
            Some((_, from)),
        ) = (&call.form, given.last())
        {
            heap.volatile
                .push((*from, Access::default().pieces(&function.values[id].ty).1));
        }
        heap.effects.exclusive.extend(exclusive);
        heap.effects.hidden_writes += usize::from(
            !callee
                .facts
                .fn_attributes
                .contains(FnAttributes::WRITES_NO_HIDDEN),
        );
        let arguments = call
            .compared()
            .iter()
            .zip(operands)
            .map(|(id, own)| (function.values[*id].ty.clone(), own.set.clone()))
            .collect();
        let (is_access, catches) = (
            matches!(call.form, CallForm::Access { .. }),
            function.catches(id),
        );
        let misuses_stack = call.site.is_tail && uses_stack;
        heap.effects.events.push(Made {
            event,
            callee: callee.clone(),
            arguments,
            memory: heap.memory.clone(),
            barred: &reads.barred | &writes.barred,
            reads,
            misuses_stack,
            is_access,
            catches,
            outcome: None,
        });
        // The world is one for both runs, so only the source's promises say what a callee cannot free.
        let source = &heap.outside.pair.source;
        let is_spared = |(at, pointer): &&(usize, Pointer)| {
            let own = &source.parameters[*at].attributes.pointer;
            own.is_dereferenceable()
                || own.dereferenceable_or_null > 0 && pointer.address != 0
                || own.usage.contains(Usage::NOFREE)
        };
        let may_free =
            !(callee.facts.fn_attributes | source.fn_attributes).contains(FnAttributes::NOFREE);
        let spares = may_free.then(|| {
            heap.parameters
                .iter()
                .filter(is_spared)
                .map(|(_, own)| own.object)
                .collect()
        });
        let abstains = Topic::Answer(Part::Abstains);
        if !callee.writes_without_reading() || !heap.outside.happens(abstains, &[event], Some(3)) {
            heap.scribble(Scribble {
                event,
                reach: writes,
                escaped_after: heap.escaped.clone(),
                spares,
            });
        }
        // Each event keeps its own copy of memory.
        self.work(self.heap.as_ref().map_or(0, |own| {
            own.memory.blocks.len() + own.memory.scribbles.len()
        }))?;
        if let Some((_, to)) = given.last().filter(|_| call.is_volatile_store()) {
            self.store(
                *to,
                call.operands[0],
                &operands[0],
                &function.values[call.operands[0]].ty,
                &Access::aligned(1),
            )?;
        }
        Ok(vec![event.into()])
    }

    fn answer(
        &mut self,
        id: ValueId,
        call: &Call,
        about: &[UBig],
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let (function, callee, outside) =
            (self.function, call.linked(), self.heap().outside.clone());
        let (facts, fn_attributes) = (&callee.facts, function.claims(id, call).fn_attributes);
        let happens = |part: Part, once_in: u8| {
            outside
                .ask(Topic::Answer(part), about.to_vec(), |rng| {
                    let may_be_forced = matches!(part, Part::Stops | Part::Unwinds);
                    (if may_be_forced {
                        outside.mishap(once_in, rng)
                    } else {
                        outside.is_unlucky(once_in, rng) && once_in < u8::MAX
                    })
                    .into()
                })
                .is_one()
        };
        let escaped = self.heap().escaped.clone();
        let lane = |part: Part, ty: &Type| {
            let bits = outside.ask(Topic::Answer(part), about.to_vec(), |rng| {
                outside.invent(ty, rng)
            });
            ty.space().map_or(bits.clone(), |space| {
                escaped.admit(Pointer::of(&bits, space)).lane(space)
            })
        };
        if callee.is_read_only()
            && !facts.fn_attributes.contains(FnAttributes::SPECULATABLE)
            && happens(Part::Undefined, u8::MAX)
        {
            return Err(self.undefined("the callee is undefined on these arguments", &[]));
        }
        if !facts.fn_attributes.contains(FnAttributes::NOUNWIND)
            && happens(
                Part::Unwinds,
                if function.personality.is_some() {
                    4
                } else {
                    32
                },
            )
        {
            let pointer = Type::Pointer(
                function
                    .values
                    .iter()
                    .find_map(|own| {
                        own.ty
                            .scalars()
                            .iter()
                            .find_map(|own| own.space().filter(|own| own.number == 0))
                    })
                    .unwrap_or(Space::DEFAULT),
            );
            let thrown = Set::One(
                [
                    lane(Part::Thrown(0), &pointer),
                    lane(Part::Thrown(1), &Type::Int(32)),
                ]
                .into_iter()
                .map(Some)
                .collect(),
            );
            self.note_outcome(callee, Ending::Unwinds(thrown.clone()));
            return match function.unwinds_to(id) {
                _ if fn_attributes.contains(FnAttributes::NOUNWIND) => {
                    Err(self.undefined("nounwind: the callee unwinds", &[]))
                }
                Some(_) if !function.may_skip_pad(id) || !happens(Part::Uncaught, 4) => {
                    Err(Halt::Lands(thrown))
                }
                _ => Err(self.unwind(thrown)),
            };
        }
        if !facts.fn_attributes.contains(FnAttributes::WILLRETURN)
            && (facts.fn_attributes.contains(FnAttributes::NORETURN) || happens(Part::Stops, 32))
        {
            self.note_outcome(callee, Ending::Stops);
            let is_promised =
                (fn_attributes | function.fn_attributes).contains(FnAttributes::WILLRETURN);
            return Err(if is_promised {
                self.undefined("willreturn: the callee does not return", &[])
            } else {
                Halt::Ended(Ending::Stops)
            });
        }
        if fn_attributes.contains(FnAttributes::NORETURN) {
            return Err(self.undefined("noreturn: the callee returns", &[]));
        }
        let ty = &function.values[id].ty;
        let lanes: Tuple = ty
            .scalars()
            .into_iter()
            .zip(0..)
            .map(|(ty, at)| (!happens(Part::Poison(at), 48)).then(|| lane(Part::Lane(at), ty)))
            .collect();
        let returned = facts
            .returns
            .filter(|at| function.values[call.operands[*at]].ty.lanes() == ty.lanes())
            .map(|at| &operands[at]);
        let is_undef = ty.is_scalar()
            && ty.space().is_none()
            && outside.is_undef(Topic::Answer(Part::Lane(0)), || about.to_vec());
        let result = match (returned, &lanes[..]) {
            (Some(argument), _) => argument.clone(),
            (None, [Some(bits)]) if is_undef => {
                let low = ty.width().min(u8::BITS) as usize;
                let members = (0..1u16 << low).map(|byte| {
                    [Some(bits >> low << low | UBig::from(byte))]
                        .into_iter()
                        .collect()
                });
                Value {
                    set: Set::of(members.collect()),
                    whole: true,
                }
            }
            _ => Value {
                set: Set::One(lanes),
                whole: true,
            },
        };
        self.note_outcome(callee, Ending::Returns(result.set.clone()));
        if facts.is_fresh {
            self.heap().effects.fresh.extend(
                pointers(ty, &result.set)
                    .into_iter()
                    .map(|own| (own.object, about.to_vec()))
                    .filter(|(block, _)| *block != 0),
            );
        }
        Ok(result)
    }

    fn note_outcome(&mut self, callee: &Callee, ending: Ending) {
        if let Some(event) = self
            .heap()
            .effects
            .events
            .last_mut()
            .filter(|_| !callee.is_read_only())
        {
            event.outcome = Some(ending);
        }
    }

    pub(in crate::rung::model) fn unwind(&mut self, thrown: Set) -> Halt {
        if self.function.fn_attributes.contains(FnAttributes::NOUNWIND) {
            self.undefined("nounwind: the function unwinds", &[])
        } else if let Err(halt) = self.leave_memory(Usage::DEAD_ON_UNWIND) {
            halt
        } else {
            let pointers = thrown
                .members()
                .filter_map(|own| Some(Pointer::of(own[0].as_ref()?, Space::DEFAULT).object));
            self.heap().effects.returned.extend(pointers);
            Halt::Ended(Ending::Unwinds(thrown))
        }
    }

    /// Holds a result to what the function promises of its pointers, and leaves undef what it has not initialised.
    pub(in crate::rung::model) fn give_back(&mut self, result: &Set) -> Result<(), Halt> {
        let function = self.function;
        for pointer in pointers(&function.result, result) {
            let space = function.result.space().unwrap_or(Space::DEFAULT);
            let is_void = pointer.address == 0 && !function.platform.has_valid_null(space);
            // Such a null is the constant, whatever it was computed from.
            let usage = if is_void {
                Usage::empty()
            } else {
                self.usage_of(pointer)
            };
            if usage.contains(Usage::RETURNS_NO_PROVENANCE | Usage::RETURNS_NO_ADDRESS)
                && self.heap().side == 1
            {
                return Err(self.undefined("captures: the parameter is returned", &[]));
            }
            let is_claimed = function
                .result_attributes
                .pointer
                .usage
                .contains(Usage::NOALIAS)
                && pointer.object < FIRST_LOCAL
                && pointer.address != 0;
            if is_claimed && self.heap().side == 1 && self.is_known_to_caller(pointer.object) {
                return Err(self.undefined(
                    "noalias: the result points to an object that the caller can already reach",
                    &[],
                ));
            }
            if is_claimed
                || usage.intersects(Usage::RETURNS_NO_PROVENANCE | Usage::RETURNS_NO_ADDRESS)
            {
                self.doubt_source();
            }
            self.heap().effects.returned.insert(pointer.object);
        }
        for (at, own) in self.heap().parameters.clone() {
            for offset in function.parameters[at]
                .attributes
                .pointer
                .initializes
                .iter()
                .cloned()
                .flatten()
                .take(1 << 12)
            {
                let (address, heap) = (own.address.wrapping_add_signed(offset), self.heap());
                let covers = |touch: &super::heap::Touch| {
                    touch.writes
                        && touch.pointer.tag == own.tag
                        && address.wrapping_sub(touch.pointer.address) < touch.size
                };
                if !heap.touches.iter().any(covers)
                    && heap.block(own.object).ground == Ground::Entry
                {
                    heap.block_mut(own.object)
                        .written
                        .insert(address, Byte::Undef);
                    self.blame(
                        "initializes: the function returns before it has written these bytes",
                        &[],
                    );
                }
            }
        }
        self.leave_memory(Usage::DEAD_ON_RETURN)
    }

    /// What the run that has just ended did to the world.
    pub(in crate::rung::model) fn effects(&mut self, ending: &Ending) -> super::Effects {
        let (function, heap) = (self.function, self.heap());
        let (kept, returned) = (heap.escaped.tags.clone(), heap.effects.returned.clone());
        heap.escaped.blocks.extend(returned);
        heap.escape_through_memory(&BTreeSet::new());
        let mut effects = std::mem::take(&mut heap.effects);
        let dead = if matches!(ending, Ending::Unwinds(_)) {
            Usage::DEAD_ON_UNWIND
        } else {
            Usage::DEAD_ON_RETURN
        };
        for (at, own) in &heap.parameters {
            let usage = function.parameters[*at].attributes.pointer.usage;
            effects
                .dead
                .extend(usage.contains(dead).then_some(own.object));
            effects.unshared.extend(
                function.parameters[*at]
                    .attributes
                    .pointer
                    .writable
                    .then_some(own.object),
            );
            effects.is_doubtful |= heap.side == 0
                && usage.intersects(Usage::KEEPS_NO_PROVENANCE)
                && (kept.contains_key(&own.tag) || heap.escaped.tags.contains_key(&own.tag));
            effects.is_doubtful |= effects.exclusive.contains(&own.tag)
                && heap
                    .touches
                    .iter()
                    .any(|touch| touch.pointer.tag == own.tag);
        }
        // A fresh block is none that was known before.
        let is_known = |block: &u32| {
            heap.outside.objects.global(*block).is_some()
                || *block >= FIRST_LOCAL
                || heap.parameters.iter().any(|(_, own)| own.object == *block)
        };
        let blocks: BTreeSet<u32> = effects.fresh.iter().map(|(block, _)| *block).collect();
        effects.is_doubtful |= blocks.len() < effects.fresh.len()
            || blocks
                .iter()
                .any(|own| is_known(own) || heap.loaded.contains(own));
        effects.unshared.extend(blocks.iter().chain(&effects.dead));
        // A callee writes all that it can, and the source may have said that something there never changes.
        let is_changed = |touch: &super::heap::Touch| {
            touch.access.aliasing().is_invariant
                && heap.block(touch.pointer.object).ground != Ground::Entry
        };
        effects.is_doubtful |= heap.side == 0 && heap.touches.iter().any(is_changed);
        effects.touches.clone_from(&heap.touches);
        heap.escaped.blocks.retain(|own| {
            heap.memory
                .blocks
                .get(own)
                .is_some_and(|own| !own.is_on_stack())
        });
        let reads = Reach {
            others: true,
            errno: true,
            escaped: heap.escaped.clone(),
            ..Reach::default()
        };
        super::Effects {
            last: Some((heap.memory.clone(), reads)),
            ..effects
        }
    }
}
