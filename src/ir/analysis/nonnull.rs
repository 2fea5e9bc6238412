//! The pointers that are poison or not null at an instruction.

use crate::ir::{
    BlockId, Definition, Function, Loops, MemoryOp, OffsetFlags, Op, Terminator, Type, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct NonNull<'f> {
    function: &'f Function,
    flow: Loops,
    /// For each pointer, the blocks that are undefined if it is null, with the first place in each that is.
    needs: FxHashMap<ValueId, FxHashMap<BlockId, usize>>,
}

/// An `inbounds` offset is null or poison if its base is null, and is not null otherwise.
fn base(function: &Function, id: ValueId) -> ValueId {
    let step = |id: &ValueId| match function.values[*id].definition.memory_op()? {
        MemoryOp::Offset { flags, .. } if flags.contains(OffsetFlags::INBOUNDS) => {
            Some(function.values[*id].definition.operands()[0])
        }
        _ => None,
    };
    // In a block that is never reached, an offset may be its own base.
    std::iter::successors(Some(id), step)
        .take(function.values.len())
        .last()
        .unwrap_or(id)
}

fn is_never_valid_as_null(function: &Function, id: ValueId) -> bool {
    matches!(function.values[id].ty, Type::Pointer(space) if !function.platform.has_valid_null(space))
}

impl<'f> NonNull<'f> {
    /// `None` if a cycle can be entered at two blocks.
    pub fn of(function: &'f Function) -> Option<NonNull<'f>> {
        let mut needs: FxHashMap<ValueId, FxHashMap<BlockId, usize>> = FxHashMap::default();
        for (at, block) in function.blocks.iter_enumerated() {
            for (place, id) in block.body.iter().enumerate() {
                let definition = &function.values[*id].definition;
                let (operands, has_bytes) = (definition.operands(), |id: ValueId| {
                    function.values[id].ty.lane_count() > 0
                });
                for (position, operand) in operands.iter().enumerate() {
                    let is_needed = || match definition.memory_op() {
                        Some(MemoryOp::Load(_)) => has_bytes(*id),
                        Some(MemoryOp::Store(_)) => position == 1 && has_bytes(operands[0]),
                        _ => function
                            .attributes_at(*id, Some(position))
                            .iter()
                            .any(|given| given.noundef && given.pointer.nonnull),
                    };
                    if is_never_valid_as_null(function, *operand) && is_needed() {
                        needs
                            .entry(base(function, *operand))
                            .or_default()
                            .entry(at)
                            .or_insert(place);
                    }
                }
            }
        }
        Some(NonNull {
            function,
            flow: Loops::of(function)?,
            needs,
        })
    }

    /// Whether `pointer` is poison or not null whenever `user` is reached.
    pub fn at(&self, pointer: ValueId, user: ValueId) -> bool {
        self.flow.home[user].is_none_or(|block| {
            let place = self.function.blocks[block]
                .body
                .iter()
                .position(|id| *id == user)
                .unwrap_or(0);
            self.holds(pointer, (block, place), &mut FxHashSet::default())
        })
    }

    /// The same at the end of a block.
    pub fn at_end(&self, pointer: ValueId, block: BlockId) -> bool {
        self.holds(pointer, (block, usize::MAX), &mut FxHashSet::default())
    }

    fn holds(
        &self,
        pointer: ValueId,
        (block, place): (BlockId, usize),
        phis: &mut FxHashSet<ValueId>,
    ) -> bool {
        let function = self.function;
        if !is_never_valid_as_null(function, pointer) {
            return false;
        } else if self.flow.order.position[block] == usize::MAX {
            return true;
        }
        let root = base(function, pointer);
        let was_needed = self.needs.get(&root).is_some_and(|blocks| {
            blocks.get(&block).is_some_and(|first| *first < place)
                || self
                    .flow
                    .dominators(block)
                    .any(|dominator| blocks.contains_key(&dominator))
        });
        let was_tested = || {
            std::iter::once(block)
                .chain(self.flow.dominators(block))
                .any(|to| match self.flow.predecessors[to][..] {
                    [from] => self.edge_rules_out_null(root, from, to),
                    _ => false,
                })
        };
        was_needed
            || was_tested()
            || stacker::maybe_grow(1 << 16, 1 << 20, || {
                self.by_definition(root, (block, place), phis)
            })
    }

    fn by_definition(
        &self,
        pointer: ValueId,
        point: (BlockId, usize),
        phis: &mut FxHashSet<ValueId>,
    ) -> bool {
        let function = self.function;
        let definition = &function.values[pointer].definition;
        let of_parameter = function
            .parameters
            .iter()
            .filter(|parameter| parameter.value == pointer);
        let mut attributes = of_parameter
            .map(|parameter| &parameter.attributes)
            .chain(function.attributes_at(pointer, None));
        if attributes.any(|given| given.pointer.nonnull || given.pointer.dereferenceable > 0) {
            return true;
        }
        match (definition, definition.memory_op()) {
            (_, Some(MemoryOp::Alloca { .. })) => true,
            (_, Some(MemoryOp::Global(at))) => !function.globals[*at].may_be_null,
            (Definition::Compute(select), _) if select.op == Op::Select => select.operands[1..]
                .iter()
                .all(|arm| self.holds(*arm, point, phis)),
            (Definition::Phi(arms, _), _) => {
                let home = self.flow.home[pointer].unwrap_or(BlockId::ENTRY);
                !phis.insert(pointer)
                    || arms.iter().all(|(from, arm)| {
                        self.edge_rules_out_null(base(function, *arm), *from, home)
                            || self.holds(*arm, (*from, usize::MAX), phis)
                    })
            }
            _ => false,
        }
    }

    fn edge_rules_out_null(&self, pointer: ValueId, from: BlockId, to: BlockId) -> bool {
        let function = self.function;
        let Terminator::Branch {
            condition,
            then,
            otherwise,
        } = function.blocks[from].terminator
        else {
            return false;
        };
        then != otherwise && self.rules_out_null(pointer, condition, then == to)
    }

    /// Whether `pointer` is not null where `condition` has this value.
    fn rules_out_null(&self, pointer: ValueId, condition: ValueId, value: bool) -> bool {
        let function = self.function;
        let definition = &function.values[condition].definition;
        let operands = definition.operands();
        let either = |first: ValueId, second: ValueId| {
            [first, second]
                .iter()
                .any(|part| self.rules_out_null(pointer, *part, value))
        };
        match (definition, definition.memory_op()) {
            (_, Some(MemoryOp::Compare(op @ (Op::Eq | Op::Ne), _))) => {
                (*op == Op::Ne) == value
                    && base(function, operands[0]) == pointer
                    && function.literal(operands[1]) == Some(0)
            }
            (Definition::Compute(compute), _) => match (compute.op, value) {
                (Op::And, true) | (Op::Or, false) => either(operands[0], operands[1]),
                (Op::Select, true) if function.literal(operands[2]) == Some(0) => {
                    either(operands[0], operands[1])
                }
                (Op::Select, false) if function.literal(operands[1]) == Some(1) => {
                    either(operands[0], operands[2])
                }
                _ => false,
            },
            _ => false,
        }
    }
}
