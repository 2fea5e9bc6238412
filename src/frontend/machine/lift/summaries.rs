//! What can be told of a function from its instructions alone: whom it calls, whether it returns, and
//! which registers it writes. A compiler relies on the last two for a callee in the same file.

use crate::frontend::machine::graph::{Graph, Node};
use crate::frontend::machine::object::{Binding, Object, Place, Symbol};
use crate::frontend::machine::semantics::{
    self, Flow, Instruction, Machine, Position, Refusal, Transfer, position_of,
};
use crate::ir::Reason;
use crate::ir::machine::{Processor, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// A machine that knows no value, and notes what is written.
#[derive(Default)]
pub struct Scratch {
    graph: Graph,
    /// The place that the last instruction names.
    pub named: Option<Place>,
    written: FxHashSet<Position>,
    /// What the last instruction has read, and whether it has accessed memory.
    read: Vec<Position>,
    has_access: bool,
    has_aligned_access: bool,
}

impl Machine for Scratch {
    fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    fn read(&mut self, at: Position, width: u32) -> Node {
        self.read.push(at);
        let halves = Vec::from_iter(
            (0..width)
                .step_by(128)
                .map(|_| self.graph.junk(width.min(128))),
        );
        self.graph.concat(&halves)
    }

    fn write(&mut self, at: Position, _: Node) {
        self.written.insert(at);
    }

    fn load(&mut self, address: Node, width: u32, align: u64) -> Node {
        self.store(address, address, align);
        self.read(0, width)
    }

    fn store(&mut self, _: Node, _: Node, align: u64) {
        self.has_access = true;
        self.has_aligned_access |= align > 8;
    }

    fn transfer(&mut self, _: Transfer, _: [Node; 3]) {}
    fn check(&mut self, _: Node, _: Reason) {}
}

impl Scratch {
    /// What follows `instruction`, and the target if that is constant. Whether its entry covers it may
    /// depend on values, so a refusal of one that does not branch is left for later.
    pub fn flow(
        &mut self,
        object: &Object,
        instruction: &Instruction,
    ) -> Result<(Flow, Option<Place>), Refusal> {
        self.read.clear();
        self.has_access = false;
        let (flow, named) = semantics::run(object, instruction, self)?;
        self.named = named;
        Ok(match flow {
            Flow::Jump(to) | Flow::Call(to) | Flow::Branch { to, .. } => {
                (flow, self.graph.place(to))
            }
            _ => (flow, None),
        })
    }
}

#[derive(Default)]
struct Summary {
    /// The functions that it calls or jumps to, by name.
    callees: BTreeSet<String>,
    /// Those of them that it jumps to.
    successors: BTreeSet<String>,
    /// Every other place that it names.
    mentions: BTreeSet<Place>,
    has_return: bool,
    /// It has an instruction that is not lifted, or may pass control to code that has no name.
    is_open: bool,
    /// It has an aligned access, or computes with the stack pointer.
    may_need_aligned_stack: bool,
    written: FxHashSet<Position>,
}

/// The summaries of the functions of one file, each made when it is first needed.
#[derive(Default)]
pub struct Summaries(Mutex<FxHashMap<String, Arc<Summary>>>);

fn summarise(object: &Object, function: &Symbol) -> Summary {
    let (mut summary, mut scratch) = (Summary::default(), Scratch::default());
    let range = function.addresses().unwrap_or_default();
    let (mut starts, mut targets) = (FxHashSet::default(), Vec::new());
    let (mut address, mut last) = (range.start, Flow::Next);
    while let Some(instruction) = Instruction::at(object, address).filter(|_| address < range.end) {
        starts.insert(address);
        address = instruction.end();
        let Ok((flow, place)) = scratch.flow(object, &instruction) else {
            summary.is_open = true;
            continue;
        };
        last = flow;
        summary.may_need_aligned_stack |= scratch.has_aligned_access
            || !scratch.has_access
                && scratch
                    .read
                    .contains(&position_of(object.processor.stack_pointer()));
        summary
            .mentions
            .extend(scratch.named.filter(|it| Some(*it) != place));
        let inside = place
            .and_then(|it| object.address_of(it))
            .filter(|it| range.contains(it));
        let around = || object.symbol_around(object.address_of(place?)?);
        match (
            flow,
            place.and_then(|it| object.function_at(it)).or_else(around),
        ) {
            (Flow::Next | Flow::Trap, _) => {}
            (Flow::Return(_), _) => summary.has_return = true,
            (Flow::Jump(_) | Flow::Branch { .. }, _) if inside.is_some() => targets.extend(inside),
            (_, Some(callee)) => {
                summary.callees.insert(callee.name.clone());
                summary
                    .successors
                    .extend((!matches!(flow, Flow::Call(_))).then(|| callee.name.clone()));
            }
            _ => {
                summary.is_open = true;
                summary.has_return |= !matches!(flow, Flow::Call(_));
            }
        }
    }
    let is_whole = address == range.end
        && targets.iter().all(|it| starts.contains(it))
        && !matches!(last, Flow::Next | Flow::Branch { .. });
    summary.is_open |= !is_whole;
    summary.has_return |= !is_whole;
    summary.written = scratch.written;
    summary
}

impl Summaries {
    /// `None` unless the file has the definition that will run.
    fn of(&self, object: &Object, name: &str) -> Option<Arc<Summary>> {
        let function = object
            .function(name)
            .filter(|it| it.binding != Binding::Weak)?;
        let mut all = self.0.lock().ok()?;
        Some(
            all.entry(name.into())
                .or_insert_with(|| summarise(object, function).into())
                .clone(),
        )
    }

    fn of_any(&self, object: &Object, name: &str) -> Arc<Summary> {
        let replaceable = || {
            object
                .function(name)
                .map(|it| summarise(object, it))
                .unwrap_or_default()
                .into()
        };
        self.of(object, name).unwrap_or_else(replaceable)
    }

    /// The places other than callees that `name` refers to.
    pub fn mentions(&self, object: &Object, name: &str) -> BTreeSet<Place> {
        self.of_any(object, name).mentions.clone()
    }

    /// The functions that `name` calls directly.
    pub fn callees(&self, object: &Object, name: &str) -> BTreeSet<String> {
        self.of_any(object, name).callees.clone()
    }

    /// The summaries of `name` and of all that `next` leads to. `None` if one is missing.
    fn closure(
        &self,
        object: &Object,
        name: &str,
        next: fn(&Summary) -> &BTreeSet<String>,
    ) -> Option<Vec<Arc<Summary>>> {
        let (mut waiting, mut seen, mut found) =
            (vec![name.to_string()], FxHashSet::default(), Vec::new());
        while let Some(name) = waiting.pop() {
            if seen.insert(name.clone()) {
                let summary = self.of(object, &name)?;
                waiting.extend(next(&summary).iter().cloned());
                found.push(summary);
            }
        }
        Some(found)
    }

    pub fn never_returns(&self, object: &Object, name: &str) -> bool {
        self.closure(object, name, |it| &it.successors)
            .is_some_and(|all| all.iter().all(|it| !it.has_return))
    }

    pub fn may_need_aligned_stack(&self, object: &Object, name: &str) -> bool {
        self.closure(object, name, |it| &it.callees)
            .is_none_or(|all| all.iter().any(|it| it.may_need_aligned_stack))
    }

    /// The registers that the ABI lets a call of `name` change, and that it leaves alone all the same.
    pub fn spared_by(&self, object: &Object, name: &str) -> Vec<Register> {
        let Some(all) = self
            .closure(object, name, |it| &it.callees)
            .filter(|all| all.iter().all(|it| !it.is_open))
        else {
            return Vec::new();
        };
        // The linker may put a veneer in any call.
        let is_for_veneers = |register: Register| {
            object.processor == Processor::AArch64 && matches!(register, Register::General(16 | 17))
        };
        let is_spared = |(register, width): &(Register, u32)| {
            let mut halves = (0..*width)
                .step_by(128)
                .map(|low| position_of(*register) + Position::from(low));
            !is_for_veneers(*register)
                && halves.all(|at| all.iter().all(|it| !it.written.contains(&at)))
        };
        object
            .processor
            .registers()
            .filter(is_spared)
            .map(|(register, _)| register)
            .collect()
    }
}
