//! Calls of unknown functions: what the callee can reach, and what the call site claims.
//!
//! A call is an [event](super::events), unless it only reads and always returns. Such a call is a
//! function of its arguments and of memory, and the target may make it wherever the source does.

use super::events::{Action, Effects, Output, PureCall};
use super::memory::{Access, AccessKind, Content, Extent, Place, Pointees, Tags};
use super::values::bits_of;
use super::{Lane, Obligation, Simulator, State, Stop, Value};
use crate::ir::analysis::{Implies, implies_writable};
use crate::ir::{
    Attributes, Call, CallAttributes, CallForm, FnAttributes, Function, Side, Usage, ValueId,
};
use crate::solver::words::{Effort, NAME_WIDTH, Word};

/// How many read-only calls of the source are looked at for one of the target.
const MAX_CANDIDATES: usize = 64;

/// The attributes of the call `id`, with those that it has from the function that makes it.
fn attributes_in(function: &Function, id: ValueId) -> CallAttributes {
    let mut attributes = function.call_attributes(id, function.call_at(id));
    attributes.fn_attributes |= function.fn_attributes & FnAttributes::WILLRETURN;
    if function.unwinds_to(id).is_none() {
        attributes.fn_attributes |= function.fn_attributes & FnAttributes::NOUNWIND;
    }
    attributes
}

/// The size of what argument `at` of the call `id` passes by value.
fn byval_size(function: &Function, id: ValueId, at: usize) -> Option<u64> {
    let byval = function
        .attributes_at(id, Some(at))
        .into_iter()
        .find(|it| it.is_byval())?;
    byval.pointer.pointee.as_ref().map(|it| it.size)
}

