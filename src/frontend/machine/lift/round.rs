//! One round: runs each block on symbolic values, and joins the states where blocks meet.

use super::body::{Block, Body, CheckKind, Effect, Exit, LoadKey, StackObject, Step, Unlifted};
use super::control_flow::{CodeBlock, ControlFlow, End, Input, Site, Tables};
use super::state::State;
use crate::frontend::machine::graph::{Graph, Kind, Node};
use crate::frontend::machine::object::Place;
use crate::frontend::machine::semantics::{self, Flow, Position};
use crate::ir::Reason;
use crate::ir::machine::{Passing, Prototype, Register};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// What earlier rounds have found. Blocks go by their numbers in the [`Body`].
#[derive(Default)]
pub struct Plan {
    /// The bits that need a phi at each loop header, as the end for each start.
    pub varying: FxHashMap<usize, BTreeMap<Position, Position>>,
    /// Where to cut the phis of a block, and each load. Any cuts are right; good ones give narrow values.
    pub phi_cuts: FxHashMap<usize, BTreeSet<Position>>,
    pub load_cuts: FxHashMap<LoadKey, BTreeSet<u32>>,
    pub objects: Vec<StackObject>,
}

/// What a round finds besides the body.
#[derive(Default)]
pub struct Findings {
    /// It counts only if the round is the last, since an earlier one may follow from a wrong assumption.
    pub error: Option<Unlifted>,
    pub tables: Tables,
    /// The offset and the size of each access to a slot, with the value if it is a store.
    pub slots: Vec<(i64, u64, Option<Node>)>,
    /// What the caller expects to find again: its registers, and the return address.
    pub preserved: Vec<Node>,
    pub lowest_stack_pointer: i64,
}

pub struct Round<'r> {
    pub input: Input<'r>,
    pub flow: &'r ControlFlow,
    pub plan: &'r Plan,
    pub prototype: &'r Prototype,
    pub passing: &'r Passing,
    pub body: Body,
    pub findings: Findings,
    pub state: State,
    /// The block that is running, its steps so far, and the one that is running.
    pub block: usize,
    pub steps: Vec<Step>,
    pub step: Step,
    pub loads_in_step: usize,
    pub stack_pointer: i64,
    pub on_entry: Vec<(Register, Node)>,
    pub return_address: Node,
    /// The value of the stack protector, which is not known but never changes.
    pub canary: Node,
    /// The address of each load from memory, by its result.
    pub loaded_from: FxHashMap<Node, Node>,
    /// The state on entry to each block that a later one jumps back to.
    headers: FxHashMap<usize, State>,
}

