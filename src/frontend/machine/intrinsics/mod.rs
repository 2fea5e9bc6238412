//! The intrinsics that stand for one instruction get their meaning from its entry in
//! `instructions/`, which is tested against the processor. `x86` and `neon` encode the instruction,
//! and this file lifts it.
//!
//! Each lane of the result is computed on its own, and is poison if it depends on a lane that is.
//! An operand that it depends on in several ways is read once, as the processor does.

mod neon;
mod x86;

use super::graph::{Graph, Kind, Node};
use super::lift::{Body, State, Writer};
use super::object::Object;
use super::semantics::{self, Flow, Instruction, Machine, Position, Transfer, position_of};
use crate::frontend::llvm;
use crate::ir::machine::{Processor, Register};
use crate::ir::{Definition, Function, Op, Reason, Type, ValueId};
use rustc_hash::FxHashMap;

/// An instruction that does what a call does.
struct Encoded {
    processor: Processor,
    bytes: Vec<u8>,
    /// The register of each argument. `None` for one that is a part of the encoding.
    arguments: Vec<Option<Register>>,
    result: Output,
}

enum Output {
    Register(Register),
    /// The result is 1 if each of these flags is as stated, and otherwise 0. With `is_negated` it
    /// is the reverse.
    Flags {
        wanted: &'static [(u8, bool)],
        is_negated: bool,
    },
}

/// The types of a call, and its arguments that are constant integers.
struct Signature<'f> {
    arguments: Vec<&'f Type>,
    literals: Vec<Option<u64>>,
    result: &'f Type,
}

fn bits_in(ty: &Type) -> u32 {
    ty.lanes().into_iter().sum()
}

/// Registers without memory.
#[derive(Default)]
struct Registers {
    body: Body,
    state: State,
    has_effect: bool,
}

impl Machine for Registers {
    fn graph(&mut self) -> &mut Graph {
        &mut self.body.graph
    }

    fn read(&mut self, at: Position, width: u32) -> Node {
        self.state.read(&mut self.body.graph, at, width)
    }

    fn write(&mut self, at: Position, value: Node) {
        self.state.write(&mut self.body.graph, at, value);
    }

    fn load(&mut self, _: Node, width: u32, _: u64) -> Node {
        self.has_effect = true;
        self.body.graph.junk(width)
    }

    fn store(&mut self, _: Node, _: Node, _: u64) {
        self.has_effect = true;
    }

    fn transfer(&mut self, _: Transfer, _: [Node; 3]) {
        self.has_effect = true;
    }

    fn check(&mut self, _: Node, _: Reason) {
        self.has_effect = true;
    }
}

/// A lane of an argument.
struct Input {
    node: Node,
    argument: usize,
    lane: usize,
}

/// A body for the call `id` of the intrinsic with this name, which has no `llvm.` and no type
/// suffixes.
pub fn intrinsic_body(caller: &Function, id: ValueId, name: &str) -> Option<Function> {
    let arguments = caller.call_at(id).arguments();
    let signature = Signature {
        arguments: arguments.iter().map(|it| &caller.values[*it].ty).collect(),
        literals: arguments.iter().map(|it| caller.literal(*it)).collect(),
        result: &caller.values[id].ty,
    };
    let is_plain =
        |ty: &Type| ty.element().is_scalar() && !ty.is_scalable() && ty.space().is_none();
    if caller.platform.big_endian
        || caller.platform.may_flush()
        || !signature
            .arguments
            .iter()
            .chain([&signature.result])
            .all(|ty| is_plain(ty))
    {
        return None;
    }
    let encoded = match name.strip_prefix("x86.") {
        Some(name) => x86::encode(name, &signature)?,
        None => neon::encode(name, &signature)?,
    };
    let mut machine = Registers::default();
    let inputs = pass_arguments(&mut machine, caller, arguments, &encoded);
    let lanes = run(&mut machine, encoded, signature.result)?;
    let text = function_text(&mut machine.body, &signature, &inputs, &lanes)?;
    let body = llvm::read_text(&text)
        .ok()?
        .module
        .functions
        .first()?
        .clone();
    Some(Function {
        name: name.into(),
        ..Function::clone(&body)
    })
}

/// Puts the arguments in their registers, with zeros above them. A constant lane is no input, so
/// that it folds.
fn pass_arguments(
    machine: &mut Registers,
    caller: &Function,
    arguments: &[ValueId],
    encoded: &Encoded,
) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (argument, (id, register)) in arguments.iter().zip(&encoded.arguments).enumerate() {
        let Some(register) = *register else { continue };
        let value = &caller.values[*id];
        let zeros = machine.graph().constant(
            if matches!(register, Register::General(_)) {
                64
            } else {
                256
            },
            0,
        );
        machine.write(position_of(register), zeros);
        for (lane, width) in value.ty.lanes().into_iter().enumerate() {
            let constant = match &value.definition {
                Definition::Constant(lanes) => {
                    lanes[lane].int().and_then(|bits| bits.try_into().ok())
                }
                _ => None,
            };
            let node = match constant {
                Some(bits) => machine.graph().constant(width, bits),
                None => {
                    inputs
                        .push_mut(Input {
                            node: machine.graph().fresh(Kind::Input, width),
                            argument,
                            lane,
                        })
                        .node
                }
            };
            machine.write(
                position_of(register) + lane as Position * Position::from(width),
                node,
            );
        }
    }
    inputs
}

