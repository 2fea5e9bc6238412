//! Gives atomic accesses their values.
//!
//! An atomic access to memory that other threads can reach stays an event, at which they may read
//! and write all such memory. An `atomicrmw` or a `cmpxchg` becomes two: one that gives the old
//! value, and one that takes the new.

use super::builder::Builder;
use super::originals;
use crate::ir::{
    Access, AccessKind, AccessOpcode, AccessQualifiers, BlockOrder, Call, CallForm, Definition,
    Function, MemoryOp, Op, Ordering, Side, Type, ValueId,
};

/// An atomic access or a fence that is not volatile, and has no `syncscope`.
#[derive(Clone, Copy)]
struct Atomic {
    id: ValueId,
    opcode: AccessOpcode,
    qualifiers: AccessQualifiers,
}

impl Atomic {
    fn at(function: &Function, id: ValueId) -> Option<Atomic> {
        match &function.values[id].definition {
            Definition::Call(Call {
                form:
                    CallForm::Access {
                        opcode, qualifiers, ..
                    },
                ..
            }) if !qualifiers.is_volatile && !qualifiers.has_scope => Some(Atomic {
                id,
                opcode: *opcode,
                qualifiers: *qualifiers,
            }),
            _ => None,
        }
    }

    fn all(function: &Function) -> Vec<Atomic> {
        function
            .instructions()
            .filter_map(|id| Atomic::at(function, id))
            .collect()
    }

    fn pointer_position(self) -> usize {
        usize::from(self.opcode == AccessOpcode::Store)
    }

    /// `None` for a fence.
    fn pointer(self, function: &Function) -> Option<ValueId> {
        function
            .call_at(self.id)
            .operands
            .get(self.pointer_position())
            .copied()
    }

    /// Adds the guarantees of `stronger` to its orderings.
    fn strengthen(self, function: &mut Function, stronger: AccessQualifiers) {
        let Definition::Call(Call {
            form: CallForm::Access {
                words, qualifiers, ..
            },
            ..
        }) = &mut function.values[self.id].definition
        else {
            return;
        };
        let old = orderings_text(*qualifiers);
        qualifiers.ordering |= stronger.ordering;
        qualifiers.failure_ordering |= stronger.failure_ordering;
        if let Some(last) = words.last_mut() {
            *last = last.replace(&old, &orderings_text(*qualifiers));
        }
    }
}

pub fn orderings_text(qualifiers: AccessQualifiers) -> String {
    let text = format!(
        " {} {}",
        qualifiers.ordering.name(),
        qualifiers.failure_ordering.name()
    );
    text.trim_end().into()
}

/// Whether both functions have the same atomic accesses, in the same order.
pub fn have_same_orderings(functions: &[Function; 2]) -> bool {
    let [source, target] = functions.each_ref().map(|function| {
        Vec::from_iter(
            Atomic::all(function)
                .into_iter()
                .map(|it| (it.opcode, it.qualifiers)),
        )
    });
    source == target
}

pub fn resolve(functions: &mut [Function; 2]) {
    let are_unordered_plain = may_ignore_unordered(&functions[Side::Target]);
    for function in functions.iter_mut() {
        merge_fences(function);
        for atomic in Atomic::all(function) {
            let is_private = atomic
                .pointer(function)
                .is_some_and(|pointer| is_private(function, pointer));
            if is_private
                || are_unordered_plain && atomic.qualifiers.ordering == Ordering::UNORDERED
            {
                expand(function, atomic, false);
            }
        }
    }
    // A stronger ordering refines a weaker one, so the source may take on that of any access.
    let [in_source, in_target] = functions.each_ref().map(Atomic::all);
    if in_source
        .iter()
        .map(|it| it.opcode)
        .eq(in_target.iter().map(|it| it.opcode))
    {
        for (src, tgt) in in_source.iter().zip(&in_target) {
            src.strengthen(&mut functions[Side::Source], tgt.qualifiers);
        }
    }
    for function in functions {
        for atomic in Atomic::all(function) {
            if matches!(
                atomic.opcode,
                AccessOpcode::AtomicRmw | AccessOpcode::CmpXchg
            ) {
                expand(function, atomic, true);
            }
        }
    }
}

