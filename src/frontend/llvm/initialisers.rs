//! Lays out the initialiser of a global variable as bytes.

use super::ffi::{self, Opcode, TypeKind, ValueKind};
use super::types::Layout;
use super::{Unsupported, text};
use crate::ir::{Access, Cell, RelativeEntry, Scalar, Stride};
use dashu_int::UBig;
use std::sync::Arc;

/// Writes a constant at the start of `cells`, which must hold `undef`. Adds the globals whose
/// addresses it contains to `mentions`.
pub fn lay_out<'m>(
    layout: &Layout<'m>,
    constant: ffi::Value<'m>,
    cells: &mut [Cell],
    mentions: &mut Vec<ffi::Value<'m>>,
) -> Result<(), Unsupported> {
    let ty = constant.ty();
    let is_big_endian = layout.module.is_big_endian();
    // `cell` is given the significance of each byte, which is 0 for the least significant.
    let mut write = |offset: u64, size: u64, cell: &dyn Fn(u8) -> Cell| {
        for index in 0..size {
            let significance = if is_big_endian {
                size - 1 - index
            } else {
                index
            };
            cells[(offset + index) as usize] = cell(significance as u8);
        }
    };
    match (constant.kind(), ty.kind()) {
        (ValueKind::LLVMConstantAggregateZeroValueKind, _) => {
            write(0, layout.stride(ty)?, &|_| Cell::Data(0));
        }
        (ValueKind::LLVMUndefValueValueKind, _) => {}
        (ValueKind::LLVMPoisonValueKind, _) => write(0, layout.stride(ty)?, &|_| Cell::Poison),
        (_, TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind) => {
            for (member, (_, offset)) in constant.members().into_iter().zip(layout.members(ty)?) {
                lay_out(layout, member, &mut cells[offset as usize..], mentions)?;
            }
        }
        (_, TypeKind::LLVMPointerTypeKind) => {
            let Address { base, offset } = address(layout, constant)?;
            let size = layout
                .lower(ty)?
                .space()
                .map_or(0, |space| u64::from(space.bits / 8));
            if let Some(base) = base {
                mentions.push(base);
                let global: Arc<str> = text::global_name(base).into();
                write(0, size, &|significance| Cell::Address {
                    global: global.clone(),
                    offset,
                    significance,
                });
            } else {
                write(0, size, &bytes_of(&offset.into()));
            }
        }
        _ => {
            let ty = layout.lower(ty)?;
            let lanes = layout.constant(constant)?;
            let (pieces, _) = Access::default().pieces(&ty);
            for piece in pieces {
                match &lanes[piece.lanes.clone()] {
                    [Scalar::Int(bits)] if piece.size() <= u8::MAX.into() => {
                        write(piece.offset, piece.size(), &bytes_of(bits));
                    }
                    [Scalar::Poison] => write(piece.offset, piece.size(), &|_| Cell::Poison),
                    [Scalar::Undef] => {}
                    _ => return Err(Unsupported::Constant(constant.text())),
                }
            }
        }
    }
    Ok(())
}

