//! Pointers, and the instructions that make them or go through them: names and shapes, not meanings.

use super::{Aliasing, CallSite, Flags, Op, Type, ValueId};
use dashu_int::UBig;
use std::sync::Arc;

/// A pointer's lane is its address, and above that its block, and above that its tag.
pub const OBJECT_BITS: u32 = 16;
pub const TAG_BITS: u32 = 6;
pub const PROVENANCE_BITS: u32 = OBJECT_BITS + TAG_BITS;

/// An address space, with the widths that the layout gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Space {
    pub number: u32,
    pub bits: u32,
    pub index_bits: u32,
}

/// A pointer's lane, taken apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pointer {
    /// The object that it may reach, as [`Objects`](super::Objects) numbers them. 0 is none.
    pub object: u32,
    /// The parameter that it is based on, counted from 1, where that matters.
    pub tag: u32,
    pub address: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemoryInstruction {
    pub op: MemoryOp,
    pub operands: Vec<ValueId>,
    /// The attributes of an intrinsic, or the metadata of a load as attributes of its result.
    pub site: Option<Box<CallSite>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOp {
    /// The address of one of [`Function::globals`](super::Function::globals).
    Global(usize),
    /// A constant vector or aggregate, of its members.
    Members,
    /// Of as many elements as its operand says.
    Alloca {
        element: Arc<str>,
        size: u64,
        align: u64,
    },
    Load(Access),
    /// Of a value and a pointer.
    Store(Access),
    /// `getelementptr`, with a stride for each index.
    Offset {
        element: Arc<str>,
        flags: OffsetFlags,
        strides: Vec<Stride>,
    },
    Compare(Op, Flags),
    ToInteger,
    ToAddress,
    FromInteger,
    Mask,
    ThreadLocal,
    /// Its operand, under the attributes of its site.
    Same,
    /// Of the arguments of a `tail` call whose callee's body follows. That body may also use memory that has escaped.
    TailCall {
        looks_elsewhere: bool,
    },
    LifetimeStart,
    LifetimeEnd,
    /// Of a destination, a source and a length, and then a flag that is false.
    Copy,
    Move,
    /// Of a destination, a byte and a length, and then a flag that is false.
    Fill,
    /// Of a pointer or a vector of them, a mask, and the lanes that are kept.
    MaskedLoad,
    /// Of a vector, a pointer or a vector of them, and a mask.
    MaskedStore,
    /// Of the constant `true`, and then the operands of each bundle.
    Assume(Vec<(Bundle, usize)>),
    /// Of a count, the size of each, an alignment, and the block to be moved if there is one.
    Allocate {
        family: Family,
        is_zeroed: bool,
    },
    /// Of a pointer, and for Rust its size and its alignment.
    Free(Family),
    /// An intrinsic that only tells passes something. The scopes of its site start anew.
    Marker,
    /// Stands before an instruction that breaks an attribute, and says which. It is undefined, unless it has an operand
    /// that is zero, null or poison.
    Violation(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    C,
    Rust,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bundle {
    Align,
    NonNull,
    Dereferenceable,
    NoUndef,
    Ignore,
    Cold,
}

/// What an index adds to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    /// So many bytes: the place of the field that it names.
    Field(u64),
    /// Itself, times so many.
    Element(u64),
}

bitflags::bitflags! {
    /// As the C API numbers them. `INBOUNDS` comes with `NUSW`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct OffsetFlags: u8 {
        const INBOUNDS = 1;
        const NUSW = 2;
        const NUW = 4;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: u64,
    /// For an aggregate, where each of its scalars and vectors starts, and then its size.
    pub offsets: Arc<[u64]>,
    pub aliasing: Option<Arc<Aliasing>>,
}

/// The lanes of a value that lie in memory as one integer: a scalar, or a vector whose lanes are not whole bytes.
pub struct Piece<'t> {
    pub offset: u64,
    pub lanes: std::ops::Range<usize>,
    pub element: &'t Type,
}

impl Space {
    pub const DEFAULT: Space = Space {
        number: 0,
        bits: 64,
        index_bits: 64,
    };
}

impl Pointer {
    pub fn of(lane: &UBig, space: Space) -> Pointer {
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

    pub fn lane(self, space: Space) -> UBig {
        (u128::from(self.provenance()) << space.bits | u128::from(self.address)).into()
    }
}

impl Bundle {
    pub const NAMED: [(Bundle, &str); 6] = [
        (Bundle::Align, "align"),
        (Bundle::NonNull, "nonnull"),
        (Bundle::Dereferenceable, "dereferenceable"),
        (Bundle::NoUndef, "noundef"),
        (Bundle::Ignore, "ignore"),
        (Bundle::Cold, "cold"),
    ];
}

impl MemoryInstruction {
    /// `free`, or `realloc`, whose fourth operand is the old block.
    pub fn frees(&self) -> bool {
        matches!(
            (&self.op, self.operands.len()),
            (MemoryOp::Free(_), _) | (MemoryOp::Allocate { .. }, 4..)
        )
    }

    pub fn new(op: MemoryOp, operands: Vec<ValueId>) -> MemoryInstruction {
        MemoryInstruction {
            op,
            operands,
            site: None,
        }
    }

    pub fn aliasing(&self) -> &Aliasing {
        self.site
            .as_ref()
            .and_then(|site| site.aliasing.as_deref())
            .unwrap_or(Aliasing::NONE)
    }

    /// The alignment that its site gives an operand.
    pub fn align_of(&self, operand: usize) -> u64 {
        self.site
            .as_ref()
            .map_or(1, |site| site.arguments[operand].pointer.align.max(1))
    }
}

impl Piece<'_> {
    pub fn bits(&self) -> u32 {
        self.element
            .space()
            .map_or(self.element.width(), |space| space.bits)
            * self.lanes.len() as u32
    }

    pub fn size(&self) -> u64 {
        self.bits().div_ceil(8).into()
    }
}

impl Access {
    pub fn aligned(align: u64) -> Access {
        Access {
            align,
            ..Access::default()
        }
    }

    /// That of an intrinsic, which carries its metadata on its call.
    pub fn of_intrinsic(instruction: &MemoryInstruction, align: u64) -> Access {
        let aliasing = instruction
            .site
            .as_ref()
            .and_then(|site| site.aliasing.as_ref()?.without_fields());
        Access {
            aliasing,
            ..Access::aligned(align)
        }
    }

    /// The pieces of a value of this type, and how many bytes it takes with their padding.
    pub fn pieces<'t>(&self, ty: &'t Type) -> (Vec<Piece<'t>>, u64) {
        let (mut pieces, mut lane, mut end): (Vec<Piece<'t>>, usize, u64) = (Vec::new(), 0, 0);
        for (at, part) in ty.first_class_parts().into_iter().enumerate() {
            let (element, count) = (part.element(), part.lane_count());
            let each: usize = if element.space().is_some() || element.width().is_multiple_of(8) {
                1
            } else {
                count
            };
            end = self.offsets.get(at).copied().unwrap_or(0);
            for _ in 0..count / each {
                let piece = Piece {
                    offset: end,
                    lanes: lane..lane + each,
                    element,
                };
                (lane, end) = (lane + each, end + piece.size());
                pieces.push(piece);
            }
        }
        (pieces, self.offsets.last().copied().unwrap_or(end))
    }

    pub fn aliasing(&self) -> &Aliasing {
        self.aliasing.as_deref().unwrap_or(Aliasing::NONE)
    }

    /// Whether their tags say that the two never touch the same byte.
    pub fn is_apart_from(&self, other: &Access) -> bool {
        self.aliasing().is_apart_by_type(other.aliasing())
    }
}
