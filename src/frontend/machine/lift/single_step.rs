//! Finds encodings for every entry of `instructions/`, and lifts each by itself.

use super::body::Body;
use super::state::State;
use super::values::Writer;
use crate::frontend::machine::graph::{Graph, Kind, Node};
use crate::frontend::machine::object::Object;
use crate::frontend::machine::semantics::{
    self, FLAGS, Flow, Instruction, Machine, Position, Table, Transfer, flag_position, position_of,
};
use crate::ir::Reason;
use crate::ir::machine::{Processor, Register};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::Range;

pub const CODE: u64 = 0x1000_0000;
pub const THREAD_POINTER: u64 = 0x3000_0000;

/// The room for each instruction. The rest of it holds illegal ones.
const SLOT: u64 = 512;

/// How many encodings are kept of an entry of AArch64, and of each form of one of x86-64.
const PER_ENTRY: usize = 20;
const PER_FORM: usize = 2;

/// A part of the machine that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Port {
    /// With which 128 bits of it.
    Register(Register, usize),
    Flag(u8),
    /// The value of the access with this number.
    Memory(usize),
    Counter,
}

pub struct Access {
    pub size: u64,
    pub align: u64,
    pub is_store: bool,
}

pub struct SingleStep {
    pub entry: &'static str,
    pub text: String,
    pub addresses: Range<u64>,
    /// Two functions of `inputs`. `@guards` gives whether there is no divide error, and the address of each
    /// access or else the operands of the transfer. `@results` gives the `outputs`.
    pub module: String,
    pub inputs: Vec<(Port, u32)>,
    pub outputs: Vec<Port>,
    /// What the manual leaves undefined.
    pub unspecified: Vec<Port>,
    pub accesses: Vec<Access>,
    pub is_fill: Option<bool>,
    pub is_trap: bool,
}

#[derive(Default)]
struct Recorder {
    body: Body,
    state: State,
    inputs: Vec<(Port, Node)>,
    stored: Vec<(Port, Node)>,
    accesses: Vec<Access>,
    addresses: Vec<Node>,
    holds: Option<Node>,
    is_fill: Option<bool>,
}

impl Recorder {
    fn input(&mut self, port: Port, width: u32) -> Node {
        self.inputs
            .push_mut((port, self.body.graph.fresh(Kind::Input, width)))
            .1
    }

    fn access(&mut self, address: Node, width: u32, align: u64, is_store: bool) -> Port {
        self.addresses.push(address);
        self.accesses.push(Access {
            size: (width / 8).into(),
            align,
            is_store,
        });
        Port::Memory(self.accesses.len() - 1)
    }
}

impl Machine for Recorder {
    fn graph(&mut self) -> &mut Graph {
        &mut self.body.graph
    }

    fn read(&mut self, at: Position, width: u32) -> Node {
        self.state.read(&mut self.body.graph, at, width)
    }

    fn write(&mut self, at: Position, value: Node) {
        self.state.write(&mut self.body.graph, at, value);
    }

    fn load(&mut self, address: Node, width: u32, align: u64) -> Node {
        let part = |low: u32| {
            let address = self.body.graph.offset(address, (low / 8).into());
            let port = self.access(
                address,
                (width - low).min(128),
                if low == 0 { align } else { 1 },
                false,
            );
            self.input(port, (width - low).min(128))
        };
        let parts = Vec::from_iter((0..width).step_by(128).map(part));
        self.body.graph.concat(&parts)
    }

    fn store(&mut self, address: Node, value: Node, align: u64) {
        let width = self.body.graph.width(value);
        for low in (0..width).step_by(128) {
            let address = self.body.graph.offset(address, (low / 8).into());
            let port = self.access(
                address,
                (width - low).min(128),
                if low == 0 { align } else { 1 },
                true,
            );
            self.stored.push((
                port,
                self.body.graph.slice(value, low, (width - low).min(128)),
            ));
        }
    }

    fn transfer(&mut self, transfer: Transfer, operands: [Node; 3]) {
        self.is_fill = Some(transfer == Transfer::Fill);
        self.addresses.extend(operands);
    }

    fn check(&mut self, holds: Node, _: Reason) {
        self.holds = Some(self.holds.map_or(holds, |it| {
            self.body.graph.apply(crate::ir::Op::And, &[it, holds])
        }));
    }
}

fn object_of(processor: Processor, bytes: Vec<u8>) -> Object {
    Object::of_code(processor, CODE, SLOT, bytes)
}

