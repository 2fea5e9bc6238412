//! What the steps of a loop may have done to the world, and how two memories are compared between steps.

use super::escapes::Route;
use super::history::Stray;
use super::log::{Change, Havoc, Reach, Scribble};
use super::pointers::{Escaped, OUTSIDE_BITS, Pointer};
use super::reading::{Chunk, Purpose, Query, overlap};
use super::seen::Seen;
use super::{Secret, State};
use crate::ir::{
    Access, Definition, FnAttributes, Function, LoopId, Loops, MemoryOp, OBJECT_BITS,
    PROVENANCE_BITS, Pair, Side,
};
use crate::ir::{Space, TAG_BITS, Type, Usage, ValueId};
use crate::rung::smt::encode::loops::Unknowns;
use crate::rung::smt::encode::values::{Lane, Reads, Value};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{Operator, TRUE, Term, Terms};
use rustc_hash::FxHashSet;
use std::{collections::BTreeSet, rc::Rc};

/// A pointer, with the value of the target that it is.
pub type Located = (Lane, ValueId);

/// All that a loop may write.
#[derive(Default)]
pub struct Frame {
    /// Each with its size if its place is fixed, and whether it may write undef.
    writes: Vec<(Reach, Access, Option<u64>, bool)>,
    has_barrier: bool,
    /// What it may free, and whether only by its callees.
    frees: Option<(Reach, bool)>,
}

/// Where the encoder was.
pub struct Mark {
    reached: Term,
    state: State,
    accesses: usize,
    strays: usize,
    stashed: usize,
    loans: usize,
    hazards: usize,
    lives: super::lives::Lives,
}

impl State {
    pub fn follows_another_call(&self, terms: &mut Terms, other: &State) -> Term {
        let none = terms.constant(u32::BITS, 0u8);
        terms.distinct(self.last.unwrap_or(none), other.last.unwrap_or(none))
    }

    pub fn escaped_since(&self, earlier: &State) -> Vec<Secret> {
        let is_new =
            |own: &Secret| ![TRUE, self.has_escaped(*own)].contains(&earlier.has_escaped(*own));
        self.escaped.keys().copied().filter(is_new).collect()
    }
}

/// Where a pointer within a loop may come from.
#[derive(Default)]
struct Origins {
    /// Pointers from before the loop.
    bases: Vec<ValueId>,
    is_foreign: bool,
    /// It may be made of undef, and so point to any block.
    is_frozen: bool,
}

fn origins(function: &Function, loops: &Loops, own: LoopId, pointer: ValueId) -> Origins {
    let (mut found, mut waiting, mut seen) = (
        Origins::default(),
        vec![pointer],
        FxHashSet::<ValueId>::default(),
    );
    let has_pointer = |id: &ValueId| {
        function.values[*id]
            .ty
            .has_part(&|part| part.space().is_some())
    };
    while let Some(id) = waiting.pop() {
        let definition = &function.values[id].definition;
        // The arm of a phi that the loop is entered with need not come before it on every path.
        let is_made = matches!(
            definition.memory_op(),
            Some(MemoryOp::Alloca { .. } | MemoryOp::Allocate { .. })
        );
        if loops.comes_before(own, id) || is_made {
            found.bases.push(id);
            continue;
        }
        found.is_frozen |= matches!(definition, Definition::Freeze(_));
        found.is_foreign |= matches!(
            definition,
            Definition::Call(_) | Definition::Landing { .. } | Definition::Freeze(_)
        ) || matches!(
            definition.memory_op(),
            Some(MemoryOp::Load(_) | MemoryOp::MaskedLoad | MemoryOp::FromInteger)
        );
        if !matches!(definition.memory_op(), Some(MemoryOp::Load(_))) {
            waiting.extend(
                loops
                    .live_operands(function, id)
                    .into_iter()
                    .filter(|own| has_pointer(own) && seen.insert(*own)),
            );
        }
    }
    found
}

