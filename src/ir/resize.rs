//! Gives the integers of a function other widths. Whether the result is valid IR is for LLVM to say.

use super::{Attributes, Definition, Function, Range, Scalar, Terminator, Type, ValueId};
use dashu_int::UBig;

impl Function {
    /// After this, no two operands are one constant, and each can be changed on its own.
    pub fn unshare_constants(&mut self) {
        let (count, mut copies) = (self.values.len(), Vec::new());
        let old = self.values.clone();
        let in_values = self
            .values
            .iter_mut()
            .flat_map(|value| value.definition.operands_mut());
        for operand in in_values.chain(
            self.blocks
                .iter_mut()
                .filter_map(|block| block.terminator.operand_mut()),
        ) {
            if matches!(old[*operand].definition, Definition::Constant(_)) {
                copies.push(old[*operand].clone());
                *operand = ValueId::new(count + copies.len() - 1);
            }
        }
        copies
            .into_iter()
            .for_each(|own| _ = self.add_value(String::new(), own.ty, own.definition));
    }

    /// Changes each number in a constant, a `range` or a `switch`, but for the values that are `kept`. `bits` is given
    /// the value that the number is about, unless that is the result, and its old width.
    pub fn resize(
        &mut self,
        kept: impl Fn(ValueId) -> bool,
        width: impl Fn(u32) -> u32,
        mut bits: impl FnMut(Option<ValueId>, u32, &UBig) -> UBig,
    ) {
        let old = self.clone();
        let resized = |ty: &Type| {
            ty.mapped(&|part| match part {
                Type::Int(own) => Type::Int(width(own)),
                // Its name may be the same in a function that is not resized.
                Type::Struct { packed, fields, .. } => Type::Struct {
                    name: None,
                    packed,
                    fields,
                },
                other => other,
            })
        };
        let mut numbers = Vec::new();
        let mut ranges = Vec::new();
        fn range_of(
            (id, own): (ValueId, &mut Attributes),
        ) -> Option<(Option<ValueId>, &mut Range)> {
            Some((Some(id), own.range.as_mut()?))
        }
        for (id, value) in self
            .values
            .iter_mut_enumerated()
            .filter(|(id, _)| !kept(*id))
        {
            value.ty = resized(&value.ty);
            match &mut value.definition {
                Definition::Constant(lanes) => numbers.extend(
                    lanes
                        .iter_mut()
                        .zip(old.values[id].ty.scalars())
                        .filter_map(|own| match own {
                            (Scalar::Int(number), Type::Int(width)) => {
                                Some((Some(id), *width, number))
                            }
                            _ => None,
                        }),
                ),
                definition => {
                    let operands = definition.operands();
                    let Some(site) = definition.site_mut() else {
                        continue;
                    };
                    let places = operands
                        .into_iter()
                        .zip(&mut site.arguments)
                        .chain([(id, &mut site.result)]);
                    ranges.extend(
                        places
                            .filter_map(range_of)
                            .chain(site.ranges.iter_mut().map(|own| (Some(id), own))),
                    );
                }
            }
        }
        for block in &mut self.blocks {
            if let Terminator::Switch { value, cases, .. } = &mut block.terminator {
                numbers.extend(
                    cases
                        .iter_mut()
                        .map(|(number, _)| (Some(*value), old.width(*value), number)),
                );
            }
        }
        ranges.extend(
            self.parameters
                .iter_mut()
                .map(|own| (own.value, &mut own.attributes))
                .filter_map(range_of),
        );
        ranges.extend(
            self.result_attributes
                .range
                .iter_mut()
                .map(|own| (None, own)),
        );
        for (id, Range { start, end }) in ranges {
            let width = id.map_or(old.result.width(), |id| old.width(id));
            numbers.extend([(id, width, start), (id, width, end)]);
        }
        numbers
            .into_iter()
            .for_each(|(id, width, number)| *number = bits(id, width, number));
        self.result = resized(&old.result);
    }
}
