//! Calls of unknown callees.
//!
//! An event is named by its callee and by how many calls of that came before it. The world's answer to it depends on
//! that name alone, which is right once the two functions' events are shown to be the same.

use super::blocks::{Property, is_number, truth};
use super::escapes::Route;
use super::log::{Change, Havoc, Reach};
use super::pointers::Pointer;
use super::seen::{Seen, View};
use super::{Count, Secret, State, Surroundings};
use crate::ir::{
    Access, ApproximationKind, Attributes, Call, CallAttributes, CallForm, Callee, Flag,
    PROVENANCE_BITS, Side,
};
use crate::ir::{FnAttributes, Space, Type, Usage, ValueId};
use crate::rung::evidence::{COUNT_BITS, Part, Topic};
use crate::rung::smt::encode::values::{Lane, Reads, Value};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use std::{ops::RangeInclusive, rc::Rc, sync::Arc};

#[derive(Clone)]
pub struct Event {
    pub at: ValueId,
    pub callee: Arc<Callee>,
    pub when: Term,
    pub name: Term,
    /// How many calls of its callee may have come before it.
    pub counts: RangeInclusive<u32>,
    /// The name of the event before it.
    pub previous: Option<Term>,
    pub arguments: Vec<(Type, Vec<Lane>)>,
    pub seen: Seen,
    pub claims: CallAttributes,
    pub catches: String,
    pub is_tail: bool,
    /// The condition that the callee can reach a block on the stack.
    pub reaches_stack: Term,
    /// How many of the function's conditions for undefined behaviour come before it.
    pub undefined_before: usize,
}

fn reach(callee: &Callee, pointers: &[(usize, Pointer)], writes: bool) -> Reach {
    let allows = |read: FnAttributes| {
        callee.facts.fn_attributes.bits() & read.bits() << u32::from(writes) == 0
    };
    let is_used = |(at, _): &&(usize, Pointer)| {
        !callee.facts.usages[*at].contains(if writes {
            Usage::NO_WRITE
        } else {
            Usage::NO_READ
        })
    };
    let arguments: Vec<Pointer> = pointers
        .iter()
        .filter(is_used)
        .map(|(_, own)| *own)
        .collect();
    Reach {
        others: allows(FnAttributes::READS_NO_OTHER),
        errno: allows(FnAttributes::READS_NO_ERRNO),
        arguments,
    }
}

impl Surroundings<'_> {
    /// The name that the next call of a callee has.
    pub(super) fn next_event(&self, terms: &mut Terms, callee: &Callee) -> Term {
        let count = self.state.count(terms, callee.number);
        super::blocks::plus(terms, count.term, (callee.number << COUNT_BITS).into())
    }

    /// The condition that a callee is given a block on the stack, or can find one if it looks `elsewhere`.
    pub(super) fn reaches_stack(
        &mut self,
        terms: &mut Terms,
        call: &Call,
        pointers: &[(usize, Pointer)],
        elsewhere: bool,
    ) -> Term {
        let is_copied = |at: usize| call.site.arguments[at].is_copied();
        let given = pointers.iter().filter(|(at, _)| !is_copied(*at));
        self.finds_stack(terms, given.map(|(_, own)| *own).collect(), elsewhere)
    }

    fn finds_stack(&mut self, terms: &mut Terms, given: Vec<Pointer>, elsewhere: bool) -> Term {
        let stack = self
            .outside
            .locals
            .iter()
            .filter(|(_, own)| elsewhere && !own.is_heap);
        let mut ways: Vec<Term> = stack
            .map(|(number, _)| self.state.has_escaped(Secret::Block(*number)))
            .collect();
        ways.extend(
            given
                .iter()
                .map(|own| self.outside.property(terms, Property::IsOnStack, own.block)),
        );
        terms.any(&ways)
    }
}

