//! Moves variables from the stack to registers, where that changes nothing that a run can do.
//!
//! LLVM's `mem2reg` only refines: it drops undefined behaviour, and picks values for undef. So what is proved of its
//! output need not hold of its input. This keeps the meaning exactly, and so may be done to a target too.

use super::{
    Access, Aliasing, BlockId, BlockOrder, Definition, Flags, Function, MemoryInstruction,
    MemoryOp, Scalar, Type, ValueId,
};
use index_vec::IndexVec;
use index_vec::index_vec;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// What an instruction does to a stack slot.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Load,
    Store(ValueId),
    Start,
    End,
}

struct Slot {
    /// That of every access.
    ty: Option<Type>,
    aliasing: Vec<Aliasing>,
    /// In each block, in order.
    uses: FxHashMap<BlockId, Vec<(ValueId, Use)>>,
}

impl Slot {
    /// Whether an access is defined while the slot is alive, gives back what was stored, and claims nothing of the others.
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

    fn may_be_used_when_dead(&self, function: &Function) -> bool {
        let starts_dead = self
            .uses
            .values()
            .flatten()
            .any(|(_, used)| *used == Use::Start);
        if !starts_dead
            && !self
                .uses
                .values()
                .flatten()
                .any(|(_, used)| *used == Use::End)
        {
            return false;
        }
        let (mut waiting, mut seen) = (
            vec![(BlockId::ENTRY, starts_dead)],
            index_vec![[false; 2]; function.blocks.len()],
        );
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

    /// Whether each block may load what the slot held on entry to it.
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

/// The allocas of the entry block that are only loaded and stored whole, and only while they are alive.
fn promotable(function: &Function) -> IndexMap<ValueId, Slot> {
    let is_single = |id: &&ValueId| {
        let definition = &function.values[**id].definition;
        matches!(definition.memory_op(), Some(MemoryOp::Alloca { .. }))
            && function.literal(definition.operands()[0]) == Some(1)
    };
    let new = |id: &ValueId| {
        (
            *id,
            Slot {
                ty: None,
                aliasing: Vec::new(),
                uses: FxHashMap::default(),
            },
        )
    };
    let mut slots: IndexMap<ValueId, Slot> = function.blocks[BlockId::ENTRY]
        .body
        .iter()
        .filter(is_single)
        .map(new)
        .collect();
    let mut refused: Vec<ValueId> = function
        .blocks
        .iter()
        .filter_map(|block| block.terminator.operand())
        .collect();
    for (at, block) in function.blocks.iter_enumerated() {
        for id in &block.body {
            let value = &function.values[*id];
            let (operands, aliasing) = (value.definition.operands(), value.definition.aliasing());
            for (position, operand) in operands.iter().enumerate() {
                let Some((slot, alloca)) = slots
                    .get_mut(operand)
                    .zip(function.values[*operand].definition.memory_op())
                else {
                    continue;
                };
                let has_no_attributes = value.definition.site().is_none_or(|site| {
                    site.arguments.iter().all(|given| {
                        given.pointer.align <= 1 && given.pointer.dereferenceable_unless_null() == 0
                    }) && site.fn_attributes.is_empty()
                });
                let used = match value.definition.memory_op() {
                    Some(MemoryOp::Load(access))
                        if slot.admits(alloca, &value.ty, access, aliasing) =>
                    {
                        Use::Load
                    }
                    Some(MemoryOp::Store(access))
                        if position == 1
                            && slot.admits(
                                alloca,
                                &function.values[operands[0]].ty,
                                access,
                                aliasing,
                            ) =>
                    {
                        Use::Store(operands[0])
                    }
                    Some(MemoryOp::LifetimeStart) if has_no_attributes => Use::Start,
                    Some(MemoryOp::LifetimeEnd) if has_no_attributes => Use::End,
                    _ => {
                        refused.push(*operand);
                        continue;
                    }
                };
                slot.uses.entry(at).or_default().push((*id, used));
            }
        }
    }
    let refused: rustc_hash::FxHashSet<ValueId> = refused.into_iter().collect();
    slots.retain(|id, slot| !refused.contains(id) && !slot.may_be_used_when_dead(function));
    slots
}

/// The value that stands for each one that has gone.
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

impl Function {
    /// Returns whether any variable was moved.
    pub fn promote_allocas(&mut self) -> bool {
        let mut is_changed = false;
        // A slot whose address was only kept in another becomes promotable with that one.
        while self.promote_once() {
            is_changed = true;
        }
        is_changed
    }

    fn promote_once(&mut self) -> bool {
        let slots = promotable(self);
        if slots.is_empty() {
            return false;
        }
        let order = BlockOrder::of(self);
        let predecessors = order.predecessors(self);
        let mut edges = index_vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter_enumerated() {
            block
                .terminator
                .successors()
                .into_iter()
                .for_each(|to| edges[to].push(from));
        }
        let (mut replacements, mut phis) = (Replacements::default(), Vec::new());
        let mut is_removed = index_vec![false; self.values.len()];
        for (alloca, slot) in &slots {
            is_removed[*alloca] = true;
            slot.uses
                .values()
                .flatten()
                .for_each(|(id, _)| is_removed[*id] = true);
            let Some(ty) = &slot.ty else { continue };
            let [undef, poison] =
                [Scalar::Undef, Scalar::Poison].map(|lane| self.add_constant(ty, lane));
            let (is_live, first_phi) = (slot.live_on_entry(&predecessors), phis.len());
            let mut on_exit = index_vec![poison; self.blocks.len()];
            let unreachable = slot
                .uses
                .keys()
                .filter(|block| order.position[**block] == usize::MAX);
            for block in order.blocks.iter().chain(unreachable).copied() {
                let is_reached = order.position[block] != usize::MAX;
                let mut held = match predecessors[block][..] {
                    _ if !is_live[block] => undef,
                    [] => undef,
                    [only] => on_exit[only],
                    _ => {
                        let name = self.names[*alloca]
                            .trim_matches('"')
                            .replace(|c: char| !c.is_ascii_alphanumeric(), "");
                        let prefix = if name.starts_with(char::is_alphabetic) {
                            ""
                        } else {
                            "v"
                        };
                        let name = format!("{prefix}{name}.phi{}", self.values.len());
                        let phi = self.add_value(name, ty.clone(), Definition::Argument);
                        phis.push((block, phi));
                        phi
                    }
                };
                for (id, used) in slot.in_block(block) {
                    match used {
                        // What a load's metadata says of its value is still owed.
                        Use::Load if is_reached && self.has_load_metadata(*id) => {
                            let site = self.values[*id].definition.site().cloned().map(Box::new);
                            let same = MemoryInstruction {
                                op: MemoryOp::Same,
                                operands: vec![held],
                                site,
                            };
                            (self.values[*id].definition, is_removed[*id]) =
                                (Definition::Memory(same), false);
                        }
                        Use::Load => {
                            _ = replacements
                                .0
                                .insert(*id, if is_reached { held } else { poison })
                        }
                        Use::Store(value) => held = *value,
                        Use::Start | Use::End => held = undef,
                    }
                }
                on_exit[block] = if is_reached { held } else { poison };
            }
            for (block, phi) in &phis[first_phi..] {
                let arms = edges[*block]
                    .iter()
                    .map(|from| (*from, on_exit[*from]))
                    .collect();
                self.values[*phi].definition = Definition::Phi(arms, Flags::NONE);
            }
        }
        self.remove_trivial_phis(&mut phis, &mut replacements, &order);
        self.blocks
            .iter_mut()
            .for_each(|block| block.body.retain(|id| !is_removed[*id]));
        phis.into_iter()
            .for_each(|(block, phi)| self.blocks[block].body.insert(0, phi));
        let in_values = self
            .values
            .iter_mut()
            .flat_map(|value| value.definition.operands_mut());
        for operand in in_values.chain(
            self.blocks
                .iter_mut()
                .filter_map(|block| block.terminator.operand_mut()),
        ) {
            *operand = replacements.resolve(*operand);
        }
        self.renumber();
        true
    }

    fn has_load_metadata(&self, load: ValueId) -> bool {
        self.values[load]
            .definition
            .site()
            .is_some_and(|site| !site.ranges.is_empty() || !site.result.constrain_nothing())
    }

    /// Removes each phi whose reachable arms are one value, or itself.
    fn remove_trivial_phis(
        &self,
        phis: &mut Vec<(BlockId, ValueId)>,
        replacements: &mut Replacements,
        order: &BlockOrder,
    ) {
        loop {
            let before = phis.len();
            phis.retain(|(_, phi)| {
                let Definition::Phi(arms, _) = &self.values[*phi].definition else {
                    return true;
                };
                let reached = arms
                    .iter()
                    .filter(|(from, _)| order.position[*from] != usize::MAX);
                let values: Vec<ValueId> = reached
                    .map(|(_, arm)| replacements.resolve(*arm))
                    .filter(|arm| arm != phi)
                    .collect();
                let only = values
                    .first()
                    .filter(|first| values.iter().all(|value| value == *first));
                only.map(|only| replacements.0.insert(*phi, *only))
                    .is_none()
            });
            if phis.len() == before {
                return;
            }
        }
    }
}
