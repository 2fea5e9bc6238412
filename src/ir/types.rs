//! Types, and the scalars that fill their lanes.

use super::{AddressSpace, Format, PROVENANCE_BITS};
use dashu_int::UBig;
use std::{ops::Range, sync::Arc};

/// The greatest number of lanes in one vector or aggregate.
pub const MAX_LANES: usize = 4096;

/// An LLVM type. A value of any type is a flat list of *lanes*, one for each scalar in it, and each
/// lane can be poison separately.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    #[default]
    Void,
    Int(u32),
    Float(Format),
    Pointer(AddressSpace),
    /// `vscale` is `None` for a fixed vector. A scalable one has `length * vscale` lanes.
    Vector {
        length: u32,
        vscale: Option<u32>,
        element: Arc<Type>,
    },
    Struct {
        name: Option<Arc<str>>,
        packed: bool,
        fields: Arc<[Type]>,
    },
    Array {
        length: u32,
        element: Arc<Type>,
    },
}

/// One lane of a constant or of an input. Integers, floats and pointers are their bits, read as
/// unsigned.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Int(UBig),
    Poison,
    Undef,
}

impl Type {
    /// An unnamed, unpacked struct.
    pub fn tuple(fields: &[Type]) -> Type {
        Type::Struct {
            name: None,
            packed: false,
            fields: fields.into(),
        }
    }

    pub fn vector(length: u32, element: Type) -> Type {
        Type::Vector {
            length,
            vscale: None,
            element: element.into(),
        }
    }

    /// A vector of `element` with this vector's length, or `element` itself if this is not a
    /// vector.
    pub fn with_element(&self, element: Type) -> Type {
        match self {
            Type::Vector { length, vscale, .. } => Type::Vector {
                length: *length,
                vscale: *vscale,
                element: element.into(),
            },
            _ => element,
        }
    }

    /// The element type of a vector. Any other type is returned as it is.
    pub fn element(&self) -> &Type {
        if let Type::Vector { element, .. } = self {
            element
        } else {
            self
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Type::Int(_) | Type::Float(_) | Type::Pointer(_))
    }

    /// The address space of a pointer, or of a vector of them.
    pub fn space(&self) -> Option<AddressSpace> {
        if let Type::Pointer(space) = self.element() {
            Some(*space)
        } else {
            None
        }
    }

