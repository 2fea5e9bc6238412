//! Matches the blocks and the steps of the target with those of the source.
//!
//! In this folder, an array of two holds the source's part and then the target's.

use crate::ir::analysis::{self, Purity};
use crate::ir::{BlockId, CallSite, Definition, Flags, Function, Loops, MemoryOp, ValueId};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// Whether an instruction is pure and never has undefined behaviour. Such an instruction is not a
/// step: the two functions may compute it anywhere, or not at all.
pub fn is_movable(function: &Function, id: ValueId) -> bool {
    analysis::is_pure(function, id, Purity::NeverUndefined)
}

/// Two instructions that correspond, and that are not movable.
pub struct Step {
    pub ids: [ValueId; 2],
    /// The block of the source's instruction.
    pub block: BlockId,
}

/// What is known to correspond between the two functions.
pub struct Matching<'a> {
    pub source: &'a Function,
    pub target: &'a Function,
    /// The control flow of the source.
    pub loops: Loops,
    /// For each reachable block of the target, the source's.
    pub source_blocks: FxHashMap<BlockId, BlockId>,
    /// For each argument and each step of the target, the source's.
    pub anchors: FxHashMap<ValueId, ValueId>,
    /// For a movable value of the target, a value of the source that it is proved to refine
    /// wherever that is available.
    pub partners: FxHashMap<ValueId, ValueId>,
}

impl<'a> Matching<'a> {
    /// `None` if the control flow is irreducible.
    pub fn new(
        [source, target]: [&'a Function; 2],
        blocks: &[[BlockId; 2]],
        steps: &[Step],
    ) -> Option<Matching<'a>> {
        let parameters = source
            .parameters
            .iter()
            .zip(&target.parameters)
            .map(|(src, tgt)| [src.value, tgt.value]);
        let anchors = steps.iter().map(|step| step.ids).chain(parameters);
        Some(Matching {
            source,
            target,
            loops: Loops::of(source)?,
            source_blocks: blocks.iter().map(|&[src, tgt]| (tgt, src)).collect(),
            anchors: anchors.map(|[src, tgt]| (tgt, src)).collect(),
            partners: FxHashMap::default(),
        })
    }

    /// Whether the two values are the same argument, step, global or constant.
    pub fn are_same_leaf(&self, [src, tgt]: [ValueId; 2]) -> bool {
        let src_value = &self.source.values[src];
        let tgt_value = &self.target.values[tgt];
        if src_value.ty != tgt_value.ty {
            return false;
        }
        if let (Some(src), Some(tgt)) = (self.source.global_at(src), self.target.global_at(tgt)) {
            return src.name == tgt.name;
        }
        self.anchors.get(&tgt) == Some(&src)
            || matches!(src_value.definition, Definition::Constant(_)) && src_value == tgt_value
            || fixed_address(self.source, src)
                .is_some_and(|text| Some(text) == fixed_address(self.target, tgt))
    }
}

/// Pairs the reachable blocks one to one, by following the edges of both functions in order. `None`
/// if the control-flow graphs differ.
pub fn match_blocks([source, target]: [&Function; 2]) -> Option<Vec<[BlockId; 2]>> {
    let mut matched = IndexMap::from([(BlockId::ENTRY, BlockId::ENTRY)]);
    let mut next = 0;
    while let Some((&src, &tgt)) = matched.get_index(next) {
        let src_successors = source.blocks[src].terminator.successors();
        let tgt_successors = target.blocks[tgt].terminator.successors();
        if src_successors.len() != tgt_successors.len() {
            return None;
        }
        for (src, tgt) in src_successors.into_iter().zip(tgt_successors) {
            if *matched.entry(src).or_insert(tgt) != tgt {
                return None;
            }
        }
        next += 1;
    }
    let reached: FxHashSet<BlockId> = matched.values().copied().collect();
    // Even in an unreachable block, `llvm.lifetime.start` makes its `alloca` start dead.
    let has_unreachable_marker = target
        .blocks
        .iter_enumerated()
        .filter(|(block_id, _)| !reached.contains(block_id))
        .flat_map(|(_, block)| &block.body)
        .any(|id| target.values[*id].definition.memory_op() == Some(&MemoryOp::LifetimeStart));
    if reached.len() != matched.len() || has_unreachable_marker {
        return None;
    }
    Some(matched.into_iter().map(<[BlockId; 2]>::from).collect())
}

/// Pairs the steps of the matched blocks in order. `None` if they differ in number, type or
/// [`skeleton`].
pub fn match_steps([source, target]: [&Function; 2], blocks: &[[BlockId; 2]]) -> Option<Vec<Step>> {
    let steps_in = |function: &Function, block: BlockId| -> Vec<ValueId> {
        let body = function.blocks[block].body.iter().copied();
        body.filter(|id| !is_movable(function, *id)).collect()
    };
    let mut steps = Vec::new();
    for &[src_block, tgt_block] in blocks {
        let src_steps = steps_in(source, src_block);
        let tgt_steps = steps_in(target, tgt_block);
        if src_steps.len() != tgt_steps.len() {
            return None;
        }
        for (src, tgt) in src_steps.into_iter().zip(tgt_steps) {
            let src_value = &source.values[src];
            let tgt_value = &target.values[tgt];
            if src_value.ty != tgt_value.ty
                || skeleton(&src_value.definition) != skeleton(&tgt_value.definition)
            {
                return None;
            }
            steps.push(Step {
                ids: [src, tgt],
                block: src_block,
            });
        }
    }
    Some(steps)
}

/// An instruction without its operands, attributes, flags, alignment and metadata.
pub fn skeleton(definition: &Definition) -> Definition {
    let mut skeleton = definition.clone();
    for operand in skeleton.operands_mut() {
        *operand = ValueId::PLACEHOLDER;
    }
    if let Some(site) = skeleton.site_mut() {
        *site = CallSite::default();
    }
    match &mut skeleton {
        Definition::Phi(arms, flags) => (*arms, *flags) = Default::default(),
        Definition::Compute(compute) => compute.flags = Flags::NONE,
        Definition::Call(call) => (call.fn_attributes, call.flags) = Default::default(),
        Definition::Memory(instruction) => match &mut instruction.op {
            MemoryOp::Alloca { element, align, .. } => (*element, *align) = Default::default(),
            MemoryOp::Load(access) | MemoryOp::Store(access) => {
                (access.align, access.aliasing) = Default::default()
            }
            MemoryOp::Gep { element, flags, .. } => (*element, *flags) = Default::default(),
            MemoryOp::Compare(_, flags) => *flags = Flags::NONE,
            _ => {}
        },
        _ => {}
    }
    skeleton
}

/// The text of a constant expression such as `inttoptr (i64 8 to ptr)`. The text of any other
/// constant expression may mean different things in the two modules.
pub fn fixed_address(function: &Function, id: ValueId) -> Option<&str> {
    let is_fixed = function.values[id].definition.memory_op() == Some(&MemoryOp::FromInteger)
        && function.preamble.contains(&id);
    (is_fixed
        && function
            .literal(function.values[id].definition.operands()[0])
            .is_some())
    .then(|| &*function.names[id])
}