fn function_text(
    body: &mut Body,
    name: &str,
    inputs: &[(Port, Node)],
    results: &[Node],
    declarations: &mut BTreeSet<String>,
) -> String {
    let mut names = FxHashMap::default();
    for leaf in results.iter().flat_map(|it| body.graph.leaves(*it)) {
        let text = match body.graph.kind(leaf) {
            Kind::Address(place) => object_of(Processor::X86_64, Vec::new())
                .address_of(place)
                .map(|it| (it as i64).to_string()),
            Kind::LinkedPage(page) => Some((page as i64).to_string()),
            Kind::ThreadPointer => Some(THREAD_POINTER.to_string()),
            _ => Some(format!("%a{}", leaf.0)),
        };
        names.extend(text.map(|it| (leaf, it)));
    }
    let parameters = Vec::from_iter(
        inputs
            .iter()
            .map(|(_, it)| format!("i{} %a{}", body.graph.width(*it), it.0)),
    );
    let types = Vec::from_iter(
        results
            .iter()
            .map(|it| format!("i{}", body.graph.width(*it))),
    );
    let ty = format!("{{ {} }}", types.join(", "));
    let mut resolve = |_| Err(String::new());
    let mut writer = Writer::without_frame(body, &mut resolve, names);
    let mut whole = "zeroinitializer".to_string();
    for (at, result) in results.iter().enumerate() {
        let value = writer.typed(*result);
        whole = writer.assign(format!("insertvalue {ty} {whole}, {value}, {at}"));
    }
    declarations.append(&mut writer.declarations);
    let lines = String::from_iter(writer.lines.iter().map(|(line, _)| format!("  {line}\n")));
    format!(
        "define {ty} @{name}({}) {{\n{lines}  ret {ty} {whole}\n}}\n",
        parameters.join(", ")
    )
}

/// `None` if the entry does not cover these operands.
fn lift(object: &Object, instruction: &Instruction) -> Option<SingleStep> {
    let mut machine = Recorder::default();
    let halves = object.processor.registers().flat_map(|(register, width)| {
        (0..width.div_ceil(128) as usize).map(move |half| {
            (
                Port::Register(register, half),
                position_of(register) + 128 * half as Position,
                width.min(128),
            )
        })
    });
    let ports =
        Vec::from_iter(halves.chain((0..FLAGS).map(|it| (Port::Flag(it), flag_position(it), 1))));
    for &(port, position, width) in &ports {
        let value = machine.input(port, width);
        machine.write(position, value);
    }
    let (flow, _) = match semantics::run(object, instruction, &mut machine) {
        Err(semantics::Refusal::Entry(error)) => panic!("{}: {error}", instruction.text(None)),
        outcome => outcome.ok()?,
    };
    let mut outputs = Vec::from_iter(
        ports
            .iter()
            .map(|&(port, position, width)| (port, machine.read(position, width))),
    );
    outputs.retain(|it| !machine.inputs.contains(it));
    let Recorder {
        mut body,
        mut inputs,
        stored,
        accesses,
        addresses,
        holds,
        is_fill,
        ..
    } = machine;
    let graph = &mut body.graph;
    let next = graph.constant(64, instruction.end().into());
    let counter = match flow {
        Flow::Next | Flow::Trap => next,
        Flow::Jump(to) | Flow::Call(to) | Flow::Return(to) => to,
        Flow::Branch { condition, to } => graph.select(condition, to, next),
    };
    outputs.extend(stored.into_iter().chain([(Port::Counter, counter)]));
    let guards = Vec::from_iter(
        [holds.unwrap_or(graph.truth(true))]
            .into_iter()
            .chain(addresses),
    );
    let has_junk =
        |(_, value): &(Port, Node)| graph.leaves(*value).into_iter().any(|it| graph.is_junk(it));
    let (unspecified, outputs): (Vec<_>, Vec<_>) = outputs.into_iter().partition(has_junk);
    let (outputs, results): (Vec<Port>, Vec<Node>) = outputs.into_iter().unzip();
    let used = BTreeSet::from_iter(
        guards
            .iter()
            .chain(&results)
            .flat_map(|it| graph.leaves(*it)),
    );
    inputs.retain(|(_, it)| used.contains(it));
    let mut declarations = BTreeSet::new();
    let functions = [("guards", guards), ("results", results)]
        .map(|(name, values)| function_text(&mut body, name, &inputs, &values, &mut declarations));
    Some(SingleStep {
        entry: &instruction.entry()?.name,
        text: instruction.text(None),
        addresses: instruction.address..instruction.end(),
        module: functions.concat() + &Vec::from_iter(declarations).join("\n"),
        inputs: inputs
            .iter()
            .map(|(port, it)| (*port, body.graph.width(*it)))
            .collect(),
        outputs,
        unspecified: unspecified.into_iter().map(|(port, _)| port).collect(),
        accesses,
        is_fill,
        is_trap: flow == Flow::Trap,
    })
}

