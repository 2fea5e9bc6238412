//! Types, and the scalars that fill their lanes.

use dashu_int::UBig;
use std::{ops::Range, sync::Arc};

/// A value of any type is a flat list of lanes, each poison or not on its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    #[default]
    Void,
    Int(u32),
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

/// One lane of a constant or of an input. Integers are their bits, read as unsigned.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Int(UBig),
    Poison,
    Undef,
}

impl Type {
    pub fn tuple(fields: &[Type]) -> Type {
        Type::Struct { name: None, packed: false, fields: fields.into() }
    }

    /// The direct members of an aggregate.
    pub fn members(&self) -> Vec<&Type> {
        match self {
            Type::Void | Type::Int(_) => Vec::new(),
            Type::Struct { fields, .. } => fields.iter().collect(),
            Type::Array { length, element } => vec![&**element; *length as usize],
        }
    }

    /// The width of each lane.
    pub fn lanes(&self) -> Vec<u32> {
        match self {
            Type::Int(width) => vec![*width],
            other => other.members().into_iter().flat_map(Type::lanes).collect(),
        }
    }

    pub fn lane_count(&self) -> usize {
        match self {
            Type::Void => 0,
            Type::Int(_) => 1,
            Type::Struct { fields, .. } => fields.iter().map(Type::lane_count).sum(),
            Type::Array { length, element } => *length as usize * element.lane_count(),
        }
    }

    /// The lanes of the member that the indices of an `extractvalue` name.
    pub fn lanes_at(&self, path: &[u32]) -> Range<usize> {
        let Some((&index, rest)) = path.split_first() else { return 0..self.lane_count() };
        let members: Vec<&Type> = self.members();
        let before: usize = members[..index as usize].iter().map(|member| member.lane_count()).sum();
        let within: Range<usize> = members[index as usize].lanes_at(rest);
        before + within.start..before + within.end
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