impl Simulator<'_> {
    /// What the callee may read and write, given its attributes. Lets the arguments escape.
    fn effects_of(
        &mut self,
        id: ValueId,
        call: &Call,
        attributes: &CallAttributes,
        operands: &[Value],
    ) -> (Effects, Pointees) {
        let function = self.function();
        let has = |flags: FnAttributes| attributes.fn_attributes.contains(flags);
        let mut effects = Effects {
            may_not_return: !has(FnAttributes::WILLRETURN | FnAttributes::NOUNWIND),
            may_unwind: !has(FnAttributes::NOUNWIND),
            ends_epoch: !call.linked().is_read_only()
                && (call.linked().is_barrier() || !has(FnAttributes::NOFREE)),
            ..Effects::NONE
        };
        let mut returned = Pointees::NONE;
        for (at, argument) in call.arguments().iter().enumerate() {
            let pointees = self.pointees_of_all(&operands[at]);
            if pointees == Pointees::NONE || byval_size(function, id, at).is_some() {
                continue;
            }
            // The attributes of an argument do not cover the pointers in an aggregate.
            let usage = if function.values[*argument].ty.space().is_some() {
                attributes.usages[at]
            } else {
                Usage::empty()
            };
            let unless = |flag: Usage| {
                if usage.contains(flag) {
                    Pointees::NONE
                } else {
                    pointees
                }
            };
            effects.reads = effects.reads.union(unless(Usage::NO_READ));
            effects.writes = effects.writes.union(if call.is_volatile_store() {
                pointees
            } else {
                unless(Usage::NO_WRITE)
            });
            returned = returned.union(unless(Usage::RETURNS_NO_PROVENANCE));
            self.state.escaped |= unless(Usage::KEEPS_NO_PROVENANCE).tracked;
        }
        let mut outside = self.escaped_objects();
        if matches!(call.form, CallForm::Access { .. }) {
            // Another thread may then read what a `noalias` parameter points to.
            outside = self.widened(outside);
        }
        let reach =
            |no_other: FnAttributes, no_errno: FnAttributes| match (has(no_other), has(no_errno)) {
                (false, _) => outside,
                (true, false) => Pointees::UNNAMED,
                (true, true) => Pointees::NONE,
            };
        effects.reads = effects.reads.union(reach(
            FnAttributes::READS_NO_OTHER,
            FnAttributes::READS_NO_ERRNO,
        ));
        effects.writes = effects.writes.union(reach(
            FnAttributes::WRITES_NO_OTHER,
            FnAttributes::WRITES_NO_ERRNO,
        ));
        let fresh = match attributes.is_fresh {
            true => self.memory.objects.allocated_by(self.side, id),
            false => Pointees::NONE,
        };
        if effects.writes != Pointees::NONE || !call.linked().is_read_only() {
            effects.writes = effects.writes.union(fresh);
        }
        (
            effects,
            returned.union(if attributes.is_fresh {
                fresh
            } else {
                self.escaped_objects()
            }),
        )
    }

    /// LangRef, `initializes`: the callee writes those bytes before it reads them through that argument.
    /// If it has no other way to them, and no landing pad may see them, what they held is of no account.
    fn discard_initialised(&mut self, attributes: &CallAttributes, operands: &[Value]) {
        let may_be_caught = !attributes.fn_attributes.contains(FnAttributes::NOUNWIND)
            && self.function().personality.is_some();
        for (at, range) in attributes.initializes.iter().filter(|_| !may_be_caught) {
            let pointer = operands[*at][0];
            let pointees = self.pointees(pointer.provenance);
            let others = operands.iter().enumerate().filter(|(other, _)| other != at);
            let others = self.pointees_of_all(others.flat_map(|(_, value)| value));
            let is_exclusive = pointees.is_within(self.memory.objects.stack & !self.state.escaped)
                && pointees.tracked.is_power_of_two()
                && !pointees.overlaps(others);
            if let (true, Ok(start), Ok(size)) = (
                is_exclusive && !self.may_be_undef(pointer),
                u64::try_from(range.start),
                u64::try_from(range.end.saturating_sub(range.start)),
            ) {
                let location = Some(self.location(pointer, start, size));
                let poison = self.poison_lane(8);
                self.write(
                    Extent {
                        location,
                        ..pointees.into()
                    },
                    Content::Repeated(poison),
                );
            }
        }
    }

    pub(super) fn call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        let function = self.function();
        let callee = call.linked();
        let mut attributes = attributes_in(function, id);
        // Machine code states nothing of a call. It must match one of the source, of which this much is known.
        if self.is_lifted() && self.side == Side::Target {
            attributes = CallAttributes {
                initializes: Default::default(),
                is_fresh: false,
                ..callee.facts.clone()
            };
        }
        if attributes.fn_attributes.contains(FnAttributes::CONVERGENT) && self.pair.has_cycle() {
            return Err(Stop::Unsupported("a `convergent` call and a loop"));
        }
        let operands = &operands[..call.compared().len()];
        if callee.is_indirect {
            self.require_defined(operands[operands.len() - 1][0])?;
        }
        let mut has_byval = false;
        for (at, operand) in operands.iter().enumerate().take(call.arguments().len()) {
            if let Some(size) = byval_size(function, id, at) {
                let pointer = self.require_defined(operand[0])?;
                let location = self.location(pointer, 0, size);
                let aligns = function
                    .attributes_at(id, Some(at))
                    .into_iter()
                    .map(|it| it.pointer.align);
                self.access_bytes(&Access::new(
                    location,
                    AccessKind::Read,
                    aligns.max().unwrap_or(1),
                    Tags::NONE,
                ))?;
                has_byval = true;
            }
        }
        self.discard_initialised(&attributes, operands);
        let escaped = self.state.escaped;
        let (effects, returned) = self.effects_of(id, call, &attributes, operands);
        let mut outputs = Vec::new();
        for ty in function.values[id].ty.scalars() {
            outputs.push(Output {
                width: bits_of(ty)?,
                pointees: ty.space().map(|_| returned),
            });
        }
        let always_returns = callee
            .facts
            .fn_attributes
            .contains(FnAttributes::WILLRETURN | FnAttributes::NOUNWIND);
        let mut result =
            if callee.is_read_only() && always_returns && !has_byval && !attributes.is_fresh {
                self.pure_call(id, operands, &outputs, effects.reads)?
            } else {
                if self.is_following() {
                    // What escapes is what the source lets escape.
                    self.state.escaped = escaped;
                }
                self.event(Action::Call(callee.number), operands, &outputs, effects)?
            };
        if attributes.fn_attributes.contains(FnAttributes::NORETURN) && !self.events.has_ended {
            self.undefined_unless(Obligation::CallAttributes, Word::FALSE)?;
            self.events.has_ended = true;
        } else if let Some(at) = attributes
            .returns
            .filter(|at| function.values[call.operands[*at]].ty == function.values[id].ty)
        {
            result.clone_from(&operands[at]);
        }
        self.apply_fast_math_flags(id, call.flags, result)
    }

    /// Requires that the call that is running refines the source's call `src`, which was made in
    /// `state` with `operands`.
    pub(super) fn require_same_call(
        &mut self,
        src: ValueId,
        state: &State,
        operands: [&[Value]; 2],
        reach: Pointees,
    ) -> Result<(), Stop> {
        let [source, target] = self.pair.functions();
        let tgt = self.current.expect("a call is an instruction");
        let ids = [src, tgt];
        let calls = [source.call_at(src), target.call_at(tgt)];
        let [known, claimed] = [attributes_in(source, src), attributes_in(target, tgt)];
        let added = claimed.fn_attributes.beyond(known.fn_attributes) - FnAttributes::NORETURN;
        let may_unwind = !known.fn_attributes.contains(FnAttributes::NOUNWIND);
        let mut is_implied = known.implies(&claimed)
            && added.is_empty()
            && (!may_unwind || source.catches(src) == target.catches(tgt))
            && calls[0].operands.len() == calls[1].operands.len()
            && source.values[src].ty.lanes() == target.values[tgt].ty.lanes()
            && calls[0].site.result.is_passed_like(&calls[1].site.result)
            && (source.mismatches_callee(calls[0]) || !target.mismatches_callee(calls[1]));
        for at in 0..calls[0].arguments().len().min(calls[1].arguments().len()) {
            let [known, claimed]: [Vec<&Attributes>; 2] = Side::BOTH
                .map(|side| self.pair.functions()[side].attributes_at(ids[side], Some(at)));
            is_implied &= implies_writable(&known, &claimed) && known[0].is_passed_like(claimed[0]);
        }
        self.require_true(Obligation::CallAttributes, is_implied)?;
        let reaches_stack = reach.tracked & self.memory.objects.stack != 0;
        self.require_true(
            Obligation::Tail,
            calls[0].site.is_tail || !calls[1].site.is_tail || !reaches_stack,
        )?;
        // Even a callee that accesses nothing can compare addresses.
        let passed = self.pointees_of_all(operands[1].iter().flatten());
        self.require_alive_as_in(
            &state.alive,
            reach.union(passed).tracked & !self.memory.objects.private,
        )?;
        for (at, (src_value, tgt_value)) in operands[0].iter().zip(operands[1]).enumerate() {
            let size = (at < calls[0].arguments().len())
                .then(|| byval_size(source, src, at))
                .flatten();
            match size {
                Some(size) => {
                    let places = [(src_value[0], state), (tgt_value[0], &self.state.clone())].map(
                        |(pointer, state)| {
                            let location = self.location(pointer, 0, size);
                            let extent = self.extent_of(location);
                            Place {
                                version: state.memory
                                    [self.memory.objects.region_of(extent.pointees)],
                                extent,
                            }
                        },
                    );
                    self.require_same_bytes(places)?;
                }
                None => {
                    self.require_refined_value(src_value, tgt_value)?;
                    let is_pointer = target.values[calls[1].operands[at]].ty.space().is_some();
                    let usage = known.usages.get(at).filter(|_| is_pointer);
                    let captured = Usage::KEEPS_NOTHING - usage.copied().unwrap_or_default();
                    self.require_same_capture(src_value, tgt_value, captured)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn require_refined_value(&mut self, src: &[Lane], tgt: &[Lane]) -> Result<(), Stop> {
        let widths =
            |lanes: &[Lane]| Vec::from_iter(lanes.iter().map(|it| self.words.width(it.bits)));
        if widths(src) != widths(tgt) {
            return Err(Stop::Unsupported(
                "two calls of one callee with arguments of different types",
            ));
        }
        src.iter()
            .zip(tgt)
            .try_for_each(|(src, tgt)| self.require_refinement(*src, *tgt))
    }

    fn pure_call(
        &mut self,
        id: ValueId,
        operands: &[Value],
        outputs: &[Output],
        reads: Pointees,
    ) -> Result<Value, Stop> {
        let callee = self.function().call_at(id).linked();
        let mut inputs = vec![self.memory.no_object];
        inputs.extend(
            operands
                .iter()
                .flatten()
                .flat_map(|it| [it.bits, it.poison, it.provenance]),
        );
        if reads != Pointees::NONE {
            let version = self.last_change_of(self.state.memory[0], &reads.into());
            inputs.extend([self.memory.log.name(version), self.state.epoch]);
        }
        let reads_inaccessible = !callee
            .facts
            .fn_attributes
            .contains(FnAttributes::READS_NO_INACCESSIBLE);
        inputs.extend(reads_inaccessible.then_some(self.state.last_event));
        let name = format!("call{}", callee.number);
        let key = self.words.apply(&name, NAME_WIDTH, &inputs);
        let lanes = Vec::from_iter(operands.iter().flatten().copied());
        let varies = lanes.iter().any(|it| self.may_be_undef(*it));
        let mut result = Value::new();
        for (at, output) in outputs.iter().enumerate() {
            let mut part = |part: &str, width: u32| match (format!("{name}.{part}{at}"), part) {
                (name, "varying") => self.leaf_word(&name, width, &inputs),
                (name, _) => self.words.apply(&name, width, &inputs),
            };
            let (bits, provenance) = (
                part(if varies { "varying" } else { "result" }, output.width),
                part("object", NAME_WIDTH),
            );
            let poison = self.poison_from_outside(&format!("{name}.poison{at}"), &inputs);
            let mut lane = Lane {
                poison,
                reads: self.loaded_reads(bits),
                ..self.plain(bits)
            };
            if varies {
                let flag = self.words.apply("undef", 1, &[key]);
                lane.reads = self.new_leaf(bits, flag, false);
            }
            if let Some(pointees) = output.pointees {
                self.declare_escaped_pointees(provenance, pointees);
                lane.provenance = provenance;
            }
            result.push(lane);
        }
        if !self.is_following() {
            let call = PureCall {
                id,
                validity: self.here(),
                state: self.state.clone(),
                operands: operands.to_vec(),
                key,
                reads,
                result: result.clone(),
            };
            self.events.pure_calls.insert(callee.number, call);
            return Ok(result);
        }
        let candidates = self
            .events
            .pure_calls
            .get(&callee.number)
            .take(MAX_CANDIDATES);
        let (same, others): (Vec<PureCall>, _) = candidates.cloned().partition(|it| it.key == key);
        let mut is_made = Word::FALSE;
        for call in same {
            if is_made != Word::TRUE
                && self
                    .require_same_call(call.id, &call.state, [operands; 2], reads)
                    .is_ok()
            {
                let condition = self.condition_of(call.validity);
                is_made = self.words.or(is_made, condition);
            }
        }
        let attributes = self
            .function()
            .call_attributes(id, self.function().call_at(id));
        let is_speculatable = callee
            .facts
            .fn_attributes
            .contains(FnAttributes::SPECULATABLE | FnAttributes::MEMORY)
            && callee.facts.implies(&attributes);
        if is_made != Word::FALSE && self.proves(is_made, Effort::Cases) {
            return Ok(result);
        }
        for call in others {
            let reads = reads.union(call.reads);
            let relevant = Extent::from(reads);
            let mut lanes = call.operands.iter().flatten().zip(&lanes);
            if !lanes.all(|(src, tgt)| {
                self.words.width(src.bits) == self.words.width(tgt.bits)
                    && self.look_alike([src.bits, tgt.bits])
            }) {
                continue;
            }
            let mut conditions = vec![self.condition_of(call.validity)];
            conditions.extend(
                (reads != Pointees::NONE)
                    .then(|| self.words.equal(call.state.epoch, self.state.epoch)),
            );
            conditions.extend(reads_inaccessible.then(|| {
                self.words
                    .equal(call.state.last_event, self.state.last_event)
            }));
            let is_usable = self.words.all(&conditions);
            if self.proves(is_usable, Effort::Cases)
                && self.has_same_memory([call.state.memory[0], self.state.memory[0]], &relevant)
                && self
                    .require_same_call(call.id, &call.state, [&call.operands, operands], reads)
                    .is_ok()
            {
                return Ok(call.result);
            }
        }
        if !is_speculatable {
            self.require(Obligation::Event, is_made)?;
        }
        Ok(result)
    }
}
