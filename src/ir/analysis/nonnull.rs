//! Finds the pointers that are either poison or not null at a given instruction.

use super::Loops;
use crate::ir::{
    BlockId, Definition, Function, MemoryOp, OffsetFlags, Op, Terminator, Type, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct NonNull<'f> {
    function: &'f Function,
    loops: Loops,
    /// For each pointer, the blocks with an instruction that is undefined if the pointer is null,
    /// and the position of the first such instruction in each.
    dereferences: FxHashMap<ValueId, FxHashMap<BlockId, usize>>,
}

/// Strips `getelementptr inbounds`. Its result is null or poison if its base is null, and is not
/// null otherwise.
fn base(function: &Function, id: ValueId) -> ValueId {
    let step = |id: &ValueId| match function.values[*id].definition.memory_op()? {
        MemoryOp::Gep { flags, .. } if flags.contains(OffsetFlags::INBOUNDS) => {
            Some(function.values[*id].definition.operands()[0])
        }
        _ => None,
    };
    // In an unreachable block, a `getelementptr` may take itself as its base.
    std::iter::successors(Some(id), step)
        .take(function.values.len())
        .last()
        .unwrap_or(id)
}

/// Whether a value is a pointer in an address space where no object lies at null.
fn null_is_invalid(function: &Function, id: ValueId) -> bool {
    match function.values[id].ty {
        Type::Pointer(space) => !function.platform.has_valid_null(space),
        _ => false,
    }
}

impl<'f> NonNull<'f> {
    /// `None` if the control flow is irreducible.
    pub fn of(function: &'f Function) -> Option<NonNull<'f>> {
        let mut dereferences: FxHashMap<ValueId, FxHashMap<BlockId, usize>> = FxHashMap::default();
        for (at, block) in function.blocks.iter_enumerated() {
            for (place, id) in block.body.iter().enumerate() {
                let definition = &function.values[*id].definition;
                let operands = definition.operands();
                let has_bytes = |id: ValueId| function.values[id].ty.lane_count() > 0;
                for (position, operand) in operands.iter().enumerate() {
                    let forbids_null = || match definition.memory_op() {
                        Some(MemoryOp::Load(_)) => has_bytes(*id),
                        Some(MemoryOp::Store(_)) => position == 1 && has_bytes(operands[0]),
                        _ => function
                            .attributes_at(*id, Some(position))
                            .iter()
                            .any(|attributes| attributes.noundef && attributes.pointer.nonnull),
                    };
                    if null_is_invalid(function, *operand) && forbids_null() {
                        dereferences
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
            loops: Loops::of(function)?,
            dereferences,
        })
    }

    /// Whether `pointer` is poison or not null whenever `user` is reached.
    pub fn at(&self, pointer: ValueId, user: ValueId) -> bool {
        self.loops.home[user].is_none_or(|block| {
            let place = self.function.blocks[block]
                .body
                .iter()
                .position(|id| *id == user)
                .unwrap_or(0);
            self.holds(pointer, (block, place), &mut FxHashSet::default())
        })
    }

    /// `phis` holds the phis that have been entered. They are assumed not to be null, by induction
    /// on the length of the run.
    fn holds(
        &self,
        pointer: ValueId,
        (block, place): (BlockId, usize),
        phis: &mut FxHashSet<ValueId>,
    ) -> bool {
        let function = self.function;
        if !null_is_invalid(function, pointer) {
            return false;
        } else if !self.loops.order.is_reachable(block) {
            return true;
        }
        let root = base(function, pointer);
        let was_dereferenced = self.dereferences.get(&root).is_some_and(|blocks| {
            blocks.get(&block).is_some_and(|first| *first < place)
                || self
                    .loops
                    .dominators(block)
                    .any(|dominator| blocks.contains_key(&dominator))
        });
        let was_tested = || {
            std::iter::once(block)
                .chain(self.loops.dominators(block))
                .any(|to| match self.loops.predecessors[to][..] {
                    [from] => self.edge_rules_out_null(root, from, to),
                    _ => false,
                })
        };
        was_dereferenced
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
        if attributes
            .any(|attributes| attributes.pointer.nonnull || attributes.pointer.dereferenceable > 0)
        {
            return true;
        }
        match (definition, definition.memory_op()) {
            (_, Some(MemoryOp::Alloca { .. })) => true,
            (_, Some(MemoryOp::Global(at))) => !function.globals[*at].may_be_null,
            (Definition::Compute(select), _) if select.op == Op::Select => select.operands[1..]
                .iter()
                .all(|arm| self.holds(*arm, point, phis)),
            (Definition::Phi(arms, _), _) => {
                let home = self.loops.home[pointer].unwrap_or(BlockId::ENTRY);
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

    /// Whether `pointer` cannot be null if `condition` equals `value`.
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
