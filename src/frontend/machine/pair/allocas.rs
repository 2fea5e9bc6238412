//! The source's `alloca`s: how each is used, and which can share a slot.

use super::call_shapes::base_of;
use super::signatures::linker_name;
use crate::frontend::input::Module;
use crate::ir::analysis::BlockOrder;
use crate::ir::{ApproximationKind, Definition, Direction, Function, MemoryOp, ValueId};
use index_vec::index_vec;
use indexmap::IndexMap;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Alloca {
    pub size: u64,
    pub align: u64,
    /// It is used other than by accesses at constant offsets, so the code must take its address.
    pub needs_address: bool,
    /// The offset and the size of each access at a constant offset.
    pub accesses: BTreeSet<(i64, u64)>,
    /// The constant offsets from which other pointers are made.
    pub offsets: BTreeSet<i64>,
    /// Those that may be alive while it is.
    pub conflicts: BTreeSet<ValueId>,
}

/// A pointer into an `alloca` as an argument. The fields are those of the lifter's record of the same.
pub struct Argument {
    pub callee: String,
    pub lane: usize,
    pub alloca: ValueId,
    pub offset: i64,
    pub line: Option<String>,
}

pub struct Allocas {
    pub all: IndexMap<ValueId, Alloca>,
    pub arguments: Vec<Argument>,
}

impl Allocas {
    pub fn of(function: &Function, module: &Module) -> Allocas {
        let mut allocas = Allocas {
            all: IndexMap::new(),
            arguments: Vec::new(),
        };
        for (id, instruction) in function.memory_instructions() {
            if let MemoryOp::Alloca { size, align, .. } = instruction.op
                && let Some(size) = function
                    .literal(instruction.operands[0])
                    .and_then(|it| it.checked_mul(size))
                    .filter(|it| (1..1 << 30).contains(it))
            {
                allocas.all.insert(
                    id,
                    Alloca {
                        size,
                        align,
                        offsets: [0].into(),
                        ..Alloca::default()
                    },
                );
            }
        }
        for id in function.instructions() {
            allocas.note_uses(function, module, id);
        }
        allocas.find_conflicts(function);
        allocas
    }

    fn note_uses(&mut self, function: &Function, module: &Module, user: ValueId) {
        let definition = &function.values[user].definition;
        let operands = definition.operands();
        let mut lane = 0;
        for (position, &operand) in operands.iter().enumerate() {
            let (base, offset) = base_of(function, operand);
            lane += function.values[operand].ty.lane_count();
            let (Some(alloca), Some(offset)) = (self.all.get_mut(&base), offset) else {
                continue;
            };
            let callee = match (definition, definition.memory_op(), position) {
                (_, Some(MemoryOp::Load(access)), _) | (_, Some(MemoryOp::Store(access)), 1) => {
                    let value = if position == 0 { user } else { operands[0] };
                    alloca
                        .accesses
                        .insert((offset, access.size_of(&function.values[value].ty)));
                    continue;
                }
                (
                    _,
                    Some(
                        MemoryOp::LifetimeStart
                        | MemoryOp::LifetimeEnd
                        | MemoryOp::Identity
                        | MemoryOp::TailCall { .. },
                    ),
                    _,
                ) => continue,
                (_, Some(MemoryOp::Gep { .. }), _) if base_of(function, user).1.is_some() => {
                    continue;
                }
                (_, Some(MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill), _) => Some("memcpy"),
                (Definition::Call(call), ..)
                    if call
                        .site
                        .arguments
                        .get(position)
                        .is_some_and(|it| it.is_byval()) =>
                {
                    continue;
                }
                (Definition::Call(_), ..) => Some(
                    operands
                        .last()
                        .and_then(|it| function.global_at(*it))
                        .map_or("", |it| linker_name(module, &it.name)),
                ),
                _ => None,
            };
            alloca.needs_address |= callee != Some("memcpy")
                || operands
                    .get(2)
                    .and_then(|it| function.literal(*it))
                    .is_none_or(|length| length > 256);
            alloca.offsets.insert(offset);
            let line = function
                .lines
                .get(&user)
                .and_then(|it| it.rsplit('/').next())
                .map(String::from);
            self.arguments.extend(callee.map(|it| Argument {
                callee: it.into(),
                lane: lane - 1,
                alloca: base,
                offset,
                line,
            }));
        }
    }

    /// A proof depends on this: two objects that may be alive at once must conflict.
    fn find_conflicts(&mut self, function: &Function) {
        let marker = |id: ValueId| match function.values[id].definition {
            Definition::Memory(ref it)
                if matches!(it.op, MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd) =>
            {
                Some((it.operands[0], it.op == MemoryOp::LifetimeStart))
            }
            _ => None,
        };
        let markers = Vec::from_iter(function.instructions().filter_map(marker));
        let are_plain = markers.iter().all(|(it, _)| self.all.contains_key(it));
        let unmarked = BTreeSet::from_iter(
            self.all
                .keys()
                .copied()
                .filter(|it| !are_plain || !markers.contains(&(*it, true))),
        );
        let everything = BTreeSet::from_iter(self.all.keys().copied());
        for (id, alloca) in &mut self.all {
            alloca.conflicts = if unmarked.contains(id) {
                everything.clone()
            } else {
                unmarked.clone()
            };
        }
        let order = BlockOrder::of(function).blocks;
        let mut on_entry = index_vec![BTreeSet::new(); function.blocks.len()];
        let mut has_changed = are_plain;
        while std::mem::take(&mut has_changed) {
            for &block in &order {
                let mut alive: BTreeSet<ValueId> = on_entry[block].clone();
                for (id, starts) in function.blocks[block]
                    .body
                    .iter()
                    .filter_map(|it| marker(*it))
                {
                    alive.remove(&id);
                    if starts {
                        self.all[&id].conflicts.extend(&alive);
                        alive
                            .iter()
                            .for_each(|other| _ = self.all[other].conflicts.insert(id));
                        alive.insert(id);
                    }
                }
                for next in function.blocks[block].terminator.successors() {
                    has_changed |= !alive.is_subset(&on_entry[next]);
                    on_entry[next].extend(&alive);
                }
            }
        }
    }

    /// Makes one `alloca` of several that never conflict, the largest of which comes first. That refines
    /// the source, which may give them one address.
    pub fn merge(&self, function: &mut Function, group: &[ValueId]) {
        let [leader, rest @ ..] = group else { return };
        // The group is a guess. Left apart, its objects only lose the proof.
        let may_share = |member: &ValueId| {
            let alloca = &self.all[member];
            alloca.size <= self.all[leader].size
                && group
                    .iter()
                    .all(|other| other == member || !alloca.conflicts.contains(other))
        };
        if rest.is_empty() || !group.iter().all(may_share) {
            return;
        }
        if let Definition::Memory(crate::ir::MemoryInstruction {
            op: MemoryOp::Alloca { align, .. },
            ..
        }) = &mut function.values[*leader].definition
        {
            *align = group.iter().map(|it| self.all[it].align).max().unwrap_or(1);
        }
        function.remove(*leader);
        function.blocks[crate::ir::BlockId::ENTRY]
            .body
            .insert(0, *leader);
        for member in rest {
            if self.all[member].size != self.all[leader].size {
                let place = format!(
                    "%{} shares a slot with a larger object",
                    function.names[*member]
                );
                function.approximate(
                    ApproximationKind::Lifetime,
                    Direction::BlocksRefutation,
                    place,
                );
            }
            function.replace_uses(*member, *leader);
            function.remove(*member);
        }
    }
}
