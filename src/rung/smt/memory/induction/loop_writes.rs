//! Works out which memory a loop may write or free, and havocs it to stand for any number of
//! iterations.

use crate::ir::{
    Access, AddressSpace, Call, Definition, FnAttributes, Function, LoopId, Loops,
    MemoryInstruction, MemoryOp, Usage, ValueId,
};
use crate::rung::smt::memory::Memory;
use crate::rung::smt::memory::log::{Change, Havoc, LoopWrite};
use crate::rung::smt::memory::pointer::Pointer;
use crate::rung::smt::memory::reach::{Escapable, Reach};
use crate::solver::terms::{TRUE, Term};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::rc::Rc;

/// What one instruction of a loop may write.
#[derive(PartialEq)]
struct Write {
    reach: Reach,
    access: Access,
    /// The number of bytes written, if every iteration writes to the same address.
    size: Option<u64>,
    may_write_undef: bool,
}

/// Everything that a loop may write or free.
#[derive(Default)]
pub struct LoopEffects {
    writes: Vec<Write>,
    /// Whether the loop makes a call that may synchronise with another thread. `havoc_loop` then
    /// counts the skipped steps as such a call, which no store may be moved across.
    has_barrier: bool,
    /// The objects that the loop may free, and also write.
    frees: Option<Reach>,
    /// Whether the loop itself calls a deallocator. Unlike an unknown callee, it may then free a
    /// `dereferenceable` argument.
    frees_directly: bool,
}

/// Where a pointer that is used in a loop may get its provenance. From this, `reach_in_loop` finds
/// the objects that a write through the pointer may change in any iteration.
#[derive(Default)]
struct PointerSources {
    /// The allocations, and the pointers from before the loop, that it may be based on.
    bases: Vec<ValueId>,
    /// Whether the pointer may be loaded, returned by a call or cast from an integer, and so point
    /// into any escaped or external object.
    is_unknown: bool,
    /// Whether the pointer may be a frozen undef, and so point even into a local object that has
    /// not escaped.
    is_frozen: bool,
}

fn contains_pointer(function: &Function, id: ValueId) -> bool {
    function.values[id]
        .ty
        .has_part(&|part| part.space().is_some())
}

fn pointer_sources(
    function: &Function,
    loops: &Loops,
    loop_id: LoopId,
    pointer: ValueId,
) -> PointerSources {
    let mut sources = PointerSources::default();
    let mut worklist = vec![pointer];
    let mut visited = FxHashSet::default();
    while let Some(id) = worklist.pop() {
        let definition = &function.values[id].definition;
        let op = definition.memory_op();
        // An allocation is a base even if it does not dominate the loop, which it need not when it
        // reaches the loop through a `phi`.
        let is_allocation = matches!(
            op,
            Some(MemoryOp::Alloca { .. } | MemoryOp::Allocate { .. })
        );
        if loops.comes_before(loop_id, id) || is_allocation {
            sources.bases.push(id);
            continue;
        }
        let is_load = matches!(op, Some(MemoryOp::Load(_)));
        let is_freeze = matches!(definition, Definition::Freeze(_));
        sources.is_frozen |= is_freeze;
        sources.is_unknown |= is_freeze
            || is_load
            || matches!(definition, Definition::Call(_) | Definition::Landing { .. })
            || matches!(op, Some(MemoryOp::MaskedLoad | MemoryOp::FromInteger));
        if !is_load {
            for operand in loops.live_operands(function, id) {
                if contains_pointer(function, operand) && visited.insert(operand) {
                    worklist.push(operand);
                }
            }
        }
    }
    sources
}

/// Whether `instruction` stores an aggregate, whose padding becomes undef.
fn stores_aggregate(instruction: &MemoryInstruction) -> bool {
    matches!(&instruction.op, MemoryOp::Store(access) if !access.offsets.is_empty())
}

