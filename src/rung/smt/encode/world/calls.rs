//! Calls, and the ways in which a function ends.
//!
//! An event is named by its callee and by how many calls of that came before it. The world's answer to it depends on
//! that name alone, which is right once the two functions' events are shown to be the same.

use super::blocks::{Property, is_number, truth};
use super::log::{Change, Havoc, Reach, Version};
use super::outside::Outside;
use super::pointers::{Escaped, Pointer};
use super::promises::Writers;
use super::reading::{Chunk, Query};
use super::{Count, Effects, Secret, State, Surroundings};
use crate::ir::{Access, BLOCK_BITS, Call, Callee, Claims, FIRST_PRIVATE, Flag, Function, PROVENANCE_BITS};
use crate::ir::{Promises, Space, TAG_BITS, Type, Usage, ValueId};
use crate::rung::smt::encode::values::{Lane, Origin, Reads, Value};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::rung::smt::terms::{Assignment, FALSE, Operator, Program, TRUE, Term, Terms};
use crate::verdict::{COUNT_BITS, Part, Topic, World};
use dashu_int::UBig;
use std::{ops::RangeInclusive, rc::Rc, sync::Arc};

/// One byte of memory, as a callee or the caller finds it.
#[derive(Clone, Copy)]
pub struct Seen {
    pub is_visible: Term,
    pub is_alive: Term,
    pub is_on_stack: Term,
    pub data: Term,
    pub poison: Term,
    pub is_undef: Term,
    pub provenance: Term,
}

#[derive(Clone)]
pub struct Event {
    pub callee: Arc<Callee>,
    pub when: Term,
    pub name: Term,
    /// How many calls of its callee may have come before it.
    pub counts: RangeInclusive<u32>,
    /// The name of the event before it.
    pub previous: Option<Term>,
    pub arguments: Vec<(Type, Vec<Lane>)>,
    pub seen: Seen,
    pub claims: Claims,
    pub catches: String,
    pub is_tail: bool,
    /// The condition that the callee can reach a block on the stack.
    pub reaches_stack: Term,
    /// How many of the function's conditions for undefined behaviour come before it.
    pub undefined_before: usize,
}

/// A call that writes nothing.
#[derive(Clone)]
pub struct Quiet {
    callee: u32,
    side: usize,
    when: Term,
    arguments: Vec<Lane>,
    previous: Option<Term>,
    catches: String,
    view: View,
    answers: Vec<(Part, Term)>,
}

/// The arguments of such a call, with their reads of undef still to be made.
#[derive(Clone)]
pub struct Asked {
    pub callee: u32,
    pub when: Term,
    pub lanes: Vec<Lane>,
    pub reads_undef: bool,
}

/// The memory that a callee can read.
#[derive(Clone)]
struct View {
    memory: Version,
    reach: Reach,
    escaped: Escaped,
    reads: Reads,
}

impl Seen {
    /// The condition that the target's byte does not refine this one.
    pub fn is_broken_by(&self, terms: &mut Terms, other: &Seen) -> Term {
        let (has_none, other_differs) =
            (is_number(terms, self.provenance, 0), terms.distinct(self.provenance, other.provenance));
        let [has_some, is_defined, is_demanded, is_elsewhere] =
            [has_none, self.is_undef, self.poison, self.is_on_stack].map(|own| terms.not(own));
        let changes: [Term; 3] =
            [other.is_undef, terms.distinct(self.data, other.data), terms.all(&[has_some, other_differs])];
        let changed: Term = terms.any(&changes);
        let changed: Term = terms.all(&[is_defined, changed]);
        let wrong: Term = terms.any(&[other.poison, changed]);
        let (lives_differ, must_agree) =
            (terms.distinct(self.is_alive, other.is_alive), terms.any(&[self.is_alive, is_elsewhere]));
        let ways: [Term; 2] = [terms.all(&[self.is_alive, is_demanded, wrong]), terms.all(&[lives_differ, must_agree])];
        let either: Term = terms.any(&ways);
        terms.all(&[self.is_visible, either])
    }
}

