//! Cuts a small pair out of two long functions.
//!
//! The small pair has one block of movable instructions. Any value that it does not compute is an
//! argument, constrained only by what the source is known to guarantee. So a proof of the small
//! pair covers every run of the long ones.

use super::matching::{Matching, fixed_address, is_movable};
use crate::ir::analysis::is_non_negative;
use crate::ir::{
    Attributes, Block, BlockId, Compute, Definition, Flags, Function, MemoryInstruction, MemoryOp,
    Op, Parameter, Range, Side, Stride, Terminator, Type, Usage, ValueId,
};
use dashu_int::UBig;
use rustc_hash::FxHashMap;

/// How many of the source's definitions are followed back from a value.
const MAX_DEPTH: u32 = 8;
/// How many dominators of a block are searched for branch conditions.
const MAX_BRANCHES: usize = 12;
/// The size at which no more instructions are copied.
const MAX_VALUES: usize = 120;

/// A pair that is valid only if the target's value refines the source's in `block`. `None` if the
/// target's value cannot be copied.
pub fn of_values(
    matching: &Matching<'_>,
    [src, tgt]: [ValueId; 2],
    block: BlockId,
) -> Option<[Function; 2]> {
    let mut excerpt = Excerpt::new(matching, block);
    let mut results = [excerpt.copy_source(src, 0), excerpt.copy_target(tgt, 0)?];
    // A null result is compared without its provenance, but these pointers may later be offset away
    // from null. So both are offset by one arbitrary amount.
    let ty = &matching.source.values[src].ty;
    if let Some(space) = ty.space() {
        let offset = excerpt.add_argument(&Type::Int(space.index_bits), Attributes::only_noundef());
        let op = MemoryOp::Gep {
            element: "i8".into(),
            flags: Default::default(),
            strides: vec![Stride::Element(1)],
        };
        results = results.map(|pointer| {
            let moved = MemoryInstruction::new(op.clone(), vec![pointer, offset]);
            excerpt.add(ty, Definition::Memory(moved))
        });
    }
    Some(excerpt.finish(results.map(|result| (result, Attributes::default()))))
}

/// A pair that returns a value of the source, under `known` in its source and under `claimed` in
/// its target.
pub fn of_attributes(
    matching: &Matching<'_>,
    id: ValueId,
    known: &[&Attributes],
    claimed: &[&Attributes],
    block: BlockId,
) -> [Function; 2] {
    let mut excerpt = Excerpt::new(matching, block);
    let result = excerpt.copy_source(id, 0);
    excerpt.finish([known, claimed].map(|all| (result, value_attributes(all))))
}

/// Merges the attributes that constrain a value without reference to memory. Only the first `range`
/// is kept.
fn value_attributes(all: &[&Attributes]) -> Attributes {
    let mut merged = Attributes::default();
    for attributes in all {
        merged.noundef |= attributes.noundef;
        merged.nofpclass |= attributes.nofpclass;
        merged.range = merged.range.or(attributes.range.clone());
        merged.pointer.nonnull |= attributes.pointer.nonnull;
        // With `byval` or `sret`, `align` is compared as a part of the ABI.
        if attributes.pointer.pointee.is_none() {
            merged.pointer.align = merged.pointer.align.max(attributes.pointer.align);
        }
    }
    merged
}

struct Excerpt<'m, 'a> {
    matching: &'m Matching<'a>,
    /// The block of the source in which the values are compared.
    block: BlockId,
    /// Holds the instructions of both sides, until [`Self::finish`] separates them.
    function: Function,
    /// For each side, the copy of each of its values.
    copies: [FxHashMap<ValueId, ValueId>; 2],
    /// The argument that stands for each global and each fixed address, by its text.
    globals: FxHashMap<&'a str, ValueId>,
}

impl<'m, 'a> Excerpt<'m, 'a> {
    fn new(matching: &'m Matching<'a>, block: BlockId) -> Self {
        let function = Function {
            platform: matching.source.platform,
            context: matching.source.context.clone(),
            blocks: vec![Block::default()].into(),
            labels: vec!["entry".into()].into(),
            ..Function::default()
        };
        Excerpt {
            matching,
            block,
            function,
            copies: Default::default(),
            globals: FxHashMap::default(),
        }
    }

