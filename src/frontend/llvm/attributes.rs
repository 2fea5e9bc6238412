//! Reads the attributes of functions, calls, parameters and results.
//!
//! Each attribute is either modelled, recorded as inert, or refused. [`constructs`] says which.

use super::constructs::{self, Kind, Treatment};
use super::types::{self, Layout};
use super::{Unsupported, ffi, text};
use crate::ir::{Attributes, Denormals, FnAttributes, Pointee, Range, Usage, convention_text};
use std::collections::BTreeSet;

/// The function attributes of a function or of a call.
#[derive(Default)]
pub struct FunctionLevel {
    pub fn_attributes: FnAttributes,
    /// Every string attribute as `key=value`, and each attribute that has no meaning for
    /// refinement as `name(number)`.
    pub inert: Vec<String>,
    /// `allockind`, `allocsize` and the string attributes that describe an allocator.
    allocator: BTreeSet<String>,
    pub is_null_valid: bool,
    pub vscale_range: Option<(u32, Option<u32>)>,
    /// `"denormal-fp-math"`.
    pub denormals: Option<Denormals>,
    /// `"denormal-fp-math-f32"`.
    pub single_denormals: Option<Denormals>,
    /// An attribute, such as `strictfp`, under which float arithmetic is unsupported.
    pub unsupported_with_floats: Option<String>,
    /// The attributes whose treatment is [`Treatment::Approximated`].
    pub unmodelled_attributes: Vec<String>,
}

/// Whether a string attribute with this key describes an allocator.
pub fn describes_allocator(key: &str) -> bool {
    ["alloc-family", "alloc-variant-zeroed"].contains(&key)
}

impl FunctionLevel {
    pub fn read(attributes: Vec<ffi::Attribute<'_>>) -> Result<FunctionLevel, Unsupported> {
        let mut level = FunctionLevel::default();
        for attribute in attributes {
            match attribute.as_string() {
                Some((key, value)) => level.add_string(&key, &value)?,
                None => level.add_enum(attribute)?,
            }
        }
        Ok(level)
    }

    fn add_string(&mut self, key: &str, value: &str) -> Result<(), Unsupported> {
        let text = || format!("\"{key}\"=\"{value}\"");
        let denormals = || Denormals::parse(value).ok_or_else(|| Unsupported::Attribute(text()));
        match (key, constructs::treatment(Kind::StringAttribute, key)) {
            ("denormal-fp-math", _) => self.denormals = Some(denormals()?),
            ("denormal-fp-math-f32", _) => self.single_denormals = Some(denormals()?),
            _ if describes_allocator(key) => _ = self.allocator.insert(text()),
            (_, Treatment::Approximated) if value != "false" => {
                self.unmodelled_attributes
                    .push(format!("\"{key}\"=\"true\""));
            }
            (_, Treatment::Unsupported) if !key.starts_with("no-builtin-") => {
                return Err(Unsupported::Attribute(format!("\"{key}\"")));
            }
            _ => {}
        }
        if key.starts_with("no-builtin") {
            self.fn_attributes |= FnAttributes::NOBUILTIN;
        }
        self.inert.push(format!("{key}={value}"));
        Ok(())
    }

    fn add_enum(&mut self, attribute: ffi::Attribute<'_>) -> Result<(), Unsupported> {
        let (name, treatment) = constructs::attribute(attribute.kind());
        let number = attribute.number();
        if let Some((flag, _)) = FnAttributes::NAMED.iter().find(|(_, known)| *known == name) {
            self.fn_attributes |= *flag;
            return Ok(());
        }
        match (name, treatment) {
            // LLVM's bits say which accesses are allowed, and those of `ir` which are forbidden.
            ("memory", _) => {
                self.fn_attributes |=
                    FnAttributes::from_bits_truncate(!number as u32) & FnAttributes::MEMORY;
            }
            ("null_pointer_is_valid", _) => self.is_null_valid = true,
            ("allockind" | "allocsize", _) => {
                self.allocator.insert(format!("{name}({number:#x})"));
            }
            ("vscale_range", _) => {
                let min = (number >> 32) as u32;
                let max = number as u32;
                self.vscale_range = Some((min, (max != 0).then_some(max)));
            }
            (_, Treatment::NoMeaning) => self.inert.push(format!("{name}({number})")),
            (_, Treatment::OnlyWithoutFloats) => {
                self.unsupported_with_floats
                    .get_or_insert_with(|| name.into());
                self.inert.push(format!("{name}({number})"));
            }
            _ => return Err(Unsupported::Attribute(name.into())),
        }
        Ok(())
    }