impl Encoder<'_> {
    /// Doubts a `tail` of the target whose callee has been followed, wherever that callee could find the stack.
    pub(super) fn doubt_tail(
        &mut self,
        ids: &[ValueId],
        arguments: &[Value],
        looks_elsewhere: bool,
    ) {
        if self.world().side == Side::Source {
            return;
        }
        let (function, mut pointers) = (self.function, Vec::new());
        for (id, argument) in ids.iter().zip(arguments) {
            for (ty, lane) in function.values[*id]
                .ty
                .scalars()
                .into_iter()
                .zip(&argument.lanes)
            {
                pointers.extend(self.pointers_in(*lane, ty));
            }
        }
        let (terms, world) = self.parts();
        // A followed callee can load from a private block too.
        pointers.extend(
            world
                .stashed
                .iter()
                .filter(|_| looks_elsewhere)
                .map(|((own, _), _)| *own),
        );
        let finds_stack = world.finds_stack(terms, pointers, looks_elsewhere);
        self.doubt(ApproximationKind::Tail, finds_stack);
    }

    /// Each part of what a call gives, with its width.
    pub(super) fn parts_of(&self, id: ValueId, callee: &Callee) -> Vec<(Part, u32)> {
        let (facts, lanes) = (
            callee.facts.fn_attributes,
            self.function.values[id].ty.lanes(),
        );
        let lanes = lanes
            .into_iter()
            .zip(0..)
            .flat_map(|(width, at)| [(Part::Lane(at), width), (Part::Poison(at), 1)]);
        let (unwinds, bits) = (
            !facts.contains(FnAttributes::NOUNWIND),
            self.surroundings
                .as_ref()
                .map_or(0, |own| own.outside.exception_bits),
        );
        let endings = [
            (Part::Abstains, 1, callee.writes_without_reading()),
            (Part::Stops, 1, !facts.contains(FnAttributes::WILLRETURN)),
            (Part::Unwinds, 1, unwinds),
            (Part::Uncaught, 1, unwinds && self.function.may_skip_pad(id)),
            (Part::Thrown(0), bits, unwinds),
            (Part::Thrown(1), 32, unwinds),
            (
                Part::Undefined,
                1,
                callee.is_read_only() && !facts.contains(FnAttributes::SPECULATABLE),
            ),
        ];
        lanes
            .chain(
                endings
                    .into_iter()
                    .filter(|(.., is_possible)| *is_possible)
                    .map(|(part, width, _)| (part, width)),
            )
            .collect()
    }

    pub(in crate::rung::smt::encode) fn unknown_call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
    ) -> Result<Value, Failure> {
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
        if let Some(last) = operands
            .get(call.site.arguments.len()..)
            .filter(|_| function.may_call_null(call))
        {
            let pointer = self.address(call.operands[call.operands.len() - 1], &last[0].clone())?;
            let is_null = if function.platform.has_valid_null(pointer.space) {
                FALSE
            } else {
                is_number(self.terms, pointer.address, 0)
            };
            self.undefined_if(is_null);
            *operands.last_mut().expect("it is there") = Value::of(pointer.bits(self.terms));
        }
        let mut pointers = Vec::new();
        for (at, argument) in call.arguments().iter().enumerate() {
            let piloted = self.choices.piloted(self.terms, &operands[at]);
            let lanes = operands[at].lanes.iter().zip(piloted.lanes);
            for (ty, (lane, piloted)) in function.values[*argument]
                .ty
                .scalars()
                .into_iter()
                .zip(lanes)
            {
                // What a pointer in an aggregate reaches is no argument memory.
                if function.values[*argument].ty.space().is_none() {
                    self.escape_lane(*lane, ty, Route::Untracked);
                }
                for pointer in self.pointers_in(*lane, ty) {
                    // Poison points to no block, and is taken here to point to the one that it was computed from.
                    let (terms, world) = self.parts();
                    let mut locals = world
                        .outside
                        .locals
                        .keys()
                        .map(|own| is_number(terms, pointer.block, (*own).into()));
                    let is_secret = locals.any(|is_it| is_it != FALSE)
                        || is_number(terms, pointer.tag, 0) != TRUE;
                    world.effects.is_approximate |= piloted.poison != FALSE && is_secret;
                    pointers.push((at, pointer));
                }
            }
        }
        self.world().effects.is_approximate |= callee.has_mixed_attributes
            || callee.is_known_to_llvm
            || callee.is_indirect
            || callee.facts.is_fresh;
        self.world().effects.is_approximate |= callee.writes_without_reading();
        let [reads, writes] = [false, true].map(|writes| reach(callee, &pointers, writes));
        // A volatile store writes by itself, at the place that it is said to read.
        self.lend(
            callee,
            [
                &reads,
                if call.is_volatile_store() {
                    &reads
                } else {
                    &writes
                },
            ],
        );
        // A callee need not write all that it may, so that too must be the same in both when it is called.
        let view = self.view(reads.with(writes.clone()));
        let view = View {
            sees_owned: matches!(call.form, CallForm::Access { .. }),
            ..view
        };
        self.delegate(call, &operands, &pointers);
        let answers = if callee.is_read_only() {
            self.quiet_call(id, call, &operands, &pointers, view)
        } else {
            self.event(id, call, &operands, &pointers, (&view, writes))?
        };
        let result = self.outcome(id, call, &answers, &operands)?;
        self.count_initialised(callee, &pointers);
        declared.map_or(Ok(result.clone()), |own| {
            self.constrain(result, &function.values[id].ty, &own.result)
        })
    }

    fn event(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
        pointers: &[(usize, Pointer)],
        (view, writes): (&View, Reach),
    ) -> Result<Vec<(Part, Term)>, Failure> {
        let (function, callee, seen) = (self.function, call.linked(), self.probed(view));
        let (parts, escaped, when, undefined_before) = (
            self.parts_of(id, callee),
            self.escaped(),
            self.reached,
            self.undefined.len(),
        );
        let (terms, world) = self.parts();
        let (count, first) = (
            world.state.count(terms, callee.number),
            callee.number << COUNT_BITS,
        );
        if (count.most + 1).max(callee.number) >> COUNT_BITS > 0 {
            return Err(Failure::Approximation);
        }
        let name = world.next_event(terms, callee);
        let reaches_stack = world.reaches_stack(terms, call, pointers, true);
        let arguments = call
            .compared()
            .iter()
            .zip(operands)
            .map(|(id, own)| (function.values[*id].ty.clone(), own.lanes.to_vec()))
            .collect();
        if callee.is_barrier() {
            world.state.barrier = Some(name);
        }
        world.effects.events.push(Event {
            at: id,
            callee: callee.clone(),
            when,
            name,
            counts: count.least..=count.most,
            previous: world.state.last.replace(name),
            arguments,
            seen,
            claims: function.claims(id, call),
            catches: function.catches(id),
            is_tail: call.site.is_tail,
            reaches_stack,
            undefined_before,
        });
        let next = Count {
            least: count.least + 1,
            most: count.most + 1,
            term: super::blocks::plus(terms, count.term, 1),
        };
        world.state.counts.insert(callee.number, next);
        let answer = |(part, width): (Part, u32)| {
            let each = (count.least..=count.most)
                .map(|own| {
                    (
                        own,
                        world.outside.variable(
                            terms,
                            Topic::Answer(part),
                            &[first + own],
                            width,
                            0,
                        ),
                    )
                })
                .collect::<Vec<_>>();
            let pick = |others: Term, (own, variable): &(u32, Term)| {
                let is_it = is_number(terms, count.term, (*own).into());
                terms.ite(is_it, *variable, others)
            };
            (part, each[1..].iter().fold(each[0].1, pick))
        };
        let answers: Vec<(Part, Term)> = parts.into_iter().map(answer).collect();
        let spared = world.parameters.iter().filter_map(|own| own.spared);
        let spares =
            (!callee.facts.fn_attributes.contains(FnAttributes::NOFREE)).then(|| spared.collect());
        // Under the source's own `nofree` a callee may still free what the function allocates, so it spares no more here.
        world.effects.is_approximate |= spares.is_some()
            && world
                .scope
                .pair
                .source
                .fn_attributes
                .contains(FnAttributes::NOFREE);
        if !writes.is_empty() {
            let havoc = Havoc {
                event: name,
                writes,
                spares,
                escaped_before: view.escaped.clone(),
                escaped_after: escaped,
            };
            self.change(Change::Call(Rc::new(havoc)));
        }
        if let Some((_, to)) = pointers.last().filter(|_| call.is_volatile_store()) {
            // It is not held against the other accesses, and may clash with one.
            self.world().effects.is_approximate |= self.world().exclusive_tags() != 0;
            self.store(
                *to,
                &function.values[call.operands[0]].ty,
                &operands[0],
                &Access::aligned(1),
                Vec::new(),
            )?;
        }
        Ok(answers)
    }

    /// A lane that comes from a callee.
    fn answered(&mut self, bits: Term, space: Option<Space>) -> Term {
        let Some(space) = space else { return bits };
        let (escaped, (terms, world)) = (self.escaped(), self.parts());
        let (raw, address) = (
            terms.extract(space.bits, PROVENANCE_BITS, bits),
            terms.extract(0, space.bits, bits),
        );
        let provenance = world.outside.foreign(terms, raw, &escaped);
        terms.binary(Operator::Concat, provenance, address)
    }

    /// Goes on only where the call returns, and gives its result.
    fn outcome(
        &mut self,
        id: ValueId,
        call: &Call,
        answers: &[(Part, Term)],
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let (function, facts) = (self.function, &call.linked().facts);
        let (own, answer) = (function.claims(id, call).fn_attributes, |wanted: Part| {
            answers
                .iter()
                .find(|(part, _)| *part == wanted)
                .map(|(_, term)| *term)
        });
        self.undefined_if(answer(Part::Undefined).unwrap_or(FALSE));
        let unwinds = answer(Part::Unwinds).unwrap_or(FALSE);
        let stays = self.terms.not(unwinds);
        let stops = answer(Part::Stops).map_or(FALSE, |own| {
            if facts.fn_attributes.contains(FnAttributes::NORETURN) {
                stays
            } else {
                self.terms.all(&[stays, own])
            }
        });
        let (before, ends) = (self.reached, self.terms.any(&[unwinds, stops]));
        if stops != FALSE {
            self.reached = self.terms.all(&[before, stops]);
            self.undefined_if(truth(
                (own | function.fn_attributes).contains(FnAttributes::WILLRETURN),
            ));
            let reached = self.reached;
            self.world().effects.stops.push(reached);
            self.exit(false);
        }
        if let Some((pointer, selector)) = answer(Part::Thrown(0)).zip(answer(Part::Thrown(1))) {
            self.reached = self.terms.all(&[before, unwinds]);
            let space = Space {
                bits: self.terms.width(pointer) - PROVENANCE_BITS,
                ..Space::DEFAULT
            };
            let thrown: Vec<Lane> = [self.answered(pointer, Some(space)), selector]
                .map(|bits| Lane {
                    bits,
                    poison: FALSE,
                })
                .into();
            match (
                own.contains(FnAttributes::NOUNWIND),
                function.unwinds_to(id),
            ) {
                (true, _) => self.undefined_if(TRUE),
                (_, Some(_)) => {
                    let uncaught = answer(Part::Uncaught).unwrap_or(FALSE);
                    if uncaught != FALSE {
                        self.only_if(uncaught, |this| this.unwind(thrown.clone(), false));
                    }
                    let lands = self.terms.not(uncaught);
                    self.reached = self.terms.all(&[self.reached, lands]);
                    self.world().unwinding = Some((
                        self.reached,
                        State {
                            thrown,
                            ..self.world().state.clone()
                        },
                    ))
                }
                (_, None) => self.unwind(thrown, false),
            }
        }
        let returns = self.terms.not(ends);
        self.reached = self.terms.all(&[before, returns]);
        self.undefined_if(truth(own.contains(FnAttributes::NORETURN)));
        let mut poisons = Vec::new();
        let flags = call
            .flags
            .iter()
            .filter(|own| matches!(own, Flag::Nnan | Flag::Ninf))
            .collect();
        for (argument, value) in call
            .arguments()
            .iter()
            .zip(operands)
            .filter(|(own, _)| function.values[**own].ty.takes_fast_math())
        {
            let fixed = if call.flags.iter().next().is_some() {
                self.choices.fixed(self.terms, value)
            } else {
                continue;
            };
            let plain = Value {
                lanes: fixed
                    .lanes
                    .iter()
                    .map(|own| Lane {
                        poison: FALSE,
                        ..*own
                    })
                    .collect(),
                ..fixed
            };
            poisons.extend(
                self.flagged(*argument, flags, plain)?
                    .lanes
                    .iter()
                    .map(|own| own.poison),
            );
        }
        let ty = &function.values[id].ty;
        let fits = |own: &&Value| {
            own.lanes
                .iter()
                .map(|own| self.terms.width(own.bits))
                .eq(ty.lanes())
        };
        let returned = facts.returns.map(|at| &operands[at]).filter(fits).cloned();
        let mut result = returned.unwrap_or_else(|| {
            let lane = |(ty, at): (&Type, u32)| {
                let (bits, poison) = answer(Part::Lane(at))
                    .zip(answer(Part::Poison(at)))
                    .expect("each lane is asked for");
                Lane {
                    bits: self.answered(bits, ty.space()),
                    poison,
                }
            };
            Value {
                lanes: ty.scalars().into_iter().zip(0..).map(lane).collect(),
                reads: Reads::new(),
            }
        });
        result
            .lanes
            .iter_mut()
            .for_each(|own| own.poison = self.terms.any(&[&poisons[..], &[own.poison]].concat()));
        self.flagged(id, call.flags, result)
    }

    pub(in crate::rung::smt::encode) fn landing(&mut self) -> Value {
        Value {
            lanes: self.world().state.thrown.clone().into(),
            reads: Reads::new(),
        }
    }
}
