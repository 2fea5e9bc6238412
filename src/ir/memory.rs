//! The instructions that compute pointers or access memory.

use super::{Aliasing, CallSite, Flags, Op, Reason, Type, ValueId};
use std::{ops::Range, sync::Arc};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemoryInstruction {
    pub op: MemoryOp,
    pub operands: Vec<ValueId>,
    /// The attributes of an intrinsic, or the metadata of a load as attributes of its result.
    pub site: Option<Box<CallSite>>,
}

/// The operation of a [`MemoryInstruction`]. Operands are in LLVM's order unless a variant says
/// otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOp {
    /// The address of one of [`Function::globals`](super::Function::globals).
    Global(usize),
    /// A constant vector or aggregate, whose operands are its members.
    Members,
    /// `alloca`. `size` is that of one element, and the operand is the number of elements.
    Alloca {
        element: Arc<str>,
        size: u64,
        align: u64,
    },
    Load(Access),
    /// `store`. The operands are the value and the pointer.
    Store(Access),
    /// `getelementptr`, with a stride for each index.
    Gep {
        element: Arc<str>,
        flags: OffsetFlags,
        strides: Vec<Stride>,
        /// `inrange`, on a constant: the bytes that may be accessed, as offsets from the result.
        in_range: Option<Range<i64>>,
    },
    /// `icmp` of pointers.
    Compare(Op, Flags),
    /// `ptrtoint`.
    ToInteger,
    /// `ptrtoaddr`.
    ToAddress,
    /// `inttoptr`.
    FromInteger,
    /// `llvm.ptrmask`.
    Mask,
    /// `llvm.threadlocal.address`.
    ThreadLocal,
    /// Returns its operand, with the result attributes of its site applied. It keeps the attributes
    /// of an inlined call, or the metadata of a promoted load.
    Identity,
    /// Precedes the inlined body of a `tail` call, which must not access the caller's stack. The
    /// operands are the call's arguments.
    TailCall {
        /// The body may also access escaped memory, and not only what its arguments point to.
        accesses_escaped: bool,
    },
    LifetimeStart,
    LifetimeEnd,
    /// `llvm.memcpy`. The operands are the destination, the source, the length and `false`.
    Copy,
    /// `llvm.memmove`, with the same operands.
    Move,
    /// `llvm.memset`. The operands are the destination, the byte, the length and `false`.
    Fill,
    /// `llvm.masked.load` or `gather`. The operands are a pointer or a vector of pointers, the mask
    /// and the pass-through vector.
    MaskedLoad,
    /// `llvm.masked.store` or `scatter`. The operands are the vector, a pointer or a vector of
    /// pointers, and the mask.
    MaskedStore,
    /// `llvm.assume` with operand bundles, each listed with its number of operands. The operands
    /// are `true`, followed by those of each bundle.
    Assume(Vec<(Bundle, usize)>),
    /// A heap allocation. The operands are the count, the element size and the alignment. A
    /// reallocation adds the old pointer, and in Rust the old size.
    Allocate {
        family: Family,
        is_zeroed: bool,
    },
    /// A deallocation. The operand is the pointer, followed by the size and the alignment if they
    /// are passed.
    Free(Family),
    /// An intrinsic that is only a hint to passes. If its site has alias scopes, it is
    /// `llvm.experimental.noalias.scope.decl`, and starts a new instance of each.
    Marker,
    /// Inserted where an instruction violates an attribute, with the reason to report. It is
    /// undefined behaviour, unless it has an operand that is zero, null or poison.
    Violation(Reason),
}

/// The allocator that a heap object belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    C,
    Rust,
    /// `operator new`.
    Cpp,
    /// `operator new[]`.
    CppArray,
}

/// The tag of an operand bundle of `llvm.assume`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bundle {
    Align,
    NonNull,
    Dereferenceable,
    NoUndef,
    Ignore,
    Cold,
}

/// What an index of a `getelementptr` adds to the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    /// The index selects a struct field at this byte offset.
    Field(u64),
    /// The index is multiplied by this element size.
    Element(u64),
}

