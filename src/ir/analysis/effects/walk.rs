//! Lists the attributes that each instruction may violate.

use super::{ACCESSES, CAPTURES, Effect, PROVABLE, TERMINATION, may_return};
use crate::ir::analysis::{BlockOrder, origins::Origins};
use crate::ir::{
    AccessOpcode, AccessQualifiers, Body, Call, CallAttributes, CallForm, Definition, FnAttributes,
    Function, MemoryInstruction, MemoryOp, Op, Usage, ValueId, quoted,
};
use index_vec::IndexVec;

const ARGUMENT_MEMORY: FnAttributes =
    FnAttributes::READS_NO_ARGUMENT.union(FnAttributes::WRITES_NO_ARGUMENT);

const INACCESSIBLE_MEMORY: FnAttributes =
    FnAttributes::READS_NO_INACCESSIBLE.union(FnAttributes::WRITES_NO_INACCESSIBLE);

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Read,
    Write,
    Free,
}

pub struct Walk<'f> {
    function: &'f Function,
    pub origins: IndexVec<ValueId, Origins>,
    pub effects: Vec<Effect>,
    /// The objects whose provenance has been captured, so that unrelated pointers may access them.
    pub escaped: Origins,
    /// The instruction being visited.
    at: ValueId,
}

fn calls_itself(function: &Function, call: &Call) -> bool {
    function.called(call).is_some_and(|(callee, declaration)| {
        declaration.body == Body::Exact && callee.name == quoted(&function.name)
    })
}

