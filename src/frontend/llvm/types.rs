//! Lowers types and plain constants to `ir`, and answers questions about the data layout.

use super::ffi::{self, TypeKind, ValueKind};
use super::{MAX_WIDTH, Unsupported, text};
use crate::ir::{self, AddressSpace, Format, MAX_LANES, Scalar, Stride, Type};
use dashu_int::{IBig, UBig, ops::RemEuclid};

/// A module's data layout.
pub struct Layout<'m> {
    pub module: &'m ffi::Module,
    /// The data layout string.
    pub text: String,
    /// The address spaces that the string specifies, the last first, since a later one overrides.
    spaces: Vec<AddressSpace>,
}

/// Parses `p[n]:<size>:<abi>[:<pref>[:<idx>]]`. The C API has no getter for the index width.
fn parse_space(specification: &str) -> Option<AddressSpace> {
    let mut fields = specification.strip_prefix('p')?.split(':');
    let number = match fields.next()? {
        "" => 0,
        digits => digits.parse().ok()?,
    };
    let bits = fields.next()?.parse().ok()?;
    let index_bits = match fields.nth(2) {
        Some(digits) => digits.parse().ok()?,
        None => bits,
    };
    Some(AddressSpace {
        number,
        bits,
        index_bits,
    })
}

impl<'m> Layout<'m> {
    pub fn of(module: &'m ffi::Module) -> Layout<'m> {
        let text = module.layout();
        let spaces = text.split('-').rev().filter_map(parse_space).collect();
        Layout {
            module,
            text,
            spaces,
        }
    }

    /// The alignment of a pointer to a function that has `function_align`. Unless the layout has
    /// `Fi<bits>` or `Fn<bits>`, the pointer's low bits may be in use, as they are for Thumb.
    pub fn function_pointer_align(&self, function_align: u64) -> u64 {
        let align = |specification: &str| {
            let (kind, bits) = specification.strip_prefix('F')?.split_at_checked(1)?;
            let bytes = bits.parse::<u64>().ok()? / 8;
            Some(bytes.max(if kind == "n" { function_align } else { 1 }))
        };
        self.text.split('-').rev().find_map(align).unwrap_or(1)
    }

    /// Returns `None` unless the pointers of an address space are plain addresses, of whole bytes
    /// and at most 64 bits. A `pu` or `pe` anywhere in the layout rules out every space.
    fn space(&self, number: u32) -> Option<AddressSpace> {
        let is_non_integral = |specification: &str| match specification.split_once(':') {
            Some(("ni", numbers)) => numbers
                .split(':')
                .any(|listed| listed.parse() == Ok(number)),
            Some((name, _)) => name.starts_with("pu") || name.starts_with("pe"),
            None => false,
        };
        let specified = |number: u32| self.spaces.iter().find(|space| space.number == number);
        let space = AddressSpace {
            number,
            ..*specified(number)
                .or(specified(0))
                .unwrap_or(&AddressSpace::DEFAULT)
        };
        let is_supported = space.bits <= u64::BITS
            && space.bits.is_multiple_of(8)
            && !self.text.split('-').any(is_non_integral);
        is_supported.then_some(space)
    }

    /// The distance in bytes between two elements of an array of `ty`: LLVM's alloc size.
    pub fn stride(&self, ty: ffi::Type<'_>) -> Result<u64, Unsupported> {
        let stride = self.module.stride(ty);
        stride.ok_or_else(|| Unsupported::Unsized(ty.text()))
    }

    fn field_offset(&self, ty: ffi::Type<'_>, field: usize) -> Result<u64, Unsupported> {
        let offset = self.module.field_offset(ty, field);
        offset.ok_or_else(|| Unsupported::Unsized(ty.text()))
    }

    /// The type and the offset of each member of an array or a struct.
    pub fn members<'t>(&self, ty: ffi::Type<'t>) -> Result<Vec<(ffi::Type<'t>, u64)>, Unsupported> {
        if ty.kind() == TypeKind::LLVMArrayTypeKind {
            let (length, element) = ty.array();
            let stride = self.stride(element)?;
            return Ok((0..length).map(|index| (element, index * stride)).collect());
        }
        let fields = ty.parts().into_iter().enumerate();
        fields
            .map(|(index, field)| Ok((field, self.field_offset(ty, index)?)))
            .collect()
    }

    /// What each index of a `getelementptr` adds to the address.
    pub fn gep_strides(&self, gep: ffi::Value<'_>) -> Result<Vec<Stride>, Unsupported> {
        let mut ty = gep.indexed_type();
        let mut strides = Vec::new();
        for (position, index) in gep.operands()[1..].iter().enumerate() {
            if position == 0 {
                strides.push(Stride::Element(self.stride(ty)?));
            } else if ty.kind() == TypeKind::LLVMStructTypeKind {
                let lanes = self.constant(*index)?;
                let field = lanes[0]
                    .int()
                    .and_then(|field| field.try_into().ok())
                    .unwrap_or(0);
                strides.push(Stride::Field(self.field_offset(ty, field)?));
                ty = ty.parts()[field];
            } else {
                let is_in_vector = ty.vector().is_some();
                ty = ty.parts()[0];
                let stride = self.stride(ty)?;
                // A vector packs its lanes, so an `i1` or an `i24` takes less room than its stride.
                let is_packed =
                    |lane: Type| lane.space().is_none() && u64::from(lane.width()) != 8 * stride;
                if is_in_vector && self.lower(ty).is_ok_and(is_packed) {
                    return Err(Unsupported::Other(
                        "a `getelementptr` into a vector whose lanes are not laid out as in an \
                         array",
                    ));
                }
                strides.push(Stride::Element(stride));
            }
        }
        Ok(strides)
    }