/// The entries of `table`, if it is an array of `trunc (sub (ptrtoint @entry, ptrtoint @table))`
/// that only `llvm.load.relative` uses. Adds their globals to `mentions`.
pub fn relative_entries<'m>(
    layout: &Layout<'m>,
    table: ffi::Value<'m>,
    mentions: &mut Vec<ffi::Value<'m>>,
) -> Option<Vec<RelativeEntry>> {
    let operands = |value: ffi::Value<'m>, opcode: Opcode| {
        (value.operation() == Some(opcode)).then(|| value.operands())
    };
    let entry = |member: ffi::Value<'m>| {
        let difference = operands(member, Opcode::LLVMTrunc)?[0];
        let terms = operands(difference, Opcode::LLVMSub)?;
        let [to, from] = [0, 1].map(|at| operands(terms[at], Opcode::LLVMPtrToInt));
        let Address { base, offset } = address(layout, to?[0]).ok()?;
        (from?[0] == table && member.ty().width() == 32).then_some((base?, offset))
    };
    let initialiser = table
        .initialiser()
        .filter(|it| it.kind() == ValueKind::LLVMConstantArrayValueKind)?;
    let entries: Vec<_> = initialiser
        .members()
        .into_iter()
        .map(entry)
        .collect::<Option<_>>()?;
    let is_own_entry = |user: ffi::Value<'m>| {
        let mut above = vec![user];
        for _ in ["sub", "trunc", "array", "table"] {
            above = above.into_iter().flat_map(ffi::Value::users).collect();
        }
        user.kind() == ValueKind::LLVMConstantExprValueKind
            && user.users().iter().all(|it| it.kind() == user.kind())
            && above.iter().all(|it| *it == table)
    };
    let is_load = |user: ffi::Value<'m>| {
        user.operation() == Some(Opcode::LLVMCall)
            && user.callee().name().starts_with(b"llvm.load.relative.")
    };
    if !table
        .users()
        .into_iter()
        .all(|user| is_load(user) || is_own_entry(user))
    {
        return None;
    }
    mentions.extend(entries.iter().map(|(base, _)| *base));
    let named = entries.into_iter().map(|(base, offset)| RelativeEntry {
        global: text::global_name(base),
        offset,
    });
    Some(named.collect())
}

/// Gives each byte of a number by its significance.
fn bytes_of(bits: &UBig) -> impl Fn(u8) -> Cell + use<> {
    let bytes = bits.to_le_bytes();
    move |significance| Cell::Data(bytes.get(usize::from(significance)).copied().unwrap_or(0))
}

/// A constant pointer: an offset from a global or, if there is no `base`, from null.
struct Address<'m> {
    base: Option<ffi::Value<'m>>,
    offset: u64,
}

fn address<'m>(layout: &Layout<'m>, pointer: ffi::Value<'m>) -> Result<Address<'m>, Unsupported> {
    let unsupported = || Unsupported::Constant(pointer.text());
    match (pointer.kind(), pointer.operation()) {
        (ValueKind::LLVMConstantPointerNullValueKind, _) => Ok(Address {
            base: None,
            offset: 0,
        }),
        (ValueKind::LLVMFunctionValueKind | ValueKind::LLVMGlobalVariableValueKind, _) => {
            Ok(Address {
                base: Some(pointer),
                offset: 0,
            })
        }
        (ValueKind::LLVMConstantExprValueKind, Some(Opcode::LLVMIntToPtr)) => {
            let offset = pointer.operands()[0].as_u64().ok_or_else(unsupported)?;
            Ok(Address { base: None, offset })
        }
        (ValueKind::LLVMConstantExprValueKind, Some(Opcode::LLVMGetElementPtr)) => {
            let operands = pointer.operands();
            let Address { base, mut offset } = address(layout, operands[0])?;
            for (stride, index) in layout.gep_strides(pointer)?.into_iter().zip(&operands[1..]) {
                offset = offset.wrapping_add(match stride {
                    Stride::Field(field_offset) => field_offset,
                    Stride::Element(size) => sign_extended(*index)
                        .ok_or_else(unsupported)?
                        .wrapping_mul(size),
                });
            }
            // With a flag such as `inbounds`, a pointer that leaves its global may be poison.
            let size = base.and_then(|base| layout.module.stride(base.held_type()));
            // A declaration with no size stands for a definition of any size, as do the vtables of
            // the C++ runtime.
            let is_incomplete = size == Some(0)
                && base.is_some_and(|base| base.initialiser().is_none())
                && (offset as i64) >= 0;
            if pointer.offset_flags() != 0 && offset > size.unwrap_or(0) && !is_incomplete {
                return Err(unsupported());
            }
            Ok(Address { base, offset })
        }
        _ => Err(unsupported()),
    }
}

/// An integer constant of at most 64 bits, sign-extended to 64.
fn sign_extended(constant: ffi::Value<'_>) -> Option<u64> {
    let bits = constant.as_u64()?;
    let spare = u64::BITS - constant.ty().width();
    Some(((bits << spare) as i64 >> spare) as u64)
}