impl Outside {
    /// The block that a probe stands for: a local one, or else the one from outside that its low bits number.
    fn probed_block(&self, terms: &mut Terms, block: Term) -> Term {
        let locals = self.locals.keys().filter(|own| **own < FIRST_PRIVATE);
        let is_local: Vec<Term> = locals.map(|own| is_number(terms, block, (*own).into())).collect();
        let (is_local, low) = (terms.any(&is_local), terms.extract(0, super::pointers::OUTSIDE_BITS, block));
        let outside: Term = terms.extend(Operator::ZeroExtend, BLOCK_BITS, low);
        terms.ite(is_local, block, outside)
    }

    fn seen(&mut self, terms: &mut Terms, view: &View, (block, address): (Term, Term)) -> Seen {
        // Each local that is not private is a case of its own, so that what is known of it is used.
        let low: Term = terms.extract(0, super::pointers::OUTSIDE_BITS, block);
        let outside: Term = terms.extend(Operator::ZeroExtend, BLOCK_BITS, low);
        let space = Space { bits: self.address_bits, ..Space::DEFAULT };
        let locals =
            self.locals.keys().copied().filter(|own| *own < FIRST_PRIVATE).map(Some).collect::<Vec<Option<u32>>>();
        let mut all: Option<Seen> = None;
        for local in [None].into_iter().chain(locals) {
            let own: Term = local.map_or(outside, |own| terms.constant(BLOCK_BITS, own));
            let is_visible: Term = self.reaches(terms, &view.reach, &view.escaped, own);
            let from = Pointer { tag: terms.constant(TAG_BITS, 0u8), block: own, address, space };
            let query = Query { from, size: 1, access: Access::aligned(1), exclusive: 0, is_probe: true };
            let (chunk, is_alive): (Chunk, Term) =
                (self.read(terms, view.memory, &query), self.is_alive(terms, view.memory, own));
            let (is_undef, is_on_stack) =
                (terms.extract(0, 1, chunk.undef), self.property(terms, Property::IsOnStack, own));
            let new = Seen {
                is_visible,
                is_alive,
                is_on_stack,
                data: chunk.data,
                poison: chunk.poison,
                is_undef,
                provenance: chunk.provenance,
            };
            let is_it: Term = terms.equal(block, own);
            let mut either =
                |part: fn(&Seen) -> Term| all.map_or(part(&new), |others| terms.ite(is_it, part(&new), part(&others)));
            all = Some(Seen {
                is_visible: either(|own| own.is_visible),
                is_alive: either(|own| own.is_alive),
                is_on_stack: either(|own| own.is_on_stack),
                data: either(|own| own.data),
                poison: either(|own| own.poison),
                is_undef: either(|own| own.is_undef),
                provenance: either(|own| own.provenance),
            });
        }
        all.expect("there is always the case of a block from outside")
    }
}

/// Each different answer to the same arguments has a number, in the order in which the model runs the calls.
pub fn tell_quiet_answers(terms: &Terms, calls: &[Quiet], point: &Assignment, world: &mut World) {
    let lanes = calls.iter().flat_map(|own| &own.arguments).map(|own| own.bits);
    let roots: Vec<Term> =
        calls.iter().flat_map(|own| own.answers.iter().map(|(_, term)| *term).chain([own.when])).chain(lanes).collect();
    let mut program = Program::new(terms, &roots);
    let run: &Program = program.load(point).run();
    let mut told: indexmap::IndexMap<(u32, Vec<UBig>), indexmap::IndexSet<Vec<(Part, UBig)>>> = Default::default();
    for call in (0..2).flat_map(|side| calls.iter().filter(move |own| own.side == side && run.holds(own.when))) {
        let answers = call.answers.iter().map(|(part, term)| (*part, run.value(*term).clone())).collect();
        told.entry((call.callee, call.arguments.iter().map(|own| run.value(own.bits).clone()).collect()))
            .or_default()
            .insert(answers);
    }
    for ((callee, arguments), answers) in told {
        for (variant, (part, bits)) in
            answers.into_iter().enumerate().flat_map(|(at, own)| own.into_iter().map(move |each| (at, each)))
        {
            let about = [callee.into(), variant.into()].into_iter().chain(arguments.clone()).collect();
            world.answers.insert((Topic::Answer(part), about), bits);
        }
    }
}