impl<'a> Encoder<'a> {
    pub(in crate::rung::smt::encode) fn pair(&mut self) -> &'a Pair {
        self.world().scope.pair
    }

    pub(in crate::rung::smt::encode) fn mark(&mut self) -> Mark {
        let (reached, world) = (self.reached, self.world());
        Mark {
            reached,
            state: world.state.clone(),
            accesses: world.accesses.len(),
            strays: world.strays.len(),
            stashed: world.stashed.len(),
            loans: world.loans.len(),
            hazards: world.effects.hazards.len(),
            lives: world.effects.lives.clone(),
        }
    }

    pub(in crate::rung::smt::encode) fn go_back(&mut self, mark: Mark) {
        self.reached = mark.reached;
        let world = self.world();
        (world.state, world.effects.lives) = (mark.state, mark.lives);
        world.accesses.truncate(mark.accesses);
        world.strays.truncate(mark.strays);
        world.stashed.truncate(mark.stashed);
        world.loans.truncate(mark.loans);
        world.effects.hazards.truncate(mark.hazards);
    }

    pub(in crate::rung::smt::encode) fn stores_undef(&mut self) -> bool {
        !self.world().stored_reads.is_empty()
    }

    fn reach_of(&mut self, loops: &Loops, own: LoopId, pointers: &[ValueId]) -> Reach {
        let (function, mut reach) = (self.function, Reach::default());
        for pointer in pointers {
            let Origins {
                bases,
                is_foreign,
                is_frozen,
            } = origins(function, loops, own, *pointer);
            let (terms, world) = self.parts();
            let (nowhere, locals) = (
                terms.constant(Space::DEFAULT.bits, 0u8),
                world.outside.locals.keys().filter(|_| is_frozen),
            );
            reach
                .arguments
                .extend(locals.map(|own| Pointer::to_block(terms, *own, nowhere, Space::DEFAULT)));
            reach.others |= is_foreign;
            let is_encoded = |id: &ValueId| loops.home[*id].is_none() || self.values[*id].is_some();
            for id in bases
                .into_iter()
                .filter(is_encoded)
                .collect::<Vec<ValueId>>()
            {
                let value = self.value(id);
                for (ty, lane) in function.values[id]
                    .ty
                    .scalars()
                    .into_iter()
                    .zip(value.lanes)
                {
                    reach.arguments.extend(self.pointers_in(lane, ty));
                }
            }
        }
        reach
    }

    /// `None` if the loop writes nothing.
    pub(in crate::rung::smt::encode) fn frame(
        &mut self,
        loops: &Loops,
        own: LoopId,
    ) -> Option<Frame> {
        let (function, mut frame) = (self.function, Frame::default());
        let stores_padding = |(_, store): (_, &crate::ir::MemoryInstruction)| matches!(&store.op, MemoryOp::Store(access) if !access.offsets.is_empty());
        let world = self.world();
        let may_copy_undef = !world.scope.objects.locals[world.side].is_empty()
            || function.memory_instructions().any(stores_padding);
        for id in loops.instructions(function, own) {
            let definition = &function.values[id].definition;
            let (operands, mut access, mut size) =
                (definition.operands(), Access::aligned(1), None);
            let mut frees = None;
            let may_write_undef = match definition.memory_op() {
                Some(MemoryOp::Store(access)) => !access.offsets.is_empty(),
                Some(MemoryOp::Copy | MemoryOp::Move) => may_copy_undef,
                op => op == Some(&MemoryOp::LifetimeStart),
            };
            let reach = match (definition, definition.memory_op()) {
                (_, Some(MemoryOp::Store(its))) => {
                    let is_fixed = !loops.defines(own, operands[1]);
                    (access.aliasing, size) = (
                        its.aliasing.clone(),
                        is_fixed.then(|| its.pieces(&function.values[operands[0]].ty).1),
                    );
                    self.reach_of(loops, own, &operands[1..])
                }
                (_, Some(MemoryOp::MaskedStore)) => self.reach_of(loops, own, &operands[1..2]),
                (
                    _,
                    Some(
                        op @ (MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill | MemoryOp::Free(_)),
                    ),
                ) => {
                    frees = matches!(op, MemoryOp::Free(_)).then_some(false);
                    self.reach_of(loops, own, &operands[..1])
                }
                (_, Some(MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)) => {
                    self.reach_of(loops, own, &operands)
                }
                (Definition::Call(call), _) if !call.linked().is_read_only() => {
                    let facts = &call.linked().facts;
                    frame.has_barrier |= call.linked().is_barrier();
                    let is_written = |(at, id): &(usize, &ValueId)| {
                        function.values[**id]
                            .ty
                            .has_part(&|part| part.space().is_some())
                            && (call.is_volatile_store()
                                || !facts.usages[*at].contains(Usage::NO_WRITE))
                    };
                    let given: Vec<ValueId> = call
                        .arguments()
                        .iter()
                        .enumerate()
                        .filter(is_written)
                        .map(|(_, id)| *id)
                        .collect();
                    frees = (!facts.fn_attributes.contains(FnAttributes::NOFREE)).then_some(true);
                    let [others, errno] =
                        [FnAttributes::WRITES_NO_OTHER, FnAttributes::WRITES_NO_ERRNO]
                            .map(|own| !facts.fn_attributes.contains(own));
                    self.reach_of(loops, own, &given).with(Reach {
                        others,
                        errno,
                        arguments: Vec::new(),
                    })
                }
                _ => continue,
            };
            if let Some(by_callee) = frees {
                let (earlier, by_callees) = frame.frees.take().unwrap_or((Reach::default(), true));
                frame.frees = Some((earlier.with(reach), by_callees && by_callee));
            } else if !frame.writes.contains(&(
                reach.clone(),
                access.clone(),
                size,
                may_write_undef,
            )) {
                frame.writes.push((reach, access, size, may_write_undef));
            }
        }
        (frame.frees.is_some() || !frame.writes.is_empty()).then_some(frame)
    }

    /// The name of a loop's steps, among the events. No callee has the number 0.
    fn loop_event(&mut self, invariant: usize) -> Term {
        self.terms.constant(u32::BITS, 2 * invariant + 1)
    }

    /// Lets any number of steps have happened.
    pub(in crate::rung::smt::encode) fn churn(
        &mut self,
        invariant: usize,
        is_paired: bool,
        frame: Option<Frame>,
        escapes: &BTreeSet<Secret>,
    ) {
        let (event, when, world) = (self.loop_event(invariant), self.reached, self.world());
        let exists = |own: &&Secret| !matches!(own, Secret::Block(number) if !world.outside.locals.contains_key(number));
        world
            .state
            .escaped
            .extend(escapes.iter().filter(exists).map(|own| (*own, TRUE)));
        world.state.last = is_paired.then_some(event).or(world.state.last);
        // The accesses of earlier steps are forgotten, so the source gains nothing more from a promise to write before it reads.
        world
            .strays
            .extend((world.side == Side::Source).then_some(Stray {
                when,
                through: None,
                event: None,
            }));
        let Some(Frame {
            writes,
            frees,
            has_barrier,
        }) = frame
        else {
            return;
        };
        world.state.barrier = has_barrier.then_some(event).or(world.state.barrier);
        let spared = world.parameters.iter().filter_map(|own| own.spared);
        let (spared, escaped) = (spared.collect(), self.escaped());
        let havoc = |writes: Reach, spares: Option<Vec<Term>>| Havoc {
            event,
            writes,
            spares,
            escaped_before: escaped.clone(),
            escaped_after: escaped.clone(),
        };
        let scribbles = writes
            .into_iter()
            .map(|(reach, access, size, may_write_undef)| Scribble {
                havoc: havoc(reach, None),
                access,
                size,
                may_write_undef,
            });
        let scribbles: Vec<Scribble> = scribbles.collect();
        if !scribbles.is_empty() {
            self.change(Change::Loop(scribbles));
        }
        if let Some((reach, by_callees)) = frees {
            self.change(Change::Call(Rc::new(havoc(
                reach,
                Some(if by_callees { spared } else { Vec::new() }),
            ))));
        }
    }

    /// Takes the pointers in private blocks, from this one on, to have escaped: another step may copy them out.
    /// Returns how many there are.
    pub(in crate::rung::smt::encode) fn release_stashed(&mut self, first: usize) -> usize {
        let stashed = self.world().stashed.clone();
        stashed[first..].iter().for_each(|(pointer, when)| {
            self.escape_unless_poison(*pointer, *when, Route::Untracked)
        });
        stashed.len()
    }

    /// The source goes on with the target's memory, which refines its own, if that has all that it needs.
    pub(in crate::rung::smt::encode) fn adopt(&mut self, theirs: &State) {
        let world = self.world();
        let is_shared = world.scope.objects.locals[0]
            .values()
            .all(|own| own.is_paired);
        if is_shared {
            world.state.memory = theirs.memory;
        }
    }

    /// The bits of a lane, of which a pointer is to some block that there is.
    pub(in crate::rung::smt::encode) fn any_pointer(&mut self, bits: Term, ty: &Type) -> Term {
        let Some(space) = ty.space() else { return bits };
        let (terms, world) = self.parts();
        let own = world
            .scope
            .objects
            .locals
            .iter()
            .flat_map(|own| own.values())
            .map(|own| own.block);
        let blocks = own
            .filter(|own| world.outside.locals.contains_key(own))
            .map(|own| (Secret::Block(own), (TRUE, None)));
        let tags = world
            .parameters
            .iter()
            .filter(|own| own.tag != 0)
            .map(|own| (Secret::Tag(own.tag), (TRUE, None)));
        let all: Escaped = blocks.chain(tags).collect();
        let (raw, address) = (
            terms.field(bits, space.bits, PROVENANCE_BITS),
            terms.field(bits, 0, space.bits),
        );
        let provenance = world.outside.foreign(terms, raw, &all);
        terms.binary(Operator::Concat, provenance, address)
    }

    fn located(&mut self, (lane, id): Located) -> Pointer {
        let space = self.pair().target.values[id]
            .ty
            .space()
            .expect("a place has a pointer");
        self.pointer(lane, space)
    }

    /// What a place holds, of a scalar type of whole bytes. An undef byte is taken for zero.
    pub(in crate::rung::smt::encode) fn peek(
        &mut self,
        state: &State,
        place: Located,
        ty: &Type,
        access: &Access,
    ) -> Value {
        let (from, (terms, world)) = (self.located(place), self.parts());
        let query = Query {
            from,
            size: access.pieces(ty).1,
            access: access.clone(),
            exclusive: world.exclusive_tags(),
            purpose: Purpose::Run,
        };
        let Chunk {
            data,
            poison,
            provenance,
            ..
        } = world.outside.read(terms, state.memory, &query);
        let bits = if ty.space().is_some() {
            terms.binary(Operator::Concat, provenance, data)
        } else {
            data
        };
        let value = Value {
            lanes: [Lane { bits, poison }].into(),
            reads: self.world().stored_reads.clone(),
        };
        self.choices.piloted(self.terms, &value)
    }

    pub(in crate::rung::smt::encode) fn put(
        &mut self,
        place: Located,
        ty: &Type,
        value: &Value,
        access: &Access,
    ) -> Result<(), Failure> {
        let (to, value) = (
            self.located(place),
            Value {
                reads: Reads::new(),
                ..value.clone()
            },
        );
        self.store(to, ty, &value, access, Vec::new())
    }

    /// A load of the whole place gives a scalar. Its bytes may be otherwise, as when only some of them are poison.
    pub(in crate::rung::smt::encode) fn put_whole(
        &mut self,
        place: Located,
        ty: &Type,
        lane: Lane,
    ) {
        let (to, terms) = (self.located(place), &mut *self.terms);
        let chunk = match ty.space() {
            Some(space) => {
                let (address, provenance) = (
                    terms.field(lane.bits, 0, space.bits),
                    terms.field(lane.bits, space.bits, PROVENANCE_BITS),
                );
                Chunk {
                    provenance,
                    ..Chunk::plain(terms, address, lane.poison)
                }
            }
            None => Chunk::plain(terms, lane.bits, lane.poison),
        };
        self.change(Change::Whole {
            to,
            chunk,
            has_provenance: ty.space().is_some(),
        });
    }

    /// A place holds anything, and not what the other function has there.
    pub(in crate::rung::smt::encode) fn forget(
        &mut self,
        invariant: usize,
        place: Located,
        ty: &Type,
        access: &Access,
    ) {
        let (to, side) = (self.located(place), self.world().side);
        let event = self
            .terms
            .constant(u32::BITS, 2 * invariant + 1 + side as usize);
        let writes = Reach {
            arguments: vec![to],
            ..Reach::default()
        };
        let havoc = Havoc {
            event,
            writes,
            spares: None,
            escaped_before: self.escaped(),
            escaped_after: self.escaped(),
        };
        let (access, size) = (access.clone(), Some(access.pieces(ty).1));
        self.change(Change::Loop(vec![Scribble {
            havoc,
            access,
            size,
            may_write_undef: false,
        }]));
    }

    /// The condition that a block on the stack is not as alive as it was.
    pub(in crate::rung::smt::encode) fn lives_differ(&mut self, earlier: &State) -> Term {
        let (terms, world) = self.parts();
        let stack: Vec<u32> = world
            .outside
            .locals
            .iter()
            .filter(|(_, own)| !own.is_heap)
            .map(|(own, _)| *own)
            .collect();
        let differs = |number: u32| {
            let block = terms.constant(OBJECT_BITS, number);
            let [before, now] = [earlier.memory, world.state.memory]
                .map(|own| world.outside.is_alive(terms, own, block));
            terms.distinct(before, now)
        };
        let ways: Vec<Term> = stack.into_iter().map(differs).collect();
        terms.any(&ways)
    }

    /// The ways in which the current memory, which is the target's, fails to refine another, but for some places.
    pub(in crate::rung::smt::encode) fn memory_differences(
        &mut self,
        loose: &State,
        spared: &[(Located, &Type)],
        unknowns: &Unknowns,
    ) -> Vec<Term> {
        let spared: Vec<(Pointer, u64)> = spared
            .iter()
            .map(|(place, ty)| (self.located(*place), Access::default().pieces(ty).1))
            .collect();
        let (terms, world) = self.parts();
        let space = Space {
            bits: world.outside.address_bits,
            ..Space::DEFAULT
        };
        let (low, address) = (
            unknowns.get(terms, "block".into(), OUTSIDE_BITS),
            unknowns.get(terms, "address".into(), space.bits),
        );
        let locals = world.scope.objects.locals[0]
            .values()
            .filter(|own| own.is_paired);
        let locals: BTreeSet<u32> = locals
            .map(|own| own.block)
            .filter(|own| world.outside.locals.contains_key(own))
            .collect();
        let mut blocks: Vec<Term> = locals
            .into_iter()
            .map(|own| terms.constant(OBJECT_BITS, own))
            .collect();
        blocks.push(terms.extend(Operator::ZeroExtend, OBJECT_BITS, low));
        let mut ways = Vec::new();
        for block in blocks
            .into_iter()
            .filter(|_| loose.memory != world.state.memory)
        {
            let byte = Pointer {
                tag: terms.constant(TAG_BITS, 0u8),
                block,
                address,
                space,
            };
            let covers = |(own, size): &(Pointer, u64)| {
                let ([one, size], same_block) = (
                    [1, *size].map(|own| terms.constant(space.bits, own)),
                    terms.equal(own.block, block),
                );
                overlap(terms, same_block, [(address, one), (own.address, size)])
            };
            let covered: Vec<Term> = spared.iter().map(covers).collect();
            let is_spared = terms.any(&covered);
            let [own, other] = [loose.memory, world.state.memory]
                .map(|memory| world.outside.byte_at(terms, memory, byte, byte.tag));
            ways.push(
                Seen {
                    poison: terms.any(&[own.poison, is_spared]),
                    ..own
                }
                .is_broken_by(terms, &other),
            );
        }
        ways
    }
}
