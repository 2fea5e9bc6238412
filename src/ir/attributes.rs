//! The attributes of parameters, results, functions and calls.
//!
//! `analysis/implication.rs` says when one set of them implies another.

use dashu_int::UBig;
use std::sync::Arc;

/// The attributes of one argument or result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub noundef: bool,
    pub returned: bool,
    pub range: Option<Range>,
    /// The classes of float that are ruled out, as a mask of `llvm.is.fpclass`.
    pub nofpclass: u16,
    /// `signext`, `inreg` and the like, on which the source and the target must agree.
    pub abi: Vec<&'static str>,
    pub pointer: PointerAttributes,
}

/// The attributes that apply only to pointers. A number is 0 if its attribute is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PointerAttributes {
    pub nonnull: bool,
    pub align: u64,
    pub dereferenceable: u64,
    pub dereferenceable_or_null: u64,
    pub writable: bool,
    pub usage: Usage,
    pub initializes: Vec<std::ops::Range<i64>>,
    pub pointee: Option<Pointee>,
    /// `allocalign` and `allocptr`.
    pub allocator: Vec<&'static str>,
}

/// `byval(T)` or `sret(T)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointee {
    /// True for `byval`, and false for `sret`.
    pub is_byval: bool,
    pub ty: Arc<str>,
    pub size: u64,
    /// The part that matters to the ABI, as text to compare, such as `byval(8 bytes) align 4`.
    pub slot: Arc<str>,
}

/// A `range` from `start` up to but not including `end`. It may wrap, and is empty if the two are
/// equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub start: UBig,
    pub end: UBig,
}

bitflags::bitflags! {
    /// The attributes that limit what a function does with a pointer argument.
    ///
    /// Each flag forbids something, so more flags make a stronger statement. The low byte is
    /// therefore the complement of `captures`: `RETURNS_NO_*` are about capture by the return
    /// value, and `KEEPS_NO_*` about any other capture.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Usage: u16 {
        const RETURNS_NO_ADDRESS = 0x03;
        const RETURNS_NO_PROVENANCE = 0x0C;
        /// Not even `address_is_null` is captured.
        const KEEPS_NO_NULLNESS = 0x10;
        const KEEPS_NO_ADDRESS = 0x30;
        const KEEPS_NO_PROVENANCE = 0xC0;
        const KEEPS_NOTHING = 0xF0;
const CAPTURES_NONE = 0xFF;
        const NO_READ = 1 << 8;
        const NO_WRITE = 1 << 9;
        const NOALIAS = 1 << 10;
        const NOFREE = 1 << 11;
        const DEAD_ON_RETURN = 1 << 12;
        const DEAD_ON_UNWIND = 1 << 13;
    }

    /// The attributes of a function or a call.
    ///
    /// The low 12 bits are the complement of `memory`, with a "does not read" and a "does not
    /// write" bit for each location: `argmem`, `inaccessiblemem`, `errnomem`, other
    /// memory, `target_mem0` and `target_mem1`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FnAttributes: u32 {
        const READS_NO_ARGUMENT = 1;
        const WRITES_NO_ARGUMENT = 1 << 1;
        const READS_NO_INACCESSIBLE = 1 << 2;
        const WRITES_NO_INACCESSIBLE = 1 << 3;
        const READS_NO_ERRNO = 1 << 4;
        const WRITES_NO_ERRNO = 1 << 5;
        const READS_NO_OTHER = 1 << 6;
        const WRITES_NO_OTHER = 1 << 7;
        const READS_NOTHING = 0x555;
        const WRITES_NOTHING = 0xAAA;
        /// All the bits of `memory`, which together are `memory(none)`.
        const MEMORY = 0xFFF;
        const MUSTPROGRESS = 1 << 12;
        const NOCALLBACK = 1 << 13;
        const NOFREE = 1 << 14;
        const NORECURSE = 1 << 15;
        const NORETURN = 1 << 16;
        const NOSYNC = 1 << 17;
        const NOUNWIND = 1 << 18;
        const SPECULATABLE = 1 << 19;
        const WILLRETURN = 1 << 20;
        const NOBUILTIN = 1 << 21;
        const CONVERGENT = 1 << 22;
        const BUILTIN = 1 << 23;
        const NODIVERGENCESOURCE = 1 << 24;
        const NOCREATEUNDEFORPOISON = 1 << 25;
    }
}

impl Usage {
    /// The flags that are written as one word. `readnone` comes before its two halves.
    pub const NAMED: [(Usage, &str); 7] = [
        (Usage::NO_READ.union(Usage::NO_WRITE), "readnone"),
        (Usage::NO_WRITE, "readonly"),
        (Usage::NO_READ, "writeonly"),
        (Usage::NOALIAS, "noalias"),
        (Usage::NOFREE, "nofree"),
        (Usage::DEAD_ON_RETURN, "dead_on_return"),
        (Usage::DEAD_ON_UNWIND, "dead_on_unwind"),
    ];

