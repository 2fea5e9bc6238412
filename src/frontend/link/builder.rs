//! Adds the instructions by which linking spells out the meaning of a call.

use crate::ir::{
    Access, Block, BlockId, Builtin, Call, CallForm, CallSite, Compute, Definition, Flags, Form,
    Function, MemoryInstruction, MemoryOp, OffsetFlags, Op, Parameter, Scalar, Stride, Terminator,
    Type, ValueId, VectorInstruction, VectorOp,
};

/// A function with no blocks yet, that takes values like `operands` and gives one like `result`,
/// and its parameters.
pub fn signature_of(
    caller: &Function,
    result: ValueId,
    operands: &[ValueId],
) -> (Function, Vec<ValueId>) {
    let mut body = Function {
        result: caller.values[result].ty.clone(),
        ..Function::default()
    };
    for (at, operand) in operands.iter().enumerate() {
        let value = body.add_value(
            at.to_string(),
            caller.values[*operand].ty.clone(),
            Definition::Argument,
        );
        body.parameters.push(Parameter {
            value,
            attributes: Default::default(),
        });
    }
    let parameters = body.parameters.iter().map(|it| it.value).collect();
    (body, parameters)
}

/// A place in a function, at which each method inserts.
pub struct Builder<'f> {
    pub function: &'f mut Function,
    block: BlockId,
    place: usize,
    /// The user's instruction that the new ones are a part of.
    origin: Option<ValueId>,
}

