//! Prints a body as an LLVM function, and notes which machine instruction each line belongs to.

use super::body::{Body, Effect, Exit, Unlifted};
use super::demand::Demand;
use super::frame::alignment;
use super::values::{Resolve, Writer};
use crate::frontend::machine::graph::{Kind, Node};
use crate::frontend::machine::object::{Object, Place};
use crate::ir::machine::{MachineInstruction, Passed, Prototype, UNLISTED_JUMP};
use crate::ir::{AddressSpace, Op, Reason, Type, convention_text};
use indexmap::IndexMap;
use petgraph::algo::dominators;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::ops::Range;

pub(super) const POINTER: Type = Type::Pointer(AddressSpace::DEFAULT);

/// What is unknown about the code must count against a proof, which means opposite things on the two sides.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Junk comes from a last parameter, since a source could choose `freeze poison` to match anything.
    Source,
    /// With whether it has that parameter too, because its source does.
    Target { has_junk_parameter: bool },
}

#[derive(Default)]
pub struct Printed {
    /// The function, which is called `@lifted.function`, and the declarations of its intrinsics.
    pub text: String,
    /// The prototype of each function that it calls, by its name as it follows `@`.
    pub callees: IndexMap<String, Prototype>,
    pub instructions: Vec<MachineInstruction>,
    /// For each of those its bytes, and the register that it writes with the name of that value.
    pub addresses: Vec<Range<u64>>,
    pub results: Vec<Option<(String, String)>>,
    pub blocks: Vec<PrintedBlock>,
    /// What each `llvm.assume` stands for, by its block and its position there.
    pub checks: FxHashMap<(usize, usize), Reason>,
    pub has_junk: bool,
}

#[derive(Default)]
pub struct PrintedBlock {
    pub label: String,
    pub instructions: Range<usize>,
    /// The machine instruction of each line but the terminator.
    pub origins: Vec<Option<usize>>,
}

impl Printed {
    pub const NAME: &str = "lifted.function";
}

pub(super) fn with_attributes(passed: &Passed, value: &str) -> String {
    format!(
        "{} {}{value}",
        passed.ty,
        passed.attributes.text(&passed.ty)
    )
}

/// A header from its calling convention on. `parameters` has a name for each, or a value.
pub fn function_type(prototype: &Prototype, name: &str, parameters: &[String]) -> String {
    let result = &prototype.result;
    let listed = prototype
        .arguments
        .iter()
        .take(prototype.fixed.unwrap_or(usize::MAX));
    let listed = listed
        .enumerate()
        .map(|(at, it)| with_attributes(it, parameters.get(at).map_or("", |it| it)));
    let listed = Vec::from_iter(listed.chain(prototype.fixed.map(|_| "...".into())));
    format!(
        "{}{} {} {name}({})",
        convention_text(prototype.convention),
        result.attributes.text(&result.ty),
        result.ty,
        listed.join(", ")
    )
}

/// A line of IR, with the position of the machine instruction that it belongs to.
pub(super) type Line = (String, Option<usize>);

pub(super) struct Printer<'p> {
    pub writer: Writer<'p>,
    object: &'p Object,
    prototype: &'p Prototype,
    pub role: Role,
    pub demand: Demand,
    /// The loads whose results are used as addresses.
    pub pointers: FxHashSet<Node>,
    pub printed: Printed,
    /// The lines and the terminator of each block.
    blocks: Vec<(Vec<Line>, String)>,
    /// The operand of each phi for each predecessor.
    arms: FxHashMap<(Node, usize), String>,
    /// The `alloca`s for arguments that are passed by value.
    pub copies: Vec<String>,
    pub checks: Vec<(usize, usize, Reason)>,
    pub block: usize,
}

