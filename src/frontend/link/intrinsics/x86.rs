//! The x86 intrinsics that InstCombine folds and that cannot be lifted, since they access memory,
//! give two results or have no entry in `instructions/`. Each follows its instruction in Intel's
//! manual.

use super::Intrinsic;
use crate::frontend::link::builder::Builder;
use crate::ir::{Function, MemoryOp, Op, Type, ValueId, VectorOp};

pub fn body(caller: &Function, intrinsic: &Intrinsic) -> Option<Function> {
    let ty = caller.values[intrinsic.id].ty.clone();
    let mut words = intrinsic.name.strip_prefix("x86.")?.split('.');
    let name = words.find(|word| !["avx", "avx2"].contains(word))?;
    intrinsic.body(caller, |b, parameters| {
        Some(match (name, parameters) {
            ("maskload", &[pointer, mask]) => {
                let (mask, zeros) = (b.with_constant(Op::Slt, mask, 0), b.constant(&ty, 0));
                Some(b.memory(MemoryOp::MaskedLoad, &[pointer, mask, zeros], ty))
            }
            ("maskstore", &[pointer, mask, vector]) => {
                let mask = b.with_constant(Op::Slt, mask, 0);
                b.memory(MemoryOp::MaskedStore, &[vector, pointer, mask], Type::Void);
                None
            }
            ("addcarry", &[carry, x, y]) => Some(with_carry(b, Op::Add, [carry, x, y], ty)),
            ("subborrow", &[borrow, x, y]) => Some(with_carry(b, Op::Sub, [borrow, x, y], ty)),
            ("pclmulqdq", &[x, y, _]) if ty.lane_count() == 2 => {
                let halves = caller.literal(intrinsic.call.operands[2])? as usize;
                let factors = [(x, halves & 1), (y, halves >> 4 & 1)].map(|(vector, at)| {
                    let half = b.lanes(vector)[at];
                    b.resized(half, Op::ZExt, 128)
                });
                let product = b.op(Op::named("llvm.clmul")?, &factors);
                Some(b.vector_op(VectorOp::Reshape, &[product], ty))
            }
            _ => return None,
        })
    })
}

/// The carry out as a byte, and the sum or the difference.
fn with_carry(b: &mut Builder<'_>, op: Op, [carry, x, y]: [ValueId; 3], ty: Type) -> ValueId {
    let (width, carry) = (b.ty(x).width(), b.with_constant(Op::Ne, carry, 0));
    let terms = [x, y, carry].map(|it| b.resized(it, Op::ZExt, width + 1));
    let total = b.fold(op, &terms);
    let carries = b.with_constant(Op::Slt, total, 0);
    let members = [
        b.resized(carries, Op::ZExt, 8),
        b.resized(total, Op::Trunc, width),
    ];
    b.of_members(&ty, &members)
}