fn reach(callee: &Callee, pointers: &[(usize, Pointer)], writes: bool) -> Reach {
    let allows = |read: Promises| callee.facts.promises.bits() & read.bits() << u32::from(writes) == 0;
    let is_used = |(at, _): &&(usize, Pointer)| {
        !callee.facts.usages[*at].contains(if writes { Usage::NO_WRITE } else { Usage::NO_READ })
    };
    let arguments: Vec<Pointer> = pointers.iter().filter(is_used).map(|(_, own)| *own).collect();
    Reach { others: allows(Promises::READS_NO_OTHER), errno: allows(Promises::READS_NO_ERRNO), arguments }
}

impl Surroundings<'_> {
    /// The condition that a callee is given a block on the stack, or can find one if it looks `elsewhere`.
    pub(super) fn reaches_stack(
        &mut self,
        terms: &mut Terms,
        call: &Call,
        pointers: &[(usize, Pointer)],
        elsewhere: bool,
    ) -> Term {
        let stack = self.outside.locals.iter().filter(|(_, own)| elsewhere && !own.is_heap);
        let mut ways: Vec<Term> = stack.map(|(number, _)| self.state.has_escaped(Secret::Block(*number))).collect();
        let is_copied = |at: usize| call.site.arguments[at].pointer.pointee.as_ref().is_some_and(|own| own.is_copied);
        let given = pointers.iter().filter(|(at, _)| !is_copied(*at));
        ways.extend(given.map(|(_, own)| self.outside.property(terms, Property::IsOnStack, own.block)));
        terms.any(&ways)
    }
}