    /// All the attributes that describe an allocator, at this level and on these parameters.
    pub fn allocator_with(&self, parameters: &[Attributes]) -> BTreeSet<String> {
        let mut allocator = self.allocator.clone();
        for (index, parameter) in parameters.iter().enumerate() {
            for name in &parameter.pointer.allocator {
                allocator.insert(format!("{name} on parameter {index}"));
            }
        }
        allocator
    }

    /// Whether `memory(...)` rules out `llvm.trap`, which LLVM models as a write to inaccessible
    /// memory.
    pub fn forbids_trap(&self) -> bool {
        self.fn_attributes
            .contains(FnAttributes::WRITES_NO_INACCESSIBLE)
    }
}

/// LLVM's attributes on a result, a parameter or an argument, with the type of that value.
pub type ValueAttributes<'m> = (Vec<ffi::Attribute<'m>>, ffi::Type<'m>);

/// The unread attributes of a function's result, and then those of each parameter.
pub fn of_header(function: ffi::Value<'_>) -> Vec<ValueAttributes<'_>> {
    let types = function.held_type().parts();
    (0..)
        .zip(types)
        .map(|(index, ty)| (function.attributes(index), ty))
        .collect()
}

/// Reads the attributes of a result and of its parameters or arguments, in that order.
///
/// `line` gives the line of the listing that holds them. The C API has no getter for the bounds of
/// `range` and `initializes`, so they are parsed from there.
pub fn read_values<'l>(
    values: Vec<ValueAttributes<'_>>,
    layout: &Layout<'_>,
    line: impl Fn() -> &'l str,
) -> Result<Vec<Attributes>, Unsupported> {
    let unread = || Unsupported::Unread(line().into());
    let mut earlier: Vec<Attributes> = Vec::new();
    for (attributes, ty) in values {
        let mut value = Attributes::default();
        for &attribute in &attributes {
            if let Some((key, _)) = attribute.as_string() {
                return Err(Unsupported::Attribute(format!("\"{key}\"")));
            }
            let (name, treatment) = constructs::attribute(attribute.kind());
            let number = attribute.number();
            let pointer = &mut value.pointer;
            let usage = Usage::NAMED.iter().find(|(_, known)| *known == name);
            match name {
                "noundef" => value.noundef = true,
                "returned" => value.returned = true,
                "nofpclass" => value.nofpclass = number as u16,
                "range" => {
                    value.range = Some(parse_range(attribute, ty, line()).ok_or_else(unread)?)
                }
                "nonnull" => pointer.nonnull = true,
                "writable" => pointer.writable = true,
                "align" => pointer.align = number,
                "dereferenceable" => pointer.dereferenceable = number,
                "dereferenceable_or_null" => pointer.dereferenceable_or_null = number,
                // LLVM's bits say what may be captured, and those of `ir` what may not.
                "captures" => {
                    pointer.usage |=
                        Usage::from_bits_truncate(!number as u16) & Usage::CAPTURES_NONE;
                }
                "initializes" => {
                    let skip = earlier
                        .iter()
                        .filter(|parameter| !parameter.pointer.initializes.is_empty())
                        .count();
                    pointer.initializes = parse_initializes(line(), skip).ok_or_else(unread)?;
                }
                "byval" | "sret" if let Some(ty) = attribute.ty() => {
                    pointer.pointee = Some(Pointee {
                        is_byval: name == "byval",
                        size: layout.stride(ty)?,
                        ty: text::type_name(ty).into(),
                        slot: pointee_abi(name, ty, &attributes, layout).into(),
                    });
                }
                _ if let Some((usage, _)) = usage => pointer.usage |= *usage,
                "immarg" => {}
                "allocalign" | "allocptr" => pointer.allocator.push(name),
                _ if treatment == Treatment::MustMatch => value.abi.push(name),
                _ => return Err(Unsupported::Attribute(name.into())),
            }
        }
        earlier.push(value);
    }
    Ok(earlier)
}