/// An `unordered` access differs from a plain one only in that it must not be torn or repeated. The
/// target does neither if it has no plain access, and makes at most one such load and one such
/// store.
fn may_ignore_unordered(target: &Function) -> bool {
    let count = |opcode: AccessOpcode| {
        let all = Atomic::all(target).into_iter();
        all.filter(|it| it.opcode == opcode && it.qualifiers.ordering == Ordering::UNORDERED)
            .count()
    };
    let is_plain = |id: ValueId| {
        target.values[id].definition.accesses_memory() && Atomic::at(target, id).is_none()
    };
    !BlockOrder::of(target).has_cycle()
        && !target.instructions().any(is_plain)
        && count(AccessOpcode::Load) <= 1
        && count(AccessOpcode::Store) <= 1
}

/// Two fences in a row are one fence with the guarantees of both.
fn merge_fences(function: &mut Function) {
    for block in function.blocks.indices() {
        for pair in function.blocks[block].body.clone().windows(2) {
            let fence = |id: ValueId| {
                Atomic::at(function, id).filter(|it| it.opcode == AccessOpcode::Fence)
            };
            // `release` then `acquire` is weaker than `acq_rel`: what is acquired is not released.
            if let (Some(first), Some(second)) = (fence(pair[0]), fence(pair[1]))
                && [first, second].map(|it| it.qualifiers.ordering)
                    != [Ordering::RELEASE, Ordering::ACQUIRE]
            {
                second.strengthen(function, first.qualifiers);
                function.remove(first.id);
            }
        }
    }
}

/// Whether a pointer is into an `alloca` that is only ever accessed, so that no other thread can
/// reach it.
fn is_private(function: &Function, pointer: ValueId) -> bool {
    let (base, _) = function.base_and_offset(pointer);
    let is_derived = |id: ValueId| {
        function.values[id].ty.space().is_some() && function.base_and_offset(id).0 == base
    };
    let lets_escape = |user: ValueId| {
        let definition = &function.values[user].definition;
        let address = match (Atomic::at(function, user), definition.memory_op()) {
            _ if is_derived(user) => return false,
            (Some(atomic), _) => Some(atomic.pointer_position()),
            (_, Some(MemoryOp::Load(_) | MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)) => {
                Some(0)
            }
            (_, Some(MemoryOp::Store(_))) => Some(1),
            _ => None,
        };
        let mut operands = definition.operands().into_iter().enumerate();
        operands.any(|(at, operand)| Some(at) != address && is_derived(operand))
    };
    function.values[base].definition.is_alloca()
        && !function.instructions().any(lets_escape)
        && !function.returned_values().any(is_derived)
}

/// Replaces an access by a read, a computation and a write, which are events if it `is_shared`.
fn expand(function: &mut Function, atomic: Atomic, is_shared: bool) {
    let Atomic {
        id,
        opcode,
        qualifiers,
    } = atomic;
    let call = function.call_at(id).clone();
    let pointer = call.operands[atomic.pointer_position()];
    let access = Access {
        aliasing: call.site.aliasing.clone(),
        ..Access::aligned(call.site.arguments[atomic.pointer_position()].pointer.align)
    };
    let mut b = Builder::before(function, id);
    let event = |b: &mut Builder<'_>, half: &str, operands: &[ValueId], ty: Type| {
        let mut words = vec![format!("{} {half} ", opcode.name())];
        words.resize(operands.len(), ", ".into());
        words.push(format!("{} {}", orderings_text(qualifiers), ty));
        let form = CallForm::Access {
            words,
            kind: AccessKind::Synchronising,
            opcode,
            qualifiers,
        };
        let mut event = Call::bare(form, operands.to_vec());
        event.site.arguments[0] = call.site.arguments[0].clone();
        event.site.aliasing.clone_from(&call.site.aliasing);
        b.add(ty, Definition::Call(event))
    };
    let read = |b: &mut Builder<'_>, ty: Type| match is_shared {
        true => event(b, "read", &[pointer], ty),
        false => b.load(pointer, ty, access.clone()),
    };
    let result = match opcode {
        AccessOpcode::Load => {
            let ty = b.ty(id);
            Some(read(&mut b, ty))
        }
        AccessOpcode::Store => {
            b.store(call.operands[0], pointer, access.clone());
            None
        }
        AccessOpcode::AtomicRmw => {
            let Some(update) = qualifiers.update else {
                return;
            };
            let ty = b.ty(id);
            let old = read(&mut b, ty);
            let new = updated(&mut b, update, old, call.operands[1]);
            if is_shared {
                event(&mut b, "write", &[pointer, new], Type::Void);
            } else {
                b.store(new, pointer, access.clone());
            }
            Some(old)
        }
        AccessOpcode::CmpXchg => {
            let (ty, new) = (b.ty(id), call.operands[2]);
            let value_type = b.ty(new);
            let old = read(&mut b, value_type);
            let is_equal = b.op(Op::Eq, &[old, call.operands[1]]);
            let mut succeeds = b.read_once(is_equal);
            if qualifiers.is_weak {
                let is_lucky = b.any(&Type::Int(1));
                succeeds = b.op(Op::And, &[succeeds, is_lucky]);
            }
            let left = b.select(succeeds, new, old);
            if is_shared {
                event(&mut b, "write", &[pointer, left, succeeds], Type::Void);
            } else {
                b.store(left, pointer, access.clone());
            }
            Some(b.of_members(&ty, &[old, succeeds]))
        }
        AccessOpcode::Fence => return,
    };
    originals::replace(function, id, result);
}

