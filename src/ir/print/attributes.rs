//! Prints attributes, flags and calling conventions.

use super::{floats, joined, signed_text};
use crate::ir::{
    Attributes, Denormals, Flags, FnAttributes, OffsetFlags, Platform, Range, Type, Usage,
};

/// The order in which LLVM prints the attributes of a value.
const ORDER: &str = "allocalign allocptr dead_on_return dead_on_unwind inreg nest noalias noext \
    nofree noundef nonnull readnone readonly returned signext swiftasync swiftself writable \
    writeonly zeroext byval sret align captures dereferenceable dereferenceable_or_null nofpclass \
    range initializes";

impl Attributes {
    /// The attributes of a value of type `ty`, each followed by a space, in LLVM's order.
    pub fn text(&self, ty: &Type) -> String {
        let pointer = &self.pointer;
        let mut words: Vec<String> = self
            .abi
            .iter()
            .chain(&pointer.allocator)
            .map(|word| word.to_string())
            .collect();
        for (is_set, name) in [
            (self.noundef, "noundef"),
            (self.returned, "returned"),
            (pointer.nonnull, "nonnull"),
            (pointer.writable, "writable"),
        ] {
            if is_set {
                words.push(name.into());
            }
        }
        words.extend(pointer.usage.words());
        if let Some(pointee) = &pointer.pointee {
            let name = if pointee.is_byval { "byval" } else { "sret" };
            words.push(format!("{name}({})", pointee.ty));
        }
        if pointer.align != 0 {
            words.push(format!("align {}", pointer.align));
        }
        for (name, size) in [
            ("dereferenceable", pointer.dereferenceable),
            ("dereferenceable_or_null", pointer.dereferenceable_or_null),
        ] {
            if size != 0 {
                words.push(format!("{name}({size})"));
            }
        }
        if self.nofpclass != 0 {
            words.push(format!(
                "nofpclass({})",
                floats::classes_text(self.nofpclass)
            ));
        }
        if let (Some(Range { start, end }), ty @ Type::Int(width)) = (&self.range, ty.element()) {
            let [start, end] = [start, end].map(|bound| signed_text(*width, bound));
            words.push(format!("range({ty} {start}, {end})"));
        }
        if !pointer.initializes.is_empty() {
            let ranges = pointer
                .initializes
                .iter()
                .map(|range| format!("({}, {})", range.start, range.end));
            words.push(format!("initializes({})", joined(ranges)));
        }
        words.sort_by_key(|word| {
            let name = word.split(['(', ' ']).next();
            ORDER
                .split_ascii_whitespace()
                .position(|listed| name == Some(listed))
        });
        words.into_iter().map(|word| word + " ").collect()
    }
}

impl Usage {
    fn words(mut self) -> Vec<String> {
        let mut words = Vec::new();
        for (flags, name) in Usage::NAMED {
            if self.contains(flags) {
                self.remove(flags);
                words.push(name.into());
            }
        }
        let captures = match (!self.bits() >> 4 & 15, !self.bits() & 15) {
            (15, 15) => return words,
            (kept, returned) if kept == returned => capture_components(kept),
            (0, returned) => format!("ret: {}", capture_components(returned)),
            (kept, returned) => format!(
                "{}, ret: {}",
                capture_components(kept),
                capture_components(returned)
            ),
        };
        words.push(format!("captures({captures})"));
        words
    }
}

/// One half of a `captures` attribute, from its four bits: `address, read_provenance`.
fn capture_components(bits: u16) -> String {
    let address = ["", "address_is_null", "", "address"][usize::from(bits & 3)];
    let provenance = ["", "read_provenance", "", "provenance"][usize::from(bits >> 2)];
    match (address, provenance) {
        ("", "") => "none".into(),
        (only, "") | ("", only) => only.into(),
        _ => format!("{address}, {provenance}"),
    }
}

impl FnAttributes {
    /// The attributes, each preceded by a space.
    pub fn text(self) -> String {
        const OTHER: u32 = 3;
        const LOCATIONS: [(u32, &str); 5] = [
            (0, "argmem"),
            (1, "inaccessiblemem"),
            (2, "errnomem"),
            (4, "target_mem0"),
            (5, "target_mem1"),
        ];
        let access = |location: u32| {
            ["readwrite", "write", "read", "none"][(self.bits() >> (2 * location) & 3) as usize]
        };
        let mut text = String::new();
        for (flag, name) in FnAttributes::NAMED {
            if self.contains(flag) {
                text += &format!(" {name}");
            }
        }
        if self.intersects(FnAttributes::MEMORY) {
            text += &format!(" memory({}", access(OTHER));
            for (location, name) in LOCATIONS {
                if access(location) != access(OTHER) {
                    text += &format!(", {name}: {}", access(location));
                }
            }
            text += ")";
        }
        text
    }
}

impl Platform {
    /// The function attributes that describe the platform, each preceded by a space.
    pub(super) fn attributes_text(&self) -> String {
        let mut text = String::new();
        if self.is_null_valid {
            text += " null_pointer_is_valid";
        }
        if let Some((min, max)) = self.vscale_range {
            text += &format!(" vscale_range({min},{})", max.unwrap_or(0));
        }
        if self.denormals != Denormals::default() {
            text += &format!(" \"denormal-fp-math\"=\"{}\"", self.denormals);
        }
        if let Some(denormals) = self.single_denormals {
            text += &format!(" \"denormal-fp-math-f32\"=\"{denormals}\"");
        }
        text
    }
}

impl Flags {
    /// The flags, each preceded by a space.
    pub fn text(self) -> String {
        if self == Flags::FAST {
            " fast".into()
        } else {
            self.iter()
                .map(|flag| format!(" {}", flag.name()))
                .collect()
        }
    }
}

impl OffsetFlags {
    /// The flags, each preceded by a space.
    pub(super) fn text(self) -> String {
        let mut text = String::new();
        if self.contains(OffsetFlags::INBOUNDS) {
            text += " inbounds";
        } else if self.contains(OffsetFlags::NUSW) {
            text += " nusw";
        }
        if self.contains(OffsetFlags::NUW) {
            text += " nuw";
        }
        text
    }
}

/// The calling convention followed by a space, or nothing for C's.
pub fn convention_text(convention: u32) -> String {
    let name = match convention {
        0 => return String::new(),
        8 => "fastcc",
        9 => "coldcc",
        14 => "preserve_mostcc",
        15 => "preserve_allcc",
        16 => "swiftcc",
        18 => "tailcc",
        64 => "x86_stdcallcc",
        65 => "x86_fastcallcc",
        66 => "arm_apcscc",
        67 => "arm_aapcscc",
        68 => "arm_aapcs_vfpcc",
        70 => "x86_thiscallcc",
        78 => "x86_64_sysvcc",
        79 => "win64cc",
        number => return format!("cc{number} "),
    };
    format!("{name} ")
}
