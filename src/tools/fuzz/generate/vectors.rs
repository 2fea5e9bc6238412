//! Generates instructions that build vectors, move their lanes, reduce them and predicate them.

use super::Generator;
use crate::ir::{
    CallSite, Compute, Definition, Mode, Op, Scalar, Type, ValueId, VectorInstruction, VectorOp,
};

impl Generator<'_> {
    fn vector_op(&mut self, op: VectorOp, ty: Type, operands: Vec<ValueId>) -> ValueId {
        let site = op.is_intrinsic().then(|| CallSite::bare(operands.len()));
        self.add(
            ty,
            Definition::Vector(VectorInstruction { op, operands, site }),
        )
    }

    fn literal(&mut self, width: u32, number: u32) -> ValueId {
        self.function
            .add_constant(&Type::Int(width), u64::from(number).into())
    }

    /// A lane index. It is mostly a literal, and occasionally one past the end.
    fn index(&mut self, length: u32) -> ValueId {
        let number = if self.one_in(16) {
            length
        } else {
            self.rng.u32(..length)
        };
        if self.one_in(4) {
            self.integer()
        } else {
            self.literal(32, number)
        }
    }

    /// A recent vector, or a new one with a recent scalar in it.
    pub(super) fn vector(&mut self) -> ValueId {
        if let Some(recent) = self.recent(Type::is_vector)
            && !self.one_in(6)
        {
            return recent;
        }
        let element = self
            .recent(Type::is_scalar)
            .expect("the first parameter is an integer");
        let length = self.length.unwrap_or(2);
        let ty = Type::vector(length, self.function.values[element].ty.clone());
        let operands = vec![self.operand(&ty), element, self.index(length)];
        self.vector_op(VectorOp::InsertElement, ty, operands)
    }

    pub(super) fn vector_instruction(&mut self) {
        let vector = self.vector();
        let ty = self.function.values[vector].ty.clone();
        let length = ty.lane_count() as u32;
        let element = ty.element().clone();
        let second = self.operand(&ty);
        let at = self.rng.u32(..length);
        let resized = |length: u32| Type::vector(length, element.clone());
        let (op, result, operands): (VectorOp, Type, Vec<ValueId>) = match self.rng.u8(..28) {
            0..=2 => (
                VectorOp::ExtractElement,
                element,
                vec![vector, self.index(length)],
            ),
            3 | 4 => (
                VectorOp::InsertElement,
                ty,
                vec![vector, self.operand(&element), self.index(length)],
            ),
            5..=7 if length * ty.width() <= 64 => {
                let bits = length * ty.width();
                let counts: Vec<u32> = (1..=8)
                    .filter(|count| *count != length && bits.is_multiple_of(*count))
                    .collect();
                let count = self
                    .rng
                    .choice(counts)
                    .filter(|count| *count > 1 && ty.width() < 64);
                (
                    VectorOp::Reshape,
                    count.map_or(Type::Int(bits), |count| {
                        Type::vector(count, Type::Int(bits / count))
                    }),
                    vec![vector],
                )
            }
            8 => (VectorOp::Reverse, ty, vec![vector]),
            9 => (
                if self.rng.bool() {
                    VectorOp::SpliceLeft
                } else {
                    VectorOp::SpliceRight
                },
                ty,
                vec![vector, second, self.literal(32, at)],
            ),
            10 if length <= 4 => (
                VectorOp::Interleave(2),
                resized(2 * length),
                vec![vector, second],
            ),
            11 if length.is_multiple_of(2) => (
                VectorOp::Deinterleave(2),
                Type::tuple(&[resized(length / 2), resized(length / 2)]),
                vec![vector],
            ),
            12 => (
                VectorOp::ExtractPart,
                resized(1),
                vec![vector, self.literal(64, at)],
            ),
            13 => (
                VectorOp::InsertPart,
                ty,
                vec![vector, self.operand(&resized(1)), self.literal(64, at)],
            ),
            14..=17 => return self.reduction(vector),
            18..=21 if element.format().is_none() => return self.predicated(vector, second),
            22 => {
                let base = self.integer();
                let end = self.operand(&self.function.values[base].ty.clone());
                (
                    VectorOp::ActiveLanes,
                    ty.with_element(Type::Int(1)),
                    vec![base, end],
                )
            }
            _ => {
                let count = if self.one_in(4) {
                    self.rng.u32(1..=4)
                } else {
                    length
                };
                let lane = |_| {
                    if self.one_in(10) {
                        Scalar::Poison
                    } else {
                        self.rng.u64(..2 * u64::from(length)).into()
                    }
                };
                let mask = Definition::Constant((0..count).map(lane).collect());
                let mask = self.function.add_value(
                    String::new(),
                    Type::vector(count, Type::Int(32)),
                    mask,
                );
                (
                    VectorOp::Shuffle,
                    resized(count),
                    vec![vector, second, mask],
                )
            }
        };
        self.vector_op(op, result, operands);
    }

    fn in_mode(&mut self, op: Op, mode: Mode, ty: Type, operands: Vec<ValueId>) {
        let flags = if op.is_float() {
            self.flags(op, &ty)
        } else {
            Default::default()
        };
        self.attributed(
            ty,
            Compute {
                op,
                mode,
                flags,
                rounding: Default::default(),
                site: Some(CallSite::bare(operands.len())),
                operands,
            },
        );
    }

    /// The last two operands of a `vp` intrinsic: the mask and the explicit vector length.
    fn mask_and_length(&mut self, ty: &Type) -> [ValueId; 2] {
        let integer = self.integer();
        let number = self.rng.u32(..=ty.lane_count() as u32);
        [
            self.operand(&ty.with_element(Type::Int(1))),
            if self.one_in(4) {
                self.cast(Op::ZExt, integer, 32)
            } else {
                self.literal(32, number)
            },
        ]
    }

    fn reduction(&mut self, vector: ValueId) {
        use Op::*;
        let ty = self.function.values[vector].ty.clone();
        let ops: &[Op] = if ty.format().is_some() {
            &[FAdd, FMul, MinNum, MaxNum, Minimum, Maximum]
        } else {
            &[Add, Mul, And, Or, Xor, SMax, SMin, UMax, UMin]
        };
        let op = ops[self.rng.usize(..ops.len())];
        let start = self.operand(ty.element());
        if ty.format().is_none() && self.one_in(4) {
            let [mask, length] = self.mask_and_length(&ty);
            return self.in_mode(
                op,
                Mode::PredicatedReduction,
                ty.element().clone(),
                vec![start, vector, mask, length],
            );
        }
        let operands = if matches!(op, FAdd | FMul) {
            vec![start, vector]
        } else {
            vec![vector]
        };
        self.in_mode(op, Mode::Reduced, ty.element().clone(), operands);
    }

    fn predicated(&mut self, vector: ValueId, second: ValueId) {
        use Op::*;
        let ops = [
            Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor, SMax, UMin,
            UAddSat, Ult, Select, Select,
        ];
        let op = ops[self.rng.usize(..ops.len())];
        let ty = self.function.values[vector].ty.clone();
        let [mask, length] = self.mask_and_length(&ty);
        match op {
            Select => {
                let mode = if self.rng.bool() {
                    Mode::Merged
                } else {
                    Mode::Predicated
                };
                self.in_mode(op, mode, ty, vec![mask, vector, second, length])
            }
            _ => {
                let result = if op == Ult {
                    ty.with_element(Type::Int(1))
                } else {
                    ty
                };
                self.in_mode(
                    op,
                    Mode::Predicated,
                    result,
                    vec![vector, second, mask, length],
                )
            }
        }
    }
}
