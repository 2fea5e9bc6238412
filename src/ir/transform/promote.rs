//! Promotes `alloca`s to registers, where that preserves the function's meaning exactly.
//!
//! LLVM's `mem2reg` only refines: it drops undefined behaviour, and picks values for undef. So a
//! proof about its output need not hold of its input. This version is exact, and so may be applied
//! to a target too.

use crate::ir::{
    Access, Aliasing, BlockId, BlockOrder, CallSite, Definition, Flags, Function,
    MemoryInstruction, MemoryOp, Scalar, Type, ValueId,
};
use index_vec::{IndexVec, index_vec};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// What an instruction does to a stack slot.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Load,
    Store(ValueId),
    /// `llvm.lifetime.start`.
    Start,
    /// `llvm.lifetime.end`.
    End,
}

/// An `alloca` that may be promotable.
#[derive(Default)]
struct Slot {
    /// The type that every access must have.
    ty: Option<Type>,
    /// The distinct alias metadata of the accesses so far.
    aliasing: Vec<Aliasing>,
    /// The uses in each block, in order.
    uses: FxHashMap<BlockId, Vec<(ValueId, Use)>>,
}

impl Slot {
    /// Records an access, and says whether it can be promoted. It must be defined whenever the slot
    /// is alive, a load must give exactly what was stored, and its metadata must state nothing that
    /// the slot's other accesses could violate.
    fn admits(
        &mut self,
        alloca: &MemoryOp,
        ty: &Type,
        access: &Access,
        aliasing: &Aliasing,
    ) -> bool {
        let MemoryOp::Alloca { size, align, .. } = alloca else {
            return false;
        };
        let (pieces, length) = access.pieces(ty);
        let is_consistent = self
            .aliasing
            .iter()
            .all(|earlier| !earlier.is_apart_by_type(aliasing));
        if !self.aliasing.contains(aliasing) {
            self.aliasing.push(aliasing.clone());
        }
        let is_plain_tag = aliasing
            .tag
            .as_ref()
            .is_none_or(|tag| !tag.is_opaque() && !tag.is_constant);
        *self.ty.get_or_insert_with(|| ty.clone()) == *ty
            && ty.element().is_scalar()
            && !ty.is_scalable()
            && pieces.iter().all(|piece| piece.lanes.len() == 1)
            && length <= *size
            && access.align <= *align
            && is_consistent
            && is_plain_tag
            && *aliasing
                == Aliasing {
                    tag: aliasing.tag.clone(),
                    ..Aliasing::default()
                }
    }

    fn in_block(&self, block: BlockId) -> &[(ValueId, Use)] {
        self.uses.get(&block).map_or(&[], Vec::as_slice)
    }

    /// Whether some path loads or stores the slot outside its lifetime.
    fn may_be_used_when_dead(&self, function: &Function) -> bool {
        let has = |marker: Use| {
            self.uses
                .values()
                .flatten()
                .any(|(_, used)| *used == marker)
        };
        let starts_dead = has(Use::Start);
        if !starts_dead && !has(Use::End) {
            return false;
        }
        let mut waiting = vec![(BlockId::ENTRY, starts_dead)];
        let mut seen = index_vec![[false; 2]; function.blocks.len()];
        while let Some((block, mut is_dead)) = waiting.pop() {
            if std::mem::replace(&mut seen[block][usize::from(is_dead)], true) {
                continue;
            }
            for (_, used) in self.in_block(block) {
                match used {
                    Use::Start | Use::End => is_dead = *used == Use::End,
                    _ if is_dead => return true,
                    _ => {}
                }
            }
            waiting.extend(
                function.blocks[block]
                    .terminator
                    .successors()
                    .into_iter()
                    .map(|next| (next, is_dead)),
            );
        }
        false
    }

    /// For each block, whether the value that the slot holds on entry to it may be loaded.
    fn live_on_entry(
        &self,
        predecessors: &IndexVec<BlockId, Vec<BlockId>>,
    ) -> IndexVec<BlockId, bool> {
        let loads_first = |(_, uses): &(&BlockId, &Vec<(ValueId, Use)>)| uses[0].1 == Use::Load;
        let mut waiting: Vec<BlockId> = self
            .uses
            .iter()
            .filter(loads_first)
            .map(|(block, _)| *block)
            .collect();
        let mut is_live = index_vec![false; predecessors.len()];
        while let Some(block) = waiting.pop() {
            if !std::mem::replace(&mut is_live[block], true) {
                let only_loads = |from: &&BlockId| {
                    self.in_block(**from)
                        .iter()
                        .all(|(_, used)| *used == Use::Load)
                };
                waiting.extend(predecessors[block].iter().filter(only_loads));
            }
        }
        is_live
    }
}

