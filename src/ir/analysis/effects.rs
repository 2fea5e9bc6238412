//! Which attributes a body keeps, whatever it is given. Its calls are taken to keep their own, which is owed elsewhere.

use super::origins::{Origins, TRACKED_PARAMETERS, has_pointer};
use crate::ir::{
    AccessKind, BlockId, BlockOrder, Body, Call, CallForm, Definition, FnAttributes, Function,
    MemoryInstruction, MemoryOp, Op, Terminator, Usage, ValueId, quoted,
};
use index_vec::IndexVec;
use index_vec::index_vec;

/// An instruction that may go against some attributes.
pub struct Effect {
    pub at: ValueId,
    pub against: FnAttributes,
    /// A parameter, and the attributes of it.
    pub against_parameter: Option<(usize, Usage)>,
    /// To run the instruction under one of them is undefined, unless `unless_zero` is zero or null.
    pub is_certain: bool,
    pub unless_zero: Option<ValueId>,
}

pub struct Effects {
    pub all: Vec<Effect>,
    /// The function attributes that hold.
    pub fn_attributes: FnAttributes,
    /// The attributes that hold of each parameter.
    pub usages: Vec<Usage>,
    /// `noalias` holds of the result.
    pub returns_fresh: bool,
    /// No `tail` call can reach the function's stack.
    pub keeps_tail_markers: bool,
}

const PROVABLE: FnAttributes = FnAttributes::MEMORY
    .union(FnAttributes::OF_ENDING)
    .union(FnAttributes::NOCALLBACK)
    .union(FnAttributes::NOFREE)
    .union(FnAttributes::NORECURSE)
    .union(FnAttributes::NOSYNC)
    .union(FnAttributes::NOUNWIND);
const TERMINATION: FnAttributes = FnAttributes::WILLRETURN.union(FnAttributes::MUSTPROGRESS);
const ARGUMENT_MEMORY: FnAttributes =
    FnAttributes::READS_NO_ARGUMENT.union(FnAttributes::WRITES_NO_ARGUMENT);
const HIDDEN_MEMORY: FnAttributes =
    FnAttributes::READS_NO_HIDDEN.union(FnAttributes::WRITES_NO_HIDDEN);
const ACCESSES: Usage = Usage::NO_READ.union(Usage::NO_WRITE).union(Usage::NOFREE);
const KEPT: Usage = Usage::KEEPS_NO_ADDRESS.union(Usage::KEEPS_NO_PROVENANCE);
const RETURNED: Usage = Usage::RETURNS_NO_ADDRESS.union(Usage::RETURNS_NO_PROVENANCE);

#[derive(Clone, Copy, PartialEq)]
enum Violation {
    Read,
    Write,
    Free,
}

struct Walk<'f> {
    function: &'f Function,
    origins: IndexVec<ValueId, Origins>,
    effects: Vec<Effect>,
    /// What has been stored or handed on, so that other pointers may reach it.
    escaped: Origins,
    at: ValueId,
}

