//! Describes the calls of IR functions, so that the lifter can tell which one a machine call is.

use super::signatures::linker_name;
use crate::frontend::input::Module;
use crate::frontend::machine::lift::{CallShape, Callees, KnownCallee};
use crate::frontend::machine::object::Declared;
use crate::ir::machine::{Processor, Prototype};
use crate::ir::{Call, Cell, FnAttributes, Function, MemoryOp, Stride, Terminator, ValueId};

/// The pointer that `pointer` is computed from by `getelementptr`s, and its offset from that if it is constant.
pub fn base_of(function: &Function, mut pointer: ValueId) -> (ValueId, Option<i64>) {
    let mut offset = Some(0_i64);
    // In an unreachable block, an instruction may use itself.
    for _ in function.values.indices() {
        let definition = &function.values[pointer].definition;
        let operands = definition.operands();
        match definition.memory_op() {
            Some(MemoryOp::Gep { strides, .. }) => {
                for (stride, index) in strides.iter().zip(&operands[1..]) {
                    let step = match *stride {
                        Stride::Field(offset) => Some(offset as i64),
                        Stride::Element(size) => function
                            .signed_literal(*index)
                            .map(|it| it.wrapping_mul(size as i64)),
                    };
                    offset = offset.zip(step).map(|(sum, step)| sum.wrapping_add(step));
                }
            }
            Some(MemoryOp::Identity) => {}
            _ => return (pointer, offset),
        }
        pointer = operands[0];
    }
    (pointer, None)
}

fn shape_of(
    function: &Function,
    id: ValueId,
    call: &Call,
    lowered_for: Option<Processor>,
) -> Option<CallShape> {
    let mut shape = CallShape {
        prototype: Prototype {
            lowered_for,
            ..Prototype::of_call(function, id, call)?
        },
        line: function.lines.get(&id).cloned(),
        ..CallShape::default()
    };
    for &argument in call.arguments() {
        let contents = function
            .global_at(argument)
            .and_then(|it| it.contents.as_ref());
        let byte = |cell: &Cell| {
            if let Cell::Data(byte) = cell {
                Some(*byte)
            } else {
                None
            }
        };
        let lanes = function.values[argument].ty.lane_count();
        shape
            .constants
            .extend(vec![function.literal(argument).map(u128::from); lanes]);
        shape.strings.extend(vec![
            contents.and_then(|it| it.iter().map(byte).collect());
            lanes
        ]);
    }
    let pointer = &function.values[*call.operands.last()?].definition;
    if let Some(MemoryOp::Load(_)) = pointer.memory_op() {
        shape.field = base_of(function, pointer.operands()[0]).1;
    }
    Some(shape)
}

impl Callees {
    /// The calls that `functions` make. A callee counts as `noreturn` if `unreachable` follows each.
    pub fn of_calls_in(module: &Module, functions: &[&Function]) -> Callees {
        let lowered_for = Processor::of_triple(&module.symbols.triple);
        let mut callees = Callees::default();
        for function in functions {
            for block in &function.blocks {
                for &id in &block.body {
                    let crate::ir::Definition::Call(call) = &function.values[id].definition else {
                        continue;
                    };
                    let Some(shape) = shape_of(function, id, call, lowered_for) else {
                        continue;
                    };
                    let Some(callee) = call.operands.last().and_then(|it| function.global_at(*it))
                    else {
                        callees.indirect.push(shape);
                        continue;
                    };
                    let known = callees
                        .by_name
                        .entry(linker_name(module, &callee.name).into());
                    let known = known.or_insert(KnownCallee {
                        shapes: Vec::new(),
                        is_noreturn: true,
                    });
                    known.is_noreturn &= function
                        .call_attributes(id, call)
                        .fn_attributes
                        .contains(FnAttributes::NORETURN)
                        || block.terminator == Terminator::Unreachable
                            && block.body.last() == Some(&id);
                    known.shapes.push(shape);
                }
            }
        }
        callees
    }

    /// Adds a callee of which only the declaration is known. That does not say what a variadic call passes.
    pub fn declare(&mut self, name: &str, declared: &Declared) {
        let shape = CallShape {
            prototype: declared.prototype.clone(),
            ..CallShape::default()
        };
        let shapes = Vec::from_iter(declared.prototype.fixed.is_none().then_some(shape));
        self.by_name.entry(name.into()).or_insert(KnownCallee {
            shapes,
            is_noreturn: declared.is_noreturn,
        });
    }
}