    /// The scalars and vectors that it is made of.
    pub fn first_class_parts(&self) -> Vec<&Type> {
        if self.element().is_scalar() {
            vec![self]
        } else {
            self.members()
                .into_iter()
                .flat_map(Type::first_class_parts)
                .collect()
        }
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Type::Vector { .. })
    }

    /// Whether it is, or holds, a scalable vector.
    pub fn is_scalable(&self) -> bool {
        self.has_part(&|part| {
            matches!(
                part,
                Type::Vector {
                    vscale: Some(_),
                    ..
                }
            )
        })
    }

    /// Whether `predicate` holds of this type, or of any type nested in it.
    pub fn has_part(&self, predicate: &impl Fn(&Type) -> bool) -> bool {
        predicate(self)
            || match self {
                Type::Vector { element, .. } | Type::Array { element, .. } => {
                    element.has_part(predicate)
                }
                Type::Struct { fields, .. } => fields.iter().any(|field| field.has_part(predicate)),
                Type::Void | Type::Int(_) | Type::Float(_) | Type::Pointer(_) => false,
            }
    }

    /// Whether it is, or holds, a pointer.
    pub fn has_pointer(&self) -> bool {
        self.has_part(&|part| matches!(part, Type::Pointer(_)))
    }

    /// Whether it is, or holds, a float.
    pub fn has_float(&self) -> bool {
        self.has_part(&|part| matches!(part, Type::Float(_)))
    }

    /// Applies `change` to each nested type, from the inside out, and then to the whole.
    pub fn mapped(&self, change: &impl Fn(Type) -> Type) -> Type {
        let mut ty = self.clone();
        match &mut ty {
            Type::Vector { element, .. } | Type::Array { element, .. } => {
                *element = element.mapped(change).into()
            }
            Type::Struct { fields, .. } => {
                *fields = fields.iter().map(|field| field.mapped(change)).collect()
            }
            Type::Void | Type::Int(_) | Type::Float(_) | Type::Pointer(_) => {}
        }
        change(ty)
    }

    /// The type with each scalable vector in it instantiated at the vscale `new`.
    pub fn at_vscale(&self, new: u32) -> Type {
        self.mapped(&|part| match part {
            Type::Vector {
                length,
                vscale,
                element,
            } => Type::Vector {
                length,
                vscale: vscale.map(|_| new),
                element,
            },
            _ => part,
        })
    }

    /// The lanes of a constant, with those of each scalable vector in it repeated `count` times.
    pub fn repeated_lanes(&self, lanes: &[Scalar], count: u32) -> Vec<Scalar> {
        match self {
            Type::Vector {
                vscale: Some(_), ..
            } => (0..count).flat_map(|_| lanes.to_vec()).collect(),
            _ if !self.is_scalable() => lanes.to_vec(),
            _ => self
                .split(lanes)
                .flat_map(|(member, member_lanes)| member.repeated_lanes(member_lanes, count))
                .collect(),
        }
    }

    /// The direct members of a vector or an aggregate.
    pub fn members(&self) -> Vec<&Type> {
        match self {
            Type::Void | Type::Int(_) | Type::Float(_) | Type::Pointer(_) => Vec::new(),
            Type::Vector { element, .. } => vec![&**element; self.lane_count()],
            Type::Struct { fields, .. } => fields.iter().collect(),
            Type::Array { length, element } => vec![&**element; *length as usize],
        }
    }

    /// Each member with its share of `lanes`.
    pub fn split<'a, T>(&'a self, mut lanes: &'a [T]) -> impl Iterator<Item = (&'a Type, &'a [T])> {
        self.members()
            .into_iter()
            .filter_map(move |member| Some((member, lanes.split_off(..member.lane_count())?)))
    }

    /// The type of each lane.
    pub fn scalars(&self) -> Vec<&Type> {
        if self.is_scalar() {
            vec![self]
        } else {
            self.members().into_iter().flat_map(Type::scalars).collect()
        }
    }

    /// The width of a scalar's lane, or of the first lane of anything else, or 0 if there is none.
    /// A pointer's lane includes its provenance.
    pub fn width(&self) -> u32 {
        match self.element() {
            Type::Int(width) => *width,
            Type::Float(format) => format.width(),
            Type::Pointer(space) => space.bits + PROVENANCE_BITS,
            aggregate => aggregate.scalars().first().map_or(0, |lane| lane.width()),
        }
    }

    /// The format of a float, or of the first lane of anything else.
    pub fn format(&self) -> Option<Format> {
        match self.element() {
            Type::Int(_) | Type::Pointer(_) => None,
            Type::Float(format) => Some(*format),
            aggregate => aggregate.scalars().first()?.format(),
        }
    }

    /// The width of each lane.
    pub fn lanes(&self) -> Vec<u32> {
        if self.is_scalar() {
            vec![self.width()]
        } else {
            self.scalars().into_iter().map(Type::width).collect()
        }
    }

    pub fn lane_count(&self) -> usize {
        match self {
            Type::Void => 0,
            Type::Int(_) | Type::Float(_) | Type::Pointer(_) => 1,
            Type::Vector { length, vscale, .. } => *length as usize * vscale.unwrap_or(1) as usize,
            Type::Struct { fields, .. } => fields.iter().map(Type::lane_count).sum(),
            Type::Array { length, element } => *length as usize * element.lane_count(),
        }
    }

    /// The lanes of the member that the indices of an `extractvalue` name.
    pub fn lanes_at(&self, path: &[u32]) -> Range<usize> {
        let Some((&index, rest)) = path.split_first() else {
            return 0..self.lane_count();
        };
        let members = self.members();
        let before: usize = members[..index as usize]
            .iter()
            .map(|member| member.lane_count())
            .sum();
        let within = members[index as usize].lanes_at(rest);
        before + within.start..before + within.end
    }

    /// Whether fast-math flags may stand on a `phi`, a `select` or a call of this type.
    pub fn takes_fast_math(&self) -> bool {
        match self {
            Type::Array { element, .. } => element.takes_fast_math(),
            Type::Struct {
                name: None, fields, ..
            } => {
                fields
                    .first()
                    .is_some_and(|first| matches!(first.element(), Type::Float(_)))
                    && fields.iter().all(|field| *field == fields[0])
            }
            _ => matches!(self.element(), Type::Float(_)),
        }
    }
}

impl Scalar {
    pub fn int(&self) -> Option<&UBig> {
        match self {
            Scalar::Int(bits) => Some(bits),
            Scalar::Poison | Scalar::Undef => None,
        }
    }
}

impl From<u64> for Scalar {
    fn from(bits: u64) -> Scalar {
        Scalar::Int(bits.into())
    }
}
