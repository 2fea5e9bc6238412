//! The attributes of arguments, results, functions and calls: names and numbers, not meanings.

use super::{Type, floats, signed_text};
use dashu_int::UBig;
use std::sync::Arc;

/// The attributes of one argument or result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub noundef: bool,
    pub returned: bool,
    pub range: Option<Range>,
    /// The classes of float that are ruled out, in the bits of `llvm.is.fpclass`.
    pub nofpclass: u16,
    /// `signext` and its kin, which the two functions must agree on.
    pub abi: Vec<&'static str>,
    pub pointer: PointerAttributes,
}

/// A number is 0 where its attribute is absent.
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

/// `byval` or `sret`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointee {
    pub is_copied: bool,
    pub ty: Arc<str>,
    pub size: u64,
    /// What of it is part of the ABI.
    pub slot: Arc<str>,
}

/// From `start` up to but not including `end`, wrapping around. Empty when they are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub start: UBig,
    pub end: UBig,
}

bitflags::bitflags! {
    /// What a function promises of a pointer that it takes. The low bits are the complement of `captures`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Usage: u16 {
        const RETURNS_NO_ADDRESS = 0x03;
        const RETURNS_NO_PROVENANCE = 0x0C;
        const KEEPS_NO_NULLNESS = 0x10;
        const KEEPS_NO_ADDRESS = 0x30;
        const KEEPS_NO_PROVENANCE = 0xC0;
        const CAPTURES_NONE = 0xFF;
        const NO_READ = 1 << 8;
        const NO_WRITE = 1 << 9;
        const NOALIAS = 1 << 10;
        const NOFREE = 1 << 11;
        const DEAD_ON_RETURN = 1 << 12;
        const DEAD_ON_UNWIND = 1 << 13;
    }

    /// What a function or a call promises. The low bits are the complement of `memory`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FnAttributes: u32 {
        const READS_NO_ARGUMENT = 1;
        const WRITES_NO_ARGUMENT = 1 << 1;
        const READS_NO_HIDDEN = 1 << 2;
        const WRITES_NO_HIDDEN = 1 << 3;
        const READS_NO_ERRNO = 1 << 4;
        const WRITES_NO_ERRNO = 1 << 5;
        const READS_NO_OTHER = 1 << 6;
        const WRITES_NO_OTHER = 1 << 7;
        const READS_NOTHING = 0x555;
        const WRITES_NOTHING = 0xAAA;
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
    /// Those that are one attribute each.
    pub const NAMED: [(Usage, &str); 7] = [
        (Usage::NO_READ.union(Usage::NO_WRITE), "readnone"),
        (Usage::NO_WRITE, "readonly"),
        (Usage::NO_READ, "writeonly"),
        (Usage::NOALIAS, "noalias"),
        (Usage::NOFREE, "nofree"),
        (Usage::DEAD_ON_RETURN, "dead_on_return"),
        (Usage::DEAD_ON_UNWIND, "dead_on_unwind"),
    ];

    /// The promises not to keep an argument that a callee with this usage may break. What comes back in its result is
    /// taken to be kept.
    pub fn may_be_kept(self) -> Usage {
        let allowed = (Usage::CAPTURES_NONE - self).bits();
        Usage::from_bits_truncate(allowed << 4 | allowed)
            & (Usage::KEEPS_NO_ADDRESS | Usage::KEEPS_NO_PROVENANCE)
    }

    fn words(mut self) -> Vec<String> {
        let components = |bits: u16| {
            let address = ["", "address_is_null", "", "address"][usize::from(bits & 3)];
            let provenance = ["", "read_provenance", "", "provenance"][usize::from(bits >> 2)];
            let text: String = [address, provenance]
                .join(", ")
                .trim_matches([',', ' '])
                .into();
            if text.is_empty() { "none".into() } else { text }
        };
        let captures = match (!self.bits() >> 4 & 15, !self.bits() & 15) {
            (15, 15) => None,
            (kept, returned) if kept == returned => Some(components(kept)),
            (0, returned) => Some(format!("ret: {}", components(returned))),
            (kept, returned) => Some(format!(
                "{}, ret: {}",
                components(kept),
                components(returned)
            )),
        };
        let named = Usage::NAMED
            .into_iter()
            .filter(|(own, _)| self.contains(*own).then(|| self.remove(*own)).is_some());
        named
            .map(|(_, name)| name.into())
            .chain(captures.map(|own| format!("captures({own})")))
            .collect()
    }
}

impl FnAttributes {
    /// Those that are settled where the call is made, whatever its callee does to memory.
    pub const CHECKED_AT_CALL: FnAttributes = FnAttributes::OF_ENDING
        .union(FnAttributes::NOUNWIND)
        .union(FnAttributes::RESTRICTIONS);
    /// Those that forbid passes something. It is to drop one that is a claim.
    pub const RESTRICTIONS: FnAttributes = FnAttributes::NOBUILTIN.union(FnAttributes::CONVERGENT);

    /// Those that are one attribute each.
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
    /// The only ones that a function without memory and calls can break.
    pub const OF_ENDING: FnAttributes = FnAttributes::MUSTPROGRESS
        .union(FnAttributes::NORETURN)
        .union(FnAttributes::WILLRETURN);

