//! Instructions on floats. Most floats are made from small integers, so that the domain stays small enough to enumerate.

use super::Generator;
use crate::ir::{Form, Format, Op, Scalar, Type, ValueId};

impl Generator<'_> {
    pub(super) fn float_bits(&mut self, format: Format) -> u128 {
        let (unit, sign) = (format.unit(), format.sign());
        let (infinity, one) = (format.infinity(), format.one());
        let ordinary = one - 2 * unit + self.rng.u128(..8 * unit);
        let sizes = [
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
        [&sizes[..], &extremes].concat()[self.rng.usize(..sizes.len() + extremes.len())]
            | if self.one_in(3) { sign } else { 0 }
    }

    /// A float that depends on an integer: as its value, or as its bits where they decide its class.
    fn new_float(&mut self, format: Format) -> ValueId {
        let whole = self.integers();
        let (ty, width) = (
            self.function.values[whole]
                .ty
                .with_element(Type::Float(format)),
            self.function.width(whole),
        );
        match self.rng.u8(..4) {
            0 => self.flagged(Op::SIToFP, ty, vec![whole]),
            1 => {
                let arms = [self.operand(&ty), self.constant(&ty)];
                let condition = self.compute_on(Op::Slt, whole);
                self.flagged(Op::Select, ty, vec![condition, arms[0], arms[1]])
            }
            _ => {
                let wide = ty.with_element(Type::Int(format.width()));
                let (extended, pattern) = (
                    self.cast(Op::SExt, whole, format.width()),
                    self.float_bits(format),
                );
                let amount: u32 = [
                    format.width().saturating_sub(width),
                    format.precision() - 2,
                    0,
                ][self.rng.usize(..3)];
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
        let recent = self
            .recent(|ty| matches!(ty.element(), Type::Float(_)))
            .filter(|_| !self.one_in(6));
        let first = recent.unwrap_or_else(|| self.new_float(usual));
        let ty = self.function.values[first].ty.clone();
        let roll = self.rng.u8(..40).max(u8::from(!self.one_in(3)));
        let is_wanted = |op: &Op| match roll {
            0 => op.is_uninterpreted(),
            1..=12 => matches!(op.form(), Form::FloatBinary | Form::FloatUnary),
            13..=16 => op.form() == Form::FloatCompare,
            17..=22 => op.form().is_cast() && op.is_float() || *op == Op::BitCast,
            // Out of range these may give any integer, which the model cannot enumerate.
            23 => (Op::LRound..=Op::LLRint).contains(op) || *op == Op::FrExp,
            _ => {
                (Op::FAbs..=Op::FMulAdd).contains(op)
                    || matches!(op, Op::FPToUISat | Op::FPToSISat | Op::LdExp | Op::IsClass)
            }
        };
        let ops: Vec<Op> = Op::ALL.iter().copied().filter(is_wanted).collect();
        let (op, format) = (
            ops[self.rng.usize(..ops.len())],
            ty.format().unwrap_or(usual),
        );
        let integer = |width: u32| ty.with_element(Type::Int(width));
        let (op, result, mut operands) = match op.form() {
            Form::FloatCast => {
                let others: Vec<Format> = Format::ALL
                    .into_iter()
                    .filter(|own| own.width() != format.width())
                    .collect();
                let to = if usual.width() == format.width() {
                    others[self.rng.usize(..others.len())]
                } else {
                    usual
                };
                (
                    if to.width() > format.width() {
                        Op::FPExt
                    } else {
                        Op::FPTrunc
                    },
                    ty.with_element(Type::Float(to)),
                    vec![first],
                )
            }
            Form::CastToFloat => {
                let whole = self.integers();
                (
                    op,
                    self.function.values[whole]
                        .ty
                        .with_element(Type::Float(format)),
                    vec![whole],
                )
            }
            // The machine has `lround` and its kin only for C's types.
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
            Form::CallWithExponent => (
                op,
                ty.clone(),
                vec![
                    first,
                    self.operand(&if op == Op::PowI {
                        Type::Int(32)
                    } else {
                        integer(32)
                    }),
                ],
            ),
            Form::CallWithClasses => (
                op,
                integer(1),
                vec![
                    first,
                    self.function
                        .add_constant(&Type::Int(32), self.rng.u64(..1024).into()),
                ],
            ),
            Form::FloatCall(count) => (
                op,
                ty.clone(),
                [first]
                    .into_iter()
                    .chain((1..count).map(|_| self.operand(&ty)))
                    .collect(),
            ),
            Form::FloatUnary => (op, ty.clone(), vec![first]),
            _ => (op, ty.clone(), vec![first, self.operand(&ty)]),
        };
        if matches!(op.form(), Form::FloatBinary | Form::FloatCall(_)) && self.one_in(3) {
            operands.reverse();
        }
        self.flagged(op, result, operands);
    }
}