impl Encoder<'_> {
    /// Each part of what a call gives, with its width.
    fn parts_of(&self, id: ValueId, callee: &Callee) -> Vec<(Part, u32)> {
        let (facts, lanes): (Promises, Vec<u32>) = (callee.facts.promises, self.function.values[id].ty.lanes());
        let lanes = lanes.into_iter().zip(0..).flat_map(|(width, at)| [(Part::Lane(at), width), (Part::Poison(at), 1)]);
        let (unwinds, bits) = (
            !facts.contains(Promises::NOUNWIND),
            self.surroundings.as_ref().map_or(0, |own| own.outside.exception_bits),
        );
        let endings = [
            (Part::Abstains, 1, callee.writes_blindly()),
            (Part::Stops, 1, !facts.contains(Promises::WILLRETURN)),
            (Part::Unwinds, 1, unwinds),
            (Part::Uncaught, 1, unwinds && self.function.may_skip_pad(id)),
            (Part::Thrown(0), bits, unwinds),
            (Part::Thrown(1), 32, unwinds),
            (Part::Undefined, 1, callee.is_quiet() && !facts.contains(Promises::SPECULATABLE)),
        ];
        lanes
            .chain(endings.into_iter().filter(|(.., is_possible)| *is_possible).map(|(part, width, _)| (part, width)))
            .collect()
    }

    fn view(&mut self, reach: Reach) -> View {
        View {
            memory: self.world().state.memory,
            reach,
            escaped: self.escaped(),
            reads: self.world().stored_reads.clone(),
        }
    }

    /// The byte at which the two functions' memories are compared. The target picks it last, as it does a read of undef.
    fn probed(&mut self, view: &View) -> Seen {
        if self.world().outside.probe.is_none() {
            let [block, address] = [BLOCK_BITS, self.world().outside.address_bits]
                .map(|width| self.choices.fresh(self.terms, Origin::Probe(width), false));
            self.world().outside.probe = Some((block, address));
        }
        let (terms, world) = self.parts();
        world.outside.seen(terms, view, world.outside.probe.expect("it was just made"))
    }

    pub(in crate::rung::smt::encode) fn unknown_call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let (function, callee): (&Function, &Arc<Callee>) = (self.function, call.linked());
        let (declared, mut operands) = (function.called(call).map(|(_, own)| own), operands.to_vec());
        for ((value, id), attributes) in
            operands.iter_mut().zip(call.arguments()).zip(declared.iter().flat_map(|own| &own.parameters))
        {
            *value = self.constrain(value.clone(), &function.values[*id].ty, attributes)?;
        }
        if let Some(last) = operands.get(call.site.arguments.len()..).filter(|_| callee.is_indirect) {
            let pointer: Pointer = self.address(call.operands[call.operands.len() - 1], &last[0].clone())?;
            let is_null: Term = if function.environment.has_valid_null(pointer.space) {
                FALSE
            } else {
                is_number(self.terms, pointer.address, 0)
            };
            self.undefined_if(is_null);
            *operands.last_mut().expect("it is there") = Value::of(pointer.bits(self.terms));
        }
        let mut pointers: Vec<(usize, Pointer)> = Vec::new();
        for (at, argument) in call.arguments().iter().enumerate() {
            let piloted: Value = self.choices.piloted(self.terms, &operands[at]);
            for (ty, lane) in function.values[*argument].ty.scalars().into_iter().zip(piloted.lanes) {
                let Some(pointer) = ty.space().map(|space| self.pointer(lane, space)) else { continue };
                // What a pointer in an aggregate reaches is no argument memory.
                if function.values[*argument].ty.space().is_none() {
                    self.escape(pointer, TRUE, Usage::CAPTURES_NONE);
                }
                pointers.push((at, pointer));
            }
        }
        self.world().effects.is_approximate |=
            callee.is_uneven || callee.is_known_to_llvm || callee.is_indirect || callee.facts.is_fresh;
        self.world().effects.is_approximate |= callee.writes_blindly();
        // A callee need not write all that it may, so that too must be the same in both when it is called.
        let view: View = self.view(reach(callee, &pointers, false).with(reach(callee, &pointers, true)));
        self.delegate(call, &pointers);
        let answers: Vec<(Part, Term)> = if callee.is_quiet() {
            self.quiet_call(id, call, &operands, &pointers, view)
        } else {
            self.event(id, call, &operands, &pointers, &view)?
        };
        let result: Value = self.outcome(id, call, &answers, &operands)?;
        declared.map_or(Ok(result.clone()), |own| self.constrain(result, &function.values[id].ty, &own.result))
    }

    fn event(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
        pointers: &[(usize, Pointer)],
        view: &View,
    ) -> Result<Vec<(Part, Term)>, Failure> {
        let (function, callee, seen) = (self.function, call.linked(), self.probed(view));
        let (parts, escaped, when, undefined_before) =
            (self.parts_of(id, callee), self.escaped(), self.reached, self.undefined.len());
        let (terms, world) = self.parts();
        let (count, first): (Count, u32) = (world.state.count(terms, callee.number), callee.number << COUNT_BITS);
        if (count.most + 1).max(callee.number) >> COUNT_BITS > 0 {
            return Err(Failure::Approximation);
        }
        let (name, writes): (Term, Reach) =
            (super::blocks::plus(terms, count.term, first.into()), reach(callee, pointers, true));
        let reaches_stack: Term = world.reaches_stack(terms, call, pointers, true);
        let arguments = call
            .compared()
            .iter()
            .zip(operands)
            .map(|(id, own)| (function.values[*id].ty.clone(), own.lanes.to_vec()))
            .collect();
        world.effects.events.push(Event {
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
        let next =
            Count { least: count.least + 1, most: count.most + 1, term: super::blocks::plus(terms, count.term, 1) };
        world.state.counts.insert(callee.number, next);
        let answer = |(part, width): (Part, u32)| {
            let each = (count.least..=count.most)
                .map(|own| (own, world.outside.variable(terms, Topic::Answer(part), &[first + own], width, 0)))
                .collect::<Vec<_>>();
            let pick = |others: Term, (own, variable): &(u32, Term)| {
                let is_it: Term = is_number(terms, count.term, (*own).into());
                terms.ite(is_it, *variable, others)
            };
            (part, each[1..].iter().fold(each[0].1, pick))
        };
        let answers: Vec<(Part, Term)> = parts.into_iter().map(answer).collect();
        let spared = world.parameters.iter().filter(|own| own.is_dereferenceable).map(|own| own.pointer.block);
        let spares: Option<Vec<Term>> = (!callee.facts.promises.contains(Promises::NOFREE)).then(|| spared.collect());
        if writes.others || writes.errno || !writes.arguments.is_empty() {
            self.change(Change::Call(Rc::new(Havoc { event: name, writes, spares, escaped })));
        }
        if let Some((_, to)) = pointers.last().filter(|_| call.is_volatile_store()) {
            self.store(*to, &function.values[call.operands[0]].ty, &operands[0], &Access::aligned(1), Vec::new())?;
        }
        Ok(answers)
    }

    /// It gives what an earlier call gave, unless an argument differs or the solver can point to a byte that does. A
    /// call of the source may also give what one of the target gave that refines it.
    fn quiet_call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
        pointers: &[(usize, Pointer)],
        view: View,
    ) -> Vec<(Part, Term)> {
        let (function, callee, when) = (self.function, call.linked(), self.reached);
        let is_claimed: bool = self.world().side == 1 && !callee.facts.include(&function.claims(id, call));
        self.doubt(truth(is_claimed));
        let (terms, world) = self.parts();
        let may_misuse_stack: bool = world.side == 1 && call.site.is_tail;
        let lanes = operands[..call.compared().len()].iter().flat_map(|own| own.lanes.iter().copied()).collect();
        let reads_undef: bool = operands.iter().any(|own| !own.reads.is_empty());
        world.effects.quiet.push(Asked { callee: callee.number, when, lanes, reads_undef });
        if may_misuse_stack {
            let reaches_stack: Term = world.reaches_stack(terms, call, pointers, view.reach.others);
            self.doubt(reaches_stack);
        }
        let catches: String =
            if callee.facts.promises.contains(Promises::NOUNWIND) { String::new() } else { function.catches(id) };
        let arguments: Vec<Lane> = operands[..call.compared().len()]
            .iter()
            .flat_map(|own| self.choices.fixed(self.terms, own).lanes)
            .collect();
        let parts: Vec<(Part, u32)> = self.parts_of(id, callee);
        let fresh =
            |(part, width): (Part, u32)| (part, self.terms.variable(format!("{}.{part:?}", callee.name), width));
        let mut answers: Vec<(Part, Term)> = parts.into_iter().map(fresh).collect();
        let (side, reads_hidden): (usize, bool) =
            (self.world().side, !callee.facts.promises.contains(Promises::READS_NO_HIDDEN));
        let previous: Option<Term> = self.world().state.last.filter(|_| reads_hidden);
        let reads: bool = view.reach.others || view.reach.errno || !view.reach.arguments.is_empty();
        let earlier: Vec<Quiet> = self
            .world()
            .outside
            .quiet
            .iter()
            .filter(|own| own.callee == callee.number && own.catches == catches)
            .cloned()
            .collect();
        // The target's come last in this order, and so count first.
        for other in earlier
            .iter()
            .filter(|own| own.side == side)
            .rev()
            .chain(earlier.iter().filter(|own| own.side != side).rev())
        {
            let none: Term = self.terms.constant(u32::BITS, 0u8);
            let mut differences: Vec<Term> =
                vec![self.terms.distinct(previous.unwrap_or(none), other.previous.unwrap_or(none))];
            for (own, theirs) in arguments.iter().zip(&other.arguments) {
                let (is_demanded, differs) = (self.terms.not(own.poison), self.terms.distinct(own.bits, theirs.bits));
                let wrong: Term = self.terms.any(&[theirs.poison, differs]);
                differences.push(self.terms.all(&[is_demanded, wrong]));
                differences.extend((other.side == side).then(|| self.terms.distinct(own.poison, theirs.poison)));
            }
            if reads && other.view.memory != view.memory && !differences.contains(&TRUE) {
                differences.push(self.memory_differs(&view, other));
            }
            let differs: Term = self.terms.any(&differences);
            answers
                .iter_mut()
                .zip(&other.answers)
                .for_each(|((_, own), (_, theirs))| *own = self.terms.ite(differs, *own, *theirs));
        }
        self.world().effects.is_approximate = true;
        self.world().outside.quiet.push(Quiet {
            callee: callee.number,
            side,
            when,
            arguments,
            previous,
            catches,
            view,
            answers: answers.clone(),
        });
        answers
    }

    /// A byte that reads undef is taken to differ.
    fn memory_differs(&mut self, view: &View, other: &Quiet) -> Term {
        let (terms, world) = self.parts();
        let place: (Term, Term) = (
            terms.variable("differing.block".into(), BLOCK_BITS),
            terms.variable("differing".into(), world.outside.address_bits),
        );
        let [own, theirs] = [view, &other.view].map(|view| world.outside.seen(terms, view, place));
        let mut ways: Vec<Term> =
            vec![own.is_broken_by(terms, &theirs), truth(!view.reads.is_empty() || !other.view.reads.is_empty())];
        ways.extend((other.side == world.side).then(|| theirs.is_broken_by(terms, &own)));
        terms.any(&ways)
    }

    /// A lane that comes from a callee.
    fn answered(&mut self, bits: Term, space: Option<Space>) -> Term {
        let Some(space) = space else { return bits };
        let (escaped, (terms, world)) = (self.escaped(), self.parts());
        let (raw, address) = (terms.extract(space.bits, PROVENANCE_BITS, bits), terms.extract(0, space.bits, bits));
        let provenance: Term = world.outside.foreign(terms, raw, &escaped);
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
        let (function, facts): (&Function, &Claims) = (self.function, &call.linked().facts);
        let (own, answer) = (function.claims(id, call).promises, |wanted: Part| {
            answers.iter().find(|(part, _)| *part == wanted).map(|(_, term)| *term)
        });
        self.undefined_if(answer(Part::Undefined).unwrap_or(FALSE));
        let unwinds: Term = answer(Part::Unwinds).unwrap_or(FALSE);
        let stays: Term = self.terms.not(unwinds);
        let stops: Term = answer(Part::Stops).map_or(FALSE, |own| {
            if facts.promises.contains(Promises::NORETURN) { stays } else { self.terms.all(&[stays, own]) }
        });
        let (before, ends) = (self.reached, self.terms.any(&[unwinds, stops]));
        if stops != FALSE {
            self.reached = self.terms.all(&[before, stops]);
            self.undefined_if(truth((own | function.promises).contains(Promises::WILLRETURN)));
            let reached: Term = self.reached;
            self.world().effects.stops.push(reached);
            self.exit(false);
        }
        if let Some((pointer, selector)) = answer(Part::Thrown(0)).zip(answer(Part::Thrown(1))) {
            self.reached = self.terms.all(&[before, unwinds]);
            let space = Space { bits: self.terms.width(pointer) - PROVENANCE_BITS, ..Space::DEFAULT };
            let thrown: Vec<Lane> =
                [self.answered(pointer, Some(space)), selector].map(|bits| Lane { bits, poison: FALSE }).into();
            match (own.contains(Promises::NOUNWIND), function.unwinds_to(id)) {
                (true, _) => self.undefined_if(TRUE),
                (_, Some(_)) => {
                    let uncaught: Term = answer(Part::Uncaught).unwrap_or(FALSE);
                    if uncaught != FALSE {
                        self.only_if(uncaught, |this| this.unwind(thrown.clone(), false));
                    }
                    let lands: Term = self.terms.not(uncaught);
                    self.reached = self.terms.all(&[self.reached, lands]);
                    self.world().unwinding = Some((self.reached, State { thrown, ..self.world().state.clone() }))
                }
                (_, None) => self.unwind(thrown, false),
            }
        }
        let returns: Term = self.terms.not(ends);
        self.reached = self.terms.all(&[before, returns]);
        self.undefined_if(truth(own.contains(Promises::NORETURN)));
        if let Some(returned) = facts
            .returns
            .map(|at| &operands[at])
            .filter(|own| own.lanes.iter().map(|own| self.terms.width(own.bits)).eq(function.values[id].ty.lanes()))
        {
            return Ok(returned.clone());
        }
        let mut poisons: Vec<Term> = Vec::new();
        let flags = call.flags.iter().filter(|own| matches!(own, Flag::Nnan | Flag::Ninf)).collect();
        for (argument, value) in
            call.arguments().iter().zip(operands).filter(|(own, _)| function.values[**own].ty.takes_fast_math())
        {
            let fixed: Value =
                if call.flags.iter().next().is_some() { self.choices.fixed(self.terms, value) } else { continue };
            let plain =
                Value { lanes: fixed.lanes.iter().map(|own| Lane { poison: FALSE, ..*own }).collect(), ..fixed };
            poisons.extend(self.flagged(*argument, flags, plain)?.lanes.iter().map(|own| own.poison));
        }
        let mut result = Value { lanes: Default::default(), reads: Reads::new() };
        for (ty, at) in function.values[id].ty.scalars().into_iter().zip(0..) {
            let (bits, poison) = answer(Part::Lane(at)).zip(answer(Part::Poison(at))).expect("each lane is asked for");
            result.lanes.push(Lane {
                bits: self.answered(bits, ty.space()),
                poison: self.terms.any(&[&poisons[..], &[poison]].concat()),
            });
        }
        self.flagged(id, call.flags, result)
    }

    pub(in crate::rung::smt::encode) fn landing(&mut self) -> Value {
        Value { lanes: self.world().state.thrown.clone().into(), reads: Reads::new() }
    }

    /// The run ends here. The caller then sees memory, if it gets control back.
    pub(in crate::rung::smt::encode) fn exit(&mut self, shows_memory: bool) {
        let reached: Term = self.reached;
        if let Some(world) = self.surroundings.as_mut().filter(|_| reached != FALSE) {
            world.exits.push((reached, shows_memory, State { thrown: Vec::new(), ..world.state.clone() }));
        }
    }

    /// An exception that is not the function's own comes straight from a callee, and holds nothing new.
    pub(in crate::rung::smt::encode) fn unwind(&mut self, thrown: Vec<Lane>, is_own: bool) {
        if self.function.promises.contains(Promises::NOUNWIND) {
            return self.undefined_if(TRUE);
        }
        let space = Space { bits: self.terms.width(thrown[0].bits) - PROVENANCE_BITS, ..Space::DEFAULT };
        let pointer: Pointer = self.pointer(thrown[0], space);
        if is_own {
            self.escape(pointer, TRUE, Usage::CAPTURES_NONE);
        }
        let (reached, (terms, world)) = (self.reached, self.parts());
        let earlier: Vec<Lane> =
            if world.effects.thrown.is_empty() { thrown.clone() } else { world.effects.thrown.clone() };
        let either = |(own, other): (&Lane, &Lane)| Lane {
            bits: terms.ite(reached, own.bits, other.bits),
            poison: terms.ite(reached, own.poison, other.poison),
        };
        world.effects.thrown = thrown.iter().zip(&earlier).map(either).collect();
        world.effects.unwinds.push(reached);
        self.exit(true);
    }

    pub(in crate::rung::smt::encode) fn give_back(&mut self, value: Option<&Value>) {
        let (function, piloted): (&Function, Option<Value>) =
            (self.function, value.map(|own| self.choices.piloted(self.terms, own)));
        for (ty, lane) in function.result.scalars().into_iter().zip(piloted.into_iter().flat_map(|own| own.lanes)) {
            if let Some(pointer) = ty.space().map(|space| self.pointer(lane, space)) {
                let is_fresh = |own: &Function| own.result_attributes.pointer.usage.contains(Usage::NOALIAS);
                let (terms, world) = self.parts();
                let mut ways: Vec<Term> = vec![is_number(terms, pointer.address, 0)];
                for (number, _) in world.outside.locals.iter().filter(|(_, own)| own.is_heap && is_fresh(function)) {
                    let is_new: [Term; 2] = [
                        is_number(terms, pointer.block, (*number).into()),
                        terms.not(world.state.has_escaped(Secret::Block(*number))),
                    ];
                    ways.push(terms.all(&is_new));
                }
                let is_own: Term = terms.any(&ways);
                let is_claimed: Term =
                    if is_fresh(function) && !is_fresh(&world.scope.pair.source) { terms.not(is_own) } else { FALSE };
                self.doubt(is_claimed);
                self.escape(pointer, TRUE, Usage::RETURNS_NO_ADDRESS | Usage::RETURNS_NO_PROVENANCE);
            }
        }
        self.exit(true);
    }

    /// What the function does, once all of it is encoded.
    pub(in crate::rung::smt::encode) fn conclude(&mut self) -> Option<(Effects, Outside)> {
        self.surroundings.as_ref()?;
        self.reached = TRUE;
        let is_claimed: bool = self.world().new_promises.intersects(Promises::SPECULATABLE | Promises::ALLOCATES);
        self.doubt(truth(is_claimed));
        let (terms, world) = self.parts();
        let exits: Vec<(Term, bool, State)> = std::mem::take(&mut world.exits);
        let mut last: Option<Term> = None;
        let none: Term = terms.constant(u32::BITS, 0u8);
        let mut state: Option<State> = None;
        for (condition, shows_memory, mut own) in exits.into_iter().rev() {
            last = Some(
                last.map_or(own.last.unwrap_or(none), |others| terms.ite(condition, own.last.unwrap_or(none), others)),
            );
            (own.counts, own.last) = Default::default();
            match &mut state {
                Some(others) if shows_memory => others.merge(terms, &mut world.outside, condition, &own),
                None if shows_memory => state = Some(own),
                _ => {}
            }
        }
        (world.effects.last, world.state) = (last, state.unwrap_or_default());
        let is_heap = |secret: &Secret| matches!(secret, Secret::Block(own) if world.outside.locals[own].is_heap);
        world.state.escaped = world
            .state
            .escaped
            .iter()
            .filter(|(secret, _)| is_heap(secret))
            .map(|(secret, own)| (*secret, *own))
            .collect();
        let view: View = self.view(Reach { others: true, errno: true, arguments: Vec::new() });
        let mut seen: Seen = self.probed(&view);
        let (terms, world) = self.parts();
        let ((block, address), unwinds) = (world.outside.probe?, terms.any(&world.effects.unwinds));
        let byte = Pointer {
            tag: terms.constant(TAG_BITS, 0u8),
            block: world.outside.probed_block(terms, block),
            address,
            space: Space { bits: terms.width(address), ..Space::DEFAULT },
        };
        let (is_open, returns) = (world.is_uninitialised(terms, byte, false), terms.not(unwinds));
        let is_open: Term = terms.all(&[is_open, returns]);
        seen.is_undef = terms.any(&[seen.is_undef, is_open]);
        for (own, (usage, ending)) in world.parameters.iter().flat_map(|own| {
            [(Usage::DEAD_ON_RETURN, returns), (Usage::DEAD_ON_UNWIND, unwinds)].map(|each| (own, each))
        }) {
            if own.usage.contains(usage) {
                let is_it: Term = world.has_written(terms, byte, Some(own.tag), Writers::Sure);
                let is_dead: Term = terms.all(&[is_it, ending]);
                seen.poison = terms.any(&[seen.poison, is_dead]);
            }
        }
        world.effects.seen = Some(seen);
        self.surroundings.take().map(|own| (own.effects, own.outside))
    }
}