impl<'f> Builder<'f> {
    pub fn before(function: &'f mut Function, id: ValueId) -> Builder<'f> {
        let (block, place) = function.locate(id).expect("an instruction is in a block");
        Builder {
            function,
            block,
            place,
            origin: Some(id),
        }
    }

    /// `id` must not be an `invoke`.
    pub fn after(function: &'f mut Function, id: ValueId) -> Builder<'f> {
        let mut builder = Builder::before(function, id);
        builder.place += 1;
        builder
    }

    pub fn at(function: &'f mut Function, block: BlockId, place: usize) -> Builder<'f> {
        Builder {
            function,
            block,
            place,
            origin: None,
        }
    }

    pub fn ty(&self, id: ValueId) -> Type {
        self.function.values[id].ty.clone()
    }

    pub fn add(&mut self, ty: Type, definition: Definition) -> ValueId {
        let name = if ty == Type::Void {
            String::new()
        } else {
            format!("part.{}", self.function.values.len())
        };
        let id = self.function.add_value(name, ty, definition);
        self.function.blocks[self.block].body.insert(self.place, id);
        self.place += 1;
        if let Some(origin) = self.origin {
            let origin = self.function.written_instruction(origin);
            self.function.expanded_from.insert(id, origin);
        } else {
            self.function.inlining_glue.helpers.insert(id);
        }
        id
    }

    /// A constant with the low bits of `bits` in each lane.
    pub fn constant(&mut self, ty: &Type, bits: u128) -> ValueId {
        let bits = bits & u128::MAX >> 128u32.saturating_sub(ty.width());
        self.function.add_constant(ty, Scalar::Int(bits.into()))
    }

    /// A constant of the type of `value`.
    pub fn like(&mut self, value: ValueId, bits: u128) -> ValueId {
        self.constant(&self.ty(value), bits)
    }

    pub fn poison(&mut self, ty: &Type) -> ValueId {
        self.function.add_constant(ty, Scalar::Poison)
    }

    pub fn freeze(&mut self, value: ValueId) -> ValueId {
        self.add(self.ty(value), Definition::Freeze(value))
    }

    /// A value that the run chooses.
    pub fn any(&mut self, ty: &Type) -> ValueId {
        let poison = self.poison(ty);
        self.freeze(poison)
    }

    /// An integer that is poison where `value` is, and that otherwise has one of its values at
    /// every use.
    pub fn read_once(&mut self, value: ValueId) -> ValueId {
        let frozen = self.freeze(value);
        self.poisoned_by(frozen, value)
    }

    /// The integer `value`, or poison where `cause` is.
    pub fn poisoned_by(&mut self, value: ValueId, cause: ValueId) -> ValueId {
        let zero_or_poison = self.with_constant(Op::And, cause, 0);
        self.op(Op::Or, &[value, zero_or_poison])
    }

    /// An operation whose type follows from those of its operands.
    pub fn op(&mut self, op: Op, operands: &[ValueId]) -> ValueId {
        let ty = self.ty(operands[usize::from(op == Op::Select)]);
        let truth = ty.with_element(Type::Int(1));
        match op.form() {
            Form::Compare if ty.space().is_some() => {
                self.memory(MemoryOp::Compare(op, Flags::NONE), operands, truth)
            }
            Form::Compare | Form::FloatCompare | Form::CallWithClasses => {
                self.typed(op, operands, truth)
            }
            Form::CallVoid => self.typed(op, operands, Type::Void),
            _ => self.typed(op, operands, ty),
        }
    }

    pub fn typed(&mut self, op: Op, operands: &[ValueId], ty: Type) -> ValueId {
        self.add(
            ty,
            Definition::Compute(Compute::new(op, Flags::NONE, operands.to_vec())),
        )
    }

    pub fn with_constant(&mut self, op: Op, value: ValueId, bits: u128) -> ValueId {
        let constant = self.like(value, bits);
        self.op(op, &[value, constant])
    }

    pub fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        self.op(Op::Select, &[condition, then, otherwise])
    }

    pub fn not(&mut self, value: ValueId) -> ValueId {
        self.with_constant(Op::Xor, value, u128::MAX)
    }

    /// `op` over all of `values`, of which there must be one.
    pub fn fold(&mut self, op: Op, values: &[ValueId]) -> ValueId {
        values[1..]
            .iter()
            .fold(values[0], |total, value| self.op(op, &[total, *value]))
    }

    /// Truncates an integer, or else applies `extension`.
    pub fn resized(&mut self, value: ValueId, extension: Op, width: u32) -> ValueId {
        let ty = self.ty(value);
        let to = ty.with_element(Type::Int(width));
        match ty.width().cmp(&width) {
            std::cmp::Ordering::Less => self.typed(extension, &[value], to),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.typed(Op::Trunc, &[value], to),
        }
    }

    /// `llvm.is.fpclass`.
    pub fn is_in_classes(&mut self, value: ValueId, classes: u16) -> ValueId {
        let classes = self.constant(&Type::Int(32), classes.into());
        self.op(Op::IsClass, &[value, classes])
    }

    pub fn vector_op(&mut self, op: VectorOp, operands: &[ValueId], ty: Type) -> ValueId {
        let operands = operands.to_vec();
        self.add(
            ty,
            Definition::Vector(VectorInstruction {
                op,
                operands,
                site: None,
            }),
        )
    }

    /// The lanes of a vector, or else the scalar itself.
    pub fn lanes(&mut self, value: ValueId) -> Vec<ValueId> {
        let ty = self.ty(value);
        if !ty.is_vector() {
            return vec![value];
        }
        let lane = |at: usize| {
            let index = self.constant(&Type::Int(32), at as u128);
            self.vector_op(
                VectorOp::ExtractElement,
                &[value, index],
                ty.element().clone(),
            )
        };
        (0..ty.lane_count()).map(lane).collect()
    }

    /// The inverse of [`Self::lanes`].
    pub fn of_lanes(&mut self, ty: &Type, lanes: &[ValueId]) -> ValueId {
        if !ty.is_vector() {
            return lanes[0];
        }
        let mut vector = self.poison(ty);
        for (lane, at) in lanes.iter().zip(0..) {
            let index = self.constant(&Type::Int(32), at);
            vector = self.vector_op(VectorOp::InsertElement, &[vector, *lane, index], ty.clone());
        }
        vector
    }

    pub fn of_members(&mut self, ty: &Type, members: &[ValueId]) -> ValueId {
        let mut aggregate = self.poison(ty);
        for (&element, at) in members.iter().zip(0..) {
            aggregate = self.add(
                ty.clone(),
                Definition::Insert {
                    aggregate,
                    element,
                    path: vec![at],
                },
            );
        }
        aggregate
    }

    pub fn memory(&mut self, op: MemoryOp, operands: &[ValueId], ty: Type) -> ValueId {
        let mut instruction = MemoryInstruction::new(op, operands.to_vec());
        if matches!(
            instruction.op,
            MemoryOp::Load(_) | MemoryOp::MaskedLoad | MemoryOp::MaskedStore
        ) {
            instruction.site = Some(CallSite::bare(operands.len()));
        }
        self.add(ty, Definition::Memory(instruction))
    }

    /// A `getelementptr` without flags, by `index` elements of `size` bytes.
    pub fn element_pointer(&mut self, pointer: ValueId, index: ValueId, size: u64) -> ValueId {
        let op = MemoryOp::Gep {
            element: format!("[{size} x i8]").into(),
            flags: OffsetFlags::empty(),
            strides: vec![Stride::Element(size)],
            in_range: None,
        };
        let ty = self.ty(index).with_element(self.ty(pointer));
        self.memory(op, &[pointer, index], ty)
    }

    pub fn load(&mut self, pointer: ValueId, ty: Type, access: Access) -> ValueId {
        self.memory(MemoryOp::Load(access), &[pointer], ty)
    }

    pub fn store(&mut self, value: ValueId, pointer: ValueId, access: Access) {
        self.memory(MemoryOp::Store(access), &[value, pointer], Type::Void);
    }

    /// The address of the function's global at this position.
    pub fn global(&mut self, at: usize) -> ValueId {
        let global = &self.function.globals[at];
        let definition =
            Definition::Memory(MemoryInstruction::new(MemoryOp::Global(at), Vec::new()));
        let id = self.function.add_value(
            format!("@{}", global.name),
            Type::Pointer(global.space),
            definition,
        );
        self.function.preamble.push(id);
        id
    }

    pub fn builtin(&mut self, builtin: Builtin, operands: &[ValueId], ty: Type) -> ValueId {
        self.add(
            ty,
            Definition::Call(Call::bare(CallForm::Builtin(builtin), operands.to_vec())),
        )
    }

    /// Puts what `build` adds in a block of its own, which runs only if `condition` holds.
    pub fn only_if(&mut self, condition: ValueId, build: impl FnOnce(&mut Builder<'_>)) {
        let otherwise = self.function.split_block(self.block, self.place);
        let then = self.function.blocks.push(Block {
            terminator: Terminator::Jump(otherwise),
            ..Block::default()
        });
        self.function
            .labels
            .push(format!("{}.then", self.function.labels[self.block]));
        self.function.blocks[self.block].terminator = Terminator::Branch {
            condition,
            then,
            otherwise,
        };
        let glue = &mut self.function.inlining_glue;
        glue.added_terminators.extend([self.block, then]);
        (self.block, self.place) = (then, 0);
        build(self);
        (self.block, self.place) = (otherwise, 0);
    }
}

/// The masks of `llvm.is.fpclass`.
pub mod classes {
    pub const SIGNALLING: u16 = 0x1;
    pub const NAN: u16 = 0x3;
    pub const INFINITE: u16 = 0x204;
    pub const ZERO: u16 = 0x60;
    pub const SUBNORMAL: u16 = 0x90;
    pub const FINITE: u16 = 0x1F8;
}