impl Memory<'_, '_> {
    /// The objects that `pointers` may point into, in any iteration of the loop.
    fn reach_in_loop(&mut self, loops: &Loops, loop_id: LoopId, pointers: &[ValueId]) -> Reach {
        let function = self.values.function;
        let mut reach = Reach::default();
        for pointer in pointers {
            let sources = pointer_sources(function, loops, loop_id, *pointer);
            let any_address = self.terms.constant(AddressSpace::DEFAULT.bits, 0u8);
            if sources.is_frozen {
                for number in self.state.shared.locals.keys() {
                    reach.arguments.push(Pointer::to_object(
                        self.terms,
                        *number,
                        any_address,
                        AddressSpace::DEFAULT,
                    ));
                }
            }
            reach.escaped_memory |= sources.is_unknown;
            for base in sources.bases {
                let is_encoded = loops.home[base].is_none() || self.values.table[base].is_some();
                if !is_encoded {
                    continue;
                }
                let value = self.values.get(self.terms, base);
                for (ty, lane) in function.values[base]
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

    /// The objects that `call` may write, in any iteration of the loop.
    fn call_reach_in_loop(&mut self, loops: &Loops, loop_id: LoopId, call: &Call) -> Reach {
        let facts = &call.linked().facts;
        let mut written = Vec::new();
        for (index, &argument) in call.arguments().iter().enumerate() {
            if contains_pointer(self.values.function, argument)
                && (call.is_volatile_store() || !facts.usages[index].contains(Usage::NO_WRITE))
            {
                written.push(argument);
            }
        }
        let mut reach = self.reach_in_loop(loops, loop_id, &written);
        reach.escaped_memory |= !facts.fn_attributes.contains(FnAttributes::WRITES_NO_OTHER);
        reach.errno |= !facts.fn_attributes.contains(FnAttributes::WRITES_NO_ERRNO);
        reach
    }

    /// What the loop may write or free, or `None` if it does neither.
    pub fn loop_effects(&mut self, loops: &Loops, loop_id: LoopId) -> Option<LoopEffects> {
        let function = self.values.function;
        let may_copy_undef = !self.options().objects.locals[self.values.side].is_empty()
            || function
                .memory_instructions()
                .any(|(_, instruction)| stores_aggregate(instruction));
        let mut effects = LoopEffects::default();
        for id in loops.instructions(function, loop_id) {
            let definition = &function.values[id].definition;
            let operands = definition.operands();
            let mut access = Access::aligned(1);
            let mut size = None;
            let mut may_write_undef = false;
            let mut may_free = false;
            let reach = match (definition, definition.memory_op()) {
                (_, Some(MemoryOp::Store(store))) => {
                    access.aliasing = store.aliasing.clone();
                    if !loops.defines(loop_id, operands[1]) {
                        size = Some(store.size_of(&function.values[operands[0]].ty));
                    }
                    may_write_undef = !store.offsets.is_empty();
                    self.reach_in_loop(loops, loop_id, &operands[1..])
                }
                (_, Some(MemoryOp::MaskedStore)) => {
                    self.reach_in_loop(loops, loop_id, &operands[1..2])
                }
                (_, Some(op @ (MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill))) => {
                    may_write_undef = *op != MemoryOp::Fill && may_copy_undef;
                    self.reach_in_loop(loops, loop_id, &operands[..1])
                }
                (_, Some(MemoryOp::Free(_))) => {
                    may_free = true;
                    effects.frees_directly = true;
                    self.reach_in_loop(loops, loop_id, &operands[..1])
                }
                (_, Some(op @ (MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd))) => {
                    may_write_undef = *op == MemoryOp::LifetimeStart;
                    self.reach_in_loop(loops, loop_id, &operands)
                }
                (Definition::Call(call), _) if !call.linked().is_read_only() => {
                    let callee = call.linked();
                    effects.has_barrier |= callee.is_barrier();
                    may_free = !callee.facts.fn_attributes.contains(FnAttributes::NOFREE);
                    self.call_reach_in_loop(loops, loop_id, call)
                }
                _ => continue,
            };
            if may_free {
                effects.frees = Some(effects.frees.take().unwrap_or_default().union(reach));
                continue;
            }
            let write = Write {
                reach,
                access,
                size,
                may_write_undef,
            };
            if !effects.writes.contains(&write) {
                effects.writes.push(write);
            }
        }
        (effects.frees.is_some() || !effects.writes.is_empty()).then_some(effects)
    }

    /// Changes the state to that after any number of iterations of a loop: it applies `effects`
    /// with unknown data, and lets everything in `escapes` escape. `invariant` is the index of the
    /// loop's invariant, and `is_in_both` says whether both functions have the loop. If so, the
    /// skipped steps count as one event, so that the events before and after them stay in order.
    pub fn havoc_loop(
        &mut self,
        invariant: usize,
        is_in_both: bool,
        effects: Option<LoopEffects>,
        escapes: &BTreeSet<Escapable>,
    ) {
        // The skipped steps get a name, as an event does, and the bytes that they write are an
        // unknown function of that name. A small number cannot clash with a real event's name,
        // whose high bits hold the callee's number, which is never 0.
        let event = self.terms.constant(u32::BITS, 2 * invariant + 1);
        for &escapable in escapes {
            let exists = match escapable {
                Escapable::Object(number) => self.locals().contains_key(&number),
                Escapable::Tag(_) => true,
            };
            if exists {
                self.state.path.escaped.insert(escapable, TRUE);
            }
        }
        if is_in_both {
            self.state.path.last_event = Some(event);
        }
        let Some(effects) = effects else {
            return;
        };
        if effects.has_barrier {
            self.state.path.last_barrier = Some(event);
        }
        let escaped = self.escaped();
        let havoc = |writes: Reach, frees_all_but: Option<Vec<Term>>| Havoc {
            event,
            writes,
            frees_all_but,
            escaped_before: escaped.clone(),
            escaped_after: escaped.clone(),
        };
        if !effects.writes.is_empty() {
            let writes = effects.writes.into_iter().map(|write| LoopWrite {
                havoc: havoc(write.reach, None),
                access: write.access,
                size: write.size,
                may_write_undef: write.may_write_undef,
            });
            self.log_change(Change::Loop(writes.collect()));
        }
        if let Some(reach) = effects.frees {
            let never_freed = if effects.frees_directly {
                Vec::new()
            } else {
                self.state.never_freed.clone()
            };
            self.log_change(Change::Call(Rc::new(havoc(reach, Some(never_freed)))));
        }
    }
}
