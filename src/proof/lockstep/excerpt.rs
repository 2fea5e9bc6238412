//! A small pair that is cut out of two long functions. Whatever it does not compute is an argument.

use super::values::{Values, fixed_address, is_pure};
use crate::ir::{
    Attributes, Block, BlockId, Compute, Definition, Flags, Function, MemoryInstruction, MemoryOp,
    Op, Parameter, Stride, Terminator, Type, Usage, ValueId,
};
use crate::ir::{Range, analysis::is_non_negative};
use dashu_int::UBig;
use rustc_hash::FxHashMap;

/// How far back the source's instructions are followed, and how many of the branches on the way to them are looked at.
const DEEPEST: u32 = 8;
const MOST_BRANCHES: usize = 12;
const MOST_VALUES: usize = 120;

pub struct Excerpt<'v, 'a, 'p> {
    values: &'v Values<'a, 'p>,
    block: BlockId,
    /// Holds the instructions of both sides. Each side leaves the other's unused.
    function: Function,
    /// For each side, what stands for each of its values.
    copies: [FxHashMap<ValueId, ValueId>; 2],
    /// By its text, each global and each fixed address.
    globals: FxHashMap<&'a str, ValueId>,
}

/// Of all these, only what they say of the value itself.
fn demands(all: &[&Attributes]) -> Attributes {
    let mut sum = Attributes::default();
    for own in all {
        (sum.noundef, sum.nofpclass) = (sum.noundef || own.noundef, sum.nofpclass | own.nofpclass);
        sum.range = sum.range.or(own.range.clone());
        sum.pointer.nonnull |= own.pointer.nonnull;
        sum.pointer.align = sum.pointer.align.max(if own.pointer.pointee.is_none() {
            own.pointer.align
        } else {
            0
        });
    }
    sum
}

