//! The platform: the properties of the machine and its modes on which a function's meaning depends.

use super::{AddressSpace, Denormals, Format};

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Platform {
    pub big_endian: bool,
    /// `null_pointer_is_valid`.
    pub is_null_valid: bool,
    /// On this target triple, arithmetic may produce NaNs with extra, target-specific payloads.
    pub has_extra_nans: bool,
    /// `"denormal-fp-math"`.
    pub denormals: Denormals,
    /// `"denormal-fp-math-f32"`, which overrides it for `float`.
    pub single_denormals: Option<Denormals>,
    /// `vscale_range`: `vscale` is a power of two between this minimum and the optional maximum.
    pub vscale_range: Option<(u32, Option<u32>)>,
    /// The `vscale` at which the scalable types are instantiated. It is 1 in a function as it was
    /// read.
    pub vscale: u32,
}

impl Default for Platform {
    fn default() -> Platform {
        Platform {
            big_endian: false,
            is_null_valid: false,
            has_extra_nans: false,
            denormals: Denormals::default(),
            single_denormals: None,
            vscale_range: None,
            vscale: 1,
        }
    }
}

impl Platform {
    pub fn denormals(&self, format: Format) -> Denormals {
        match self.single_denormals {
            Some(denormals) if format == Format::Single => denormals,
            _ => self.denormals,
        }
    }

    /// Whether an object may lie at address 0.
    pub fn has_valid_null(&self, space: AddressSpace) -> bool {
        self.is_null_valid || space.number != 0
    }

    /// Whether subnormals of some format may be flushed to zero.
    pub fn may_flush(&self) -> bool {
        Format::ALL
            .iter()
            .any(|format| self.denormals(*format) != Denormals::default())
    }

    pub fn allows_vscale(&self, vscale: u32) -> bool {
        let within = |(least, most): (u32, Option<u32>)| {
            (least..=most.unwrap_or(u32::MAX)).contains(&vscale)
        };
        self.vscale_range
            .is_none_or(|range| vscale.is_power_of_two() && within(range))
    }
}
