//! What a function's meaning depends on besides its body: its target, and the state that it is run in.

use super::{Definition, Denormals, Format, Function, Op, Type, VectorOp};

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Platform {
    pub big_endian: bool,
    /// `null_pointer_is_valid`.
    pub is_null_valid: bool,
    /// The target triple is one whose arithmetic may give NaNs with payloads of its own.
    pub has_extra_nans: bool,
    pub denormals: Denormals,
    /// For `float`, if it has a mode of its own.
    pub single_denormals: Option<Denormals>,
    /// `vscale_range`: a power of two, from the first up to the second if there is one.
    pub vscale_range: Option<(u32, Option<u32>)>,
    /// What the function's scalable types are multiplied by. It is 1 in a function as it was read.
    pub vscale: u32,
}

impl Default for Platform {
    fn default() -> Platform {
        let (big_endian, has_extra_nans, denormals, single_denormals, vscale_range) =
            Default::default();
        Platform {
            big_endian,
            is_null_valid: false,
            has_extra_nans,
            denormals,
            single_denormals,
            vscale_range,
            vscale: 1,
        }
    }
}

impl Platform {
    pub fn denormals(&self, format: Format) -> Denormals {
        self.single_denormals
            .filter(|_| format == Format::Single)
            .unwrap_or(self.denormals)
    }

    /// Whether an object may lie at address 0.
    pub fn has_valid_null(&self, space: super::Space) -> bool {
        self.is_null_valid || space.number != 0
    }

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

    /// The function attributes that state it, each after a space.
    pub fn attributes_text(&self) -> String {
        let range = self
            .vscale_range
            .map(|(least, most)| format!(" vscale_range({least},{})", most.unwrap_or(0)));
        let general = (self.denormals != Denormals::default())
            .then(|| format!(" \"denormal-fp-math\"=\"{}\"", self.denormals));
        let single = self
            .single_denormals
            .map(|own| format!(" \"denormal-fp-math-f32\"=\"{own}\""));
        [
            self.is_null_valid.then(|| " null_pointer_is_valid".into()),
            range,
            general,
            single,
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl Function {
    fn types(&self) -> impl Iterator<Item = &Type> {
        self.values
            .iter()
            .map(|value| &value.ty)
            .chain([&self.result])
    }

    pub fn has_floats(&self) -> bool {
        self.types()
            .any(|ty| ty.has_part(&|part| matches!(part, Type::Float(_))))
    }

    pub fn differs_in_denormals_from(&self, other: &Function) -> bool {
        let modes = |own: &Function| Format::ALL.map(|format| own.platform.denormals(format));
        modes(self) != modes(other) && (self.has_floats() || other.has_floats())
    }

    /// Any other difference between two layouts shows in the sizes and the offsets that were read.
    pub fn differs_in_layout_from(&self, other: &Function) -> bool {
        let spaces = |own: &Function| {
            own.types()
                .flat_map(Type::first_class_parts)
                .filter_map(Type::space)
                .collect::<std::collections::BTreeSet<_>>()
        };
        let others = spaces(other);
        spaces(self).iter().any(|own| {
            others
                .iter()
                .any(|other| other.number == own.number && other != own)
        }) || self.platform.big_endian != other.platform.big_endian
            && (self.has_memory_or_calls() || other.has_memory_or_calls())
    }

    pub fn has_vector_op(&self, wanted: VectorOp) -> bool {
        self.values
            .iter()
            .any(|value| matches!(&value.definition, Definition::Vector(own) if own.op == wanted))
    }

    pub fn operations(&self) -> impl Iterator<Item = Op> {
        self.computes().map(|(_, compute)| compute.op)
    }

    pub fn uses_vscale(&self) -> bool {
        self.types().any(Type::is_scalable) || self.has_vector_op(VectorOp::VScale)
    }

    /// The most lanes in one value.
    pub fn widest_value(&self) -> usize {
        self.types().map(Type::lane_count).max().unwrap_or(0)
    }

    /// The same among the values that are scalable.
    pub fn scalable_lanes(&self) -> usize {
        self.types()
            .filter(|ty| ty.is_scalable())
            .map(Type::lane_count)
            .max()
            .unwrap_or(0)
    }

    /// This function, which is as it was read, with its scalable vectors at another length.
    pub fn at_vscale(&self, vscale: u32) -> Function {
        let mut function = self.clone();
        (function.platform.vscale, function.result) = (vscale, self.result.at_vscale(vscale));
        for value in function
            .values
            .iter_mut()
            .filter(|value| value.ty.is_scalable())
        {
            if let Definition::Constant(lanes) = &mut value.definition {
                *lanes = value.ty.repeated_lanes(lanes, vscale);
            }
            value.ty = value.ty.at_vscale(vscale);
        }
        function
    }
}
