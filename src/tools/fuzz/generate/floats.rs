//! Generates floating-point instructions. Most floats are computed from small integers, so that the
//! inputs stay few enough to enumerate.

use super::Generator;
use crate::ir::{Form, Format, Op, Scalar, Type, ValueId};

impl Generator<'_> {
    /// The bits of a constant: mostly zero or near 1, and otherwise an infinity, a NaN, the
    /// greatest finite value, or the least subnormal or normal one.
    pub(super) fn float_bits(&mut self, format: Format) -> u128 {
        let unit = format.unit();
        let sign = format.sign();
        let infinity = format.infinity();
        let one = format.one();
        let ordinary = one - 2 * unit + self.rng.u128(..8 * unit);
        let usual = [
            0,
            0,
            0,
            one,
            one,
            one + unit,
            one - unit,
            one + unit / 2,
            ordinary,
            ordinary,
            ordinary & !(unit / 8 - 1),
        ];
        let extremes = [
            infinity,
            infinity,
            infinity + unit / 2,
            infinity + unit / 4,
            infinity - 1,
            1,
            unit,
        ];
        let magnitudes = [&usual[..], &extremes].concat();
        let mut magnitude = magnitudes[self.rng.usize(..magnitudes.len())];
        // The leading bit of a normal `x86_fp80` is explicit.
        if format == Format::X87 && magnitude >= unit {
            magnitude = magnitude.max(2 * unit) | unit;
        }
        if self.one_in(3) {
            magnitude | sign
        } else {
            magnitude
        }
    }

    /// A float that depends on an integer: by `sitofp`, by `select`, or by shifting the integer
    /// into the float's bits, often those that decide its class.
    fn new_float(&mut self, format: Format) -> ValueId {
        let integer_value = self.integers();
        let ty = self.function.values[integer_value]
            .ty
            .with_element(Type::Float(format));
        let width = self.function.width(integer_value);
        match self.rng.u8(..4) {
            0 => self.flagged(Op::SIToFP, ty, vec![integer_value]),
            1 => {
                let arms = [self.operand(&ty), self.constant(&ty)];
                let condition = self.compute_on(Op::Slt, integer_value);
                self.flagged(Op::Select, ty, vec![condition, arms[0], arms[1]])
            }
            _ => {
                let wide = ty.with_element(Type::Int(format.width()));
                let extended = self.cast(Op::SExt, integer_value, format.width());
                let pattern = self.float_bits(format);
                let amounts = [
                    format.width().saturating_sub(width),
                    format.precision() - 2,
                    0,
                ];
                let amount = amounts[self.rng.usize(..3)];
                let [amount, pattern] = [amount.into(), pattern]
                    .map(|bits| self.function.add_constant(&wide, Scalar::Int(bits.into())));
                let shifted =
                    self.function
                        .append(self.block, wide.clone(), Op::Shl, &[extended, amount]);
                let bits = self
                    .function
                    .append(self.block, wide, Op::Xor, &[shifted, pattern]);
                self.flagged(Op::BitCast, ty, vec![bits])
            }
        }
    }

    pub(super) fn float_instruction(&mut self) {
        let usual = self.format.unwrap_or(Format::Half);
        let first = match self.recent(|ty| matches!(ty.element(), Type::Float(_))) {
            Some(recent) if !self.one_in(6) => recent,
            _ => self.new_float(usual),
        };
        let ty = self.function.values[first].ty.clone();
        let roll = self.rng.u8(..40).max(u8::from(!self.one_in(3)));
        let is_wanted = |op: &Op| match roll {
            0 => op.is_uninterpreted(),
            1..=12 => matches!(op.form(), Form::FloatBinary | Form::FloatUnary),
            13..=16 => op.form() == Form::FloatCompare,
            17..=22 => op.form().is_cast() && op.is_float() || *op == Op::BitCast,
            // Out of range, these may return any integer, which the model cannot enumerate.
            23 => (Op::LRound..=Op::LLRint).contains(op) || *op == Op::FrExp,
            _ => {
                (Op::FAbs..=Op::FMulAdd).contains(op)
                    || matches!(op, Op::FPToUISat | Op::FPToSISat | Op::LdExp | Op::IsClass)
            }
        };
        let ops: Vec<Op> = Op::ALL.iter().copied().filter(is_wanted).collect();
        let op = ops[self.rng.usize(..ops.len())];
        let format = ty.format().unwrap_or(usual);
        let integer = |width: u32| ty.with_element(Type::Int(width));
        let (op, result, mut operands) = match op.form() {
            Form::FloatCast => {
                let formats: Vec<Format> = Format::ALL
                    .into_iter()
                    .filter(|to| to.width() != format.width())
                    .collect();
                let to = if usual.width() == format.width() {
                    formats[self.rng.usize(..formats.len())]
                } else {
                    usual
                };
                let op = if to.width() > format.width() {
                    Op::FPExt
                } else {
                    Op::FPTrunc
                };
                (op, ty.with_element(Type::Float(to)), vec![first])
            }
            Form::CastToFloat => {
                let integer_value = self.integers();
                (
                    op,
                    self.function.values[integer_value]
                        .ty
                        .with_element(Type::Float(format)),
                    vec![integer_value],
                )
            }
            // Code generation supports `lround`, `lrint` and the like only for C's types.
            Form::CallToInteger if op >= Op::LRound && ty.is_vector() => {
                (Op::FNeg, ty.clone(), vec![first])
            }
            Form::CallToInteger if op >= Op::LRound => (op, integer(64), vec![first]),
            Form::CastToInteger | Form::CallToInteger => (
                op,
                integer([self.width, 8, 32][self.rng.usize(..3)]),
                vec![first],
            ),
            Form::Cast if format.width() > 64 => (Op::FAbs, ty.clone(), vec![first]),
            Form::Cast => (op, integer(format.width()), vec![first]),
            Form::FloatCompare => (op, integer(1), vec![first, self.operand(&ty)]),
            Form::CallForExponent => (op, Type::tuple(&[ty.clone(), integer(32)]), vec![first]),
            Form::CallWithExponent => {
                let exponent = if op == Op::PowI {
                    Type::Int(32)
                } else {
                    integer(32)
                };
                (op, ty.clone(), vec![first, self.operand(&exponent)])
            }
            Form::CallWithClasses => {
                let mask = self.rng.u64(..1024);
                let classes = self.function.add_constant(&Type::Int(32), mask.into());
                (op, integer(1), vec![first, classes])
            }
            Form::FloatCall(count) => {
                let mut operands = vec![first];
                operands.extend((1..count).map(|_| self.operand(&ty)));
                (op, ty.clone(), operands)
            }
            Form::FloatUnary => (op, ty.clone(), vec![first]),
            _ => (op, ty.clone(), vec![first, self.operand(&ty)]),
        };
        if matches!(op.form(), Form::FloatBinary | Form::FloatCall(_)) && self.one_in(3) {
            operands.reverse();
        }
        self.flagged(op, result, operands);
    }
}