impl<'r> Round<'r> {
    pub fn new(
        input: Input<'r>,
        flow: &'r ControlFlow,
        plan: &'r Plan,
        (prototype, passing): (&'r Prototype, &'r Passing),
    ) -> Round<'r> {
        let mut body = Body {
            objects: plan.objects.clone(),
            ..Body::default()
        };
        body.blocks
            .resize_with(flow.blocks.len() + 1, Block::default);
        Round {
            input,
            flow,
            plan,
            prototype,
            passing,
            return_address: body.graph.junk(64),
            canary: body.graph.junk(64),
            body,
            findings: Findings::default(),
            state: State::default(),
            block: 0,
            steps: Vec::new(),
            step: Step::default(),
            loads_in_step: 0,
            stack_pointer: 0,
            on_entry: Vec::new(),
            loaded_from: FxHashMap::default(),
            headers: FxHashMap::default(),
        }
    }

    /// Gives the bits that turn out to vary in a loop, beyond those of the plan.
    pub fn run(&mut self) -> Vec<(usize, Range<Position>)> {
        self.enter();
        self.finish_block("entry".into(), Exit::Jump(1));
        for (at, code) in self.flow.blocks.values().enumerate() {
            self.block = at + 1;
            if self.body.blocks[self.block].predecessors.is_empty() {
                continue;
            }
            self.join();
            let exit = self.run_block(code);
            let label = self
                .input
                .object
                .place_text(Place::internal(code.site.address));
            self.finish_block(label, exit);
        }
        let mut varying = Vec::new();
        for header in 0..self.body.blocks.len() {
            for latch in self.body.blocks[header]
                .predecessors
                .clone()
                .into_iter()
                .filter(|it| *it >= header)
            {
                varying.extend(
                    self.changes_in_loop(header, latch)
                        .into_iter()
                        .map(|it| (header, it)),
                );
            }
        }
        varying
    }

    pub fn number_of(&self, site: Site) -> usize {
        1 + self
            .flow
            .blocks
            .get_index_of(&site)
            .expect("each successor starts a block")
    }

    pub fn refuse(&mut self, what: &str) {
        let error = match &self.step.instruction {
            Some(instruction) => Unlifted::At(
                format!("{what}, at"),
                self.input.describe(instruction, self.step.named),
            ),
            None => Unlifted::Whole(what.into()),
        };
        self.findings.error.get_or_insert(error);
    }

    pub fn require(&mut self, holds: Node, reason: Reason, kind: CheckKind) {
        if self.body.graph.value(holds) != Some(1) {
            self.step.effects.push(Effect::Check {
                holds,
                reason,
                kind,
            });
        }
    }

    /// For a rule of the ABI that is kept or broken whatever the values are.
    pub fn require_always(&mut self, holds: bool, rule: &'static str, how_broken: &'static str) {
        let holds = self.body.graph.truth(holds);
        self.require(
            holds,
            Reason::Explained(rule, how_broken),
            CheckKind::Convention,
        );
    }

    fn finish_step(&mut self) {
        let made = self.body.graph.len();
        let next = Step {
            made: made..made,
            ..Step::default()
        };
        self.step.made.end = made;
        self.steps.push(std::mem::replace(&mut self.step, next));
        self.loads_in_step = 0;
    }

    fn finish_block(&mut self, label: String, exit: Exit) {
        self.finish_step();
        for next in BTreeSet::from_iter(exit.successors()) {
            self.body.blocks[next].predecessors.push(self.block);
        }
        let block = &mut self.body.blocks[self.block];
        (block.label, block.is_reached, block.exit) = (label, true, exit);
        block.steps = std::mem::take(&mut self.steps);
        block.state_at_exit = std::mem::take(&mut self.state);
    }

    fn run_block(&mut self, code: &CodeBlock) -> Exit {
        let mut flow = Flow::Next;
        self.stack_pointer = self.current_stack_pointer();
        for instruction in &code.instructions {
            if self.step.instruction.is_some() {
                self.finish_step();
            }
            self.step.instruction = Some(instruction.clone());
            match semantics::run(self.input.object, instruction, self) {
                Ok(outcome) => (flow, self.step.named) = outcome,
                Err(refusal) => {
                    self.findings.error.get_or_insert(Unlifted::At(
                        refusal.to_string(),
                        self.input.describe(instruction, None),
                    ));
                    return Exit::Unreachable;
                }
            }
        }
        match (&code.end, flow) {
            (End::Goto(next), Flow::Next | Flow::Jump(_) | Flow::Call(_)) => {
                Exit::Jump(self.number_of(*next))
            }
            (End::Branch { taken, next }, _) if taken == next => Exit::Jump(self.number_of(*next)),
            (End::Branch { taken, next }, Flow::Branch { condition, .. }) => {
                let [then, otherwise] = [taken, next].map(|it| self.number_of(*it));
                match self.body.graph.negated(condition) {
                    Some(condition) => Exit::Branch {
                        condition,
                        then: otherwise,
                        otherwise: then,
                    },
                    None => Exit::Branch {
                        condition,
                        then,
                        otherwise,
                    },
                }
            }
            (End::Call(next), Flow::Call(callee)) => match (self.call(callee), next) {
                (Some(_), Some(next)) => Exit::Jump(self.number_of(*next)),
                _ => Exit::Unreachable,
            },
            (
                End::Jump {
                    callee: Some(place),
                    ..
                },
                _,
            ) => {
                let callee = self.body.graph.leaf(Kind::Address(*place));
                self.tail_call(callee, code.site)
            }
            (End::Jump { targets, .. }, Flow::Jump(to)) => {
                match self.jump_through_table(to, code.site, targets) {
                    Some(exit) => exit,
                    None if targets.is_empty() => self.tail_call(to, code.site),
                    None => {
                        self.refuse("a jump through a table that is not constant");
                        Exit::Unreachable
                    }
                }
            }
            (End::Return, Flow::Return(to)) => self.return_to(to, code.site),
            (End::Trap, _) => Exit::Trap,
            (End::Unliftable(error), _) => {
                self.findings.error.get_or_insert(error.clone());
                Exit::Unreachable
            }
            _ => {
                self.refuse("a transfer of control that depends on values");
                Exit::Unreachable
            }
        }
    }

    /// Sets the state on entry to the running block, from those of the blocks that have run.
    fn join(&mut self) {
        let Body { graph, blocks, .. } = &mut self.body;
        let predecessors = blocks[self.block].predecessors.clone();
        let varying = self.plan.varying.get(&self.block);
        self.state = blocks[predecessors[0]].state_at_exit.clone();
        if predecessors.len() > 1 || varying.is_some() {
            let mut cuts = self
                .plan
                .phi_cuts
                .get(&self.block)
                .cloned()
                .unwrap_or_default();
            for predecessor in &predecessors {
                cuts.extend(
                    blocks[*predecessor]
                        .state_at_exit
                        .pieces(graph)
                        .flat_map(|(it, _)| [it.start, it.end]),
                );
            }
            cuts.extend(
                varying
                    .into_iter()
                    .flatten()
                    .flat_map(|(start, end)| [*start, *end]),
            );
            let mut state = State::default();
            for (&start, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
                let is_varying = varying.is_some_and(|it| {
                    it.range(..=start)
                        .next_back()
                        .is_some_and(|(_, its_end)| *its_end > start)
                });
                let mut states = predecessors.iter().map(|it| &blocks[*it].state_at_exit);
                if !is_varying && states.all(|it| it.overlapping(graph, start..end).is_empty()) {
                    continue;
                }
                let width = (end - start) as u32;
                let arms = Vec::from_iter(
                    predecessors
                        .iter()
                        .map(|it| blocks[*it].state_at_exit.read(graph, start, width)),
                );
                if !is_varying && arms.iter().all(|it| *it == arms[0]) {
                    state.write(graph, start, arms[0]);
                } else if is_varying || !arms.iter().all(|it| graph.is_junk(*it)) {
                    let phi = graph.fresh(Kind::Phi, width);
                    blocks[self.block].phis.push((phi, start));
                    state.write(graph, start, phi);
                }
            }
            self.state = state;
        }
        self.step.made.start = graph.len();
        self.headers.insert(self.block, self.state.clone());
    }

    /// The bits that have no phi at `header`, and that `latch` leaves with another value.
    fn changes_in_loop(&mut self, header: usize, latch: usize) -> Vec<Range<Position>> {
        let Some(mut before) = self.headers.get(&header).cloned() else {
            self.findings.error.get_or_insert(Unlifted::Whole(
                "a loop that is entered only from within".into(),
            ));
            return Vec::new();
        };
        let Body { graph, blocks, .. } = &mut self.body;
        let phis = BTreeSet::from_iter(blocks[header].phis.iter().map(|(phi, _)| *phi));
        let after = &mut blocks[latch].state_at_exit;
        let ends = |state: &State, graph: &Graph| {
            Vec::from_iter(state.pieces(graph).flat_map(|(it, _)| [it.start, it.end]))
        };
        let mut cuts = BTreeSet::from_iter([ends(&before, graph), ends(after, graph)].concat());
        cuts.extend(self.plan.phi_cuts.get(&header).into_iter().flatten());
        let mut changed = Vec::new();
        for (&start, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
            let width = (end - start) as u32;
            let has_changed = match before.overlapping(graph, start..end)[..] {
                [] => after
                    .overlapping(graph, start..end)
                    .iter()
                    .any(|(_, it)| !graph.is_junk(*it)),
                [(_, piece), ..] => {
                    !phis.contains(&piece)
                        && before.read(graph, start, width) != after.read(graph, start, width)
                }
            };
            changed.extend(has_changed.then_some(start..end));
        }
        changed
    }
}

impl Plan {
    pub fn add_varying(&mut self, header: usize, range: Range<Position>) {
        self.varying
            .entry(header)
            .or_default()
            .insert(range.start, range.end);
    }
}
