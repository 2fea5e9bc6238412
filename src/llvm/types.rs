//! Types and constants, from LLVM's to `ir`'s.

use super::ffi::{self, TypeKind, ValueKind};
use super::{MAX_WIDTH, Unsupported};
use crate::ir::{self, Format, MAX_LANES, Scalar, Type};
use dashu_int::{IBig, UBig, ops::RemEuclid};

pub fn lower(ty: ffi::Type<'_>) -> Result<Type, Unsupported> {
    lower_within(ty, &mut (2 * MAX_LANES))
        .and_then(|ty| if ty.lane_count() > MAX_LANES { Err(Unsupported::TooManyLanes) } else { Ok(ty) })
}

/// `room` counts down members of any kind: nested empty structs have no lane, yet can be many.
fn lower_within(ty: ffi::Type<'_>, room: &mut usize) -> Result<Type, Unsupported> {
    *room = room.checked_sub(1).ok_or(Unsupported::TooManyLanes)?;
    match ty.kind() {
        TypeKind::LLVMVoidTypeKind => Ok(Type::Void),
        TypeKind::LLVMIntegerTypeKind if ty.width() > MAX_WIDTH => Err(Unsupported::TooWide(ty.width())),
        TypeKind::LLVMIntegerTypeKind => Ok(Type::Int(ty.width())),
        TypeKind::LLVMHalfTypeKind => Ok(Type::Float(Format::Half)),
        TypeKind::LLVMBFloatTypeKind => Ok(Type::Float(Format::BFloat)),
        TypeKind::LLVMFloatTypeKind => Ok(Type::Float(Format::Single)),
        TypeKind::LLVMDoubleTypeKind => Ok(Type::Float(Format::Double)),
        TypeKind::LLVMFP128TypeKind => Ok(Type::Float(Format::Quad)),
        kind if let Some((length, element)) = ty.vector() => {
            let element: Type = lower_within(element, room).map_err(|_| Unsupported::Type(ty.text()))?;
            *room = room.checked_sub(length as usize - 1).ok_or(Unsupported::TooManyLanes)?;
            let vscale: Option<u32> = (kind == TypeKind::LLVMScalableVectorTypeKind).then_some(1);
            Ok(Type::Vector { length, vscale, element: element.into() })
        }
        TypeKind::LLVMArrayTypeKind => {
            let (length, element) = ty.array();
            let before: usize = *room;
            let element: Type = lower_within(element, room)?;
            let members: usize = (before - *room).saturating_mul(length as usize);
            *room = before.checked_sub(members).ok_or(Unsupported::TooManyLanes)?;
            Ok(Type::Array { length: length as u32, element: element.into() })
        }
        TypeKind::LLVMStructTypeKind => {
            let (name, packed, Some(fields)) = ty.structure() else { return Err(Unsupported::Type(ty.text())) };
            let fields = fields.into_iter().map(|field| lower_within(field, room)).collect::<Result<_, _>>()?;
            Ok(Type::Struct { name: name.map(|name| format!("%{}", ir::quoted(name)).into()), packed, fields })
        }
        _ => Err(Unsupported::Type(ty.text())),
    }
}

/// A type by its structure alone, so that two modules may name a struct differently.
pub fn structural_text(ty: ffi::Type<'_>) -> String {
    let anonymous = |part: Type| match part {
        Type::Struct { packed, fields, .. } => Type::Struct { name: None, packed, fields },
        other => other,
    };
    lower(ty).map_or_else(|_| ty.text(), |ty| ty.mapped(&anonymous).to_string())
}

/// The bits of a decimal as LLVM prints it.
pub fn parse_bits(width: u32, decimal: &str) -> Option<UBig> {
    Some(decimal.parse::<IBig>().ok()?.rem_euclid(IBig::ONE << width as usize))
}

pub fn integer(constant: ffi::Value<'_>) -> Result<UBig, Unsupported> {
    let width: u32 = constant.ty().width();
    if width <= 64 {
        return Ok(constant.low_word().into());
    }
    // The C API gives only the low word of a wider one.
    let text: String = constant.text();
    text.rsplit(' ').next().and_then(|decimal| parse_bits(width, decimal)).ok_or(Unsupported::Constant(text))
}

/// The lanes of a constant whose type has been lowered.
pub fn constant(value: ffi::Value<'_>) -> Result<Vec<Scalar>, Unsupported> {
    let lanes = || lower(value.ty()).map(|ty| ty.lane_count());
    match value.kind() {
        ValueKind::LLVMConstantIntValueKind if value.ty().vector().is_none() => Ok(vec![Scalar::Int(integer(value)?)]),
        ValueKind::LLVMConstantFPValueKind if value.ty().vector().is_none() => {
            constant(value.as_integer(lower(value.ty())?.width()))
        }
        ValueKind::LLVMConstantExprValueKind if let Some(lane) = value.splatted() => {
            Ok(constant(lane)?.into_iter().cycle().take(lanes()?).collect())
        }
        ValueKind::LLVMPoisonValueKind => Ok(vec![Scalar::Poison; lanes()?]),
        ValueKind::LLVMUndefValueValueKind => Ok(vec![Scalar::Undef; lanes()?]),
        ValueKind::LLVMConstantAggregateZeroValueKind => Ok(vec![0.into(); lanes()?]),
        ValueKind::LLVMConstantStructValueKind
        | ValueKind::LLVMConstantArrayValueKind
        | ValueKind::LLVMConstantVectorValueKind
        | ValueKind::LLVMConstantDataVectorValueKind
        | ValueKind::LLVMConstantDataArrayValueKind => {
            Ok(value.members().into_iter().map(constant).collect::<Result<Vec<_>, _>>()?.concat())
        }
        _ => Err(Unsupported::Constant(value.text())),
    }
}