/// Describes how a `byval` or `sret` argument of the type `ty` is passed. The alignment of a
/// `byval` copy is a part of the ABI. If `attributes` state none, the code generator derives it
/// from the type, so the whole type is named.
fn pointee_abi(
    name: &str,
    ty: ffi::Type<'_>,
    attributes: &[ffi::Attribute<'_>],
    layout: &Layout<'_>,
) -> String {
    let size = layout
        .stride(ty)
        .map_or(String::new(), |size| format!("({size} bytes)"));
    let align = attributes
        .iter()
        .find(|attribute| attribute.kind() == ffi::attribute_kind("align"));
    match (name, align) {
        ("byval", Some(align)) => format!("byval{size} align {}", align.number()),
        ("byval", None) => format!("byval({})", layout.structural_text(ty)),
        _ => format!("{name}{size}"),
    }
}

/// Parses an attribute such as `initializes((0, 4), (8, 12))`, after skipping `skip` of them.
fn parse_initializes(line: &str, skip: usize) -> Option<Vec<std::ops::Range<i64>>> {
    let (ranges, _) = line
        .split(" initializes((")
        .nth(skip + 1)?
        .split_once("))")?;
    let parse = |range: &str| {
        let (start, end) = range.split_once(", ")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    ranges.split("), (").map(parse).collect()
}

/// Parses each `range(...)` on the line, and takes the one that LLVM confirms to be `attribute`.
fn parse_range(attribute: ffi::Attribute<'_>, ty: ffi::Type<'_>, line: &str) -> Option<Range> {
    let ty = ty.vector().map_or(ty, |(_, element)| element);
    let opening = format!("range({} ", ty.text());
    line.split(&opening).skip(1).find_map(|rest| {
        let (start, end) = rest.split_once(')')?.0.split_once(", ")?;
        let start = types::parse_bits(ty.width(), start)?;
        let end = types::parse_bits(ty.width(), end)?;
        let is_confirmed = attribute.is_range(ty, start.as_words(), end.as_words());
        is_confirmed.then_some(Range { start, end })
    })
}

/// Describes what a caller depends on: the calling convention, the types, and the attributes that
/// change the ABI.
pub fn signature(function: ffi::Value<'_>, layout: &Layout<'_>) -> String {
    let describe = |index: u32, ty: ffi::Type<'_>| {
        let attributes = function.attributes(index);
        let mut text = layout.structural_text(ty);
        for attribute in &attributes {
            if let (name, Treatment::MustMatch) = constructs::attribute(attribute.kind()) {
                text.push(' ');
                match attribute.ty() {
                    Some(pointee) => text += &pointee_abi(name, pointee, &attributes, layout),
                    None => text += name,
                }
            }
        }
        text
    };
    let mut parameters: Vec<String> = (1..)
        .zip(function.parameters())
        .map(|(index, parameter)| describe(index, parameter.ty()))
        .collect();
    if function.is_variadic() {
        parameters.push("...".into());
    }
    let convention = convention_text(function.convention());
    let result = describe(0, function.result_type());
    format!("{convention}{result} ({})", parameters.join(", "))
}