/// Random bytes that are likely to start an instruction of x86-64.
fn random_x86(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    if rng.u8(..3) == 0 {
        let unused_operand = if rng.bool() { 0x78 } else { 0 };
        bytes.extend([
            0xC4,
            rng.u8(..) & 0xE0 | rng.u8(1..4),
            rng.u8(..) | unused_operand,
        ]);
    } else {
        bytes.extend([&[][..], &[], &[0x66], &[0xF2], &[0xF3]][rng.usize(..5)]);
        bytes.extend(rng.bool().then(|| rng.u8(0x40..0x50)));
        bytes.extend([&[][..], &[0x0F], &[0x0F], &[0x0F, 0x38], &[0x0F, 0x3A]][rng.usize(..5)]);
    }
    bytes.extend([rng.u8(..), rng.u8(..)]);
    let limit = if rng.bool() { u8::MAX } else { 33 };
    bytes.extend((0..10).map(|_| rng.u8(..=limit)));
    bytes
}

/// The names of the entries, the code that lies at [`CODE`], and the instructions in it.
pub fn all(processor: Processor, rng: &mut Rng) -> (Vec<&'static str>, Vec<u8>, Vec<SingleStep>) {
    let entries = &Table::of(processor).entries;
    let candidates: Vec<Vec<u8>> = match processor {
        Processor::X86_64 => {
            // Too few bytes of these are free for chance to find them.
            let rare = [
                &[0xF3, 0x0F, 0x1E, 0xFA][..],
                &[0xC5, 0xF8, 0x77],
                &[0xC5, 0xFC, 0x77],
            ];
            (0..400_000)
                .map(|_| random_x86(rng))
                .chain(rare.map(Vec::from))
                .collect()
        }
        Processor::AArch64 => {
            let encodings = entries
                .iter()
                .flat_map(|it| std::iter::repeat_n(&it.encoding, 600));
            // Some fields must be mostly zeros, or mostly ones.
            let mut free = || {
                [
                    rng.u32(..),
                    rng.u32(..) & rng.u32(..),
                    rng.u32(..) | rng.u32(..),
                ][rng.usize(..3)]
            };
            encodings
                .map(|it| (it.bits | free() & !it.mask).to_le_bytes().into())
                .collect()
        }
    };
    let (mut code, mut counts) = (Vec::new(), FxHashMap::<_, usize>::default());
    let mut alone = object_of(processor, vec![0; SLOT as usize]);
    for bytes in candidates {
        alone.sections[0].bytes[..bytes.len()].copy_from_slice(&bytes);
        let Some((instruction, entry)) =
            Instruction::at(&alone, CODE).and_then(|it| Some((it.clone(), it.entry()?)))
        else {
            continue;
        };
        let (form, most) = match processor {
            Processor::X86_64 => {
                let decoded = iced_x86::Decoder::new(64, &bytes, 0).decode();
                (
                    Some((
                        decoded.code(),
                        decoded.memory_displ_size() > 0 || decoded.memory_base().is_gpr(),
                    )),
                    PER_FORM,
                )
            }
            Processor::AArch64 => (None, PER_ENTRY),
        };
        let count = counts.entry((std::ptr::from_ref(entry), form)).or_default();
        if *count < most && lift(&alone, &instruction).is_some() {
            *count += 1;
            let illegal = if processor == Processor::X86_64 {
                0x06
            } else {
                0
            };
            let end = code.len() + SLOT as usize;
            code.extend(&bytes[..instruction.length as usize]);
            code.resize(end, illegal);
        }
    }
    let object = object_of(processor, code);
    let steps = object.sections[0]
        .addresses()
        .step_by(SLOT as usize)
        .filter_map(|it| lift(&object, &Instruction::at(&object, it)?));
    let steps = steps.collect();
    (
        entries.iter().map(|it| &*it.name).collect(),
        object.sections[0].bytes.clone(),
        steps,
    )
}