    fn add(&mut self, ty: &Type, definition: Definition) -> ValueId {
        let is_instruction = !matches!(definition, Definition::Argument | Definition::Constant(_));
        let id = self.function.add_value(
            format!("v{}", self.function.values.len()),
            ty.clone(),
            definition,
        );
        if is_instruction {
            self.function.blocks[BlockId::ENTRY].body.push(id);
        }
        id
    }

    fn add_argument(&mut self, ty: &Type, mut attributes: Attributes) -> ValueId {
        // A usage attribute gives a pointer a tag. That distinguishes it from another argument with
        // the same object and address.
        attributes
            .pointer
            .usage
            .set(Usage::NOFREE, matches!(ty, Type::Pointer(_)));
        let value = self.add(ty, Definition::Argument);
        self.function
            .parameters
            .push(Parameter { value, attributes });
        value
    }

    /// Adds an argument that points to `size` dereferenceable bytes.
    fn add_object(&mut self, ty: &Type, size: u64, align: u64) -> ValueId {
        let mut attributes = Attributes::only_noundef();
        attributes.pointer.dereferenceable = size;
        attributes.pointer.align = align;
        self.add_argument(ty, attributes)
    }

    /// Adds a copy of an instruction, with these operands.
    fn add_instruction(
        &mut self,
        function: &Function,
        id: ValueId,
        operands: Vec<ValueId>,
    ) -> ValueId {
        let mut definition = function.values[id].definition.clone();
        for (operand, copy) in definition.operands_mut().into_iter().zip(operands) {
            *operand = copy;
        }
        self.add(&function.values[id].ty, definition)
    }

    /// Copies a value that means the same on both sides: a constant, a fixed address, or a global
    /// of the source. `None` for any other value.
    fn copy_shared(&mut self, function: &'a Function, id: ValueId) -> Option<ValueId> {
        let value = &function.values[id];
        if matches!(value.definition, Definition::Constant(_)) {
            return Some(self.add(&value.ty, value.definition.clone()));
        }
        let fixed = fixed_address(function, id);
        let text = match fixed {
            Some(text) => text,
            None => &function.global_at(id)?.name,
        };
        if let Some(known) = self.globals.get(text) {
            return Some(*known);
        }
        let argument = if fixed.is_some() {
            self.add_argument(&value.ty, Attributes::default())
        } else {
            let source = self.matching.source;
            let global = source.globals.iter().find(|global| global.name == text)?;
            let size = if global.may_be_null { 0 } else { global.size };
            self.add_object(&value.ty, size, global.align)
        };
        self.globals.insert(text, argument);
        Some(argument)
    }

    /// Copies a value of the source. What is not movable, or lies past the limits, becomes an
    /// argument.
    fn copy_source(&mut self, id: ValueId, depth: u32) -> ValueId {
        let source = self.matching.source;
        let copied = self.copies[Side::Source].get(&id).copied();
        if let Some(copy) = copied.or_else(|| self.copy_shared(source, id)) {
            return copy;
        }
        let value = &source.values[id];
        let operands = value.definition.operands();
        let copy = if is_movable(source, id)
            && depth < MAX_DEPTH
            && self.function.values.len() < MAX_VALUES
        {
            let operands = operands
                .into_iter()
                .map(|operand| self.copy_source(operand, depth + 1))
                .collect();
            self.add_instruction(source, id, operands)
        } else if let Some(MemoryOp::Alloca { size, align, .. }) = value.definition.memory_op()
            && source.literal(operands[0]) == Some(1)
        {
            self.add_object(&value.ty, *size, *align)
        } else {
            self.add_argument(&value.ty, known_attributes(source, id))
        };
        *self.copies[Side::Source].entry(id).or_insert(copy)
    }