/// Whether the call site of a lifetime marker has no attribute that could be violated.
fn is_harmless(site: &CallSite) -> bool {
    let mut pointers = site.arguments.iter().map(|argument| &argument.pointer);
    pointers.all(|pointer| pointer.align <= 1 && pointer.dereferenceable_unless_null() == 0)
        && site.fn_attributes.is_empty()
}

/// The `alloca`s of the entry block that are only loaded and stored whole, and only while alive.
fn promotable(function: &Function) -> IndexMap<ValueId, Slot> {
    let mut slots = IndexMap::new();
    for id in &function.blocks[BlockId::ENTRY].body {
        let definition = &function.values[*id].definition;
        if definition.is_alloca() && function.literal(definition.operands()[0]) == Some(1) {
            slots.insert(*id, Slot::default());
        }
    }
    let mut refused: FxHashSet<ValueId> = function
        .blocks
        .iter()
        .filter_map(|block| block.terminator.operand())
        .collect();
    for (block_id, block) in function.blocks.iter_enumerated() {
        for id in &block.body {
            let value = &function.values[*id];
            let operands = value.definition.operands();
            let aliasing = value.definition.aliasing();
            for (position, operand) in operands.iter().enumerate() {
                let alloca = function.values[*operand].definition.memory_op();
                let (Some(slot), Some(alloca)) = (slots.get_mut(operand), alloca) else {
                    continue;
                };
                let mut admits = |ty, access| slot.admits(alloca, ty, access, aliasing);
                let is_plain = value.definition.site().is_none_or(is_harmless);
                let stored_type = &function.values[operands[0]].ty;
                let used = match value.definition.memory_op() {
                    Some(MemoryOp::Load(access)) if admits(&value.ty, access) => Use::Load,
                    Some(MemoryOp::Store(access))
                        if position == 1 && admits(stored_type, access) =>
                    {
                        Use::Store(operands[0])
                    }
                    Some(MemoryOp::LifetimeStart) if is_plain => Use::Start,
                    Some(MemoryOp::LifetimeEnd) if is_plain => Use::End,
                    _ => {
                        refused.insert(*operand);
                        continue;
                    }
                };
                slot.uses.entry(block_id).or_default().push((*id, used));
            }
        }
    }
    slots.retain(|id, slot| !refused.contains(id) && !slot.may_be_used_when_dead(function));
    slots
}

impl Function {
    /// Returns whether any `alloca` was promoted.
    pub fn promote_allocas(&mut self) -> bool {
        let mut is_changed = false;
        // A slot whose address is stored only in another slot becomes promotable once that one is
        // gone.
        loop {
            let slots = promotable(self);
            if slots.is_empty() {
                return is_changed;
            }
            let mut promotion = Promotion::new(self);
            for (alloca, slot) in &slots {
                promotion.promote(*alloca, slot);
            }
            promotion.finish();
            is_changed = true;
        }
    }
}

/// The value that replaces each removed load or phi.
#[derive(Default)]
struct Replacements(FxHashMap<ValueId, ValueId>);

impl Replacements {
    fn resolve(&self, mut id: ValueId) -> ValueId {
        while let Some(next) = self.0.get(&id) {
            id = *next;
        }
        id
    }
}

/// One round of promotion.
struct Promotion<'f> {
    function: &'f mut Function,
    order: BlockOrder,
    /// The reachable predecessors of each block.
    predecessors: IndexVec<BlockId, Vec<BlockId>>,
    /// All the predecessors of each block. A phi needs an arm for each.
    incoming: IndexVec<BlockId, Vec<BlockId>>,
    /// The new phis, which are not yet in their blocks.
    phis: Vec<(BlockId, ValueId)>,
    replacements: Replacements,
    is_removed: IndexVec<ValueId, bool>,
}

