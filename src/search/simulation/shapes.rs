//! What can be said of a loop without running it: what it looks like, and where to cut it.

use crate::ir::{BlockId, Definition, Function, LoopId, Loops, MemoryOp, Op, Pair};
use crate::proof::simulation::Layout;
use index_vec::{IndexVec, index_vec};
use std::collections::BTreeSet;

/// Something in a loop that optimisation tends to keep.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Feature {
    Call(u32),
    /// With the width of an element.
    Load(u32),
    Store(u32),
    Operation(&'static str),
}

pub struct Shape {
    features: BTreeSet<Feature>,
    /// The blocks at which a step may start, the likeliest first.
    pub cuts: Vec<BlockId>,
    /// The blocks after the loop that it reaches without a back edge of an outer loop.
    pub reaches: IndexVec<BlockId, bool>,
    pub has_events: bool,
    pub has_scopes: bool,
    is_rotated: bool,
}

pub type Shapes = [IndexVec<LoopId, Shape>; 2];

impl Shape {
    /// How alike two loops are, from 0 to 100.
    pub fn likeness(&self, second: &Shape) -> usize {
        let common = self.features.intersection(&second.features).count();
        let all = self.features.len() + second.features.len() - common;
        if self.has_events == second.has_events {
            100 * (common + 1) / (all + 1)
        } else {
            0
        }
    }
}

fn feature_of(function: &Function, id: crate::ir::ValueId) -> Option<Feature> {
    let value = &function.values[id];
    match (&value.definition, value.definition.memory_op()) {
        (Definition::Call(call), _) => Some(Feature::Call(call.linked().number)),
        (_, Some(MemoryOp::Load(_) | MemoryOp::MaskedLoad)) => {
            Some(Feature::Load(value.ty.width()))
        }
        (_, Some(MemoryOp::Store(_) | MemoryOp::MaskedStore)) => Some(Feature::Store(
            function.width(value.definition.operands()[0]),
        )),
        (Definition::Compute(compute), _)
            if compute.op.is_arithmetic()
                || matches!(
                    compute.op,
                    Op::Xor | Op::Mul | Op::LShr | Op::AShr | Op::UDiv | Op::SDiv
                ) =>
        {
            Some(Feature::Operation(compute.op.name()))
        }
        _ => None,
    }
}

fn shape_of(function: &Function, loops: &Loops, id: LoopId) -> Shape {
    let this = &loops.all[id];
    let successors = |block: BlockId| function.blocks[block].terminator.successors();
    let is_exiting = |block: BlockId| successors(block).iter().any(|it| !this.blocks.contains(it));
    let mut reaches = index_vec![false; function.blocks.len()];
    let mut waiting = vec![this.header];
    while let Some(block) = waiting.pop() {
        let forward = successors(block)
            .into_iter()
            .filter(|it| loops.order.position[*it] > loops.order.position[block]);
        waiting.extend(forward.filter(|it| !std::mem::replace(&mut reaches[*it], true)));
    }
    this.blocks.iter().for_each(|block| reaches[*block] = false);

    // Rotation moves the head of a loop past a test for its exit.
    let dominates_latches = |block: BlockId| {
        this.latches
            .iter()
            .all(|it| *it == block || loops.dominators(*it).any(|above| above == block))
    };
    let mut cuts = vec![this.header];
    for &block in loops
        .order
        .blocks
        .iter()
        .filter(|it| loops.innermost[**it] == Some(id) && is_exiting(**it))
    {
        let inside = successors(block)
            .into_iter()
            .filter(|it| loops.innermost[*it] == Some(id) && *it != this.header);
        cuts.extend(
            inside
                .filter(|it| cuts.len() < 4 && dominates_latches(*it))
                .collect::<Vec<_>>(),
        );
    }
    // The first test may only set a flag, as in `a && b`.
    let is_flag_test = |block: &BlockId| {
        !is_exiting(this.header)
            && cuts.len() > 1
            && loops.innermost[*block] == Some(id)
            && loops.predecessors[*block].len() == 1
    };
    let after_first_test = Vec::from_iter(successors(this.header).into_iter().filter(is_flag_test));
    let is_conjunction = after_first_test.len() == 1 && successors(this.header).len() == 2;
    cuts.splice(
        1..1,
        after_first_test.into_iter().filter(|_| is_conjunction),
    );
    let definitions = || {
        loops
            .instructions(function, id)
            .map(|it| &function.values[it].definition)
    };
    let is_event = |definition: &Definition| match definition {
        Definition::Call(call) => !call.linked().is_read_only(),
        _ => matches!(
            definition.memory_op(),
            Some(MemoryOp::Allocate { .. } | MemoryOp::Free(_))
        ),
    };
    Shape {
        features: loops
            .instructions(function, id)
            .filter_map(|it| feature_of(function, it))
            .collect(),
        cuts,
        reaches,
        has_events: definitions().any(is_event),
        has_scopes: definitions().any(|it| it.aliasing().has_scopes()),
        is_rotated: this.latches.iter().any(|it| is_exiting(*it)),
    }
}

pub fn of(pair: &Pair, layouts: &[Layout; 2]) -> Shapes {
    let [mut source, mut target]: Shapes = [0, 1].map(|side| {
        let loops = &layouts[side].loops;
        IndexVec::from_iter(
            loops
                .all
                .indices()
                .map(|id| shape_of(pair.functions()[side], loops, id)),
        )
    });
    let loops = &layouts[0].loops;
    for (id, shape) in source.iter_mut_enumerated() {
        let partner = target
            .iter()
            .rev()
            .max_by_key(|it: &&Shape| it.likeness(shape));
        let Some(&cut) = shape.cuts.get(1) else {
            continue;
        };
        let mut rest = loops.all[id]
            .blocks
            .iter()
            .filter(|it| loops.order.position[**it] >= loops.order.position[cut]);
        let has_work_after_test = rest.any(|it| !pair.source.blocks[*it].body.is_empty());
        if !shape.is_rotated && has_work_after_test && partner.is_none_or(|it| it.is_rotated) {
            shape.cuts.swap(0, 1);
        }
    }
    // A back end that merges the end of a loop with the code before it moves the header back.
    for shape in target
        .iter_mut()
        .filter(|it| pair.is_machine_code() && !it.is_rotated && it.cuts.len() > 1)
    {
        let partner = source.iter().max_by_key(|it| it.likeness(shape));
        if partner.is_some_and(|it| it.is_rotated) {
            shape.cuts.swap(0, 1);
        }
    }
    [source, target]
}
