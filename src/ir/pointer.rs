//! Address spaces, and the representation of a pointer value.
//!
//! A pointer is one lane. From the low bits up, the lane holds the address, the number of the
//! object, and the tag. The last two are the pointer's provenance.

use dashu_int::UBig;

pub const OBJECT_BITS: u32 = 16;
pub const TAG_BITS: u32 = 6;
pub const PROVENANCE_BITS: u32 = OBJECT_BITS + TAG_BITS;

/// An address space, with the widths that the data layout gives its pointers and indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AddressSpace {
    pub number: u32,
    pub bits: u32,
    pub index_bits: u32,
}

/// The fields of a pointer's lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pointer {
    /// The object that it may access, as `Objects` numbers them, or 0 for none.
    pub object: u32,
    /// The parameter that it is based on, counted from 1, or 0 if no attribute depends on that.
    pub tag: u32,
    pub address: u64,
}

impl AddressSpace {
    pub const DEFAULT: AddressSpace = AddressSpace {
        number: 0,
        bits: 64,
        index_bits: 64,
    };
}

impl Pointer {
    pub fn of(lane: &UBig, space: AddressSpace) -> Pointer {
        let bits: u128 = lane.try_into().unwrap_or_default();
        Pointer::with_provenance(
            (bits >> space.bits) as u32,
            (bits % (1 << space.bits)) as u64,
        )
    }

    pub fn with_provenance(provenance: u32, address: u64) -> Pointer {
        Pointer {
            object: provenance % (1 << OBJECT_BITS),
            tag: provenance >> OBJECT_BITS,
            address,
        }
    }

    pub fn provenance(self) -> u32 {
        self.tag << OBJECT_BITS | self.object
    }

    pub fn lane(self, space: AddressSpace) -> UBig {
        (u128::from(self.provenance()) << space.bits | u128::from(self.address)).into()
    }
}
