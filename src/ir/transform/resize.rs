//! Changes the widths of a function's integers, and the lengths of its scalable vectors.

use crate::ir::{
    CallForm, Definition, Function, FunctionType, Global, Range, Scalar, Terminator, Type, ValueId,
};
use dashu_int::UBig;
use std::sync::Arc;

/// A number in a constant, a `range` or a `switch`.
struct Number<'f> {
    /// The value that it describes, or `None` for the function's result.
    about: Option<ValueId>,
    old_width: u32,
    bits: &'f mut UBig,
}

impl Global {
    /// Maps the types in a function's declaration by `resized`, and the ends of its ranges by
    /// `bits`, which is passed the old width.
    fn resize(
        &mut self,
        resized: impl Fn(&Type) -> Type,
        mut bits: impl FnMut(u32, &UBig) -> UBig,
    ) {
        let Some(declaration) = &mut self.declaration else {
            return;
        };
        let Some(old) = declaration.ty.clone() else {
            return;
        };
        let parameters = declaration.parameters.iter_mut().zip(&old.parameters);
        for (attributes, ty) in parameters.chain([(&mut declaration.result, &old.result)]) {
            if let Some(Range { start, end }) = &mut attributes.range {
                (*start, *end) = (bits(ty.width(), start), bits(ty.width(), end));
            }
        }
        let new = FunctionType {
            result: resized(&old.result),
            parameters: old.parameters.iter().map(&resized).collect(),
            is_variadic: old.is_variadic,
        };
        declaration.signature = new.to_string();
        declaration.ty = Some(new.into());
        if let Some(text) = self.declaration_text() {
            self.text = text;
        }
    }
}

impl Function {
    /// Gives each use of a constant a separate copy, so that it can be changed alone.
    pub fn unshare_constants(&mut self) {
        let old = self.values.clone();
        let mut copies = Vec::new();
        for operand in self.operands_mut() {
            if matches!(old[*operand].definition, Definition::Constant(_)) {
                copies.push(old[*operand].clone());
                *operand = ValueId::new(old.len() + copies.len() - 1);
            }
        }
        for copy in copies {
            self.add_value(String::new(), copy.ty, copy.definition);
        }
    }

    /// Maps the width of each integer by `width`, but for the values that are `kept`. The
    /// declarations of its callees change with it.
    ///
    /// `bits` gives the new value of each number in a constant, a `range` or a `switch`. It is
    /// passed the value that the number describes (`None` for the result and in a declaration),
    /// the old width and the old number.
    pub fn resize(
        &mut self,
        kept: impl Fn(ValueId) -> bool,
        width: impl Fn(u32) -> u32,
        mut bits: impl FnMut(Option<ValueId>, u32, &UBig) -> UBig,
    ) {
        let old = self.clone();
        let resized = |ty: &Type| {
            ty.mapped(&|part| match part {
                Type::Int(old_width) => Type::Int(width(old_width)),
                // A function that is not resized may use the same name for the old struct.
                Type::Struct { packed, fields, .. } => Type::Struct {
                    name: None,
                    packed,
                    fields,
                },
                _ => part,
            })
        };
        let mut numbers = Vec::new();
        let mut ranges: Vec<(Option<ValueId>, &mut Range)> = Vec::new();
        for (id, value) in self.values.iter_mut_enumerated() {
            if kept(id) {
                continue;
            }
            value.ty = resized(&value.ty);
            match &mut value.definition {
                Definition::Constant(lanes) => {
                    for (lane, ty) in lanes.iter_mut().zip(old.values[id].ty.scalars()) {
                        if let (Scalar::Int(bits), &Type::Int(old_width)) = (lane, ty) {
                            numbers.push(Number {
                                about: Some(id),
                                old_width,
                                bits,
                            });
                        }
                    }
                }
                definition => {
                    let operands = definition.operands();
                    let Some(site) = definition.site_mut() else {
                        continue;
                    };
                    for (operand, attributes) in operands.into_iter().zip(&mut site.arguments) {
                        ranges.extend(
                            attributes
                                .range
                                .as_mut()
                                .map(|range| (Some(operand), range)),
                        );
                    }
                    for range in site.result.range.iter_mut().chain(&mut site.ranges) {
                        ranges.push((Some(id), range));
                    }
                }
            }
        }
        for block in &mut self.blocks {
            if let Terminator::Switch { value, cases, .. } = &mut block.terminator {
                for (bits, _) in cases {
                    numbers.push(Number {
                        about: Some(*value),
                        old_width: old.width(*value),
                        bits,
                    });
                }
            }
        }
        for parameter in &mut self.parameters {
            if let Some(range) = &mut parameter.attributes.range {
                ranges.push((Some(parameter.value), range));
            }
        }
        if let Some(range) = &mut self.result_attributes.range {
            ranges.push((None, range));
        }
        for (about, Range { start, end }) in ranges {
            let old_width = about.map_or(old.result.width(), |id| old.width(id));
            numbers.extend([start, end].map(|bits| Number {
                about,
                old_width,
                bits,
            }));
        }
        for number in numbers {
            *number.bits = bits(number.about, number.old_width, number.bits);
        }
        self.result = resized(&old.result);
        for global in &mut self.globals {
            Arc::make_mut(global).resize(resized, |old_width, old| bits(None, old_width, old));
        }
        self.retype_calls();
    }

    /// Gives each call the function type of its arguments and its result.
    fn retype_calls(&mut self) {
        let types = self.values.iter().map(|value| value.ty.clone());
        let types: index_vec::IndexVec<ValueId, Type> = types.collect();
        for value in &mut self.values {
            let Definition::Call(call) = &mut value.definition else {
                continue;
            };
            let CallForm::Function {
                written,
                signature,
                fixed,
                ..
            } = &mut call.form
            else {
                continue;
            };
            let parameters = &call.operands[..fixed.unwrap_or(call.site.arguments.len())];
            let ty = FunctionType {
                result: value.ty.clone(),
                parameters: parameters.iter().map(|id| types[*id].clone()).collect(),
                is_variadic: fixed.is_some(),
            };
            *signature = ty.to_string();
            *written = if ty.is_variadic {
                ty.to_string()
            } else {
                ty.result.to_string()
            };
        }
    }

    /// A copy with its scalable vectors instantiated at `vscale`. This function must be at a vscale
    /// of 1, as it was read.
    pub fn at_vscale(&self, vscale: u32) -> Function {
        let mut function = self.clone();
        function.platform.vscale = vscale;
        function.result = self.result.at_vscale(vscale);
        for value in function
            .values
            .iter_mut()
            .filter(|value| value.ty.is_scalable())
        {
            if let Definition::Constant(lanes) = &mut value.definition {
                *lanes = value.ty.repeated_lanes(lanes, vscale);
            }
            value.ty = value.ty.at_vscale(vscale);
        }
        function
    }
}
