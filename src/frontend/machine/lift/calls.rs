//! The ABI: what holds on entry, what a call passes and clobbers, and what must hold at a return.

use super::body::{Call, CheckKind, Effect, Exit, Unlifted};
use super::callees::{CallShape, Runtime};
use super::control_flow::Site;
use super::round::Round;
use super::state::slot_position;
use crate::frontend::machine::graph::{Kind, Node};
use crate::frontend::machine::object::{Base, Place, Slot as GotSlot};
use crate::frontend::machine::semantics::{
    FLAGS, Machine, Position, Transfer, flag_position, position_of,
};
use crate::ir::machine::{Home, Passing, Processor, Prototype, Register, Slot};
use crate::ir::{Op, Reason, Type};

/// It holds a result and, on x86-64, the number of a variadic call's floats.
const FIRST_REGISTER: Register = Register::General(0);

fn bits_of(ty: &Type) -> u32 {
    ty.space().map_or(ty.width(), |space| space.bits)
}

/// Where a home is, if the arguments on the stack start at offset `stack`.
fn position(home: Home, stack: i64) -> Position {
    match home {
        Home::Register(register) => position_of(register),
        Home::Stack(offset) => slot_position(stack + offset as i64),
    }
}

impl Round<'_> {
    pub fn enter(&mut self) {
        let processor = self.input.object.processor;
        for (register, _) in processor
            .registers()
            .filter(|(it, _)| processor.is_callee_saved(*it))
        {
            let value = self.body.graph.junk(64);
            self.write(position_of(register), value);
            self.on_entry.push((register, value));
        }
        self.findings.preserved = self
            .on_entry
            .iter()
            .map(|(_, value)| *value)
            .chain([self.return_address])
            .collect();
        self.stack_pointer = processor.red_zone();
        self.set_stack_pointer(-processor.pushed_by_call());
        self.write(self.return_address_position(), self.return_address);
        let graph = &mut self.body.graph;
        let lanes = self.prototype.lanes().into_iter().zip(0..);
        let inputs =
            Vec::from_iter(lanes.map(|(ty, at)| graph.node(Kind::Input(at), bits_of(ty), &[])));
        self.put(&self.passing.arguments, &inputs);
        self.body.inputs = inputs;
    }

    fn set_stack_pointer(&mut self, offset: i64) {
        let value = self.body.graph.leaf(Kind::Frame(offset));
        self.write(
            position_of(self.input.object.processor.stack_pointer()),
            value,
        );
    }

    fn return_address_position(&self) -> Position {
        match self.input.object.processor {
            Processor::X86_64 => slot_position(self.stack_pointer),
            Processor::AArch64 => position_of(Processor::LINK_REGISTER),
        }
    }

    /// Puts the arguments or a callee's results in their homes.
    fn put(&mut self, slots: &[Slot], lanes: &[Node]) {
        for slot in slots.iter().filter(|it| it.copied_bytes.is_none()) {
            let graph = &mut self.body.graph;
            let pieces = Vec::from_iter(
                slot.pieces
                    .iter()
                    .map(|it| graph.slice(lanes[it.lane], it.low, it.width)),
            );
            let mut value = graph.concat(&pieces);
            if let Home::Register(register) = slot.home {
                self.note_result(register, value);
            }
            if let Some(extension) = slot.extension {
                value = self
                    .body
                    .graph
                    .extend(value, extension.width, extension.is_signed);
            }
            self.write(position(slot.home, 0), value);
        }
    }

    /// Reads arguments or results from their homes. Gives the pieces of each lane.
    fn take(&mut self, slots: &[Slot], stack: i64) -> Vec<Vec<Node>> {
        let mut lanes: Vec<Vec<Node>> = Vec::new();
        for slot in slots {
            let mut fetch = |byte: u64, width: u32| match slot.home {
                Home::Register(register) => self.read(position_of(register), width),
                Home::Stack(offset) => {
                    let address = self
                        .body
                        .graph
                        .leaf(Kind::Frame(stack + (offset + byte) as i64));
                    let bytes = self.load(address, width.next_multiple_of(8), 1);
                    self.body.graph.slice(bytes, 0, width)
                }
            };
            if let Some(size) = slot.copied_bytes {
                lanes.push(
                    (0..size)
                        .step_by(8)
                        .map(|byte| fetch(byte, 8 * (size - byte).min(8) as u32))
                        .collect(),
                );
                continue;
            }
            let held = fetch(0, slot.extension.map_or(slot.width(), |it| it.width));
            let graph = &mut self.body.graph;
            let mut low = 0;
            for piece in &slot.pieces {
                let part = graph.slice(held, low, piece.width);
                match lanes.get_mut(piece.lane) {
                    Some(lane) => lane[0] = graph.concat(&[lane[0], part]),
                    None => lanes.push(vec![part]),
                }
                low += piece.width;
            }
            if let Some(extension) = slot.extension {
                let narrow = graph.slice(held, 0, low);
                let extended = graph.extend(narrow, extension.width, extension.is_signed);
                let holds = graph.apply(Op::Eq, &[held, extended]);
                let reason = Reason::Explained(
                    "extension",
                    "a narrow argument or result is not extended as the ABI requires",
                );
                self.require(holds, reason, CheckKind::Extension);
            }
        }
        lanes
    }

    fn require_equal(&mut self, values: [Node; 2], rule: &'static str, how_broken: &'static str) {
        let holds = self.body.graph.apply(Op::Eq, &values);
        self.require(
            holds,
            Reason::Explained(rule, how_broken),
            CheckKind::Convention,
        );
    }

    pub fn return_to(&mut self, address: Node, site: Site) -> Exit {
        let back = self.flow.return_site(site.copy);
        let expected = back.map_or(self.return_address, |it| {
            self.body
                .graph
                .leaf(Kind::Address(Place::internal(it.address)))
        });
        self.require_equal(
            [address, expected],
            "return-address",
            "it does not return to its caller",
        );
        if let Some(back) = back {
            return Exit::Jump(self.number_of(back));
        }
        self.require_always(
            self.stack_pointer == 0,
            "stack-pointer",
            "the stack pointer is not restored",
        );
        for (register, value) in self.on_entry.clone() {
            let now = self.read(position_of(register), 64);
            self.require_equal(
                [now, value],
                "callee-saved",
                "a register that the caller may rely on has changed",
            );
        }
        if let Some(lane) = self.passing.returned_lane {
            let result = self.read(position_of(FIRST_REGISTER), 64);
            self.require_equal(
                [result, self.body.inputs[lane]],
                "sret",
                "it does not return the address of its result",
            );
        }
        Exit::Return(self.take(&self.passing.result, 0).concat())
    }

    pub fn tail_call(&mut self, callee: Node, site: Site) -> Exit {
        match self.call(callee) {
            Some(address) => self.return_to(address, site),
            None => Exit::Unreachable,
        }
    }

    /// Runs a callee, whose return address has been saved. Gives that address, if it returns.
    pub fn call(&mut self, target: Node) -> Option<Node> {
        let Round { input, .. } = *self;
        let processor = input.object.processor;
        let return_address = match processor {
            Processor::X86_64 => {
                let top = self.body.graph.leaf(Kind::Frame(self.stack_pointer));
                self.load(top, 64, 1)
            }
            Processor::AArch64 => self.read(position_of(Processor::LINK_REGISTER), 64),
        };
        if let Kind::Resolver(symbol) = self.body.graph.kind(target) {
            return self.resolve_descriptor(symbol).then_some(return_address);
        }
        let stack = self.stack_pointer + processor.pushed_by_call();
        let named = self
            .body
            .graph
            .place(target)
            .and_then(|it| input.object.function_at(it));
        let name = named.map(|it| &*it.name);
        if named
            .zip(self.body.graph.place(target))
            .is_some_and(|(symbol, place)| input.object.bypasses(place, symbol))
        {
            self.refuse("a call of a weak function through a local label");
        }
        let runtime = name
            .filter(|it| input.object.definition(it).is_none())
            .and_then(|it| input.callees.runtime(it));
        let prototype = match &runtime {
            Some((_, prototype)) => prototype.clone(),
            None if name == Some("__stack_chk_fail") => Prototype::default(),
            None => self.prototype_of(name, target, stack)?,
        };
        let passing = prototype
            .passing(processor)
            .inspect_err(|what| self.refuse(&format!("a call with {what}")))
            .ok()?;
        let spared = name
            .map(|it| input.summaries.spared_by(input.object, it))
            .unwrap_or_default();
        // A compiler that knows all that its callee does also knows whether that needs the alignment.
        self.require_always(
            stack % 16 == 0 || !spared.is_empty(),
            "stack-alignment",
            "the stack is not aligned to 16 bytes at a call",
        );
        if stack % 16 != 0
            && !spared.is_empty()
            && name.is_some_and(|it| input.summaries.may_need_aligned_stack(input.object, it))
        {
            self.refuse("a call with a misaligned stack, of a function that may need it aligned");
        }
        let is_own = stack + passing.stack_bytes as i64 <= self.passing.stack_bytes as i64;
        self.require_always(
            is_own,
            "caller-frame",
            "the arguments of a call lie in its caller's frame",
        );
        let arguments = self.take(&passing.arguments, stack);
        if prototype.fixed.is_some() && processor == Processor::X86_64 {
            self.require_vector_count(&passing);
        }
        let limit = self.stack_pointer - processor.red_zone();
        self.move_stack_limit(limit, stack);
        let results = self.run_callee(
            name.map(String::from).ok_or(target),
            runtime.map(|it| it.0),
            prototype,
            arguments.clone(),
            stack,
        );
        if name.is_some_and(|it| input.never_returns(it)) {
            return None;
        }
        self.clobber(&spared, stack, &passing);
        self.step.result = None;
        self.put(&passing.result, &results);
        if let Some(lane) = passing.returned_lane {
            self.write(position_of(FIRST_REGISTER), arguments[lane][0]);
        }
        self.move_stack_limit(stack, limit);
        self.set_stack_pointer(stack);
        Some(return_address)
    }

    fn run_callee(
        &mut self,
        callee: Result<String, Node>,
        runtime: Option<Runtime>,
        prototype: Prototype,
        arguments: Vec<Vec<Node>>,
        stack_pointer: i64,
    ) -> Vec<Node> {
        let graph = &mut self.body.graph;
        let results = Vec::from_iter(
            prototype
                .result
                .ty
                .scalars()
                .into_iter()
                .map(|ty| graph.fresh(Kind::Result, bits_of(ty))),
        );
        let operands = arguments.concat();
        match runtime {
            Some(Runtime::Transfer(kind)) => {
                let second = if kind == Transfer::Fill {
                    graph.slice(operands[1], 0, 8)
                } else {
                    operands[1]
                };
                self.transfer(kind, [operands[0], second, operands[2]]);
                return vec![operands[0]];
            }
            Some(Runtime::ThreadAddress) => match graph.place(operands[0]) {
                Some(Place {
                    base: Base::Slot(GotSlot::ThreadIndex, at),
                    offset: 0,
                }) => {
                    return vec![
                        graph.leaf(Kind::Address(self.input.object.place_of_symbol(at, 0))),
                    ];
                }
                Some(Place {
                    base: Base::Slot(GotSlot::ModuleIndex, _),
                    offset: 0,
                }) => return vec![graph.leaf(Kind::ModuleBlock)],
                _ => self.refuse("a thread-local variable that is not known"),
            },
            Some(Runtime::Operation(op)) => self.step.effects.push(Effect::Operation {
                op,
                operands,
                result: results[0],
            }),
            None => {
                let call = Call {
                    callee,
                    prototype,
                    arguments,
                    results: results.clone(),
                    stack_pointer,
                };
                self.step.effects.push(Effect::Call(call.into()));
            }
        }
        results
    }

    /// AArch64's call through a descriptor changes only `x0`, the link register and the flags.
    fn resolve_descriptor(&mut self, symbol: usize) -> bool {
        let argument = self.read(position_of(FIRST_REGISTER), 64);
        let graph = &mut self.body.graph;
        if graph.place(argument)
            != Some(Place {
                base: Base::Slot(GotSlot::Descriptor, symbol),
                offset: 0,
            })
        {
            self.refuse("a thread-local variable that is not known");
            return false;
        }
        let operands = [
            graph.leaf(Kind::Address(self.input.object.place_of_symbol(symbol, 0))),
            graph.leaf(Kind::ThreadPointer),
        ];
        let offset = graph.apply(Op::Sub, &operands);
        self.state
            .forget(graph, flag_position(0)..flag_position(FLAGS));
        self.write(position_of(FIRST_REGISTER), offset);
        true
    }

    fn require_vector_count(&mut self, passing: &Passing) {
        let is_vector = |slot: &&Slot| matches!(slot.home, Home::Register(Register::Vector(_)));
        let used = passing.arguments.iter().filter(is_vector).count() as i64;
        let stated = self.read(position_of(FIRST_REGISTER), 8);
        let graph = &mut self.body.graph;
        let operands = [
            graph.offset(stated, -used),
            graph.constant(8, 9 - used as u128),
        ];
        let holds = graph.apply(Op::Ult, &operands);
        let reason = Reason::Explained(
            "variadic",
            "%al is no bound on the vector registers that are passed",
        );
        self.require(holds, reason, CheckKind::Convention);
    }

    /// A callee owns its arguments on the stack too.
    fn clobber(&mut self, spared: &[Register], stack: i64, passing: &Passing) {
        let (processor, graph) = (self.input.object.processor, &mut self.body.graph);
        for (register, width) in processor
            .registers()
            .filter(|(it, _)| !spared.contains(it) && *it != processor.stack_pointer())
        {
            let kept = if processor.is_callee_saved(register) {
                64
            } else {
                0
            };
            self.state.forget(
                graph,
                position_of(register) + kept..position_of(register) + Position::from(width),
            );
        }
        self.state
            .forget(graph, flag_position(0)..flag_position(FLAGS));
        let arguments = stack..stack + passing.stack_bytes as i64;
        self.state.forget(
            graph,
            slot_position(arguments.start)..slot_position(arguments.end),
        );
        if self
            .body
            .objects
            .iter()
            .any(|it| it.offset.max(arguments.start) < it.offsets().end.min(arguments.end))
        {
            for offset in arguments.step_by(8) {
                let (address, junk) = (
                    self.body.graph.leaf(Kind::Frame(offset)),
                    self.body.graph.junk(64),
                );
                self.store(address, junk, 1);
            }
        }
    }

    /// The prototype of the known call that this one looks most like.
    fn prototype_of(&mut self, name: Option<&str>, target: Node, stack: i64) -> Option<Prototype> {
        let callees = self.input.callees;
        let shapes = match name {
            Some(name) => callees.by_name.get(name).map_or(&[][..], |it| &it.shapes),
            None => &callees.indirect,
        };
        let Some(first) = shapes.first() else {
            let callee = name.unwrap_or("a function pointer");
            self.findings
                .error
                .get_or_insert(Unlifted::NoSignature(callee.into()));
            return None;
        };
        if shapes.iter().all(|it| it.prototype == first.prototype) {
            return Some(first.prototype.clone());
        }
        self.body.has_guessed_call = true;
        let best = shapes
            .iter()
            .rev()
            .max_by_key(|it| self.likeness(it, target, stack))?;
        Some(best.prototype.clone())
    }

    fn likeness(&mut self, shape: &CallShape, target: Node, stack: i64) -> i64 {
        let object = self.input.object;
        let Ok(passing) = shape.prototype.passing(object.processor) else {
            return i64::MIN;
        };
        let graph = &mut self.body.graph;
        let mut state = self.state.clone();
        let vote = |agrees: Option<bool>, weight: i64| {
            agrees.map_or(0, |it| if it { weight } else { -2 * weight })
        };
        let line = self
            .step
            .instruction
            .as_ref()
            .and_then(|it| object.line_at(it.address));
        let file_and_line = shape.line.as_ref().and_then(|it| it.rsplit('/').next());
        let field = self.loaded_from.get(&target).map(|it| {
            graph
                .with_constant(Op::Add, *it)
                .map_or(0, |(_, offset)| offset as i64)
        });
        let mut score = vote(line.zip(file_and_line).map(|(a, b)| a == b), 10)
            + vote(field.zip(shape.field).map(|(a, b)| a == b), 20);
        for slot in passing
            .arguments
            .iter()
            .filter(|it| it.copied_bytes.is_none())
        {
            let lane = slot.pieces[0].lane;
            let value = state.read(graph, position(slot.home, stack), slot.pieces[0].width);
            let is_saved = self.findings.preserved.contains(&value);
            score += if is_saved || graph.pieces(value).iter().any(|it| graph.is_junk(*it)) {
                -50
            } else {
                1
            };
            score += vote(
                shape
                    .constants
                    .get(lane)
                    .copied()
                    .flatten()
                    .map(|it| graph.value(value) == Some(it)),
                5,
            );
            let bytes = graph
                .place(value)
                .and_then(|it| object.address_of(it))
                .map(|it| object.bytes_from(it));
            score += vote(
                shape
                    .strings
                    .get(lane)
                    .and_then(Option::as_ref)
                    .map(|it| bytes.is_some_and(|bytes| bytes.starts_with(it))),
                30,
            );
        }
        score
    }
}