impl Effects {
    pub fn of(function: &Function) -> Effects {
        let origins = Origins::of(function);
        let mut walk = Walk {
            function,
            origins,
            effects: Vec::new(),
            escaped: Origins::default(),
            at: ValueId::PLACEHOLDER,
        };
        let order = BlockOrder::of(function);
        let mut fn_attributes = PROVABLE
            - if order.has_cycle() {
                TERMINATION
            } else {
                FnAttributes::empty()
            };
        let mut usages = vec![
            ACCESSES | Usage::CAPTURES_NONE;
            function.parameters.len().min(TRACKED_PARAMETERS)
        ];
        usages.resize(function.parameters.len(), Usage::empty());
        let mut returned = Origins::default();
        for block in order.blocks.iter().map(|at| &function.blocks[*at]) {
            block.body.iter().for_each(|id| walk.instruction(*id));
            match block.terminator {
                Terminator::Return(Some(value)) => returned = returned.with(walk.origins[value]),
                Terminator::Resume(value) => {
                    fn_attributes -= FnAttributes::NOUNWIND;
                    walk.at = value;
                    walk.capture(value, KEPT | ACCESSES);
                }
                _ => {}
            }
        }
        walk.settle_certainty();
        returned.parameters().for_each(|at| usages[at] -= RETURNED);
        for effect in &walk.effects {
            fn_attributes -= effect.against;
            if let Some((at, usage)) = effect.against_parameter {
                usages[at] -= usage;
            }
        }
        // Once a parameter has escaped, whatever uses other memory may use it too, and may return it.
        if walk.escaped.parameters().next().is_some() || usages.len() > TRACKED_PARAMETERS {
            fn_attributes.set(
                FnAttributes::READS_NO_ARGUMENT,
                fn_attributes
                    .contains(FnAttributes::READS_NO_ARGUMENT | FnAttributes::READS_NO_OTHER),
            );
            fn_attributes.set(
                FnAttributes::WRITES_NO_ARGUMENT,
                fn_attributes
                    .contains(FnAttributes::WRITES_NO_ARGUMENT | FnAttributes::WRITES_NO_OTHER),
            );
        }
        if returned.may_be(Origins::UNKNOWN) {
            walk.escaped
                .parameters()
                .for_each(|at| usages[at] -= RETURNED);
        }
        fn_attributes.set(
            FnAttributes::NORETURN,
            !may_return(function, |id, call| {
                function
                    .claims(id, call)
                    .fn_attributes
                    .contains(FnAttributes::NORETURN)
            }),
        );
        let may_reach_stack = |call: &Call| {
            let mut arguments = call.arguments().iter().zip(&call.site.arguments);
            walk.escaped.may_be(Origins::STACK)
                || arguments.any(|(id, attributes)| {
                    !attributes.is_copied() && walk.origins[*id].may_be(Origins::STACK)
                })
        };
        let tail_intrinsics_keep_off = function.memory_instructions().all(|(_, instruction)| {
            !instruction.site.as_ref().is_some_and(|site| site.is_tail)
                || !walk.escaped.may_be(Origins::STACK)
                    && instruction
                        .operands
                        .iter()
                        .all(|id| !walk.origins[*id].may_be(Origins::STACK))
        });
        Effects {
            fn_attributes,
            usages,
            returns_fresh: returned.with(Origins::FRESH) == Origins::FRESH
                && !walk.escaped.may_be(Origins::FRESH),
            keeps_tail_markers: tail_intrinsics_keep_off
                && function
                    .calls()
                    .all(|(_, call)| !call.site.is_tail || !may_reach_stack(call)),
            all: walk.effects,
        }
    }
}

/// Whether control can come to a `ret` without passing a call that `stops` it.
fn may_return(function: &Function, stops: impl Fn(ValueId, &Call) -> bool) -> bool {
    let (mut waiting, mut seen) = (
        vec![BlockId::ENTRY],
        index_vec![false; function.blocks.len()],
    );
    while let Some(at) = waiting.pop() {
        let block = &function.blocks[at];
        if std::mem::replace(&mut seen[at], true) {
            continue;
        }
        let stop = block
            .body
            .iter()
            .find(|id| match &function.values[**id].definition {
                Definition::Call(call) => stops(**id, call),
                definition => *definition == Definition::Trap,
            });
        match (stop, &block.terminator) {
            (Some(id), _) => waiting.extend(function.unwinds_to(*id)),
            (None, Terminator::Return(_)) => return true,
            (None, terminator) => waiting.extend(terminator.successors()),
        }
    }
    false
}

fn calls_itself(function: &Function, call: &Call) -> bool {
    function.called(call).is_some_and(|(callee, found)| {
        found.body == Body::Exact && callee.name == quoted(&function.name)
    })
}

