//! What a function's meaning depends on besides its body: its target, and the state that it is run in.

use super::{Definition, Denormals, Flushing, Format, Function, Op, Type, VectorOp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Environment {
    pub big_endian: bool,
    /// The target triple is one whose arithmetic may give NaNs with payloads of its own.
    pub has_extra_nans: bool,
    /// For `float`, and for the other formats.
    pub single_denormals: Denormals,
    pub other_denormals: Denormals,
    /// `vscale_range`: a power of two, from the first up to the second if there is one.
    pub vscale_range: Option<(u32, Option<u32>)>,
    /// What the function's scalable types are multiplied by. It is 1 in a function as it was read.
    pub vscale: u32,
}

impl Default for Environment {
    fn default() -> Environment {
        let (single_denormals, other_denormals) = Default::default();
        Environment {
            big_endian: false,
            has_extra_nans: false,
            single_denormals,
            other_denormals,
            vscale_range: None,
            vscale: 1,
        }
    }
}

impl Environment {
    pub fn denormals(&self, format: Format) -> Denormals {
        if format == Format::Single { self.single_denormals } else { self.other_denormals }
    }

    pub fn flushings(&mut self) -> [&mut Flushing; 4] {
        let Environment { single_denormals: single, other_denormals: other, .. } = self;
        [&mut other.output, &mut other.input, &mut single.output, &mut single.input]
    }

    pub fn allows_vscale(&self, vscale: u32) -> bool {
        let within = |(least, most): (u32, Option<u32>)| (least..=most.unwrap_or(u32::MAX)).contains(&vscale);
        self.vscale_range.is_none_or(|range| vscale.is_power_of_two() && within(range))
    }

    /// The function attributes that state it, each after a space.
    pub fn attributes_text(&self) -> String {
        let mut text: String = String::new();
        if let Some((least, most)) = self.vscale_range {
            text += &format!(" vscale_range({least},{})", most.unwrap_or(0));
        }
        if self.other_denormals != Denormals::default() {
            text += &format!(" \"denormal-fp-math\"=\"{}\"", self.other_denormals);
        }
        if self.single_denormals != self.other_denormals {
            text += &format!(" \"denormal-fp-math-f32\"=\"{}\"", self.single_denormals);
        }
        text
    }
}

impl Function {
    fn types(&self) -> impl Iterator<Item = &Type> {
        self.values.iter().map(|value| &value.ty).chain([&self.result])
    }

    pub fn has_floats(&self) -> bool {
        self.types().any(|ty| ty.has_part(&|part| matches!(part, Type::Float(_))))
    }

    pub fn differs_in_denormals_from(&self, other: &Function) -> bool {
        let modes = |own: &Function| (own.environment.single_denormals, own.environment.other_denormals);
        modes(self) != modes(other) && (self.has_floats() || other.has_floats())
    }

    pub fn has_vector_op(&self, wanted: VectorOp) -> bool {
        self.values.iter().any(|value| matches!(&value.definition, Definition::Vector(own) if own.op == wanted))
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
        self.types().filter(|ty| ty.is_scalable()).map(Type::lane_count).max().unwrap_or(0)
    }

    /// This function, which is as it was read, with its scalable vectors at another length.
    pub fn at_vscale(&self, vscale: u32) -> Function {
        let mut function: Function = self.clone();
        (function.environment.vscale, function.result) = (vscale, self.result.at_vscale(vscale));
        for value in function.values.iter_mut().filter(|value| value.ty.is_scalable()) {
            if let Definition::Constant(lanes) = &mut value.definition {
                *lanes = value.ty.repeated_lanes(lanes, vscale);
            }
            value.ty = value.ty.at_vscale(vscale);
        }
        function
    }
}