impl<'f> Walk<'f> {
    pub fn new(function: &'f Function) -> Walk<'f> {
        Walk {
            function,
            origins: Origins::of(function),
            effects: Vec::new(),
            escaped: Origins::default(),
            at: ValueId::PLACEHOLDER,
        }
    }

    pub fn instruction(&mut self, id: ValueId) {
        self.at = id;
        match &self.function.values[id].definition {
            Definition::Memory(instruction) => self.memory(instruction),
            Definition::Call(call) => match &call.form {
                CallForm::Access {
                    opcode, qualifiers, ..
                } => self.volatile_or_atomic(call, *opcode, *qualifiers),
                _ => self.call(call),
            },
            Definition::Trap => {
                self.note(TERMINATION, None);
                self.note(FnAttributes::WRITES_NO_INACCESSIBLE, None)
                    .is_certain = true;
            }
            _ => {}
        }
    }

    pub fn resume(&mut self, exception: ValueId) {
        self.at = exception;
        self.capture(exception, CAPTURES | ACCESSES);
    }

    /// Records that the current instruction may violate these attributes.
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

    /// Records a violation of `against`, which `is_certain` unless `unless_zero` is zero or null.
    fn note_violation(
        &mut self,
        against: FnAttributes,
        is_certain: bool,
        unless_zero: Option<ValueId>,
    ) {
        let effect = self.note(against, None);
        effect.is_certain = is_certain;
        effect.unless_zero = unless_zero;
    }

    /// Records a possible access through `pointer`, and returns the effects that this adds.
    fn access(&mut self, pointer: ValueId, action: Action) -> &mut [Effect] {
        let origins = self.origins[pointer];
        let first = self.effects.len();
        // Each location's "does not write" bit is the one above its "does not read" bit.
        let forbids = |reads: FnAttributes| {
            FnAttributes::from_bits_truncate(reads.bits() << u32::from(action != Action::Read))
        };
        let usage = match action {
            Action::Read => Usage::NO_READ,
            Action::Write => Usage::NO_WRITE,
            Action::Free => Usage::NO_WRITE | Usage::NOFREE,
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

    /// Records a write that is certain to happen, unless `unless_zero` is zero or null.
    fn write(&mut self, pointer: ValueId, action: Action, unless_zero: Option<ValueId>) {
        let is_certain = self.origins[pointer].is_exact();
        for effect in self.access(pointer, action) {
            effect.is_certain = is_certain;
            effect.unless_zero = unless_zero;
        }
    }

    /// Records a use of `pointer` that may violate `against` on the parameters that it is based on.
    fn capture(&mut self, pointer: ValueId, against: Usage) {
        if against.is_empty() {
            return;
        }
        let origins = self.origins[pointer];
        if against.intersects(Usage::KEEPS_NO_PROVENANCE) {
            self.escaped = self.escaped.with(origins);
        }
        for at in origins.parameters() {
            self.note(FnAttributes::empty(), Some((at, against)));
        }
    }

    fn memory(&mut self, instruction: &MemoryInstruction) {
        let operands = &instruction.operands;
        match &instruction.op {
            MemoryOp::Load(_) | MemoryOp::MaskedLoad => {
                self.access(operands[0], Action::Read);
            }
            MemoryOp::Store(_) => {
                self.write(operands[1], Action::Write, None);
                self.capture(operands[0], CAPTURES | ACCESSES);
            }
            MemoryOp::MaskedStore => {
                self.access(operands[1], Action::Write);
                self.capture(operands[0], CAPTURES | ACCESSES);
            }
            MemoryOp::Copy | MemoryOp::Move => {
                self.access(operands[1], Action::Read);
                self.write(operands[0], Action::Write, Some(operands[2]));
            }
            MemoryOp::Fill => self.write(operands[0], Action::Write, Some(operands[2])),
            MemoryOp::Compare(op, _) => {
                for (pointer, compared_with) in
                    [(operands[0], operands[1]), (operands[1], operands[0])]
                {
                    let is_null_test = matches!(op, Op::Eq | Op::Ne)
                        && self.function.literal(compared_with) == Some(0)
                        && self.function.values[pointer].definition == Definition::Argument;
                    let against = if is_null_test {
                        Usage::KEEPS_NO_NULLNESS
                    } else {
                        Usage::KEEPS_NO_ADDRESS
                    };
                    self.capture(pointer, against);
                }
            }
            MemoryOp::ToInteger => self.capture(operands[0], CAPTURES | ACCESSES),
            MemoryOp::ToAddress | MemoryOp::Mask => {
                self.capture(operands[0], Usage::KEEPS_NO_ADDRESS)
            }
            MemoryOp::Allocate { .. } | MemoryOp::Free(_) => {
                self.note(INACCESSIBLE_MEMORY, None);
                if instruction.frees() {
                    let is_free = matches!(instruction.op, MemoryOp::Free(_));
                    let freed = operands[if is_free { 0 } else { 3 }];
                    self.access(freed, Action::Read);
                    self.write(freed, Action::Free, Some(freed));
                    // `nofree` allows a function to free what it has itself allocated.
                    let is_certain = is_free && self.origins[freed].is_exact();
                    self.note_violation(FnAttributes::NOFREE, is_certain, Some(freed));
                }
            }
            _ => {}
        }
    }

    fn volatile_or_atomic(
        &mut self,
        call: &Call,
        opcode: AccessOpcode,
        qualifiers: AccessQualifiers,
    ) {
        let AccessQualifiers {
            is_volatile,
            has_scope,
            ..
        } = qualifiers;
        let is_ordered = qualifiers.is_ordered();
        let is_load = opcode == AccessOpcode::Load;
        let is_store = opcode == AccessOpcode::Store;
        let address = call.operands.get(usize::from(is_store)).copied();
        if is_volatile || is_ordered {
            let is_certain = is_ordered
                && !has_scope
                && address.is_none_or(|pointer| self.origins[pointer].is_exact());
            self.note_violation(FnAttributes::NOSYNC, is_certain, address);
        }
        let Some(address) = address else {
            self.note(FnAttributes::MEMORY, None);
            return;
        };
        if !is_store || is_ordered {
            self.access(address, Action::Read);
        }
        if !is_load || is_ordered {
            self.access(address, Action::Write);
        }
        if is_volatile {
            let mut against = INACCESSIBLE_MEMORY;
            if !is_load {
                against |= TERMINATION;
            }
            self.note(against, None);
            self.capture(address, Usage::KEEPS_NO_ADDRESS);
        }
        for (at, value) in call.operands.iter().enumerate() {
            if at != usize::from(is_store) {
                self.capture(*value, CAPTURES | ACCESSES);
            }
        }
    }

    fn call(&mut self, call: &Call) {
        let function = self.function;
        let attributes = function.call_attributes(self.at, call);
        let external = function
            .called(call)
            .filter(|(_, declaration)| declaration.body == Body::Absent);
        let preserved = self.preserved_by_call(attributes.fn_attributes, external.is_some());
        self.note(PROVABLE - preserved, None);
        if let [freed] = *call.arguments()
            && external.is_some_and(|(callee, _)| callee.name == "free")
            && !(attributes.fn_attributes | function.fn_attributes)
                .contains(FnAttributes::NOBUILTIN)
            && !attributes.fn_attributes.contains(FnAttributes::NOFREE)
        {
            let is_certain = self.origins[freed].is_exact();
            self.note_violation(FnAttributes::NOFREE, is_certain, Some(freed));
        }
        if calls_itself(function, call) {
            self.recursive_call();
        }
        for (argument, usage) in call.arguments().iter().zip(&attributes.usages) {
            self.argument(*argument, *usage, &attributes);
        }
        if let Some(callee) = call.operands.get(call.arguments().len()) {
            self.access(*callee, Action::Read);
        }
    }

    /// The attributes of the caller that the current call cannot violate, given those of the call.
    fn preserved_by_call(&self, of_call: FnAttributes, is_external: bool) -> FnAttributes {
        // The callee's `argmem` is not the caller's, so `argument` accounts for it.
        let mut preserved = of_call | ARGUMENT_MEMORY | FnAttributes::NORETURN;
        if !is_external {
            preserved -= FnAttributes::NOCALLBACK;
        }
        if preserved.contains(FnAttributes::NOCALLBACK) {
            preserved |= FnAttributes::NORECURSE;
        }
        preserved.set(
            FnAttributes::MUSTPROGRESS,
            of_call.contains(FnAttributes::WILLRETURN),
        );
        if self.function.unwinds_to(self.at).is_some() && !self.function.may_skip_pad(self.at) {
            preserved |= FnAttributes::NOUNWIND;
        }
        preserved
    }

    fn recursive_call(&mut self) {
        let function = self.function;
        self.note_violation(FnAttributes::NORECURSE, true, None);
        let can_unwind = |(id, call): (ValueId, &Call)| {
            !calls_itself(function, call)
                && !function
                    .call_attributes(id, call)
                    .fn_attributes
                    .contains(FnAttributes::NOUNWIND)
        };
        let never_ends = !function.calls().any(can_unwind)
            && function.personality.is_none()
            && !may_return(function, |_, call| calls_itself(function, call));
        self.note_violation(FnAttributes::WILLRETURN, never_ends, None);
        self.note(FnAttributes::MUSTPROGRESS, None);
    }

    /// Records what the callee of the current call may do with an argument of this `usage`.
    fn argument(&mut self, argument: ValueId, usage: Usage, call: &CallAttributes) {
        if !usage.contains(Usage::NO_READ) {
            self.access(argument, Action::Read);
        }
        if !usage.contains(Usage::NO_WRITE) {
            self.access(argument, Action::Write);
        }
        let returns_pointer = self.function.values[self.at].ty.has_pointer();
        // If the result may be based on the argument, `Origins` follows it, so that is no capture.
        let mut against = if returns_pointer && !usage.contains(Usage::RETURNS_NO_PROVENANCE) {
            CAPTURES - usage
        } else {
            usage.may_be_kept()
        };
        if !usage.intersects(Usage::NOFREE | Usage::NO_WRITE) {
            against |= Usage::NOFREE;
        }
        let leaks_only_by_result = returns_pointer
            && call
                .fn_attributes
                .contains(FnAttributes::WRITES_NOTHING | FnAttributes::NOUNWIND);
        if !leaks_only_by_result {
            if against.contains(Usage::KEEPS_NO_PROVENANCE) {
                against |= ACCESSES;
            } else if against.intersects(Usage::KEEPS_NO_PROVENANCE) {
                // `read_provenance` allows later reads, but no writes.
                against |= Usage::NO_READ;
            }
        }
        self.capture(argument, against);
    }

    /// A parameter that is stored to a global or through a parameter is captured for certain, if
    /// that store is the function's only write, so that nothing can undo it.
    pub fn note_certain_capture(&mut self) {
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
        let stored = operands[0];
        let is_plain = function.values[stored].definition == Definition::Argument
            && function.values[stored].ty.is_scalar();
        if let Some(at) = self.origins[stored].parameters().next()
            && is_plain
            && self.origins[operands[1]].is_exact()
            && !BlockOrder::of(function).has_cycle()
        {
            self.at = only;
            let effect = self.note(
                FnAttributes::empty(),
                Some((at, Usage::KEEPS_NO_PROVENANCE)),
            );
            effect.is_certain = true;
            effect.unless_zero = Some(stored);
        }
    }
}