    /// Each after a space.
    pub fn text(self) -> String {
        let access = |place: u32| {
            ["readwrite", "write", "read", "none"][(self.bits() >> (2 * place) & 3) as usize]
        };
        let places = [
            (0, "argmem"),
            (1, "inaccessiblemem"),
            (2, "errnomem"),
            (4, "target_mem0"),
            (5, "target_mem1"),
        ];
        let others = places
            .into_iter()
            .filter(|(place, _)| access(*place) != access(3));
        let others: String = others
            .map(|(place, name)| format!(", {name}: {}", access(place)))
            .collect();
        let memory = self
            .intersects(FnAttributes::MEMORY)
            .then(|| format!(" memory({}{others})", access(3)));
        let named = FnAttributes::NAMED
            .into_iter()
            .filter(|(own, _)| self.contains(*own));
        named
            .map(|(_, name)| format!(" {name}"))
            .chain(memory)
            .collect()
    }
}

impl PointerAttributes {
    /// The bytes that either `dereferenceable` attribute promises of a pointer that is not null.
    pub fn dereferenceable_unless_null(&self) -> u64 {
        self.dereferenceable.max(self.dereferenceable_or_null)
    }

    /// Whether a parameter points into a block that no callee frees.
    pub fn is_dereferenceable(&self) -> bool {
        self.dereferenceable > 0 || self.pointee.is_some()
    }

    pub fn is_dereferenceable_unless_null(&self) -> bool {
        self.is_dereferenceable() || self.dereferenceable_or_null > 0
    }
}

impl Attributes {
    /// What changes the ABI, and so must be the same on a call and on its callee.
    pub fn passing(&self) -> (&[&'static str], Option<&str>) {
        (
            &self.abi,
            self.pointer.pointee.as_ref().map(|own| &*own.slot),
        )
    }

    /// `byval`.
    pub fn is_copied(&self) -> bool {
        self.pointer
            .pointee
            .as_ref()
            .is_some_and(|own| own.is_copied)
    }

    /// Whether a value passes through unchanged and unchecked.
    pub fn constrain_nothing(&self) -> bool {
        *self
            == Attributes {
                abi: self.abi.clone(),
                ..Attributes::default()
            }
    }

    /// `noundef` alone, if one of `all` makes poison undefined. A call and its callee describe one value, so this holds
    /// of the poison that the other's attributes make too.
    pub fn definedness<'a>(all: impl IntoIterator<Item = &'a Attributes>) -> Attributes {
        let is_strict = |own: &Attributes| {
            let pointee = own.pointer.pointee.as_ref().map_or(0, |own| own.size);
            own.noundef || own.pointer.dereferenceable_unless_null().max(pointee) > 0
        };
        Attributes {
            noundef: all.into_iter().any(is_strict),
            ..Attributes::default()
        }
    }

    /// Each attribute followed by a space, in LLVM's order.
    pub fn text(&self, ty: &Type) -> String {
        const ORDER: &str = "allocalign allocptr dead_on_return dead_on_unwind inreg nest noalias noext nofree noundef \
            nonnull readnone readonly returned signext swiftasync swiftself writable writeonly zeroext byval sret \
            align captures dereferenceable dereferenceable_or_null nofpclass range initializes";
        let own = &self.pointer;
        let flags = [
            (self.noundef, "noundef"),
            (self.returned, "returned"),
            (own.nonnull, "nonnull"),
            (own.writable, "writable"),
        ];
        let flags = flags
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, name)| name);
        let mut words: Vec<String> = self
            .abi
            .iter()
            .chain(&own.allocator)
            .copied()
            .chain(flags)
            .map(String::from)
            .collect();
        words.extend(own.usage.words());
        words.extend(own.pointee.iter().map(|own| {
            format!(
                "{}({})",
                if own.is_copied { "byval" } else { "sret" },
                own.ty
            )
        }));
        words.extend((own.align != 0).then(|| format!("align {}", own.align)));
        let sizes = [
            ("dereferenceable", own.dereferenceable),
            ("dereferenceable_or_null", own.dereferenceable_or_null),
        ];
        words.extend(
            sizes
                .into_iter()
                .filter(|(_, size)| *size != 0)
                .map(|(name, size)| format!("{name}({size})")),
        );
        words.extend(
            (self.nofpclass != 0)
                .then(|| format!("nofpclass({})", floats::classes_text(self.nofpclass))),
        );
        if let (Some(Range { start, end }), ty @ Type::Int(width)) = (&self.range, ty.element()) {
            words.push(format!(
                "range({ty} {}, {})",
                signed_text(*width, start),
                signed_text(*width, end)
            ));
        }
        let ranges: Vec<String> = own
            .initializes
            .iter()
            .map(|own| format!("({}, {})", own.start, own.end))
            .collect();
        words.extend((!ranges.is_empty()).then(|| format!("initializes({})", ranges.join(", "))));
        words.sort_by_key(|word| {
            ORDER
                .split_ascii_whitespace()
                .position(|own| word.split(['(', ' ']).next() == Some(own))
        });
        words.into_iter().map(|word| word + " ").collect()
    }
}
