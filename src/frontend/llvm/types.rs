//! Types and constants, from LLVM's to `ir`'s.

use super::ffi::{self, TypeKind, ValueKind};
use super::{MAX_WIDTH, Unsupported};
use crate::ir::{self, Format, MAX_LANES, Scalar, Space, Type};
use dashu_int::{IBig, UBig, ops::RemEuclid};
use std::collections::BTreeSet;

/// A module's data layout.
pub struct Layout<'m> {
    pub module: &'m ffi::Module,
    pub text: String,
    /// The address spaces that it names.
    spaces: Vec<Space>,
}

impl<'m> Layout<'m> {
    /// The C API does not give the width of an index.
    pub fn of(module: &'m ffi::Module) -> Layout<'m> {
        let text = module.layout();
        let space = |specification: &str| {
            let mut numbers = specification.strip_prefix('p')?.split(':');
            let number: u32 = numbers
                .next()
                .map(|own| if own.is_empty() { "0" } else { own })?
                .parse()
                .ok()?;
            let bits: u32 = numbers.next()?.parse().ok()?;
            Some(Space {
                number,
                bits,
                index_bits: numbers.nth(2).map_or(Some(bits), |own| own.parse().ok())?,
            })
        };
        Layout {
            module,
            spaces: text.split('-').rev().filter_map(space).collect(),
            text,
        }
    }

    /// A pointer to a function may use its low bits, as for Thumb, unless the layout says otherwise.
    pub fn function_pointer_align(&self, of_function: u64) -> u64 {
        let align = |specification: &str| {
            let (kind, bits) = specification.strip_prefix('F')?.split_at_checked(1)?;
            Some((bits.parse::<u64>().ok()? / 8).max(if kind == "n" { of_function } else { 1 }))
        };
        self.text.split('-').rev().find_map(align).unwrap_or(1)
    }

    /// `None` for one whose pointers are too wide, or are no plain addresses.
    fn space(&self, number: u32) -> Option<Space> {
        let is_special = |specification: &str| match specification.split_once(':') {
            Some(("ni", numbers)) => numbers.split(':').any(|own| own.parse() == Ok(number)),
            Some((name, _)) => ["pu", "pe"].iter().any(|kind| name.starts_with(kind)),
            None => false,
        };
        let named = |number: u32| self.spaces.iter().find(|own| own.number == number);
        let space = Space {
            number,
            ..*named(number).or(named(0)).unwrap_or(&Space::DEFAULT)
        };
        (space.bits <= u64::BITS
            && space.bits.is_multiple_of(8)
            && !self.text.split('-').any(is_special))
        .then_some(space)
    }

    pub fn stride(&self, ty: ffi::Type<'_>) -> Result<u64, Unsupported> {
        self.module
            .stride(ty)
            .ok_or_else(|| Unsupported::Unsized(ty.text()))
    }

    /// Each member of an aggregate, with its offset.
    pub fn members<'t>(&self, ty: ffi::Type<'t>) -> Result<Vec<(ffi::Type<'t>, u64)>, Unsupported> {
        let unsized_ = || Unsupported::Unsized(ty.text());
        if ty.kind() == TypeKind::LLVMArrayTypeKind {
            let ((length, element), stride) = (ty.array(), self.stride(ty.array().1)?);
            return Ok((0..length).map(|at| (element, at * stride)).collect());
        }
        ty.parts()
            .into_iter()
            .enumerate()
            .map(|(at, own)| Ok((own, self.module.field_offset(ty, at).ok_or_else(unsized_)?)))
            .collect()
    }

    pub fn lower(&self, ty: ffi::Type<'_>) -> Result<Type, Unsupported> {
        self.lower_within(ty, &mut (2 * MAX_LANES)).and_then(|ty| {
            if ty.lane_count() > MAX_LANES {
                Err(Unsupported::TooManyLanes)
            } else {
                Ok(ty)
            }
        })
    }

    /// `room` counts down members of any kind: nested empty structs have no lane, yet can be many.
    fn lower_within(&self, ty: ffi::Type<'_>, room: &mut usize) -> Result<Type, Unsupported> {
        *room = room.checked_sub(1).ok_or(Unsupported::TooManyLanes)?;
        match ty.kind() {
            TypeKind::LLVMVoidTypeKind => Ok(Type::Void),
            TypeKind::LLVMIntegerTypeKind if ty.width() > MAX_WIDTH => {
                Err(Unsupported::TooWide(ty.width()))
            }
            TypeKind::LLVMIntegerTypeKind => Ok(Type::Int(ty.width())),
            TypeKind::LLVMHalfTypeKind => Ok(Type::Float(Format::Half)),
            TypeKind::LLVMBFloatTypeKind => Ok(Type::Float(Format::BFloat)),
            TypeKind::LLVMFloatTypeKind => Ok(Type::Float(Format::Single)),
            TypeKind::LLVMDoubleTypeKind => Ok(Type::Float(Format::Double)),
            TypeKind::LLVMFP128TypeKind => Ok(Type::Float(Format::Quad)),
            TypeKind::LLVMPointerTypeKind => self
                .space(ty.address_space())
                .map(Type::Pointer)
                .ok_or_else(|| Unsupported::Type(ty.text())),
            kind if let Some((length, element)) = ty.vector() => {
                let element = self
                    .lower_within(element, room)
                    .map_err(|_| Unsupported::Type(ty.text()))?;
                *room = room
                    .checked_sub(length as usize - 1)
                    .ok_or(Unsupported::TooManyLanes)?;
                let vscale: Option<u32> =
                    (kind == TypeKind::LLVMScalableVectorTypeKind).then_some(1);
                Ok(Type::Vector {
                    length,
                    vscale,
                    element: element.into(),
                })
            }
            TypeKind::LLVMArrayTypeKind => {
                let (length, element) = ty.array();
                let before = *room;
                let element = self.lower_within(element, room)?;
                let members = (before - *room).saturating_mul(length as usize);
                *room = before
                    .checked_sub(members)
                    .ok_or(Unsupported::TooManyLanes)?;
                Ok(Type::Array {
                    length: length as u32,
                    element: element.into(),
                })
            }
            TypeKind::LLVMStructTypeKind => {
                let (name, packed, Some(fields)) = ty.structure() else {
                    return Err(Unsupported::Type(ty.text()));
                };
                let fields = fields
                    .into_iter()
                    .map(|field| self.lower_within(field, room))
                    .collect::<Result<_, _>>()?;
                Ok(Type::Struct {
                    name: name.map(|name| format!("%{}", ir::quoted(name)).into()),
                    packed,
                    fields,
                })
            }
            _ => Err(Unsupported::Type(ty.text())),
        }
    }