bitflags::bitflags! {
    /// The flags of a `getelementptr`, numbered as in the C API. `INBOUNDS` is always set together
    /// with `NUSW`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct OffsetFlags: u8 {
        const INBOUNDS = 1;
        const NUSW = 2;
        const NUW = 4;
    }
}

/// The alignment, layout and metadata of a load or a store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: u64,
    /// For an aggregate, the offset of each scalar and vector in it, followed by its size.
    pub offsets: Arc<[u64]>,
    pub aliasing: Option<Arc<Aliasing>>,
}

/// Lanes that are stored as one integer: a single scalar, or a whole vector such as `<8 x i1>`
/// whose lanes are not whole bytes.
pub struct Piece<'t> {
    pub offset: u64,
    pub lanes: Range<usize>,
    pub element: &'t Type,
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
    pub fn new(op: MemoryOp, operands: Vec<ValueId>) -> MemoryInstruction {
        MemoryInstruction {
            op,
            operands,
            site: None,
        }
    }

    /// Whether it is a `free`, or a `realloc`, whose fourth operand is the old pointer.
    pub fn frees(&self) -> bool {
        matches!(
            (&self.op, self.operands.len()),
            (MemoryOp::Free(_), _) | (MemoryOp::Allocate { .. }, 4..)
        )
    }

    pub fn aliasing(&self) -> &Aliasing {
        self.site
            .as_ref()
            .and_then(|site| site.aliasing.as_deref())
            .unwrap_or(Aliasing::NONE)
    }

    /// The `align` attribute of an operand, or 1.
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

    /// An access made by an intrinsic, with the alias metadata of its call.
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

    /// Splits a value of type `ty` into pieces. Also returns its size in bytes, with padding.
    pub fn pieces<'t>(&self, ty: &'t Type) -> (Vec<Piece<'t>>, u64) {
        let mut pieces = Vec::new();
        let mut lane = 0;
        let mut end = 0;
        for (at, part) in ty.first_class_parts().into_iter().enumerate() {
            let element = part.element();
            let count = part.lane_count();
            let is_whole_bytes = element.space().is_some() || element.width().is_multiple_of(8);
            let lanes_per_piece = if is_whole_bytes { 1 } else { count };
            end = self.offsets.get(at).copied().unwrap_or(0);
            for _ in 0..count / lanes_per_piece {
                let piece = Piece {
                    offset: end,
                    lanes: lane..lane + lanes_per_piece,
                    element,
                };
                lane += lanes_per_piece;
                end += piece.size();
                pieces.push(piece);
            }
        }
        (pieces, self.offsets.last().copied().unwrap_or(end))
    }

    /// The number of bytes that a value of type `ty` covers, with padding.
    pub fn size_of(&self, ty: &Type) -> u64 {
        self.pieces(ty).1
    }

    pub fn aliasing(&self) -> &Aliasing {
        self.aliasing.as_deref().unwrap_or(Aliasing::NONE)
    }

    /// Whether `!tbaa` says that the two accesses never overlap.
    pub fn is_apart_from(&self, second: &Access) -> bool {
        self.aliasing().is_apart_by_type(second.aliasing())
    }
}

impl Aliasing {
    /// Splits a copy of `length` bytes by its `!tbaa.struct`: one access for each field, and then
    /// one for each run of padding.
    pub fn parts(&self, length: u64) -> Vec<(Range<u64>, Access)> {
        let access = |aliasing: Aliasing| Access {
            aliasing: aliasing.shared(),
            ..Access::aligned(1)
        };
        let mut parts = Vec::new();
        for field in self.fields.iter().flatten() {
            let bytes = field.offset..field.bytes().end.min(length);
            if !bytes.is_empty() {
                let tag = Some(field.tag.clone());
                parts.push((
                    bytes,
                    access(Aliasing {
                        tag,
                        ..Aliasing::default()
                    }),
                ));
            }
        }
        let padding = access(Aliasing {
            fields: Some(Vec::new()),
            ..Aliasing::default()
        });
        for bytes in self.padding(length) {
            parts.push((bytes, padding.clone()));
        }
        parts
    }
}