impl Body {
    pub fn print(
        &mut self,
        object: &Object,
        prototype: &Prototype,
        role: Role,
        resolve: Resolve<'_>,
    ) -> Result<Printed, Unlifted> {
        let demand = Demand::of(self, false);
        let edges = self
            .blocks
            .iter()
            .enumerate()
            .flat_map(|(at, it)| it.exit.successors().into_iter().map(move |to| (at, to)));
        let mut edges = DiGraphMap::<usize, (), FxBuildHasher>::from_edges(edges);
        edges.add_node(0);
        let dominators = dominators::simple_fast(&edges, 0);
        let mut dominated = vec![Vec::new(); self.blocks.len()];
        for block in (1..self.blocks.len()).rev() {
            if let Some(above) = dominators.immediate_dominator(block) {
                dominated[above].push(block);
            }
        }
        let mut printer = Printer {
            pointers: if role == Role::Source {
                self.loaded_pointers(&demand)
            } else {
                FxHashSet::default()
            },
            blocks: vec![Default::default(); self.blocks.len()],
            writer: Writer {
                body: self,
                resolve,
                lines: Vec::new(),
                current: None,
                names: FxHashMap::default(),
                defined: Vec::new(),
                objects: Vec::new(),
                declarations: BTreeSet::new(),
                count: 0,
                takes_junk: role == Role::Source,
                has_junk: false,
                error: None,
            },
            object,
            prototype,
            role,
            demand,
            printed: Printed::default(),
            arms: FxHashMap::default(),
            copies: Vec::new(),
            checks: Vec::new(),
            block: 0,
        };
        let ranges = printer.list_instructions();
        // Each block sees the values of those that dominate it.
        let mut waiting = vec![(0, 0)];
        while let Some((block, visible)) = waiting.pop() {
            for node in printer.writer.defined.split_off(visible) {
                printer.writer.names.remove(&node);
            }
            printer.print_block(block, ranges[block].start);
            waiting.extend(
                dominated[block]
                    .iter()
                    .map(|it| (*it, printer.writer.defined.len())),
            );
        }
        printer.finish(ranges)
    }

    /// The model invents what memory holds by the type that is loaded, so it needs to know these.
    fn loaded_pointers(&self, demand: &Demand) -> FxHashSet<Node> {
        let mut waiting = Vec::new();
        for effect in self.blocks.iter().flat_map(|it| it.effects()) {
            match effect {
                Effect::Load { address, .. } | Effect::Store { address, .. } => {
                    waiting.push(*address)
                }
                Effect::Transfer(_, operands) => waiting.extend(&operands[..2]),
                Effect::Call(call) => {
                    let lanes = call.prototype.lanes().into_iter().zip(&call.arguments);
                    waiting.extend(
                        lanes
                            .filter(|(ty, _)| ty.has_pointer())
                            .flat_map(|(_, it)| it)
                            .chain(call.callee.as_ref().err()),
                    );
                }
                _ => {}
            }
        }
        let mut seen = FxHashSet::default();
        while let Some(node) = waiting.pop() {
            let operands = self.graph.operands(node);
            let is_index = |it: Node| {
                matches!(
                    self.graph.kind(it),
                    Kind::Concat | Kind::SignExtend | Kind::Operation(Op::Shl | Op::Mul)
                )
            };
            match self.graph.kind(node) {
                _ if !seen.insert(node) => {}
                Kind::Operation(Op::Add)
                    if matches!(
                        self.graph.kind(operands[1]),
                        Kind::Address(_) | Kind::Frame(_)
                    ) => {}
                Kind::Operation(Op::Add | Op::Sub) => {
                    waiting.push(operands[usize::from(is_index(operands[0]))])
                }
                Kind::Operation(Op::Select) => waiting.extend(&operands[1..]),
                _ => waiting.extend(demand.arms.get(&node).into_iter().flatten()),
            }
        }
        seen
    }
}