impl<'v, 'a, 'p> Excerpt<'v, 'a, 'p> {
    fn new(values: &'v Values<'a, 'p>, block: BlockId) -> Self {
        let Function {
            platform, context, ..
        } = values.source;
        let (blocks, labels) = (vec![Block::default()], vec!["entry".into()]);
        let function = Function {
            platform: *platform,
            context: context.clone(),
            blocks: blocks.into(),
            labels: labels.into(),
            ..Function::default()
        };
        Excerpt {
            values,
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
        self.function.blocks[BlockId::ENTRY]
            .body
            .extend(is_instruction.then_some(id));
        id
    }

    fn argument(&mut self, ty: &Type, mut attributes: Attributes) -> ValueId {
        // A promise gives a pointer a tag, by which it is told from another of the same block and address.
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

    /// An argument that points to the start of so many bytes.
    fn object(&mut self, ty: &Type, size: u64, align: u64) -> ValueId {
        let mut attributes = Attributes {
            noundef: true,
            ..Attributes::default()
        };
        (attributes.pointer.dereferenceable, attributes.pointer.align) = (size, align);
        self.argument(ty, attributes)
    }

    /// What is the same on both sides, if it is: a constant or a global.
    fn shared(&mut self, function: &'a Function, id: ValueId) -> Option<ValueId> {
        let value = &function.values[id];
        if matches!(value.definition, Definition::Constant(_)) {
            return Some(self.add(&value.ty, value.definition.clone()));
        }
        if let Some(text) = fixed_address(function, id) {
            let known = self.globals.get(text).copied();
            let own = known.unwrap_or_else(|| self.argument(&value.ty, Attributes::default()));
            return Some(*self.globals.entry(text).or_insert(own));
        }
        let name: &str = &function.global_at(id)?.name;
        if !self.globals.contains_key(name) {
            let own = self
                .values
                .source
                .globals
                .iter()
                .find(|own| own.name == name)?;
            let new = self.object(
                &value.ty,
                if own.may_be_null { 0 } else { own.size },
                own.align,
            );
            self.globals.insert(name, new);
        }
        self.globals.get(name).copied()
    }

    fn instruction(&mut self, function: &Function, id: ValueId, operands: Vec<ValueId>) -> ValueId {
        let mut definition = function.values[id].definition.clone();
        definition
            .operands_mut()
            .into_iter()
            .zip(operands)
            .for_each(|(own, new)| *own = new);
        self.add(&function.values[id].ty, definition)
    }

    fn of_source(&mut self, id: ValueId, depth: u32) -> ValueId {
        let source = self.values.source;
        if let Some(known) = self.copies[0]
            .get(&id)
            .copied()
            .or_else(|| self.shared(source, id))
        {
            return known;
        }
        let (ty, definition) = (&source.values[id].ty, &source.values[id].definition);
        let new = match definition.memory_op() {
            _ if is_pure(source, id)
                && depth < DEEPEST
                && self.function.values.len() < MOST_VALUES =>
            {
                let operands: Vec<ValueId> = definition
                    .operands()
                    .into_iter()
                    .map(|own| self.of_source(own, depth + 1))
                    .collect();
                self.instruction(source, id, operands)
            }
            Some(MemoryOp::Alloca { size, align, .. })
                if source.literal(definition.operands()[0]) == Some(1) =>
            {
                self.object(ty, *size, *align)
            }
            _ => {
                let of_parameter = source
                    .parameters
                    .iter()
                    .filter(|own| own.value == id)
                    .map(|own| &own.attributes);
                let all: Vec<&Attributes> =
                    of_parameter.chain(source.attributes_at(id, None)).collect();
                let mut known = demands(&all);
                if let (Type::Int(width @ 2..), None) = (ty, &known.range)
                    && is_non_negative(source, id)
                {
                    known.range = Some(Range {
                        start: UBig::ZERO,
                        end: UBig::ONE << (*width as usize - 1),
                    });
                }
                self.argument(ty, known)
            }
        };
        *self.copies[0].entry(id).or_insert(new)
    }

    /// `None` if it is too large, or rests on a constant expression that is not pure.
    fn of_target(&mut self, id: ValueId, depth: u32) -> Option<ValueId> {
        let Values {
            target,
            anchors,
            partners,
            flow,
            ..
        } = self.values;
        let is_at_hand = |own: &&ValueId| {
            flow.home[**own].is_none_or(|home| {
                home == self.block || flow.dominators(self.block).any(|own| own == home)
            })
        };
        if let Some(own) = anchors.get(&id).or(partners.get(&id).filter(is_at_hand)) {
            return Some(self.of_source(*own, depth.min(DEEPEST / 2)));
        } else if let Some(known) = self.copies[1]
            .get(&id)
            .copied()
            .or_else(|| self.shared(target, id))
        {
            return Some(known);
        }
        (is_pure(target, id) && depth < MOST_VALUES as u32 && self.copies[1].len() < MOST_VALUES)
            .then_some(())?;
        let operands = target.values[id]
            .definition
            .operands()
            .into_iter()
            .map(|own| self.of_target(own, depth + 1));
        let operands = operands.collect::<Option<_>>()?;
        let new = self.instruction(target, id, operands);
        Some(*self.copies[1].entry(id).or_insert(new))
    }

    /// The conditions that the source has met on its way here, as far as they bear on what has been copied.
    fn conditions(&mut self) -> Vec<ValueId> {
        let Values { source, flow, .. } = self.values;
        let mut found = Vec::new();
        for block in [self.block]
            .into_iter()
            .chain(flow.dominators(self.block))
            .take(MOST_BRANCHES)
        {
            let [from] = flow.predecessors[block][..] else {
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
            let near = |id: ValueId| {
                if is_pure(source, id) {
                    source.values[id].definition.operands()
                } else {
                    Vec::new()
                }
            };
            let mut mentioned = near(condition)
                .into_iter()
                .flat_map(|own| [near(own), vec![own]].concat())
                .chain([condition]);
            if then != otherwise && mentioned.any(|own| self.copies[0].contains_key(&own)) {
                let (own, wanted) = (
                    self.of_source(condition, DEEPEST / 2),
                    Definition::Constant(vec![u64::from(then == block).into()]),
                );
                let wanted = self.add(&Type::Int(1), wanted);
                found.push(self.add(
                    &Type::Int(1),
                    Definition::Compute(Compute::new(Op::Eq, Flags::NONE, vec![own, wanted])),
                ));
            }
        }
        found
    }

    fn finish(mut self, results: [(ValueId, Attributes); 2]) -> [Function; 2] {
        let conditions = self.conditions();
        let [mut source, mut target] = results.map(|(id, result_attributes)| {
            let mut own = Function {
                result: self.function.values[id].ty.clone(),
                result_attributes,
                ..self.function.clone()
            };
            own.blocks[BlockId::ENTRY].terminator = Terminator::Return(Some(id));
            own
        });
        conditions
            .into_iter()
            .for_each(|own| _ = source.append(BlockId::ENTRY, Type::Void, Op::Assume, &[own]));
        [&mut source, &mut target]
            .into_iter()
            .for_each(Function::remove_unused);
        [source, target]
    }

    pub fn of_values(
        values: &'v Values<'a, 'p>,
        [own, other]: [ValueId; 2],
        block: BlockId,
    ) -> Option<[Function; 2]> {
        let mut excerpt = Excerpt::new(values, block);
        let mut results: [ValueId; 2] = [excerpt.of_source(own, 0), excerpt.of_target(other, 0)?];
        // A result that is null has no provenance to compare, but a value on the way may yet be moved from there.
        let ty = &values.source.values[own].ty;
        if let Some(space) = ty.element().space() {
            let by = excerpt.argument(
                &Type::Int(space.index_bits),
                Attributes {
                    noundef: true,
                    ..Attributes::default()
                },
            );
            let op = MemoryOp::Offset {
                element: "i8".into(),
                flags: Default::default(),
                strides: vec![Stride::Element(1)],
            };
            let moved = |own: ValueId| {
                Definition::Memory(MemoryInstruction {
                    op: op.clone(),
                    operands: vec![own, by],
                    site: None,
                })
            };
            results = results.map(|own| excerpt.add(ty, moved(own)));
        }
        Some(excerpt.finish(results.map(|own| (own, Attributes::default()))))
    }

    pub fn of_attributes(
        values: &'v Values<'a, 'p>,
        id: ValueId,
        given: &[&Attributes],
        taken: &[&Attributes],
        block: BlockId,
    ) -> Option<[Function; 2]> {
        let mut excerpt = Excerpt::new(values, block);
        let own = excerpt.of_source(id, 0);
        Some(excerpt.finish([(own, demands(given)), (own, demands(taken))]))
    }
}