impl Walk<'_> {
    fn note(
        &mut self,
        against: FnAttributes,
        against_parameter: Option<(usize, Usage)>,
    ) -> &mut Effect {
        self.effects.push_mut(Effect {
            at: self.at,
            against,
            against_parameter,
            is_certain: false,
            unless_zero: None,
        })
    }

    /// Returns the effects that it adds.
    fn access(&mut self, pointer: ValueId, way: Violation) -> &mut [Effect] {
        let (origins, first) = (self.origins[pointer], self.effects.len());
        let forbids = |reads: FnAttributes| {
            FnAttributes::from_bits_truncate(reads.bits() << u32::from(way != Violation::Read))
        };
        let usage = match way {
            Violation::Read => Usage::NO_READ,
            Violation::Write => Usage::NO_WRITE,
            Violation::Free => Usage::NO_WRITE | Usage::NOFREE,
        };
        for at in origins.parameters() {
            self.note(forbids(FnAttributes::READS_NO_ARGUMENT), Some((at, usage)));
        }
        if origins.may_be(Origins::GLOBAL.with(Origins::FRESH).with(Origins::UNKNOWN)) {
            self.note(forbids(FnAttributes::READS_NO_OTHER), None);
        }
        if origins.may_be(Origins::UNKNOWN) {
            self.note(forbids(FnAttributes::READS_NO_ERRNO), None);
        }
        &mut self.effects[first..]
    }

    /// A write that is surely made, unless `unless_zero` is zero.
    fn write(&mut self, pointer: ValueId, way: Violation, unless_zero: Option<ValueId>) {
        let is_certain = self.origins[pointer].is_exact();
        for effect in self.access(pointer, way) {
            (effect.is_certain, effect.unless_zero) = (is_certain, unless_zero);
        }
    }

    fn capture(&mut self, pointer: ValueId, against: Usage) {
        let origins = self.origins[pointer];
        if against.intersects(Usage::KEEPS_NO_PROVENANCE) {
            self.escaped = self.escaped.with(origins);
        }
        for at in origins.parameters().filter(|_| !against.is_empty()) {
            self.note(FnAttributes::empty(), Some((at, against)));
        }
    }

    fn instruction(&mut self, id: ValueId) {
        self.at = id;
        match &self.function.values[id].definition {
            Definition::Memory(instruction) => self.memory(instruction),
            Definition::Call(call) => match &call.form {
                CallForm::Access { words, kind } => self.volatile_or_atomic(call, words, *kind),
                _ => self.call(call),
            },
            Definition::Trap => {
                self.note(TERMINATION, None);
                self.note(FnAttributes::WRITES_NO_HIDDEN, None).is_certain = true;
            }
            _ => {}
        }
    }

    fn memory(&mut self, instruction: &MemoryInstruction) {
        let operands = &instruction.operands;
        match &instruction.op {
            MemoryOp::Load(_) | MemoryOp::MaskedLoad => {
                _ = self.access(operands[0], Violation::Read)
            }
            MemoryOp::Store(_) => {
                self.write(operands[1], Violation::Write, None);
                self.capture(operands[0], KEPT | ACCESSES);
            }
            MemoryOp::MaskedStore => {
                self.access(operands[1], Violation::Write);
                self.capture(operands[0], KEPT | ACCESSES);
            }
            MemoryOp::Copy | MemoryOp::Move => {
                self.access(operands[1], Violation::Read);
                self.write(operands[0], Violation::Write, Some(operands[2]));
            }
            MemoryOp::Fill => self.write(operands[0], Violation::Write, Some(operands[2])),
            MemoryOp::Compare(op, _) => {
                for (pointer, other) in [(operands[0], operands[1]), (operands[1], operands[0])] {
                    let is_null_test = matches!(op, Op::Eq | Op::Ne)
                        && self.function.literal(other) == Some(0)
                        && self.function.values[pointer].definition == Definition::Argument;
                    self.capture(
                        pointer,
                        if is_null_test {
                            Usage::KEEPS_NO_NULLNESS
                        } else {
                            Usage::KEEPS_NO_ADDRESS
                        },
                    );
                }
            }
            MemoryOp::ToInteger => self.capture(operands[0], KEPT | ACCESSES),
            MemoryOp::ToAddress | MemoryOp::Mask => {
                self.capture(operands[0], Usage::KEEPS_NO_ADDRESS)
            }
            MemoryOp::Allocate { .. } | MemoryOp::Free(_) => {
                self.note(HIDDEN_MEMORY, None);
                if instruction.frees() {
                    let is_free = matches!(instruction.op, MemoryOp::Free(_));
                    let freed = operands[if is_free { 0 } else { 3 }];
                    self.access(freed, Violation::Read);
                    self.write(freed, Violation::Free, Some(freed));
                    // `nofree` allows a function to free what it has itself allocated.
                    let is_certain = is_free && self.origins[freed].is_exact();
                    let effect = self.note(FnAttributes::NOFREE, None);
                    (effect.is_certain, effect.unless_zero) = (is_certain, Some(freed));
                }
            }
            _ => {}
        }
    }

    fn volatile_or_atomic(&mut self, call: &Call, words: &[String], kind: AccessKind) {
        let has_word = |wanted: &[&str]| {
            words
                .iter()
                .flat_map(|text| text.split([' ', ',']))
                .any(|word| wanted.contains(&word))
        };
        let (is_load, is_store) = (words[0].starts_with("load"), words[0].starts_with("store"));
        let is_volatile = kind != AccessKind::Synchronising || has_word(&["volatile"]);
        let address = call.operands.get(usize::from(is_store)).copied();
        let is_ordered = has_word(&["acquire", "release", "acq_rel", "seq_cst"]);
        if is_volatile || is_ordered {
            let is_certain = is_ordered
                && !words.iter().any(|text| text.contains("syncscope"))
                && address.is_none_or(|pointer| self.origins[pointer].is_exact());
            let effect = self.note(FnAttributes::NOSYNC, None);
            (effect.is_certain, effect.unless_zero) = (is_certain, address);
        }
        let Some(address) = address else {
            self.note(FnAttributes::MEMORY, None);
            return;
        };
        if !is_store || is_ordered {
            self.access(address, Violation::Read);
        }
        if !is_load || is_ordered {
            self.access(address, Violation::Write);
        }
        if is_volatile {
            self.note(
                HIDDEN_MEMORY
                    | if is_load {
                        FnAttributes::empty()
                    } else {
                        TERMINATION
                    },
                None,
            );
            self.capture(address, Usage::KEEPS_NO_ADDRESS);
        }
        for (_, value) in call
            .operands
            .iter()
            .enumerate()
            .filter(|(at, _)| *at != usize::from(is_store))
        {
            self.capture(*value, KEPT | ACCESSES);
        }
    }

    fn call(&mut self, call: &Call) {
        let (function, id) = (self.function, self.at);
        let claims = function.claims(id, call);
        let mut kept = claims.fn_attributes | ARGUMENT_MEMORY | FnAttributes::NORETURN;
        let is_external = function
            .called(call)
            .is_some_and(|(_, found)| found.body == Body::MissingProgram);
        kept.set(
            FnAttributes::NOCALLBACK,
            kept.contains(FnAttributes::NOCALLBACK) && is_external,
        );
        kept.set(
            FnAttributes::NORECURSE,
            kept.intersects(FnAttributes::NORECURSE | FnAttributes::NOCALLBACK),
        );
        kept.set(
            FnAttributes::MUSTPROGRESS,
            kept.contains(FnAttributes::WILLRETURN),
        );
        if function.unwinds_to(id).is_some() && !function.may_skip_pad(id) {
            kept |= FnAttributes::NOUNWIND;
        }
        self.note(PROVABLE - kept, None);
        if let ([freed], Some((callee, _))) = (call.arguments(), function.called(call))
            && (is_external
                && callee.name == "free"
                && !(claims.fn_attributes | function.fn_attributes)
                    .contains(FnAttributes::NOBUILTIN))
            && !claims.fn_attributes.contains(FnAttributes::NOFREE)
        {
            let is_certain = self.origins[*freed].is_exact();
            let effect = self.note(FnAttributes::NOFREE, None);
            (effect.is_certain, effect.unless_zero) = (is_certain, Some(*freed));
        }
        if calls_itself(function, call) {
            self.note(FnAttributes::NORECURSE, None).is_certain = true;
            let can_unwind = |(id, call): (ValueId, &Call)| {
                !calls_itself(function, call)
                    && !function
                        .claims(id, call)
                        .fn_attributes
                        .contains(FnAttributes::NOUNWIND)
            };
            let never_ends = !function.calls().any(can_unwind)
                && function.personality.is_none()
                && !may_return(function, |_, call| calls_itself(function, call));
            self.note(FnAttributes::WILLRETURN, None).is_certain = never_ends;
            self.note(FnAttributes::MUSTPROGRESS, None);
        }
        let writes = !claims.fn_attributes.contains(FnAttributes::WRITES_NOTHING);
        for (argument, usage) in call.arguments().iter().zip(&claims.usages) {
            for (way, forbidden) in [
                (Violation::Read, Usage::NO_READ),
                (Violation::Write, Usage::NO_WRITE),
            ] {
                if !usage.contains(forbidden) {
                    self.access(*argument, way);
                }
            }
            // What a pointer result holds of it is among that result's origins.
            let may_be_returned =
                has_pointer(function, id) && !usage.contains(Usage::RETURNS_NO_PROVENANCE);
            let mut against = if may_be_returned {
                KEPT - *usage
            } else {
                usage.may_be_kept()
            };
            if !usage.intersects(Usage::NOFREE | Usage::NO_WRITE) {
                against |= Usage::NOFREE;
            }
            let leaves_otherwise = writes
                || !has_pointer(function, id)
                || !claims.fn_attributes.contains(FnAttributes::NOUNWIND);
            if against.intersects(Usage::KEEPS_NO_PROVENANCE) && leaves_otherwise {
                against |= if against.contains(Usage::KEEPS_NO_PROVENANCE) {
                    ACCESSES
                } else {
                    Usage::NO_READ
                };
            }
            self.capture(*argument, against);
        }
        if let Some(callee) = call.operands.get(call.arguments().len()) {
            self.access(*callee, Violation::Read);
        }
    }

    /// A parameter that is stored outside is surely captured, if nothing else writes and so could take it back.
    fn settle_certainty(&mut self) {
        let function = self.function;
        let mut writers = function.instructions().filter(|id| {
            let definition = &function.values[*id].definition;
            definition.accesses_memory()
                && !matches!(definition.memory_op(), Some(MemoryOp::Load(_)))
        });
        let (Some(only), None) = (writers.next(), writers.next()) else {
            return;
        };
        let Definition::Memory(MemoryInstruction {
            op: MemoryOp::Store(_),
            operands,
            ..
        }) = &function.values[only].definition
        else {
            return;
        };
        let (stored, parameter) = (operands[0], self.origins[operands[0]].parameters().next());
        let is_plain = function.values[stored].definition == Definition::Argument
            && function.values[stored].ty.is_scalar();
        if let (Some(at), true) = (
            parameter,
            is_plain
                && self.origins[operands[1]].is_exact()
                && !BlockOrder::of(function).has_cycle(),
        ) {
            self.at = only;
            let effect = self.note(
                FnAttributes::empty(),
                Some((at, Usage::KEEPS_NO_PROVENANCE)),
            );
            (effect.is_certain, effect.unless_zero) = (true, Some(stored));
        }
    }
}