/// Runs the instruction, and gives the lanes of the result.
fn run(machine: &mut Registers, encoded: Encoded, result: &Type) -> Option<Vec<Node>> {
    let object = Object::of_code(encoded.processor, 0x1000, 16, encoded.bytes);
    let (flow, _) = semantics::run(&object, &Instruction::at(&object, 0x1000)?, machine).ok()?;
    let width = result.width();
    let lanes = match encoded.result {
        Output::Register(register) => {
            let lane = |at: usize| {
                machine.read(
                    position_of(register) + at as Position * Position::from(width),
                    width,
                )
            };
            (0..result.lane_count()).map(lane).collect()
        }
        Output::Flags { wanted, is_negated } => {
            let mut holds = machine.graph().truth(true);
            for &(flag, is_set) in wanted {
                let (flag, is_set) = (
                    machine.read(semantics::flag_position(flag), 1),
                    machine.graph().truth(is_set),
                );
                let is_as_wanted = machine.graph().apply(Op::Eq, &[flag, is_set]);
                holds = machine.graph().apply(Op::And, &[holds, is_as_wanted]);
            }
            let graph = machine.graph();
            let [one, zero] =
                [!is_negated, is_negated].map(|bit| graph.constant(width, bit.into()));
            vec![graph.select(holds, one, zero)]
        }
    };
    (flow == Flow::Next && !machine.has_effect).then_some(lanes)
}

/// How often the printed form of `node` reads `input`, up to twice. A `select` reads only one of
/// its arms.
fn reads(graph: &Graph, node: Node, input: Node, known: &mut FxHashMap<Node, u32>) -> u32 {
    if node == input {
        return 1;
    } else if let Some(count) = known.get(&node) {
        return *count;
    }
    let counts = Vec::from_iter(
        graph
            .operands(node)
            .into_iter()
            .map(|it| reads(graph, it, input, known)),
    );
    let count = match (graph.kind(node), &counts[..]) {
        (Kind::Operation(Op::Select), [condition, then, otherwise]) => {
            condition + then.max(otherwise)
        }
        (Kind::Operation(Op::Shl | Op::LShr | Op::AShr), [value, amount]) => value + 2 * amount,
        _ => counts.iter().sum(),
    };
    *known.entry(node).or_insert(count.min(2))
}

/// `None` if the manual leaves a part of the result undefined.
fn function_text(
    body: &mut Body,
    signature: &Signature<'_>,
    inputs: &[Input],
    lanes: &[Node],
) -> Option<String> {
    let mut resolve = |_| Err(String::new());
    let mut writer = Writer::without_frame(body, &mut resolve, FxHashMap::default());
    for &Input {
        node,
        argument,
        lane,
    } in inputs
    {
        let (ty, graph) = (signature.arguments[argument], &writer.body.graph);
        let most = lanes
            .iter()
            .map(|it| reads(graph, *it, node, &mut FxHashMap::default()))
            .max()?;
        if most == 0 {
            continue;
        }
        let mut name = format!("%a{argument}");
        if ty.is_vector() {
            name = writer.assign(format!("extractelement {ty} {name}, i32 {lane}"));
        }
        name = writer.bits(name, ty.element());
        if most > 1 {
            let bits = format!("i{}", ty.width());
            let (frozen, poison) = (
                writer.assign(format!("freeze {bits} {name}")),
                writer.assign(format!("and {bits} {name}, 0")),
            );
            name = writer.assign(format!("or {bits} {frozen}, {poison}"));
        }
        writer.define(node, name);
    }
    let ty = signature.result;
    let mut result = format!("{ty} poison");
    for (at, lane) in lanes.iter().enumerate() {
        let value = writer.cast(*lane, ty.element());
        result = match ty.is_vector() {
            true => format!(
                "{ty} {}",
                writer.assign(format!("insertelement {result}, {value}, i32 {at}"))
            ),
            false => value,
        };
    }
    let parameters = Vec::from_iter(
        signature
            .arguments
            .iter()
            .enumerate()
            .map(|(at, ty)| format!("{ty} %a{at}")),
    );
    let lines = String::from_iter(writer.lines.iter().map(|(line, _)| format!("  {line}\n")));
    let declarations = Vec::from_iter(writer.declarations).join("\n");
    (!writer.has_junk && writer.error.is_none()).then(|| {
        format!(
            "define {ty} @f({}) {{\n{lines}  ret {result}\n}}\n{declarations}",
            parameters.join(", ")
        )
    })
}