    pub fn lower(&self, ty: ffi::Type<'_>) -> Result<Type, Unsupported> {
        let lowered = self.lower_within(ty, &mut (2 * MAX_LANES))?;
        if lowered.lane_count() > MAX_LANES {
            return Err(Unsupported::TooManyLanes);
        }
        Ok(lowered)
    }

    /// `room` is how many more members the type may have. Members of every kind count, because
    /// nested empty structs have no lanes and can still be very many.
    fn lower_within(&self, ty: ffi::Type<'_>, room: &mut usize) -> Result<Type, Unsupported> {
        let unsupported = || Unsupported::Type(ty.text());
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
            TypeKind::LLVMX86_FP80TypeKind => Ok(Type::Float(Format::X87)),
            TypeKind::LLVMFP128TypeKind => Ok(Type::Float(Format::Quad)),
            TypeKind::LLVMPointerTypeKind => {
                let space = self.space(ty.address_space());
                space.map(Type::Pointer).ok_or_else(unsupported)
            }
            kind if let Some((length, element)) = ty.vector() => {
                let element = self
                    .lower_within(element, room)
                    .map_err(|_| unsupported())?;
                *room = room
                    .checked_sub(length as usize - 1)
                    .ok_or(Unsupported::TooManyLanes)?;
                Ok(Type::Vector {
                    length,
                    vscale: (kind == TypeKind::LLVMScalableVectorTypeKind).then_some(1),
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
                let fields = ty
                    .fields()
                    .ok_or_else(unsupported)?
                    .into_iter()
                    .map(|field| self.lower_within(field, room))
                    .collect::<Result<_, _>>()?;
                Ok(Type::Struct {
                    name: ty
                        .struct_name()
                        .map(|name| format!("%{}", ir::quoted(name)).into()),
                    packed: ty.is_packed(),
                    fields,
                })
            }
            _ => Err(unsupported()),
        }
    }

    /// The text of a type with its structs spelled out, since their names vary between modules.
    pub fn structural_text(&self, ty: ffi::Type<'_>) -> String {
        if ty.kind() == TypeKind::LLVMFunctionTypeKind {
            let mut parts =
                Vec::from_iter(ty.parts().into_iter().map(|ty| self.structural_text(ty)));
            if ty.is_variadic() {
                parts.push("...".into());
            }
            return format!("{} ({})", parts[0], parts[1..].join(", "));
        }
        let anonymous = |mut part: Type| {
            if let Type::Struct { name, .. } = &mut part {
                *name = None;
            }
            part
        };
        match self.lower(ty) {
            Ok(lowered) => lowered.mapped(&anonymous).to_string(),
            Err(_) => ty.text(),
        }
    }

    pub fn function_type(&self, ty: ffi::Type<'_>) -> Option<crate::ir::FunctionType> {
        let mut parts = ty.parts().into_iter().map(|part| self.lower(part).ok());
        Some(crate::ir::FunctionType {
            result: parts.next()??,
            parameters: parts.collect::<Option<_>>()?,
            is_variadic: ty.is_variadic(),
        })
    }

    /// The lanes of a constant that consists of numbers, `null`, `undef` and `poison`. The caller
    /// must have lowered its type, which checks the limits on size.
    pub fn constant(&self, value: ffi::Value<'_>) -> Result<Vec<Scalar>, Unsupported> {
        let lane_count = || self.lower(value.ty()).map(|ty| ty.lane_count());
        match value.kind() {
            ValueKind::LLVMConstantIntValueKind if value.ty().vector().is_none() => {
                Ok(vec![Scalar::Int(integer(value)?)])
            }
            ValueKind::LLVMConstantFPValueKind if value.ty().vector().is_none() => {
                self.constant(value.as_integer(self.lower(value.ty())?.width()))
            }
            ValueKind::LLVMConstantExprValueKind if let Some(lane) = value.splatted() => {
                let repeated = self.constant(lane)?.into_iter().cycle();
                Ok(repeated.take(lane_count()?).collect())
            }
            ValueKind::LLVMPoisonValueKind => Ok(vec![Scalar::Poison; lane_count()?]),
            ValueKind::LLVMUndefValueValueKind => Ok(vec![Scalar::Undef; lane_count()?]),
            ValueKind::LLVMConstantAggregateZeroValueKind
            | ValueKind::LLVMConstantPointerNullValueKind => Ok(vec![0.into(); lane_count()?]),
            ValueKind::LLVMConstantStructValueKind
            | ValueKind::LLVMConstantArrayValueKind
            | ValueKind::LLVMConstantVectorValueKind
            | ValueKind::LLVMConstantDataVectorValueKind
            | ValueKind::LLVMConstantDataArrayValueKind => {
                let mut lanes = Vec::new();
                for member in value.members() {
                    lanes.extend(self.constant(member)?);
                }
                Ok(lanes)
            }
            _ => Err(Unsupported::Constant(text::typed_constant(value))),
        }
    }
}

/// Parses a signed decimal as the bits of an integer of this width.
pub fn parse_bits(width: u32, decimal: &str) -> Option<UBig> {
    let number = decimal.parse::<IBig>().ok()?;
    Some(number.rem_euclid(IBig::ONE << width as usize))
}

/// The bits of an integer constant.
pub fn integer(constant: ffi::Value<'_>) -> Result<UBig, Unsupported> {
    let width = constant.ty().width();
    if width <= 64 {
        return Ok(constant.low_word().into());
    }
    // The C API gives only the low word of a wider constant.
    let text = constant.text();
    text.rsplit(' ')
        .next()
        .and_then(|decimal| parse_bits(width, decimal))
        .ok_or(Unsupported::Constant(text))
}