    /// Copies a value of the target, down to values that refine the source's. `None` if it is too
    /// large, or depends on a constant expression that is not movable.
    fn copy_target(&mut self, id: ValueId, depth: u32) -> Option<ValueId> {
        let Matching {
            target,
            anchors,
            partners,
            loops,
            ..
        } = self.matching;
        let is_available = |src: &&ValueId| {
            loops.home[**src].is_none_or(|home| {
                home == self.block || loops.dominators(self.block).any(|block| block == home)
            })
        };
        if let Some(src) = anchors.get(&id).or(partners.get(&id).filter(is_available)) {
            return Some(self.copy_source(*src, depth.min(MAX_DEPTH / 2)));
        }
        let copied = self.copies[Side::Target].get(&id).copied();
        if let Some(copy) = copied.or_else(|| self.copy_shared(target, id)) {
            return Some(copy);
        }
        let is_too_large =
            depth >= MAX_VALUES as u32 || self.copies[Side::Target].len() >= MAX_VALUES;
        if is_too_large || !is_movable(target, id) {
            return None;
        }
        let operands = target.values[id].definition.operands().into_iter();
        let operands = operands
            .map(|operand| self.copy_target(operand, depth + 1))
            .collect::<Option<_>>()?;
        let copy = self.add_instruction(target, id, operands);
        Some(*self.copies[Side::Target].entry(id).or_insert(copy))
    }

    /// Copies the branch conditions that hold whenever the source reaches the block, if they
    /// involve a value that has been copied.
    fn copy_path_conditions(&mut self) -> Vec<ValueId> {
        let Matching { source, loops, .. } = self.matching;
        let movable_operands = |id: ValueId| {
            if is_movable(source, id) {
                source.values[id].definition.operands()
            } else {
                Vec::new()
            }
        };
        let mut conditions = Vec::new();
        let dominators = [self.block].into_iter().chain(loops.dominators(self.block));
        for block in dominators.take(MAX_BRANCHES) {
            let [from] = loops.predecessors[block][..] else {
                continue;
            };
            let Terminator::Branch {
                condition,
                then,
                otherwise,
            } = source.blocks[from].terminator
            else {
                continue;
            };
            let mut involved = vec![condition];
            for operand in movable_operands(condition) {
                involved.push(operand);
                involved.extend(movable_operands(operand));
            }
            let is_copied = |id: &ValueId| self.copies[Side::Source].contains_key(id);
            if then != otherwise && involved.iter().any(is_copied) {
                let condition = self.copy_source(condition, MAX_DEPTH / 2);
                let taken = Definition::Constant(vec![u64::from(then == block).into()]);
                let taken = self.add(&Type::Int(1), taken);
                let holds = Compute::new(Op::Eq, Flags::NONE, vec![condition, taken]);
                conditions.push(self.add(&Type::Int(1), Definition::Compute(holds)));
            }
        }
        conditions
    }

    /// Makes the two functions, each with its result and the attributes of that. The source assumes
    /// the path conditions.
    fn finish(mut self, results: [(ValueId, Attributes); 2]) -> [Function; 2] {
        let conditions = self.copy_path_conditions();
        let [mut source, mut target] = results.map(|(result, result_attributes)| {
            let mut function = Function {
                result: self.function.values[result].ty.clone(),
                result_attributes,
                ..self.function.clone()
            };
            function.blocks[BlockId::ENTRY].terminator = Terminator::Return(Some(result));
            function
        });
        for condition in conditions {
            source.append(BlockId::ENTRY, Type::Void, Op::Assume, &[condition]);
        }
        source.remove_unused();
        target.remove_unused();
        [source, target]
    }
}

/// What the source's attributes, and an analysis of signs, say about one of its values.
fn known_attributes(source: &Function, id: ValueId) -> Attributes {
    let of_parameter = source
        .parameters
        .iter()
        .filter(|parameter| parameter.value == id)
        .map(|parameter| &parameter.attributes);
    let all: Vec<&Attributes> = of_parameter.chain(source.attributes_at(id, None)).collect();
    let mut known = value_attributes(&all);
    if let Type::Int(width @ 2..) = source.values[id].ty
        && known.range.is_none()
        && is_non_negative(source, id)
    {
        known.range = Some(Range {
            start: UBig::ZERO,
            end: UBig::ONE << (width as usize - 1),
        });
    }
    known
}