impl Printer<'_> {
    /// Gives the numbers of each block's instructions.
    fn list_instructions(&mut self) -> Vec<Range<usize>> {
        let Printed {
            instructions,
            addresses,
            results,
            ..
        } = &mut self.printed;
        let mut ranges = Vec::new();
        for block in &self.writer.body.blocks {
            let start = instructions.len();
            for (instruction, named) in block
                .steps
                .iter()
                .filter_map(|it| Some((it.instruction.as_ref()?, it.named)))
            {
                instructions.push(MachineInstruction {
                    place: self.object.place_text(Place::internal(instruction.address)),
                    text: instruction.text(named.map(|it| self.object.place_text(it)).as_deref()),
                    line: self.object.line_at(instruction.address).cloned(),
                    result: None,
                });
                addresses.push(instruction.address..instruction.end());
                results.push(None);
            }
            ranges.push(start..instructions.len());
        }
        ranges
    }

    fn print_block(&mut self, block: usize, mut next_instruction: usize) {
        self.block = block;
        let blocks = std::mem::take(&mut self.writer.body.blocks);
        for (phi, _) in blocks[block]
            .phis
            .iter()
            .filter(|(it, _)| self.demand.live.contains(it))
        {
            self.writer.define(*phi, format!("%p{}", phi.0));
        }
        self.writer.current = None;
        if block == 0 {
            self.print_entry();
        }
        for step in &blocks[block].steps {
            if step.instruction.is_some() {
                self.writer.current = Some(next_instruction);
                next_instruction += 1;
            }
            step.effects.iter().for_each(|it| self.print_effect(it));
            // An expression stands at the instruction that makes it, where the source's is likely to be too.
            let is_computed = |kind: Kind| {
                matches!(
                    kind,
                    Kind::Operation(_)
                        | Kind::Junk(_)
                        | Kind::FloatCompare(_)
                        | Kind::SignExtend
                        | Kind::Concat
                )
            };
            for node in step.made.clone().map(Node) {
                if self.demand.live.contains(&node)
                    && is_computed(self.writer.body.graph.kind(node))
                {
                    self.writer.value(node);
                }
            }
            if let Some(((register, value), at)) = step.result.zip(self.writer.current) {
                let graph = &mut self.writer.body.graph;
                let narrow = graph.slice(value, 0, graph.width(value).min(32));
                let mut parts = [value, graph.pieces(value)[0], narrow].into_iter();
                let shown =
                    parts.find_map(|it| Some((graph.width(it), self.writer.names.get(&it)?)));
                self.printed.results[at] = shown.map(|(width, name)| {
                    (
                        self.object.processor.register_name(register, width),
                        name.clone(),
                    )
                });
            }
        }
        for next in BTreeSet::from_iter(blocks[block].exit.successors()) {
            let position = blocks[next]
                .predecessors
                .iter()
                .position(|it| *it == block)
                .unwrap_or_default();
            for (phi, _) in blocks[next]
                .phis
                .iter()
                .filter(|(it, _)| self.demand.live.contains(it))
            {
                let arm = self.writer.value(self.demand.arms[phi][position]);
                self.arms.insert((*phi, block), arm);
            }
        }
        let terminator = self.terminator(&blocks[block].exit);
        self.blocks[block] = (std::mem::take(&mut self.writer.lines), terminator);
        self.writer.body.blocks = blocks;
    }

    fn print_entry(&mut self) {
        let mut lanes = Vec::new();
        for (at, argument) in self.prototype.arguments.iter().enumerate() {
            self.take_apart(format!("%a{at}"), &argument.ty, &mut lanes);
        }
        let writer = &mut self.writer;
        let realigned_to = writer.body.graph.realignment.map_or(16, |(_, align)| align);
        for (at, object) in writer.body.objects.clone().into_iter().enumerate() {
            let pointer = object
                .argument
                .map_or(format!("%s{at}"), |lane| lanes[lane].0.clone());
            if object.argument.is_none() {
                writer.statement(format!(
                    "{pointer} = alloca [{} x i8], align {}",
                    object.size,
                    alignment(object.offset, realigned_to)
                ));
            }
            let address = writer.bits(pointer, &POINTER);
            writer.objects.push(address);
        }
        for ((name, ty), input) in lanes.into_iter().zip(writer.body.inputs.clone()) {
            if self.demand.live.contains(&input) {
                let bits = writer.bits(name, &ty);
                writer.define(input, bits);
            }
        }
    }

    /// Adds the name and the type of each scalar of `value` to `lanes`.
    pub(super) fn take_apart(&mut self, value: String, ty: &Type, lanes: &mut Vec<(String, Type)>) {
        if ty.is_scalar() {
            return lanes.push((value, ty.clone()));
        }
        for (at, member) in ty.members().into_iter().enumerate() {
            let text = match ty.is_vector() {
                true => format!("extractelement {ty} {value}, i64 {at}"),
                false => format!("extractvalue {ty} {value}, {at}"),
            };
            let part = self.writer.assign(text);
            self.take_apart(part, member, lanes);
        }
    }

    /// A value of type `ty`, without that type, from the next of `lanes`.
    pub(super) fn put_together(
        &mut self,
        ty: &Type,
        lanes: &mut dyn Iterator<Item = Node>,
    ) -> String {
        if let Some(lane) = ty.is_scalar().then(|| lanes.next()).flatten() {
            return self
                .writer
                .cast(lane, ty)
                .split_once(' ')
                .unwrap_or_default()
                .1
                .into();
        }
        let mut whole = "zeroinitializer".to_string();
        for (at, member) in ty.members().into_iter().enumerate() {
            let part = self.put_together(member, lanes);
            whole = self.writer.assign(match ty.is_vector() {
                true => format!("insertelement {ty} {whole}, {member} {part}, i64 {at}"),
                false => format!("insertvalue {ty} {whole}, {member} {part}, {at}"),
            });
        }
        whole
    }

    fn terminator(&mut self, exit: &Exit) -> String {
        let result = &self.prototype.result.ty;
        match exit {
            Exit::Jump(to) => format!("br label %b{to}"),
            Exit::Branch {
                condition,
                then,
                otherwise,
            } => format!(
                "br {}, label %b{then}, label %b{otherwise}",
                self.writer.typed(*condition)
            ),
            Exit::Switch { index, cases } => {
                let width = self.writer.body.graph.width(*index);
                let cases = String::from_iter(
                    cases
                        .iter()
                        .map(|(case, to)| format!("    i{width} {case}, label %b{to}\n")),
                );
                format!(
                    "switch {}, label %unlisted [\n{cases}  ]",
                    self.writer.typed(*index)
                )
            }
            Exit::Return(_) if *result == Type::Void => "ret void".into(),
            Exit::Return(lanes) => format!(
                "ret {result} {}",
                self.put_together(result, &mut lanes.iter().copied())
            ),
            Exit::Trap => {
                let call = self.writer.intrinsic("void", "llvm.trap", &[]);
                self.writer.statement(call);
                "unreachable".into()
            }
            Exit::Unreachable => "unreachable".into(),
        }
    }

    fn finish(mut self, ranges: Vec<Range<usize>>) -> Result<Printed, Unlifted> {
        let Writer {
            body,
            error,
            has_junk,
            declarations,
            ..
        } = self.writer;
        if let Some(error) = error {
            return Err(error);
        }
        let mut prototype = self.prototype.clone();
        let mut names = Vec::from_iter((0..prototype.arguments.len()).map(|at| format!("%a{at}")));
        if self.role
            == (Role::Target {
                has_junk_parameter: true,
            })
            || self.role == Role::Source && has_junk
        {
            prototype.arguments.push(Passed::plain(Type::Int(64)));
            names.push("%junk".into());
        }
        let mut text = format!(
            "define {} {{\n",
            function_type(&prototype, &format!("@{}", Printed::NAME), &names)
        );
        for (at, block) in body
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_reached)
        {
            let phi_text = |(phi, _): &(Node, i64)| {
                let edges = block.predecessors.iter().flat_map(|from| {
                    body.blocks[*from]
                        .exit
                        .successors()
                        .into_iter()
                        .filter(|to| *to == at)
                        .map(move |_| from)
                });
                let arms = Vec::from_iter(
                    edges.map(|from| format!("[ {}, %b{from} ]", self.arms[&(*phi, *from)])),
                );
                format!(
                    "%p{} = phi i{} {}",
                    phi.0,
                    body.graph.width(*phi),
                    arms.join(", ")
                )
            };
            let phis = block
                .phis
                .iter()
                .filter(|(it, _)| self.demand.live.contains(it))
                .map(phi_text);
            let first = Vec::from_iter(phis.chain(self.copies.iter().filter(|_| at == 0).cloned()));
            let (lines, terminator) = &self.blocks[at];
            for (_, position, reason) in self.checks.iter().filter(|it| it.0 == at) {
                self.printed
                    .checks
                    .insert((self.printed.blocks.len(), first.len() + position), *reason);
            }
            let all = first
                .iter()
                .chain(lines.iter().map(|(line, _)| line))
                .chain([terminator]);
            text += &format!(
                "b{at}:\n{}",
                String::from_iter(all.map(|it| format!("  {it}\n")))
            );
            let origins = first
                .iter()
                .map(|_| None)
                .chain(lines.iter().map(|(_, origin)| *origin))
                .collect();
            self.printed.blocks.push(PrintedBlock {
                label: block.label.clone(),
                instructions: ranges[at].clone(),
                origins,
            });
        }
        if body
            .blocks
            .iter()
            .any(|it| matches!(it.exit, Exit::Switch { .. }))
        {
            let is_source = self.role == Role::Source;
            text += &format!(
                "unlisted:\n{}  unreachable\n",
                if is_source {
                    format!("  call void @{UNLISTED_JUMP}()\n")
                } else {
                    String::new()
                }
            );
            self.printed
                .callees
                .extend(is_source.then(|| (UNLISTED_JUMP.into(), Prototype::default())));
            self.printed.blocks.push(PrintedBlock {
                label: "outside its jump table".into(),
                ..PrintedBlock::default()
            });
        }
        text += "}\n";
        text.extend(declarations.iter().map(|it| format!("{it}\n")));
        Ok(Printed {
            text,
            has_junk,
            ..self.printed
        })
    }
}