    /// The attributes of a parameter that constrain the caller too, and not only the callee.
    pub const BINDING_CALLER: Usage = Usage::NOALIAS
        .union(Usage::DEAD_ON_RETURN)
        .union(Usage::DEAD_ON_UNWIND);

    /// The `KEEPS_NO_*` flags that a caller may violate by passing a pointer to a parameter with
    /// this usage. Capture by the callee's return value counts as a capture.
    pub fn may_be_kept(self) -> Usage {
        let allowed = (Usage::CAPTURES_NONE - self).bits();
        Usage::from_bits_truncate(allowed << 4 | allowed)
            & (Usage::KEEPS_NO_ADDRESS | Usage::KEEPS_NO_PROVENANCE)
    }
}

impl FnAttributes {
    /// The attributes that a rung checks at the call itself, whatever the callee does to memory.
    pub const CHECKED_AT_CALL: FnAttributes = FnAttributes::TERMINATION
        .union(FnAttributes::NOUNWIND)
        .union(FnAttributes::RESTRICTIONS);

    /// The attributes that forbid transformations. Unlike with the rest, the target makes a claim
    /// by dropping one.
    pub const RESTRICTIONS: FnAttributes = FnAttributes::NOBUILTIN.union(FnAttributes::CONVERGENT);

    /// The attributes about termination. A function without memory accesses and calls can violate
    /// only these.
    pub const TERMINATION: FnAttributes = FnAttributes::MUSTPROGRESS
        .union(FnAttributes::NORETURN)
        .union(FnAttributes::WILLRETURN);

    /// The flags that are written as one word.
    pub const NAMED: [(FnAttributes, &str); 14] = [
        (FnAttributes::BUILTIN, "builtin"),
        (FnAttributes::CONVERGENT, "convergent"),
        (FnAttributes::NOCREATEUNDEFORPOISON, "nocreateundeforpoison"),
        (FnAttributes::NODIVERGENCESOURCE, "nodivergencesource"),
        (FnAttributes::MUSTPROGRESS, "mustprogress"),
        (FnAttributes::NOBUILTIN, "nobuiltin"),
        (FnAttributes::NOCALLBACK, "nocallback"),
        (FnAttributes::NOFREE, "nofree"),
        (FnAttributes::NORECURSE, "norecurse"),
        (FnAttributes::NORETURN, "noreturn"),
        (FnAttributes::NOSYNC, "nosync"),
        (FnAttributes::NOUNWIND, "nounwind"),
        (FnAttributes::SPECULATABLE, "speculatable"),
        (FnAttributes::WILLRETURN, "willreturn"),
    ];
}

impl PointerAttributes {
    /// How many bytes are dereferenceable if the pointer is not null.
    pub fn dereferenceable_unless_null(&self) -> u64 {
        self.dereferenceable.max(self.dereferenceable_or_null)
    }

    /// Whether the parameter points into an object that no callee may free.
    pub fn is_dereferenceable(&self) -> bool {
        self.dereferenceable > 0 || self.pointee.is_some()
    }

    pub fn is_dereferenceable_unless_null(&self) -> bool {
        self.is_dereferenceable() || self.dereferenceable_or_null > 0
    }
}

impl Attributes {
    /// The attributes that affect the ABI, and so must be the same on a call and on its callee.
    pub fn abi_key(&self) -> (&[&'static str], Option<&str>) {
        (
            &self.abi,
            self.pointer.pointee.as_ref().map(|pointee| &*pointee.slot),
        )
    }

    /// Whether it has `byval`.
    pub fn is_byval(&self) -> bool {
        self.pointer
            .pointee
            .as_ref()
            .is_some_and(|pointee| pointee.is_byval)
    }

    /// Whether there are only ABI attributes, so that a value passes unchanged and unchecked.
    pub fn constrains_nothing(&self) -> bool {
        *self
            == Attributes {
                abi: self.abi.clone(),
                ..Attributes::default()
            }
    }

    /// Returns `noundef` alone if any of `all` makes poison undefined behaviour, and otherwise no
    /// attribute.
    ///
    /// A call site and its callee describe the same value. So `noundef` on one also applies to the
    /// poison that results from, say, `nonnull` on the other.
    pub fn definedness<'a>(all: impl IntoIterator<Item = &'a Attributes>) -> Attributes {
        let forbids_poison = |attributes: &Attributes| {
            let pointer = &attributes.pointer;
            let pointee_size = pointer.pointee.as_ref().map_or(0, |pointee| pointee.size);
            attributes.noundef || pointer.dereferenceable_unless_null().max(pointee_size) > 0
        };
        Attributes {
            noundef: all.into_iter().any(forbids_poison),
            ..Attributes::default()
        }
    }
}