    /// A type by its structure alone, so that two modules may name a struct differently.
    pub fn structural_text(&self, ty: ffi::Type<'_>) -> String {
        if ty.kind() == TypeKind::LLVMFunctionTypeKind {
            let parts: Vec<String> = ty
                .parts()
                .into_iter()
                .map(|own| self.structural_text(own))
                .chain(ty.takes_more().then(|| "...".into()))
                .collect();
            return format!("{} ({})", parts[0], parts[1..].join(", "));
        }
        let anonymous = |part: Type| match part {
            Type::Struct { packed, fields, .. } => Type::Struct {
                name: None,
                packed,
                fields,
            },
            other => other,
        };
        self.lower(ty)
            .map_or_else(|_| ty.text(), |ty| ty.mapped(&anonymous).to_string())
    }

    /// The lanes of a constant whose type has been lowered.
    pub fn constant(&self, value: ffi::Value<'_>) -> Result<Vec<Scalar>, Unsupported> {
        let lanes = || self.lower(value.ty()).map(|ty| ty.lane_count());
        match value.kind() {
            ValueKind::LLVMConstantIntValueKind if value.ty().vector().is_none() => {
                Ok(vec![Scalar::Int(integer(value)?)])
            }
            ValueKind::LLVMConstantFPValueKind if value.ty().vector().is_none() => {
                self.constant(value.as_integer(self.lower(value.ty())?.width()))
            }
            ValueKind::LLVMConstantExprValueKind if let Some(lane) = value.splatted() => Ok(self
                .constant(lane)?
                .into_iter()
                .cycle()
                .take(lanes()?)
                .collect()),
            ValueKind::LLVMPoisonValueKind => Ok(vec![Scalar::Poison; lanes()?]),
            ValueKind::LLVMUndefValueValueKind => Ok(vec![Scalar::Undef; lanes()?]),
            ValueKind::LLVMConstantAggregateZeroValueKind
            | ValueKind::LLVMConstantPointerNullValueKind => Ok(vec![0.into(); lanes()?]),
            ValueKind::LLVMConstantStructValueKind
            | ValueKind::LLVMConstantArrayValueKind
            | ValueKind::LLVMConstantVectorValueKind
            | ValueKind::LLVMConstantDataVectorValueKind
            | ValueKind::LLVMConstantDataArrayValueKind => Ok(value
                .members()
                .into_iter()
                .map(|own| self.constant(own))
                .collect::<Result<Vec<_>, _>>()?
                .concat()),
            _ => Err(Unsupported::Constant(super::globals::typed_text(value))),
        }
    }
}

/// The bits of a decimal as LLVM prints it.
pub fn parse_bits(width: u32, decimal: &str) -> Option<UBig> {
    Some(
        decimal
            .parse::<IBig>()
            .ok()?
            .rem_euclid(IBig::ONE << width as usize),
    )
}

pub fn integer(constant: ffi::Value<'_>) -> Result<UBig, Unsupported> {
    let width = constant.ty().width();
    if width <= 64 {
        return Ok(constant.low_word().into());
    }
    // The C API gives only the low word of a wider one.
    let text = constant.text();
    text.rsplit(' ')
        .next()
        .and_then(|decimal| parse_bits(width, decimal))
        .ok_or(Unsupported::Constant(text))
}

/// Adds the definition of each named struct in a type.
pub fn define_structs(ty: ffi::Type<'_>, context: &mut BTreeSet<String>) {
    let is_named = ty.kind() == TypeKind::LLVMStructTypeKind && ty.text().starts_with('%');
    if !is_named || context.insert(ty.text() + "\n") {
        ty.parts()
            .into_iter()
            .for_each(|part| define_structs(part, context));
    }
}

/// A type as an instruction names it. LLVM prints a named struct on its own with its definition.
pub fn written(ty: ffi::Type<'_>) -> String {
    let text = ty.text();
    text.rsplit_once(" = type ")
        .filter(|_| ty.kind() == TypeKind::LLVMStructTypeKind)
        .map_or(&*text, |(name, _)| name)
        .into()
}