impl<'f> Promotion<'f> {
    fn new(function: &'f mut Function) -> Promotion<'f> {
        let order = BlockOrder::of(function);
        let mut incoming = index_vec![Vec::new(); function.blocks.len()];
        for (from, block) in function.blocks.iter_enumerated() {
            for to in block.terminator.successors() {
                incoming[to].push(from);
            }
        }
        Promotion {
            predecessors: order.predecessors(function),
            is_removed: index_vec![false; function.values.len()],
            function,
            order,
            incoming,
            phis: Vec::new(),
            replacements: Replacements::default(),
        }
    }

    fn promote(&mut self, alloca: ValueId, slot: &Slot) {
        self.is_removed[alloca] = true;
        for (id, _) in slot.uses.values().flatten() {
            self.is_removed[*id] = true;
        }
        let Some(ty) = &slot.ty else { return };
        let undef = self.function.add_constant(ty, Scalar::Undef);
        let poison = self.function.add_constant(ty, Scalar::Poison);
        let is_live = slot.live_on_entry(&self.predecessors);
        let first_phi = self.phis.len();
        let mut on_exit = index_vec![poison; self.function.blocks.len()];
        let unreachable = slot
            .uses
            .keys()
            .filter(|block| !self.order.is_reachable(**block));
        let blocks: Vec<BlockId> = self
            .order
            .blocks
            .iter()
            .chain(unreachable)
            .copied()
            .collect();
        for block in blocks {
            let is_reachable = self.order.is_reachable(block);
            let mut held = match self.predecessors[block][..] {
                _ if !is_live[block] => undef,
                [] => undef,
                [only] => on_exit[only],
                _ => self.add_phi(block, alloca, ty),
            };
            for &(id, used) in slot.in_block(block) {
                match used {
                    Use::Load if is_reachable => self.replace_load(id, held),
                    Use::Load => {
                        self.replacements.0.insert(id, poison);
                    }
                    Use::Store(value) => held = value,
                    Use::Start | Use::End => held = undef,
                }
            }
            on_exit[block] = if is_reachable { held } else { poison };
        }
        for (block, phi) in &self.phis[first_phi..] {
            let arms = self.incoming[*block]
                .iter()
                .map(|from| (*from, on_exit[*from]))
                .collect();
            self.function.values[*phi].definition = Definition::Phi(arms, Flags::NONE);
        }
    }

    /// Adds a phi that is named after `alloca`. Its definition is filled in later.
    fn add_phi(&mut self, block: BlockId, alloca: ValueId, ty: &Type) -> ValueId {
        let stem = self.function.names[alloca].replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let prefix = if stem.starts_with(char::is_alphabetic) {
            ""
        } else {
            "v"
        };
        let name = format!("{prefix}{stem}.phi{}", self.function.values.len());
        let phi = self
            .function
            .add_value(name, ty.clone(), Definition::Argument);
        self.phis.push((block, phi));
        phi
    }

    fn replace_load(&mut self, load: ValueId, held: ValueId) {
        let definition = &mut self.function.values[load].definition;
        match definition.site() {
            // Metadata such as `!range` and `!noundef` must still apply to the value.
            Some(site) if !site.ranges.is_empty() || !site.result.constrains_nothing() => {
                *definition = Definition::Memory(MemoryInstruction {
                    op: MemoryOp::Identity,
                    operands: vec![held],
                    site: Some(Box::new(site.clone())),
                });
                self.is_removed[load] = false;
            }
            _ => {
                self.replacements.0.insert(load, held);
            }
        }
    }

    /// Removes each new phi whose reachable arms are all one value, or the phi itself.
    fn remove_trivial_phis(&mut self) {
        loop {
            let before = self.phis.len();
            self.phis.retain(|(_, phi)| {
                let Definition::Phi(arms, _) = &self.function.values[*phi].definition else {
                    return true;
                };
                let values: Vec<ValueId> = arms
                    .iter()
                    .filter(|(from, _)| self.order.is_reachable(*from))
                    .map(|(_, arm)| self.replacements.resolve(*arm))
                    .filter(|arm| arm != phi)
                    .collect();
                let is_trivial =
                    !values.is_empty() && values.iter().all(|value| *value == values[0]);
                if is_trivial {
                    self.replacements.0.insert(*phi, values[0]);
                }
                !is_trivial
            });
            if self.phis.len() == before {
                return;
            }
        }
    }

    fn finish(mut self) {
        self.remove_trivial_phis();
        for block in &mut self.function.blocks {
            block.body.retain(|id| !self.is_removed[*id]);
        }
        for (block, phi) in self.phis {
            self.function.blocks[block].body.insert(0, phi);
        }
        for operand in self.function.operands_mut() {
            *operand = self.replacements.resolve(*operand);
        }
        self.function.renumber();
    }
}