/// What an `atomicrmw` stores. LangRef, "'atomicrmw' Instruction".
fn updated(b: &mut Builder<'_>, update: &str, old: ValueId, value: ValueId) -> ValueId {
    let op = match update {
        "xchg" => return value,
        "nand" => {
            let both = b.op(Op::And, &[old, value]);
            return b.not(both);
        }
        "uinc_wrap" => {
            let (wraps, next, zero) = (
                b.op(Op::Uge, &[old, value]),
                b.with_constant(Op::Add, old, 1),
                b.like(old, 0),
            );
            return b.select(wraps, zero, next);
        }
        // `old - 1` is at least `value` just if `old` is 0 or exceeds it.
        "udec_wrap" => {
            let previous = b.with_constant(Op::Sub, old, 1);
            return b.op(Op::UMin, &[previous, value]);
        }
        // A difference that wraps exceeds `old`.
        "usub_cond" => {
            let difference = b.op(Op::Sub, &[old, value]);
            return b.op(Op::UMin, &[difference, old]);
        }
        "max" => Op::SMax,
        "min" => Op::SMin,
        "umax" => Op::UMax,
        "umin" => Op::UMin,
        "fmax" => Op::MaxNum,
        "fmin" => Op::MinNum,
        "fmaximum" => Op::Maximum,
        "fminimum" => Op::Minimum,
        "usub_sat" => Op::USubSat,
        name => Op::named(name).expect("the other updates are named as their instructions"),
    };
    b.op(op, &[old, value])
}

#[derive(PartialEq)]
struct PlacedAccess {
    opcode: AccessOpcode,
    is_atomic: bool,
    /// A parameter or a global, and an offset from it. `None` for a fence.
    place: Option<(String, u64)>,
}

/// Whether both functions make the same accesses through the same parameters and globals, and
/// nothing else that accesses memory. LLVM has then merged and moved none, and any difference at an
/// atomic one is a fault.
pub fn have_same_accesses(functions: &[Function; 2]) -> bool {
    let [source, target] = functions.each_ref().map(|function| {
        let access = |id: ValueId| {
            let definition = &function.values[id].definition;
            let (opcode, is_atomic, pointer) =
                match (Atomic::at(function, id), definition.memory_op()) {
                    (Some(atomic), _) => (atomic.opcode, true, atomic.pointer(function)),
                    (_, Some(MemoryOp::Load(_))) => {
                        (AccessOpcode::Load, false, Some(definition.operands()[0]))
                    }
                    (_, Some(MemoryOp::Store(_))) => {
                        (AccessOpcode::Store, false, Some(definition.operands()[1]))
                    }
                    _ => return None,
                };
            let Some((base, offset)) = pointer.map(|it| function.base_and_offset(it)) else {
                return Some(PlacedAccess {
                    opcode,
                    is_atomic,
                    place: None,
                });
            };
            let parameter = function
                .parameters
                .iter()
                .position(|it| it.value == base && !it.is_noalias());
            let global = function
                .global_at(base)
                .filter(|it| !it.is_local && !it.is_constant && !it.is_thread_local);
            let name = parameter
                .map(|at| at.to_string())
                .or(global.map(|it| format!("@{}", it.name)))?;
            Some(PlacedAccess {
                opcode,
                is_atomic,
                place: Some((name, offset)),
            })
        };
        let accesses = function
            .instructions()
            .filter(|id| function.values[*id].definition.accesses_memory());
        accesses
            .map(access)
            .collect::<Option<Vec<_>>>()
            .filter(|_| function.blocks.len() == 1)
    });
    // LLVM may forward a value between a plain access and another access to the same place.
    let is_alone = |accesses: &[PlacedAccess]| {
        accesses.iter().all(
            |PlacedAccess {
                 is_atomic, place, ..
             }| {
                *is_atomic || accesses.iter().filter(|it| it.place == *place).count() == 1
            },
        )
    };
    source == target && source.is_some_and(|accesses| is_alone(&accesses))
}
