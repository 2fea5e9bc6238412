//! Prints types, constants and operands.

use super::{joined, joined_in_runs, signed_text};
use crate::ir::{Definition, Function, FunctionType, Pointer, Scalar, Type, ValueId, quoted};
use std::fmt;

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Void => write!(out, "void"),
            Type::Int(width) => write!(out, "i{width}"),
            Type::Float(format) => write!(out, "{}", format.name()),
            Type::Pointer(space) if space.number == 0 => write!(out, "ptr"),
            Type::Pointer(space) => write!(out, "ptr addrspace({})", space.number),
            Type::Vector {
                length,
                vscale: None,
                element,
            } => write!(out, "<{length} x {element}>"),
            Type::Vector {
                length, element, ..
            } => write!(out, "<vscale x {length} x {element}>"),
            Type::Array { length, element } => write!(out, "[{length} x {element}]"),
            Type::Struct {
                name: Some(name), ..
            } => write!(out, "{name}"),
            Type::Struct { fields, .. } => {
                write!(
                    out,
                    "{}",
                    self.bracketed(joined(fields.iter().map(Type::to_string)))
                )
            }
        }
    }
}

impl fmt::Display for FunctionType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters = self.parameters.iter().map(Type::to_string);
        let parameters = parameters.chain(self.is_variadic.then(|| "...".into()));
        write!(out, "{} ({})", self.result, joined(parameters))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.address == 0 {
            out.write_str("null")
        } else {
            write!(out, "{:#x}", self.address)
        }
    }
}

impl Type {
    /// Puts the text of the members in the brackets that this type uses.
    pub(super) fn bracketed(&self, members: String) -> String {
        let braced = || {
            if members.is_empty() {
                "{}".to_string()
            } else {
                format!("{{ {members} }}")
            }
        };
        match self {
            Type::Struct { packed: true, .. } => format!("<{}>", braced()),
            Type::Struct { .. } => braced(),
            Type::Vector { .. } => format!("<{members}>"),
            _ => format!("[{members}]"),
        }
    }

    /// A constant of this type, without the type.
    pub fn constant_text(&self, lanes: &[Scalar]) -> String {
        let all = |scalar: &Scalar| lanes.iter().all(|lane| lane == scalar);
        let typed = |(member, lanes): (&Type, &[Scalar])| {
            format!("{member} {}", member.constant_text(lanes))
        };
        match (self, lanes) {
            (Type::Int(1), [Scalar::Int(bit)]) => bit.is_one().to_string(),
            (Type::Int(width), [Scalar::Int(bits)]) => signed_text(*width, bits),
            (Type::Float(format), [Scalar::Int(bits)]) => format.constant_text(bits),
            (Type::Pointer(space), [Scalar::Int(bits)]) => Pointer::of(bits, *space).to_string(),
            _ if all(&0.into()) => "zeroinitializer".into(),
            _ if all(&Scalar::Poison) => "poison".into(),
            _ if all(&Scalar::Undef) => "undef".into(),
            (Type::Array { element, .. }, _)
                if **element == Type::Int(8) && lanes.iter().all(|lane| lane.int().is_some()) =>
            {
                let bytes: Vec<u8> = lanes
                    .iter()
                    .filter_map(|lane| lane.int()?.try_into().ok())
                    .collect();
                format!("c\"{}\"", quoted(bytes).trim_matches('"'))
            }
            (Type::Vector { element, .. }, _) if all(&lanes[0]) && self.space().is_none() => {
                format!("splat ({})", typed((element, &lanes[..1])))
            }
            _ => self.bracketed(joined(self.split(lanes).map(typed))),
        }
    }

    /// A value for people to read. A vector shows each lane without its type, and a float shows
    /// both its decimal and its bits.
    pub fn value_text(&self, lanes: &[Scalar]) -> String {
        self.value_text_with(lanes, &|pointer| pointer.to_string())
    }

    /// Like [`Self::value_text`], with `pointer` to describe each pointer.
    pub fn value_text_with(&self, lanes: &[Scalar], pointer: &dyn Fn(Pointer) -> String) -> String {
        let is_uniform = |scalar: Scalar| lanes.iter().all(|lane| *lane == scalar);
        let member = |(member, member_lanes): (&Type, &[Scalar])| match self {
            Type::Vector { .. } => member.value_text_with(member_lanes, pointer),
            _ => format!("{member} {}", member.value_text_with(member_lanes, pointer)),
        };
        match (self, lanes) {
            (Type::Float(format), [Scalar::Int(bits)]) => format.value_text(bits),
            (Type::Pointer(space), [Scalar::Int(bits)]) => pointer(Pointer::of(bits, *space)),
            _ if is_uniform(Scalar::Poison) || is_uniform(Scalar::Undef) => {
                self.constant_text(lanes)
            }
            _ if !self.has_part(&|part| {
                matches!(
                    part,
                    Type::Float(_) | Type::Pointer(_) | Type::Vector { .. }
                )
            }) =>
            {
                self.constant_text(lanes)
            }
            (Type::Vector { .. }, _) => {
                self.bracketed(joined_in_runs(self.split(lanes).map(member).collect()))
            }
            _ => self.bracketed(joined(self.split(lanes).map(member))),
        }
    }
}

impl Function {
    /// A value as an operand, without its type: `%x`, `42` or `@g`.
    pub fn operand_text(&self, id: ValueId) -> String {
        match &self.values[id].definition {
            Definition::Constant(lanes) => self.values[id].ty.constant_text(lanes),
            _ if self.preamble.contains(&id) => self.names[id].clone(),
            _ => format!("%{}", self.names[id]),
        }
    }

    /// A value as an operand, with its type: `i32 %x`.
    pub(super) fn typed(&self, id: ValueId) -> String {
        format!("{} {}", self.values[id].ty, self.operand_text(id))
    }

    /// For each parameter, its name, and its type and value in `input`.
    pub fn argument_texts(
        &self,
        input: &[Scalar],
        pointer: &dyn Fn(Pointer) -> String,
    ) -> impl Iterator<Item = (String, String)> {
        self.parameter_lanes().map(|(parameter, lanes)| {
            let ty = &self.values[parameter.value].ty;
            (
                self.operand_text(parameter.value),
                format!("{ty} {}", ty.value_text_with(&input[lanes], pointer)),
            )
        })
    }
}
